"""One user's grants at Keycloak and at m1-agents."""

import asyncio
import base64
import json
import re
from dataclasses import dataclass
from urllib.parse import urlencode, urljoin

from switch import log, on
from wire import Failed

TOKEN = re.compile(r"[A-Za-z0-9._~+/-]+=*")


class Dead(Failed):
    """The token endpoint refused the grant."""


class LoginNeeded(Failed):
    pass


@dataclass
class Grant:
    access: str
    refresh: str | None
    identity: str | None
    asked_ms: int
    life_ms: int

    def usable(self, now_ms):
        return now_ms < self.asked_ms + self.life_ms - min(60_000, self.life_ms // 2)

    def user(self):
        for token in (self.access, self.identity):
            try:
                claims = json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
                if on("user-told-by-name"):
                    return claims.get("preferred_username") or claims["sub"]
                return claims["sub"]
            except (AttributeError, LookupError, TypeError, ValueError):
                continue
        raise Failed("the tokens name no user")


def _is_token(value):
    return isinstance(value, str) and TOKEN.fullmatch(value)


async def ask(env, form, keycloak):
    """Post a grant to one of the two token endpoints."""
    renewal = keycloak and form["grant_type"] == "refresh_token"
    if keycloak:
        url, form = f"{env.issuer}/protocol/openid-connect/token", form | {"client_id": env.client}
    else:
        url, form = f"{env.server}/auth/exchange", env.spelled(form)
    kind, body = "application/x-www-form-urlencoded", urlencode(form).encode()
    if not keycloak and env.m1.get("exchange_body") == "json":
        kind, body = "application/json", json.dumps(form).encode()
    asked_ms = env.clock.now_ms()
    reply = await env.wire.request("POST", url, {"Content-Type": kind}, body)
    if on("keycloak-renewal-follows-redirect") and renewal and reply.status in (307, 308):
        url = urljoin(url, reply.headers.get("location", ""))
        reply = await env.wire.request("POST", url, {"Content-Type": kind}, body)
    if reply.status in (400, 401):
        raise Dead("the grant is dead")
    if on("keycloak-4xx-is-dead") and keycloak and 400 <= reply.status < 500:
        raise Dead("the grant is dead")
    if reply.status != 200:
        raise Failed(f"token endpoint: {reply.status}")
    try:
        data = json.loads(reply.body)
    except (ValueError, RecursionError):
        raise Failed("token reply is not JSON") from None
    if not isinstance(data, dict):
        raise Failed("token reply is not an object")
    data = data if keycloak else env.understood(data)
    access, refresh = data.get("access_token"), data.get("refresh_token")
    life = data.get("expires_in", 300)
    good_life = type(life) in (int, float) and 0 < life < 1e12
    if not (_is_token(access) and (refresh is None or _is_token(refresh)) and good_life):
        if on("misshapen-token-reply-logged"):
            log(f"unexpected token reply: {data}")
        raise Failed("token reply is malformed")
    return Grant(access, refresh, data.get("id_token"), asked_ms, int(life * 1000))


class Tokens:
    def __init__(self, account, saved):
        self.account, self.env = account, account.env
        self.user = saved.get("user")
        self.sso_refresh, self.refresh = saved.get("keycloak"), saved.get("agents")
        self.sso = self.grant = self.renewal = None
        self.logins = 0
        self.available = asyncio.Event()
        self.available.set()
        account.secrets.update(self.held())

    def held(self):
        access = [grant.access for grant in (self.sso, self.grant) if grant]
        return {*access, self.sso_refresh, self.refresh} - {None}

    def save(self):
        self.account.secrets.update(self.held())
        saved = {"user": self.user, "keycloak": self.sso_refresh, "agents": self.refresh}
        if on("lapse-erases-stored-owner") and not (self.sso_refresh or self.refresh):
            saved = None
        self.account.store("tokens", saved)

    def logged_in(self, grant):
        self.user, self.sso, self.sso_refresh = grant.user(), grant, grant.refresh
        self.logins += 1
        self.save()
        self.available.set()

    def refused(self, access):
        if self.grant and self.grant.access == access:
            self.grant = None

    async def access(self):
        for _ in range(2):
            if self.grant and self.grant.usable(self.env.clock.now_ms()):
                return self.grant.access
            if self.renewal is None or self.renewal.done():
                self.renewal = self.account.spawn(self._renew())
            await asyncio.shield(self.renewal)
            grant = self.grant
            if grant and self.env.clock.now_ms() < grant.asked_ms + grant.life_ms:
                return grant.access
        raise Failed("each token came too late")

    async def _renew(self):
        grant = None
        if self.refresh:
            form = {"grant_type": "refresh_token", "refresh_token": self.refresh}
            try:
                grant = await ask(self.env, form, keycloak=False)
                if on("refresh-keeps-first-lifetime") and self.grant:
                    grant.life_ms = self.grant.life_ms
            except Dead:
                self.refresh = self.grant = None
                self.save()
        self.grant = grant or await self._exchange()
        self.refresh = self.grant.refresh or self.refresh
        self.save()

    async def _exchange(self):
        while True:
            renewed = not (self.sso and self.sso.usable(self.env.clock.now_ms()))
            if renewed:
                await self._renew_sso()
            sso = self.sso
            form = {
                "grant_type": "urn:ietf:params:oauth:grant-type:token-exchange",
                "subject_token": sso.access,
                "subject_token_type": "urn:ietf:params:oauth:token-type:access_token",
            }
            try:
                return await ask(self.env, form, keycloak=False)
            except Dead:
                if self.sso is sso:
                    self.sso = None
                if renewed:
                    raise

    async def _renew_sso(self):
        logins, grant = self.logins, None
        if self.sso_refresh:
            form = {"grant_type": "refresh_token", "refresh_token": self.sso_refresh}
            try:
                grant = await ask(self.env, form, keycloak=True)
            except Dead:
                log("the Keycloak session has ended")
        if logins != self.logins:
            return  # A login overtook this renewal, and its tokens are the newer ones.
        if grant is None:
            self.sso = self.sso_refresh = None
            self.save()
            self.available.clear()
            raise LoginNeeded("log in again")
        self.sso = grant
        if grant.refresh or on("keycloak-refresh-token-blanked"):
            self.sso_refresh = grant.refresh
        self.account.secrets.update(self.held())
        if not on("keycloak-rotation-saved-late"):
            self.save()
