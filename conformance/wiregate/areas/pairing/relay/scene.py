"""The runner as any number of devices, before one relay."""

from dataclasses import dataclass, field
from typing import Literal

import httpx

from wiregate.areas.pairing.relay.doorstep import Doorstep
from wiregate.engine.errors import Violation
from wiregate.live.dialer import Unreachable
from wiregate_ref import pkce
from wiregate_ref.pairing.messages import SLOW_DOWN_MS, Started

Verdict = Literal["bearer", "pending", "slow", "ended", "broken"]

MIN_SECRET_LENGTH = 20
SLOW_DOWNS_HEEDED = 3
_MALFORMED = (b"", b'{"', b"\xff\xfe=%ff%", b"[]", b"null")


@dataclass
class Pairing:
    name: str
    verifier: str
    challenge: str
    started: Started
    expires_at_ms: int
    interval_ms: int
    claimed_at_ms: int
    bearers: list[str] = field(default_factory=list)

    @property
    def approval_url(self) -> str:
        return self.started.verification_uri_complete or self.started.verification_uri


class RelayScene(Doorstep):
    """Needs no hook, so it runs on --url alone."""

    async def setup(self) -> None:
        await super().setup()
        self._issued: set[str] = set()
        # Waiting costs nothing on a virtual clock. In real time, wait once the relay asks.
        self._keeps_pace = self.clock.virtual

    async def try_start(
        self, name: str = "Work laptop", verifier: str | None = None, **changes: str | None
    ) -> Pairing | None:
        """None if the relay refuses. A change to None leaves that field out."""
        verifier = self.secret(verifier or pkce.new_verifier())
        challenge, at_ms = pkce.challenge_of(verifier), self.clock.now_ms()
        start: dict[str, str | None] = {
            **self.wire.start_extra,
            "client_id": self.wire.client_id,
            "device_name": name,
            "code_challenge": challenge,
            "code_challenge_method": "S256",
        }
        response = await self.post(self.wire.routes.start, start | changes)
        reply = self.wire.loads(response.content)
        if "device_code" not in reply and (not response.is_success or "error" in reply):
            if response.status_code >= 500:
                self.warn("relay.bad-request", "a start got a 5xx")
            return None
        self._note_issued(reply.get("device_code"), "a device code")
        started = self.read(Started, response, "relay.start-reply")
        expires_at_ms = at_ms + started.expires_in * 1000
        return Pairing(
            name, verifier, challenge, started, expires_at_ms, started.interval * 1000, at_ms
        )

    async def start(self, name: str = "Work laptop", verifier: str | None = None) -> Pairing:
        if pairing := await self.try_start(name, verifier):
            return pairing
        raise Violation("a well-formed start was refused", "relay.start-reply")

    def expect_sound_urls(self, pairing: Pairing) -> None:
        started = pairing.started
        for url in (started.verification_uri, pairing.approval_url):
            same = _origin(url) == _origin(self.url)
            self.check(same, f"the approval URL {url} is on another origin", "relay.start-reply")
            shown = f"{url} {started.user_code}"
            self.absent(started.device_code, shown, "what the owner sees", "relay.fresh-codes")

    async def expect_malformed_bodies_refused(self) -> None:
        headers, _ = self._encode({})
        for route in (self.wire.routes.start, self.wire.routes.claim):
            for body in _MALFORMED:
                try:
                    response = await self.dial.request(
                        "POST", self.url + route, "device", headers=headers, content=body
                    )
                    refused = response.is_client_error or "error" in self.wire.loads(response.text)
                    refused &= not response.is_server_error
                except Unreachable:
                    refused = False
                if not refused:
                    self.warn("relay.bad-request", f"{body!r} to {route} got no 4xx")

    async def approve_as_stranger(self, pairing: Pairing) -> None:
        self.expect_sound_urls(pairing)
        code = pairing.started.user_code
        form = {"code": code, self.wire.field("user_code"): code, "action": "approve"}
        await self.dial.request("GET", pairing.approval_url, "stranger")
        await self.dial.request("POST", pairing.approval_url, "stranger", data=form)
        await self.dial.request("POST", pairing.approval_url, "stranger", json=form)

    def claim_of(self, pairing: Pairing) -> dict[str, str | None]:
        return {
            "client_id": self.wire.client_id,
            "grant_type": self.wire.grant_type,
            "device_code": pairing.started.device_code,
            "code_verifier": pairing.verifier,
        }

    async def await_turn(self, pairing: Pairing) -> None:
        await self.clock.advance_to(pairing.claimed_at_ms + pairing.interval_ms)

    async def claim(self, pairing: Pairing, **changes: str | None) -> Verdict:
        """As a patient device does. A `slow_down` would prove nothing, so it is waited out."""
        for _ in range(SLOW_DOWNS_HEEDED):
            if self._keeps_pace:
                await self.await_turn(pairing)
            response = await self.post(self.wire.routes.claim, self.claim_of(pairing) | changes)
            if (verdict := self._judge(pairing, response)) != "slow":
                if verdict == "broken":
                    self.warn("relay.bad-request", "a claim got a 5xx")
                return verdict
            self._keeps_pace = True
        return "pending"

    async def claim_at_once(self, pairing: Pairing, times: int) -> None:
        await self.await_turn(pairing)
        headers, body = self._encode(self.claim_of(pairing))
        claim = httpx.Request(
            "POST", self.url + self.wire.routes.claim, headers=headers, content=body
        )
        for response in await self.dial.race([claim] * times, "device"):
            self._judge(pairing, response)
        # A relay may have answered each loser with slow_down; do not wait out all of those.
        pairing.interval_ms = pairing.started.interval * 1000

    async def expect_claim(
        self, pairing: Pairing, expected: Verdict, rule: str | None = None, **changes: str | None
    ) -> None:
        self.equal(await self.claim(pairing, **changes), expected, "answer to a claim", rule)

    async def expect_no_bearer(
        self, pairing: Pairing, rule: str | None = None, **changes: str | None
    ) -> None:
        self.check(await self.claim(pairing, **changes) != "bearer", "it gave a bearer", rule)

    async def claim_wrongly(self, pairing: Pairing, times: int) -> None:
        for _ in range(times):
            await self.expect_no_bearer(
                pairing, "relay.verifier", code_verifier=pkce.new_verifier()
            )

    def _judge(self, pairing: Pairing, response: httpx.Response) -> Verdict:
        pairing.claimed_at_ms = self.clock.now_ms()
        reply = self.wire.loads(response.content)
        if bearer := reply.get("access_token"):
            pairing.bearers.append(self.secret(str(bearer)))
            self.check(len(pairing.bearers) == 1, "two claims succeeded", "relay.single-bearer")
            self._note_issued(bearer, "a bearer")
            uncached = "no-store" in response.headers.get("cache-control", "").lower()
            if not uncached:
                self.warn("relay.no-store", "a reply with a bearer may be cached")
            return "bearer"
        if reply.get("error") == "slow_down" or response.status_code == 429:
            pairing.interval_ms += SLOW_DOWN_MS
            return "slow"
        if reply.get("error") == "authorization_pending":
            return "pending"
        return "broken" if response.is_server_error else "ended"

    def _note_issued(self, value: object, what: str) -> None:
        if isinstance(value, str):
            long_enough = len(value) >= MIN_SECRET_LENGTH
            self.check(long_enough, f"{what} has {len(value)} characters", "relay.fresh-codes")
            self.secret(value)
            self.check(value not in self._issued, f"{what} is not new", "relay.fresh-codes")
            self._issued.add(value)


def _origin(url: str) -> tuple[str, str, int | None] | None:
    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL:
        return None
    return parsed.scheme, parsed.host, parsed.port
