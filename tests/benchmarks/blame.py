"""How often the first mistake of a report is the rule that a one-mistake mutant breaks.

`python -m tests.benchmarks.blame [N]` tries every Nth mutant, on the suites that check its rule.
"""

import asyncio
import sys
from collections import Counter

from tests.mutants.hunt import cases_of, results
from tests.mutants.mutant import area_names, mutants_of
from wiregate.reports.mistakes import mistakes


def headline(area, mutant, patience=0.5):
    suites = {case.suite for case in cases_of(area) if mutant.rule in case.rules}
    cases = [case for case in cases_of(area) if case.suite in suites]
    # Shrinking takes most of a failing run's time, and a search adds only one result.
    cases = [case for case in cases if mutant.only_generated or not case.generator]

    async def run():
        return [result async for result in results(mutant, cases, patience=patience)]

    found = mistakes(asyncio.run(run()))
    return found[0].example.broken or found[0].example.status if found else None


if __name__ == "__main__":
    step, tally = int((sys.argv[1:] or [1])[0]), Counter()
    for area in sys.argv[2:] or area_names():
        for mutant in mutants_of(area)[::step]:
            if (rule := headline(area, mutant)) is not None:
                tally[rule == mutant.rule] += 1
            if rule not in (None, mutant.rule):
                print(f"{area}/{mutant.name}: {rule}, not {mutant.rule}", flush=True)
    print(f"{tally[True]} of {tally.total()} lead with their own rule")
