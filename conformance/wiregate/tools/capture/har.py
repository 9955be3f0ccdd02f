"""Reading a HAR file of any size as a trace: ours, a browser's or mitmproxy's.

An entry holds a whole stream or WebSocket, whose messages belong between those of later entries.
So everything goes through a temporary database, which hands it back in order of time.
"""

import base64
import codecs
import pickle
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any
from urllib.parse import urlencode, urlsplit

from wiregate.engine.errors import CannotRun
from wiregate.engine.files import MIB
from wiregate.live.trace import Entry
from wiregate.live.translated import is_event_stream
from wiregate_ref.m1.event_stream import frame

MAX_VALUE_BYTES = 64 * MIB
ENTRY = "log.entries.item"
# Chrome's two lists, and ours, which keeps a stream's bytes as they came.
_LISTS = ("_webSocketMessages", "_eventSourceMessages", "_chunks")
_ITEMS = {f"{ENTRY}.{name}.item": name for name in _LISTS}

Json = dict[str, Any]


class _Source:
    """Refuses a value that would not fit in memory, before the parser has gathered it."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.unparsed = file, 0

    def read(self, size: int) -> bytes:
        self.unparsed += size
        if self.unparsed > MAX_VALUE_BYTES:
            raise ValueError(f"one of its values is over the limit of {MAX_VALUE_BYTES:,} bytes")
        return self._file.read(size)


def _pieces(file: IO[bytes]) -> Iterator[tuple[str, Any]]:
    """Each item of an entry's lists, and then the entry without them."""
    import ijson

    source, builders, has_entries = _Source(file), [], False
    try:
        for prefix, event, value in ijson.parse(source, buf_size=MIB // 4, use_float=True):
            source.unparsed = 0
            if event == "start_map" and (prefix == ENTRY or prefix in _ITEMS):
                builders.append(ijson.ObjectBuilder())
            if builders:
                builders[-1].event(event, value)
            elif prefix == ENTRY:
                raise ValueError("an entry is not an object")
            if event == "end_map" and (prefix == ENTRY or prefix in _ITEMS):
                yield _ITEMS.get(prefix, ENTRY), builders.pop().value
            has_entries |= (prefix, event) == ("log.entries", "start_array")
    except (ijson.JSONError, UnicodeDecodeError) as error:  # Its message would quote the file.
        cut_short = "premature EOF" in str(error) or "Incomplete" in str(error)
        raise ValueError("it is cut short" if cut_short else "it is not valid JSON") from None
    if not has_entries:
        raise ValueError("it has no log.entries")


def _bytes(text: str, encoding: object = None) -> bytes:
    return base64.b64decode(text) if encoding == "base64" else text.encode(errors="replace")


def _headers(message: Json) -> list[tuple[str, str]]:
    """A HAR holds bodies decoded, and HTTP/2's pseudo-headers beside the real ones."""
    pairs = (
        (header["name"].lower(), str(header["value"])) for header in message.get("headers", ())
    )
    return [(n, value) for n, value in pairs if n[:1] != ":" and n != "content-encoding"]


def _request(request: Json, at_ms: float) -> Entry:
    url, posted = urlsplit(request["url"]), request.get("postData") or {}
    form = urlencode([(each["name"], each.get("value", "")) for each in posted.get("params", ())])
    body = _bytes(posted.get("text") or form, posted.get("encoding") or posted.get("_encoding"))
    headers = _headers(request)
    stated = {"host": url.netloc, "content-type": posted.get("mimeType")}
    headers += [(n, value) for n, value in stated.items() if value and n not in dict(headers)]
    target = (url.path or "/") + (f"?{url.query}" if url.query else "")
    entry = Entry("client", "server", "request", body, request["method"].upper(), target)
    entry.headers, entry.at_ms = headers, int(at_ms)
    return entry


def _exchange(entry: Json, has_chunks: bool) -> Iterator[tuple[float, Entry]]:
    started = datetime.fromisoformat(entry["startedDateTime"])
    asked_ms = started.replace(tzinfo=started.tzinfo or UTC).timestamp() * 1000
    yield asked_ms, _request(entry["request"], asked_ms)
    response, timings = entry.get("response") or {}, entry.get("timings") or {}
    if not (status := int(response.get("status") or 0)):
        return  # It never came.
    phases = ("blocked", "dns", "connect", "send", "wait")
    answered_ms = asked_ms + sum(max(0, timings.get(phase) or 0) for phase in phases)
    content, headers = response.get("content") or {}, _headers(response)
    body = _bytes(content.get("text") or "", content.get("encoding"))
    if content.get("mimeType") and "content-type" not in dict(headers):
        headers.append(("content-type", content["mimeType"]))
    head = Entry("server", "client", "response", body, status=status, headers=headers)
    head.body = b"" if is_event_stream(head) else body
    yield answered_ms, head
    if body and not (head.body or has_chunks):  # With no times, a stream said it all at once.
        yield answered_ms, Entry("server", "client", "chunk", body)


def _item(kind: str, item: Json) -> Entry:
    if kind == "_chunks":
        return Entry("server", "client", "chunk", _bytes(item["data"], item.get("encoding")))
    if kind == "_eventSourceMessages":
        body = frame(item.get("eventId") or "", item.get("eventName") or "message", item["data"])
        return Entry("server", "client", "chunk", body)
    ends = ("client", "server") if item["type"] == "send" else ("server", "client")
    body = _bytes(item["data"], "base64" if item.get("opcode") == 2 else None)
    return Entry(*ends, "message", body, "close" if item.get("opcode") == 8 else "")


def _load(file: IO[bytes], database: sqlite3.Connection) -> None:
    number, items = 1, 0
    database.execute("CREATE TABLE steps (at REAL, exchange INT, rank INT, entry BLOB)")
    for kind, piece in _pieces(file):
        try:
            if kind == ENTRY:
                steps = [(at, rank, e) for rank, (at, e) in enumerate(_exchange(piece, items > 0))]
            else:
                steps = [(float(piece["time"]) * 1000, 2, _item(kind, piece))]
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
            why = f"lacks {error}" if isinstance(error, KeyError) else "has a malformed member"
            raise ValueError(f"entry {number} {why}") from None
        rows = [(at, number, rank, pickle.dumps(entry)) for at, rank, entry in steps]
        database.executemany("INSERT INTO steps VALUES (?, ?, ?, ?)", rows)
        items += 1
        if kind == ENTRY:  # Clocks of two precisions must not put a message before its upgrade.
            if items > 1:
                late = "UPDATE steps SET at = max(at, ?) WHERE rowid > last_insert_rowid() - ?"
                database.execute(f"{late} AND rank = 2", (steps[-1][0], len(rows) + items - 1))
            number, items = number + 1, 0


def _in_order(database: sqlite3.Connection) -> Iterator[Entry]:
    database.execute("CREATE INDEX by_exchange ON steps (exchange)")
    query = "SELECT at, exchange, entry FROM steps ORDER BY at, exchange, rank, rowid"
    unfinished: dict[int, tuple[Entry, int]] = {}  # Its request, and how many steps are to come.
    for at_ms, number, stored in database.execute(query):
        entry: Entry = pickle.loads(stored)
        entry.at_ms, entry.by_subject = int(at_ms), True
        if number in unfinished:
            entry.on, left = unfinished.pop(number)
        else:
            counting = "SELECT count(*) FROM steps WHERE exchange = ?"
            (left,) = database.execute(counting, (number,)).fetchone()
        if left > 1:
            unfinished[number] = entry.on or entry, left - 1
        yield entry


def read_har(path: Path) -> Iterator[Entry]:
    """A bad file is refused before the first entry."""
    with closing(sqlite3.connect("")) as database:
        try:
            with path.open("rb") as file:
                start = file.peek(4)[:4]
                if b"\0" in start or start[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
                    raise ValueError("it is not UTF-8 (is it UTF-16?); save it as UTF-8")
                if start[:2] in (b"\x1f\x8b", b"PK"):
                    raise ValueError("it is compressed; unpack it first")
                file.read(3 * start.startswith(codecs.BOM_UTF8))
                _load(file, database)
            yield from _in_order(database)
        except OSError as error:
            raise CannotRun(f"cannot read {path}: {error.strerror}") from None
        except sqlite3.Error as error:
            raise CannotRun(f"cannot sort {path} in the temporary folder: {error}") from None
        except ValueError as error:
            raise CannotRun(f"{path} cannot be read as HAR: {error}") from None
