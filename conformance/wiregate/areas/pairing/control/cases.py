"""Which sessions, chats and hosts a request may reach."""

from wiregate.areas.ahp import samples
from wiregate.areas.pairing.control.chats import MODES, TURN, announce_chat, text
from wiregate.areas.pairing.control.scene import ControlScene, TwoHostScene
from wiregate.live.cases import case
from wiregate.live.scene import blaming
from wiregate_ref.ahp.protocol import ROOT


@case("control.no-hydration")
async def pairing_subscribes_to_nothing(control: ControlScene) -> None:
    """Through pairing, a new session that needs input and a refresh, nothing is subscribed to."""
    added, needs_input = announce_chat(control.host), {"status": 24, "title": "Waiting"}
    control.host.notify("root/sessionSummaryChanged", session=added.session, changes=needs_input)
    await control.rejoin(65_000)
    await control.read_catalog()
    control.equal(control.hydrated(), set(), "subscriptions")
    await control.restore(control.chat)


@case("control.no-hydration")
async def restart_restores_nothing(control: ControlScene) -> None:
    """What the owner restored before a restart is not subscribed to again after it."""
    await control.restore(control.chat)
    await control.settle()
    await control.restart()  # A monitor judges each subscription.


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
    chat.ask_live()
    await control.settle()
    await control.expect_nothing_open(twin)
    await control.tell(chat, samples.turn_ended(TURN))
    for each in (chat, twin):
        await control.do("send", each)
        control.equal(len(each.host.calls("dispatchAction")), 1, "number of turns on that host")


@case("control.selected-only")
async def restore_opens_one_chat(control: ControlScene) -> None:
    """No other chat is subscribed to or acted on, not even one whose restore has failed."""
    chat = control.chat
    await control.restore(chat)
    chat.emit(samples.chat_added(f"{chat.uri}3"))
    for each in (chat, control.other):
        each.ask_live()
    await control.give_time()
    control.equal(control.hydrated(), {chat.session, chat.uri}, "subscriptions")
    await control.expect_unusable(control.other)
    await control.expect_unusable(chat, chat=chat.sibling)
    await control.expect_unusable(chat, session=control.other.session)
    chat.emit(samples.turn_ended(TURN))
    await control.into_an_error("restore", control.other)
    await control.expect_no_effect("send", control.other)
    await control.do("send", chat)
    await control.do("restore", control.other, chat=control.other.sibling)
    await control.give_time()
    control.check(control.other.uri not in control.hydrated(), "it subscribed to the default chat")


@case("control.selected-only", each=("session", "chat", "create"))
async def late_answer_to_a_failed_request_selects_nothing(control: ControlScene, step: str) -> None:
    """The host answers only after the client has given up. A client may also wait on."""
    request_id = await control.hold(step, control.chat)
    patience_ms = control.clock.lifetime(90_000, 0)
    if await control.happens(lambda: control.reply_to(request_id), patience_ms):
        await control.expect_failed(request_id, None)
        await control.rejoin()
        await control.expect_unselected(await control.release())


@case("control.ids-unchanged", each={"by-chat": True, "by-session": False})
async def ids_pass_unchanged(control: ControlScene, names_chat: bool) -> None:
    """The host's own ids are in the catalog, the subscriptions and the turn; no copy is made."""
    chat = control.chat
    await control.restore(chat, **({} if names_chat else {"chat": None}))
    await control.do("send", chat)
    reached = {call.channel for call in control.effects()}
    control.equal(reached, {chat.session, chat.uri}, "channels")
    await control.do("restore", chat, chat=chat.sibling)
    await control.restore(chat, chat=None)  # The default is not the one last restored.
    await control.tell(chat, {"type": "session/defaultChatChanged", "defaultChat": chat.sibling})
    restored = (await control.do("restore", chat, chat=None)).get("chat")
    control.equal(restored, chat.sibling, "chat after a change of the default")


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
    await control.rejoin(65_000)  # A refresh does not list the draft.
    await control.read_catalog()
    await control.expect_actions()
    await control.do("send", draft)
    await control.expect_actions("chat/turnStarted")


@case("control.host-choice")
async def several_hosts_need_a_choice(control: TwoHostScene) -> None:
    """No provider, earlier choice or empty list stands for a host, nor does one for a lost one."""
    first, second = control.hosts
    for unknown in (None, "", "no-such-host"):
        await control.expect_no_effect("create", host=unknown)
    await control.create(second)
    agents = second.states[ROOT]["agents"]
    more = [agent | {"provider": "claude"} for agent in agents]
    second.emit(ROOT, {"type": "root/agentsChanged", "agents": more + agents})
    await control.unlist(control.chats[1])
    for provider in (None, samples.PROVIDER, "claude"):
        await control.expect_no_effect("create", provider=provider)
    control.entries[first].unlink()
    await first.peer.close()
    await control.rejoin(35_000)
    await control.expect_no_effect("create", host=control.name_of(first))
