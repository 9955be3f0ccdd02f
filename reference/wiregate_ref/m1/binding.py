"""What a product may spell or choose differently: `[binding.m1]`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, get_args
from urllib.parse import urlsplit

from wiregate_ref.loopback import is_loopback_host

Name = Literal[
    "ACTION_PROPOSED",
    "ACTION_APPROVED",
    "ACTION_DENIED",
    "action_id",
    "execution_id",
    "session_id",
    "tool_name",
    "args",
    "expires_at",
    "digest_kid",
    "signed_digest",
    "state",
    "succeeded",
    "failed",
    "exit_code",
    "stdout",
    "stderr",
    "reason",
    "active_kid",
    "keys",
    "ttl_seconds",
    "subject_token",
    "subject_token_type",
    "access_token",
    "refresh_token",
    "token_type",
    "expires_in",
]

TENANTS = ("6f1c2a9e-3b47-4d58-9a10-7c2e5b8d4f01", "b83d7e52-0c69-4a1f-8e34-d95a6c17f202")


@dataclass(frozen=True)
class Binding:
    __pydantic_config__: ClassVar = {"extra": "forbid"}

    names: dict[Name, str] = field(default_factory=dict)  # The spec's name, then the product's.
    exchange_body: Literal["form", "json"] = "form"
    client_id: str = "m1-copilot-client"
    tenant_claim: str = "tenant_id"
    issuer: str | None = None  # Where a server under --url expects the runner's identity provider.
    audience: str | None = None  # What a server demands in a Keycloak token's `aud`.
    tenants: tuple[str, str] = TENANTS  # Two that the server knows.
    sample_tool: str = "shell"  # A tool that the product has, and arguments that it accepts.
    sample_args: dict[str, Any] = field(default_factory=lambda: {"command": "ls"})

    def __post_init__(self) -> None:
        spellings = [self.wire(name) for name in get_args(Name)]
        if len(set(spellings)) < len(spellings) or not all(
            s and s.isprintable() for s in spellings
        ):
            raise ValueError("each of `names` needs a spelling of its own, on one line")
        if len(set(filter(None, self.tenants))) != 2:
            raise ValueError("tenants must be two different names")
        if self.issuer is not None:
            url = urlsplit(self.issuer)
            if not (url.scheme == "http" and url.port and is_loopback_host(url.hostname or "")):
                raise ValueError("issuer must be like http://127.0.0.1:8481/realms/wiregate")

    def wire(self, name: str) -> str:
        names: Mapping[Any, str] = self.names
        return names.get(name, name)

    def own(self, spelling: str) -> str:
        """The spec's name for a word on the wire; empty if that word was given up for another."""
        for name, renamed in self.names.items():
            if renamed == spelling:
                return name
        return "" if spelling in self.names else spelling

    def to_wire(self, message: Mapping[str, Any]) -> dict[str, Any]:
        return {
            self.wire(name): self.wire(value) if name == "state" else value
            for name, value in message.items()
        }

    def from_wire(self, message: Mapping[str, Any]) -> dict[str, Any]:
        fields = {self.own(name): value for name, value in message.items() if self.own(name)}
        if isinstance(fields.get("state"), str):
            fields["state"] = self.own(fields["state"])
        return fields
