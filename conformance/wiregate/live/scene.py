"""The stage of one live case: its peers, its instances in the adapter, its clock and its record."""

import asyncio
import secrets
import ssl
import tempfile
from collections.abc import AsyncIterator, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

from wiregate.engine.case import Context
from wiregate.engine.errors import CannotRun, Finding, Violation, as_finding
from wiregate.engine.patience import patiently
from wiregate.engine.secrets import spellings
from wiregate.live.clock import MAX_REAL_MS, SceneClock
from wiregate.live.dialer import Dialer
from wiregate.live.instance import Instance
from wiregate.live.journal import Journal
from wiregate.live.peer import Peer

T = TypeVar("T")


class Scene:
    """An area subclasses it with `setup` and with verbs in which its cases read like its rules."""

    needs: ClassVar[tuple[str, ...]] = ()  # Ops that every case on this scene needs.
    needs_without_url: ClassVar[tuple[str, ...]] = ()  # For a server: the op that starts one.

    def __init__(self, context: Context) -> None:
        self.context = context
        self.cleanup = AsyncExitStack()
        self.clock = SceneClock(virtual="clock.advance" in context.target.ops)
        self.journal = self.clock.journal = Journal(context, self.clock.elapsed_ms)
        self.until = self.journal.until
        self._instances: list[Instance] = []

    async def setup(self) -> None:
        pass

    async def check_invariants(self) -> None:
        """Runs after every case that has not failed, for rules that hold whatever happens."""

    @classmethod
    @asynccontextmanager
    async def staged(cls, context: Context) -> AsyncIterator[Self]:
        scene = cls(context)
        async with scene.cleanup:
            try:
                async with patiently(MAX_REAL_MS / 1000 + 4 * context.patience):
                    await scene.setup()
                    yield scene
                    await scene.check_invariants()
                if scene.journal.failure:
                    raise scene.journal.failure
                await scene._close_instances()
            except Exception as error:
                late = isinstance(error, TimeoutError)
                finding = (
                    Violation("the case never ended", timed_out=True) if late else as_finding(error)
                )
                scene.journal.attach_to(finding)
                with suppress(Finding):
                    await scene._close_instances()
                raise finding from None

    async def _close_instances(self) -> None:
        while self._instances:
            await self.close(self._instances[-1])

    async def open(self, role: str, label: str = "client", /, **params: Any) -> Instance:
        """A new instance in the adapter, on this scene's clock."""
        instance = Instance(self.journal, await self.context.target.link(), role, label)
        self._instances.append(instance)
        if self.needs_without_url:
            self.journal.servers.add(label)
        await instance.open({"now_ms": self.clock.now_ms(), **params})
        self.clock.instances.append(instance)
        return instance

    async def close(self, instance: Instance) -> None:
        """End an instance early, as when the product quits."""
        for instances in (self._instances, self.clock.instances):
            if instance in instances:
                instances.remove(instance)
        await instance.close()

    def new_peer(
        self, name: str, tls: ssl.SSLContext | None = None, caller: str = "client"
    ) -> Peer:
        """A peer that is not listening yet."""
        peer = Peer(self.journal, self.clock.now_ms, name, caller, tls)
        self.cleanup.push_async_callback(peer.close)
        return peer

    async def peer(
        self, name: str, tls: ssl.SSLContext | None = None, caller: str = "client"
    ) -> Peer:
        """A peer on a free port of 127.0.0.1."""
        peer = self.new_peer(name, tls, caller)
        await peer.listen()
        return peer

    @cached_property
    def dial(self) -> Dialer:
        return Dialer(self.journal, self.cleanup)

    @cached_property
    def folder(self) -> Path:
        """An empty directory that is removed with the scene."""
        try:
            directory = tempfile.TemporaryDirectory(prefix="wg-", ignore_cleanup_errors=True)
        except OSError as error:
            raise CannotRun(f"cannot make a temporary folder: {error.strerror}") from None
        return Path(self.cleanup.enter_context(directory)).resolve()

    def background(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = self.journal.background(work)
        self.cleanup.callback(task.cancel)
        return task

    def binding(self, name: str, kind: type[T]) -> T:
        return self.context.bindings.get(name, kind)

    def secret(self, value: str | None = None) -> str:
        """Keep a value out of the report. With none given, make a token."""
        return self.journal.secrets.add(secrets.token_urlsafe(32) if value is None else value)

    def check(self, holds: object, otherwise: str, rule: str | None = None) -> None:
        if not holds:
            raise Violation(otherwise, rule)

    def equal(self, actual: object, expected: object, what: str, rule: str | None = None) -> None:
        if actual != expected or isinstance(actual, bool) != isinstance(expected, bool):
            raise Violation(f"wrong {what}", rule, expected=repr(expected), actual=repr(actual))

    def absent(self, secret: str, text: str, where: str, rule: str | None = None) -> None:
        leaked = any(spelling in text for spelling in spellings(secret))
        self.check(not leaked, f"a secret is in {where}", rule)
