"""Hosts that fail, at each step of a connection and in each way, beside one that does not."""

from collections.abc import Callable
from functools import partial

from wiregate.areas.ahp.mocha.monitors import PRIVATE
from wiregate.areas.ahp.mocha.scene import REFRESH_MS, TOKEN, MochaScene
from wiregate.areas.ahp.protocol import hosts
from wiregate.areas.ahp.registry.records import entries_in
from wiregate.areas.ahp.scripted_host import HostCall, ScriptedHost
from wiregate.engine.errors import NotCovered
from wiregate.live.answers import OUTAGES
from wiregate.live.cases import case
from wiregate.live.exchange import Exchange
from wiregate_ref.ahp.protocol import ROOT

ALONE, REFRESH = "ahp-mocha.hosts-stand-alone", "ahp-mocha.refresh"
ORPHANS, FOLLOWS = "ahp-mocha.no-orphans", "ahp-mocha.follows-root"


async def _expect_sessions(ahp: MochaScene, host: ScriptedHost) -> None:
    async def listed() -> object:
        return (await ahp.catalogue()).get(host.id)

    await ahp.expect(listed, ahp.listing(host)[host.id], "sessions of a host that did not fail")


HANDSHAKES = {
    "picks-0.7": [*hosts.UNOFFERED.values()],
    "refuses": [*hosts.REFUSALS.values()],
    "closes": [*hosts.BREAKS.values()],
    "admits-nobody": [None],
}


@case(ALONE, REFRESH, TOKEN, PRIVATE, each=HANDSHAKES)
async def one_bad_host(ahp: MochaScene, answers: list[hosts.Answer | None]) -> None:
    """A host that fails, even while repeating its token, hides no other and leaks nothing.

    It fails in each way of a kind: at first, and again once it has been in use.
    """
    bad, after = await ahp.add_host(token_end="+/= é"), await ahp.add_host()
    for _ in range(2):
        for answer in answers:
            since = len(bad.clients)
            hosts.answer_with(bad, answer)
            bad.accepting = answer is not None
            await ahp.refresh_shows(ahp.host, after)
            went_on = answer not in hosts.BREAKS.values() and hosts.went_on(bad, since)
            ahp.check(not went_on, "the client went on after a failed negotiation")
            await ahp.go_down(bad)
        if answers == [None]:  # However many refreshes it failed, the next one brings it back.
            await ahp.pass_time(12 * REFRESH_MS, real_ms=1)
        hosts.answer_with(bad, None)
        await ahp.tick()
        await ahp.expect_listed(*ahp.hosts, rule=REFRESH)
        await ahp.go_down(bad, "close")


def _nonsense(ahp: MochaScene, call: HostCall) -> None:
    call.client.notify("action", {"channel": ROOT, "action": ahp.gossip})
    call.client.notify("root/sessionAdded", {"channel": ROOT, "summary": [ahp.gossip]})
    call.client.socket.send_text(f"{ahp.gossip} is no JSON")
    call.client.socket.wire.drop()


def _second_page_fails(ahp: MochaScene, call: HostCall) -> None:
    ahp.host.page_size = 1
    ahp.fail(call) if "cursor" in call.params else ahp.host.serve(call)


TROUBLES: dict[str, Callable[[MochaScene, HostCall], object]] = {
    "error": MochaScene.fail,
    "misshapen": lambda ahp, call: call.reply({"items": {"title": ahp.private}, "snapshot": 7}),
    "nonsense": _nonsense,
    "second-page": _second_page_fails,
}


@case(ALONE, REFRESH, FOLLOWS, TOKEN, each=TROUBLES)
async def listing_fails(ahp: MochaScene, trouble: Callable[[MochaScene, HostCall], object]) -> None:
    """A host whose list fails hides no other, and the periodic refresh outlives the failure."""
    other = await ahp.add_host()
    ahp.add_chat()

    async def title() -> str | None:
        return (await ahp.catalogue()).get(ahp.host.id, {}).get(ahp.chat.session)

    for _ in ("on a new connection", "on one in use"):
        ahp.host.handlers["listSessions"] = partial(trouble, ahp)
        ahp.add_chat(other)
        await ahp.tick()
        await _expect_sessions(ahp, other)
        if trouble is _second_page_fails:
            cut = len((await ahp.catalogue()).get(ahp.host.id, ())) == 1
            ahp.check(not cut or await ahp.partial(), "half of a list is shown as the whole")
        ahp.host.rename(ahp.chat.session)
        if any(ROOT in client.subscribed for client in ahp.host.open_clients):
            titles = None, ahp.host.sessions[ahp.chat.session]["title"]
            shown = await ahp.settled(title, titles.__contains__)
            ahp.check(shown in titles, "a host that is kept is no longer followed", FOLLOWS)
        del ahp.host.handlers["listSessions"]
        ahp.host.page_size = 1000
        ahp.add_chat()
        await ahp.tick()
        await ahp.expect_listed(*ahp.hosts, rule=REFRESH)


def _quotes_the_request(exchange: Exchange) -> None:
    exchange.respond(403, exchange.target.encode(), headers={"x-target": exchange.target})


@case(ALONE, TOKEN, PRIVATE, "ahp-mocha.read-only")
async def unreachable_hosts(ahp: MochaScene) -> None:
    """No failure to connect hides another host, is quoted, or costs the host its entry."""
    for name in ("gone.sock", "nul\0.sock", "long" * 60, "agent-host"):
        await ahp.add_host(endpoint={"type": "socket", "path": str(ahp.folder / name)})
    (await ahp.add_host(local=True)).peer.route("*", "*", _quotes_the_request)
    (await ahp.add_host()).peer.route("*", "*", OUTAGES["reset"])
    entries = entries_in(ahp.user_data)
    (entries / f"{'0' * 64}.json").write_text(f'{{"connectionToken": "{ahp.host.token}"')
    before = sorted(entries.iterdir())
    await ahp.refresh_shows(ahp.host)
    await ahp.close(ahp.client)
    ahp.equal(sorted(entries.iterdir()), before, "entries", "ahp-mocha.read-only")


@case(ALONE, REFRESH, each=("upgrade", "initialize", "listSessions"))
async def silent_host(ahp: MochaScene, step: str) -> None:
    """Hosts that never answer keep no other out, and do not stop the refreshes."""
    timeout_ms = ahp.client.opened.get("request_timeout_ms")
    if not (timeout_ms and ahp.clock.virtual):
        raise NotCovered("it needs a virtual clock, and request_timeout_ms")
    for name in ("0", "z"):
        silent = await ahp.add_host(instanceId=f"{name}-silent")
        silent.peer.route("*", "*", None) if step == "upgrade" else silent.hold(step)
    ahp.start("refresh")
    for _ in range(2):
        await ahp.pass_time(4 * timeout_ms + 2 * REFRESH_MS)
        await _expect_sessions(ahp, ahp.host)
        ahp.add_chat()


@case(REFRESH, ORPHANS)
async def nothing_to_find(ahp: MochaScene) -> None:
    """Refreshes go on with no registry, a broken one and an empty one, and empty a list too."""
    entries = ahp.host.publish(ahp.user_data).parent
    for _ in ("from the start", "once it was in use"):
        ahp.host.publish(ahp.user_data).unlink()
        await ahp.tick()
        entries.rmdir()
        await ahp.tick()
        entries.touch()
        await ahp.tick()
        entries.unlink()
        ahp.host.publish(ahp.user_data)
        ahp.add_chat()
        await ahp.tick()
        await ahp.expect_listed(ahp.host)
        ahp.host.sessions.clear()
        await ahp.tick()
        ahp.check(not any((await ahp.catalogue()).values()), "sessions that are gone are listed")
    ahp.host.publish(ahp.user_data).unlink()  # It is given up, though it still answers.
    await ahp.refresh_shows(rule=ORPHANS)
    await ahp.expect_closed(ahp.host.clients[-1].socket, ORPHANS)
