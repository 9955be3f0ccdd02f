"""Calls of one kind that are in flight at once, on two channels of a host and on a second host."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.client_scene import ops
from wiregate.areas.ahp.mocha.dispatch import UNCERTAIN, TurnScene
from wiregate.areas.ahp.scripted_host import Call
from wiregate.live.cases import case
from wiregate.live.instance import Call as Op

APART, HYDRATION = "ahp-mocha.independent", "ahp-mocha.ordered-hydration"
Answer = Callable[[], object]


async def _answer_in_turn(
    ahp: TurnScene, method: str, asked: list[Op], step: int, begin: Callable[[Call], Answer]
) -> None:
    """Of the calls that wait, each is begun, and then they are answered one by one."""
    while not all(op.reply for op in asked):
        await ahp.until(
            lambda: any(host.held.untaken for host in ahp.hosts) or all(op.reply for op in asked),
            f"{method}, or the end of each call",
        )
        await ahp.settle()
        for answer in [begin(call) for host in ahp.hosts for call in host.held.drain()][::step]:
            answer()
            await ahp.settle()


def _snapshot(call: Call) -> Answer:
    """It is taken between two actions, which both overtake it."""
    host, uri = call.client.host, call.channel
    call.client.subscribed.add(uri)
    action = samples.delta("t1", f"{host.seq},") if "turns" in host.states[uri] else None
    host.emit(uri, action or samples.titled("Before"))
    snapshot = deepcopy(host.snapshot(uri))
    host.emit(uri, action or samples.titled("After"))
    return partial(call.reply, {"snapshot": snapshot})


def _page(call: Call) -> Answer:
    def answer() -> None:
        turns = [samples.finished_turn(f"{call.params['cursor']} of {call.channel}")]
        more = {"turnsNextCursor": "last"} if call.params["cursor"] == "older" else {}
        call.client.host.emit(call.channel, {"type": "chat/turnsLoaded", "turns": turns, **more})
        call.reply({})

    return answer


@case(APART, HYDRATION, needs=ops("history"), each={"in-order": 1, "reversed": -1})
async def answered(ahp: TurnScene, step: int) -> None:
    """Snapshots, pages and echoes each reach their own call, in whichever order they come."""
    chats = [ahp.chat, ahp.add_chat(), ahp.add_sibling(), ahp.add_chat(await ahp.add_host())]
    for chat in chats:
        chat.state["activeTurn"] = samples.active_turn("t1", samples.markdown(""))
        chat.state["turnsNextCursor"] = "older"
        await ahp.prepare(chat)
    for host in ahp.hosts:
        for method in ("subscribe", "fetchTurns", "dispatchAction"):
            host.hold(method)
    asked = dict(ahp.start_subscribe(chat.target) for chat in chats)
    await _answer_in_turn(ahp, "subscribe", [*asked.values()], step, _snapshot)
    leases = dict(zip(asked, chats, strict=True))
    for lease, chat in leases.items():
        await ahp.expect_mirror(lease, chat, HYDRATION)
    loading = [ahp.start("history", lease=lease) for lease in leases]
    await _answer_in_turn(ahp, "fetchTurns", loading, step, _page)
    ahp.check(all([((await op).ok or {}).get("complete") for op in loading]), "history is cut")
    for method, refused in (("cancel", []), ("send", [chats[0].uri, chats[1].uri][::step][:1])):
        text = {"text": ahp.prompt()} if method == "send" else {}
        acting = [ahp.start(method, lease=lease, **text) for lease in leases]
        await _answer_in_turn(ahp, "dispatchAction", acting, step, partial(_echo, refused))
        for op, (lease, chat) in zip(acting, leases.items(), strict=True):
            accepted = (await op).ok is not None
            ahp.check(accepted != (chat.uri in refused), f"{method} got another's echo")
            await ahp.expect_mirror(lease, chat)


def _echo(refused: list[str], call: Call) -> Answer:
    return partial(call.client.host.echo, call, "No" if call.channel in refused else None)


@case(UNCERTAIN, APART)
async def overlapping_waits(ahp: TurnScene) -> None:
    """Each action has its own wait, which other traffic neither ends nor prolongs."""
    wait_ms, other = ahp.declared("echo_timeout_ms"), ahp.add_chat()
    leases = await ahp.lease(other), await ahp.lease()
    started = ahp.clock.now_ms()
    first, lost = await ahp.dispatch("send", leases[0], other)
    await ahp.pass_time_to(started + wait_ms // 2)
    other.emit(samples.turn_started("theirs"))
    other.emit(samples.turn_ended("theirs"))
    second = ahp.start("send", lease=leases[1], text=ahp.prompt())
    await ahp.pass_time_to(started + wait_ms)
    ahp.expect_uncertain(await ahp.until(lambda: first.reply, "send to end"))
    if ahp.clock.virtual and not lost.client.socket.closed:  # It may give such a host up.
        ahp.host.echo(lost)
        ahp.check(await ahp.still_waiting(second), "a send ended with another's wait", APART)
        ahp.host.echo(await ahp.host.take("dispatchAction"))
        ahp.check((await second).ok is not None, "an echoed turn was not accepted", APART)
