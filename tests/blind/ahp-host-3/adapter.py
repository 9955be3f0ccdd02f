"""The adapter and WebSocket listener of a model-written AHP host."""

import asyncio
import hmac
import secrets
import sys
from urllib.parse import parse_qs

from broker import Broker
from link import Link
from websockets.asyncio.server import serve as listen
from websockets.exceptions import ConnectionClosed, ConnectionClosedError

from wiregate_kit import serve

SWITCH = sys.argv[-1]


def on(switch):
    return switch == SWITCH


class Host:
    def __init__(self, instance):
        self.broker = Broker(instance.clock, on)
        self.token = secrets.token_urlsafe(32)
        self.sockets = set()
        self.server = None

    async def open(self, _params):
        self.server = await listen(
            self._talk,
            "127.0.0.1",
            0,
            process_request=self._guard,
            ping_interval=None,
            compression=None,
            max_size=None,
            close_timeout=0.1,
        )
        port = self.server.sockets[0].getsockname()[1]
        return {"url": f"ws://127.0.0.1:{port}", "token": self.token, "scripted_model": True}

    def close(self):
        for socket in self.sockets:
            socket.transport.abort()
        self.server.close()

    def _guard(self, socket, request):
        given = parse_qs(request.path.partition("?")[2], keep_blank_values=True).get("tkn", [])
        if len(given) == 1:
            errors = "ignore" if on("token-drops-non-ascii") else "replace"
            if hmac.compare_digest(given[0].encode("ascii", errors), self.token.encode()):
                return None
        return socket.respond(403, "Forbidden")

    async def _talk(self, socket):
        outbox = asyncio.Queue()
        link = Link(self.broker, outbox.put_nowait)
        writer = asyncio.create_task(self._write(socket, outbox))
        self.sockets.add(socket)
        try:
            async for frame in socket:
                link.receive(frame)
        except ConnectionClosedError:
            if on("token-logged-on-reset"):
                print(f"connection lost: {socket.request.path}", file=sys.stderr, flush=True)
        finally:
            self.sockets.discard(socket)
            link.ended()
            writer.cancel()

    async def _write(self, socket, outbox):
        try:
            while (text := await outbox.get()) is not None:
                try:
                    await socket.send(text.encode(), text=True)
                except UnicodeEncodeError:
                    print("dropped a message that could not be encoded", file=sys.stderr)
            await socket.close()
        except ConnectionClosed:
            pass


if __name__ == "__main__":
    serve("ahp-host-3", "1.0", roles={"ahp-host": Host}, takes_jitter=False)
