"""One open transport: its calls, their retries, and its watchdog."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from wiregate_ref.clock import deadline, sleep
from wiregate_ref.remote import rpc
from wiregate_ref.remote.failures import Failure
from wiregate_ref.remote.services import Services
from wiregate_ref.remote.transports import Transport
from wiregate_ref.remote.watchdog import PROBE_METHOD, PROBE_MS, PROBE_PARAMS, Watchdog
from wiregate_ref.retry import MAX_SENDS, backoff_ms, is_eligible
from wiregate_ref.wire.rpc import METHOD_NOT_FOUND, Calls

KEEP_ALIVE_MS = 30_000


class Channel:
    """A call lives and dies on the channel it was made on, so it cannot reach a newer one."""

    def __init__(self, transport: Transport, services: Services) -> None:
        self.transport, self._services, self._clock = transport, services, services.clock
        self.on_lost: Callable[[str], None] = lambda _category: None
        self._calls = Calls[asyncio.Future[rpc.Reply | None]]()
        self._closed = asyncio.Event()
        self._watchdog = Watchdog(self._clock.monotonic_ms())
        self._tasks: set[asyncio.Task[None]] = set()
        # It outlives `close`, to log the peer's last words.
        self.reader = asyncio.create_task(self._read())

    @property
    def closed(self) -> bool:
        return self._closed.is_set()

    async def call(self, method: str, params: Any, timeout_ms: int) -> rpc.Reply:
        """The result or the error, unchanged. Only the allowlist decides what is sent again."""
        eligible = is_eligible(method, params, self._services.retry_binding)
        return await self._call(method, params, timeout_ms, MAX_SENDS if eligible else 1)

    async def notify(self, method: str, params: Any) -> None:
        await self.transport.send(rpc.encode(rpc.Notification(method, params)))

    def watch(self) -> None:
        self._watchdog = Watchdog(self._clock.monotonic_ms())
        self._spawn(self._watch())
        self._spawn(self._keep_alive())

    def close(self) -> None:
        self._closed.set()
        self.transport.abort()
        for task in self._tasks:
            task.cancel()
        for waiting in self._calls.waiting.values():
            if not waiting.done():
                waiting.set_result(None)

    async def _call(self, method: str, params: Any, timeout_ms: int, sends: int) -> rpc.Reply:
        ends_ms = self._clock.monotonic_ms() + timeout_ms
        try:
            async with deadline(self._clock, timeout_ms):
                reply = await self._exchange(method, params)
                for retry_number in range(1, sends):
                    if reply.kind != "overloaded":
                        break
                    wait_ms = backoff_ms(retry_number, self._services.jitter())
                    if self._clock.monotonic_ms() + wait_ms >= ends_ms:
                        break
                    await self._pause(wait_ms)
                    reply = await self._exchange(method, params)
        except TimeoutError:
            raise Failure("timeout") from None
        if reply.kind == "malformed":
            raise Failure("malformed")
        return reply

    async def _exchange(self, method: str, params: Any) -> rpc.Reply:
        if self.closed:
            raise Failure("closed")
        waiting = asyncio.Future[rpc.Reply | None]()
        request = self._calls.begin(method, params, waiting)
        try:
            await self.transport.send(rpc.encode(request))
            reply = await waiting
        finally:
            self._calls.end(request.id)
        if reply is None:
            raise Failure("closed")
        return reply

    async def _pause(self, wait_ms: int) -> None:
        with suppress(TimeoutError):
            async with deadline(self._clock, wait_ms):
                await self._closed.wait()

    async def _read(self) -> None:
        try:
            while True:
                await self._handle(rpc.parse_message(await self.transport.receive()))
        except EOFError as end:
            self._services.log(f"connection closed: {str(end) or 'no reason given'}")
        self._lose("closed")

    async def _handle(self, message: rpc.Message | None) -> None:
        if message is None:
            return self._services.log("skipped a message that is not JSON-RPC")
        if not (isinstance(message, rpc.Reply) and message.kind == "malformed"):
            self._watchdog.heard(self._clock.monotonic_ms())
        if isinstance(message, rpc.Request):
            refusal = rpc.error_reply(message.id, METHOD_NOT_FOUND, "Method not found")
            await self.transport.send(rpc.encode(refusal))
        elif isinstance(message, rpc.Reply):
            waiting = self._calls.waiting.get(message.id)
            if waiting and not waiting.done():
                waiting.set_result(message)
        return None

    def _lose(self, category: str) -> None:
        self.close()
        self.on_lost(category)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _watch(self) -> None:
        while (action := self._watchdog.check(self._clock.monotonic_ms())) != "close":
            if action == "probe":
                self._spawn(self._probe())
            await sleep(self._clock, self._watchdog.due_ms - self._clock.monotonic_ms())
        self._lose("peer-unresponsive")

    async def _probe(self) -> None:
        # Its outcome does not matter: the watchdog hears of any reply as it hears of all traffic.
        with suppress(Failure):
            await self._call(PROBE_METHOD, PROBE_PARAMS, PROBE_MS, sends=1)

    async def _keep_alive(self) -> None:
        while True:
            await sleep(self._clock, KEEP_ALIVE_MS)
            await self.transport.keep_alive()
