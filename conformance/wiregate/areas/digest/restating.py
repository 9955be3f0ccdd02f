"""Fits a digest vector to the user's binding, by making its digest again from its `basis`.

The signed text is joined here from canonical pieces, not by the reference, so that a vector can
also carry the digest that a lenient implementation would compute.
"""

import hashlib
import hmac
import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from wiregate.engine.bindings import Bindings
from wiregate.engine.link import JsonObject
from wiregate.engine.vectors import Restate, Vector, join_bytes
from wiregate_ref.digest import Binding, write_digest, write_key

# The canonical text of each signed value of the first vector, in the envelope's order.
USUAL = {
    "version": '"m1-action-v2"',
    "action_id": '"a1"',
    "tool_name": '"shell"',
    "args": '{"cmd":"ls"}',
    "digest_kid": '"k1"',
    "expires_at": '"2099-01-01T00:00:00Z"',
    "execution_id": '"e1"',
    "session_id": '"s1"',
}


def _changed(text: str, index: int) -> str:
    return text[:index] + ("0" if text[index] != "0" else "4") + text[index + 1 :]


SPELLINGS: dict[str, Callable[[str], str]] = {
    "exact": str,
    "empty": lambda _text: "",
    "first-half": lambda text: text[: len(text) // 2],
    "last-cut": lambda text: text[:-1],
    "zeros-added": lambda text: text + "00",
    "digit-added": lambda text: text + "0",
    "junk-added": lambda text: text + "zz",
    "newline-added": lambda text: text + "\n",
    "nul-added": lambda text: text + "\0",
    "space-before": lambda text: " " + text,
    "prefixed": lambda text: "sha256=" + text,
    "other-case": str.swapcase,
    "first-changed": lambda text: _changed(text, 0),
    "middle-changed": lambda text: _changed(text, len(text) // 2),
    "last-changed": lambda text: _changed(text, len(text.rstrip("=")) - 1),
    "reversed": lambda text: text[::-1],
    "high-byte-set": lambda text: chr(ord(text[0]) + 0x100) + text[1:],
    "padded": lambda text: text + "=",
}


# These lose or change a part of the HMAC. The others only spell it in another way.
_LOSSY = ("empty", "first-half", "first-changed", "middle-changed", "last-changed", "reversed")


def rule_of_spelling(spelling: str, binding: Binding) -> str:
    cuts_the_hmac = spelling == "last-cut" and binding.digest_encoding != "base64"
    return f"digest.{'exact-match' if spelling in _LOSSY or cuts_the_hmac else 'one-spelling'}"


def added_members(binding: Binding) -> dict[str, str]:
    """A text for each member that the binding signs and our actions lack."""
    names = (*binding.signed_members, binding.leading_member)
    return {name: '"1700000000"' for name in names if name and name not in USUAL}


def digest_from(basis: JsonObject, binding: Binding) -> str:
    made_with = replace(binding, **basis.get("made_with", {}))
    names = ("version",) * (made_with.version == 2) + made_with.signed_members
    given = USUAL | added_members(made_with) | basis.get("signed", {})
    values = {name: join_bytes(given[name]) for name in names if given[name] is not None}
    if made_with.args_digest and "args" in values:
        values["args"] = b'"%s"' % hashlib.sha256(values["args"]).hexdigest().encode()
        values = {made_with.args_digest if n == "args" else n: v for n, v in values.items()}
    if made_with.envelope == "array":
        signed = b"[%s]" % b",".join(values.values())
    else:
        signed = b"{%s}" % b",".join(b'"%s":%s' % (n.encode(), values[n]) for n in sorted(values))
    if made_with.leading_member:
        signed = f"{json.loads(given[made_with.leading_member] or '0')}.".encode() + signed
    mac = hmac.digest(join_bytes(basis["key"]), signed, "sha256")
    return misspell(write_digest(mac, made_with), basis.get("spelling", "exact"), made_with)


def misspell(text: str, spelling: str, binding: Binding) -> str:
    return binding.digest_prefix + SPELLINGS[spelling](text.removeprefix(binding.digest_prefix))


def _with_text_replaced(pieces: Any, old: str, new: str) -> Any:
    if isinstance(pieces, list):
        return [_with_text_replaced(piece, old, new) for piece in pieces]
    return pieces.replace(old, new) if isinstance(pieces, str) else pieces


def _with_members(pieces: Any, members: dict[str, str]) -> Any:
    if not members:
        return pieces
    added = "".join(f"{json.dumps(name)}:{text}," for name, text in members.items())
    return {"hex": join_bytes(pieces).replace(b"{", b"{" + added.encode(), 1).hex()}


def restate(vector: Vector, binding: Binding) -> Vector | None:
    """None if the vector is about a choice that `binding` makes differently."""
    own = vector.params["binding"]
    signs_more = binding.members or binding.leading_member
    if not own.items() <= binding.settings().items() or (signs_more and "version" in own):
        return None
    params: JsonObject = {**vector.params, "binding": binding.settings()}
    ok, rule, action = vector.ok, vector.rule, vector.params["action_b64"]["$bytes"]
    if "key_encoding" not in own and "key" in params:
        params["key"] = write_key(params["key"].encode(), binding)
    elif "key_encoding" not in own:
        params["keys"] = {kid: write_key(k.encode(), binding) for kid, k in params["keys"].items()}
    if vector.basis:
        old, new = (digest_from(vector.basis, each) for each in (Binding(**own), binding))
        action = _with_text_replaced(action, *map(json.dumps, (old, new)))
        ok = {"digest": new} if ok else ok
        if rule == "digest.exact-match" and "spelling" in vector.basis:
            rule = rule_of_spelling(vector.basis["spelling"], binding)
    params["action_b64"] = {"$bytes": _with_members(action, added_members(binding))}
    return vector.model_copy(update={"params": params, "ok": ok, "rule": rule})


def for_op(op: str) -> Restate:
    """The vectors of one op, under the user's binding."""
    return lambda vector, bindings: (
        restate(vector, bindings.get("digest", Binding)) if vector.op == op else None
    )


def under_its_own_binding(vector: Vector, _bindings: Bindings) -> Vector | None:
    """The vectors that are about a choice other than the default."""
    binding = Binding(**vector.params["binding"])
    return None if binding == Binding() else restate(vector, binding)
