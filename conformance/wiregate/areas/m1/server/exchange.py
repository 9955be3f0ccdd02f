"""Which Keycloak tokens are exchanged. These cases need a Keycloak token, and no hooks."""

from contextlib import suppress
from typing import Any

from wiregate.areas.m1.keycloak import realm_key
from wiregate.areas.m1.server import calls, forgeries
from wiregate.areas.m1.server.forgeries import Forgery
from wiregate.areas.m1.server.monitors import claims_of, header_of
from wiregate.areas.m1.server.rules import ISSUES, LEEWAY, LIFETIMES, REFRESH, SECRETS, SIGNATURE
from wiregate.areas.m1.server.scene import AgentsScene
from wiregate.engine.errors import NotCovered
from wiregate.live.cases import also, case
from wiregate.live.server_scene import members_of
from wiregate.live.values import ABSENT
from wiregate_ref.m1.messages import TokenReply
from wiregate_ref.m1.protocol import ACCESS_TOKEN_TYPE, TOKEN_EXCHANGE

ALGORITHM = "exchange.algorithm"
SIGNATURES = forgeries.SIGNATURES | {"rs512": forgeries.with_rs512}
LOGINS = 101
FEDERATED_SUB = "f:0c1d:zo\xeb|o'neil/x@example.com"
_PROFILE = ("auth_time", "realm_access", "scope", "email", "email_verified", "preferred_username")


async def expect_not_exchanged(m1: AgentsScene, forge: Forgery, rule: str | None = None) -> None:
    await m1.login()  # The control: a token that differs in nothing else.
    what = forgeries.difference(forged := forge(m1), m1.accepted)
    m1.refused(await m1.exchange(forged), what, "invalid_request", rule)
    again = await m1.exchange(forged, calls.claiming(m1.home))
    m1.refused(again, f"{what}, offered again and with a tenant,", None, rule)


async def check_grant(m1: AgentsScene) -> TokenReply:
    response = await m1.exchange(m1.keycloak_token())
    tokens = m1.granted(response, "a good Keycloak token", ISSUES)
    m1.check(tokens.refresh_token, "the reply has no refresh token", ISSUES)
    algorithm = header_of(tokens.access_token).get("alg")
    m1.equal(algorithm, "HS256", "algorithm of the access token, as a JWT", ISSUES)
    members = members_of(response)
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
    audiences = ["broker", m1.realm.claims()["aud"], "other"] if listed else ABSENT
    response = await m1.exchange(m1.mint(aud=audiences))
    if listed or m1.wire.audience is None:
        m1.granted(response, "a good Keycloak token", ISSUES if listed else "exchange.audience")
    else:
        m1.refused(response, "a token with no aud", "invalid_request", "exchange.audience")


def _good_claims(now: int) -> dict[str, dict[str, Any]]:
    roles = {f"client-{n}": {"roles": ["view-profile", "manage-account"]} for n in range(92)}
    return {
        "an nbf of now": {"nbf": now},
        "an nbf of zero": {"nbf": 0},
        "fractions in its times": {"iat": now - 1.5, "nbf": now - 1.5, "exp": now + 298.5},
        "ten seconds left": {"iat": now - 290, "auth_time": now - 30_000, "exp": now + 10},
        "an age of hours": {"iat": now - 20_000, "auth_time": now - 20_000},
        "no profile": dict.fromkeys(_PROFILE, ABSENT),
        "many roles": {"resource_access": roles},
        "an odd name": {"preferred_username": "Zo\xeb \U0001f600 ???>>>", "email_verified": False},
        "a federated sub": {"sub": FEDERATED_SUB},
    }


@case(ISSUES, REFRESH)
async def unusual_good_tokens(m1: AgentsScene) -> None:
    """Each that a realm may really issue is exchanged, a hundred times, and ends no earlier one."""
    first = await m1.login(m1.home)
    for about in _good_claims(0):
        token = m1.mint(**_good_claims(m1.clock.now_ms() // 1000)[about])
        tokens = m1.granted(await m1.exchange(token), f"a good Keycloak token with {about}")
        await m1.keys(tokens.access_token)
    await m1.refreshed(tokens)
    for number in range(LOGINS):
        if (response := await m1.exchange(m1.accepted)).status_code == 429:
            raise NotCovered("the server limits the rate of logins")
        m1.granted(response, f"login {number + 1} with one token")
    await m1.keys(first.access_token)
    await m1.refreshed(first)


@case(SIGNATURE, "exchange.errors", ALGORITHM, SECRETS, each=SIGNATURES)
async def signature(m1: AgentsScene, forge: Forgery) -> None:
    """A token that the realm did not sign with RS256 is refused."""
    await expect_not_exchanged(m1, forge, ALGORITHM if forge is forgeries.with_rs512 else None)


@case(SIGNATURE)
async def keys_from_the_tokens_own_url(m1: AgentsScene) -> None:
    """Neither `jku` nor `iss` leads the server to a stranger's JWKS."""
    stranger, peer = realm_key("stranger"), await m1.peer("stranger", caller="server")
    served = {"keys": [stranger.jwk()], "issuer": peer.url(), "jwks_uri": f"{peer.url()}/keys"}
    peer.route("GET", "*", lambda request: request.respond(200, served))
    claims = claims_of(m1.keycloak_token())
    await expect_not_exchanged(m1, lambda _: stranger.sign(claims, jku=f"{peer.url()}/keys"))
    await expect_not_exchanged(m1, lambda _: stranger.sign(claims | {"iss": peer.url()}))


@also("leeway", LEEWAY, each=forgeries.LEEWAYS)
@also("expiry", "exchange.subject-expiry", each=forgeries.EXPIRIES)
@case("exchange.issuer", each=forgeries.ISSUERS)
async def issuer(m1: AgentsScene, forge: Forgery) -> None:
    """A well-signed token with another `iss`, or that is not in date, is refused."""
    await expect_not_exchanged(m1, forge)


@case("exchange.client", each=forgeries.CLIENTS)
async def client(m1: AgentsScene, forge: Forgery) -> None:
    """A well-signed token that is not this client's access token is refused, as any type."""
    await expect_not_exchanged(m1, forge)
    kind = ACCESS_TOKEN_TYPE.replace("access_token", "id_token")
    offer = {"grant_type": TOKEN_EXCHANGE, "subject_token": forge(m1), "subject_token_type": kind}
    with suppress(NotCovered):  # A wire may have no such member.
        m1.refused(await m1.grant(**offer), "the token, offered as an ID token,", None)


@case("exchange.tenant", "exchange.tenant-form", each=forgeries.TENANTS | forgeries.TENANT_FORMS)
async def tenant(m1: AgentsScene, forge: Forgery) -> None:
    """A well-signed token with no usable tenant is refused, wherever else one is named."""
    odd = forge in forgeries.TENANT_FORMS.values()
    await expect_not_exchanged(m1, forge, "exchange.tenant-form" if odd else None)


@case(LIFETIMES)
async def tokens_state_their_lifetimes(m1: AgentsScene) -> None:
    """`expires_in` and each token's `exp` say 300 s and 8 h, whatever the subject has left."""
    tokens = await m1.login()
    m1.check("exp" in claims_of(tokens.access_token), "the access token has no exp")
    await m1.refreshed(tokens)
    for seconds in (100, 86_400) if m1.keycloak else ():
        await m1.login(m1.home, exp=m1.clock.now_ms() // 1000 + seconds)
