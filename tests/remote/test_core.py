"""The parts of the reference that do no I/O."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wiregate.engine.schemas import schema_problem
from wiregate_ref.endpoint import check_endpoint
from wiregate_ref.refusal import Refusal
from wiregate_ref.remote.failures import Failure, Rejection
from wiregate_ref.remote.profiles import Profile
from wiregate_ref.remote.proxies import Proxy, ProxySettings
from wiregate_ref.remote.redaction import Redactor
from wiregate_ref.remote.rpc import Notification, Reply, Request, encode, parse_message
from wiregate_ref.remote.sessions import Session, http_answer
from wiregate_ref.remote.watchdog import Watchdog

REMOTE = check_endpoint("wss://app.example.test")
VALUES = st.recursive(
    st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=5,
)
IDS = st.integers(-(2**63), 2**63 - 1) | st.text()


@given(
    st.builds(Request, IDS, st.text(), VALUES)
    | st.builds(Notification, st.text(), VALUES)
    | st.builds(Reply, IDS, st.just("result"), st.none() | VALUES)
)
def test_a_message_survives_encoding(message):
    assert parse_message(encode(message)) == message


@pytest.mark.parametrize(
    "text",
    [
        *("", "42", "{}", '[{"id":1,"result":1}]', '{"method":1}', b'{"method":"\xff"}'),
        *('{"id":true,"result":1}', '{"id":1.0,"result":1}', '{"id":null,"method":"m"}'),
        *(
            '{"id":1,"result":NaN}',
            '{"id":1,"result":1e999}',
            pytest.param("[" * 100_000, id="deep"),
        ),
    ],
)
def test_what_is_no_message(text):
    assert parse_message(text) is None


def test_a_malformed_reply_keeps_its_id_and_no_value():
    assert parse_message('{"id":1}') == Reply(1, "malformed")


def test_the_watchdog_probes_twice_and_activity_resets_it():
    watchdog = Watchdog(0)
    assert [watchdog.check(t) for t in (29_999, 30_000, 40_000)] == ["wait", "probe", "probe"]
    watchdog.heard(45_000)
    actions = [watchdog.check(t) for t in (50_000, 75_000, 85_000, 94_999, 95_000)]
    assert actions == ["wait", "probe", "probe", "wait", "close"]


@pytest.mark.parametrize(
    ("environment", "proxy"),
    [
        ({"HTTPS_PROXY": "proxy.test:3128"}, Proxy("proxy.test", 3128)),
        ({"https_proxy": "http://a.test", "HTTPS_PROXY": "http://b.test"}, Proxy("a.test", 80)),
        ({"ALL_PROXY": "http://me:p%40ss@[::1]:8/"}, Proxy("::1", 8, "me:p@ss")),
        ({"HTTPS_PROXY": " ", "HTTP_PROXY": "proxy.test"}, None),
        ({"HTTPS_PROXY": "proxy.test", "no_proxy": "x, .Example.test"}, None),
    ],
)
def test_proxy_choice(environment, proxy):
    assert ProxySettings(environment).choose(REMOTE) == proxy


@pytest.mark.parametrize("setting", ["socks5://p.test", "http://me:secret@p.test:x", "http://[::1"])
def test_an_unusable_proxy_fails_without_quoting_it(setting):
    with pytest.raises(Failure) as raised:
        ProxySettings({"HTTPS_PROXY": setting}).choose(REMOTE)
    assert raised.value.reason == "network"
    assert "secret" not in f"{raised.value} {raised.value.detail}"


def test_the_last_release_forgets_the_secret():
    redactor = Redactor()
    first, second, _ = redactor.lease("word"), redactor.lease("word"), redactor.lease("")
    first()
    assert redactor.redact("a word") == "a [REDACTED]"
    second()
    assert redactor.redact("a word") == "a word"


def test_an_attachment_is_mapped_to_the_server_root(tmp_path):
    profile = Profile("work", "wss://h.test", "", str(tmp_path), "/srv/repo")
    assert profile.server_path(str(tmp_path / "a" / ".." / "b" / "c.png")) == "/srv/repo/b/c.png"
    with pytest.raises(Refusal):
        profile.server_path("c.png")


def test_a_rejection_fits_its_schema():
    assert (
        schema_problem("remote/operation-rejected", Rejection("ProfileChanged").as_error()) is None
    )


@pytest.mark.parametrize(
    ("target", "authorization", "origin", "status"),
    [
        ("/", ["bearer  token "], False, None),
        ("/", ["Bearer token"], True, 403),
        ("/", ["Bearer other", "Bearer token"], False, 401),
        ("/", ["Bearer t\udcffken"], False, 401),
        ("/healthz?x=1", [], False, 200),
    ],
)
def test_the_server_admits(target, authorization, origin, status):
    answer = http_answer("token", target, authorization, origin)
    assert (answer and answer[0]) == status


def test_a_session_initializes_once_and_first():
    session, info = Session(), {"clientInfo": {"name": "n", "version": "1"}}
    steps = [
        ("model/list", {}),
        ("initialize", {}),
        *[("initialize", info)] * 2,
        ("model/list", {}),
    ]
    kinds = [session.answer(Request(1, *step)).kind for step in steps]
    assert kinds == ["error", "error", "result", "error", "result"]
