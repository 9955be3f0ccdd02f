"""canon, sign, verify and explain."""

import base64
import hmac
import json
import os

import pytest

from wiregate.areas.canonical_json.dialects import RECIPES, RFC_8785, TRAITS
from wiregate.areas.digest.guessing import guesses
from wiregate.areas.digest.tools.explain import SEPARATING_ACTION, explanation
from wiregate_ref.digest import Binding

KEY = "5e" * 32
ACTION = {"tool_name": "shell", "action_id": "a1", "args": {"t": 30.0, "cmd": "echo é"}}
CANONICAL = '{"action_id":"a1","args":{"cmd":"echo é","t":30},"tool_name":"shell"}'.encode()


def mac(message, key=KEY.encode()):  # noqa: B008
    return hmac.digest(key, message, "sha256")


def explained(digest, action=ACTION):
    text = json.dumps(action).encode()
    return "\n".join(explanation(guesses(text, KEY, digest), Binding(), text, KEY))


def test_canon_writes_exact_bytes_and_refuses_with_a_reason(wiregate):
    assert wiregate("canon", "-", stdin=json.dumps(ACTION).encode()).stdout == CANONICAL.decode()
    refused = wiregate("canon", "-", stdin=b'{"a":1,"a":2}')
    assert (refused.status, refused.stdout, "duplicate-name" in refused.stderr) == (1, "", True)
    assert wiregate("canon", "gone.json").status == 2


def test_sign_and_verify_take_files_as_editors_save_them(wiregate, tmp_path):
    def save(name, text):
        (tmp_path / name).write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))

    action = ACTION | {"digest_kid": "k2", "signed_digest": mac(CANONICAL).hex()}
    save("a.json", json.dumps(action, indent=1))
    save("key", f"{KEY}\n\n")
    save("keys.json", json.dumps({"active_kid": "k1", "keys": {"k1": "x" * 32, "k2": KEY}}))
    assert wiregate("sign", "a.json", "--key-file", "key").stdout.strip() == action["signed_digest"]
    assert wiregate("verify", "a.json", "--keys-file", "keys.json").status == 0
    assert wiregate("verify", "a.json", env=os.environ | {"WIREGATE_KEY": KEY}).status == 0

    wrong = os.environ | {"WIREGATE_KEY": "x" * 32}
    assert wiregate("verify", "a.json", env=wrong).status == 1
    unexplained = wiregate("explain", "a.json", env=wrong)
    assert (unexplained.status, "No known dialect" in unexplained.stdout) == (1, True)
    misplaced = wiregate("sign", "a.json", "--key-env", KEY)
    assert (misplaced.status, KEY in misplaced.text) == (2, False)


@pytest.mark.parametrize("ensure_ascii", [True, False])
@pytest.mark.parametrize("separators", [None, (",", ":")])
def test_explain_names_real_json_dumps_and_the_first_differing_byte(ensure_ascii, separators):
    signed = json.dumps(ACTION, sort_keys=True, ensure_ascii=ensure_ascii, separators=separators)
    text = explained(mac(signed.encode()).hex())
    assert "json.dumps(sort_keys=True" in text
    assert ("ensure_ascii=False" in text, "separators" in text) == (
        not ensure_ascii,
        bool(separators),
    )
    assert f"they sign  {signed}" in text
    assert f"offset {13 if not separators else 38 if ensure_ascii else 48}:" in text


def test_explain_prints_the_binding():
    signed = '["a1","shell",{"cmd":"echo é","t":30}]'.encode()
    text = explained(base64.b64encode(mac(signed, bytes.fromhex(KEY))).decode())
    assert text.endswith('envelope = "array"\nkey_encoding = "hex"\ndigest_encoding = "base64"')
    assert KEY not in text


@pytest.mark.parametrize(
    ("digest", "finding"),
    [
        (mac(b'{"action_id":"a1","args":{},"tool_name":"shell"}').hex(), "never signed"),
        (mac(CANONICAL, f"{KEY}\n".encode()).hex(), "line ending"),
        (mac(CANONICAL).hex().upper(), "lower-case hex"),
    ],
)
def test_explain_names_a_mistake(digest, finding):
    assert finding in explained(digest)


def test_an_ambiguous_capture_is_offered_an_action_that_separates_every_dialect():
    plain = b'{"action_id":"a1","args":{},"tool_name":"shell"}'
    assert SEPARATING_ACTION in explained(mac(plain).hex(), json.loads(plain))
    dialects = {RFC_8785, *RECIPES, *TRAITS}
    assert len({dialect.write(SEPARATING_ACTION.encode()) for dialect in dialects}) == len(dialects)
