"""The catalogue of rules, read from the same pages that people read."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Literal, cast

from wiregate.engine.errors import CannotRun
from wiregate.engine.specfiles import reading, spec_files, spec_text

Level = Literal["MUST", "SHOULD"]

# A decided MUST names one of these, as in `decided (harm: secret)`.
HARMS = {
    "command": "harm: a command runs that was not signed and approved, or runs twice",
    "secret": "harm: a secret or private text goes where it should not",
    "intruder": "harm: a stranger or another tenant gets in",
    "lost-outcome": "harm: an outcome is lost",
    "signed-bytes": "harm: two sides sign different bytes",
}

_HEADING = re.compile(r"^#{2,4} `([a-z0-9-]+\.[a-z0-9.-]+)`\n(.*?)(?=^#|\Z)", re.M | re.S)
_BODY = re.compile(
    r"\s*\*\*(MUST|SHOULD)\*\* · (stated|decided)(?: \((.+?)\))? · ([^\n]+)\n\n(.+?)(?:\n\n.*)?",
    re.S,
)


@dataclass(frozen=True)
class Rule:
    id: str
    level: Level
    origin: str
    source: str | None
    role: str
    text: str
    page: str

    @property
    def ground(self) -> str:
        """Why it binds, for a failure's headline."""
        if self.origin == "stated":
            return f"stated in {self.source}"
        return HARMS.get((self.source or "").removeprefix("harm: "), "this spec's advice")


def parse_rules(markdown: str, page: str) -> list[Rule]:
    rules = []
    for rule_id, body in _HEADING.findall(markdown):
        match = _BODY.fullmatch(body)
        if match is None:
            raise ValueError(f"{rule_id} lacks '**LEVEL** · origin · role' or its text")
        level, origin, source, role, text = match.groups()
        text = " ".join(text.split())
        rules.append(Rule(rule_id, cast(Level, level), origin, source, role, text, page))
    return rules


@cache
def catalogue() -> dict[str, Rule]:
    rules: dict[str, Rule] = {}
    for page in spec_files(suffix=".md"):
        with reading(page):
            for rule in parse_rules(spec_text(page), page):
                if (first := rules.setdefault(rule.id, rule)) is not rule:
                    raise ValueError(f"{rule.id} is already defined in {first.page}")
    return rules


def highest_level(rule_ids: Iterable[str]) -> Level:
    try:
        return "MUST" if any(catalogue()[rule].level == "MUST" for rule in rule_ids) else "SHOULD"
    except KeyError as unknown:
        raise CannotRun(f"a case names the rule {unknown}, which no spec page defines") from None
