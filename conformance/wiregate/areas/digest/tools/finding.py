"""Finds the actions in what was captured: alone, in an envelope, in an event stream or in a HAR."""

import base64
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from wiregate.areas.canonical_json.dialects import RFC_8785, read_as_spelled
from wiregate_ref.canonical import canonicalize
from wiregate_ref.m1.event_stream import Parser

SIGNATURE = ("signed_digest", "digest_kid")
MAX_BESIDE = 8
_AS_SPELLED = replace(RFC_8785, order=list, number=str)


@dataclass(frozen=True)
class CapturedAction:
    action: bytes
    beside: dict[str, str] = field(default_factory=dict)  # The other texts in its envelope.


def _is_action(value: Any) -> bool:
    return isinstance(value, dict) and {"action_id", "tool_name"} <= value.keys()


def _in_value(value: Any, parent: dict[str, Any], whole: bytes) -> Iterator[CapturedAction]:
    if _is_action(value):
        canonicalize(whole)  # Reading it has hidden what a verifier must refuse.
        action = {name: parent[name] for name in SIGNATURE if name in parent} | value
        others = [(n, v) for n, v in parent.items() if isinstance(v, str) and n not in SIGNATURE]
        beside = {f"the envelope's {name}": text for name, text in others[:MAX_BESIDE]}
        yield CapturedAction(_AS_SPELLED.write_value(action), beside)
    elif isinstance(value, dict) and value.get("encoding") == "base64":  # A body in a HAR.
        body = b""
        with suppress(ValueError, TypeError):
            body = base64.b64decode(value.get("text", ""))
        yield from _in_text(body)
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _in_value(part, value if isinstance(value, dict) else parent, whole)
    elif isinstance(value, str) and "tool_name" in value:
        yield from _in_text(value.encode(errors="surrogatepass"))


def _in_text(text: bytes) -> Iterator[CapturedAction]:
    try:
        value = read_as_spelled(text)
    except ValueError:
        for event in Parser().feed(text + b"\n\n"):  # A pasted frame may lack its blank line.
            yield from _in_text(event.data.encode())
    else:
        yield from [CapturedAction(text)] if _is_action(value) else _in_value(value, {}, text)


def find_actions(capture: bytes) -> list[CapturedAction]:
    """With none in it, the capture itself, so that its refusal names the cause. Raises Refusal."""
    with suppress(RecursionError):
        if found := {each.action: each for each in _in_text(capture)}:
            signed = [each for each in found.values() if b'"signed_digest"' in each.action]
            return signed or list(found.values())
    return [CapturedAction(capture)]
