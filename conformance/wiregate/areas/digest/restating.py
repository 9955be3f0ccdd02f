"""Fits a digest vector to the user's binding, by making its digest again from its `basis`.

The signed text is joined here from canonical pieces, not by the reference, so that a vector can
also carry the digest that a lenient implementation would compute.
"""

import hmac
import json
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

from wiregate.engine.bindings import Bindings
from wiregate.engine.link import JsonObject
from wiregate.engine.vectors import Vector, join_bytes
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


def digest_from(basis: JsonObject, binding: Binding) -> str:
    made_with = replace(binding, **basis.get("made_with", {}))
    names = ("action_id", "tool_name", "args") if made_with.version == 1 else tuple(USUAL)
    given = USUAL | basis.get("signed", {})
    values = {name: join_bytes(given[name]) for name in names if given[name] is not None}
    if made_with.envelope == "array":
        signed = b"[%s]" % b",".join(values.values())
    else:
        signed = b"{%s}" % b",".join(b'"%s":%s' % (n.encode(), values[n]) for n in sorted(values))
    mac = hmac.digest(join_bytes(basis["key"]), signed, "sha256")
    return SPELLINGS[basis.get("spelling", "exact")](write_digest(mac, made_with))


def _with_text_replaced(pieces: Any, old: str, new: str) -> Any:
    if isinstance(pieces, list):
        return [_with_text_replaced(piece, old, new) for piece in pieces]
    return pieces.replace(old, new) if isinstance(pieces, str) else pieces


def restate(vector: Vector, binding: Binding) -> Vector | None:
    """None if the vector is about a choice that `binding` makes differently."""
    own = vector.params["binding"]
    if not own.items() <= asdict(binding).items():
        return None
    params: JsonObject = {**vector.params, "binding": asdict(binding)}
    ok = vector.ok
    if "key_encoding" not in own and "key" in params:
        params["key"] = write_key(params["key"].encode(), binding)
    elif "key_encoding" not in own:
        params["keys"] = {kid: write_key(k.encode(), binding) for kid, k in params["keys"].items()}
    if vector.basis:
        old, new = (digest_from(vector.basis, each) for each in (Binding(**own), binding))
        action = _with_text_replaced(params["action_b64"]["$bytes"], *map(json.dumps, (old, new)))
        params["action_b64"] = {"$bytes": action}
        ok = {"digest": new} if ok else ok
    return vector.model_copy(update={"params": params, "ok": ok})


def for_op(op: str) -> Callable[[Vector, Bindings], Vector | None]:
    """The vectors of one op, under the user's binding."""
    return lambda vector, bindings: (
        restate(vector, bindings.get("digest", Binding)) if vector.op == op else None
    )


def under_its_own_binding(vector: Vector, _bindings: Bindings) -> Vector | None:
    """The vectors that are about a choice other than the default."""
    binding = Binding(**vector.params["binding"])
    return None if binding == Binding() else restate(vector, binding)
