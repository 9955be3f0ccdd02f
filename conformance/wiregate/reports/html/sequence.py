"""A timeline, laid out as a sequence diagram."""

from collections.abc import Sequence
from dataclasses import dataclass

from wiregate.engine.errors import Step


@dataclass(frozen=True)
class PlacedStep:
    step: Step
    time: str  # Empty while the clock stands still.
    source: int  # Lanes, from 0.
    target: int

    @property
    def kind(self) -> str:
        if not self.step.receiver:
            return "broken" if self.step.text.startswith("BROKEN") else "note"
        return "leftward" if self.target < self.source else "rightward"


@dataclass(frozen=True)
class Diagram:
    lanes: list[str]
    lines: list[PlacedStep]


def lay_out(timeline: Sequence[Step]) -> Diagram:
    names = (name for step in timeline if step.receiver for name in (step.sender, step.receiver))
    ordered = sorted(dict.fromkeys(names), key=lambda name: name != "runner")
    lanes = {name: index for index, name in enumerate(ordered)}
    lines, shown_ms = [], None
    for step in timeline:
        time = "" if step.at_ms == shown_ms else f"{step.at_ms / 1000:,.3f} s"
        lines.append(PlacedStep(step, time, lanes.get(step.sender, 0), lanes.get(step.receiver, 0)))
        shown_ms = step.at_ms
    return Diagram(ordered, lines)
