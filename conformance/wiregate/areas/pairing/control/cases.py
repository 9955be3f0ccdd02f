"""Which sessions, chats and hosts a request may reach."""

from collections.abc import Callable
from typing import Any

from wiregate.areas.ahp import samples
from wiregate.areas.pairing.control.chats import (
    MODES,
    REQUESTS,
    TURN,
    TURN_STARTED,
    Chat,
    announce_chat,
    text,
)
from wiregate.areas.pairing.control.scene import ControlScene, TwoHostScene
from wiregate.live.cases import case
from wiregate.live.scene import blaming
from wiregate_ref.ahp.protocol import ROOT

UNADVERTISED: dict[str, Callable[[Chat], dict[str, Any]]] = {
    "unknown-host": lambda _: {"host": "no-such-host"},
    "longer-id": lambda chat: {"session": chat.session + "0", "chat": None},
    "id-in-other-case": lambda chat: {"session": chat.session.lower(), "chat": None},
    "shorter-id": lambda chat: {"session": chat.session[:-1], "chat": None},
    "no-host": lambda chat: {"host": "constructor", "session": "constructor", "chat": None},
    "chat-as-session": lambda chat: {"session": chat.uri, "chat": None},
}


@case("control.no-hydration")
async def pairing_subscribes_to_nothing(control: ControlScene) -> None:
    """Through pairing, a new session that needs input and a refresh, nothing is subscribed to."""
    added, needs_input = announce_chat(control.host), {"status": 24, "title": "Waiting"}
    control.host.notify("root/sessionSummaryChanged", session=added.session, changes=needs_input)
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
    chat, host = control.chat, control.host
    await control.unlist(chat)
    host.notify("root/sessionSummaryChanged", session=chat.session, changes={"title": "Late"})
    await control.settle()
    await control.expect_no_effect("restore", chat)
    control.other.begin_asking("call-1", "question-1")
    await control.restore(control.other)
    await control.unlist(control.other)
    await control.expect_unusable(control.other)
    await control.expect_no_effect("restore", control.other)
    draft = await control.create(host)
    host.notify("root/sessionRemoved", session=draft.session)
    await control.settle()
    await control.expect_no_effect("restore", draft)


@case("control.advertised-only")
async def stale_page_brings_no_session_back(control: ControlScene) -> None:
    """The notice of a removal overtakes a page of the list that still has the session."""
    host = control.host
    host.hold("listSessions")
    control.send("catalog")
    if await control.happens(lambda: host.held.untaken, control.clock.lifetime(35_000, 1_000)):
        del host.handlers["listSessions"]
        page = {"items": list(host.sessions.values())}
        await control.unlist(control.other)
        for call in host.held.drain():
            call.reply(page)
        await control.settle()
        await control.rejoin()
        await control.expect_no_effect("restore", control.other)


@case("control.advertised-only", each={"refresh": False, "reconnect": True})
async def session_missing_from_a_new_list_is_not_restored(
    control: ControlScene, drops: bool
) -> None:
    """No notice comes. A client that lists the sessions again must go by that list."""
    host = control.host
    await control.restored(control.other)
    host.sessions.clear() if drops else host.sessions.pop(control.other.session)
    listed = len(host.calls("listSessions"))
    await (control.lose_host() if drops else control.pass_time(65_000, 300))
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
    chat.host.emit(chat.session, {"type": "session/chatRemoved", "chat": chat.uri})
    await control.settle()
    for uri in (chat.uri, None):  # It was the default, and it has been restored before.
        await control.expect_failed(
            control.send("restore", chat, chat=uri), "control.advertised-only"
        )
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


@case("control.selected-only")
async def same_ids_on_another_host_are_not_selected(control: TwoHostScene) -> None:
    """Two hosts list a session and a chat of the same ids, and the owner restores one of them."""
    chat, second = await control.restored(control.chat), control.hosts[1]
    twin = announce_chat(second, chat.session.rpartition("-")[2])
    await control.settle()
    await control.expect_unusable(twin)
    await control.restore(twin)
    for each in (twin, chat):
        await control.stream(each)
    chat.ask_live("call-1", "question-1")
    await control.settle()
    for kind in ("confirm", "answer"):
        await control.expect_no_effect(kind, twin, **REQUESTS[kind])
    chat.host.emit(chat.uri, samples.turn_ended(TURN))
    await control.settle()
    for each in (chat, twin):
        await control.do("send", each, text="Hello")
        control.equal(len(each.host.calls("dispatchAction")), 1, "number of turns on that host")


@case("control.selected-only")
async def restore_opens_one_chat(control: ControlScene) -> None:
    """No other chat is subscribed to or acted on, not even one whose restore has failed."""
    chat = control.chat
    await control.restore(chat)
    added = samples.chat_summary(f"{chat.uri}3")
    chat.host.emit(chat.session, {"type": "session/chatAdded", "summary": added})
    for each in (chat, control.other):
        each.ask_live("call-1", "question-1")
    await control.settle()
    control.equal(control.hydrated(), {chat.session, chat.uri}, "subscriptions")
    await control.expect_unusable(control.other)
    await control.expect_unusable(chat, chat=chat.sibling)
    await control.expect_unusable(chat, session=control.other.session)
    chat.host.emit(chat.uri, samples.turn_ended(TURN))
    await control.into_an_error("subscribe", "restore", control.other)
    await control.expect_no_effect("send", control.other, text="Hello")
    await control.do("send", chat, text="Hello")
    await control.do("restore", control.other, chat=control.other.sibling)
    await control.settle()
    control.check(control.other.uri not in control.hydrated(), "it subscribed to the default chat")


@case("control.ids-unchanged", each={"by-chat": True, "by-session": False})
async def ids_pass_unchanged(control: ControlScene, names_chat: bool) -> None:
    """The host's own ids are in the catalog, the subscriptions and the turn; no copy is made."""
    chat = control.chat
    await control.restore(chat, **({} if names_chat else {"chat": None}))
    await control.do("send", chat, text="Hello")
    reached = {call.channel for call in control.effects()}
    control.equal(reached, {chat.session, chat.uri}, "channels")
    await control.do("restore", chat, chat=chat.sibling)
    await control.restore(chat, chat=None)  # The default is not the one last restored.


@case("control.no-setup-turn", "control.host-choice")
async def draft_gets_no_setup_turn(control: ControlScene) -> None:
    """A new chat gets no action until the owner's first turn, which is the owner's text."""
    with blaming("control.host-choice"):
        await control.expect_no_effect("create", host="no-such-host")
    more = {"text": text("unasked"), "mode": MODES[1], "config": {"autoApprove": MODES[1]}}
    draft = await control.create(control.host, **more)
    created = str(control.host.calls("createSession")[0].params)
    control.check(MODES[1] not in created, "a create set the mode", "control.auto-approve")
    await control.create(control.host)
    await control.pass_time(65_000, 300)  # A refresh does not list the draft.
    await control.rejoin()
    await control.read_catalog()
    control.expect_actions()
    await control.do("send", draft, text="First words")
    await control.settle()
    control.expect_actions(TURN_STARTED)
    control.check("First words" in str(control.actions()), "the first turn is not the owner's")


@case("control.host-choice")
async def several_hosts_need_a_choice(control: TwoHostScene) -> None:
    """No provider, earlier choice or empty list stands for a host, nor does one for a lost one."""
    first, second = control.hosts
    for unknown in (None, "", "no-such-host"):
        await control.expect_no_effect("create", host=unknown)
    await control.create(second)
    agents = [agent | {"provider": "claude"} for agent in second.states[ROOT]["agents"]]
    second.emit(
        ROOT, {"type": "root/agentsChanged", "agents": agents + second.states[ROOT]["agents"]}
    )
    await control.unlist(control.chats[1])
    for provider in (None, samples.PROVIDER, "claude"):
        await control.expect_no_effect("create", provider=provider)
    control.entries[first].unlink()
    await first.peer.close()
    await control.pass_time(35_000, 300)
    await control.rejoin()
    await control.expect_no_effect("create", host=control.name_of(first))
