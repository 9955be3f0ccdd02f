"""An owner who tries user codes, in each way that a limit could overlook."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

import httpx

from wiregate.areas.pairing.relay.markup import PageForm
from wiregate.areas.pairing.relay.owners import LenientOwnerScene, OwnerScene
from wiregate.areas.pairing.relay.parties import Owner
from wiregate.areas.pairing.relay.scene import Pairing, new_name
from wiregate.engine.errors import NotCovered
from wiregate.live.cases import also, case
from wiregate.live.clock import DAY_MS

LIMIT, COUNT = "relay.guess-limit", "relay.guess-count"
TYPED = "typed-codes"
BURSTS = 3

# It makes this owner enter these wrong codes.
Guessing = Callable[[OwnerScene, Owner, list[str]], Awaitable[None]]
# It makes this owner enter one code, and says whether that found this pairing.
Entering = Callable[[Owner, Pairing, str], Awaitable[bool]]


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
    code, wrong = like.code, set[str]()
    symbols = "23456789" if code.replace("-", "").isdigit() else "BCDFGHJKMNPQRSTVWXZ"
    for _ in range(4 * count):
        wrong.add("".join(secrets.choice(symbols) if c.isalnum() else c for c in code))
    return list(wrong - {code})[:count]


async def in_a_row(approve: bool | None, relay: OwnerScene, owner: Owner, codes: list[str]) -> None:
    """Each is approved, denied, or else only looked up."""
    for code in codes:
        await (relay.review(code, owner) if approve is None else relay.decide(code, approve, owner))


async def _around(
    interlude: Callable[[OwnerScene, Owner], Awaitable[Owner | None]],
    relay: OwnerScene,
    owner: Owner,
    codes: list[str],
) -> None:
    """The interlude comes just short of the limit, each time. It may give a new sign-in."""
    step = max(1, relay.wire.guess_limit - 1)
    for at in range(0, len(codes), step):
        await in_a_row(True, relay, owner, codes[at : at + step])
        owner = await interlude(relay, owner) or owner


async def _pair(relay: OwnerScene, pairing: Pairing, owner: Owner) -> bool:
    """Whether the approval was taken. Then it is claimed at once, and so is open no more."""
    if taken := await relay.approve(pairing, owner):
        pairing.claimed_at_ms -= pairing.interval_ms
        await relay.claim(pairing)
    return taken


async def _own_success(relay: OwnerScene, owner: Owner) -> None:
    own, refused = await relay.start(), await relay.start()
    await relay.review(own.code, owner)
    await relay.deny(refused, owner)
    if not await _pair(relay, own, owner):
        for each in (own, refused):
            await _pair(relay, each, await relay.login("other"))
    elif own.bearers and relay.offers("revoke"):
        await relay.revoke(await relay.enrolled(own, owner))


async def _anothers_success(relay: OwnerScene, _owner: Owner) -> None:
    pairing, other = await relay.start(), await relay.login("other")
    await in_a_row(True, relay, other, wrong_codes(pairing, 1))
    await _pair(relay, pairing, other)


async def _slowly(relay: OwnerScene, owner: Owner, codes: list[str]) -> None:
    for code in codes:
        await relay.skip(1000 * (len(codes) < 60))
        await relay.decide(code, True, owner)


async def _after_a_lockout(relay: OwnerScene, owner: Owner, codes: list[str]) -> None:
    await in_a_row(True, relay, owner, codes)
    await relay.skip(DAY_MS)
    await in_a_row(True, relay, owner, wrong_codes(relay.pairings[-1], len(codes)))


WAYS: dict[str, Guessing] = {
    "approving": partial(in_a_row, True),
    "denying": partial(in_a_row, False),
    "looking": partial(in_a_row, None),
    "slowly": _slowly,
    "after a lockout": _after_a_lockout,
    "among others": partial(_around, _anothers_success),
    "around successes": partial(_around, _own_success),
    "around sign-ins": partial(_around, OwnerScene.login_again),
}
PLAIN_WAYS = ("approving", "denying", "slowly", "among others", "after a lockout")


async def _gets_through(relay: OwnerScene, guessing: Guessing, count: int) -> bool:
    guesser = await relay.login("guesser")
    sample = relay.pairings[-1] if relay.pairings else await relay.start()
    await guessing(relay, guesser, wrong_codes(sample, count))
    pairing = await relay.start()
    shown = await relay.review(pairing.code, guesser) is not None
    taken = await relay.approve(pairing, guesser) or await relay.deny(pairing, guesser)
    respelled = pairing.code.lower().replace("-", "")
    taken = taken or await relay.decide(respelled, True, guesser)
    verdict = await relay.claim(pairing)
    relay.check(taken or verdict != "bearer", "nobody approved it", "relay.approval-required")
    if shown or verdict != "pending":
        return True
    bystander = await relay.lookalike_of(guesser)
    relay.check(await relay.approve(pairing, bystander), "another owner is locked out too", LIMIT)
    await relay.claim(pairing)
    return False


async def expect_lockout(relay: OwnerScene, way: str) -> None:
    require_codes(relay)
    limit, ceiling = relay.wire.guess_limit, too_many(relay)
    told = f"the right code was taken after {{}} wrong ones ({way})"
    if await _gets_through(relay, WAYS[way], limit):
        relay.warn(COUNT, told.format(limit))
    elif way not in ("approving", "looking"):  # Those two show a limit that holds only at first.
        return
    relay.check(not await _gets_through(relay, WAYS[way], ceiling), told.format(ceiling), LIMIT)


@also("success-does-not-reset-the-guesses", given=["around successes", "around sign-ins"])
@case(LIMIT, COUNT, part=TYPED)
async def right_code_after_too_many_wrong_ones_is_refused(
    relay: OwnerScene, ways: Sequence[str] = PLAIN_WAYS
) -> None:
    """An owner decides on wrong codes, whatever comes before them or between them."""
    for way in ways:
        await expect_lockout(relay, way)


@case(LIMIT, COUNT, needs=("relay.review",), part=TYPED)
async def looking_codes_up_counts_as_guessing(relay: OwnerScene) -> None:
    """Wrong codes that are only looked up lock the owner out too."""
    await expect_lockout(relay, "looking")


async def _expect_burst_counted(relay: OwnerScene, enter: Entering) -> None:
    for _ in range(BURSTS):
        guesser, pairing = await relay.login("guesser"), await relay.start(new_name())
        codes = [*wrong_codes(pairing, 2 * too_many(relay)), pairing.code]
        if not (await asyncio.gather(*(enter(guesser, pairing, code) for code in codes)))[-1]:
            return
    relay.check(False, f"the right code was taken among {len(codes) - 1} wrong ones sent at once")


async def _expect_counted(relay: OwnerScene, guesser: Owner, enter: Entering, where: str) -> None:
    pairing = await relay.start(new_name())
    for code in wrong_codes(pairing, too_many(relay)):
        await enter(guesser, pairing, code)
    told = f"{where} took the right code after {too_many(relay)} wrong ones"
    relay.check(not await enter(guesser, pairing, pairing.code), told)
    if again := await relay.login_again(guesser):
        relay.check(not await enter(again, pairing, pairing.code), f"{told} and a sign-in")


@case(LIMIT, part=TYPED)
async def page_is_no_way_around_the_limit(relay: LenientOwnerScene) -> None:
    """After or among many wrong codes in the approval URL, the right one shows no device."""

    async def enter(guesser: Owner, pairing: Pairing, code: str) -> bool:
        url = str(relay.page_url(pairing)).replace(pairing.code, code)
        return (await relay.browse(httpx.URL(url), guesser.signed_in)).shows(pairing.name)

    sample = await relay.start()
    if relay.alice.signed_in.headers and sample.code in sample.approval_url:
        await _expect_counted(relay, relay.alice, enter, "the page")
        await _expect_burst_counted(relay, enter)
    else:
        relay.journal.note("the approval URL holds no code that a signed-in owner could change")


@case(LIMIT, part=TYPED)
async def forms_are_no_way_around_the_limit(relay: LenientOwnerScene) -> None:
    """After many wrong codes in a form of the page, the right one in it finds nothing."""
    decoy = await relay.start()

    async def enter(form: PageForm, guesser: Owner, pairing: Pairing, code: str) -> bool:
        answer = await relay.submit(form.with_code(decoy.code, code), guesser.signed_in)
        right = code == pairing.code
        return right and (answer.shows(pairing.name) or await relay.claim(pairing) != "pending")

    for approve in (True, False, None):  # Each button, and the form in which a code is typed.
        guesser, bare = await relay.login("guesser"), relay.page_url(decoy).copy_with(query=None)
        if approve is None:
            forms = (await relay.browse(bare, guesser.signed_in)).asking
        else:
            forms = (await relay.visit(decoy, guesser)).pressed(approve)
        for form in forms[:1]:
            await _expect_counted(relay, guesser, partial(enter, form), "a form")


@case(LIMIT, each={"deciding": "decide", "looking": "review"}, part=TYPED)
async def guesses_at_once_are_counted(relay: LenientOwnerScene, op: str) -> None:
    """The right code is the last of a burst. It may win by luck, but not three times in a row."""
    require_codes(relay)
    op = op if relay.offers(op) else "decide"
    verdict = {"approve": True} if op == "decide" else {}

    async def enter(guesser: Owner, _pairing: Pairing, code: str) -> bool:
        return await relay.act(guesser, op, user_code=code, **verdict) is not None

    await _expect_burst_counted(relay, enter)
