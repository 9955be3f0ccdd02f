from wiregate_kit import Op
from wiregate_ref.endpoint import check_endpoint

OPS: dict[str, Op] = {"endpoint.check": lambda params: {"kind": check_endpoint(params["url"]).kind}}
