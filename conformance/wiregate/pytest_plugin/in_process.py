"""A kit's adapter and an ASGI app, inside the test process."""

import asyncio
import logging
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager
from contextvars import ContextVar, copy_context
from functools import partial
from typing import Any, TypeVar

import pytest
from anyio.from_thread import start_blocking_portal

from wiregate.engine.adapter import Adapter
from wiregate.engine.errors import CannotRun
from wiregate.engine.link import Link
from wiregate_kit import Adapter as Kit

T = TypeVar("T")

# A late reply goes to the conversation that asked, not to the one that replaced it after a hang.
_ASKED_BY: ContextVar[Link] = ContextVar("asked_by")


class InProcessAdapter(Adapter):
    notes = (
        "The adapter ran inside pytest: only sys.stdout, sys.stderr and logging were searched "
        "for secrets.",
    )

    def __init__(self, kit: Kit, timeout: float) -> None:
        super().__init__(self._join, timeout)
        self._kit = kit

    async def _join(self) -> Link:
        loop, context = asyncio.get_running_loop(), copy_context()
        link = Link(lambda line: context.run(self._kit.receive, line))
        context.run(_ASKED_BY.set, link)
        self._kit.write = lambda line: loop.call_soon_threadsafe(_ASKED_BY.get(link).feed, line)
        return link

    @contextmanager
    def overhearing(self) -> Iterator[None]:
        """Give cases what a child's standard error would have held, to look for secrets in."""

        def overhear(text: str) -> None:
            if self._link:
                self._link.feed_stderr(text.encode(errors="replace"))

        def tee(write: Callable[[str], int], text: str) -> int:
            overhear(text)
            return write(text)

        class Records(logging.Handler):
            def emit(self, record: logging.LogRecord) -> None:
                overhear(self.format(record) + "\n")

        with pytest.MonkeyPatch.context() as patch:
            # The streams are not replaced, since log handlers hold on to them.
            for stream in (sys.stdout, sys.stderr):
                patch.setattr(stream, "write", partial(tee, stream.write))
            patch.setattr(logging.root, "handlers", [*logging.root.handlers, Records()])
            yield


@contextmanager
def in_a_thread(manager: AbstractAsyncContextManager[T]) -> Iterator[T]:
    """Keep it open on an event loop of its own."""
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(manager) as value:
        yield value


@asynccontextmanager
async def serving_with_lifespan(app: Any) -> AsyncIterator[int]:
    """Yields the port on 127.0.0.1."""
    import uvicorn
    from uvicorn.lifespan.on import LifespanOn

    from wiregate_ref.serving import serving

    lifespan = LifespanOn(uvicorn.Config(app, log_config=None, ws="none", proxy_headers=False))

    async def with_state(scope: dict[str, Any], receive: Any, send: Any) -> None:
        await app(scope | {"state": lifespan.state.copy()}, receive, send)

    await lifespan.startup()
    if lifespan.should_exit:
        raise CannotRun("the app's start-up failed; see the captured log")
    try:
        async with serving(with_state) as port:
            yield port
    finally:
        await lifespan.shutdown()
