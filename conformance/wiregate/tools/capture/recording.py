"""A capture while it is being made, and its HAR file."""

import base64
import json
import pickle
import re
import sqlite3
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import chain, groupby
from pathlib import Path
from typing import Any

from wiregate import __version__
from wiregate.engine.files import write_pieces
from wiregate.live.trace import Entry
from wiregate.tools.capture.stand_ins import StandIns

Json = dict[str, Any]

_KID = re.compile(r'"digest_kid"\s*:\s*"')


class Recording:
    """Real values stay in a database with no name. Each save replaces all that are known by then,
    since a secret may show in some output before its own message says what it is."""

    def __init__(self, origin: str) -> None:
        self._origin, self._stand_ins = origin, StandIns()
        self._database = sqlite3.connect("")
        self._database.execute("CREATE TABLE steps (exchange INT, at REAL, entry BLOB)")
        self._database.execute("CREATE INDEX by_exchange ON steps (exchange)")
        self.exchanges = 0
        self.changed = True

    def add(self, exchange: int, at: float, entry: Entry) -> None:
        """An exchange's request comes first, then its response, then its chunks or messages."""
        self._stand_ins.learn(entry)
        row = exchange, at, pickle.dumps(entry)
        self._database.execute("INSERT INTO steps VALUES (?, ?, ?)", row)
        self.changed = True

    def save(self, path: Path) -> None:
        self.changed = False
        write_pieces(path, self._text())

    def _text(self) -> Iterator[str]:
        creator = json.dumps({"name": "wiregate", "version": __version__})
        yield f'{{"log": {{"version": "1.2", "creator": {creator}, "entries": ['
        rows = self._database.execute("SELECT * FROM steps ORDER BY exchange, rowid")
        for number, (_, own) in enumerate(groupby(rows, key=lambda row: row[0])):
            yield ",\n" if number else "\n"
            yield from self._entry((at, pickle.loads(stored)) for _, at, stored in own)
        yield "\n]}}\n"

    def _entry(self, steps: Iterator[tuple[float, Entry]]) -> Iterator[str]:
        asked_at, request = next(steps)
        answered_at, response = next(steps, (asked_at, Entry("", "")))
        wait_ms = round((answered_at - asked_at) * 1000, 3)
        url = self._stand_ins.replace(self._origin + request.target)
        asked = {"method": request.name, "url": url, "queryString": []} | self._common(request)
        answer = {"status": response.status, "statusText": "", "redirectURL": ""}
        answer |= self._common(response)
        entry = {
            "startedDateTime": datetime.fromtimestamp(asked_at, UTC).isoformat(),
            "time": wait_ms,
            "request": asked | ({"postData": self._content(request)} if request.body else {}),
            "response": answer | {"content": self._content(response)},
            "cache": {},
            "timings": {"send": 0, "wait": wait_ms, "receive": 0},
        }
        yield json.dumps(entry)[:-1]
        if first := next(steps, None):
            yield f', "{"_chunks" if first[1].kind == "chunk" else "_webSocketMessages"}": ['
            for number, (at, step) in enumerate(chain([first], steps)):
                yield ("," if number else "") + "\n " + json.dumps(self._item(at, step))
            yield "]"
        yield "}"

    def _common(self, message: Entry) -> Json:
        headers = [{"name": n, "value": self._stand_ins.replace(v)} for n, v in message.headers]
        sizes = {"headersSize": -1, "bodySize": len(message.body)}
        return {"httpVersion": "HTTP/1.1", "cookies": [], "headers": headers} | sizes

    def _data(self, body: str | bytes) -> tuple[str, Json]:
        try:
            return self._stand_ins.replace(body if isinstance(body, str) else body.decode()), {}
        except UnicodeDecodeError as error:
            clean = self._stand_ins.replace(error.object.decode("latin-1")).encode("latin-1")
            return base64.b64encode(clean).decode(), {"encoding": "base64"}

    def _content(self, message: Entry) -> Json:
        text, encoding = self._data(message.body)
        kind = message.header("content-type")
        return {"size": len(message.body), "mimeType": kind, "text": text} | encoding

    def _item(self, at: float, step: Entry) -> Json:
        data, encoding = self._data(step.body)
        if step.kind == "chunk":
            if data != step.text:  # A stand-in spoils a digest, so no key must be tried on it.
                data = _KID.sub(r"\g<0>altered-by-record:", data)
            return {"time": at, "data": data} | encoding
        direction = "send" if step.sender == "client" else "receive"
        opcode = 8 if step.name == "close" else 2 if encoding else 1
        return {"type": direction, "time": at, "opcode": opcode, "data": data}
