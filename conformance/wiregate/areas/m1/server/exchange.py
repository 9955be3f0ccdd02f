"""The exchange and its tokens. These cases need a Keycloak token, and no hooks."""

from collections.abc import Callable
from dataclasses import replace
from secrets import token_urlsafe

import jwt

from wiregate.areas.m1.keycloak import realm_key
from wiregate.areas.m1.server import forgeries
from wiregate.areas.m1.server.forgeries import Forgery
from wiregate.areas.m1.server.scene import ROUTES, ServerScene, claims_of
from wiregate.areas.m1.server.session_scene import aim_at_a_real_action
from wiregate.engine.errors import Violation
from wiregate.live.cases import case
from wiregate_ref.m1.messages import TokenReply, read_fields
from wiregate_ref.m1.protocol import ACCESS_SECONDS, REFRESH_SECONDS

LEEWAY_SECONDS = 60


async def expect_not_exchanged(m1: ServerScene, forge: Forgery) -> None:
    forged = forge(m1)
    await m1.login()  # The control: a token that differs in nothing else.
    m1.refused(await m1.exchange(forged), "the token", "invalid_request")


async def check_grant(m1: ServerScene) -> TokenReply:
    rule = "exchange.issues-tokens"
    response = await m1.exchange(m1.keycloak_token())
    tokens = m1.granted(response, "a good Keycloak token", rule)
    m1.check(tokens.refresh_token, "the reply has no refresh token", rule)
    try:
        algorithm = jwt.get_unverified_header(tokens.access_token).get("alg")
    except jwt.PyJWTError:
        raise Violation("the access token is not a JWT", rule) from None
    m1.equal(algorithm, "HS256", "algorithm of the access token", rule)
    members = read_fields(response.content, m1.wire)
    form = {
        "token_type is not Bearer": str(members.get("token_type")).lower() == "bearer",
        "expires_in is missing": "expires_in" in members,
        "it may be cached": "no-store" in response.headers.get("cache-control", "").lower(),
    }
    for problem in (problem for problem, holds in form.items() if not holds):
        m1.warn("exchange.reply-form", problem)
    return tokens


@case("exchange.issues-tokens", "exchange.reply-form", "m1-server.bootstrap")
async def good_token_is_exchanged(m1: ServerScene) -> None:
    """The result is an HS256 access token, with which bootstrap gives well-formed keys."""
    await m1.login()
    await m1.keys((await check_grant(m1)).access_token)


@case("exchange.issues-tokens", each={"missing": None, "array": ["account", "broker"]})
async def audience(m1: ServerScene, aud: object) -> None:
    """Keycloak's other default audiences are accepted too."""
    await m1.login()
    m1.granted(await m1.exchange(m1.mint(aud=aud)), "a good Keycloak token")


@case("exchange.signature", "exchange.errors", each=forgeries.SIGNATURES)
async def signature(m1: ServerScene, forge: Forgery) -> None:
    """A token that the realm did not sign with RS256 is refused."""
    await expect_not_exchanged(m1, forge)


@case("exchange.signature")
async def keys_from_the_tokens_own_url(m1: ServerScene) -> None:
    """Neither `jku` nor `iss` leads the server to a stranger's JWKS."""
    stranger, peer = realm_key("stranger"), await m1.peer("stranger", caller="server")
    peer.route("GET", "*", lambda request: request.respond(200, {"keys": [stranger.jwk()]}))
    claims = claims_of(m1.keycloak_token())
    await expect_not_exchanged(m1, lambda _: stranger.sign(claims, jku=f"{peer.url()}/keys"))
    await expect_not_exchanged(m1, lambda _: stranger.sign(claims | {"iss": peer.url()}))


@case("exchange.issuer", each=forgeries.ISSUERS)
async def issuer(m1: ServerScene, forge: Forgery) -> None:
    """A well-signed token with another `iss` is refused."""
    await expect_not_exchanged(m1, forge)


@case("exchange.client", each=forgeries.CLIENTS)
async def client(m1: ServerScene, forge: Forgery) -> None:
    """A well-signed token that is not this client's access token is refused."""
    await expect_not_exchanged(m1, forge)


@case("exchange.subject-expiry", each=forgeries.EXPIRIES)
async def expiry(m1: ServerScene, forge: Forgery) -> None:
    """A well-signed token that is not in date is refused."""
    await expect_not_exchanged(m1, forge)


@case("exchange.tenant", each=forgeries.TENANTS)
async def tenant(m1: ServerScene, forge: Forgery) -> None:
    """A well-signed token with no usable tenant is refused."""
    await expect_not_exchanged(m1, forge)


def signed_by_encryption_key(m1: ServerScene) -> str:
    return m1.realm.encryption_key.sign(m1.realm.claims())


@case("exchange.encryption-key")
async def encryption_key_comes_first(m1: ServerScene) -> None:
    """The signing key behind it works, and a token that it signed does not."""
    forged = signed_by_encryption_key(m1)
    m1.granted(await m1.exchange_patiently(m1.mint()), "a good Keycloak token")
    m1.refused(await m1.exchange(forged), "the encryption key's token", "invalid_request")


async def rotate_realm_key(m1: ServerScene) -> None:
    older = m1.realm.keys[-1]
    m1.realm.keys.append(replace(realm_key("next"), kid=token_urlsafe(16)))
    m1.granted(await m1.exchange_patiently(m1.mint()), "a token under the new key")
    m1.granted(await m1.exchange(older.sign(m1.realm.claims())), "a token under the older key")


@case("exchange.jwks-rotation")
async def realm_rotates_its_key(m1: ServerScene) -> None:
    """After the server has cached the JWKS, a new key is accepted, beside the old."""
    await m1.login("tenant-a")
    await rotate_realm_key(m1)


async def refreshed(m1: ServerScene, tokens: TokenReply, rule: str | None = None) -> TokenReply:
    new = m1.granted(await m1.refresh(tokens.refresh_token), "a good refresh token", rule)
    await m1.keys(new.access_token, rule)
    return new.model_copy(update={"refresh_token": new.refresh_token or tokens.refresh_token})


@case("exchange.refresh")
async def refresh_gives_a_working_token(m1: ServerScene) -> None:
    """Twice in a row, with whatever refresh token came back."""
    await refreshed(m1, await refreshed(m1, await m1.login()))


@case("exchange.refresh", each=forgeries.INTERNAL)
async def forged_refresh_token(m1: ServerScene, forge: Callable[[str], str]) -> None:
    """An altered refresh token is refused, and the real one still works."""
    tokens = await m1.login()
    m1.refused(await m1.refresh(forge(str(tokens.refresh_token))), "the token", "invalid_grant")
    await refreshed(m1, tokens)


@case("exchange.refresh-grace")
async def lost_refresh_reply(m1: ServerScene) -> None:
    """A client that never saw the reply offers the same token again, and is served."""
    tokens = await m1.login()
    await refreshed(m1, tokens, "exchange.refresh")
    await refreshed(m1, tokens)


async def swap_tokens(m1: ServerScene, tokens: TokenReply) -> None:
    await m1.expect_locked_out(tokens.refresh_token, "a refresh token")
    m1.refused(await m1.refresh(tokens.access_token), "an access token", "invalid_grant")
    m1.refused(await m1.refresh(m1.keycloak_token()), "a Keycloak token", "invalid_grant")
    for token in (tokens.access_token, str(tokens.refresh_token)):
        m1.refused(await m1.exchange(token), "an internal token as subject", "invalid_request")


@case("exchange.token-kinds")
async def tokens_swapped(m1: ServerScene) -> None:
    """Each token is refused in every other token's place, and works in its own."""
    await aim_at_a_real_action(m1)
    tokens = await m1.login()
    await swap_tokens(m1, tokens)
    await m1.keys(tokens.access_token, "exchange.issues-tokens")
    await refreshed(m1, tokens, "exchange.refresh")


@case("m1-server.authentication", each={route: route for route in ROUTES})
async def raw_keycloak_token(m1: ServerScene, route: str) -> None:
    """The route refuses a token that the exchange would accept."""
    await aim_at_a_real_action(m1)
    await m1.keys((await m1.login()).access_token, "exchange.issues-tokens")
    await m1.expect_locked_out(m1.keycloak_token(), "a Keycloak token", (route,))


@case("m1-server.authentication", each=forgeries.INTERNAL)
async def forged_access_token(m1: ServerScene, forge: Callable[[str], str]) -> None:
    """Every route refuses an altered access token."""
    await aim_at_a_real_action(m1)
    await m1.keys(token := (await m1.login()).access_token, "exchange.issues-tokens")
    await m1.expect_locked_out(forge(token), "an altered token")


def check_stated_lifetimes(m1: ServerScene, tokens: TokenReply) -> None:
    rule = "exchange.lifetimes"
    m1.check(
        abs(tokens.expires_in - ACCESS_SECONDS) <= 1, f"expires_in is {tokens.expires_in}", rule
    )
    lives = {"access": (tokens.access_token, ACCESS_SECONDS)}
    if claims_of(tokens.refresh_token or ""):
        lives["refresh"] = (str(tokens.refresh_token), REFRESH_SECONDS)
    for kind, (token, seconds) in lives.items():
        ends = claims_of(token).get("exp")
        left = ends - m1.clock.now_ms() // 1000 if isinstance(ends, int | float) else None
        fits = left is not None and abs(left - seconds) <= LEEWAY_SECONDS
        m1.check(fits, f"the {kind} token's exp is not {seconds} s ahead", rule)


@case("exchange.lifetimes")
async def tokens_state_their_lifetimes(m1: ServerScene) -> None:
    """`expires_in` and each token's `exp` say 300 s and 8 h."""
    check_stated_lifetimes(m1, await m1.login())
