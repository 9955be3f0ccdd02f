# ruff: noqa: C901
"""WebSocket frames, for a server. It reads compressed messages and writes plain ones."""

import zlib

MAX_MESSAGE = 1 << 20
MORE, TEXT, BINARY, CLOSE, PING, PONG = 0, 1, 2, 8, 9, 10


class BrokenFrame(Exception):
    def __init__(self, code):
        super().__init__(code)
        self.code = code


class Channel:
    def __init__(self, reader, writer, deflate, switch):
        self.reader, self.writer, self.switch = reader, writer, switch
        self.inflater = zlib.decompressobj(-15) if deflate else None
        self.size = 0
        self.closed = False

    def write(self, opcode, payload, final=True):
        if self.closed or self.writer.is_closing():
            return
        size = len(payload)
        if size < 126:
            length = bytes([size])
        elif size < 1 << 16 or (size == 1 << 16 and self.switch == "length-boundary"):
            length = b"\x7e" + (size & 0xFFFF).to_bytes(2)
        else:
            length = b"\x7f" + size.to_bytes(8)
        self.writer.write(bytes([final << 7 | opcode]) + length + payload)

    def send(self, text):
        data = text.encode()
        if self.switch == "fragmented-replies":
            self.write(TEXT, data[:7], final=False)
            self.write(PING, b"mid")
            self.write(MORE, data[7:])
        else:
            self.write(TEXT, data)

    def close(self, code):
        self.write(CLOSE, code.to_bytes(2))
        self.closed = True

    async def frame(self):
        first, second = await self.reader.readexactly(2)
        final, packed, opcode, size = first & 0x80, first & 0x40, first & 15, second & 127
        if first & 0x30 or not second & 0x80:
            raise BrokenFrame(1002)
        if opcode not in (MORE, TEXT, BINARY, CLOSE, PING, PONG):
            raise BrokenFrame(1002)
        if packed and (not self.inflater or opcode not in (TEXT, BINARY)):
            raise BrokenFrame(1002)
        if opcode >= CLOSE and (not final or size > 125):
            raise BrokenFrame(1002)
        if size > 125:
            size = int.from_bytes(await self.reader.readexactly(2 if size == 126 else 8))
        if opcode < CLOSE:
            self.size += size
            if self.size > MAX_MESSAGE:
                raise BrokenFrame(1009)
        data = await self.reader.readexactly(4 + size)
        mask = (data[:4] * (size // 4 + 1))[:size]
        payload = (int.from_bytes(data[4:]) ^ int.from_bytes(mask)).to_bytes(size)
        return final, packed, opcode, payload

    def inflate(self, data):
        if self.inflater.eof or self.switch == "inflater-per-message":
            self.inflater = zlib.decompressobj(-15)
        try:
            data = self.inflater.decompress(data + b"\x00\x00\xff\xff", MAX_MESSAGE + 1)
        except zlib.error:
            raise BrokenFrame(1007) from None
        if len(data) > MAX_MESSAGE:
            raise BrokenFrame(1009)
        return data

    async def receive(self):
        """The next text message, or None once the peer has closed."""
        kind, compressed, parts = None, False, []
        while True:
            final, packed, opcode, payload = await self.frame()
            if opcode == CLOSE:
                self.close(1000)
                return None
            if opcode == PING:
                self.write(PONG, payload)
            if opcode > CLOSE:
                continue
            if self.switch == "empty-frame-skipped" and not payload:
                continue
            if (opcode == MORE) != (kind is not None):
                raise BrokenFrame(1002)
            if opcode != MORE or self.switch == "compressed-bit-of-last-frame":
                compressed = packed
            kind = kind or opcode
            parts.append(payload)
            if not final:
                continue
            if self.switch != "size-never-reset":
                self.size = 0
            data = b"".join(parts)
            if compressed:
                data = self.inflate(data)
            if kind == BINARY:
                kind, parts = None, []
                continue
            try:
                return data.decode()
            except UnicodeDecodeError:
                raise BrokenFrame(1007) from None
