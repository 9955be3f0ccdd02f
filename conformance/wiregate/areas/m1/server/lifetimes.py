"""What takes minutes or hours, and so needs a virtual clock."""

from contextlib import suppress
from dataclasses import replace

from wiregate.areas.m1.keycloak import realm_key
from wiregate.areas.m1.samples import ALL_CANARIES
from wiregate.areas.m1.server import rules
from wiregate.areas.m1.server.callbacks import try_every_stage
from wiregate.areas.m1.server.calls import gives_a_token
from wiregate.areas.m1.server.realm import OUTAGES, add_key, expect_accepted_in_time
from wiregate.areas.m1.server.rules import CALLBACKS, DECISIONS, LEEWAY, LIFETIMES, PROPOSAL, RESUME
from wiregate.areas.m1.server.scene import AgentsScene
from wiregate.areas.m1.server.scrubbing import expect_scrubbed
from wiregate.areas.m1.server.session import AgentSession, output
from wiregate.areas.m1.server.session_scene import ROTATE, ActionScene, GuardScene
from wiregate.engine.errors import NotCovered
from wiregate.live.cases import case
from wiregate.live.clock import DAY_MS, HOUR_MS, MINUTE_MS
from wiregate_ref.m1.protocol import ACCESS_SECONDS, REFRESH_SECONDS

# From two seconds before a token's end to just past the advised leeway, and on past any.
PAST_LEEWAY_MS, PAST_EXCUSE_MS = 63_000, 241_000
UNSEEN = {f"withdrawn in an outage ({n})": OUTAGES[n] for n in ("5xx", "drop", "not-json")}
STEADY_MS = 4 * MINUTE_MS  # Between logins, so that a cache that each use renews never ends.


@case(LIFETIMES, LEEWAY, rules.SECRETS, each={"exchanged": False, "refreshed": True})
async def access_token_lasts_five_minutes(m1: GuardScene, refresh: bool) -> None:
    """It works at 298 s, and on no route, in no form, once the leeway is over."""
    m1.clock.require(ACCESS_SECONDS * 1000)
    tokens = await m1.login()
    if refresh:
        await m1.clock.advance(10 * MINUTE_MS)
        tokens = await m1.refreshed(tokens)
    await m1.clock.advance((ACCESS_SECONDS - 2) * 1000)
    await m1.status("stream", tokens.access_token)
    await m1.keys(tokens.access_token, LIFETIMES)  # The next two go on this same connection.
    await m1.clock.advance(PAST_LEEWAY_MS)
    if await m1.status("bootstrap", tokens.access_token) == 200:
        m1.warn(LEEWAY, "an access token was accepted 61 s after its end")
    await m1.clock.advance(PAST_EXCUSE_MS)
    await m1.expect_locked_out(tokens.access_token, "an expired token", ("bootstrap",))
    if m1.owner:
        await m1.owner.wait(0)
    expect = m1.expect_locked_out if refresh else m1.expect_locked_out_in_every_form
    await expect(tokens.access_token, "an expired token")
    with suppress(NotCovered):  # A wire may carry the refresh token in that header.
        response = await m1.refresh(tokens.refresh_token, tokens.access_token)
        m1.granted(response, "a refresh that still bears the expired token", rules.REFRESH)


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
    latest = m1.granted(response, "a refresh").refresh_token or used.refresh_token
    replaced = latest != used.refresh_token
    for tokens in (unused, renewed, *[used] * replaced):
        m1.refused(
            await m1.refresh(tokens.refresh_token), "an expired refresh token", "invalid_grant"
        )
    await m1.clock.advance(REFRESH_SECONDS * 1000)
    m1.refused(await m1.refresh(latest), "a refresh token, 8 h after it was given", "invalid_grant")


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
    m1.clock.require_virtual()
    replaced, succeeded = "replaced under its kid", "withdrawn after a rotation"
    ways = ("withdrawn", replaced, succeeded, "withdrawn with all others", *UNSEEN)
    # A server that outlives the case must not be left without the key of the later ones.
    for how in ways[:1] if m1.context.server else ways:
        stolen = add_key(m1)
        await expect_accepted_in_time(m1, "a token under the new key")
        await m1.exchange(lasting := m1.mint(exp=(m1.clock.now_ms() + 2 * DAY_MS) // 1000))
        # Nothing else changes, so a server that compares kids, counts or ends sees no news.
        others, heir = m1.realm.keys[:-1], replace(realm_key("stranger"), kid=stolen.kid)
        if how == succeeded:
            m1.realm.keys.append(heir := replace(heir, kid=stolen.kid[::-1]))
            await expect_accepted_in_time(m1, "a token under the next key")
        left = {"withdrawn": others, replaced: [*others, heir], succeeded: [*others, heir]}
        m1.realm.keys[:] = left.get(how, [])
        m1.serve_jwks(UNSEEN.get(how))
        for _ in range(DAY_MS // STEADY_MS + 1):
            await m1.clock.advance(STEADY_MS)
            if not gives_a_token(response := await m1.exchange(stolen.sign(m1.realm.claims()))):
                break
        what = f"a token under a key that was {how} a day ago"
        m1.check(not gives_a_token(response), f"{what} was granted")
        m1.serve_jwks()
        if m1.realm.keys:  # A JWKS with no signing key may be taken for an outage.
            m1.refused(response, what, "invalid_request")
            await m1.clock.advance(DAY_MS)
            m1.refused(await m1.exchange(lasting), f"{what}, and exchanged then,", None)
            await m1.login()


@case(rules.ROTATION, needs=ROTATE, part="live-rotation")
async def old_key_outlasts_its_actions(m1: ActionScene) -> None:
    """A second before a queued action expires its key is listed, whoever's and however old."""
    session = owner = m1.session
    for approved in (False, True):
        await session.propose()
        if not approved:  # What an earlier rotation set going must not end the next key.
            await owner.rotate()
            await session.propose()
        await session.wait(4 * MINUTE_MS)
        action = await (session.approved() if approved else session.propose())
        await session.post(await session.approved())
        await owner.rotate()
        await session.wait(action.expires_at_ms - 1000 - m1.clock.now_ms())
        await session.check_keys()
        await owner.start_over(DAY_MS)
        if m1.keycloak and not approved:
            session = await (await AgentSession.open(m1, m1.foreign)).connect()


@case("m1-server.retirement", needs=ROTATE, part="live-rotation")
async def old_key_is_retired(m1: ActionScene) -> None:
    """A day after a rotation, the old key neither signs nor is listed."""
    m1.clock.require(DAY_MS)
    old = await m1.session.propose()
    await m1.session.rotate()
    await m1.session.start_over(DAY_MS)
    m1.check((await m1.session.propose()).kid != old.kid, "the old key still signs")
    m1.check(old.kid not in await m1.session.check_keys(), "the old key is still listed")


@case(CALLBACKS, rules.REJECTIONS, DECISIONS, rules.UNAPPROVED)
async def outcomes_after_the_expiry(m1: ActionScene) -> None:
    """Expiry approves nothing, and a late outcome is recorded, scrubbed and once."""
    m1.clock.require_virtual()
    session = m1.session

    async def expire() -> None:
        await session.wait(session.actions[-1].expires_at_ms + 10 * MINUTE_MS - m1.clock.now_ms())
        await (await (await AgentSession.open(m1)).connect()).propose()  # Each may set off a sweep.
        await session.propose()

    running = await session.approved()
    await try_every_stage(m1, expire)
    await session.post(running, **output(ALL_CANARIES))
    await expect_scrubbed(m1, running)


@case(CALLBACKS, RESUME)
async def session_in_use_for_a_day(m1: ActionScene) -> None:
    """Each outcome comes 59 minutes after its action's expiry, and the session still goes on."""
    m1.clock.require_virtual()
    ends_ms = m1.clock.now_ms() + DAY_MS + HOUR_MS
    await m1.session.sleep(59 * MINUTE_MS)
    await AgentSession.open(m1)  # It may set off a sweep, while the first has no action yet.
    await m1.session.wait(0)
    for minutes in (6, 50):  # Past its token's end, and a long silence, a stream works or ends.
        await m1.session.sleep(minutes * MINUTE_MS)
        await m1.session.ask_for()
        await m1.session.expect_event_or_end()
        await m1.session.next_proposal(rule=RESUME)
    while m1.clock.now_ms() < ends_ms:
        action = await m1.session.decide(await m1.session.catch_up(PROPOSAL))
        await m1.session.wait(action.expires_at_ms + 59 * MINUTE_MS - m1.clock.now_ms())
        await m1.session.post(action)


@case(RESUME)
async def resume_as_actions_expire(m1: ActionScene) -> None:
    """Missed events come just before their action expires, and after older ones have."""
    m1.clock.require_virtual()
    session = m1.session
    older = await session.approved()
    await session.wait((older.expires_at_ms - m1.clock.now_ms()) // 2)
    first, second = await session.propose(), await session.propose()
    await session.wait(older.expires_at_ms + 1000 - m1.clock.now_ms())
    await session.miss(first, m1.settle)
    left_ms = second.expires_at_ms - m1.clock.now_ms()
    last = await session.miss(second, lambda: session.sleep(max(0, left_ms - 2000)))
    await session.disconnect()
    await session.sleep(last.expires_at_ms + 30 * MINUTE_MS - m1.clock.now_ms())
    await session.ask_for()
    await session.connect(RESUME)
    await session.next_proposal(rule=RESUME)
