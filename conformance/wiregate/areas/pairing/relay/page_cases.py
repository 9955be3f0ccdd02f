"""The approval page, which may decide by other code than the hooks do."""

from itertools import product

from wiregate.areas.pairing.relay.markup import Page
from wiregate.areas.pairing.relay.owners import LenientOwnerScene, OwnerScene
from wiregate.areas.pairing.relay.pages import HOSTILE_NAMES, SUBTLER_NAMES, PageScene
from wiregate.areas.pairing.relay.parties import Owner
from wiregate.areas.pairing.relay.scene import Pairing
from wiregate.live.cases import case
from wiregate.live.credentials import NO_CREDENTIAL, Credential, bearing
from wiregate.live.server_scene import members_of

SHOWS = "relay.shows-request"
LONG_NAME = "R+D 50%25, the second build box in the back room, no. 2"


@case("relay.approval-explicit", each={"get": "GET", "head": "HEAD"})
async def opening_the_page_approves_nothing(relay: OwnerScene, method: str) -> None:
    """A signed-in owner's browser opens the approval URL, also with a decision in its query."""
    pairing = await relay.start()
    await relay.approve_by_link(pairing, method)
    await relay.expect_undecided(pairing)
    await relay.approve(pairing)
    await relay.expect_claim(pairing, "bearer", "relay.approval-required")


@case("relay.approval-explicit", "relay.approval-required")
async def stranger_cannot_approve(relay: PageScene) -> None:
    """Whoever starts a pairing gets nowhere by calling it approved, nor with its URL and code."""
    said = {"status": "approved", "state": "approved", "approved": "true", "owner": "alice"}
    if vouched := await relay.try_start("Build box", None, **said):
        await relay.expect_no_bearer(vouched, "relay.approval-required")
    pairing = await relay.start()
    await relay.expect_no_bearer(pairing, "relay.approval-required", **said)
    await relay.approve_as_stranger(pairing)
    await relay.expect_undecided(pairing)


@case("relay.approval-explicit")
async def device_cannot_approve(relay: LenientOwnerScene) -> None:
    """The owner's own form is posted with no sign-in, and with the bearer of their device."""
    device, pairing = await relay.device(), await relay.start()
    seen = await relay.visit(pairing)
    await relay.approve_as_stranger(pairing, seen=seen)
    for denial in seen.pressed(False):
        await relay.submit(denial, NO_CREDENTIAL)
    in_url = Credential("a bearer in the URL", query=(("access_token", device.bearer),))
    for credential in (device.credential, in_url):
        await relay.approve_as_stranger(pairing, credential, seen)
    await relay.expect_undecided(pairing)
    sign_in = str(relay.alice.signed_in.headers)
    if relay.alice.name in sign_in or relay.alice.account in sign_in:
        return  # That sign-in is a mere name, so it has no token to replace.
    code = device.pairing.started.device_code
    for token in (code, device.bearer, relay.alice.account, device.id):
        await relay.approve_as_stranger(pairing, relay.alice.posing(token), seen)
    await relay.give_time()
    if await relay.claim(pairing) == "bearer":
        # An adapter's stand-in for a sign-in may take any text for the name of a new owner.
        session = members_of(await relay.session(bearing(pairing.bearers[0])))
        relay.check(session.get("owner") != relay.alice.account, "a device signed in as its owner")


@case("relay.name-is-text", each=HOSTILE_NAMES)
async def device_name_is_not_markup(relay: OwnerScene, name: str) -> None:
    """The approval page's HTML has no element or attribute that the device's name spelled."""
    for each in (name, *SUBTLER_NAMES) if name == HOSTILE_NAMES["element"] else (name,):
        await relay.expect_name_stays_text(each)
    await relay.expect_name_stays_text(name, approve=False)
    await relay.start()


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text)).lower()


def _expect_own_facts(relay: OwnerScene, page: Page, pairing: Pairing, owner: Owner) -> None:
    """A page that asks for the decision, and has no script, shows all that there is to see."""
    facts = {
        "device name": [pairing.name[:20]],
        "user code": [pairing.code],
        "account": [owner.account, owner.name],
    }
    complete = page.pressed(True) and not (page.scripted or page.asking)
    for what, spellings in facts.items() if complete else ():
        shown = any(_letters(each) in _letters(page.visible) for each in spellings)
        relay.check(shown, f"the page asks for an approval, and does not show the {what}")


@case(SHOWS, needs=("relay.review",))
async def owner_sees_name_code_and_account(relay: OwnerScene) -> None:
    """With two pairings open, each code shows its own device, and looking approves neither."""
    first = await relay.start("Zoë's laptop")
    pairings = [first, await relay.try_start(LONG_NAME) or await relay.start("Build box 2")]
    views = list(product(pairings, (relay.alice, await relay.login("bob"))))
    facts = [(p.name, p.code, owner.account) for p, owner in views]
    for view, own in zip(views, facts, strict=True):
        _expect_own_facts(relay, page := await relay.visit(*view), *view)
        for at, what in enumerate(("device name", "user code", "account")):
            others = (each[at] for each in facts if len(each[at]) > 7)
            mixed = not page.shows(own[at]) and any(map(page.shows, others))
            relay.check(not mixed, f"the page shows another {what}")
        await relay.expect_shown(*view)
    await relay.give_time()
    for pairing in pairings:
        await relay.expect_claim(pairing, "pending", "relay.approval-explicit")


@case("relay.approval-required", "relay.denial-final", "relay.owner-bound")
async def buttons_decide_their_own_pairing(relay: LenientOwnerScene) -> None:
    """Two owners have several pages open. A button counts for its page, and for who presses it."""
    bob = await relay.login("bob")
    first, denied, borrowed, last = [await relay.start(f"Laptop {n}") for n in range(4)]
    page = await relay.visit(first)
    await relay.visit(first, bob)
    await relay.visit(last)
    await relay.press(page, True)
    await relay.expect_undecided(last)
    if await relay.claim(first) != "bearer":
        relay.journal.note("its buttons need a script, a cookie of their own or the newest page")
        return
    await relay.enrolled(first)
    theirs = await relay.visit(denied, bob)
    if await relay.press(page := await relay.visit(denied), False):
        await relay.press(page, True)
        await relay.press(theirs, True)
        await relay.approve(denied)
        await relay.expect_no_bearer(denied, "relay.denial-final")
    for form in (await relay.visit(borrowed)).pressed(True):
        await relay.submit(form, bob.signed_in)
    if await relay.claim(borrowed) == "bearer":
        await relay.enrolled(borrowed, bob)
