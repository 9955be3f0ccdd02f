"""The reference relay, with a sign-in link for each owner."""

import secrets
from collections.abc import Callable, Sequence

from starlette.requests import HTTPConnection, Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response

from wiregate.areas.pairing.serve.faults import Faulty
from wiregate.live.serve import forever
from wiregate_ref.clock import SystemClock
from wiregate_ref.pairing.approval import APPROVAL_ROUTE
from wiregate_ref.pairing.binding import Binding
from wiregate_ref.pairing.ledger import Terms
from wiregate_ref.pairing.relay import Relay
from wiregate_ref.serving import serving

SIGN_IN_ROUTE = "/sign-in"
COOKIE = "wiregate_owner"


class SignIn:
    """Whoever has an owner's link is that owner, until the relay stops."""

    def __init__(self, owners: Sequence[str]) -> None:
        self.owners = {secrets.token_urlsafe(32): owner for owner in dict.fromkeys(owners)}

    def owner(self, connection: HTTPConnection) -> str | None:
        return self.owners.get(connection.cookies.get(COOKIE, ""))

    async def respond(self, request: Request) -> Response:
        key = request.query_params.get("key", "")
        if key not in self.owners:
            return PlainTextResponse("Use the link that `wiregate serve relay` printed.", 403)
        response = RedirectResponse(APPROVAL_ROUTE, 303)
        response.set_cookie(COOKIE, key, httponly=True, samesite="lax")
        return response


async def run_relay(
    owners: Sequence[str],
    binding: Binding,
    terms: Terms,
    port: int,
    fault: str | None,
    announce: Callable[[str, dict[str, str]], None],
) -> None:
    """`announce` is given the relay's URL, and each owner's sign-in link."""
    sign_in = SignIn(owners)
    app = Relay(SystemClock(), sign_in.owner, binding, terms).app
    app.add_route(SIGN_IN_ROUTE, sign_in.respond)
    async with serving(Faulty(app, binding, fault) if fault else app, port) as bound:
        url = f"http://127.0.0.1:{bound}"
        links = {owner: f"{url}{SIGN_IN_ROUTE}?key={key}" for key, owner in sign_in.owners.items()}
        announce(url, links)
        await forever()
