"""One happy path before the cases, so that a wire which does not fit is not reported as faults.

A failure is put down to the wire only if other binding lines demonstrably get further, or if not
even the first call is understood. Any other failure is the product's, and the cases will name it.
"""

from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from wiregate.engine.bindings import Bindings
from wiregate.engine.case import Case, Context
from wiregate.engine.catalogue import all_suites, find_case
from wiregate.engine.errors import AdapterLost, CannotRun, Finding, Unsupported
from wiregate.engine.rules import highest_level
from wiregate.engine.runner import examine
from wiregate.engine.text import printable
from wiregate.engine.wiring import Wiring, wirings
from wiregate.live.bound_scene import watched_journals
from wiregate.live.mapping.code import load_code
from wiregate.live.scene import Scene
from wiregate.live.trace import Entry
from wiregate.tools.learning.draft import DIGEST, Draft
from wiregate.tools.learning.fit import NOT_UNDERSTOOD, exchanges, understood
from wiregate.tools.learning.learner import learn
from wiregate.tools.learning.openapi import from_openapi
from wiregate.tools.learning.samples import Sample, SeenCall, from_traffic

MAX_ROUNDS = 8
PATIENCE_WITH_A_GUESS = 3.0
STEPS_SHOWN = 6
COMMON_PREFIXES = ("/api", "/api/v1", "/v1")
HOW_TO_LEARN = "`wiregate record` and `wiregate learn` write a whole binding (docs/bindings.md)."


class WireMismatch(CannotRun):
    def __init__(self, message: str, lines: list[str]) -> None:
        super().__init__(message)
        self.lines = list(map(printable, lines))


@dataclass
class _Attempt:
    draft: Draft
    context: Context
    finding: Finding | None
    trace: list[Entry]
    understood: set[str]
    shown: list[str]


class _Preflight:
    def __init__(self, wiring: Wiring, profile: str, case: Case, context: Context) -> None:
        self._wiring, self._profile, self._case, self._context = wiring, profile, case, context
        self._of_server = all_suites()[case.suite].server

    async def _try(self, draft: Draft) -> _Attempt:
        table, context = self._wiring.table, self._context
        if draft.lines:
            tables = context.bindings.tables | {table: draft.over(context.bindings.stated(table))}
            tables[DIGEST] = draft.over_digest(tables.get(DIGEST, {}))
            patience = min(context.patience, PATIENCE_WITH_A_GUESS)
            context = replace(context, bindings=Bindings(tables), patience=patience)
        binding = context.bindings.get(table, self._wiring.model)
        with watched_journals() as journals:
            finding = await examine(self._case, context)
        if finding and finding.rule and highest_level([finding.rule]) == "SHOULD":
            finding = None  # It went all the way.
        trace = [entry for journal in journals for entry in journal.trace]
        steps = list({step.line: step for step in exchanges(trace)}.values())[-STEPS_SHOWN:]
        mask = journals[-1].secrets.mask if journals else str
        shown = [f"  {step.sender} > {step.receiver}: {mask(step.line)[:300]}" for step in steps]
        return _Attempt(draft, context, finding, trace, understood(trace, binding), shown)

    async def _described(self) -> list[Sample]:
        """What the server says of itself, where frameworks usually put it."""
        if server := self._context.server:
            scene = Scene(self._context)
            async with scene.cleanup:
                with suppress(Finding, ValueError, RecursionError):
                    url = server.url.rstrip("/") + "/openapi.json"
                    return from_openapi((await scene.dial.request("GET", url)).json())
        return []

    async def _candidates(self, last: _Attempt) -> AsyncIterator[tuple[Draft, bool]]:
        """More lines to try, and whether it is enough that they get further."""
        wiring, server = self._wiring, self._context.server
        base = last.context.bindings.get(wiring.table, wiring.model)
        root = urlsplit(server.url).path.rstrip("/") if server else ""
        samples = from_traffic(last.trace)
        for call in (sample for sample in samples if isinstance(sample, SeenCall)):
            call.path = call.path.removeprefix(root)
        learnt = learn(samples, wiring, base)
        # To leave a member out is also what a fault does.
        yield learnt, any(value is not False for value in learnt.lines.values())
        refused = any(400 <= e.status < 500 for e in exchanges(last.trace)[-1:])
        if self._of_server and refused:
            yield learn(await self._described(), wiring, base), True
            for prefix in COMMON_PREFIXES if not (last.understood or base.prefix) else ():
                yield Draft({("prefix",): prefix}), True
        for lines in wiring.guesses.get(self._profile, ()):
            if refused if self._of_server else last.finding and last.finding.timed_out:
                yield Draft(dict(lines)), self._of_server

    async def _better(self, last: _Attempt) -> _Attempt | None:
        async for more, further_is_enough in self._candidates(last):
            stated = last.context.bindings.stated(self._wiring.table)
            hooks = {name for name, call in self._wiring.model.vocabulary.calls.items() if call.op}
            more.lines = {k: v for k, v in more.lines.items() if hooks.isdisjoint(k[1:2])}
            signing = last.context.bindings.stated(DIGEST)
            if (more.over(stated), more.over_digest(signing)) == (stated, signing):
                continue
            try:
                tried = await self._try(Draft(last.draft.lines | more.lines))
            except CannotRun:  # These lines make no binding.
                continue
            if not tried.finding or (further_is_enough and tried.understood > last.understood):
                return tried
        return None

    async def run(self) -> str | None:
        """Raises WireMismatch. Returns a note if it failed in a way that a mismatch also would."""
        best = first = await self._try(Draft())
        if not first.finding or isinstance(first.finding, Unsupported | AdapterLost):
            return None
        for _ in range(MAX_ROUNDS):
            if not (best.finding and (better := await self._better(best))):
                break
            best = better
        if best is not first and not best.finding and not (await self._try(Draft())).finding:
            return None  # It was only slow to start.
        answers = [e.status for e in exchanges(first.trace) if e.kind == "response"]
        lost = not first.understood and bool(answers) and set(answers) <= set(NOT_UNDERSTOOD)
        if best is first and not lost:
            if not (first.finding.timed_out or any(400 <= each < 500 for each in answers[-1:])):
                return None
            return (
                f"The plainest case, {self._case.id}, fails too. If the product's wire is not the "
                "spec's, `wiregate learn` writes its binding; see docs/bindings.md."
            )
        raise WireMismatch(
            f"the product's wire does not fit [binding.{self._wiring.table}]; no case was run",
            ["This is what travelled:", *first.shown, *self._advice(best), HOW_TO_LEARN],
        )

    def _advice(self, best: _Attempt) -> list[str]:
        if not best.draft.lines:
            return ["No lines were found that fit. Give the route under `calls`, or a `prefix`."]
        how = "gets further" if best.finding else "passes"
        lines = best.draft.text(self._wiring.table)
        return [f"With these lines in wiregate.toml, {self._case.id} {how}:", "", *lines, ""]


async def preflight(cases: Sequence[Case], context: Context) -> list[str]:
    """Notes for the report. Raises WireMismatch."""
    planned = {p for case in cases if case.live for p in all_suites()[case.suite].profiles}
    notes = []
    for wiring in wirings():
        if code := context.bindings.get(wiring.table, wiring.model).code:
            load_code(code)
        for profile in planned.intersection(wiring.happy_paths):
            for case_id in wiring.happy_paths[profile]:
                case = find_case(case_id, context.bindings)
                assert case, f"{case_id} is no case"
                if note := await _Preflight(wiring, profile, case, context).run():
                    notes.append(note)
                    break
    return notes
