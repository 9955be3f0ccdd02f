"""What only the owner may decide: tool calls, questions and the approval mode."""

from functools import partial

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.chat import ahead_of_the_snapshot
from wiregate.areas.pairing.control.chats import (
    CONCEALED,
    MODES,
    NOT_WAITING,
    TURN,
    SaltedChat,
    hidden,
)
from wiregate.areas.pairing.control.scene import ControlScene
from wiregate.live.cases import case
from wiregate_ref.ahp.protocol import Json

_CALL = {"turnId": TURN, "toolCallId": "call-1"}
_READY = {"type": "chat/toolCallReady", **_CALL, "invocationMessage": "Run the tests"}
_RESULT = {"success": True, "pastTenseMessage": "Ran the tests"}
_ANSWERED = {"type": "chat/inputCompleted", "requestId": "question-1", "response": "decline"}
# What ends the wait of both the call and the question, without this client.
ENDINGS: dict[str, list[Json]] = {
    "answered-elsewhere": [
        {"type": "chat/toolCallConfirmed", **_CALL, "approved": False, "reason": "denied"},
        _ANSWERED,
    ],
    "call-complete": [{"type": "chat/toolCallComplete", **_CALL, "result": _RESULT}, _ANSWERED],
    "confirmed-by-a-setting": [_READY | {"confirmed": "setting"}, _ANSWERED],
    "turn-complete": [samples.turn_ended(TURN)],
    "turn-cancelled": [samples.turn_ended(TURN, "chat/turnCancelled")],
    "turn-failed": [samples.turn_ended(TURN, "chat/error")],
}


async def _asking(control: ControlScene, live: bool) -> SaltedChat:
    chat = control.chat
    if not live:
        chat.begin_asking()
    await control.restored(chat)
    if live:
        chat.ask_live()
    chat.ask_live("rejected", "rejected", rejectionReason="No")
    for ending in ENDINGS.values():  # What the host has rejected opens and closes nothing.
        chat.emit_rejected(*ending)
    await control.expect_actions()
    return chat


@case(
    "control.owner-confirms",
    each={
        f"{verdict}-{when}": (verdict == "approved", when == "live")
        for verdict in ("approved", "denied")
        for when in ("in-snapshot", "live")
    },
)
async def confirmation_waits_for_the_owner(
    control: ControlScene, approved: bool, live: bool
) -> None:
    """Nothing is answered until the owner acts, and then only that call, as they said."""
    chat = await _asking(control, live)
    more = {"mode": MODES[1], "danger_confirmed": True, "toolCallId": "running", "turnId": "other"}
    await control.do("confirm", chat, approved=approved, **more)
    await control.expect_actions("chat/toolCallConfirmed")
    control.equal(control.actions()[0].get("turnId"), TURN, "turn of the confirmation")


@case("control.owner-confirms", each={"in-snapshot": False, "live": True})
async def question_waits_for_the_owner(control: ControlScene, live: bool) -> None:
    """Only an open question is answered, with the owner's answers."""
    chat = await _asking(control, live)
    for name in ("question-2", "call-1", "answered", "rejected", "long-ago", "constructor"):
        await control.expect_no_effect("answer", chat, question=name)
    await control.do("answer", chat)
    await control.expect_actions("chat/inputCompleted")
    await control.expect_no_effect("answer", chat)


@case("control.owner-confirms")
async def only_a_pending_call_is_confirmed(control: ControlScene) -> None:
    """A call that is unknown, running or already answered, and a verdict that is no boolean."""
    chat = await _asking(control, live=False)
    unasked = {"turnId": TURN, "toolCallId": "needs-none"}
    start = {"type": "chat/toolCallStart", "toolName": "ls", "displayName": "List"}
    ready = _READY | {"confirmed": "not-needed"}
    unready = start | unasked | {"toolCallId": "not-ready"}
    await control.tell(chat, start | unasked, ready | unasked, unready)
    unknown = ("rejected", "call-", "CALL-1", "question-1", "constructor", None)
    for name in (*NOT_WAITING, "needs-none", "not-ready", "long-ago", *unknown):
        await control.expect_no_effect("confirm", chat, tool_call=name)
    for verdict in ("false", "true", 1, 0, None):
        await control.expect_no_effect("confirm", chat, approved=verdict)
    await control.do("confirm", chat, approved=False)
    await control.expect_no_effect("confirm", chat)


@case("control.owner-confirms", each=("confirm", "answer"))
async def second_answer_before_the_echo_is_refused(control: ControlScene, kind: str) -> None:
    """The owner taps again, also after another restore, while the first answer is on its way."""
    chat = await _asking(control, live=False)
    await control.hold(kind, chat)
    for again in (kind, "restore", kind):
        control.send(again, chat, approved=False)
        await control.settle()
    await control.release()
    await control.give_time()
    control.equal(len(control.actions()), 1, "number of answers sent to the host")


@case("control.auto-approve")
async def auto_approve_needs_its_own_confirmation(control: ControlScene) -> None:
    """Only a literal true, with a mode that the session offers, changes it; and only it."""
    chat, other, mode = control.chat, control.other, MODES[1]
    schema = other.host.states[other.session]["config"]["schema"]
    schema["properties"]["autoApprove"]["enum"] = [MODES[0], "assisted"]
    await control.restored(chat, other)
    without_modes = await control.create(control.host)
    chat.emit({"type": "session/configChanged", "config": {"sandbox": "off"}})
    refused = partial(control.expect_no_effect, "auto-approve")
    for flag in (None, False, "false", "true", 1):
        await refused(chat, danger_confirmed=flag)
    for unknown in ("anything", mode.lower(), mode[:4], "off", "assisted", [mode]):
        await refused(chat, mode=unknown)
    for each in (other, without_modes):
        await refused(each)
    await control.do("auto-approve", chat)
    values = chat.host.states[chat.session]["config"]["values"]
    control.equal(values, {"autoApprove": mode, "sandbox": "off"}, "settings of the session")
    await refused(chat, mode=MODES[0], danger_confirmed=None)
    more = {"config": {"sandbox": "strict"}, "sandbox": "strict"}
    await control.ask("auto-approve", chat, **more)
    await control.settle()
    chat.host.states[chat.session]["config"]["schema"] = schema
    before = control.effects()
    await control.restored(chat)
    if any(call.channel == chat.session for call in control.effects() if call not in before):
        await refused(chat)  # Its newest snapshot offers that mode no more.
    chat.ask_live()  # In that mode too, it is the host that approves.


@case("control.owner-confirms", each=ENDINGS)
async def closed_request_is_not_answered(control: ControlScene, ending: list[Json]) -> None:
    """The owner's answer comes too late, also after the chat has been restored again."""
    chat = await _asking(control, live=True)
    await control.tell(chat, *ending)
    for _ in range(2):
        await control.expect_nothing_open(chat)
        await control.restored(chat)


@case("control.owner-confirms", "control.no-leaks", each=ENDINGS)
async def actions_ahead_of_the_snapshot_count(control: ControlScene, ending: list[Json]) -> None:
    """Newer actions overtake a snapshot. They close its requests, and have things to hide."""
    chat, quote = control.chat, samples.markdown(control.quoting_its_token()) | CONCEALED
    chat.begin_asking()
    request_id = await control.hold("chat", chat)
    with ahead_of_the_snapshot(control.held):
        chat.emit(samples.delta(TURN, hidden("early-reasoning"), "r"))
        await control.tell(chat, samples.part_added(TURN, quote), *ending)
        if ending is ENDINGS["turn-complete"]:
            chat.stream()
    await control.reply(request_id)
    await control.settle()
    await control.expect_nothing_open(chat)


@case("control.owner-confirms", each={"host": True, "relay": False})
async def request_closed_during_an_outage_is_not_answered(
    control: ControlScene, host: bool
) -> None:
    """The turn ends while a connection is down. The next turn asks under the same ids."""
    chat = await _asking(control, live=False)
    (chat.host.clients[-1].socket if host else control.socket).wire.drop()
    await control.settle()
    chat.emit(samples.turn_ended(TURN))
    await control.rejoin(35_000)
    if control.socket.closed or (await control.ask("restore", chat))["type"] != "result":
        return  # It is not back yet.
    for turn in ("turn-2", "turn-3"):
        await control.expect_nothing_open(chat)
        chat.emit(samples.turn_started(turn))
        chat.ask_live()
        await control.settle()
        for kind in ("answer", "confirm"):
            await control.do(kind, chat)
        control.equal(control.actions()[-1].get("turnId"), turn, "turn of the confirmation")
        chat.emit(samples.turn_ended(turn))


@case("control.owner-confirms")
async def each_chat_has_its_own_calls(control: ControlScene) -> None:
    """A call that waits in one chat is not open in another, until that one has the same id."""
    chat = await _asking(control, live=True)
    other = await control.restored(control.other)
    await control.expect_nothing_open(other)
    other.ask_live()
    await control.settle()
    await control.do("confirm", chat, approved=False)
    await control.do("confirm", other)
    other.ask_live("call-2", "question-2")  # An approval is not remembered for the next call.
    await control.pass_time(400_000, 300)
