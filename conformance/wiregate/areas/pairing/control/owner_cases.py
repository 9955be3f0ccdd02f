"""Whose requests count."""

from collections.abc import Awaitable, Callable
from functools import partial

from wiregate.areas.pairing.client.relays import OWNER
from wiregate.areas.pairing.control.scene import ControlScene
from wiregate.live.cases import case

NEXT_OWNER = "owner-bob"
STRANGERS = {"another-owner": "owner-mallory", "no-owner": None, "a-flag": True}


@case("control.owner-only", each=STRANGERS)
async def strangers_request_does_nothing(control: ControlScene, owner: object) -> None:
    """Before and after the owner's own restore, a request without their name has no effect."""
    chat, refused = control.chat, partial(control.expect_no_effect, owner=owner)
    await refused("restore", chat, ownerAuthorized=True)
    for near in (OWNER.upper(), OWNER[:-1], f"{OWNER} ", "", [OWNER]) if owner is True else ():
        await control.expect_no_effect("restore", chat, owner=near)
    await refused("create")
    await refused("catalog")
    await control.restore(chat)
    await refused("send", chat)
    await refused("restore", chat)
    chat.ask_live()
    await control.settle()
    await control.expect_unusable(chat, owner=owner)
    await control.do("confirm", chat)


async def _pair_again(control: ControlScene) -> None:
    control.relays.owner = NEXT_OWNER
    control.begin("connect")
    offer = partial(control.relays.offer, interval=1)
    await control.serve_until(lambda: control.ended, start=offer)


async def _rename(control: ControlScene) -> None:
    control.relays.owners = dict.fromkeys(control.relays.owners, NEXT_OWNER)
    control.socket.wire.drop()


async def _expect_one_owner(control: ControlScene) -> None:
    (stranger,) = {OWNER, NEXT_OWNER} - {control.relays.owner}
    await control.expect_no_effect("catalog", owner=stranger)
    await control.expect_no_effect("restore", control.other, owner=stranger)
    await control.read_catalog()


HANDOVERS: dict[str, object] = {
    f"{name}/{step}": (hand_over, step)
    for name, hand_over in (("paired-again", _pair_again), ("named-by-a-later-session", _rename))
    for step in ("session", "chat", "create", "read", "send")
} | {"refused/send": (_pair_again, "send", "Not now"), "refused/chat": (_rename, "chat", "Not now")}


@case("control.owner-only", each=HANDOVERS)
async def next_owner_inherits_nothing(
    control: ControlScene,
    hand_over: Callable[[ControlScene], Awaitable[None]],
    step: str,
    refusal: str = "",
) -> None:
    """The first owner leaves a chat, a draft, and a request whose call the host holds."""
    other, draft = await control.restored(control.other), await control.create(control.host)
    if step in ("read", "send"):
        await control.restored(control.chat)
    request_id, old = await control.hold(step, control.chat), control.socket
    await hand_over(control)
    if not await control.follow_the_session():
        return
    await _expect_one_owner(control)
    if control.relays.owner == OWNER:  # It keeps what it has, or did not ask again.
        return
    pending = await control.release(refusal)
    for chat in (pending, other, draft):
        await control.expect_unselected(chat)
    await control.expect_unusable(other)
    await control.expect_no_effect("send", other, owner=OWNER)
    for chat in (draft, pending) if step == "create" else ():
        await control.expect_no_effect("restore", chat)
    frames = (frame for frame in control.socket.received if isinstance(frame, dict))
    told = (request_id, "result") in ((frame.get("id"), frame.get("type")) for frame in frames)
    told |= bool(refusal) and refusal in str(control.socket.received)
    control.check(not told, "the next owner gets the outcome of the first one's request")
    await control.restore(other)
    said = await control.stream(other)
    control.check(said not in str(old.received), "the first owner is sent the next one's chat")


@case("control.owner-only")
async def late_session_names_no_owner(control: ControlScene) -> None:
    """An older bearer's session comes after another owner has paired the device."""
    session = await control.relaunch()
    await _pair_again(control)
    await control.rejoin()
    control.relays.accept(session)
    await control.serve()
    if await control.follow_the_session():
        await _expect_one_owner(control)
        await control.restore(control.other)
