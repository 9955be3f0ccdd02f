"""Runs a generated case: Hypothesis looks for an input that fails, then shrinks it.

Budgets count calls, not seconds, so the same seed gives the same result on any machine.
"""

import asyncio
import hashlib
import json
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

from wiregate.engine.case import Case, Context, Generator
from wiregate.engine.errors import (
    AdapterLost,
    CannotRun,
    Finding,
    NotCovered,
    Unsupported,
    Violation,
    as_finding,
)
from wiregate.engine.isolation import isolate_hypothesis, release_hypothesis
from wiregate.engine.rules import highest_level

S = TypeVar("S", bytes, str, list[Any])

SHRINK_PATIENCE = 0.5


class _Stop(BaseException):
    """Leaves Hypothesis at once; it would treat an Exception as a failure to shrink."""


class _StillFails(Exception):
    pass


class _Opaque:
    """Keeps Hypothesis from pretty-printing a large input that nobody will read."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __repr__(self) -> str:
        return "input"


def without_chunks(whole: S) -> Iterator[S]:
    """`whole` with one run removed, longest runs first."""
    size = (len(whole) + 1) // 2
    while size:
        for start in range(0, len(whole), size):
            yield whole[:start] + whole[start + size :]
        size = size // 2 if size > 4 else size - 1


class _Search:
    """Runs in a thread, since Hypothesis is synchronous; `attempt` reaches the event loop."""

    def __init__(
        self,
        case: Case,
        generator: Generator,
        effort: float,
        waived: str | None,
        attempt: Callable[[Any, bool], Finding | None],
    ) -> None:
        self._case, self._generator, self._attempt = case, generator, attempt
        self._waived = waived
        self._examples = max(3, round(generator.examples * effort))
        self._shrink_budget = round(generator.shrink_calls * min(1.0, max(0.4, effort)))
        self._shrink_calls = 0
        self._seen: dict[bytes, bool] = {}
        self._best_size = 0
        self.first: Finding | None = None
        self.best: Finding | None = None
        self.milder: Finding | None = None

    def run(self, seed: int, large: bool) -> None:
        import hypothesis

        shrink = [] if self._generator.seeded else [hypothesis.Phase.shrink]

        @hypothesis.seed(f"{seed}/{self._case.id}")
        @hypothesis.settings(
            max_examples=self._examples,
            database=None,
            deadline=None,
            derandomize=False,
            report_multiple_bugs=False,
            verbosity=hypothesis.Verbosity.quiet,
            phases=[hypothesis.Phase.generate, *shrink],
            suppress_health_check=list(hypothesis.HealthCheck),
        )
        @hypothesis.given(self._generator.strategy(large).map(_Opaque))
        def holds(drawn: _Opaque) -> None:
            if self._fails(drawn.value):
                raise _StillFails

        with suppress(_Stop, _StillFails):
            holds()
        if self.best and not isinstance(self.best, AdapterLost | Unsupported):
            self._shrink_calls = -4 * self._shrink_budget  # These calls cost no generation.
            with suppress(_Stop):
                self._reduce()

    def _reduce(self) -> None:
        while (start := self.best) is not None:
            for candidate in self._generator.smaller(start.generated):
                self._best_size = (
                    sys.maxsize
                )  # It is smaller by contract, whatever its JSON's size.
                if self._fails(candidate) and self.best is not start:
                    break
            else:
                return

    def _fails(self, value: Any) -> bool:
        if self.first:
            self._shrink_calls += 1
            if self._shrink_calls > self._shrink_budget:
                raise _Stop
        key = hashlib.sha256(json.dumps(value).encode()).digest()
        if key not in self._seen:
            finding = self._attempt(value, self.first is not None)
            self._seen[key] = finding is not None and self._keep(finding)
        return self._seen[key]

    def _keep(self, finding: Finding) -> bool:
        size = len(json.dumps(finding.generated))
        if isinstance(finding, NotCovered):  # Other inputs may still show a fault.
            self.milder = self.milder or finding
            return False
        if isinstance(finding, AdapterLost | Unsupported):
            self.best = self.best or finding
            raise _Stop
        rules: Sequence[str] = self._case.rules
        broken = [finding.rule or rules[0]]
        mild = highest_level(broken) != highest_level(rules) or broken == [self._waived]
        if isinstance(finding, Violation) and mild:
            # Go on: neither a broken SHOULD nor a waived rule may hide a MUST.
            if not isinstance(self.milder, Violation) or broken == [self._waived]:
                self.milder = finding
            return False
        self.first = self.first or finding
        if type(finding) is not type(self.first):
            return False
        if self.best is None or size <= self._best_size:
            self.best, self._best_size = finding, size
        return True


async def attempt(case: Case, context: Context, value: Any) -> Finding | None:
    """Check one input, and return what was found."""
    try:
        await case.check(context, value)
    except Exception as error:
        finding = as_finding(error)
        if finding.generated is None:  # A check may know that part of the input is enough.
            finding.generated = value
        return finding
    return None


async def search(case: Case, generator: Generator, context: Context) -> Finding | None:
    """The smallest finding, or None if every input passed."""
    isolate_hypothesis()
    loop = asyncio.get_running_loop()
    hurried = replace(context, patience=min(context.patience, SHRINK_PATIENCE))
    cancelled = threading.Event()
    in_flight: set[asyncio.Task[Any] | None] = set()

    async def unless_cancelled(value: Any, shrinking: bool) -> Finding | None:
        if cancelled.is_set():
            return None
        in_flight.add(task := asyncio.current_task())
        try:
            return await attempt(case, hurried if shrinking else context, value)
        finally:
            in_flight.discard(task)

    def from_thread(value: Any, shrinking: bool) -> Finding | None:
        if cancelled.is_set():
            raise _Stop
        checking = asyncio.run_coroutine_threadsafe(unless_cancelled(value, shrinking), loop)
        try:
            return checking.result()
        except CancelledError:
            raise _Stop from None
        except CannotRun as error:
            stopped.append(error)
            raise _Stop from None

    stopped: list[CannotRun] = []
    effort = context.effort * context.target.effort
    state = _Search(case, generator, effort, context.waived.get(case.id), from_thread)
    try:
        await asyncio.to_thread(state.run, context.seed, context.large)
    except Exception as error:
        return state.best or as_finding(error)
    finally:
        cancelled.set()
        # Left running, an attempt would see the adapter being stopped, and call that a finding.
        for task in (unfinished := list(filter(None, in_flight))):
            task.cancel()
        await asyncio.gather(*unfinished, return_exceptions=True)
        release_hypothesis()
    if stopped:
        raise stopped[0]
    if case.live and state.first and state.best and state.best is not state.first:
        # It was shrunk with little patience, so on a busy machine it may not be a real failure.
        confirmed = await attempt(case, context, state.best.generated)
        return confirmed or state.first
    return state.best or state.milder
