"""The written cases again, on a server that has been used, and with a ruder client."""

from types import ModuleType

from wiregate.areas.m1.server import actions, callbacks, exchange, isolation, resuming, tokens
from wiregate.areas.m1.server.realm import OUTAGES, outage, rotate_realm_key
from wiregate.areas.m1.server.scene import AgentsScene
from wiregate.areas.m1.server.session import AgentSession
from wiregate.areas.m1.server.session_scene import HOOKS, GuardScene
from wiregate.engine.case import slug
from wiregate.live import manners
from wiregate.live.cases import LiveCase
from wiregate.live.clock import DAY_MS
from wiregate.live.variations import Varied


async def a_day(m1: AgentsScene) -> None:
    if m1.clock.virtual and m1.has_user:
        await (m1.owner.start_over(DAY_MS) if m1.owner else m1.clock.advance(DAY_MS))
        if m1.owner and isinstance(m1, GuardScene):
            m1.target = await m1.owner.approved()


async def a_new_realm_key(m1: AgentsScene) -> None:
    if m1.clock.virtual:
        await rotate_realm_key(m1)
        await a_day(m1)


async def an_outage(m1: AgentsScene) -> None:
    if m1.clock.virtual:
        await a_day(m1)
        await outage(m1, OUTAGES["5xx"])
        await a_day(m1)


async def a_rotation(m1: AgentsScene) -> None:
    if m1.owner and m1.offers("rotate"):
        await m1.owner.rotate()


async def a_neighbour(m1: AgentsScene) -> None:
    if m1.offers(*HOOKS):
        other = await AgentSession.open(m1, m1.foreign, sub=m1.realm.claims()["sub"])
        await (await other.connect()).post(await other.approved())
        await other.propose()
        await m1.login()


async def a_reconnect(m1: AgentsScene) -> None:
    if m1.owner:
        await m1.owner.post(await m1.owner.approved(), "failed")
        await m1.owner.wait(0)


_PASTS = (a_day, a_new_realm_key, an_outage, a_rotation, a_neighbour, a_reconnect)
PASTS = {slug(each): each for each in _PASTS}
MANNERS = (manners.TRICKLES, manners.FRAGMENTS, manners.ONE_SHOT, manners.SPRAWLS)
# Too long to repeat, or open to a server to decline.
_AS_WRITTEN = (
    *(exchange.unusual_good_tokens, tokens.unusual_good_requests),
    *(resuming.hundreds_of_missed_events, isolation.tenants_that_look_alike),
    *(actions.digest_verifies, actions.ambiguous_args, resuming.old_stream_closes_late),
)


def _written(*modules: ModuleType) -> list[LiveCase]:
    every = (each for module in modules for each in vars(module).values())
    return [each for each in every if isinstance(each, LiveCase) and each not in _AS_WRITTEN]


ABOUT = (
    "Written cases hold after days, rotations, an outage or a reconnect, and beside a neighbour."
)
used_server = Varied("used-server", ABOUT, _written(exchange, tokens), PASTS, MANNERS, 6)
used_session = Varied(
    "used-session", ABOUT, _written(actions, resuming, callbacks, isolation), PASTS, MANNERS, 6
)
