"""Two carriers of text messages: a WebSocket, and a child process's standard streams."""

import asyncio
import base64
import contextlib
import hashlib
import os
from urllib.parse import quote, unquote

from base import FailedError, on

GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
LARGEST = 1 << 26


class Socket:
    def __init__(self, pipe):
        self.pipe, self.open = pipe, False

    async def upgrade(self, target, token):
        key = base64.b64encode(os.urandom(16)).decode()
        path = unquote(target.path) if on("path-requoted") else target.path
        headers = {
            "Host": target.authority,
            "Upgrade": "websocket",
            "Connection": "Upgrade",
            "Sec-WebSocket-Key": key,
            "Sec-WebSocket-Version": "13",
            "Authorization": f"Bearer {token}",
        }
        path = quote(path, safe="/%:@!$&'()*+,;=")
        try:
            status, answer = await self.pipe.ask(f"GET {path}", headers)
            if status != 101 and on("refusal-body-awaited"):
                with contextlib.suppress(OSError, ValueError):
                    await self.pipe.take(int(answer.get("content-length", 0)))
        except OSError:
            raise FailedError("network") from None
        if status in (401, 403):
            raise FailedError("auth")
        proof = base64.b64encode(hashlib.sha1((key + GUID).encode()).digest()).decode()
        if status != 101 or answer.get("sec-websocket-accept") != proof:
            raise FailedError("upgrade")
        self.open = True

    def _frame(self, first, data):
        size, mask = len(data), os.urandom(4)
        if size < 126:
            length = bytes([128 | size])
        else:
            length = b"\xfe" + size.to_bytes(2) if size < 65536 else b"\xff" + size.to_bytes(8)
        masked = int.from_bytes(data) ^ int.from_bytes((mask * (size // 4 + 1))[:size])
        self.pipe.write(bytes([first]) + length + mask + masked.to_bytes(size))

    def send(self, text):
        data = text.encode()
        if on("sends-in-fragments"):
            self._frame(0x01, data[:16])
            self._frame(0x80, data[16:])
        else:
            self._frame(0x81, data)

    async def receive(self):
        message, is_text = b"", False
        while True:
            first, second = await self.pipe.take(2)
            opcode, size = first & 15, second & 127
            if size > 125:
                size = int.from_bytes(await self.pipe.take(2 if size == 126 else 8))
            if first & 0x70 or second & 128 or size + len(message) > LARGEST:
                raise ConnectionError
            data = await self.pipe.take(size)
            if opcode in (9, 10):
                if opcode == 9:
                    self._frame(0x8A, data)
                if on("ping-drops-fragments"):
                    message = b""
                continue
            if opcode > 2:
                raise ConnectionError
            if opcode:
                message, is_text = b"", opcode == 1
            message += data
            if first & 128 and is_text:
                return message

    def close(self):
        if self.open:
            self.open = False
            self._frame(0x88, (1000).to_bytes(2))
        self.pipe.close()


class Child:
    def __init__(self, process):
        self.process = process

    @classmethod
    async def start(cls, command):
        pipe, nowhere = asyncio.subprocess.PIPE, asyncio.subprocess.DEVNULL
        try:
            process = await asyncio.create_subprocess_exec(
                *command, stdin=pipe, stdout=pipe, stderr=nowhere, limit=LARGEST
            )
        except OSError:
            raise FailedError("network") from None
        return cls(process)

    def send(self, text):
        self.process.stdin.write(text.encode() + b"\n")

    async def receive(self):
        if line := await self.process.stdout.readline():
            return line
        raise ConnectionError

    def close(self):
        self.process.stdin.close()
        with contextlib.suppress(ProcessLookupError):
            self.process.kill()
