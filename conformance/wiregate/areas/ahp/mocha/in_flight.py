"""What must hold after an interruption, and the written cases again on a client with a past."""

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.client_scene import LOST
from wiregate.areas.ahp.mocha import authorization, catalogue, dispatch, history, limits, revocation
from wiregate.areas.ahp.mocha.dispatch import CLOSE, UNCERTAIN
from wiregate.areas.ahp.mocha.holds import HOLDS, SUBSCRIBING, BusyScene
from wiregate.areas.ahp.mocha.meanwhile import EVENTS, SPOILERS, fits
from wiregate.areas.ahp.mocha.revocation import RECHECK, REVOKED
from wiregate.areas.ahp.mocha.scene import TOKEN, LeaseScene, MochaScene
from wiregate.live.holds import Disturb, crossed
from wiregate.live.manners import FRAGMENTS, SPRAWLS
from wiregate.live.scene import blaming
from wiregate.live.variations import Varied
from wiregate_ref.ahp.protocol import ROOT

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
    connections = sum(len(host.peer.requests) for host in ahp.hosts)
    await ahp.ask("refresh")
    await ahp.pass_time(catalogue.REFRESH_MS + 1000, real_ms=100)
    for socket in ahp.sockets():
        await ahp.expect_closed(socket, CLOSE)
    again = sum(len(host.peer.requests) for host in ahp.hosts) > connections
    ahp.check(not again, "a client that was closed connected again", CLOSE)
    listed = (await ahp.ask("catalogue")).ok or {"hosts": []}
    ahp.check(not any(host["sessions"] for host in listed["hosts"]), "it lists sessions", CLOSE)
    for lease in ahp.neighbours:
        ahp.check(await ahp.view(lease) is None, "state outlived the client", CLOSE)


async def _select_afresh(ahp: BusyScene) -> None:
    ahp.host.sessions.setdefault(ahp.chat.session, samples.summary(ahp.chat.session, ahp.private))
    for uri in (ahp.chat.session, ahp.chat.uri):
        ahp.policy["selections"].pop(uri, None)
    await ahp.refresh()


async def _other_calls_end(ahp: BusyScene) -> list[str]:
    """Returns the further leases on the chat that were given."""
    for op in ahp.rejected:
        refused = (await op).ok is None
        ahp.check(refused, "a neighbour's rejected cancel counts as accepted", "ahp.echo-accepts")
    others = [lease for lease, op in ahp.others if (await op).ok is not None]
    for lease, op in ahp.passing:
        await op
        await ahp.ask("release", lease=lease)
    if not ahp.spoiled:
        ahp.check(len(others) == len(ahp.others), "a second lease was refused", APART)
    return others


async def _carries_on(ahp: BusyScene) -> None:
    assert ahp.waiting
    others = await _other_calls_end(ahp)
    granted = ahp.waiting[0] != "subscribe" or (await ahp.waiting[1]).ok is not None
    leases = [*others, *([ahp.own_lease] if ahp.own_lease and granted else [])]
    for lease in leases if not ahp.spoiled else ():
        await ahp.expect_mirror(
            lease, ahp.chat, HYDRATION if ahp.waiting[0] == "subscribe" else APART
        )
    if ahp.spoiled == {"unanswered"} and await ahp.view(ahp.own_lease):
        await ahp.expect_mirror(ahp.own_lease, ahp.chat, "ahp.actions-applied")  # The late echo.
    if "lost" in ahp.spoiled:
        await ahp.come_back(ahp.host)
    if twin_lost := not ahp.twin.accepting:
        await ahp.come_back(ahp.twin)
    if not ahp.spoiled & {"lost", "failed"}:
        await ahp.expect_listed(*ahp.hosts, rule="ahp-mocha.follows-root")
    await _select_afresh(ahp)
    with blaming(APART):
        fresh = await ahp.lease()
        for lease in leases:  # Also one from an earlier connection takes nothing from the new one.
            await ahp.ask("release", lease=lease)
        await ahp.settle()
        if active := ahp.chat.state.get("activeTurn"):
            ahp.chat.emit(samples.turn_ended(active["id"]))
        ahp.chat.emit(samples.turn_started("t2"))
        await ahp.expect_mirror(fresh, ahp.chat)
        for lease, chat in ahp.neighbours.items():
            if not (twin_lost if chat.host is ahp.twin else ahp.spoiled & {"lost", "failed"}):
                chat.emit(samples.delta("t1", "."))
                await ahp.expect_mirror(lease, chat)
    await _leaves_nothing(ahp, [fresh, *ahp.neighbours])


async def _leaves_nothing(ahp: BusyScene, leases: list[str]) -> None:
    for lease in leases:
        await ahp.ask("release", lease=lease)

    async def left() -> object:
        clients = [c for host in ahp.hosts for c in host.clients if not c.socket.closed]
        channels = [uri for client in clients for uri in client.subscribed - {ROOT}]
        return {"connections": len(clients), "channels": channels}

    await ahp.expect(left, {"connections": len(ahp.hosts), "channels": []}, "remains", ORPHANS)


@crossed(
    *(
        APART,
        RECHECK,
        REVOKED,
        UNCERTAIN,
        CLOSE,
        HYDRATION,
        ORPHANS,
        TOKEN,
        "ahp-mocha.follows-root",
    ),
    holds=HOLDS,
    events=EVENTS,
    fits=fits,
)
async def interrupted(ahp: BusyScene, disturb: Disturb) -> None:
    """The call that waited ends as it must, and everything else works on and leaves nothing."""
    await disturb()
    await _ends_as_it_should(ahp)
    await (_stays_closed(ahp) if "closed" in ahp.spoiled else _carries_on(ahp))


@crossed(
    SLOTS,
    holds={name: hold for name, hold in SUBSCRIBING.items() if name != "session-check"},
    events={
        name: SPOILERS[name] for name in ("chat-unselected", "abort", "host-refuses", "silence")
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


async def _used(ahp: LeaseScene) -> None:
    """Each check has passed once, and each kind of call has been made, on this very chat."""
    lease = await ahp.lease()
    for rejection in ("No", None):
        sending, call = await ahp.dispatch("send", lease)
        ahp.host.echo(call, rejection)
        await sending
    del ahp.host.handlers["dispatchAction"]
    await ahp.must("cancel", lease=lease)
    await ahp.must("release", lease=lease)
    await ahp.until(lambda: not ahp.subscribed(ahp.chat), "an unsubscribe")
    ahp.chat.state["turns"] = []


async def _long_life(ahp: MochaScene) -> None:
    ahp.host.seq += 1000
    if isinstance(ahp, LeaseScene):
        await _used(ahp)
    await ahp.lease()
    await ahp.go_down(ahp.host)
    ahp.policy["selections"].clear()
    await ahp.install_policy()
    await ahp.come_back(ahp.host)
    if isinstance(ahp, LeaseScene):
        await _used(ahp)
    ahp.policy = {"selections": {}, "inspector": {}}
    await ahp.install_policy()
    await ahp.settle()
    ahp.forget_the_past()


with_a_past = Varied(
    "with-a-past",
    "Written cases on a client that has lost this host once, and has used this chat before.",
    (
        *(dispatch.three_turns, dispatch.cancel_names_the_active_turn),
        *(dispatch.cancel_with_no_active_turn, dispatch.last_lease_unsubscribes),
        *(dispatch.actions_overtake_the_snapshot, dispatch.reasoning, dispatch.aborted_wait),
        *(authorization.stricter_inspector, authorization.slow_check, authorization.migration),
        *(authorization.request_claims_ownership,),
        *(revocation.new_lease_beside_a_revoked_one, authorization.chat_of_another_session),
        *(authorization.observe_only, catalogue.root_notifications, history.history_pages),
        limits.pages,
    ),
    {"long-life": _long_life},
    (FRAGMENTS, SPRAWLS),
)
