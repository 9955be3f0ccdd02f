"""The adapter of a model-written app server. The last argument names the switch."""

import sys

from transport import Listener

from wiregate_kit import serve


class AppServer:
    def __init__(self, instance):
        self._clock = instance.clock
        self._listener = None

    async def open(self, params):
        self._listener = Listener(params["token"], self._clock, sys.argv[-1])
        return {"url": await self._listener.start()}

    def close(self):
        if self._listener:
            self._listener.stop()


if __name__ == "__main__":
    serve("app-server-1", "1.0", {}, {"app-server": AppServer})
