"""The parts of the reference that do no I/O."""

import time

import pytest
from freezegun import freeze_time
from hypothesis import given
from hypothesis import strategies as st

from wiregate.areas.m1.keycloak import realm_key
from wiregate_ref import digest, pkce
from wiregate_ref.clock import SystemClock
from wiregate_ref.m1.binding import Binding
from wiregate_ref.m1.event_stream import MAX_EVENT_BYTES, Event, Parser, frame
from wiregate_ref.m1.protocol import read_time, write_time
from wiregate_ref.m1.redaction import redact
from wiregate_ref.m1.server.agents import Agents
from wiregate_ref.m1.server.realm import Realm
from wiregate_ref.m1.server.subject import Identity, check_subject, signing_keys
from wiregate_ref.refusal import Refusal

WHO = Identity("tenant-a", "operator")


@given(st.lists(st.sampled_from([b"data:", b"id:", b"\r", b"\n", b"\xe2\x82", b"\xac", b" "])))
def test_cuts_change_nothing(chunks):
    whole, cut = Parser(), Parser()
    assert whole.feed(b"".join(chunks)) == [e for chunk in chunks for e in cut.feed(chunk)]
    assert whole.last_event_id == cut.last_event_id


@given(st.text())
def test_no_data_can_break_out_of_its_frame(data):
    lines = data.replace("\r\n", "\n").replace("\r", "\n")
    assert Parser().feed(frame("1", "kind", data)) == [Event("kind", lines)]


@pytest.mark.parametrize("line", [b"x" * 65_536, b"data:" + b"x" * 65_536 + b"\n"], ids=len)
def test_an_endless_event_is_refused(line):
    parser = Parser()
    with pytest.raises(Refusal, match="16 MiB"):
        for _ in range(MAX_EVENT_BYTES // 65_536 + 1):
            parser.feed(line)


@pytest.mark.parametrize(
    ("text", "at_ms"),
    [
        ("1970-01-01T00:00:01Z", 1000),
        ("1970-01-01t01:00:01+01:00", 1000),
        ("1970-01-01T00:00:00.000001Z", 1),
        ("1970-01-01T00:00:00Z\n", None),
        ("1970-01-01 00:00:00Z", None),
        ("1970-02-30T00:00:00Z", None),
        ("١٩٧٠-01-01T00:00:00Z", None),
    ],
)
def test_read_time(text, at_ms):
    assert read_time(text) == at_ms


@given(st.integers(0, 2**43))
def test_times_round_trip(at_ms):
    assert read_time(write_time(at_ms)) == at_ms


def test_the_longer_of_two_overlapping_secrets_goes_whole():
    assert redact("x abcdef y", ["abc", "abcdef"]) == "x [redacted] y"


def test_a_private_key_with_no_end_line_goes_too():
    assert redact("a\n-----BEGIN RSA PRIVATE " + "KEY-----\nMIIE") == "a\n[redacted]"


def test_a_name_that_was_given_up_is_not_read():
    binding = Binding(names={"stdout": "out", "succeeded": "done"})
    sent = {"out": "a", "stdout": "b", "state": "done", "args": {"out": 1}}
    assert binding.from_wire(sent) == {"stdout": "a", "state": "succeeded", "args": {"out": 1}}
    assert binding.own("succeeded") == ""


def test_tokens_and_actions_follow_the_wall_clock():
    agents = Agents(SystemClock(), Binding(), digest.Binding())
    with freeze_time("2030-01-01T12:00:00Z") as wall:
        issued = agents.tokens.issue(WHO, agents.clock.now_ms())
        action = agents.propose(agents.session(WHO), "shell", {})
        assert action["expires_at"] == "2030-01-01T12:10:00.000Z"

        wall.move_to("2030-01-01T19:59:59Z")
        assert agents.tokens.check(issued["refresh_token"], "refresh", agents.clock.now_ms()) == WHO
        wall.tick(1)
        with pytest.raises(Refusal, match="expired"):
            agents.tokens.check(issued["refresh_token"], "refresh", agents.clock.now_ms())


@pytest.fixture
def realm():
    now_ms = int(time.time() * 1000)
    return Realm("https://sso.invalid", Binding(), lambda: now_ms, realm_key("a"), realm_key("b"))


def test_a_subject_is_judged_by_the_given_time_not_the_wall_clock(realm):
    claims, keys = realm.claims(), signing_keys(realm.jwks())
    token = realm.keys[0].sign(claims)
    with freeze_time("2999-01-01"):
        who = check_subject(token, keys, realm.issuer, Binding(), claims["iat"] * 1000)
    assert who.tenant == claims["tenant_id"]


@pytest.mark.parametrize(
    "change", [{"code_verifier": "w" * 43}, {"client_secret": "s"}, {"redirect_uri": "vscode://x"}]
)
def test_the_realm_redeems_a_code_once_and_only_as_it_was_asked_for(realm, change):
    asked = {
        "client_id": "m1-copilot-client",
        "redirect_uri": "vscode://Meridai.m1-copilot-client/a",
    }
    challenge = {"code_challenge": pkce.challenge_of("v" * 43), "code_challenge_method": "S256"}

    def form():
        code = realm.authorize(asked | challenge | {"response_type": "code"}).rpartition("=")[2]
        return asked | {"grant_type": "authorization_code", "code": code, "code_verifier": "v" * 43}

    good = form()
    assert realm.token(good)["access_token"]
    for bad in (good, form() | change):
        with pytest.raises(Refusal):
            realm.token(bad)
