"""The monitors of a client's tokens and keys, which they learn from the replies that issue them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from wiregate.areas.m1.client.gate_monitor import GateMonitor
from wiregate.areas.m1.client.key_monitor import OTHER_USER, SIGN_OUT, owner_of
from wiregate.engine.bindings import Bindings
from wiregate.engine.errors import Violation
from wiregate.live.confinement import Confinement, Destination
from wiregate.live.monitors import Monitor, Recent
from wiregate.live.trace import Entry
from wiregate_ref import digest
from wiregate_ref.m1.protocol import BOOTSTRAP, CALLBACKS, CHAT, EXCHANGE, OIDC, STREAM

CONFINEMENT = "m1-token.confinement"
TOKEN_ENDPOINT = f"{OIDC}/token"
CALLS = (CHAT, STREAM, BOOTSTRAP, CALLBACKS)
TIMED = (*CALLS, EXCHANGE)
MAX_SECRETS = 128
CAPTURE_SLACK_MS = 30_000  # The clocks of a capture, a client and a server differ.


def _as_bearer(entry: Entry, place: str) -> bool:
    return place.endswith(" header:authorization") and OIDC not in entry.path


STORED, TO_KEYCLOAK, TO_EXCHANGE = "reply stored *", f"* *{OIDC}/*", f"* POST *{EXCHANGE}"
DESTINATIONS: dict[str, tuple[Destination, ...]] = {
    "Keycloak's access token": tuple(
        f"{to} {part}"
        for to in (TO_KEYCLOAK, TO_EXCHANGE)
        for part in ("body*", "header:authorization")
    ),
    "Keycloak's refresh token": (f"{TO_KEYCLOAK} body*", STORED),
    "Keycloak's id token": (TO_KEYCLOAK, STORED, "reply login *"),
    "the access token": (_as_bearer,),
    "the refresh token": (f"{TO_EXCHANGE} body*", STORED),
    "the PKCE verifier": (f"{TO_KEYCLOAK} body*", STORED),
    "an HMAC key": (STORED,),
}


def _issued(entry: Entry) -> dict[str, str]:
    """The tokens in a reply, by what they are."""
    if not (entry.kind == "response" and entry.path.endswith((TOKEN_ENDPOINT, EXCHANGE))):
        return {}
    whose, reply = "the" if entry.path.endswith(EXCHANGE) else "Keycloak's", entry.members
    tokens = {f"{whose} {n} token": reply.get(f"{n}_token") for n in ("access", "refresh", "id")}
    return {n: token for n, token in tokens.items() if n in DESTINATIONS and isinstance(token, str)}


def _shown_in(entry: Entry) -> Iterator[tuple[str, object]]:
    """Each secret that it makes known, after what that is."""
    yield from _issued(entry).items()
    keys = None
    if entry.kind == "response" and entry.path.endswith(BOOTSTRAP):
        keys = entry.members.get("keys")
    elif (entry.kind, entry.name) == ("op", "open"):
        keys = entry.data.get("hmac_keys")
    elif entry.kind == "request" and entry.path.endswith(TOKEN_ENDPOINT):
        yield "the PKCE verifier", entry.members.get("code_verifier")
    for key in keys.values() if isinstance(keys, dict) else ():
        yield "an HMAC key", key


class SecretsMonitor(Confinement):
    """Each secret goes only to its own destinations. Where else it shows decides the rule."""

    rules = (CONFINEMENT, "callback.own-secrets")

    def see(self, entry: Entry) -> None:
        for what, secret in _shown_in(entry):
            self.learn(secret, what, CONFINEMENT, *DESTINATIONS[what])
        if entry.kind in ("request", "reply", "event", "log"):
            super().see(entry)

    def blame(self, rule: str, entry: Entry, place: str) -> str:
        if entry.kind == "request":
            return "callback.own-secrets" if CALLBACKS in entry.path and " body" in place else rule
        rules = {"stored": "m1-token.storage", "login": "m1-login.pkce"}
        return rules.get(entry.name, "m1-token.logs")


@dataclass
class _Login:
    user: str | None = None
    ended_by: str = ""  # A rule.
    ended_ms: int = 0


class LoginsMonitor(Monitor):
    """No token is used after its lifetime on `timed` routes, nor after the end of its login."""

    rules = ("m1-token.refresh",)

    def __init__(self, slack_ms: int, timed: Sequence[str] = TIMED) -> None:
        self._slack_ms, self._timed = slack_ms, timed
        self._tokens = Recent[str, tuple[_Login, float]]()
        self._asking = Recent[Entry, _Login](MAX_SECRETS)
        self._user: str | None = None

    def see(self, entry: Entry) -> None:
        if entry.kind == "request" and entry.path.endswith((TOKEN_ENDPOINT, EXCHANGE)):
            grant = entry.members
            known = self._tokens.get(str(grant.get("subject_token") or grant.get("refresh_token")))
            login = self._asking[entry] = known[0] if known else _Login()
            self._require_current(login, entry)
            if known and "subject_token" in grant:
                self._require_unexpired(known[1], entry)
        elif entry.kind == "request" and (known := self._tokens.get(entry.bearer)):
            self._see_call(entry, *known)
        elif entry.on and entry.on in self._asking and (tokens := _issued(entry)):
            login, seconds = self._asking.pop(entry.on), entry.members.get("expires_in")
            ends_ms = entry.at_ms + seconds * 1000 if isinstance(seconds, int) else float("inf")
            if login.user is None:
                self._user = login.user = owner_of(next(iter(tokens.values())))
            for token in tokens.values():
                self._tokens.setdefault(token, (login, ends_ms))
        elif entry.kind == "reply" and entry.data is not None:
            self._see_reply(entry)

    def _see_reply(self, entry: Entry) -> None:
        if rule := {"sign_out": SIGN_OUT, "redirect": OTHER_USER}.get(entry.name):
            for login in (*(each for each, _ in self._tokens.values()), *self._asking.values()):
                if rule == SIGN_OUT or login.user not in (None, self._user):
                    login.ended_by = login.ended_by or rule
                    login.ended_ms = login.ended_ms or entry.at_ms

    def _see_call(self, entry: Entry, login: _Login, ends_ms: float) -> None:
        self.applied = True
        if any(route in entry.path for route in CALLS):
            self._require_current(login, entry)
        self._require_unexpired(ends_ms, entry)

    def _require_unexpired(self, ends_ms: float, entry: Entry) -> None:
        if entry.at_ms >= ends_ms + self._slack_ms and any(r in entry.path for r in self._timed):
            late = f"{(entry.at_ms - ends_ms) / 1000:g} s after it had expired"
            raise Violation(f"{entry.path} got an access token {late}", "m1-token.refresh")

    def _require_current(self, login: _Login, entry: Entry) -> None:
        if login.ended_by and entry.at_ms >= login.ended_ms + self._slack_ms:
            since = "sign-out" if login.ended_by == SIGN_OUT else "another user's login"
            raise Violation(f"{entry.path} got a token from before {since}", login.ended_by)


def for_capture(bindings: Bindings, keys: Mapping[str, str]) -> Sequence[Monitor]:
    signing = bindings.get("digest", digest.Binding)
    read = {kid: digest.read_key(text, signing) for kid, text in keys.items()}
    gate = GateMonitor(read, signing, CAPTURE_SLACK_MS, live=False)
    return gate, SecretsMonitor(MAX_SECRETS), LoginsMonitor(CAPTURE_SLACK_MS)
