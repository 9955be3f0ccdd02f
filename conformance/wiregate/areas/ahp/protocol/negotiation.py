"""The handshake and the list of sessions."""

from wiregate.areas.ahp.client_scene import LOST, NOTICED
from wiregate.areas.ahp.protocol import hosts
from wiregate.areas.ahp.protocol.hosts import Answer
from wiregate.areas.ahp.protocol.scene import ProtocolScene
from wiregate.areas.ahp.scripted_host import LOSSES
from wiregate.live.cases import case
from wiregate_ref.ahp.protocol import ROOT

MAX_LOOP_PAGES = 1000


async def _works_once_it_behaves(ahp: ProtocolScene) -> None:
    await ahp.close(ahp.client)
    hosts.answer_with(ahp.host, None)
    await ahp.restart()
    await ahp.refresh()
    await ahp.expect_listed(ahp.host)


async def _is_not_used(ahp: ProtocolScene, answer: Answer) -> None:
    hosts.answer_with(ahp.host, answer)
    await ahp.refresh()
    await ahp.settle()
    ahp.check(ahp.host.calls("initialize"), "the client never sent initialize")
    ahp.check(not hosts.went_on(ahp.host), "the client went on after a failed negotiation")
    await ahp.expect_listed()
    closed = ahp.host.clients[0].socket
    await ahp.expect_closed(closed, "ahp.closes-unusable")
    await _works_once_it_behaves(ahp)


@case("ahp.initialize-first", "ahp.message-shape")
async def handshake(ahp: ProtocolScene) -> None:
    """A client initializes, in well-formed messages, and lists the host's sessions."""
    await ahp.refresh()
    await ahp.expect_listed(ahp.host)


@case("ahp.offered-version", "ahp.closes-unusable", each=hosts.UNOFFERED)
async def host_picks(ahp: ProtocolScene, answer: Answer) -> None:
    """A host that answers with a version that was not offered is not used."""
    await _is_not_used(ahp, answer)


@case("ahp.refusal-is-final", "ahp.closes-unusable", each=hosts.REFUSALS)
async def host_refuses(ahp: ProtocolScene, answer: Answer) -> None:
    """A host that answers `initialize` with an error, and stays open, is not used."""
    await _is_not_used(ahp, answer)


@case(LOST, NOTICED, each=hosts.BREAKS)
async def host_fails_after_initialize(ahp: ProtocolScene, answer: Answer) -> None:
    """A host that fails right after its answer is not in use, and nothing hangs."""
    hosts.answer_with(ahp.host, answer)
    await ahp.refresh()
    await ahp.expect_listed(rule=NOTICED)
    await _works_once_it_behaves(ahp)


@case(LOST, NOTICED, each={how: how for how in LOSSES})
async def host_fails_later(ahp: ProtocolScene, how: str) -> None:
    """A host that hangs up leaves the catalogue, and is negotiated with again when it is back."""
    await ahp.refresh()
    await ahp.expect_listed(ahp.host)
    await ahp.go_down(ahp.host, how)
    ahp.host.sessions.clear()
    ahp.add_chat()
    await ahp.come_back(ahp.host)
    await ahp.expect_listed(ahp.host)


@case("ahp.bounded-wait", each={"upgrade": True, "initialize": False})
async def host_stalls(ahp: ProtocolScene, upgrade: bool) -> None:
    """A client gives up on a silent host within the time that it declares."""
    await hosts.stall(ahp, upgrade)
    await ahp.expect_listed()


@case("ahp.unknown-meta")
async def meta_everywhere(ahp: ProtocolScene) -> None:
    """Unknown keys in `_meta`, on the handshake and on a summary, change nothing."""
    meta = {"_meta": {"x-wiregate": {"protocolVersion": "0.1.0"}}}
    hosts.answer_with(ahp.host, lambda host, call: call.reply(host.welcome(call) | meta))
    ahp.host.sessions[ahp.chat.session] |= meta
    await ahp.refresh()
    await ahp.expect_listed(ahp.host)


@case("ahp.paging", part="paging")
async def three_pages(ahp: ProtocolScene) -> None:
    """Each cursor is sent back unchanged, until a page has none."""
    for _ in range(4):
        ahp.add_chat()
    ahp.host.page_size = 2
    await ahp.refresh()
    await ahp.expect_listed(ahp.host)


@case("ahp.paging", part="paging")
async def empty_page_leads_on(ahp: ProtocolScene) -> None:
    """Only a missing cursor ends the list; an empty page does not."""
    ahp.add_chat()
    hosts.page_oddly(ahp.host, "empty")
    await ahp.refresh()
    await ahp.expect_listed(ahp.host)


@case("ahp.paging", part="paging")
async def blank_cursor_leads_on(ahp: ProtocolScene) -> None:
    """An empty string is a cursor like any other."""
    ahp.add_chat()
    hosts.page_oddly(ahp.host, "blank")
    await ahp.refresh()
    await ahp.expect_listed(ahp.host)


async def lose_connection_between_pages(ahp: ProtocolScene) -> None:
    ahp.add_chat()
    host = ahp.host
    host.page_size = len(host.sessions) - 1
    host.hold("listSessions", lambda call: "cursor" in call.params)
    host.held.drain()
    refreshing = ahp.start("refresh")
    await host.take("listSessions")
    await ahp.go_down(host)
    await ahp.until(lambda: refreshing.reply, "refresh to end with its connection", rule=LOST)
    del host.handlers["listSessions"]
    host.accepting = True
    await ahp.refresh()
    lists = [call for call in host.clients[-1].heard if call.method == "listSessions"]
    ahp.check(lists and not lists[0].params.get("cursor"), "a cursor outlived its connection")
    await ahp.expect_listed(host)


@case("ahp.cursor-per-connection", LOST, part="paging")
async def connection_lost_between_pages(ahp: ProtocolScene) -> None:
    """A listing that was cut off starts from the first page on the next connection."""
    await lose_connection_between_pages(ahp)


@case("ahp.cursor-loop", part="paging")
async def cursors_in_a_circle(ahp: ProtocolScene) -> None:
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
async def host_request(ahp: ProtocolScene, request_id: object) -> None:
    """A request from the host gets one response with its id; a notification gets none."""
    await ahp.refresh()
    ahp.check(ahp.host.clients, "the client never connected")
    for method in ("x-wiregate/tell", "resourceRead", "ping"):
        ahp.host.clients[-1].notify(method, {"channel": ROOT, "uri": "file:///wiregate/absent.txt"})
    for method in ("x-wiregate/ask", "resourceRead", "ping", "constructor", "__proto__"):
        await ahp.request_is_answered(request_id, method)
    await ahp.expect_listed(ahp.host)


@case("ahp.answers-requests", "ahp.id-collision")
async def request_during_the_handshake(ahp: ProtocolScene) -> None:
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
async def colliding_ids(ahp: ProtocolScene) -> None:
    """A host's request is not taken for the response to the client's request of the same id."""
    await ahp.collide_with_listing()
    await ahp.expect_listed(ahp.host)


@case("ahp.id-collision")
async def responses_to_nothing(ahp: ProtocolScene) -> None:
    """An earlier response that comes again is not taken for the answer to the pending request."""
    ahp.host.hold("listSessions")
    refreshing = ahp.start("refresh")
    listing = await ahp.host.take("listSessions")
    del ahp.host.handlers["listSessions"]
    ahp.host.calls("initialize")[-1].reply({"items": []})
    listing.client.send({"id": None, "error": {"code": -32700, "message": "Parse error"}})
    ahp.host.serve(listing)
    await refreshing
    await ahp.settle()
    if not listing.client.socket.closed:  # Hanging up on such a host is as good.
        await ahp.expect_listed(ahp.host)
