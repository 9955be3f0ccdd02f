"""Running an area's cases against one mutant."""

import asyncio
from contextlib import aclosing
from dataclasses import replace
from functools import cache, partial

from tests.mutants.forked import ForkedLink
from tests.mutants.launcher import OFF_LOOPBACK
from tests.support.forks import CAN_FORK
from wiregate.engine.adapter import Adapter
from wiregate.engine.area import areas
from wiregate.engine.bindings import Bindings
from wiregate.engine.config import Options
from wiregate.engine.connect import make_context
from wiregate.engine.reference import adapter_modules
from wiregate.engine.runner import run_case
from wiregate.engine.specfiles import op_areas

# A mutant that stays silent is caught only when the runner's patience ends.
PATIENCE = 1.5


@cache
def cases_of(area):
    suites = areas()[area].suites
    return [case for suite in suites for case in suite.cases(Bindings())]


async def results(mutant, cases, **settings):
    needed = {op_areas()[op] for case in cases for op in case.needs | case.needs_without_url}
    # Imported up front, so that a slow import is not taken for the mutant's silence.
    preload = [adapter_modules()[name] for name in needed - {"instance"}]
    forked = Adapter(partial(ForkedLink.start, mutant, preload), timeout=20) if CAN_FORK else None
    context = make_context(Options(adapter=mutant.command(*preload), timeout=20), forked)
    context = replace(context, **{"patience": PATIENCE} | settings)
    try:
        await context.target.start()
        for case in cases:
            result = await run_case(case, context)
            assert OFF_LOOPBACK not in (result.message or ""), result.message
            yield result
    finally:
        await context.target.close()


def hunt(mutant, cases, caught, **settings):
    """The results up to and including the first for which `caught` is true."""

    async def until_caught():
        seen = []
        async with aclosing(results(mutant, cases, **settings)) as stream:
            async for result in stream:
                seen.append(result)
                if caught(result):
                    break
        return seen

    return asyncio.run(until_caught())
