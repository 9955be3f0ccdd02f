"""The choices that both sides must share, and the spelling of keys and digests."""

import base64
from dataclasses import dataclass
from typing import ClassVar, Literal

from wiregate_ref.refusal import Refusal

MIN_KEY_BYTES = 32


@dataclass(frozen=True)
class Binding:
    __pydantic_config__: ClassVar = {"extra": "forbid"}

    version: Literal[1, 2] = 1
    envelope: Literal["object", "array"] = "object"
    key_encoding: Literal["utf8", "hex", "base64"] = "utf8"
    digest_encoding: Literal["hex", "base64", "base64url"] = "hex"


DEFAULT = Binding()


def read_key(text: str, binding: Binding = DEFAULT) -> bytes:
    """The bytes of a key. Raises Refusal if it is misspelled or short."""
    try:
        if binding.key_encoding == "hex":
            key = base64.b16decode(text, casefold=True)
        elif binding.key_encoding == "base64":
            key = base64.b64decode(text, validate=True)
        else:
            key = text.encode()
    except ValueError:
        raise Refusal("bad-key", f"the key is not valid {binding.key_encoding}") from None
    if len(key) < MIN_KEY_BYTES:
        raise Refusal("bad-key", f"the key has {len(key)} bytes; it needs {MIN_KEY_BYTES}")
    return key


def write_key(key: bytes, binding: Binding = DEFAULT) -> str:
    if binding.key_encoding == "hex":
        return key.hex()
    if binding.key_encoding == "base64":
        return base64.b64encode(key).decode()
    return key.decode()


def write_digest(mac: bytes, binding: Binding = DEFAULT) -> str:
    if binding.digest_encoding == "base64":
        return base64.b64encode(mac).decode()
    if binding.digest_encoding == "base64url":
        return base64.urlsafe_b64encode(mac).decode().rstrip("=")
    return mac.hex()
