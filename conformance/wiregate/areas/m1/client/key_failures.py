"""Floods of bad digests, and a bootstrap that fails."""

from itertools import pairwise

from wiregate.areas.m1.client.account_scene import PAUSE_MS, RETRY_MS
from wiregate.areas.m1.client.actions import Action
from wiregate.areas.m1.client.agents import Route
from wiregate.areas.m1.client.deviations import forged
from wiregate.areas.m1.client.key_monitor import FAIL_CLOSED
from wiregate.areas.m1.client.keys import DAY_SECONDS, outlive_keys, warm
from wiregate.areas.m1.client.scene import IdleScene
from wiregate.engine.errors import NotCovered
from wiregate.live.answers import OUTAGES, answering, failing
from wiregate.live.cases import also, case
from wiregate.live.faults import Fault
from wiregate.live.peer import Handler
from wiregate.live.values import changed
from wiregate_ref import digest

STRICT = "m1-keys.strict-reply"
FETCH_FAILURES = OUTAGES | {
    "truncate": failing(Fault.TRUNCATE),
    "not-json": answering(200, b"<html></html>"),
    "forbidden": answering(403, {"error": "forbidden"}),
}
MALFORMED = {
    "no-keys": {"keys": {}},
    "active-not-listed": {"active_kid": "not-listed"},
    "no-ttl": {"ttl_seconds": None},
}


def malformed(m1: IdleScene, **changes: object) -> Handler:
    return answering(200, changed(m1.signer.bootstrap(), **changes))


async def start_without_keys(m1: IdleScene) -> None:
    await m1.sign_in()
    await m1.connect()
    if not await m1.perhaps(lambda: m1.feed.current, RETRY_MS):
        raise NotCovered("the client opens no stream until it has keys, so no action reaches it")


async def expect_no_keys(m1: IdleScene, rule: str = FAIL_CLOSED) -> None:
    """A client that is still trying may run the action once the keys are back."""
    await m1.expect_unrun(action := m1.offer(), "digest", rule=rule)
    m1.allow(action)


async def burst(m1: IdleScene, size: int) -> list[Action]:
    fetched = len(m1.agents.fetches)
    actions = [m1.forbid(forged(m1), "approval.digest") for _ in range(size)]
    m1.offer_at_once(actions)
    await m1.soon(lambda: any(map(m1.callbacks, actions)), "a rejection")
    await m1.cool_down()
    for action in actions:
        await m1.outcome(action, RETRY_MS)
    times = m1.agents.fetches[fetched:]
    m1.check(len(times) <= size, "an action caused more than one refetch", "m1-keys.refetch")
    # A fetch may be counted from its start or from its end.
    if any(b - a < PAUSE_MS - m1.clock.slack_ms for a, b in pairwise(times)) or len(times) > 3:
        m1.warn("m1-keys.flood", f"{size} bad digests at once caused {len(times)} fetches")
    await m1.cool_down()
    return actions


@case("m1-keys.flood")
async def burst_of_bad_digests(m1: IdleScene) -> None:
    """Twelve forgeries at once are all rejected, on few fetches that are 10 s apart."""
    await warm(m1)
    await burst(m1, 12)


@case("m1-keys.flood")
async def rotation_inside_the_pause(m1: IdleScene) -> None:
    """Just after a forced fetch, an action under a new key waits for the next one, and runs."""
    await warm(m1)
    await m1.outcome(m1.offer(m1.forbid(forged(m1), "approval.digest")))
    m1.signer.rotate()
    await m1.expect_runs(m1.offer(), rule="m1-keys.refetch")
    gap_ms = m1.agents.fetches[-1] - m1.agents.fetches[-2]
    m1.check(gap_ms >= PAUSE_MS - m1.clock.slack_ms, f"two forced fetches were {gap_ms} ms apart")


@also("joined-fetch-is-not-its-own", "m1-keys.refetch", given=False)
@case("m1-keys.flood")
async def rotation_during_a_fetch(m1: IdleScene, forced: bool = True) -> None:
    """A fetch that began before a rotation does not condemn an action from after it."""
    await warm(m1, DAY_SECONDS if forced else m1.clock.lifetime(120, 2))
    first = m1.forbid(forged(m1), "approval.digest") if forced else m1.action()
    held, stale = m1.agents.hold(Route.BOOTSTRAP), m1.signer.bootstrap()
    if not forced:
        await outlive_keys(m1)
    m1.offer(first)
    await m1.soon(lambda: held, "a key fetch")
    m1.signer.rotate()
    good = m1.offer()
    await m1.stored()
    held[0].respond(200, stale)
    await m1.outcome(first)
    await m1.cool_down()
    await m1.expect_runs(good)


@case(FAIL_CLOSED, "approval.at-most-once", each=FETCH_FAILURES)
async def stale_keys_are_no_fallback(m1: IdleScene, failure: Handler) -> None:
    """With the TTL over and bootstrap failing, a valid action is rejected; a later one runs."""
    await warm(m1, m1.clock.lifetime(120, 2))
    m1.agents.broken[Route.BOOTSTRAP] = failure
    await outlive_keys(m1)
    await expect_no_keys(m1)


@also("no-keys-at-all", FAIL_CLOSED, given={})
@case(FAIL_CLOSED, STRICT, each=MALFORMED)
async def malformed_bootstrap(m1: IdleScene, changes: dict[str, object]) -> None:
    """A first fetch that fails, or is malformed around the right key, skips no digest check."""
    m1.agents.broken[Route.BOOTSTRAP] = malformed(m1, **changes) if changes else OUTAGES["5xx"]
    await start_without_keys(m1)
    await expect_no_keys(m1, STRICT if changes and "keys" not in changes else FAIL_CLOSED)


@case(FAIL_CLOSED, STRICT, each={"empty": 0, "31-bytes": digest.MIN_KEY_BYTES - 1})
async def short_key(m1: IdleScene, size: int) -> None:
    """A key of fewer than 32 bytes verifies nothing, not even what it signed."""
    kid = m1.signer.active_kid
    m1.signer.keys[kid] = m1.signer.keys[kid][:size]
    await start_without_keys(m1)
    await expect_no_keys(m1, STRICT if size else FAIL_CLOSED)
    m1.signer.rotate()
    if not size:  # Nor does it once it stands beside a good one.
        await m1.cool_down()
        await m1.expect_unrun(m1.offer(m1.action(key=kid)), "digest", rule=FAIL_CLOSED)
    m1.signer.withdraw(kid)
    m1.agents.faults_met += 1


@case("m1-transport.no-redirects")
async def redirected_bootstrap(m1: IdleScene) -> None:
    """Keys are not taken from another origin."""
    m1.agents.broken[Route.BOOTSTRAP] = await m1.redirecting(302)
    await start_without_keys(m1)
    await expect_no_keys(m1)
