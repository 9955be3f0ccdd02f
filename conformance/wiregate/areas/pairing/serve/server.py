"""The reference relay, with a sign-in link for each owner."""

import secrets
from collections.abc import Callable, Sequence

from starlette.requests import HTTPConnection, Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route

from wiregate.areas.pairing.serve.faults import Fault, FaultyRelay
from wiregate.live.serve import forever
from wiregate_ref.clock import SystemClock
from wiregate_ref.pairing.approval import APPROVAL_ROUTE
from wiregate_ref.pairing.binding import Binding
from wiregate_ref.pairing.ledger import Terms
from wiregate_ref.pairing.relay import Relay
from wiregate_ref.serving import serving

SIGN_IN_ROUTE = "/sign-in"
COOKIE = "wiregate_owner"
SIGN_IN_HELP = "Open a sign-in link that “wiregate serve relay” printed, and then reload this page."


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
    fault: Fault | None,
    announce: Callable[[str, dict[str, str]], None],
) -> None:
    """`announce` is given the relay's URL, and each owner's sign-in link."""
    sign_in = SignIn(owners)
    relay = Relay(SystemClock(), sign_in.owner, binding, terms)
    relay.page.sign_in_help = SIGN_IN_HELP

    async def page(request: Request) -> Response:
        # The sign-in cookie is for the printed host, and a client may have been given `localhost`.
        if request.url.hostname == "localhost" and not sign_in.owner(request):
            return RedirectResponse(str(request.url.replace(hostname="127.0.0.1")), 303)
        return await relay.page.respond(request)

    app = relay.app
    app.router.routes.insert(0, Route(APPROVAL_ROUTE, page))
    app.add_route("/", lambda _: RedirectResponse(APPROVAL_ROUTE, 303))
    app.add_route(SIGN_IN_ROUTE, sign_in.respond)
    async with serving(FaultyRelay(app, binding, fault) if fault else app, port) as bound:
        url = f"http://127.0.0.1:{bound}"
        links = {owner: f"{url}{SIGN_IN_ROUTE}?key={key}" for key, owner in sign_in.owners.items()}
        announce(url, links)
        await forever()
