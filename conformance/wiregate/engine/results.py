"""The report of a run, as it is stored in JSON."""

from dataclasses import replace
from typing import Any, Literal

from pydantic import Field

from wiregate.engine.case import Case
from wiregate.engine.errors import AdapterError, Finding, NotCovered, NotRun, Step, Unsupported
from wiregate.engine.files import Strict
from wiregate.engine.rules import Level, highest_level
from wiregate.engine.secrets import Secrets
from wiregate.engine.text import clip, printable

Status = Literal["pass", "fail", "warn", "error", "unsupported", "waived"]
# The last is an audit's, since no capture can show that a product conforms.
Verdict = Literal["conforms", "does not conform", "could not run", "no fault seen"]
EXIT_STATUS: dict[Verdict, int] = {
    "conforms": 0,
    "does not conform": 1,
    "could not run": 2,
    "no fault seen": 0,
}


class Result(Strict):
    """One case. Its text has no control characters and no secrets."""

    case: str
    suite: str
    rules: list[str]
    status: Status
    level: Level = Field(description="Of the broken rule; otherwise the highest of the rules.")
    seconds: float = 0
    ran: bool = Field(True, description="False if the case was unsupported or never reached.")
    broken: str | None = Field(None, description="The rule that was broken.")
    about: str | None = None
    message: str | None = None
    input: str | None = None
    expected: str | None = None
    actual: str | None = None
    cause: str | None = Field(None, description="The likely mistake, where it is a known one.")
    timeline: list[Step] | None = None
    replay: str | None = Field(None, description="A command that runs this case again.")
    waiver: str | None = Field(None, description="The baseline's reason.")
    not_covered: bool | None = Field(
        None, description="True if this machine, or an adapter this old, cannot host the case."
    )
    seed: int = Field(0, exclude=True, description="Kept in the replay file only.")
    generated: Any = Field(None, exclude=True, description="Kept in the replay file only.")

    def blocks(self, strict: bool) -> bool:
        owed = self.level == "MUST" and not self.not_covered
        return self.status not in ("pass", "waived") and (strict or owed)

    @property
    def judged(self) -> bool:
        """Whether a rule was seen to be kept or broken."""
        return self.status == "pass" or self.broken is not None

    @property
    def unreached(self) -> bool:
        return self.status == "error" and not self.ran


class Implementation(Strict):
    name: str
    version: str = ""


class Shard(Strict):
    index: int = Field(ge=1)
    total: int = Field(ge=1)
    plan: str = Field(description="A hash of all shards' cases, equal for the shards of one run.")


class Report(Strict):
    """What `wiregate run --json` writes."""

    format: Literal[1] = 1
    wiregate: str
    implementation: Implementation
    verdict: Verdict
    seed: int
    strict: bool
    seconds: float
    suites: list[str]
    left_out: dict[str, str] = Field({}, description="Suites that did not run, and why.")
    absent: list[str] = Field([], description="The optional parts that were declared absent.")
    notes: list[str] = Field([], description="What a pass does not show.")
    problems: list[str] = Field([], description="What failed the run, apart from its cases.")
    shard: Shard | None = None
    results: list[Result]

    @property
    def exit_status(self) -> int:
        return EXIT_STATUS[self.verdict]


def clean(text: str, secrets: Secrets, limit: int = 1000) -> str:
    return printable(clip(secrets.mask(text), limit))


def _shown(text: str, member: str, case: Case, finding: Finding, secrets: Secrets) -> str:
    if not finding.masked and (case.live or member == "message"):
        return clean(text, secrets)
    # A pure case shows our own public test input and what became of it, which masking would garble.
    public = not case.live and member != "actual"
    return printable(text if public else clip(secrets.mask_known(text), 1000))


def to_result(case: Case, finding: Finding | None, secrets: Secrets, seconds: float = 0) -> Result:
    result = Result(
        case=case.id,
        suite=case.suite,
        rules=list(case.rules),
        status="pass",
        level=highest_level(case.rules),
        seconds=round(seconds, 4),
    )
    if finding is None:
        return result
    if isinstance(finding, Unsupported):
        result.status, result.ran = "unsupported", False
        result.not_covered = isinstance(finding, NotCovered) or None
    elif isinstance(finding, AdapterError) or finding.rule is None:
        result.status, result.ran = "error", not isinstance(finding, NotRun)
        result.level = "MUST" if finding.blocks else finding.level or result.level
    else:
        result.broken = finding.rule
        result.level = highest_level([result.broken])
        result.status = "fail" if result.level == "MUST" else "warn"
        if result.broken not in result.rules:
            result.rules.append(result.broken)
    for name in ("message", "expected", "actual", "cause", "input"):
        if (text := getattr(finding, name)) is not None:
            setattr(result, name, _shown(text, name, case, finding, secrets))
    result.timeline = [
        replace(step, text=printable(clip(step.text, 300))) for step in finding.timeline
    ] or None
    result.about, result.generated, result.seed = case.about, finding.generated, finding.seed
    return result
