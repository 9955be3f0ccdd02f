"""One pairing, through the `pairing-relay` table."""

from collections.abc import Awaitable, Callable, Iterable
from functools import partial

from wiregate.areas.pairing.relay.doorstep import bearing
from wiregate.areas.pairing.relay.forgeries import FORGED_CLAIMS
from wiregate.areas.pairing.relay.owners import HOSTILE_NAMES, Device, OwnerScene
from wiregate.live.scenarios import Driver, Outcome, scenario

# What the longest step may spend in waiting for its turns to claim.
STEP_INTERVALS = len(FORGED_CLAIMS) + 2


class PairingDriver:
    """An event is a verb, or two joined by `_and_`. Only a claim has anything to observe."""

    def __init__(self, relay: OwnerScene) -> None:
        self._relay = relay

    async def start_over(self) -> None:
        relay = self._relay
        # To a relay that forgets ended pairings, the last owner has been guessing.
        relay.alice = await relay.login("alice")
        self._pairing = pairing = await relay.start()
        relay.expect_sound_urls(pairing)
        self._device: Device | None = None
        self._has_verifier = True
        self._expired = self._out_of_time = False
        self._verbs: dict[str, Callable[[], Awaitable[object]]] = {
            "start_over": self.start_over,
            "approve": partial(relay.approve, pairing),
            "deny": partial(relay.deny, pairing),
            "revoke": self._revoke,
            "expire": self._expire,
            "near_expiry": partial(relay.clock.advance_to, pairing.expires_at_ms - 1000),
            "other_approves": partial(self._other_decides, True),
            "other_denies": partial(self._other_decides, False),
            "approve_another": partial(relay.approved, verifier=pairing.verifier),
            "visit": partial(relay.visit, pairing, action="approve"),
            "stranger_posts": partial(relay.approve_as_stranger, pairing),
            "review": self._review,
            "guess": partial(self._guess, False),
            "guess_around_a_success": partial(self._guess, True),
            "lose_verifier": self._lose_verifier,
            "forge_claims": self._forge_claims,
            "start_without_s256": self._start_without_s256,
            "start_with_markup": self._start_with_markup,
            "send_malformed": relay.expect_malformed_bodies_refused,
            "claim": self._claim,
            "race": self._race,
        }

    async def step(self, event: str, allowed: list[Outcome]) -> Iterable[str]:
        relay, pairing = self._relay, self._pairing
        left_ms = pairing.expires_at_ms - relay.clock.now_ms()
        # Polling has used up a short lifetime. The table does not know that, so judge no further.
        self._out_of_time |= not self._expired and left_ms < STEP_INTERVALS * pairing.interval_ms
        if self._out_of_time and not event.startswith("start_over"):
            return allowed[0]
        self._observed: set[str] = set()
        for verb in event.split("_and_"):
            await self._verbs[verb]()
        return self._observed

    async def _claim(self) -> None:
        relay, pairing = self._relay, self._pairing
        if self._has_verifier:
            self._observed.add(await relay.claim(pairing))
        else:
            self._has_verifier = True
            await relay.claim_wrongly(pairing, 1)
        if "bearer" in self._observed:
            self._device = await relay.enrolled(pairing)

    async def _race(self) -> None:
        await self._relay.claim_at_once(self._pairing, 8)
        if self._pairing.bearers:
            self._observed.add("bearer")
            # The losers' claims may have made the relay revoke the winner's bearer.
            if (await self._relay.session(headers=bearing(self._pairing.bearers[0]))).is_success:
                self._device = await self._relay.enrolled(self._pairing)

    async def _revoke(self) -> None:
        if self._device:
            await self._relay.revoke(self._device)

    async def _expire(self) -> None:
        self._expired = True
        await self._relay.clock.advance_to(self._pairing.expires_at_ms)

    async def _other_decides(self, approve: bool) -> None:
        bob = await self._relay.login("bob")
        await self._relay.decide(self._pairing.started.user_code, approve, bob)

    async def _guess(self, around_a_success: bool) -> None:
        relay, pairing = self._relay, self._pairing
        guesser = await relay.login("guesser")
        if around_a_success:
            await relay.guess_around_a_success(guesser, pairing)
        else:
            await relay.guess(guesser, pairing, relay.wire.guess_limit, looking=True)
        await relay.approve(pairing, guesser)

    async def _review(self) -> None:
        await self._relay.start("A newer laptop")
        await self._relay.expect_shown(self._pairing)

    async def _lose_verifier(self) -> None:
        self._has_verifier = False

    async def _forge_claims(self) -> None:
        for forge in FORGED_CLAIMS.values():
            changes = forge(self._pairing)
            await self._relay.expect_no_bearer(self._pairing, "relay.verifier", **changes)

    async def _start_without_s256(self) -> None:
        for method, challenge in (("plain", True), (None, True), (None, False)):
            await self._relay.expect_no_bearer_without_s256(method, challenge)

    async def _start_with_markup(self) -> None:
        await self._relay.expect_name_stays_text("".join(HOSTILE_NAMES.values()))


@scenario("pairing-relay", needs=("clock.advance", "relay.review", "relay.revoke"))
async def one_pairing(relay: OwnerScene) -> Driver:
    """Decisions, claims true and forged, races and expiry, in any order."""
    driver = PairingDriver(relay)
    await driver.start_over()
    return driver.step
