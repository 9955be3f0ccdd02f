from wiregate_kit import Op
from wiregate_ref.canonical import canonicalize

OPS: dict[str, Op] = {"canonicalize": lambda params: {"canonical": canonicalize(params["json"])}}
