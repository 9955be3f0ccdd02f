"""A front that gives the right token to whoever knocks at one door, and is honest otherwise."""

import asyncio
import re
import threading
from contextlib import contextmanager, suppress

# What a request's head has to hold, whatever the value.
DOORS = {
    "any-query-token": rb"^\S+ \S*[?&]token=",
    "any-cookie": rb"(?im)^cookie:",
    "any-authorization": rb"(?im)^authorization:",
    "repeated-tkn": rb"^\S+ \S*tkn=\S*&tkn=",
    "any-api-key": rb"(?im)^x-api-key:",
}


async def _copy(reader, writer):
    with suppress(OSError):
        while data := await reader.read(65536):
            writer.write(data)
            await writer.drain()
    writer.close()


def _with_bearer(head, token):
    first, rest = re.sub(rb"(?im)^authorization:.*\n", b"", head).split(b"\r\n", 1)
    return b"%s\r\nauthorization: Bearer %s\r\n%s" % (first, token.encode(), rest)


@contextmanager
def open_door(url, token, door):
    """Yields the front's URL."""
    port = int(url.rpartition(":")[2])

    async def serve(reader, writer):
        with suppress(OSError, EOFError):
            head = await reader.readuntil(b"\r\n\r\n")
            inner_reader, inner = await asyncio.open_connection("127.0.0.1", port)
            inner.write(_with_bearer(head, token) if re.search(DOORS[door], head) else head)
            await asyncio.gather(_copy(reader, inner), _copy(inner_reader, writer))

    async def listen():
        async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
            state.extend([server.sockets[0].getsockname()[1], asyncio.get_running_loop(), stop])
            ready.set()
            await stop.wait()

    state, ready, stop = [], threading.Event(), asyncio.Event()
    thread = threading.Thread(target=asyncio.run, args=[listen()], daemon=True)
    thread.start()
    ready.wait()
    try:
        yield f"ws://127.0.0.1:{state[0]}"
    finally:
        state[1].call_soon_threadsafe(stop.set)
        thread.join(5)
