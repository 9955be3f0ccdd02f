from wiregate_kit import Op, Params, Refused
from wiregate_ref.token_file import InvalidToken, check_token_path, parse_token


def parse(params: Params) -> Params:
    try:
        return {"token": parse_token(params["bytes"])}
    except InvalidToken as invalid:
        raise Refused(invalid.fault) from None


OPS: dict[str, Op] = {
    "token.parse": parse,
    "token.check-path": lambda params: check_token_path(params["path"], params["platform"]),
}
