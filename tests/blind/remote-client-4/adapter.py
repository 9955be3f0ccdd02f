"""A model-written remote client. The last argument names a switch of subject.toml."""

import policy
from base import RefusalError
from client import Client

from wiregate_kit import serve


def check_path(p):
    if not policy.good_path(p["path"], p["platform"]):
        raise RefusalError("unreadable")


OPS = {
    "endpoint.check": lambda p: {"kind": policy.endpoint(p["url"]).kind},
    "token.parse": lambda p: {"token": policy.token(p["bytes"])},
    "token.check-path": check_path,
    "retry.eligible": lambda p: {"eligible": policy.eligible(p)},
    "retry.triggers": lambda p: {"retry": policy.overloaded(p["reply"])},
    "retry.wait": lambda p: {"wait_ms": policy.backoff(p["retry"], p["sample"])},
}

if __name__ == "__main__":
    serve("remote-client-4", "1", OPS, {"remote-client": Client}, refusals=(RefusalError,))
