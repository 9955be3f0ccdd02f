"""Whether the ops are the ones that the suites need, and answer in their schemas' shapes."""

import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, islice, zip_longest

from wiregate.engine.case import Case, Context
from wiregate.engine.errors import AdapterError, Finding, NotCovered, Unsupported
from wiregate.engine.probe import check_probe
from wiregate.engine.runner import examine, missing_ops
from wiregate.engine.specfiles import op_areas, spec_files
from wiregate.engine.text import count, suggest
from wiregate.engine.vectors import Vector, load_vectors, to_probe
from wiregate.tools.doctor.remark import Say, explained
from wiregate.tools.needed_ops import needed_ops, role_of

CASES_PER_ROLE = 12
SECONDS_PER_ROLE = 10  # No further case is started after that.


def check_names(offered: frozenset[str], wanted: Sequence[Case], say: Say) -> None:
    known = offered & op_areas().keys()
    for op in sorted(offered - known):
        hint = suggest(op, op_areas().keys() - offered)
        typo = hint.startswith("did you mean")
        say("note", "ops", f"no case calls {op}" + (f"; {hint}" if typo else ""))
    if not known:
        say("fix", "ops", "hello lists no op of the spec; see docs/adapters.md")
    roles = set(filter(None, map(role_of, known)))
    owed = {f"{role}.open" for role in roles} | ({"instance.close"} if roles else set())
    for op in sorted(owed - offered):
        say("fix", "ops", f"a stateful role needs {op}, which hello does not list")
    if missing := [op for op in needed_ops(wanted) if op not in offered]:
        say("todo", "ops", f"the chosen suites also need {', '.join(missing)}")
    elif known:
        say("ok", "ops", f"it offers {count(len(known), 'op')} of the spec")


def _judge_shape(subject: str, tried: Sequence[Finding | None], say: Say) -> None:
    """A broken rule is no fault of the plumbing."""
    if errors := [each for each in tried if isinstance(each, AdapterError)]:
        say("fix", "schemas", f"{subject}: {explained(errors[0])}")
    elif lacking := [each for each in tried if type(each) is Unsupported]:
        say("todo", "schemas", f"{subject}: {lacking[0].message}")
    else:
        broken = any(each and not isinstance(each, NotCovered) for each in tried)
        broke = "; it broke a rule, which `wiregate run` explains" if broken else ""
        say("ok", "schemas", f"{subject} answers in the right shape{broke}")


def _samples() -> dict[str, list[Vector]]:
    """For each pure op, its first accepted vector and its first refused one."""
    found: dict[str, dict[bool, Vector]] = {}
    for path in spec_files("vectors/", ".json").values():
        for vector in load_vectors(path.stem).values():
            found.setdefault(str(vector.op), {}).setdefault(vector.ok is None, vector)
    return {op: list(vectors.values()) for op, vectors in found.items()}


async def check_pure_ops(context: Context, say: Say) -> None:
    for op, vectors in _samples().items():
        if op in context.target.ops:
            findings = []
            for vector in vectors:
                try:
                    await check_probe(context, to_probe(vector))
                except Finding as finding:
                    findings.append(finding)
            _judge_shape(op, findings, say)


def _across_suites(cases: Iterable[Case]) -> Iterator[Case]:
    """The first of each suite, then the second: each suite reaches other code, and other timers."""
    suites = [list(group) for _, group in groupby(cases, lambda case: case.suite)]
    return filter(None, chain.from_iterable(zip_longest(*suites)))


async def _try(cases: Iterable[Case], context: Context) -> list[Finding | None]:
    tried, give_up = [], time.monotonic() + SECONDS_PER_ROLE
    for case in islice(_across_suites(cases), CASES_PER_ROLE):
        tried.append(await examine(case, context))
        if time.monotonic() > give_up:
            break
    return tried


async def check_roles(context: Context, cases: Sequence[Case], say: Say) -> None:
    """Only a case knows how to open a role, so a few that it can run are tried."""
    for role in sorted(set(filter(None, map(role_of, context.target.ops)))):
        runnable = (
            case
            for case in cases
            if case.kind == "live"
            and f"{role}.open" in case.needs | case.needs_without_url
            and not missing_ops(case, context)
        )
        if tried := await _try(runnable, context):
            _judge_shape(role, tried, say)
        else:
            say("todo", "schemas", f"{role} has too few ops for any of its cases")
