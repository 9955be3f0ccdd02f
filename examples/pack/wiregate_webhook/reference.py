"""The reference receiver, behind its ops."""

import hmac

from wiregate_kit import Instance, Params, Refused

TOLERANCE_SECONDS = 300


def signed(key: str, timestamp: int, body: str) -> Params:
    signature = hmac.digest(key.encode(), f"{timestamp}.{body}".encode(), "sha256").hex()
    return {"timestamp": timestamp, "body": body, "signature": signature}


def verify(params: Params) -> None:
    timestamp, given = params["timestamp"], params["signature"].encode()
    right = (signed(key, timestamp, params["body"])["signature"] for key in params["keys"])
    if not any(hmac.compare_digest(given, each.encode()) for each in right):
        raise Refused("signature")
    if abs(params["now"] - timestamp) > TOLERANCE_SECONDS:
        raise Refused("stale")


class Receiver:
    def __init__(self, instance: Instance) -> None:
        self._clock = instance.clock

    def open(self, params: Params) -> None:
        self._keys = params["keys"]

    rotate = open

    def deliver(self, params: Params) -> None:
        verify(params | {"keys": self._keys, "now": self._clock.now_ms() // 1000})


OPS, ROLES = {"webhook.verify": verify}, {"receiver": Receiver}
