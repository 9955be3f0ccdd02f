"""A selection that changes, and whose leases that ends."""

from copy import deepcopy

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.chat import Chat
from wiregate.areas.ahp.client_scene import ops
from wiregate.areas.ahp.mocha import denials
from wiregate.areas.ahp.mocha.denials import REVOCATIONS
from wiregate.areas.ahp.mocha.scene import LeaseScene
from wiregate.live.cases import case
from wiregate.live.scene import blaming

RECHECK, REVOKED = "ahp-mocha.rechecked", "ahp-mocha.revoked-lease"


@case(REVOKED, "ahp-mocha.closing-a-lease", needs=ops("history", "send"), each=(*REVOCATIONS,))
async def revoked_lease(ahp: LeaseScene, revocation: str) -> None:
    """A lease that worked gives nothing and sends nothing, even if the same selection returns.

    Each use has a lease of its own, since one refusal may be what voids a lease for the others.
    """
    on_chat, ahp.chat.state["turnsNextCursor"] = REVOCATIONS[revocation][1], "older"
    uses = filter(ahp.client.offers, ("state", "history", "send", "cancel"))
    leases, watcher = {await ahp.lease(): use for use in uses}, await ahp.lease()
    await ahp.expect_told(watcher, "t1")
    if on_chat:  # A turn can be started in one state, and cancelled in the other.
        ahp.chat.end_turn()
    else:
        leases[await ahp.granted(ahp.chat.parent)] = "state"
    await ahp.expect_mirror(watcher, ahp.chat)
    kept = deepcopy(ahp.policy)
    await denials.revoke(ahp, revocation)
    before = len(ahp.client.emitted("progress"))
    for selection in ("revoked", "restored"):
        for lease, use in leases.items():
            ahp.check(not await ahp.works(use, lease), f"{use} worked on a {selection} lease")
        ahp.chat.end_turn()
        ahp.chat.emit(samples.turn_started(selection), samples.titled(ahp.prompt()))
        await ahp.give_time()
        ahp.check(len(ahp.client.emitted("progress")) == before, "a void lease got progress")
        ahp.policy, leases[watcher] = kept, "state"
        await ahp.install_policy()
    sent = ahp.host.calls("fetchTurns") + ahp.host.calls("dispatchAction")
    ahp.check(not sent, "a void lease reached the host")
    if ahp.client.offers("release"):
        await ahp.release_the_last(*leases)


@case(REVOKED, RECHECK, "ahp-mocha.independent")
async def new_lease_beside_a_revoked_one(ahp: LeaseScene) -> None:
    """A lease under the new revision works, and revives no old one, until its session goes."""
    old = await ahp.lease()
    await denials.revoke(ahp, "revised-chat")
    new = await ahp.lease()
    before = ahp.progress(old)
    with blaming("ahp-mocha.independent"):
        await ahp.expect_told(new, "t1")
    await ahp.give_time()
    dead = await ahp.view(old) is None and ahp.progress(old) == before
    ahp.check(dead, "a revoked lease was revived")
    ahp.host.unlist(ahp.chat.session)
    await ahp.expect_listed(ahp.host)
    ahp.check(await ahp.view(new) is None, "a session that is gone still gave state", RECHECK)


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
    await ahp.expect_mirror(await ahp.lease(), ahp.chat, "ahp-mocha.independent")
