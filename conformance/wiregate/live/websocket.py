"""An open WebSocket, at either end, that sends exactly what a case tells it to."""

import json
from collections.abc import Callable
from typing import Any

from wsproto import events
from wsproto.connection import Connection, ConnectionState
from wsproto.frame_protocol import Opcode

from wiregate.engine.errors import Violation
from wiregate.live import manners
from wiregate.live.journal import Inbox
from wiregate.live.mapping.frames import Frames
from wiregate.live.mapping.members import decode, encode
from wiregate.live.trace import Entry
from wiregate.live.translated import restate
from wiregate.live.wire import MAX_MESSAGE_BYTES, Wire


class WebSocket:
    """`messages` holds each message parsed as JSON, or as it came if it is not JSON.

    `on_message` sees each one first, and keeps it out of the inbox by returning True.
    """

    def __init__(
        self, wire: Wire, connection: Connection, upgrade: Entry, frames: Frames | None = None
    ) -> None:
        self._frames = frames
        self.wire, self.upgrade = wire, upgrade
        self._connection = connection
        self._pieces: list[bytes] = []
        self._size = 0
        self.pongs: set[bytes] = set()
        self._barriers = 0
        self.messages: Inbox[Any] = Inbox(wire.journal)
        self.received: list[Any] = []  # Every message, also those that `on_message` took.
        self.on_message: Callable[[Any], bool | None] = lambda _message: False
        self.answer_pings = True
        self.got_binary = False
        self.close_code: int | None = None  # From the other end's Close frame.

    @property
    def closed(self) -> bool:
        return self.wire.closed or self.close_code is not None

    @property
    def _deaf(self) -> bool:
        return manners.DEAF in self.wire.journal.manners and not self.wire.closed

    def send(self, message: Any) -> None:
        self.send_text(manners.json_text(message, self.wire.journal.manners))

    def send_text(self, text: str, pieces: int = 1) -> None:
        """With `pieces`, as that many fragments."""
        ours, text = (
            text,
            decode(self._frames.to_wire("", encode(text)).body) if self._frames else text,
        )
        entry = self.wire.sent(text, "message", on=self.upgrade)
        if self._frames:
            restate(entry, body=ours)
        if manners.FRAGMENTS in self.wire.journal.manners and text:
            return self._send_in_fragments(text.encode())
        size = max(1, -(-len(text) // pieces))
        for start in range(0, len(text) or 1, size):
            last = start + size >= len(text)
            self.send_frame(events.TextMessage(text[start : start + size], message_finished=last))

        return None

    def _send_in_fragments(self, data: bytes) -> None:
        """wsproto cuts text only between characters, so the frames are made as binary ones."""
        if self._connection.state is ConnectionState.OPEN:
            parts = manners.pieces(data)
            frames = [
                bytearray(self._connection.send(events.BytesMessage(part, True, n == len(parts))))
                for n, part in enumerate(parts, 1)
            ]
            frames[0][0] += Opcode.TEXT - Opcode.BINARY
            frames.insert(1, bytearray(self._connection.send(events.Ping(b""))))
            self.wire.write(b"".join(frames))

    def send_frame(self, frame: events.Event) -> None:
        if self._connection.state is ConnectionState.OPEN:
            self.wire.write(self._connection.send(frame))

    def close(self, code: int = 1000, reason: str = "") -> None:
        self.wire.sent(f"{code} {reason}", "message", name="close", on=self.upgrade)
        self.send_frame(events.CloseConnection(code, reason))
        self.wire.close()

    async def barrier(self) -> None:
        """Return once the other end has read all that we sent, and we all it sent until then."""
        self._barriers += 1
        payload = b"barrier %d" % self._barriers
        self.send_frame(events.Ping(payload))
        await self.wire.journal.until(lambda: payload in self.pongs or self.closed, "a pong")

    async def wait_closed(
        self, expected: str = "the socket to close", rule: str | None = None
    ) -> None:
        await self.wire.journal.until(lambda: self.closed, expected, rule=rule)

    async def pump(self) -> None:
        while True:
            for event in self._connection.events():
                self._handle(event)
            if (self.closed and not self._deaf) or not (data := await self.wire.read()):
                return self.wire.close()
            if self.close_code is None:
                self._connection.receive_data(data)

    def _handle(self, event: events.Event) -> None:
        if isinstance(event, events.Message):
            self._collect(event)
        elif isinstance(event, events.Ping) and self.answer_pings:
            self.send_frame(event.response())
        elif isinstance(event, events.Pong):
            self.pongs.add(bytes(event.payload))
            self.wire.journal.wake()
        elif isinstance(event, events.CloseConnection):
            self.close_code = event.code
            said = f"{event.code} {event.reason or ''}"
            self.wire.received(said, "message", name="close", on=self.upgrade)
            if self._connection.state is ConnectionState.REMOTE_CLOSING and not self._deaf:
                self.wire.write(self._connection.send(event.response()))

    def _collect(self, piece: "events.Message[Any]") -> None:
        self._pieces.append(piece.data.encode() if isinstance(piece.data, str) else piece.data)
        self.got_binary |= isinstance(piece, events.BytesMessage)
        self._size += len(self._pieces[-1])
        if self._size > MAX_MESSAGE_BYTES:
            raise Violation("a WebSocket message is larger than 32 MiB")
        if not piece.message_finished:
            return
        data, self._pieces, self._size = b"".join(self._pieces), [], 0
        entry = self.wire.received(data, "message", on=self.upgrade)
        if self._frames:
            restate(entry, body=self._frames.from_wire("", data).body)
        text = entry.text
        try:
            message = json.loads(text)
        except (ValueError, RecursionError):
            message = text
        self.received.append(message)
        if not self.on_message(message):
            self.messages.put(message)
