"""The monitors on captures, where nothing but the wire is known."""

import json

import pytest

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.monitors import for_clients, for_hosts
from wiregate.engine.bindings import Bindings
from wiregate.live.monitors import judge
from wiregate.live.trace import Entry
from wiregate_ref.ahp.protocol import ROOT, notification

CHAT = "ahp-chat:/c"
TURN = samples.turn_started("0f8fad5b-d9cb-469f-a165-70867728950e")
HELLO = {"channel": ROOT, "protocolVersions": ["0.9.0"], "clientId": "c"}
GREETS = "client", {"id": 1} | notification("initialize", HELLO)


def answer(sender, request_id, **result):
    return sender, {"jsonrpc": "2.0", "id": request_id, "result": result}


def dispatch(seq):
    params = {"channel": CHAT, "clientSeq": seq, "action": TURN}
    return "client", notification("dispatchAction", params)


def echo(seq, action=TURN):
    envelope = {"channel": CHAT, "action": action, "serverSeq": seq}
    return "server", notification(
        "action", envelope | {"origin": {"clientId": "c", "clientSeq": 1}}
    )


def audit(*messages):
    monitors = [*for_clients(Bindings(), {}), *for_hosts(Bindings(), {})]
    upgrade = Entry("client", "server", "request", name="GET", target="/")
    other = {"client": "server", "server": "client"}
    trace = [
        Entry(sender, other[sender], "message", json.dumps(message), on=upgrade, by_subject=True)
        for sender, message in messages
    ]
    return [each.rule for each in judge(monitors, trace)], all(each.applied for each in monitors)


GOOD = GREETS, answer("server", 1, protocolVersion="0.9.0"), dispatch(1), echo(4)


def test_a_good_conversation_is_judged_and_breaks_nothing():
    assert audit(*GOOD) == ([], True)


def test_another_systems_traffic_is_not_judged():
    assert audit(("client", {"id": 1, "method": "initialize", "params": {}})) == ([], False)


@pytest.mark.parametrize(
    ("more", "rule"),
    [
        (dispatch(2), "ahp-mocha.never-replayed"),
        (answer("client", 7), "ahp.answers-requests"),
        (answer("server", 1), "ahp-host.one-response"),
        (echo(4), "ahp-host.order"),
        (echo(5, samples.turn_started("other")), "ahp-host.echo"),
    ],
)
def test_one_more_message_breaks_its_rule(more, rule):
    assert audit(*GOOD, more) == ([rule], True)
