"""WebSocket framing for the server's side."""

import struct

MORE, TEXT, BINARY, CLOSE, PING, PONG = 0, 1, 2, 8, 9, 10
LONGEST = 16 << 20


class ProtocolError(Exception):
    def __init__(self, code=1002):
        self.code = code


class Link:
    def __init__(self, reader, writer, gateway):
        self.reader, self.writer, self.on = reader, writer, gateway.on
        self.parts = gateway.fragments if self.on("shared-fragment-buffer") else bytearray()
        self.heard = lambda: None

    def frame(self, opcode, payload, final=True, size=None):
        size = len(payload) if size is None else size
        first = opcode | (0x80 if final else 0)
        if size < 126:
            head = bytes([first, size])
        elif size < 1 << 16:
            head = struct.pack("!BBH", first, 126, size)
        else:
            head = struct.pack("!BBQ", first, 127, size)
        if not self.writer.is_closing():
            self.writer.write(head + payload)

    def send(self, text):
        payload = text.encode("utf-8", "backslashreplace")
        if self.on("fragmented-replies"):
            self.frame(TEXT, payload[:9], final=False)
            self.frame(PING, b"mid")
            self.frame(MORE, payload[9:], final=False)
            self.frame(MORE, b"")
        elif self.on("length-in-characters"):
            self.frame(TEXT, payload, size=len(text))
        else:
            self.frame(TEXT, payload)

    def close(self, code):
        self.frame(CLOSE, struct.pack("!H", code))
        self.writer.close()

    async def read_frame(self):
        first, second = await self.reader.readexactly(2)
        final, opcode, size = bool(first & 0x80), first & 15, second & 127
        if first & 0x70 or not second & 0x80 or opcode not in (0, 1, 2, 8, 9, 10):
            raise ProtocolError
        if opcode >= CLOSE and (size > 125 or not final):
            raise ProtocolError
        if size == 126:
            width = "!h" if self.on("signed-length") else "!H"
            (size,) = struct.unpack(width, await self.reader.readexactly(2))
        elif size == 127:
            (size,) = struct.unpack("!Q", await self.reader.readexactly(8))
        if size < 0 or size + len(self.parts) > LONGEST:
            raise ProtocolError(1009)
        mask = (await self.reader.readexactly(4) * (size // 4 + 1))[:size]
        data = await self.reader.readexactly(size)
        return final, opcode, (int.from_bytes(data) ^ int.from_bytes(mask)).to_bytes(size)

    async def receive(self):
        """The next text message, or None after a close frame."""
        kind = None
        while True:
            final, opcode, data = await self.read_frame()
            self.heard()
            if opcode == CLOSE:
                self.close(1000)
                return None
            if opcode == PING:
                if (
                    self.on("ping-payload-as-text")
                    and data.decode(errors="ignore").encode() != data
                ):
                    raise ProtocolError(1007)
                self.frame(PONG, data)
            if opcode == PONG and self.on("pong-resets-assembly"):
                kind = None
                self.parts.clear()
            if opcode in (PING, PONG):
                continue
            if (opcode == MORE) == (kind is None):
                raise ProtocolError
            if not data and not final and self.on("empty-fragment-skipped"):
                continue
            kind = kind or opcode
            self.parts += data
            if not final:
                continue
            whole = bytes(self.parts)
            self.parts.clear()
            if kind == TEXT:
                try:
                    return whole.decode()
                except UnicodeDecodeError:
                    raise ProtocolError(1007) from None
            kind = None
