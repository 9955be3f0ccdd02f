"""What failed the last time that it was run in this folder, for --last-failed."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Literal

from wiregate.engine.case import Context
from wiregate.engine.config import Options
from wiregate.engine.errors import CannotRun
from wiregate.engine.files import Strict, read_json, validate, write_text
from wiregate.engine.results import Report
from wiregate.engine.selection import Plan, make_plan
from wiregate.engine.text import count

PATH = Path(".wiregate/last-failed.json")


class LastFailed(Strict):
    format: Literal[1] = 1
    cases: list[str] = []


def _load() -> list[str]:
    return validate(LastFailed, read_json(PATH), str(PATH)).cases if PATH.exists() else []


def remember_failures(report: Report) -> None:
    """A case that this run left out, or never reached, keeps its standing."""
    ran = {r.case: r.blocks(report.strict) for r in report.results if not r.unreached}
    with suppress(CannotRun):  # A read-only checkout must not cost the verdict.
        earlier = _load()
        cases = [case for case, failed in (dict.fromkeys(earlier, True) | ran).items() if failed]
        if cases != earlier:
            write_text(PATH, json.dumps(LastFailed(cases=cases).model_dump(), indent=1) + "\n")


def plan_run(options: Options, context: Context) -> Plan:
    plan = make_plan(options, context)
    if options.last_failed:
        failed, selected = set(_load()), len(plan.cases)
        plan.cases = [case for case in plan.cases if case.id in failed]
        if not plan.cases:
            raise CannotRun("no selected case failed last time; run again without --last-failed")
        only = count(len(plan.cases), "case")
        plan.notes.append(f"Only what failed last time was run: {only} of {selected:,}.")
    return plan
