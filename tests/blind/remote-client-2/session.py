"""Calls, retries and the watchdog on one channel."""

import asyncio
import itertools
import json

import policy
from base import FailedError, on

ABSENT = object()
ACCOUNT = ("account/read", {"refreshToken": False})


class Session:
    def __init__(self, channel, instance, log, on_end):
        self.channel, self.log, self.on_end = channel, log, on_end
        self.clock, self.jitter = instance.clock, instance.jitter
        self.ids = itertools.count(1)
        self.waiting, self.abandoned, self.probes = {}, set(), set()
        self.ended, self.timer, self.strikes, self.successes = False, None, 0, 0
        self.reader = asyncio.create_task(self._read())

    def post(self, message):
        if not self.ended:
            version = {"jsonrpc": "2.0"} if on("string-ids") else {}
            self.channel.send(json.dumps(version | message))

    def _send(self, method, params):
        key = f"r-{next(self.ids)}" if on("string-ids") else next(self.ids)
        self.post({"id": key, "method": method} | ({} if params is ABSENT else {"params": params}))
        return key

    async def _await(self, key, ms=None):
        if self.ended:
            raise FailedError("closed")
        future = self.waiting[key] = asyncio.get_running_loop().create_future()
        timer = None if ms is None else self.clock.call_later(ms, lambda: self._settle(key, {}))
        try:
            reply = await future
        except asyncio.CancelledError:
            self.abandoned.add(key)
            raise
        finally:
            del self.waiting[key]
            if timer:
                timer.cancel()
        if reply is None:
            raise FailedError("closed")
        return reply

    def _settle(self, key, reply):
        if (future := self.waiting.get(key)) and not future.done():
            future.set_result(reply)

    async def call(self, method, params, deadline, also=()):
        """The caller enforces the deadline. Here it only rules out a futile wait."""
        retryable = policy.eligible(method, params) or method in also
        first, step, successes = None, 0, self.successes
        for sends in itertools.count(1):
            reply = await self._await(self._send(method, params))
            verdict = policy.verdict(reply)
            if verdict == "malformed":
                raise FailedError("malformed")
            if verdict == "result":
                self.successes += 1
                return {"result": reply["result"]}
            if verdict == "error" or not retryable:
                break
            first = first or reply
            if sends == 4:
                reply = first if on("first-overload-returned") else reply
                break
            if on("success-resets-backoff") and successes != self.successes:
                step, successes = 0, self.successes
            wait = policy.wait_ms(step := step + 1, self.jitter())
            if self.clock.now_ms() + wait >= deadline:
                break
            await self._await(object(), wait)
        return {"error": reply["error"]}

    async def _read(self):
        try:
            while not self.ended:
                self._handle(await self.channel.receive())
        except (OSError, ValueError):
            self.end("closed")

    def _handle(self, data):
        try:
            message = json.loads(data.decode())
        except (ValueError, RecursionError):
            message = None
        if not isinstance(message, dict):
            self.log("a message does not parse")
            if on("closes-on-malformed"):
                self.end("closed")
            return
        key = message.get("id")
        has_id = type(key) in (int, str)
        if isinstance(message.get("method"), str):
            self._activity(answered=False)
            if has_id:
                self.post({"id": key, "error": {"code": -32601, "message": "Method not found"}})
            elif on("clipped-before-masking"):
                self.log(f"notification {json.dumps(message, ensure_ascii=False)[:200]}")
        elif has_id:
            if key in self.abandoned and on("late-reply-not-activity"):
                return
            if policy.verdict(message) != "malformed":
                self._activity(answered=key in self.probes)
            elif on("closes-on-malformed"):
                self.end("closed")
            self.probes.discard(key)
            self._settle(key, message)

    def watch(self):
        if self.timer:
            self.timer.cancel()
        self.timer = self.clock.call_later(30_500 if on("watchdog-late") else 30_000, self._silence)

    def _activity(self, answered):
        if answered or not on("strikes-survive-traffic"):
            self.strikes = 0
        if self.timer:
            self.watch()

    def _silence(self):
        if self.strikes == 2:
            self.end("peer-unresponsive")
        else:
            self.strikes += 1
            self.probes.add(self._send(*ACCOUNT))
            self.timer = self.clock.call_later(10_000, self._silence)

    def end(self, reason=None):
        if self.ended:
            return
        self.ended = True
        if self.timer:
            self.timer.cancel()
            self.timer = None
        self.reader.cancel()
        self.channel.close()
        for key in self.waiting:
            self._settle(key, None)
        if reason:
            self.on_end(reason)
