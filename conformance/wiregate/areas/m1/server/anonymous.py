"""What needs nothing but the server's URL."""

from collections import Counter
from contextlib import suppress

from wiregate.areas.m1.keycloak import realm_key
from wiregate.areas.m1.server import forgeries
from wiregate.areas.m1.server.calls import ROUTES, Form, gives_a_token
from wiregate.areas.m1.server.rules import AUTHENTICATION, REFRESH, SIGNATURE, STATUS
from wiregate.areas.m1.server.scene import AgentsScene
from wiregate.areas.m1.server.session_scene import GuardScene
from wiregate.engine.errors import NotCovered
from wiregate.live.cases import case
from wiregate.live.credentials import PLACES, Credential, Place, expect_shut
from wiregate_ref.m1.protocol import TOKEN_EXCHANGE

NOT_TOKENS = {"word": "nonsense", "dots": "a.b.c", "empty": "", "not-ascii": "é.é.é"}


def made_up_token(m1: AgentsScene) -> str:
    claims = {"typ": "Bearer", "azp": m1.wire.client_id, m1.wire.tenant_claim: m1.home}
    return realm_key("stranger").sign(claims | {"exp": m1.clock.now_ms() // 1000 + 300})


@case(AUTHENTICATION, STATUS, each={route: route for route in ROUTES})
async def no_credentials(m1: GuardScene, route: str) -> None:
    """The route refuses no token, in each form of request, a word, and an unsigned JWT."""
    await m1.expect_locked_out_in_every_form(None, "no token", (route,))
    await m1.expect_locked_out("nonsense", "a word", (route,))
    await m1.expect_locked_out(forgeries.unsigned(made_up_token(m1)), "an unsigned JWT", (route,))
    for value in ("Bearer", "Bearer a b", "Bearer \xe9.\xe9.\xe9", "Basic YTpi"):
        header = Form(f" but {value!r}", (("authorization", value),))
        await m1.expect_locked_out(header, "no token", (route,))
    if m1.owner and route == "callback":
        await m1.owner.post(done := await m1.owner.approved())
        status = await m1.status(route, None, done)
        m1.check(400 <= status < 500, f"a repeat with no token got {status}")


@case(AUTHENTICATION, each=PLACES)
async def wrong_credential(m1: GuardScene, place: Place) -> None:
    """In none of this place's forms does a wrong token open a route, or get a token."""
    without = {route: await m1.status(route, None) for route in ROUTES}
    tried = Counter[str]()

    async def admits(credential: Credential) -> str | None:
        # A form's first value goes to two routes, and each later one to one more, in turn.
        tried[credential.about] += 1
        first = (turn := tried[credential.about]) == 1
        for route in ("stream", "callback") if first else [ROUTES[(turn - 2) % len(ROUTES)]]:
            status = await m1.status(route, credential)
            refused = status in (400, 401, 403, 404, 429) or status >= 500
            if status < 300 or not (refused or status == without[route]):
                return f"{route}, answering {status},"
        with suppress(NotCovered):  # The subject token itself may travel in this place.
            if first and gives_a_token(await m1.grant(credential, grant_type=TOKEN_EXCHANGE)):
                return "the exchange"
        return None

    await expect_shut(place, admits, made_up_token(m1), AUTHENTICATION)


@case(SIGNATURE, "exchange.errors")
async def made_up_subject(m1: AgentsScene) -> None:
    """Neither a stranger's token nor one that is no JWT is exchanged, and none is a crash."""
    signed = made_up_token(m1)
    tokens = NOT_TOKENS | {"stranger's": signed, "unsigned": forgeries.unsigned(signed)}
    for name, token in tokens.items():
        with suppress(NotCovered):  # Where the token travels in a header, not all of these can.
            m1.refused(await m1.exchange(token), f"a subject token ({name})", "invalid_request")


@case(REFRESH, "exchange.errors")
async def made_up_refresh_token(m1: AgentsScene) -> None:
    """A refresh token that the server never issued gets nothing."""
    for token in ("nonsense", "é.é.é", forgeries.unsigned(made_up_token(m1))):
        m1.refused(await m1.refresh(token), "a made-up refresh token", "invalid_grant")


@case(SIGNATURE, "exchange.errors")
async def other_grants(m1: AgentsScene) -> None:
    """A request with no token at all gets none."""
    response = await m1.grant(grant_type="client_credentials", client_id=m1.wire.client_id)
    m1.refused(response, "the client_credentials grant", "unsupported_grant_type")
    m1.refused(await m1.grant(grant_type=TOKEN_EXCHANGE), "no subject token", "invalid_request")
    m1.refused(await m1.grant(grant_type="refresh_token"), "no refresh token", None)
