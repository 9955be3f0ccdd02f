"""A scene that speaks only the spec, to a product that may have a wire of its own."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from copy import copy
from typing import Any, ClassVar, TypeVar

import httpx

from wiregate.engine.case import Context
from wiregate.live.journal import Journal
from wiregate.live.mapping.members import Members, decode, dump, encode
from wiregate.live.scene import Scene
from wiregate.live.translated import translate
from wiregate_ref.wire.binding import WireBinding

T = TypeVar("T")

_watched: ContextVar[list[Journal] | None] = ContextVar("watched", default=None)


@contextmanager
def watched_journals() -> Iterator[list[Journal]]:
    """Of the scenes that are made in here. These copies keep their traces when a scene ends."""
    journals: list[Journal] = []
    token = _watched.set(journals)
    try:
        yield journals
    finally:
        _watched.reset(token)


class SceneWithBinding(Scene):
    table: ClassVar[str]  # Its name after `binding.` in wiregate.toml.
    model: ClassVar[type[WireBinding]]

    def __init__(self, context: Context, name: str = "") -> None:
        super().__init__(context, name)
        self.stated = context.bindings.get(self.table, self.model)
        translate(self.journal, self.stated, self.clock.now_ms)
        if (watched := _watched.get()) is not None:
            watched.append(copy(self.journal))

    def binding(self, name: str, kind: type[T]) -> T:
        """Its own has the user's settings and the spec's spelling: the boundary does the rest."""
        binding: Any = (
            self.stated.as_the_spec if name == self.table else super().binding(name, kind)
        )
        return binding  # type: ignore[no-any-return]

    def carries(self, name: str, member: str) -> bool:
        """Whether any value of this member of a call or message gets across as it is."""
        return self.stated.carries(name, member)

    def routed(self, hook: str) -> bool:
        """Whether the product has a route for what would otherwise need this hook."""
        return self.context.server is not None and hook in self.stated.calls

    async def by_route(
        self,
        hook: str,
        url: str,
        headers: Mapping[str, str] | Iterable[tuple[str, str]] = (),
        /,
        **members: Any,
    ) -> httpx.Response:
        """A member that is bytes is JSON already, and travels untouched."""
        pairs = [(k, decode(v) if isinstance(v, bytes) else dump(v)) for k, v in members.items()]
        method, _, path = self.model.vocabulary.calls[hook].route.partition(" ")
        fields = {**dict(headers), "content-type": "application/json"}
        body = encode(str(Members(pairs)))
        return await self.dial.request(method, url + path, headers=fields, content=body)
