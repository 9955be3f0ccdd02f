import json

import pytest

TOKEN = "0123456789abcdef" * 2
VECTORS = {"format": 1, "op": "endpoint.check", "vectors": []}


@pytest.mark.parametrize(
    ("url", "status", "words"),
    [
        ("ws://localhost:4500", 0, "accepted: ws, port 4500; the host is localhost"),
        ("wss://h.example/app", 0, "accepted: wss, port 443; the host is a DNS name"),
        ("ws://127.1", 1, "refused (ambiguous-host): write an IPv4 address as four"),
        (f"wss://h.example?tkn={TOKEN}", 1, "refused (query-or-fragment)"),
    ],
)
def test_endpoint(wiregate, url, status, words):
    outcome = wiregate("check", "endpoint", url)
    assert outcome.status == status
    assert words in outcome.stdout
    assert TOKEN not in outcome.text


@pytest.mark.parametrize(
    ("data", "status", "words"),
    [
        (f"\ufeff{TOKEN}\r\n".encode(), 0, "a token of 32 characters"),
        (TOKEN.encode("utf-16"), 1, "save it as UTF-8"),
        (f"Bearer {TOKEN}".encode(), 1, "keep only the token"),
    ],
)
def test_token_file_names_the_cause_but_never_the_token(wiregate, tmp_path, data, status, words):
    (tmp_path / "token").write_bytes(data)
    outcome = wiregate("check", "token-file", "token")
    assert outcome.status == status
    assert words in outcome.stdout
    assert TOKEN[:8] not in outcome.text


@pytest.mark.parametrize(("argument", "words"), [(TOKEN, "no such file"), (".", "a directory")])
def test_a_token_file_that_cannot_be_read_cannot_be_checked(wiregate, argument, words):
    outcome = wiregate("check", "token-file", argument)
    assert outcome.status == 2
    assert words in outcome.stderr
    assert TOKEN not in outcome.text


@pytest.mark.parametrize(
    ("schema", "text", "status", "words"),
    [
        ("Vectors.json", "\ufeff" + json.dumps(VECTORS), 0, "fits vectors"),
        ("vectors", json.dumps(VECTORS | {"format": TOKEN}), 1, "$.format must satisfy"),
        ("vectors", json.dumps(VECTORS | {"\x1b[2J": 1}), 1, "was unexpected"),
        ("token.parse.ok", "{}", 1, "'token' is a required property"),
        ("retry.eligible.params", '{"method": "m"}', 0, "fits retry.eligible.params"),
        ("vectors", "{", 2, "not valid JSON"),
        ("retry.wait.ok", '{"wait_ms": NaN}', 2, "not valid JSON"),
        ("vector", "{}", 2, "did you mean 'vectors'?"),
    ],
)
def test_message(wiregate, schema, text, status, words):
    outcome = wiregate("check", "message", schema, "-", stdin=text.encode())
    assert outcome.status == status
    assert words in outcome.text
    assert TOKEN not in outcome.text
    assert "\x1b" not in outcome.text
