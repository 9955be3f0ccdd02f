"""Keeps an adapter running: the handshake, deadlines, restarts, and when to give up."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from wiregate.engine.errors import AdapterError, AdapterLost, CannotRun, Finding, NotRun
from wiregate.engine.link import JsonObject, Link, Reply, input_size
from wiregate.engine.patience import Countdown
from wiregate.engine.target import Target

PROTOCOL = 1
MAX_RESTARTS_WITHOUT_A_REPLY = 20
MAX_HANGS_IN_A_ROW = 3
MAX_HANGS = 10
MAX_EXTENSIONS = 5
SECONDS_PER_BYTE = 2e-7  # Extra time for a large input: 1 s for every 5 MB.


class Adapter(Target):
    """`timeout` is the deadline of one call. Starting may take three times as long."""

    def __init__(self, connect: Callable[[], Awaitable[Link]], timeout: float) -> None:
        self._connect = connect
        self._timeout = timeout
        self._link: Link | None = None
        self._restarting = asyncio.Lock()
        self._restarts_without_a_reply = 0
        self._hangs = self._hangs_in_a_row = 0
        self._gave_up: str | None = None

    async def start(self) -> None:
        try:
            await self._greet()
        except Finding as finding:
            raise CannotRun(finding.message) from None

    async def close(self) -> None:
        if self._link:
            self._link.loss_is_known = True
            await self._link.close()

    async def link(self) -> Link:
        if self._link is None or self._link.lost or self._restarting.locked():
            async with self._restarting:
                if self._link is None or self._link.lost:
                    await self._restart()
        assert self._link is not None
        return self._link

    async def call(self, op: str, params: JsonObject) -> Reply:
        seconds = self._timeout + input_size(params) * SECONDS_PER_BYTE
        reply = await self._ask(await self.link(), op, params, seconds)
        self._restarts_without_a_reply = self._hangs_in_a_row = 0
        return reply

    async def check_alive(self) -> None:
        if self._link:
            await self._ask(self._link, "hello", {"protocol": PROTOCOL}, self._timeout)

    async def catch_up(self) -> None:
        if (link := self._link) and not link.lost:
            with suppress(Finding):
                await self._ask(link, "hello", {"protocol": PROTOCOL}, 3 * self._timeout, False)

    def forgive_hangs(self) -> None:
        self._hangs = 0

    async def _ask(
        self, link: Link, op: str, params: JsonObject, seconds: float, for_a_case: bool = True
    ) -> Reply:
        countdown: Countdown

        def overdue(replies_before: int, extensions: int) -> None:
            nonlocal countdown
            if link.lost or reply.done():
                return
            if (replies := link.replies) > replies_before and extensions < MAX_EXTENSIONS:
                # It is answering other cases, so it is busy and not hung.
                countdown = Countdown(seconds, lambda: overdue(replies, extensions + 1))
                return
            self._hangs += 1
            self._hangs_in_a_row += 1
            link.lose(link.silence(op, seconds), timed_out=True)

        reply, replies = link.request(op, params), link.replies
        countdown = Countdown(seconds, lambda: overdue(replies, 0))
        try:
            return await reply
        except AdapterLost:
            link.loss_is_known |= for_a_case
            raise
        finally:
            countdown.cancel()

    async def _restart(self) -> None:
        why = self._link.lost if self._link else ""
        if self._link and not self._link.loss_is_known:
            # A silent restart would wipe its state, and with it any mistake that needs a past.
            self._link.loss_is_known = True
            raise AdapterLost(f"between two calls, {why}", blocks=True)
        self._restarts_without_a_reply += 1
        if self._hangs >= MAX_HANGS or self._hangs_in_a_row >= MAX_HANGS_IN_A_ROW:
            self._gave_up = self._gave_up or f"the adapter keeps hanging ({why})"
        if self._restarts_without_a_reply > MAX_RESTARTS_WITHOUT_A_REPLY:
            self._gave_up = self._gave_up or f"the adapter keeps failing ({why})"
        if not self._gave_up:
            await self.close()
            try:
                return await self._greet()
            except (Finding, CannotRun) as error:
                self._gave_up = f"the adapter did not start again ({error})"
        raise NotRun(f"not run: {self._gave_up}")

    async def _greet(self) -> None:
        self._link = link = await self._connect()
        seconds = 3 * self._timeout
        try:
            hello = (await self._ask(link, "hello", {"protocol": PROTOCOL}, seconds)).ok or {}
        except AdapterLost:
            raise
        except Finding:
            hello = {}
        ops = hello.get("ops")
        if not (
            hello.get("protocol") == PROTOCOL
            and isinstance(ops, list)
            and all(isinstance(op, str) for op in ops)
        ):
            link.lose("bad hello")
            link.loss_is_known = True
            raise AdapterError(
                'the adapter must answer hello with {"id":1,"ok":{"protocol":1,"name":"...",'
                '"version":"...","ops":["canonicalize"]}}, listing its own ops'
            )
        self.name = str(hello.get("name", "adapter"))
        self.version = str(hello.get("version", ""))
        self.ops = frozenset(ops) | self.routed
