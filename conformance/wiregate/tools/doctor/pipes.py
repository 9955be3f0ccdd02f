"""Starting, flushing, framing and exiting: the checks that need no op but `hello`."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import cast

from wiregate.engine.adapter import PROTOCOL
from wiregate.engine.link import ChildLink, Reply
from wiregate.engine.processes import Command
from wiregate.tools.doctor.remark import Say

HELLO = {"protocol": PROTOCOL}
LONG_LINE_BYTES = 4_000_000
MAX_STDERR_BYTES = 64 * 1024
STDERR_LINES_SHOWN = 15
_PAUSE_SECONDS = 0.05  # Long enough for half a line to be read on its own.


class _BufferedLink(ChildLink):
    """Its requests wait in `unsent`, so that a check can cut them up as a pipe may."""

    def __init__(self) -> None:
        super().__init__()
        self.unsent = bytearray()
        self._write = self.unsent.extend
        self.said = bytearray()

    def feed_stderr(self, data: bytes) -> None:
        super().feed_stderr(data)
        self.said += data[: MAX_STDERR_BYTES - len(self.said)]

    def send(self, size: int | None = None) -> None:
        self._child.write(bytes(self.unsent[:size]))
        del self.unsent[:size]

    async def exits(self, seconds: float) -> bool:
        self._child.close_input()
        return bool((await asyncio.wait([self._child.ended], timeout=seconds))[0])

    async def problem(self, seconds: float, *replies: asyncio.Future[Reply]) -> str | None:
        self.send()
        await asyncio.wait(replies, timeout=seconds)
        if not all(reply.done() for reply in replies):
            self.lose(f"no reply came within {seconds:.3g} s")
        failures = [failure for reply in replies if (failure := reply.exception())]
        return str(failures[0]) if failures else None


@asynccontextmanager
async def _started(command: Command) -> AsyncIterator[_BufferedLink]:
    link = cast(_BufferedLink, await _BufferedLink.start(command))
    try:
        yield link
    finally:
        await link.close()


async def explain_bad_start(command: Command, seconds: float, problem: str, say: Say) -> None:
    """Starts it again and closes its input, which tells a buffered reply from a hang."""
    async with _started(command) as link:
        reply = link.request("hello", HELLO)
        link.send()
        await link.exits(seconds)
        link.lose("no reply")
    if reply.exception() is None and "did not answer" in problem:
        advice = "read one line at a time, and flush standard output after each reply"
        say("fix", "flushing", f"it answers only once its input closes: {advice}")
        return
    say("fix", "start", problem)
    lines = (line.strip() for line in link.said.decode(errors="replace").splitlines())
    telling = [line for line in lines if line and not line.startswith("at ")]  # No stack frames.
    for line in telling[-STDERR_LINES_SHOWN:]:
        say("note", "stderr", line)


async def _in_two_pieces(link: _BufferedLink, seconds: float) -> str | None:
    reply = link.request("hello", HELLO)
    link.send(len(link.unsent) // 2)
    await asyncio.sleep(_PAUSE_SECONDS)
    return await link.problem(seconds, reply)


async def _two_at_once(link: _BufferedLink, seconds: float) -> str | None:
    return await link.problem(seconds, link.request("hello", HELLO), link.request("hello", HELLO))


async def _long_line(link: _BufferedLink, seconds: float) -> str | None:
    padded = link.request("hello", HELLO)
    link.unsent[1:1] = b" " * LONG_LINE_BYTES
    return await link.problem(seconds + 1, padded)


_FRAMING = (
    (_in_two_pieces, "a request that came in two pieces", "keep input until a newline comes"),
    (_two_at_once, "two requests that came together", "split input at each newline"),
    (_long_line, "a request of 4 MB", "lift the limit on a line's length to 48 MiB"),
)


async def check_pipes(command: Command, seconds: float, say: Say) -> None:
    async with _started(command) as link:
        if problem := await link.problem(3 * seconds, link.request("hello", HELLO)):
            say("fix", "start", f"it did not start a second time: {problem}")
            return
        for check, what, advice in _FRAMING:
            if problem := await check(link, seconds):
                say("fix", "framing", f"it failed on {what}: {advice} ({problem})")
                return
        say("ok", "framing", "requests may be split, joined or long")
        if await link.exits(seconds):
            say("ok", "exit", "it exits when its input closes")
        else:
            say("fix", "exit", "it keeps running after its input closes: exit then")
