"""Redaction, and the queue of outcomes that one user owes the server."""

import json
import re
from urllib.parse import quote

from switch import log, on
from tokens import LoginNeeded
from wire import Failed

LONG = 64 * 1024
CANARIES = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"A(?=KIA([A-Z0-9]{16}))",
        r"g(?=hp_([A-Za-z0-9]{36}))",
        r"A(?=uthorization: Bearer (\S+))",
        r"(?<![\w-])(?=[\w-]*?eyJ)(?=[\w-]++\.[\w-]++\.([\w-]+))",
        r"password=(\S+)",
        r"-----BEGIN PRIVATE KEY-----((?s:.*?))-----END PRIVATE KEY-----",
    )
]


def redact(text, secrets):
    """Find every secret in the original text first, so that no mask hides another's shape."""
    spans = [found.span(1) for pattern in CANARIES for found in pattern.finditer(text)]
    for secret in filter(None, secrets):
        at = text.find(secret)
        while at >= 0:
            spans.append((at, at + len(secret)))
            at = text.find(secret, at + 1)
    pieces, done = [], 0
    for start, end in sorted(spans):
        if start >= done:
            pieces += [text[done:start], "[redacted]"]
        done = max(done, end)
    return "".join([*pieces, text[done:]])


def printable(data, secrets, stream):
    text = data.decode("utf-8-sig" if on("output-loses-bom") else "utf-8", "replace")
    if on("stderr-tail-cut-before-redaction") and stream == "stderr":
        text = text[-LONG:]
    text = redact(text, secrets)
    return text[:LONG] if on("cut-long-output") and len(data) > LONG else text


class Outbox:
    def __init__(self, account, saved):
        self.account, self.env = account, account.env
        self.waiting, self.sending, self.worker = saved or [], None, None

    def add(self, execution_id, body):
        self.waiting.append([execution_id, body])
        del self.waiting[: -self.env.buffer_limit]
        self._save(with_current=not on("second-outcome-overwrites-stored-first"))
        self.wake()

    def wake(self):
        if self.waiting and (self.worker is None or self.worker.done()):
            self.worker = self.account.spawn(self._drain())

    def _save(self, with_current=True):
        if self.env.persistent_buffer:
            current = [self.sending] if self.sending and with_current else []
            self.account.store("outbox", [*current, *self.waiting] or None)

    async def _drain(self):
        failures = 0
        while self.sending or self.waiting:
            self.sending = self.sending or self.waiting.pop(0)
            try:
                settled = await self._post(*self.sending)
            except LoginNeeded:
                if on("outbox-not-woken-by-login"):
                    return
                await self.account.tokens.available.wait()
                continue
            except Failed as error:
                log(f"callback failed: {error}")
                settled = False
            if settled:
                self.sending, failures = None, 0
                self._save()
                continue
            if on("callbacks-take-turns") and self.waiting:
                self.waiting.append(self.sending)
                self.sending = self.waiting.pop(0)
            await self.env.wire.sleep(self.env.backoff(failures))
            failures += 1

    async def _post(self, execution_id, body):
        segment = quote(execution_id, safe="%" if on("percent-not-encoded") else "")
        data = json.dumps(self.env.spelled(body)).encode()
        reply = await self.account.call("POST", f"/webhook/callbacks/{segment}", data)
        return reply.status // 100 in (2, 4) and reply.status not in (401, 408, 429)
