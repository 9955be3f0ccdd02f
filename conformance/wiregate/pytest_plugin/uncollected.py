"""Gates that were made and never collected, which would let a session pass with nothing tested."""

import weakref
from collections.abc import Callable, Generator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import pytest

ADVICE = "assign it to a name of its own at the top of a test module"


@dataclass
class _MadeGate:
    gate: "weakref.ref[Callable[[], None]]"
    file: Path
    line: int


class UncollectedGates:
    active: ClassVar[list["UncollectedGates"]] = []  # Sessions may nest, as under pytester.

    def __init__(self) -> None:
        self._waiting: list[_MadeGate] = []
        self._modules: set[Path] = set()
        self._collected = False

    def made(self, gate: Callable[[], None], file: str, line: int) -> None:
        if self._collected:
            message = f"wiregate: conformance(...) inside a test or fixture runs nothing; {ADVICE}"
            pytest.fail(message, pytrace=False)
        self._waiting.append(_MadeGate(weakref.ref(gate), Path(file).resolve(), line))

    def found(self, gate: object) -> None:
        self._waiting = [made for made in self._waiting if made.gate() is not gate]

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        before = len(self._waiting)
        report = (yield).get_result()
        if not report.passed:  # Skipped or broken, which pytest shows.
            del self._waiting[before:]
        elif isinstance(collector, pytest.Module):
            self._modules.add(collector.path.resolve())

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._collected = True
        # A helper module may hold gates for tests that were not asked for, and so may a class.
        whole = not any("::" in argument for argument in session.config.args)
        for made in self._waiting:
            in_tests = made.file in self._modules or made.file.name == "conftest.py"
            if made.gate() is None or (whole and in_tests):
                where = f"{made.file.name}:{made.line}"
                message = f"wiregate: the gate made at {where} was never collected; {ADVICE}"
                report = pytest.CollectReport(where, "failed", message, [])
                session.config.hook.pytest_collectreport(report=report)

    def pytest_unconfigure(self) -> None:
        self.active.remove(self)
