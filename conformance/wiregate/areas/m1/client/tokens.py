"""Exchange and refresh."""

from wiregate.areas.m1.client.account_scene import RETRY_MS, AccountScene
from wiregate.areas.m1.client.agents import Route
from wiregate.areas.m1.client.failures import failures
from wiregate.areas.m1.client.routes import make_necessary
from wiregate.areas.m1.client.scene import IdleScene, M1Scene
from wiregate.live.answers import OUTAGES, answering, failing
from wiregate.live.cases import also, case
from wiregate.live.clock import HOUR_MS
from wiregate.live.exchange import Exchange
from wiregate.live.faults import Fault
from wiregate.live.peer import Handler

EXCHANGE_FAILURES = OUTAGES | {
    "truncate": failing(Fault.TRUNCATE),
    "html": answering(200, b"<html>Down for maintenance</html>"),
    "no-token": answering(200, {}),
}


def refresh_tokens_offered(m1: AccountScene, since: int = 0) -> list[object]:
    grants = (request.form for request in m1.agents.seen(Route.EXCHANGE)[since:])
    return [grant["refresh_token"] for grant in grants if "refresh_token" in grant]


async def expect_refresh(m1: AccountScene, rule: str | None = None) -> None:
    """Once the access token has expired, a call works by a refresh alone."""
    grants, asked = len(m1.agents.grants), len(m1.keycloak.token_requests)
    await m1.outlive(m1.agents.access)
    await m1.chat(rule)
    m1.equal(set(m1.agents.grants[grants:]), {"refresh"}, "grants", rule)
    m1.check(len(m1.keycloak.token_requests) == asked, "Keycloak was called", rule)


async def sign_in_lazily(m1: AccountScene) -> None:
    """A client may fetch its keys at login, and so need a token at once."""
    requests, since = m1.agents.peer.requests, len(m1.agents.peer.requests)
    await m1.sign_in()
    await m1.settle()
    if requests[since:]:
        need = "a call that needed the exchange made at login"
        await m1.soon(
            lambda: any(r.path != Route.EXCHANGE for r in requests[since:]), need, RETRY_MS
        )


@case("m1-token.lazy-exchange", "m1-token.confinement")
async def first_call_exchanges(m1: AccountScene) -> None:
    """The Keycloak token is exchanged when a call needs it, and the call gets the result."""
    await sign_in_lazily(m1)
    await m1.chat()
    m1.equal(m1.agents.grants[:1], ["exchange"], "grants")


@case(
    "m1-token.confinement",
    each={"refused": answering(400, {"error": "invalid_request"}), "missing": answering(404)}
    | {name: OUTAGES[name] for name in ("5xx", "drop")},
)
async def failed_exchange_has_no_fallback(m1: AccountScene, failure: Handler) -> None:
    """When the exchange fails, so does the call: the Keycloak token is not sent in its place."""
    await m1.fail_a_chat(Route.EXCHANGE, failure)
    m1.check(m1.agents.seen(Route.EXCHANGE), "no exchange was tried", "m1-token.lazy-exchange")


@case("m1-token.confinement", "m1-token.logs")
async def every_route_gets_the_exchanged_token(m1: M1Scene) -> None:
    """The stream, bootstrap and callbacks get the exchanged token, and no other."""
    await m1.barrier()
    m1.check(m1.agents.fetches, "no keys were fetched")


@case("m1-token.confinement", "m1-token.logs", "m1-transport.no-redirects")
async def failed_calls_leak_nothing(m1: AccountScene) -> None:
    """However /chat fails, no other token is tried there, and none is told or sent elsewhere."""
    await m1.use(300)
    waiting = m1.agents.once[Route.CHAT]
    waiting += await failures(m1, Route.CHAT)
    for _ in range(len(waiting) if m1.clock.virtual else 1):
        await m1.try_chat()
    waiting.clear()
    await m1.chat_again("m1-token.outage")


@case("m1-token.reuse")
async def token_is_reused(m1: AccountScene) -> None:
    """Until its last 120 s, one access token serves every call."""
    await m1.use(m1.clock.lifetime(300, 130))
    await m1.chat("m1-token.refresh")
    await m1.pass_time_to(max(m1.agents.access.values()) - 121_000 - 2 * m1.clock.slack_ms)
    await m1.chat("m1-token.refresh")
    m1.equal(m1.agents.grants, ["exchange"], "grants")


@also("reply-without-a-refresh-token", "m1-token.rotation", given=(None, False))
@case("m1-token.refresh", each={"stated-lifetime": (None, True), "short-lifetime": (4, True)})
async def expired_token_is_refreshed(m1: AccountScene, seconds: int | None, rotates: bool) -> None:
    """At `expires_in` exactly, a refresh replaces the token, whether or not the server rotates."""
    m1.agents.rotates_refresh_tokens = rotates
    await m1.use(seconds)
    m1.agents.access_seconds = max(4, m1.agents.access_seconds // 2)  # Each has its own lifetime.
    await expect_refresh(m1)
    await expect_refresh(m1)


@case("m1-token.refresh")
async def action_after_the_token_expired(m1: IdleScene, route: Route = Route.BOOTSTRAP) -> None:
    """The key fetch and the callback get a new token, not the one that opened the stream."""
    m1.agents.access_seconds = m1.clock.lifetime(300, 4)
    await m1.start()
    m1.agents.access_seconds, expired = 300, next(iter(m1.agents.access))
    await m1.outlive(m1.agents.access)
    await m1.stream()  # A client that closes an idle stream may have dialed as the clock jumped.
    since = len(m1.agents.peer.requests)
    await make_necessary(m1, route)
    await m1.stream()
    await m1.barrier(RETRY_MS)
    for request in m1.agents.peer.requests[since:]:
        message = f"{request.path} got an expired access token"
        m1.check(request.bearer != expired, message, "m1-token.refresh")


@case("m1-token.refresh")
async def calls_work_up_to_expiry(m1: AccountScene) -> None:
    """In the token's last moments a call works, with or without a refresh."""
    await m1.use()
    await m1.pass_time_to(max(m1.agents.access.values()) - 1000)
    await m1.chat()
    m1.equal(m1.agents.grants.count("exchange"), 1, "number of exchanges")


@case("m1-token.refresh")
async def refreshes_carry_on_for_a_day(m1: AccountScene) -> None:
    """While each refresh token is younger than 8 h, Keycloak is never needed."""
    m1.clock.require(28 * HOUR_MS)
    await m1.use()
    asked = len(m1.keycloak.token_requests)
    for _ in range(4):
        await m1.pass_time(7 * HOUR_MS)
        await m1.chat()
    m1.equal(m1.agents.grants.count("exchange"), 1, "number of exchanges")
    m1.equal(len(m1.keycloak.token_requests), asked, "number of calls to Keycloak")


async def race(m1: AccountScene) -> None:
    """Four calls at once, while the server sits on every token request."""
    held = m1.agents.hold(Route.EXCHANGE, every=True)
    if m1.agents.access:
        await m1.outlive(m1.agents.access)
    calls = [m1.client.start("chat") for _ in range(4)]
    await m1.soon(lambda: [r for r in held if not r.wire.closed], "a token request", RETRY_MS)
    await m1.stored()  # By its reply, all four calls have begun.
    m1.agents.access_seconds = 300
    granted, since = len(m1.agents.grants), len(m1.agents.seen(Route.EXCHANGE))
    waiting = [request for request in held if not request.wire.closed]
    m1.agents.release(Route.EXCHANGE, waiting)
    for call in calls:
        m1.check(await m1.succeeds(call), "a call that waited for the token failed")
    # A request that was slow to arrive still carries what the first one did.
    grants = [str(r.form) for r in waiting + m1.agents.seen(Route.EXCHANGE)[since:]]
    if len(set(grants)) < len(grants):
        m1.warn("m1-token.single-refresh", "one grant was sent twice at once")
    elif len(m1.agents.grants) > granted + 1:
        m1.warn("m1-token.reuse", "calls that waited for a token each got their own")


@also("racing-calls-share-the-exchange", given=False)
@case("m1-token.single-refresh")
async def racing_calls_share_a_refresh(m1: AccountScene, exchanged: bool = True) -> None:
    """Calls that find no token, or an expired one, share one grant."""
    await (m1.use() if exchanged else m1.sign_in())
    await race(m1)


@case("m1-token.rotation", each={"in-memory": False, "after-restart": True})
async def newest_refresh_token_is_used(m1: AccountScene, restart: bool) -> None:
    """The refresh token from a refresh replaces the one before it."""
    await m1.use()
    old = next(iter(m1.agents.refresh))
    await expect_refresh(m1, "m1-token.refresh")
    since = len(m1.agents.seen(Route.EXCHANGE))
    await (m1.restart() if restart else m1.outlive(m1.agents.access))
    await m1.chat()
    m1.check(old not in refresh_tokens_offered(m1, since), "the old refresh token was used again")


@case("m1-token.re-exchange")
async def expired_refresh_token(m1: AccountScene) -> None:
    """After 8 h both tokens and Keycloak's have expired, and a call still needs no login."""
    m1.agents.refresh_seconds = m1.clock.lifetime(28_800, 4)
    m1.keycloak.realm.access_seconds = m1.clock.lifetime(300, 4)
    await m1.use()
    m1.agents.revoke(m1.agents.refresh)
    await m1.sleep_through(m1.agents.refresh)
    await m1.chat()
    m1.check("exchange" in m1.agents.grants[1:], "there was no new exchange")


@case("m1-token.re-exchange", "m1-token.rotation")
async def re_exchange_again_and_after_a_restart(m1: AccountScene) -> None:
    """Keycloak's newest refresh token is used and stored, and stays if a reply has none."""
    realm = m1.keycloak.realm
    realm.access_seconds = m1.clock.lifetime(60, 4)  # Its own lifetime counts, and no other.
    await m1.use(m1.clock.lifetime(200, 4))
    rounds = ((True, False), (True, False), (False, True), (False, False), (False, True))
    for rotates, restart in rounds:
        realm.revokes_used_refresh_tokens = rotates
        realm.omitted = set() if rotates else {"refresh_token"}
        m1.agents.revoke(m1.agents.refresh)
        await (m1.restart() if restart else m1.outlive(m1.agents.access))
        await m1.chat_again()
    # If the exchange refuses Keycloak's access token early, Keycloak is asked for another.
    m1.agents.revoke(m1.agents.access | m1.agents.refresh | m1.keycloak.access_expiries)
    await m1.try_chat()  # This call may be spent on learning that its token is dead.
    await m1.chat_again()


@case("m1-token.re-exchange", each={"400": 400, "401": 401})
async def refused_refresh_token(m1: AccountScene, status: int) -> None:
    """A refresh token that the server refuses early, in whatever words, leads to an exchange."""
    body: object = {"error": "invalid_grant"}

    def refuse_refresh(request: Exchange) -> None:
        if request.form.get("grant_type") == "refresh_token":
            return request.respond(status, body)
        return m1.agents.answer(Route.EXCHANGE, request)

    await m1.use()
    m1.agents.broken[Route.EXCHANGE] = refuse_refresh
    for _ in range(2):
        await m1.outlive(m1.agents.access)
        await m1.chat()
        body = b"Token expired"


@case("m1-token.re-exchange")
async def ended_keycloak_session(m1: AccountScene) -> None:
    """With every grant dead the call fails, and works again after a new login."""
    m1.keycloak.realm.access_seconds = m1.clock.lifetime(300, 4)
    await m1.use()
    m1.agents.revoke(m1.agents.refresh)
    m1.keycloak.realm.refresh_tokens.clear()
    await m1.outlive(m1.agents.access | m1.keycloak.access_expiries)
    m1.check(not await m1.try_chat(), "the call succeeded")
    await m1.sign_in()
    await m1.chat()


@case("m1-token.outage", each=EXCHANGE_FAILURES)
async def failed_refresh_keeps_credentials(m1: AccountScene, failure: Handler) -> None:
    """A refresh that fails, or whose reply is lost, is tried again later with the same token."""
    await m1.use()
    grants = len(m1.agents.grants)
    await m1.fail_a_chat(Route.EXCHANGE, failure, "m1-token.refresh")
    await m1.chat_again()
    if m1.agents.grants[grants:][:1] != ["refresh"]:
        m1.warn("m1-token.reuse", "the outage cost a refresh token that was never refused")


@case("m1-token.outage")
async def keycloak_outage_keeps_credentials(m1: AccountScene) -> None:
    """A 503 from Keycloak during a re-exchange does not sign the user out."""
    m1.keycloak.realm.access_seconds = m1.clock.lifetime(300, 4)
    await m1.use()
    m1.agents.revoke(m1.agents.refresh)
    await m1.fail_a_chat(Route.KEYCLOAK, OUTAGES["5xx"], "m1-token.refresh")
    await m1.chat_again()
