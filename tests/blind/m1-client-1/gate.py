# ruff: noqa: C901, RET503
"""The approval gate, and the commands that have passed it."""

import asyncio
import contextlib
import json
from dataclasses import dataclass, field

import pure
from switches import on
from wire import Failed

from wiregate_kit import Refused


@dataclass
class Waiting:
    action: dict
    account: object
    expires: int
    timer: object = None
    task: object = None
    approved: asyncio.Event = field(default_factory=asyncio.Event)


@dataclass
class Command:
    waiting: Waiting
    secrets: set
    stdout: bytearray = field(default_factory=bytearray)
    stderr: bytearray = field(default_factory=bytearray)
    over: asyncio.Event = field(default_factory=asyncio.Event)


def _routable(execution_id):
    if not isinstance(execution_id, str) or execution_id in ("", ".", ".."):
        return False
    return not any("\ud800" <= each <= "\udfff" for each in execution_id)


class Gate:
    def __init__(self, client):
        self.client, self.clock = client, client.clock
        self.verdicts, self.waiting, self.running, self.shelved = {}, {}, {}, {}
        self.approvals, self.denials = set(), set()
        self.slot = asyncio.Lock() if on("one-at-a-time") else contextlib.nullcontext()

    def shelve(self):
        """Drop what has not started. Only the same proposal, to the same user, brings it back."""
        for name, entry in self.waiting.items():
            entry.timer.cancel()
            entry.task.cancel()
            self.shelved[name] = entry.account.sub, entry.action
        if on("dropped-actions-forgotten"):
            self.shelved.clear()
        self.waiting.clear()
        self.approvals.clear()
        if on("switch-forgets-rejections"):
            self.verdicts = {k: v for k, v in self.verdicts.items() if v == "ran"}

    def hear(self, account, session, kind, text):
        kind = self.client.meanings.get(kind, kind)
        if kind not in ("ACTION_PROPOSED", "ACTION_APPROVED", "ACTION_DENIED"):
            return
        try:
            data, sound = pure.strict(text.encode()), True
        except Refused:
            try:
                data, sound = json.loads(text), False
            except ValueError:
                return
            except RecursionError:
                if on("deep-event-kills-stream"):
                    raise
                return
        if not isinstance(data, dict):
            return
        data = self.client.unspell(data)
        name = data.get("action_id")
        if on("numeric-id-coerced") and isinstance(name, float) and sound:
            name = pure.number_text(name)
        if not isinstance(name, str) or not name or name in self.verdicts:
            return
        if kind == "ACTION_PROPOSED":
            self._proposed(account, session, name, data, sound)
        elif kind == "ACTION_DENIED":
            if name in self.waiting:
                self.reject(name, "approval")
            else:
                self.denials.add(name)
        elif sound and name in self.waiting:
            self.waiting[name].approved.set()
        elif sound:
            self.approvals.add(name)

    def _proposed(self, account, session, name, action, sound):
        if name in self.waiting:
            if on("conflict-rejects") and action != self.waiting[name].action:
                self.reject(name, None)
            return
        if not _routable(action.get("execution_id")):
            return
        if self.shelved.get(name, (account.sub, action)) != (account.sub, action):
            return
        expires = pure.instant_ms(action.get("expires_at"))
        entry = self.waiting[name] = Waiting(action, account, expires)
        texts = ("tool_name", "digest_kid", "signed_digest")
        sound = sound and isinstance(action.get("args"), dict)
        sound = sound and all(isinstance(action.get(each), str) for each in texts)
        if self.client.digest.get("version") == 2 and action.get("session_id") != session:
            sound = False
        if not sound:
            self.reject(name, None)
        elif expires is None or expires <= self.clock.now_ms():
            self.reject(name, "expiry")
        elif name in self.denials:
            self.reject(name, "approval")
        else:
            if name in self.approvals:
                entry.approved.set()
            delay = expires - self.clock.now_ms()
            entry.timer = self.clock.call_later(delay, lambda: self.reject(name, "expiry"))
            entry.task = account.spawn(self._pass(name, entry))

    async def _check(self, entry):
        # With the mistake, the expiry is settled once the first keys are in hand.
        between = entry.timer.cancel if on("expiry-settled-before-refetch") else lambda: None
        for tries_left in (2, 1, 0) if on("patient") else (0,):
            try:
                return await entry.account.check(entry.action, between)
            except Failed:
                if tries_left:
                    await self.client.wire.sleep(12_000)
        return None

    async def _pass(self, name, entry):
        early = on("checks-on-arrival")
        if not early:
            await entry.approved.wait()
        elif not (good := await self._check(entry)):
            return self.reject(name, None if good is None else "digest")
        await entry.approved.wait()
        async with self.slot:
            if not early and not (good := await self._check(entry)):
                return self.reject(name, None if good is None else "digest")
            if self.clock.now_ms() >= entry.expires and not on("expiry-settled-before-refetch"):
                return self.reject(name, "expiry")
            self._close(name, "ran")
            command = self.running[name] = Command(entry, entry.account.secrets())
            args = json.loads(pure.canonical(entry.action["args"]))
            self.client.execute(name, entry.action["tool_name"], args)
            await command.over.wait()

    def _close(self, name, verdict):
        entry = self.waiting.pop(name)
        self.verdicts[name] = verdict
        if entry.timer:
            entry.timer.cancel()
        if entry.task and entry.task is not asyncio.current_task():
            entry.task.cancel()
        return entry

    def reject(self, name, reason):
        entry = self._close(name, "rejected")
        body = {"state": "rejected_no_approval"} | ({"reason": reason} if reason else {})
        entry.account.post(entry.action["execution_id"], body)

    def write(self, name, stdout, stderr):
        if command := self.running.get(name):
            command.stdout += stdout
            command.stderr += stderr

    def finish(self, name, code):
        if not (command := self.running.pop(name, None)):
            return
        command.over.set()
        account = command.waiting.account
        if account.ended and on("keeps-outcomes-for-user"):
            now = self.client.account
            account = now if now and now.sub == account.sub else account
        secrets = command.secrets | account.secrets()
        bad = code > 0 if on("signal-is-success") else code != 0
        state = "failed" if bad else "succeeded"
        body = {"state": self.client.names.get(state, state), "exit_code": code}
        encoding = "utf-8-sig" if on("output-loses-bom") else "utf-8"
        body["stdout"] = pure.redact(command.stdout.decode(encoding, "replace"), secrets)
        if on("stderr-misses-new-secrets"):
            secrets = command.secrets
        body["stderr"] = pure.redact(command.stderr.decode(encoding, "replace"), secrets)
        account.post(command.waiting.action["execution_id"], body)
