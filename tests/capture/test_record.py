import base64
import json
import signal
import subprocess
import sys
from contextlib import contextmanager

import httpx
import jwt
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.support.cli import WIREGATE
from tests.support.servers import dead_port, http_server
from wiregate.live.trace import Entry
from wiregate.tools.capture.har import read_har
from wiregate.tools.capture.stand_ins import StandIns

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="ends a server with a signal")

OPAQUE = "Zk3vQ9xTb7LmW2pRc8YdHn5s+/=="
SIGNATURE = "c2lnbmF0dXJlLXNpZ25hdHVyZQ"
JWT = f"eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJ4In0.{SIGNATURE}"


@contextmanager
def started(folder, *arguments):
    """Yields the URL on which the command listens."""
    command = [*WIREGATE, *arguments]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().split()[-1]
        finally:
            server.send_signal(signal.SIGINT)
            server.stdout.read()


def test_traffic_passes_unchanged_and_the_file_holds_only_stand_ins(tmp_path):
    issued = {"grant": OPAQUE, "accessToken": JWT, "keys": {"k1": "plain words"}, "token_type": "x"}
    echo = {"stdout": f"saw {base64.b64encode(b'x' + OPAQUE.encode()).decode()} and plain words"}
    with (
        http_server(lambda _, body: (200, issued) if not body else (201, {})) as address,
        started(tmp_path, "record", "--to", f"http://{address}") as url,
        httpx.Client(trust_env=False) as client,
    ):
        assert client.post(f"{url}/early", json=echo).status_code == 201
        assert client.get(f"{url}/login").json() == issued
        client.get(f"{url}/use", params={"a": OPAQUE}, headers={"authorization": f"Bearer {JWT}"})
        assert client.get(url, headers={"host": "evil.example"}).status_code == 403

    text = (tmp_path / "capture.har").read_text()
    secrets = (OPAQUE[:16], SIGNATURE, "plain words", echo["stdout"][8:28])
    assert [secret for secret in secrets if secret in text] == []
    early, _, _, reply, use, _ = read_har(tmp_path / "capture.har")
    grant = reply.json["grant"]
    assert use.header("authorization") == f"Bearer {reply.json['accessToken']}"
    assert httpx.URL(use.target).params["a"] == grant
    assert grant[3:18].encode() in base64.b64decode(early.json["stdout"].split()[1])
    assert early.json["stdout"].endswith(reply.json["keys"]["k1"])


def test_a_websocket_and_its_refusal_are_passed_on(tmp_path):
    with (
        started(tmp_path, "serve", "app-server", "--token-file", "token") as server,
        started(tmp_path, "record", "--to", server) as url,
    ):
        token, url = (tmp_path / "token").read_text().strip(), url.replace("http", "ws")
        with pytest.raises(InvalidStatus, match="401"):
            connect(url, proxy=None).close()
        bearer = {"authorization": f"Bearer {token}"}
        with connect(url, additional_headers=bearer, proxy=None) as socket:
            socket.send('{"id":1,"method":"initialize","params":{"clientInfo":{}}}')
            reply = json.loads(socket.recv())
    steps = list(read_har(tmp_path / "capture.har"))
    assert [step.status for step in steps if step.status] == [401, 101]
    assert [s.json["id"] for s in steps if s.kind == "message" and not s.name] == [1, reply["id"]]
    assert token not in (tmp_path / "capture.har").read_text()


def test_a_dead_server_is_a_502(tmp_path):
    with started(tmp_path, "record", "--to", f"http://127.0.0.1:{dead_port()}") as url:
        assert httpx.get(url, trust_env=False).status_code == 502


@pytest.mark.parametrize(
    ("url", "complaint"),
    [
        ("https://example.invalid", "--allow-remote"),
        ("http://127.0.0.1:9/?tkn=sesame", "only a scheme"),
        ("127.0.0.1:9", "must be an http"),
    ],
)
def test_a_bad_url_is_refused(wiregate, url, complaint):
    run = wiregate("record", "--to", url)
    assert (run.status, complaint in run.stderr, "sesame" in run.text) == (2, True, False)


def test_an_earlier_capture_is_not_overwritten(wiregate, tmp_path):
    (tmp_path / "capture.har").write_text("mine")
    assert wiregate("record", "--to", "http://127.0.0.1:9").status == 2
    assert (tmp_path / "capture.har").read_text() == "mine"


def test_what_a_digest_covers_stays_and_a_canary_keeps_its_shape():
    action = {"action_id": "9f86d081884c7d659a2f", "args": {"commit": "a94a8fe5ccb19ba61c4c"}}
    event = f"data: {json.dumps(action | {'signed_digest': 'ab12' * 16})}\n\n"
    output = json.dumps({"stdout": "key AKIA" + "W7REG4TEC2NARY5Q, password=hunter22 ok"})
    stand_ins = StandIns()
    stand_ins.learn(Entry("server", "client", "chunk", event))
    stand_ins.learn(Entry("client", "server", "request", output))
    assert stand_ins.replace(event) == event
    shown = stand_ins.replace(output)
    assert ("key AKIA" in shown, "NARY" in shown, "hunter" in shown) == (True, False, False)
    assert len(shown) == len(output)


def test_many_secrets_of_one_prefix_and_those_of_any_length_or_script_are_replaced():
    secrets = [f"same-prefix-{n:04}" for n in range(1_000)] + ["пароль", "k" * 50_000, "abcd"]
    stand_ins = StandIns()
    stand_ins.learn(Entry("server", "client", "response", json.dumps({"tokens": secrets})))

    shown = stand_ins.replace(" ".join([*secrets, "abcdefghi"])).split()

    assert [len(word) for word in shown[:-1]] == [len(secret) for secret in secrets]
    assert (set(shown) & set(secrets), shown[-1]) == (set(), "abcdefghi")


def test_a_jwts_claims_can_still_be_read():
    tokens = [jwt.encode({"sub": str(number)}, "k" * 32) for number in range(20)]
    stand_ins = StandIns()
    stand_ins.learn(Entry("server", "client", "response", json.dumps({"tokens": tokens})))
    shown = [stand_ins.replace(token) for token in tokens]
    claims = [jwt.decode(each, options={"verify_signature": False}) for each in shown]
    assert (claims, set(shown) & set(tokens)) == ([{"sub": str(n)} for n in range(20)], set())
