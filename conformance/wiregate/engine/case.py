"""Cases, the suites that hold them, and what a case is given to run with."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, Any, Literal

from wiregate.engine.bindings import Bindings
from wiregate.engine.secrets import Secrets
from wiregate.engine.target import Target

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy


@dataclass(frozen=True)
class Server:
    """A running server that the user named with --url."""

    url: str
    loopback: bool
    token: str | None = field(default=None, repr=False)
    ca_file: Path | None = None


@dataclass(frozen=True)
class Context:
    target: Target
    server: Server | None = None
    bindings: Bindings = field(default_factory=Bindings)
    secrets: Secrets = field(default_factory=Secrets)
    seed: int = 0
    effort: float = 1.0  # Scales how many inputs each generated case tries.
    large: bool = False  # Whether generators may make inputs that are slow to check.
    patience: float = 5.0  # Real seconds to wait for something that is due.
    overlap: int | None = None  # How many live cases to run at once; by default, what fits.
    waived: Mapping[str, str] = field(default_factory=dict)  # A case, and its rule in the baseline.
    absent: frozenset[str] = frozenset()  # The optional parts that the product does not have.
    fail_fast: bool = False  # The first finding is wanted soon, so quick cases go first.
    # With --process-per-case: makes an adapter, not yet started, that has this environment.
    spawn: Callable[[Mapping[str, str]], Target] | None = None
    # The last very large input that was accepted, so that it is not sent again as a twin.
    large_accepted: deque[Any] = field(default_factory=lambda: deque(maxlen=1))


@dataclass(frozen=True)
class Generator:
    """Where a generated case gets its inputs. They are JSON values, so that they can be saved."""

    examples: int
    shrink_calls: int
    # Either Hypothesis draws and shrinks them. This takes `Context.large`, and so does `draws`.
    strategy: Callable[[bool], "SearchStrategy[Any]"] | None = None
    # Or they are made from random numbers, without end, in an order that covers the most first.
    draws: Callable[[Random, bool], Iterator[Any]] | None = None
    # Simpler inputs to try after Hypothesis has shrunk, most promising first.
    smaller: Callable[[Any], Iterable[Any]] = lambda _value: ()


@dataclass(frozen=True)
class Case:
    id: str
    rules: tuple[str, ...]
    about: str
    kind: Literal["vector", "property", "live", "scenario"]
    # Returns on a pass and raises a Finding otherwise. Takes the generated input, or None.
    check: Callable[[Context, Any], Awaitable[None]]
    needs: frozenset[str] = frozenset()
    needs_without_url: frozenset[str] = frozenset()
    generator: Generator | None = None
    part: str | None = None  # An optional part of the product, without which it does not apply.

    @property
    def suite(self) -> str:
        return self.id.partition("/")[0]

    @property
    def live(self) -> bool:
        return self.kind in ("live", "scenario")


class CaseSource(ABC):
    """A module-level object in a suite's module that stands for one case or several."""

    def is_declared_in(self, module: str) -> bool:
        """False where it is only imported."""
        return True

    @abstractmethod
    def cases(self, suite: str, bindings: Bindings) -> Iterable[Case]: ...


def slug(function: Callable[..., Any]) -> str:
    return function.__name__.replace("_", "-")


def summary(function: Callable[..., Any]) -> str:
    return " ".join((function.__doc__ or "").split())
