"""`wiregate learn`, on small captures and documents."""

import json
import tomllib

import pytest

from wiregate_ref.pairing.binding import Binding

CODE, TOKEN = "q7Rk2LmX9vTz4NbW8cYe1HsD", "Jf5Gp0uA3iKo6EwZ7xVn2MtB"


def exchange(method, path, sent, status, got):
    posted = (
        {"postData": {"mimeType": "application/json", "text": json.dumps(sent)}} if sent else {}
    )
    return {
        "startedDateTime": "2030-01-01T00:00:00Z",
        "request": {"method": method, "url": f"https://relay.invalid{path}", **posted},
        "response": {"status": status, "content": {"text": json.dumps(got)}},
    }


STARTED = {"id": CODE, "userCode": "BCDF", "approvalUrl": "https://x.invalid", "expiresAt": 2e12}
CLAIM = ("POST", f"/v2/pairings/{CODE}/claim", {"verifier": "v" * 43})
CAPTURE = [
    exchange("GET", "/app.js", None, 200, {}),
    exchange(
        "POST", "/v2/pairings", {"device": {"name": "n"}, "challenge": "c" * 43}, 201, STARTED
    ),
    exchange(*CLAIM, 202, {"status": "pending"}),
    exchange(*CLAIM, 200, {"status": "approved", "token": TOKEN}),
    exchange("GET", "/v2/auth/session", None, 200, {"owner": {"id": "o"}, "deviceId": "d"}),
]
HAR = json.dumps({"log": {"entries": CAPTURE}}, indent=1)


@pytest.fixture
def learn(wiregate, tmp_path):
    def run(content):
        (tmp_path / "file").write_bytes(content.encode() if isinstance(content, str) else content)
        return wiregate("learn", "file")

    return run


def test_a_relays_wire_is_learnt_and_what_was_not_seen_is_marked(learn):
    run = learn(HAR)

    binding = Binding.model_validate(tomllib.loads(run.stdout)["binding"]["pairing"])
    start, claim = binding.call("start"), binding.call("claim")
    assert (start.route, start.body, start.statuses) == ("POST /v2/pairings", "json", {200: 201})
    assert claim.route == "POST /v2/pairings/{device_code}/claim"
    assert start.request["device_name"].at == "/device/name"
    assert start.reply["expires_in"].time == "unix-ms"
    assert claim.request["grant_type"].at is False
    assert (claim.reply["access_token"].at, claim.reply["error"].at) == ("/token", "/status")
    assert binding.call("session").reply["owner"].at == "/owner/id"
    assert binding.word("authorization_pending") == "pending"
    assert binding.status("authorization_pending") == 202
    assert "CHECK: how claim says slow_down, access_denied" in run.stdout
    assert CODE not in run.text
    assert TOKEN not in run.text


def test_a_bom_and_crlf_change_nothing(learn):
    assert learn("\ufeff" + HAR.replace("\n", "\r\n")).stdout == learn(HAR).stdout


OPENAPI = """
openapi: 3.1.0
servers: [{url: "https://m1.invalid/api"}]
paths:
  /auth/exchange:
    post:
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/In"}}}}
components:
  schemas:
    In: {properties: {grant_type: {}, keycloakToken: {}, again: {$ref: "#/components/schemas/In"}}}
"""


def test_an_openapi_document_is_read_though_it_refers_to_itself(learn):
    pytest.importorskip("yaml")

    table = tomllib.loads(learn(OPENAPI).stdout)["binding"]["m1"]

    assert (table["prefix"], table["exchange_body"]) == ("/api", "json")
    assert table["calls"]["exchange"]["request"]["subject_token"] == "/keycloakToken"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "cannot be read as HAR"),
        (HAR[:200], "cut short"),
        (HAR.encode("utf-16"), "UTF-16"),
        ('{"log": {"entries": []}}', "nothing in file looks like a call"),
        ('{"swagger": "2.0", "paths": {}}', "OpenAPI 3"),
        ('{"openapi": "3.0.0", "paths": {"/x": 1}}', "malformed"),
    ],
    ids=["empty", "cut", "utf-16", "no-calls", "swagger", "malformed"],
)
def test_a_bad_file_is_refused_with_the_cause(learn, content, cause):
    run = learn(content)

    assert run.status == 2
    assert cause in run.stderr
