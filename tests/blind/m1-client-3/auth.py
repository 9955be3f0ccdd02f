"""Login, and the two pairs of tokens."""

import asyncio
import base64
import hashlib
import json
import re
import secrets
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, urlencode, urlsplit

from net import FailedError
from switch import on

_TOKEN = re.compile(r"[A-Za-z0-9._~+/-]+=*")


class DeadGrantError(FailedError):
    pass


@dataclass
class Pair:
    refresh: str | None = None
    access: str | None = None
    lifetime: int = 0
    ends: int = 0

    def usable(self, now):
        margin = 0 if on("late-renewal") else min(30_000, self.lifetime // 4)
        return self.access is not None and now < self.ends - margin


@dataclass
class Grant:
    """What one login gave."""

    keycloak: Pair = field(default_factory=Pair)
    agents: Pair = field(default_factory=Pair)
    flight: asyncio.Task | None = None


def _subject(*tokens):
    for token in tokens:
        try:
            return json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))["sub"]
        except (ValueError, LookupError, AttributeError, TypeError):
            continue
    raise FailedError("no subject")


class Auth:
    def __init__(self, net, settings, storage, session_ended):
        self.net, self.now, self.storage = net, net.clock.now_ms, storage
        self.session_ended = session_ended
        self.server, self.binding = settings["server_url"], settings["binding"]["m1"]
        self.realm = settings["issuer"] + "/protocol/openid-connect"
        self.client_id = self.binding.get("client_id", "m1-copilot-client")
        self.redirect_uri = f"{settings['uri_scheme']}://Meridai.m1-copilot-client/auth-callback"
        self.scopes = settings.get("scopes") or ["openid", "profile", "email"]
        self.attempts = {}
        self.epoch = self.sign_outs = 0  # The epoch ends when the user goes or changes.
        self.user = storage.get("user")
        self.grant = Grant(Pair(storage.get("keycloak")), Pair(storage.get("agents")))

    def save(self):
        agents = None if on("store-keycloak-only") else self.grant.agents.refresh
        values = {"user": self.user, "keycloak": self.grant.keycloak.refresh, "agents": agents}
        for name, value in values.items():
            if value is None:
                self.storage.pop(name, None)
            else:
                self.storage[name] = value

    def secrets(self):
        pairs = self.grant.keycloak, self.grant.agents
        return {token for pair in pairs for token in (pair.access, pair.refresh)}

    def begin(self):
        state, verifier = secrets.token_urlsafe(24), secrets.token_urlsafe(48)
        self.attempts[state] = verifier
        challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest())
        query = {
            "response_type": "code",
            "client_id": self.client_id,
            "redirect_uri": self.redirect_uri,
            "scope": " ".join(self.scopes),
            "state": state,
            "code_challenge": challenge.decode().rstrip("="),
            "code_challenge_method": "S256",
        }
        return f"{self.realm}/auth?{urlencode(query)}"

    async def complete(self, uri):
        query = dict(parse_qsl(urlsplit(uri).query))
        verifier = self.attempts.pop(query.get("state"), None)
        if verifier is None or "code" not in query:
            raise FailedError("stray redirect")
        sign_outs, grant = self.sign_outs, Grant()
        form = {
            "grant_type": "authorization_code",
            "code": query["code"],
            "redirect_uri": self.redirect_uri,
            "code_verifier": verifier,
        }

        def wanted():
            return sign_outs == self.sign_outs or on("redeem-outlives-sign-out")

        try:
            reply = await self._ask(grant, True, form, wanted)
        except DeadGrantError:
            if on("failed-login-kills-grant"):
                self.grant.keycloak = Pair()
                self.save()
            raise
        except FailedError:
            if on("state-kept-on-outage"):
                self.attempts[query["state"]] = verifier
            raise
        user = _subject(reply["access_token"], reply.get("id_token"))
        if self.user not in (None, user):
            self._end_session()
        self.user, self.grant = user, grant
        self.save()

    def _end_session(self):
        self.epoch += 1
        self.user, self.grant = None, Grant()
        self.save()
        self.session_ended()

    def sign_out(self):
        self.sign_outs += 1
        self.attempts.clear()
        self._end_session()

    async def _ask(self, grant, keycloak, form, wanted):
        """One request to a token endpoint. A good reply goes into the grant."""
        url, kind = self.server + "/auth/exchange", "application/x-www-form-urlencoded"
        if keycloak:
            url, form = self.realm + "/token", {**form, "client_id": self.client_id}
        body, start = urlencode(form), self.now()
        if not keycloak and self.binding.get("exchange_body") == "json":
            body, kind = json.dumps(form), "application/json"
        headers = {"Content-Type": kind}
        status, data = await self.net.fetch("POST", url, headers, body.encode(), wanted)
        if keycloak and on("keycloak-408-is-dead") and status // 100 == 4 and status != 429:
            status = 400
        if status in (400, 401):
            raise DeadGrantError("grant refused")
        if status // 100 != 2:
            raise FailedError(f"token endpoint answered {status}")
        try:
            reply = json.loads(data)
            access, refresh = reply["access_token"], reply.get("refresh_token")
            seconds = reply.get("expires_in", 300)
            good = _TOKEN.fullmatch(access) and (refresh is None or _TOKEN.fullmatch(refresh))
            good = good and type(seconds) is int and seconds > 0
        except (ValueError, LookupError, TypeError):
            good = False
        if not good:
            raise FailedError("malformed token reply")
        if form["grant_type"] == "authorization_code" and not wanted():
            raise FailedError("signed out meanwhile")
        pair = grant.keycloak if keycloak else grant.agents
        refreshed = not keycloak and form["grant_type"] == "refresh_token"
        if not (on("refresh-keeps-lifetime") and refreshed and pair.lifetime):
            pair.lifetime = seconds * 1000
        pair.access = access
        pair.ends = (self.now() if on("late-renewal") else start) + pair.lifetime
        if refresh or (keycloak and on("keycloak-refresh-erased")):
            pair.refresh = refresh
        if not (keycloak and on("keycloak-rotation-saved-late")):
            self.save()
        return reply

    async def _refresh(self, grant, keycloak):
        pair = grant.keycloak if keycloak else grant.agents
        if pair.refresh is None or grant is not self.grant:
            return False
        form = {"grant_type": "refresh_token", "refresh_token": pair.refresh}
        try:
            await self._ask(grant, keycloak, form, lambda: grant is self.grant)
        except DeadGrantError:
            pair.refresh = pair.access = None
            if keycloak and grant is self.grant and on("lapse-forgets-user"):
                self.user = None
            self.save()
            return False
        return True

    async def _renew(self, grant):
        def wanted():
            return grant is self.grant and self.now() < grant.keycloak.ends

        try:
            if await self._refresh(grant, False):
                return None
            for _ in range(2):
                if not grant.keycloak.usable(self.now()) and not await self._refresh(grant, True):
                    return "login needed"
                if not wanted():
                    return "login ended"
                form = {
                    "grant_type": "urn:ietf:params:oauth:grant-type:token-exchange",
                    "subject_token": grant.keycloak.access,
                    "subject_token_type": "urn:ietf:params:oauth:token-type:access_token",
                }
                try:
                    await self._ask(grant, False, form, wanted)
                    return None
                except DeadGrantError:
                    grant.keycloak.access = None
            return "exchange refused"
        except FailedError as error:
            return str(error)
        finally:
            grant.flight = None

    async def bearer(self, epoch):
        """An access token, and a test of whether it may still be sent."""
        while epoch == self.epoch:
            grant = self.grant
            if not grant.agents.usable(self.now()):
                grant.flight = grant.flight or self.net.spawn(self._renew(grant))
                problem = await asyncio.shield(grant.flight)
                if grant is not self.grant:
                    continue
                if problem or grant.agents.access is None:
                    raise FailedError(problem)
            ends = grant.agents.ends
            return grant.agents.access, lambda end=ends: epoch == self.epoch and self.now() < end
        raise FailedError("signed out")

    def refused(self, token):
        if self.grant.agents.access == token:
            self.grant.agents.access = None

    async def call(self, method, path, message=None):
        epoch = self.epoch
        body = b"" if message is None else json.dumps(message).encode()
        for _ in range(2):
            token, wanted = await self.bearer(epoch)
            headers = {"Authorization": f"Bearer {token}"}
            if body:
                headers["Content-Type"] = "application/json"
            status, data = await self.net.fetch(method, self.server + path, headers, body, wanted)
            if status != 401:
                break
            self.refused(token)
        return status, data
