"""TLS between a peer's socket and its wire.

Unlike asyncio's, it opens the wire before the handshake, so that a case sees a caller who refuses
the certificate, and the clock waits for one who is still shaking hands.
"""

import asyncio
import ssl
from contextlib import suppress
from typing import Any

from wiregate.live.wire import Wire

_RECORD_BYTES = 16 * 1024


class ServerTls(asyncio.Protocol):
    """The socket's protocol, and the wire's transport."""

    def __init__(self, context: ssl.SSLContext, wire: Wire) -> None:
        self._wire = wire
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_side=True)

    def connection_made(self, transport: Any) -> None:
        self._socket: asyncio.Transport = transport
        self.abort, self.is_closing = transport.abort, transport.is_closing
        self.pause_reading, self.resume_reading = transport.pause_reading, transport.resume_reading
        self.get_extra_info = transport.get_extra_info
        self.get_write_buffer_size = transport.get_write_buffer_size
        self._wire.connection_made(self)

    def data_received(self, data: bytes) -> None:
        self._incoming.write(data)
        try:
            while plain := self._tls.read(_RECORD_BYTES):
                self._wire.data_received(plain)
            self._wire.connection_lost(None)
        except ssl.SSLWantReadError:
            pass
        except ssl.SSLError as error:
            self._wire.received(f"(connection failed: {error.reason or 'closed'})")
            self._wire.closed = True
            self._wire.connection_lost(error)
        self._flush()

    def connection_lost(self, exc: Exception | None) -> None:
        self._wire.connection_lost(exc)
        del self._wire  # It refers to us.

    def write(self, data: bytes) -> None:
        with suppress(ssl.SSLError):  # The connection is over, as its reader is about to learn.
            self._tls.write(data)
        self._flush()

    def close(self) -> None:
        with suppress(ssl.SSLError):  # It wants the caller's last word, which nobody waits for.
            self._tls.unwrap()
        self._flush()
        self._socket.close()

    def _flush(self) -> None:
        if (data := self._outgoing.read()) and not self._socket.is_closing():
            self._socket.write(data)
