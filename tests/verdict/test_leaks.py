"""No report holds a secret, whatever its name or shape."""

import json
import os
import random
import string
from urllib.parse import quote

import pytest

from tests.support.adapters import fake
from tests.support.servers import http_server
from wiregate.engine.commands import shown_command
from wiregate.engine.secrets import Secrets
from wiregate_ref.m1.redaction import redact

OPAQUE = "Zk3vQ9xTb7LmW2pRc8YdHn5s"
JWT = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJ4In0.c2lnbmF0dXJlLXNpZ25hdHVyZQ"


def everything_written(wiregate, tmp_path, *arguments, **options):
    run = wiregate("run", *arguments, "--junit", "r.xml", "--html", "r.html", **options)
    assert run.status == 1, run.text
    files = [(tmp_path / name).read_text("utf-8") for name in ("r.xml", "r.html")]
    return "".join([run.text, json.dumps(run.report), *files])


@pytest.mark.parametrize("secret", [OPAQUE, "purple-walrus-umbrella", "hunter2", "83920174"])
def test_a_value_that_a_server_issues_under_any_name(wiregate, tmp_path, secret):
    reply = {"accessToken": secret, "grant": {"v": [secret]}, "note": f"use {secret} now"}
    with http_server(lambda *_: (200, reply)) as address:
        target = ("--url", f"http://{address}", "--case", "m1-anonymous/other-grants")
        text = everything_written(wiregate, tmp_path, *target)
    assert (secret in text, "accessToken" in text) == (False, True)


def test_a_near_miss_of_the_users_token_and_the_query_of_the_url(wiregate, tmp_path):
    (tmp_path / "token").write_text(token := "the-quiet-lemon-orchard-of-my-aunt")

    def echo(request, _body):
        return 200, {"got": request.headers.get("authorization"), "at": request.path}

    with http_server(echo) as address:
        url = f"ws://{address}/{OPAQUE}?auth=abc+012/345=="
        cases = (
            "--case",
            "app-server/wrong-token/prefix",
            "--case",
            "ahp-host-token/wrong-token/*",
        )
        text = everything_written(wiregate, tmp_path, "--url", url, "--token-file", "token", *cases)
    parts = (token[:12], token[-13:-1], "012/345", quote("012/345", safe=""), OPAQUE)
    assert [part for part in parts if part in text] == []


def test_what_an_adapters_command_holds(wiregate, tmp_path):
    if os.name != "posix":
        pytest.skip("it sets a variable as a POSIX shell does")
    command = f"BLOB={OPAQUE}== {fake('prints-its-key')} --pass sesame"
    text = everything_written(wiregate, tmp_path, "--adapter", command, "--case", "*/array-order")
    assert [part for part in (OPAQUE, "sesame") if part in text] == []
    assert 'BLOB="$BLOB"' in text


def test_a_command_keeps_what_is_harmless(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "dev.pem").touch()
    command = (
        'MODE=skip-expiry node "dist/my adapter.js" --key dev.pem --token "$T" --auth --port 81'
    )
    assert shown_command(command) == command


@pytest.mark.parametrize(
    "arguments",
    [
        ("sign", "a.json", "--key-file"),
        ("verify", "a.json", "--keys-file"),
        ("run", "--url", "ws://127.0.0.1:9", "--token-file"),
    ],
)
def test_a_key_typed_in_place_of_its_file_is_not_repeated(wiregate, tmp_path, arguments):
    (tmp_path / "a.json").write_text("{}")
    run = wiregate(*arguments, "open-sesame")
    assert (run.status, "sesame" in run.text) == (2, False)


def test_nor_is_a_stray_argument(wiregate):
    run = wiregate("sign", "a.json", OPAQUE)
    assert (run.status, OPAQUE in run.text) == (2, False)


@pytest.mark.parametrize("alphabet", [string.hexdigits[:16], string.ascii_letters + "0123456789-_"])
def test_random_tokens_never_look_like_language(alphabet):
    rng = random.Random(0)
    tokens = ["".join(rng.choices(alphabet, k=32)) for _ in range(3000)]
    assert [token for token in tokens if token[1:-1] in Secrets().mask(f"bad: {token}.")] == []


def test_a_servers_version_is_shown_but_not_its_pin():
    secrets = Secrets()
    secrets.server_said('{"version": "0.9.37", "pin": "839201"}')
    assert secrets.mask("it chose 0.9.37 for 839201") == "it chose 0.9.37 for [hidden 1]"


def test_the_references_clients_log_no_secret_at_debug(wiregate, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import logging, sys\nif sys.flags.safe_path: logging.basicConfig(level=logging.DEBUG)"
    )
    cases = ("pairing-flow/*restart*", "remote-token/token-is-*", "ahp-mocha/one-bad-host/*")
    options = [word for case in cases for word in ("--case", case)]
    run = wiregate("run", "--reference", *options, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert run.status == 0, run.text


LEAKY = [
    *(f"{before}{JWT}" for before in ("\x1b[32m", "-", r"a\n", "token%3D", "x_")),
    *('"password": "c2ln"', "password='a c2ln'", 'password="a c2ln"', r"{\"password\":\"a c2ln\"}"),
    *("client_secret=c2ln", "DB_PASSWORD: c2ln", "apiKey = c2ln", "postgres://app:c2ln@db"),
    *("redis://:p@c2ln@db", "password=\x1b[1mc2ln"),
]


@pytest.mark.parametrize("text", LEAKY)
def test_the_redactor_finds_a_secret_whatever_stands_around_it(text):
    assert "c2ln" not in (cleaned := redact(f"before {text} after"))
    assert cleaned.startswith("before ") and cleaned.endswith(" after")


def test_the_redactor_leaves_plain_output_alone():
    text = "https://example.com:8080/a@b keyJar: 3 tokens used\nEnter password:\nok\n"
    assert redact(text) == text
