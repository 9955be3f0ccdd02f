"""`--start`: a server that lives as long as the run, and starts after what it depends on."""

import asyncio
import os
import re
import socket
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from urllib.parse import urlsplit

from wiregate.engine.case import Context
from wiregate.engine.config import Options
from wiregate.engine.errors import CannotRun, first_of
from wiregate.engine.patience import patiently
from wiregate.engine.processes import Child, Command, Tail, describe_exit
from wiregate.engine.wiring import wirings

PATIENCE_TO_START = 12  # Times the patience for one reply: a server may have to compile first.
KNOCK_SECONDS = 0.05

_SLOT = re.compile(r"(?<!\$)\{(\w+)\}")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port: int = listener.getsockname()[1]
        return port


def filled(text: str, values: Mapping[str, str]) -> str:
    """Other braces are the command's own, as in JSON or in a shell's variable."""
    return _SLOT.sub(lambda slot: values.get(slot[1], slot[0]), text)


def _texts(options: Options) -> Iterable[str]:
    words = [options.start] if isinstance(options.start, str) else options.start or []
    return [*words, *options.environment.values()]


@asynccontextmanager
async def surroundings(options: Options, context: Context) -> AsyncIterator[dict[str, str]]:
    """What the areas serve for a server's whole life. Yields the value of each `{name}`."""
    wanted = {name for text in _texts(options) for name in _SLOT.findall(text)}
    values: dict[str, str] = {}
    async with AsyncExitStack() as stack:
        for wiring in wirings():
            if wiring.surroundings:
                values |= await stack.enter_async_context(wiring.surroundings(context, wanted))
        yield values


async def _listens(host: str, port: int) -> bool:
    with suppress(OSError):
        _, writer = await asyncio.open_connection(host, port)
        writer.close()
        return True
    return False


@asynccontextmanager
async def started_server(options: Options, context: Context) -> AsyncIterator[None]:
    if not (options.start and context.server):
        yield
        return
    url = urlsplit(context.server.url)
    host, port = url.hostname or "", url.port or (443 if url.scheme in ("https", "wss") else 80)
    if await _listens(host, port):  # It would be tested in place of the one that was named.
        raise CannotRun(f"something listens on port {port} already; stop it, or leave out --start")
    async with surroundings(options, context) as values:
        values |= {"port": str(port), "url": context.server.url}
        words = options.start
        line = (
            filled(words, values) if isinstance(words, str) else [filled(w, values) for w in words]
        )
        variables = {name: filled(value, values) for name, value in options.environment.items()}
        tail = Tail()
        child = Child(lambda _data: None, tail.add)
        try:
            await child.start(Command(line, options.start_folder, {**os.environ, **variables}))
            await _await_port(child, host, port, PATIENCE_TO_START * context.patience, tail)
            try:
                yield
            except Exception as error:
                if child.ended.done() and isinstance(first_of(error), CannotRun):
                    raise _ended(child, tail) from None
                raise
        finally:
            await child.stop()


def _ended(child: Child, tail: Tail) -> CannotRun:
    ending = describe_exit(child.ended.result())
    return CannotRun(f"the command of --start {ending}{tail.summary()}")


async def _await_port(child: Child, host: str, port: int, seconds: float, tail: Tail) -> None:
    try:
        async with patiently(seconds):
            while not await _listens(host, port):
                if (await asyncio.wait([child.ended], timeout=KNOCK_SECONDS))[0]:
                    raise _ended(child, tail)
    except TimeoutError:
        raise CannotRun(
            f"the command of --start did not listen on port {port} within {seconds:g} s "
            f"(give it the port as {{port}}, or raise --timeout){tail.summary()}"
        ) from None
