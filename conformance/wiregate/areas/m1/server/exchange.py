"""Which Keycloak tokens are exchanged. These cases need a Keycloak token, and no hooks."""

from contextlib import suppress

import jwt

from wiregate.areas.m1.keycloak import realm_key
from wiregate.areas.m1.server import calls, forgeries
from wiregate.areas.m1.server.forgeries import Forgery
from wiregate.areas.m1.server.monitors import LIFETIMES, SECRETS, claims_of
from wiregate.areas.m1.server.scene import ISSUES, AgentsScene
from wiregate.engine.errors import NotCovered, Violation
from wiregate.live.cases import case
from wiregate_ref.m1.messages import TokenReply
from wiregate_ref.m1.protocol import ACCESS_TOKEN_TYPE, TOKEN_EXCHANGE

LEEWAY = "exchange.leeway"


async def expect_not_exchanged(m1: AgentsScene, *forges: Forgery, rule: str | None = None) -> None:
    await m1.login()  # The control: a token that differs in nothing else.
    for forge in forges:
        what = forgeries.difference(forged := forge(m1), m1.accepted)
        m1.refused(await m1.exchange(forged), what, "invalid_request", rule)
        again = await m1.exchange(forged, calls.claiming(m1.home))
        m1.refused(again, f"{what}, offered again and with a tenant,", None, rule)


async def check_grant(m1: AgentsScene) -> TokenReply:
    response = await m1.exchange(m1.keycloak_token())
    tokens = m1.granted(response, "a good Keycloak token", ISSUES)
    m1.check(tokens.refresh_token, "the reply has no refresh token", ISSUES)
    try:
        algorithm = jwt.get_unverified_header(tokens.access_token).get("alg")
    except jwt.PyJWTError:
        raise Violation("the access token is not a JWT", ISSUES) from None
    m1.equal(algorithm, "HS256", "algorithm of the access token", ISSUES)
    members = calls.members_of(response)
    form = {
        "token_type is not Bearer": str(members.get("token_type")).lower() == "bearer",
        "expires_in is missing": "expires_in" in members,
        "it may be cached": "no-store" in response.headers.get("cache-control", "").lower(),
    }
    for problem in (problem for problem, holds in form.items() if not holds):
        m1.warn("exchange.reply-form", problem)
    return tokens


@case(ISSUES, "exchange.reply-form", "m1-server.bootstrap", SECRETS)
async def good_token_is_exchanged(m1: AgentsScene) -> None:
    """The result is an HS256 access token, with which bootstrap gives well-formed keys."""
    await m1.login()
    await m1.keys(token := (await check_grant(m1)).access_token)
    m1.check(await m1.status("chat", token) != 401, "chat gave 401 to a good token")
    m1.granted(await m1.exchange(m1.accepted), "a Keycloak token, the second time")


@case(ISSUES, "exchange.audience", each={"missing": False, "array": True})
async def audience(m1: AgentsScene, listed: bool) -> None:
    """The audience may be one of several, and is needed only if the binding says so."""
    await m1.login()
    audiences = ["broker", m1.realm.claims()["aud"], "other"] if listed else None
    response = await m1.exchange(m1.mint(aud=audiences))
    if listed or m1.wire.audience is None:
        m1.granted(response, "a good Keycloak token", ISSUES if listed else "exchange.audience")
    else:
        m1.refused(response, "a token with no aud", "invalid_request", "exchange.audience")


def _with_rs512(m1: AgentsScene) -> str:
    return m1.realm.keys[-1].sign(m1.realm.claims(), "RS512")


SIGNATURES = forgeries.cases_of(
    forgeries.SIGNATURES | {"rs512": _with_rs512},
    *("alg-none", "alg-none-in-capitals", "no-signature", "changed-claims", "unknown-key", "rs512"),
    *("hs256-with-the-public-key", "stranger-under-the-realms-kid", "key-in-the-header"),
)
ISSUERS = forgeries.cases_of(forgeries.ISSUERS, "longer", "shorter", "final-slash", "missing")
CLIENTS = forgeries.cases_of(
    forgeries.CLIENTS,
    *("another-client", "another-client-for-this-audience", "no-azp", "id-token", "refresh-token"),
)
EXPIRIES = forgeries.cases_of(
    forgeries.EXPIRIES, "no-exp", "zero", "past-the-leeway", "not-a-number", "not-yet"
)


@case("exchange.signature", "exchange.errors", "exchange.algorithm", SECRETS, each=SIGNATURES)
async def signature(m1: AgentsScene, forges: list[Forgery]) -> None:
    """A token that the realm did not sign with RS256 is refused."""
    rule = "exchange.algorithm" if _with_rs512 in forges else None
    await expect_not_exchanged(m1, *forges, rule=rule)


@case("exchange.signature")
async def keys_from_the_tokens_own_url(m1: AgentsScene) -> None:
    """Neither `jku` nor `iss` leads the server to a stranger's JWKS."""
    stranger, peer = realm_key("stranger"), await m1.peer("stranger", caller="server")
    served = {"keys": [stranger.jwk()], "issuer": peer.url(), "jwks_uri": f"{peer.url()}/keys"}
    peer.route("GET", "*", lambda request: request.respond(200, served))
    claims = claims_of(m1.keycloak_token())
    await expect_not_exchanged(
        m1,
        lambda _: stranger.sign(claims, jku=f"{peer.url()}/keys"),
        lambda _: stranger.sign(claims | {"iss": peer.url()}),
    )


@case("exchange.issuer", each=ISSUERS)
async def issuer(m1: AgentsScene, forges: list[Forgery]) -> None:
    """A well-signed token with another `iss` is refused."""
    await expect_not_exchanged(m1, *forges)


@case("exchange.client", each=CLIENTS)
async def client(m1: AgentsScene, forges: list[Forgery]) -> None:
    """A well-signed token that is not this client's access token is refused, as any type."""
    await expect_not_exchanged(m1, *forges)
    kind = ACCESS_TOKEN_TYPE.replace("access_token", "id_token")
    with suppress(NotCovered):  # A wire may have no such member.
        response = await m1.grant(
            grant_type=TOKEN_EXCHANGE, subject_token=forges[0](m1), subject_token_type=kind
        )
        m1.refused(response, "the token, offered as an ID token,", None)


@case("exchange.subject-expiry", each=EXPIRIES)
async def expiry(m1: AgentsScene, forges: list[Forgery]) -> None:
    """A well-signed token that is not in date is refused."""
    await expect_not_exchanged(m1, *forges)


@case(LEEWAY)
async def leeway(m1: AgentsScene) -> None:
    """So is one that is out by little more than a minute."""
    await expect_not_exchanged(m1, *forgeries.LEEWAYS.values())


@case("exchange.tenant", "exchange.tenant-form", each=forgeries.TENANTS | forgeries.TENANT_FORMS)
async def tenant(m1: AgentsScene, forge: Forgery) -> None:
    """A well-signed token with no usable tenant is refused, wherever else one is named."""
    odd = forge in forgeries.TENANT_FORMS.values()
    await expect_not_exchanged(m1, forge, rule="exchange.tenant-form" if odd else None)


@case(LIFETIMES)
async def tokens_state_their_lifetimes(m1: AgentsScene) -> None:
    """`expires_in` and each token's `exp` say 300 s and 8 h, whatever the subject has left."""
    tokens = await m1.login()
    m1.check("exp" in claims_of(tokens.access_token), "the access token has no exp")
    await m1.refreshed(tokens)
    for seconds in (100, 86_400) if m1.keycloak else ():
        await m1.login(m1.home, exp=m1.clock.now_ms() // 1000 + seconds)
