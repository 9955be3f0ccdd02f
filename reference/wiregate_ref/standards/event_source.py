"""The HTML standard's EventSource: it reads a stream, and reconnects until it is told to stop."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import httpx

from wiregate_ref.clock import Clock, sleep
from wiregate_ref.m1.event_stream import MEDIA_TYPE, Event, Parser
from wiregate_ref.refusal import Refusal


@dataclass
class EventSource:
    url: str
    http: httpx.AsyncClient
    clock: Clock
    on_event: Callable[[Event, str], object]  # Takes the last event id too.
    on_end: Callable[[], object] = lambda: None  # After each connection.
    retry_ms: int = 3_000
    last_event_id: str = ""

    async def run(self) -> None:
        """Raises Refusal once the server answers with anything but an event stream."""
        while True:
            try:
                with suppress(httpx.TransportError):
                    await self._read()
            finally:
                self.on_end()
            await sleep(self.clock, self.retry_ms)

    async def _read(self) -> None:
        headers = {b"accept": MEDIA_TYPE.encode()}
        if self.last_event_id:
            headers[b"last-event-id"] = self.last_event_id.encode()
        async with self.http.stream("GET", self.url, headers=headers, follow_redirects=True) as got:
            media_type = got.headers.get("content-type", "").partition(";")[0].strip().lower()
            if got.status_code != 200 or media_type != MEDIA_TYPE:
                raise Refusal("not-a-stream", "the answer is not an event stream")
            parser = Parser(self.last_event_id)
            async for chunk in got.aiter_bytes():
                for event in parser.events(chunk):
                    self.on_event(event, parser.last_event_id)
                self.last_event_id = parser.last_event_id
                if parser.retry_ms is not None:
                    self.retry_ms = parser.retry_ms
