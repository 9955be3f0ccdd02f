"""The rules that the wire alone decides. They judge every live case, and captures."""

from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from typing import Any
from urllib.parse import unquote

from wiregate.areas.pairing.routes import CLAIM, CONTROL, ROOM, SESSION, START
from wiregate.engine.bindings import Bindings
from wiregate.engine.errors import Violation
from wiregate.live.confinement import Confinement, Destination
from wiregate.live.monitors import Monitor, Recent, require
from wiregate.live.trace import Entry
from wiregate_ref import pkce

REMEMBERED = 500
CLAIM_SECRETS, IN_HEADER = "pairing.claim-secrets", "pairing.bearer-in-header"
IN_STORAGE, AT_ORIGIN = "pairing.bearer-in-secret-storage", "pairing.bearer-origin"
SECRET_STORAGE = "reply storage secrets"


def _origin(request: Entry) -> tuple[str, str]:
    return request.receiver, request.header("host").lower()


def in_claims_to(request: Entry) -> Destination:
    """The body of a claim, at the origin of this request."""
    return lambda entry, place: f"POST {CLAIM} body" in place and _origin(entry) == _origin(request)


class ClientSecrets(Confinement):
    """Where a client lets a bearer or a device code go. The place decides the rule."""

    rules = (IN_HEADER, AT_ORIGIN, CLAIM_SECRETS)

    def __init__(self) -> None:
        super().__init__(REMEMBERED)
        self._issuers = Recent[str, tuple[str, str]](REMEMBERED)

    def see(self, entry: Entry) -> None:
        if entry.kind == "response" and entry.on and entry.path == START:
            code, to = entry.members.get("device_code"), in_claims_to(entry.on)
            self.learn(code, "a device code", CLAIM_SECRETS, to, SECRET_STORAGE)
        elif entry.kind == "response" and entry.on and entry.path == CLAIM:
            if isinstance(bearer := entry.members.get("access_token"), str):
                self._issuers[bearer] = _origin(entry.on)
                self.learn(bearer, "a bearer", IN_HEADER, self._in_its_header, SECRET_STORAGE)
        elif entry.sender != "server":  # In a capture, both ends are subjects.
            super().see(entry)

    def _in_its_header(self, entry: Entry, place: str) -> bool:
        at_issuer = self._issuers.get(entry.bearer) == _origin(entry)
        return at_issuer and place.endswith("header:authorization") and entry.path != ROOM

    def blame(self, rule: str, entry: Entry, place: str) -> str:
        if rule != IN_HEADER:
            return rule
        if entry.kind in ("reply", "event", "log"):
            return IN_STORAGE
        if entry.path == ROOM:
            return "room.no-native-traffic"
        astray = self._issuers.get(entry.bearer, _origin(entry)) != _origin(entry)
        return AT_ORIGIN if astray else rule


class VerifiesFirst(Monitor):
    """A bearer that was seen to be issued opens control only while a session vouches for it."""

    rules = ("pairing.verifies-first",)

    def __init__(self) -> None:
        self._verified = Recent[str, bool](REMEMBERED)

    def see(self, entry: Entry) -> None:
        if entry.kind == "op" and entry.name == "open":  # A restart.
            self._verified.update(dict.fromkeys(self._verified, False))
        elif entry.kind == "request" and entry.path == CONTROL:
            self.applied = True
            if self._verified.get(entry.bearer) is False:
                early = "it opened the control socket with a bearer that no session had accepted"
                raise Violation(early, self.rules[0])
        elif entry.kind == "response" and entry.path == CLAIM:
            if bearer := entry.members.get("access_token"):
                self._verified[str(bearer)] = False
        elif entry.kind == "response" and entry.on and entry.path == SESSION:
            owner = entry.members.get("owner")
            accepted = entry.status // 100 == 2 and isinstance(owner, str) and owner != ""
            if accepted or entry.status in (401, 403):
                self._verified[entry.on.bearer] = accepted


class KeepsBearer(Monitor):
    """Storage holds a granted bearer, until the relay or the user gives cause to drop it."""

    rules = ("pairing.outage-keeps",)

    def __init__(self) -> None:
        self._granted: list[str] = []
        self._owed = False  # The client has shown that it got the last of them.
        self._setting: object = None

    def see(self, entry: Entry) -> None:
        if entry.kind == "op" and entry.name in ("open", "configure"):
            setting = entry.members["settings"].get("user")
            if setting != self._setting or entry.members.get("secrets") == {}:
                self._granted, self._owed, self._setting = [], False, setting
        elif entry.kind == "response" and entry.on and entry.path == CLAIM:
            at_the_setting = str(self._setting).endswith(entry.on.header("host"))
            if at_the_setting and isinstance(bearer := entry.members.get("access_token"), str):
                self._granted, self._owed = [*self._granted, bearer], False
        elif entry.kind == "request" and entry.path == SESSION:
            self._owed |= [entry.bearer] == self._granted[-1:]
        elif entry.on and entry.path in (SESSION, CONTROL) and _may_reject(entry):
            if [entry.on.bearer] == self._granted[-1:]:
                self._granted, self._owed = [], False
        elif entry.kind == "reply" and entry.name == "storage" and self._owed:
            kept = holds_any(entry.members.get("secrets", {}), self._granted)
            require(kept, "a bearer that no relay rejected has left secret storage", self.rules[0])


def holds_any(store: Mapping[str, str], bearers: Iterable[str | None]) -> bool:
    kept = " ".join(store.values()).replace("\\/", "/").replace("\\u002B", "+")
    return any(bearer and bearer in kept for bearer in bearers)


def _may_reject(entry: Entry) -> bool:
    """Whether a client may take this for the end of its bearer."""
    if entry.kind != "response":
        return entry.name == "close" and entry.text.startswith("1008")
    if entry.status == 200 and entry.json is None and "json" in entry.header("content-type"):
        return False  # It was cut short.
    if entry.status == 200:
        return not (isinstance(owner := entry.members.get("owner"), str) and owner)
    return entry.status < 500 and entry.status not in (101, 408, 429)


class IssuedBearers(Confinement):
    """A relay gives one bearer for a pairing, for its verifier, and tells nobody else of either.

    A capture's verifiers may be stand-ins, so `proofs` is off there.
    """

    rules = ("relay.single-bearer", "relay.s256-only", "relay.keeps-secrets")

    def __init__(self, proofs: bool = True) -> None:
        super().__init__(REMEMBERED)
        self._proofs = proofs
        self._starts = Recent[str, dict[str, Any]](REMEMBERED)  # By device code.
        self._paid = Recent[str, Entry](REMEMBERED)
        self._urls: deque[str] = deque(maxlen=REMEMBERED)  # Those with a query.

    def see(self, entry: Entry) -> None:
        if entry.kind == "response" and entry.on and entry.path == START:
            self._starts[str(entry.members.get("device_code"))] = entry.on.members
        elif entry.kind == "response" and entry.on and entry.path == CLAIM:
            if bearer := entry.members.get("access_token"):
                # Only its end, as a bearer may begin with the device's id.
                self._keep(str(bearer)[-20:], "a bearer", entry)
                self._judge_payout(entry.on.members, entry)
        elif entry.kind == "request" and entry.path == CLAIM:
            verifier = str(entry.members.get("code_verifier"))
            if all(verifier != start.get("code_challenge") for start in self._starts.values()):
                self._keep(verifier, "a verifier", None)
        if entry.kind == "request" and "?" in (target := (entry.travelled or entry).target):
            self._urls.append(unquote(target))
        if entry.sender != "client":  # In a capture, both ends are subjects.
            super().see(entry)

    def _proves(self, claim: dict[str, Any]) -> bool:
        challenge = self._starts.get(str(claim.get("device_code")), {}).get("code_challenge")
        return pkce.proves(str(claim.get("code_verifier")), str(challenge))

    def _keep(self, secret: str, what: str, issued_in: Entry | None) -> None:
        def to_its_holder(entry: Entry, _place: str) -> bool:
            asked = f"{entry.on.target} {entry.on.headers} {entry.on.text}" if entry.on else ""
            return entry is issued_in or secret[:8] in asked or secret[-8:] in asked

        def from_a_url(entry: Entry, _place: str) -> bool:  # Whoever put it there had it logged.
            lines = [line for line in entry.text.splitlines() if secret[:8] in line]
            as_urls = entry.kind == "log" and bool(lines) and all("?" in line for line in lines)
            return as_urls and any(secret[:8] in url for url in self._urls)

        self.learn(secret, what, "relay.keeps-secrets", to_its_holder, from_a_url)

    def _judge_payout(self, claim: dict[str, Any], reply: Entry) -> None:
        code = str(claim.get("device_code"))
        if first := self._paid.get(code):
            twice = Violation("two claims of one pairing got a bearer", "relay.single-bearer")
            twice.evidence.append(first)
            raise twice
        self._paid[code] = reply
        if code in self._starts and self._starts[code].get("code_challenge_method") != "S256":
            raise Violation("a pairing with no S256 challenge gave a bearer", "relay.s256-only")
        if self._proofs and code in self._starts and not self._proves(claim):
            raise Violation("a claim with a wrong verifier got a bearer", "relay.verifier")


def of_a_client(_bindings: Bindings, _keys: Mapping[str, str]) -> Sequence[Monitor]:
    return ClientSecrets(), VerifiesFirst()


def of_a_relay(_bindings: Bindings, _keys: Mapping[str, str]) -> Sequence[Monitor]:
    return (IssuedBearers(proofs=False),)
