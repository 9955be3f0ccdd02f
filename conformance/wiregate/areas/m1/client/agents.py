"""A scripted m1-agents. It also stands before Keycloak's tokens, so that any route can fail."""

from base64 import urlsafe_b64encode
from collections import defaultdict, deque
from enum import StrEnum
from functools import partial
from typing import Any
from urllib.parse import unquote

from wiregate.areas.m1.client.actions import SESSION_ID, Signer
from wiregate.areas.m1.client.feed import Feed
from wiregate.areas.m1.client.key_monitor import owner_of
from wiregate.areas.m1.client.monitors import CONFINEMENT, TOKEN_ENDPOINT
from wiregate.areas.m1.keycloak import Keycloak
from wiregate.engine.errors import Violation
from wiregate.live.answers import answering
from wiregate.live.exchange import Exchange
from wiregate.live.peer import Handler, Peer
from wiregate.live.scene import Scene
from wiregate_ref.m1 import protocol
from wiregate_ref.m1.messages import Callback, validate
from wiregate_ref.m1.protocol import TOKEN_EXCHANGE
from wiregate_ref.m1.server.subject import Identity
from wiregate_ref.m1.server.tokens import Kind, Tokens
from wiregate_ref.refusal import Refusal

# With this space a JWT does not start with eyJ, so only a redactor that knows its value finds it.
JWT_HEADER = urlsafe_b64encode(b'{ "alg":"HS256","typ":"JWT" }').decode().rstrip("=")


class Route(StrEnum):
    EXCHANGE = protocol.EXCHANGE
    REEXCHANGE = f"{protocol.EXCHANGE} with Keycloak's token"  # That one grant of the route above.
    CHAT = protocol.CHAT
    BOOTSTRAP = protocol.BOOTSTRAP
    STREAM = protocol.STREAM + "*"
    CALLBACK = protocol.CALLBACKS + "*"
    KEYCLOAK = "*" + TOKEN_ENDPOINT


UNAUTHORIZED = answering(401, {"error": "invalid_token"})
DEAD_GRANT = answering(400, {"error": "invalid_grant"})


class Agents:
    def __init__(self, scene: Scene, peer: Peer, keycloak: Keycloak) -> None:
        self._scene, self.peer, self._keycloak = scene, peer, keycloak
        self._tokens, self.signer = Tokens(), Signer(scene)
        self.sessions = {SESSION_ID}
        self.feeds: defaultdict[tuple[str, str], Feed] = defaultdict(Feed)  # By user and session.
        self.user: str = keycloak.realm.claims()["sub"]  # Who logs in.
        self._renewed_by: dict[str, str] = {}  # Each access token's refresh token.
        self.tokens_in_use: tuple[str, ...] = ()  # The pair behind the latest call.
        self.access_seconds = protocol.ACCESS_SECONDS
        self.refresh_seconds = protocol.REFRESH_SECONDS
        self.rotates_refresh_tokens = True
        # When each token ends, in the order they were issued.
        self.access: dict[str, int] = {}
        self.refresh: dict[str, int] = {}
        self.revoked: set[str] = set()
        self.grants: list[str] = []  # "exchange" or "refresh", for each that was granted.
        self.fetches: list[int] = []  # When each good bootstrap was served.
        self.served_keys: dict[str, str] = {}
        self.posted: dict[str, list[Callback]] = {}  # Acknowledged, by execution id.
        self.broken: dict[Route, Handler] = {}  # Answers every request on a route.
        self.once: defaultdict[Route, deque[Handler]] = defaultdict(deque)  # Answers the next.
        self.faults_met = 0
        self.acknowledge = answering(200, {})
        peer.route("*", "*", answering(404, {"error": "not_found"}))
        for route in (each for each in Route if each is not Route.REEXCHANGE):
            method = "GET" if route in (Route.BOOTSTRAP, Route.STREAM) else "POST"
            self.peer_of(route).route(method, route, partial(self._receive, route))

    def peer_of(self, route: Route) -> Peer:
        return self._keycloak.peer if route is Route.KEYCLOAK else self.peer

    def seen(self, route: Route) -> list[Exchange]:
        return self.peer_of(route).seen(route)

    def change_user(self) -> None:
        realm = self._keycloak.realm
        realm.tenant = f"tenant-of-{len(self._scene.journal.trace)}"
        self.user = realm.claims(realm.tenant)["sub"]

    def revoke(self, tokens: dict[str, int]) -> None:
        self.revoked |= tokens.keys()

    def hold(self, route: Route, every: bool = False) -> list[Exchange]:
        """The next request on the route, or every one, goes unanswered into this list."""
        held: list[Exchange] = []
        if every:
            self.broken[route] = held.append
        else:
            self.once[route].append(held.append)
        return held

    def release(self, route: Route, held: list[Exchange]) -> None:
        """The route is healthy again, also for the held requests that still wait."""
        self.broken.pop(route, None)
        for request in held:
            if not request.wire.closed:
                self.answer(route, request)

    def answer(self, route: Route, request: Exchange) -> None:
        """As a healthy server would."""
        if route is Route.KEYCLOAK:
            self._keycloak.answer(request)
        elif route in (Route.EXCHANGE, Route.REEXCHANGE):
            self._exchange(request)
        elif not self._live(self.access, request.bearer):
            request.respond(401, {"error": "invalid_token"}, {"www-authenticate": "Bearer"})
        elif route is Route.STREAM:
            segment = request.path.removeprefix(protocol.STREAM)
            if "/" in segment or unquote(segment) not in self.sessions:
                raise Violation(f"{request.path} is no session's stream", "event-stream.switch")
            self.feeds[str(owner_of(request.entry.bearer)), unquote(segment)].accept(request)
        elif route is Route.BOOTSTRAP:
            self.fetches.append(request.at_ms)
            request.respond(200, reply := self.signer.bootstrap())
            self.served_keys = reply["keys"]
        else:
            if route is Route.CALLBACK:
                execution_id, callback = self.read_callback(request)
                self.posted.setdefault(execution_id, []).append(callback)
            self.acknowledge(request)

    def read_callback(self, request: Exchange) -> tuple[str, Callback]:
        segment = request.target.removeprefix(protocol.CALLBACKS)
        if set(segment) & set("/?#"):
            raise Violation("the execution id is not one path segment", "callback.path")
        try:
            return unquote(segment), validate(Callback, request.entry.json)
        except Refusal as refusal:
            raise Violation(f"the callback is malformed: {refusal}", "callback.outcome") from None

    def _receive(self, route: Route, request: Exchange) -> None:
        if route not in (Route.EXCHANGE, Route.KEYCLOAK):
            if (token := str(request.bearer)) not in self.access:
                raise Violation(f"{request.path} got no exchanged access token", CONFINEMENT)
            self.tokens_in_use = token, self._renewed_by[token]
        elif self.once[Route.REEXCHANGE] and request.form.get("grant_type") == TOKEN_EXCHANGE:
            route = Route.REEXCHANGE
        fault = self.once[route].popleft() if self.once[route] else self.broken.get(route)
        self.faults_met += fault is not None
        (fault or partial(self.answer, route))(request)

    def _live(self, tokens: dict[str, int], token: object) -> bool:
        ends_at_ms = tokens.get(str(token), 0)
        return self._scene.clock.now_ms() < ends_at_ms and str(token) not in self.revoked

    def _exchange(self, request: Exchange) -> None:
        grant = request.form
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
        spent = grant["refresh_token" if refreshing else "subject_token"]
        user = str(owner_of(spent))
        reply: dict[str, Any] = {
            "access_token": self._mint(user, "access", self.access, self.access_seconds),
            "issued_token_type": protocol.ACCESS_TOKEN_TYPE,
            "token_type": "Bearer",
            "expires_in": self.access_seconds,
        }
        if self.rotates_refresh_tokens or not refreshing:
            reply["refresh_token"] = self._mint(user, "refresh", self.refresh, self.refresh_seconds)
        self._renewed_by[reply["access_token"]] = reply.get("refresh_token", spent)
        return request.respond(200, reply)

    def _check_exchange_request(self, grant: dict[str, str]) -> None:
        known = {"grant_type": [TOKEN_EXCHANGE], "subject_token": self._keycloak.access_expiries}
        for name, right in known.items():
            problem = f"the exchange's {name} is wrong or missing (see [binding.m1])"
            self._scene.check(grant.get(name) in right, problem, "m1-token.lazy-exchange")

    def _mint(self, user: str, kind: Kind, issued: dict[str, int], seconds: int) -> str:
        now_ms = self._scene.clock.now_ms()
        minted = self._tokens.mint(Identity("tenant-a", user), kind, now_ms, seconds)
        token = f"{JWT_HEADER}.{minted.partition('.')[2]}"
        issued[self._scene.secret(token)] = now_ms + seconds * 1000
        return token
