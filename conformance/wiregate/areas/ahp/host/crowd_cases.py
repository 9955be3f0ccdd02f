"""Tours of the crowd, written and generated. The ledger judges all that each member gets."""

from hypothesis import strategies as st

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.host.crowd import ARRIVALS, MOVES, CrowdScene
from wiregate.areas.ahp.host.rules import ANNOUNCES, ECHO, ONLY, ORDER, RECONNECT, REPLAY, SNAPSHOT
from wiregate.engine.errors import CannotRun
from wiregate.live.cases import case
from wiregate.live.clock import HOUR_MS
from wiregate.live.sampled import sampled
from wiregate_ref.ahp.protocol import ROOT

RULES = (ONLY, ECHO, ORDER, REPLAY, SNAPSHOT, ANNOUNCES, RECONNECT)
SHORT_TOUR = ("writes", "sees-a-session-pass", "follows-session", "leaves-session", "comes-back")
LONG_TOUR = (
    *("writes", "sees-a-session-pass", "follows-session", "follows-chat", "follows-root"),
    *("blunders", "leaves-session", "writes", "follows-session", "leaves-chat", "leaves-root"),
    *("follows-root", "sees-a-session-pass", "dithers", "comes-back"),
)
TOURS = {
    **{name: ("writes", name, *SHORT_TOUR) for name in ARRIVALS},
    **{name: ("writes", name, *LONG_TOUR) for name in ("starts-over", "comes-back")},
    "stays": ("writes-oddly", "sees-a-crash", "greets-again", "leaves-root", "leaves-other"),
}


@case(*RULES, each=TOURS)
async def member_that(host: CrowdScene, moves: tuple[str, ...]) -> None:
    """However a client came, each later move changes what it gets, and no more than that."""
    await host.walk([(0, move) for move in moves])


@sampled(
    *RULES,
    values=lambda large: st.lists(
        st.tuples(st.integers(0, 1), st.sampled_from(list(MOVES))),
        min_size=1,
        max_size=40 if large else 12,
    ),
    examples=3,
)
async def crowd(host: CrowdScene, steps: list[tuple[int, str]]) -> None:
    """Two clients subscribe, write, leave, start over and come back, in any order."""
    if not all(who in (0, 1) and move in MOVES for who, move in steps):
        raise CannotRun("the saved input is not a list of members and their moves")
    await host.walk(steps)


@case(REPLAY, RECONNECT)
async def an_hour_later(host: CrowdScene) -> None:
    """No timer of an old connection hits the new, and old actions are not silently forgotten.

    A host may hang up on an idle client, and forget one that has long been away.
    """
    await host.walk([(0, "comes-back")])
    back, away = host.members
    away.socket.wire.drop()
    await host.act_everywhere()
    await host.let_time_pass(HOUR_MS)
    if host.owner.socket.closed:
        host.owner = await host.watcher()
        await host.owner.subscribe(ROOT)
    await host.rename()
    await host.audit()
    resume = {"lastSeenServerSeq": host.since, "subscriptions": [*host.channels.values()]}
    await (await host.connect(away.id)).is_served("reconnect", ROOT, **resume)
    if not back.socket.closed:
        back.socket.wire.drop()
        await host.come_back(back, host.since, [host.session])


@case(REPLAY)
async def long_absence(host: CrowdScene) -> None:
    """After more actions than a host may keep, it gives them all or snapshots, and goes on.

    The search for the oldest action that it still replays ends on both sides of that edge.
    """
    for member in host.members:
        member.socket.wire.drop()
    await host.act_everywhere()
    host.owner.notify("unsubscribe")  # It spares the summaries.
    for _ in range(4):
        sent = [host.owner.dispatch(host.other, samples.titled("Busy")) for _ in range(260)]
        await host.owner.envelope(sent[-1])
    await host.owner.subscribe(ROOT)
    wanted = [host.no_channel(), *host.channels.values()]
    host.members[0], _ = await host.come_back(host.members[0], host.since, wanted)
    host.members[1], _ = await host.come_back(host.members[1], host.since, [host.session])
    order = [each["serverSeq"] for each in host.owner.envelopes(host.other)]
    low, high = 0, len(order) - 1
    while low < high:
        middle = (low + high) // 2
        host.members[1].socket.close()
        host.members[1], result = await host.come_back(host.members[1], order[middle], [host.other])
        low, high = (low, middle) if result["type"] == "replay" else (middle + 1, high)
    await host.walk([(0, "sees-a-session-pass"), (0, "writes"), (0, "comes-back")])
