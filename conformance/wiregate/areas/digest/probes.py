"""Actions, and what a signer or verifier must answer for them."""

import json
from collections.abc import Iterator
from contextlib import suppress

from wiregate.areas.canonical_json.shrinking import has_big_integer, simpler_texts
from wiregate.areas.digest.restating import USUAL, added_members, misspell
from wiregate.engine.link import JsonObject
from wiregate.engine.probe import Probe, b64, refusal, unb64
from wiregate_ref import canonical, digest
from wiregate_ref.digest import Binding
from wiregate_ref.refusal import Refusal

SIGN, VERIFY = "digest.sign", "digest.verify"
ARGS = b',"args":'  # It stands last in a generated action, where shrinking can find it.
KEY = b"k" * 32
_RULE_OF_REASON = {
    "malformed": "digest.field-types",
    "bad-key": "digest.key-length",
    "unknown-kid": "digest.kid-lookup",
}


def write_action(binding: Binding, args: bytes, **texts_of_members: str) -> bytes:
    members = USUAL | added_members(binding) | texts_of_members
    del members["version"], members["args"]
    start = ",".join(f"{json.dumps(name)}:{text}" for name, text in members.items())
    return b"{" + start.encode() + ARGS + args + b"}"


def _with_digest(action: bytes, text: str) -> bytes:
    return b'{"signed_digest":%s,%s' % (json.dumps(text).encode(), action[1:])


def signed(action: bytes, key: bytes, binding: Binding, spelling: str = "exact") -> bytes:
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
    except Refusal as why:
        if why.reason != "bad-digest":
            rule = _RULE_OF_REASON.get(why.reason, "digest.strict-input")
        return refusal(op, rule, params, twin)
    return Probe(op, rule, params, {})


def as_params(action: bytes, binding: Binding, keys: bytes | dict[str, bytes]) -> JsonObject:
    params: JsonObject = {"action_b64": b64(action), "binding": binding.settings()}
    if isinstance(keys, bytes):
        return params | {"key": digest.write_key(keys, binding)}
    return params | {"keys": {kid: digest.write_key(key, binding) for kid, key in keys.items()}}


def valid(op: str, rule: str, action: bytes, key: bytes, binding: Binding) -> Probe | None:
    """None if it holds an integer that an implementation is free to refuse."""
    if has_big_integer(action):
        return None
    return judge(op, rule, params_for(op, action, key, binding))


def params_for(op: str, action: bytes, key: bytes, binding: Binding) -> JsonObject:
    """A signer gets the action as it is, and a verifier gets it signed."""
    if op == SIGN:
        return as_params(action, binding, key)
    return as_params(signed(action, key, binding), binding, {"k1": key})


def changed(
    action: bytes, twin: JsonObject, op: str = VERIFY, rule: str = "digest.tamper"
) -> Probe:
    return judge(op, rule, twin | {"action_b64": b64(action)}, twin)


def leniently_signed(action: bytes, key: bytes, binding: Binding) -> bytes:
    """With the digest that a verifier would expect if it let the defect through."""
    try:
        value = json.loads(action.decode(errors="replace"), parse_int=float, strict=False)
        text = digest.sign(canonical.dumps(value), key, binding)
    except ValueError:
        text = digest.sign(write_action(binding, b"{}"), key, binding)
    return _with_digest(action, text)


def plainer(probe: Probe) -> Iterator[Probe]:
    """Whoever fails the plainest action has another fault than the one that a case aims at."""
    binding = Binding(**probe.params["binding"])
    action = write_action(binding, USUAL["args"].encode())
    params = params_for(probe.op, action, KEY, binding)
    rule = "v2-binds" if binding.version == 2 else "hmac"
    rule = "envelope" if binding.envelope == "array" else rule
    if probe.ok is not None:
        if probe.rule not in ("digest.envelope", "digest.key-encoding", "digest.v2-binds"):
            yield judge(probe.op, f"digest.{rule}", params)
    elif probe.op == VERIFY:
        yield changed(unb64(params["action_b64"]).replace(b'"ls"', b'"rm"'), params)


def simpler_args(probe: Probe) -> Iterator[Probe | None]:
    """For a valid action under KEY."""
    binding = Binding(**probe.params["binding"])
    for args in simpler_texts(unb64(probe.params["action_b64"]).partition(ARGS)[2][:-1]):
        action = write_action(binding, args if args.startswith(b"{") else b'{"a":%s}' % args)
        with suppress(Refusal):
            yield valid(probe.op, probe.rule, action, KEY, binding)
