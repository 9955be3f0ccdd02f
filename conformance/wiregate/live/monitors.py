"""A monitor holds one safety rule for all time. Each live case is judged by all of its scene's."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from wiregate.engine.errors import Violation
from wiregate.live.trace import Entry

K = TypeVar("K")
V = TypeVar("V")


class Recent(OrderedDict[K, V]):
    """A monitor's memory: past `limit` keys, it forgets the oldest."""

    def __init__(self, limit: int = 10_000) -> None:
        super().__init__()
        self._limit = limit

    def __setitem__(self, key: K, value: V) -> None:
        super().__setitem__(key, value)
        if len(self) > self._limit:
            self.popitem(last=False)


def require(holds: object, otherwise: str, rule: str | None) -> None:
    if not holds:
        raise Violation(otherwise, rule)


class Monitor:
    """It sees each entry once, in order, and keeps only what it needs, since a capture can be long.

    It raises a Violation that names its rule, and knows nothing of the case.
    """

    rules: tuple[str, ...] = ()  # Those that it can decide.
    applied = False  # It has seen something of the kind that it judges.

    def see(self, entry: Entry) -> None:
        raise NotImplementedError

    def finish(self) -> None:
        """After the last entry."""


def judge(monitors: Sequence[Monitor], trace: Iterable[Entry]) -> Iterator[Violation]:
    """Every violation, with the entry that showed it as the last of its `evidence`."""
    for entry in trace:
        for monitor in monitors:
            try:
                monitor.see(entry)
            except Violation as violation:
                violation.evidence.append(entry)
                yield violation
    for monitor in monitors:
        try:
            monitor.finish()
        except Violation as violation:
            yield violation
