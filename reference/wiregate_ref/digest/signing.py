"""Signing and verifying an action, given as the bytes that travel."""

import hashlib
import hmac
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from wiregate_ref import canonical
from wiregate_ref.digest.binding import DEFAULT, V2_FIELDS, Binding, write_digest
from wiregate_ref.refusal import Refusal

V2_LABEL = "m1-action-v2"


@dataclass(frozen=True)
class Verified:
    """What the digest vouches for, read back from canonical bytes. Show and run these values."""

    action_id: str
    tool_name: str
    args: dict[str, Any]
    kid: str


def _read(action: bytes) -> dict[str, Any]:
    fields = canonical.loads(action)
    if not isinstance(fields, dict):
        raise Refusal("malformed", "the action is not a JSON object")
    return fields


def _field(fields: dict[str, Any], name: str) -> Any:
    value = fields.get(name)
    if type(value) is int and name not in (*V2_FIELDS, "signed_digest"):  # A binding's own member.
        return value
    kind, wanted = (dict, "an object") if name == "args" else (str, "a string")
    if not isinstance(value, kind):
        raise Refusal("malformed", f"{name} is missing or is not {wanted}")
    return value


def envelope(fields: dict[str, Any], binding: Binding) -> dict[str, Any] | list[Any]:
    """The value that is signed, from an action's members. Raises Refusal."""
    signed = {name: _field(fields, name) for name in binding.signed_members}
    if binding.args_digest:
        signed["args"] = hashlib.sha256(canonical.dumps(signed["args"])).hexdigest()
        signed = {binding.args_digest if n == "args" else n: v for n, v in signed.items()}
    if binding.version == 2:
        signed = {"version": V2_LABEL, **signed}
    return signed if binding.envelope == "object" else list(signed.values())


def _message(fields: dict[str, Any], binding: Binding) -> bytes:
    lead = f"{_field(fields, binding.leading_member)}." if binding.leading_member else ""
    return lead.encode() + canonical.dumps(envelope(fields, binding))


def _digest(message: bytes, key: bytes, binding: Binding) -> str:
    return write_digest(hmac.digest(key, message, "sha256"), binding)


def signed_bytes(action: bytes, binding: Binding = DEFAULT) -> bytes:
    """The bytes that go into the HMAC. Raises Refusal."""
    return _message(_read(action), binding)


def sign(action: bytes, key: bytes, binding: Binding = DEFAULT) -> str:
    """The `signed_digest` of an action, under a key from `read_key`. Raises Refusal."""
    return _digest(signed_bytes(action, binding), key, binding)


def verify(action: bytes, keys: Mapping[str, bytes], binding: Binding = DEFAULT) -> Verified:
    """Check an action's digest with the one key that its `digest_kid` names. Raises Refusal.

    Expiry and approval are the approval gate's checks, not this function's.
    """
    fields = _read(action)
    message = _message(fields, binding)
    kid, claimed = _field(fields, "digest_kid"), _field(fields, "signed_digest")
    if kid not in keys:
        raise Refusal("unknown-kid", "no key has the action's digest_kid")
    # Comparing text leaves each digest one spelling; as bytes, since the claim may not be ASCII.
    if not hmac.compare_digest(claimed.encode(), _digest(message, keys[kid], binding).encode()):
        raise Refusal("bad-digest", "the digest does not match")
    return Verified(fields["action_id"], fields["tool_name"], fields["args"], kid)
