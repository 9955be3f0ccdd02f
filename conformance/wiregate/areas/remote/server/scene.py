"""The stage for an app server, with the runner as its client. It sends no mutation."""

import asyncio
import json
from itertools import count
from typing import Any

import httpx
from wsproto.frame_protocol import FrameProtocol

from wiregate.engine.errors import CannotRun, Unsupported, Violation
from wiregate.engine.link import JsonObject
from wiregate.engine.schemas import schema_problem
from wiregate.live.dialer import Upgrade
from wiregate.live.scene import Scene
from wiregate.live.websocket import WebSocket
from wiregate_ref.retry import MAX_SENDS, backoff_ms, classify_reply

INITIALIZE = {"clientInfo": {"name": "wiregate", "version": "1"}}
ACCOUNT_READ = ("account/read", {"refreshToken": False})
REPLIES = "app-server.replies"


class Conversation:
    def __init__(self, socket: WebSocket) -> None:
        self.socket = socket
        self._ids = count(1)
        socket.on_message = lambda message: isinstance(message, dict) and "method" in message

    def request(self, method: str, params: Any, request_id: Any = None) -> JsonObject:
        request_id = next(self._ids) if request_id is None else request_id
        return {"id": request_id, "method": method, "params": params}

    async def ask(
        self, method: str, params: Any, request_id: Any = None, pieces: int = 1
    ) -> JsonObject:
        """The reply. Other clients may be loading a real server, so an overload is retried."""
        for number in range(1, MAX_SENDS + 1):
            request = self.request(method, params, request_id)
            self.socket.send_text(json.dumps(request), pieces)
            (reply,) = await self.replies([request])
            busy = classify_reply(reply) == "overloaded" and self.socket.wire.journal.context.server
            if not busy or number == MAX_SENDS:
                break
            await asyncio.sleep(backoff_ms(number, 0.5) / 1000)
        return reply

    async def at_once(self, requests: list[JsonObject]) -> list[JsonObject]:
        """Put them all in one write, so that the server cannot keep up by luck."""
        frames = FrameProtocol(client=True, extensions=[])
        self.socket.wire.sent(f"{len(requests)} requests at once")
        self.socket.wire.write(b"".join(frames.send_data(json.dumps(each)) for each in requests))
        return await self.replies(requests)

    async def replies(self, requests: list[JsonObject]) -> list[JsonObject]:
        inbox, journal = self.socket.messages, self.socket.wire.journal
        waiting, replies = {json.dumps(request["id"]) for request in requests}, []
        while waiting:
            expected = f"a reply to {requests[0]['method']} ({len(waiting)} unanswered)"
            await journal.until(lambda: inbox.untaken or self.socket.closed, expected)
            if not inbox.untaken:
                raise Violation(f"expected {expected}, but the server closed the connection")
            for reply in inbox.drain():
                key = json.dumps(reply.get("id")) if isinstance(reply, dict) else None
                if key not in waiting:
                    raise Violation("a message answers no request that is waiting", REPLIES)
                if classify_reply(reply) == "malformed":
                    raise Violation("a reply needs a result, or else a code and a message", REPLIES)
                waiting.remove(key)
                replies.append(reply)
        return replies

    async def result(self, method: str, params: Any, schema: str | None = None, **how: Any) -> Any:
        reply = await self.ask(method, params, **how)
        if "result" not in reply:
            raise Violation(f"{method} gave an error", actual=json.dumps(reply["error"]))
        if not isinstance(reply["result"], dict):
            raise Violation(f"the result of {method} is not an object")
        if schema and (problem := schema_problem(f"remote/{schema}", reply["result"])):
            raise Violation(f"the result of {method} has the wrong shape: {problem}")
        return reply["result"]

    async def works(self) -> None:
        await self.result(*ACCOUNT_READ)

    def leave(self, how: str) -> None:
        """`close` or `reset`, without waiting for replies."""
        self.socket.on_message = lambda _message: True
        (self.socket.close if how == "close" else self.socket.wire.reset)()


class AppServerScene(Scene):
    needs_without_url = ("app-server.open",)

    async def setup(self) -> None:
        self._conversations: list[Conversation] = []
        if server := self.context.server:
            if server.token is None:
                raise CannotRun("the app-server suite needs the server's token: add --token-file")
            self.url, self.token = server.url, server.token
        else:
            self.token = self.secret()
            self.url = (await self.open("app-server", "server", token=self.token)).opened["url"]

    def require_loopback(self, what: str) -> None:
        if self.context.server and not self.context.server.loopback:
            raise Unsupported(f"{what} only on loopback; run this case on the server's machine")

    def http_url(self, path: str) -> str:
        url = httpx.URL(self.url)
        scheme = "https" if url.scheme in ("wss", "https") else "http"
        return str(url.copy_with(scheme=scheme, raw_path=path.encode()))

    async def connect(self) -> Conversation:
        upgrade = await self.dial.websocket(self.url, {"authorization": f"Bearer {self.token}"})
        if upgrade.socket is None:
            raise Violation(
                f"the right token was answered with {upgrade.status}",
                "app-server.accepts-token",
                cause="The server may hold another token: Codex reads its file once, at start-up, "
                "and keeps a BOM. Try `wiregate probe`.",
            )
        self._conversations.append(Conversation(upgrade.socket))
        return self._conversations[-1]

    async def initialized(self) -> Conversation:
        conversation = await self.connect()
        try:
            await conversation.result("initialize", INITIALIZE)
        except Violation as violation:
            violation.rule = violation.rule or "app-server.initialize"
            raise
        conversation.socket.send({"method": "initialized", "params": {}})
        return conversation

    async def serves(self, upgrade: Upgrade) -> bool:
        """False also for a server that upgrades first, and then closes or refuses each call."""
        if upgrade.socket is None:
            return False
        socket = upgrade.socket
        talk, replies = Conversation(socket), socket.messages.untaken
        for method, params in (("initialize", INITIALIZE), ACCOUNT_READ):
            socket.send(talk.request(method, params))
            await self.until(lambda: replies or socket.closed, "a refusal")
            if replies and classify_reply(replies.pop()) == "result":
                return True
        return False

    async def check_invariants(self) -> None:
        for conversation in self._conversations:
            await conversation.socket.barrier()
            self.check(not conversation.socket.messages.untaken, "a reply too many came", REPLIES)
