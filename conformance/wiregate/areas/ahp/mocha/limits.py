"""Each bound, met exactly and passed by one. A check takes how far past the bound to go."""

from copy import deepcopy
from functools import partial

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.client_scene import Chat, ops, outline
from wiregate.areas.ahp.mocha.catalogue import announce, remove
from wiregate.areas.ahp.mocha.scene import CLOSE, LeaseScene, MochaScene
from wiregate.areas.ahp.protocol.hosts import page_oddly
from wiregate.areas.ahp.registry.records import DEAD_PID, entries_in, record, write
from wiregate.areas.ahp.scripted_host import Call
from wiregate.live.cases import case
from wiregate.live.manners import json_text
from wiregate_ref.ahp.protocol import Json, json_size, notification

HOSTS = "ahp-mocha.host-limit"
MIB = 1024 * 1024
EDGE = {"at": 0, "over": 1}


def _filler(size: int) -> str:
    """That many bytes, in fewer characters, so that counting characters comes out short."""
    return 'é"\n' * 20 + "x" * (size - 120)


def _fill(chat: Chat, size: int) -> None:
    chat.host.garnish = lambda message: message
    part = samples.markdown("")
    chat.state["activeTurn"] = samples.active_turn("t1", part)
    part["content"] = _filler(size - json_size(chat.state))


async def _lease_if_within(ahp: LeaseScene, chat: Chat, excess: int) -> None:
    await ahp.prepare(chat)
    lease, subscribing = ahp.start_subscribe(chat.target)
    if (await subscribing).ok is None:
        ahp.check(excess > 0, "a snapshot within the limit was refused")
    else:
        await _mirrors_if_within(ahp, chat, lease, excess)


async def _mirrors_if_within(ahp: LeaseScene, chat: Chat, lease: str, excess: int) -> None:
    expected = None if excess > 0 else outline(chat.state)
    view = await ahp.settled(lambda: ahp.view(lease), lambda view: view == expected)
    if excess > 0:
        whole = view == outline(chat.state)
        ahp.check(view is None, f"past the limit, the state was {'kept' if whole else 'trimmed'}")
    else:
        ahp.check(view == expected, f"within the limit, the state was {'cut' if view else 'lost'}")


async def _catalogue_is(ahp: MochaScene, size: int, cut: bool) -> None:
    async def look() -> Json:
        sessions = (await ahp.catalogue()).get(ahp.host.id, {})
        return {"sessions": len(sessions), "partial": await ahp.partial()}

    await ahp.expect(look, {"sessions": size, "partial": cut}, "catalogue")


def _page_of(pages: list[list[Json]], call: Call) -> None:
    number = int(call.params.get("cursor", 0))
    more = {"nextCursor": str(number + 1)} if pages[number + 1 :] else {}
    call.reply({"items": pages[number], **more})


async def _heals(ahp: MochaScene) -> None:
    ahp.host.sessions = dict(list(ahp.host.sessions.items())[:2])
    await ahp.refresh()
    await _catalogue_is(ahp, 2, cut=False)


@case(HOSTS, "ahp-mocha.same-hosts", each=EDGE)
async def hosts(ahp: MochaScene, excess: int) -> None:
    """Eight hosts are used. Of more, the same eight each time, and the catalogue is partial."""
    for _ in range(7 + excess):
        await ahp.add_host()
    for name in ("0", "z"):  # Records that are skipped take no place.
        write(entries_in(ahp.user_data), record(name, pid=DEAD_PID))
    await ahp.refresh()
    chosen = set(await ahp.catalogue())
    ahp.equal(len(chosen), min(8, 8 + excess), "number of hosts")
    ahp.equal(await ahp.partial(), excess > 0, "partial flag")
    for name in ("0", "z"):  # Later ones, which sort before and after the rest.
        await ahp.add_host(instanceId=f"{name}-late")
    await ahp.refresh()
    now = set(await ahp.catalogue())
    ahp.equal(len(now), min(8, 10 + excess), "number of hosts after two more came")
    in_use = [host for host in ahp.hosts if any(not c.socket.closed for c in host.clients)]
    ahp.check(len(in_use) <= 8, f"it is connected to {len(in_use)} hosts")
    if not chosen <= now:
        ahp.warn("ahp-mocha.same-hosts", "a host that was in use lost its place")
    for path in entries_in(ahp.user_data).iterdir():
        path.unlink()
    waiting = [host for host in ahp.hosts if host not in in_use]
    for host in waiting:
        host.publish(ahp.user_data)
    await ahp.refresh()
    await ahp.tick()  # A client may free the places only at the end of a refresh.
    listed = set(await ahp.catalogue())
    ahp.check(listed >= {host.id for host in waiting}, "hosts with no entry keep others out")
    ahp.check(not await ahp.partial(), "the catalogue is still partial, with few hosts left")


@case(CLOSE, HOSTS, needs=ops("shutdown"), each={"answer": False, "shutdown": True})
async def crowd_of_slow_hosts(ahp: MochaScene, closes: bool) -> None:
    """Two refreshes at once share the 8 places, and closing hands them to nobody."""
    for _ in range(9):
        await ahp.add_host()
    for host in ahp.hosts:
        host.hold("initialize")
    for _ in range(2):
        ahp.start("refresh")
        await ahp.until(lambda: any(host.held.all for host in ahp.hosts), "an initialize")
        await ahp.happens(lambda: None, 0)
    if closes:
        tried = ahp.upgrades()
        ahp.start("shutdown")
        return await ahp.expect_it_stays_closed(tried)
    for host in ahp.hosts:
        del host.handlers["initialize"]
        for call in host.held.drain():
            host.serve(call)
    await ahp.refresh()
    listed = await ahp.settled(ahp.catalogue, lambda seen: len(seen) == 8)
    return ahp.equal(len(listed), 8, "number of hosts", HOSTS)


@case("ahp-mocha.hosts-stand-alone", "ahp-mocha.places-refilled")
async def failing_hosts(ahp: MochaScene) -> None:
    """Hosts that refuse keep none of eight good ones out, or else the catalogue is partial."""
    for name in "01yz":  # They sort before and after the rest.
        (await ahp.add_host(instanceId=f"{name}-bad")).accepting = False
    for _ in range(7):
        await ahp.add_host()
    await ahp.refresh()
    if len(await ahp.settled(ahp.catalogue, lambda seen: len(seen) == 8)) < 8:
        ahp.check(await ahp.partial(), "a good host is left out, and the catalogue is not partial")
        ahp.warn("ahp-mocha.places-refilled", "hosts that failed kept a good one out")


@case("ahp-mocha.session-limit", each=EDGE)
async def sessions(ahp: MochaScene, excess: int) -> None:
    """500 sessions are listed. Of more, 500 are, and the catalogue is partial."""
    ahp.send_plainly()
    for _ in range(499 + excess):
        ahp.host.add_session("")
    ahp.host.page_size = 250
    other = ahp.add_chat(await ahp.add_host())
    await ahp.refresh()
    await _catalogue_is(ahp, min(500, 500 + excess), excess > 0)
    listed = (await ahp.catalogue()).get(other.host.id, {})
    ahp.check(other.session in listed, "one host's sessions counted against another's")
    every = [*ahp.host.sessions.values()]
    for pages in ([every], [every[:300], every[200:], []]):  # One page; repeats, and an empty end.
        ahp.host.handlers["listSessions"] = partial(_page_of, pages)
        await ahp.refresh()
        if excess > 0 or len(pages) == 1:  # At 500, a client need not read on to find the end.
            await _catalogue_is(ahp, min(500, 500 + excess), excess > 0)
        else:
            ahp.equal(len((await ahp.catalogue())[ahp.host.id]), len(every), "number of sessions")
    del ahp.host.handlers["listSessions"]
    await _heals(ahp)


@case("ahp-mocha.session-limit", each=EDGE)
async def announced_sessions(ahp: MochaScene, excess: int) -> None:
    """The same holds for sessions that come by notification."""
    ahp.send_plainly()
    for _ in range(495):
        ahp.host.add_session("")
    await ahp.refresh()
    for _ in range(4 + excess):
        ahp.host.notify("root/sessionAdded", summary=ahp.host.sessions[ahp.add_chat().session])
    ahp.host.notify("root/sessionAdded", summary=ahp.host.sessions[ahp.chat.session])  # Not new.
    await _catalogue_is(ahp, min(500, 500 + excess), excess > 0)
    if excess <= 0:  # A place that is given up is free again.
        remove(ahp.host, ahp.chat.session)
        announce(ahp)
        await _catalogue_is(ahp, 500 + excess, cut=False)
    else:  # One that comes while exactly 500 are being listed.
        ahp.host.sessions = dict([*ahp.host.sessions.items()][:500])
        page = {"items": [*ahp.host.sessions.values()]}
        ahp.host.hold("listSessions")
        refreshing = ahp.start("refresh")
        call = await ahp.host.take("listSessions")
        announce(ahp)
        call.reply(page)
        await refreshing
        await _catalogue_is(ahp, 500, cut=True)


@case("ahp-mocha.page-limit", each=EDGE)
async def pages(ahp: MochaScene, excess: int) -> None:
    """Ten pages are read. If there are more, the catalogue is partial."""
    for _ in range(9 + excess):
        ahp.add_chat()
    other = await ahp.add_host()  # It has pages, and cursors, of its own.
    for _ in range(3):
        ahp.add_chat(other)
    ahp.host.page_size = other.page_size = 1
    await ahp.refresh()
    await _catalogue_is(ahp, min(10, 10 + excess), excess > 0)
    await _heals(ahp)


@case("ahp-mocha.page-limit")
async def cursor_loop(ahp: MochaScene) -> None:
    """A list whose cursors go round in a circle is given up within ten pages, as partial."""
    ahp.add_chat()
    page_oddly(ahp.host, "loop")
    await ahp.refresh()
    ahp.check(len(ahp.host.calls("listSessions")) <= 10, "it asked for more than ten pages")
    ahp.equal(await ahp.partial(), True, "partial flag")


@case("ahp-mocha.channel-limit", needs=ops("release"))
async def released_channels(ahp: LeaseScene) -> None:
    """A channel that was given up no longer counts."""
    for chat in [ahp.add_chat() for _ in range(9)]:
        await ahp.must("release", lease=await ahp.lease(chat))


@case("ahp-mocha.channel-limit", each=EDGE)
async def channels(ahp: LeaseScene, excess: int) -> None:
    """15 channels besides the root are granted, and never 17. A refusal evicts nothing."""
    chats = [ahp.add_chat() for _ in range(17 if excess > 0 else 13 + excess)]
    elsewhere, sibling = ahp.add_chat(await ahp.add_host()), ahp.add_sibling()
    first = await ahp.lease()
    granted = await fill_channels(ahp, chats, at_least=min(13, len(chats)))
    await ahp.expect_view(first, [])
    if excess > 0:
        await ahp.lease(elsewhere)
        await ahp.prepare(sibling)
        await ahp.try_lease(sibling.target)
        shared, _ = await ahp.try_lease(chats[0].parent)
        ahp.check(shared.ok is not None or 0 not in granted, "a held channel took another place")
        for number in granted if ahp.client.offers("release") else ():
            await ahp.must("release", lease=granted[number])
        await fill_channels(ahp, chats, at_least=12 * ahp.client.offers("release"))


async def fill_channels(ahp: LeaseScene, chats: list[Chat], at_least: int) -> dict[int, str]:
    """Ask for their sessions all at once, so that a count which lags behind shows.

    Returns the leases that were given, by their chat's index.
    """
    for chat in chats:
        ahp.select(chat)
    await ahp.install_policy()
    asking = [ahp.start_subscribe(chat.parent) for chat in chats]
    leases = {n: lease for n, (lease, op) in enumerate(asking) if (await op).ok is not None}
    granted = len(leases)
    most, rule = ahp.host.most_channels, "ahp-mocha.channel-limit"
    ahp.check(granted >= at_least, f"only {granted} of {at_least} free channels were given", rule)
    ahp.check(max(most, granted) <= 16, f"{max(most, granted)} channels were held at once", rule)
    return leases


@case("ahp-mocha.turn-limit", each=EDGE)
async def turns(ahp: LeaseScene, excess: int) -> None:
    """A snapshot of 2,000 finished turns is taken whole. A longer one is refused."""
    ahp.send_plainly()
    ahp.chat.state["turns"] = [samples.finished_turn(f"t{n}") for n in range(2000 + excess)]
    ahp.chat.state["activeTurn"] = samples.active_turn("unfinished")
    await _lease_if_within(ahp, ahp.chat, excess)


@case("ahp-mocha.turn-limit", each=EDGE)
async def growing_turns(ahp: LeaseScene, excess: int) -> None:
    """A chat may grow to 2,000 finished turns. With one more, its state is withdrawn."""
    ahp.send_plainly()
    ahp.chat.state["turns"] = [samples.finished_turn(f"t{n}") for n in range(1996)]
    other = ahp.add_chat(await ahp.add_host())
    lease, elsewhere = await ahp.lease(), await ahp.lease(other)
    for number in range(4 + excess):
        ahp.chat.emit(samples.turn_started(f"new{number}"))
        ahp.chat.emit(samples.turn_ended(f"new{number}"))
    ahp.chat.emit({"type": "chat/turnsLoaded", "turns": [samples.finished_turn("t0")]})  # Not new.
    ahp.chat.emit(samples.turn_started("unfinished"))
    await _mirrors_if_within(ahp, ahp.chat, lease, excess)
    ahp.check(await ahp.view(elsewhere), "a chat on another host was withdrawn too")


GROWTH = {
    "cancelled": [samples.turn_started("new"), samples.turn_ended("new", "chat/turnCancelled")],
    "failed": [samples.turn_started("new"), samples.turn_ended("new", "chat/error")],
    "loaded": [{"type": "chat/turnsLoaded", "turns": [samples.finished_turn("old")]}],
}


@case("ahp-mocha.turn-limit", each=GROWTH)
async def one_turn_too_many(ahp: LeaseScene, actions: list[Json]) -> None:
    """The limit holds however the turn got there."""
    ahp.send_plainly()
    ahp.chat.state["turns"] = [samples.finished_turn(f"t{n}") for n in range(2000)]
    lease = await ahp.lease()
    for action in actions:
        ahp.chat.emit(action)
    await _mirrors_if_within(ahp, ahp.chat, lease, 1)


@case("ahp-mocha.state-limit", each=EDGE)
async def state_bytes(ahp: LeaseScene, excess: int) -> None:
    """A state may grow to 8 MiB. With one more byte, it is withdrawn."""
    _fill(ahp.chat, 8 * MIB - 4096)
    lease = await ahp.lease()
    ahp.chat.emit(samples.part_added("t1", samples.markdown(_filler(500), "more")))
    ahp.chat.emit({"type": "chat/turnsLoaded", "turns": [samples.finished_turn("t0")]})
    ahp.chat.emit(samples.delta("another-turn", _filler(4096)))  # These two change nothing.
    ahp.chat.emit(samples.delta("t1", _filler(4096)), rejectionReason="No")
    ahp.chat.emit(samples.delta("t1", _filler(8 * MIB + excess - json_size(ahp.chat.state))))
    await _mirrors_if_within(ahp, ahp.chat, lease, excess)


@case("ahp-mocha.state-limit", each={"part": False, "loaded": True})
async def one_action_too_large(ahp: LeaseScene, older: bool) -> None:
    """The limit holds however the bytes got there."""
    _fill(ahp.chat, 4 * MIB + 1024)
    lease, half = await ahp.lease(), samples.markdown(_filler(4 * MIB), "half")
    loaded = {"type": "chat/turnsLoaded", "turns": [samples.finished_turn("t0", half)]}
    ahp.chat.emit(loaded if older else samples.part_added("t1", half))
    await ahp.settle()
    await _mirrors_if_within(ahp, ahp.chat, lease, 1)


@case("ahp-mocha.total-limit", each=EDGE)
async def host_bytes(ahp: LeaseScene, excess: int) -> None:
    """15 MiB of states on one host are held, and never more than 16 MiB."""
    chats, elsewhere = [ahp.add_chat() for _ in range(5)], ahp.add_chat(await ahp.add_host())
    leases = []
    for chat, quarters in zip(chats, (28, 16, 8, 5, 3), strict=True):
        _fill(chat, quarters * MIB // 4)
        # So small by the end that its frame, too, fits in 16 MiB.
        leases.append(await ahp.lease(chat))
    _fill(ahp.chat, MIB + excess if excess > 0 else 1024)
    await _lease_if_within(ahp, ahp.chat, excess)
    if excess <= 0 and ahp.client.offers("release"):
        _fill(elsewhere, 5 * MIB // 4)
        await ahp.lease(elsewhere)  # Each host has its own 16 MiB, and a shared state counts once.
        await ahp.must("release", lease=await ahp.lease(chats[1]))
        await ahp.must("release", lease=leases[2])  # Its 2 MiB are free again.
        _fill(another := ahp.add_chat(), 2 * MIB)
        await ahp.refresh()
        await ahp.lease(another)
        lease = await ahp.lease()
        ahp.chat.emit(samples.part_added("t1", samples.markdown(_filler(MIB), "more")))
        await ahp.settle()
        if await ahp.view(lease):  # Then another chat has to have made way.
            shown = [await ahp.view(each) for each in (*leases[:2], *leases[3:])]
            ahp.check(not all(shown), "the states grew to more than 16 MiB together")


@case("ahp-mocha.frame-limit", each=EDGE)
async def frame_bytes(ahp: LeaseScene, excess: int) -> None:
    """A frame of 8 MiB is read. A larger one ends the connection."""
    await _frame(ahp, excess)


@case("ahp-mocha.frame-limit")
async def frame_on_a_socket(ahp: LeaseScene) -> None:
    """A local socket has the same limit."""
    ahp.host = await ahp.add_host(local=True)
    ahp.chat = ahp.add_chat()
    await _frame(ahp, -6 * MIB)
    await _frame(ahp, 1)


async def _frame(ahp: LeaseScene, excess: int) -> None:
    lease = await ahp.lease()
    socket = ahp.host.clients[-1].socket
    ahp.send_plainly()
    frame = notification("root/progress", {"channel": "ahp-root://", "progress": 1})
    frame["params"] |= {"progressToken": "p", "message": ""}
    frame["params"]["message"] = _filler(8 * MIB + excess - json_size(frame))
    # One that is too large comes in fragments, each of which is not.
    socket.send_text(json_text(frame, frozenset()), pieces=2 if excess > 0 else 1)
    await ahp.settle()
    ahp.chat.emit(samples.turn_started("t1"))
    await _mirrors_if_within(ahp, ahp.chat, lease, excess)


async def _ahead_of_the_snapshot(ahp: LeaseScene, texts: list[str], excess: int) -> None:
    _fill(ahp.chat, 1024)

    def serve(call: Call) -> None:
        if call.channel != ahp.chat.uri:
            return ahp.host.serve(call)
        call.client.subscribed.add(call.channel)
        for text in texts:
            ahp.chat.emit(samples.delta("another-turn" if len(text) > 9 else "t1", text))
        return call.reply({"snapshot": snapshot})

    snapshot = deepcopy(ahp.host.snapshot(ahp.chat.uri))
    ahp.host.handlers["subscribe"] = serve
    await _lease_if_within(ahp, ahp.chat, excess)


@case("ahp-mocha.queue-limit", each=EDGE)
async def queued_frames(ahp: LeaseScene, excess: int) -> None:
    """128 actions that overtake their snapshot are all applied after it. More are refused."""
    await _ahead_of_the_snapshot(ahp, [f"{n}," for n in range(128 + excess)], excess)


@case("ahp-mocha.queue-limit", each=EDGE)
async def queued_bytes(ahp: LeaseScene, excess: int) -> None:
    """Just under 8 MiB of actions may overtake a snapshot, and never more than 8 MiB."""
    size = 2 * MIB + (excess if excess > 0 else -1024)
    await _ahead_of_the_snapshot(ahp, [_filler(size)] * 4, excess)
