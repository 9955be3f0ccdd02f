import asyncio

import httpx
from httpx_sse import aconnect_sse

from wiregate_kit import serve

http = httpx.AsyncClient(trust_env=False, timeout=None)


class Client:
    def __init__(self, instance):
        self.emit = instance.emit

    async def _read(self, url):
        async with aconnect_sse(http, "GET", url) as source:
            async for event in source.aiter_sse():
                self.emit("message", type=event.event, data=event.data, last_event_id=event.id)

    def open(self, params):
        self.reading = asyncio.create_task(self._read(params["url"]))
        self.reading.add_done_callback(lambda _: self.emit("ended"))


serve("httpx-sse", "", roles={"sse-client": Client}, virtual_clock=False)
