"""The catalogue of rules, read from the same pages that people read."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Literal, cast

from wiregate.engine.specfiles import SPEC

Level = Literal["MUST", "SHOULD"]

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


def parse_rules(markdown: str, page: str) -> list[Rule]:
    rules = []
    for rule_id, body in _HEADING.findall(markdown):
        match = _BODY.fullmatch(body)
        if match is None:
            raise ValueError(f"{page}: {rule_id} lacks '**LEVEL** · origin · role' or its text")
        level, origin, source, role, text = match.groups()
        text = " ".join(text.split())
        rules.append(Rule(rule_id, cast(Level, level), origin, source, role, text, page))
    return rules


@cache
def catalogue() -> dict[str, Rule]:
    rules: dict[str, Rule] = {}
    for path in sorted(SPEC.rglob("*.md")):
        page = path.relative_to(SPEC).as_posix()
        for rule in parse_rules(path.read_text(encoding="utf-8"), page):
            if rules.setdefault(rule.id, rule) is not rule:
                raise ValueError(f"{page}: {rule.id} is already defined")
    return rules


def highest_level(rule_ids: Iterable[str]) -> Level:
    return "MUST" if any(catalogue()[rule].level == "MUST" for rule in rule_ids) else "SHOULD"
