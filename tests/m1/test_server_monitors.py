"""The server's monitors on a capture, where no scene tells them anything."""

import json

import jwt
import pytest

from wiregate.areas.m1.keycloak import realm_key
from wiregate.areas.m1.server.monitors import of_a_capture
from wiregate.engine.bindings import Bindings
from wiregate.live.monitors import judge
from wiregate.live.trace import Entry
from wiregate_ref import digest
from wiregate_ref.m1.event_stream import frame

KEY = "the-key-of-this-capture-0123456789abcdef"
ACTION = {"action_id": "a", "tool_name": "shell", "args": {}, "digest_kid": "k"}
ACTION["signed_digest"] = digest.sign(json.dumps(ACTION).encode(), KEY.encode())


def call(path, reply, asked="", bearer=""):
    details = {"target": path, "headers": [("authorization", f"Bearer {bearer}")]}
    request = Entry("client", "server", "request", asked, "POST", by_subject=True, **details)
    body = json.dumps(reply)
    return [
        request,
        Entry("server", "client", "response", body, status=200, on=request, by_subject=True),
    ]


def capture(seconds=300, use_keycloaks=False, action=ACTION):
    keycloaks = realm_key("sig").sign({"iss": "realm", "azp": "client"})
    access = jwt.encode({"iat": 0, "exp": seconds}, "s" * 32)
    entries = call(
        "/auth/exchange", {"access_token": access}, json.dumps({"subject_token": keycloaks})
    )
    bearer = keycloaks if use_keycloaks else access
    entries += call("/config/companion-bootstrap", {"keys": {"k": KEY}}, bearer=bearer)
    stream = call("/events/stream/session/s", "", bearer=access)
    data = frame("1", "ACTION_PROPOSED", json.dumps(action))
    chunk = Entry("server", "client", "chunk", data, on=stream[0], by_subject=True)
    return [*entries, *stream, chunk]


@pytest.mark.parametrize(
    ("mistake", "broken"),
    [
        ({}, []),
        ({"seconds": 3600}, ["exchange.lifetimes"]),
        ({"use_keycloaks": True}, ["m1-server.authentication"]),
        ({"action": ACTION | {"args": {"n": 1}}}, ["m1-server.proposal"]),
        ({"action": ACTION | {"args": {"n": 1}, "digest_kid": "not-given"}}, []),
        ({"action": ACTION | {"debug": KEY}}, ["m1-server.secrets"]),
    ],
)
def test_each_mistake_breaks_its_own_rule(mistake, broken):
    found = judge(of_a_capture(Bindings(), {"k": KEY}), capture(**mistake))
    assert [violation.rule for violation in found] == broken
