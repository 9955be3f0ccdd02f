"""Fetching older turns, and saying truly how far that got."""

from itertools import zip_longest

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.client_scene import ops
from wiregate.areas.ahp.mocha.limits import EDGE
from wiregate.areas.ahp.mocha.scene import LeaseScene
from wiregate.live.cases import case
from wiregate.live.values import CURSORS

STUCK = {"no-action": "", "no-turns": "same", "new-cursor": "new"}  # The cursor that is left.


@case("ahp-mocha.history", needs=ops("history"), each=EDGE)
async def history_pages(ahp: LeaseScene, excess: int) -> None:
    """History is complete within the declared number of pages, and `page-limit` beyond it."""
    limit = ahp.declared("history_pages")
    cursors = [*CURSORS, *map(str, range(1, limit + 3))][: max(1, limit + excess)]
    ahp.chat.state["turnsNextCursor"] = cursors[0]
    for number, (cursor, following) in enumerate(zip_longest(cursors, cursors[1:])):
        ahp.host.older[cursor] = samples.turns_loaded(f"t{number}", cursor=following)
    history = await ahp.must("history", lease=(lease := await ahp.lease()))
    expected = (False, "page-limit") if excess > 0 else (True, None)
    ahp.equal((history["complete"], history.get("reason")), expected, "outcome")
    ahp.equal("turnsNextCursor" in ahp.chat.state, excess > 0, "presence of a cursor")
    ahp.check(len(ahp.host.calls("fetchTurns")) <= limit, "it asked for more pages than declared")
    if excess == 1:
        rest = await ahp.must("history", lease=lease)
        ahp.equal(rest["complete"], True, "value of complete after a second call")


@case("ahp-mocha.history", needs=ops("history"), each=STUCK)
async def stuck_history(ahp: LeaseScene, cursor: str) -> None:
    """A page with no turns that leaves a cursor is `host-no-progress`, also after a good one."""
    ahp.host.older = {
        "same": samples.turns_loaded(cursor=cursor),
        "new": samples.turns_loaded("t0"),
        "good": samples.turns_loaded("t1", cursor="same"),
    }
    if not cursor:
        ahp.host.handlers["fetchTurns"] = lambda call: (
            ahp.host.serve(call) if call.params["cursor"] == "good" else call.reply({})
        )
    lease = await ahp.lease()
    for first in ("same", "good") if ahp.client.opened.get("history_pages", 0) > 2 else ("same",):
        ahp.chat.emit(samples.turns_loaded(cursor=first))
        await ahp.settle()
        history = await ahp.must("history", lease=lease)
        outcome = history["complete"], history.get("reason")
        ahp.equal(outcome, (False, "host-no-progress"), "outcome")
        ahp.check(ahp.chat.state["turnsNextCursor"] != "good", "it did not ask again")
