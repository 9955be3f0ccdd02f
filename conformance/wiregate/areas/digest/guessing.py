"""Finds how a digest was made, by trying the ways in which implementations differ."""

import base64
import hmac
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import Any

from wiregate.areas.canonical_json.diagnosis import MAX_DIAGNOSED_BYTES
from wiregate.areas.canonical_json.dialects import (
    RECIPES,
    RFC_8785,
    TRAITS,
    Dialect,
    read_as_spelled,
)
from wiregate.engine.link import Reply
from wiregate.engine.probe import Probe, unb64
from wiregate_ref.digest import Binding, envelope, write_digest
from wiregate_ref.refusal import Refusal

DIALECTS = tuple(dict.fromkeys((RFC_8785, *RECIPES, *TRAITS)))


@dataclass(frozen=True)
class Choice:
    """One step of making a digest: either settings of the binding, or a mistake to be mended."""

    settings: tuple[tuple[str, Any], ...] = ()
    mistake: str | None = None


@dataclass(frozen=True)
class Guess:
    dialect: Dialect
    signed: bytes
    by_the_spec: bytes  # The same value in canonical JSON.
    choices: tuple[Choice, ...]

    @property
    def binding(self) -> Binding:
        return Binding(**dict(setting for choice in self.choices for setting in choice.settings))

    @property
    def mistakes(self) -> list[str]:
        return [choice.mistake for choice in self.choices if choice.mistake]


def _setting(**settings: Any) -> Choice:
    return Choice(tuple(settings.items()))


def _values(action: dict[str, Any]) -> Iterator[tuple[Choice, Any]]:
    for version, shape in product((1, 2), ("object", "array")):
        choice = _setting(version=version, envelope=shape)
        with suppress(Refusal):
            yield choice, envelope(action, Binding(**dict(choice.settings)))
    yield Choice(mistake="only args is signed"), action.get("args")
    for left_out in (("signed_digest",), ("signed_digest", "digest_kid")):
        rest = {name: value for name, value in action.items() if name not in left_out}
        if len(rest) > 3:
            yield Choice(mistake=f"every member but {' and '.join(left_out)} is signed"), rest


def _keys(text: str) -> Iterator[tuple[Choice, bytes]]:
    yield _setting(key_encoding="utf8"), text.encode()
    with suppress(ValueError):
        yield _setting(key_encoding="hex"), base64.b16decode(text, casefold=True)
    try:
        yield _setting(key_encoding="base64"), base64.b64decode(text, validate=True)
    except ValueError:
        with suppress(ValueError):
            key = base64.b64decode(text + "=" * (-len(text) % 4), altchars=b"-_", validate=True)
            yield Choice(mistake="the key is read as base64url; hand it out as base64"), key
    for ending in ("\n", "\r\n"):
        yield Choice(mistake="the key still has its file's line ending"), (text + ending).encode()
    yield Choice(mistake="the key is encoded as UTF-16"), text.encode("utf-16-le")


def _spelling(mac: bytes, claimed: str) -> Choice | None:
    for encoding in ("hex", "base64", "base64url"):
        if write_digest(mac, Binding(digest_encoding=encoding)) == claimed:
            return _setting(digest_encoding=encoding)
    if mac.hex() in claimed.lower().replace("-", ""):
        return Choice(mistake="the digest must be bare lower-case hex")
    standard = claimed.replace("-", "+").replace("_", "/")
    if base64.b64encode(mac).decode().rstrip("=") in standard:
        return Choice(mistake="the digest must be bare base64 with padding, or base64url without")
    return None


def guesses(action: bytes, key: str, claimed: str) -> list[Guess]:
    """Every way that gives `claimed`. `action` must be an object that canonical JSON accepts."""
    found = []
    keys = list(_keys(key))
    for value_choice, value in _values(read_as_spelled(action)):
        by_the_spec = RFC_8785.write_value(value)
        for dialect in DIALECTS:
            signed = dialect.write_value(value)
            for key_choice, key_bytes in keys:
                if spelling := _spelling(hmac.digest(key_bytes, signed, "sha256"), claimed):
                    choices = (value_choice, key_choice, spelling)
                    found.append(Guess(dialect, signed, by_the_spec, choices))
        if found:
            break
    return found


def diagnose(probe: Probe, reply: Reply) -> str | None:
    """The likely cause of a wrong signature, or of a valid one refused."""
    if probe.ok is None:
        return None
    if reply.ok is None:
        return (
            "If every valid action is refused, check [binding.digest]: `wiregate explain` finds it."
        )
    action = unb64(probe.params["action_b64"])
    small = len(action) <= MAX_DIAGNOSED_BYTES
    for guess in guesses(action, probe.params["key"], reply.ok["digest"]) if small else ():
        if guess.dialect is not RFC_8785:
            return f"It signs the output of {guess.dialect.name}: {guess.dialect.why}."
        if guess.mistakes:
            return f"Looks like this: {'; '.join(guess.mistakes)}."
        stated = probe.params["binding"]
        differences = {k: v for k, v in vars(guess.binding).items() if stated.get(k) != v}
        settings = ", ".join(f"{name} = {value!r}" for name, value in differences.items())
        return f"It uses another binding; if that is agreed, set [binding.digest] {settings}."
    return None
