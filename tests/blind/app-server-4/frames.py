"""RFC 6455 frames and RFC 7692 decompression, for one connection."""

import struct
import zlib

from rpc import Session
from switches import on

MORE, TEXT, BINARY, CLOSE, PING, PONG = 0, 1, 2, 8, 9, 10
MAX_MESSAGE = 70_000 if on("least-limits") else 1 << 22


class FrameError(Exception):
    """Its argument is the close code."""


def frame(opcode, payload, final=True):
    first, size = opcode | (0x80 if final else 0), len(payload)
    if size < 126:
        return bytes([first, size]) + payload
    if size < 65536 or (on("length-65536-wraps") and size == 65536):
        return struct.pack("!BBH", first, 126, size & 0xFFFF) + payload
    return struct.pack("!BBQ", first, 127, size) + payload


def unmask(key, data):
    size = len(data)
    pad = (key * (size // 4 + 1))[:size]
    return (int.from_bytes(data, "big") ^ int.from_bytes(pad, "big")).to_bytes(size, "big")


class Socket:
    def __init__(self, transport, scheduler, deflate):
        self.transport = transport
        self.session = Session(self, scheduler)
        self.inflater = zlib.decompressobj(-15) if deflate else None
        self.buffer = bytearray()
        self.message = bytearray()
        self.kind = None
        self.compressed = False
        self.failed = False

    def write(self, data):
        if not self.transport.is_closing():
            self.transport.write(data)

    def send(self, text):
        data = text.encode()
        if on("chatty"):
            cut = len(data) // 2
            self.write(
                frame(TEXT, data[:cut], False) + frame(PING, b"hi") + frame(MORE, data[cut:])
            )
        else:
            self.write(frame(TEXT, data))

    def close(self, code):
        if not on("no-deflate"):
            self.write(frame(CLOSE, struct.pack("!H", code)))
        self.transport.close()
        self.ended()

    def ended(self):
        self.session.scheduler.forget(self.session)

    def feed(self, data):
        self.buffer += data
        try:
            while not self.transport.is_closing() and (parsed := self.next_frame()):
                self.take(*parsed)
        except FrameError as error:
            self.failed = True
            self.close(error.args[0])

    def next_frame(self):
        buffer = self.buffer
        if len(buffer) < 2:
            return None
        if not buffer[1] & 0x80:
            raise FrameError(1002)
        first, size, at = buffer[0], buffer[1] & 0x7F, 2
        if size >= 126:
            at = 4 if size == 126 else 10
            if len(buffer) < at:
                if on("long-length-assumed-whole"):
                    raise FrameError(1002)
                return None
            size = int.from_bytes(buffer[2:at], "big")
        if size > MAX_MESSAGE + 1024:
            raise FrameError(1009)
        end = at + 4 + size
        if len(buffer) < end:
            return None
        payload = unmask(bytes(buffer[at : at + 4]), buffer[at + 4 : end])
        del buffer[:end]
        return first, payload

    def take(self, first, payload):
        final, deflated, opcode = bool(first & 0x80), bool(first & 0x40), first & 0x0F
        starts = opcode in (TEXT, BINARY)
        if first & 0x30 or (deflated and not (starts and self.inflater)):
            raise FrameError(1002)
        if starts or (on("control-clears-compressed") and opcode != MORE):
            self.compressed = deflated
        if opcode in (CLOSE, PING, PONG):
            if not final or len(payload) > 125:
                raise FrameError(1002)
            if opcode == CLOSE:
                self.close(1000)
            elif opcode == PING:
                self.write(frame(PONG, payload))
            return
        midway = bool(self.message) if on("empty-first-fragment-lost") else self.kind is not None
        if not (starts or opcode == MORE) or starts == midway:
            raise FrameError(1002)
        if starts:
            self.kind = opcode
        self.message += payload
        if len(self.message) > MAX_MESSAGE + 1024:
            raise FrameError(1009)
        if final:
            data, kind = bytes(self.message), self.kind
            self.message.clear()
            self.kind = None
            self.deliver(kind, data)

    def deliver(self, kind, data):
        try:
            if self.compressed:
                data = self.inflater.decompress(data + b"\0\0\xff\xff", MAX_MESSAGE + 1)
                if self.inflater.eof:
                    self.inflater = zlib.decompressobj(-15)
            elif self.inflater and on("plain-message-resets-window"):
                self.inflater = zlib.decompressobj(-15)
            if len(data) > MAX_MESSAGE:
                raise FrameError(1009)
            text = data.decode() if kind == TEXT else None
        except (zlib.error, UnicodeDecodeError):
            raise FrameError(1007) from None
        if text is not None:
            self.session.receive(text)
