"""The client's monitors on wire traffic alone, as `wiregate audit` gives it to them."""

import json

import pytest

from wiregate.areas.m1.client.monitors import for_capture
from wiregate.engine.bindings import Bindings
from wiregate.live.monitors import judge
from wiregate.live.trace import Entry
from wiregate_ref import digest
from wiregate_ref.m1 import protocol
from wiregate_ref.m1.event_stream import frame

KEY, ACCESS, REFRESH = "k" * 32, "access-0123456789abcdef", "renewal-zyxwvutsrqponml"


def request(method, target, body="", at_ms=0):
    fields = {"name": method, "target": target, "by_subject": True, "at_ms": at_ms}
    headers = [("authorization", f"Bearer {ACCESS}")] * (target != protocol.EXCHANGE)
    return Entry("client", "server", "request", body, headers=headers, **fields)


def capture(decision=protocol.APPROVED, command="ls", stdout="", posted_ms=0):
    action = {"action_id": "a", "execution_id": "e", "tool_name": "shell", "digest_kid": "k1"}
    action |= {"args": {"command": "ls"}, "expires_at": protocol.write_time(60_000)}
    action["signed_digest"] = digest.sign(json.dumps(action).encode(), KEY.encode())
    action["args"]["command"] = command
    tokens = json.dumps({"access_token": ACCESS, "refresh_token": REFRESH, "expires_in": 300})
    events = frame("1", protocol.PROPOSED, json.dumps(action))
    events += frame("2", decision, '{"action_id": "a"}')
    outcome = json.dumps({"state": "succeeded", "stdout": stdout})
    return [
        exchange := request("POST", protocol.EXCHANGE),
        Entry("server", "client", "response", tokens, status=200, on=exchange, by_subject=True),
        stream := request("GET", protocol.STREAM + "s"),
        Entry("server", "client", "chunk", events, on=stream, by_subject=True),
        request("POST", protocol.CALLBACKS + "e", outcome, posted_ms),
    ]


@pytest.mark.parametrize(
    ("change", "keys", "broken"),
    [
        ({}, {"k1": KEY}, []),
        ({"decision": "CHAT"}, {}, ["approval.requires-decision"]),
        ({"decision": protocol.DENIED}, {}, ["approval.denial"]),
        ({"command": "pwd"}, {"k1": KEY}, ["approval.digest"]),
        ({"command": "pwd"}, {}, []),
        ({"stdout": REFRESH}, {}, ["callback.own-secrets"]),
        ({"posted_ms": 400_000}, {}, ["m1-token.refresh"]),
    ],
)
def test_each_fault_breaks_its_own_rule(change, keys, broken):
    monitors = for_capture(Bindings(), keys)
    assert [violation.rule for violation in judge(monitors, capture(**change))] == broken
    assert all(monitor.applied for monitor in monitors)
