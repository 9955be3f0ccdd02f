"""What may leave the client: no reasoning, no `_meta`, no encrypted field. No I/O."""

from collections.abc import Iterator
from typing import Any

from wiregate_ref.ahp.protocol import Json
from wiregate_ref.refusal import Refusal


def _is_reasoning(value: object) -> bool:
    return isinstance(value, dict) and value.get("kind") == "reasoning"


def _copy(value: Any) -> Any:
    if isinstance(value, list):
        return [_copy(item) for item in value if not _is_reasoning(item)]
    if isinstance(value, dict):
        return {
            name: _copy(member)
            for name, member in value.items()
            if name != "_meta" and "encrypted" not in name.lower() and not _is_reasoning(member)
        }
    return value


def project(value: Any) -> Any:
    """A copy of any JSON value without what is hidden, at any depth."""
    try:
        return _copy(value)
    except RecursionError:
        raise Refusal("malformed", "the host's state is nested too deeply") from None


def project_action(action: Json, state: Json) -> Json | None:
    """The action as a listener may see it, or None if it only carries reasoning."""
    parts = (state.get("activeTurn") or {}).get("responseParts", ())
    hidden_parts = [part["id"] for part in parts if _is_reasoning(part) and "id" in part]
    if (
        action["type"] == "chat/reasoning"
        or _is_reasoning(action.get("part"))
        or action.get("partId") in hidden_parts
    ):
        return None
    shown: Json = project(action)
    return shown


def references(value: Any) -> Iterator[str]:
    """The content that a projected state advertises: every `uri` member in it."""
    if isinstance(value, dict):
        if isinstance(value.get("uri"), str):
            yield value["uri"]
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from references(item)
