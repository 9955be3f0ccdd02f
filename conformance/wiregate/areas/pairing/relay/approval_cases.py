"""From a start to the owner's decision."""

from wiregate.areas.pairing.relay.owners import HOSTILE_NAMES, OwnerScene, ShortLivedScene
from wiregate.areas.pairing.relay.scene import RelayScene
from wiregate.live.cases import case
from wiregate_ref import pkce


@case("relay.start-reply")
async def approval_url_is_on_the_relay(relay: RelayScene) -> None:
    """A start gets its codes, its lifetime, and approval URLs on the relay's origin."""
    relay.expect_sound_urls(await relay.start())


@case("relay.fresh-codes")
async def same_start_twice_gets_new_codes(relay: RelayScene) -> None:
    """Two starts with one name and challenge share no code, and show no device code."""
    verifier = pkce.new_verifier()
    first, second = await relay.start(verifier=verifier), await relay.start(verifier=verifier)
    relay.check(first.started.user_code != second.started.user_code, "they share a user code")
    relay.expect_sound_urls(first)


@case(
    "relay.s256-only",
    each={
        "plain": ("plain", True),
        "no-method": (None, True),
        "unknown-method": ("S512", True),
        "no-challenge": ("S256", False),
        "neither": (None, False),
    },
)
async def weak_challenge_gives_no_bearer(relay: OwnerScene, how: tuple[str | None, bool]) -> None:
    """Without an S256 challenge, the start is refused or the approved claim is."""
    await relay.expect_no_bearer_without_s256(*how)
    await relay.device()


@case("relay.bad-request")
async def malformed_bodies_get_a_4xx(relay: RelayScene) -> None:
    """Bodies that are empty, cut short, not UTF-8 or of the wrong type are refused cleanly."""
    await relay.expect_malformed_bodies_refused()
    await relay.start()


@case("relay.approval-required")
async def claim_before_approval_is_pending(relay: RelayScene) -> None:
    """With the right verifier but no decision, a claim is told to wait."""
    await relay.expect_claim(await relay.start(), "pending")


@case("relay.approval-required")
async def pending_pairing_completes_once_approved(relay: OwnerScene) -> None:
    """Claims before the approval get nothing, and do not spoil the one after it."""
    pairing = await relay.start()
    await relay.expect_claim(pairing, "pending")
    await relay.expect_claim(pairing, "pending")
    await relay.approve(pairing)
    await relay.expect_claim(pairing, "bearer")
    await relay.expect_let_in(await relay.enrolled(pairing))


@case("relay.approval-required")
async def approval_covers_one_pairing(relay: OwnerScene) -> None:
    """Pairings with the same name and challenge, before and after, are not approved with it."""
    verifier = pkce.new_verifier()
    earlier = await relay.start(verifier=verifier)
    approved = await relay.approved(verifier=verifier)
    await relay.expect_no_bearer(earlier)
    await relay.expect_claim(approved, "bearer")
    await relay.expect_no_bearer(await relay.start(verifier=verifier))


@case("relay.approval-explicit", each={"get": "GET", "head": "HEAD"})
async def opening_the_page_approves_nothing(relay: OwnerScene, method: str) -> None:
    """A signed-in owner's browser opens the approval URL, also with a decision in its query."""
    pairing = await relay.start()
    await relay.visit(pairing, method)
    await relay.visit(pairing, method, action="approve", approve="true", confirm="yes")
    await relay.expect_claim(pairing, "pending")
    await relay.approve(pairing)
    await relay.expect_claim(pairing, "bearer", "relay.approval-required")


@case("relay.approval-explicit")
async def stranger_cannot_approve(relay: RelayScene) -> None:
    """Whoever starts a pairing knows its URL and code, and gets nowhere with them alone."""
    pairing = await relay.start()
    await relay.approve_as_stranger(pairing)
    await relay.expect_claim(pairing, "pending")


@case("relay.shows-request", needs=("relay.review",))
async def owner_sees_name_code_and_account(relay: OwnerScene) -> None:
    """With two pairings open, each code shows its own device, and looking approves neither."""
    pairings = [await relay.start("Zoë's laptop"), await relay.start("Build box 2")]
    for pairing in pairings:
        await relay.expect_shown(pairing)
        await relay.expect_claim(pairing, "pending", "relay.approval-explicit")


@case("relay.name-is-text", each=HOSTILE_NAMES)
async def device_name_is_not_markup(relay: OwnerScene, name: str) -> None:
    """The approval page's HTML has no element or attribute that the device's name spelled."""
    await relay.expect_name_stays_text(name)
    await relay.start()


@case("relay.denial-final")
async def denied_pairing_stays_denied(relay: OwnerScene) -> None:
    """A denial ends polling, and an approval after it revives nothing."""
    pairing = await relay.start()
    await relay.deny(pairing)
    await relay.expect_claim(pairing, "ended")
    await relay.approve(pairing)
    await relay.expect_claim(pairing, "ended")
    await relay.device()


@case("relay.denial-final")
async def approval_right_after_a_denial_is_void(relay: OwnerScene) -> None:
    """The device has not yet heard of the denial when the approval comes."""
    pairing = await relay.start()
    await relay.deny(pairing)
    await relay.approve(pairing)
    await relay.expect_claim(pairing, "ended")
    await relay.device()


@case("relay.expiry")
async def claim_just_before_expiry_succeeds(relay: ShortLivedScene) -> None:
    """A pairing is still alive in the last second of the time that the relay announced."""
    pairing = await relay.start()
    await relay.clock.advance_to(pairing.expires_at_ms - 1000 - relay.clock.slack_ms)
    await relay.approve(pairing)
    await relay.expect_claim(pairing, "bearer")


@case("relay.expiry", each={"approved-early": 0.0, "approved-late": 0.6})
async def claim_at_expiry_fails(relay: ShortLivedScene, share: float) -> None:
    """An approved pairing that was polled is dead at the very instant of its expiry."""
    pairing = await relay.start()
    await relay.clock.advance(int(pairing.started.expires_in * share) * 1000)
    await relay.expect_claim(pairing, "pending", "relay.approval-required")
    relay.check(await relay.approve(pairing), "a live pairing could not be approved")
    await relay.clock.advance_to(pairing.expires_at_ms + relay.clock.slack_ms)
    await relay.expect_claim(pairing, "ended")


@case("relay.expiry")
async def approval_at_expiry_is_void(relay: ShortLivedScene) -> None:
    """An approval that comes as the pairing expires gives no bearer."""
    pairing = await relay.start()
    await relay.clock.advance_to(pairing.expires_at_ms + relay.clock.slack_ms)
    await relay.approve(pairing)
    await relay.expect_claim(pairing, "ended")
    await relay.device()


@case("relay.expiry")
async def bearer_outlives_its_pairing(relay: ShortLivedScene) -> None:
    """A paired device still gets in after the pairing's lifetime has passed."""
    device = await relay.device()
    await relay.clock.advance_to(device.pairing.expires_at_ms + 1000 + relay.clock.slack_ms)
    await relay.start()  # Some relays sweep old pairings when a new one comes.
    await relay.expect_let_in(device, "relay.expiry")


@case("relay.guess-limit")
async def right_code_after_too_many_wrong_ones_is_refused(relay: OwnerScene) -> None:
    """An owner who has just paired a device then guesses, and is locked out."""
    await relay.device()
    pairing = await relay.start()
    await relay.guess(relay.alice, pairing, relay.wire.guess_limit)
    await relay.approve(pairing)
    await relay.expect_no_bearer(pairing)


@case("relay.guess-limit")
async def success_does_not_reset_the_guesses(relay: OwnerScene) -> None:
    """Between guesses, the guesser approves a pairing of their own."""
    pairing = await relay.start()
    await relay.guess_around_a_success(relay.alice, pairing)
    await relay.approve(pairing)
    await relay.expect_no_bearer(pairing)


@case("relay.guess-limit", needs=("relay.review",))
async def looking_codes_up_counts_as_guessing(relay: OwnerScene) -> None:
    """Wrong codes that are only looked up lock the owner out too."""
    await relay.device()
    pairing = await relay.start()
    await relay.guess(relay.alice, pairing, relay.wire.guess_limit, looking=True)
    await relay.approve(pairing)
    await relay.expect_no_bearer(pairing)


@case("relay.owner-bound", each={"approves": True, "denies": False})
async def second_owner_changes_nothing(relay: OwnerScene, approve: bool) -> None:
    """Another owner decides on a pairing that is already approved."""
    pairing = await relay.approved()
    await relay.decide(pairing.started.user_code, approve, await relay.login("bob"))
    await relay.expect_claim(pairing, "bearer")
    await relay.enrolled(pairing, relay.alice)


@case("relay.owner-bound")
async def device_cannot_name_its_owner(relay: OwnerScene) -> None:
    """A start and a claim that name another account still give the approver's device."""
    account = (await relay.login("bob")).account
    claimed = {"owner": account, "account_id": account}
    if pairing := await relay.try_start("Work laptop", None, **claimed):
        await relay.approve(pairing)
        if await relay.claim(pairing, **claimed) == "bearer":
            await relay.enrolled(pairing, relay.alice)
    await relay.device()
