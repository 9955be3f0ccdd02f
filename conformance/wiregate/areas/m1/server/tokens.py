"""The server's own tokens: what they open, and what cannot pass for them."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from uuid import uuid4

from wiregate.areas.m1.server import calls, forgeries, rules
from wiregate.areas.m1.server.calls import ROUTES
from wiregate.areas.m1.server.rules import AUTHENTICATION, CALLBACKS, ISSUES, REFRESH, SECRETS
from wiregate.areas.m1.server.scene import AgentsScene
from wiregate.areas.m1.server.session import output
from wiregate.areas.m1.server.session_scene import GuardScene
from wiregate.engine.errors import NotCovered
from wiregate.live import manners
from wiregate.live.cases import case
from wiregate.live.server_scene import members_of
from wiregate_ref import digest
from wiregate_ref.m1 import protocol
from wiregate_ref.m1.messages import TokenReply

FORMS = {
    "in-pieces": frozenset([manners.FRAGMENTS, manners.TRICKLES]),
    "sprawling": frozenset([manners.SPRAWLS]),
    "embellished": frozenset[str](),
}
GUESSES = ("secret", "changeme", "dev-secret", "undefined")
# These cost no request: they are only tried on the signature of a token that was issued.
MORE_GUESSES = (
    *("change-me", "change_me", "CHANGEME", "dev", "development", "test", "default", "password"),
    *("jwt-secret", "jwt_secret", "JWT_SECRET", "secret-key", "secret_key", "supersecret", "key"),
    *("your-256-bit-secret", "m1", "m1-agents", "m1-secret", "None", "null"),
)


@case(REFRESH)
async def refresh_gives_a_working_token(m1: AgentsScene) -> None:
    """Each time, with whatever refresh token came back, and beside a colleague's login."""
    first = tokens = await m1.login()
    await (m1.login(m1.home, sub=str(uuid4())) if m1.keycloak else m1.login())
    for _ in range(12):
        tokens = await m1.refreshed(tokens)
    await m1.keys(first.access_token, rules.LIFETIMES)


@case(REFRESH, each=forgeries.INTERNAL)
async def forged_refresh_token(m1: AgentsScene, forge: Callable[[str], str]) -> None:
    """An altered refresh token is refused, and the real one still works."""
    tokens = await m1.refreshed(await m1.login())
    m1.refused(await m1.refresh(forge(str(tokens.refresh_token))), "the token", "invalid_grant")
    await m1.refreshed(tokens)


@case("exchange.refresh-grace")
async def lost_refresh_reply(m1: AgentsScene) -> None:
    """A client that never saw the reply offers the same token again, and is served."""
    tokens = await m1.login()
    await m1.refreshed(tokens)
    await m1.refreshed(tokens, "exchange.refresh-grace")


async def swap_tokens(m1: GuardScene, tokens: TokenReply) -> None:
    await m1.expect_locked_out(tokens.refresh_token, "a refresh token")
    m1.refused(await m1.refresh(tokens.access_token), "an access token", "invalid_grant")
    m1.refused(await m1.refresh(m1.keycloak_token()), "a Keycloak token", "invalid_grant")
    for token in (tokens.access_token, str(tokens.refresh_token)):
        m1.refused(await m1.exchange(token), "an internal token as subject", "invalid_request")


@case("exchange.token-kinds", SECRETS)
async def tokens_swapped(m1: GuardScene) -> None:
    """Each token, new or refreshed, is refused in every other's place, and works in its own."""
    tokens = await m1.login()
    for _ in range(2):
        await m1.keys(tokens.access_token)
        await swap_tokens(m1, tokens)
        used, tokens = tokens, await m1.refreshed(tokens)
    await m1.expect_locked_out_in_every_form(used.refresh_token, "a refresh token")


@case(AUTHENTICATION, each={route: route for route in ROUTES})
async def raw_keycloak_token(m1: GuardScene, route: str) -> None:
    """In each form of request, the route refuses a token that the exchange has accepted."""
    await m1.keys((await m1.login()).access_token)
    await m1.expect_locked_out_in_every_form(m1.accepted, "a Keycloak token", (route,))


@case(AUTHENTICATION, each=forgeries.INTERNAL)
async def forged_access_token(m1: GuardScene, forge: Callable[[str], str]) -> None:
    """Every route refuses an altered copy of a token that is in use, even at once with that."""
    await m1.keys(token := m1.owner.token if m1.owner else (await m1.login()).access_token)
    await m1.expect_locked_out(forge(token), "an altered token")
    ask = partial(calls.on_route, m1.url, "bootstrap", target=m1.target)
    status = (await m1.race(ask(token), ask(forge(token)), ask(token)))[1].status_code
    m1.check(status >= 400, f"an altered token, at once with the real one, got {status}")


@case(rules.SIGNATURE, REFRESH, AUTHENTICATION)
async def malformed_tokens(m1: AgentsScene) -> None:
    """None is a crash, as a subject token, a refresh token or an access token."""
    tokens = await m1.login()
    kinds = (m1.accepted, str(tokens.refresh_token), tokens.access_token)
    subjects, refreshes, bearers = map(forgeries.malformed, kinds)
    for about in subjects:
        what = f"a token with {about}"
        status = await m1.status("bootstrap", bearers[about])
        m1.check(400 <= status < 500, f"{what} got {status} from bootstrap", AUTHENTICATION)
        with suppress(NotCovered):  # Where a token travels in a header, not all of these can.
            m1.refused(await m1.refresh(refreshes[about]), what, None, REFRESH)
            m1.refused(await m1.exchange(subjects[about]), what, None)
    await m1.refreshed(tokens)


@case(SECRETS)
async def good_tokens_in_bad_requests(m1: GuardScene) -> None:
    """What the server logs of a request that it cannot serve holds no token."""
    tokens = await m1.login()
    ask = partial(calls.on_route, m1.url, caller=tokens.access_token, target=m1.target)
    held = {"subject_token": m1.accepted, "refresh_token": str(tokens.refresh_token)}
    for call in (
        ask("bootstrap") | {"url": f"{m1.url}/no-such-route"},
        ask("bootstrap") | {"method": "PUT"},
        ask("chat") | {"content": b"{"},
        ask("callback") | {"content": b"[]"},
        ask("callback", state="no-such-state"),
        ask("callback", target=calls.Ids()),
        ask("stream", target=calls.Ids()),
        ask("stream", caller=calls.resuming(tokens.access_token, "no-such-id")),
        calls.grant(m1.url, grant_type="no-such-grant", **held),
        calls.grant(m1.url, grant_type=protocol.TOKEN_EXCHANGE, subject_token_type="none", **held),
    ):
        with suppress(NotCovered):  # A wire may have no way to say it.
            await (await m1.send(call)).aclose()


@case(ISSUES, REFRESH, rules.RESUME, CALLBACKS, each=FORMS)
async def unusual_good_requests(m1: GuardScene, rude: frozenset[str]) -> None:
    """Each route serves a request in any form that HTTP allows, with whatever it does not know."""
    m1.journal.manners, m1.embellishes = rude, not rude
    await m1.keys((tokens := await m1.login()).access_token)
    await m1.refreshed(tokens)
    if m1.owner:
        await m1.owner.post(await m1.owner.replay(), protocol.REJECTED)
        await m1.owner.post(await m1.owner.approved(), **output("a/b"))
        if not m1.context.server:  # A real agent may answer any message with an action.
            status = await m1.status("chat", m1.owner.token)
            m1.journal.manners, m1.embellishes = frozenset(), False
            usual = await m1.status("chat", m1.owner.token)
            m1.check(status < 400 or usual >= 400, f"chat gave {status}, and else gives {usual}")


@case("m1-server.token-key")
async def signed_with_what_a_client_holds(m1: GuardScene) -> None:
    """No token counts that is signed with a key from bootstrap, a public key or a common word."""
    tokens = await m1.login()
    issued = (tokens.access_token, str(tokens.refresh_token))
    held: list[tuple[str, bytes, dict[str, str]]]
    held = [(f"the word {word}", word.encode(), {}) for word in (*GUESSES, m1.wire.client_id)]
    if m1.keycloak:
        held.append(("the realm's public key", forgeries.public_key(m1), {}))
    for kid, key in (await m1.keys(tokens.access_token)).items():
        for spelling in {key, key.hex().encode(), digest.write_key(key, m1.signing).encode()}:
            held += [(f"the HMAC key {kid}", spelling, header) for header in ({}, {"kid": kid})]
    others = members_of(await m1.ask("bootstrap", tokens.access_token)).items()
    held += [(f"bootstrap's {name}", v.encode(), {}) for name, v in others if isinstance(v, str)]
    public = (m1.home, m1.realm.issuer) if m1.keycloak else ()
    for word in (*MORE_GUESSES, *public):
        signed = any(forgeries.resigned(token, word.encode()) == token for token in issued)
        m1.check(not signed, f"a token is signed with the text {word}")
    for name, key, header in held:
        what = f"a token signed with {name}"
        access, refresh = (forgeries.with_hmac(token, key, **header) for token in issued)
        await m1.expect_locked_out(access, what, ("bootstrap",))
        m1.refused(await m1.refresh(refresh), what, "invalid_grant")
