"""A gate and its cases, as pytest's nodes."""

import asyncio
import io
import os
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack, contextmanager, nullcontext
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

import pytest
from rich.console import Console

from wiregate.cli.preflight import preflight
from wiregate.engine.baseline import Baseline, apply_baseline, load_baseline
from wiregate.engine.case import Case
from wiregate.engine.catalogue import find_case
from wiregate.engine.errors import CannotRun
from wiregate.engine.results import Result, clean
from wiregate.engine.runner import run_case
from wiregate.engine.secrets import Secrets
from wiregate.engine.text import printable
from wiregate.pytest_plugin.in_process import InProcessAdapter
from wiregate.pytest_plugin.subject import Subject
from wiregate.pytest_plugin.summary import GATE_OUTCOME, GateOutcome
from wiregate.reports.lessons import not_tested
from wiregate.reports.mistakes import Mistake
from wiregate.reports.terminal import print_lesson

_FLAGS = ("seed", "effort", "strict")
_QuietFailure = partial(pytest.fail.Exception, pytrace=False)


@contextmanager
def _plain_errors(kind: Callable[[str], BaseException] = _QuietFailure) -> Iterator[None]:
    try:
        yield
    except CannotRun as error:
        lines = [f"wiregate: {clean(str(error), Secrets())}", *getattr(error, "lines", [])]
        raise kind("\n".join(lines)) from None


def _runner() -> asyncio.Runner:
    """With a factory, it leaves the thread's own event loop to the user's other tests."""
    return asyncio.Runner(loop_factory=asyncio.new_event_loop)


class ConfigFile(pytest.File):
    def collect(self) -> Iterator["Gate"]:
        yield Gate.from_parent(self, name="wiregate", settings={"config": self.path})


class Gate(pytest.Collector):
    """Its target is started before the first case that this process runs, and serves them all."""

    def __init__(self, *, settings: dict[str, Any], **node: Any) -> None:
        super().__init__(**node)
        flags = {key: self.config.getoption(f"wiregate_{key}") for key in _FLAGS}
        self._settings = settings | {key: flag for key, flag in flags.items() if flag is not None}
        self.add_marker("wiregate")

    def collect(self) -> Iterator[pytest.Item]:
        with _plain_errors(self.CollectError), _runner() as runner:
            self._subject = Subject(self._settings, self.config.rootpath)
            self.options = self._subject.options
            self._keep_a_shared_server_to_one_worker()
            plan = runner.run(self._subject.plan())
            path = self.options.baseline
            self.waivers = {w.case: w for w in load_baseline(path).waive} if path else {}
        self._cases = plan.cases
        self.not_tested = [printable(line) for line in not_tested(plan)]
        for case in plan.cases:
            yield CaseItem.from_parent(self, name=case.id, case=case)
        if unplanned := self.waivers.keys() - {case.id for case in plan.cases}:
            yield BaselineItem.from_parent(self, name="baseline", case_ids=sorted(unplanned))

    def _keep_a_shared_server_to_one_worker(self) -> None:
        workers = getattr(self.config, "workerinput", {}).get("workercount", 1)
        if workers > 1 and self.options.url and "{port}" not in self.options.url:
            if not self.config.getoption("loadgroup", False):
                raise CannotRun(
                    "cases on one url would move each other's clock and keys; "
                    "add --dist loadgroup, which keeps them in one worker"
                )
            self.add_marker(pytest.mark.xdist_group("wiregate-url"))

    def setup(self) -> None:
        self._runner, stack = _runner(), AsyncExitStack()
        self.addfinalizer(self._runner.close)
        self.addfinalizer(lambda: self._runner.run(stack.aclose()))
        with _plain_errors():
            self._context = self._runner.run(stack.enter_async_context(self._subject.started()))
            if not self.options.reference:
                self._runner.run(preflight(self._cases, self._context))

    def run(self, case: Case) -> Result:
        target = self._context.target
        listening = target.overhearing() if isinstance(target, InProcessAdapter) else nullcontext()
        with _plain_errors(), listening:
            return self._runner.run(run_case(case, self._context))

    def baseline_problems(self, case_ids: list[str], results: list[Result]) -> list[str]:
        def exists(case_id: str) -> bool:
            return find_case(case_id.partition("@")[0], self._context.bindings) is not None

        entries = [self.waivers[case_id] for case_id in case_ids if case_id in self.waivers]
        return apply_baseline(Baseline(format=1, waive=entries), results, exists, date.today())


class _GateItem(pytest.Item):
    @property
    def gate(self) -> Gate:
        assert isinstance(self.parent, Gate)
        return self.parent

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


class CaseItem(_GateItem):
    def __init__(self, *, case: Case, **node: Any) -> None:
        super().__init__(**node)
        self._case = case
        self.extra_keyword_matches.update(case.rules)

    def runtest(self) -> None:
        gate = self.gate
        result = gate.run(self._case)
        self.stash[GATE_OUTCOME] = GateOutcome(
            gate=gate.nodeid, not_tested=gate.not_tested, ran=result.judged
        )
        problems = gate.baseline_problems([result.case], [result])
        never_reached = result.unreached
        if result.blocks(gate.options.strict) or never_reached:
            problems.insert(0, self._lesson(result))
        if problems:
            pytest.fail("\n".join(problems), pytrace=False)
        if result.status == "unsupported":
            kind = "not covered" if result.not_covered else "unsupported (SHOULD)"
            pytest.skip(f"{kind}: {result.message}")
        if result.status == "waived":
            pytest.xfail(f"waived: {result.waiver}")
        if result.status != "pass":
            pytest.xfail(f"{result.broken or result.status} (SHOULD): {result.message}")

    def _lesson(self, result: Result) -> str:
        options = self.gate.options
        file = os.path.relpath(self.path, self.config.invocation_params.dir)
        inside = self.gate.nodeid.partition("::")[2]
        result.replay = f'pytest "{file}::{inside}::{self.name}"'
        if self._case.generator:
            result.replay += f" --wiregate-seed {options.seed} --wiregate-effort {options.effort:g}"
        if options.strict:
            result.replay += " --wiregate-strict"
        text = io.StringIO()
        console = Console(file=text, width=100, color_system=None)
        print_lesson(console, Mistake(result, [result]), verbose=True)
        return text.getvalue().rstrip()


class BaselineItem(_GateItem):
    """The baseline's entries for cases that this gate does not hold."""

    def __init__(self, *, case_ids: list[str], **node: Any) -> None:
        super().__init__(**node)
        self._case_ids = case_ids

    def runtest(self) -> None:
        if problems := self.gate.baseline_problems(self._case_ids, []):
            pytest.fail("\n".join(problems), pytrace=False)
