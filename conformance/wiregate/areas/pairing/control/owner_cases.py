"""Whose requests count."""

from functools import partial

from wiregate.areas.pairing.client.relays import OWNER
from wiregate.areas.pairing.control.scene import ControlScene
from wiregate.areas.pairing.monitors import presented
from wiregate.live.cases import case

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
    await refused("send", chat, text="Hello")
    await refused("restore", chat)
    chat.ask_live("call-1", "question-1")
    await control.settle()
    await control.expect_unusable(chat, owner=owner)
    await control.do("confirm", chat, tool_call="call-1", approved=True)


@case("control.owner-only")
async def next_owner_inherits_nothing(control: ControlScene) -> None:
    """The device is paired again, by another owner. The first one's name and chat count no more."""
    chat, old = await control.restored(control.chat), control.socket
    draft = await control.create(control.host)
    if not await control.hand_over():
        return
    said = chat.stream()
    for owner in (OWNER, control.relays.owner):
        for each in (chat, draft):
            await control.expect_no_effect("send", each, owner=owner, text="Hello")
    await control.expect_unusable(chat)
    control.check(said not in str(control.socket.received), "the next owner is sent that chat")
    await control.expect_no_effect("restore", control.other, owner=OWNER)
    await control.restore(control.other)
    said = await control.stream(control.other)
    control.check(said not in str(old.received), "the first owner is sent the next one's chat")


@case("control.owner-only", each={"late-session": True, "session-of-a-reconnect": False})
async def owner_is_that_of_the_sockets_session(control: ControlScene, late: bool) -> None:
    """An older bearer's session comes after a new pairing, or a later session names another."""
    relays, chat = control.relays, await control.restored(control.chat)
    if late:
        await control.launch()
        session = await control.expect("session", "pairing.restart-verifies")
        await control.hand_over()
        relays.accept(session)
    else:
        relays.owners = dict.fromkeys(relays.owners, "owner-bob")
        control.socket.wire.drop()
    await control.serve()
    await control.rejoin()
    if not control.socket.closed:
        bearer = presented(control.socket.upgrade)
        relays.owner = relays.named[bearer]
        (stranger,) = {OWNER, "owner-bob"} - {relays.owner}
        await control.expect_no_effect("catalog", owner=stranger)
        await control.read_catalog()
        if relays.owner != OWNER:
            await control.expect_no_effect("send", chat, text="Hello")
        await control.restore(control.other)
