"""`explain` on signers that are written here by hand, as other teams write them."""

import base64
import hashlib
import hmac
import json

import pytest

from wiregate.areas.digest import guessing, schemes

KEY = "k" * 32
ARGS = {"cmd": "cat /tmp/é \x1b", "n": 1}
ACTION = {"action_id": "a1", "tool_name": "shell", "args": ARGS}
SENT = ACTION | {"digest_kid": "k1", "timestamp": 1700000000, "session_id": "s1"}


def compact(value, ascii_only=False):
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=ascii_only)


def mac(text):
    return hmac.new(KEY.encode(), text.encode(), "sha256").hexdigest()


def sha(text):
    return hashlib.sha256(text.encode()).hexdigest()


@pytest.fixture
def ask(wiregate, tmp_path):
    (tmp_path / "key").write_text(KEY)

    def ask(command, capture):
        (tmp_path / "capture").write_text(capture, "utf-8")
        return wiregate(command, "capture", "--key-file", "key")

    return ask


def signed(digest):
    return json.dumps(SENT | {"signed_digest": digest})


@pytest.mark.parametrize(
    ("message", "named"),
    [
        (compact(ACTION, True).replace("/", "\\/"), "PHP json_encode"),
        (compact(ACTION).replace("001b", "001B"), "with upper-case hex in escapes:"),
        (compact(ACTION).replace("001b", "001B").replace("/", "\\/") + "\n", "/; a final newline"),
        (f"1700000000.{json.dumps(ACTION)}", 'leading_member is "timestamp"'),
    ],
)
def test_a_mixture_of_traits_is_named_and_no_binding_is_offered(ask, message, named):
    told = ask("explain", signed(mac(message)))
    assert (told.status, named in told.stdout) == (0, True), told.text
    assert "[binding.digest]" not in told.stdout


@pytest.mark.parametrize(
    "digest",
    [
        "sha256=" + mac(compact(ACTION)),
        "v1," + base64.b64encode(bytes.fromhex(mac(compact(ACTION)))).decode(),
        mac(f"1700000000.{compact(ACTION)}"),
        mac(compact(ACTION | {"args": sha(compact(ARGS))})),
        mac(compact({"action_id": "a1", "tool_name": "shell", "args_hash": sha(compact(ARGS))})),
        mac(compact(SENT)),
        "sha256=" + mac(compact(["a1", "shell", ARGS, "s1"])),
    ],
)
def test_the_binding_that_it_prints_verifies(ask, tmp_path, digest):
    assert ask("verify", signed(digest)).status == 1
    lines = ask("explain", signed(digest)).stdout.partition("wiregate.toml:")[2]
    (tmp_path / "wiregate.toml").write_text(lines)
    assert ask("verify", signed(digest)).status == 0, lines
    assert ask("verify", signed(digest).replace("cat", "rm")).status == 1


@pytest.mark.parametrize(
    "write",
    [
        lambda a: f"{a['action_id']}|{a['tool_name']}|{compact(a['args'])}",
        lambda a: f"{a['action_id']}:{compact(a['args'])}:{a['tool_name']}",
        lambda a: a["action_id"] + a["tool_name"] + sha(compact(a["args"])),
        lambda a: compact({"tool_name": a["tool_name"], "args": a["args"]}),
        lambda a: compact(a["args"]),
    ],
)
def test_an_ambiguous_scheme_is_shown_two_actions_that_collide(ask, write):
    told = ask("explain", signed(mac(write(ACTION)))).stdout
    one, other = map(json.loads, told.partition("get one digest:\n")[2].splitlines()[:2])
    assert one != other
    assert write(one) == write(other)
    assert "[binding.digest]" not in told


def har(**content):
    return json.dumps({"log": {"entries": [{"response": {"content": content}}]}})


@pytest.mark.parametrize(
    "wrap",
    [
        lambda action: f'{{"type":"proposed","payload":{{"action":{action}}}}}',
        lambda action: json.dumps({"data": action}),
        lambda action: f"\ufeffid: 1\r\nevent: proposed\r\ndata: {action}",
        lambda action: har(text=f": hello\n\ndata: {{}}\n\ndata: {action}\n\n"),
        lambda action: har(encoding="base64", text=base64.b64encode(action.encode()).decode()),
    ],
)
def test_it_finds_the_action_in_a_capture_and_keeps_its_spelling(ask, wrap):
    action = ACTION | {"args": {"t": 30.0}}
    python = json.dumps(action | {"signed_digest": mac(compact(action))})
    assert '"t":30.0' in ask("explain", wrap(python)).stdout
    right = signed(mac(compact(ACTION)))
    assert ask("verify", wrap(right)).status == 0
    repeated = ask("verify", wrap(right.replace('"n": 1', '"n": 2, "n": 1')))
    assert (repeated.status, "duplicate-name" in repeated.stderr) == (1, True)


def test_a_key_that_verify_would_refuse_gets_no_binding(wiregate, tmp_path):
    (tmp_path / "key").write_text("short")
    digest = hmac.new(b"short", compact(ACTION).encode(), "sha256").hexdigest()
    capture = signed(f"sha256={digest}").encode()
    told = wiregate("explain", "-", "--key-file", "key", stdin=capture).stdout
    assert ("it needs 32" in told, "[binding.digest]" in told) == (True, False)


def test_a_larger_action_gets_fewer_tries(monkeypatch):
    def bytes_signed(members):
        sizes, message = [], schemes.Scheme.message
        args = {f"{n}/é<": n + 0.0 for n in range(members)}
        with monkeypatch.context() as patch:
            patch.setattr(guessing.Scheme, "message", lambda *a: noted(sizes, message(*a)))
            action = json.dumps(SENT | {"args": args}).encode()
            assert guessing.guesses(action, KEY, "0" * 64, effort=0.1) == []
        return sum(sizes)

    def noted(sizes, message):
        sizes.append(len(message))
        return message

    assert bytes_signed(2000) < 4 * bytes_signed(500)
