import json
import tracemalloc

import pytest

from wiregate.engine.errors import CannotRun
from wiregate.tools.capture.har import read_har

START = 1_800_000_000  # 2027-01-15T08:00:00Z


def entry(second, path, text="", kind="application/json", **more):
    request = {"method": "GET", "url": f"https://example.invalid{path}", "headers": []}
    response = {"status": 200, "headers": [], "content": {"mimeType": kind, "text": text}}
    when = f"2027-01-15T08:00:{second:02}.000Z"
    return {"startedDateTime": when, "request": request, "response": response} | more


def har(*entries):
    return json.dumps({"log": {"version": "1.2", "entries": entries}}, indent=1)


def test_messages_of_a_browser_come_between_later_requests_whatever_the_files_order(tmp_path):
    messages = [{"type": "send", "time": START + 3, "opcode": 1, "data": "hi"}]
    events = [{"time": START + 5, "eventName": "ACTION_APPROVED", "eventId": "7", "data": "{}"}]
    path = tmp_path / "c.har"
    text = har(
        entry(4, "/later"),
        entry(1, "/socket", _webSocketMessages=messages),
        entry(2, "/events", kind="text/event-stream", _eventSourceMessages=events),
    )
    path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    steps = [(e.kind, e.path, e.at_ms // 1000 - START) for e in read_har(path) if not e.status]
    assert steps == [
        ("request", "/socket", 1),
        ("request", "/events", 2),
        ("message", "/socket", 3),
        ("request", "/later", 4),
        ("chunk", "/events", 5),
    ]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "cut short"),
        (har(entry(1, "/")).encode()[:-40], "cut short"),
        (har().encode("utf-16"), "not UTF-8"),
        (b"\x1f\x8b\x08\x01", "compressed"),
        (b"sesame: open", "not valid JSON"),
        (b'{"paths": {}}', "no log.entries"),
        (har(7).encode(), "not an object"),
        (har(entry(1, "/"), {"request": {}}).encode(), "entry 2 lacks 'startedDateTime'"),
        (har(entry(1, "/") | {"startedDateTime": "noon"}).encode(), "entry 1 has a malformed"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_the_cause_and_not_quoted(tmp_path, data, cause):
    (tmp_path / "c.har").write_bytes(data)
    with pytest.raises(CannotRun, match=cause) as refusal:
        next(read_har(tmp_path / "c.har"))
    assert "sesame" not in str(refusal.value)


def test_memory_does_not_grow_with_the_file(tmp_path):
    def peak(size):
        messages = [{"type": "send", "time": START + 2, "data": "m" * 20_000}] * size
        entries = [entry(1, "/", "x" * 20_000)] * size + [
            entry(1, "/", _webSocketMessages=messages)
        ]
        (tmp_path / "c.har").write_text(har(*entries))
        tracemalloc.start()
        assert sum(1 for _ in read_har(tmp_path / "c.har")) == 3 * size + 2
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    small = peak(50)
    assert peak(500) < 1.5 * small
