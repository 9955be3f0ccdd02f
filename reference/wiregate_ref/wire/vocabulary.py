"""A system's calls and messages as the spec has them: what a binding maps from."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

PARAMETER = re.compile(r"\{(\w+)\}")


@dataclass(frozen=True)
class Call:
    """A member that ends in `?` may be left out."""

    route: str  # A method and a path.
    request: str = ""
    reply: str = ""
    form: bool = False
    assumed: Mapping[str, str] = field(default_factory=dict)  # What a wire need not say.
    like: str = ""  # The call whose route it shares. Its first `assumed` member tells them apart.
    op: str = ""  # The hook that it stands in for. It exists only where a binding gives its route.

    def members(self, side: str) -> list[str]:
        in_path = PARAMETER.findall(self.route) if side == "request" else []
        return in_path + names(getattr(self, side))


@dataclass(frozen=True)
class Vocabulary:
    calls: Mapping[str, Call]
    messages: Mapping[str, str]  # Each type of event or frame, and its members.
    fields: tuple[str, ...]
    words: tuple[str, ...]
    hold_words: tuple[str, ...]  # The members whose values are words.
    hold_messages: tuple[str, ...]  # The members whose values are lists of objects of our fields.
    ids: tuple[str, ...]  # Messages that agree on one of these are about the same thing.
    secrets: tuple[str, ...]
    moments: tuple[str, ...] = ()  # RFC 3339 times.
    durations: tuple[str, ...] = ()  # Whole seconds.
    stand_ins: Mapping[str, str] = field(default_factory=dict)  # Until the wire names the real id.


def names(members: str) -> list[str]:
    return members.replace("?", "").split()


def required(members: str) -> list[str]:
    return [name for name in members.split() if not name.endswith("?")]
