"""Keys, the outbox, the approval gate and the stream."""

import asyncio
import json
from contextlib import AsyncExitStack, nullcontext, suppress
from dataclasses import dataclass, field
from urllib.parse import quote

import formats
from auth import Auth
from net import FailedError, Net, log
from switch import on

from wiregate_kit import Refused

OUTPUT_BYTES = 65_536


def backoff_ms(failures):
    return 5000 if on("late-renewal") else min(30_000, 500 << min(failures, 6))


def passes(action, keys, binding):
    try:
        formats.verify(action, keys, binding)
    except Refused:
        return False
    return True


class Keys:
    def __init__(self, net, auth, settings):
        self.net, self.auth, self.now = net, auth, net.clock.now_ms
        self.fixed, self.binding = settings.get("hmac_keys") or {}, settings["binding"]["digest"]
        self.begun = 0
        self.forget()

    def forget(self):
        self.keys, self.active, self.flight = {}, None, None
        self.stale_at = self.next_refetch = 0

    def secrets(self):
        if on("only-active-key-masked"):
            return {*self.fixed.values(), self.keys.get(self.active)}
        return {*self.fixed.values(), *self.keys.values()}

    async def _fetch(self, epoch, forced):
        try:
            if forced and self.next_refetch > self.now():
                await self.net.sleep(self.next_refetch - self.now())
            self.begun += 1
            number = self.begun
            if epoch != self.auth.epoch:
                return number, None
            if forced:
                self.next_refetch = self.now() + 10_000
            try:
                status, data = await self.auth.call("GET", "/config/companion-bootstrap")
                if status != 200:
                    page = data.decode(errors="replace") if on("bootstrap-error-logged") else ""
                    log(f"bootstrap answered {status} {page}")
                    return number, None
                reply = json.loads(data)
                keys, ttl, active = reply["keys"], reply["ttl_seconds"], reply["active_kid"]
                for key in keys.values():
                    formats.key_bytes(key, self.binding)
                if active not in keys or type(ttl) is not int or ttl < 0:
                    return number, None
            except (FailedError, Refused, ValueError, LookupError, TypeError, AttributeError):
                return number, None
            if forced and on("refetch-merges-keys"):
                keys = self.keys | keys
            if epoch == self.auth.epoch or on("key-fetch-outlives-user"):
                self.keys, self.active, self.stale_at = keys, active, self.now() + ttl * 1000
            return number, keys
        finally:
            if self.flight is asyncio.current_task():
                self.flight = None

    def start(self, forced=False):
        self.flight = self.flight or self.net.spawn(self._fetch(self.auth.epoch, forced))
        return self.flight

    async def check(self, action):
        """Whether the digest is good (None if no keys can be had), and when it was first tried."""
        if self.fixed:
            return passes(action, self.fixed, self.binding), self.now()
        mark, number, keys = self.begun, 0, self.keys
        if self.now() >= self.stale_at:
            number, keys = await asyncio.shield(self.start())
            if on("refetch-joins-older-fetch") and keys:
                mark = 0
        tried = self.now()
        while not (keys and passes(action, keys, self.binding)):
            if number > mark:
                return (False if keys else None), tried
            if not on("failed-refetch-keeps-keys"):
                self.stale_at = 0
            number, keys = await asyncio.shield(self.start(forced=bool(keys)))
        return True, tried


class Outbox:
    def __init__(self, net, auth, settings, storage):
        self.net, self.auth, self.storage = net, auth, storage
        self.stored = settings.get("persistent_buffer") or on("always-persist")
        self.limit = settings.get("buffer_limit", 10_000)
        self.queue = json.loads(storage.get("outbox", "[]")) if self.stored else []
        self.sender = None
        if self.queue and not on("restored-buffer-waits"):
            self.sender = net.spawn(self._send())

    def _save(self):
        if self.stored and self.queue:
            self.storage["outbox"] = json.dumps(self.queue)
        else:
            self.storage.pop("outbox", None)

    def clear(self):
        if self.sender:
            self.sender.cancel()
        self.queue, self.sender = [], None
        self._save()

    def add(self, action, message):
        if on("always-persist"):
            message.pop("reason", None)
        else:
            message["action_id"] = action["action_id"]
        self.queue.append([action["execution_id"], message])
        if len(self.queue) > self.limit + 1:
            del self.queue[1]
        self._save()
        self.sender = self.sender or self.net.spawn(self._send())

    async def _send(self):
        failures = 0
        while self.queue:
            execution, message = self.queue[0]
            segment = quote(execution, safe="%" if on("percent-left-in-path") else "")
            status = 0
            with suppress(FailedError):
                status, _ = await self.auth.call("POST", f"/webhook/callbacks/{segment}", message)
            if status // 100 in (2, 4) and status not in (401, 408, 429):
                failures = 0
                del self.queue[0]
                self._save()
            else:
                await self.net.sleep(backoff_ms(failures))
                failures += 1
        self.sender = None


@dataclass
class Waiting:
    action: dict
    expires: int | None
    approved: asyncio.Event = field(default_factory=asyncio.Event)
    task: asyncio.Task | None = None
    timer: object = None


def _cut(text, size):
    return text.encode()[:size].decode(errors="ignore")


class Client:
    def __init__(self, clock, settings, executor):
        self.clock, self.executor = clock, executor
        self.storage = dict(settings.get("storage") or {})
        self.net = Net(clock, settings["ca_pem"])
        self.auth = Auth(self.net, settings, self.storage, self._session_ended)
        self.keys = Keys(self.net, self.auth, settings)
        self.outbox = Outbox(self.net, self.auth, settings, self.storage)
        self.verdicts, self.denied, self.approved, self.waiting = set(), set(), set(), {}
        self.session = self.stream = None
        self.parser, self.resume = formats.EventParser(), ""
        self.turn = asyncio.Lock() if on("one-at-a-time") else nullcontext()

    def close(self):
        for task in list(self.net.tasks):
            task.cancel()

    def _session_ended(self):
        self._hang_up()
        self._drop_waiting()
        self.session = None
        self.keys.forget()
        self.outbox.clear()

    def _hang_up(self):
        if self.stream:
            self.stream.cancel()
        self.stream = None

    def _drop_waiting(self):
        for name in list(self.waiting):
            self._release(name)
        self.approved.clear()

    def connect(self, session):
        if session != self.session:
            self._drop_waiting()
            if self.session is not None and on("switch-clears-keys"):
                self.keys.stale_at = 0
            if on("switch-forgets-denials"):
                self.denied.clear()
            self.parser, self.resume = formats.EventParser(), ""
        elif on("replace-stream"):
            self.parser, self.resume = formats.EventParser(), ""
        elif on("same-session-drops-waiting"):
            self._drop_waiting()
        else:
            return
        if on("keys-on-connect") and not self.keys.fixed and not self.keys.begun:
            self.keys.start()
        self._hang_up()
        self.session = session
        self.stream = self.net.spawn(self._follow(session))

    async def _follow(self, session):
        url = f"{self.auth.server}/events/stream/session/{quote(session, safe='')}"
        self.failures = 0
        while True:
            with suppress(FailedError):
                await self._listen(url)
            await self.net.sleep(backoff_ms(self.failures))
            self.failures += 1

    async def _listen(self, url):
        token, wanted = await self.auth.bearer(self.auth.epoch)
        headers = {"Authorization": f"Bearer {token}", "Accept": "text/event-stream"}
        if self.resume:
            headers["Last-Event-ID"] = self.resume
        request = self.net.open("GET", url, headers, b"", wanted)
        async with AsyncExitStack() as stack:
            async with self.net.within():
                reply = await stack.enter_async_context(request)
            if reply.status == 401:
                self.auth.refused(token)
            if reply.status != 200 and on("stream-error-body-unbounded"):
                log(f"stream answered {reply.status}, {len(await reply.body())} bytes")
            if reply.status != 200 or reply.media_type != b"text/event-stream":
                return
            self.failures = 0
            self.parser.new_connection()
            while True:
                async with self.net.within(840_000):
                    chunk = await reply.chunk()
                if chunk is None:
                    return
                for kind, data in self.parser.feed(chunk):
                    self._event(kind, data)
                    self._note_id()
                self._note_id()

    def _note_id(self):
        if self.parser.last_id or not on("empty-id-keeps-old"):
            self.resume = self.parser.last_id

    def _event(self, kind, data):
        try:
            proposal = kind == "ACTION_PROPOSED"
            message = formats.read(data.encode())[0] if proposal else json.loads(data)
        except (Refused, ValueError, RecursionError):
            return
        name = message.get("action_id") if isinstance(message, dict) else None
        if not isinstance(name, str) or not name or name in self.verdicts:
            return
        if proposal:
            self._proposed(name, message)
        elif kind == "ACTION_APPROVED":
            self.approved.add(name)
            if name in self.waiting:
                self.waiting[name].approved.set()
        elif kind == "ACTION_DENIED":
            self.denied.add(name)
            self._reject(name, "approval")

    def _proposed(self, name, action):
        execution = action.get("execution_id")
        if not isinstance(execution, str) or execution in ("", ".", ".."):
            return
        if known := self.waiting.get(name):
            same = known.action.get("signed_digest") == action.get("signed_digest")
            if not (same and on("duplicate-updates-expiry")):
                return
            self._release(name)
        entry = self.waiting[name] = Waiting(action, formats.time_ms(action.get("expires_at")))
        if name in self.denied:
            self._reject(name, "approval")
        elif entry.expires is None or entry.expires <= self.clock.now_ms():
            self._reject(name, "expiry")
        elif self.keys.binding.get("version") == 2 and action.get("session_id") != self.session:
            self._reject(name, "digest")
        else:
            if name in self.approved:
                entry.approved.set()

            def expire():
                if not entry.approved.is_set():
                    self._reject(name, "expiry")

            entry.timer = self.clock.call_later(entry.expires - self.clock.now_ms(), expire)
            entry.task = self.net.spawn(self._see_through(name, entry))

    def execute(self, name):
        if name not in self.approved:
            self._reject(name, "approval")

    def _release(self, name):
        entry = self.waiting.pop(name)
        if entry.timer:
            entry.timer.cancel()
        if entry.task and entry.task is not asyncio.current_task():
            entry.task.cancel()
        return entry

    def _reject(self, name, reason):
        if name not in self.waiting:
            return
        if not (reason == "keys" and on("keyless-rejection-no-verdict")):
            self.verdicts.add(name)
        message = {"state": "rejected_no_approval", "reason": reason}
        self.outbox.add(self._release(name).action, message)

    async def _see_through(self, name, entry):
        if not on("verify-on-proposal"):
            await entry.approved.wait()
        good, tried = await self.keys.check(entry.action)
        if not good:
            self._reject(name, "keys" if good is None else "digest")
            return
        await entry.approved.wait()
        async with self.turn:
            now = tried if on("expiry-skipped-after-refetch") else self.clock.now_ms()
            if now >= entry.expires:
                self._reject(name, "expiry")
                return
            self.verdicts.add(name)
            await self._run(self._release(name).action)

    async def _run(self, action):
        epoch, grant = self.auth.epoch, self.auth.grant
        secrets = self.auth.secrets() | self.keys.secrets()
        args = json.loads(formats.canonical(action["args"]))
        code, *raw = await self.executor(action["action_id"], action["tool_name"], args)
        if epoch != self.auth.epoch:
            return
        if on("relogin-loses-running") and grant is not self.auth.grant:
            return
        secrets |= self.auth.secrets() | self.keys.secrets()
        texts = [formats.redact(data.decode(errors="replace"), secrets) for data in raw]
        if on("cut-long-output"):
            texts = [
                _cut(text, OUTPUT_BYTES) if len(data) > OUTPUT_BYTES else text
                for text, data in zip(texts, raw, strict=True)
            ]
        if on("shared-output-budget"):
            texts[0] = _cut(texts[0], OUTPUT_BYTES)
            texts[1] = _cut(texts[1], OUTPUT_BYTES - len(texts[0].encode()))
        failed = code > 0 if on("signal-exit-succeeds") else code != 0
        message = {"state": "failed" if failed else "succeeded", "exit_code": code}
        self.outbox.add(action, message | {"stdout": texts[0], "stderr": texts[1]})
