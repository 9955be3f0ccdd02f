"""A selection that changes, and whose leases that ends."""

from copy import deepcopy

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.client_scene import Chat, ops
from wiregate.areas.ahp.mocha import denials
from wiregate.areas.ahp.mocha.catalogue import remove
from wiregate.areas.ahp.mocha.denials import REVOCATIONS, Revocation
from wiregate.areas.ahp.mocha.scene import LeaseScene
from wiregate.live.cases import case
from wiregate.live.scene import blaming

RECHECK, REVOKED = "ahp-mocha.rechecked", "ahp-mocha.revoked-lease"


@case(RECHECK, each=REVOCATIONS)
async def revoked_during_the_check(ahp: LeaseScene, revocation: Revocation) -> None:
    """A selection that changes while the inspector works is noticed before anything is sent."""
    await ahp.prepare(ahp.chat)
    await ahp.hold_inspector(ahp.chat.uri)
    _, subscribing = ahp.start_subscribe(ahp.chat.target)
    await ahp.client.event("inspecting", channel=ahp.chat.uri)
    await denials.revoke(ahp, revocation)
    await ahp.lift_hold(ahp.chat.uri)
    reply = await subscribing
    await ahp.settle()
    ahp.equal(ahp.subscribes(), [], "subscriptions after the selection changed")
    ahp.check(reply.ok is None, "the lease was granted")


@case(RECHECK, each={"session": False, "chat": True})
async def revoked_while_the_host_answers(ahp: LeaseScene, on_chat: bool) -> None:
    """After a change in flight, no further subscribe is sent and no state is returned."""
    await ahp.prepare(ahp.chat)
    ahp.hold_subscribe(ahp.chat.uri if on_chat else ahp.chat.session)
    _, subscribing = ahp.start_subscribe(ahp.chat.target)
    held = await ahp.host.take("subscribe")
    await denials.revoke(ahp, ("revised", True))
    await ahp.settle()
    before = ahp.subscribes()
    ahp.host.serve(held)
    ahp.check((await subscribing).ok is None, "the lease was granted")
    await ahp.settle()
    ahp.equal(ahp.subscribes(), before, "subscriptions after the selection changed")


@case(RECHECK, "ahp-mocha.advertised")
async def session_vanishes_during_the_check(ahp: LeaseScene) -> None:
    """A session that is removed while the inspector works is not subscribed to."""
    await ahp.prepare(ahp.chat)
    await ahp.hold_inspector(ahp.chat.uri)
    _, subscribing = ahp.start_subscribe(ahp.chat.target)
    await ahp.client.event("inspecting", channel=ahp.chat.uri)
    remove(ahp.host, ahp.chat.session)
    await ahp.expect_listed(ahp.host)
    await ahp.lift_hold(ahp.chat.uri)
    reply = await subscribing
    await ahp.settle()
    ahp.check(reply.ok is None and not ahp.subscribes(), "a vanished session was subscribed to")


@case(REVOKED, needs=ops("history", "send"), each=REVOCATIONS)
async def revoked_lease(ahp: LeaseScene, revocation: Revocation) -> None:
    """A lease that worked gives no more progress, state or history, and sends no action.

    Each use has a lease of its own, since one refusal may be what voids a lease for the others.
    """
    ahp.chat.state["turnsNextCursor"] = "older"
    uses = [use for use in ("state", "history", "send", "cancel") if ahp.client.offers(use)]
    leases = {use: await ahp.lease() for use in (*uses, "progress")}
    ahp.chat.emit(samples.turn_started("t1"))
    if revocation[1]:  # A turn can be started in one state, and cancelled in the other.
        ahp.chat.emit(samples.turn_ended("t1"))
    await ahp.expect_mirror(leases["progress"], ahp.chat)
    await ahp.until(lambda: ahp.progress(leases["progress"]), "progress on a valid lease")
    await denials.revoke(ahp, revocation)
    before = len(ahp.client.emitted("progress"))
    for use in uses:
        reply = await ahp.ask(use, lease=leases[use], **({"text": "Hi"} if use == "send" else {}))
        ahp.check(reply.ok is None, f"{use} worked on a revoked lease")
    ahp.chat.emit(samples.turn_ended("t1"))
    ahp.chat.emit(samples.turn_started("t2"))
    await ahp.settle()
    ahp.check(len(ahp.client.emitted("progress")) == before, "a revoked lease got progress")
    sent = ahp.host.calls("fetchTurns") + ahp.host.calls("dispatchAction")
    ahp.check(not sent, "a revoked lease reached the host")


@case(REVOKED, RECHECK)
async def new_lease_beside_a_revoked_one(ahp: LeaseScene) -> None:
    """A lease under the new revision works, and revives no old one, until its session goes."""
    old = await ahp.lease()
    await denials.revoke(ahp, ("revised", True))
    new = await ahp.lease()
    before = ahp.progress(old)
    ahp.chat.emit(samples.turn_started("t1"))
    await ahp.expect_mirror(new, ahp.chat)
    dead = await ahp.view(old) is None and ahp.progress(old) == before
    ahp.check(dead, "a revoked lease was revived")
    remove(ahp.host, ahp.chat.session)
    await ahp.expect_listed(ahp.host)
    ahp.check(await ahp.view(new) is None, "a session that is gone still gave state", RECHECK)


@case(REVOKED, needs=ops("history"))
async def revoked_between_pages(ahp: LeaseScene) -> None:
    """History stops at the page during which its lease was revoked."""
    ahp.chat.state["turnsNextCursor"] = "a"
    lease = await ahp.lease()
    ahp.host.hold("fetchTurns")
    loading = ahp.start("history", lease=lease)
    call = await ahp.host.take("fetchTurns")
    del ahp.host.handlers["fetchTurns"]
    await denials.revoke(ahp, ("unselected", True))
    turns = [samples.finished_turn("t1")]
    ahp.chat.emit({"type": "chat/turnsLoaded", "turns": turns, "turnsNextCursor": "b"})
    call.reply({})
    ahp.check((await loading).ok is None, "history was returned on a revoked lease")
    await ahp.settle()
    ahp.equal(len(ahp.host.calls("fetchTurns")), 1, "number of pages asked for")


@case("ahp-mocha.selected", "ahp-mocha.advertised", "ahp-mocha.independent")
async def same_uris_on_two_hosts(ahp: LeaseScene) -> None:
    """A session is selected, listed and mirrored on one host, and not on another with its URIs."""
    twin = Chat(await ahp.add_host(), ahp.chat.session, ahp.chat.uri)
    twin.host.states = deepcopy(ahp.host.states)
    twin.state["turns"] = [samples.finished_turn("theirs")]
    await ahp.prepare(twin)
    with blaming("ahp-mocha.advertised"):
        await ahp.expect_refused(twin.target)
    twin.host.sessions[twin.session] = samples.summary(twin.session, ahp.private)
    await ahp.refresh()
    await ahp.expect_mirror(await ahp.lease(twin), twin)
    await ahp.expect_refused(ahp.chat.target)
    ahp.policy["selections"].clear()
    await ahp.expect_mirror(await ahp.lease(), ahp.chat, "ahp-mocha.independent")


@case("ahp-mocha.independent", "ahp-mocha.selected", REVOKED, needs=ops("release"))
async def two_chats_of_one_session(ahp: LeaseScene) -> None:
    """Each has its own selection and progress, and the session stays while anyone holds it."""
    second = ahp.add_sibling()
    first = await ahp.lease()
    with blaming("ahp-mocha.selected"):
        await ahp.expect_refused(second.target)
    other = await ahp.lease(second)
    whole, subscribing = ahp.start_subscribe(second.parent)
    ahp.check((await subscribing).ok is not None, "a selected, ready session was refused")
    before = ahp.progress(first)
    second.emit(samples.turn_started("t1"))
    await ahp.expect_mirror(other, second)
    ahp.check(ahp.progress(first) == before, "a lease got the progress of another chat")
    await denials.revoke(ahp, ("unselected", True))
    ahp.check(await ahp.view(first) is None, "a revoked lease gave state", REVOKED)
    await ahp.must("release", lease=first)
    await ahp.settle()
    second.emit(samples.turn_ended("t1"))
    await ahp.expect_mirror(other, second)
    await ahp.must("release", lease=other)
    await ahp.settle()
    await ahp.expect_renamed(whole)
