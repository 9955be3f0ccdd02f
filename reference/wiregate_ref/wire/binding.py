"""How a product's wire differs from the spec's. `[binding.m1]` and `[binding.pairing]` share it."""

import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, JsonValue, model_validator

from wiregate_ref.wire.vocabulary import PARAMETER, Vocabulary, names

Name = Annotated[str, Field(min_length=1)]
Pointer = Annotated[str, Field(pattern=r"^/")]
Status = Annotated[int, Field(ge=200, le=499)]
PATH = r"/[A-Za-z0-9._~/-]*"
ANY_SEGMENT = "_"

_PLACE = re.compile(r"/.+|bearer|(header|query|cookie):[\w.\[\]-]+", re.A)
_ROUTE = r"^((GET|POST|PUT|PATCH|DELETE) )?/([A-Za-z0-9._~/:-]|\{\w+\})*$"


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class Place(Table):
    """Where one member travels, and in what shape. A string or `false` is short for `at`."""

    at: str | Literal[False] | None = Field(
        None,
        description="A JSON Pointer, header:NAME, query:NAME, cookie:NAME, bearer, or false if the "
        "wire does not have it. By default, where it would be anyway.",
    )
    words: dict[str, str | int | bool] = Field({}, description="From our value to the product's.")
    text: str | None = Field(
        None, description="A text around it: {} is the value, and {name} one of its members."
    )
    key: Name | None = Field(None, description="For a map that travels as a list of objects.")
    value: Name | None = None
    time: Literal["seconds", "ms", "unix-seconds", "unix-ms", "rfc3339"] | None = None
    default: JsonValue = Field(None, description="What holds if the wire does not say.")

    @model_validator(mode="after")
    def _is_one_shape(self) -> Self:
        if isinstance(self.at, str) and not _PLACE.fullmatch(self.at):
            raise ValueError(
                f"'{self.at}' is no place; write \"/{self.at.replace('.', '/')}\" for a member of "
                "the body, or header:NAME, query:NAME, cookie:NAME, bearer or false"
            )
        if (self.key is None) != (self.value is None):
            raise ValueError("key and value go together")
        if sum(map(bool, (self.words, self.text, self.key, self.time, self.at is False))) > 1:
            raise ValueError("give only one of words, text, key, time and at = false")
        if self.text and not re.search(r"\{\w*\}", self.text):
            raise ValueError("text needs {} or {name}, where the value goes")
        if len(set(map(repr, self.words.values()))) < len(self.words):
            raise ValueError("words uses one value for two things")
        return self


def _short_place(value: object) -> object:
    return value if isinstance(value, dict | Place) else {"at": value}


Places = dict[
    str,
    Annotated[
        Place, BeforeValidator(_short_place, json_schema_input_type=Place | str | Literal[False])
    ],
]


class CallBinding(Table):
    route: str | None = Field(None, pattern=_ROUTE, description="Such as POST /pairs/{user_code}.")
    body: Literal["form", "json"] | None = Field(None, description="Of the request.")
    request: Places = {}
    reply: Places = {}
    adds: dict[Pointer, JsonValue] = Field({}, description="Constants in the request.")
    reply_adds: dict[Pointer, JsonValue] = Field({}, description="The same, in a good reply.")
    statuses: dict[Status, Status] = Field({}, description="From our status to the product's.")

    @model_validator(mode="after")
    def _keeps_refusals_apart(self) -> Self:
        if any(ours // 100 != theirs // 100 for ours, theirs in self.statuses.items()):
            raise ValueError("a status maps only to another of its hundred")
        return self


class Envelope(Table):
    """What each event or frame is wrapped in."""

    type: Pointer | None = Field(None, description="Where its type is.")
    data: Pointer | None = Field(None, description="Where its members are.")
    outside: dict[str, Pointer] = Field({}, description="The members that are not under `data`.")
    adds: dict[Pointer, JsonValue] = Field({}, description="Constants.")
    named: bool = Field(False, description="An event has its type in the `event` field as well.")


class WireBinding(Table):
    vocabulary: ClassVar[Vocabulary]
    spelling: ClassVar[tuple[str, ...]]  # Its own keys that are about the wire.

    prefix: str = Field("", pattern=f"^({PATH}[^/])?$", description="Before every route.")
    calls: dict[str, CallBinding] = {}
    messages: dict[str, Places] = Field({}, description="For each type of event or frame.")
    envelope: Envelope = Envelope.model_construct()
    replies_in: Pointer | None = Field(None, description="Where good replies have their members.")
    answers: dict[Annotated[str, Field(pattern=_ROUTE)], JsonValue] = Field(
        {}, description="What a client gets from routes that the spec does not have."
    )
    code: Name | None = Field(None, description="A Python file with to_wire and from_wire.")

    def field(self, name: str) -> str:
        """The product's spelling of a member."""
        raise NotImplementedError

    def word(self, word: str) -> str:
        """The product's spelling of a type, a state or an error code."""
        raise NotImplementedError

    def error_statuses(self) -> Mapping[str, int]:
        return {}

    def assumed(self, call: str) -> Mapping[str, str]:
        return self.vocabulary.calls[call].assumed

    def shorthand(self, call: str) -> dict[str, Any]:
        """The `route` and `body` that the keys outside `calls` give it."""
        return {}

    def call(self, name: str) -> CallBinding:
        """With `route`, from its method on, and `body` filled in."""
        spec = self.vocabulary.calls[name]
        method, _, path = spec.route.partition(" ")
        merged: dict[str, Any] = {"route": path, "body": "form" if spec.form else "json"}
        merged |= self.shorthand(name)
        for each, keys in ((spec.like, "route body reply reply_adds statuses"), (name, "")):
            if stated := self.calls.get(each):
                inherited = stated.model_fields_set.intersection(keys.split() or dict(stated))
                merged |= {key: getattr(stated, key) for key in inherited}
        stated_method, _, path = merged["route"].rpartition(" ")
        merged["route"] = f"{stated_method or method} {self.prefix}{path}"
        return CallBinding.model_construct(**merged)

    @property
    def routed_ops(self) -> frozenset[str]:
        return frozenset(filter(None, (self.vocabulary.calls[name].op for name in self.calls)))

    def carries(self, name: str, member: str) -> bool:
        """Whether any value of this member of a call or message gets across as it is."""
        place = self.messages.get(name, {}).get(member)
        if name in self.vocabulary.calls:
            spec, call = self.vocabulary.calls[name], self.call(name)
            place = call.request.get(member) or call.reply.get(member)
            if spec.op and place is None and member in spec.members("request"):
                return f"{{{member}}}" in str(call.route)
        return place is None or not (place.at is False or PARAMETER.search(place.text or ""))

    @property
    def settings(self) -> dict[str, Any]:
        """Without the keys that only the runner acts on."""
        return self.model_dump(mode="json", exclude=set(RESHAPING))

    @cached_property
    def is_own_wire(self) -> bool:
        return not self.model_fields_set.isdisjoint({*RESHAPING, *self.spelling})

    @cached_property
    def as_the_spec(self) -> Self:
        """The same settings, on the spec's own wire."""
        return self.model_validate(
            {k: v for k, v in self.settings.items() if k not in self.spelling}
        )

    @model_validator(mode="after")
    def _says_only_what_has_an_effect(self) -> Self:
        spec = self.vocabulary
        check_known("calls", self.calls, spec.calls)
        check_known("messages", self.messages, spec.messages)
        check_known("envelope.outside", self.envelope.outside, spec.fields)
        earlier = {m for call in spec.calls.values() if call.op for m in names(call.request)}
        anywhere = {*spec.ids, *spec.fields}
        if self.envelope.named and not self.envelope.type:
            raise ValueError("envelope.named needs `type`: without it, events are named anyway")
        for kind, places in self.messages.items():
            check_known(
                f"messages.{kind}", places, {*spec.ids, *earlier}, names(spec.messages[kind])
            )
            if any(isinstance(p.at, str) and p.at[0] != "/" for p in places.values()):
                raise ValueError(f"messages.{kind}: an event or a frame has only JSON Pointers")
        for name, stated in self.calls.items():
            call = spec.calls[name]
            if call.op and not stated.route:
                raise ValueError(f"calls.{name} needs a route")
            check_known(f"calls.{name}.request", stated.request, anywhere, call.members("request"))
            check_known(f"calls.{name}.reply", stated.reply, earlier, call.members("reply"))
            if stated.body and str(self.call(name).route).startswith("GET"):
                raise ValueError(f"calls.{name}.body: a GET has no body")
            in_route = set(PARAMETER.findall(stated.route or "")) - {ANY_SEGMENT}
            check_known(f"calls.{name}.route", in_route, anywhere, call.members("request"))
            for member in set(PARAMETER.findall(call.route)) - in_route - set(stated.request):
                if stated.route:
                    raise ValueError(f"calls.{name}.route needs {{{member}}}, or a place for it")
        for table, spell, known in (
            ("member", self.field, spec.fields),
            ("word", self.word, spec.words),
        ):
            check_distinct(f"the binding uses the {table}", map(spell, known))
        routes = (name for name, call in spec.calls.items() if not (call.op or call.like))
        check_distinct("the binding uses", (str(self.call(name).route) for name in routes))
        return self


RESHAPING = tuple(WireBinding.model_fields)


def check_known(
    table: str, stated: Iterable[str], known: Iterable[str], own: Iterable[str] = ()
) -> None:
    if unknown := set(stated) - {*known, *own}:
        choices = ", ".join(own) or ", ".join(sorted(known))
        raise ValueError(f"{table} has no '{min(unknown)}'; it has {choices}")


def check_distinct(who: str, spellings: Iterable[str]) -> None:
    spelled = list(spellings)
    if twice := {each for each in spelled if spelled.count(each) > 1}:
        first = min(twice).rpartition(" ")[2]
        raise ValueError(f"{who} '{first}' for two things; each needs a spelling of its own")


def check_names(table: str, renamed: Mapping[Any, str], members: Iterable[str]) -> None:
    """A path given as a name would be sent as one member with a dot in it."""
    for ours, theirs in renamed.items():
        if not (theirs and theirs.isprintable()):
            raise ValueError(f"{table}.{ours} needs a spelling, on one line")
        if ours in members and re.search(r"[./]", theirs):
            pointer = "/" + theirs.strip("/").replace(".", "/")
            raise ValueError(
                f"{table}.{ours} is a name, not a path; to nest it, write "
                f'{ours} = "{pointer}" under its call or message'
            )
