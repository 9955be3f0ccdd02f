"""The legacy room: prompts in, replies out. It never holds the device's bearer or native data."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from websockets.asyncio.client import ClientConnection
from websockets.exceptions import ConnectionClosed

from wiregate_ref.clock import sleep
from wiregate_ref.pairing.binding import JsonObject
from wiregate_ref.pairing.caller import Outage, RelayCaller
from wiregate_ref.refusal import Refusal

Model = Callable[[str], Awaitable[str]]

MAX_ROOM_FRAME_BYTES = 2_000_000
RECONNECT_MS = 3_000


class Room:
    """Prompts are answered one at a time, in order. Cancelling one cancels its call to `model`."""

    def __init__(
        self, relay: RelayCaller, account_id: str, token: str | None, model: Model
    ) -> None:
        if not account_id:
            raise Refusal("no-account", "set the account id first")
        self._relay, self._account_id, self._token, self._model = relay, account_id, token, model
        self._socket: ClientConnection | None = None
        self._presence: asyncio.Task[None] | None = None
        self._requests: dict[str, asyncio.Task[None]] = {}
        self._one_at_a_time = asyncio.Lock()

    async def join(self) -> None:
        self._presence = asyncio.create_task(self._stay(await self._enter()))

    async def share(self, messages: list[str]) -> None:
        """Replace the relay's copy of the history. One that is too large is withheld whole."""
        await self._send({"type": "history", "messages": messages})

    async def close(self) -> None:
        tasks = [task for task in (self._presence, *self._requests.values()) if task]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _enter(self) -> ClientConnection:
        self._socket = await self._relay.socket(self._relay.binding.routes.room, self._token)
        await self._send({"type": "hello", "account_id": self._account_id})
        return self._socket

    async def _send(self, message: JsonObject) -> None:
        frame = self._relay.binding.dumps(message)
        if len(frame.encode()) > MAX_ROOM_FRAME_BYTES:
            raise Refusal("too-large", "this is larger than the relay's limit of 2 MB")
        if self._socket:
            with suppress(ConnectionClosed):
                await self._socket.send(frame)

    async def _stay(self, socket: ClientConnection) -> None:
        final_codes = [code for _, code in self._relay.binding.close_codes]
        while True:
            with suppress(ConnectionClosed):
                async with socket:
                    async for frame in socket:
                        await self._handle(self._relay.binding.loads(frame))
            if socket.close_code in final_codes:
                return
            await sleep(self._relay.clock, RECONNECT_MS)
            with suppress(Outage):
                socket = await self._enter()

    async def _handle(self, message: JsonObject) -> None:
        match message:
            case {"type": "prompt", "id": str(name), "text": str(text)}:
                if name not in self._requests:
                    self._requests[name] = task = asyncio.create_task(self._answer(name, text))
                    task.add_done_callback(lambda _: self._requests.pop(name))
            case {"type": "cancel", "id": str(name)}:
                accepted = name in self._requests and self._requests[name].cancel()
                await self._send({"type": "cancel-ack", "id": name, "accepted": accepted})
            case {"type": "cancel"} if "id" not in message:
                signalled = [task.cancel() for task in self._requests.values()]
                await self._send({"type": "cancel-ack", "accepted": any(signalled)})

    async def _answer(self, name: str, text: str) -> None:
        async with self._one_at_a_time:
            reply = await self._model(text)
        try:
            await self._send({"type": "reply", "id": name, "text": reply})
        except Refusal:
            await self._send({"type": "failure", "id": name, "error": "unavailable"})
