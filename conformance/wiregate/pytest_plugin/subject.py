"""What a gate tests: from its settings to a plan, and to a started target."""

import pkgutil
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from wiregate.engine.case import Context
from wiregate.engine.catalogue import check_bindings
from wiregate.engine.config import DEFAULT_PATH, STARTED_URL, load_options
from wiregate.engine.connect import make_context
from wiregate.engine.errors import CannotRun
from wiregate.engine.selection import Plan, make_plan
from wiregate.engine.starting import filled, free_port, started_server, surroundings
from wiregate.pytest_plugin.in_process import InProcessAdapter, in_a_thread, serving_with_lifespan

_PATHS = ("config", "baseline", "regressions", "token_file", "ca_file")


class Subject:
    """Paths and commands in `settings` are relative to `root`, wherever pytest was started."""

    def __init__(self, settings: dict[str, Any], root: Path) -> None:
        given = {key: value for key, value in settings.items() if value is not None}
        self.app, self._token = given.pop("app", None), given.pop("token", None)
        # Not isinstance: a repository may hold its own copy of the kit.
        self._kit = given["adapter"] if hasattr(given.get("adapter"), "receive") else None
        if self._kit:
            given["adapter"] = "(in this process)"
        if self.app:
            given.setdefault("url", STARTED_URL)
            if not str(given["url"]).partition("://")[2].startswith("127.0.0.1:{port}"):
                raise CannotRun(f"with app, url must be like {STARTED_URL} or its ws:// form")
        if (root / DEFAULT_PATH).exists():
            given.setdefault("config", DEFAULT_PATH)
        given |= {key: root / given[key] for key in _PATHS if key in given}
        if given.keys() & {"adapter", "filter"}:
            given["command_folder"] = root
        if "start" in given:
            given["start_folder"] = root
        self.options = load_options(given)
        if self.app:
            self.options.start = None

    def _context(self, port: int) -> Context:
        url = self.options.url and self.options.url.replace("{port}", str(port))
        target = InProcessAdapter(self._kit, self.options.timeout) if self._kit else None
        context = make_context(self.options.model_copy(update={"url": url}), target)
        if self._token is None:
            return context
        if context.server is None:
            raise CannotRun("token goes with app or url")
        server = replace(context.server, token=context.secrets.add(self._token))
        return replace(context, server=server)

    async def plan(self) -> Plan:
        context = self._context(port=1)  # Planning dials nothing.
        check_bindings(context.bindings)
        named = self.options.suites or self.options.profiles
        async with nullcontext() if named else context.target:  # Otherwise its ops decide.
            return make_plan(self.options, context)

    async def _serve_app(self, context: Context, stack: AsyncExitStack) -> Context:
        # An app may fetch its keys with a blocking call as it starts, which stops this loop.
        with in_a_thread(surroundings(self.options, context)) as values:
            patch = stack.enter_context(pytest.MonkeyPatch.context())
            for name, value in self.options.environment.items():
                patch.setenv(name, filled(value, values))
            app = pkgutil.resolve_name(self.app) if isinstance(self.app, str) else self.app
            port = await stack.enter_async_context(serving_with_lifespan(app))
        await stack.enter_async_context(surroundings(self.options, context))
        return replace(self._context(port), bindings=context.bindings)

    @asynccontextmanager
    async def started(self) -> AsyncIterator[Context]:
        async with AsyncExitStack() as stack:
            context = self._context(free_port())
            if self.app:
                context = await self._serve_app(context, stack)
            await stack.enter_async_context(context.target)
            await stack.enter_async_context(started_server(self.options, context))
            yield context
