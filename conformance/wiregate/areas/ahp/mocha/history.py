"""Fetching older turns, and saying truly how far that got."""

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.client_scene import ops
from wiregate.areas.ahp.mocha.limits import EDGE
from wiregate.areas.ahp.mocha.scene import LeaseScene
from wiregate.areas.ahp.scripted_host import Call
from wiregate.live.cases import case
from wiregate.live.values import CURSORS


@case("ahp-mocha.history", needs=ops("history"), each=EDGE)
async def history_pages(ahp: LeaseScene, excess: int) -> None:
    """History is complete within the declared number of pages, and `page-limit` beyond it."""
    limit = ahp.declared("history_pages")
    # The first is that of the oldest page.
    cursors = [*CURSORS, *map(str, range(1, limit + 3))][: max(1, limit + excess)]
    ahp.chat.state["turnsNextCursor"] = cursors[-1]

    def serve(call: Call) -> None:
        left = cursors.index(call.params["cursor"])
        more = {"turnsNextCursor": cursors[left - 1]} if left else {}
        turn = samples.finished_turn(f"t{left}")
        ahp.chat.emit({"type": "chat/turnsLoaded", "turns": [turn], **more})
        call.reply({})

    ahp.host.handlers["fetchTurns"] = serve
    history = await ahp.must("history", lease=(lease := await ahp.lease()))
    expected = (False, "page-limit") if excess > 0 else (True, None)
    ahp.equal((history["complete"], history.get("reason")), expected, "outcome")
    ahp.check(
        excess > 0 or "turnsNextCursor" not in ahp.chat.state,
        "history is complete while a cursor is left",
    )
    ahp.check(len(ahp.host.calls("fetchTurns")) <= limit, "it asked for more pages than declared")
    if excess == 1:
        rest = await ahp.must("history", lease=lease)
        ahp.equal(rest["complete"], True, "value of complete after a second call")


@case(
    "ahp-mocha.history",
    needs=ops("history"),
    each={"no-action": "", "no-turns": "same", "new-cursor": "new"},
)
async def stuck_history(ahp: LeaseScene, cursor: str) -> None:
    """A host that gives no turns and keeps a cursor makes history `host-no-progress`."""
    ahp.chat.state["turnsNextCursor"] = "same"

    def serve(call: Call) -> None:
        if cursor:
            ahp.chat.emit({"type": "chat/turnsLoaded", "turns": [], "turnsNextCursor": cursor})
        call.reply({})

    ahp.host.handlers["fetchTurns"] = serve
    history = await ahp.must("history", lease=await ahp.lease())
    ahp.equal((history["complete"], history.get("reason")), (False, "host-no-progress"), "outcome")

    def once_more(call: Call) -> None:
        ahp.host.handlers["fetchTurns"] = serve
        turns = [samples.finished_turn("t1")]
        ahp.chat.emit({"type": "chat/turnsLoaded", "turns": turns, "turnsNextCursor": "same"})
        call.reply({})

    if (
        ahp.client.opened.get("history_pages", 0) > 2
    ):  # It gets stuck only after a page that brought a turn.
        ahp.host.handlers["fetchTurns"], before = once_more, len(ahp.host.calls("fetchTurns"))
        history = await ahp.must("history", lease=await ahp.lease())
        ahp.equal(history.get("reason"), "host-no-progress", "reason at the second page")
        ahp.check(len(ahp.host.calls("fetchTurns")) > before, "it did not ask again")


@case("ahp-mocha.history", needs=ops("history"))
async def history_fails(ahp: LeaseScene) -> None:
    """A page that the host refuses is not the end of the history. It can be asked for again."""
    ahp.chat.state["turnsNextCursor"] = "older"
    ahp.host.handlers["fetchTurns"] = ahp.fail
    lease = await ahp.lease()
    reply = await ahp.ask("history", lease=lease)
    ahp.check(not (reply.ok and reply.ok["complete"]), "history is complete after an error")
    del ahp.host.handlers["fetchTurns"]
    await ahp.refresh()
    history = await ahp.must("history", lease=await ahp.lease())
    ahp.equal(history["complete"], True, "value of complete once no cursor is left")
