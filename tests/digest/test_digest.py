import doctest
import hmac
import json

import pytest
import rfc8785

import wiregate_ref.canonical
import wiregate_ref.digest
from tests.mutants.hunt import cases_of, hunt
from tests.mutants.mutant import find_mutant
from tests.support.cli import command_line
from tests.support.node import typescript_example
from wiregate.engine.vectors import join_bytes, load_vectors
from wiregate_ref.digest import sign, verify

SUITES = ("--suite", "digest", "--suite", "digest-sign")


@pytest.mark.parametrize("module", [wiregate_ref.canonical, wiregate_ref.digest])
def test_docstring_examples(module):
    result = doctest.testmod(module)
    assert (result.failed, result.attempted > 0) == (0, True)


def test_the_example_in_the_spec():
    action = (
        '{"tool_name":"shell","action_id":"a1","args":{"t":30.0,"cmd":"echo é","9":1e-7,"10":null}}'
    )
    expected = "d5075905cd56bc8c8e511c5827bb828ef10ab18e273ae138236070c53b8f9369"
    assert sign(action.encode(), b"k" * 32) == expected


def test_rfc8785_and_hmac_confirm_the_signing_vectors():
    vectors = [v for v in load_vectors("digest").values() if v.ok and not v.params["binding"]]
    for vector in vectors:
        action = json.loads(join_bytes(vector.params["action_b64"]["$bytes"]), parse_int=float)
        signed = rfc8785.dumps({name: action[name] for name in ("action_id", "tool_name", "args")})
        assert (
            hmac.digest(vector.params["key"].encode(), signed, "sha256").hex()
            == vector.ok["digest"]
        )
    assert len(vectors) > 30


def test_verified_values_are_read_back_from_canonical_bytes():
    action = '{"action_id":"a","tool_name":"t","args":{"n":30.0,"z":-0.0},"digest_kid":"k"'
    digest = sign(f"{action}}}".encode(), b"k" * 32)
    verified = verify(f'{action},"signed_digest":"{digest}"}}'.encode(), {"k": b"k" * 32})
    assert repr(verified.args) == "{'n': 30, 'z': 0}"


@pytest.mark.parametrize(
    "binding",
    [
        (1, "array", "hex", "base64"),
        (2, "object", "base64", "base64url"),
        (2, "array", "utf8", "hex"),
    ],
)
def test_the_suites_follow_a_binding(wiregate, tmp_path, binding):
    names = ("version", "envelope", "key_encoding", "digest_encoding")
    lines = (f"{name} = {json.dumps(value)}\n" for name, value in zip(names, binding, strict=True))
    (tmp_path / "wiregate.toml").write_text("[binding.digest]\n" + "".join(lines))
    run = wiregate("run", "--reference", *SUITES, "--strict", "--effort", 0.5)
    assert run.status == 0, run.text
    assert "[binding.digest] sets" in run.stdout
    assert (binding[0] == 2) == any("/v2" in result["case"] for result in run.results())


@pytest.mark.parametrize(
    "lines",
    [
        'digest_prefix = "sha256="\nleading_member = "timestamp"\nargs_digest = "args_sha256"',
        'members = ["args", "nonce", "expires_at", "tool_name", "action_id"]\nenvelope = "array"',
    ],
)
def test_the_suites_and_the_typescript_example_follow_a_scheme(wiregate, tmp_path, lines):
    (tmp_path / "wiregate.toml").write_text(f"[binding.digest]\n{lines}")
    adapter = command_line("node", typescript_example() / "adapter.js")
    run = wiregate("run", "--adapter", adapter, *SUITES, "--strict", "--effort", 0.3)
    assert run.status == 0, run.text


def test_a_binding_cannot_leave_a_part_of_the_command_unsigned(wiregate, tmp_path):
    (tmp_path / "wiregate.toml").write_text('[binding.digest]\nmembers = ["action_id", "args"]')
    run = wiregate("run", "--reference", *SUITES)
    assert (run.status, "must name action_id, tool_name and args" in run.text) == (2, True)


def test_an_ordinary_parser_a_faithful_library_and_hmac_conform(wiregate):
    adapter = command_line("node", typescript_example() / "peers" / "parse-and-sign.js")
    run = wiregate("run", "--adapter", adapter, *SUITES)
    assert run.status == 0, run.text
    advice = ("strict-input", "field-types", "key-length", "one-spelling")
    assert {result["broken"] for result in run.results("warn")} == {f"digest.{r}" for r in advice}


@pytest.mark.parametrize(
    ("name", "case", "pair"),
    [
        ("overflow-becomes-null", "digest/overflow-as-null", ('"t":null', '"t":1e400')),
        ("overflow-becomes-null", "digest-sign/sign-overflow-as-null", ('"t":null', '"t":1e400')),
        ("lower-cases-the-tool", "digest/tampered-tool-name-case", ('"shell"', '"Shell"')),
    ],
)
def test_a_collision_is_shown_as_its_pair(name, case, pair):
    (found,) = hunt(
        find_mutant("digest", name), [c for c in cases_of("digest") if c.id == case], bool
    )
    assert found.status == "fail"
    assert [text for text in pair if text not in found.cause] == []
