"""Splitting a run over a CI matrix, and putting its reports together again."""

import hashlib
import json
import re
from collections.abc import Sequence, Set
from itertools import chain, zip_longest

from wiregate.engine.baseline import load_baseline
from wiregate.engine.case import Case
from wiregate.engine.config import Options
from wiregate.engine.errors import CannotRun
from wiregate.engine.results import Report, Shard
from wiregate.engine.verdict import decide

# Whatever is not listed here has to be equal, so that an option added later is compared too.
_FREE_IN_EACH_SHARD = {
    *("shard", "json_report", "junit", "html", "replays", "corpus", "verbose", "brief"),
    *("jobs", "overlap", "config", "command_folder", "baseline", "regressions"),
    *("profiles", "suites", "cases", "rules"),  # The case ids stand for these.
}


def take_shard(cases: Sequence[Case], options: Options, ops: Set[str]) -> tuple[list[Case], Shard]:
    match = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", options.shard or "")
    index, total = map(int, match.groups()) if match else (0, 0)
    if not 1 <= index <= total:
        raise CannotRun("--shard takes I/N, with I from 1 to N, such as 2/4")
    if total > len(cases):
        raise CannotRun(f"--shard: {total} shards are more than the {len(cases)} selected cases")
    run = [
        [case.id for case in cases],
        sorted(ops),
        options.model_dump(exclude=_FREE_IN_EACH_SHARD),
        load_baseline(options.baseline).model_dump() if options.baseline else None,
    ]
    plan = hashlib.sha256(json.dumps(run, sort_keys=True, default=str).encode()).hexdigest()[:16]
    return list(cases[index - 1 :: total]), Shard(index=index, total=total, plan=plan)


def merge_shards(reports: dict[str, Report]) -> Report:
    """`reports` maps a file's name to its report."""
    by_index: dict[int, Report] = {}
    first_name, first = next(iter(reports.items()))
    for name, report in reports.items():
        if report.shard is None or first.shard is None:
            why = report.problems[0] if report.problems else "it was not run with --shard"
            raise CannotRun(f"{name} is not a shard's report: {why}")
        same_plan = (report.shard.plan, report.shard.total) == (first.shard.plan, first.shard.total)
        if not same_plan or (report.implementation, report.wiregate) != (
            first.implementation,
            first.wiregate,
        ):
            raise CannotRun(f"{name} and {first_name} differ in their target, cases or options")
        if by_index.setdefault(report.shard.index, report) is not report:
            raise CannotRun(f"{name} repeats shard {report.shard.index}")
        total = report.shard.total
    shards = [by_index[index] for index in sorted(by_index)]
    results = [r for r in chain.from_iterable(zip_longest(*(s.results for s in shards))) if r]
    problems = list(dict.fromkeys(problem for shard in shards for problem in shard.problems))
    missing = [f"shard {n}/{total} is missing" for n in range(1, total + 1) if n not in by_index]
    stopped = any(shard.verdict == "could not run" and shard.problems for shard in shards)
    verdict = decide(results, problems, first.strict, stopped)
    merged = {
        "verdict": "could not run" if missing else verdict,
        "notes": list(dict.fromkeys(note for shard in shards for note in shard.notes)),
        "seconds": max(shard.seconds for shard in shards),
        "suites": list(dict.fromkeys(result.suite for result in results)),
        "problems": missing + problems,
        "shard": None,
        "results": results,
    }
    return first.model_copy(update=merged)
