"""The stage for a server under test, with the runner as its client."""

from contextlib import suppress
from typing import Any, ClassVar

import httpx

from wiregate.engine.link import JsonObject
from wiregate.engine.target import lacking
from wiregate.live.instance import Instance
from wiregate.live.scene import Scene
from wiregate_ref.wire.json_text import loads


def members_of(response: httpx.Response) -> JsonObject:
    """Those of its JSON object that are not null. It has none if it is anything else."""
    with suppress(ValueError, httpx.StreamError):
        if isinstance(reply := loads(response.content.decode("utf-8-sig")), dict):
            return {name: value for name, value in reply.items() if value is not None}
    return {}


class ServerScene(Scene):
    """The server is the one at --url, or else a new one from the adapter's op `<role>.open`."""

    role: ClassVar[str]
    has_hooks: ClassVar[bool] = True  # Other ops, which reach a server at --url too.
    instance: Instance | None = None

    def __init_subclass__(cls) -> None:
        cls.needs_without_url = (f"{cls.role}.open",)

    async def reach(self, label: str, **params: Any) -> str:
        """Its URL. `label` and `params` are for the adapter's instance, if it needs one."""
        server = self.context.server
        if server and not (self.has_hooks and self.offers("open")):
            self.clock.virtual = False  # Whatever clock the adapter has, it is not this server's.
            return server.url
        given = {"url": server.url.rstrip("/")} if server else {}
        self.instance = await self.open(self.role, label, **given, **params)
        return server.url if server else str(self.instance.opened["url"])

    def offers(self, *hooks: str) -> bool:
        return all(f"{self.role}.{name}" in self.context.target.ops for name in hooks)

    @property
    def hooks(self) -> Instance:
        if self.instance is None:
            raise lacking(*self.needs_without_url)
        return self.instance

    @property
    def on_loopback(self) -> bool:
        return not self.context.server or self.context.server.loopback
