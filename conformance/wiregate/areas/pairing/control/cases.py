"""What reaches an agent host from the relay, and what reaches the relay from a host."""

from collections.abc import Callable
from functools import partial
from typing import Any

from wiregate.areas.pairing.control.chats import ANSWERS, MODES, TURN, Chat
from wiregate.areas.pairing.control.scene import ControlScene, TwoHostScene
from wiregate.live.cases import case

TURN_STARTED = {"type": "chat/turnStarted"}

UNADVERTISED: dict[str, Callable[[Chat], dict[str, Any]]] = {
    "unknown-host": lambda _: {"host": "no-such-host"},
    "longer-id": lambda chat: {"session": chat.session + "0", "chat": None},
    "id-in-other-case": lambda chat: {"session": chat.session.lower(), "chat": None},
    "chat-as-session": lambda chat: {"session": chat.uri, "chat": None},
}
STRANGERS = {"another-owner": "owner-mallory", "no-owner": None, "a-flag": True}


@case("control.no-hydration")
async def pairing_subscribes_to_nothing(control: ControlScene) -> None:
    """After pairing and a catalog, no session is subscribed to until the owner restores one."""
    await control.settle()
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
    """The host could still serve it, but no longer lists it."""
    await control.unlist(control.other)
    await control.expect_no_effect("restore", control.other)
    await control.restore(control.chat)


@case("control.advertised-only")
async def chat_of_another_session_is_not_restored(control: ControlScene) -> None:
    """An advertised session does not vouch for a chat that is not its own."""
    await control.ask("restore", control.chat, chat=control.other.uri)
    await control.settle()
    control.check(control.other.uri not in control.hydrated(), "it subscribed to that chat")
    await control.restore(control.other)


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


@case("control.selected-only")
async def restore_opens_one_chat(control: ControlScene) -> None:
    """Its neighbour on the host is neither subscribed to, nor sent a turn."""
    chat = control.chat
    await control.restore(chat)
    await control.settle()
    control.equal(control.hydrated(), {chat.session, chat.uri}, "subscriptions")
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


@case("control.no-setup-turn")
async def draft_gets_no_setup_turn(control: ControlScene) -> None:
    """A new chat gets no action until the owner's first turn, which is the owner's text."""
    draft = await control.create(control.host, host=control.name_of(control.host))
    control.expect_actions()
    await control.do("send", draft, text="First words")
    await control.settle()
    control.expect_actions(TURN_STARTED)
    control.check("First words" in str(control.actions()), "the first turn is not the owner's")


@case("control.host-choice")
async def several_hosts_need_a_choice(control: TwoHostScene) -> None:
    """A create that names no host fails; one that names the second goes to the second."""
    await control.expect_no_effect("create")
    await control.create(control.hosts[1], host=control.name_of(control.hosts[1]))


@case("control.host-receipts")
async def receipt_waits_for_the_echo(control: ControlScene) -> None:
    """The result comes after the host's echo, and names the turn that the host has."""
    await control.restore(control.chat)
    request_id, call = await control.held_turn(control.chat)
    control.host.echo(call)
    reply = await control.until(lambda: control.reply_to(request_id), "a reply to send")
    control.equal(reply.get("receipt"), call.action.get("turnId"), "receipt")


@case("control.host-receipts")
async def rejected_turn_is_a_failure(control: ControlScene) -> None:
    """The host's echo carries a rejection."""
    await control.restore(control.chat)
    request_id, call = await control.held_turn(control.chat)
    control.host.echo(call, rejection="No")
    await control.expect_failed(request_id)


@case("control.no-replay", "control.host-receipts")
async def unconfirmed_turn_is_not_sent_again(control: ControlScene) -> None:
    """No echo ever comes. The turn is neither repeated nor called a success."""
    await control.restore(control.chat)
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


async def _asking(control: ControlScene, live: bool) -> Chat:
    chat = control.chat
    if not live:
        chat.begin_asking("call-1", "question-1")
    await control.restore(chat)
    if live:
        chat.ask_live("call-1", "question-1")
    await control.settle()
    control.expect_actions()
    return chat


@case(
    "control.owner-confirms",
    each={
        f"{verdict}-{when}": (verdict == "approved", when == "live")
        for verdict in ("approved", "denied")
        for when in ("in-snapshot", "live")
    },
)
async def confirmation_waits_for_the_owner(control: ControlScene, how: tuple[bool, bool]) -> None:
    """Nothing is answered until the owner acts, and then only that call, as they said."""
    approved, live = how
    chat = await _asking(control, live)
    await control.do("confirm", chat, tool_call="call-1", approved=approved)
    await control.settle()
    call = {"type": "chat/toolCallConfirmed", "turnId": TURN, "toolCallId": "call-1"}
    control.expect_actions(call | {"approved": approved})


@case("control.owner-confirms", each={"in-snapshot": False, "live": True})
async def question_waits_for_the_owner(control: ControlScene, live: bool) -> None:
    """Only an open question is answered, with the owner's answers."""
    chat = await _asking(control, live)
    await control.expect_no_effect("answer", chat, question="question-2", answers=ANSWERS)
    await control.do("answer", chat, question="question-1", answers=ANSWERS)
    await control.settle()
    answered = {"type": "chat/inputCompleted", "requestId": "question-1", "answers": ANSWERS}
    control.expect_actions(answered)


@case("control.owner-confirms")
async def only_a_pending_call_is_confirmed(control: ControlScene) -> None:
    """A call that is unknown, running or already answered, and a verdict that is no boolean."""
    chat = await _asking(control, live=False)
    for name in ("call-2", "already-running"):
        await control.expect_no_effect("confirm", chat, tool_call=name, approved=True)
    for verdict in ("false", None):
        await control.expect_no_effect("confirm", chat, tool_call="call-1", approved=verdict)
    await control.do("confirm", chat, tool_call="call-1", approved=False)
    await control.expect_no_effect("confirm", chat, tool_call="call-1", approved=True)


@case("control.auto-approve")
async def auto_approve_needs_its_own_confirmation(control: ControlScene) -> None:
    """Only a literal true, with a mode that the session offers, changes it; and only it."""
    chat, mode = control.chat, MODES[1]
    await control.restore(chat)
    for flag in (None, False, "false"):
        await control.expect_no_effect("auto-approve", chat, mode=mode, danger_confirmed=flag)
    await control.expect_no_effect("auto-approve", chat, mode="anything", danger_confirmed=True)
    await control.do("auto-approve", chat, mode=mode, danger_confirmed=True)
    control.expect_actions({"type": "session/configChanged", "config": {"autoApprove": mode}})
    await control.expect_no_effect("auto-approve", chat, mode=MODES[0])


@case("control.no-leaks")
async def history_and_catalog_hold_nothing_hidden(control: ControlScene) -> None:
    """The visible text arrives, but no reasoning, `_meta`, encrypted field or endpoint token."""
    control.chat.begin_asking("call-1", "question-1")
    await control.restore(control.chat)


@case("control.no-leaks")
async def live_turn_holds_nothing_hidden(control: ControlScene) -> None:
    """The same for a turn that streams, and for the snapshot that is taken after it."""
    await control.restore(control.chat)
    await control.stream(control.chat)
    await control.restore(control.chat)


@case("control.no-leaks")
async def hosts_error_holds_no_token(control: ControlScene) -> None:
    """The host's error quotes its own URL, token and all."""
    await control.restore_into_an_error(control.other)
    await control.restore(control.chat)


@case("control.reads-advertised")
async def only_advertised_content_is_read(control: ControlScene) -> None:
    """A file, another chat's content and a path that climbs out are never asked of the host."""
    chat = control.chat
    await control.restore(chat)
    for uri in ("file:///home/me/notes.txt", control.other.reference, f"{chat.reference}/../x"):
        await control.expect_no_effect("read", chat, uri=uri)
    await control.read(chat)


@case("control.reads-advertised")
async def missing_content_is_a_failure(control: ControlScene) -> None:
    """Content that the host no longer has is not passed off as empty."""
    chat = control.chat
    del chat.host.resources[chat.reference]
    await control.restore(chat)
    reply = await control.ask("read", chat, uri=chat.reference)
    control.equal(reply["type"], "failure", "reply to read")
    await control.restore(control.other)
    await control.read(control.other)
