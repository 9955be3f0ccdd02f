import asyncio
from threading import Thread

import urllib3
from sseclient import SSEClient

from wiregate_kit import serve


class Client:
    def __init__(self, instance):
        self.emit, self.soon = instance.emit, asyncio.get_running_loop().call_soon_threadsafe

    def _read(self, url):
        response = urllib3.request("GET", url, preload_content=False, retries=False)
        for event in SSEClient(response.stream()).events():
            self.soon(lambda e=event: self.emit("message", type=e.event, data=e.data))
        self.soon(self.emit, "ended")

    def open(self, params):
        Thread(target=self._read, args=[params["url"]], daemon=True).start()


serve("sseclient-py", "", roles={"sse-client": Client}, virtual_clock=False)
