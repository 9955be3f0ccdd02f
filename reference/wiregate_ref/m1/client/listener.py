"""Keeps a session's event stream open, resuming where it broke."""

from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, suppress
from urllib.parse import quote

import httpx

from wiregate_ref.clock import deadline
from wiregate_ref.m1.client.account import Account
from wiregate_ref.m1.client.http import Http
from wiregate_ref.m1.event_stream import MEDIA_TYPE, Event, Parser
from wiregate_ref.m1.protocol import STREAM
from wiregate_ref.refusal import Refusal

SILENCE_MS = 840_000  # After that long, the connection may be dead.


class Listener:
    def __init__(
        self, account: Account, http: Http, session_id: str, on_event: Callable[[Event], None]
    ) -> None:
        self._account, self._http, self._on_event = account, http, on_event
        self._path = STREAM + quote(session_id, safe="")
        self._last_event_id = ""
        self._failures = 0

    async def listen_forever(self) -> None:
        while True:
            with suppress(Refusal, httpx.HTTPError, OSError):
                await self._listen()
            await self._http.back_off(self._failures)
            self._failures += 1

    async def _listen(self) -> None:
        headers = {b"accept": MEDIA_TYPE.encode()}
        if self._last_event_id.strip() and self._last_event_id.isprintable():
            headers[b"last-event-id"] = self._last_event_id.strip().encode()
        async with aclosing(await self._account.open("GET", self._path, headers)) as response:
            media_type = response.headers.get("content-type", "").partition(";")[0]
            if response.status_code != 200 or media_type.strip().lower() != MEDIA_TYPE:
                await self._http.read(response)  # So that the next attempt needs no handshake.
                return
            parser = Parser(self._last_event_id)
            chunks = response.aiter_bytes()
            while chunk := await self._next(chunks):
                for event in parser.feed(chunk):
                    self._failures = 0
                    self._on_event(event)
                self._last_event_id = parser.last_event_id

    async def _next(self, chunks: AsyncIterator[bytes]) -> bytes:
        async with deadline(self._http.clock, SILENCE_MS):
            return await anext(chunks, b"")
