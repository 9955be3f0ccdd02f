"""What was seen of an implementation, in a live case or a capture. Monitors read nothing else."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal
from urllib.parse import parse_qsl

Kind = Literal[
    "request",  # HTTP, an upgrade too.
    "response",
    "chunk",  # Part of a streamed body.
    "message",  # On a WebSocket. A close frame is one named "close".
    "op",  # The runner calls the adapter.
    "reply",
    "event",
    "log",  # Standard error, or a file that the implementation wrote.
    "note",
]
MAX_LINE_CHARACTERS = 4096


@lru_cache(maxsize=2)  # One monitor after another asks for an entry's, and for its request's.
def _parsed(body: str | bytes) -> Any:
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        return None


@dataclass(slots=True, eq=False)
class Entry:
    """`on` is the request that it answers, the upgrade that it travels on, or the op."""

    sender: str
    receiver: str
    kind: Kind = "note"
    body: str | bytes = ""
    name: str = ""  # A request's method, or an op's, event's or log's name.
    target: str = ""  # A request's path and query.
    status: int = 0
    headers: Sequence[tuple[str, str]] = ()
    data: Any = None  # An op's params, a reply's result or an event's data. None for a refusal.
    on: "Entry | None" = None
    travelled: "Entry | None" = None  # As it really was, where a binding has translated it.
    by_subject: bool = False  # The implementation under test said it.
    shown: bool = True  # On the timeline.
    arranging: bool = False  # Part of a set-up that went well, which the timeline folds.
    at_ms: int = 0  # Unix time, on the case's clock.

    @property
    def path(self) -> str:
        return (self.on or self).target.partition("?")[0]

    @property
    def text(self) -> str:
        return self.body if isinstance(self.body, str) else self.body.decode(errors="replace")

    @property
    def json(self) -> Any:
        """Its data, or its body as JSON or as a form. None if it is neither. Do not change it."""
        if self.data is not None:
            return self.data
        if self.header("content-type").startswith("application/x-www-form-urlencoded"):
            return dict(parse_qsl(self.text, keep_blank_values=True))
        return _parsed(self.body)

    @property
    def members(self) -> dict[str, Any]:
        """Those of its JSON object or form. It has none if it is anything else."""
        return found if isinstance(found := self.json, dict) else {}

    @property
    def bearer(self) -> str:
        """The credential in a request's Authorization."""
        return self.header("authorization").partition(" ")[2].strip()

    def header(self, name: str) -> str:
        return next((value for key, value in self.headers if key.lower() == name), "")

    @property
    def line(self) -> str:
        """For the timeline."""
        if self.travelled:
            return self.travelled.line
        data = json.dumps(self.data, ensure_ascii=False) if self.data else ""
        words = {
            "request": (self.name, self.target, self.text),
            "response": (str(self.status), self.text),
            "chunk": (repr(self.text)[1:-1],),
            "reply": (self.name, "refused:" if self.data is None else "gave", data or self.text),
            "event": ("event", self.name, data),
        }.get(self.kind, (self.name, data or self.text))
        line = " ".join(filter(None, words))
        if len(line) > MAX_LINE_CHARACTERS:
            return f"{line[:MAX_LINE_CHARACTERS]}... ({len(line):,} characters)"
        return line
