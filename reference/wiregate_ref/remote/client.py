"""The connection and its generations. It connects only when it is told to."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

from wiregate_ref.remote import rpc
from wiregate_ref.remote.channel import Channel
from wiregate_ref.remote.failures import Failure
from wiregate_ref.remote.profiles import Profile
from wiregate_ref.remote.services import Services
from wiregate_ref.remote.startup import Account, Startup

State = Literal["disconnected", "connecting", "ready", "degraded"]


@dataclass(frozen=True)
class Local:
    command: tuple[str, ...]


Target = Profile | Local


@dataclass(frozen=True)
class Status:
    state: State = "disconnected"
    generation: int = 0
    kind: Literal["remote", "local"] | None = None
    name: str | None = None
    fingerprint: str | None = None
    pid: int | None = None
    account: Account | None = None
    failure: str | None = None


@dataclass(eq=False)
class _Generation:
    intended: Status  # What each of its statuses has in common.
    attempt: asyncio.Task[None] | None = None
    channel: Channel | None = None


def _intended(target: Target, number: int) -> Status:
    if isinstance(target, Local):
        return Status(generation=number, kind="local")
    name, fingerprint = target.name, target.fingerprint
    return Status(generation=number, kind="remote", name=name, fingerprint=fingerprint)


class Client:
    def __init__(
        self, services: Services, on_status: Callable[[Status], None] = lambda _status: None
    ) -> None:
        self._services, self._on_status = services, on_status
        self.status = Status()
        self.target: Target | None = None  # As it was when last applied.
        self._live: _Generation | None = None

    async def connect(self, target: Target) -> None:
        """Retire the current generation and start the next. Raises Failure."""
        if isinstance(target, Profile) and not target.has_roots:
            raise Failure("roots")
        self._retire()
        self.target = target
        generation = self._live = _Generation(_intended(target, self.status.generation + 1))
        self._publish(generation, state="connecting")
        generation.attempt = asyncio.create_task(self._start(generation, target))
        try:
            await generation.attempt
        except Failure as failure:
            self._services.log(f"connect failed: {failure}")
            self._end(generation, "degraded", failure.reason)
            raise
        except asyncio.CancelledError:
            self._end(generation, "disconnected", "cancelled")
            caller = asyncio.current_task()
            if caller and caller.cancelling():
                raise
            raise Failure("cancelled") from None

    async def request(self, method: str, params: Any = None, timeout_ms: int = 60_000) -> rpc.Reply:
        """The server's result or error. Raises Failure if there is neither."""
        if not (self._live and self._live.channel and self.status.state == "ready"):
            raise Failure("closed")
        return await self._live.channel.call(method, params, timeout_ms)

    def disconnect(self) -> None:
        """Close the socket, or end the process that it owns. A remote server is told nothing."""
        self._retire()
        if self.target and self.status.state != "disconnected":
            self.status = _intended(self.target, self.status.generation)
            self._on_status(self.status)

    async def _start(self, generation: _Generation, target: Target) -> None:
        startup = Startup(self._services)
        if isinstance(target, Local):
            channel = await startup.open_local(target.command)
        else:
            channel = await startup.open_remote(target.url, target.token_file)
        generation.channel = channel
        await startup.initialize(channel)
        account = await startup.read_account(channel)
        if channel.closed:
            raise Failure("account-read")
        channel.on_lost = lambda category: self._end(generation, "degraded", category)
        if isinstance(target, Profile):
            channel.watch()
        self._publish(generation, state="ready", account=account, pid=channel.transport.pid)

    def _end(self, generation: _Generation, state: State, failure: str) -> None:
        self._publish(generation, state=state, failure=failure)
        if generation is self._live:
            self._retire()

    def _retire(self) -> None:
        retired, self._live = self._live, None
        if retired and retired.attempt:
            retired.attempt.cancel()
        if retired and retired.channel:
            retired.channel.close()

    def _publish(self, generation: _Generation, **changes: Any) -> None:
        if generation is not self._live:
            return
        self.status = replace(generation.intended, **changes)
        self._on_status(self.status)
