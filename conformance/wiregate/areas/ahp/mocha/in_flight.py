"""What must hold after an interruption."""

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.client_scene import LOST
from wiregate.areas.ahp.mocha import limits
from wiregate.areas.ahp.mocha.denials import REVOCATIONS
from wiregate.areas.ahp.mocha.dispatch import APART, UNCERTAIN
from wiregate.areas.ahp.mocha.holds import BOTH, HOLDS, SNAPSHOTS, BusyScene
from wiregate.areas.ahp.mocha.interruptions import EVENTS, fits
from wiregate.areas.ahp.mocha.monitors import NO_CANCEL, PRIVATE, REPLAY
from wiregate.areas.ahp.mocha.outages import ORPHANS
from wiregate.areas.ahp.mocha.revocation import RECHECK, REVOKED
from wiregate.areas.ahp.mocha.scene import CLOSE, TOKEN
from wiregate.areas.ahp.scripted_host import LOSSES, ScriptedHost
from wiregate.live.holds import Disturb, crossed
from wiregate.live.scene import blaming

HYDRATION, SLOTS = "ahp-mocha.ordered-hydration", "ahp-mocha.channel-limit"
NAMED_PAIRS: dict[str, tuple[str, ...]] = {
    "slow-check/session": ("session-check",),
    "slow-check/chat": ("chat-check",),
    **{f"revoked-during-the-check/{name}": ("chat-check", name) for name in REVOCATIONS},
    "revoked-while-the-host-answers/session": ("session-snapshot", "revised-chat"),
    "revoked-while-the-host-answers/chat": ("chat-snapshot", "revised-chat"),
    "revoked-between-pages": ("history-page", "unselected-chat"),
    "session-vanishes-during-the-check": ("chat-check", "session-removed"),
    "notification-between-pages": ("last-page", "session-removed"),
    "actions-overtake-the-snapshot": ("chat-snapshot", "chats-go-on"),
    **{f"connection-lost-before-the-echo/{how}": ("turn-echo", f"host-{how}") for how in LOSSES},
    "aborted-wait": ("turn-echo", "abort"),
    "shutdown-with-work-pending": ("turn-echo", "shutdown"),
}


async def _ends_as_it_should(ahp: BusyScene) -> None:
    name, op, spoiled = ahp.method, ahp.op, ahp.spoiled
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
        await ahp.give_a_moment()
        more = ahp.subscribes_to_chat() - ahp.subscribes_when_void
        ahp.check(ahp.others or ahp.passing or not more, "a void lease subscribed", RECHECK)


async def _stays_closed(ahp: BusyScene) -> None:
    await ahp.expect_it_stays_closed(ahp.upgrades_when_closed)
    for lease in ahp.neighbours:
        ahp.check(await ahp.view(lease) is None, "state outlived the client", CLOSE)


async def _list_it_again(ahp: BusyScene) -> None:
    ahp.add_chat()
    ahp.host.sessions.setdefault(ahp.chat.session, samples.summary(ahp.chat.session, ahp.private))
    if "unlisted" in ahp.spoiled:
        ahp.chat.emit(samples.chat_added(ahp.chat.uri))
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
        if (await op).ok is None:
            ahp.check(ahp.spoiled, "another lease was refused", APART)
        else:
            await ahp.ask("release", lease=lease)
    for op in ahp.reading:
        complete = ((await op).ok or {}).get("complete") or not ahp.twin.accepting
        ahp.check(complete or ahp.spoiled, "a neighbour's history is cut", APART)
    if not ahp.spoiled:
        ahp.check(len(others) == len(ahp.others), "a second lease was refused", APART)
    return others


async def _old_leases_are_true(ahp: BusyScene, leases: list[str]) -> None:
    """One that outlives a loss or a silence shows the chat as it is now, if it shows it at all."""
    rule = HYDRATION if ahp.method == "subscribe" else APART
    for lease in leases:
        if not ahp.spoiled:
            await ahp.expect_mirror(lease, ahp.chat, rule)
        elif await ahp.view(lease):
            await ahp.expect_mirror(lease, ahp.chat, LOST if "lost" in ahp.spoiled else APART)


async def _old_leases_act(ahp: BusyScene, leases: list[str]) -> None:
    """They need not work any more. If they do, they act on the chat as it is now."""
    ahp.host.handlers.pop("dispatchAction", None)
    for lease in leases[-1:]:
        before = len(ahp.actions("chat/turnCancelled"))
        await ahp.works("cancel", lease)
        for call in ahp.actions("chat/turnCancelled")[before:]:
            ahp.equal(call.action.get("turnId"), "theirs", "turn", "ahp-mocha.exact-cancel")
    for lease in leases:  # Also one from an earlier connection takes nothing from the new one.
        ahp.chat.end_turn()
        await ahp.settle()
        await ahp.works("send", lease)
        await ahp.ask("release", lease=lease)
    ahp.chat.end_turn()
    await ahp.settle()


async def _neighbours_work(ahp: BusyScene, fresh: str, lost: list[ScriptedHost]) -> None:
    """They keep their progress to themselves, and a lease on the session outlasts its chats'."""
    told = ahp.progress(fresh)
    for lease, chat in ahp.neighbours.items():
        if chat.host not in lost:
            chat.emit(samples.delta("t1", "."))
            await ahp.expect_mirror(lease, chat)
    ahp.check(ahp.progress(fresh) == told, "a lease got the progress of another chat")
    for lease in (fresh, *ahp.neighbours):
        await ahp.ask("release", lease=lease)
    if ahp.whole and ahp.host not in lost:
        await ahp.settle()
        await ahp.expect_renamed(ahp.whole)


async def _carries_on(ahp: BusyScene) -> None:
    others = await _other_calls_end(ahp)
    granted = ahp.method != "subscribe" or (await ahp.op).ok is not None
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
        ahp.chat.end_turn()
        await ahp.expect_mirror(fresh, ahp.chat)
        await ahp.expect_told(fresh, "theirs")
        await _old_leases_are_true(ahp, leases if ahp.host in lost else [])
        await _old_leases_act(ahp, leases)
        await ahp.must("send", lease=fresh, text=ahp.prompt())
        if ahp.method == "history":
            complete = (await ahp.must("history", lease=fresh))["complete"]
            ahp.check(complete, "history is not complete at a second try", "ahp-mocha.history")
        await ahp.expect_mirror(fresh, ahp.chat)
        await _neighbours_work(ahp, fresh, lost)
    silent = granted or ahp.progress(ahp.own_lease) == told
    ahp.check(silent, "a request that was refused gets progress", RECHECK)
    await ahp.release_the_last(*filter(None, [ahp.whole]))
    connections = sum(not socket.closed for socket in ahp.sockets())
    ahp.equal(connections, len(ahp.hosts), "number of connections", ORPHANS)


@crossed(
    *(APART, RECHECK, REVOKED, UNCERTAIN, CLOSE, HYDRATION, ORPHANS, TOKEN, PRIVATE),
    *(BOTH, REPLAY, NO_CANCEL, "ahp-mocha.closing-a-lease", "ahp-mocha.follows-root"),
    "ahp-mocha.advertised",
    holds=HOLDS,
    events=EVENTS,
    fits=fits,
    examples=4,
    named=NAMED_PAIRS,
)
async def interrupted(ahp: BusyScene, disturb: Disturb) -> None:
    """The call that waited ends as it must, and everything else works on and leaves nothing."""
    await disturb()
    await _ends_as_it_should(ahp)
    await (_stays_closed(ahp) if "closed" in ahp.spoiled else _carries_on(ahp))


@crossed(
    SLOTS,
    holds={name: HOLDS[name] for name in SNAPSHOTS},
    events={name: EVENTS[name] for name in ("revised-session", "abort", "host-refuses", "silence")},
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
