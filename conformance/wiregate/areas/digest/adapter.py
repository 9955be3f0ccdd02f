from wiregate_kit import Op, Params
from wiregate_ref import digest


def _sign(params: Params) -> Params:
    binding = digest.Binding(**params["binding"])
    key = digest.read_key(params["key"], binding)
    return {"digest": digest.sign(params["action"], key, binding)}


def _verify(params: Params) -> None:
    binding = digest.Binding(**params["binding"])
    keys = {kid: digest.read_key(text, binding) for kid, text in params["keys"].items()}
    digest.verify(params["action"], keys, binding)


OPS: dict[str, Op] = {"digest.sign": _sign, "digest.verify": _verify}
