"""Following one session: its stream, and the approval gate for its actions."""

import asyncio
import json
import re
from contextlib import nullcontext
from datetime import UTC, datetime
from urllib.parse import quote

import signing
from outbox import printable, redact
from switch import log, on
from tokens import LoginNeeded
from wire import DEADLINE_MS, EventParser, Failed

SILENCE_MS = 600_000
TIME = re.compile(
    r"(\d{4})-(\d\d)-(\d\d)[Tt ](\d\d):(\d\d):([0-5]\d|60)(?:\.(\d+))?"
    r"(?:[Zz]|([+-])([01]\d|2[0-3]):([0-5]\d))",
    re.ASCII,
)


def expiry_ms(text):
    found = TIME.fullmatch(text) if isinstance(text, str) else None
    if not found:
        return None
    try:
        minute = datetime(*map(int, found.groups()[:5]), tzinfo=UTC)
    except ValueError:
        return None
    second, fraction, sign, hours, minutes = found.groups("")[5:]
    offset = int(sign + hours) * 60 + int(sign + minutes) if sign else 0
    if on("offset-minutes-unsigned") and sign:
        offset = int(sign + hours) * 60 + int(minutes)
    ms = int(fraction[:3].ljust(3, "0")) + bool(fraction[3:].strip("0"))
    return (int(minute.timestamp()) + int(second) - offset * 60) * 1000 + ms


def _is_id(value):
    return isinstance(value, str) and value and not signing.SURROGATE.search(value)


class Action:
    def __init__(self, fields, execution_id):
        self.fields, self.id, self.execution_id = fields, fields["action_id"], execution_id
        self.expires_ms = expiry_ms(fields.get("expires_at"))
        self.approved = asyncio.Event()
        self.timer = self.task = None
        self.expiry_checked = False

    def stop(self):
        if self.timer:
            self.timer.cancel()
        if self.task and self.task is not asyncio.current_task():
            self.task.cancel()


class Session:
    def __init__(self, account, session_id):
        self.account, self.env, self.id = account, account.env, session_id
        self.pending, self.early_approvals = {}, set()
        self.last_id, self.connections, self.failures = "", 0, 0
        self.task = account.spawn(self._follow())

    def redial(self):
        self.task.cancel()
        self.task = self.account.spawn(self._follow())

    def close(self):
        self.task.cancel()
        for action in self.pending.values():
            action.stop()
        self.pending.clear()

    async def _follow(self):
        while True:
            try:
                await self._listen()
            except LoginNeeded:
                await self.account.tokens.available.wait()
                continue
            except Failed as error:
                log(f"stream failed: {error}")
            await self.env.wire.sleep(self.env.backoff(self.failures))
            self.failures += 1

    async def _listen(self):
        wire, tokens = self.env.wire, self.account.tokens
        access = await tokens.access()
        headers = {"Authorization": f"Bearer {access}", "Accept": "text/event-stream"}
        if self.last_id:
            headers["Last-Event-ID"] = self.last_id
        segment = quote(self.id, safe="/" if on("session-id-keeps-slash") else "")
        url = f"{self.env.server}/events/stream/session/{segment}"
        async with wire.within(DEADLINE_MS):
            reply = await wire.dial("GET", url, headers)
        try:
            if reply.status == 401:
                tokens.refused(access)
            if reply.status != 200:
                if on("stream-error-body-has-no-deadline"):
                    await reply.read()
                raise Failed(f"status {reply.status}")
            kind = reply.headers.get("content-type", "").partition(";")[0]
            if kind.strip().lower() != "text/event-stream":
                raise Failed("not an event stream")
            parser = EventParser(
                "" if on("new-parser-blanks-last-id") else self.last_id,
                at_start=not (on("bom-dropped-only-once") and self.connections),
            )
            if on("reconnect-forgets-early-denials") and self.connections:
                self.env.denied.clear()
            self.connections += 1
            while True:
                async with wire.within(SILENCE_MS):
                    chunk = await reply.chunk()
                if chunk is None:
                    return
                for kind, data in parser.feed(chunk):
                    self.failures = 0
                    self._event(kind, data)
                if parser.blocks:
                    self.last_id = parser.last_id
        finally:
            reply.close()

    def _event(self, kind, data):
        env = self.env
        unreadable = () if on("deep-json-kills-stream") else (RecursionError,)
        try:
            fields = json.loads(data, parse_int=float)
        except (ValueError, *unreadable):
            return
        if not isinstance(fields, dict):
            return
        fields = env.understood(fields)
        action_id = fields.get("action_id")
        if not _is_id(action_id) or action_id in env.settled:
            return
        action = self.pending.get(action_id)
        if kind == env.name("ACTION_PROPOSED"):
            self._proposed(fields, data, action)
        elif kind == env.name("ACTION_DENIED"):
            env.denied.add(action_id)
            if action:
                self.reject(action, "approval")
        elif kind == env.name("ACTION_APPROVED"):
            try:
                json.loads(data, parse_int=float, object_pairs_hook=signing.unique)
            except (signing.Invalid, RecursionError):
                return
            if action:
                action.approved.set()
            else:
                self.early_approvals.add(action_id)

    def _proposed(self, fields, data, known):
        env, execution_id = self.env, fields.get("execution_id")
        if known:
            if on("reject-conflicts") and fields != known.fields:
                self.reject(known, None)
            return
        if not _is_id(execution_id) or execution_id in (".", ".."):
            return
        action = self.pending[fields["action_id"]] = Action(fields, execution_id)
        try:
            signing.parse(data.encode())
            sound = isinstance(fields.get("args"), dict) and all(
                isinstance(fields.get(name), str)
                for name in ("tool_name", "digest_kid", "signed_digest")
            )
        except signing.Invalid:
            sound = False
        if not sound or (env.digest.get("version") == 2 and fields.get("session_id") != self.id):
            self.reject(action, "digest")
        elif self._expired(action):
            self.reject(action, "expiry")
        elif action.id in env.denied:
            self.reject(action, "approval")
        else:
            if action.id in self.early_approvals:
                action.approved.set()
            left = action.expires_ms - env.clock.now_ms()
            action.timer = env.clock.call_later(left, lambda: self.reject(action, "expiry"))
            action.task = self.account.spawn(self._admit(action))

    def _expired(self, action):
        return action.expires_ms is None or self.env.clock.now_ms() >= action.expires_ms

    async def _verified(self, action):
        def before_refetch():
            if on("expiry-checked-before-refetch") and not self._expired(action):
                action.timer.cancel()
                action.expiry_checked = True

        retries = 2 if on("keep-trying-for-keys") else 0
        while True:
            try:
                return await self.account.keys.check(action.fields, before_refetch)
            except Failed:
                if not retries:
                    raise
            retries -= 1
            await self.env.wire.sleep(10_000)

    async def _admit(self, action):
        if not on("check-on-proposal"):
            await action.approved.wait()
        try:
            good = await self._verified(action)
        except Failed as error:
            log(f"no keys: {error}")
            self.reject(action, None)
            if on("no-keys-is-no-verdict"):
                self.env.settled.discard(action.id)
            return
        if not good:
            self.reject(action, "digest")
            return
        await action.approved.wait()
        async with self.account.turn if on("one-command-at-a-time") else nullcontext():
            if self._expired(action) and not action.expiry_checked:
                self.reject(action, "expiry")
            elif self._settle(action):
                await self._run(action)

    def _settle(self, action):
        if self.pending.get(action.id) is not action:
            return False
        del self.pending[action.id]
        self.early_approvals.discard(action.id)
        self.env.settled.add(action.id)
        action.stop()
        return True

    def reject(self, action, reason):
        if self._settle(action):
            self._report(action, "rejected_no_approval", {"reason": reason} if reason else {})

    async def _run(self, action):
        account = self.account
        args = json.loads(signing.canonical(action.fields["args"]))
        code, out, err = await self.env.execute(action.id, action.fields["tool_name"], args)
        secrets = account.secrets
        if on("own-secrets-read-only-at-end"):
            keys = account.keys.keys or {}
            secrets = {*account.tokens.held(), *keys.values(), *self.env.hmac_keys.values()}
        failed = code > 0 if on("negative-exit-code-succeeds") else code != 0
        members = {
            "exit_code": code,
            "stdout": printable(out, secrets, "stdout"),
            "stderr": printable(err, secrets, "stderr"),
        }
        self._report(action, "failed" if failed else "succeeded", members)

    def _report(self, action, state, members):
        body = {"state": self.env.name(state), **members}
        if redact(action.id, self.account.secrets) == action.id:
            body["action_id"] = action.id
        self.account.outbox.add(action.execution_id, body)
