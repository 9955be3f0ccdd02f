"""What a client does between streams: which answers it reads, and how it comes back."""

from functools import partial

from wiregate.areas.standards.sse_scene import StreamScene
from wiregate.live.cases import case as any_case
from wiregate.live.scene import blaming
from wiregate.live.waiting import REAL_TIMER_GRAIN_MS
from wiregate_ref.m1.event_stream import MEDIA_TYPE

case = partial(any_case, part="sse-connection")
SOON = b"retry: 50\n"
EVENT = b"data: x\n\n"
REFUSALS = {
    "204": (204, MEDIA_TYPE),
    "404": (404, MEDIA_TYPE),
    "text-plain": (200, "text/plain"),
}
RESUMES = {
    "an-id": (b"id: 8\ndata: x\n\n", "8"),
    "an-event-without-one": (b"id: 8\ndata: x\n\ndata: y\n\n", "8"),
    "an-id-without-data": (b"id: 8\ndata: x\n\nid: 9\n\n", "9"),
    "an-empty-id": (b"id: 8\ndata: x\n\nid:\ndata: y\n\n", None),
    "an-unfinished-event": (b"id: 8\ndata: x\n\nid: 9\ndata: y\n", "8"),
    "an-id-beyond-ascii": ("id: 8€\ndata: x\n\n".encode(), "8€"),
}


@case("sse.response")
async def media_type_with_a_parameter(sse: StreamScene) -> None:
    """`text/event-stream; charset=utf-8` is an event stream."""
    request = await sse.connect()
    await sse.send(request, EVENT, kind=f"{MEDIA_TYPE}; charset=utf-8")
    request.end()
    sse.equal(len(await sse.ended()), 1, "number of events")


@case("sse.response", "sse.reconnect", each=REFUSALS)
async def stops_for_good(sse: StreamScene, answer: tuple[int, str]) -> None:
    """It came back after a stream. After this answer it reads nothing and stays away."""
    status, media_type = answer
    request = await sse.connect()
    await sse.send(request, SOON + EVENT)
    await sse.client.event("message")
    request.wire.drop()
    again = await sse.request("a reconnect", "sse.reconnect")
    again.respond(status, b"" if status == 204 else EVENT, {"content-type": media_type})
    stay_ms = sse.clock.lifetime(60_000, 1_500)
    await sse.never(lambda: sse.server.unrouted.untaken, "it reconnected", stay_ms)
    sse.equal(len(sse.client.emitted("message")), 1, "number of events")


@case("sse.response")
async def follows_a_redirect(sse: StreamScene) -> None:
    """After a 307 the stream is read at the new address."""
    (await sse.connect()).respond(307, b"", {"location": "/moved"})
    moved = await sse.request("a request for the new address")
    sse.equal(moved.path, "/moved", "path")
    await sse.send(moved, EVENT)
    await sse.client.event("message", data="x")


@case("sse.reconnect", "event-stream.dispatch")
async def reconnects_when_the_stream_ends(sse: StreamScene) -> None:
    """The next stream is read from its own start, with nothing left of an unfinished event."""
    again = await sse.serve(await sse.connect(), SOON + b"data: lost\n")
    await sse.send(again, EVENT)
    sse.equal((await sse.client.event("message"))["data"], "x", "data", "event-stream.dispatch")


@case("sse.retry", "sse.reconnect")
async def waits_as_told(sse: StreamScene) -> None:
    """`retry: 4000` holds, and a later value that is not all digits changes nothing."""
    request = await sse.connect()
    await sse.send(request, b"retry: 4000\nretry: 10ms\n" + EVENT)
    await sse.client.event("message")
    dropped_ms = sse.clock.now_ms()
    request.wire.drop()
    waited_ms = (await sse.request("a reconnect", "sse.reconnect")).at_ms - dropped_ms
    sse.check(waited_ms >= 4000 - REAL_TIMER_GRAIN_MS, f"it came back after {waited_ms:,} ms")


@case("sse.resume", "sse.reconnect", "event-stream.dispatch", each=RESUMES)
async def resumes_after(sse: StreamScene, given: tuple[bytes, str | None]) -> None:
    """Two reconnects in a row name the last event that was finished."""
    stream, expected = given
    request = await sse.connect()
    for body in (SOON + stream, b"data: z\n\n"):
        sse.client.events.drain()
        await sse.send(request, body)
        with blaming("event-stream.dispatch"):
            await sse.client.event("message")
        request.wire.drop()
        request = await sse.request("a reconnect", "sse.reconnect")
        sent = request.headers.get("last-event-id")
        as_utf8 = sent and sent.encode("latin-1").decode(errors="replace")
        sse.equal(as_utf8, expected, "Last-Event-ID")
