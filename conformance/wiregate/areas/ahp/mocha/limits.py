"""The bounds on hosts, sessions and channels. A check takes how far past its bound to go."""

from functools import partial

from wiregate.areas.ahp.chat import Chat
from wiregate.areas.ahp.client_scene import ops
from wiregate.areas.ahp.mocha.catalogue import announce
from wiregate.areas.ahp.mocha.scene import CLOSE, LeaseScene, MochaScene
from wiregate.areas.ahp.protocol.hosts import page_oddly
from wiregate.areas.ahp.registry.records import DEAD_PID, entries_in, record, write
from wiregate.areas.ahp.scripted_host import HostCall
from wiregate.live.cases import case
from wiregate_ref.ahp.protocol import Json

HOSTS = "ahp-mocha.host-limit"
EDGE = {"at": 0, "over": 1}


async def _catalogue_is(ahp: MochaScene, size: int, cut: bool) -> None:
    async def look() -> Json:
        sessions = (await ahp.catalogue()).get(ahp.host.id, {})
        return {"sessions": len(sessions), "partial": await ahp.partial()}

    await ahp.expect(look, {"sessions": size, "partial": cut}, "catalogue")


def _page_of(pages: list[list[Json]], call: HostCall) -> None:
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
    in_use = [host for host in ahp.hosts if host.open_clients]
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
        host.let_go("initialize")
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
        announce(ahp)
    ahp.host.announce(ahp.chat.session)  # Not new.
    await _catalogue_is(ahp, min(500, 500 + excess), excess > 0)
    if excess <= 0:  # A place that is given up is free again.
        ahp.host.unlist(ahp.chat.session)
        announce(ahp)
        await _catalogue_is(ahp, 500 + excess, cut=False)
    else:  # One that comes while exactly 500 are being listed.
        ahp.host.sessions = dict([*ahp.host.sessions.items()][:500])
        page = {"items": [*ahp.host.sessions.values()]}
        refreshing, call = await ahp.stall_listing()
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
    """15 channels besides the root are granted, and never 17. A refusal evicts and keeps none."""
    chats = [ahp.add_chat() for _ in range(17 if excess > 0 else 13 + excess)]
    elsewhere, sibling = ahp.add_chat(await ahp.add_host()), ahp.add_sibling()
    first = await ahp.lease()
    granted = await fill_channels(ahp, chats, at_least=min(13, len(chats)))
    await ahp.expect_mirror(first, ahp.chat)
    if excess > 0:
        await ahp.lease(elsewhere)
        await ahp.prepare(sibling)
        await ahp.try_lease(sibling.target)
        shared, _ = await ahp.try_lease(chats[0].parent)
        ahp.check(shared.ok is not None or 0 not in granted, "a held channel took another place")
    if excess > 0 and ahp.client.offers("release"):
        await ahp.must("release", lease=granted.pop(last := max(granted)))
        lease, too_many = ahp.start_subscribe(chats[last].target)  # Only its session has a place.
        if (await too_many).ok is not None:
            await ahp.must("release", lease=lease)
        other = next(chat for n, chat in enumerate(chats) if n != last and n not in granted)
        for lease in (await ahp.granted(other.parent), *granted.values()):
            await ahp.must("release", lease=lease)
        await fill_channels(ahp, chats, at_least=12)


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
