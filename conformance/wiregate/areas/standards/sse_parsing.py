"""The vectors and generated streams of `m1-event-stream`, through a socket, and what HTML adds."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from wiregate.areas.m1.client import parsing
from wiregate.areas.standards.sse_scene import StreamScene
from wiregate.engine.bindings import Bindings
from wiregate.engine.case import Case, CaseSource, Context
from wiregate.engine.errors import Finding
from wiregate.engine.link import JsonObject
from wiregate.engine.probe import Probe, unb64
from wiregate.engine.text import show_bytes
from wiregate.engine.vectors import load_vectors, to_probe
from wiregate.live.cases import case


async def read(sse: StreamScene, stream: bytes, cuts: list[int]) -> list[JsonObject]:
    request = await sse.connect(stream)
    await sse.send(request, stream, cuts)
    request.end()
    return await sse.ended()


async def _check(name: str, probe: Probe | None, context: Context, generated: JsonObject) -> None:
    probe = probe or Probe(**generated)
    stream, cuts = unb64(probe.params["stream_b64"]), probe.params["cuts"]
    try:
        async with StreamScene.staged(context, name, probe.rule) as sse:
            events = [{"type": e["type"], "data": e["data"]} for e in await read(sse, stream, cuts)]
            sse.equal(events, (probe.ok or {})["events"], "events")
    except Finding as finding:
        finding.input = show_bytes(stream, 0) + (f" cut at {cuts}" if cuts else "")
        raise


class ThroughASocket(CaseSource):
    def cases(self, suite: str, bindings: Bindings) -> Iterator[Case]:
        vectors = load_vectors(parsing.vectors.name)
        for pure in (
            *parsing.vectors.cases(suite, bindings),
            *parsing.streams.cases(suite, bindings),
        ):
            vector = vectors.get(pure.id.partition("/")[2])
            yield replace(
                pure,
                kind="live" if vector else "scenario",
                check=partial(_check, pure.id, to_probe(vector) if vector else None),
                needs=frozenset(StreamScene.needs),
                generator=pure.generator and replace(pure.generator, examples=25),
            )


shared = ThroughASocket()


@case("sse.final-cr")
async def ends_in_cr(sse: StreamScene) -> None:
    """The last byte of the stream is the CR that ends an event."""
    sse.equal([event["data"] for event in await read(sse, b"data: x\r\r", [])], ["x"], "events")


@case("sse.last-event-id", "event-stream.fields")
async def id_of_each_event(sse: StreamScene) -> None:
    """An id lasts until the next, an empty one clears it, and one with NUL is ignored."""
    stream = b"id: 8\ndata: a\n\ndata: b\n\nid: 9\0\ndata: c\n\nid\ndata: d\n\n"
    expected = {"a": "8", "b": "8", "c": "8", "d": ""}
    events = await read(sse, stream, [])
    sse.equal([event["data"] for event in events], [*expected], "events", "event-stream.fields")
    reported = {e["data"]: e["last_event_id"] for e in events if "last_event_id" in e}
    sse.equal(reported, {data: expected[data] for data in reported}, "last event ids")
