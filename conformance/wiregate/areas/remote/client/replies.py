"""Which reply settles a call, and what of it the caller gets."""

from typing import Any

from wiregate.areas.remote.client.calls import (
    FOUR_SENDS,
    LAST_ERROR,
    MALFORMED,
    MATCHED,
    distract,
    expect_no_more,
    resent,
)
from wiregate.areas.remote.client.scene import Connected
from wiregate.areas.remote.client.scripted import OVERLOAD
from wiregate.engine.link import JsonObject
from wiregate.live.cases import case
from wiregate.live.manners import FRAGMENTS, TRICKLES
from wiregate_ref.retry import MAX_SENDS

EMPTY = "remote-retry.empty-reply"
EMPTIES: dict[str, Any] = {"zero": 0, "empty-string": "", "empty-list": []}
# Longer than a receive buffer, so that some read ends inside a character.
LARGE = {"data": ["\u20ac" * 50_000], "error": None, "method": "m", "id": 1}


@case("remote-retry.malformed", EMPTY, each=MALFORMED)
async def malformed_reply(scene: Connected, members: JsonObject) -> None:
    """A malformed reply is neither retried nor taken for a result, on a first send or a second."""
    retried = await scene.started()
    await resent(scene, retried)
    calls = [await scene.started(), retried]
    for call in calls:
        call.sends[-1].respond(members)
    rule = None if members else EMPTY
    for sends, call in enumerate(calls, 1):
        await expect_no_more(scene, call, sends)
        scene.check(call.outcome != "result", "a malformed reply was taken for a result", rule)


@case(
    "remote-retry.malformed",
    each={"null": [None], "false": [False, *EMPTIES.values()], "error-inside": [OVERLOAD, LARGE]},
)
async def any_result_is_a_result(scene: Connected, results: list[Any]) -> None:
    """A result that is null, false, empty, large or shaped like an error reaches the caller."""
    for result in results:
        call = await scene.started()
        call.sends[0].respond({"result": result, "jsonrpc": "2.0"})
        returned = (await scene.ends(call, "result"))["result"]
        scene.equal(None if returned == {} and result is None else returned, result, "result")


@case(MATCHED)
async def other_messages_settle_nothing(scene: Connected) -> None:
    """A server's request with the call's id, and a reply to another id, leave the call waiting."""
    call = await scene.started()
    await distract(scene, call.sends[0])
    await scene.give_time()
    scene.equal(call.outcome, None, "outcome before the call was answered")
    call.sends[0].answer()
    scene.server.link.end("close")  # A reply that came before the end counts.
    await scene.ends(call, "result")


@case(MATCHED)
async def replies_out_of_order(scene: Connected) -> None:
    """Three calls are answered last to first, in fragments around a ping. Each gets its own."""
    calls = [await scene.started() for _ in range(3)]
    scene.journal.manners |= {FRAGMENTS, TRICKLES}
    for call in reversed(calls):
        call.sends[0].respond({"result": {"for": f"\u20ac{call.name}"}})
    for call in calls:
        returned = await scene.ends(call, "result")
        scene.equal(returned["result"], {"for": "\u20ac" + call.name}, "result")


@case(MATCHED, "remote-retry.new-id")
async def late_reply_to_an_earlier_send(scene: Connected) -> None:
    """The second send has a new id. More replies to the first, before or after, do nothing."""
    call = await scene.started()

    async def repeat() -> None:
        for reply in (call.sends[0].answer, call.sends[0].fail, call.sends[0].overload):
            reply()
        await scene.settle()
        scene.check(not call.reply, "a second reply to the first send settled the call")

    await resent(scene, call, meanwhile=repeat)
    await repeat()
    await expect_no_more(scene, call, 2)
    await scene.answered(call)


def _lookalikes(own: Any) -> list[Any]:
    """Ids that a cast, a parser or a fold would take for this one."""
    if isinstance(own, int):
        return [own + 2**32, -own, str(own), f"{own}x", own + 0.5, None]
    return [f"{own}0", own[:-1], own.swapcase(), int(own) if own.isdecimal() else f" {own}", None]


@case(MATCHED)
async def id_that_only_looks_the_same(scene: Connected) -> None:
    """A reply under it is not the call's. The client may close the connection on it."""
    call = await scene.started()
    sent = call.sends[0]
    for other in (each for each in _lookalikes(sent.id) if each != sent.id):
        sent.link.socket.send({"id": other, "result": {"stray": True}})
        sent.link.socket.send({"id": other, "error": {"code": -32700, "message": "Stray"}})
        await scene.give_time()
        scene.check(call.outcome not in ("result", "error"), f"{other!r} passed for its id")
    if not (call.reply or sent.link.socket.closed):
        sent.answer()
        await scene.ends(call, "result", "closed")


@case(LAST_ERROR, "retry.all-three-retries")
async def last_error_keeps_any_data(scene: Connected) -> None:
    """Calls run out of sends together. The monitor compares what each gets with its last error."""
    errors: list[JsonObject] = [{"data": data} for data in EMPTIES.values()]
    errors += [{"data": False}, {"data": {}}]
    errors += [{"message": ' \u00e9"%s\n' * 400, "data": {"a": [None]}}, {}]
    calls = [await scene.started() for _ in errors]
    for number in range(1, MAX_SENDS):
        for call in calls:
            call.sends[-1].overload(data={"send": number})
        await scene.outwait_retries()
        for call in calls:
            await scene.sent(call, number + 1, "retry.all-three-retries")
    for call, error in zip(calls, errors, strict=True):
        call.sends[-1].overload(**error)
        await scene.ends(call, "error", rule=FOUR_SENDS)
