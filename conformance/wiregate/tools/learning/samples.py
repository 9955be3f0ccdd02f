"""Traffic, as the values at each place that a binding can name."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any
from urllib.parse import parse_qsl

from wiregate.live.mapping.members import load, pointer_to
from wiregate.live.mapping.message import FORM
from wiregate.live.trace import Entry
from wiregate.live.translated import is_event_stream, message_of
from wiregate_ref.m1.event_stream import MEDIA_TYPE, Parser
from wiregate_ref.refusal import Refusal

MAX_DEPTH = 4
MAX_LEAVES = 200
MAX_SAMPLES = 2000  # A wire shows itself long before that.

Leaves = dict[str, Any]

_NOT_THE_PRODUCTS = re.compile(r"/openid-connect/|/\.well-known/|\.(js|css|png|svg|ico|woff2?)$")


@dataclass
class SeenCall:
    method: str
    path: str
    request: Leaves
    body: str = ""  # "form" or "json", if the request has one.
    status: int = 0
    reply: Leaves | None = None  # None where it is not known.
    kind: str = ""  # "stream" or "socket".


@dataclass
class SeenMessage:
    """An event or a frame."""

    event: str
    leaves: Leaves


Sample = SeenCall | SeenMessage


def _leaves(value: object, pointer: str, depth: int) -> Iterator[tuple[str, Any]]:
    for name, inner in value.items() if isinstance(value, dict) and depth < MAX_DEPTH else ():
        yield pointer + pointer_to(name), inner
        yield from _leaves(inner, pointer + pointer_to(name), depth + 1)


def leaves(value: object) -> Leaves:
    """Objects are there too, beside their members."""
    return dict(islice(_leaves(value, "", 0), MAX_LEAVES))


def _call(entry: Entry) -> SeenCall:
    found = leaves(entry.json)
    found |= {f"query:{name}": value for name, value in parse_qsl(entry.target.partition("?")[2])}
    found |= {f"header:{name}": v for name, v in entry.headers if name.lower().startswith("x-")}
    scheme, _, token = entry.header("authorization").partition(" ")
    found |= {"bearer": token} if scheme.lower() == "bearer" else {}
    body = "form" if entry.header("content-type").startswith(FORM) else "json"
    kind = "socket" if entry.header("upgrade") or entry.header("sec-websocket-key") else ""
    kind = "stream" if MEDIA_TYPE in entry.header("accept") and entry.name == "GET" else kind
    return SeenCall(entry.name, entry.path, found, body if entry.body else "", kind=kind)


def events_in(chunk: Entry, parser: Parser) -> Iterator[tuple[str, Any]]:
    """The type and JSON of each event that this chunk completes."""
    with suppress(Refusal):
        yield from ((each.type, load(each.data)) for each in parser.feed(message_of(chunk).body))


def _samples(entries: Iterable[Entry]) -> Iterator[Sample]:
    calls: dict[Entry | None, tuple[SeenCall, Parser]] = {}
    for restated in entries:
        entry = restated.travelled or restated
        if entry.kind == "request":
            if entry.name not in ("OPTIONS", "HEAD") and not _NOT_THE_PRODUCTS.search(entry.path):
                calls[restated] = _call(entry), Parser()
                yield calls[restated][0]
        elif restated.on in calls:
            call, parser = calls[restated.on]
            if entry.kind == "response":
                call.status, call.reply = entry.status, leaves(entry.json)
                kind = "stream" if is_event_stream(entry) else call.kind
                call.kind = "socket" if entry.status == 101 else kind
            elif entry.kind == "chunk":
                yield from (
                    SeenMessage(name, leaves(data)) for name, data in events_in(entry, parser)
                )
            elif entry.kind == "message" and not entry.name:
                yield SeenMessage("message", leaves(entry.json))


def from_traffic(entries: Iterable[Entry]) -> list[Sample]:
    """As it really travelled, in order."""
    return list(islice(_samples(entries), MAX_SAMPLES))
