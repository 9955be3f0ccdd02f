"""A restore, a create or a read that waits for its host, while what allowed it goes away."""

from collections.abc import Awaitable, Callable

from wiregate.areas.ahp.scripted_host import Call
from wiregate.areas.pairing.control.chats import Chat, meta
from wiregate.areas.pairing.control.scene import ControlScene
from wiregate.live.cases import case
from wiregate_ref.ahp.protocol import Code

ADVERTISED, SELECTED = "control.advertised-only", "control.selected-only"

# What happens to the chat, or to the call that its host holds.
Change = Callable[[ControlScene, Call], Awaitable[None]]


async def _held(control: ControlScene, step: str) -> tuple[str, Call]:
    """The owner's request, and the call of it that the host holds."""
    chat, host = control.chat, control.host
    method = {"create": "createSession", "read": "resourceRead"}.get(step, "subscribe")
    if step == "read":
        await control.restored(chat)
    host.hold(method, lambda call: step != "chat" or call.channel == chat.uri)
    if step == "create":
        request_id = control.send("create", host=control.name_of(host))
    else:
        request_id = control.send("read" if step == "read" else "restore", chat, uri=chat.reference)
    call = await host.take(method)
    del host.handlers[method]
    return request_id, call


async def _release(control: ControlScene, call: Call) -> None:
    for each in (call, *control.host.held.drain()):
        control.host.serve(each)
    await control.settle()


async def _expect_unselected(control: ControlScene, chat: Chat, rule: str) -> None:
    said = chat.stream()
    await control.settle()
    await control.expect_no_effect("send", chat, text="Hello")
    sent = str(control.socket.received)
    control.check(said not in sent, "it passes on a chat that is not restored", rule)
    control.check(not (chat.said and chat.said in sent), "it passes on that chat's history", rule)


async def _unlist(control: ControlScene, call: Call) -> None:
    await control.unlist(control.chat)
    await _release(control, call)


async def _remove_the_chat(control: ControlScene, call: Call) -> None:
    control.host.emit(
        control.chat.session, {"type": "session/chatRemoved", "chat": control.chat.uri}
    )
    await control.settle()
    await _release(control, call)


async def _fail(control: ControlScene, call: Call) -> None:
    control.send("send", control.chat, text="Too early")
    await control.settle()
    call.fail(Code.INTERNAL_ERROR, control.quoting_its_token(), meta("an-error"))


CHANGES: dict[str, tuple[str, Change]] = {
    "unlisted-at-the-session": ("session", _unlist),
    "unlisted-at-the-chat": ("chat", _unlist),
    "chat-removed": ("chat", _remove_the_chat),
    "chat-fails": ("chat", _fail),
}


@case(ADVERTISED, SELECTED, each=CHANGES)
async def overtaken_restore_selects_nothing(control: ControlScene, how: tuple[str, Change]) -> None:
    """While a snapshot is on its way, its session or chat goes, or the host fails."""
    step, change = how
    request_id, call = await _held(control, step)
    await change(control, call)
    await control.expect_failed(request_id, ADVERTISED)
    await _expect_unselected(control, control.chat, SELECTED)
    control.expect_actions()
    await control.restore(control.other)


@case(SELECTED, each={step: step for step in ("session", "chat", "create")})
async def late_answer_to_a_failed_request_selects_nothing(control: ControlScene, step: str) -> None:
    """The host answers only after the client has given up. A client may also wait on."""
    request_id, call = await _held(control, step)
    reply = await control.happens(
        lambda: control.reply_to(request_id), control.clock.lifetime(90_000, 0)
    )
    await control.rejoin()
    await _release(control, call)
    if reply:
        control.equal(reply["type"], "failure", "reply with no answer from the host")
        await _expect_unselected(control, _about(control, call), SELECTED)


def _about(control: ControlScene, call: Call) -> Chat:
    if call.method != "createSession":
        return control.chat
    return Chat(control.host, call.channel, control.host.states[call.channel]["defaultChat"])


@case("control.owner-only", each={step: step for step in ("session", "chat", "create", "read")})
async def next_owner_inherits_no_request(control: ControlScene, step: str) -> None:
    """Another owner pairs the device while the host holds a call of the first one's."""
    request_id, call = await _held(control, step)
    if await control.hand_over():
        await _release(control, call)
        await _expect_unselected(control, _about(control, call), "control.owner-only")
        frames = [frame for frame in control.socket.received if isinstance(frame, dict)]
        told = [f for f in frames if (f.get("id"), f.get("type")) == (request_id, "result")]
        control.check(not told, "the next owner gets the result of the first one's request")
