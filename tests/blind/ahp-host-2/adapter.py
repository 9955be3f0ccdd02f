"""The adapter of a model-written AHP host. The last argument names the switch."""

import asyncio
import secrets
import sys
from urllib.parse import parse_qs, urlsplit

from hub import Hub, Link, on
from websockets.asyncio.server import serve as listen
from websockets.exceptions import ConnectionClosed

from wiregate_kit import serve


class Host:
    def __init__(self, instance):
        self.hub = Hub(instance.clock)
        self.token = secrets.token_urlsafe(32)
        self.server = None

    async def open(self, _params):
        self.server = await listen(
            self._talk,
            "127.0.0.1",
            0,
            process_request=self._guard,
            ping_interval=None,
            close_timeout=0.2,
            max_size=None,
        )
        port = self.server.sockets[0].getsockname()[1]
        return {"url": f"ws://127.0.0.1:{port}", "token": self.token}

    def _guard(self, socket, request):
        given = parse_qs(urlsplit(request.path).query, keep_blank_values=True).get("tkn", [])
        offered = given[0] if len(given) == 1 else ""
        if on("token-trimmed"):
            offered = offered.strip()
        if secrets.compare_digest(offered.encode(), self.token.encode()):
            return None
        if on("refusal-logs-target"):
            print(f"refused {request.path}", file=sys.stderr, flush=True)
        return socket.respond(403, "Forbidden")

    async def _talk(self, socket):
        link = Link(self.hub)
        writer = asyncio.create_task(self._write(socket, link))
        try:
            async for frame in socket:
                link.receive(frame)
        except ConnectionClosed:
            pass
        finally:
            writer.cancel()
            link.end(clean=socket.close_code in (1000, 1001))

    async def _write(self, socket, link):
        try:
            while (text := await link.outbox.get()) is not None:
                await socket.send([text[:9], text[9:]] if on("fragments") else text)
            await socket.close()
        except ConnectionClosed:
            pass

    async def close(self):
        self.server.close()


if __name__ == "__main__":
    serve("ahp-host-2", "1.0", roles={"ahp-host": Host})
