"""One pairing, through the `pairing-relay` table."""

from wiregate.areas.pairing.relay.forgeries import FORGED_CLAIMS, WEAK_STARTS
from wiregate.areas.pairing.relay.guess_cases import WAYS, takes_codes, too_many, wrong_codes
from wiregate.areas.pairing.relay.owners import OwnerScene
from wiregate.areas.pairing.relay.pages import HOSTILE_NAMES
from wiregate.areas.pairing.relay.parties import Device
from wiregate.live.credentials import bearing
from wiregate.live.observing import Actions, Observer, observed

NEEDS = ("clock.advance", "relay.review", "relay.revoke")
TURNS_FOR_A_STEP = 9  # The most claims that a step makes, also of pairings on the side.


@observed("pairing-relay", "one-pairing", needs=NEEDS, examples=5)
class PairingObserver(Observer[OwnerScene]):
    """Decisions, claims true and forged, races and expiry, in any order.

    An event is a verb, or several joined by `_and_`. Only a claim has anything to observe.
    """

    _has_verifier: bool

    async def setup(self) -> None:
        await self.start_over()

    def actions(self) -> Actions:
        relay, markup = self.scene, "".join(HOSTILE_NAMES.values())
        return {
            "near_expiry": lambda: relay.clock.advance_to(self._pairing.expires_at_ms - 1000),
            "expire": lambda: relay.outlive(self._pairing),
            "approve": lambda: self._decide(True),
            "deny": lambda: self._decide(False),
            "other_approves": lambda: self._other_decides(True),
            "other_denies": lambda: self._other_decides(False),
            "approve_another": lambda: relay.approved(verifier=self._pairing.verifier),
            "visit": lambda: relay.approve_by_link(self._pairing),
            "stranger_posts": lambda: relay.approve_as_stranger(self._pairing),
            "guess": lambda: self._guess("looking"),
            "guess_around_a_success": lambda: self._guess("around successes"),
            "start_with_markup": lambda: relay.expect_name_stays_text(markup),
            "send_malformed": relay.expect_malformed_bodies_refused,
        }

    async def act(self, event: str) -> None:
        pairing = self._pairing
        short = self.scene.turns_left(pairing) < TURNS_FOR_A_STEP
        if short and not (pairing.outlived or pairing.bearers):
            await self._renew()
        for verb in event.split("_and_"):
            await super().act(verb)

    async def _renew(self) -> None:
        """The table knows no clock, so a pairing that has run short gives way to a like one."""
        self.scene.journal.note("its lifetime has run short, so a new pairing takes its place")
        decisions, has_verifier = self._decisions, self._has_verifier
        await self.start_over()
        self._has_verifier = has_verifier
        for approve in decisions[:1]:
            await self._decide(approve)

    async def start_over(self) -> None:
        # To a relay that forgets ended pairings, the last owner has been guessing.
        self.scene.alice = await self.scene.login("alice")
        self._pairing = await self.scene.start()
        self._decisions: list[bool] = []
        self._device: Device | None = None
        self._has_verifier = True

    async def _decide(self, approve: bool) -> None:
        self._decisions.append(approve)
        await (self.scene.approve if approve else self.scene.deny)(self._pairing)

    def lose_verifier(self) -> None:
        self._has_verifier = False

    async def claim(self) -> None:
        changes = {} if self._has_verifier else FORGED_CLAIMS["another-verifier"](self._pairing)
        self._has_verifier = True
        await self._note(await self.scene.claim(self._pairing, **changes) == "bearer")

    async def race(self) -> None:
        await self.scene.claim_at_once(*[(self._pairing, {})] * 8)
        await self._note(bool(self._pairing.bearers))

    async def _note(self, paid: bool) -> None:
        self.noted.add("bearer" if paid else "refused")
        # A repeated claim may have made the relay revoke the bearer.
        if paid and (await self.scene.session(bearing(self._pairing.bearers[0]))).is_success:
            self._device = await self.scene.enrolled(self._pairing)

    async def revoke(self) -> None:
        if self._device:
            await self.scene.revoke(self._device)

    async def _other_decides(self, approve: bool) -> None:
        bob = await self.scene.login("bob")
        await self.scene.decide(self._pairing.code, approve, bob)

    async def _guess(self, way: str) -> None:
        if takes_codes(relay := self.scene):
            guesser = await relay.login("guesser")
            await WAYS[way](relay, guesser, wrong_codes(self._pairing, too_many(relay)))
            await relay.approve(self._pairing, guesser)

    async def review(self) -> None:
        await self.scene.start("A newer laptop")
        await self.scene.expect_shown(self._pairing)

    async def forge_claims(self) -> None:
        for forge in self.scene.random.sample(list(FORGED_CLAIMS.values()), 4):
            changes = forge(self._pairing)
            await self.scene.expect_no_bearer(self._pairing, "relay.verifier", **changes)

    async def start_without_s256(self) -> None:
        for how in self.scene.random.sample(list(WEAK_STARTS.values()), 2):
            await self.scene.expect_no_bearer_without_s256(*how)
