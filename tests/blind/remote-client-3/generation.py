"""One generation: its start-up, its calls and its watchdog. `end` frees all of it at once."""

import asyncio
import json
import os
import stat
import subprocess
import traceback
from pathlib import Path

import net
import policy
from policy import on

from wiregate_kit import Refused

ACCOUNT = {"method": "account/read", "params": {"refreshToken": False}}


class Call:
    def __init__(self, owner, message, timeout_ms):
        self.owner, self.message = owner, message
        self.outcome = asyncio.get_running_loop().create_future()
        self.sends, self.id, self.backoff = 0, None, None
        self.due = owner.clock.monotonic_ms() + timeout_ms
        self.deadline = owner.clock.call_later(timeout_ms, lambda: self.finish("timeout"))
        owner.calls.add(self)
        self.send()

    def send(self):
        if self.sends and on("resend-adds-params"):
            self.message = {"params": {}, **self.message}
        self.sends += 1
        self.id = self.owner.ask(self.message)
        self.owner.waiting[self.id] = self

    def cancel(self):
        if not (on("cancel-misses-resend") and self.sends > 1):
            self.finish("cancelled")

    def finish(self, outcome):
        if self.owner.waiting.pop(self.id, None):
            self.owner.abandoned.add(self.id)
        self.owner.calls.discard(self)
        self.deadline.cancel()
        if self.backoff:
            self.backoff.cancel()
        if not self.outcome.done():
            self.outcome.set_result(outcome)

    def replied(self, reply):
        kind, owner = policy.reply_kind(reply), self.owner
        if kind == "malformed" and on("malformed-ignored"):
            return None
        del owner.waiting[self.id]
        if kind == "malformed":
            return self.finish("malformed")
        if kind == "result":
            return self.finish({"result": reply["result"]})
        method = self.message["method"]
        safe = policy.eligible(method, self.message.get("params")) or method in owner.client.extra
        if kind == "overload" and safe and self.sends < 4:
            wait = policy.wait_ms(self.sends, owner.client.instance.jitter())
            if owner.clock.monotonic_ms() + wait < self.due:
                self.backoff = owner.clock.call_later(wait, self.send)
                return None
        error = dict(reply["error"])
        if on("falsy-data-dropped") and not error.get("data"):
            error.pop("data", None)
        return self.finish({"error": error})


class Generation:
    def __init__(self, client, target):
        self.client, self.target, self.clock = client, target, client.instance.clock
        self.outcome = asyncio.get_running_loop().create_future()
        self.calls, self.waiting, self.abandoned = set(), {}, set()
        self.timers, self.wires = {}, []
        self.link, self.pid = None, None
        self.ids = 0
        self.ready = self.ended = self.watched = False
        self.loss = "initialize"
        self.task = asyncio.create_task(self.run())
        self.timer("budget", 45000, lambda: self.end("timeout"))

    def timer(self, name, delay_ms=None, callback=None):
        if old := self.timers.pop(name, None):
            old.cancel()
        if callback and not self.ended:
            self.timers[name] = self.clock.call_later(delay_ms, callback)

    def cap(self, delay_ms=15000):
        self.timer("stage", delay_ms, lambda: self.end("timeout"))

    def cancel(self):
        if not self.outcome.done():
            self.end("cancelled")

    def end(self, reason, publish=True):
        if self.ended:
            return
        self.ended, self.ready = True, False
        self.task.cancel()
        for name in list(self.timers):
            self.timer(name)
        for call in list(self.calls):
            call.finish("closed")
        if self.link:
            self.link.close()
        for wire in self.wires:
            wire.close()
        if publish:
            degraded = reason == "peer-unresponsive" or on("failure-is-degraded")
            self.client._publish("degraded" if degraded else "disconnected", failure=reason)
        if not self.outcome.done():
            self.outcome.set_result(reason)
        self.client.leases.pop(self, None)

    def lost(self):
        self.end(self.loss)

    async def run(self):
        try:
            await (self.spawn() if "command" in self.target else self.handshake())
            if not self.ended:
                await self.introduce()
        except Refused as refusal:
            self.end(refusal.reason)
        except OSError:
            self.end("network")
        except Exception:
            traceback.print_exc()
            self.end("network")

    async def spawn(self):
        process, self.link = await asyncio.get_running_loop().subprocess_exec(
            lambda: net.Child(self.receive, self.lost),
            *self.target["command"],
            stderr=subprocess.DEVNULL,
        )
        self.pid = process.get_pid()

    def read_token(self):
        path = self.target["token_file"]
        try:
            if on("token-link-resolved-once"):
                if path not in self.client.resolved:
                    self.client.resolved[path] = os.path.realpath(path, strict=True)
                path = self.client.resolved[path]
            if not stat.S_ISREG(Path(path).stat().st_mode):
                raise Refused("token-unreadable")
            with Path(path).open("rb") as file:
                raw = file.read(32768)
        except (FileNotFoundError, NotADirectoryError):
            raise Refused("token-missing") from None
        except OSError:
            raise Refused("token-unreadable") from None
        try:
            return policy.token(raw)
        except Refused:
            raise Refused("token-invalid") from None

    async def handshake(self):
        network, target = self.client.network, policy.endpoint(self.target["url"])
        addresses = await network.resolve(target)
        self.cap(5000)
        await network.hook("token-read", "token-unreadable")
        token = self.client.leases[self] = self.read_token()
        self.cap()
        again = self.cap if on("cap-per-address") else None
        wire = await network.reach(target, addresses, self.wires, again)
        await net.upgrade(wire, target, token)
        self.link = net.WebSocket(wire, self.receive, self.lost)
        self.link.pump()

    async def introduce(self):
        self.timer("stage")
        info = {"clientInfo": {"name": "remote-client-3", "version": "1.0"}}
        reply = await Call(self, {"method": "initialize", "params": info}, 15000).outcome
        if isinstance(reply, str) or "error" in reply:
            raise Refused("timeout" if reply == "timeout" else "initialize")
        self.loss = "account-read"
        if not on("no-initialized"):
            self.send({"method": "initialized"})
        reply = await Call(self, ACCOUNT, 15000).outcome
        result = reply.get("result") if isinstance(reply, dict) else None
        account = "unavailable"
        if isinstance(result, dict) and "account" in result:
            account = "signed-out" if result["account"] is None else "signed-in"
            self.client.account = account
        elif on("account-kept"):
            account = self.client.account
        self.timer("budget")
        self.ready, self.loss = True, "closed"
        skipped = reply == "timeout" and on("no-watchdog-after-account-cap")
        self.watched = self.pid is None and not skipped
        self.activity()
        self.client._publish("ready", account=account, pid=self.pid)
        self.outcome.set_result(None)

    def send(self, message):
        if not self.ended and self.link:
            self.link.send(json.dumps(message).encode())

    def ask(self, message):
        self.ids += 1
        number = f"call-{self.ids}" if on("string-ids") else self.ids
        self.send({"id": number, **message})
        return number

    def activity(self):
        if self.watched:
            self.timer("watchdog", 30000, lambda: self.silence(0))

    def silence(self, probes):
        if probes == 2:
            self.end("peer-unresponsive")
        else:
            self.ask(ACCOUNT)
            self.timer("watchdog", 10000, lambda: self.silence(probes + 1))

    def receive(self, data):
        if self.ended:
            return
        try:
            message = json.loads(data.decode())
        except (ValueError, RecursionError):
            detail = f": {data.decode(errors='replace')}" if on("unparsable-logged") else ""
            self.client.log.append(f"A message does not parse{detail}")
            if on("junk-closes"):
                self.lost()
            return
        if not isinstance(message, dict):
            return
        number = message.get("id")
        has_id = type(number) in (int, str)
        if isinstance(message.get("method"), str):
            if has_id or "params" in message or not on("notification-needs-params"):
                self.activity()
            if has_id:
                self.send({"id": number, "error": {"code": -32601, "message": "Not handled"}})
        elif has_id and "method" not in message:
            if on("abandoned-reply-not-activity") and number in self.abandoned:
                return
            if policy.reply_kind(message) != "malformed":
                self.activity()
            if call := self.waiting.get(number):
                call.replied(message)
