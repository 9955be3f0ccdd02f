"""Each thing that can happen while the client waits."""

from collections.abc import Awaitable, Callable
from functools import partial

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.client_scene import NOTICED, Chat
from wiregate.areas.ahp.mocha import catalogue, denials
from wiregate.areas.ahp.mocha.holds import SUBSCRIBING, BusyScene
from wiregate.areas.ahp.samples import OTHER_CLIENT
from wiregate.areas.ahp.scripted_host import Call
from wiregate.live.holds import Event
from wiregate.live.instance import Call as Op


async def _voids(how: str, on_chat: bool, ahp: BusyScene) -> None:
    if "void" not in ahp.spoiled:
        if how == "removed":
            catalogue.remove(ahp.host, ahp.chat.session)
        else:
            await denials.revoke(ahp, (how, on_chat))
        await ahp.settle()
        ahp.spoiled.add("void")
        ahp.subscribes_when_void = ahp.subscribes_to_chat()


async def _aborts(ahp: BusyScene) -> None:
    ahp.spoiled.add("aborted")
    await ahp.must("abort")


def _host_refuses(ahp: BusyScene) -> None:
    def refuse(call: Call) -> None:
        ahp.spoiled.add("failed")
        if call.method == "subscribe":
            call.client.subscribed.discard(call.channel)
        ahp.host.echo(call, ahp.gossip) if call.action else ahp.fail(call)

    ahp.answer(refuse)


async def _host_drops(how: str, ahp: BusyScene) -> None:
    pending = ahp.waiting[1] if ahp.held and ahp.waiting else None
    ahp.spoiled.add("lost")
    ahp.held = None
    await ahp.go_down(ahp.host, how)
    if pending and not await ahp.settled(partial(_ended, pending), bool):
        ahp.warn(NOTICED, "a call went on waiting for a host that had hung up")
        bounds = ("echo_timeout_ms", "request_timeout_ms")
        await ahp.pass_time(max(ahp.client.opened.get(bound, 1) for bound in bounds))


async def _stays_silent(ahp: BusyScene) -> None:
    """Until the wait for an echo is over, or until a request may have been given up."""
    assert ahp.waiting
    name, op = ahp.waiting
    if name in ("send", "cancel"):
        await ahp.pass_time(ahp.declared("echo_timeout_ms"))
        ahp.spoiled |= set() if ahp.spoiled else {"unanswered"}
        await ahp.until(lambda: op.reply, f"{name} to end", rule="ahp-mocha.uncertain")
    else:
        await ahp.pass_time(ahp.client.opened.get("request_timeout_ms", 1), real_ms=1)
        ahp.spoiled |= {"failed"} if op.reply else set()


async def _releases(ahp: BusyScene) -> None:
    """The echo may never be read now, so the call gets the time to give up."""
    ahp.spoiled.add("released")
    await ahp.ask("release", lease=ahp.own_lease)
    await ahp.settle()
    if ahp.waiting and ahp.waiting[0] == "send" and not ahp.waiting[1].reply:
        await _stays_silent(ahp)


async def _ended(op: Op) -> bool:
    return op.reply is not None


async def _shuts_down(ahp: BusyScene) -> None:
    await ahp.happens(lambda: None, 0)  # Each upgrade that it has asked for has arrived.
    ahp.spoiled.add("closed")
    ahp.upgrades_when_closed = ahp.upgrades()
    ahp.start("shutdown")  # It may wait for what is held.


def _chats_go_on(ahp: BusyScene) -> None:
    """Each host's counter is in turn the higher one, unless it is far behind."""
    rejected = {"origin": OTHER_CLIENT, "rejectionReason": "No"}
    for chat in (ahp.chat, *ahp.neighbours.values(), ahp.chat):
        chat.emit(samples.delta("t1", f"{chat.host.seq % 10},"))
        chat.emit(samples.turn_ended("t1", "chat/turnCancelled"), **rejected)
        chat.emit({"type": "x-wiregate/new", "turnId": "t1"})
        chat.emit(samples.delta("another-turn", "stray"))
    removal = {"type": "session/chatRemoved", "chat": ahp.chat.uri}
    ahp.host.emit(ahp.chat.session, removal, **rejected)
    ahp.host.emit(ahp.chat.session, {"type": "session/titleChanged", "title": ahp.private})


def _twin_interferes(ahp: BusyScene) -> None:
    """All that the second host says is about its own session, whatever the URIs and ids."""
    if not ahp.twin.accepting:
        return
    double, client = Chat(ahp.twin, ahp.chat.session, ahp.chat.uri), ahp.twin.clients[-1]
    client.subscribed.add(double.uri)
    double.emit(samples.delta("t1", "twin"))
    if (held := ahp.held) and held.action:
        origin = {"clientId": held.client.id, "clientSeq": held.params.get("clientSeq")}
        double.emit(held.action, origin=origin)
    client.subscribed.discard(double.uri)
    if double.session in ahp.twin.sessions:
        catalogue.remove(ahp.twin, double.session)


def _sessions_change(ahp: BusyScene) -> None:
    for session in list(ahp.host.sessions):
        catalogue.rename(ahp.host, session)
    catalogue.announce(ahp)
    catalogue.remove(ahp.host, catalogue.announce(ahp))
    if ahp.spare.session in ahp.host.sessions:
        catalogue.remove(ahp.host, ahp.spare.session)


async def _host_asks(ahp: BusyScene) -> None:
    ahp.host.notify("x-wiregate/tell", text=ahp.gossip)
    own = ahp.held.id if ahp.held else None
    response = await ahp.host.ask(1 if own is None else own, "resourceRead", uri=ahp.gossip)
    ahp.check("error" in response, "resourceRead was served", "ahp-mocha.declines-requests")


async def _neighbours_cancel(ahp: BusyScene) -> None:
    """Their actions are rejected ahead of the one that is held, unless the client queues them."""
    for lease, chat in ahp.neighbours.items():
        chat.host.handlers["dispatchAction"] = partial(chat.host.echo, rejection="No")
        ahp.rejected.append(ahp.start("cancel", lease=lease))


def _second_lease(ahp: BusyScene) -> None:
    ahp.others.append(ahp.start_subscribe(ahp.chat.target))


async def _retries(give_up: Callable[[BusyScene], Awaitable[None]], ahp: BusyScene) -> None:
    """The answer to the abandoned call then comes while a later one is at work."""
    await give_up(ahp)
    await ahp.settle()
    _second_lease(ahp)


async def _lease_passes(on_chat: bool, ahp: BusyScene) -> None:
    """Another lease, on a channel that the waiting call needs, is given and closed."""
    lease, op = ahp.start_subscribe(ahp.chat.target if on_chat else ahp.chat.parent)
    ahp.passing.append((lease, op))
    if not await ahp.still_waiting(op):  # A client may give one lease at a time.
        await ahp.ask("release", lease=lease)


async def _twin_drops(ahp: BusyScene) -> None:
    await ahp.go_down(ahp.twin)


async def _drops_and_shuts_down(ahp: BusyScene) -> None:
    await _host_drops("reset", ahp)
    await _shuts_down(ahp)


async def _withdraws_its_entry(ahp: BusyScene) -> None:
    """A connection that the client itself gives up is lost like any other."""
    ahp.host.publish(ahp.user_data).unlink()
    await ahp.refresh()
    await ahp.settle()
    ahp.host.publish(ahp.user_data)
    await _host_drops("drop", ahp)


def _gives_no_snapshot(ahp: BusyScene) -> None:
    def answer(call: Call) -> None:
        ahp.spoiled.add("failed")
        call.client.subscribed.discard(call.channel)
        call.reply({})

    ahp.answer(answer)


def _removes_the_chat(ahp: BusyScene) -> None:
    """The removal overtakes the session's snapshot, which still lists the chat."""
    ahp.spoiled.add("unlisted")
    ahp.host.emit(ahp.chat.session, {"type": "session/chatRemoved", "chat": ahp.chat.uri})


async def _unselects_two(ahp: BusyScene) -> None:
    """A second request has joined the wait by then."""
    if not ahp.spoiled:
        ahp.doomed.append(ahp.start_subscribe(ahp.chat.target)[1])
        await ahp.settle()
        await _voids("unselected", True, ahp)


async def _changes_amid_refreshes(ahp: BusyScene) -> None:
    _sessions_change(ahp)
    ahp.start("refresh")
    await ahp.settle()
    catalogue.announce(ahp)


def _unless_over(event: Event) -> Event:
    return lambda ahp: None if ahp.over else event(ahp)


SPOILERS: dict[str, Event] = {
    "chat-unselected": partial(_voids, "unselected", True),
    "session-revised": partial(_voids, "revised", False),
    "session-removed": partial(_voids, "removed", False),
    "abort": _aborts,
    "host-refuses": _host_refuses,
    "silence": _stays_silent,
}
_OTHERS: dict[str, Event] = {
    "host-drops": partial(_host_drops, "drop"),
    "host-closes": partial(_host_drops, "goodbye"),
    "drop-and-shutdown": _drops_and_shuts_down,
    "entry-withdrawn": _withdraws_its_entry,
    "no-snapshot": _gives_no_snapshot,
    "chat-removed": _removes_the_chat,
    "both-unselected": _unselects_two,
    "changes-and-refresh": _changes_amid_refreshes,
    "shutdown": _shuts_down,
    "release": _releases,
    "second-lease": _second_lease,
    "abort-and-retry": partial(_retries, _aborts),
    "silence-and-retry": partial(_retries, _stays_silent),
    "session-lease-passes": partial(_lease_passes, False),
    "chat-lease-passes": partial(_lease_passes, True),
    "twin-drops": _twin_drops,
    "refresh": lambda ahp: ahp.start("refresh"),
    "chats-go-on": _chats_go_on,
    "twin-interferes": _twin_interferes,
    "sessions-change": _sessions_change,
    "host-asks": _host_asks,
    "neighbours-cancel": _neighbours_cancel,
}
EVENTS = {name: _unless_over(event) for name, event in (SPOILERS | _OTHERS).items()}

# Where an event has something to disturb that no written case does.
_ONLY_AT = {
    "host-drops": (*SUBSCRIBING, "history-page", "turn-echo", "last-page"),
    "host-closes": ("chat-snapshot", "history-page", "cancel-echo", "first-page"),
    "shutdown": (
        *("chat-check", "session-snapshot", "chat-snapshot", "history-page", "cancel-echo"),
        *("first-page", "upgrade", "handshake"),
    ),
    "drop-and-shutdown": ("turn-echo",),
    "entry-withdrawn": ("turn-echo",),
    "no-snapshot": ("session-snapshot", "chat-snapshot"),
    "chat-removed": ("session-snapshot",),
    "both-unselected": ("chat-check", "chat-snapshot"),
    "changes-and-refresh": ("last-page",),
    "chat-unselected": ("session-check", "session-snapshot", "sibling-snapshot"),
    "session-revised": ("session-check", "session-snapshot", "chat-snapshot", "history-page"),
    "session-removed": ("session-snapshot", "chat-snapshot", "first-page", "last-page"),
    "abort": (*SUBSCRIBING, "sibling-snapshot", "history-page", "turn-echo", "cancel-echo"),
    "host-refuses": (
        "session-snapshot",
        *("chat-snapshot", "sibling-snapshot"),
        "history-page",
        "turn-echo",
        "cancel-echo",
    ),
    "silence": ("chat-snapshot", "sibling-snapshot", "turn-echo", "cancel-echo"),
    "release": ("turn-echo", "history-page"),
    "second-lease": ("chat-check", "session-snapshot", "chat-snapshot"),
    "abort-and-retry": ("chat-check", "session-snapshot", "chat-snapshot"),
    "silence-and-retry": ("chat-snapshot",),
    "session-lease-passes": ("chat-snapshot", "turn-echo"),
    "chat-lease-passes": ("history-page", "cancel-echo"),
    "twin-drops": ("chat-check", "chat-snapshot", "history-page", "turn-echo"),
    "refresh": ("chat-snapshot", "turn-echo", "upgrade", "handshake"),
    "chats-go-on": ("session-snapshot", "chat-snapshot", "history-page", "cancel-echo"),
    "twin-interferes": ("chat-snapshot", "turn-echo", "last-page"),
    "sessions-change": ("first-page", "last-page"),
    "host-asks": ("chat-snapshot", "history-page", "last-page"),
    "neighbours-cancel": ("turn-echo", "cancel-echo"),
}


def fits(hold: str, event: str) -> bool:
    return hold in _ONLY_AT[event]
