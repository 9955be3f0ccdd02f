"""One end of a connection, as bytes."""

import asyncio
import socket
import struct
import sys
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import pairwise
from typing import Any

from wiregate.live.journal import Journal
from wiregate.live.manners import TRICKLES, pieces
from wiregate.live.trace import Entry, Kind

TRICKLE_SECONDS = 0.001
MAX_UNREAD_BYTES = 128 * 1024  # Past this, the far end has to wait until we read.
MAX_MESSAGE_BYTES = 32 * 1024 * 1024


class Wire(asyncio.Protocol):
    """`near` and `far` are the names of the two ends on the timeline."""

    transport: asyncio.Transport

    def __init__(self, journal: Journal, near: str, far: str) -> None:
        self.journal, self.near, self.far = journal, near, far
        self.closed = False  # By either end.
        self.ended = False  # The far end has sent its last byte, which may still be unread.
        self.mid_message = False  # The far end has begun a handshake or a request.
        self.on_open: Callable[[Wire], object] | None = None
        self.before_close: list[Callable[[], None]] = []  # To send what is being held back.
        self._unread = bytearray()
        self._readable = asyncio.Event()
        self._trickle: deque[bytes] = deque()

    def connection_made(self, transport: Any) -> None:
        self.transport = transport
        self.journal.wires.append(self)
        if self.on_open:
            self.on_open(self)

    def data_received(self, data: bytes) -> None:
        self._unread += data
        self._readable.set()
        if len(self._unread) > MAX_UNREAD_BYTES:
            self.transport.pause_reading()

    def eof_received(self) -> bool:
        """True keeps our half open, which TLS cannot do."""
        self.connection_lost(None)
        return self.transport.get_extra_info("sslcontext") is None

    def connection_lost(self, exc: Exception | None) -> None:
        self.ended = True
        self._readable.set()

    def sent(self, body: str | bytes = "", kind: Kind = "note", **details: Any) -> Entry:
        return self.journal.add(Entry(self.near, self.far, kind, body, **details))

    def received(self, body: str | bytes = "", kind: Kind = "note", **details: Any) -> Entry:
        return self.journal.add(Entry(self.far, self.near, kind, body, by_subject=True, **details))

    @property
    def busy(self) -> bool:
        """Something is part of the way across."""
        if self.closed or self.transport.is_closing():
            return bool(self._trickle)
        unsent = self._trickle or self.transport.get_write_buffer_size()
        return bool(self.mid_message or unsent)

    async def read(self) -> bytes:
        """Empty once the connection is over, however it ended."""
        while not (self._unread or self.ended):
            self._readable.clear()
            await self._readable.wait()
        if data := bytes(self._unread):
            self._unread.clear()
            self.journal.activity += 1
            if len(data) > MAX_UNREAD_BYTES and not self.transport.is_closing():
                self.transport.resume_reading()
            return data
        if not self.closed:
            self.closed = True
            self.received("(closed)")
        return b""

    def write(self, data: bytes) -> None:
        if not self._trickle and TRICKLES not in self.journal.manners:
            return self._write(data)
        return self._write_slowly(pieces(data))

    def write_cut(self, data: bytes, cuts: Iterable[int]) -> None:
        """With a pause at each cut. Whatever is written meanwhile follows the last piece."""
        self._write_slowly([data[start:end] for start, end in pairwise((0, *cuts, None))])

    def _write_slowly(self, parts: list[bytes]) -> None:
        waiting = bool(self._trickle)
        self._trickle += parts
        return None if waiting else self._drip()

    def _write(self, data: bytes) -> None:
        self.journal.activity += 1
        if not self.transport.is_closing():
            self.transport.write(data)

    def _drip(self) -> None:
        if self._trickle:
            self._write(self._trickle.popleft())
        if self._trickle:
            asyncio.get_running_loop().call_later(TRICKLE_SECONDS, self._drip)
        elif self.closed:
            self.transport.close()
        self.journal.wake()

    def _flush(self) -> None:
        while self.before_close:
            self.before_close.pop()()

    def close(self) -> None:
        """Close once everything written has been sent."""
        self._flush()
        self.closed = True
        if not self._trickle:
            self.transport.close()
        self.journal.stir()

    def drop(self) -> None:
        self._flush()
        self.sent("(drops the connection)")
        self.close()

    def reset(self) -> None:
        self._flush()
        self.sent("(resets the connection)")
        linger_off = struct.pack("HH" if sys.platform == "win32" else "ii", 1, 0)
        with suppress(OSError, AttributeError):  # Already closed, or a pipe.
            raw = self.transport.get_extra_info("socket")
            raw.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger_off)
        self.abort()

    def abort(self) -> None:
        self.closed = True
        with suppress(AttributeError):  # asyncio trips on a transport that closed while writing.
            self.transport.abort()
        self._trickle.clear()
        self.journal.stir()
