"""A canonicalizer with no adapter: a command that reads JSON and writes canonical bytes."""

import asyncio
import base64
from contextlib import suppress

from wiregate.engine.adapter import SECONDS_PER_BYTE
from wiregate.engine.errors import AdapterLost, CannotRun, NotRun
from wiregate.engine.link import MAX_LINE_BYTES, JsonObject, Reply
from wiregate.engine.machine import cores
from wiregate.engine.patience import patiently
from wiregate.engine.processes import Child, Command, Tail, describe_exit
from wiregate.engine.target import Target

# From 126 up, a shell reports a command that could not start or was killed by a signal.
REFUSAL_STATUSES = range(1, 126)
MAX_HANGS = 2  # For each that runs at once.


class Filter(Target):
    name = "filter"
    ops = frozenset({"canonicalize"})
    notes = (
        "A filter gives no reasons, and an uncaught exception looks like a refusal (exit status "
        "1 to 125). It also keeps no state between inputs, and gets fewer generated ones.",
    )
    overlap = min(cores(), 8)
    effort = 0.15

    def __init__(self, command: Command, timeout: float, trim_newline: bool) -> None:
        self._command = command
        self._timeout = timeout
        self._trim_newline = trim_newline
        self._hangs = 0

    async def start(self) -> None:
        try:
            status, _, stderr = await self._run(b'{"a":1}')
        except AdapterLost as lost:
            raise CannotRun(lost.message) from None
        if status != 0:
            raise CannotRun(
                f'the filter {describe_exit(status)} on {{"a":1}}; it must read JSON on standard '
                f"input, write the canonical bytes and exit 0{stderr.summary()}"
            )

    def forgive_hangs(self) -> None:
        self._hangs = 0

    async def call(self, op: str, params: JsonObject) -> Reply:
        if self._hangs >= MAX_HANGS * self.overlap:
            raise NotRun("not run: the filter keeps hanging")
        status, output, stderr = await self._run(base64.b64decode(params["json_b64"]))
        if status in REFUSAL_STATUSES:
            return Reply(None)
        if status != 0:
            raise AdapterLost(f"the filter crashed: it {describe_exit(status)}{stderr.summary()}")
        if self._trim_newline and output.endswith(b"\n"):
            output = output[:-1].removesuffix(b"\r")
        return Reply({"canonical_b64": base64.b64encode(output).decode()})

    async def _run(self, data: bytes) -> tuple[int | None, bytes, Tail]:
        output, stderr = bytearray(), Tail()

        def collect(chunk: bytes) -> None:
            if len(output) > MAX_LINE_BYTES:
                child.kill()
            else:
                output.extend(chunk)

        child = Child(collect, stderr.add)
        seconds = self._timeout + len(data) * SECONDS_PER_BYTE
        try:
            await child.start(self._command)
            child.write(data)
            child.close_input()
            with suppress(TimeoutError):
                async with patiently(seconds):
                    await asyncio.wait([child.ended])
            finished = child.ended.done()
        finally:
            await child.stop()
        if not finished:
            self._hangs += 1
            late = f"the filter did not exit within {seconds:.3g} s of its input ending"
            raise AdapterLost(late, timed_out=True)
        if len(output) > MAX_LINE_BYTES:
            raise AdapterLost("the filter floods standard output")
        return child.ended.result(), bytes(output), stderr
