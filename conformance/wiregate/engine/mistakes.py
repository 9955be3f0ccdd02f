"""Looking a wrong answer up in a table of known mistakes."""

import re
from collections.abc import Iterable

from wiregate.engine.link import Reply
from wiregate.engine.probe import Probe

# A rule without its area, a case-blind pattern in the input, and what to tell the user.
Mistakes = Iterable[tuple[str, str, str]]


def first_match(rule: str, text: str, mistakes: Mistakes) -> str | None:
    for name, pattern, advice in mistakes:
        if name == rule.partition(".")[2] and re.search(pattern, text, re.I | re.A):
            return advice
    return None


def known_mistake(
    probe: Probe, reply: Reply, text: str, why_accepted: Mistakes, why_refused: Mistakes
) -> str | None:
    """For input that was accepted but had to be refused, or the reverse."""
    if probe.ok is None and reply.ok is not None:
        return first_match(probe.rule, text, why_accepted)
    if probe.ok is not None and reply.ok is None:
        return first_match(probe.refusal_breaks or probe.rule, text, why_refused)
    return None
