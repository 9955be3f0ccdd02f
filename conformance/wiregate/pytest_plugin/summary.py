"""What only a whole gate can show: what it left out, and whether any of its cases ran.

It travels on the test reports, since under xdist no one process runs all the cases.
"""

from __future__ import annotations  # pytest 7 lacks some of the names.

from collections.abc import Generator
from typing import Any, TypedDict

import pytest


class GateOutcome(TypedDict):
    gate: str
    not_tested: list[str]
    ran: bool


GATE_OUTCOME = pytest.StashKey[GateOutcome]()


class Summary:
    def __init__(self) -> None:
        self._not_tested: dict[str, list[str]] = {}
        self._ran: set[str] = set()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, None]:
        made = yield
        if GATE_OUTCOME in item.stash:
            vars(made.get_result())["wiregate"] = item.stash[GATE_OUTCOME]

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if outcome := getattr(report, "wiregate", None):
            self._not_tested[outcome["gate"]] = outcome["not_tested"]
            if outcome["ran"]:
                self._ran.add(outcome["gate"])

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        in_worker = hasattr(session.config, "workerinput")
        if self._not_tested.keys() - self._ran and not (in_worker or session.exitstatus):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        for gate, lines in self._not_tested.items():
            if lines or gate not in self._ran:
                terminalreporter.section(f"wiregate: {gate}")
            for line in lines:
                terminalreporter.line(line)
            if gate not in self._ran:
                terminalreporter.line(
                    "COULD NOT RUN: no case got as far as keeping or breaking a rule.", red=True
                )
