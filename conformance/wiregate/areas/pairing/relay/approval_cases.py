"""From a start to the owner's decision."""

from wiregate.areas.pairing.relay.forgeries import WEAK_STARTS
from wiregate.areas.pairing.relay.guess_cases import takes_codes
from wiregate.areas.pairing.relay.owners import LenientOwnerScene, OwnerScene, ShortLivedScene
from wiregate.areas.pairing.relay.pages import HOSTILE_NAMES, PageScene
from wiregate.areas.pairing.relay.scene import MIN_USER_CODE_LENGTH, PRIVATE, RelayScene
from wiregate.live.cases import also, case
from wiregate.live.clock import DAY_MS
from wiregate.live.credentials import NO_CREDENTIAL
from wiregate_ref import pkce

CROWD, POLLS = 260, 120
LONGEST_NAME = 200


@case("relay.start-reply", "relay.approval-origin")
async def approval_url_is_on_the_relay(relay: PageScene) -> None:
    """A start of any name gets its codes, its lifetime, and approval URLs on the relay's origin."""
    relay.page_url(await relay.start())
    names = ["0", "开发用的笔记本 \U0001f4bb", "لپتاپ"]
    if not relay.stated.model_fields_set and await relay.try_start("x" * (LONGEST_NAME - 1)):
        names += [letter * LONGEST_NAME for letter in "x机\U0001f4bb"]
    for name in names:
        await relay.start(name)


@case("relay.fresh-codes", PRIVATE)
async def same_start_twice_gets_new_codes(relay: PageScene) -> None:
    """Starts with one name and challenge share no code, even on two relays, and show no secret."""
    verifier = pkce.new_verifier()
    first, second = await relay.start(verifier=verifier), await relay.start(verifier=verifier)
    code = first.code
    relay.check(code != second.code, "they share a user code")
    relay.page_url(first)
    relay.confine(first.started.device_code, "a device code", PRIVATE, "device response *")
    await relay.claim(first)
    if not relay.context.server:  # A fixed seed, or the time, gives these again.
        await relay.close(relay.hooks)
        await relay.reach_a_relay()
        await relay.start(verifier=verifier)
    if sum(map(str.isalnum, code)) < MIN_USER_CODE_LENGTH:
        relay.warn(PRIVATE, f"the user code {code} is short")


@case("relay.fresh-codes", "relay.approval-required", each={"": False, "denied": True})
async def crowd_displaces_nobody(relay: LenientOwnerScene, denied: bool) -> None:
    """Many starts share no code, and push out no pairing. The relay may refuse them."""
    waiting, approved = await relay.start(), await relay.approved()
    # A shared relay would be left with them.
    size = 10 if relay.context.server else CROWD // (1 + denied)
    crowd = [await relay.try_start() for _ in range(size)]
    codes = [pairing.code for pairing in (waiting, approved, *crowd) if pairing]
    relay.check(len(set(codes)) == len(codes), "two open pairings share a user code")
    await relay.expect_claim(waiting, "pending", "relay.approval-required")
    await relay.expect_claim(approved, "bearer", "relay.approval-required")
    for pairing in filter(None, crowd) if denied else ():
        await relay.deny(pairing)
    await relay.sweep(waiting)
    for _ in range(5 if relay.clock.virtual else 0):  # Once expired, they take up no room.
        await relay.start()


@case("relay.s256-only", each=WEAK_STARTS)
async def weak_challenge_gives_no_bearer(
    relay: OwnerScene, method: str | None, challenge: str | None
) -> None:
    """Without an S256 challenge, the start is refused or the approved claim is."""
    await relay.expect_no_bearer_without_s256(method, challenge)
    if None in (method, challenge):  # What is left out may also be empty.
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
    await relay.give_time()
    await relay.expect_no_bearer(earlier)
    await relay.expect_claim(approved, "bearer")
    await relay.expect_no_bearer(await relay.start(verifier=verifier))
    await relay.expect_claim(await relay.approved(verifier=verifier), "bearer")


@case("relay.approval-required")
async def nothing_else_stands_for_an_approval(relay: LenientOwnerScene) -> None:
    """Not a part of the code, another's denial, or a sign-in or bearer on the start and claim."""
    device, pairing = await relay.device(), await relay.start()
    for near in (pairing.code[:-1], pairing.code[1:], "", "%") if takes_codes(relay) else ():
        await relay.attempt("decide", await relay.login("bob"), user_code=near, approve=True)
    await relay.deny(await relay.start())
    await relay.expect_undecided(pairing)
    await relay.approve(pairing)
    for credential in (relay.alice.signed_in, device.credential):
        relay.beside = credential
        if vouched := await relay.try_start(f"{device.pairing.name} 2"):
            await relay.expect_no_bearer(vouched)
        await relay.expect_no_bearer(pairing, "relay.verifier", code_verifier=pkce.new_verifier())
    relay.beside = NO_CREDENTIAL
    await relay.expect_claim(pairing, "bearer")


@also("approval-right-after-a-denial-is-void", given=False)
@case("relay.denial-final", "relay.says-ended")
async def denied_pairing_stays_denied(relay: OwnerScene, polls_first: bool = True) -> None:
    """No look, start or approval revives it, whether or not the device has heard of the denial."""
    pairing = await relay.start()
    left_open = await relay.visit(pairing)
    await relay.deny(pairing)
    if polls_first:
        await relay.expect_claim(pairing, "ended")
        await relay.deny(pairing)
        await relay.skip(relay.turns_left(pairing) // 2 * pairing.interval_ms)
    else:
        await relay.press(left_open, True)
        await relay.approve(pairing, await relay.login("bob"))
        await relay.decide(pairing.code.lower().replace("-", ""), True)
    await relay.expect_beyond_revival(pairing)
    await relay.device()


@case("relay.expiry")
async def claim_just_before_expiry_succeeds(relay: ShortLivedScene) -> None:
    """Idle, polled or approved long ago, a pairing lives to its last second, as older ones end."""
    await relay.start("An older laptop")
    await relay.skip(10_000)
    idle, polled, early = await relay.start(), await relay.start(), await relay.approved()
    undecided = await relay.start()
    for _ in range(POLLS if relay.clock.virtual else 0):
        if relay.turns_left(polled) > 3:
            await relay.expect_claim(polled, "pending")
    await relay.clock.advance_to(idle.expires_at_ms - 1000 - relay.clock.slack_ms)
    await relay.start("A newer laptop")  # Some relays sweep old pairings when a new one comes.
    await relay.expect_claim(undecided, "pending")
    for pairing in (idle, polled):
        await relay.approve(pairing)
    for pairing in (idle, polled, early):
        await relay.expect_claim(pairing, "bearer")


@case("relay.expiry", "relay.expiry-instant", each={"approved-early": 0.0, "approved-late": 0.6})
async def claim_at_expiry_fails(relay: ShortLivedScene, share: float) -> None:
    """Approved pairings that were polled and looked at are dead once their lifetime has passed."""
    on_time, late = pairings = [await relay.start(), await relay.start()]
    await relay.clock.advance(int(late.started.expires_in * share) * 1000)
    for pairing in pairings:
        await relay.expect_claim(pairing, "pending", "relay.approval-required")
        await relay.review(pairing.code)
        relay.check(await relay.approve(pairing), "a live pairing could not be approved")
    await relay.outlive(on_time, 0)
    if await relay.claim(on_time) == "bearer":
        relay.warn("relay.expiry-instant", "a claim at the instant of expiry got a bearer")
    await relay.outlive(late)
    await relay.expect_claim(late, "ended")


@case("relay.expiry")
async def approval_at_expiry_is_void(relay: ShortLivedScene) -> None:
    """The owner looked in time, but approves too late. That gives no bearer."""
    pairing = await relay.try_start("".join(HOSTILE_NAMES.values())) or await relay.start()
    await relay.review(pairing.code)
    left_open = await relay.visit(pairing)
    await relay.outlive(pairing)
    for page in (*await relay.press(left_open, True), await relay.visit(pairing)):
        relay.check(not page.marked, "an expired device's name became markup", "relay.name-is-text")
    await relay.approve(pairing)
    await relay.expect_claim(pairing, "ended")
    relay.alice = await relay.login("alice")
    await relay.expect_beyond_revival(pairing)
    await relay.device()


@case("relay.expiry")
async def nothing_extends_a_pairing(relay: LenientOwnerScene) -> None:
    """Hasty claims, and looks, starts, claims and approvals in the last second, gain no time."""
    relay.clock.require_virtual()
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
    for later_ms in (0, DAY_MS):
        await relay.skip(later_ms)
        await relay.start()  # Some relays sweep old pairings when a new one comes.
        await relay.expect_let_in(device, "relay.expiry")
    await relay.expect_claim(device.pairing, "ended", "relay.single-bearer")


@case("relay.owner-bound", each={"approves": True, "denies": False})
async def second_owner_changes_nothing(relay: OwnerScene, approve: bool) -> None:
    """Another owner looks first, and decides after the approval and after the claim."""
    pairing, bob = await relay.start(), await relay.login("bob")
    await relay.review(pairing.code, bob)
    left_open = await relay.visit(pairing, bob)
    await relay.approve(pairing)
    await relay.press(left_open, approve)
    await relay.review(pairing.code, bob)
    await relay.visit(pairing, bob)
    await relay.decide(pairing.code, approve, bob)
    await relay.expect_claim(pairing, "bearer")
    await relay.decide(pairing.code, approve, bob)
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
