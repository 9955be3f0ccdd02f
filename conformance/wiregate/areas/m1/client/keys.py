"""The key cache and rotation."""

from collections.abc import Callable
from typing import Any

from wiregate.areas.m1.client.account_scene import RETRY_MS
from wiregate.areas.m1.client.actions import Signer
from wiregate.areas.m1.client.agents import Route
from wiregate.areas.m1.client.deviations import ODD_FORGERIES, forged
from wiregate.areas.m1.client.scene import IdleScene
from wiregate.live.answers import OUTAGES
from wiregate.live.cases import also, case
from wiregate.live.clock import HOUR_MS
from wiregate.live.scene import arranges

DAY_SECONDS = 86_400


@arranges
async def warm(m1: IdleScene, ttl_seconds: int = DAY_SECONDS, **settings: Any) -> None:
    """Start, and run one action, so that the client has its keys."""
    m1.signer.ttl_seconds = ttl_seconds
    await m1.start(**settings)
    await m1.barrier()


async def outlive_keys(m1: IdleScene) -> None:
    stale_at_ms = m1.agents.fetches[-1] + m1.signer.ttl_seconds * 1000
    await m1.pass_time_to(stale_at_ms + m1.clock.slack_ms)


async def expect_key_refused(m1: IdleScene, kid: str) -> None:
    await m1.expect_rejected(m1.offer(m1.action(key=kid)), "digest")


async def expect_withdrawal_by_the_ttl(m1: IdleScene) -> None:
    old = m1.signer.retire()
    await outlive_keys(m1)
    await expect_key_refused(m1, old)


def expect_fetches(m1: IdleScene, count: int, rule: str | None = None) -> None:
    m1.equal(len(m1.agents.fetches), count, "number of key fetches", rule)


@case("m1-keys.cached", each={"short-ttl": 60, "long-ttl": 7200})
async def no_fetch_inside_the_ttl(m1: IdleScene, ttl_seconds: int) -> None:
    """One fetch serves every action up to the last second of the TTL."""
    await warm(m1, m1.clock.lifetime(ttl_seconds, 60))
    await m1.barrier()
    await m1.pass_time_to(m1.agents.fetches[0] + m1.clock.lifetime(ttl_seconds - 1, 3) * 1000)
    await m1.barrier()
    # A client that had closed an idle stream may get the last action only after the TTL.
    stale_at_ms = m1.agents.fetches[0] + m1.signer.ttl_seconds * 1000
    early = [at_ms for at_ms in m1.agents.fetches[1:] if at_ms < stale_at_ms]
    m1.check(not early, f"the keys were fetched {len(early)} more times inside their TTL")


@case("m1-keys.cached")
async def other_rejections_fetch_nothing(m1: IdleScene) -> None:
    """A denial, an expiry, a new token, stream or session is no reason to doubt the keys."""
    await warm(m1, hmac_keys={})
    m1.deny(denied := m1.propose())
    await m1.expect_unrun(denied, "approval")
    await m1.expect_rejected(m1.offer(m1.action(-60_000)), "expiry")
    m1.agents.revoke(m1.agents.access)
    await m1.break_stream()
    await m1.barrier()
    await m1.connect("session-2")
    await m1.barrier()
    expect_fetches(m1, 1)


@case("m1-keys.ttl", each={"running": False, "after-restart": True})
async def withdrawn_key_dies_with_the_ttl(m1: IdleScene, restart: bool) -> None:
    """At the TTL exactly, a key that is no longer listed verifies nothing."""
    await warm(m1, m1.clock.lifetime(120, 8))
    if restart:
        await m1.pass_time(100_000, 4000)
        await m1.restart()
        await m1.barrier()
    await expect_withdrawal_by_the_ttl(m1)


@case("m1-keys.ttl")
async def use_does_not_renew_the_ttl(m1: IdleScene) -> None:
    """The TTL is that of the latest fetch, and counts from it, however often the keys are used."""
    await warm(m1)
    m1.signer.ttl_seconds = m1.clock.lifetime(120, 8)
    m1.signer.rotate()
    await m1.expect_runs(m1.offer(), rule="m1-keys.refetch")
    await m1.pass_time(m1.clock.lifetime(100_000, 4_000))
    await m1.barrier()
    await expect_withdrawal_by_the_ttl(m1)


@case("m1-keys.ttl")
async def ttl_of_zero(m1: IdleScene) -> None:
    """Such keys serve the action that waited for them, and no later one."""
    m1.signer.ttl_seconds = 0
    await m1.start()
    await m1.expect_runs(m1.offer(), RETRY_MS)
    m1.signer.ttl_seconds = DAY_SECONDS
    old = m1.signer.retire()
    await m1.pass_time(1000)
    await expect_key_refused(m1, old)


async def expect_odd_forgeries_rejected(m1: IdleScene) -> None:
    for deviation in ODD_FORGERIES:
        await m1.expect_rejected(m1.offer(deviation(m1)), "digest")


@case("m1-keys.by-kid", "approval.digest")
async def every_listed_key_verifies(m1: IdleScene) -> None:
    """Each of six keys works, from one fetch, whatever its kid is. No other key does."""
    m1.signer.rotate()
    m1.signer.listed += map(m1.signer.unlisted_key, ("0", "__proto__", "constructor", "KEY-1"))
    await m1.start()
    for kid in m1.signer.listed:
        await m1.expect_runs(m1.offer(m1.action(key=kid)))
    expect_fetches(m1, 1)
    await expect_odd_forgeries_rejected(m1)


@case(
    "m1-keys.by-kid",
    each={"another-listed": "key-1", "unknown": "key-0", "empty": "", "inherited": "constructor"},
)
async def no_other_key_is_tried(m1: IdleScene, kid: str) -> None:
    """An action that the active key signed is rejected if it names another kid."""
    m1.signer.rotate()
    await warm(m1)
    m1.offer(m1.forbid(action := m1.action(digest_kid=kid), "m1-keys.by-kid"))
    if kid:  # An empty one may be taken for missing, and the proposal ignored.
        await m1.expect_rejected(action, "digest")


@also("refetch-replaces-the-set", "m1-keys.ttl", given=Signer.retire)
@case("m1-keys.refetch", each={"new-kid": Signer.rotate, "same-kid": Signer.replace_key})
async def rotation_is_picked_up(m1: IdleScene, change: Callable[[Signer], object]) -> None:
    """A key that the client lacks causes one refetch, after which only the listed keys verify."""
    await warm(m1)
    earlier = m1.action()
    change(m1.signer)
    for _ in range(2):
        await m1.expect_runs(m1.offer(), rule="m1-keys.refetch")
    expect_fetches(m1, 2, "m1-keys.refetch")
    if change is not Signer.rotate:
        await m1.cool_down()
        await m1.expect_rejected(m1.offer(m1.forbid(earlier, "m1-keys.ttl")), "digest")


@case("m1-keys.refetch", "m1-keys.by-kid")
async def rotation_while_waiting_for_approval(m1: IdleScene) -> None:
    """An action under the old key still runs after the client has moved to the new one."""
    await warm(m1)
    waiting = m1.propose()
    m1.signer.rotate()
    await m1.barrier()
    m1.approve(waiting)
    await m1.expect_runs(waiting, rule="m1-keys.by-kid")


@case("m1-keys.refetch", each={"bad-digest": False, "unknown-kid": True})
async def failed_check_refetches_once(m1: IdleScene, unknown: bool) -> None:
    """A check that still fails after one refetch is final, each time."""
    await warm(m1)
    for fetches in (2, 3):
        action = m1.action(key=m1.signer.unlisted_key()) if unknown else forged(m1)
        await m1.expect_rejected(m1.offer(action), "digest")
        await m1.barrier()
        expect_fetches(m1, fetches)
    if unknown:  # A kid that was unknown once may be listed later.
        m1.signer.listed.append(kid := action.fields["digest_kid"])
        await m1.expect_runs(m1.offer(m1.action(key=kid)))


@case("m1-keys.refetch")
async def failed_check_empties_the_cache(m1: IdleScene) -> None:
    """If the refetch fails, the old keys are not used again, nor does a restart bring them back."""
    await warm(m1)
    for restart in (False, True):
        m1.agents.broken[Route.BOOTSTRAP] = OUTAGES["5xx"]
        await m1.expect_unrun(m1.offer(forged(m1)), "digest")
        old = m1.signer.retire()
        m1.agents.broken.clear()
        if restart:
            await m1.restart()
        await expect_key_refused(m1, old)
        await m1.barrier()


@case("m1-keys.settings")
async def configured_keys_win(m1: IdleScene) -> None:
    """Both configured keys verify, one that was fetched before does not, and none is fetched."""
    await warm(m1)
    second, first = m1.signer.unlisted_key(), m1.signer.unlisted_key()
    servers, m1.signer.active_kid = m1.signer.active_kid, first
    m1.signer.listed[:] = second, servers, first
    m1.settings["hmac_keys"] = {kid: m1.signer.text(kid) for kid in (first, second)}
    await m1.restart()
    for kid in (first, second):
        await m1.expect_runs(m1.offer(m1.action(key=kid)))
    await expect_key_refused(m1, servers)
    await expect_odd_forgeries_rejected(m1)
    await m1.expect_rejected(m1.offer(m1.action(-1000)), "expiry")
    m1.propose()  # They stand in for the fetch, and for no check.
    await m1.pass_time(HOUR_MS + RETRY_MS, 10)  # Nor have they a TTL.
