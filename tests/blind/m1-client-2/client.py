"""The client. All that is done in a user's name belongs to one Account, and ends with it."""

import asyncio
import base64
import hashlib
import json
import secrets
from urllib.parse import parse_qs, urlencode, urlsplit

from gate import Session
from keyring_cache import Keys
from outbox import Outbox
from switch import log, on
from tokens import LoginNeeded, Tokens, ask
from wire import Failed, Wire


def environment(name, dev_mode):
    name = (name if dev_mode and name else "PRD").lower()
    services = ("agents", "control_tower", "keycloak")
    return {each: f"https://{each.replace('_', '-')}.{name}.m1.invalid" for each in services}


class Env:
    """Settings, seams, and what outlives any one user."""

    def __init__(self, settings, clock, jitter, execute):
        self.server, self.issuer = settings["server_url"], settings["issuer"].rstrip("/")
        if any(urlsplit(url).scheme != "https" for url in (self.server, self.issuer)):
            raise Failed("service URLs must be https")
        self.clock, self.jitter, self.execute = clock, jitter, execute
        self.wire = Wire(clock, settings["ca_pem"])
        self.m1, self.digest = settings["binding"]["m1"], settings["binding"]["digest"]
        self.names = self.m1.get("names") or {}
        self.client = self.m1.get("client_id", "m1-copilot-client")
        self.redirect_uri = f"{settings['uri_scheme']}://Meridai.m1-copilot-client/auth-callback"
        self.scopes = settings.get("scopes") or ["openid", "profile", "email"]
        self.hmac_keys = settings.get("hmac_keys") or {}
        self.storage = dict(settings.get("storage") or {})
        self.persistent_buffer = settings.get("persistent_buffer", False)
        self.buffer_limit = max(1, settings.get("buffer_limit", 10_000))
        self.settled, self.denied = set(), set()

    def name(self, name):
        return self.names.get(name, name)

    def spelled(self, message):
        return {self.name(name): value for name, value in message.items()}

    def understood(self, message):
        renamed = {
            ours: message[theirs] for ours, theirs in self.names.items() if theirs in message
        }
        return {name: value for name, value in message.items() if name not in self.names} | renamed

    def backoff(self, failures):
        return int(min(20_000, 500 << min(failures, 6)) * (0.8 + 0.4 * self.jitter()))


class Account:
    def __init__(self, env):
        self.env, self.ended, self.tasks = env, False, set()
        self.secrets = set(env.hmac_keys.values())
        self.turn, self.session = asyncio.Lock(), None
        saved = {name: json.loads(text) for name, text in env.storage.items()}
        self.tokens = Tokens(self, saved.get("tokens", {}))
        self.keys = Keys(self, saved.get("keys"))
        self.outbox = Outbox(self, saved.get("outbox"))
        self.outbox.wake()

    def spawn(self, work):
        task = asyncio.create_task(work)
        self.tasks.add(task)
        task.add_done_callback(self._reap)
        if self.ended:
            task.cancel()
        return task

    def _reap(self, task):
        self.tasks.discard(task)
        error = None if task.cancelled() else task.exception()
        if error and not isinstance(error, Failed):
            log(f"a task ended with {type(error).__name__}")

    def store(self, name, value):
        if self.ended:
            return
        if value is None:
            self.env.storage.pop(name, None)
        else:
            self.env.storage[name] = json.dumps(value)

    async def call(self, method, path, body=b""):
        for _ in range(2):
            access = await self.tokens.access()
            headers = {"Authorization": f"Bearer {access}"}
            if body:
                headers["Content-Type"] = "application/json"
            reply = await self.env.wire.request(method, self.env.server + path, headers, body)
            if reply.status != 401:
                break
            self.tokens.refused(access)
        return reply

    def end(self):
        self.ended = True
        if self.session:
            self.session.close()
        for task in list(self.tasks):
            task.cancel()


class Client:
    def __init__(self, env):
        self.env = env
        self.account = Account(env) if env.storage else None
        self.attempts, self.sign_outs, self.wanted_session = {}, 0, None

    def login(self):
        env, state, verifier = self.env, secrets.token_urlsafe(24), secrets.token_urlsafe(48)
        self.attempts[state] = verifier
        challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest())
        query = {
            "response_type": "code",
            "client_id": env.client,
            "redirect_uri": env.redirect_uri,
            "scope": " ".join(env.scopes),
            "state": state,
            "code_challenge": challenge.decode().rstrip("="),
            "code_challenge_method": "S256",
        }
        return f"{env.issuer}/protocol/openid-connect/auth?{urlencode(query)}"

    async def redirect(self, uri):
        query = {name: values[0] for name, values in parse_qs(urlsplit(uri).query).items()}
        state, sign_outs = query.get("state"), self.sign_outs
        if state not in self.attempts:
            raise Failed("unknown state")
        verifier = self.attempts[state]
        if not on("state-spent-only-on-success"):
            del self.attempts[state]
        if "code" not in query or "error" in query:
            raise Failed("the login was not granted")
        form = {
            "grant_type": "authorization_code",
            "code": query["code"],
            "redirect_uri": self.env.redirect_uri,
            "code_verifier": verifier,
        }
        grant = await ask(self.env, form, keycloak=True)
        self.attempts.pop(state, None)
        if sign_outs != self.sign_outs and not on("redemption-outlives-sign-out"):
            raise Failed("signed out meanwhile")
        user = grant.user()
        if self.account and self.account.tokens.user not in (None, user):
            self._forget()
        self.account = self.account or Account(self.env)
        self.account.tokens.logged_in(grant)
        if self.wanted_session is not None:
            self.connect(self.wanted_session)

    async def chat(self):
        if not self.account:
            raise LoginNeeded("log in first")
        task = self.account.spawn(self.account.call("POST", "/chat", b'{"message":"hello"}'))
        await asyncio.wait([task])
        if task.cancelled() or task.result().status // 100 != 2:
            raise Failed("the call failed")

    def connect(self, session_id):
        account = self.account
        self.wanted_session = None if account else session_id
        if not account:
            return
        if account.session and account.session.id == session_id:
            if on("redial-on-connect"):
                account.session.redial()
            return
        if account.session:
            account.session.close()
        account.session = Session(account, session_id)

    def run_button(self, action_id):
        session = self.account and self.account.session
        action = session and session.pending.get(action_id)
        if not action:
            raise Failed("no such action is waiting")
        if not action.approved.is_set():
            session.reject(action, "approval")

    def _forget(self):
        self.close()
        self.env.storage.clear()

    def sign_out(self):
        self.sign_outs += 1
        self.attempts.clear()
        self._forget()

    def close(self):
        if self.account:
            self.account.end()
        self.account = self.wanted_session = None
