"""A fetch of the JWKS that keeps the server waiting."""

from wiregate.areas.m1.server import calls
from wiregate.areas.m1.server.realm import OUTAGES, add_key, expect_accepted_in_time, forged_tokens
from wiregate.areas.m1.server.rules import FOLLOWS, SIGNATURE
from wiregate.areas.m1.server.scene import AgentsScene
from wiregate.engine.errors import NotCovered, Violation
from wiregate.live.cases import case
from wiregate.live.clock import HOUR_MS, MINUTE_MS
from wiregate.live.dialer import Unreachable
from wiregate.live.exchange import Exchange
from wiregate.live.peer import Handler

REAL_SECONDS = 30


def _stall_in_the_body(request: Exchange) -> None:
    request.start_stream({"content-type": "application/json"})
    request.write(b'{"keys":')


# What becomes of a fetch for which several exchanges wait. With None, their callers hang up.
FATES: dict[str, Handler | None] = {
    "never-answered": lambda _: None,
    "stalls-in-the-body": _stall_in_the_body,
    "dropped": OUTAGES["drop"],
    "callers-hang-up": None,
}


async def _fault_in_recovering(m1: AgentsScene) -> Violation | None:
    try:
        await expect_accepted_in_time(m1, "a good token, an hour after that fetch,")
    except Unreachable:
        return Violation("an exchange still waits for a fetch", FOLLOWS, timed_out=True)
    except Violation as violation:
        return violation
    return None


@case(SIGNATURE, FOLLOWS, each=FATES)
async def realm_is_slow(m1: AgentsScene, fate: Handler | None) -> None:
    """Whatever becomes of one fetch, no forgery gets in meanwhile, and a later fetch is made."""
    m1.clock.require_virtual()
    await m1.login(m1.home)
    await m1.clock.advance(HOUR_MS)
    m1.serve_jwks((held := m1.provider.peer.unrouted).put)
    add_key(m1)
    forged = [m1.background(m1.exchange(token)) for token in forged_tokens(m1)]
    await m1.until(lambda: held.untaken or forged[0].done(), "a fetch or an answer")
    await m1.settle()
    m1.serve_jwks()
    for task in () if fate else forged:
        task.cancel()
    await m1.settle()
    for request in held.drain():
        (fate or m1.provider.serve_keys)(request)
    await m1.pass_time(MINUTE_MS)
    for task in forged:
        given = not (task.cancel() or task.cancelled()) and calls.gives_a_token(task.result())
        m1.check(not given, "a forgery got a token while the JWKS was on its way")
    await m1.clock.advance(HOUR_MS)
    fault = await _fault_in_recovering(m1)
    if fault and bool(  # Its deadline may be on the real clock.
        await m1.shortly(lambda: all(each.wire.closed for each in held.all), REAL_SECONDS)
    ):
        fault = await _fault_in_recovering(m1)
    if fault and m1.clock.unless_real_timer(fault) is not fault:
        raise NotCovered("the fetch has a deadline on the real clock, which is too far off")
    if fault:
        raise fault
