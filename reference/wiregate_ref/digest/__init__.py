"""The HMAC-SHA256 digest of a proposed action.

>>> key = read_key("k" * 32)
>>> sign(b'{"action_id": "a1", "tool_name": "shell", "args": {}}', key)[:8]
'eaa913cd'
"""

from wiregate_ref.digest.binding import MIN_KEY_BYTES, Binding, read_key, write_digest, write_key
from wiregate_ref.digest.signing import Verified, envelope, sign, signed_bytes, verify

__all__ = [
    "MIN_KEY_BYTES",
    "Binding",
    "Verified",
    "envelope",
    "read_key",
    "sign",
    "signed_bytes",
    "verify",
    "write_digest",
    "write_key",
]
