"""The owners and the paired devices that a case plays."""

import re
from dataclasses import dataclass, field

from wiregate.areas.pairing.relay.scene import Pairing
from wiregate.live.credentials import Credential, bearing
from wiregate.live.websocket import WebSocket


@dataclass(frozen=True)
class Owner:
    name: str
    account: str
    signed_in: Credential  # What their browser sends.

    def posing(self, token: str) -> Credential:
        """Their sign-in, with this token in the place of each cookie or token of it."""

        def swapped(name: str, value: str) -> str:
            if name.lower() == "cookie":
                return re.sub("=[^;]*", lambda _: f"={token}", value)
            return "".join((*value.rpartition(" ")[:2], token))

        headers = tuple((name, swapped(name, value)) for name, value in self.signed_in.headers)
        return Credential("a token in the place of a sign-in", headers)


@dataclass(eq=False)
class Device:
    owner: Owner
    pairing: Pairing
    bearer: str
    id: str
    socket: WebSocket = field(init=False, repr=False)  # Its newest, once it has connected.
    revoked: bool = False

    @property
    def credential(self) -> Credential:
        return bearing(self.bearer)
