"""Generated actions, and what a signer or verifier must answer for them."""

import json
import string
from collections.abc import Callable, Iterator
from contextlib import suppress
from random import Random

from hypothesis import strategies as st

from wiregate.areas.canonical_json import defects, texts
from wiregate.areas.canonical_json.shrinking import has_big_integer, simpler_texts
from wiregate.areas.digest.restating import (
    SPELLINGS,
    USUAL,
    added_members,
    misspell,
    rule_of_spelling,
)
from wiregate.engine.link import JsonObject
from wiregate.engine.probe import Probe, b64, unb64
from wiregate.engine.properties import Inputs
from wiregate.engine.schemas import op_reasons
from wiregate_ref import canonical, digest
from wiregate_ref.digest import Binding
from wiregate_ref.refusal import Refusal

SIGN, VERIFY = "digest.sign", "digest.verify"
ARGS = b',"args":'  # It stands last in a generated action, where shrinking can find it.
_RULE_OF_REASON = {
    "malformed": "digest.field-types",
    "bad-key": "digest.key-length",
    "unknown-kid": "digest.kid-lookup",
}

Make = Callable[[Random, int, Binding], Probe]


def built(make: Make, inputs: Inputs) -> st.SearchStrategy[Probe]:
    binding = inputs.bindings.get("digest", Binding)
    probes = texts.built(lambda rng, size: make(rng, size, binding), inputs.large)
    # An edit can make an integer that an implementation is free to refuse.
    return probes.filter(lambda probe: probe.ok is None or not has_big_integer(_action(probe)))


def _action(probe: Probe) -> bytes:
    return unb64(probe.params["action_b64"])


def write_action(binding: Binding, args: bytes, **texts_of_members: str) -> bytes:
    members = USUAL | added_members(binding) | texts_of_members
    del members["version"], members["args"]
    start = ",".join(f"{json.dumps(name)}:{text}" for name, text in members.items())
    return b"{" + start.encode() + ARGS + args + b"}"


def _with_digest(action: bytes, text: str) -> bytes:
    return b'{"signed_digest":%s,%s' % (json.dumps(text).encode(), action[1:])


def _signed(action: bytes, key: bytes, binding: Binding, spelling: str = "exact") -> bytes:
    return _with_digest(action, misspell(digest.sign(action, key, binding), spelling, binding))


def judge(op: str, rule: str, params: JsonObject, twin: JsonObject | None = None) -> Probe:
    """`rule` is broken by a wrong digest, a refusal of valid input, or a wrong digest accepted."""
    action, binding = unb64(params["action_b64"]), Binding(**params["binding"])
    try:
        if op == SIGN:
            key = digest.read_key(params["key"], binding)
            return Probe(op, rule, params, {"digest": digest.sign(action, key, binding)})
        keys = {kid: digest.read_key(text, binding) for kid, text in params["keys"].items()}
        digest.verify(action, keys, binding)
    except Refusal as refusal:
        if refusal.reason != "bad-digest":
            rule = _RULE_OF_REASON.get(refusal.reason, "digest.strict-input")
        return Probe(op, rule, params, refused=tuple(sorted(op_reasons(op))), twin=twin)
    return Probe(op, rule, params, {})


def _params(action: bytes, binding: Binding, keys: bytes | dict[str, bytes]) -> JsonObject:
    params: JsonObject = {"action_b64": b64(action), "binding": binding.settings()}
    if isinstance(keys, bytes):
        return params | {"key": digest.write_key(keys, binding)}
    return params | {"keys": {kid: digest.write_key(key, binding) for kid, key in keys.items()}}


def _key(rng: Random, binding: Binding, size: int = 0) -> bytes:
    size = size or rng.choice((32, 32, 33, 44, 63, 64, 65, 128, 200))
    if binding.key_encoding != "utf8":
        return rng.randbytes(size)
    letters = rng.choice((string.hexdigits, string.ascii_letters + "+/", "ab =-_", "aé€"))
    whole_letters = "".join(rng.choices(letters, k=size)).encode()[:size].decode(errors="ignore")
    return whole_letters.encode().ljust(size, b"a")


def _args(rng: Random, size: int) -> bytes:
    make = rng.choice((texts.value, texts.value, texts.wide_object, texts.long_string))
    return texts.container(rng, [make(rng, min(size, 1030))], as_object=True).encode()


def _valid(op: str, rule: str, action: bytes, key: bytes, binding: Binding) -> Probe:
    if op == SIGN:
        return judge(op, rule, _params(action, binding, key))
    return judge(op, rule, _params(_signed(action, key, binding), binding, {"k1": key}))


def hard_args(op: str, rng: Random, size: int, binding: Binding) -> Probe:
    action = write_action(binding, _args(rng, size))
    return _valid(op, "digest.canonical-bytes", action, b"k" * 32, binding)


def hard_members(op: str, rng: Random, _size: int, binding: Binding) -> Probe:
    names = ("action_id", "tool_name", "note", "execution_id", "session_id")
    members = {name: texts.quoted(rng, texts.text(rng, rng.randint(1, 3))) for name in names}
    return _valid(
        op, "digest.hmac", write_action(binding, b"{}", **members), _key(rng, binding), binding
    )


def with_a_defect(op: str, rng: Random, size: int, binding: Binding) -> Probe:
    key, members = b"k" * 32, {}
    bad, good = (b'{"a":%s}' % text for text in defects.plant_inside(rng, size))
    kind = rng.randrange(8)
    if kind == 0:
        bad = rng.choice((b"[]", b"null", b'"{}"', b"0", b"[%s]" % good))
    elif kind == 1:
        bad, members = good, {rng.choice(("action_id", "tool_name")): rng.choice(("1", "null"))}
    twin = _valid(op, "", write_action(binding, good), key, binding).params
    if kind == 2:
        short = _key(rng, binding, rng.randint(1, 31))
        action = (
            write_action(binding, good)
            if op == SIGN
            else _signed(write_action(binding, good), short, binding)
        )
        params = _params(action, binding, short if op == SIGN else {"k1": short})
    else:
        lenient = _leniently_signed(write_action(binding, bad, **members), key, binding)
        params = twin | {"action_b64": b64(lenient)}
    return judge(op, "digest.strict-input", params, twin)


def _leniently_signed(action: bytes, key: bytes, binding: Binding) -> bytes:
    """With the digest that a verifier would expect if it let the defect through."""
    try:
        value = json.loads(action.decode(errors="replace"), parse_int=float, strict=False)
        text = digest.sign(canonical.dumps(value), key, binding)
    except ValueError:
        text = digest.sign(write_action(binding, b"{}"), key, binding)
    return _with_digest(action, text)


def tampered(rng: Random, size: int, binding: Binding) -> Probe:
    key = _key(rng, binding)
    action = _signed(write_action(binding, _args(rng, size)), key, binding)
    start = action.index(b'"action_id"') if rng.random() < 0.4 else action.index(ARGS)
    end = min(len(action), start + 60) if rng.random() < 0.5 else len(action)
    places = [n for n in range(start, end) if action[n : n + 1].isalnum()]
    at = rng.choice((rng.choice(places), places[-1]))
    letter = (
        b"%d" % rng.randint(1, 9)
        if action[at : at + 1].isdigit()
        else action[at : at + 1].swapcase()
    )
    changed = action[:at] + letter + action[at + 1 :]
    twin = _params(action, binding, {"k1": key})
    return judge(VERIFY, "digest.tamper", twin | {"action_b64": b64(changed)}, twin)


def misspelled(rng: Random, _size: int, binding: Binding) -> Probe:
    action, keys = write_action(binding, b"{}"), {"k1": _key(rng, binding)}
    spelling = rng.choice([name for name in SPELLINGS if name != "exact"])
    wrong = _signed(action, keys["k1"], binding, spelling)
    twin = _params(_signed(action, keys["k1"], binding), binding, keys)
    return judge(VERIFY, rule_of_spelling(spelling, binding), _params(wrong, binding, keys), twin)


def key_ring(rng: Random, _size: int, binding: Binding) -> Probe:
    kids = rng.sample(("k1", "K1", "k", "k10", "k1 ", "2", "10", "é", "a/b", "length"), 5)
    keys = {kid: _key(rng, binding) for kid in kids[: rng.randint(1, 4)]}
    signer = rng.choice(list(keys))
    named = rng.choice((signer, signer, *kids))
    actions = [
        _signed(write_action(binding, b"{}", digest_kid=json.dumps(kid)), keys[signer], binding)
        for kid in (named, signer)
    ]
    rule = "digest.two-keys" if named == signer else "digest.kid-lookup"
    return judge(VERIFY, rule, *(_params(action, binding, keys) for action in actions))


def plainer(probe: Probe) -> Iterator[Probe]:
    """Whoever fails the plainest action has another fault than the one that a case aims at."""
    binding, key = Binding(**probe.params["binding"]), b"k" * 32
    action = write_action(binding, USUAL["args"].encode())
    rule = "v2-binds" if binding.version == 2 else "hmac"
    rule = "envelope" if binding.envelope == "array" else rule
    if probe.ok is not None:
        if probe.rule not in ("digest.envelope", "digest.key-encoding", "digest.v2-binds"):
            yield _valid(probe.op, f"digest.{rule}", action, key, binding)
    elif probe.op == VERIFY:
        other = _signed(action, key, binding).replace(b'"ls"', b'"rm"')
        twin = _valid(VERIFY, "", action, key, binding).params
        yield judge(VERIFY, "digest.tamper", twin | {"action_b64": b64(other)}, twin)


def smaller_args(probe: Probe) -> Iterator[Probe]:
    """For a valid action under the key of `hard_args`."""
    binding = Binding(**probe.params["binding"])
    for args in simpler_texts(_action(probe).partition(ARGS)[2][:-1]):
        action = write_action(binding, args if args.startswith(b"{") else b'{"a":%s}' % args)
        with suppress(Refusal):
            candidate = _valid(probe.op, probe.rule, action, b"k" * 32, binding)
            if candidate.ok is not None and not has_big_integer(action):
                yield candidate
