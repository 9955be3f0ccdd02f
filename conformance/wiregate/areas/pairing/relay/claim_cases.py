"""From an approval to one bearer."""

from collections.abc import Callable
from contextlib import suppress

from wiregate.areas.pairing.relay import approval_cases
from wiregate.areas.pairing.relay.forgeries import FLAWED_CLAIMS, FORGED_CLAIMS, near_challenges
from wiregate.areas.pairing.relay.freshness import follows_from, readings
from wiregate.areas.pairing.relay.owners import LenientOwnerScene, OwnerScene
from wiregate.areas.pairing.relay.pasts import varied_on_a_used_relay
from wiregate.areas.pairing.relay.scene import PRIVATE, Pairing
from wiregate.areas.pairing.routes import CLAIM
from wiregate.engine.errors import NotCovered
from wiregate.live.cases import also, case
from wiregate.live.credentials import Credential
from wiregate_ref import pkce

RFC_7636_VERIFIER = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk"


@also("right-verifier-is-not-remembered", given=(FORGED_CLAIMS["another-verifier"], True))
@case("relay.verifier", "relay.wrong-claim-harmless", each=FORGED_CLAIMS)
async def forged_claim_gets_nothing(
    relay: OwnerScene, forge: Callable[[Pairing], dict[str, str | None]], polled: bool = False
) -> None:
    """A claim with one thing wrong gets no bearer, and the true claim after it does."""
    pairing = await relay.start()
    if polled:  # A true claim vouches for no later one.
        await relay.expect_claim(pairing, "pending", "relay.approval-required")
    await relay.approve(pairing)
    await relay.expect_no_bearer(pairing, **forge(pairing))
    await relay.expect_claim(pairing, "bearer", "relay.wrong-claim-harmless")


@case("relay.verifier")
async def verifier_of_another_pairing_gets_nothing(relay: OwnerScene) -> None:
    """Two approved pairings of one owner do not open each other."""
    first, second = await relay.approved(), await relay.approved()
    await relay.expect_no_bearer(first, code_verifier=second.verifier)
    await relay.expect_no_bearer(second, code_verifier=first.verifier)
    await relay.expect_claim(first, "bearer", "relay.wrong-claim-harmless")


@case("relay.verifier")
async def all_of_the_challenge_is_compared(relay: LenientOwnerScene) -> None:
    """A verifier whose hash is nearly the challenge gets nothing. The start may be refused."""
    verifier = pkce.new_verifier()
    for challenge in near_challenges(pkce.challenge_of(verifier)):
        if pairing := await relay.try_start(verifier=verifier, code_challenge=challenge):
            await relay.approve(pairing)
            await relay.expect_no_bearer(pairing)
    pairing = await relay.approved()
    for flaw in FLAWED_CLAIMS:  # None of them is a way around the comparison.
        with suppress(NotCovered):  # A wire may have no such member to get wrong.
            await relay.post(CLAIM, relay.claim_of(pairing, **flaw, code_verifier=verifier))
    await relay.device()


@case("relay.verifier", each={"rfc-7636": RFC_7636_VERIFIER, "longest": "aZ09-._~" * 16})
async def every_legal_verifier_works(relay: OwnerScene, verifier: str) -> None:
    """Verifiers may have 43 to 128 characters, with each of `-._~`, in a form as fetch sends it."""
    if not relay.stated.model_fields_set:
        kind = "application/x-www-form-urlencoded;charset=UTF-8"
        relay.beside = Credential("a charset", (("content-type", kind),))
    await relay.expect_claim(await relay.approved(verifier=verifier), "bearer")


@case("relay.wrong-claim-harmless")
async def many_wrong_claims_do_not_void_it(relay: OwnerScene) -> None:
    """As many wrong verifiers as fit, before the approval and after it, leave the pairing whole."""
    pairing = await relay.start()
    await relay.claim_wrongly(pairing, min(6, relay.turns_left(pairing) // 3))
    await relay.approve(pairing)
    await relay.claim_wrongly(pairing, min(20, relay.turns_left(pairing) - 2))
    await relay.expect_claim(pairing, "bearer")


@also("lost-reply-gives-no-second-bearer", given=False)
@case("relay.single-bearer")
async def second_claim_gets_nothing(relay: OwnerScene, bearer_is_used: bool = True) -> None:
    """The same claim, sent again at once and later, is told that the pairing has ended."""
    pairing = await relay.approved()
    await relay.expect_claim(pairing, "bearer", "relay.approval-required")
    if bearer_is_used:
        await relay.enrolled(pairing)
    await relay.expect_claim(pairing, "ended")
    await relay.skip(pairing.started.expires_in // 2 * 1000)
    await relay.expect_claim(pairing, "ended")
    code = pairing.started.device_code
    for respelled in (f"{code} ", code.upper(), f"{code}="):
        await relay.expect_no_bearer(pairing, device_code=respelled)


@case("relay.single-bearer")
async def twenty_claims_at_once_give_one_bearer(relay: OwnerScene) -> None:
    """The last bytes of 20 claims arrive together, twice over."""
    for _ in range(2):
        pairing = await relay.approved()
        await relay.claim_at_once(*[(pairing, {})] * 20)
        relay.equal(len(pairing.bearers), 1, "number of bearers")


@case("relay.single-bearer", each={"same-owner": "alice", "another-owner": "bob"})
async def late_second_approval_gives_no_second_bearer(relay: OwnerScene, who: str) -> None:
    """Approve, claim, approve again from a page that was left open, and claim again."""
    pairing, late = await relay.start(), relay.alice if who == "alice" else await relay.login(who)
    left_open = await relay.visit(pairing, late)
    await relay.approve(pairing)
    await relay.expect_claim(pairing, "bearer", "relay.approval-required")
    await relay.enrolled(pairing)
    await relay.press(left_open, True)
    await relay.approve(pairing, late)
    await relay.expect_claim(pairing, "ended")
    if who != "alice":
        await relay.expect_beyond_revival(pairing)


@case("relay.no-store")
async def bearer_is_not_cacheable(relay: OwnerScene) -> None:
    """The reply to the successful claim forbids caching."""
    await relay.device()  # The scene looks at every reply that holds a bearer.


@case("relay.fresh-codes")
async def each_pairing_gets_its_own_bearer(relay: OwnerScene) -> None:
    """Two devices get different ids, and codes and bearers that follow from nothing known."""
    first, second = await relay.device(), await relay.device()
    relay.check(first.id != second.id, "two devices have one id")
    pairing, started = second.pairing, second.pairing.started
    public = [pairing.name, pairing.challenge, started.user_code, first.pairing.started.device_code]
    relay.check(not follows_from(started.device_code, public), "the device code can be foreseen")
    private = [started.device_code, pairing.verifier]
    known = [*public, *private, first.bearer, second.id, relay.alice.account]
    relay.check(not follows_from(second.bearer, known), "the bearer follows from what was known")
    if any(each in reading for each in private for reading in readings(second.bearer)):
        relay.warn(PRIVATE, "the bearer holds its pairing's device code or verifier")


varied = varied_on_a_used_relay(
    approval_cases.claim_before_approval_is_pending,
    approval_cases.approval_covers_one_pairing,
    approval_cases.denied_pairing_stays_denied,
    approval_cases.second_owner_changes_nothing,
    verifier_of_another_pairing_gets_nothing,
    second_claim_gets_nothing,
)
