"""Runs a generated case: looks for an input that fails, then shrinks it.

Budgets count calls, not seconds, so the same seed gives the same result on any machine.
"""

import asyncio
import hashlib
import json
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from random import Random
from typing import TYPE_CHECKING, Any, TypeVar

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
from wiregate.engine.isolation import isolated_hypothesis
from wiregate.engine.rules import highest_level

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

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


async def attempt(case: Case, context: Context, value: Any) -> Finding | None:
    """Check one input, and return what was found."""
    try:
        await case.check(context, value)
    except Exception as error:
        finding = as_finding(error)
        finding.seed = finding.seed or context.seed * case.live
        if finding.generated is None:  # A check may know that part of the input is enough.
            finding.generated = value
        return finding
    return None


def _run_hypothesis(
    strategy: "SearchStrategy[Any]", seed: str, examples: int, fails: Callable[[Any], bool]
) -> None:
    import hypothesis

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=examples,
        database=None,
        deadline=None,
        derandomize=False,
        report_multiple_bugs=False,
        verbosity=hypothesis.Verbosity.quiet,
        phases=[hypothesis.Phase.generate, hypothesis.Phase.shrink],
        suppress_health_check=list(hypothesis.HealthCheck),
        backend="hypothesis",
    )
    @hypothesis.given(strategy.map(_Opaque))
    def holds(drawn: _Opaque) -> None:
        if fails(drawn.value):
            raise _StillFails

    with suppress(_Stop, _StillFails):
        holds()


class _Search:
    def __init__(self, case: Case, generator: Generator, context: Context) -> None:
        self._case, self._generator, self._context = case, generator, context
        self._hurried = replace(context, patience=min(context.patience, SHRINK_PATIENCE))
        effort = context.effort * context.target.effort
        self._examples = max(3, round(generator.examples * effort))
        self._shrink_budget = round(generator.shrink_calls * min(1.0, max(0.4, effort)))
        self._shrink_calls = 0
        self._seed = f"{context.seed}/{case.id}"
        self._seen: dict[bytes, bool] = {}
        self._best_size = 0
        self.first: Finding | None = None
        self.best: Finding | None = None
        self.milder: Finding | None = None

    async def run(self) -> None:
        generator, large = self._generator, self._context.large
        with suppress(_Stop):
            if generator.strategy:
                await self._follow_hypothesis(generator.strategy)
            elif generator.draws:
                for value in islice(generator.draws(Random(self._seed), large), self._examples):
                    if await self._fails(value):
                        break
        if self.best and not isinstance(self.best, AdapterLost | Unsupported):
            self._shrink_calls = -4 * self._shrink_budget  # These calls cost no generation.
            with suppress(_Stop):
                await self._reduce()

    async def _follow_hypothesis(self, build: Callable[[bool], "SearchStrategy[Any]"]) -> None:
        """It is synchronous, so it draws in a thread. Inputs are checked in this task, which an
        interruption then ends like any other."""
        loop = asyncio.get_running_loop()
        questions: asyncio.Queue[tuple[Any, Future[bool]] | None] = asyncio.Queue()
        over = False

        def fails(value: Any) -> bool:
            answer: Future[bool] = Future()
            loop.call_soon_threadsafe(questions.put_nowait, (value, answer))
            answers[:] = [answer]
            if over:
                raise _Stop
            return answer.result()

        def draw() -> None:
            _run_hypothesis(build(self._context.large), self._seed, self._examples, fails)

        answers: list[Future[bool]] = []
        with isolated_hypothesis():
            drawing = loop.run_in_executor(None, draw)
            drawing.add_done_callback(lambda _: questions.put_nowait(None))
            try:
                while question := await questions.get():
                    question[1].set_result(await self._fails(question[0]))
            finally:
                over = True
                for answer in answers[:]:
                    if not answer.done():
                        answer.set_exception(_Stop())
                await asyncio.wait([drawing])
            drawing.result()

    async def _reduce(self) -> None:
        while (start := self.best) is not None:
            for candidate in self._generator.smaller(start.generated):
                self._best_size = sys.maxsize  # It is smaller by contract, whatever its JSON.
                if await self._fails(candidate) and self.best is not start:
                    break
            else:
                return

    async def _fails(self, value: Any) -> bool:
        if self.first:
            self._shrink_calls += 1
            if self._shrink_calls > self._shrink_budget:
                raise _Stop
        key = hashlib.sha256(json.dumps(value).encode()).digest()
        if key not in self._seen:
            finding = await attempt(
                self._case, self._hurried if self.first else self._context, value
            )
            self._seen[key] = finding is not None and self._keep(finding)
        return self._seen[key]

    def _is_mild(self, finding: Finding) -> bool:
        """Such a finding is put aside, and the search goes on, so that it hides no MUST."""
        if isinstance(finding, Violation) and finding.rule:
            waived = finding.rule == self._context.waived.get(self._case.id)
            return waived or highest_level([finding.rule]) != highest_level(self._case.rules)
        return isinstance(finding, NotCovered)

    def _keep(self, finding: Finding) -> bool:
        if self._is_mild(finding):
            self.milder = max(filter(None, (self.milder, finding)), key=_gravity)
            return False
        if isinstance(finding, AdapterLost | Unsupported):
            self.best = self.best or finding
            raise _Stop
        self.first = self.first or finding
        if (type(finding), not finding.rule) != (type(self.first), not self.first.rule):
            return False
        size = len(json.dumps(finding.generated))
        if self.best is None or size <= self._best_size:
            self.best, self._best_size = finding, size
        return True


def _gravity(finding: Finding) -> tuple[bool, bool]:
    return bool(finding.rule), bool(finding.rule and highest_level([finding.rule]) == "MUST")


async def search(case: Case, generator: Generator, context: Context) -> Finding | None:
    """The smallest finding, or None if every input passed."""
    state = _Search(case, generator, context)
    try:
        await state.run()
    except CannotRun:
        raise
    except Exception as error:
        return state.best or as_finding(error)
    if case.live and state.first and state.best and state.best is not state.first:
        # It was shrunk with little patience, so on a busy machine it may not be a real failure.
        confirmed = await attempt(case, context, state.best.generated)
        return confirmed or state.first
    return state.best or state.milder
