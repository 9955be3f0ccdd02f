"""The adapter of a model-written app server. The last argument names the switch."""

import sys
import tomllib
from pathlib import Path

from gateway import Gateway

from wiregate_kit import serve

SWITCH = sys.argv[-1]


class AppServer:
    def __init__(self, instance):
        self._clock = instance.clock

    async def open(self, params):
        self._gateway = Gateway(params["token"], self._clock, SWITCH)
        return {"url": await self._gateway.start()}

    def close(self):
        self._gateway.stop()


if __name__ == "__main__":
    subject = tomllib.loads(Path(__file__).with_name("subject.toml").read_text())
    if SWITCH not in {"none", *subject["mistakes"], *subject["variants"]}:
        sys.exit(f"unknown switch: {SWITCH}")
    serve("app-server-2", "1.0", roles={"app-server": AppServer})
