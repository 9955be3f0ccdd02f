"""A model-written AHP host on loopback, with its adapter. The last argument is the switch."""

import asyncio
import contextlib
import hmac
import logging
import secrets
import sys
from urllib.parse import parse_qs

from link import Link
from store import Store
from websockets.asyncio.server import serve as listen
from websockets.exceptions import ConnectionClosed

from wiregate_kit import serve

SWITCH = sys.argv[-1]
logging.getLogger("websockets").setLevel(logging.CRITICAL)


class Host:
    def __init__(self, instance):
        self.store = Store(instance.clock, SWITCH)
        self.token = secrets.token_urlsafe(32)
        self.server = None

    async def open(self, _params):
        self.server = await listen(
            self._talk,
            "127.0.0.1",
            0,
            process_request=self._guard,
            ping_interval=None,
            close_timeout=0.1,
            max_size=1 << 25,
        )
        port = self.server.sockets[0].getsockname()[1]
        return {"url": f"ws://127.0.0.1:{port}", "token": self.token}

    def close(self):
        if self.server:
            self.server.close()

    def _guard(self, connection, request):
        given = parse_qs(request.path.partition("?")[2], keep_blank_values=True).get("tkn", [])
        if SWITCH == "token-trimmed":
            given = [value.strip() for value in given]
        if len(given) == 1 and hmac.compare_digest(given[0].encode(), self.token.encode()):
            return None
        return connection.respond(403, "Forbidden")

    async def _talk(self, socket):
        link = Link(self.store)
        writer = asyncio.create_task(self._write(socket, link))
        try:
            async for text in socket:
                await link.receive(text)
        except ConnectionClosed:
            if SWITCH == "token-logged-on-abort":
                print(f"connection lost: {socket.request.path}", file=sys.stderr, flush=True)
        finally:
            link.ended()
            writer.cancel()

    async def _write(self, socket, link):
        with contextlib.suppress(ConnectionClosed):
            while (text := await link.outbox.get()) is not None:
                await socket.send(text)
            await socket.close()


serve("ahp-host-1", "1.0.0", roles={"ahp-host": Host}, takes_jitter=False)
