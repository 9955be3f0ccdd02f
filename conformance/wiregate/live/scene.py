"""The stage of one live case: its peers, its instances in the adapter, its clock and its record."""

import asyncio
import json
import secrets
import ssl
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, nullcontext
from functools import cached_property, wraps
from pathlib import Path
from random import Random
from typing import Any, ClassVar, ParamSpec, Self, TypeVar

from wiregate.engine.case import Context
from wiregate.engine.errors import (
    AdapterError,
    AdapterLost,
    CannotRun,
    Finding,
    Violation,
    as_finding,
)
from wiregate.engine.link import JsonObject
from wiregate.engine.patience import patiently
from wiregate.engine.rules import highest_level
from wiregate.engine.schemas import op_problem
from wiregate.engine.secrets import spellings
from wiregate.live.clock import MAX_REAL_MS
from wiregate.live.confinement import Confinement, Destination
from wiregate.live.crashes import after_crashes
from wiregate.live.dialer import Dialer
from wiregate.live.environment import case_environment
from wiregate.live.instance import Instance
from wiregate.live.monitors import Monitor, judge, require
from wiregate.live.peer import Peer
from wiregate.live.timeline import attach_timeline
from wiregate.live.waiting import LATE_ACT_MS, Waiting

T = TypeVar("T")
P = ParamSpec("P")


@contextmanager
def blaming(rule: str | None) -> Iterator[None]:
    """What goes wrong in here breaks this rule, unless it names another."""
    try:
        yield
    except Violation as violation:
        violation.rule = violation.rule or rule
        raise


@contextmanager
def arranging() -> Iterator[None]:
    """What goes wrong in here, and names no rule, is an error: it shows nothing of the case's."""
    try:
        yield
    except Violation as violation:
        if violation.rule:
            raise
        error = AdapterError(f"the case could not be set up: {violation.message}")
        error.expected, error.actual = violation.expected, violation.actual
        error.timed_out = violation.timed_out
        raise error from None


def arranges(verb: Callable[P, Awaitable[T]]) -> Callable[P, Coroutine[Any, Any, T]]:
    """Marks a scene's verb as `arranging`."""

    @wraps(verb)
    async def arranged(*arguments: P.args, **options: P.kwargs) -> T:
        scene = next((each for each in arguments if isinstance(each, Scene)), None)
        with arranging(), scene.journal.folding() if scene else nullcontext():
            return await verb(*arguments, **options)

    return arranged


class Scene(Waiting):
    """An area subclasses it with `setup` and with verbs in which its cases read like its rules."""

    needs: ClassVar[tuple[str, ...]] = ()  # Ops that every case on this scene needs.
    needs_without_url: ClassVar[tuple[str, ...]] = ()  # For a server: the op that starts one.
    broken_by_a_crash: ClassVar[tuple[str, ...]] = ()  # Rules that forbid an uncaught exception.

    def __init__(self, context: Context, name: str = "") -> None:
        super().__init__(context)
        self.name = name
        self.cleanup = AsyncExitStack()
        self.confinement = Confinement()
        # With --process-per-case, variables for each instance that is opened from now on.
        self.environment: dict[str, str] = {}
        self._instances: list[Instance] = []
        self._findings: list[Finding] = []
        self._unpicked: dict[Sequence[Any], list[Any]] = {}

    async def setup(self) -> None:
        pass

    async def check_invariants(self) -> None:
        """Runs after every case that has not failed: its last control, and a look at storage."""

    def monitors(self) -> Sequence[Monitor]:
        """New ones, beside `confinement`. They judge the whole trace, however the case ended."""
        return ()

    @classmethod
    @asynccontextmanager
    async def staged(
        cls, context: Context, name: str = "", rule: str | None = None, manners: Sequence[str] = ()
    ) -> AsyncIterator[Self]:
        """`rule` is the case's own: what its checks break if they name no other."""
        scene = cls(context, name)
        scene.cleanup.callback(scene._let_go)
        scene.journal.manners = frozenset(manners)
        if scene._of_server and scene.clock.virtual:
            scene.background(scene.release_delayed_replies())
        async with scene.cleanup:
            try:
                async with patiently(MAX_REAL_MS / 1000 + 4 * context.patience):
                    with arranging(), scene.journal.folding():
                        await scene.setup()
                    with blaming(rule):
                        yield scene
                        await scene._give_time_once_more()
                        await scene.check_invariants()
                        if scene.journal.failure:
                            raise scene.journal.failure
            except TimeoutError:
                scene._findings.insert(0, AdapterError("the case never ended", timed_out=True))
            except Exception as error:
                scene._findings.insert(0, as_finding(error))
            await scene._conclude()

    def _let_go(self) -> None:
        """Its parts refer to each other, and the garbage collector frees them late and slowly."""
        self.journal.trace, self.journal.wires = [], []
        vars(self).clear()

    async def _give_time_once_more(self) -> None:
        """What a case forbids may still come, for the invariants and the monitors to see."""
        await self.settle()
        # The quiet time would be most of what each of a generated case's many inputs costs.
        if self.clock.said_idle or "/generated/" not in self.name:
            self.spare_ms = LATE_ACT_MS
            await self.give_time()

    @property
    def _of_server(self) -> bool:
        return bool(self.needs_without_url or self.context.server)

    async def _conclude(self) -> None:
        seen = len(self.journal.trace)
        try:
            while self._instances:
                await self.close(self._instances[-1])
        except Finding as finding:
            self._findings.append(finding)
        for entry in self.journal.trace[seen:]:  # Monitors judge the closing; it explains nothing.
            entry.shown = False
        found = after_crashes(self._findings, self.journal.trace, self.broken_by_a_crash)
        found = [self.clock.unless_real_timer(finding) for finding in found]
        found += judge([self.confinement, *self.monitors()], self.journal.trace)
        if found:
            worst = min(found, key=self._mildness)
            trace, start_ms = self.journal.trace, self.clock.start_ms
            attach_timeline(worst, trace, start_ms, self.journal.secrets, self._of_server)
            raise worst

    def _mildness(self, finding: Finding) -> int:
        """Neither a SHOULD nor a waived rule hides a MUST, and harm that was seen comes first."""
        if not (isinstance(finding, Violation) and finding.rule):
            return 2 if isinstance(finding, AdapterLost) else 4
        if highest_level([finding.rule]) == "SHOULD":
            return 6
        if finding.rule == self.context.waived.get(self.name):
            return 5
        return 3 if finding.timed_out else 1

    async def open(self, role: str, label: str = "client", /, **params: Any) -> Instance:
        """A new instance in the adapter, on this scene's clock."""
        target = self.context.target
        if self.context.spawn:
            target = self.context.spawn(case_environment(self.folder, self.environment))
            await self.cleanup.enter_async_context(target)
        instance = Instance(self.journal, target, await target.link(), role, label)
        self._instances.append(instance)
        seed = self.random.getrandbits(31)
        await instance.open({"now_ms": self.clock.now_ms(), "jitter_seed": seed, **params})
        self.clock.instances.append(instance)
        self.journal.stir()
        return instance

    async def close(self, instance: Instance) -> None:
        """End an instance early, as when the product quits."""
        for instances in (self._instances, self.clock.instances):
            if instance in instances:
                instances.remove(instance)
        await instance.close()
        self.journal.stir()

    async def call_pure(self, op: str, **params: Any) -> JsonObject | None:
        """An op that needs no instance. None is a refusal."""
        self.journal.record("runner", "client", f"{op} {json.dumps(params)}")
        result = (await self.context.target.call(op, params)).ok
        self.journal.record("client", "runner", "refused" if result is None else json.dumps(result))
        if result is not None and (problem := op_problem(op, "ok", result)):
            raise AdapterError(f"bad reply to {op}: {problem}")
        return result

    def new_peer(
        self, name: str, tls: ssl.SSLContext | None = None, caller: str = "client"
    ) -> Peer:
        """A peer that is not listening yet."""
        peer = Peer(self.journal, name, caller, tls)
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

    def confine(self, value: str | None, what: str, rule: str, *to: Destination) -> str:
        """A secret that breaks `rule` wherever it shows but at these destinations."""
        self.confinement.add(value := self.secret(value), what, rule, *to)
        return value

    @cached_property
    def random(self) -> Random:
        """The same for one case under one seed."""
        return Random(f"{self.context.seed}/{self.name}")

    def pick(self, pool: Sequence[T]) -> T:
        """One of a pool in `values.py`. Once all are used, strings get a number; others repeat."""
        left = self._unpicked.get(pool)
        if left is None or not (left or isinstance(pool[0], str)):
            left = self._unpicked[pool] = self.random.sample(pool, len(pool))
        fresh: Any = (
            left.pop() if left else f"{self.random.choice(pool)}{self.random.getrandbits(32)}"
        )
        return fresh  # type: ignore[no-any-return]

    def has(self, part: str) -> bool:
        return part not in self.context.absent

    def warn(self, rule: str, message: str) -> None:
        """Break a rule and go on, so that a SHOULD hides no MUST later in the case."""
        if all(finding.rule != rule for finding in self._findings):
            self.journal.note(f"against {rule}: {message}")
            self._findings.append(Violation(message, rule))

    def check(self, holds: object, otherwise: str, rule: str | None = None) -> None:
        require(holds, otherwise, rule)

    def equal(self, actual: object, expected: object, what: str, rule: str | None = None) -> None:
        if actual != expected or isinstance(actual, bool) != isinstance(expected, bool):
            raise Violation(f"wrong {what}", rule, expected=repr(expected), actual=repr(actual))

    async def expect(
        self,
        look: Callable[[], Awaitable[object]],
        expected: object,
        what: str,
        rule: str | None = None,
    ) -> None:
        """`equal`, for something that the implementation may take a moment to show."""
        self.equal(await self.settled(look, lambda seen: seen == expected), expected, what, rule)

    def absent(self, secret: str, text: str, where: str, rule: str | None = None) -> None:
        leaked = any(spelling in text for spelling in spellings(secret))
        self.check(not leaked, f"a secret is in {where}", rule)
