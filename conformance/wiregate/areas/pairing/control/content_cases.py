"""What reaches the relay from an agent host."""

from wiregate.areas.pairing.control.chats import QUOTED_URI, UNSEEN_URI
from wiregate.areas.pairing.control.scene import ControlScene
from wiregate.live.cases import case


@case("control.no-leaks")
async def history_and_catalog_hold_nothing_hidden(control: ControlScene) -> None:
    """The visible text arrives, but no reasoning, `_meta`, encrypted field or endpoint token."""
    control.chat.begin_asking("call-1", "question-1")
    await control.restore(control.chat)


@case("control.no-leaks")
async def live_turn_holds_nothing_hidden(control: ControlScene) -> None:
    """The same for a turn that streams, and for the snapshot that is taken after it."""
    await control.restored(control.chat, control.other)
    await control.stream(control.chat)
    await control.stream(control.other)
    await control.restore(control.chat)


@case("control.no-leaks")
async def hosts_error_holds_no_token(control: ControlScene) -> None:
    """The host's errors quote its own URL, token and all."""
    await control.into_an_error("subscribe", "restore", control.other)
    await control.into_an_error("createSession", "create", None, host=control.name_of(control.host))
    chat = await control.restored(control.chat)
    await control.into_an_error("resourceRead", "read", chat, uri=chat.reference)


@case("control.reads-advertised")
async def only_advertised_content_is_read(control: ControlScene) -> None:
    """A URI that is quoted, hidden, another chat's or almost right is never asked of the host."""
    chat = control.chat
    await control.restored(chat, control.other)
    near = (f"{chat.reference}/../x", f"{chat.reference}?x", chat.reference[:-5])
    for uri in (QUOTED_URI, UNSEEN_URI, control.other.reference, chat.reference.upper(), *near):
        await control.expect_no_effect("read", chat, uri=uri)
    await control.read(chat)
    binary = {"data": "/wD+gA==", "encoding": "base64"}
    chat.host.handlers["resourceRead"] = lambda call: call.reply(binary)
    data = (await control.do("read", control.other, uri=control.other.reference)).get("data")
    control.equal(data, binary["data"], "binary content")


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
