"""The adapter of a model-written app server. The last argument names the switch."""

import sys

from front import Front

from wiregate_kit import serve

SWITCH = sys.argv[-1]


class AppServer:
    def __init__(self, instance):
        self.clock = instance.clock
        self.front = None

    async def open(self, params):
        self.front = Front(params["token"], self.clock, SWITCH)
        return {"url": await self.front.listen()}

    def close(self):
        if self.front:
            self.front.stop()


if __name__ == "__main__":
    sys.set_int_max_str_digits(0)
    serve("app-server-3", "1.0", roles={"app-server": AppServer})
