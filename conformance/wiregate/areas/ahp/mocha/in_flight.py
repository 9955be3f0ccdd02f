"""What must hold after an interruption."""

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.client_scene import LOST
from wiregate.areas.ahp.mocha import limits
from wiregate.areas.ahp.mocha.dispatch import UNCERTAIN
from wiregate.areas.ahp.mocha.holds import HOLDS, SUBSCRIBING, BusyScene
from wiregate.areas.ahp.mocha.meanwhile import EVENTS, SPOILERS, fits
from wiregate.areas.ahp.mocha.monitors import PRIVATE
from wiregate.areas.ahp.mocha.revocation import RECHECK, REVOKED
from wiregate.areas.ahp.mocha.scene import CLOSE, TOKEN
from wiregate.live.holds import Disturb, crossed
from wiregate.live.scene import blaming

APART, ORPHANS = "ahp-mocha.independent", "ahp-mocha.no-orphans"
HYDRATION, SLOTS = "ahp-mocha.ordered-hydration", "ahp-mocha.channel-limit"


async def _ends_as_it_should(ahp: BusyScene) -> None:
    assert ahp.waiting
    (name, op), spoiled = ahp.waiting, ahp.spoiled
    rule = CLOSE if "closed" in spoiled else LOST if "lost" in spoiled else None
    reply = await ahp.until(lambda: op.reply, f"{name} to end", rule=rule)
    worked = reply.ok is not None and reply.ok.get("complete") is not False
    acts = name in ("send", "cancel")
    if name == "refresh":
        return
    rules = {
        "closed": CLOSE,
        "void": RECHECK if name == "subscribe" else REVOKED,
        "unlisted": "ahp-mocha.advertised",
        "lost": UNCERTAIN if acts else LOST,
        "failed": "ahp.rejection-refuses" if acts else "ahp-mocha.history",
        "unanswered": UNCERTAIN,
        "aborted": UNCERTAIN if acts else ORPHANS,
    } | ({"failed": HYDRATION} if name == "subscribe" else {})
    for why in (why for why in rules if why in spoiled):
        ahp.check(not worked, f"{name} succeeded, although it was {why}", rules[why])
    ahp.check(worked or spoiled, f"{name} was refused for no cause ({reply.reason})", APART)
    if acts and spoiled in ({"lost"}, {"unanswered"}):
        ahp.expect_uncertain(reply)
    if "void" in spoiled:
        more = ahp.subscribes_to_chat() - ahp.subscribes_when_void
        ahp.check(
            ahp.others or ahp.passing or not more, "it subscribed once the lease was void", RECHECK
        )


async def _stays_closed(ahp: BusyScene) -> None:
    await ahp.expect_it_stays_closed(ahp.upgrades_when_closed)
    for lease in ahp.neighbours:
        ahp.check(await ahp.view(lease) is None, "state outlived the client", CLOSE)


async def _list_it_again(ahp: BusyScene) -> None:
    ahp.add_chat()
    ahp.host.sessions.setdefault(ahp.chat.session, samples.summary(ahp.chat.session, ahp.private))
    if "unlisted" in ahp.spoiled:
        added = {"type": "session/chatAdded", "summary": samples.chat_summary(ahp.chat.uri)}
        ahp.host.emit(ahp.chat.session, added)
    await ahp.tick()  # Also any timer that should have been stopped now fires.
    await ahp.expect_listed(*ahp.hosts, rule="ahp-mocha.refresh")


async def _other_calls_end(ahp: BusyScene) -> list[str]:
    """Returns the further leases on the chat that were given."""
    for op in ahp.rejected:
        refused = (await op).ok is None
        ahp.check(refused, "a neighbour's rejected cancel counts as accepted", "ahp.echo-accepts")
    for op in ahp.doomed:
        ahp.check((await op).ok is None, "a lease was granted with no selection", RECHECK)
    others = [lease for lease, op in ahp.others if (await op).ok is not None]
    for lease, op in ahp.passing:
        await op
        await ahp.ask("release", lease=lease)
    if not ahp.spoiled:
        ahp.check(len(others) == len(ahp.others), "a second lease was refused", APART)
    return others


async def _old_leases_are_true(ahp: BusyScene, leases: list[str]) -> None:
    """One that outlives a loss or a silence shows the chat as it is now, if it shows it at all."""
    assert ahp.waiting
    rule = HYDRATION if ahp.waiting[0] == "subscribe" else APART
    for lease in leases:
        if not ahp.spoiled:
            await ahp.expect_mirror(lease, ahp.chat, rule)
        elif await ahp.view(lease):
            await ahp.expect_mirror(lease, ahp.chat, LOST if "lost" in ahp.spoiled else APART)


async def _sends_again(ahp: BusyScene, lease: str) -> None:
    """A lease need not work any more. If it does, the monitors judge its next turn."""
    await ahp.ask("send", lease=lease, text=ahp.prompt())
    if active := ahp.chat.state.get("activeTurn"):
        ahp.chat.emit(samples.turn_ended(active["id"]))
    await ahp.settle()


async def _carries_on(ahp: BusyScene) -> None:
    assert ahp.waiting
    others = await _other_calls_end(ahp)
    granted = ahp.waiting[0] != "subscribe" or (await ahp.waiting[1]).ok is not None
    leases = [*others, *([ahp.own_lease] if ahp.own_lease and granted else [])]
    told = ahp.progress(ahp.own_lease)
    await _old_leases_are_true(ahp, leases if "lost" not in ahp.spoiled else [])
    lost = [host for host in (ahp.host, ahp.twin) if host.clients[0].socket.closed]
    for host in lost:
        await ahp.come_back(host)
    await ahp.expect_listed(*ahp.hosts, rule="ahp-mocha.follows-root")
    await _list_it_again(ahp)
    with blaming(APART):
        fresh = await ahp.lease()
        if active := ahp.chat.state.get("activeTurn"):
            ahp.chat.emit(samples.turn_ended(active["id"]))
        await ahp.expect_mirror(fresh, ahp.chat)
        await _old_leases_are_true(ahp, leases if ahp.host in lost else [])
        ahp.host.handlers.pop("dispatchAction", None)
        for lease in leases:  # Also one from an earlier connection takes nothing from the new one.
            await _sends_again(ahp, lease)
            await ahp.ask("release", lease=lease)
        await ahp.must("send", lease=fresh, text=ahp.prompt())
        await ahp.expect_mirror(fresh, ahp.chat)
        for lease, chat in ahp.neighbours.items():
            if chat.host not in lost:
                chat.emit(samples.delta("t1", "."))
                await ahp.expect_mirror(lease, chat)
        if ahp.whole and ahp.host not in lost:
            await ahp.expect_renamed(ahp.whole)
    silent = granted or ahp.progress(ahp.own_lease) == told
    ahp.check(silent, "a request that was refused gets progress", RECHECK)
    await _leaves_nothing(ahp, fresh)


async def _leaves_nothing(ahp: BusyScene, fresh: str) -> None:
    for lease in filter(None, (fresh, ahp.whole, *ahp.neighbours)):
        await ahp.ask("release", lease=lease)
    await ahp.expect_no_channels()
    connections = sum(not socket.closed for socket in ahp.sockets())
    ahp.equal(connections, len(ahp.hosts), "number of connections", ORPHANS)


@crossed(
    *(APART, RECHECK, REVOKED, UNCERTAIN, CLOSE, HYDRATION, ORPHANS, TOKEN, PRIVATE),
    *("ahp-mocha.closing-a-lease", "ahp-mocha.follows-root"),
    holds=HOLDS,
    events=EVENTS,
    fits=fits,
    examples=4,
)
async def interrupted(ahp: BusyScene, disturb: Disturb) -> None:
    """The call that waited ends as it must, and everything else works on and leaves nothing."""
    await disturb()
    await _ends_as_it_should(ahp)
    await (_stays_closed(ahp) if "closed" in ahp.spoiled else _carries_on(ahp))


@crossed(
    SLOTS,
    holds={name: hold for name, hold in SUBSCRIBING.items() if name.endswith("snapshot")},
    events={
        name: SPOILERS[name] for name in ("session-revised", "abort", "host-refuses", "silence")
    },
    fits=fits,
    examples=1,
)
async def failed_leases(ahp: BusyScene, disturb: Disturb) -> None:
    """Leases that came to nothing take up none of the host's channels."""
    chats = [ahp.add_chat() for _ in range(15)]
    for ahp.chat in chats[:2]:  # Twice, as one channel is the root's on one reading.
        await ahp.refresh()  # It may have hung up on a host that refused.
        ahp.begin()
        await disturb()
        await _ends_as_it_should(ahp)
        if not ahp.spoiled:  # This client waits for a snapshot for ever.
            await ahp.must("release", lease=ahp.own_lease)
    await ahp.refresh()
    await limits.fill_channels(ahp, chats[2:], at_least=13)
