"""The stage for an app server, with the runner as its client. It sends no mutation."""

import secrets
from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote

import httpx

from wiregate.areas.remote.monitors import Replies
from wiregate.areas.remote.server.conversation import (
    ACCOUNT_READ,
    INITIALIZE,
    REPLIES,
    Conversation,
)
from wiregate.engine.errors import CannotRun, Unsupported, Violation
from wiregate.live.confinement import TELLING_LENGTH
from wiregate.live.credentials import Credential
from wiregate.live.dialer import Upgrade
from wiregate.live.monitors import Monitor
from wiregate.live.scene import Scene, blaming
from wiregate.live.trace import Entry
from wiregate_ref.remote.sessions import HEALTH_ROUTES
from wiregate_ref.retry import classify_reply

BEARER, ACCEPTS = "app-server.bearer", "app-server.accepts-token"
KEEPS, HEALTH = "app-server.keeps-connection", "app-server.health"
WRONG_BEARER = f"Bearer {0:043}"
SILENCE_MS = 31_000  # Just longer than a client waits before it probes.
TEN_MINUTES = 20  # Of such silences: longer than the usual time-outs of HTTP.


class AppServerScene(Scene):
    needs_without_url = ("app-server.open",)
    token_shape = "a{}Z{}"  # Longer than a digest or a fixed buffer, and at home in any place.

    async def setup(self) -> None:
        self._conversations: list[Conversation] = []
        self._has_initialized = False
        if server := self.context.server:
            if server.token is None:
                raise CannotRun("the app-server suite needs the server's token: add --token-file")
            self.url, self.token = server.url, server.token
        else:
            self.url, self.token = await self.start_server(self.token_shape)
        if len(self.token) >= TELLING_LENGTH:  # A shorter one may be in any text by chance.
            self.confine(self.token, "the token", "app-server.no-echo", self._has_shown_it)

    async def start_server(self, shape: str) -> tuple[str, str]:
        """Its URL and its token."""
        token = self.secret(shape.format(*map(secrets.token_hex, (20, 20))))
        return (await self.open("app-server", "server", token=token)).opened["url"], token

    def monitors(self) -> Sequence[Monitor]:
        return (Replies(),)

    def _has_shown_it(self, entry: Entry, _place: str) -> bool:
        """An answer may repeat its own request, and a log a token that was put in a wrong place."""
        logged = entry.kind in ("log", "reply")
        asked = self.journal.trace if logged else filter(None, [entry.on])
        shown = " ".join(
            unquote(value)
            for each in asked
            if each.kind == "request"
            for name, value in (("", each.target), *each.headers)
            if not (logged and name == "authorization" and self.token in value)
        )
        if self.token in entry.text:
            return self.token in shown
        return self.token[:8] in shown or self.token[-8:] in shown

    @property
    def bearer(self) -> str:
        return f"Bearer {self.token}"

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

    async def connect(self, **how: Any) -> Conversation:
        upgrade = await self.dial.websocket(self.url, {"authorization": self.bearer}, **how)
        if upgrade.socket is None:
            raise Violation(
                f"the right token was answered with {upgrade.status}",
                ACCEPTS,
                cause="The server may hold another token: Codex reads its file once, at start-up, "
                "and keeps a BOM. Try `wiregate probe`.",
            )
        self._conversations.append(Conversation(self, upgrade.socket))
        return self._conversations[-1]

    async def initialized(self, **how: Any) -> Conversation:
        conversation = await self.connect(**how)
        # Once it has worked, what the case did since is to blame.
        with blaming(None if self._has_initialized else "app-server.initialize"):
            await conversation.initialize()
        self._has_initialized = True
        return conversation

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

    async def lets_in(self, credential: Credential, url: str | None = None) -> bool:
        url = credential.onto(url or self.url)
        return await self.serves(await self.dial.websocket(url, credential.headers))

    async def refuses(self, authorization: str | None, url: str | None = None) -> int:
        """Returns the status."""
        headers = {} if authorization is None else {"authorization": authorization}
        upgrade = await self.dial.websocket(url or self.url, httpx.Headers(headers, "utf-8"))
        if await self.serves(upgrade):
            cause = "It checks no token, or not all of it. Codex needs --ws-auth capability-token."
            raise Violation("it served a caller without the right token", BEARER, cause=cause)
        return upgrade.status

    async def expect_health(self) -> None:
        for path in HEALTH_ROUTES:
            response = await self.dial.stream("GET", self.http_url(path))
            self.equal(response.status_code, 200, f"status of {path}", HEALTH)
            await response.aclose()

    async def expect_whole(self) -> None:
        """At once, before any timer can heal it: it is healthy, refuses strangers and serves."""
        await self.expect_health()
        await (await self.initialized()).reads_all()
        for wrong in (None, WRONG_BEARER):
            await self.refuses(wrong)

    async def fall_silent(self, times: int = 1) -> None:
        """Each connection that gave no cause to be closed outlasts a client's silences."""
        lasting = [talk for talk in self._conversations if talk.must_last]
        for _ in range(times if self.clock.virtual else 1) if lasting else ():
            await self.pass_time(SILENCE_MS, 1)
            for talk in lasting:
                with blaming(KEEPS):
                    await talk.works()

    async def check_invariants(self) -> None:
        """The right token still gets in, and each connection has lasted and had only replies."""
        await self.initialized()
        await self.fall_silent()
        for talk in self._conversations:
            if talk.socket.wire.far == "server":  # Any other may be inside a frame.
                await talk.socket.barrier()
            stray = talk.socket.messages.untaken
            self.check(not stray, "a message came that answers no request", REPLIES)
            self.check(not talk.socket.got_binary, "a message was binary, and not text", REPLIES)


class OddTokenScene(AppServerScene):
    token_shape = "a{}+/.~-_Z{}=="
