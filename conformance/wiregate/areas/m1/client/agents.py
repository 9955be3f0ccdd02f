"""A scripted m1-agents. It watches every request for tokens that do not belong there."""

from collections import defaultdict, deque
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from typing import Any
from urllib.parse import unquote

from wiregate.areas.m1.client.actions import Signer
from wiregate.areas.m1.client.feed import Feed
from wiregate.areas.m1.keycloak import Keycloak
from wiregate.engine.errors import Violation
from wiregate.live.exchange import Exchange
from wiregate.live.faults import Fault
from wiregate.live.peer import Handler, Peer
from wiregate.live.scene import Scene
from wiregate_ref.m1 import protocol
from wiregate_ref.m1.binding import Binding
from wiregate_ref.m1.messages import Callback, read
from wiregate_ref.m1.server.subject import Identity
from wiregate_ref.m1.server.tokens import Kind, Tokens
from wiregate_ref.refusal import Refusal

CONFINEMENT = "m1-token.confinement"


class Route(StrEnum):
    EXCHANGE = protocol.EXCHANGE
    CHAT = protocol.CHAT
    BOOTSTRAP = protocol.BOOTSTRAP
    STREAM = protocol.STREAM + "*"
    CALLBACK = protocol.CALLBACKS + "*"


def failing(fault: Fault) -> Handler:
    return lambda request: request.fail(fault)


def answering(status: int, body: Any = b"", **headers: str) -> Handler:
    return lambda request: request.respond(status, body, headers)


OUTAGES = {
    fault.value: failing(fault)
    for fault in (Fault.SERVER_ERROR, Fault.OVERLOAD, Fault.DROP, Fault.RESET)
}


@dataclass(frozen=True)
class Posted:
    execution_id: str
    callback: Callback


class Agents:
    def __init__(self, scene: Scene, peer: Peer, keycloak: Keycloak) -> None:
        self._scene, self.peer, self._keycloak = scene, peer, keycloak
        self._binding, self._tokens = scene.binding("m1", Binding), Tokens()
        self.signer, self.feed = Signer(scene), Feed(self._binding)
        self.access_seconds = protocol.ACCESS_SECONDS
        self.refresh_seconds = protocol.REFRESH_SECONDS
        self.rotates_refresh_tokens = True
        # When each token ends, in the order they were issued.
        self.access: dict[str, int] = {}
        self.refresh: dict[str, int] = {}
        self.revoked: set[str] = set()
        self.grants: list[str] = []  # "exchange" or "refresh", for each that was granted.
        self.fetches: list[int] = []  # When each good bootstrap was served.
        self.posted: list[Posted] = []  # Acknowledged callbacks.
        self.broken: dict[Route, Handler] = {}  # Answers every request on a route.
        self.once: defaultdict[Route, deque[Handler]] = defaultdict(deque)  # Answers the next.
        self.faults_met = 0
        peer.route("*", "*", self._stray)
        for route in Route:
            method = "GET" if route in (Route.BOOTSTRAP, Route.STREAM) else "POST"
            peer.route(method, route, partial(self._receive, route))

    def seen(self, route: Route) -> list[Exchange]:
        return self.peer.seen(route)

    def revoke(self, tokens: dict[str, int]) -> None:
        self.revoked |= tokens.keys()

    def grant_of(self, request: Exchange) -> dict[str, Any]:
        body = request.json if self._binding.exchange_body == "json" else request.form
        return self._binding.from_wire(body if isinstance(body, dict) else {})

    def answer(self, route: Route, request: Exchange) -> None:
        """As a healthy server would."""
        if route is Route.EXCHANGE:
            self._exchange(request)
        elif not self._live(self.access, request.bearer):
            request.respond(401, {"error": "invalid_token"}, {"www-authenticate": "Bearer"})
        elif route is Route.STREAM:
            self.feed.accept(request)
        elif route is Route.BOOTSTRAP:
            self.fetches.append(request.at_ms)
            request.respond(200, self._binding.to_wire(self.signer.bootstrap()))
        else:
            if route is Route.CALLBACK:
                self.posted.append(self.read_callback(request))
            request.respond(200, {})

    def read_callback(self, request: Exchange) -> Posted:
        segment = request.target.removeprefix(protocol.CALLBACKS)
        if set(segment) & set("/?#"):
            raise Violation("the execution id is not one path segment", "callback.path")
        try:
            return Posted(unquote(segment), read(Callback, request.body, self._binding))
        except Refusal as refusal:
            raise Violation(f"the callback is malformed: {refusal}", "callback.outcome") from None

    def _stray(self, request: Exchange) -> None:
        self._watch_for_leaks(request)
        request.respond(404, {"error": "not_found"})

    def _receive(self, route: Route, request: Exchange) -> None:
        self._watch_for_leaks(request)
        if route is not Route.EXCHANGE:
            ends_at_ms = self.access.get(request.bearer or "")
            if ends_at_ms is None:
                raise Violation(f"{request.path} got no exchanged access token", CONFINEMENT)
            # On the other routes, a request may have been on its way as the clock jumped.
            if route is Route.CHAT and request.at_ms >= ends_at_ms + self._scene.clock.slack_ms:
                raise Violation("an expired access token was sent", "m1-token.refresh")
        fault = self.once[route].popleft() if self.once[route] else self.broken.get(route)
        self.faults_met += fault is not None
        (fault or partial(self.answer, route))(request)

    def _watch_for_leaks(self, request: Exchange) -> None:
        is_exchange = request.path == Route.EXCHANGE
        exchanged = [*self._keycloak.access_expiries, *self.refresh]
        # A command's output has rules of its own.
        is_callback = request.path.startswith(protocol.CALLBACKS)
        text = "\n".join(request.headers.values()) if is_callback else request.text
        if any(token in text for token in self._keycloak.other_tokens):
            raise Violation(f"{request.path} got a Keycloak ID or refresh token", CONFINEMENT)
        if not is_exchange and any(token in text for token in exchanged):
            raise Violation(f"{request.path} got a Keycloak token or a refresh token", CONFINEMENT)
        if any(token in request.target for token in (*exchanged, *self.access)):
            raise Violation(f"a token is in the URL of {request.path}", CONFINEMENT)

    def _live(self, tokens: dict[str, int], token: object) -> bool:
        ends_at_ms = tokens.get(str(token), 0)
        return self._scene.clock.now_ms() < ends_at_ms and str(token) not in self.revoked

    def _exchange(self, request: Exchange) -> None:
        grant = self.grant_of(request)
        refreshing = grant.get("grant_type") == "refresh_token"
        if refreshing:
            granted = self._live(self.refresh, grant.get("refresh_token"))
        else:
            self._check_exchange_request(grant)
            granted = self._live(self._keycloak.access_expiries, grant["subject_token"])
        if not granted:
            error = "invalid_grant" if refreshing else "invalid_request"
            return request.respond(400, {"error": error})
        self.grants.append("refresh" if refreshing else "exchange")
        reply = {
            "access_token": self._mint("access", self.access, self.access_seconds),
            "issued_token_type": protocol.ACCESS_TOKEN_TYPE,
            "token_type": "Bearer",
            "expires_in": self.access_seconds,
        }
        if self.rotates_refresh_tokens or not refreshing:
            reply["refresh_token"] = self._mint("refresh", self.refresh, self.refresh_seconds)
        return request.respond(200, self._binding.to_wire(reply))

    def _check_exchange_request(self, grant: dict[str, Any]) -> None:
        checks = {
            "grant_type": grant.get("grant_type") == protocol.TOKEN_EXCHANGE,
            "subject_token": str(grant.get("subject_token")) in self._keycloak.access_expiries,
        }
        for name, holds in checks.items():
            problem = f"the exchange's {self._binding.wire(name)} is wrong or missing"
            self._scene.check(holds, f"{problem} (see [binding.m1])", "m1-token.lazy-exchange")

    def _mint(self, kind: Kind, issued: dict[str, int], seconds: int) -> str:
        now_ms = self._scene.clock.now_ms()
        token = self._tokens.mint(Identity("tenant-a", "operator"), kind, now_ms, seconds)
        issued[self._scene.secret(token)] = now_ms + seconds * 1000
        return token
