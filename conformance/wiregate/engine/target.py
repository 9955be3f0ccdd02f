"""What answers ops: an adapter, a filter, or nothing at all beside a server's URL."""

from wiregate.engine.errors import NotCovered, Unsupported
from wiregate.engine.link import JsonObject, Link, Reply
from wiregate.engine.specfiles import is_newer


def lacking(*ops: str) -> Unsupported:
    kind = NotCovered if all(map(is_newer, ops)) else Unsupported
    return kind(f"needs an adapter with: {', '.join(ops)}")


class Target:
    """The base offers no ops."""

    name = "server"
    version = ""
    ops: frozenset[str] = frozenset()
    routed: frozenset[str] = frozenset()  # Hooks for which a binding names the server's routes.
    notes: tuple[str, ...] = ()  # What a pass against this kind of target does not show.
    overlap = 1  # How many pure calls to make at once.
    live_overlap = 4  # How many live cases, if its clock is virtual.
    effort = 1.0  # The share of the usual generated inputs that it can take in the usual time.

    async def __aenter__(self) -> None:
        try:
            await self.start()
        except BaseException:
            await self.close()
            raise

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def start(self) -> None:
        pass

    async def close(self) -> None:
        pass

    async def call(self, op: str, params: JsonObject) -> Reply:
        raise Unsupported(f"needs an adapter with the op {op}")

    async def link(self) -> Link:
        """The current conversation, for ops that keep state."""
        raise Unsupported("needs an adapter")

    async def catch_up(self) -> None:
        """Return once the target has worked off what it was given. It never raises a finding."""

    def forgive_hangs(self) -> None:
        """Its hangs so far turned out to be the machine's."""

    async def check_alive(self) -> None:
        """Raise AdapterLost if silence is the adapter's fault, not the implementation's choice."""
