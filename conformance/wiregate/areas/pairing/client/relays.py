"""The scripted relays, which hold every request to the rules as it arrives."""

import secrets
from dataclasses import dataclass
from typing import Any

from wiregate.areas.pairing.binding import BoundScene
from wiregate.areas.pairing.monitors import (
    AT_ORIGIN,
    CLAIM_SECRETS,
    IN_HEADER,
    SECRET_STORAGE,
    VerifiesFirst,
    in_claims_to,
)
from wiregate.areas.pairing.routes import NAMES, route_of
from wiregate.engine.errors import Violation
from wiregate.engine.link import JsonObject
from wiregate.live.exchange import Exchange
from wiregate.live.journal import Inbox
from wiregate.live.peer import Handler, Peer
from wiregate.live.values import changed
from wiregate_ref import pkce
from wiregate_ref.pairing.messages import DEFAULT_INTERVAL_SECONDS, SLOW_DOWN_MS

OWNER = "owner-alice"
MOVED_WITHIN = "/moved-within"
PENDING, SLOW_DOWN = "authorization_pending", "slow_down"
REAL_TIME_TOLERANCE_MS = 200  # A client counts from when it sent, and we from when it came.

# Each tempts a rewrite. Random text goes into the braces.
_BEARERS: tuple[str, ...] = ("{}{}==", "{}+/{}", "{}.x~y-_{}", "-{}{}", "Bearer{}{}", "0{}{}")
_BEARERS += ("{}" + "Zz9" * 300 + "{}",)
_DEVICE_CODES = ("{}{}", "{}+/={}", "{}&%41 {}", "0{}{}==")
_USER_CODES = ("WXYZ-{}", "00{}", "ab {} CD", "{}-BCDF-GHJK")


@dataclass(eq=False)
class Offer:
    """One pairing, from its start."""

    origin: str
    challenge: str
    device_code: str
    user_code: str
    urls: tuple[str, ...]
    base_interval_ms: int
    slow_downs: int = 0
    claimed_at_ms: int | None = None
    ended: bool = False  # The client has been told so.
    paid: bool = False


def _respond(request: Exchange, status: int, body: JsonObject | bytes) -> None:
    # Some HTTP stacks silently repeat a request that fails on a connection they have reused.
    request.respond(status, body, {"connection": "close", "cache-control": "no-store"})


class Relays:
    """Every origin that a client may be pointed at. Requests to any of them wait in `requests`."""

    def __init__(self, scene: BoundScene) -> None:
        self._scene = scene
        self.requests: Inbox[Exchange] = Inbox(scene.journal)
        self.offers: list[Offer] = []
        self.claimed: dict[Exchange, Offer] = {}  # By claim.
        self._origins: dict[Exchange, str] = {}
        self.challenges: set[str] = set()  # Of every start, answered or not.
        self.spent_challenges: set[str] = set()  # Of those whose `connect` has ended.
        self.bearers: dict[str, str] = {}  # The origin that issued each.
        self.accepted: set[str] = set()
        self.rejected: set[str] = set()
        self.owner = OWNER  # Who approves the next pairing.
        self.owners: dict[str | None, str] = {}  # By bearer.
        self.named: dict[str | None, str] = {}  # The owner whom its last session named.
        self.starts_owed = 0  # Pairings that the user has asked for, and that have not begun.
        self._order, self._judged = VerifiesFirst(), 0

    def add(self, peer: Peer) -> str:
        peer.route("*", "*", lambda exchange: self._receive(peer, exchange))
        return peer.url()

    def _hard(self, shapes: tuple[str, ...]) -> str:
        halves = (secrets.token_urlsafe(18) for _ in range(2))
        return self._scene.secret(self._scene.pick(shapes).format(*halves))

    def offer(self, start: Exchange, **changes: Any) -> Offer:
        """Answer a start. A change to None leaves that field out."""
        scene, page = self._scene, f"{self._origins[start]}/pair/approve"
        user_code = scene.random.choice(_USER_CODES).format(secrets.randbelow(9000) + 1000)
        stated: JsonObject = {
            "device_code": self._hard(_DEVICE_CODES),
            "user_code": user_code,
            "verification_uri": page,
            "verification_uri_complete": f"{page}?code={user_code.replace(' ', '')}",
            "expires_in": 900,
            "interval": scene.clock.lifetime(scene.pick((6, 7, 11)), 1),
        }
        reply = changed(stated, **changes)
        challenge = str(start.entry.members.get("code_challenge"))
        urls = tuple(value for name, value in reply.items() if "_uri" in name)
        interval_ms = reply.get("interval", DEFAULT_INTERVAL_SECONDS) * 1000
        codes = reply["device_code"], user_code
        self.offers.append(Offer(self._origins[start], challenge, *codes, urls, interval_ms))
        self.starts_owed = max(0, self.starts_owed - (not start.wire.closed))
        _respond(start, 200, reply)
        return self.offers[-1]

    def refusing(self, error: str) -> Handler:
        def refuse(claim: Exchange) -> None:
            if (offer := self.claimed.get(claim)) and not claim.wire.closed:
                offer.slow_downs += error == SLOW_DOWN
                offer.ended = error not in (PENDING, SLOW_DOWN)
            _respond(claim, 400, {"error": error})

        return refuse

    def spent(self, claim: Exchange) -> None:
        """The answer to each claim of a pairing that has been paid out."""
        self.refusing("invalid_grant")(claim)

    def grant(self, claim: Exchange) -> None:
        if (offer := self.claimed[claim]).paid:
            return self.spent(claim)
        offer.paid, bearer = True, self._hard(_BEARERS)
        self.bearers[bearer], self.owners[bearer] = offer.origin, self.owner
        return _respond(claim, 200, {"access_token": bearer, "token_type": "Bearer"})

    def accept(self, session: Exchange) -> None:
        if session.bearer in self.rejected:
            return self.reject(session)
        self.accepted.add(session.bearer or "")
        owner = self.named[session.bearer] = self.owners[session.bearer]
        return _respond(session, 200, {"owner": owner, "device_id": "device-1"})

    def reject(self, request: Exchange, status: int = 401) -> None:
        if route_of(request) == "session" and not request.wire.closed:
            self.rejected.add(request.bearer or "")
        body = {"error": "invalid_token"} if status == 401 else b"<h1>Refused</h1>"
        _respond(request, status, body)

    def serve(self, request: Exchange) -> None:
        """Answer as a relay would whose owner approves at once."""
        good: dict[str, Handler] = {
            "start": self.offer,
            "claim": self.grant,
            "session": self.accept,
        }
        if route_of(request) in good:
            good[route_of(request)](request)
        elif not request.wire.closed:
            request.accept_websocket()

    def _receive(self, peer: Peer, request: Exchange) -> None:
        scene, route = self._scene, NAMES.get(request.path)
        host = request.headers.get("host", "").lower().rpartition(":")[0]
        origin = self._origins[request] = peer.url(host=host)
        if request.path == MOVED_WITHIN:
            scene.warn("pairing.no-local-redirects", "it followed a redirect within the relay")
        if route is None:
            return request.respond(404)
        if route == "claim":
            self.claimed[request] = self._check_claim(request, origin)
        elif route == "start":
            self._check_start(request.entry.members)
        elif route in ("session", "control"):
            self._check_bearer(request, origin)
            if request.bearer in self.rejected:
                scene.warn("pairing.rejection-erases", "it sent a rejected bearer again")
                return self.reject(request)
        return self.requests.put(request)

    def _check_start(self, start: JsonObject) -> None:
        scene = self._scene
        scene.check(self.starts_owed, "it started a pairing unasked", "pairing.only-on-request")
        scene.equal(start.get("code_challenge_method"), "S256", "challenge method", "pairing.s256")
        name = start.get("device_name")
        named = isinstance(name, str) and name.strip()
        scene.check(named, "the start names no device", "pairing.device-name")
        # A start that made no offer may be sent again as it was, until the client gives up.
        self.challenges.add(challenge := str(start.get("code_challenge")))
        reused = challenge in self.spent_challenges | {offer.challenge for offer in self.offers}
        scene.check(not reused, "it used a challenge again", "pairing.fresh-verifier")

    def _check_claim(self, exchange: Exchange, origin: str) -> Offer:
        scene, claim = self._scene, exchange.entry.members
        offer = next((o for o in self.offers if o.device_code == claim.get("device_code")), None)
        if offer is None:
            raise Violation("the claim's body lacks a device code of the relay's", "pairing.s256")
        astray = f"it claimed a pairing of {offer.origin} at {origin}"
        scene.check(origin == offer.origin, astray, CLAIM_SECRETS)
        verifier = claim.get("code_verifier")
        proven = isinstance(verifier, str) and pkce.proves(verifier, offer.challenge)
        scene.check(proven, "the claim has no sound verifier of its challenge", "pairing.s256")
        scene.check(not offer.ended, "it claims a pairing that has ended", "pairing.stops-polling")
        if offer.claimed_at_ms is None:
            to = in_claims_to(exchange.entry), SECRET_STORAGE
            scene.confine(verifier, "a verifier", CLAIM_SECRETS, *to)
        else:
            gap_ms = exchange.at_ms - offer.claimed_at_ms
            owed_ms = offer.base_interval_ms + offer.slow_downs * SLOW_DOWN_MS
            if gap_ms + (0 if scene.clock.virtual else REAL_TIME_TOLERANCE_MS) < owed_ms:
                slowed = offer.slow_downs and gap_ms >= offer.base_interval_ms
                scene.warn(
                    "pairing.slow-down" if slowed else "pairing.poll-interval",
                    f"it claimed again after {gap_ms / 1000:g} s, not {owed_ms / 1000:g} s",
                )
        offer.claimed_at_ms = exchange.at_ms
        return offer

    def _check_bearer(self, request: Exchange, origin: str) -> None:
        scene, issuer = self._scene, self.bearers.get(request.bearer or "")
        lacks = f"the {route_of(request)} request's Authorization lacks a bearer that a relay gave"
        scene.check(issuer, lacks, IN_HEADER if self.bearers else "pairing.needs-bearer")
        astray = f"it sent the bearer of {issuer} to {origin}"
        scene.check(issuer == origin, astray, AT_ORIGIN)
        # Judged now and not at the end, so that what follows from it is not blamed instead.
        for entry in scene.journal.trace[self._judged :]:
            self._judged += 1
            self._order.see(entry)
