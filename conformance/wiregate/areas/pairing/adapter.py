from wiregate_kit import Op
from wiregate_ref.pairing.origins import check_link, relay_origin

OPS: dict[str, Op] = {
    "pairing.origin": lambda params: {"origin": relay_origin(params["settings"])},
    "pairing.link": lambda params: check_link(params["link"]),
}
