"""What takes minutes or hours, and so needs a virtual clock."""

from wiregate.areas.m1.server.actions import ROTATE, expect_still_listed
from wiregate.areas.m1.server.exchange import LEEWAY_SECONDS, refreshed
from wiregate.areas.m1.server.scene import ServerScene
from wiregate.areas.m1.server.session_scene import (
    SessionScene,
    aim_at_a_real_action,
    open_session,
)
from wiregate.live.cases import case
from wiregate_ref.m1.protocol import ACCESS_SECONDS, REFRESH_SECONDS

PAST_LEEWAY_MS = (LEEWAY_SECONDS + 3) * 1000
DAY_MS = 86_400_000


@case("exchange.lifetimes", each={"exchanged": False, "refreshed": True})
async def access_token_lasts_five_minutes(m1: ServerScene, refresh: bool) -> None:
    """It works at 298 s, and on no route once the leeway is over."""
    m1.clock.require(ACCESS_SECONDS * 1000)
    await aim_at_a_real_action(m1)
    tokens = await refreshed(m1, await m1.login()) if refresh else await m1.login()
    await m1.clock.advance((ACCESS_SECONDS - 2) * 1000)
    await m1.keys(tokens.access_token)
    await m1.clock.advance(PAST_LEEWAY_MS)
    await m1.expect_locked_out(tokens.access_token, "an expired token")


@case("exchange.lifetimes")
async def refresh_token_lasts_eight_hours(m1: ServerScene) -> None:
    """One works just before 8 h, and another is refused once the leeway is over."""
    m1.clock.require(REFRESH_SECONDS * 1000)
    used, unused = await m1.login("tenant-a"), await m1.login("tenant-b")
    await m1.clock.advance((REFRESH_SECONDS - 2) * 1000)
    await refreshed(m1, used)
    await m1.clock.advance(PAST_LEEWAY_MS)
    m1.refused(await m1.refresh(unused.refresh_token), "an expired refresh token", "invalid_grant")


@case("exchange.subject-expiry")
async def exchanged_subject_still_expires(m1: ServerScene) -> None:
    """A Keycloak token that was accepted once is not accepted from a cache after its expiry."""
    m1.clock.require(ACCESS_SECONDS * 1000)
    await m1.login()
    m1.granted(await m1.exchange(token := m1.mint()), "a good Keycloak token")
    await m1.clock.advance(m1.realm.access_seconds * 1000 + PAST_LEEWAY_MS)
    m1.refused(await m1.exchange(token), "an expired token", "invalid_request")


@case("m1-server.rotation", needs=ROTATE)
async def old_key_outlasts_its_actions(m1: SessionScene) -> None:
    """A second before a queued action expires, the key that signed it is still listed."""
    action, keys = await m1.session.propose(), await m1.keys(m1.session.token)
    await m1.session.rotate()
    await m1.clock.advance_to(action.expires_at_ms - 1000 - m1.clock.slack_ms)
    await expect_still_listed(m1, (await m1.login()).access_token, action, keys)


@case("m1-server.retirement", needs=ROTATE)
async def old_key_is_retired(m1: SessionScene) -> None:
    """A day after a rotation, the old key neither signs nor is listed."""
    m1.clock.require(DAY_MS)
    old = await m1.session.propose()
    await m1.session.rotate()
    await m1.clock.advance(DAY_MS)
    session = await open_session(m1)
    m1.check((await session.propose()).kid != old.kid, "the old key still signs")
    m1.check(old.kid not in await m1.keys(session.token), "the old key is still listed")
