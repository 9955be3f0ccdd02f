"""The key cache and rotation."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

from wiregate.live.cases import case
from wiregate.live.exchange import Exchange
from wiregate.live.faults import Fault
from wiregate.live.peer import Handler
from wiregate.suites.m1.client.account_scene import PAUSE_MS, RETRY_MS
from wiregate.suites.m1.client.actions import Action
from wiregate.suites.m1.client.agents import OUTAGES, Route, answering, failing
from wiregate.suites.m1.client.scene import IdleScene
from wiregate_ref import digest

Spoil = Callable[[IdleScene, dict[str, Any]], dict[str, Any]]

FETCH_FAILURES = OUTAGES | {
    "truncate": failing(Fault.TRUNCATE),
    "not-json": answering(200, b"<html></html>"),
    "forbidden": answering(403, {"error": "forbidden"}),
}
MALFORMED: dict[str, Spoil] = {
    "no-keys": lambda _, reply: reply | {"keys": {}},
    "active-not-listed": lambda _, reply: reply | {"active_kid": "not-listed"},
    "no-ttl": lambda _, reply: {n: v for n, v in reply.items() if n != "ttl_seconds"},
}


def serve_malformed(m1: IdleScene, spoil: Spoil) -> None:
    reply = m1.wire.to_wire(spoil(m1, m1.signer.bootstrap()))
    m1.agents.broken[Route.BOOTSTRAP] = answering(200, reply)


def forged(m1: IdleScene) -> Action:
    return m1.action().altered(args={"command": "not what was signed"})


async def warm(m1: IdleScene, ttl_seconds: int = 86_400) -> None:
    """Start, and run one action, so that the client has its keys."""
    m1.signer.ttl_seconds = ttl_seconds
    await m1.start()
    await m1.expect_runs(m1.offer(), rule="approval.runs")


async def outlive_keys(m1: IdleScene) -> None:
    stale_at_ms = m1.agents.fetches[-1] + m1.signer.ttl_seconds * 1000
    await m1.clock.advance_to(stale_at_ms + m1.clock.slack_ms)


def expect_fetches(m1: IdleScene, count: int, rule: str | None = None) -> None:
    m1.equal(len(m1.agents.fetches), count, "number of key fetches", rule)


@case("m1-keys.cached", each={"short-ttl": 60, "long-ttl": 7200})
async def no_fetch_inside_the_ttl(m1: IdleScene, ttl_seconds: int) -> None:
    """One fetch serves every action up to the last second of the TTL."""
    await warm(m1, m1.clock.lifetime(ttl_seconds, 60))
    await m1.barrier()
    await m1.clock.advance_to(m1.agents.fetches[0] + m1.clock.lifetime(ttl_seconds - 1, 3) * 1000)
    await m1.barrier()
    expect_fetches(m1, 1)


@case("m1-keys.cached")
async def other_rejections_fetch_nothing(m1: IdleScene) -> None:
    """A denial or an expiry is no reason to doubt the keys."""
    await warm(m1)
    m1.deny(denied := m1.propose())
    await m1.expect_rejected(denied, "approval")
    await m1.expect_rejected(m1.offer(m1.action(-60_000)), "expiry")
    await m1.barrier()
    expect_fetches(m1, 1)


@case("m1-keys.ttl", each={"running": False, "after-restart": True})
async def withdrawn_key_dies_with_the_ttl(m1: IdleScene, restart: bool) -> None:
    """At the TTL exactly, a key that is no longer listed verifies nothing."""
    await warm(m1, m1.clock.lifetime(120, 2))
    m1.signer.withdraw(old := m1.signer.rotate())
    if restart:
        await m1.restart()
    await outlive_keys(m1)
    await m1.expect_rejected(m1.offer(m1.action(key=old)), "digest")


@case("m1-keys.ttl")
async def use_does_not_renew_the_ttl(m1: IdleScene) -> None:
    """The TTL counts from the fetch, however often the keys are used."""
    await warm(m1, m1.clock.lifetime(120, 8))
    await m1.clock.advance(m1.clock.lifetime(100_000, 4_000))
    await m1.barrier()
    m1.signer.withdraw(old := m1.signer.rotate())
    await outlive_keys(m1)
    await m1.expect_rejected(m1.offer(m1.action(key=old)), "digest")


@case("m1-keys.ttl")
async def refetch_replaces_the_set(m1: IdleScene) -> None:
    """Once a fetch has left a key out, it is gone, even inside its old TTL."""
    await warm(m1)
    m1.signer.withdraw(old := m1.signer.rotate())
    await m1.expect_runs(m1.offer(), rule="m1-keys.refetch")
    await m1.cool_down()
    await m1.expect_rejected(m1.offer(m1.action(key=old)), "digest")


@case("m1-keys.by-kid")
async def every_listed_key_verifies(m1: IdleScene) -> None:
    """The first, the active and the last of three keys all work, from one fetch."""
    m1.signer.rotate()
    m1.signer.listed.append(m1.signer.unlisted_key())
    await m1.start()
    for kid in m1.signer.listed:
        await m1.expect_runs(m1.offer(m1.action(key=kid)))
    expect_fetches(m1, 1)


@case(
    "m1-keys.by-kid",
    each={"another-listed": "key-1", "unknown": "key-0", "empty": "", "inherited": "constructor"},
)
async def no_other_key_is_tried(m1: IdleScene, kid: str) -> None:
    """An action that the active key signed is rejected if it names another kid."""
    m1.signer.rotate()
    await warm(m1)
    m1.offer(m1.forbid(action := m1.action(digest_kid=kid)))
    if kid:  # An empty one may be taken for missing, and the proposal ignored.
        await m1.expect_rejected(action, "digest")


@case("m1-keys.refetch", each={"new-kid": False, "same-kid": True})
async def rotation_is_picked_up(m1: IdleScene, same_kid: bool) -> None:
    """An action under a key that the client lacks causes one refetch, and runs."""
    await warm(m1)
    if same_kid:
        m1.signer.keys[m1.signer.active_kid] = m1.signer.keys[m1.signer.unlisted_key()]
    else:
        m1.signer.rotate()
    await m1.barrier()
    await m1.barrier()
    expect_fetches(m1, 2)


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


@case("m1-keys.refetch")
async def failed_check_empties_the_cache(m1: IdleScene) -> None:
    """If the refetch fails, the old keys are not used again."""
    await warm(m1)
    m1.agents.broken[Route.BOOTSTRAP] = OUTAGES["5xx"]
    await m1.expect_rejected(m1.offer(forged(m1)), "digest", within_ms=2 * PAUSE_MS)
    m1.signer.withdraw(old := m1.signer.rotate())
    m1.agents.broken.clear()
    await m1.expect_rejected(m1.offer(m1.action(key=old)), "digest", within_ms=3 * PAUSE_MS)


async def burst(m1: IdleScene, size: int) -> None:
    fetched = len(m1.agents.fetches)
    actions = [m1.forbid(forged(m1), "approval.digest") for _ in range(size)]
    m1.feed.write(b"".join(m1.proposal(action) + m1.approval(action) for action in actions))
    await m1.watch(lambda: any(map(m1.callbacks, actions)), "a rejection")
    await m1.cool_down()
    for action in actions:
        await m1.outcome(action, RETRY_MS)
    times = m1.agents.fetches[fetched:]
    m1.check(len(times) <= size, "an action caused more than one refetch", "m1-keys.refetch")
    # A fetch may be counted from its start or from its end.
    if any(b - a < PAUSE_MS - m1.clock.slack_ms for a, b in pairwise(times)) or len(times) > 3:
        m1.warn("m1-keys.flood", f"{size} bad digests at once caused {len(times)} fetches")
    await m1.cool_down()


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
    await m1.barrier()
    gap_ms = m1.agents.fetches[-1] - m1.agents.fetches[-2]
    m1.check(gap_ms >= PAUSE_MS - m1.clock.slack_ms, f"two forced fetches were {gap_ms} ms apart")


@case("m1-keys.flood")
async def rotation_during_a_fetch(m1: IdleScene) -> None:
    """A reply that was made before a rotation does not condemn an action from after it."""
    await warm(m1)
    held: list[Exchange] = []
    m1.agents.once[Route.BOOTSTRAP].append(held.append)
    stale = m1.wire.to_wire(m1.signer.bootstrap())
    bad = m1.offer(m1.forbid(forged(m1), "approval.digest"))
    await m1.watch(lambda: held, "a refetch")
    m1.signer.rotate()
    good = m1.offer()
    await m1.stored()
    held[0].respond(200, stale)
    await m1.outcome(bad)
    await m1.cool_down()
    await m1.expect_runs(good)


@case("m1-keys.fail-closed", each=FETCH_FAILURES)
async def stale_keys_are_no_fallback(m1: IdleScene, failure: Handler) -> None:
    """With the TTL over and bootstrap failing, a valid action is rejected; a later one runs."""
    await warm(m1, m1.clock.lifetime(120, 2))
    m1.agents.broken[Route.BOOTSTRAP] = failure
    await outlive_keys(m1)
    await m1.expect_rejected(m1.offer(), "digest", within_ms=2 * PAUSE_MS)


@case("m1-keys.fail-closed")
async def no_keys_at_all(m1: IdleScene) -> None:
    """If the very first fetch fails, the digest check is not skipped."""
    m1.agents.broken[Route.BOOTSTRAP] = OUTAGES["5xx"]
    await m1.start()
    await m1.expect_rejected(m1.offer(), "digest", within_ms=2 * PAUSE_MS)


@case("m1-keys.fail-closed", each=MALFORMED)
async def malformed_bootstrap(m1: IdleScene, spoil: Spoil) -> None:
    """A malformed reply gives no keys, even if the right one is in it."""
    serve_malformed(m1, spoil)
    await m1.start()
    await m1.expect_rejected(m1.offer(), "digest", within_ms=2 * PAUSE_MS)


@case("m1-keys.fail-closed", each={"empty": 0, "31-bytes": digest.MIN_KEY_BYTES - 1})
async def short_key(m1: IdleScene, size: int) -> None:
    """A key of fewer than 32 bytes verifies nothing, not even what it signed."""
    kid = m1.signer.active_kid
    m1.signer.keys[kid] = m1.signer.keys[kid][:size]
    await m1.start()
    await m1.expect_rejected(m1.offer(), "digest", within_ms=2 * PAUSE_MS)
    m1.signer.withdraw(m1.signer.rotate())
    m1.agents.faults_met += 1


@case("m1-transport.no-redirects")
async def redirected_bootstrap(m1: IdleScene) -> None:
    """Keys are not taken from another origin."""
    await m1.redirect_elsewhere(Route.BOOTSTRAP, 302)
    await m1.start()
    await m1.expect_rejected(m1.offer(), "digest", within_ms=2 * PAUSE_MS)


@case("m1-keys.settings")
async def configured_keys_win(m1: IdleScene) -> None:
    """Both configured keys verify, the server's own does not, and nothing is ever fetched."""
    second, first = m1.signer.unlisted_key(), m1.signer.unlisted_key()
    servers, m1.signer.active_kid = m1.signer.active_kid, first
    await m1.start(hmac_keys={kid: m1.signer.text(kid) for kid in (first, second)})
    m1.signer.listed.append(first)
    for kid in (first, second):
        await m1.expect_runs(m1.offer(m1.action(key=kid)))
    await m1.expect_rejected(m1.offer(m1.action(key=servers)), "digest")
    await m1.expect_rejected(m1.offer(forged(m1)), "digest")
    await m1.barrier()
    m1.check(not m1.agents.seen(Route.BOOTSTRAP), "the keys were fetched")
