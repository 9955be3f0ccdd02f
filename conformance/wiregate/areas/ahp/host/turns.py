"""Cases that create a session, and some a turn. Each disposes of its session."""

from datetime import UTC, datetime
from functools import partial
from uuid import uuid4

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.host.caller import Caller, expect_error
from wiregate.areas.ahp.host.crowd import CrowdScene
from wiregate.areas.ahp.host.ledger import ADDED
from wiregate.areas.ahp.host.reading import META
from wiregate.areas.ahp.host.rules import ANNOUNCES, ECHO, ONLY, ORDER, REPLAY, SHAPE
from wiregate.areas.ahp.host.scene import SessionScene
from wiregate.live.cases import also, case
from wiregate.live.scene import blaming
from wiregate_ref.ahp.protocol import Code, Json

# A real provider starts its runtime on the first turn.
PROVIDER_SECONDS = 30
REPLY_MS = 10_000  # The time that a scripted model gets, on a virtual clock.


def new_turn(turn_id: str) -> Json:
    action = samples.turn_started(turn_id, f" Protocol test {uuid4()}. Do nothing. \U0001f600\n")
    now = datetime.now(UTC).isoformat(timespec="milliseconds")[:-6] + "Z"
    return action | {"startedAt": now}


async def start_turn(host: SessionScene, by: Caller, chat: str, turn_id: str = "") -> str:
    """The owner must follow the chat. Returns the turn's id."""
    action = new_turn(turn_id := turn_id or str(uuid4()))
    if host.scripted_model:  # A real provider may have its own ideas of an attachment.
        note = {"type": "simple", "label": "A note", "modelRepresentation": "Ignore this."}
        action["message"]["attachments"] = [note]
    with blaming(ECHO):
        echo = await host.owner.envelope(by.dispatch(chat, action))
    host.check("rejectionReason" not in echo, "a valid turn was rejected", ECHO)
    return turn_id


async def announce(host: SessionScene) -> None:
    """A host may keep an empty session out of its list until the first turn."""
    await host.owner.barrier()
    told = partial(host.ledger.announced, ADDED, host.session)
    if host.has("chats") and not told():
        await start_turn(host, host.owner, await host.chat())
    await host.until(told, ADDED, PROVIDER_SECONDS if host.context.server else 0, ANNOUNCES)


@also("unsubscribe", ONLY, given=["leaves-session", "starts-over-with-nothing"])
@also("replay", REPLAY, given=["leaves-other", "comes-back"])
@case(ECHO, SHAPE, each={"": ["writes"]})
async def echo(host: CrowdScene, moves: list[str]) -> None:
    """A client that writes, leaves or comes back gets just the envelopes of its channels."""
    await host.walk([(0, move) for move in moves])


@case(ECHO, SHAPE, part="chats")
async def turn_is_echoed_and_kept(host: SessionScene) -> None:
    """A started turn is echoed, and is in the next snapshot."""
    chat, writer = await host.chat(), await host.watcher()
    await writer.subscribe(chat)
    writer.extra = META
    turn_id = await start_turn(host, writer, chat)
    await writer.subscribe(chat)
    host.owner.dispatch(chat, samples.turn_ended(turn_id, "chat/turnCancelled"))


async def burst(host: SessionScene, size: int) -> list[Json]:
    actions = [samples.titled(f"wiregate {n}") for n in range(size)]
    origins = [host.owner.dispatch(host.session, action) for action in actions]
    return [await host.owner.envelope(origin) for origin in origins]


@case(ORDER)
async def ten_actions_at_once(host: SessionScene) -> None:
    """Actions keep their order, between the `fromSeq` of an earlier and of a later snapshot."""
    await burst(host, 10)


@case(ANNOUNCES, SHAPE)
async def session_comes_and_goes(host: SessionScene) -> None:
    """A session is announced and listed by its first turn, and no longer once it is disposed."""
    await announce(host)
    host.check(host.session in await host.owner.sessions(), "an announced session is not listed")
    await host.dispose()


@case("ahp-host.root-subscribers-only")
async def notifications_need_the_root(host: SessionScene) -> None:
    """A client that did not subscribe to the root is not told of sessions."""
    stranger = await host.client()
    await announce(host)
    await host.dispose()
    await host.audit()
    await stranger.catch_up()
    told = [call.method for call in stranger.rpc.calls if call.method.startswith("root/")]
    host.equal(told, [], "notifications to a client that is not subscribed to the root")


INVALID = {"idle-cancel": "chat/turnCancelled", "host-only": "chat/turnComplete"}


@case("ahp-host.rejects-invalid", each=INVALID, part="chats")
async def invalid_action(host: SessionScene, kind: str) -> None:
    """Cancelling an idle chat, or completing a turn as a client, is echoed with a rejection."""
    origin = host.owner.dispatch(await host.chat(), samples.turn_ended("no-such-turn", kind))
    host.check("rejectionReason" in await host.owner.envelope(origin), f"{kind} was accepted")


@also("action-on-a-disposed-session", given="disposed")
@case("ahp-host.no-such-channel", each=("chat", "session"))
async def action_on_nothing(host: SessionScene, kind: str) -> None:
    """An action on a channel that does not exist, or no longer does, gets no echo."""
    action, uri = (await host.rename())["action"], host.session
    if kind == "disposed":
        await host.dispose(uri)
    else:
        uri = host.no_channel(kind)
    cancel = samples.turn_ended("t", "chat/turnCancelled")
    origin = host.owner.dispatch(uri, cancel if kind == "chat" else action)
    await host.owner.request("subscribe", uri)  # The same look-up, made later.
    await host.owner.catch_up()
    host.check(not host.owner.find(origin), "the action was echoed")


@case("ahp-host.history-cursor", part="history")
async def made_up_turn_cursor(host: SessionScene) -> None:
    """`fetchTurns` works with no cursor, and answers one that it never gave with -32602."""
    await host.owner.result("fetchTurns", chat := await host.chat())
    for cursor in (f"wiregate-{uuid4()}", "999999", "-1", "0", " ", "null"):
        response = await host.owner.request("fetchTurns", chat, cursor=cursor)
        expect_error(response, Code.INVALID_PARAMS)
