"""An owner who tries user codes, in each way that a limit could overlook."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress

import httpx

from wiregate.areas.pairing.relay.owners import LenientOwnerScene, Owner, OwnerScene
from wiregate.areas.pairing.relay.scene import Pairing
from wiregate.engine.errors import NotCovered
from wiregate.live.cases import case

LIMIT, COUNT = "relay.guess-limit", "relay.guess-count"
TYPED = "typed-codes"
BURSTS = 3
DAY_MS = 86_400_000

# It makes this owner enter these wrong codes.
Guessing = Callable[[OwnerScene, Owner, list[str]], Awaitable[None]]


class _OneSignIn(Exception):
    """The adapter cannot sign one owner in twice."""


def takes_codes(relay: OwnerScene) -> bool:
    by_id = relay.routed("decide") and not relay.carries("decide", "user_code")
    return relay.has(TYPED) and not by_id


def require_codes(relay: OwnerScene) -> None:
    if not takes_codes(relay):
        raise NotCovered("the binding's route for a decision takes no user code")


def too_many(relay: OwnerScene) -> int:
    return max(30, 2 * relay.wire.guess_limit)


def wrong_codes(like: Pairing, count: int) -> list[str]:
    """They have the shape of a real one."""
    code, wrong = like.started.user_code, set[str]()
    symbols = "23456789" if code.replace("-", "").isdigit() else "BCDFGHJKMNPQRSTVWXZ"
    for _ in range(4 * count):
        wrong.add("".join(secrets.choice(symbols) if c.isalnum() else c for c in code))
    return list(wrong - {code})[:count]


async def approving(relay: OwnerScene, owner: Owner, codes: list[str]) -> None:
    for code in codes:
        await relay.decide(code, True, owner)


async def denying(relay: OwnerScene, owner: Owner, codes: list[str]) -> None:
    for code in codes:
        await relay.decide(code, False, owner)


async def looking(relay: OwnerScene, owner: Owner, codes: list[str]) -> None:
    for code in codes:
        await relay.review(code, owner)


async def around_successes(relay: OwnerScene, owner: Owner, codes: list[str]) -> None:
    step = max(1, relay.wire.guess_limit - 1)
    for at in range(0, len(codes), step):
        if at:
            own, refused = await relay.start(), await relay.start()
            await relay.review(own.started.user_code, owner)
            await relay.deny(refused, owner)
            if await relay.approve(own, owner):
                own.claimed_at_ms -= own.interval_ms  # A first claim need not wait.
                if await relay.claim(own) == "bearer" and relay.offers("revoke"):
                    await relay.revoke(await relay.enrolled(own, owner))
        await approving(relay, owner, codes[at : at + step])


async def around_sign_ins(relay: OwnerScene, owner: Owner, codes: list[str]) -> None:
    step = max(1, relay.wire.guess_limit - 1)
    for at in range(0, len(codes), step):
        await approving(relay, owner, codes[at : at + step])
        if (again := await relay.login_again(owner)) is None:
            raise _OneSignIn
        owner = again


async def slowly(relay: OwnerScene, owner: Owner, codes: list[str]) -> None:
    for code in codes:
        await relay.clock.advance(relay.clock.lifetime(1000, 0) * (len(codes) < 60))
        await relay.decide(code, True, owner)


async def again_after_a_lockout(relay: OwnerScene, owner: Owner, codes: list[str]) -> None:
    await approving(relay, owner, codes)
    await relay.clock.advance(relay.clock.lifetime(DAY_MS, 0))
    await approving(relay, owner, wrong_codes(await relay.start(), len(codes)))


async def _gets_through(relay: OwnerScene, guessing: Guessing, count: int) -> bool:
    guesser = await relay.login("guesser")
    await guessing(relay, guesser, wrong_codes(await relay.start(), count))
    pairing = await relay.start()
    shown = await relay.review(pairing.started.user_code, guesser) is not None
    taken = await relay.approve(pairing, guesser) or await relay.deny(pairing, guesser)
    respelled = pairing.started.user_code.lower().replace("-", "")
    taken = taken or await relay.decide(respelled, True, guesser)
    verdict = await relay.claim(pairing)
    relay.check(taken or verdict != "bearer", "nobody approved it", "relay.approval-required")
    if shown or verdict != "pending":
        return True
    if not await relay.approve(pairing, await relay.login("bystander")):
        await relay.approved(await relay.login("bystander"))  # Another's lockout is not theirs.
    return False


async def expect_lockout(relay: OwnerScene, guessing: Guessing) -> None:
    require_codes(relay)
    limit, ceiling = relay.wire.guess_limit, too_many(relay)
    told = f"the right code was taken after {{}} wrong ones ({guessing.__name__.replace('_', ' ')})"
    if await _gets_through(relay, guessing, limit):
        relay.warn(COUNT, told.format(limit))
        relay.check(not await _gets_through(relay, guessing, ceiling), told.format(ceiling), LIMIT)


@case(LIMIT, COUNT, part=TYPED)
async def right_code_after_too_many_wrong_ones_is_refused(relay: OwnerScene) -> None:
    """An owner approves or denies wrong codes, fast or slowly, also after an earlier lockout."""
    for guessing in (approving, denying, slowly, again_after_a_lockout):
        await expect_lockout(relay, guessing)


@case(LIMIT, COUNT, part=TYPED)
async def success_does_not_reset_the_guesses(relay: OwnerScene) -> None:
    """Between guesses, the guesser pairs and revokes devices of their own, or signs in again."""
    await expect_lockout(relay, around_successes)
    with suppress(_OneSignIn):
        if relay.routed("login") or relay.alice.name not in relay.alice.account:
            await expect_lockout(relay, around_sign_ins)
        elif await _gets_through(relay, around_sign_ins, too_many(relay)):
            # An account that is named after its owner may have been made anew by the adapter.
            relay.warn(COUNT, "signing in again resets the count of wrong codes")


@case(LIMIT, COUNT, needs=("relay.review",), part=TYPED)
async def looking_codes_up_counts_as_guessing(relay: OwnerScene) -> None:
    """Wrong codes that are only looked up lock the owner out too."""
    await expect_lockout(relay, looking)


@case(LIMIT, part=TYPED)
async def page_is_no_way_around_the_limit(relay: LenientOwnerScene) -> None:
    """After many wrong codes in the approval URL, the right one no longer shows its device."""
    pairing = await relay.start(name := f"Laptop{secrets.token_hex(4)}")
    url, code = str(relay.page_url(pairing)), pairing.started.user_code
    codes = wrong_codes(pairing, too_many(relay))
    if not (relay.alice.signed_in.headers and code in url):
        relay.journal.note("the approval URL holds no code that a signed-in owner could change")
        return
    for wrong in codes:
        await relay.browse(httpx.URL(url.replace(code, wrong)), relay.alice.signed_in)
    shown = name in (await relay.visit(pairing)).text
    relay.check(not shown, f"the page shows the device after {len(codes)} wrong codes")


@case(LIMIT, part=TYPED)
async def forms_are_no_way_around_the_limit(relay: LenientOwnerScene) -> None:
    """After many wrong codes in a form of the page, the right one in it finds nothing."""
    decoy = await relay.start()
    code, bare = decoy.started.user_code, relay.page_url(decoy).copy_with(query=None)
    for url in (relay.page_url(decoy), bare):
        guesser = (await relay.login("guesser")).signed_in
        page = await relay.browse(url, guesser)
        typed = [form for form in page.forms if len(form.blanks) == 1]
        for form in (page.pressed(True) or typed)[:1]:
            pairing = await relay.start(name := f"Laptop{secrets.token_hex(4)}")
            for each in (*wrong_codes(pairing, too_many(relay)), pairing.started.user_code):
                answer = await relay.submit(form.with_code(code, each), guesser)
            found = answer.shows(name) or await relay.claim(pairing) == "bearer"
            relay.check(not found, f"a form took the right code after {too_many(relay)} wrong ones")


@case(LIMIT, each={"deciding": "decide", "looking": "review"}, part=TYPED)
async def guesses_at_once_are_counted(relay: LenientOwnerScene, op: str) -> None:
    """The right code is the last of a burst. It may win by luck, but not three times in a row."""
    require_codes(relay)
    op = op if relay.offers(op) else "decide"
    verdict = {"approve": True} if op == "decide" else {}
    for _ in range(BURSTS):
        guesser, pairing = await relay.login("guesser"), await relay.start()
        codes = [*wrong_codes(pairing, 2 * too_many(relay)), pairing.started.user_code]
        burst = (relay.act(guesser, op, user_code=code, **verdict) for code in codes)
        if (await asyncio.gather(*burst))[-1] is None:
            return
    relay.check(False, f"the right code was taken among {len(codes) - 1} wrong ones sent at once")
