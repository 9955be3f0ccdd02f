"""The event-stream parser alone: vectors, then generated streams."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict

from hypothesis import strategies as st

from wiregate.engine.probe import Probe, b64, unb64
from wiregate.engine.properties import Inputs, generated
from wiregate.engine.search import without_chunks
from wiregate.engine.vectors import Vectors
from wiregate_ref.m1.event_stream import Parser

OP = "event-stream.parse"
RULES = [f"event-stream.{name}" for name in ("fields", "chunks", "line-ends", "dispatch")]
NAMES = ["data", "data", "data", "event", "id", "", "Data", "data ", "other"]
PIECES = ["data: y", *"x :é€\U0001f600\u2028\x85\x0b\ufeff\t"]


def judge(text: str, cuts: list[int] | None) -> Probe:
    """With no list of cuts, the stream is cut at every byte."""
    stream, parser = text.encode(), Parser()
    inside = range(1, len(stream))
    offsets = list(inside) if cuts is None else sorted(set(cuts).intersection(inside))
    events = [asdict(event) for event in parser.feed(stream)]
    # Shrinking removes what does not matter, so what is left points to the rule.
    name = "chunks" if offsets else "line-ends" if set(text) & set("\r\u2028\x85\x0b") else "fields"
    if name == "fields" and not events and not re.sub(r"(?m)^(data|event|id)(:.*)?$|\n", "", text):
        name = "dispatch"
    return Probe(
        OP,
        f"event-stream.{name}",
        {"stream_b64": b64(stream), "cuts": offsets},
        {"events": events, "last_event_id": parser.last_event_id},
    )


def smaller(probe: Probe) -> Iterator[Probe]:
    """Fewer cuts, then fewer lines and characters. A cut keeps its place in what is left."""
    text, cuts = unb64(probe.params["stream_b64"]).decode(), probe.params["cuts"]
    if cuts:
        yield judge(text, [])
        yield from (judge(text, fewer) for fewer in without_chunks(cuts))
    for pieces in (re.findall(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text), list(text)):
        for kept in without_chunks(list(enumerate(pieces))):
            rest = "".join(piece for _, piece in kept)
            gap = next((at for at, (index, _) in enumerate(kept) if at != index), len(kept))
            start = len("".join(pieces[:gap]).encode())
            lost = len(text.encode()) - len(rest.encode())
            if not rest.endswith("\r"):
                yield judge(rest, [cut if cut <= start else max(start, cut - lost) for cut in cuts])


def plainer(probe: Probe) -> Iterator[Probe]:
    """The same stream with LF alone, and then uncut."""
    with suppress(UnicodeDecodeError):
        text = unb64(probe.params["stream_b64"]).decode()
        if probe.rule in ("event-stream.chunks", "event-stream.line-ends") and "\ufeff" not in text:
            yield judge(re.sub(r"\r\n?", "\n", text), [])
            yield judge(text, [])


vectors = Vectors("m1-event-stream", plainer=plainer)


@generated(*RULES, op=OP, examples=100, smaller=smaller, plainer=plainer)
def streams(inputs: Inputs) -> st.SearchStrategy[Probe]:
    """Any fields, line ends and cuts, and an ending that may be unfinished."""
    padding = ["p" * 8190] if inputs.large else []
    value = st.lists(st.sampled_from(PIECES + padding), max_size=4).map("".join)
    field = st.tuples(st.sampled_from(NAMES), st.sampled_from([": ", ":"]), value).map("".join)
    end = st.sampled_from(["\n", "\r\n", "\r"])
    line = st.tuples(field | st.sampled_from(["data", "data: x", "event: e"]), end).map("".join)
    event = st.tuples(st.lists(line, max_size=4).map("".join), end).map("".join)
    events = st.lists(event, max_size=5).map("".join)
    # Never a final CR, which a parser may hold back.
    ending = st.sampled_from(["\n\n", ":", "data: unfinished", "id: 9\ndata: unfinished\n"])
    text = st.tuples(st.sampled_from(["", "\ufeff"]), events, ending).map("".join)
    return st.builds(judge, text, st.lists(st.integers(1, 80), max_size=6) | st.none())
