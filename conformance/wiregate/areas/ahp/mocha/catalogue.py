"""Activation, and keeping the list of sessions."""

from copy import deepcopy

from wiregate.areas.ahp.mocha.scene import REFRESH_MS, MochaScene
from wiregate.live.answers import REDIRECTS, redirecting
from wiregate.live.cases import case
from wiregate_ref.ahp.protocol import ROOT

RESOURCE_METHODS = (
    *("resourceRead", "resourceWrite", "resourceList", "resourceCopy", "resourceDelete"),
    *("resourceMove", "resourceResolve", "resourceMkdir", "resourceRequest", "createResourceWatch"),
)


@case("ahp-mocha.exact-offer", "ahp-mocha.observer", "ahp-mocha.root-only")
async def activation(ahp: MochaScene) -> None:
    """Each host is offered exactly 0.9.0, whatever it advertises, and only its root is followed."""
    other = await ahp.add_host(local=True, protocolVersion="0.7.0")
    ahp.add_chat(other)
    await ahp.refresh_shows(ahp.host, other)
    for host in ahp.hosts:
        ahp.equal(host.clients[-1].subscribed, {ROOT}, "subscriptions", "ahp-mocha.root-only")


async def redirecting_host(ahp: MochaScene, status: int = 307) -> None:
    host = await ahp.add_host(local=status == 302)
    host.peer.route("*", "*", await redirecting(ahp, "ahp-mocha.no-redirect", status))
    await ahp.refresh()
    ahp.check(host.peer.requests, "the client never tried the host")


@case("ahp-mocha.no-redirect")
async def host_redirects(ahp: MochaScene) -> None:
    """A redirect of the upgrade is not followed."""
    for status in REDIRECTS:
        await redirecting_host(ahp, status)
    await ahp.expect_listed(ahp.host)


async def declines_all(ahp: MochaScene) -> None:
    file, made = ahp.folder / "owned.txt", ahp.folder / "made"
    file.write_text("kept")
    for method in RESOURCE_METHODS:
        params = {"uri": (made if method == "resourceMkdir" else file).as_uri(), "data": "changed"}
        params |= {"source": file.as_uri(), "destination": made.as_uri(), "encoding": "utf-8"}
        ahp.host.notify(method, **params)
        response = await ahp.host.ask(1, method, **params)
        ahp.check("error" in response and "result" not in response, f"{method} was served")
        untouched = file.exists() and file.read_text() == "kept" and not made.exists()
        ahp.check(untouched, f"{method} was carried out")


@case("ahp-mocha.declines-requests")
async def resource_requests(ahp: MochaScene) -> None:
    """Each of the ten resource requests gets an error, and changes no file."""
    await ahp.refresh_shows(ahp.host)
    await declines_all(ahp)


def announce(ahp: MochaScene) -> str:
    session = ahp.add_chat().session
    ahp.host.announce(session)
    return session


@case("ahp-mocha.follows-root", "ahp-mocha.root-only")
async def root_notifications(ahp: MochaScene) -> None:
    """A session that is added, renamed or removed shows at once, and is not subscribed to."""
    await ahp.refresh()
    session = announce(ahp)
    await ahp.expect_listed(ahp.host)
    ahp.host.rename(session)
    ahp.host.notify("root/sessionSummaryChanged", session="ahp-session:/x", changes={"title": "x"})
    await ahp.expect_listed(ahp.host)
    ahp.host.unlist(ahp.chat.session)
    await ahp.expect_listed(ahp.host)
    ahp.host.rename(session, "")
    await ahp.expect_listed(ahp.host)
    ahp.host.sessions[session]["title"] = f"{ahp.private} again"
    ahp.host.announce(session)
    await ahp.expect_listed(ahp.host)


@case("ahp-mocha.follows-root")
async def notifications_during_the_first_listing(ahp: MochaScene) -> None:
    """They count from the root's subscription on, in their order, and for that listing alone."""
    gone, back = ahp.add_chat().session, ahp.add_chat().session
    refreshing, call = await ahp.stall_listing()
    page = deepcopy([*ahp.host.sessions.values()])
    await ahp.settle()
    if ROOT in call.client.subscribed:  # A client may list first.
        summary = ahp.host.sessions[back] | {"title": f"{ahp.private} back"}
        for session in (gone, back):
            ahp.host.unlist(session)
        ahp.host.sessions[back] = summary
        ahp.host.announce(back)
        for session in (ahp.chat.session, announce(ahp)):
            ahp.host.rename(session)
    call.reply({"items": page})
    if ROOT in call.client.subscribed:
        ahp.host.rename(back)  # In the same breath.
    await refreshing
    await ahp.expect_listed(ahp.host)
    ahp.host.sessions = {each["resource"]: each for each in page}
    await ahp.refresh_shows(ahp.host)


@case("ahp-mocha.refresh")
async def every_30_seconds(ahp: MochaScene) -> None:
    """Unannounced sessions and new hosts show after 30 s, and not by polling sooner. Twice."""
    started = ahp.clock.now_ms()
    for _ in range(3 if ahp.clock.virtual else 1):  # Each starts no further timer.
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
        ahp.equal(len(ahp.host.calls("listSessions")), listings + 1, "number of listings at 30 s")
