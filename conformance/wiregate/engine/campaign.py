"""A fuzzing campaign: generated cases, round after round, going on past what it finds."""

import gc
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from wiregate.engine.case import Case, Context
from wiregate.engine.errors import Finding, NotRun, Unsupported
from wiregate.engine.results import Result, to_result
from wiregate.engine.runner import examine

SHRINK_GRACE_SECONDS = 5  # A finding may be shrunk for this long after the time is up.
SECONDS_BETWEEN_COLLECTIONS = 5
ROUNDS_PER_SEED = 10**9

Cause = tuple[str, str, str]


@dataclass
class Lane:
    """One generated case against one target."""

    case: Case
    context: Context
    label: str = ""
    next_round: int = 0
    seconds: float = 0
    known: set[Cause] = field(default_factory=set)

    def __post_init__(self) -> None:
        generator = self.case.generator
        if generator and generator.strategy:  # Built once: Hypothesis would keep every copy.
            generator = replace(generator, strategy=cache(generator.strategy))
            self.case = replace(self.case, generator=generator)


@dataclass(frozen=True)
class News:
    """What a lane has done since its last news. An unshrunk finding is followed by a shrunk one."""

    lane: int
    inputs: int = 0
    next_round: int = 0
    result: Result | None = None
    shrunk: bool = True


class _OutOfTime(NotRun):
    pass


def _cause(finding: Finding) -> Cause:
    return type(finding).__name__, finding.rule or "", finding.cause or ""


async def _run_round(lane: Lane, index: int, until: float, tell: Callable[[News], None]) -> bool:
    """False if the lane cannot go on."""
    inputs = 0
    first: Finding | None = None

    async def check(context: Context, value: Any) -> None:
        nonlocal inputs, first
        untried = not (inputs or first or lane.seconds)
        if not untried and time.monotonic() > until + (SHRINK_GRACE_SECONDS if first else 0):
            raise _OutOfTime("the time is up")
        try:
            await lane.case.check(context, value)
        except (NotRun, Unsupported):
            raise
        except Finding as finding:
            if first is None and _cause(finding) in lane.known:
                inputs += 1
                return  # Look past it, or a common fault would hide every rare one.
            if first is None:  # Saved at once: the campaign may be killed while it shrinks.
                first, finding.seed = finding, context.seed * lane.case.live
                finding.generated = value if finding.generated is None else finding.generated
                tell(
                    News(
                        index, 1, result=to_result(lane.case, first, context.secrets), shrunk=False
                    )
                )
            raise
        inputs += 1

    seed = lane.context.seed * ROUNDS_PER_SEED + lane.next_round
    found = await examine(
        replace(lane.case, check=check), replace(lane.context, seed=seed, large=True)
    )
    if isinstance(found, _OutOfTime):
        found = first
    lane.known.update(_cause(finding) for finding in (first, found) if finding)
    result = to_result(lane.case, found, lane.context.secrets) if found else None
    tell(News(index, inputs, lane.next_round + 1, result))
    return not isinstance(found, NotRun | Unsupported)


async def run_campaign(
    lanes: Sequence[Lane], seconds: float, tell: Callable[[News], None], job: int = 0, jobs: int = 1
) -> None:
    """Shares the time evenly. A round's inputs depend only on the seed, the case and its number."""
    until = time.monotonic() + seconds
    collected = time.monotonic()
    running = dict(enumerate(lanes))
    for lane in lanes:
        lane.next_round += job
    while running:
        index = min(running, key=lambda n: lanes[n].seconds)
        lane, started = lanes[index], time.monotonic()
        if started > until and lane.seconds:  # However short the campaign, each case gets a try.
            return
        if not await _run_round(lane, index, min(until, started + seconds / len(lanes)), tell):
            del running[index]
        if time.monotonic() - collected > SECONDS_BETWEEN_COLLECTIONS:
            gc.collect()  # Finished scenes are cycles, and some hold megabytes.
            collected = time.monotonic()
        lane.next_round += jobs
        lane.seconds += time.monotonic() - started + 1e-9
