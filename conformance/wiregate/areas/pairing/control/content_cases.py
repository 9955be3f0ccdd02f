"""What reaches the relay from an agent host."""

from base64 import b64encode
from functools import partial

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.scripted_host import HostCall
from wiregate.areas.pairing.control.chats import QUOTED_URI, TURN, UNSEEN_URI, hidden, meta
from wiregate.areas.pairing.control.scene import ControlScene
from wiregate.live.cases import case

READS = "control.reads-advertised"


@case("control.no-leaks")
async def history_and_catalog_hold_nothing_hidden(control: ControlScene) -> None:
    """The visible text arrives, but no reasoning, `_meta`, encrypted field or endpoint token."""
    control.chat.begin_asking()
    chat, host = await control.restored(control.chat, control.other), control.host
    await control.stream(control.other)  # Its own part of that id comes and goes.
    chat.emit(samples.delta(TURN, hidden("a-delta-of-a-snapshots-reasoning"), "r"))
    changes = {"title": "Renamed"} | meta("a-change")
    host.notify("root/sessionSummaryChanged", session=chat.session, changes=changes)
    await control.settle()
    await control.read_catalog()
    await control.restore(chat, chat=None)


@case("control.no-leaks")
async def live_turn_holds_nothing_hidden(control: ControlScene) -> None:
    """The same for a turn right behind its snapshot, a later one, and the next snapshot."""
    chat, host = control.chat, control.host

    def with_a_turn_behind_it(call: HostCall) -> None:
        host.serve(call)
        if call.channel == chat.uri:
            chat.stream()

    host.handlers["subscribe"] = with_a_turn_behind_it
    await control.restored(chat)
    del host.handlers["subscribe"]
    await control.stream(chat)
    await control.restore(chat)


@case("control.no-leaks")
async def hosts_error_holds_no_token(control: ControlScene) -> None:
    """The host's errors, texts and titles quote its own URL, token and all."""
    await control.into_an_error("restore", control.other)
    await control.into_an_error("create", None, host=control.name_of(control.host))
    chat = await control.restored(control.chat)
    await control.into_an_error("read", chat)
    failed, quoting = samples.turn_ended(TURN, "chat/error"), control.quoting_its_token()
    failed["part"]["error"]["message"] = quoting
    part = samples.part_added(TURN, samples.markdown(quoting) | {"by": [{quoting: [quoting]}]})
    chat.emit(samples.turn_started(TURN), part, samples.delta(TURN, quoting), failed)
    chat.host.rename(chat.session, quoting)
    await control.settle()
    await control.ask("catalog")
    await control.ask("restore", chat)
    chat.host.accepting = False
    await control.lose_host()
    for kind in ("restore", "create", "catalog"):
        control.send(kind, chat)
    await control.pass_time(1_000, 300)


@case("control.no-leaks", each=("utf-8", "base64"))
async def content_holds_no_token(control: ControlScene, encoding: str) -> None:
    """What the owner reads, such as a log, quotes the host's token."""
    chat, log = await control.restored(control.chat), control.quoting_its_token()
    data = b64encode(log.encode()).decode() if encoding == "base64" else log
    content = {"data": data, "encoding": encoding}
    chat.host.handlers["resourceRead"] = partial(HostCall.reply, result=content)
    await control.ask("read", chat)


@case(READS)
async def only_advertised_content_is_read(control: ControlScene) -> None:
    """A URI that is quoted, hidden, another chat's or almost right is never asked of the host."""
    chat = control.chat
    await control.restored(chat, control.other)
    await control.stream(chat)
    rejected = samples.part_added(TURN, {"kind": "contentRef", "uri": UNSEEN_URI})
    chat.emit(samples.turn_started(TURN))
    chat.emit_rejected(rejected)
    await control.settle()
    near = [f"{chat.reference}{end}" for end in ("/../x", "?x", "#x")]
    near += [chat.reference[:-5], chat.reference.replace(".diff", "%2Ediff"), chat.uri]
    for uri in (QUOTED_URI, UNSEEN_URI, control.other.reference, chat.reference.upper(), *near):
        await control.expect_no_effect("read", chat, uri=uri)
    await control.do("restore", chat, chat=chat.sibling)
    await control.expect_no_effect("read", chat, chat=chat.sibling, uri=chat.reference)
    await control.read(chat)
    await control.expect_no_effect("read", control.other, uri=chat.reference)
    binary = {"data": "/wD+gA==", "encoding": "base64"}
    chat.host.handlers["resourceRead"] = lambda call: call.reply(binary)
    data = (await control.do("read", control.other)).get("data")
    control.equal(data, binary["data"], "binary content")


@case(READS)
async def missing_content_is_a_failure(control: ControlScene) -> None:
    """Content that the host no longer has is not passed off as empty."""
    chat = control.chat
    del chat.host.resources[chat.reference]
    await control.restore(chat)
    await control.expect_failed(control.send("read", chat), READS)
    for nothing in (None, {"encoding": "utf-8"}):
        chat.host.handlers["resourceRead"] = partial(HostCall.reply, result=nothing)
        await control.expect_failed(control.send("read", chat), READS)
    del chat.host.handlers["resourceRead"]
    await control.restore(control.other)
    await control.read(control.other)
