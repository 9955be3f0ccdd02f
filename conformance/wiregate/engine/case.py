"""Cases, the suites that hold them, and what a case is given to run with."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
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
    # The last very large input that was accepted, so that it is not sent again as a twin.
    large_accepted: deque[Any] = field(default_factory=lambda: deque(maxlen=1))


@dataclass(frozen=True)
class Generator:
    """Where a generated case gets its inputs. They are JSON values, so that they can be saved."""

    strategy: Callable[[bool], "SearchStrategy[Any]"]  # Takes `Context.large`.
    examples: int
    shrink_calls: int
    # Simpler inputs to try after Hypothesis has shrunk, most promising first.
    smaller: Callable[[Any], Iterable[Any]] = lambda _value: ()
    seeded: bool = False  # Hypothesis draws only a seed, which it has no way to shrink.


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

    @property
    def suite(self) -> str:
        return self.id.partition("/")[0]

    @property
    def live(self) -> bool:
        return self.kind in ("live", "scenario")


class CaseSource(ABC):
    """A module-level object in a suite's module that stands for one case or several."""

    @abstractmethod
    def cases(self, suite: str, bindings: Bindings) -> Iterable[Case]: ...


@dataclass(frozen=True)
class Suite:
    name: str
    about: str
    modules: tuple[str, ...]  # Imported only when the suite is used.
    needs: tuple[str, ...]  # With these ops, the suite runs when the user names none.
    profiles: tuple[str, ...] = ()
    server: bool = False  # It can be run against --url.
    optional: str | None = None  # Why it runs only when named, or against the reference.

    def cases(self, bindings: Bindings) -> list[Case]:
        return [
            case
            for module in self.modules
            for source in vars(import_module(module)).values()
            if isinstance(source, CaseSource)
            for case in source.cases(self.name, bindings)
        ]


def slug(function: Callable[..., Any]) -> str:
    return function.__name__.replace("_", "-")


def summary(function: Callable[..., Any]) -> str:
    return " ".join((function.__doc__ or "").split())
