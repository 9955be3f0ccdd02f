"""The monitors that `wiregate audit` runs over a capture."""

import json

import pytest

from wiregate.areas.remote.monitors import of_client, of_server
from wiregate.engine.bindings import Bindings
from wiregate.live.monitors import judge
from wiregate.live.trace import Entry

TOKEN = "q7Zr2mXk9Lp4Vb8Nc3Hs6Tw1Yd5Fg0Jx"
HELLO = ("client", {"id": 1, "method": "initialize", "params": {"clientInfo": {}}})
WELCOME = ("server", {"id": 1, "result": {}})
READ = ("client", {"id": 2, "method": "model/list", "params": {}})


def broken(messages, headers=()):
    headers = [("upgrade", "websocket"), ("authorization", f"Bearer {TOKEN}"), *headers]
    upgrade = Entry("client", "server", "request", "", "GET", "/", headers=headers, by_subject=True)
    trace = [upgrade]
    for sender, message in messages:
        receiver = "server" if sender == "client" else "client"
        body = json.dumps(message)
        trace.append(Entry(sender, receiver, "message", body, on=upgrade, by_subject=True))
    monitors = [*of_client(Bindings(), {}), *of_server(Bindings(), {})]
    return [violation.rule for violation in judge(monitors, trace)]


@pytest.mark.parametrize(
    ("messages", "rules"),
    [
        ([HELLO, WELCOME, READ, ("server", {"id": 2, "result": {}})], []),
        ([HELLO, READ], ["remote-startup.sequence"]),
        ([HELLO, WELCOME, READ, READ], ["remote-retry.new-id"]),
        ([HELLO, WELCOME, ("client", {"method": TOKEN})], ["remote-token.header-only"]),
        ([HELLO, WELCOME, WELCOME], ["app-server.replies"]),
        ([HELLO, ("server", {"id": 1, "error": "no"})], ["app-server.replies"]),
    ],
)
def test_a_conversation(messages, rules):
    assert broken(messages) == rules


def test_a_cookie_in_the_handshake():
    assert broken([HELLO], [("cookie", "a=1")]) == ["remote-route.no-cookies"]


def test_another_protocols_socket_is_not_judged():
    assert broken([("client", {"type": "hello", "token": TOKEN})], [("cookie", "a=1")]) == []
