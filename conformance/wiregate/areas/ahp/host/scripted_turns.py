"""Many turns, on a host whose adapter says that no real model is behind it."""

from uuid import uuid4

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.host.caller import expect_error
from wiregate.areas.ahp.host.reading import META
from wiregate.areas.ahp.host.rules import ANNOUNCES, CURSOR, ECHO, ORDER, REJECTED, REPLAY
from wiregate.areas.ahp.host.scene import SessionScene
from wiregate.areas.ahp.host.turns import REPLY_MS, announce, new_turn, start_turn
from wiregate.engine.errors import NotCovered
from wiregate.live.cases import case
from wiregate.live.scene import blaming
from wiregate_ref.ahp.protocol import ROOT, Code, Json


@case(ORDER, ECHO, REJECTED, REPLAY, CURSOR, ANNOUNCES, part="chats")
async def turns_in_two_chats(host: SessionScene) -> None:
    """Turns are refused, cancelled, finished and cut short, as clients watch, join and return."""
    if not host.scripted_model:
        raise NotCovered("it starts many turns, so ahp-host.open must give scripted_model: true")
    other = await host.first_chat(await host.owner.subscribe(await host.create()))
    if not (other and await host.first_chat()):
        raise NotCovered("a new session has no chat")
    chat, reader, away = await host.chat(), await host.watcher(), await host.client()
    seen = (await host.owner.subscribe(other))["fromSeq"]
    await host.client(ROOT, other)
    await away.subscribe(chat)

    async def look() -> Json:
        await host.rename()
        return dict((await reader.subscribe(chat))["state"])

    away.extra = META
    first = await start_turn(host, away, chat)
    away.socket.wire.drop()
    await start_turn(host, host.owner, other, first)  # Ids are a chat's own.
    await announce(host)
    for action in (
        samples.turn_ended("another", "chat/turnCancelled"),
        samples.part_added(first, samples.markdown("Forged")),
        new_turn(str(uuid4())),
        samples.turn_ended(first),
    ):
        origin = host.owner.dispatch(chat, action)
        await look()
        with blaming(REJECTED if "rejectionReason" in (host.owner.find(origin) or {}) else ORDER):
            await host.rename()
            host.ledger.judge_snapshots()
    for cancels in (True, False, True, False):
        if active := (await look()).get("activeTurn"):
            if cancels:
                host.owner.dispatch(chat, samples.turn_ended(active["id"], "chat/turnCancelled"))
            else:
                await host.let_time_pass(REPLY_MS)
        if "activeTurn" not in await look():
            await start_turn(host, host.owner, chat)
    await host.come_back(away, seen, [other, chat, host.session])
    await _cursors_are_checked(host, chat, other, first)
    await host.rename()
    await host.audit()
    await host.dispose()
    await host.let_time_pass(REPLY_MS)
    await reader.request("subscribe", chat)
    await _reuse(host)


async def _reuse(host: SessionScene) -> None:
    """If the host takes the disposed session's URI, nothing of the old one is left."""
    if not await host.try_to_create(host.session):
        return
    host.snapshot = await host.owner.subscribe(host.session)
    state = (await host.owner.subscribe(await host.chat()))["state"]
    empty = not state["turns"] and "activeTurn" not in state
    host.check(empty, "a new session has the turns of a disposed one", ANNOUNCES)
    await announce(host)


async def _cursors_are_checked(host: SessionScene, chat: str, other: str, turn_id: str) -> None:
    """Neither what a cursor might be made of, nor one of another chat, is taken for one."""
    if not host.has("history"):
        return
    reader = await host.client()
    cursor = (await reader.subscribe(chat, view={"turns": 1}))["state"].get("turnsNextCursor")
    if cursor:
        tries = [(chat, f"{cursor}x"), *([(other, cursor)] if len(cursor) > 7 else [])]
    else:
        tries = [(chat, each) for each in ("0", "1", turn_id)]
    for uri, wrong in tries:
        response = await reader.request("fetchTurns", uri, cursor=wrong)
        expect_error(response, Code.INVALID_PARAMS, CURSOR)
