"""Each thing that can happen while the client waits, and the holds at which it matters."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.chat import Chat
from wiregate.areas.ahp.client_scene import NOTICED
from wiregate.areas.ahp.mocha import catalogue, denials
from wiregate.areas.ahp.mocha.holds import CHECKS, ECHOES, PAGES, SNAPSHOTS, BusyScene
from wiregate.areas.ahp.samples import REJECTED
from wiregate.areas.ahp.scripted_host import LOSSES, HostCall
from wiregate.engine.case import slug
from wiregate.live.holds import Event, in_turn
from wiregate_ref.ahp.protocol import Json

E = TypeVar("E", bound=Event)

EVENTS: dict[str, Event] = {}
_PAIRS: set[tuple[str, str]] = set()
_VOIDS_ALSO_AT = {
    "unselected-chat": ("session-check", "session-snapshot", "sibling-snapshot", "history-page"),
    "revised-session": ("session-check", *SNAPSHOTS, "history-page"),
    "revised-chat": SNAPSHOTS,
}


def _add(name: str, event: Event, *holds: str) -> None:
    EVENTS[name] = lambda ahp: None if ahp.spoiled & {"lost", "closed"} else event(ahp)
    _PAIRS.update((hold, name) for hold in holds)


def _at(*holds: str) -> Callable[[E], E]:
    def add(event: E) -> E:
        _add(slug(event), event, *holds)
        return event

    return add


def fits(hold: str, event: str) -> bool:
    return (hold, event) in _PAIRS


@_at(*SNAPSHOTS, "chat-check", *PAGES)
async def session_removed(ahp: BusyScene) -> None:
    await _void(None, ahp)


async def _void(revocation: str | None, ahp: BusyScene) -> None:
    if "void" not in ahp.spoiled:
        if revocation:
            await denials.revoke(ahp, revocation)
        else:
            ahp.host.unlist(ahp.chat.session)
        await ahp.settle()
        ahp.spoiled.add("void")
        ahp.subscribes_when_void = ahp.subscribes_to_chat()


@_at("chat-check", "chat-snapshot")
async def both_unselected(ahp: BusyScene) -> None:
    """A second request has joined the wait by then."""
    if not ahp.spoiled:
        ahp.doomed.append(ahp.start_subscribe(ahp.chat.target)[1])
        await ahp.settle()
        await _void("unselected-chat", ahp)


@_at("session-snapshot")
def chat_removed(ahp: BusyScene) -> None:
    """The removal overtakes the session's snapshot, which still lists the chat."""
    ahp.spoiled.add("unlisted")
    ahp.chat.emit(samples.chat_removed(ahp.chat.uri))


@_at(*CHECKS, *SNAPSHOTS, "sibling-snapshot", "history-page", *ECHOES)
async def abort(ahp: BusyScene) -> None:
    ahp.spoiled.add("aborted")
    await ahp.must("abort")


@_at(*SNAPSHOTS, "sibling-snapshot", "history-page", *ECHOES)
def host_refuses(ahp: BusyScene, refuse: Callable[[HostCall], object] | None = None) -> None:
    if call := ahp.held:
        ahp.held = None
        ahp.spoiled.add("failed")
        if call.method == "subscribe":
            call.client.subscribed.discard(call.channel)
        ahp.host.echo(call, ahp.gossip) if call.action else (refuse or ahp.fail)(call)


@_at(*CHECKS, *SNAPSHOTS, "history-page", "last-page")
async def host_drops(ahp: BusyScene, how: str = "drop") -> None:
    pending = ahp.op if ahp.held else None
    ahp.spoiled.add("lost")
    ahp.held = None
    await ahp.go_down(ahp.host, how)
    if pending:
        await ahp.settled(ahp.catalogue, lambda _: pending.reply)
    if pending and not pending.reply:
        ahp.warn(NOTICED, "a call went on waiting for a host that had hung up")
        bounds = ("echo_timeout_ms", "request_timeout_ms")
        await ahp.pass_time(max(ahp.client.opened.get(bound, 1) for bound in bounds))


@_at("turn-echo")
async def entry_withdrawn(ahp: BusyScene) -> None:
    """A connection that the client itself gives up is lost like any other."""
    ahp.host.publish(ahp.user_data).unlink()
    await ahp.refresh()
    await ahp.settle()
    ahp.host.publish(ahp.user_data)
    await host_drops(ahp)


@_at("chat-snapshot", "sibling-snapshot", *ECHOES)
async def silence(ahp: BusyScene) -> None:
    """Until the wait for an echo is over, or until a request may have been given up."""
    if ahp.method in ("send", "cancel"):
        await ahp.pass_time(ahp.declared("echo_timeout_ms"))
        ahp.spoiled |= set() if ahp.spoiled else {"unanswered"}
        await ahp.until(lambda: ahp.op.reply, f"{ahp.method} to end", rule="ahp-mocha.uncertain")
    else:
        await ahp.pass_time(ahp.client.opened.get("request_timeout_ms", 1), real_ms=1)
        ahp.spoiled |= {"failed"} if ahp.op.reply else set()


@_at("turn-echo", "history-page")
async def release(ahp: BusyScene) -> None:
    """The echo may never be read now, so the call gets the time to give up."""
    ahp.spoiled.add("released")
    await ahp.ask("release", lease=ahp.own_lease)
    await ahp.settle()
    if ahp.method == "send" and not ahp.op.reply:
        await silence(ahp)


@_at("chat-check", *SNAPSHOTS, "history-page", *ECHOES, "first-page", "upgrade", "handshake")
async def shutdown(ahp: BusyScene) -> None:
    await ahp.happens(lambda: None, 0)  # Each upgrade that it has asked for has arrived.
    ahp.spoiled.add("closed")
    ahp.upgrades_when_closed = ahp.upgrades()
    ahp.start("shutdown")  # It may wait for what is held.


@_at(*SNAPSHOTS, "sibling-session-check", "sibling-chat-check", "history-page", "cancel-echo")
def chats_go_on(ahp: BusyScene) -> None:
    """Each host's counter is in turn the higher one, unless it is far behind."""
    for chat in (ahp.chat, *ahp.neighbours.values(), ahp.chat):
        chat.emit(samples.delta("t1", f"{chat.host.seq % 10},"))
        chat.emit(samples.turn_ended("t1", "chat/turnCancelled"), **REJECTED)
        chat.emit({"type": "x-wiregate/new", "turnId": "t1"}, samples.delta("t2", "stray"))
    ahp.chat.emit(samples.chat_removed(ahp.chat.uri), **REJECTED)
    ahp.chat.emit(samples.titled(ahp.private))


@_at("chat-snapshot", "turn-echo", "last-page")
def twin_interferes(ahp: BusyScene) -> None:
    """All that the second host says is about its own session, whatever the URIs and ids."""
    if not ahp.twin.accepting:
        return
    double, client = Chat(ahp.twin, ahp.chat.session, ahp.chat.uri), ahp.twin.clients[-1]
    client.subscribed.add(double.uri)
    double.emit(samples.delta("t1", "twin"))
    if ahp.held and ahp.held.action:
        double.emit(ahp.held.action, origin=ahp.held.origin)
    client.subscribed.discard(double.uri)
    if double.session in ahp.twin.sessions:
        ahp.twin.unlist(double.session)


@_at("chat-check", "chat-snapshot", "history-page", "turn-echo")
async def twin_drops(ahp: BusyScene) -> None:
    await ahp.go_down(ahp.twin)


@_at(*PAGES)
def sessions_change(ahp: BusyScene) -> None:
    for session in list(ahp.host.sessions):
        ahp.host.rename(session)
    catalogue.announce(ahp)
    ahp.host.unlist(catalogue.announce(ahp))
    if ahp.spare.session in ahp.host.sessions:
        ahp.host.unlist(ahp.spare.session)


@_at("chat-snapshot", "turn-echo", "upgrade", "handshake")
def refresh(ahp: BusyScene) -> None:
    ahp.start("refresh")


@_at("chat-snapshot", "history-page", "last-page")
async def host_asks(ahp: BusyScene) -> None:
    ahp.host.notify("x-wiregate/tell", text=ahp.gossip)
    own = ahp.held.id if ahp.held else None
    response = await ahp.host.ask(1 if own is None else own, "resourceRead", uri=ahp.gossip)
    ahp.check("error" in response, "resourceRead was served", "ahp-mocha.declines-requests")


@_at(*ECHOES)
def neighbours_cancel(ahp: BusyScene) -> None:
    """Their actions are rejected ahead of the one that is held, unless the client queues them."""
    for lease, chat in ahp.neighbours.items():
        chat.host.handlers["dispatchAction"] = partial(chat.host.echo, rejection="No")
        ahp.rejected.append(ahp.start("cancel", lease=lease))


async def _passing_lease(ahp: BusyScene, request: Json) -> str | None:
    """The lease, if it is given at once. A client may give one at a time."""
    lease, op = ahp.start_subscribe(request)
    ahp.passing.append((lease, op))
    await ahp.settle()
    await ahp.catalogue()  # A reply that was due comes before this one.
    return lease if op.reply and op.reply.ok is not None else None


@_at(*SNAPSHOTS, "history-page")
async def neighbours_read(ahp: BusyScene) -> None:
    """Their pages, and two more chats' snapshots, overtake what is held and its early actions."""
    if not ahp.spoiled:
        chats_go_on(ahp)
        ahp.reading += [ahp.start("history", lease=lease) for lease in ahp.neighbours]
        for chat in (ahp.add_sibling(), ahp.spare):
            await ahp.prepare(chat)
            if lease := await _passing_lease(ahp, chat.target):
                await ahp.expect_mirror(lease, chat)


@_at("chat-check", *SNAPSHOTS)
def second_lease(ahp: BusyScene) -> None:
    ahp.others.append(ahp.start_subscribe(ahp.chat.target))


@_at("chat-snapshot", "turn-echo")
async def session_lease_passes(ahp: BusyScene, on_chat: bool = False) -> None:
    """Another lease, on a channel that the waiting call needs, is given and closed."""
    if lease := await _passing_lease(ahp, ahp.chat.target if on_chat else ahp.chat.parent):
        await ahp.ask("release", lease=lease)


for _name in denials.REVOCATIONS:
    _add(_name, partial(_void, _name), "chat-check", *_VOIDS_ALSO_AT.get(_name, ()))
for _how in LOSSES:
    _add(f"host-{_how}", partial(host_drops, how=_how), "turn-echo")
_add(
    "host-closes", EVENTS["host-goodbye"], "chat-snapshot", "history-page", "cancel-echo", PAGES[0]
)
_add("no-snapshot", partial(host_refuses, refuse=lambda call: call.reply({})), *SNAPSHOTS)
_add(
    "chat-lease-passes", partial(session_lease_passes, on_chat=True), "history-page", "cancel-echo"
)
_add(
    "drop-and-shutdown", partial(in_turn, (partial(host_drops, how="reset"), shutdown)), "turn-echo"
)
_add(
    "changes-and-refresh",
    partial(in_turn, (sessions_change, refresh, catalogue.announce)),
    "last-page",
)
_add("abort-and-retry", partial(in_turn, (abort, second_lease)), "chat-check", *SNAPSHOTS)
_add("silence-and-retry", partial(in_turn, (silence, second_lease)), "chat-snapshot")
