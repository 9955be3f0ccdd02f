"""The stage for an app server, with the runner as its client. It sends no mutation."""

import json
import secrets
from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote

import httpx
from wsproto.frame_protocol import FrameProtocol

from wiregate.areas.remote.monitors import Replies
from wiregate.engine.errors import CannotRun, Unsupported, Violation
from wiregate.engine.link import JsonObject
from wiregate.engine.schemas import schema_problem
from wiregate.live.confinement import TELLING_LENGTH
from wiregate.live.dialer import Upgrade
from wiregate.live.manners import json_text
from wiregate.live.monitors import Monitor
from wiregate.live.rpc import RpcEnd
from wiregate.live.scene import Scene, blaming
from wiregate.live.trace import Entry
from wiregate.live.websocket import WebSocket
from wiregate_ref.retry import MAX_SENDS, backoff_ms, classify_reply

INITIALIZE = {"clientInfo": {"name": "wiregate", "version": "1"}}
ACCOUNT_READ = ("account/read", {"refreshToken": False})
REPLIES = "app-server.replies"


class Conversation(RpcEnd):
    """The monitors judge each reply's id and shape."""

    def __init__(self, scene: Scene, socket: WebSocket) -> None:
        super().__init__(socket, versioned=False, stray=REPLIES)
        self._scene = scene

    async def ask(
        self, method: str, params: Any, request_id: Any = None, pieces: int = 1
    ) -> JsonObject:
        """The reply. An overload is retried, as a client would. No params are sent for None."""
        for number in range(1, MAX_SENDS + 1):
            request = self.request(method, params, request_id)
            if params is None:
                del request["params"]
            self.socket.send_text(json_text(request, self._scene.journal.manners), pieces)
            reply = await self.response(request)
            if classify_reply(reply) != "overloaded" or number == MAX_SENDS:
                break
            wait_ms = round(backoff_ms(number, 0.5))
            await self._scene.pass_time(wait_ms, 1)  # Its queue may drain on either clock.
            await self._scene.journal.wait(lambda: self.socket.closed, wait_ms / 1000)
        return reply

    def send_at_once(self, requests: list[JsonObject]) -> None:
        """Put them all in one write, so that the server cannot keep up by luck."""
        frames, texts = FrameProtocol(client=True, extensions=[]), [*map(json.dumps, requests)]
        self.socket.wire.sent(f"{len(requests)} requests at once")
        for text in texts:
            self.socket.wire.sent(text, "message", on=self.socket.upgrade, shown=False)
        self.socket.wire.write(b"".join(map(frames.send_data, texts)))

    async def at_once(self, requests: list[JsonObject]) -> list[JsonObject]:
        self.send_at_once(requests)
        return [await self.response(request) for request in requests]

    async def result(self, method: str, params: Any, schema: str | None = None, **how: Any) -> Any:
        reply = await self.ask(method, params, **how)
        if "result" not in reply:
            raise Violation(f"{method} gave an error", actual=json.dumps(reply.get("error")))
        if not isinstance(reply["result"], dict):
            raise Violation(f"the result of {method} is not an object")
        if schema and (problem := schema_problem(f"remote/{schema}", reply["result"])):
            raise Violation(f"the result of {method} has the wrong shape: {problem}")
        return reply["result"]

    async def works(self) -> None:
        await self.result(*ACCOUNT_READ)

    def stop_listening(self) -> None:
        self.socket.on_message = lambda _message: True
        self.socket.wire.far = "server (not judged)"

    def leave(self, how: str) -> None:
        """`close` or `reset`, without waiting for replies."""
        self.stop_listening()
        (self.socket.close if how == "close" else self.socket.wire.reset)()


class AppServerScene(Scene):
    needs_without_url = ("app-server.open",)
    token_shape = "a{}Z{}"  # Longer than a digest or a fixed buffer, and at home in any place.

    async def setup(self) -> None:
        self._conversations: list[Conversation] = []
        if server := self.context.server:
            if server.token is None:
                raise CannotRun("the app-server suite needs the server's token: add --token-file")
            self.url, self.token = server.url, server.token
        else:
            self.token = self.secret(self.token_shape.format(*map(secrets.token_hex, (20, 20))))
            self.url = (await self.open("app-server", "server", token=self.token)).opened["url"]
        if len(self.token) >= TELLING_LENGTH:  # A shorter one may be in any text by chance.
            self.confine(self.token, "the token", "app-server.no-echo", self._has_shown_it)

    def monitors(self) -> Sequence[Monitor]:
        return (Replies(),)

    def _has_shown_it(self, entry: Entry, _place: str) -> bool:
        """An answer may repeat its own request, and a log a token that was put in a wrong place."""
        if entry.kind in ("log", "reply"):
            right = ("authorization", f"Bearer {self.token}")
            asked = [each for each in self.journal.trace if each.kind == "request"]
        else:
            right, asked = None, [entry.on] if entry.on else []
        shown = " ".join(
            f"{unquote(each.target)} {[pair for pair in each.headers if pair != right]}"
            for each in asked
        )
        return self.token[:8] in shown or self.token[-8:] in shown

    @property
    def on_loopback(self) -> bool:
        return not self.context.server or self.context.server.loopback

    def require_loopback(self, what: str) -> None:
        if not self.on_loopback:
            raise Unsupported(f"{what} only on loopback; run this case on the server's machine")

    @property
    def path(self) -> str:
        return httpx.URL(self.url).path

    def http_url(self, path: str) -> str:
        url = httpx.URL(self.url)
        scheme = "https" if url.scheme in ("wss", "https") else "http"
        return str(url.copy_with(scheme=scheme, raw_path=path.encode()))

    async def connect(self, deflate: bool = False) -> Conversation:
        bearer = {"authorization": f"Bearer {self.token}"}
        upgrade = await self.dial.websocket(self.url, bearer, deflate=deflate)
        if upgrade.socket is None:
            raise Violation(
                f"the right token was answered with {upgrade.status}",
                "app-server.accepts-token",
                cause="The server may hold another token: Codex reads its file once, at start-up, "
                "and keeps a BOM. Try `wiregate probe`.",
            )
        self._conversations.append(Conversation(self, upgrade.socket))
        return self._conversations[-1]

    async def initialized(self) -> Conversation:
        conversation = await self.connect()
        with blaming("app-server.initialize"):
            await conversation.result("initialize", INITIALIZE)
        conversation.socket.send({"method": "initialized", "params": {}})
        return conversation

    async def fall_silent(self, *talks: Conversation) -> None:
        """For as long as a client does before it probes. Each of these is then served."""
        await self.pass_time(31_000, 1)
        for talk in talks:
            await talk.works()

    async def serves(self, upgrade: Upgrade) -> bool:
        """False also for a server that upgrades first, and then closes or refuses each call."""
        if upgrade.socket is None:
            return False
        socket = upgrade.socket
        socket.on_message = lambda message: isinstance(message, dict) and "method" in message
        replies = socket.messages.untaken
        for method, params in (("initialize", INITIALIZE), ACCOUNT_READ):
            socket.send({"id": method, "method": method, "params": params})
            await self.until(lambda: replies or socket.closed, "a refusal")
            if replies and classify_reply(replies.pop()) == "result":
                return True
        return False

    async def check_invariants(self) -> None:
        for conversation in self._conversations:
            if conversation.socket.wire.far == "server":  # Any other may be inside a frame.
                await conversation.socket.barrier()
            stray = conversation.socket.messages.untaken
            self.check(not stray, "a message came that answers no request", REPLIES)
