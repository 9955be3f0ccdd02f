"""The adapter of a model-written app server."""

import asyncio

from front import Caller, Site

from wiregate_kit import serve


class AppServer:
    def __init__(self, instance):
        self.clock = instance.clock

    async def open(self, params):
        self.site = Site(params["token"], self.clock)
        self.listener = await asyncio.get_running_loop().create_server(
            lambda: Caller(self.site), "127.0.0.1", 0, backlog=1024
        )
        return {"url": f"ws://127.0.0.1:{self.listener.sockets[0].getsockname()[1]}"}

    def close(self):
        self.listener.close()
        for caller in list(self.site.callers):
            caller.transport.abort()


if __name__ == "__main__":
    serve("app-server-4", "1.0", roles={"app-server": AppServer})
