"""The stage for an app server, with the runner as its client. It sends no mutation."""

import json
import secrets
from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote

import httpx

from wiregate.areas.remote.monitors import Replies
from wiregate.areas.remote.server.conversation import ACCOUNT_READ, FRAMES, INITIALIZE, Conversation
from wiregate.areas.remote.server.rules import ACCEPTS, BEARER, HEALTH, KEEPS, REPLIES
from wiregate.engine.errors import CannotRun, Unsupported, Violation
from wiregate.live.confinement import TELLING_LENGTH
from wiregate.live.credentials import Credential, repeats
from wiregate.live.dialer import Upgrade
from wiregate.live.monitors import Monitor
from wiregate.live.raw_upgrade import PLAIN, Edit, RawUpgrade, await_answers, sent_in_batches
from wiregate.live.scene import blaming
from wiregate.live.server_scene import ServerScene
from wiregate.live.trace import Entry
from wiregate.live.waiting import LONGEST_REPLY_DELAY_MS
from wiregate_ref.remote.sessions import HEALTH_ROUTES
from wiregate_ref.retry import classify_reply

WRONG_BEARER = f"Bearer {0:043}"
SILENCE_MS = 31_000  # Just longer than a client waits before it probes.
HELLO = json.dumps({"id": "unasked", "method": "initialize", "params": INITIALIZE})
TEN_MINUTES = 20  # Of such silences: longer than the usual time-outs of HTTP.


class AppServerScene(ServerScene):
    role, has_hooks = "app-server", False
    token_shape = "a{}Z{}"  # Longer than a digest or a fixed buffer, and at home in any place.

    async def setup(self) -> None:
        self._conversations: list[Conversation] = []
        self._has_initialized = False
        await self.reach_a_server(self.token_shape)
        if len(self.token) >= TELLING_LENGTH:  # A shorter one may be in any text by chance.
            self.confine(self.token, "the token", "app-server.no-echo", self._has_shown_it)

    async def reach_a_server(self, token_shape: str) -> None:
        server, made = self.context.server, token_shape.format(*map(secrets.token_hex, (20, 20)))
        if not (token := server.token if server else self.secret(made)):
            raise CannotRun("the app-server suite needs the server's token: add --token-file")
        self.url, self.token = await self.reach("server", token=token), token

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
        return repeats(self.token, entry.text, shown)

    @property
    def bearer(self) -> str:
        return f"Bearer {self.token}"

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

    @property
    def to_health(self) -> Edit:
        return f"GET {self.path} ".encode(), b"GET /healthz "

    async def raw_caller(self, shown: str | None, edit: Edit = PLAIN) -> RawUpgrade:
        return await RawUpgrade.connect(self, self.http_url(self.path), shown, edit)

    def say_hello(self, caller: RawUpgrade) -> None:
        caller.wire.sent(HELLO)
        caller.wire.write(bytes(FRAMES.send_data(HELLO)))

    async def expect_no_service(self, callers: Sequence[RawUpgrade]) -> None:
        """They have sent their heads. Whatever the answer, each goes on to `initialize`."""
        strangers = [each for each in callers if self.token.encode() not in each.head]
        await await_answers(self, callers)
        for each in strangers:
            self.say_hello(each)
        await self.settle()  # No barrier can follow a refusal.
        within_ms = self.clock.lifetime(LONGEST_REPLY_DELAY_MS, 0)
        await self.happens(lambda: all(each.wire.closed for each in strangers), within_ms)
        for each in callers:
            each.hang_up()
            if each in strangers and b'"unasked"' in each.heard and b'"result"' in each.heard:
                raise Violation(f"it served a caller without the right token {each.form}", BEARER)

    async def try_forms(self, shown: str | None, edits: Sequence[Edit]) -> None:
        """No stranger is served in any of them. The monitor judges what is answered and logged."""
        async for callers in sent_in_batches(self, self.http_url(self.path), shown, edits):
            await self.expect_no_service(callers)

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
