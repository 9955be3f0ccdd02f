"""The monitors on entries as a capture gives them, with no scene to tell them the secrets."""

import json

import pytest

from wiregate.areas.pairing.monitors import of_a_client, of_a_relay
from wiregate.engine.bindings import Bindings
from wiregate.live.monitors import judge
from wiregate.live.trace import Entry

BEARER, CODE = "Qm3xT9vLr0KpZs7WdYh2Nc5B", "Hj8Ue1FaXo6GiRt4Mb0VwSk2"


def exchange(target, asked=None, reply=None, bearer=None, host="relay.example"):
    headers = [("host", host), *([("authorization", f"Bearer {bearer}")] if bearer else [])]
    details = {"target": target, "headers": headers, "by_subject": True}
    request = Entry("client", "server", "request", json.dumps(asked), "POST", **details)
    details = {"status": 200, "on": request, "by_subject": True}
    return [request, Entry("server", "client", "response", json.dumps(reply), **details)]


def claim(bearer):
    return exchange("/pair/claim", {"device_code": CODE}, {"access_token": bearer})


PAIRED = exchange("/pair/start", {"code_challenge_method": "S256"}, {"device_code": CODE})
PAIRED += claim(BEARER)
SESSION = exchange("/auth/session", reply={"owner": "alice"}, bearer=BEARER)
CONTROL = exchange("/ws/control", bearer=BEARER)


@pytest.mark.parametrize(
    ("then", "broken"),
    [
        (SESSION + CONTROL, []),
        (CONTROL, ["pairing.verifies-first"]),
        (exchange(f"/auth/session?token={BEARER}"), ["pairing.bearer-in-header"]),
        (exchange("/auth/session", bearer=BEARER, host="other.example"), ["pairing.bearer-origin"]),
        (exchange(f"/status?id={CODE}"), ["pairing.claim-secrets"]),
        (claim(BEARER[::-1]), ["relay.single-bearer"]),
    ],
)
def test_a_capture_is_judged_by_the_wire_alone(then, broken):
    monitors = [*of_a_client(Bindings(), {}), *of_a_relay(Bindings(), {})]

    found = [violation.rule for violation in judge(monitors, PAIRED + then)]

    assert found[:1] == broken
    assert all(monitor.applied for monitor in monitors[::2])
