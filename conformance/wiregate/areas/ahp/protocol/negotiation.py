"""The handshake and the list of sessions."""

from wiregate.areas.ahp.client_scene import LOST, NOTICED, AhpClientScene
from wiregate.areas.ahp.protocol import hosts
from wiregate.areas.ahp.protocol.hosts import Answer
from wiregate.areas.ahp.scripted_host import LOSSES
from wiregate.live.cases import also, case
from wiregate_ref.ahp.protocol import ROOT, Json

MAX_LOOP_PAGES = 1000


async def _works_once_it_behaves(ahp: AhpClientScene) -> None:
    await ahp.close(ahp.client)
    hosts.answer_with(ahp.host, None)
    await ahp.restart()
    await ahp.refresh_shows(ahp.host)


@also("meta-everywhere", "ahp.unknown-meta", given=hosts.META)
@case("ahp.initialize-first", "ahp.message-shape", each={"": {}})
async def handshake(ahp: AhpClientScene, extra: Json) -> None:
    """A client initializes, in well-formed messages, and lists sessions, whatever `_meta` holds."""
    if extra:
        hosts.answer_with(ahp.host, hosts.agrees)
    ahp.host.sessions[ahp.chat.session] |= extra
    await ahp.refresh_shows(ahp.host)


@also("host-refuses", "ahp.refusal-is-final", "ahp.closes-unusable", each=hosts.REFUSALS)
@case("ahp.offered-version", "ahp.closes-unusable", each=hosts.UNOFFERED)
async def host_picks(ahp: AhpClientScene, answer: Answer) -> None:
    """A host that answers `initialize` with an error or an unoffered version is not used."""
    hosts.answer_with(ahp.host, answer)
    await ahp.refresh()
    await ahp.give_time()
    ahp.check(ahp.host.calls("initialize"), "the client never sent initialize")
    ahp.check(not hosts.went_on(ahp.host), "the client went on after a failed negotiation")
    await ahp.expect_listed()
    await ahp.expect_closed(ahp.host.clients[0].socket, "ahp.closes-unusable")
    await _works_once_it_behaves(ahp)


@case(LOST, NOTICED, each=hosts.BREAKS)
async def host_fails_after_initialize(ahp: AhpClientScene, answer: Answer) -> None:
    """A host that fails right after its answer is not in use, and nothing hangs."""
    hosts.answer_with(ahp.host, answer)
    await ahp.refresh_shows(rule=NOTICED)
    await _works_once_it_behaves(ahp)


@case(LOST, NOTICED, each=LOSSES)
async def host_fails_later(ahp: AhpClientScene, how: str) -> None:
    """A host that hangs up leaves the catalogue, and is negotiated with again when it is back."""
    await ahp.refresh_shows(ahp.host)
    await ahp.go_down(ahp.host, how)
    ahp.host.sessions.clear()
    ahp.add_chat()
    await ahp.come_back(ahp.host)
    await ahp.expect_listed(ahp.host)


@case("ahp.bounded-wait", "ahp.offered-version", each={"upgrade": True, "initialize": False})
async def host_stalls(ahp: AhpClientScene, upgrade: bool) -> None:
    """A client gives up on a silent host within the time that it declares."""
    await hosts.stall(ahp, upgrade)
    await ahp.expect_listed()


@case("ahp.paging", part="paging")
async def three_pages(ahp: AhpClientScene) -> None:
    """Each cursor is sent back unchanged, until a page has none."""
    for _ in range(4):
        ahp.add_chat()
    ahp.host.page_size = 2
    await ahp.refresh_shows(ahp.host)


@also("blank-cursor-leads-on", given="blank")
@case("ahp.paging", each={"": "empty"}, part="paging")
async def empty_page_leads_on(ahp: AhpClientScene, how: str) -> None:
    """Only a missing cursor ends the list; an empty page or an empty cursor does not."""
    ahp.add_chat()
    hosts.page_oddly(ahp.host, how)
    await ahp.refresh_shows(ahp.host)


@case("ahp.cursor-per-connection", LOST, part="paging")
async def connection_lost_between_pages(ahp: AhpClientScene) -> None:
    """A listing that was cut off starts from the first page on the next connection."""
    ahp.add_chat()
    ahp.host.page_size = len(ahp.host.sessions) - 1
    refreshing, _ = await ahp.stall_listing(later_page=True)
    await ahp.go_down(ahp.host)
    await ahp.until(lambda: refreshing.reply, "refresh to end with its connection", rule=LOST)
    ahp.host.accepting = True
    await ahp.refresh_shows(ahp.host)  # The monitors know which cursors are this connection's.


@case("ahp.cursor-loop", part="paging")
async def cursors_in_a_circle(ahp: AhpClientScene) -> None:
    """A listing ends although the host's cursors lead round in a circle."""
    ahp.add_chat()
    hosts.page_oddly(ahp.host, "loop")
    refreshing = ahp.start("refresh")
    await ahp.until(
        lambda: refreshing.reply or len(ahp.host.calls()) > MAX_LOOP_PAGES,
        "the listing to end",
    )
    ahp.check(refreshing.reply, f"the client asked for more than {MAX_LOOP_PAGES} pages")
    await ahp.catalogue()


@case("ahp.answers-requests", each={"number": 77, "zero": 0, "string": "77", "blank": ""})
async def host_request(ahp: AhpClientScene, request_id: object) -> None:
    """A request from the host gets one response with its id; a notification gets none."""
    await ahp.refresh()
    ahp.check(ahp.host.clients, "the client never connected")
    for method in ("x-wiregate/tell", "resourceRead", "ping"):
        ahp.host.clients[-1].notify(method, {"channel": ROOT, "uri": hosts.ABSENT})
    for method in ("x-wiregate/ask", "resourceRead", "ping", "constructor", "__proto__"):
        await ahp.host.ask(request_id, method, uri=hosts.ABSENT)
    await ahp.expect_listed(ahp.host)


@case("ahp.answers-requests", "ahp.id-collision")
async def request_during_the_handshake(ahp: AhpClientScene) -> None:
    """One that has the id of `initialize` is answered, at the latest once that is."""
    ahp.host.hold("initialize")
    refreshing = ahp.start("refresh")
    hello = await ahp.host.take("initialize")
    request = hello.client.request("x-wiregate/ask", {"channel": ROOT}, hello.id)
    hello.client.socket.send(request)
    await ahp.settle()
    ahp.host.serve(hello)
    await hello.client.response(request)
    await refreshing
    await ahp.expect_listed(ahp.host, rule="ahp.id-collision")


@case("ahp.id-collision")
async def colliding_ids(ahp: AhpClientScene) -> None:
    """A host's request is not taken for the response to the client's request of the same id."""
    ahp.add_chat()
    refreshing, listing = await ahp.stall_listing()
    await ahp.host.ask(listing.id, "resourceRead", uri=hosts.ABSENT)
    ahp.host.serve(listing)
    await refreshing
    await ahp.expect_listed(ahp.host)


@case("ahp.id-collision")
async def responses_to_nothing(ahp: AhpClientScene) -> None:
    """Neither an earlier response that comes again nor one with no id settles a request."""
    for _ in ("on a new connection", "on one in use"):
        ahp.add_chat()
        refreshing, listing = await ahp.stall_listing()
        ahp.host.calls("initialize")[-1].reply({"items": []})
        listing.client.send({"id": None, "error": {"code": -32700, "message": "Parse error"}})
        ahp.host.serve(listing)
        await refreshing
        await ahp.settle()
        if not listing.client.socket.closed:  # Hanging up on such a host is as good.
            await ahp.expect_listed(ahp.host)
        await ahp.refresh()
