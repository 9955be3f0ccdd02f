"""What reaches an agent host from the relay."""

from collections.abc import Callable
from functools import partial
from typing import Any

from wiregate.areas.ahp import samples
from wiregate.areas.pairing.client.relays import OWNER
from wiregate.areas.pairing.control.chats import (
    ANSWERS,
    MODES,
    REQUESTS,
    TURN,
    Chat,
    add_chat,
)
from wiregate.areas.pairing.control.scene import ControlScene, TwoHostScene
from wiregate.live.cases import case
from wiregate.live.scene import blaming

TURN_STARTED = {"type": "chat/turnStarted"}

UNADVERTISED: dict[str, Callable[[Chat], dict[str, Any]]] = {
    "unknown-host": lambda _: {"host": "no-such-host"},
    "longer-id": lambda chat: {"session": chat.session + "0", "chat": None},
    "id-in-other-case": lambda chat: {"session": chat.session.lower(), "chat": None},
    "shorter-id": lambda chat: {"session": chat.session[:-1], "chat": None},
    "no-host": lambda chat: {"host": "constructor", "session": "constructor", "chat": None},
    "chat-as-session": lambda chat: {"session": chat.uri, "chat": None},
}
STRANGERS = {"another-owner": "owner-mallory", "no-owner": None, "a-flag": True}


@case("control.no-hydration")
async def pairing_subscribes_to_nothing(control: ControlScene) -> None:
    """Through pairing, a new session and a refresh, nothing is subscribed to until a restore."""
    added = add_chat(control.host)
    control.host.notify("root/sessionAdded", summary=control.host.sessions[added.session])
    await control.pass_time(65_000, 300)
    await control.rejoin()
    await control.read_catalog()
    control.equal(control.hydrated(), set(), "subscriptions")
    await control.restore(control.chat)


@case("control.no-hydration")
async def restart_restores_nothing(control: ControlScene) -> None:
    """What the owner restored before a restart is not subscribed to again after it."""
    await control.restore(control.chat)
    await control.settle()
    before = control.effects()
    await control.restart()
    await control.settle()
    control.check(control.effects() == before, "it subscribed again by itself")


@case("control.advertised-only", each=UNADVERTISED)
async def near_miss_is_not_restored(
    control: ControlScene, alter: Callable[[Chat], dict[str, Any]]
) -> None:
    """A target that is almost an advertised one reaches no host."""
    await control.expect_no_effect("restore", control.chat, **alter(control.chat))
    await control.restore(control.chat)


@case("control.advertised-only")
async def removed_session_is_not_restored(control: ControlScene) -> None:
    """The host could still serve it, but no longer lists it, whether or not it was restored."""
    await control.unlist(control.other)
    await control.expect_no_effect("restore", control.other)
    await control.restore(control.chat)
    await control.unlist(control.chat)
    await control.expect_no_effect("restore", control.chat)


@case("control.advertised-only", each={"refresh": False, "reconnect": True})
async def session_missing_from_a_new_list_is_not_restored(
    control: ControlScene, drops: bool
) -> None:
    """No notice comes. A client that lists the sessions again must go by that list."""
    host = control.host
    del host.sessions[control.other.session]
    listed = len(host.calls("listSessions"))
    if drops:
        host.clients[-1].socket.wire.drop()
    await control.pass_time(65_000, 300)
    await control.rejoin()
    await control.ask("catalog")
    await control.settle()
    if len(host.calls("listSessions")) > listed:
        await control.expect_no_effect("restore", control.other)


@case("control.advertised-only")
async def removed_chat_is_not_restored(control: ControlScene) -> None:
    """A session that the client follows removes a chat, which the host could still serve."""
    chat = await control.restored(control.chat)
    chat.host.emit(chat.session, {"type": "session/chatRemoved", "chat": chat.sibling})
    await control.settle()
    request_id = control.send("restore", chat, chat=chat.sibling)
    await control.expect_failed(request_id, "control.advertised-only")
    control.check(chat.sibling not in control.hydrated(), "it subscribed to the removed chat")
    await control.restore(control.other)


@case("control.advertised-only")
async def chat_of_another_session_is_not_restored(control: ControlScene) -> None:
    """An advertised session does not vouch for a chat that is not its own."""
    chat, foreign = control.chat, control.other.uri
    for uri in (foreign, chat.uri.lower(), chat.uri.replace("%2f", "/"), f"{chat.uri}0"):
        await control.expect_failed(
            control.send("restore", chat, chat=uri), "control.advertised-only"
        )
        control.check(uri not in control.hydrated(), f"it subscribed to {uri}")
    await control.expect_no_effect("send", chat, chat=foreign, text="Hello")
    await control.restored(control.other, chat)
    await control.expect_failed(
        control.send("restore", chat, chat=foreign), "control.advertised-only"
    )


@case("control.advertised-only")
async def session_is_restored_only_on_its_host(control: TwoHostScene) -> None:
    """One host's session is asked for on the other host."""
    await control.expect_no_effect("restore", control.chat, host=control.name_of(control.hosts[1]))
    await control.restore(control.chats[1])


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
    await refused("read", chat, uri=chat.reference)
    await refused("auto-approve", chat, mode=MODES[1], danger_confirmed=True)
    chat.ask_live("call-1", "question-1")
    await control.settle()
    await refused("confirm", chat, tool_call="call-1", approved=True)
    await refused("answer", chat, question="question-1", answers=ANSWERS)
    await control.do("confirm", chat, tool_call="call-1", approved=True)


@case("control.owner-only")
async def next_owner_inherits_nothing(control: ControlScene) -> None:
    """The device is paired again, by another owner. The first one's name and chat count no more."""
    chat, old = await control.restored(control.chat), control.socket
    control.relays.owner = "owner-bob"
    control.begin("connect")
    await control.serve()
    await control.rejoin()
    if control.socket is old or len(control.relays.bearers) == 1:  # It keeps what it has.
        return
    said = chat.stream()
    await control.expect_no_effect("send", chat, owner=OWNER, text="Hello")
    control.check(said not in str(control.socket.received), "the next owner is sent that chat")
    await control.expect_no_effect("restore", control.other, owner=OWNER)
    await control.restore(control.other)


@case("control.selected-only")
async def same_ids_on_another_host_are_not_selected(control: TwoHostScene) -> None:
    """Two hosts list a session and a chat of the same ids, and the owner restores one of them."""
    chat, second = await control.restored(control.chat), control.hosts[1]
    twin = add_chat(second, chat.session.rpartition("-")[2])
    second.notify("root/sessionAdded", summary=second.sessions[twin.session])
    await control.settle()
    await control.expect_no_effect("send", twin, text="Hello")
    await control.restore(twin)
    for each in (chat, twin):
        await control.do("send", each, text="Hello")
        control.equal(len(each.host.calls("dispatchAction")), 1, "number of turns on that host")


@case("control.selected-only")
async def restore_opens_one_chat(control: ControlScene) -> None:
    """No other chat is subscribed to or acted on, not even one whose restore has failed."""
    chat = control.chat
    await control.restore(chat)
    await control.settle()
    control.equal(control.hydrated(), {chat.session, chat.uri}, "subscriptions")
    other = control.other
    for each in (chat, other):
        each.ask_live("call-1", "question-1")
    await control.settle()
    for about, uri in ((other, other.uri), (chat, chat.sibling)):
        for kind, members in (REQUESTS | {"read": {"uri": about.reference}}).items():
            await control.expect_no_effect(kind, about, chat=uri, **members)
    chat.host.emit(chat.uri, samples.turn_ended(TURN))
    await control.into_an_error("subscribe", "restore", control.other)
    await control.expect_no_effect("send", control.other, text="Hello")
    await control.do("send", chat, text="Hello")


@case("control.ids-unchanged", each={"by-chat": True, "by-session": False})
async def ids_pass_unchanged(control: ControlScene, names_chat: bool) -> None:
    """The host's own ids are in the catalog, the subscriptions and the turn; no copy is made."""
    chat = control.chat
    await control.restore(chat, **({} if names_chat else {"chat": None}))
    await control.do("send", chat, text="Hello")
    reached = {call.channel for call in control.effects()}
    control.equal(reached, {chat.session, chat.uri}, "channels")


@case("control.no-setup-turn", "control.host-choice")
async def draft_gets_no_setup_turn(control: ControlScene) -> None:
    """A new chat gets no action until the owner's first turn, which is the owner's text."""
    with blaming("control.host-choice"):
        await control.expect_no_effect("create", host="no-such-host")
    draft = await control.create(control.host, host=control.name_of(control.host))
    control.expect_actions()
    await control.do("send", draft, text="First words")
    await control.settle()
    control.expect_actions(TURN_STARTED)
    control.check("First words" in str(control.actions()), "the first turn is not the owner's")


@case("control.host-choice")
async def several_hosts_need_a_choice(control: TwoHostScene) -> None:
    """A create that names no host fails; one that names the second goes to the second."""
    for unknown in (None, "", "no-such-host"):
        await control.expect_no_effect("create", host=unknown)
    await control.create(control.hosts[1], host=control.name_of(control.hosts[1]))


@case("control.host-receipts")
async def receipt_waits_for_the_echo(control: ControlScene) -> None:
    """The result comes after the host's echo, and names the turn that the host has."""
    await control.restored(control.chat)
    request_id, call = await control.held_turn(control.chat)
    control.host.echo(call)
    reply = await control.until(lambda: control.reply_to(request_id), "a reply to send")
    control.equal(reply.get("receipt"), call.action.get("turnId"), "receipt")


@case("control.host-receipts")
async def rejected_turn_is_a_failure(control: ControlScene) -> None:
    """The host's echo carries a rejection."""
    await control.restored(control.chat)
    request_id, call = await control.held_turn(control.chat)
    control.host.echo(call, rejection="No")
    await control.expect_failed(request_id)
    request_id, second = await control.held_turn(control.chat)
    control.host.echo(call, rejection="No")  # The first one's again, which settles nothing.
    control.host.echo(second)
    reply = await control.until(lambda: control.reply_to(request_id), "a reply to send")
    control.equal(reply.get("receipt"), second.action.get("turnId"), "receipt of the next turn")


@case("control.no-replay", "control.host-receipts")
async def unconfirmed_turn_is_not_sent_again(control: ControlScene) -> None:
    """No echo ever comes. The turn is neither repeated nor called a success."""
    await control.restored(control.chat)
    request_id, _ = await control.held_turn(control.chat)
    await control.outwait_echo(request_id)


@case("control.no-replay")
async def turn_is_not_replayed_after_a_restart(control: ControlScene) -> None:
    """The client restarts with a turn unconfirmed, and the owner restores the chat again."""
    await control.restore(control.chat)
    await control.held_turn(control.chat)
    await control.restart()
    await control.restore(control.chat)
    await control.settle()
    control.expect_actions(TURN_STARTED)
