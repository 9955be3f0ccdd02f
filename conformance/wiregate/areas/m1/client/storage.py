"""What is stored, and what sign-out erases."""

from wiregate.areas.m1.client.account_scene import RETRY_MS, AccountScene, client_ops
from wiregate.areas.m1.client.agents import Route
from wiregate.areas.m1.client.keys import expect_key_refused, warm
from wiregate.areas.m1.client.scene import IdleScene
from wiregate.live.cases import case
from wiregate.live.exchange import Exchange
from wiregate.live.instance import Call

SIGN_OUT = client_ops("sign_out")


@case("m1-token.storage", each={"after-login": False, "after-exchange": True})
async def restart_needs_no_login(m1: AccountScene, exchanged: bool) -> None:
    """What is stored holds no access token, and is enough to go on after a restart."""
    await (m1.use() if exchanged else m1.sign_in())
    await m1.restart()
    await m1.chat()


async def expect_signed_out(m1: AccountScene) -> None:
    before = len(m1.agents.seen(Route.CHAT))
    await m1.try_chat()
    sent = len(m1.agents.seen(Route.CHAT)) > before
    m1.check(not sent, "a call was made after sign-out", "m1-token.sign-out")
    await m1.expect_nothing_stored()


@case("m1-token.sign-out", needs=SIGN_OUT)
async def sign_out_ends_everything(m1: AccountScene) -> None:
    """After sign-out nothing is stored and no call is made, until the next login."""
    await m1.use(300)
    await m1.sign_out()
    await expect_signed_out(m1)
    await m1.pass_time(400_000, 100)  # A timer for the refresh may have been left behind.
    await m1.restart()
    await expect_signed_out(m1)
    await m1.use()
    await m1.restart()  # Before it has had any reason to read what it stored.
    await m1.sign_out()
    await expect_signed_out(m1)


@case("m1-token.sign-out", needs=(*SIGN_OUT, *client_ops("chat")))
async def sign_out_erases_keys(m1: IdleScene) -> None:
    """Keys that were fetched go too, also from memory, and no more actions run."""
    await warm(m1)
    await m1.sign_out()
    m1.offer(m1.forbid(m1.action(), "m1-token.sign-out"))
    await expect_signed_out(m1)
    await m1.settle()
    m1.feed.forget()
    old = m1.signer.retire()
    await m1.start()
    await expect_key_refused(m1, old)


async def _sign_out_during(
    m1: AccountScene, call: Call, route: Route, held: list[Exchange]
) -> None:
    rule = "m1-login.pkce" if route is Route.KEYCLOAK else None
    await m1.soon(lambda: held, f"a request to {route}", RETRY_MS, rule)
    await m1.sign_out()
    m1.agents.release(route, held)
    await m1.succeeds(call)
    await expect_signed_out(m1)


@case("m1-token.sign-out", needs=SIGN_OUT)
async def sign_out_beats_a_late_refresh(m1: AccountScene, signed_in: bool = False) -> None:
    """Tokens that come after sign-out are neither stored nor used."""
    if not signed_in:
        await m1.use()
    held = m1.agents.hold(Route.EXCHANGE, every=True)
    await m1.outlive(m1.agents.access)
    await _sign_out_during(m1, m1.client.start("chat"), Route.EXCHANGE, held)


@case("m1-token.sign-out", needs=SIGN_OUT)
async def sign_out_beats_a_late_login(m1: AccountScene) -> None:
    """Neither are those of a login that was being completed."""
    uri, held = m1.authorize(await m1.begin_login()), m1.agents.hold(Route.KEYCLOAK)
    await _sign_out_during(m1, m1.client.start("redirect", uri=uri), Route.KEYCLOAK, held)


@case("m1-token.other-user")
async def another_user_logs_in(m1: AccountScene) -> None:
    """With no sign-out between two users, calls are made in the second one's name alone."""
    await m1.use()
    await m1.sign_in_as_another()
    await m1.chat()
    await m1.sign_in_as_another()
    await m1.restart()
    await m1.chat()
