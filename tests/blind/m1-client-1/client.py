"""The client: logins, the change of users, and the event stream."""

import asyncio
import base64
import contextlib
import hashlib
import json
import secrets
from urllib.parse import parse_qs, quote, urlencode, urlsplit

import pure
from account import Account, ask_grant, backoff
from gate import Gate
from switches import on
from wire import DEADLINE_MS, Failed, Wire

from wiregate_kit import Refused


def environment(settings):
    name = settings.get("environment", "PRD") if settings["dev_mode"] else "PRD"
    hosts = {"agents": "agents", "control_tower": "tower", "keycloak": "sso"}
    return {key: f"https://{host}.{name.lower()}.m1.invalid" for key, host in hosts.items()}


def _subject(token):
    try:
        return json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))["sub"]
    except (ValueError, LookupError, TypeError):
        raise Failed("the token names no user") from None


class Client:
    def __init__(self, clock, execute, settings):
        self.server, self.issuer = settings["server_url"], settings["issuer"]
        if not all(url.startswith("https://") for url in (self.server, self.issuer)):
            raise Refused("not https")
        self.clock, self.execute = clock, execute
        self.wire = Wire(clock, settings["ca_pem"])
        self.binding, self.digest = settings["binding"]["m1"], settings["binding"]["digest"]
        self.names = self.binding.get("names") or {}
        self.meanings = {theirs: ours for ours, theirs in self.names.items()}
        self.client_id = self.binding.get("client_id", "m1-copilot-client")
        self.redirect_uri = settings["uri_scheme"] + "://Meridai.m1-copilot-client/auth-callback"
        self.scopes = list(dict.fromkeys(["openid", *settings.get("scopes", ["profile", "email"])]))
        self.fixed_keys = settings.get("hmac_keys") or {}
        self.storage = dict(settings.get("storage") or {})
        self.persistent = settings.get("persistent_buffer") or on("keeps-outcomes-for-user")
        self.buffer_limit = settings.get("buffer_limit", 10_000)
        self.attempts, self.kept, self.sign_outs = {}, {}, 0
        self.account = self.stream = self.session = self.old_keys = None
        self.gate = Gate(self)
        if "account" in self.storage:
            record = json.loads(self.storage["account"])
            account = self.account = Account(self, record.get("sub"))
            account.realm_refresh = account.stored_realm_refresh = record["realm"]
            account.agents_refresh = record["agents"]
            account.outbox = json.loads(self.storage.get("outbox", "[]"))
            account.flush()

    def spell(self, message):
        return {self.names.get(name, name): value for name, value in message.items()}

    def unspell(self, message):
        return {self.meanings.get(name, name): value for name, value in message.items()}

    def login(self):
        state, verifier = secrets.token_urlsafe(24), secrets.token_urlsafe(48)
        if self.attempts and on("abandoned-verifier-reused"):
            verifier = next(iter(self.attempts.values()))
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
        return f"{self.issuer}/protocol/openid-connect/auth?{urlencode(query)}"

    async def redirect(self, uri):
        query = {name: values[0] for name, values in parse_qs(urlsplit(uri).query).items()}
        state, epoch = query.get("state"), self.sign_outs
        if state not in self.attempts:
            raise Refused("unknown state")
        verifier = self.attempts[state]
        if not on("state-spent-only-on-success"):
            del self.attempts[state]
        if "code" not in query:
            raise Refused("no code")
        form = {
            "grant_type": "authorization_code",
            "code": query["code"],
            "redirect_uri": self.redirect_uri,
            "code_verifier": verifier,
        }
        grant = await ask_grant(self, form, keycloak=True)
        self.attempts.pop(state, None)
        if epoch != self.sign_outs and not on("redeem-outlives-sign-out"):
            raise Refused("signed out")
        sub = _subject(grant.access)
        if self.account and self.account.sub not in (None, sub):
            self.end_account()
        if not self.account:
            self.account = Account(self, sub)
            self.account.outbox = self.kept.pop(sub, [])
            self.account.keys, self.old_keys = self.old_keys, None
        account = self.account
        account.sub, account.realm = sub, grant
        account.realm_refresh = account.stored_realm_refresh = grant.refresh
        account.save()
        account.wake.set()
        account.flush()

    def end_account(self):
        if account := self.account:
            if on("keeps-outcomes-for-user"):
                self.kept[account.sub] = account.outbox
            if on("keys-outlive-sign-out") and account.keys:
                self.old_keys = account.keys
                self.old_keys.serial = 0
            self.gate.shelve()
            account.end()
        self.account = self.stream = self.session = None
        self.storage.clear()

    def sign_out(self):
        self.sign_outs += 1
        self.attempts.clear()
        self.end_account()

    async def chat(self):
        if not self.account:
            raise Refused("sign in")
        task = self.account.spawn(self.account.call("POST", "/chat", {"message": "hello"}))
        await asyncio.wait([task])
        if task.cancelled() or task.result().status // 100 != 2:
            raise Refused("chat failed")

    def connect(self, session):
        if not self.account:
            raise Refused("sign in")
        same = self.stream and self.session == session
        if same and not self.stream.done() and not on("connect-starts-afresh"):
            return
        if self.stream:
            self.stream.cancel()
        if not same:
            self.gate.shelve()
        self.session = session
        self.stream = self.account.spawn(self._follow(self.account, session))
        if on("renews-ahead") and not self.fixed_keys:
            self.account.spawn(self.account.key_set())

    async def _follow(self, account, session):
        url = f"{self.server}/events/stream/session/{quote(session, safe='')}"
        last_id, failures, redial = "", 0, False
        while True:
            parser = pure.EventParser("" if on("quiet-connection-loses-id") else last_id)
            reply = None
            try:
                grant = await account.token()
                headers = {"Authorization": f"Bearer {grant.access}", "Accept": "text/event-stream"}
                if last_id:
                    headers["Last-Event-ID"] = last_id
                lax = redial and on("redial-skips-name-check")
                async with self.wire.within():
                    reply = await self.wire.begin(
                        "GET", url, headers, until=grant.ends, any_name=lax
                    )
                with contextlib.closing(reply):
                    kind = reply.headers.get("content-type", "").partition(";")[0].strip().lower()
                    if reply.status == 401:
                        account.refused(grant)
                    if reply.status == 408 and on("stream-408-is-final"):
                        return
                    if reply.status != 200 or kind != "text/event-stream":
                        endless = on("stream-error-body-has-no-deadline")
                        async with self.wire.within(None if endless else DEADLINE_MS):
                            await reply.drain()
                        raise Failed("no stream")
                    failures, redial, last_id = 0, True, parser.last_id
                    if on("reconnect-forgets-early-denials"):
                        self.gate.denials.clear()
                    while True:
                        async with self.wire.within(
                            90_000 if on("connect-starts-afresh") else 600_000
                        ):
                            chunk = await reply.chunk()
                        if chunk is None:
                            break
                        for event in parser.feed(chunk):
                            self.gate.hear(account, session, *event)
                        last_id = parser.last_id
            except Failed:
                pass
            failures += 1
            await self.wire.sleep(backoff(failures))
