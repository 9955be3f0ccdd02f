"""Hooks for one server that outlives the cases, at the URL that the runner was given."""

from contextlib import AsyncExitStack
from urllib.parse import urlsplit

from wiregate.areas.m1.server.adapter import ServerHooks
from wiregate_kit import serve
from wiregate_ref import digest
from wiregate_ref.m1.binding import Binding
from wiregate_ref.m1.server.agents import Agents
from wiregate_ref.m1.server.app import agents_app
from wiregate_ref.m1.server.jwks import RealmKeys
from wiregate_ref.refusal import Refusal
from wiregate_ref.serving import serving
from wiregate_ref.transport import http_client


class ClockOfTheCase:
    current = None

    def now_ms(self):
        return self.current.now_ms()

    def call_later(self, delay_ms, callback):
        return self.current.call_later(delay_ms, callback)


CLOCK, RUNNING = ClockOfTheCase(), AsyncExitStack()
AGENTS = Agents(CLOCK, Binding(), digest.Binding())


class Attached(ServerHooks):
    async def open(self, params):
        started, CLOCK.current, self._agents = CLOCK.current, self._clock, AGENTS
        if not started:
            app = agents_app(AGENTS, RealmKeys(params["issuer"], http_client(), CLOCK))
            await RUNNING.enter_async_context(serving(app, urlsplit(params["url"]).port))
        return {"url": params["url"]}


serve("long-lived", "1", roles={"m1-server": Attached}, refusals=(Refusal,))
