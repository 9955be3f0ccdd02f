"""What a product may spell or choose differently: `[binding.m1]`."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self, get_args
from urllib.parse import urlsplit

from pydantic import Field, model_validator

from wiregate_ref.loopback import is_loopback_host
from wiregate_ref.m1 import protocol
from wiregate_ref.wire.binding import WireBinding, check_names
from wiregate_ref.wire.vocabulary import Call, Vocabulary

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
    "rejected_no_approval",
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

_EVENTS = (protocol.PROPOSED, protocol.APPROVED, protocol.DENIED)
_WORDS = (*_EVENTS, "succeeded", "failed", protocol.REJECTED)
_TOKENS = "access_token refresh_token? token_type? expires_in? issued_token_type? error?"
_ACTION = "session_id action_id execution_id"

VOCABULARY = Vocabulary(
    calls={
        "exchange": Call(
            f"POST {protocol.EXCHANGE}",
            "grant_type subject_token subject_token_type?",
            _TOKENS,
            form=True,
            assumed={
                "grant_type": protocol.TOKEN_EXCHANGE,
                "subject_token_type": protocol.ACCESS_TOKEN_TYPE,
            },
        ),
        "refresh": Call(
            f"POST {protocol.EXCHANGE}",
            "grant_type refresh_token",
            _TOKENS,
            form=True,
            assumed={"grant_type": "refresh_token"},
            like="exchange",
        ),
        "chat": Call(f"POST {protocol.CHAT}", "message?"),
        "bootstrap": Call(f"GET {protocol.BOOTSTRAP}", "", "active_kid keys ttl_seconds"),
        "stream": Call(f"GET {protocol.STREAM}{{session_id}}"),
        "callback": Call(
            f"POST {protocol.CALLBACKS}{{execution_id}}",
            "action_id state exit_code? stdout? stderr? reason?",
        ),
        "session": Call("POST /hooks/session", "", "session_id", op="m1-server.session"),
        "propose": Call("POST /hooks/propose", "session_id tool_name args", op="m1-server.propose"),
        "decide": Call("POST /hooks/decide", f"{_ACTION} approved", op="m1-server.decide"),
        "outcomes": Call("POST /hooks/outcomes", _ACTION, "outcomes", op="m1-server.outcomes"),
        "rotate": Call("POST /hooks/rotate", op="m1-server.rotate"),
    },
    messages={
        protocol.PROPOSED: "action_id execution_id session_id? tool_name args expires_at "
        "digest_kid signed_digest",
        protocol.APPROVED: "action_id",
        protocol.DENIED: "action_id",
    },
    fields=tuple(name for name in get_args(Name) if name not in _WORDS),
    words=_WORDS,
    hold_words=("state",),
    hold_messages=("outcomes",),
    ids=("action_id", "execution_id"),
    secrets=("subject_token", "access_token", "refresh_token", "keys"),
    moments=("expires_at",),
    durations=("expires_in", "ttl_seconds"),
    stand_ins={"execution_id": "action_id"},
)


class Binding(WireBinding):
    """`[binding.m1]` in `wiregate.toml`."""

    vocabulary: ClassVar = VOCABULARY
    spelling: ClassVar = ("names", "exchange_body")

    names: dict[Name, str] = Field({}, description="From our name or word to the product's.")
    exchange_body: Literal["form", "json"] = "form"
    client_id: str = "m1-copilot-client"
    tenant_claim: str = "tenant_id"
    issuer: str | None = Field(None, description="Where a server expects the runner's realm.")
    audience: str | None = Field(None, description="What a server demands in a token's `aud`.")
    tenants: tuple[str, str] = Field(TENANTS, description="Two that the server knows.")
    sample_tool: str = Field("shell", description="A tool that the product has.")
    sample_args: dict[str, Any] = Field({"command": "ls"}, description="Arguments that it takes.")

    @model_validator(mode="after")
    def _can_be_used(self) -> Self:
        check_names("names", self.names, VOCABULARY.fields)
        if len(set(filter(None, self.tenants))) != 2:
            raise ValueError("tenants must be two different names")
        if self.issuer is not None:
            url = urlsplit(self.issuer)
            if not (url.scheme == "http" and url.port and is_loopback_host(url.hostname or "")):
                raise ValueError("issuer must be like http://127.0.0.1:8481/realms/wiregate")
        return self

    def field(self, name: str) -> str:
        return self.wire(name)

    def word(self, word: str) -> str:
        return self.wire(word)

    def shorthand(self, call: str) -> dict[str, Any]:
        return {"body": self.exchange_body} if VOCABULARY.calls[call].form else {}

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
