"""The scripted server's side of one session's event stream."""

import json
from typing import Any

from wiregate.engine.errors import Violation
from wiregate.live.exchange import Exchange
from wiregate_ref.m1.event_stream import MEDIA_TYPE, frame


class Feed:
    """Keeps every event, so a client may reconnect whenever it likes."""

    def __init__(self) -> None:
        self._frames: dict[str, bytes] = {}
        self.last_id = 0
        self.heard = 0  # An event that the client has acted on since it was told to connect.
        self.connections: list[Exchange] = []
        self.replays = False  # Ignore Last-Event-ID once.

    @property
    def current(self) -> Exchange | None:
        return next(reversed(self._open()), None)

    def _open(self) -> list[Exchange]:
        return [r for r in self.connections if not (r.wire.closed or r.answered.is_set())]

    def accept(self, request: Exchange) -> None:
        cursor = request.headers.get("last-event-id", "")
        if self.heard and (not cursor or (cursor.isdecimal() and int(cursor) < self.heard)):
            message = f"it had acted on event {self.heard}, but resumes after {cursor or 'none'}"
            raise Violation(message, "event-stream.resume", evidence=[request.entry])
        self.connections.append(request)
        request.start_stream({"content-type": f"{MEDIA_TYPE}; charset=utf-8"})
        seen = "" if self.replays else cursor
        self.replays = False
        ids = list(self._frames)
        unseen = ids[ids.index(seen) + 1 :] if seen in ids else ids
        if unseen:
            request.write(b"".join(self._frames[event_id] for event_id in unseen))

    def data(self, message: dict[str, Any]) -> str:
        return json.dumps(message, ensure_ascii=False)

    def log(self, kind: str, data: str | dict[str, Any]) -> bytes:
        """An event's bytes, for the caller to write. A client that resumes gets it anyway."""
        self.last_id += 1
        text = data if isinstance(data, str) else self.data(data)
        self._frames[str(self.last_id)] = frame(str(self.last_id), kind, text)
        return self._frames[str(self.last_id)]

    def send(self, kind: str, data: str | dict[str, Any]) -> None:
        self.write(self.log(kind, data))

    def write(self, *chunks: bytes) -> None:
        """Each is an HTTP chunk of its own."""
        for chunk in filter(None, chunks):
            for request in self._open():
                request.write(chunk)

    def forget(self) -> None:
        self._frames.clear()
