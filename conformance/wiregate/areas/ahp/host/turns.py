"""Cases that create a session, and some a turn. Each disposes of its session."""

from datetime import UTC, datetime
from uuid import uuid4

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.host.caller import SHAPE, Caller
from wiregate.areas.ahp.host.reading import come_back
from wiregate.areas.ahp.host.scene import SessionScene
from wiregate.live.cases import case
from wiregate_ref.ahp.protocol import Code, Json

ECHO, ORDER, REPLAY = "ahp-host.echo", "ahp-host.order", "ahp-host.replay"
# A real provider starts its runtime on the first turn.
PROVIDER_SECONDS = 30


async def _start_turn(host: SessionScene) -> Json:
    action = samples.turn_started(str(uuid4()), "This is a protocol test. Do nothing.")
    action["startedAt"] = datetime.now(UTC).isoformat(timespec="milliseconds")[:-6] + "Z"
    echo = await host.owner.envelope(host.owner.dispatch(await host.chat(), action))
    host.check("rejectionReason" not in echo, "a valid turn was rejected", ECHO)
    return action


def announced(caller: Caller, method: str, session: str) -> bool:
    notices = caller.notices(method)
    return any(
        session == each.get("summary", {}).get("resource", each.get("session")) for each in notices
    )


async def _announce(host: SessionScene) -> None:
    """A host may keep an empty session out of its list until the first turn."""
    await host.owner.barrier()
    if host.has("chats") and not announced(host.owner, "root/sessionAdded", host.session):
        await _start_turn(host)
    await host.until(
        lambda: announced(host.owner, "root/sessionAdded", host.session),
        "root/sessionAdded",
        PROVIDER_SECONDS if host.context.server else 0,
    )


@case(ECHO, SHAPE)
async def echo(host: SessionScene) -> None:
    """An action comes back with its origin, to its sender and to another subscriber alike."""
    watcher = await host.watcher()
    own = await host.rename()
    host.equal(await watcher.envelope(own["origin"]), own, "envelope for another subscriber")


@case(ECHO, SHAPE, part="chats")
async def turn_is_echoed_and_kept(host: SessionScene) -> None:
    """A started turn is echoed, and is in the next snapshot."""
    turn_id, chat = (await _start_turn(host))["turnId"], await host.chat()
    state = (await (await host.client()).subscribe(chat, "chat-state"))["state"]
    turns = [*state["turns"], state.get("activeTurn", {})]
    host.check(turn_id in [turn.get("id") for turn in turns], "the turn is not in the snapshot")
    host.owner.dispatch(chat, samples.turn_ended(turn_id, "chat/turnCancelled"))


async def burst(host: SessionScene, size: int) -> list[Json]:
    actions = [samples.titled(f"wiregate {n}") for n in range(size)]
    origins = [host.owner.dispatch(host.session, action) for action in actions]
    echoes = [await host.owner.envelope(origin) for origin in origins]
    order = [echo["serverSeq"] for echo in echoes]
    host.check(order == sorted(set(order)), "the echoes are out of order", ORDER)
    return echoes


@case(ORDER)
async def ten_actions_at_once(host: SessionScene) -> None:
    """Actions keep their order, between the `fromSeq` of an earlier and of a later snapshot."""
    echoes = await burst(host, 10)
    later = await (await host.client()).subscribe(host.session, "session-state")
    host.check(host.snapshot["fromSeq"] < echoes[0]["serverSeq"], "fromSeq is not below them")
    host.check(later["fromSeq"] >= echoes[-1]["serverSeq"], "a later fromSeq is below them")
    host.equal(later["state"]["title"], "wiregate 9", "title in a later snapshot")


@case("ahp-host.subscribers-only")
async def unsubscribe(host: SessionScene) -> None:
    """Actions reach no client that never subscribed, and stop after `unsubscribe`."""
    watcher, stranger = await host.watcher(), await host.client()
    await watcher.envelope((await host.rename())["origin"])
    watcher.notify("unsubscribe", host.session)
    await watcher.barrier()
    origin = (await host.rename())["origin"]
    for caller in (watcher, stranger):
        await caller.barrier()
        host.check(not caller.find(origin), "an action reached a client that is not subscribed")


async def catch_up(host: SessionScene, gone: Caller, seen: int, missed: list[Json]) -> Caller:
    caller, result = await come_back(host, gone, seen, [host.session])
    if result["type"] == "snapshot":
        current = [
            each["fromSeq"] for each in result["snapshots"] if each["resource"] == host.session
        ]
        newest = max([seen, *(echo["serverSeq"] for echo in missed)])
        host.check(current and current[0] >= newest, "the snapshot is missing or old", REPLAY)
        return caller
    replayed = result["actions"]
    ours = [each for each in replayed if each.get("origin", {}).get("clientId") == host.owner.id]
    host.equal(ours, missed, "replayed actions", REPLAY)
    fits = all(each["serverSeq"] > seen and each["channel"] == host.session for each in replayed)
    host.check(fits, "the replay holds what was seen, or another channel", REPLAY)
    return caller


@case(REPLAY)
async def replay(host: SessionScene) -> None:
    """A client that comes back gets just what it missed, in the response, and is subscribed."""
    watcher = await host.watcher()
    seen = await watcher.envelope((await host.rename())["origin"])
    watcher.socket.wire.drop()
    missed = await burst(host, 2)
    await host.owner.subscribe(other := await host.create(), "session-state")
    await host.rename(other)  # An action on a channel that it never had.
    back = await catch_up(host, watcher, seen["serverSeq"], missed)
    await back.envelope((await host.rename())["origin"])


@case("ahp-host.announces", SHAPE)
async def session_comes_and_goes(host: SessionScene) -> None:
    """A session is announced and listed by its first turn, and no longer once it is disposed."""
    await _announce(host)
    host.check(host.session in await host.owner.sessions(), "an announced session is not listed")
    await host.owner.result("disposeSession", host.session)
    await host.until(
        lambda: announced(host.owner, "root/sessionRemoved", host.session), "root/sessionRemoved"
    )
    host.check(host.session not in await host.owner.sessions(), "a disposed session is listed")


@case("ahp-host.root-subscribers-only")
async def notifications_need_the_root(host: SessionScene) -> None:
    """A client that did not subscribe to the root is not told of sessions."""
    stranger = await host.client()
    await _announce(host)
    await host.owner.result("disposeSession", host.session)
    await host.until(
        lambda: announced(host.owner, "root/sessionRemoved", host.session), "root/sessionRemoved"
    )
    await stranger.barrier()
    told = [call.method for call in stranger.rpc.calls if call.method.startswith("root/")]
    host.equal(told, [], "notifications to a client that is not subscribed to the root")


INVALID = {"idle-cancel": "chat/turnCancelled", "host-only": "chat/turnComplete"}


@case("ahp-host.rejects-invalid", each=INVALID, part="chats")
async def invalid_action(host: SessionScene, kind: str) -> None:
    """Cancelling an idle chat, or completing a turn as a client, is echoed with a rejection."""
    origin = host.owner.dispatch(await host.chat(), samples.turn_ended("no-such-turn", kind))
    host.check("rejectionReason" in await host.owner.envelope(origin), f"{kind} was accepted")


NOWHERE = {
    "chat": ("ahp-chat:/", samples.turn_ended("t", "chat/turnCancelled")),
    "session": ("ahp-session:/", samples.titled("wiregate")),
}


@case("ahp-host.no-such-channel", each=NOWHERE)
async def action_on_nothing(host: SessionScene, nowhere: tuple[str, Json]) -> None:
    """An action on a channel that does not exist gets no echo. The next, valid one does."""
    origin = host.owner.dispatch(f"{nowhere[0]}{uuid4()}", nowhere[1])
    await host.rename()
    await host.owner.barrier()
    host.check(not host.owner.find(origin), "the action was echoed")


@case("ahp-host.no-such-channel")
async def action_on_a_disposed_session(host: SessionScene) -> None:
    """An action that was echoed while its session existed gets no echo afterwards."""
    action = (await host.rename())["action"]
    await host.owner.result("disposeSession", host.session)
    origin = host.owner.dispatch(host.session, action)
    await host.owner.request("subscribe", host.session)  # The same look-up, made later.
    await host.owner.barrier()
    host.check(not host.owner.find(origin), "the action was echoed")


@case("ahp-host.history-cursor", part="history")
async def made_up_turn_cursor(host: SessionScene) -> None:
    """`fetchTurns` works with no cursor, and answers one that it never gave with -32602."""
    await host.owner.result("fetchTurns", chat := await host.chat())
    for cursor in (f"wiregate-{uuid4()}", "999999", "-1", " ", "null"):
        response = await host.owner.request("fetchTurns", chat, cursor=cursor)
        host.expect_error(response, Code.INVALID_PARAMS)
