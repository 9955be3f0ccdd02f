"""Two requests that touch one pairing or one device, at once and in either order."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any

from wiregate.areas.pairing.relay.owners import LenientOwnerScene, OwnerScene
from wiregate.areas.pairing.relay.parties import Owner
from wiregate.areas.pairing.relay.scene import Pairing
from wiregate.live.cases import case
from wiregate.live.dialer import Unreachable
from wiregate_ref import pkce

ORDERS = {"in-order": 1, "reversed": -1}
UPGRADES, STAGGER_SECONDS = 4, 0.001


async def together(order: int, *steps: Awaitable[Any]) -> list[Any]:
    return (await asyncio.gather(*steps[::order]))[::order]


async def beside(
    relay: OwnerScene,
    order: int,
    request: Callable[..., Coroutine[Any, Any, Any]],
    step: Awaitable[bool],
) -> bool:
    """A request ends just before an owner's step or just after it. Gives the step's result."""
    cue = asyncio.Event()
    asking = relay.background(request(cue=cue))
    await relay.session()  # By its answer, the relay has all of the request but its last byte.

    async def late(work: Awaitable[Any]) -> Any:
        await asyncio.sleep(STAGGER_SECONDS)
        return await work

    async def finish() -> None:
        cue.set()
        await asking

    steps = (late(step), finish()) if order > 0 else (step, late(finish()))
    return bool((await asyncio.gather(*steps))[0])


@case("relay.approval-required", "relay.denial-final", "relay.single-bearer", each=ORDERS)
async def decision_beside_a_claim(relay: LenientOwnerScene, order: int) -> None:
    """A claim that is under way neither undoes a decision, nor is undone by one."""
    pending, refused, approved = await relay.start(), await relay.start(), await relay.approved()
    regretted = await relay.approved(bob := await relay.login("bob"))
    await relay.await_turn(regretted)
    for pairing in (pending, refused, approved):
        decide = relay.deny if pairing is refused else relay.approve
        await beside(relay, order, partial(relay.claim_at_once, (pairing, {})), decide(pairing))
    claim = partial(relay.claim_at_once, (regretted, {}))
    if await beside(relay, order, claim, relay.deny(regretted, bob)) and regretted.bearers:
        # That is fair of a relay that also says yes to a denial after the claim, or ignores one.
        fair = await relay.deny((await relay.device(bob)).pairing, bob)
        await relay.deny(control := await relay.approved(bob), bob)
        fair = fair or await relay.claim(control) == "bearer"
        relay.check(fair, "it took the denial, and gave a bearer", "relay.denial-final")
    for pairing, rule in ((pending, None), (approved, "relay.single-bearer")):
        await relay.expect_claim(pairing, "ended" if pairing.bearers else "bearer", rule)
    await relay.approve(refused)
    await relay.expect_claim(refused, "ended", "relay.denial-final")


# It gets an owner ready to decide. Awaiting what it gives decides, and says whether that was taken.
Deciding = Callable[[OwnerScene, Pairing, Owner, bool], Awaitable[Awaitable[bool]]]


async def _by_hook(relay: OwnerScene, pairing: Pairing, owner: Owner, yes: bool) -> Awaitable[bool]:
    return (relay.approve if yes else relay.deny)(pairing, owner)


async def _by_form(relay: OwnerScene, pairing: Pairing, owner: Owner, yes: bool) -> Awaitable[bool]:
    page = await relay.visit(pairing, owner)

    async def press() -> bool:
        pairing.in_doubt |= not yes
        return any(not answer.refuses for answer in await relay.press(page, yes))

    return press()


WAYS = {name: (order, _by_hook) for name, order in ORDERS.items()}
WAYS |= {f"{name}-by-form": (order, _by_form) for name, order in ORDERS.items()}


@case("relay.owner-bound", "relay.denial-final", each=WAYS)
async def two_decisions(relay: LenientOwnerScene, order: int, ready: Deciding) -> None:
    """Two owners approve at once. A denial beside or after an approval holds, if it is taken."""
    alice, bob, carol, dave = relay.alice, *[await relay.login("other") for _ in range(3)]
    plain = await relay.start()
    first, second = await ready(relay, plain, alice, True), await ready(relay, plain, bob, True)
    too_late = await ready(relay, plain, alice, False)
    taken, taken_again, paid = await first, await second, await relay.claim(plain) == "bearer"
    # A relay that says yes to a decision which it ignores cannot be judged by its answers.
    candid = not ((await too_late and ready is _by_form) or taken_again)
    if ready is _by_form and not (taken and paid):
        return  # Its buttons need a script, a cookie of their own or the newest page.
    shared = await relay.start()
    steps = [await ready(relay, shared, owner, True) for owner in (alice, bob)]
    by_alice, by_bob = await together(order, *steps)
    relay.check(not (candid and by_alice and by_bob), "it took both owners' approvals")
    await relay.expect_claim(shared, "bearer", "relay.approval-required")
    if by_alice != by_bob:
        await relay.enrolled(shared, bob if by_bob else alice)
    for denier in (bob, carol):
        disputed = await relay.start()
        steps = [
            await ready(relay, disputed, carol, True),
            await ready(relay, disputed, denier, False),
        ]
        if (await together(order, *steps))[1] and candid:
            await relay.expect_no_bearer(disputed, "relay.denial-final")
    regretted = await relay.start()
    denial = await ready(relay, regretted, dave, False)
    await relay.approve(regretted, dave)
    if await denial and candid:
        await relay.approve(regretted, dave)
        await relay.expect_no_bearer(regretted, "relay.denial-final")


@case("relay.verifier", "relay.owner-bound", "relay.wrong-claim-harmless", each=ORDERS)
async def different_claims(relay: LenientOwnerScene, order: int) -> None:
    """A forged claim beside the true one, and two owners' claims beside an unapproved one."""
    bob = await relay.login("bob")
    ours, theirs, pending = await relay.approved(), await relay.approved(bob), await relay.start()
    forged = {"code_verifier": pkce.new_verifier()}
    await relay.claim_at_once(*[(ours, forged), (ours, {}), (theirs, {}), (pending, {})][::order])
    relay.check(not pending.bearers, "an unapproved claim got a bearer", "relay.approval-required")
    for pairing, owner in ((ours, relay.alice), (theirs, bob)):
        if not pairing.bearers:  # It may have been told to slow down.
            await relay.expect_claim(pairing, "bearer", "relay.wrong-claim-harmless")
        if pairing is theirs:  # The other's bearer may have been revoked for the second claim.
            await relay.enrolled(pairing, owner)


@case("relay.revocation-closes", "relay.revocation", each=ORDERS)
async def revocation_beside_an_upgrade(relay: LenientOwnerScene, order: int) -> None:
    """A socket that was opening is closed, and a session request brings nothing back."""
    device = await relay.device()
    opened = [await relay.control(device.credential)] if order < 0 else []
    cues = [asyncio.Event() for _ in range(UPGRADES)]

    async def upgrade(cue: asyncio.Event) -> None:
        with suppress(Unreachable):  # A fair end for a socket that is opening.
            opened.append(await relay.control(device.credential, cue))

    async def send_upgrades() -> None:
        for cue in cues:
            cue.set()
            await asyncio.sleep(STAGGER_SECONDS)

    upgrades = [relay.background(upgrade(cue)) for cue in cues]
    await relay.session()  # By its answer, the relay has taken those connections.
    last = cues.pop()
    if order < 0:  # Each has got to another point of its way when the revocation comes.
        await send_upgrades()
    last.set()
    await together(1, relay.revoke(device), relay.session(device.credential), send_upgrades())
    await asyncio.gather(*upgrades)
    await relay.expect_revoked(device, *opened)


@case("relay.revocation", each=ORDERS)
async def revocation_beside_a_write(relay: LenientOwnerScene, order: int) -> None:
    """Neither a session request, a new device nor another revocation undoes a revocation."""
    used, first, second, third = [await relay.device() for _ in range(4)]
    await beside(relay, order, partial(relay.session, used.credential), relay.revoke(used))
    await relay.await_turn(new := await relay.approved())
    await beside(relay, order, partial(relay.claim_at_once, (new, {})), relay.revoke(first))
    relay.check(new.bearers, "an approved claim got no bearer", "relay.approval-required")
    await relay.enrolled(new)
    await together(order, relay.revoke(second), relay.revoke(third))
