"""The ways in which a request can fail that a client has to outlast."""

import json
from email.utils import formatdate

from wiregate.areas.m1.client.account_scene import AccountScene
from wiregate.areas.m1.client.agents import UNAUTHORIZED, Route
from wiregate.live.answers import OUTAGES, REDIRECTS, answering, failing, not_http
from wiregate.live.exchange import Exchange
from wiregate.live.faults import Fault
from wiregate.live.peer import Handler

TOKEN_ROUTES = (Route.EXCHANGE, Route.REEXCHANGE, Route.KEYCLOAK)
STREAK = 11  # A client that gives up is apt to do so at the third, fifth or tenth of a kind.


def _debug_page(request: Exchange) -> None:
    request.respond(500, {"error": "server_error", "request": request.text + "." * 2000})


def _empty_stream(request: Exchange) -> None:
    request.start_stream({"content-type": "text/event-stream"})
    request.end()


def _malformed(m1: AccountScene) -> list[Handler]:
    """A reply that cannot be used is apt to be logged, with secrets that no scrubber knows yet."""
    secret = m1.confine(None, "a secret from a malformed reply", "m1-token.logs")
    cut = json.dumps({"access_token": secret, "keys": {"key-1": secret}}).encode()[:-1]
    misnamed = {"accessToken": secret, "keys": [secret]}
    bodies = (cut, misnamed, {"refresh_token": None}, b"null", b"\xff")
    return [failing(Fault.TRUNCATE), *(answering(200, body) for body in bodies)]


async def failures(m1: AccountScene, route: Route) -> list[Handler]:
    """To be met in a row. A client retries a stream or a callback for ever, so those get 100."""
    date = formatdate(m1.clock.now_ms() / 1000, usegmt=True)
    network = [OUTAGES["reset"], not_http]
    statuses = [
        _debug_page,
        answering(408),
        answering(429, {"error": "slow_down"}, retry_after="1"),
    ]
    errors = [
        answering(502, b"<html>Bad Gateway \xff</html>"),
        answering(503, retry_after=date),
        *map(answering, (501, 504, 520)),
    ]
    redirects = [] if route is Route.STREAM else [await m1.redirecting()] * len(REDIRECTS)
    if route in (Route.STREAM, Route.CALLBACK):
        kinds = [*statuses, UNAUTHORIZED, *[_empty_stream] * (route is Route.STREAM)]
        streaks = [each for each in kinds for _ in range(STREAK)]
        return [*streaks, *redirects, *(network * STREAK)[:STREAK], *errors * 9]
    refusals = [] if route in TOKEN_ROUTES else [UNAUTHORIZED, UNAUTHORIZED, answering(403)]
    malformed = [] if route is Route.CHAT else _malformed(m1)
    return [*statuses, *errors, *network, *redirects, *refusals, *malformed]
