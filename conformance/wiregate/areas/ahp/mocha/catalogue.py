"""Activation, and keeping the list of sessions."""

from collections.abc import Callable
from functools import partial

from wiregate.areas.ahp.mocha.scene import TOKEN, MochaScene
from wiregate.areas.ahp.protocol import hosts
from wiregate.areas.ahp.scripted_host import Call, ScriptedHost
from wiregate.engine.errors import NotCovered
from wiregate.live.cases import case
from wiregate_ref.ahp.protocol import ROOT

REFRESH_MS = 30_000
RESOURCE_METHODS = (
    *("resourceRead", "resourceWrite", "resourceList", "resourceCopy", "resourceDelete"),
    *("resourceMove", "resourceResolve", "resourceMkdir", "resourceRequest", "createResourceWatch"),
)


@case("ahp-mocha.exact-offer", "ahp-mocha.observer", "ahp-mocha.root-only")
async def activation(ahp: MochaScene) -> None:
    """Each host is offered exactly 0.9.0, whatever it advertises, and only its root is followed."""
    other = await ahp.add_host(local=True, protocolVersion="0.7.0")
    ahp.add_chat(other)
    await ahp.refresh()
    await ahp.expect_listed(ahp.host, other)
    for host in ahp.hosts:
        ahp.equal(host.clients[-1].subscribed, {ROOT}, "subscriptions", "ahp-mocha.root-only")


@case(
    "ahp-mocha.hosts-stand-alone",
    TOKEN,
    "ahp-mocha.diagnostics-private",
    each={
        "picks-0.7": hosts.UNOFFERED["older"],
        "refuses": hosts.REFUSALS["unsupported"],
        "closes": hosts.BREAKS["close"],
        "admits-nobody": None,
        **{f"picks-{name}": each for name, each in hosts.UNOFFERED.items() if name != "older"},
        "fails": hosts.REFUSALS["internal"],
        "resets": hosts.BREAKS["reset"],
    },
)
async def one_bad_host(ahp: MochaScene, answer: hosts.Answer | None) -> None:
    """A host that fails, even while repeating its token, hides no other and leaks nothing."""
    bad, after = await ahp.add_host(), await ahp.add_host()
    hosts.answer_with(bad, answer)
    bad.accepting = answer is not None
    await ahp.refresh()
    await ahp.expect_listed(ahp.host, after)
    if answer not in hosts.BREAKS.values():
        ahp.check(not hosts.went_on(bad), "the client went on after a failed negotiation")
    hosts.answer_with(bad, None)
    await ahp.restart()
    await ahp.refresh()
    await ahp.go_down(bad)
    hosts.answer_with(bad, answer)  # The same once more, where it was in use before.
    bad.accepting = answer is not None
    await ahp.refresh()
    await ahp.expect_listed(ahp.host, after)


def _nonsense(ahp: MochaScene, call: Call) -> None:
    call.client.socket.send_text(f"{ahp.gossip} is no JSON")
    call.client.socket.wire.drop()


TROUBLES: dict[str, Callable[[MochaScene, Call], object]] = {
    "error": MochaScene.fail,
    "misshapen": lambda ahp, call: call.reply({"items": {"title": ahp.private}, "snapshot": 7}),
    "nonsense": _nonsense,
}


@case("ahp-mocha.hosts-stand-alone", "ahp-mocha.refresh", TOKEN, each=TROUBLES)
async def listing_fails(ahp: MochaScene, trouble: Callable[[MochaScene, Call], object]) -> None:
    """A host whose list fails hides no other, and the periodic refresh outlives the failure."""
    other = await ahp.add_host()
    await ahp.refresh()
    ahp.host.handlers["listSessions"] = partial(trouble, ahp)
    ahp.add_chat(other)
    await (ahp.pass_time(REFRESH_MS) if ahp.clock.virtual else ahp.refresh())

    async def listed() -> object:
        return (await ahp.catalogue()).get(other.id)

    await ahp.expect(listed, ahp.listing(other)[other.id], "sessions of the other host")
    del ahp.host.handlers["listSessions"]
    ahp.add_chat()
    await (ahp.pass_time(REFRESH_MS) if ahp.clock.virtual else ahp.refresh())
    await ahp.expect_listed(*ahp.hosts, rule="ahp-mocha.refresh")


async def redirecting_host(ahp: MochaScene, status: int = 307) -> None:
    host, elsewhere = await ahp.add_host(), await ahp.peer("elsewhere")
    elsewhere.route("*", "*", lambda request: request.respond(403))
    location = {"location": f"{elsewhere.url('ws')}/"}
    host.peer.route("*", "*", lambda request: request.respond(status, headers=location))
    await ahp.refresh()
    ahp.check(host.peer.requests, "the client never tried the host")
    ahp.check(not elsewhere.connections, "the client followed a redirect")


@case("ahp-mocha.no-redirect")
async def host_redirects(ahp: MochaScene) -> None:
    """A redirect of the upgrade is not followed."""
    for status in (301, 302, 303, 307, 308):
        await redirecting_host(ahp, status)
    await ahp.expect_listed(ahp.host)


async def declines(ahp: MochaScene, method: str) -> None:
    file = ahp.folder / "owned.txt"
    file.write_text("kept")
    uri, other = file.as_uri(), file.with_name("made").as_uri()
    params = {"uri": other if method == "resourceMkdir" else uri, "source": uri}
    params |= {"destination": other, "data": "changed", "encoding": "utf-8"}
    response = await ahp.host.ask(1, method, **params)
    ahp.check("error" in response and "result" not in response, f"{method} was served")
    untouched = file.exists() and file.read_text() == "kept" and not file.with_name("made").exists()
    ahp.check(untouched, f"{method} was carried out")


@case("ahp-mocha.declines-requests")
async def resource_requests(ahp: MochaScene) -> None:
    """Each of the ten resource requests gets an error, and changes no file."""
    await ahp.refresh()
    await ahp.expect_listed(ahp.host)
    for method in RESOURCE_METHODS:
        await declines(ahp, method)


def announce(ahp: MochaScene) -> str:
    session = ahp.add_chat().session
    ahp.host.notify("root/sessionAdded", summary=ahp.host.sessions[session])
    return session


def rename(host: ScriptedHost, session: str) -> None:
    host.sessions[session]["title"] += "'"
    changes = {"title": host.sessions[session]["title"]}
    host.notify("root/sessionSummaryChanged", session=session, changes=changes)
    host.notify("root/sessionSummaryChanged", session=session, changes={"status": 33})


def remove(host: ScriptedHost, session: str) -> None:
    del host.sessions[session]
    host.notify("root/sessionRemoved", session=session)


@case("ahp-mocha.follows-root", "ahp-mocha.root-only")
async def root_notifications(ahp: MochaScene) -> None:
    """A session that is added, renamed or removed shows at once, and is not subscribed to."""
    await ahp.refresh()
    session = announce(ahp)
    await ahp.expect_listed(ahp.host)
    rename(ahp.host, session)
    ahp.host.notify("root/sessionSummaryChanged", session="ahp-session:/x", changes={"title": "x"})
    await ahp.expect_listed(ahp.host)
    remove(ahp.host, ahp.chat.session)
    await ahp.expect_listed(ahp.host)
    ahp.host.sessions[session]["title"] = ""
    ahp.host.notify("root/sessionSummaryChanged", session=session, changes={"title": ""})
    await ahp.expect_listed(ahp.host)
    ahp.host.sessions[session]["title"] = f"{ahp.private} again"
    ahp.host.notify("root/sessionAdded", summary=ahp.host.sessions[session])
    await ahp.expect_listed(ahp.host)


@case("ahp-mocha.follows-root")
async def notification_between_pages(ahp: MochaScene) -> None:
    """A session that is removed after its page was sent is not brought back by that page."""
    ahp.add_chat()
    await ahp.refresh()
    ahp.host.page_size = 1
    ahp.host.hold("listSessions")
    refreshing = ahp.start("refresh")
    ahp.host.serve(await ahp.host.take("listSessions"))
    second = await ahp.host.take("listSessions")
    remove(ahp.host, ahp.chat.session)
    del ahp.host.handlers["listSessions"]
    second.reply({"items": list(ahp.host.sessions.values())})
    await refreshing
    await ahp.expect_listed(ahp.host)


@case("ahp-mocha.refresh")
async def every_30_seconds(ahp: MochaScene) -> None:
    """Unannounced sessions and new hosts show after 30 s, and not by polling sooner. Twice."""
    started = ahp.clock.now_ms()
    await ahp.refresh()
    for round_ in (1, 2):
        listings = len(ahp.host.calls("listSessions"))
        del ahp.host.sessions[next(iter(ahp.host.sessions))]
        ahp.add_chat()
        await ahp.pass_time_to(started + round_ * REFRESH_MS - 1 - ahp.clock.slack_ms)
        ahp.equal(len(ahp.host.calls("listSessions")), listings, "number of listings before 30 s")
        await ahp.add_host()
        await ahp.pass_time_to(started + round_ * REFRESH_MS + ahp.clock.slack_ms)
        await ahp.expect_listed(*ahp.hosts)


@case("ahp-mocha.refresh")
async def long_outage(ahp: MochaScene) -> None:
    """A host that failed at many refreshes in a row is in use again after the next one."""
    await ahp.refresh()
    await ahp.go_down(ahp.host)
    await ahp.pass_time(25 * REFRESH_MS, real_ms=1)
    ahp.host.accepting = True
    await (ahp.pass_time(REFRESH_MS) if ahp.clock.virtual else ahp.refresh())
    await ahp.expect_listed(ahp.host)


@case("ahp-mocha.no-orphans")
async def entry_is_withdrawn(ahp: MochaScene) -> None:
    """A host whose entry is gone is given up at the next refresh, though it still answers."""
    other = await ahp.add_host()
    await ahp.refresh()
    other.publish(ahp.user_data).unlink()
    await ahp.refresh()
    await ahp.expect_listed(ahp.host, rule="ahp-mocha.no-orphans")
    await ahp.expect_closed(other.clients[-1].socket, "ahp-mocha.no-orphans")


@case("ahp-mocha.hosts-stand-alone")
async def silent_host(ahp: MochaScene) -> None:
    """Hosts that never answer keep no other out for longer than the declared waits."""
    timeout_ms = ahp.client.opened.get("request_timeout_ms")
    if not (timeout_ms and ahp.clock.virtual):
        raise NotCovered("it needs a virtual clock, and request_timeout_ms")
    for name in ("0", "z"):
        (await ahp.add_host(instanceId=f"{name}-silent")).hold("initialize")
    refreshing = ahp.start("refresh")
    await ahp.eventually(lambda: refreshing.reply, "refresh to end", 4 * timeout_ms)
    await ahp.expect_listed(ahp.host)
