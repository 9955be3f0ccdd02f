"""The runner as any number of devices, before one relay."""

import asyncio
import secrets
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import product
from typing import Literal

import httpx

from wiregate.areas.pairing.relay.access import AccessScene, Fields
from wiregate.areas.pairing.relay.freshness import flaw_in
from wiregate.areas.pairing.routes import CLAIM, START
from wiregate.engine.errors import NotCovered, Violation
from wiregate.live.clock import DAY_MS
from wiregate.live.dialer import Unreachable
from wiregate.live.server_scene import members_of
from wiregate_ref import pkce
from wiregate_ref.pairing.messages import SLOW_DOWN_MS, Started

Verdict = Literal["bearer", "pending", "slow", "ended", "broken"]

FRESH, PRIVATE = "relay.fresh-codes", "relay.private-codes"
MIN_SECRET_LENGTH, MIN_USER_CODE_LENGTH = 20, 6
SLOW_DOWNS_HEEDED, OPEN_PAIRINGS_OWED = 3, 10
_MALFORMED = (b"", b'{"', b"\xff\xfe=%ff%", b"[]", b"null", b'{"device_code":{},"device_name":[]}')


@dataclass(eq=False)
class Pairing:
    name: str
    verifier: str
    challenge: str
    started: Started
    expires_at_ms: int
    interval_ms: int
    claimed_at_ms: int
    bearers: list[str] = field(default_factory=list)
    outlived: bool = False  # The case has let it expire.
    in_doubt: bool = False  # A relay may end its bearer: for a repeated claim, or a late denial.

    @property
    def code(self) -> str:
        return self.started.user_code

    @property
    def approval_url(self) -> str:
        return self.started.verification_uri_complete or self.started.verification_uri


def new_name() -> str:
    return f"Laptop{secrets.token_hex(4)}"


class RelayScene(AccessScene):
    """Needs no hook, so it runs on --url alone."""

    async def setup(self) -> None:
        await super().setup()
        self._issued: dict[str, list[str]] = {"a device code": [], "a bearer": []}
        self.names: Counter[str] = Counter()  # Of all starts.
        self.pairings: list[Pairing] = []
        self._busy = False  # So it said, of the last start that it refused.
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
        self.names[name] += 1
        [response] = await self.post(START, start | changes)
        reply = members_of(response)
        if "device_code" not in reply and (not response.is_success or "error" in reply):
            self._busy = response.status_code in (429, 503)
            if response.status_code >= 500:
                self.warn("relay.bad-request", "a start got a 5xx")
            return None
        self._note_issued(reply.get("device_code"), "a device code")
        started = self.read(Started, response, "relay.start-reply")
        expires_at_ms = at_ms + started.expires_in * 1000
        times = expires_at_ms, started.interval * 1000, at_ms
        self.pairings.append(Pairing(name, verifier, challenge, started, *times))
        return self.pairings[-1]

    async def start(self, name: str = "Work laptop", verifier: str | None = None) -> Pairing:
        if pairing := await self.try_start(name, verifier):
            return pairing
        live = [each for each in self.pairings if self.clock.now_ms() < each.expires_at_ms]
        crowded = sum(not each.bearers for each in live) >= OPEN_PAIRINGS_OWED
        if crowded or (self._busy and self.context.server):  # There, other cases' count too.
            raise NotCovered("the relay takes no more open pairings")
        raise Violation("a well-formed start was refused", "relay.start-reply")

    async def expect_malformed_bodies_refused(self) -> None:
        for route, body in product((START, CLAIM), _MALFORMED):
            kind = "json" if body[:1] in b"{[n" else "x-www-form-urlencoded"
            url, headers, refused = self.url + route, {"content-type": f"application/{kind}"}, False
            with suppress(Unreachable):
                got = await self.dial.request("POST", url, "device", headers=headers, content=body)
                refused = got.is_client_error or ("error" in members_of(got) and not got.is_error)
            if not refused:
                self.warn("relay.bad-request", f"{body!r} to {route} got no 4xx")

    def claim_of(self, pairing: Pairing, **changes: str | None) -> Fields:
        pairing.in_doubt |= bool(pairing.bearers)
        return {
            "client_id": self.wire.client_id,
            "grant_type": self.wire.grant_type,
            "device_code": pairing.started.device_code,
            "code_verifier": pairing.verifier,
            **changes,
        }

    def turns_left(self, pairing: Pairing) -> int:
        """How many more claims fit into its lifetime."""
        return (pairing.expires_at_ms - self.clock.now_ms() - 1) // max(pairing.interval_ms, 1000)

    async def outlive(self, pairing: Pairing, by_ms: int = 1000) -> None:
        pairing.outlived = True
        await self.clock.advance_to(pairing.expires_at_ms + by_ms + self.clock.slack_ms)

    async def skip(self, duration_ms: int) -> None:
        """Time that is worth passing only on a virtual clock."""
        await self.clock.advance(self.clock.lifetime(duration_ms, 0))

    async def sweep(self, pairing: Pairing) -> None:
        """A day after its end comes a start, at which some relays clear old pairings away."""
        if self.clock.virtual:
            await self.outlive(pairing, DAY_MS)
            await self.start()

    async def await_turn(self, pairing: Pairing) -> None:
        await self.clock.advance_to(pairing.claimed_at_ms + pairing.interval_ms)
        late = self.clock.now_ms() >= pairing.expires_at_ms
        if late and not (pairing.outlived or pairing.bearers):
            raise NotCovered("the relay's pairings expire before this case has had its claims")

    async def claim(self, pairing: Pairing, **changes: str | None) -> Verdict:
        """As a patient device does. A `slow_down` would prove nothing, so it is waited out."""
        for _ in range(SLOW_DOWNS_HEEDED):
            if self._keeps_pace:
                await self.await_turn(pairing)
            [response] = await self.post(CLAIM, self.claim_of(pairing, **changes))
            if (verdict := self._judge(pairing, response)) != "slow":
                if verdict == "broken":
                    self.warn("relay.bad-request", "a claim got a 5xx")
                return verdict
            self._keeps_pace = True
        return "pending"

    async def claim_hastily(self, pairing: Pairing, **changes: str | None) -> None:
        """Three times with no pause, deaf to `slow_down`."""
        interval_ms = pairing.interval_ms
        for _ in range(3):
            [response] = await self.post(CLAIM, self.claim_of(pairing, **changes))
            self._judge(pairing, response)
        pairing.interval_ms = interval_ms

    async def claim_at_once(
        self, *claims: tuple[Pairing, Fields], cue: asyncio.Event | None = None
    ) -> None:
        """Each is a pairing, and the changes to its claim."""
        for pairing, _ in claims:
            await self.await_turn(pairing)
        forms = (self.claim_of(pairing, **changes) for pairing, changes in claims)
        pairings = [pairing for pairing, _ in claims]
        responses = await self.post(CLAIM, *forms, cue=cue)
        for pairing, response in zip(pairings, responses, strict=True):
            pairing.in_doubt |= pairings.count(pairing) > 1
            self._judge(pairing, response)
            # A relay may have answered each loser with slow_down; do not wait out all of those.
            pairing.interval_ms = pairing.started.interval * 1000

    async def expect_claim(
        self, pairing: Pairing, expected: Verdict, rule: str | None = None
    ) -> None:
        verdict = await self.claim(pairing)
        if expected == "ended" and verdict == "pending":
            self.warn("relay.says-ended", "a pairing that has ended is said to be pending")
        elif (expected, verdict) != ("ended", "broken"):
            self.equal(verdict, expected, "answer to a claim", rule)

    async def expect_undecided(self, pairing: Pairing) -> None:
        """Even a while after whatever must not have decided it."""
        await self.give_time()
        await self.expect_claim(pairing, "pending")

    async def expect_no_bearer(
        self, pairing: Pairing, rule: str | None = None, **changes: str | None
    ) -> None:
        what = f"a claim with a changed {' and '.join(changes)}" if changes else "the claim"
        self.check(await self.claim(pairing, **changes) != "bearer", f"{what} got a bearer", rule)

    async def claim_wrongly(self, pairing: Pairing, times: int) -> None:
        for _ in range(times):
            wrong = pkce.new_verifier()
            await self.expect_no_bearer(pairing, "relay.verifier", code_verifier=wrong)

    def _judge(self, pairing: Pairing, response: httpx.Response) -> Verdict:
        pairing.claimed_at_ms = self.clock.now_ms()
        reply = members_of(response)
        if bearer := reply.get("access_token"):
            pairing.bearers.append(self.secret(str(bearer)))
            if len(pairing.bearers) == 1:  # The monitor speaks of a second one.
                self._note_issued(bearer, "a bearer")
            if "no-store" not in response.headers.get("cache-control", "").lower():
                self.warn("relay.no-store", "a reply with a bearer may be cached")
            return "bearer"
        if reply.get("error") == "slow_down" or response.status_code == 429:
            pairing.interval_ms += SLOW_DOWN_MS
            return "slow"
        if reply.get("error") == "authorization_pending":
            return "pending"
        return "broken" if response.is_server_error else "ended"

    def _note_issued(self, value: object, what: str) -> None:
        if not isinstance(value, str):
            return
        earlier = self._issued[what]
        self.check(self.secret(value) not in earlier, f"{what} is not new", FRESH)
        flaw = flaw_in(value, earlier[-1] if earlier else "")
        self.check(not flaw, f"{what} {flaw}", FRESH)
        earlier.append(value)
        if len(value) < MIN_SECRET_LENGTH:
            self.warn(PRIVATE, f"{what} has {len(value)} characters")
