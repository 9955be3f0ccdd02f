"""Known failures, each waived on its own with a reason."""

from collections.abc import Callable, Sequence
from datetime import date
from pathlib import Path
from typing import Annotated, Literal

import tomli_w
from pydantic import Field, StringConstraints

from wiregate.engine.errors import CannotRun
from wiregate.engine.files import Strict, read_toml, validate, write_text
from wiregate.engine.results import Result
from wiregate.engine.text import printable


class Waiver(Strict):
    case: str = Field(description="One case id, never a pattern.")
    reason: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    status: Literal["fail", "warn", "error", "unsupported"] | None = Field(
        None, description="Waive only this outcome, so that a worse one is still reported."
    )
    rule: str | None = Field(None, description="Waive only a breach of this rule.")
    expires: date | None = Field(None, description="The last day on which it holds.")

    def mismatch(self, result: Result) -> str | None:
        """Why it does not cover this result."""
        if self.status not in (None, result.status):
            return f"it waives only a {self.status}"
        if self.rule not in (None, result.broken):
            now = f"breaks {result.broken}" if result.broken else f"ends as {result.status}"
            return f"it waives only {printable(self.rule or '')}, and the case now {now}"
        return None


class Baseline(Strict):
    """A baseline file, in TOML."""

    format: Literal[1]
    waive: list[Waiver] = []

    @property
    def pinned_rules(self) -> dict[str, str]:
        return {waiver.case: waiver.rule for waiver in self.waive if waiver.rule}


def load_baseline(path: Path) -> Baseline:
    baseline = validate(Baseline, read_toml(path), str(path))
    seen = set()
    for waiver in baseline.waive:
        if waiver.case in seen:
            raise CannotRun(f"{path}: {waiver.case} is waived twice")
        seen.add(waiver.case)
    return baseline


def save_baseline(path: Path, baseline: Baseline) -> None:
    entries = (tomli_w.dumps(waiver.model_dump(exclude_none=True)) for waiver in baseline.waive)
    header = tomli_w.dumps({"format": baseline.format})
    write_text(path, "\n[[waive]]\n".join([header, *entries]))


def waivable(result: Result) -> bool:
    return result.status != "pass" and (result.ran or result.status != "error")


def apply_baseline(
    baseline: Baseline, results: Sequence[Result], exists: Callable[[str], bool], today: date
) -> list[str]:
    """Mark the waived results, and return the entries that fail the run."""
    by_case: dict[str, list[Result]] = {}  # A campaign may find several things in one case.
    for result in results:
        by_case.setdefault(result.case, []).append(result)
    problems = []
    for waiver in baseline.waive:
        own = by_case.get(waiver.case, [])
        entry = f"baseline entry {printable(waiver.case)}"
        if not own and not exists(waiver.case):
            problems.append(f"{entry} is unknown: no case has that id")
        elif waiver.expires and waiver.expires < today:
            problems.append(f"{entry} expired on {waiver.expires}: fix the case or renew it")
        elif own and all(result.not_covered for result in own) and waiver.status != "unsupported":
            continue  # It may still fail on a machine that can host it.
        elif own and all(result.status == "pass" for result in own):
            problems.append(f"{entry} is stale: the case passes now, so remove the entry")
        else:
            for result in filter(waivable, own):
                if mismatch := waiver.mismatch(result):
                    problems.append(f"{entry} is stale: {mismatch}")
                else:
                    result.status, result.waiver = "waived", printable(waiver.reason)
    return problems
