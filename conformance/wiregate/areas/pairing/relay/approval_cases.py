"""From a start to the owner's decision."""

from itertools import product

from wiregate.areas.pairing.relay.doors import bearing, reply_in
from wiregate.areas.pairing.relay.forgeries import WEAK_STARTS
from wiregate.areas.pairing.relay.owners import LenientOwnerScene, OwnerScene, ShortLivedScene
from wiregate.areas.pairing.relay.pages import HOSTILE_NAMES, SUBTLER_NAMES, PageScene
from wiregate.areas.pairing.relay.scene import MIN_USER_CODE_LENGTH, PRIVATE, RelayScene
from wiregate.engine.errors import NotCovered
from wiregate.live.cases import case
from wiregate_ref import pkce

CROWD = 120


@case("relay.start-reply", "relay.approval-origin")
async def approval_url_is_on_the_relay(relay: PageScene) -> None:
    """A start gets its codes, its lifetime, and approval URLs on the relay's origin."""
    relay.page_url(await relay.start())


@case("relay.fresh-codes", PRIVATE)
async def same_start_twice_gets_new_codes(relay: PageScene) -> None:
    """Two starts with one name and challenge share no code, and show no device code."""
    verifier = pkce.new_verifier()
    first, second = await relay.start(verifier=verifier), await relay.start(verifier=verifier)
    code = first.started.user_code
    relay.check(code != second.started.user_code, "they share a user code")
    relay.page_url(first)
    relay.confine(first.started.device_code, "a device code", PRIVATE, "device response *")
    await relay.claim(first)
    if sum(map(str.isalnum, code)) < MIN_USER_CODE_LENGTH:
        relay.warn(PRIVATE, f"the user code {code} is short")


@case("relay.fresh-codes", "relay.approval-required")
async def crowd_displaces_nobody(relay: LenientOwnerScene) -> None:
    """Many starts share no code, and push out no pairing. The relay may refuse them."""
    waiting, approved = await relay.start(), await relay.approved()
    # A shared relay would be left with them.
    crowd = [await relay.try_start() for _ in range(10 if relay.context.server else CROWD)]
    codes = [pairing.started.user_code for pairing in (waiting, approved, *crowd) if pairing]
    relay.check(len(set(codes)) == len(codes), "two open pairings share a user code")
    await relay.expect_claim(waiting, "pending", "relay.approval-required")
    await relay.expect_claim(approved, "bearer", "relay.approval-required")


@case("relay.s256-only", each=WEAK_STARTS)
async def weak_challenge_gives_no_bearer(
    relay: OwnerScene, how: tuple[str | None, str | None]
) -> None:
    """Without an S256 challenge, the start is refused or the approved claim is."""
    method, challenge = how
    await relay.expect_no_bearer_without_s256(method, challenge)
    if None in how:  # What is left out may also be empty.
        await relay.expect_no_bearer_without_s256(method or "", challenge or "")
    elif method == "plain":
        await relay.expect_no_bearer_without_s256("PLAIN", challenge)
    if challenge and relay.carries("start", "code_challenge_method"):
        await relay.expect_no_bearer_without_s256(method, "{1}")  # A hash, not said to be one.
        if method is None:
            await relay.expect_no_bearer_without_s256("", "{1}")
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
    await relay.approve_by_link(pairing, method)
    await relay.expect_claim(pairing, "pending")
    await relay.approve(pairing)
    await relay.expect_claim(pairing, "bearer", "relay.approval-required")


@case("relay.approval-explicit")
async def stranger_cannot_approve(relay: PageScene) -> None:
    """Whoever starts a pairing knows its URL and code, and gets nowhere with them alone."""
    pairing = await relay.start()
    await relay.approve_as_stranger(pairing)
    await relay.expect_claim(pairing, "pending")


@case("relay.approval-explicit")
async def device_cannot_approve(relay: LenientOwnerScene) -> None:
    """The owner's own form is posted with no sign-in, and with the bearer of their device."""
    device, pairing = await relay.device(), await relay.start()
    seen = await relay.visit(pairing)
    await relay.approve_as_stranger(pairing, seen=seen)
    await relay.approve_as_stranger(pairing, device.credential, seen)
    await relay.expect_claim(pairing, "pending")
    if relay.alice.name in str(relay.alice.signed_in.headers):
        return  # That sign-in is a mere name, so it has no token to replace.
    for token in (device.pairing.started.device_code, device.bearer):
        await relay.approve_as_stranger(pairing, relay.alice.posing(token), seen)
    if await relay.claim(pairing) == "bearer":
        # An adapter's stand-in for a sign-in may take any text for the name of a new owner.
        session = reply_in(await relay.session(bearing(pairing.bearers[0])))
        relay.check(session.get("owner") != relay.alice.account, "a device signed in as its owner")


@case("relay.approval-required")
async def device_cannot_approve_itself(relay: RelayScene) -> None:
    """A start and a claim that say that they are approved are still pending, or refused."""
    said = {"status": "approved", "state": "approved", "approved": "true", "owner": "alice"}
    pairing = await relay.try_start("Work laptop", None, **said) or await relay.start()
    await relay.expect_no_bearer(pairing, None, **said)


@case("relay.shows-request", needs=("relay.review",))
async def owner_sees_name_code_and_account(relay: OwnerScene) -> None:
    """With two pairings open, each code shows its own device, and looking approves neither."""
    pairings = [await relay.start("Zoë's laptop"), await relay.start("Build box 2")]
    bob = await relay.login("bob")
    await relay.expect_pages_not_mixed_up(*product(pairings, (relay.alice, bob)))
    for pairing in pairings:
        await relay.expect_shown(pairing)
        await relay.expect_shown(pairing, bob)
        await relay.expect_claim(pairing, "pending", "relay.approval-explicit")


@case("relay.name-is-text", each=HOSTILE_NAMES)
async def device_name_is_not_markup(relay: OwnerScene, name: str) -> None:
    """The approval page's HTML has no element or attribute that the device's name spelled."""
    for each in (name, *SUBTLER_NAMES) if name == HOSTILE_NAMES["element"] else (name,):
        await relay.expect_name_stays_text(each)
    await relay.expect_name_stays_text(name, approve=False)
    await relay.start()


@case("relay.denial-final", "relay.says-ended")
async def denied_pairing_stays_denied(relay: OwnerScene) -> None:
    """A denial ends polling, and no look, start or approval after it revives anything."""
    pairing = await relay.start()
    await relay.deny(pairing)
    await relay.expect_claim(pairing, "ended")
    await relay.expect_beyond_revival(pairing)
    await relay.device()


@case("relay.denial-final")
async def approval_right_after_a_denial_is_void(relay: OwnerScene) -> None:
    """The device has not yet heard of the denial when the approval comes."""
    pairing = await relay.start()
    left_open = await relay.visit(pairing)
    await relay.deny(pairing)
    await relay.press(left_open, True)
    await relay.approve(pairing)
    await relay.approve(pairing, await relay.login("bob"))
    await relay.decide(pairing.started.user_code.lower().replace("-", ""), True)
    await relay.expect_claim(pairing, "ended")
    await relay.device()


@case("relay.expiry")
async def claim_just_before_expiry_succeeds(relay: ShortLivedScene) -> None:
    """A pairing is still alive in the last second of the time that the relay announced."""
    pairing = await relay.start()
    await relay.clock.advance_to(pairing.expires_at_ms - 1000 - relay.clock.slack_ms)
    await relay.approve(pairing)
    await relay.expect_claim(pairing, "bearer")


@case("relay.expiry", "relay.expiry-instant", each={"approved-early": 0.0, "approved-late": 0.6})
async def claim_at_expiry_fails(relay: ShortLivedScene, share: float) -> None:
    """Approved pairings that were polled and looked at are dead once their lifetime has passed."""
    on_time, late = pairings = [await relay.start(), await relay.start()]
    await relay.clock.advance(int(late.started.expires_in * share) * 1000)
    for pairing in pairings:
        await relay.expect_claim(pairing, "pending", "relay.approval-required")
        await relay.review(pairing.started.user_code)
        relay.check(await relay.approve(pairing), "a live pairing could not be approved")
    await relay.outlive(on_time, 0)
    if await relay.claim(on_time) == "bearer":
        relay.warn("relay.expiry-instant", "a claim at the instant of expiry got a bearer")
    await relay.outlive(late)
    await relay.expect_claim(late, "ended")


@case("relay.expiry")
async def approval_at_expiry_is_void(relay: ShortLivedScene) -> None:
    """The owner looked in time, but approves too late. That gives no bearer."""
    pairing = await relay.start()
    await relay.review(pairing.started.user_code)
    left_open = await relay.visit(pairing)
    await relay.outlive(pairing)
    await relay.press(left_open, True)
    await relay.approve(pairing)
    await relay.expect_claim(pairing, "ended")
    relay.alice = await relay.login("alice")
    await relay.expect_beyond_revival(pairing)
    await relay.device()


@case("relay.expiry")
async def nothing_extends_a_pairing(relay: LenientOwnerScene) -> None:
    """Hasty claims, and looks, starts, claims and approvals in the last second, gain no time."""
    if not relay.clock.virtual:
        raise NotCovered("needs a virtual clock (clock.advance), to act in the last second")
    early = await relay.approved()
    calm, hasty, wrong = [await relay.start(f"Laptop {number}") for number in range(3)]
    for at_ms in (relay.clock.now_ms(), calm.expires_at_ms - 1000):
        await relay.clock.advance_to(at_ms)
        await relay.claim_hastily(hasty)
        await relay.claim_hastily(wrong, code_verifier=pkce.new_verifier())
    pairings = (calm, hasty, wrong, early)
    for pairing in (calm, early):
        await relay.meddle(pairing)
    for pairing in pairings:
        await relay.approve(pairing)
    await relay.outlive(calm)
    for pairing in pairings:
        pairing.outlived = True
        await relay.claim_hastily(pairing)
    for pairing in pairings:  # Those may have been told to slow down.
        await relay.claim(pairing)
        relay.check(not pairing.bearers, "a claim after the lifetime got a bearer")
    await relay.device(await relay.login("bob"))


@case("relay.expiry")
async def bearer_outlives_its_pairing(relay: ShortLivedScene) -> None:
    """A paired device still gets in after the pairing's lifetime has passed."""
    device = await relay.device()
    await relay.outlive(device.pairing)
    await relay.start()  # Some relays sweep old pairings when a new one comes.
    await relay.expect_let_in(device, "relay.expiry")
    await relay.expect_claim(device.pairing, "ended", "relay.single-bearer")


@case("relay.owner-bound", each={"approves": True, "denies": False})
async def second_owner_changes_nothing(relay: OwnerScene, approve: bool) -> None:
    """Another owner looks first, and decides after the approval and after the claim."""
    pairing, bob = await relay.start(), await relay.login("bob")
    await relay.review(pairing.started.user_code, bob)
    left_open = await relay.visit(pairing, bob)
    await relay.approve(pairing)
    await relay.press(left_open, approve)
    await relay.review(pairing.started.user_code, bob)
    await relay.visit(pairing, bob)
    await relay.decide(pairing.started.user_code, approve, bob)
    await relay.expect_claim(pairing, "bearer")
    await relay.decide(pairing.started.user_code, approve, bob)
    await relay.expect_let_in(await relay.enrolled(pairing, relay.alice), "relay.owner-bound")


@case("relay.owner-bound")
async def device_cannot_name_its_owner(relay: OwnerScene) -> None:
    """A start and a claim that name another account still give the approver's device."""
    theirs = await relay.device(await relay.login("bob"))
    account = theirs.owner.account
    claimed = {"owner": account, "account_id": account, "device_id": theirs.id}
    if pairing := await relay.try_start("Work laptop", None, **claimed):
        await relay.approve(pairing)
        if await relay.claim(pairing, **claimed) == "bearer":
            await relay.enrolled(pairing, relay.alice)
    await relay.expect_let_in(theirs, "relay.owner-bound")
