"""Which cases a run holds. The list is fixed before the first one runs."""

import glob
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from wiregate.engine.area import Suite
from wiregate.engine.bindings import Bindings
from wiregate.engine.case import Case, Context
from wiregate.engine.catalogue import (
    all_suites,
    find_case,
    find_suite,
    optional_parts,
    profile_suites,
)
from wiregate.engine.config import Options
from wiregate.engine.errors import CannotRun
from wiregate.engine.replay import load_replay, replay_case, replay_name
from wiregate.engine.results import Shard
from wiregate.engine.rules import catalogue
from wiregate.engine.shards import take_shard
from wiregate.engine.text import clip, count, suggest


@dataclass
class Plan:
    cases: list[Case]
    left_out: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    shard: Shard | None = None
    absent: list[str] = field(default_factory=list)

    @property
    def suites(self) -> list[str]:
        return list(dict.fromkeys(case.suite for case in self.cases))


def _must_be_named(suite: Suite, options: Options) -> bool:
    harmless = options.reference or (suite.only_spares_url and not options.url)
    return bool(suite.optional) and not harmless


def named_suites(options: Options) -> tuple[list[Suite], dict[str, str]]:
    """The suites that the user asked for, and those that their profiles leave out."""
    chosen = {suite.name: suite for suite in map(find_suite, options.suites)}
    left_out = {}
    for suite in (suite for name in options.profiles for suite in profile_suites(name)):
        if _must_be_named(suite, options) and suite.name not in chosen:
            left_out[suite.name] = f"only with --suite, since {suite.optional}"
        else:
            chosen[suite.name] = suite
    return [suite for name, suite in all_suites().items() if name in chosen], left_out


def _suites_for_ops(options: Options, context: Context) -> tuple[list[Suite], dict[str, str]]:
    chosen, left_out = [], {}
    for suite in all_suites().values():
        by_name = any(pattern.startswith(f"{suite.name}/") for pattern in options.cases)
        if not by_name and not context.target.ops.intersection(suite.needs):
            left_out[suite.name] = "the target has none of its ops"
        elif not by_name and _must_be_named(suite, options):
            left_out[suite.name] = f"only with --suite, since {suite.optional}"
        else:
            chosen.append(suite)
    return chosen, left_out


def _may_match(suite: Suite, patterns: list[str]) -> bool:
    """False if no id in the suite can match, which saves importing it."""
    starts = [re.split(r"[*?\[]", pattern)[0] for pattern in patterns] or [""]
    prefix = f"{suite.name}/"
    return any(prefix.startswith(start) or start.startswith(prefix) for start in starts)


def _matching(cases: list[Case], patterns: list[str]) -> list[Case]:
    by_name: dict[str, list[str]] = {}
    for case in cases:  # A saved input goes with the case that found it.
        for name in {case.id, case.id.partition("@")[0]}:
            by_name.setdefault(name, []).append(case.id)
    chosen: set[str] = set()
    for pattern in patterns:
        names = [pattern] if pattern in by_name else [n for n in by_name if fnmatchcase(n, pattern)]
        if not names:
            raise CannotRun(
                f"--case '{pattern}' matches no selected case. Ids look like suite/name; "
                "`wiregate rules --json` lists them"
            )
        chosen.update(case_id for name in names for case_id in by_name[name])
    return [case for case in cases if case.id in chosen]


def saved_case(path: Path, bindings: Bindings) -> Case:
    replay = load_replay(path)
    if (case := find_case(replay.case, bindings)) is None:
        raise CannotRun(f"{replay_name(path)}: no case is named '{replay.case}'")
    return replay_case(replay, case, replay_name(path))


def saved_cases(folder: Path, bindings: Bindings) -> list[Case]:
    if not folder.is_dir():
        raise CannotRun(f"{folder} is not a folder of replay files")
    # Unlike Path.rglob, this follows links to folders.
    names = glob.glob("**/*.[jJ][sS][oO][nN]", root_dir=folder, recursive=True, include_hidden=True)  # noqa: PTH207
    cases = (saved_case(folder / name, bindings) for name in sorted(names))
    return list({case.id: case for case in cases}.values())


def _for_rules(cases: list[Case], patterns: list[str]) -> list[Case]:
    rules: set[str] = set()
    for pattern in patterns:
        if not (matched := {rule for rule in catalogue() if fnmatchcase(rule, pattern.lower())}):
            raise CannotRun(f"--rule '{pattern}' matches no rule; `wiregate rules` lists them")
        if not any(matched.intersection(case.rules) for case in cases):
            raise CannotRun(f"no selected case checks a rule that matches --rule '{pattern}'")
        rules |= matched
    return [case for case in cases if rules.intersection(case.rules)]


def check_absent(options: Options) -> None:
    for part in options.absent:
        if part not in optional_parts():
            raise CannotRun(
                f"absent: '{part}' is no optional part; {suggest(part, optional_parts())}"
            )


def _suites(options: Options, context: Context) -> tuple[list[Suite], dict[str, str]]:
    if options.suites or options.profiles:
        suites, left_out = named_suites(options)
    elif context.server and not options.cases and not options.adapter:
        raise CannotRun("say what kind of server it is, with --profile or --suite")
    else:
        suites, left_out = _suites_for_ops(options, context)
    suites = [suite for suite in suites if _may_match(suite, options.cases)]
    left_out = {n: why for n, why in left_out.items() if _may_match(find_suite(n), options.cases)}
    if context.server and suites and not any(suite.server for suite in suites):
        raise CannotRun("none of the selected suites tests a server, so --url would go unused")
    return suites, left_out


def _setting(key: str, value: object) -> str:
    """A table is only named: it can be long, and may hold a password."""
    tables = isinstance(value, list) and any(isinstance(each, dict) for each in value)
    return key if tables or isinstance(value, dict) else f"{key} = {value}"


def _notes(options: Options, context: Context) -> Iterator[str]:
    if options.cases:
        yield f"Only the cases that match {clip(', '.join(options.cases))} were run."
    if options.rules:
        yield f"Only the cases of the rules {', '.join(options.rules)} were run."
    for part in options.absent:
        yield f"Declared absent: {part} ({optional_parts()[part]})."
    yield from context.target.notes
    for name, table in context.bindings.tables.items():
        if settings := ", ".join(map(_setting, table, table.values())):
            yield f"[binding.{name}] sets {settings}."


def make_plan(options: Options, context: Context) -> Plan:
    """The target must have been started: with no suite named, its ops decide."""
    check_absent(options)
    suites, left_out = _suites(options, context)
    cases = [case for suite in suites for case in suite.cases(context.bindings)]
    saved = saved_cases(options.regressions, context.bindings) if options.regressions else []
    names = {suite.name for suite in suites}
    cases += [case for case in saved if case.suite in names]
    cases = _matching(cases, options.cases) if options.cases else cases
    cases = _for_rules(cases, options.rules) if options.rules else cases
    if not cases:
        offered = ", ".join(sorted(context.target.ops)) or "none"
        raise CannotRun(f"no suite can run on the adapter's ops ({offered}); see docs/adapters.md")
    cases = [c for c in cases if context.absent.isdisjoint((c.part, find_suite(c.suite).part))]
    if not cases:
        raise CannotRun("every selected case is about a part that is declared absent")
    plan = Plan(cases, left_out, [*_notes(options, context)], absent=list(options.absent))
    chosen = sum("@" in case.id for case in cases)
    if options.regressions and (not saved or chosen < len(saved)):
        found = count(len(saved), "replay file")
        plan.notes.append(f"Of {found} in {options.regressions}, {chosen} were selected.")
    if options.shard:
        plan.cases, plan.shard = take_shard(plan.cases, options, context.target.ops)
    return plan
