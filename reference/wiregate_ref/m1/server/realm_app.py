"""The development identity provider as an ASGI app."""

from urllib.parse import urlsplit

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.routing import Route

from wiregate_ref.m1.protocol import OIDC
from wiregate_ref.m1.server.app import NO_STORE, read_form, refused
from wiregate_ref.m1.server.realm import Realm
from wiregate_ref.refusal import Refusal


def realm_app(realm: Realm) -> Starlette:
    async def discovery(_request: Request) -> Response:
        return JSONResponse(realm.discovery())

    async def certs(_request: Request) -> Response:
        return JSONResponse(realm.jwks())

    async def authorize(request: Request) -> Response:
        return RedirectResponse(realm.authorize(request.query_params), 302)

    async def token(request: Request) -> Response:
        return JSONResponse(realm.token(await read_form(request)), headers=NO_STORE)

    base = urlsplit(realm.issuer).path
    return Starlette(
        routes=[
            Route(f"{base}/.well-known/openid-configuration", discovery),
            Route(f"{base}{OIDC}/certs", certs),
            Route(f"{base}{OIDC}/auth", authorize),
            Route(f"{base}{OIDC}/token", token, methods=["POST"]),
        ],
        exception_handlers={Refusal: refused},
    )
