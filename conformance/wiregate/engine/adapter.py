"""Keeps an adapter running: the handshake, deadlines, restarts, and when to give up."""

import asyncio
from collections.abc import Awaitable, Callable

from wiregate.engine.errors import AdapterError, AdapterLost, CannotRun, Finding, NotRun
from wiregate.engine.link import JsonObject, Link, Reply, input_size
from wiregate.engine.target import Target

PROTOCOL = 1
MAX_RESTARTS_WITHOUT_A_REPLY = 20
SECONDS_PER_BYTE = 2e-7  # Extra time for a large input: 1 s for every 5 MB.


class Adapter(Target):
    """`timeout` is the deadline of one call. Starting may take three times as long, and so may
    all hangs together; after the first hang the deadline is a fifth."""

    def __init__(self, connect: Callable[[], Awaitable[Link]], timeout: float) -> None:
        self._connect = connect
        self._timeout = timeout
        self._link: Link | None = None
        self._restarting = asyncio.Lock()
        self._restarts_without_a_reply = 0
        self._seconds_hung = 0.0
        self._gave_up: str | None = None

    async def start(self) -> None:
        try:
            await self._greet(3 * self._timeout)
        except Finding as finding:
            raise CannotRun(finding.message) from None

    async def close(self) -> None:
        if self._link:
            await self._link.close()

    async def link(self) -> Link:
        if self._link is None or self._link.lost or self._restarting.locked():
            async with self._restarting:
                if self._link is None or self._link.lost:
                    await self._restart()
        assert self._link is not None
        return self._link

    async def call(self, op: str, params: JsonObject) -> Reply:
        seconds = self._deadline() + input_size(params) * SECONDS_PER_BYTE
        reply = await self._ask(await self.link(), op, params, seconds)
        self._restarts_without_a_reply = 0
        return reply

    async def check_alive(self, waited: float = 0) -> None:
        if self._link:
            await self._ask(self._link, "hello", {"protocol": PROTOCOL}, self._deadline(), waited)

    def _deadline(self) -> float:
        return self._timeout / 5 if self._seconds_hung else self._timeout

    async def _ask(
        self, link: Link, op: str, params: JsonObject, seconds: float, waited: float = 0
    ) -> Reply:
        def hung() -> None:
            if not link.lost and not reply.done():
                self._seconds_hung += seconds + waited
                link.lose(link.silence(op, seconds))

        reply = link.request(op, params)
        timer = asyncio.get_running_loop().call_later(seconds, hung)
        try:
            return await reply
        finally:
            timer.cancel()

    async def _restart(self) -> None:
        why = self._link.lost if self._link else ""
        self._restarts_without_a_reply += 1
        if self._seconds_hung >= 2.4 * self._timeout:
            self._gave_up = self._gave_up or f"the adapter keeps hanging ({why})"
        if self._restarts_without_a_reply > MAX_RESTARTS_WITHOUT_A_REPLY:
            self._gave_up = self._gave_up or f"the adapter keeps failing ({why})"
        if not self._gave_up:
            await self.close()
            try:
                return await self._greet(3 * self._timeout - self._seconds_hung)
            except (Finding, CannotRun) as error:
                self._gave_up = f"the adapter did not start again ({error})"
        raise NotRun(f"not run: {self._gave_up}")

    async def _greet(self, seconds: float) -> None:
        self._link = link = await self._connect()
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
            raise AdapterError(
                'the adapter must answer hello with {"id":1,"ok":{"protocol":1,"name":"...",'
                '"version":"...","ops":["canonicalize"]}}, listing its own ops'
            )
        self.name = str(hello.get("name", "adapter"))
        self.version = str(hello.get("version", ""))
        self.ops = frozenset(ops)
