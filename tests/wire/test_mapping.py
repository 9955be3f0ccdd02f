"""The boundary: what a binding moves, and what it must leave as it is."""

import asyncio
import json
import tomllib
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wiregate.areas.pairing.binding import BoundScene
from wiregate.engine.bindings import Bindings
from wiregate.engine.case import Context
from wiregate.engine.errors import CannotRun, NotCovered
from wiregate.engine.target import Target
from wiregate.live.confinement import Confinement
from wiregate.live.mapping.message import FORM, JSON, Message
from wiregate.live.monitors import judge
from wiregate.live.trace import Entry
from wiregate.live.translated import Translator, in_spec_form
from wiregate_ref.m1 import binding as m1
from wiregate_ref.m1.event_stream import Parser, frame
from wiregate_ref.m1.protocol import ACCESS_TOKEN_TYPE, TOKEN_EXCHANGE
from wiregate_ref.pairing import binding as pairing

NOW_MS = 1_800_000_000_000
WRAPPED = 'envelope = { type = "/type", data = "/payload" }\nnames.tool_name = "tool"\n'
BEARER = """
exchange_body = "json"
calls.exchange.request.subject_token = "bearer"
calls.exchange.request.subject_token_type = false
calls.refresh.route = "POST /auth/refresh/"
"""
LATER = """
messages.ACTION_PROPOSED.execution_id = false
messages.ACTION_APPROVED.execution_id = "/run/id"
"""


def binding(text, model=m1.Binding):
    return Bindings({"x": tomllib.loads(text)}).get("x", model)


def wire(text, model=m1.Binding):
    return Translator(binding(text, model), lambda: NOW_MS)


def post(target, body, kind=JSON, **headers):
    data = body.encode() if isinstance(body, str) else json.dumps(body).encode()
    return Message(data, [("content-type", kind), *headers.items()], "POST", target)


def grant(token="kc", kind=ACCESS_TOKEN_TYPE, **headers):
    form = f"grant_type={TOKEN_EXCHANGE}&subject_token={token}&subject_token_type={kind}"
    return post("/auth/exchange", form, FORM, **headers)


def reply(status, body):
    return Message(json.dumps(body).encode(), [("content-type", JSON)], status=status)


def test_a_form_field_becomes_a_bearer_and_comes_back():
    calls = wire(f'prefix = "/api"\n{BEARER}').calls

    _, sent = calls.to_wire(grant())
    call, heard = calls.from_wire(sent)

    assert (sent.target, sent.header("authorization")) == ("/api/auth/exchange", "Bearer kc")
    assert sent.json == {"grant_type": TOKEN_EXCHANGE}
    assert (call.name, heard.target, heard.header("authorization")) == (
        "exchange",
        "/auth/exchange",
        "",
    )
    assert b"subject_token=kc&subject_token_type=" in heard.body


def test_a_refresh_takes_its_own_route_with_its_slash():
    _, sent = wire(BEARER).calls.to_wire(
        post("/base/auth/exchange", "grant_type=refresh_token&refresh_token=r", FORM)
    )

    assert (sent.target, sent.json["refresh_token"]) == ("/base/auth/refresh/", "r")


@pytest.mark.parametrize(
    "request_", [grant(kind="saml"), grant(authorization="Bearer other"), grant("a%0Ab")]
)
def test_a_case_that_the_wire_cannot_say_is_not_covered(request_):
    with pytest.raises(NotCovered):
        wire(BEARER).calls.to_wire(request_)


@pytest.mark.parametrize("body", [b'{"', b"\xff\xfe=%ff%", b"[]", b"null"])
def test_a_malformed_body_travels_as_it_is(body):
    request = Message(body, [("content-type", FORM)], "POST", "/auth/exchange")

    _, sent = wire(BEARER).calls.to_wire(request)

    assert (sent.body, sent.header("content-type")) == (body, JSON)


def test_the_specs_route_means_nothing_once_it_has_moved():
    call, heard = wire('prefix = "/api"').calls.from_wire(grant())

    assert call is None
    assert heard.target != "/auth/exchange"


@pytest.mark.parametrize(
    "args",
    [
        b'{"a":1,"a":2}',
        b'{"n":1.0, "m":-0,"x":NaN}',
        b'{"s":"\\ud800\\/}\xff"}',
        b"[" * 9999 + b"]" * 9999,
    ],
    ids=["duplicate", "numbers", "strings", "deep"],
)
def test_signed_bytes_are_not_touched_in_either_direction(args):
    frames = wire(WRAPPED).frames
    ours = b'{"tool_name":"t","args":%s,"args":{}}' % args

    sent = frames.to_wire("ACTION_PROPOSED", ours)
    heard = frames.from_wire("", sent.body)

    assert sent.body == b'{"type":"ACTION_PROPOSED","payload":%s}' % ours.replace(
        b"tool_name", b"tool"
    )
    assert (heard.event, heard.body) == ("ACTION_PROPOSED", ours)


def test_a_near_miss_does_not_become_the_products_word():
    frames = wire('names.ACTION_APPROVED = "action_approved"').frames

    assert frames.to_wire("ACTION_APPROVED", b"{}").event == "action_approved"
    assert frames.to_wire("action_approved", b"{}").event != "action_approved"


STREAM = (
    b"\xef\xbb\xbf: hello\r\nid: 1\r\nevent:ACTION_PROPOSED\r\ndata: {\r\n"
    b'data: "tool_name":"\xc3\xa9"}\r\n\r\n'
    b'id: 2\rdata:{"action_id":"a"}\revent: ACTION_APPROVED\r\r'
    b": event: ACTION_DENIED\n\nevent: junk\ndata: {oops\n\n"
)


@given(st.sets(st.integers(1, len(STREAM) - 1)))
def test_a_stream_says_the_same_wherever_it_is_cut(cuts):
    stream, edges = wire(WRAPPED).events(to_wire=True), sorted({0, *cuts, len(STREAM)})

    pieces = [p for a, b in pairwise(edges) for p in stream.feed(STREAM[a:b])]

    sent = b"".join(pieces)
    assert [event.data.replace("\n", "") for event in Parser().feed(sent)] == [
        '{"type":"ACTION_PROPOSED","payload":{"tool":"é"}}',
        '{"type":"ACTION_APPROVED","payload":{"action_id":"a"}}',
        '{"type":"junk","payload":{oops}',
    ]
    assert sent.startswith(b"\xef\xbb\xbf: hello\r\nid: 1\r\ndata: {")
    assert b"\r\r: event: ACTION_DENIED\n\n" in sent


def test_a_cut_inside_a_character_is_made_again():
    stream, at = wire(WRAPPED).events(to_wire=True), STREAM.index(b"\xa9")

    pieces = stream.feed(STREAM[:at]) + stream.feed(STREAM[at:])

    assert any(piece.endswith(b"\xc3") for piece in pieces)


@pytest.mark.parametrize("missing", [1, 2, 5])
def test_an_unfinished_event_is_sent_and_stays_unfinished(missing):
    stream = wire(WRAPPED).events(to_wire=True)
    event = frame("1", "ACTION_APPROVED", '{"action_id":"abcdef"}')

    sent = b"".join(stream.feed(event[:-missing]) + stream.rest())

    assert b"abcde" in sent
    assert Parser().feed(sent) == []


def test_a_servers_later_id_replaces_the_stand_in():
    server = wire(LATER)

    proposal = server.frames.from_wire("ACTION_PROPOSED", b'{"action_id":"a"}')
    _, before = server.calls.to_wire(post("/webhook/callbacks/a", {"action_id": "a"}))
    server.frames.from_wire("ACTION_APPROVED", b'{"action_id":"a","run":{"id":"e"}}')
    _, after = server.calls.to_wire(post("/webhook/callbacks/a", {"action_id": "a"}))

    assert proposal.json == {"action_id": "a", "execution_id": "a"}
    assert (before.target, after.target) == ("/webhook/callbacks/a", "/webhook/callbacks/e")


def test_a_client_is_told_the_id_only_with_the_approval():
    client = wire(LATER)

    proposal = client.frames.to_wire("ACTION_PROPOSED", b'{"action_id":"a","execution_id":"e"}')
    _, rejection = client.calls.from_wire(post("/webhook/callbacks/a", {"action_id": "a"}))
    approval = client.frames.to_wire("ACTION_APPROVED", b'{"action_id":"a"}')

    assert proposal.json == {"action_id": "a"}
    assert rejection.target == "/webhook/callbacks/e"
    assert approval.json == {"action_id": "a", "run": {"id": "e"}}


def test_an_id_that_was_not_escaped_stays_so():
    _, heard = wire('prefix = "/v1"').calls.from_wire(post("/v1/webhook/callbacks/a/../b", {}))

    assert heard.target == "/webhook/callbacks/a/../b"


def test_a_list_stands_for_a_map_and_a_time_for_a_lifetime():
    calls = wire("""
        replies_in = "/data"
        calls.bootstrap.reply.keys = { at = "/ring", key = "kid", value = "secret" }
        calls.bootstrap.reply.ttl_seconds = { at = "/until", time = "unix-ms" }
    """).calls
    call, _ = calls.to_wire(Message(method="GET", target="/config/companion-bootstrap"))
    ours = {"keys": {"k": "s"}, "ttl_seconds": 60}

    sent = call.reply_to_wire(reply(200, ours))

    assert sent.json == {"data": {"ring": [{"kid": "k", "secret": "s"}], "until": NOW_MS + 60_000}}
    assert call.reply_from_wire(sent).json == ours


def test_a_status_alone_may_say_that_a_claim_is_pending():
    calls = wire(
        """
        statuses.authorization_pending = 202
        calls.claim.route = "POST /pairings/{device_code}/claim"
        calls.claim.reply.error = false
        """,
        pairing.Binding,
    ).calls
    call, sent = calls.to_wire(post("/pair/claim", "device_code=d%2F1&code_verifier=v", FORM))

    heard = call.reply_from_wire(Message(status=202))

    assert (sent.target, sent.body) == ("/pairings/d%2F1/claim", b"code_verifier=v")
    assert (heard.status, heard.json) == (400, {"error": "authorization_pending"})


def test_a_refusal_that_holds_a_token_keeps_it():
    calls = wire("statuses.authorization_pending = 202", pairing.Binding).calls
    call, _ = calls.to_wire(post("/pair/claim", "device_code=d", FORM))

    heard = call.reply_from_wire(
        reply(202, {"error": "authorization_pending", "access_token": "t"})
    )

    assert heard.json["access_token"] == "t"


def test_a_wrong_code_never_decides_the_newest_pairing():
    calls = wire('calls.decide.route = "POST /pair/{device_code}"', pairing.Binding).calls
    start, _ = calls.to_wire(post("/pair/start", "client_id=c", FORM))
    started = {"device_code": "d", "user_code": "RIGHT", "expires_in": 300.0}

    assert b'"expires_in":300}' in start.reply_from_wire(reply(200, started)).body
    assert calls.to_wire(post("/hooks/decide", {"user_code": "RIGHT"}))[1].target == "/pair/d"
    with pytest.raises(NotCovered):
        calls.to_wire(post("/hooks/decide", {"user_code": "WRONG"}))


def test_a_malformed_time_that_is_good_on_the_wire_is_not_covered():
    frames = wire('messages.ACTION_PROPOSED.expires_at = { time = "unix-seconds" }').frames

    def sent(time):
        return frames.to_wire("ACTION_PROPOSED", json.dumps({"expires_at": time}).encode()).json

    assert sent("1970-01-01T00:00:01.500Z") == {"expires_at": 1.5}
    assert sent("soon") == {"expires_at": "soon"}
    with pytest.raises(NotCovered):
        sent(1_800_000_000)


def test_a_scene_speaks_the_spec_while_the_socket_has_the_products_wire():
    tables = tomllib.loads("""
        prefix = "/v1"
        envelope = { type = "/op", data = "/body", outside = { id = "/seq" } }
        answers = { "GET /health" = { ok = true } }
    """)
    context = Context(Target(), bindings=Bindings({"pairing": tables}), patience=30)

    async def staged():
        async with BoundScene.staged(context) as scene:
            peer = await scene.peer("relay")
            peer.route("GET", "/ws/control", lambda request: request.accept_websocket())
            assert (await scene.dial.request("GET", f"{peer.url()}/health")).json() == {"ok": True}
            socket = (await scene.dial.websocket(f"{peer.url('ws')}/ws/control")).socket
            socket.send(ours := {"type": "send", "id": 1, "text": "hi"})
            assert await peer.requests[0].socket.messages.take("the frame") == ours
            return [entry.line for entry in scene.journal.trace]

    timeline = asyncio.run(staged())

    assert "GET /v1/ws/control" in timeline
    assert '{"op":"send","seq":1,"body":{"text":"hi"}}' in timeline


SECRET = "Zq8vK2mXw9RtL4nBc7Ye"


def leaks(text, request):
    confinement = Confinement()
    confinement.add(
        SECRET, "it", "m1-token.confinement", "agents POST /auth/exchange body:subject_token"
    )
    real = Entry(
        "client", "agents", "request", request.body, "POST", request.target, by_subject=True
    )
    real.headers = request.headers
    return list(judge([confinement], in_spec_form([real], binding(text))))


def test_a_secret_may_go_where_the_binding_puts_it_and_nowhere_else():
    assert not leaks(BEARER, post("/auth/exchange", {}, authorization=f"Bearer {SECRET}"))
    assert leaks(
        BEARER, post("/auth/exchange", {"subject_token": SECRET}, authorization="Bearer x")
    )


def test_a_binding_does_not_excuse_a_secret_in_a_url():
    text = 'calls.exchange.request.subject_token = "query:t"'

    assert leaks(text, post(f"/auth/exchange?t={SECRET}", "grant_type=x", FORM))


def test_code_cannot_hide_a_secret(tmp_path):
    code = tmp_path / "wire.py"
    code.write_text("def from_wire(name, message):\n    message.json = {}\n")

    assert leaks(f"code = '{code}'", post("/chat", {"message": SECRET}))


def test_code_runs_last_on_the_way_out_and_its_mistake_is_located(tmp_path):
    code = tmp_path / "wire.py"
    code.write_text(
        "def to_wire(name, message):\n    message.json = [name, message.json['text']]\n"
    )
    calls = wire(f"code = '{code}'\ncalls.chat.request.message = '/text'").calls

    assert calls.to_wire(post("/chat", {"message": "hi"}))[1].json == ["chat.request", "hi"]
    with pytest.raises(CannotRun, match=r"line 2.*KeyError"):
        calls.to_wire(post("/chat", {}))


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('names.action_id = "action.id"', 'write action_id = "/action/id"'),
        ('calls.callback.request.stdout = "result.out"', 'write "/result/out"'),
        ('calls.callbak.route = "/x"', "calls has no 'callbak'"),
        ('calls.callback.request.stdot = "/x"', "has no 'stdot'"),
        ('calls.bootstrap.reply.stdout = "/x"', "has no 'stdout'"),
        ('calls.stream.route = "/events"', "needs {session_id}"),
        ('calls.decide.request.approved = "/ok"', "needs a route"),
        ('calls.chat.route = "/auth/exchange"', "for two things"),
        ("calls.exchange.statuses = { 400 = 200 }", "its hundred"),
        ('calls.bootstrap.body = "json"', "has no body"),
        ('calls.bootstrap.reply.keys = { key = "kid" }', "go together"),
        ('messages.ACTION_APPROVED.action_id = "header:x"', "only JSON Pointers"),
        ("envelope.named = true", "needs `type`"),
    ],
)
def test_a_key_that_would_do_nothing_is_refused(text, complaint):
    with pytest.raises(CannotRun) as refusal:
        binding(text)

    assert complaint in str(refusal.value)
