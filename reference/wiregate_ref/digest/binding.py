"""The choices that both sides must share, and the spelling of keys and digests."""

import base64
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from wiregate_ref.refusal import Refusal

MIN_KEY_BYTES = 32
V1_FIELDS = ("action_id", "tool_name", "args")
V2_FIELDS = (*V1_FIELDS, "digest_kid", "expires_at", "execution_id", "session_id")


@dataclass(frozen=True)
class Binding:
    __pydantic_config__: ClassVar = {"extra": "forbid"}

    version: Literal[1, 2] = 1
    envelope: Literal["object", "array"] = "object"
    key_encoding: Literal["utf8", "hex", "base64"] = "utf8"
    digest_encoding: Literal["hex", "base64", "base64url"] = "hex"
    digest_prefix: str = ""
    members: tuple[str, ...] = ()
    args_digest: str = ""
    leading_member: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "members", tuple(self.members))
        names = self.signed_members
        if self.members and self.version != 1:
            raise ValueError("version 2 has its own members")
        if not set(V1_FIELDS) <= set(names) or len(set(names)) < len(names):
            raise ValueError("members must name action_id, tool_name and args, and none twice")
        if "signed_digest" in (*names, self.leading_member) or self.leading_member == "args":
            raise ValueError("signed_digest cannot be signed, and args cannot lead")
        if self.args_digest != "args" and self.args_digest in (*names, "version"):
            raise ValueError("args_digest would take the place of another member")

    @property
    def signed_members(self) -> tuple[str, ...]:
        return self.members or (V1_FIELDS if self.version == 1 else V2_FIELDS)

    def settings(self) -> dict[str, Any]:
        """As JSON or TOML, less what is empty."""
        return {n: list(v) if n == "members" else v for n, v in vars(self).items() if v}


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
    return binding.digest_prefix + _encoded(mac, binding)


def _encoded(mac: bytes, binding: Binding) -> str:
    if binding.digest_encoding == "base64":
        return base64.b64encode(mac).decode()
    if binding.digest_encoding == "base64url":
        return base64.urlsafe_b64encode(mac).decode().rstrip("=")
    return mac.hex()
