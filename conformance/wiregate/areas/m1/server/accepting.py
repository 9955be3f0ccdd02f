"""What is unusual and yet good, so that a server which refuses it locks a user out."""

from typing import Any

from wiregate.areas.m1.server.scene import ISSUES, AgentsScene
from wiregate.areas.m1.server.session import CALLBACKS, RESUME, output
from wiregate.areas.m1.server.session_scene import GuardScene
from wiregate.engine.errors import NotCovered
from wiregate.live import manners
from wiregate.live.cases import case
from wiregate_ref.m1.protocol import REJECTED

FORMS = {
    "in-pieces": frozenset([manners.FRAGMENTS, manners.TRICKLES]),
    "sprawling": frozenset([manners.SPRAWLS]),
    "embellished": frozenset[str](),
}
LOGINS = 101
FEDERATED_SUB = "f:0c1d:zo\xeb|o'neil/x@example.com"
_PROFILE = ("auth_time", "realm_access", "scope", "email", "email_verified", "preferred_username")


def _good_claims(now: int) -> dict[str, dict[str, Any]]:
    roles = {f"client-{n}": {"roles": ["view-profile", "manage-account"]} for n in range(92)}
    return {
        "an nbf of now": {"nbf": now},
        "an nbf of zero": {"nbf": 0},
        "fractions in its times": {"iat": now - 1.5, "nbf": now - 1.5, "exp": now + 298.5},
        "ten seconds left": {"iat": now - 290, "auth_time": now - 30_000, "exp": now + 10},
        "an age of hours": {"iat": now - 20_000, "auth_time": now - 20_000},
        "no profile": dict.fromkeys(_PROFILE),
        "many roles": {"resource_access": roles},
        "an odd name": {"preferred_username": "Zo\xeb \U0001f600 ???>>>", "email_verified": False},
        "a federated sub": {"sub": FEDERATED_SUB},
    }


@case(ISSUES, "exchange.refresh")
async def unusual_good_tokens(m1: AgentsScene) -> None:
    """Each token that a realm may really issue is exchanged, and its user can refresh."""
    await m1.login(m1.home)
    for about in _good_claims(0):
        claims = _good_claims(m1.clock.now_ms() // 1000)[about]
        response = await m1.exchange(m1.mint(**claims))
        tokens = m1.granted(response, f"a good Keycloak token with {about}")
        await m1.keys(tokens.access_token)
    await m1.refreshed(tokens)


@case(ISSUES, "exchange.refresh", RESUME, CALLBACKS, each=FORMS)
async def unusual_good_requests(m1: GuardScene, rude: frozenset[str]) -> None:
    """Each route serves a request in any form that HTTP allows, with whatever it does not know."""
    m1.journal.manners, m1.embellishes = rude, not rude
    await m1.keys((tokens := await m1.login()).access_token)
    await m1.refreshed(tokens)
    if m1.owner:
        await m1.owner.post(await m1.owner.replay(), REJECTED)
        await m1.owner.post(await m1.owner.approved(), **output("a/b"))
        if not m1.context.server:  # A real agent may answer any message with an action.
            status = await m1.status("chat", m1.owner.token)
            m1.journal.manners, m1.embellishes = frozenset(), False
            usual = await m1.status("chat", m1.owner.token)
            m1.check(status < 400 or usual >= 400, f"chat gave {status}, and else gives {usual}")


@case(ISSUES, "exchange.refresh")
async def a_hundred_logins(m1: AgentsScene) -> None:
    """The last is granted like the first, whose tokens still work."""
    first = await m1.login()
    for number in range(2, LOGINS + 1):
        if (response := await m1.exchange(m1.accepted)).status_code == 429:
            raise NotCovered("the server limits the rate of logins")
        m1.granted(response, f"login {number}")
    await m1.keys(first.access_token)
    await m1.refreshed(first)
