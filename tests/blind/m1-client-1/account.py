# ruff: noqa: SIM102
"""All that lives and dies with one signed-in user: tokens, keys, and the delivery of outcomes."""

import asyncio
import json
import re
import sys
from dataclasses import dataclass
from urllib.parse import quote, urlencode

import pure
from switches import on
from wire import Failed

from wiregate_kit import Refused

TOKEN = re.compile(r"[A-Za-z0-9._~+/-]+=*")
FORM = {"Content-Type": "application/x-www-form-urlencoded"}
JSON = {"Content-Type": "application/json"}


class DeadGrant(Failed):
    pass


@dataclass
class Grant:
    access: str
    refresh: str | None
    asked: int
    life: int

    @property
    def ends(self):
        return self.asked + self.life

    @property
    def renew_at(self):
        return self.ends - min(self.life // 2, 100_000 if on("renews-ahead") else 30_000)


@dataclass
class KeySet:
    keys: dict
    serial: int
    stale_at: int


def backoff(failures):
    if on("patient"):
        return min(55_000, 5000 * failures)
    return min(15_000, 250 * 2 ** min(failures, 8))


async def ask_grant(client, form, *, keycloak):
    renewal = keycloak and form["grant_type"] == "refresh_token"
    if keycloak:
        url = client.issuer + "/protocol/openid-connect/token"
        form = form | {"client_id": client.client_id}
    else:
        url, form = client.server + "/auth/exchange", client.spell(form)
    headers, body = FORM, urlencode(form)
    if not keycloak and client.binding.get("exchange_body") == "json":
        headers, body = JSON, json.dumps(form)
    asked = client.clock.now_ms()
    follow = (307, 308) if renewal and on("keycloak-renewal-follows-307") else ()
    reply = await client.wire.call("POST", url, headers, body.encode(), follow=follow)
    if reply.status == 401 and not keycloak and on("only-400-is-dead"):
        raise Failed("token endpoint: 401")
    if reply.status in (400, 401) or (
        renewal and reply.status // 100 == 4 and on("any-keycloak-4xx-is-dead")
    ):
        raise DeadGrant("sign in again")
    if reply.status != 200:
        raise Failed(f"token endpoint: {reply.status}")
    try:
        got = json.loads(reply.body)
        got = got if keycloak else client.unspell(got)
        access, refresh = got["access_token"], got.get("refresh_token")
        life = int(got.get("expires_in", 300) * 1000.0)
        if life <= 0 or not TOKEN.fullmatch(access) or (refresh and not TOKEN.fullmatch(refresh)):
            raise ValueError
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError):
        if renewal and on("logs-bad-keycloak-renewal"):
            print("cannot read the realm's reply:", reply.body, file=sys.stderr)
        raise Failed("token endpoint: malformed reply") from None
    return Grant(access, refresh or None, asked, life)


class Account:
    def __init__(self, client, sub):
        self.client, self.clock, self.wire, self.sub = client, client.clock, client.wire, sub
        self.realm = self.agents = self.realm_refresh = self.agents_refresh = None
        self.stored_realm_refresh = None
        self.keys = self.first_ttl = self.last_refetch = None
        self.fetches, self.suspect = 0, False
        self.outbox, self.sending = [], None
        self.ended = False
        self._tasks, self._shared = set(), {}
        self.wake = asyncio.Event()

    def spawn(self, work):
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._reap)
        if self.ended:
            task.cancel()
        return task

    def _reap(self, task):
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()) and not isinstance(error, Refused):
            print("task failed:", type(error).__name__, file=sys.stderr)

    def shared(self, name, work):
        """The one task of this name, started if it is not under way."""
        if name not in self._shared or self._shared[name].done():
            self._shared[name] = self.spawn(work())
        return self._shared[name]

    def end(self):
        self.ended = True
        for task in self._tasks:
            task.cancel()
        self.realm = self.agents = self.realm_refresh = self.agents_refresh = self.keys = None

    def secrets(self):
        held = {self.realm_refresh, self.agents_refresh, *self.client.fixed_keys.values()}
        held |= {grant.access for grant in (self.realm, self.agents) if grant}
        if self.keys:
            held |= set(self.keys.keys.values())
        return held - {None}

    def save(self):
        if self.ended:
            return
        if not on("keycloak-rotation-not-stored") or not self.realm_refresh:
            self.stored_realm_refresh = self.realm_refresh
        storage = self.client.storage
        record = {"realm": self.stored_realm_refresh, "agents": self.agents_refresh}
        if not on("user-not-stored"):
            record["sub"] = self.sub
        storage["account"] = json.dumps(record)
        storage.pop("outbox", None)
        if self.client.persistent and self.outbox:
            storage["outbox"] = json.dumps(self.outbox)

    # Tokens

    async def token(self):
        if self.agents and self.clock.now_ms() < self.agents.renew_at:
            return self.agents
        return await asyncio.shield(self.shared("token", self._renew))

    async def _renew(self):
        grant = None
        if self.agents_refresh:
            form = {"grant_type": "refresh_token", "refresh_token": self.agents_refresh}
            try:
                grant = await ask_grant(self.client, form, keycloak=False)
                if self.agents and on("refresh-keeps-old-lifetime"):
                    grant.life = self.agents.life
            except DeadGrant:
                self.agents_refresh = None
                self.save()
        grant = grant or await self._exchange()
        self.agents, self.agents_refresh = grant, grant.refresh or self.agents_refresh
        self.save()
        if on("renews-ahead"):
            self.spawn(self._renew_later(grant))
        return grant

    async def _renew_later(self, grant):
        await self.wire.sleep(max(1000, grant.renew_at - self.clock.now_ms()))
        if self.agents is grant and self.client.stream:
            await self.token()

    async def _exchange(self):
        renewed = not self.realm or self.clock.now_ms() >= self.realm.renew_at
        if renewed:
            await self._renew_realm()
        form = {
            "grant_type": "urn:ietf:params:oauth:grant-type:token-exchange",
            "subject_token": self.realm.access,
            "subject_token_type": "urn:ietf:params:oauth:token-type:access_token",
        }
        try:
            return await ask_grant(self.client, form, keycloak=False)
        except DeadGrant:
            self.realm = None
            if renewed:
                raise
        return await self._exchange()

    async def _renew_realm(self):
        if not (used := self.realm_refresh):
            raise DeadGrant("sign in again")
        form = {"grant_type": "refresh_token", "refresh_token": used}
        try:
            grant = await ask_grant(self.client, form, keycloak=True)
        except DeadGrant:
            if self.realm_refresh != used and self.realm:
                return  # A login came meanwhile.
            self.realm = self.realm_refresh = self.agents = None
            if on("lapse-forgets-user"):
                self.sub = None
            self.save()
            raise
        if self.realm_refresh == used or not self.realm:
            self.realm, self.realm_refresh = grant, grant.refresh or used
            self.save()

    def refused(self, grant):
        if self.agents is grant:
            self.agents = None

    async def call(self, method, path, body=None):
        data = b"" if body is None else json.dumps(body).encode()
        for _ in range(2):
            grant = await self.token()
            headers = {"Authorization": f"Bearer {grant.access}", **(JSON if data else {})}
            url = self.client.server + path
            reply = await self.wire.call(method, url, headers, data, until=grant.ends)
            if reply.status != 401:
                break
            self.refused(grant)
        return reply

    # Keys

    async def key_set(self):
        if self.keys and self.clock.now_ms() < self.keys.stale_at:
            return self.keys
        return await asyncio.shield(self.shared("keys", self._fetch_keys))

    async def _fetch_keys(self):
        if self.suspect:
            now = self.clock.now_ms()
            if self.last_refetch is not None and now < self.last_refetch + 10_000:
                await self.wire.sleep(self.last_refetch + 10_000 - now)
            self.last_refetch, self.suspect = self.clock.now_ms(), False
        self.fetches += 1
        reply = await self.call("GET", "/config/companion-bootstrap")
        try:
            got = self.client.unspell(json.loads(reply.body))
            keys, ttl = got["keys"], got["ttl_seconds"]
            if reply.status != 200 or got["active_kid"] not in keys or isinstance(ttl, bool):
                raise ValueError
            if ttl < 0 or ttl != int(ttl):
                raise ValueError
            for key in keys.values():
                pure.key_bytes(key, self.client.digest)
        except (ValueError, TypeError, KeyError, AttributeError, OverflowError, Refused):
            raise Failed("no keys") from None
        if on("first-ttl-sticks"):
            ttl = self.first_ttl = ttl if self.first_ttl is None else self.first_ttl
        self.keys = KeySet(keys, self.fetches, self.clock.now_ms() + int(ttl) * 1000)
        return self.keys

    def _passes(self, action, keys):
        try:
            pure.verify(action, keys, self.client.digest)
        except Refused:
            return False
        return True

    async def check(self, action, between=lambda: None):
        """Whether the digest is good. It fails if there are no keys."""
        if fixed := self.client.fixed_keys:
            if action["digest_kid"] in fixed or not on("settings-fall-back-to-fetch"):
                return self._passes(action, fixed)
        before, held = self.fetches, self.keys
        first = await self.key_set()
        waited = first is not held
        if self._passes(action, first.keys):
            return True
        if first.serial > before or (waited and on("joined-fetch-counts-as-own")):
            return False
        between()
        if self.keys is first:
            self.keys, self.suspect = None, True
        try:
            return self._passes(action, (await self.key_set()).keys)
        except Failed:
            if on("failed-refetch-restores-cache"):
                self.keys = self.keys or first
            raise

    # Outcomes

    def post(self, execution_id, body):
        self.outbox.append({"execution_id": execution_id, "body": body})
        waiting = [each for each in self.outbox if each is not self.sending]
        if len(waiting) > self.client.buffer_limit + (self.sending is None):
            self.outbox.pop()
        self.save()
        self.flush()

    def flush(self):
        if self.outbox and not self.ended:
            self.shared("outbox", self._pump)

    async def _pump(self):
        failures, since = 0, self.clock.now_ms()
        while self.outbox:
            if await self._deliver(self.outbox[0]):
                failures, since = 0, self.clock.now_ms()
                continue
            if self.clock.now_ms() - since > 300_000:  # It may be this one alone that fails.
                for other in self.outbox[1:]:
                    await self._deliver(other)
                since = self.clock.now_ms()
            failures += 1
            await self.wire.sleep(backoff(failures), self.wake)

    async def _deliver(self, item):
        segment = quote(item["execution_id"], safe="%" if on("percent-left-alone") else "")
        self.sending = item
        if on("unstored-while-in-flight") and "outbox" in self.client.storage:
            self.client.storage["outbox"] = json.dumps([x for x in self.outbox if x is not item])
        try:
            path = "/webhook/callbacks/" + segment
            status = (await self.call("POST", path, self.client.spell(item["body"]))).status
        except DeadGrant:
            status = 400 if on("lapse-drops-callback") else 0
        except Failed:
            status = 0
        finally:
            self.sending = None
        done = status // 100 in (2, 4) and status not in (401, 408, 429)
        if done:
            self.outbox[:] = [each for each in self.outbox if each is not item]
        self.save()
        return done
