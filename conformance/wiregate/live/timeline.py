"""From a case's trace to the few lines that a report shows."""

from collections.abc import Sequence

from wiregate.engine.errors import Finding, Step, Violation
from wiregate.engine.secrets import Secrets
from wiregate.live.trace import Entry

MAX_STEPS_SHOWN = 40
MAX_STEPS_READ = 2000


def attach_timeline(
    finding: Finding, trace: Sequence[Entry], start_ms: int, secrets: Secrets, of_server: bool
) -> None:
    """It also masks the case's secrets in all of the finding."""
    evidence: list[Entry] = finding.evidence
    entries = [entry for entry in trace if entry.shown or entry in evidence]
    for entry in entries[:MAX_STEPS_READ] + entries[MAX_STEPS_READ:][-MAX_STEPS_SHOWN:]:
        (secrets.server_said if of_server and entry.by_subject else secrets.we_said)(entry.line)
    if evidence and evidence[-1] in entries:
        entries = entries[: entries.index(evidence[-1]) + 1]

    def step(entry: Entry) -> Step:
        who = entry.at_ms - start_ms, entry.sender, entry.receiver
        if entry not in evidence:
            return Step(*who, secrets.mask(entry.line))
        return Step(*who, secrets.mask(entry.line), "broke" if entry is evidence[-1] else "led")

    earlier, shown = entries[:-MAX_STEPS_SHOWN], entries[-MAX_STEPS_SHOWN:]
    steps = [step(entry) for entry in earlier if entry in evidence]
    if earlier:
        steps.append(
            Step(shown[0].at_ms - start_ms, "runner", "", f"({len(earlier)} earlier steps)")
        )
    steps += map(step, shown)
    for name in ("message", "expected", "actual", "cause", "input"):
        if text := getattr(finding, name):
            setattr(finding, name, secrets.mask(text))
    if isinstance(finding, Violation):
        at_ms = steps[-1].at_ms if steps else 0
        steps.append(Step(at_ms, "runner", "", f"BROKEN: {finding.message}"))
    finding.timeline, finding.evidence = steps, []
