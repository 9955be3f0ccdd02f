"""The scripted relays, which hold every request to the rules as it arrives."""

import secrets
from dataclasses import dataclass, field
from typing import Any

from wiregate.areas.pairing.binding import BoundScene
from wiregate.engine.errors import Violation
from wiregate.live.exchange import Exchange
from wiregate.live.journal import Inbox
from wiregate.live.peer import Peer
from wiregate_ref import pkce
from wiregate_ref.pairing.binding import JsonObject
from wiregate_ref.pairing.messages import DEFAULT_INTERVAL_SECONDS, SLOW_DOWN_MS
from wiregate_ref.refusal import Refusal

OWNER = "owner-alice"
MOVED = "/moved"
REAL_TIME_TOLERANCE_MS = 200  # A client counts from when it sent, and we from when it came.


@dataclass
class Offer:
    """One pairing, from its start."""

    challenge: str
    device_code: str
    user_code: str = field(default_factory=lambda: f"WXYZ-{secrets.randbelow(9000) + 1000}")
    urls: tuple[str, ...] = ()
    base_interval_ms: int = DEFAULT_INTERVAL_SECONDS * 1000
    slow_downs: int = 0
    claimed_at_ms: int | None = None

    @property
    def interval_ms(self) -> int:
        return self.base_interval_ms + self.slow_downs * SLOW_DOWN_MS


@dataclass(frozen=True)
class Request:
    route: str  # Its name in the binding.
    origin: str
    exchange: Exchange


class Relays:
    """Every origin that a client may be pointed at. Requests to any of them wait in `requests`."""

    def __init__(self, scene: BoundScene) -> None:
        self._scene, self._wire = scene, scene.wire
        self.requests: Inbox[Request] = Inbox(scene.journal)
        self.offers: list[Offer] = []
        self.bearers: dict[str, str] = {}  # The origin that issued each.
        self.verified: set[str] = set()  # Since the client last started.
        self.claim_secrets: set[str] = set()
        self.may_start = False
        self._forbidden: dict[str, Violation] = {}

    def add(self, peer: Peer) -> str:
        peer.route("*", "*", lambda exchange: self._receive(peer, exchange))
        return peer.url()

    def forbid(self, origin: str, why: str, rule: str) -> None:
        self._forbidden[origin] = Violation(why, rule)

    def frames(self) -> str:
        sockets = (request.exchange.socket for request in self.requests.all)
        return str([socket.received for socket in sockets if socket])

    def bearer_for(self, origin: str) -> str | None:
        return next((b for b, issuer in reversed(self.bearers.items()) if issuer == origin), None)

    def offer(self, start: Request, **changes: Any) -> Offer:
        """Answer a start. A change to None leaves that field out."""
        offer, page = self.offers[-1], f"{start.origin}/pair/approve"
        stated: JsonObject = {
            "device_code": offer.device_code,
            "user_code": offer.user_code,
            "verification_uri": page,
            "verification_uri_complete": f"{page}?code={offer.user_code}",
            "expires_in": 900,
            "interval": self._scene.clock.lifetime(7, 1),
        }
        reply = {name: value for name, value in (stated | changes).items() if value is not None}
        offer.base_interval_ms = reply.get("interval", DEFAULT_INTERVAL_SECONDS) * 1000
        offer.urls = tuple(value for name, value in reply.items() if "_uri" in name)
        self._respond(start, 200, reply)
        return offer

    def refuse(self, claim: Request, error: str) -> None:
        self.offers[-1].slow_downs += error == "slow_down"
        self._respond(claim, self._wire.status(error), {"error": error})

    def grant(self, claim: Request) -> str:
        bearer = self._scene.secret()
        self.bearers[bearer] = claim.origin
        self._respond(claim, 200, {"access_token": bearer, "token_type": "Bearer"})
        return bearer

    def accept(self, session: Request) -> None:
        self.verified.add(session.exchange.bearer or "")
        self._respond(session, 200, {"owner": OWNER, "device_id": "device-1"})

    def reject(self, request: Request, status: int = 401) -> None:
        self._respond(request, status, {"error": "invalid_token"})

    def _respond(self, request: Request, status: int, message: JsonObject) -> None:
        # Some HTTP stacks silently repeat a request that fails on a connection they have reused.
        headers = {"connection": "close", "cache-control": "no-store"}
        request.exchange.respond(status, self._wire.to_wire(message), headers)

    def _receive(self, peer: Peer, exchange: Exchange) -> None:
        scene = self._scene
        host = exchange.headers.get("host", "").lower().rpartition(":")[0]
        origin = peer.url(host=host)
        scene.check(exchange.path != MOVED, "it followed a redirect", "pairing.no-redirects")
        if origin in self._forbidden:
            raise self._forbidden[origin]
        route = next((name for name, path in self._wire.routes if path == exchange.path), None)
        self._check_secrets(route, origin, exchange)
        if route is None:
            return exchange.respond(404)
        if route == "start":
            self._check_start(self._fields(exchange))
        elif route == "claim":
            self._check_claim(self._fields(exchange), exchange.at_ms)
        elif route != "room":
            self._check_bearer(route, exchange.bearer)
        return self.requests.put(Request(route, origin, exchange))

    def _fields(self, exchange: Exchange) -> JsonObject:
        try:
            return self._wire.decode_request(exchange.body) if exchange.method == "POST" else {}
        except Refusal as refusal:
            raise Violation(str(refusal), "pairing.s256") from None

    def _check_secrets(self, route: str | None, origin: str, exchange: Exchange) -> None:
        scene, where = self._scene, f"the request for {exchange.path}"
        for bearer, issuer in self.bearers.items():
            if route == "room":
                scene.absent(bearer, exchange.text, where, "room.no-native-traffic")
            if issuer != origin:
                elsewhere = f"a request to {origin}, which did not issue it"
                scene.absent(bearer, exchange.text, elsewhere, "pairing.bearer-origin")
            rest = exchange.text.replace(bearer, "", exchange.bearer == bearer)
            scene.absent(bearer, rest, f"{where}, outside its header", "pairing.bearer-in-header")
        for secret in self.claim_secrets:
            text = exchange.target if route == "claim" else exchange.text
            if route != "start":  # A verifier used again breaks another rule.
                scene.absent(secret, text, where, "pairing.claim-secrets")

    def _check_start(self, start: JsonObject) -> None:
        scene = self._scene
        scene.check(self.may_start, "it started a pairing unasked", "pairing.only-on-request")
        scene.equal(start.get("code_challenge_method"), "S256", "challenge method", "pairing.s256")
        name, challenge = start.get("device_name"), str(start.get("code_challenge"))
        named = isinstance(name, str) and name.strip()
        scene.check(named, "the start names no device", "pairing.device-name")
        # A start that got no answer may be sent again as it was.
        reused = any(offer.challenge == challenge and offer.urls for offer in self.offers)
        scene.check(not reused, "it used a challenge again", "pairing.fresh-verifier")
        self.offers.append(Offer(challenge, scene.secret()))
        self.claim_secrets.add(self.offers[-1].device_code)

    def _check_claim(self, claim: JsonObject, at_ms: int) -> None:
        scene = self._scene
        scene.check(self.offers, "a claim came before any start", "pairing.s256")
        offer, verifier = self.offers[-1], claim.get("code_verifier")
        if isinstance(verifier, str) and len(verifier) > 7:
            self.claim_secrets.add(scene.secret(verifier))
        proven = isinstance(verifier, str) and pkce.proves(verifier, offer.challenge)
        scene.check(proven, "the claim has no sound verifier of the challenge", "pairing.s256")
        same = claim.get("device_code") == offer.device_code
        scene.check(same, "the claim lacks the device code of its pairing", "pairing.s256")
        starts = [request.exchange for request in self.requests.all if request.route == "start"]
        scene.absent(str(verifier), starts[-1].text, "the start", "pairing.claim-secrets")
        if offer.claimed_at_ms is not None:
            gap_ms = at_ms - offer.claimed_at_ms
            allowed_ms = gap_ms + (0 if scene.clock.virtual else REAL_TIME_TOLERANCE_MS)
            if allowed_ms < offer.interval_ms:
                raise Violation(
                    "it claimed again too soon",
                    "pairing.slow-down" if offer.slow_downs else "pairing.poll-interval",
                    expected=f"{offer.interval_ms / 1000:g} s or more after the last claim",
                    actual=f"{gap_ms / 1000:g} s",
                )
        offer.claimed_at_ms = at_ms

    def _check_bearer(self, route: str, bearer: str | None) -> None:
        scene, lacks = self._scene, f"the {route} request lacks a bearer that the relay gave"
        rule = "pairing.bearer-in-header" if self.bearers else "pairing.needs-bearer"
        scene.check(bearer in self.bearers, lacks, rule)
        if route == "control":
            early = "it opened the control socket with a bearer that it had not verified"
            scene.check(bearer in self.verified, early, "pairing.verifies-first")
