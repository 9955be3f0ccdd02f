"""What holds of all that m1-agents says, in a live case or a capture."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import parse_qsl, unquote

import jwt

from wiregate.areas.m1.server.rules import AUTHENTICATION, LIFETIMES, PROPOSAL, SECRETS
from wiregate.engine.bindings import Bindings
from wiregate.engine.errors import Violation
from wiregate.live.confinement import TELLING_LENGTH, Confinement
from wiregate.live.monitors import Monitor, Recent, require
from wiregate.live.trace import Entry
from wiregate_ref import digest
from wiregate_ref.m1 import protocol
from wiregate_ref.m1.event_stream import Parser
from wiregate_ref.refusal import Refusal

GUARDED = (protocol.CHAT, protocol.BOOTSTRAP, protocol.STREAM, protocol.CALLBACKS)
LEEWAY_SECONDS = 60
CAPTURE_SLACK_SECONDS = 330  # The most leeway that is allowed, and clocks that differ.
REMEMBERED = 200  # The newest secrets, and the newest streams.


def claims_of(token: object) -> dict[str, Any]:
    try:
        return jwt.decode(str(token), options={"verify_signature": False})
    except jwt.PyJWTError:
        return {}


def header_of(token: str) -> dict[str, Any]:
    try:
        return jwt.get_unverified_header(token)
    except jwt.PyJWTError:
        return {}


def _grants(entry: Entry, route: str) -> bool:
    return entry.kind == "response" and entry.status == 200 and entry.path.endswith(route)


def _may_show(secret: str, route: str | None, entry: Entry, _place: str) -> bool:
    if entry.kind != "response" or entry.on is None:
        return False
    asked = unquote(f"{entry.on.target} {entry.on.headers} {entry.on.text}")
    quoted = entry.status >= 300 and secret.rpartition(".")[2][:TELLING_LENGTH] in asked
    return quoted or (route is not None and _grants(entry, route))


def _holds_the_query(names: list[str], entry: Entry, _place: str) -> bool:
    """As an access log does. A reply cannot be told from the one that granted the secret."""
    return entry.kind != "log" or all(name in entry.text for name in names)


def _secrets_in(entry: Entry) -> Iterator[tuple[Any, str, str | None]]:
    """Each with its name, and the route that hands it out."""
    if entry.kind == "request" and entry.path.endswith(protocol.EXCHANGE):
        token = str(entry.members.get("subject_token"))
        if token.startswith("eyJ") and token.count(".") == 2:  # Else its claims would be sought.
            yield token, "a Keycloak token", None
    elif _grants(entry, protocol.EXCHANGE):
        yield entry.members.get("access_token"), "an access token", protocol.EXCHANGE
        yield entry.members.get("refresh_token"), "a refresh token", protocol.EXCHANGE
    elif _grants(entry, protocol.BOOTSTRAP) and isinstance(keys := entry.members.get("keys"), dict):
        yield from ((key, "an HMAC key", protocol.BOOTSTRAP) for key in keys.values())


class KeptSecrets(Confinement):
    """It learns tokens and keys as they pass, and looks for them in all else the server says."""

    rules = (SECRETS,)

    def __init__(self, signing: digest.Binding) -> None:
        super().__init__(2 * REMEMBERED)
        self._signing = signing

    def see(self, entry: Entry) -> None:
        for secret, what, route in _secrets_in(entry):
            telling = isinstance(secret, str) and len(secret.rpartition(".")[2]) > TELLING_LENGTH
            if telling and secret not in self._secrets:
                self.applied, destination = True, partial(_may_show, secret, route)
                self.add(secret, what, SECRETS, destination)
                if route == protocol.BOOTSTRAP:
                    with suppress(Refusal):
                        self.add(digest.read_key(secret, self._signing), what, SECRETS, destination)
        if entry.kind != "request":
            super().see(entry)
        elif "?" in entry.target:
            names = [name for name, _ in parse_qsl(entry.target.partition("?")[2])]
            for token in [t for t in self._secrets if isinstance(t, str) and t in entry.target]:
                self.add(token, "a token", SECRETS, partial(_holds_the_query, names))


class StatedLifetimes(Monitor):
    rules = (LIFETIMES,)

    def see(self, entry: Entry) -> None:
        if not (_grants(entry, protocol.EXCHANGE) and (reply := entry.members)):
            return
        self.applied = True
        lives = {"expires_in": (reply.get("expires_in"), protocol.ACCESS_SECONDS)}
        for kind, stated in (
            ("access", protocol.ACCESS_SECONDS),
            ("refresh", protocol.REFRESH_SECONDS),
        ):
            claims = claims_of(reply.get(f"{kind}_token"))
            with suppress(KeyError, TypeError):
                left = claims["exp"] - claims.get("iat", entry.at_ms // 1000)
                lives[f"the {kind} token's life"] = left, stated
        # A refresh may keep the old end, and end the access token there too.
        exchanged = not entry.on or entry.on.members.get("grant_type") != "refresh_token"
        for what, (left, stated) in lives.items():
            if isinstance(left, int | float) and (
                left > stated + LEEWAY_SECONDS or (exchanged and left < stated - LEEWAY_SECONDS)
            ):
                raise Violation(f"{what} is {left:,.0f} s, and not {stated:,} s", LIFETIMES)


class DueCredentials(Monitor):
    """For a capture: nothing is served with no token, the realm's, or one that is long expired."""

    rules = (AUTHENTICATION, LIFETIMES)

    def __init__(self) -> None:
        self._keeps_tokens = False  # A browser's export may leave out every Authorization.

    def see(self, entry: Entry) -> None:
        self._keeps_tokens |= entry.kind == "request" and bool(entry.header("authorization"))
        if not (entry.kind == "response" and 200 <= entry.status < 300 and (asked := entry.on)):
            return
        if entry.path.endswith(protocol.EXCHANGE):
            token = asked.members.get("refresh_token")
        elif asked.name in ("GET", "POST") and any(route in entry.path for route in GUARDED):
            token = asked.header("authorization").rpartition(" ")[2]
            realms = header_of(token).get("alg") == "RS256" and "azp" in claims_of(token)
            require(not realms, f"{entry.path} served a Keycloak token", AUTHENTICATION)
            if protocol.CHAT in entry.path:  # A web page may have that path too.
                return
            if self._keeps_tokens and not (token or asked.header("cookie") or "?" in asked.target):
                raise Violation(f"{entry.path} was served with no token", AUTHENTICATION)
        else:
            return
        self.applied, ends = True, claims_of(token).get("exp")
        if isinstance(ends, int | float) and asked.at_ms // 1000 - CAPTURE_SLACK_SECONDS > ends:
            raise Violation(f"{entry.path} took a token that had expired", LIFETIMES)


class SignedProposals(Monitor):
    """For a capture. A live case verifies each proposal under the keys that it fetches."""

    rules = (PROPOSAL,)

    def __init__(self, keys: Mapping[str, str], signing: digest.Binding) -> None:
        self._keys = {kid: digest.read_key(key, signing) for kid, key in keys.items()}
        self._signing = signing
        self._parsers: Recent[Entry, Parser] = Recent(REMEMBERED)

    def see(self, entry: Entry) -> None:
        if not (entry.kind == "chunk" and entry.on and protocol.STREAM in entry.path):
            return
        parser = self._parsers[entry.on] = self._parsers.pop(entry.on, Parser(""))
        try:
            for event in parser.feed(
                entry.body if isinstance(entry.body, bytes) else entry.body.encode()
            ):
                if event.type == protocol.PROPOSED:
                    self._verify(event.data)
        except Refusal as refusal:
            raise Violation(f"a client would reject a proposal: {refusal}", self.rules[0]) from None

    def _verify(self, data: str) -> None:
        with suppress(ValueError, KeyError, TypeError):
            if json.loads(data)["digest_kid"] not in self._keys:
                return  # The user did not give this key.
        self.applied = True
        digest.verify(data.encode(), self._keys, self._signing)


def of_a_capture(bindings: Bindings, keys: Mapping[str, str]) -> Sequence[Monitor]:
    signing = bindings.get("digest", digest.Binding)
    signed = [SignedProposals(keys, signing)] if keys else []
    return [KeptSecrets(signing), StatedLifetimes(), DueCredentials(), *signed]
