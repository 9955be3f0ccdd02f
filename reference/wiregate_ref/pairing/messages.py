"""The messages of pairing, under their default names."""

from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from wiregate_ref.pairing.binding import Binding, JsonObject
from wiregate_ref.refusal import Refusal

M = TypeVar("M", bound=BaseModel)

DEFAULT_INTERVAL_SECONDS = 5
SLOW_DOWN_MS = 5_000
MAX_BODY_BYTES = 64 * 1024
MAX_FRAME_BYTES = 16 * 1024 * 1024


def _whole(number: object) -> object:
    """JSON has one kind of number, so 300.0 is 300."""
    return int(number) if isinstance(number, float) and number.is_integer() else number


Seconds = Annotated[int, BeforeValidator(_whole)]


class Message(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True, defer_build=True)


class Start(Message):
    """A device asks to be paired."""

    device_name: str = Field(min_length=1, max_length=200)
    code_challenge: str = Field(pattern=r"^[A-Za-z0-9_-]{43}$")
    code_challenge_method: Literal["S256"]


class Started(Message):
    """The relay's answer to a start."""

    device_code: str = Field(min_length=1, repr=False)
    user_code: str = Field(min_length=1)
    verification_uri: str
    verification_uri_complete: str | None = None
    expires_in: Seconds = Field(gt=0, description="Seconds.")
    interval: Seconds = Field(DEFAULT_INTERVAL_SECONDS, ge=0, description="Seconds between claims.")


class Claim(Message):
    """A device asks for its bearer. It repeats this until the pairing has ended."""

    grant_type: str
    device_code: str = Field(repr=False)
    code_verifier: str = Field(repr=False)


class Granted(Message):
    """The answer to the one claim that succeeds."""

    access_token: str = Field(pattern=r"^[A-Za-z0-9._~+/-]+=*$", repr=False)


class Session(Message):
    """Whose device the bearer stands for."""

    owner: str = Field(min_length=1)
    device_id: str | None = None


def parse(kind: type[M], message: JsonObject, reason: str) -> M:
    try:
        return kind.model_validate(message)
    except ValidationError as invalid:
        names = ", ".join(str(error["loc"][0]) for error in invalid.errors())
        raise Refusal(reason, f"missing or malformed: {names}") from None


MESSAGES = {
    "binding": Binding,
    "start": Start,
    "started": Started,
    "claim": Claim,
    "granted": Granted,
    "session": Session,
}
