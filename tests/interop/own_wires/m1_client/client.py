"""Sign-in, the event stream, the execution gate and result delivery."""

import asyncio
import base64
import hashlib
import hmac
import json
import logging
import re
import secrets
import ssl
import time
from collections.abc import Awaitable, Callable, MutableMapping
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

import httpx

log = logging.getLogger(__name__)
CLIENT_ID = "m1-copilot-client"
REDIRECT_URI = "vscode://Meridai.m1-copilot-client/auth-callback"
EXCHANGE = "urn:ietf:params:oauth:grant-type:token-exchange"
SECRETS = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]*PRIVATE KEY-----|\Z)"
    r"|\b(?:bearer|basic)\s+[\w.~+/=-]{8,}|\beyJ[\w-]+\.[\w-]+\.[\w-]*"
    r"|\b(?:AKIA|ASIA)[A-Z0-9]{16}|\bgh[pousr]_\w{20,}|(?<=://)[^\s:/@]+:[^\s@/]+(?=@)"
    r"|(?:password|passwd|secret|token|api[_-]?key)\w{0,32}[\"']?\s*[=:]\s*"
    r"(?:\"[^\"]*\"|'[^']*'|(?:bearer\s+)?\S+)",
    re.IGNORECASE,
)
Executor = Callable[[str, dict], Awaitable[tuple[int, str, str]]]


class SignInRequired(Exception):
    """No usable credential is left."""


def redact(text: str) -> str:
    return SECRETS.sub("***", text)


def _signed(action: dict, keys: dict) -> bool:
    key = keys.get(str(action.get("digest_kid")))
    if not key:
        return False
    fields = {name: action[name] for name in ("action_id", "tool_name", "args")}
    text = json.dumps(fields, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    digest = hmac.digest(base64.b64decode(key), text.encode(), "sha256")
    return hmac.compare_digest(base64.b64encode(digest), str(action["signed_digest"]).encode())


def _refusal(reason: str) -> dict:
    return {"state": "rejected_no_approval", "error": reason}


class M1Client:
    """`storage` holds secrets, so back it with a keychain. `ca` is a PEM file or None."""

    def __init__(
        self,
        server_url: str,
        issuer: str,
        ca: str | None,
        storage: MutableMapping[str, str],
        executor: Executor,
        on_event: Callable[[dict], None] | None = None,
    ):
        if any(urlsplit(url).scheme != "https" for url in (server_url, issuer)):
            raise ValueError("the server and the issuer must be https URLs")
        self._server = server_url.rstrip("/")
        self._oidc = issuer.rstrip("/") + "/protocol/openid-connect"
        self._http = httpx.AsyncClient(verify=ssl.create_default_context(cafile=ca), timeout=30)
        self._storage = storage
        self._executor = executor
        self._on_event = on_event
        self._access: str | None = None
        self._renew_at = 0.0
        self._token_lock = asyncio.Lock()
        self._tasks: dict[str, asyncio.Task] = {}

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        await self.aclose()

    async def login(self, browser: Callable[[str], Awaitable[str]]) -> None:
        """`browser` opens the given URL and returns the URL it was redirected to."""
        verifier, state = secrets.token_urlsafe(48), secrets.token_urlsafe(24)
        challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest())
        common = {"client_id": CLIENT_ID, "redirect_uri": REDIRECT_URI}
        query = {
            **common,
            "response_type": "code",
            "scope": "openid email",
            "state": state,
            "code_challenge": challenge.rstrip(b"=").decode(),
            "code_challenge_method": "S256",
        }
        landed = await browser(f"{self._oidc}/auth?{urlencode(query)}")
        answer = dict(parse_qsl(urlsplit(landed).query))
        if answer.get("state") != state or "code" not in answer:
            raise SignInRequired("the sign-in was not completed")
        async with self._token_lock:
            subject = await self._keycloak(
                grant_type="authorization_code",
                code=answer["code"],
                code_verifier=verifier,
                **common,
            )
            await self._exchange(subject)
        await self.start()

    async def start(self) -> None:
        """Resume from stored credentials; raises SignInRequired if there are none."""
        await self._token()
        self._spawn("outbox", self._deliver)
        await self._keys()

    async def chat(self, text: str, session_id: str | None = None) -> str:
        """Send a message, follow its session, and return the session's id."""
        body = {"input": {"text": text}, "session": session_id}
        response = await self._call("POST", "/chat", json=body)
        session_id = response.raise_for_status().json()["session"]["id"]
        self.open_session(session_id)
        return session_id

    def open_session(self, session_id: str) -> asyncio.Task:
        return self._spawn(f"stream:{session_id}", self._follow, session_id)

    async def decide(self, action_id: str, approve: bool) -> None:
        """Tell the server; nothing runs until the approval comes back on the stream."""
        body = {"action_id": action_id, "verdict": "approve" if approve else "deny"}
        (await self._call("POST", "/approvals", json=body)).raise_for_status()

    async def sign_out(self) -> None:
        await self._stop()
        async with self._token_lock:
            self._access = None
            for name in ("refresh", "keycloak_refresh", "keys", "outbox"):
                self._save(name, None)

    async def aclose(self) -> None:
        await self._stop()
        await self._http.aclose()

    async def _stop(self) -> None:
        tasks = list(self._tasks.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _spawn(self, name: str, function, *args) -> asyncio.Task:
        self._tasks = {key: task for key, task in self._tasks.items() if not task.done()}
        if name not in self._tasks:
            self._tasks[name] = asyncio.create_task(function(*args))
        return self._tasks[name]

    def _load(self, name: str, default=None):
        raw = self._storage.get(f"{self._server}#{name}")
        return default if raw is None else json.loads(raw)

    def _save(self, name: str, value) -> None:
        if value is None:
            self._storage.pop(f"{self._server}#{name}", None)
        else:
            self._storage[f"{self._server}#{name}"] = json.dumps(value)

    async def _grant(self, slot: str, url: str, **request) -> dict:
        response = await self._http.post(url, **request)
        if response.status_code in (400, 401, 403):
            self._save(slot, None)
            raise SignInRequired("the grant was refused")
        tokens = response.raise_for_status().json()
        if tokens.get("refresh_token"):
            self._save(slot, tokens["refresh_token"])
        return tokens

    async def _keycloak(self, **form) -> str:
        tokens = await self._grant("keycloak_refresh", f"{self._oidc}/token", data=form)
        return tokens["access_token"]

    async def _bridge(self, **body) -> str:
        tokens = await self._grant("refresh", f"{self._server}/auth/exchange", json=body)
        life = float(tokens.get("expires_in", 300))
        self._access, self._renew_at = tokens["access_token"], time.time() + life * 0.8
        return self._access

    async def _exchange(self, subject: str) -> str:
        return await self._bridge(grant_type=EXCHANGE, keycloak_token=subject)

    async def _token(self) -> str:
        async with self._token_lock:
            if self._access and time.time() < self._renew_at:
                return self._access
            if refresh := self._load("refresh"):
                try:
                    return await self._bridge(grant_type="refresh_token", refresh_token=refresh)
                except SignInRequired:
                    log.info("refresh refused; exchanging again")
            if not (refresh := self._load("keycloak_refresh")):
                raise SignInRequired("not signed in")
            subject = await self._keycloak(
                grant_type="refresh_token", refresh_token=refresh, client_id=CLIENT_ID
            )
            return await self._exchange(subject)

    async def _call(self, method, path, *, headers=None, stream=False, **options):
        for _ in range(2):
            token = await self._token()
            sent = {**(headers or {}), "Authorization": f"Bearer {token}"}
            request = self._http.build_request(method, self._server + path, headers=sent, **options)
            response = await self._http.send(request, stream=stream)
            if response.status_code != 401:
                break
            await response.aclose()
            if self._access == token:
                self._access = None
        return response

    async def _keys(self) -> dict:
        cached = self._load("keys")
        if cached and time.time() < cached["until"]:
            return cached["keys"]
        body = (await self._call("GET", "/config/companion-bootstrap")).raise_for_status().json()
        keys = {entry["kid"]: entry["secret"] for entry in body["keys"]}
        if self._access:  # not signed out meanwhile
            self._save("keys", {"keys": keys, "until": time.time() + body["ttl_seconds"]})
        return keys

    async def _verify(self, action: dict) -> bool:
        try:
            if _signed(action, await self._keys()):
                return True
            self._save("keys", None)
            return _signed(action, await self._keys())
        except (httpx.HTTPError, SignInRequired, KeyError, TypeError, ValueError):
            return False

    async def _follow(self, session_id: str) -> None:
        path = f"/events/stream/session/{quote(session_id, safe='')}"
        headers, proposed, delay = {"Accept": "text/event-stream"}, {}, 0.5
        while True:
            try:
                response = await self._call("GET", path, headers=headers, stream=True, timeout=90)
                try:
                    async for event_id, data in _events(response.raise_for_status()):
                        delay = 0.5
                        self._dispatch(data, proposed)
                        if event_id:
                            headers["Last-Event-ID"] = event_id.encode()
                finally:
                    await response.aclose()
            except httpx.HTTPStatusError as error:
                if error.response.status_code in (403, 404, 410):
                    raise
            except (httpx.HTTPError, KeyError, ValueError) as error:
                log.info("stream interrupted: %s", type(error).__name__)
            await asyncio.sleep(delay)
            delay = min(delay * 2, 20)

    def _dispatch(self, data: str, proposed: dict) -> None:
        try:
            event = json.loads(data)
        except ValueError:
            return
        match event:
            case {
                "type": "action.proposed",
                "payload": {"action_id": str(key), "execution_id": str()},
            }:
                if key not in self._load("settled", []):
                    proposed.setdefault(key, event["payload"])
            case {
                "type": "ACTION_APPROVED" | "ACTION_DENIED" as kind,
                "payload": {"action_id": str(key)},
            }:
                action, settled = proposed.pop(key, None), self._load("settled", [])
                if action and key not in settled:
                    self._save("settled", [*settled[-4999:], key])
                    self._spawn(f"action:{key}", self._settle, action, kind == "ACTION_APPROVED")
        if self._on_event:
            asyncio.get_running_loop().call_soon(self._on_event, json.loads(data))

    async def _run(self, action: dict) -> dict:
        if not await self._verify(action):
            return _refusal("signature")
        expires = action.get("expires_at")
        if not (isinstance(expires, int | float) and expires > time.time()):
            return _refusal("expired")
        try:
            code, out, err = await self._executor(action["tool_name"], action["args"])
            result = {"code": code, "out": redact(out), "err": redact(err)}
        except Exception as error:
            return {"state": "error", "error": redact(str(error))}
        return {"state": "completed" if code == 0 else "error", "result": result}

    async def _settle(self, action: dict, approved: bool) -> None:
        body = await self._run(action) if approved else _refusal("denied")
        entry = [action["execution_id"], {"action_id": action["action_id"], **body}]
        self._save("outbox", [*self._load("outbox", []), entry])
        self._spawn("outbox", self._deliver)

    async def _deliver(self) -> None:
        delay = 0.5
        while outbox := self._load("outbox"):
            execution_id, body = outbox[0]
            path = f"/webhook/callbacks/{quote(execution_id, safe='')}"
            try:
                status = (await self._call("POST", path, json=body)).status_code
            except (httpx.HTTPError, SignInRequired):
                status = 503
            if status >= 500 or 300 <= status < 400 or status in (401, 408, 429):
                await asyncio.sleep(delay)
                delay = min(delay * 2, 20)
                continue
            if status >= 400:
                log.warning("result for %s refused with %s", execution_id, status)
            self._save("outbox", self._load("outbox", [])[1:] or None)
            delay = 0.5


async def _events(response: httpx.Response):
    """Yield (id, data). Splits bytes, since JSON may hold Unicode line separators."""
    rest, after_cr, event_id, data = b"", False, None, []
    async for chunk in response.aiter_bytes():
        rest += chunk.removeprefix(b"\n") if after_cr else chunk
        after_cr = chunk.endswith(b"\r")
        *lines, rest = re.split(rb"\r\n|\r|\n", rest)
        for line in lines:
            field, _, value = line.decode("utf-8-sig", errors="replace").partition(":")
            if field == "data":
                data.append(value.removeprefix(" "))
            elif field == "id":
                event_id = value.removeprefix(" ")
            elif not line and data:
                yield event_id, "\n".join(data)
                data = []
