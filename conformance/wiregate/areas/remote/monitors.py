"""What holds for all traffic between a client and an app server, in a case or in a capture."""

import json
from collections.abc import Mapping, Sequence

from wiregate.engine.bindings import Bindings
from wiregate.engine.errors import Violation
from wiregate.live.confinement import Confinement
from wiregate.live.monitors import Monitor, require
from wiregate.live.trace import Entry
from wiregate_ref.remote.sessions import HEALTH_ROUTES
from wiregate_ref.retry import classify_reply

NO_LEAK, HEADER_ONLY = "remote-redaction.no-leak", "remote-token.header-only"
NO_RAW = "remote-redaction.no-raw-input"


def _is_hello(entry: Entry) -> bool:
    """The Codex `initialize`, and not that of another protocol."""
    params = entry.members.get("params")
    return isinstance(params, dict) and "clientInfo" in params and "channel" not in params


class Headers(Monitor):
    """No request to a server carries a credential that is not its own."""

    rules = (
        *("remote-health.anonymous", "remote-route.no-cookies"),
        *("remote-route.proxy-credentials", "remote-route.no-origin"),
    )

    def see(self, entry: Entry) -> None:
        if entry.kind != "request" or entry.sender != "client":
            return
        forbidden = {"cookie": self.rules[1], "proxy-authorization": self.rules[2]}
        if "proxy" in entry.receiver:
            del forbidden["proxy-authorization"]
        elif entry.header("upgrade"):
            forbidden["origin"] = self.rules[3]
        elif entry.path in HEALTH_ROUTES:
            forbidden |= dict.fromkeys(("authorization", "origin", "cookie"), self.rules[0])
        else:
            return
        for name, rule in forbidden.items():
            if entry.header(name):
                what = "the handshake" if entry.header("upgrade") else f"{entry.name} {entry.path}"
                raise Violation(f"{what} carries the header {name.title()}", rule)


class Requests(Monitor):
    """On each connection, `initialize` is answered before any other request; no id comes twice."""

    rules = ("remote-startup.sequence", "remote-retry.new-id")

    def __init__(self) -> None:
        self._ids: dict[Entry, set[str]] = {}
        self._starting: dict[Entry, object] = {}

    def see(self, entry: Entry) -> None:
        message, upgrade = entry.members if entry.kind == "message" else {}, entry.on
        if not (upgrade and "id" in message):
            return
        key = json.dumps(message["id"])
        if entry.sender != "client":
            if "result" in message and self._starting.get(upgrade) == key:
                del self._starting[upgrade]
        elif "method" in message and upgrade in self._ids:
            early = f"{message['method']} was sent before initialize had a result"
            require(upgrade not in self._starting, early, self.rules[0])
            require(key not in self._ids[upgrade], f"the id {key} was used twice", self.rules[1])
            self._ids[upgrade].add(key)
        elif _is_hello(entry):
            self.applied, self._ids[upgrade], self._starting[upgrade] = True, {key}, key


class Redaction(Confinement):
    """A client's secrets. Where one shows decides which rule that breaks."""

    def add_token(self, token: str) -> None:
        # What `request` and `redact` give back is the caller's own.
        to = ["*server GET * header:authorization", "reply request *", "reply redact *"]
        to.append("server message * body:error")  # It may name the method that the server sent.
        self.add(token, "the token", NO_LEAK, *to)

    def blame(self, rule: str, entry: Entry, place: str) -> str:
        if entry.kind not in ("request", "message"):
            return rule
        if rule == NO_RAW:
            return "remote-route.proxy-credentials"
        return "remote-route.proxy-sees-no-bearer" if "proxy" in entry.receiver else HEADER_ONLY


class InCapture(Monitor):
    """A handshake is judged once its first message shows whose it is, and gives the token."""

    rules = (*Headers.rules, HEADER_ONLY)

    def __init__(self) -> None:
        self._headers, self._secrets = Headers(), Redaction()

    def see(self, entry: Entry) -> None:
        if entry.sender != "client":
            return
        if entry.kind == "message" and entry.on and _is_hello(entry):
            self.applied = True
            if len(token := entry.on.bearer) >= 32:
                self._secrets.add_token(token)
            self._headers.see(entry.on)
            self._secrets.see(entry.on)
        elif self.applied and not entry.header("upgrade"):
            self._headers.see(entry)
        self._secrets.see(entry)


class Replies(Monitor):
    """A server answers each request once, in a shape that a client can read."""

    rules = ("app-server.replies",)

    def __init__(self) -> None:
        self._waiting: dict[Entry, list[str]] = {}

    def see(self, entry: Entry) -> None:
        message, upgrade = entry.members if entry.kind == "message" else {}, entry.on
        if not (upgrade and message):
            return
        key = json.dumps(message.get("id"))
        if entry.receiver == "server":
            if (upgrade in self._waiting or _is_hello(entry)) and {"id", "method"} <= {*message}:
                self._waiting.setdefault(upgrade, []).append(key)
        # JSON-RPC answers what it cannot read with the id null.
        elif entry.sender == "server" and "method" not in message and key != "null":
            if upgrade not in self._waiting:
                return
            self.applied = True
            if key not in self._waiting[upgrade]:
                raise Violation(f"a reply has the id {key}, for which nothing waits", self.rules[0])
            self._waiting[upgrade].remove(key)
            if classify_reply(message) == "malformed":
                raise Violation("a reply needs a result, or a code and a message", self.rules[0])


def of_client(_bindings: Bindings, _keys: Mapping[str, str]) -> Sequence[Monitor]:
    return InCapture(), Requests()


def of_server(_bindings: Bindings, _keys: Mapping[str, str]) -> Sequence[Monitor]:
    return (Replies(),)
