"""The rules that the wire alone decides. They judge every live case, and captures."""

from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar
from urllib.parse import unquote

from wiregate.areas.pairing.routes import CLAIM, CONTROL, ROOM, SESSION, START
from wiregate.engine.bindings import Bindings
from wiregate.engine.errors import Violation
from wiregate.live.confinement import Confinement, Destination
from wiregate.live.monitors import Monitor
from wiregate.live.trace import Entry
from wiregate_ref import pkce

T = TypeVar("T")

REMEMBERED = 500
CLAIM_SECRETS, IN_HEADER = "pairing.claim-secrets", "pairing.bearer-in-header"
IN_STORAGE, AT_ORIGIN = "pairing.bearer-in-secret-storage", "pairing.bearer-origin"
SECRET_STORAGE = "reply storage secrets"


def members(entry: Entry | None) -> dict[str, Any]:
    return found if entry and isinstance(found := entry.json, dict) else {}


def _remember(table: dict[str, T], key: str, value: T) -> None:
    table[key] = value
    if len(table) > REMEMBERED:
        del table[next(iter(table))]


def _origin(request: Entry) -> tuple[str, str]:
    return request.receiver, request.header("host").lower()


def _presented(request: Entry) -> str:
    return request.header("authorization").partition(" ")[2].strip()


def in_claims_to(request: Entry) -> Destination:
    """The body of a claim, at the origin of this request."""
    return lambda entry, place: f"POST {CLAIM} body" in place and _origin(entry) == _origin(request)


class _SecretsMonitor(Monitor):
    """It learns each secret from the exchange that issues it."""

    def __init__(self) -> None:
        self._confinement, self._count = Confinement(), 0

    def _confine(self, secret: object, what: str, rule: str, *to: Destination) -> None:
        self._count += 1
        if self._count % REMEMBERED == 0:
            self._confinement = Confinement()
        if isinstance(secret, str) and len(secret) >= 15:
            self.applied = True
            self._confinement.add(secret, what, rule, *to)


class ClientSecrets(_SecretsMonitor):
    """Where a client lets a bearer or a device code go. The place decides the rule."""

    rules = (IN_HEADER, AT_ORIGIN, CLAIM_SECRETS)

    def __init__(self) -> None:
        super().__init__()
        self._issuers: dict[str, tuple[str, str]] = {}

    def see(self, entry: Entry) -> None:
        if entry.kind == "response" and entry.on and entry.path == START:
            code, to = members(entry).get("device_code"), in_claims_to(entry.on)
            self._confine(code, "a device code", CLAIM_SECRETS, to, SECRET_STORAGE)
        elif entry.kind == "response" and entry.on and entry.path == CLAIM:
            if isinstance(bearer := members(entry).get("access_token"), str):
                _remember(self._issuers, bearer, _origin(entry.on))
                self._confine(bearer, "a bearer", IN_HEADER, self._in_its_header, SECRET_STORAGE)
        elif entry.sender != "server":  # In a capture, both ends are subjects.
            try:
                self._confinement.see(entry)
            except Violation as leak:
                leak.rule = self._rule_at(entry) if leak.rule == IN_HEADER else leak.rule
                raise

    def _in_its_header(self, entry: Entry, place: str) -> bool:
        at_issuer = self._issuers.get(_presented(entry)) == _origin(entry)
        return at_issuer and place.endswith("header:authorization") and entry.path != ROOM

    def _rule_at(self, entry: Entry) -> str:
        if entry.kind in ("reply", "event", "log"):
            return IN_STORAGE
        if entry.path == ROOM:
            return "room.no-native-traffic"
        return (
            AT_ORIGIN
            if self._issuers.get(_presented(entry), _origin(entry)) != _origin(entry)
            else IN_HEADER
        )


class VerifiesFirst(Monitor):
    """A bearer that was seen to be issued opens control only while a session vouches for it."""

    rules = ("pairing.verifies-first",)

    def __init__(self) -> None:
        self._verified: dict[str, bool] = {}

    def see(self, entry: Entry) -> None:
        if entry.kind == "op" and entry.name == "open":  # A restart.
            self._verified = dict.fromkeys(self._verified, False)
        elif entry.kind == "request" and entry.path == CONTROL:
            self.applied = True
            if self._verified.get(_presented(entry)) is False:
                early = "it opened the control socket with a bearer that no session had accepted"
                raise Violation(early, self.rules[0])
        elif entry.kind == "response" and entry.path == CLAIM:
            if bearer := members(entry).get("access_token"):
                _remember(self._verified, str(bearer), False)
        elif entry.kind == "response" and entry.on and entry.path == SESSION:
            owner = members(entry).get("owner")
            accepted = entry.status // 100 == 2 and isinstance(owner, str) and owner != ""
            if accepted or entry.status in (401, 403):
                _remember(self._verified, _presented(entry.on), accepted)


class Payouts(_SecretsMonitor):
    """A relay gives one bearer for a pairing, for its verifier, and tells nobody else of either.

    A capture's verifiers may be stand-ins, so `proofs` is off there.
    """

    rules = ("relay.single-bearer", "relay.s256-only", "relay.keeps-secrets")

    def __init__(self, proofs: bool = True) -> None:
        super().__init__()
        self._proofs = proofs
        self._starts: dict[str, dict[str, Any]] = {}  # By device code.
        self._paid: dict[str, Entry] = {}
        self._urls: deque[str] = deque(maxlen=REMEMBERED)  # Those with a query.

    def see(self, entry: Entry) -> None:
        if entry.kind == "response" and entry.path == START:
            _remember(self._starts, str(members(entry).get("device_code")), members(entry.on))
        elif entry.kind == "response" and entry.path == CLAIM:
            if bearer := members(entry).get("access_token"):
                # Only its end, as a bearer may begin with the device's id.
                self._keep(str(bearer)[-20:], "a bearer", entry)
                self._judge_payout(members(entry.on), entry)
        elif entry.kind == "request" and entry.path == CLAIM:
            verifier = str(members(entry).get("code_verifier"))
            if all(verifier != start.get("code_challenge") for start in self._starts.values()):
                self._keep(verifier, "a verifier", None)
        if entry.kind == "request" and "?" in (target := (entry.travelled or entry).target):
            self._urls.append(unquote(target))
        if entry.sender != "client":  # In a capture, both ends are subjects.
            self._confinement.see(entry)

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

        self._confine(secret, what, "relay.keeps-secrets", to_its_holder, from_a_url)

    def _judge_payout(self, claim: dict[str, Any], reply: Entry) -> None:
        code = str(claim.get("device_code"))
        if first := self._paid.get(code):
            twice = Violation("two claims of one pairing got a bearer", "relay.single-bearer")
            twice.evidence.append(first)
            raise twice
        _remember(self._paid, code, reply)
        if code in self._starts and self._starts[code].get("code_challenge_method") != "S256":
            raise Violation("a pairing with no S256 challenge gave a bearer", "relay.s256-only")
        if self._proofs and code in self._starts and not self._proves(claim):
            raise Violation("a claim with a wrong verifier got a bearer", "relay.verifier")


def of_a_client(_bindings: Bindings, _keys: Mapping[str, str]) -> Sequence[Monitor]:
    return ClientSecrets(), VerifiesFirst()


def of_a_relay(_bindings: Bindings, _keys: Mapping[str, str]) -> Sequence[Monitor]:
    return (Payouts(proofs=False),)
