"""A product's own routes, field names and words. Code on both sides uses the default names."""

import json
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, Self
from urllib.parse import parse_qsl, urlencode

from pydantic import Field, model_validator

from wiregate_ref.refusal import Refusal
from wiregate_ref.wire.binding import (
    PATH,
    Name,
    Status,
    Table,
    WireBinding,
    check_known,
    check_names,
)
from wiregate_ref.wire.json_text import loads
from wiregate_ref.wire.vocabulary import Call, Vocabulary

JsonObject = dict[str, Any]

DEVICE_GRANT = "urn:ietf:params:oauth:grant-type:device_code"
FIELDS = (
    *("client_id", "device_name", "code_challenge", "code_challenge_method"),
    *("device_code", "user_code", "verification_uri", "verification_uri_complete"),
    *("expires_in", "interval", "grant_type", "code_verifier", "access_token", "token_type"),
    *("error", "owner", "device_id"),
    *("type", "id", "targets", "host", "session", "chat", "title", "state", "receipt", "text"),
    *("provider", "tool_call", "approved", "question", "answers", "mode", "danger_confirmed"),
    *("uri", "data", "action", "account_id", "messages", "accepted"),
)
WORDS = (
    *("authorization_pending", "slow_down", "access_denied", "expired_token", "invalid_grant"),
    *("invalid_request", "invalid_token"),
    *("catalog", "restore", "create", "send", "confirm", "answer", "auto-approve", "read"),
    *("result", "failure", "update", "unavailable"),
    *("hello", "history", "prompt", "reply", "cancel", "cancel-ack"),
)
_HOLD_WORDS = ("type", "error")

_FRAMES = WORDS[WORDS.index("catalog") :]
_IN_FRAMES = " ".join(f"{name}?" for name in FIELDS[FIELDS.index("id") :])

VOCABULARY = Vocabulary(
    calls={
        "start": Call(
            "POST /pair/start",
            "client_id? device_name? code_challenge code_challenge_method",
            "device_code user_code verification_uri verification_uri_complete? expires_in "
            "interval? error?",
            form=True,
            assumed={"code_challenge_method": "S256"},
        ),
        "claim": Call(
            "POST /pair/claim",
            "client_id? grant_type? device_code code_verifier",
            "access_token token_type? error?",
            form=True,
        ),
        "session": Call("GET /auth/session", "", "owner device_id error?"),
        "control": Call("GET /ws/control"),
        "room": Call("GET /ws"),
        "login": Call("POST /hooks/login", "owner", "account? token?", op="relay.login"),
        "review": Call(
            "POST /hooks/review", "user_code", "device_name user_code account", op="relay.review"
        ),
        "decide": Call("POST /hooks/decide", "user_code approve", op="relay.decide"),
        "revoke": Call("POST /hooks/revoke", "device_id", op="relay.revoke"),
        "send": Call("POST /hooks/send", "device_id text", op="relay.send"),
    },
    messages=dict.fromkeys(_FRAMES, f"{_IN_FRAMES} error?"),
    fields=FIELDS,
    words=WORDS,
    hold_words=_HOLD_WORDS,
    hold_messages=("targets",),
    ids=("device_code", "user_code"),
    durations=("expires_in", "interval"),
    secrets=("device_code", "code_verifier", "access_token"),
)

Route = Annotated[str, Field(pattern=f"^{PATH}$")]
CloseCode = Annotated[int, Field(ge=1000, le=4999)]


def json_object(text: str | bytes) -> JsonObject:
    """Empty if the text is anything else."""
    try:
        value = loads(text)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


class Routes(Table):
    start: Route = "/pair/start"
    claim: Route = "/pair/claim"
    session: Route = "/auth/session"
    control: Route = "/ws/control"
    room: Route = "/ws"


class CloseCodes(Table):
    """The codes with which a legacy room tells a client to stop reconnecting."""

    displaced: CloseCode = 4000
    protocol: CloseCode = 1002
    authentication: CloseCode = 1008
    oversize: CloseCode = 1009


class Binding(WireBinding):
    """`[binding.pairing]` in `wiregate.toml`."""

    vocabulary: ClassVar = VOCABULARY
    spelling: ClassVar = ("encoding", "routes", "fields", "words", "statuses")

    encoding: Literal["form", "json"] = Field("form", description="Of a start and of a claim.")
    client_id: Name = "mocha-client"
    grant_type: Name = DEVICE_GRANT
    start_extra: dict[str, str] = Field({}, description="More fields for a start, such as scope.")
    routes: Routes = Routes.model_construct()
    fields: dict[str, Name] = Field({}, description="From our name to the product's.")
    words: dict[str, Name] = Field({}, description="The same, for error codes and message types.")
    statuses: dict[str, Status] = Field(
        {}, description="The HTTP status of each error code that does not come with 400."
    )
    guess_limit: int = Field(5, ge=1, le=100, description="Wrong user codes that an owner may try.")
    close_codes: CloseCodes = CloseCodes.model_construct()

    @model_validator(mode="after")
    def _can_be_read_back(self) -> Self:
        for table, known in (("fields", FIELDS), ("words", WORDS), ("statuses", WORDS)):
            check_known(table, getattr(self, table), known)
        check_names("fields", self.fields, FIELDS)
        return self

    def field(self, name: str) -> str:
        return self.fields.get(name, name)

    def word(self, word: str) -> str:
        return self.words.get(word, word)

    def error_statuses(self) -> Mapping[str, int]:
        return self.statuses

    def assumed(self, call: str) -> Mapping[str, str]:
        ours = {"client_id": self.client_id, "grant_type": self.grant_type}
        spec = VOCABULARY.calls[call]
        return {k: v for k, v in ours.items() if k in spec.members("request")} | dict(spec.assumed)

    def shorthand(self, call: str) -> dict[str, Any]:
        route = {"route": getattr(self.routes, call)} if call in Routes.model_fields else {}
        return route | ({"body": self.encoding} if VOCABULARY.calls[call].form else {})

    def status(self, error: str) -> int:
        return self.statuses.get(error, 400)

    def to_wire(self, message: Mapping[str, Any]) -> JsonObject:
        def spell(name: str, value: Any) -> Any:
            if name == "targets":
                return [self.to_wire(target) for target in value]
            return self.words.get(value, value) if name in _HOLD_WORDS else value

        return {self.field(name): spell(name, value) for name, value in message.items()}

    def from_wire(self, message: object, nested: bool = False) -> JsonObject:
        """The members that the spec knows, under its names. A null counts as left out."""
        if not isinstance(message, dict):
            return {}
        present = ((name, message.get(self.field(name))) for name in FIELDS)
        ours = {name: value for name, value in present if value is not None}
        for name in ours.keys() & _HOLD_WORDS:
            ours[name] = self._our_words.get(ours[name]) if isinstance(ours[name], str) else None
        if isinstance(ours.get("targets"), list) and not nested:
            ours["targets"] = [self.from_wire(target, nested=True) for target in ours["targets"]]
        return ours

    @cached_property
    def _our_words(self) -> dict[str, str]:
        return {self.words.get(word, word): word for word in WORDS}

    def dumps(self, message: Mapping[str, Any]) -> str:
        return json.dumps(self.to_wire(message), separators=(",", ":"))

    def loads(self, text: str | bytes) -> JsonObject:
        return self.from_wire(json_object(text))

    def encode_request(self, message: Mapping[str, str]) -> tuple[dict[str, str], bytes]:
        """The headers and the body."""
        if self.encoding == "json":
            kind, text = "application/json", self.dumps(message)
        else:
            kind, text = "application/x-www-form-urlencoded", urlencode(self.to_wire(message))
        return {"content-type": kind, "accept": "application/json"}, text.encode()

    def decode_request(self, body: bytes) -> JsonObject:
        if self.encoding == "json":
            return self.loads(body)
        pairs = parse_qsl(body.decode(errors="replace"), keep_blank_values=True)
        if len(dict(pairs)) < len(pairs):
            raise Refusal("invalid_request", "a field is given twice")
        return self.from_wire(dict(pairs))
