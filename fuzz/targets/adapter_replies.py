"""However an adapter's output is cut, each request gets its own reply or a finding, and one bad
line ends the conversation."""

import asyncio
import json
from functools import cache
from typing import Any

from fuzz.oracles import chunkings, may_be_too_deep
from wiregate.engine.errors import AdapterError, AdapterLost, Unsupported
from wiregate.engine.link import JsonObject, Link, Reply

JSON = True
MAX_BYTES = 1200
WORDS = (
    *("id", "ok", "refused", "error", "reason", "message", "unsupported", "event", "instance"),
    *(
        "data",
        "i1",
        "\n",
        "\r\n",
        '{"id":2,"ok":{}}\n',
        "true",
        ".0",
        "\ufeff",
        "\udcff",
        "[" * 500,
    ),
)
IDS = (1, 2, 3)

Events = list[tuple[str, JsonObject]]


class _Recorder:
    def __init__(self) -> None:
        self.events: Events = []

    def on_event(self, name: str, data: JsonObject) -> None:
        self.events.append((name, data))

    def on_stderr(self, data: bytes) -> None:
        pass

    def on_lost(self) -> None:
        pass


def _answer(message: JsonObject) -> object:
    match [(kind, message[kind]) for kind in message.keys() & {"ok", "refused", "error"}]:
        case [("ok", dict(body))]:
            return Reply(body)
        case [("refused", dict(body))] if isinstance(body.get("reason"), str | None):
            return Reply(None, body.get("reason"))
        case [("error", {"unsupported": True})]:
            return Unsupported
    return AdapterError


def _expected(data: bytes) -> tuple[list[object], Events]:
    answers: dict[int, object] = {}
    events: Events = []
    unanswered = None
    for line in filter(bytes.strip, data.split(b"\n")[:-1]):
        try:
            message: Any = json.loads(line.decode())
        except ValueError:
            message = None
        match message:
            case {"id": number} if type(number) is int and number in set(IDS) - set(answers):
                answers[number] = _answer(message)
            case {"event": str(name)} if "id" not in message and isinstance(
                body := message.get("data", {}), dict
            ):
                events += [(name, body)] if message.get("instance") == "i1" else []
            case _:
                unanswered = AdapterLost
                break
    return [answers.get(number, unanswered) for number in IDS], events


def _settled(future: asyncio.Future[Reply]) -> object:
    if not future.done():
        return None
    return type(future.exception()) if future.exception() else future.result()


async def _converse(chunks: list[bytes]) -> tuple[list[object], Events]:
    link, recorder = Link(lambda _line: None), _Recorder()
    link.listeners["i1"] = recorder
    futures = [link.request("op", {}) for _ in IDS]
    for chunk in chunks:
        link.feed(chunk)
    return list(map(_settled, futures)), recorder.events


@cache
def _loop() -> asyncio.AbstractEventLoop:
    return asyncio.new_event_loop()


def check(data: bytes) -> None:
    # Compared as text, since NaN differs from itself and 1 does not differ from true.
    expected = None if may_be_too_deep(data) else repr(_expected(data))
    for chunks in chunkings(data):
        got = _loop().run_until_complete(_converse(chunks))
        assert expected is None or repr(got) == expected, chunks
