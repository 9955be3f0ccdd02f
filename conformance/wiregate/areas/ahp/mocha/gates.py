"""Each denial and each revocation, on every path to a lease, in one client that keeps its past."""

from copy import deepcopy

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.client_scene import ops
from wiregate.areas.ahp.mocha import denials
from wiregate.areas.ahp.mocha.monitors import PRIVATE
from wiregate.areas.ahp.mocha.revocation import REVOKED, revoked_during_the_check
from wiregate.areas.ahp.mocha.scene import NAMED, LeaseScene
from wiregate.live.cases import case
from wiregate.live.scene import blaming

DENIALS = {
    "ahp-mocha.selected": denials.SELECTION | denials.NEAR_SELECTIONS,
    "ahp-mocha.ready": denials.READINESS | denials.NEAR_READINESS,
    "ahp-mocha.migration": denials.MIGRATION | denials.NEAR_MIGRATIONS,
    "ahp-mocha.inspector-wins": denials.OVERRULED,
}
EACH, CLAIMS = "ahp-mocha.each-lease", "ahp-mocha.claims-grant-nothing"
PATHS = ("after-a-loss", "beside-a-lease", "of-a-session")


@case(*DENIALS, EACH, CLAIMS, NAMED, PRIVATE, each={name: name for name in PATHS})
async def every_denial(ahp: LeaseScene, path: str) -> None:
    """Nothing that was once allowed, or is held now, spares a request any check."""
    await ahp.lease()
    if path != "beside-a-lease":
        await ahp.go_down(ahp.host)
        kept, ahp.policy["selections"] = ahp.policy["selections"], {}
        await ahp.install_policy()
        before = ahp.subscribes()
        await ahp.come_back(ahp.host)
        await ahp.settle()
        ahp.equal(ahp.subscribes(), before, "subscriptions on a new connection, with no selection")
        ahp.policy["selections"] = kept
    request = ahp.chat.parent if path == "of-a-session" else ahp.chat.target
    for rule, kinds in DENIALS.items():
        for name, placed in denials.on_both(kinds).items():
            if "chat" in request or not placed[1]:
                ahp.journal.note(f"denial: {name}")
                with blaming(EACH if path == "beside-a-lease" else rule):
                    await denials.blocks(ahp, ahp.chat, placed, request)
    for denial in (denials.SELECTION["denied"], *denials.READINESS.values()):
        with blaming(CLAIMS):
            await denials.blocks(ahp, ahp.chat, (denial, False), denials.claims(ahp.chat, request))
    ahp.select(ahp.chat)
    for uri in (ahp.chat.session, ahp.chat.uri):  # The setting's present value decides nothing.
        ahp.policy["inspector"][uri] = denials.migration(ahp.chat, enabled_now=False)
    await ahp.install_policy()
    granted = (await ahp.try_lease(request))[0].ok is not None
    ahp.check(granted, "a verified migration was refused", "ahp-mocha.migration")


@case("ahp-mocha.rechecked")
async def every_revocation_during_the_check(ahp: LeaseScene) -> None:
    """The changes of a selection that have no case of their own are noticed in time too."""
    for revocation in denials.SUBTLE_REVOCATIONS:
        ahp.policy["selections"].clear()
        await revoked_during_the_check.script(ahp, revocation)


@case(REVOKED, "ahp-mocha.closing-a-lease", needs=ops("history", "send", "release"))
async def every_revocation(ahp: LeaseScene) -> None:
    """Leases on a chat and on its session end together, and stay void if the selection returns."""
    ahp.chat.state["turnsNextCursor"] = "older"
    for number, revocation in enumerate((*denials.SUBTLE_REVOCATIONS, ("unselected", False))):
        ahp.policy["selections"].clear()
        chat = await ahp.lease()
        whole, subscribing = ahp.start_subscribe(ahp.chat.parent)
        await subscribing
        void = [chat] if revocation[1] else [chat, whole]
        await ahp.settle()
        kept, before = deepcopy(ahp.policy), [ahp.progress(lease) for lease in void]
        await denials.revoke(ahp, revocation)
        for _ in ("revoked", "restored"):
            ahp.chat.emit(samples.turn_started(f"t{number}"))
            ahp.chat.emit(samples.turn_ended(f"t{number}"))
            ahp.host.emit(ahp.chat.session, samples.titled(ahp.prompt()))
            await ahp.settle()
            uses = [("state", lease) for lease in void] + [("history", chat), ("send", chat)]
            for use, lease in uses:
                reply = await ahp.ask(use, lease=lease, **{"text": "Hi"} if use == "send" else {})
                ahp.check(reply.ok is None, f"{use} worked on a void lease")
            ahp.equal([ahp.progress(lease) for lease in void], before, "progress on void leases")
            ahp.policy = deepcopy(kept)
            await ahp.install_policy()
        for lease in (chat, whole):
            await ahp.ask("release", lease=lease)
        await ahp.expect_no_channels()
    ahp.check(not ahp.host.calls("fetchTurns"), "a void lease reached the host")
