"""What the area's scenarios share: an event is a method, and then the scene is looked at."""

from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any

from wiregate.areas.ahp.client_scene import ClientScene
from wiregate.live.scenarios import Outcome


def family(
    prefix: str, variants: Mapping[str, Any], act: Callable[[Any], Awaitable[None]]
) -> dict[str, Callable[[], Awaitable[None]]]:
    """One event for each variant, named as in the tables."""
    return {
        f"{prefix}_{name.replace('-', '_')}": partial(act, variant)
        for name, variant in variants.items()
    }


class ClientDriver:
    def __init__(self, scene: ClientScene) -> None:
        self._scene = scene
        self.families: dict[str, Callable[[], Awaitable[None]]] = {}
        self.seen: set[str] = set()  # What the event's own method observed.

    async def look(self) -> set[str]:
        """What the client has done since `mark`. It may be called many times."""
        return set()

    def mark(self) -> None:
        """Called before each event."""

    async def step(self, event: str, allowed: list[Outcome]) -> set[str]:
        self.seen = set()
        self.mark()
        await (self.families.get(event) or getattr(self, event))()

        async def everything() -> set[str]:
            return self.seen | await self.look()

        return await self._scene.settled(everything, lambda seen: seen in allowed)
