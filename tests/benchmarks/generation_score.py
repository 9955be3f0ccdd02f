"""How many mutants generation alone catches, with written cases and vectors switched off.

python -m tests.benchmarks.generation_score [--effort X] [AREA...]
"""

import argparse
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

from tests.mutants.hunt import cases_of, hunt
from tests.mutants.mutant import area_names, find_mutant, mutants_of
from wiregate.engine.catalogue import all_suites


def profiles_of(case):
    return all_suites()[case.suite].profiles or ("no profile",)


def try_generation(area, name, effort):
    """The profiles that the mutant belongs to, and whether a generated case reports a violation."""
    mutant = find_mutant(area, name)
    own = [case for case in cases_of(area) if mutant.rule in case.rules]
    profiles = {profile for case in own for profile in profiles_of(case)}
    suites = {case.suite for case in own}
    cases = [
        replace(case, generator=replace(case.generator, shrink_calls=0))
        for case in cases_of(area)
        if case.generator and profiles.intersection(profiles_of(case))
    ]
    cases.sort(key=lambda case: (mutant.rule not in case.rules, case.suite not in suites))
    seen = hunt(mutant, cases, lambda result: result.broken, effort=effort, patience=3, large=True)
    return profiles, bool(seen and seen[-1].broken)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("areas", nargs="*", default=area_names())
    parser.add_argument("--effort", type=float, default=10)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    total, caught = Counter(), Counter()
    with ProcessPoolExecutor(options.jobs) as pool:
        trials = {
            (area, mutant): pool.submit(try_generation, area, mutant.name, options.effort)
            for area in options.areas
            for mutant in mutants_of(area)
        }
        for (area, mutant), trial in trials.items():
            profiles, found = trial.result()
            groups = ["all", f"area {area}", *(f"profile {name}" for name in profiles)]
            total.update(groups)
            caught.update(groups * found)
            if not found:
                print(f"missed {area}/{mutant.name} ({mutant.rule})", flush=True)
    for group, count in sorted(total.items()):
        print(f"{group:<28} {caught[group]:>4} of {count:<4} {caught[group] / count:.0%}")


if __name__ == "__main__":
    main()
