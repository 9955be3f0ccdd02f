"""Runs a fixed list of cases against a started target."""

import asyncio
import time
from collections.abc import Callable, Iterable, Sequence

from wiregate.engine.case import Case, Context
from wiregate.engine.errors import AdapterLost, Finding, NotRun, Unsupported
from wiregate.engine.results import Result, to_result
from wiregate.engine.search import attempt, search

VIRTUAL_TIME_OVERLAP = 4
REAL_TIME_OVERLAP = 64  # These cases mostly wait.

OnResult = Callable[[Result], None]


def missing_ops(case: Case, context: Context) -> list[str]:
    needs = case.needs if context.server else case.needs | case.needs_without_url
    return sorted(needs - context.target.ops)


async def examine(case: Case, context: Context) -> Finding | None:
    if missing := missing_ops(case, context):
        return Unsupported(f"needs an adapter with: {', '.join(missing)}")
    if case.generator:
        return await search(case, case.generator, context)
    return await attempt(case, context, None)


async def run_case(case: Case, context: Context) -> Result:
    started = time.perf_counter()
    finding = await examine(case, context)
    return to_result(case, finding, context.secrets, time.perf_counter() - started)


async def _run_overlapping(
    cases: Iterable[Case], context: Context, overlap: int, report: OnResult
) -> None:
    waiting = iter(cases)
    caught_in_a_crash: list[tuple[Case, Finding]] = []

    async def work() -> None:
        for case in waiting:
            started = time.perf_counter()
            finding = await examine(case, context)
            lost = isinstance(finding, AdapterLost) and not isinstance(finding, NotRun)
            if finding and lost and case.live and overlap > 1:
                caught_in_a_crash.append((case, finding))
            else:
                report(to_result(case, finding, context.secrets, time.perf_counter() - started))

    async with asyncio.TaskGroup() as group:
        for _ in range(overlap):
            group.create_task(work())

    # A crash takes the overlapping cases with it. Run alone, only the one at fault crashes again.
    again = [await run_case(case, context) for case, _ in caught_in_a_crash]
    if again and all(result.status != "error" for result in again):
        case, finding = caught_in_a_crash[0]
        finding.message = f"while cases overlapped, {finding.message}"
        again[0] = to_result(case, finding, context.secrets)
    for result in again:
        report(result)


async def run_cases(
    cases: Sequence[Case],
    context: Context,
    report: OnResult,
    claim: Callable[[int], bool] = lambda _index: True,
) -> None:
    """Calls `report` once for each case, as soon as it has a result.

    `claim` is asked just before each case, so that several processes can share the list.
    """
    if context.server:
        live_overlap = 1  # Cases would move each other's clock and keys.
    elif "clock.advance" in context.target.ops:
        live_overlap = VIRTUAL_TIME_OVERLAP
    else:
        live_overlap = REAL_TIME_OVERLAP
    for live, overlap in ((False, context.target.overlap), (True, live_overlap)):
        claimed = (case for n, case in enumerate(cases) if case.live == live and claim(n))
        await _run_overlapping(claimed, context, overlap, report)
