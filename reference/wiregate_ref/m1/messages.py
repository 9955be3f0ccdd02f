"""M1's wire messages, under the spec's names. A receiver ignores members that it does not know."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from wiregate_ref import canonical, digest
from wiregate_ref.m1.binding import Binding
from wiregate_ref.refusal import Refusal

Text = Annotated[str, Field(min_length=1)]
Token = Annotated[str, Field(pattern=r"^[A-Za-z0-9._~+/-]+=*$")]


class Message(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True, defer_build=True)


class ProposedAction(Message):
    """The data of an ACTION_PROPOSED event."""

    action_id: Text
    execution_id: Text = Field(description="Names the callback's route. Never `.` or `..`.")
    session_id: Text | None = Field(None, description="Required by digest v2.")
    tool_name: str
    args: dict[str, Any]
    expires_at: str = Field(json_schema_extra={"format": "date-time"})
    digest_kid: str
    signed_digest: str


class ApprovalDecision(Message):
    """The data of an ACTION_APPROVED or ACTION_DENIED event."""

    action_id: Text


class Callback(Message):
    """The body of POST /webhook/callbacks/{execution_id}."""

    action_id: Text | None = None
    state: Literal["succeeded", "failed", "rejected_no_approval"]
    exit_code: int | None = None
    stdout: str | None = None
    stderr: str | None = None
    reason: str | None = Field(None, description="Of a rejection: digest, expiry or approval.")


class Bootstrap(Message):
    """The reply to GET /config/companion-bootstrap. `active_kid` is one of `keys`."""

    active_kid: str
    keys: dict[str, str] = Field(repr=False)
    ttl_seconds: int = Field(ge=0)

    @model_validator(mode="after")
    def _lists_its_active_key(self) -> Self:
        if self.active_kid not in self.keys:
            raise ValueError("active_kid is not in keys")
        return self

    def key_bytes(self, binding: digest.Binding) -> dict[str, bytes]:
        return {kid: digest.read_key(text, binding) for kid, text in self.keys.items()}


class ExchangeRequest(Message):
    """The form of POST /auth/exchange: a subject token and its type, or a refresh token."""

    grant_type: str
    subject_token: str = Field("", repr=False)
    subject_token_type: str = ""
    refresh_token: str = Field("", repr=False)


class TokenReply(Message):
    """A granted request to /auth/exchange, or to the identity provider's token endpoint."""

    access_token: Token = Field(repr=False)
    refresh_token: Token | None = Field(
        None, repr=False, description="If absent, the old one stays in use."
    )
    token_type: str = "Bearer"
    expires_in: int = Field(300, gt=0)


MESSAGES: dict[str, type[Message]] = {
    "proposed-action": ProposedAction,
    "approval-decision": ApprovalDecision,
    "callback": Callback,
    "bootstrap": Bootstrap,
    "exchange-request": ExchangeRequest,
    "token-reply": TokenReply,
}

M = TypeVar("M", bound=Message)


def read_fields(data: bytes, binding: Binding) -> dict[str, Any]:
    """A JSON object, read as strictly as a signed one. Raises Refusal."""
    value = canonical.loads(data)
    if not isinstance(value, dict):
        raise Refusal("malformed", "it is not a JSON object")
    return binding.from_wire(value)


def validate(kind: type[M], fields: Mapping[str, Any]) -> M:
    try:
        return kind.model_validate(fields)
    except ValidationError as invalid:
        error = invalid.errors()[0]  # Its full text would quote the input.
        place = ".".join(map(str, error["loc"])) or kind.__name__
        raise Refusal("malformed", f"{place}: {error['msg']}") from None


def read(kind: type[M], data: bytes, binding: Binding) -> M:
    return validate(kind, read_fields(data, binding))
