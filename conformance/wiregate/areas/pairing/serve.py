"""`serve relay`: the reference, with a sign-in link for each owner, and one named fault."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import typer
from starlette.requests import HTTPConnection, Request
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from wiregate.engine.bindings import Bindings
from wiregate.engine.config import load_options
from wiregate.engine.errors import CannotRun
from wiregate.engine.options import ConfigFile
from wiregate.live.serve import FaultName, Port, announce, describe_fault, until_stopped
from wiregate_ref.clock import SystemClock
from wiregate_ref.pairing.approval import APPROVAL_ROUTE
from wiregate_ref.pairing.binding import Binding
from wiregate_ref.pairing.ledger import Terms
from wiregate_ref.pairing.relay import Relay
from wiregate_ref.serving import serving

SIGN_IN_ROUTE = "/sign-in"
COOKIE = "wiregate_owner"
SIGN_IN_HELP = "Open a sign-in link that “wiregate serve relay” printed, and then reload this page."
FAULTS = {
    "slow-down": "answers the second claim that it gets with slow_down",
    "lose-claim": "replaces each reply that holds a bearer with a gateway's 502",
    "session-5xx": "answers /auth/session with 503",
}


@dataclass
class FaultyRelay:
    app: ASGIApp
    binding: Binding
    fault: str
    claims: int = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        binding, answer = self.binding, self.app
        self.claims += (is_claim := scope["path"] == binding.routes.claim)
        match self.fault:
            case "slow-down" if is_claim and self.claims == 2:
                error = binding.to_wire({"error": "slow_down"})
                answer = JSONResponse(error, binding.status("slow_down"))
            case "lose-claim" if is_claim:
                answer = await self._unless_it_holds_a_bearer(scope, receive)
            case "session-5xx" if scope["path"] == binding.routes.session:
                answer = Response(status_code=503)
        await answer(scope, receive, send)

    async def _unless_it_holds_a_bearer(self, scope: Scope, receive: Receive) -> Response:
        held: list[Message] = []

        async def hold(message: Message) -> None:
            held.append(message)

        await self.app(scope, receive, hold)
        body = b"".join(message.get("body", b"") for message in held)
        if "access_token" in self.binding.loads(body):
            return Response(status_code=502)
        return Response(body, held[0]["status"], media_type="application/json")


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


def _app_for_browsers(relay: Relay, sign_in: SignIn) -> ASGIApp:
    async def page(request: Request) -> Response:
        # The sign-in cookie is for the printed host, and a client may have been given `localhost`.
        if request.url.hostname == "localhost" and not sign_in.owner(request):
            return RedirectResponse(str(request.url.replace(hostname="127.0.0.1")), 303)
        return await relay.page.respond(request)

    relay.page.sign_in_help = SIGN_IN_HELP
    app = relay.app
    app.router.routes.insert(0, Route(APPROVAL_ROUTE, page))
    app.add_route("/", lambda _: RedirectResponse(APPROVAL_ROUTE, 303))
    app.add_route(SIGN_IN_ROUTE, sign_in.respond)
    return app


@until_stopped
async def serve(
    owner: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="An owner, who gets a sign-in link (default: alice)."),
    ] = None,
    port: Port = 0,
    lifetime: Annotated[int, typer.Option(min=1, max=86_400, help="A pairing's, in s.")] = 600,
    interval: Annotated[int, typer.Option(min=1, max=3600, help="Between claims, in s.")] = 5,
    fault: FaultName = None,
    config: ConfigFile = None,
) -> None:
    """A pairing relay, with its approval page. It follows [binding.pairing] in wiregate.toml."""
    about_fault, owners = describe_fault(fault, FAULTS), owner or ["alice"]
    if not all(name.strip() and name.isprintable() for name in owners):
        raise CannotRun("--owner needs a name of printable characters")
    if interval >= lifetime:
        raise CannotRun("--interval must be shorter than --lifetime, or no claim comes in time")
    binding = Bindings(load_options({"config": config}).binding).get("pairing", Binding)
    sign_in, terms = SignIn(owners), Terms(lifetime, interval, binding.guess_limit)
    app = _app_for_browsers(Relay(SystemClock(), sign_in.owner, binding, terms), sign_in)
    async with serving(FaultyRelay(app, binding, fault) if fault else app, port) as port:
        url = f"http://127.0.0.1:{port}"
        link = f"{url}{SIGN_IN_ROUTE}?key="
        links = (f"sign in as {name}: {link}{key}" for key, name in sign_in.owners.items())
        await announce(f"listening on {url}", *links, *about_fault)
