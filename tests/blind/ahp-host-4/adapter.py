"""The adapter and WebSocket listener of a model-written AHP host. The last argument is a switch."""

import asyncio
import contextlib
import hmac
import json
import secrets
import sys
from urllib.parse import parse_qs

from peer import HANG_UP, Peer
from websockets.asyncio.server import serve as listen
from websockets.exceptions import ConnectionClosed, ConnectionClosedError
from world import World

from wiregate_kit import serve


class Host:
    def __init__(self, instance):
        self.world = World(instance.clock, sys.argv[-1])
        self.token = secrets.token_urlsafe(32)
        self.sockets = set()
        self.server = None

    async def open(self, _params):
        self.server = await listen(
            self._talk,
            "127.0.0.1",
            0,
            process_request=self._guard,
            compression=None,
            ping_interval=None,
            close_timeout=1,
            max_size=1 << 25,
        )
        port = self.server.sockets[0].getsockname()[1]
        return {"url": f"ws://127.0.0.1:{port}", "token": self.token, "scripted_model": True}

    def close(self):
        for socket in list(self.sockets):
            socket.transport.abort()
        if self.server:
            self.server.close()

    def _guard(self, socket, request):
        given = parse_qs(request.path.partition("?")[2], keep_blank_values=True).get("tkn", [])
        if self.world.on("token-tail-ignored"):
            given = [each[: len(self.token)] for each in given]
        if len(given) == 1 and hmac.compare_digest(given[0].encode(), self.token.encode()):
            return None
        return socket.respond(403, "Forbidden")

    async def _write(self, socket, peer):
        with contextlib.suppress(ConnectionClosed):
            while (item := await peer.outbox.get()) is not HANG_UP:
                await socket.send(json.dumps(item))
            await socket.close()

    async def _talk(self, socket):
        peer = Peer(self.world)
        self.sockets.add(socket)
        writer = asyncio.create_task(self._write(socket, peer))
        try:
            async for text in socket:
                peer.receive(text)
        except ConnectionClosedError:
            if self.world.on("token-logged-on-lost-socket"):
                print(f"lost the connection at {socket.request.path}", file=sys.stderr, flush=True)
        finally:
            peer.closed()
            writer.cancel()
            self.sockets.discard(socket)


if __name__ == "__main__":
    serve("ahp-host-4", "1.0", roles={"ahp-host": Host})
