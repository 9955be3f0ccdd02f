"""One attempt to connect: its stages, in order, under one budget."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Literal

from wiregate_ref.clock import deadline
from wiregate_ref.endpoint import Endpoint, check_endpoint
from wiregate_ref.refusal import Refusal
from wiregate_ref.remote.channel import Channel
from wiregate_ref.remote.failures import Failure
from wiregate_ref.remote.services import Services
from wiregate_ref.remote.transports import open_websocket, spawn

BUDGET_MS = 45_000
CAPS_MS = {
    "dns": BUDGET_MS,
    "token": 5_000,
    "connect": 15_000,
    "initialize": 15_000,
    "account": 15_000,
}
CLIENT_INFO = {"name": "wiregate", "version": "1"}

Account = Literal["signed-in", "signed-out", "unavailable"]


def _endpoint(url: str) -> Endpoint:
    try:
        return check_endpoint(url)
    except Refusal as refusal:
        raise Failure("endpoint", str(refusal)) from None


class Startup:
    """Each step raises Failure. Whoever gets a channel from it must close that channel."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._ends_ms = services.clock.monotonic_ms() + BUDGET_MS

    def _left_ms(self) -> int:
        return self._ends_ms - self._services.clock.monotonic_ms()

    def _begin(self, stage: str) -> int:
        """Returns the time that the stage may take."""
        self._services.on_stage(stage)
        return min(CAPS_MS[stage], self._left_ms())

    @asynccontextmanager
    async def _stage(self, stage: str) -> AsyncIterator[None]:
        try:
            async with deadline(self._services.clock, self._begin(stage)):
                yield
        except TimeoutError:
            raise Failure("timeout") from None

    async def open_remote(self, url: str, token_file: str) -> Channel:
        services = self._services
        services.on_stage("policy")
        endpoint = _endpoint(url)
        async with self._stage("dns"):
            route = await services.network.route(endpoint)
        token = await self._read_token(token_file)
        release = services.redactor.lease(token)
        try:
            async with self._stage("connect"):
                transport = await open_websocket(services.network, route, token, services.on_stage)
        except BaseException:
            release()
            raise
        channel = Channel(transport, services)
        channel.reader.add_done_callback(lambda _: release())
        return channel

    async def _read_token(self, path: str) -> str:
        async with self._stage("token"):
            try:
                return await self._services.read_token(path)
            except Refusal as refusal:
                raise Failure(f"token-{refusal.reason}", str(refusal)) from None

    async def open_local(self, command: Sequence[str]) -> Channel:
        return Channel(await spawn(command), self._services)

    async def initialize(self, channel: Channel) -> None:
        params = {"clientInfo": CLIENT_INFO}
        try:
            reply = await channel.call("initialize", params, self._begin("initialize"))
        except Failure as failure:
            category = "timeout" if failure.reason == "timeout" else "initialize"
            raise Failure(category, str(failure)) from None
        if reply.kind != "result":
            self._services.log(f"initialize failed: {reply.value['message']}")
            raise Failure("initialize", f"it answered with error {reply.value['code']}")
        await channel.notify("initialized", {})

    async def read_account(self, channel: Channel) -> Account:
        params = {"refreshToken": False}
        try:
            reply = await channel.call("account/read", params, self._begin("account"))
        except Failure:
            if channel.closed:
                raise Failure("account-read") from None
            if self._left_ms() <= 0:
                raise Failure("timeout") from None
            return "unavailable"
        if reply.kind != "result":
            self._services.log(f"account/read failed: {reply.value['message']}")
        if reply.kind != "result" or not isinstance(reply.value, dict):
            return "unavailable"
        return "signed-out" if reply.value.get("account") is None else "signed-in"
