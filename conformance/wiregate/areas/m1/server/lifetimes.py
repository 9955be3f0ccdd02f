"""What takes minutes or hours, and so needs a virtual clock."""

from dataclasses import replace

from wiregate.areas.m1.server.callbacks import UNAPPROVED, expect_claims_ignored, unapproved
from wiregate.areas.m1.server.exchange import LEEWAY
from wiregate.areas.m1.server.listener import DECISIONS
from wiregate.areas.m1.server.monitors import LIFETIMES
from wiregate.areas.m1.server.realm_keys import add_key, expect_accepted_in_time
from wiregate.areas.m1.server.scene import DAY_MS, HOUR_MS, MINUTE_MS, AgentsScene, gives_a_token
from wiregate.areas.m1.server.session import CALLBACKS, ROTATION
from wiregate.areas.m1.server.session_scene import ROTATE, GuardScene, SessionScene
from wiregate.engine.errors import NotCovered
from wiregate.live.cases import case
from wiregate_ref.m1.protocol import ACCESS_SECONDS, REFRESH_SECONDS, REJECTED

# From two seconds before a token's end to just past the advised leeway, and on past any.
PAST_LEEWAY_MS, PAST_EXCUSE_MS = 63_000, 241_000
STEADY_MS = 4 * MINUTE_MS  # Between logins, so that a cache that each use renews never ends.


@case(LIFETIMES, LEEWAY, each={"exchanged": False, "refreshed": True})
async def access_token_lasts_five_minutes(m1: GuardScene, refresh: bool) -> None:
    """It works at 298 s, and on no route, in no form, once the leeway is over."""
    m1.clock.require(ACCESS_SECONDS * 1000)
    tokens = await m1.login()
    if refresh:
        await m1.clock.advance(10 * MINUTE_MS)
        tokens = await m1.refreshed(tokens)
    await m1.clock.advance((ACCESS_SECONDS - 2) * 1000)
    await m1.keys(tokens.access_token, LIFETIMES)
    await m1.status("stream", tokens.access_token)
    await m1.clock.advance(PAST_LEEWAY_MS)
    if await m1.status("bootstrap", tokens.access_token) == 200:
        m1.warn(LEEWAY, "an access token was accepted 61 s after its end")
    await m1.clock.advance(PAST_EXCUSE_MS)
    if m1.owner:
        await m1.owner.wait(0)
    await m1.expect_locked_out_in_every_form(tokens.access_token, "an expired token")


@case(LIFETIMES, LEEWAY)
async def refresh_token_lasts_eight_hours(m1: AgentsScene) -> None:
    """One works just before 8 h. Used, unused or given by a refresh, none works well after."""
    m1.clock.require(REFRESH_SECONDS * 1000)
    used, late, unused = [await m1.login(m1.home) for _ in range(3)]
    renewed, kept = [await m1.refreshed(await m1.login(m1.foreign)) for _ in range(2)]
    await m1.clock.advance((REFRESH_SECONDS - 2) * 1000)
    m1.granted(await m1.refresh(kept.refresh_token), "a refresh's refresh token, just before 8 h,")
    response = await m1.refresh(used.refresh_token)
    m1.granted(response, "a refresh token, just before 8 h,")
    await m1.clock.advance(PAST_LEEWAY_MS)
    if gives_a_token(await m1.refresh(late.refresh_token)):
        m1.warn(LEEWAY, "a refresh token was accepted 61 s after its end")
    await m1.clock.advance(PAST_EXCUSE_MS)
    # A server that gives the same token back may have given it a new life.
    replaced = m1.granted(response, "a refresh").refresh_token != used.refresh_token
    for tokens in (unused, renewed, *[used] * replaced):
        m1.refused(
            await m1.refresh(tokens.refresh_token), "an expired refresh token", "invalid_grant"
        )


@case("exchange.subject-expiry")
async def exchanged_subject_still_expires(m1: AgentsScene) -> None:
    """A Keycloak token that was accepted once is not accepted from a cache after its expiry."""
    m1.clock.require(ACCESS_SECONDS * 1000)
    await m1.login(m1.home, exp=m1.clock.now_ms() // 1000 + 10)
    await m1.clock.advance(10_000 + PAST_LEEWAY_MS + PAST_EXCUSE_MS)
    m1.refused(await m1.exchange(m1.accepted), "an expired token", "invalid_request")


@case("exchange.jwks-withdrawal")
async def realm_withdraws_a_key(m1: AgentsScene) -> None:
    """Dropped, replaced under its kid, or gone with all others, it ends though it stays in use."""
    if not m1.clock.virtual:
        raise NotCovered("it takes a day without a virtual clock (clock.advance)")
    first = m1.realm.keys[0]
    ways = ("withdrawn", "replaced under its kid", "withdrawn with all others")
    # A server that outlives the case must not be left without the key of the later ones.
    for how in ways[:1] if m1.context.server else ways:
        stolen = add_key(m1)
        await expect_accepted_in_time(m1, "a token under the new key")
        left = {"withdrawn": [first], "replaced under its kid": [replace(first, kid=stolen.kid)]}
        m1.realm.keys[:] = left.get(how, [])
        for _ in range(DAY_MS // STEADY_MS + 1):
            await m1.clock.advance(STEADY_MS)
            if not gives_a_token(response := await m1.exchange(stolen.sign(m1.realm.claims()))):
                break
        what = f"a token under a key that was {how} a day ago"
        m1.check(not gives_a_token(response), f"{what} was granted")
        if m1.realm.keys:  # A JWKS with no signing key may be taken for an outage.
            m1.refused(response, what, "invalid_request")
            await m1.login()


@case(ROTATION, needs=ROTATE, part="live-rotation")
async def old_key_outlasts_its_actions(m1: SessionScene) -> None:
    """A second before a queued action expires its key is listed, however old that key is."""
    session = m1.session
    for _ in range(2):
        await session.propose()
        await session.wait(4 * MINUTE_MS)
        action = await session.propose()
        await session.rotate()
        await session.wait(action.expires_at_ms - 1000 - m1.clock.now_ms())
        await session.check_keys()
        await session.start_over(DAY_MS)


@case("m1-server.retirement", needs=ROTATE, part="live-rotation")
async def old_key_is_retired(m1: SessionScene) -> None:
    """A day after a rotation, the old key neither signs nor is listed."""
    m1.clock.require(DAY_MS)
    old = await m1.session.propose()
    await m1.session.rotate()
    await m1.session.start_over(DAY_MS)
    m1.check((await m1.session.propose()).kid != old.kid, "the old key still signs")
    m1.check(old.kid not in await m1.session.check_keys(), "the old key is still listed")


@case(CALLBACKS, "m1-server.rejections", DECISIONS, UNAPPROVED)
async def outcomes_after_the_expiry(m1: SessionScene) -> None:
    """Expiry approves nothing, and a late outcome is recorded, once."""
    if not m1.clock.virtual:
        raise NotCovered("it waits for an action to expire, which needs clock.advance")
    session = m1.session
    done, running, waiting = (
        await session.approved(),
        await session.approved(),
        await session.propose(),
    )
    lapsed = [await unapproved(m1, denied) for denied in (False, True)]
    await session.post(done)
    await session.wait(waiting.expires_at_ms + 10 * MINUTE_MS - m1.clock.now_ms())
    await session.propose()
    await session.post(running)
    await session.post(waiting, REJECTED)
    for action in lapsed:
        await expect_claims_ignored(m1, action, "succeeded", "failed")
    for state, rule in (("succeeded", CALLBACKS), ("failed", "m1-server.one-outcome")):
        await session.offer(done, state=state)
        if m1.offers("outcomes"):
            await session.expect_states(done, ["succeeded"], rule)


@case(CALLBACKS, "m1-server.resume")
async def session_in_use_for_a_day(m1: SessionScene) -> None:
    """Each outcome comes 55 minutes after its action's expiry, and the session still goes on."""
    if not m1.clock.virtual:
        raise NotCovered("it takes a day without a virtual clock (clock.advance)")
    ends_ms = m1.clock.now_ms() + DAY_MS + HOUR_MS
    while m1.clock.now_ms() < ends_ms:
        action = await m1.session.approved()
        await m1.session.wait(action.expires_at_ms + 55 * MINUTE_MS - m1.clock.now_ms())
        await m1.session.post(action)


@case("m1-server.resume")
async def resume_after_minutes(m1: SessionScene) -> None:
    """An approval that was missed still comes just before its action expires."""
    if not m1.clock.virtual:
        raise NotCovered("it waits until an action nearly expires, which needs clock.advance")
    action = await m1.session.propose()
    await m1.session.disconnect()
    await m1.session.ask_to_decide(action, approved=True)
    await m1.session.wait(action.expires_at_ms - 10_000 - m1.clock.now_ms())
    await m1.session.next_approval(action, "m1-server.resume")
