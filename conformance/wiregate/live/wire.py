"""One end of a connection, as bytes."""

import asyncio
import socket
import struct
import sys
from contextlib import suppress

from wiregate.live.journal import Journal

READ_BYTES = 256 * 1024
MAX_MESSAGE_BYTES = 32 * 1024 * 1024


class Wire:
    """`near` and `far` are the names of the two ends on the timeline."""

    def __init__(
        self,
        journal: Journal,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        near: str,
        far: str,
    ) -> None:
        self.journal, self.reader, self.writer = journal, reader, writer
        self.near, self.far = near, far
        self.closed = False  # By either end.

    def sent(self, text: str) -> None:
        self.journal.record(self.near, self.far, text)

    def received(self, text: str) -> None:
        self.journal.record(self.far, self.near, text)

    async def read(self) -> bytes:
        """Empty once the connection is over, however it ended."""
        with suppress(OSError):
            if data := await self.reader.read(READ_BYTES):
                return data
        if not self.closed:
            self.closed = True
            self.received("(closed)")
        return b""

    def write(self, data: bytes) -> None:
        if not self.writer.is_closing():
            self.writer.write(data)

    def close(self) -> None:
        """Close once everything written has been sent."""
        self.closed = True
        self.writer.close()
        self.journal.wake()

    def drop(self) -> None:
        self.sent("(drops the connection)")
        self.close()

    def reset(self) -> None:
        self.sent("(resets the connection)")
        linger_off = struct.pack("HH" if sys.platform == "win32" else "ii", 1, 0)
        with suppress(OSError, AttributeError):  # Already closed, or a pipe.
            raw = self.writer.get_extra_info("socket")
            raw.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger_off)
        self.abort()

    def abort(self) -> None:
        self.closed = True
        with suppress(AttributeError):  # asyncio trips on a transport that closed while writing.
            self.writer.transport.abort()
        self.journal.wake()
