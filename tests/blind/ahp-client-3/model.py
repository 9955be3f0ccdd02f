"""Reducers, and the projection of what may be shown."""

import base64
import json
from urllib.parse import quote, quote_plus

from switch import on

ENDINGS = {
    "chat/turnComplete": "complete",
    "chat/turnCancelled": "cancelled",
    "chat/error": "error",
}


def compact(value):
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def weigh(value):
    return len(compact(value).encode(errors="backslashreplace"))


def reduce(state, action):
    """Change the state in place. True if the action took effect."""
    kind = action["type"]
    if kind == "root/agentsChanged":
        state["agents"] = action["agents"]
    elif kind == "session/titleChanged":
        state["title"] = action["title"]
    elif kind == "session/chatAdded":
        chats = {chat["resource"]: chat for chat in state["chats"]}
        state["chats"] = list((chats | {action["summary"]["resource"]: action["summary"]}).values())
    elif kind == "session/chatRemoved":
        state["chats"] = [chat for chat in state["chats"] if chat["resource"] != action["chat"]]
        if state.get("defaultChat") == action["chat"] or on("any-removal-clears-default"):
            state.pop("defaultChat", None)
    elif kind == "chat/turnStarted":
        state["activeTurn"] = {
            "id": action["turnId"],
            "startedAt": action["startedAt"],
            "message": action["message"],
            "responseParts": [],
        }
    elif kind == "chat/turnsLoaded":
        seen = {turn["id"] for turn in state["turns"]}
        older = [turn for turn in action["turns"] if turn["id"] not in seen]
        if on("known-page-keeps-cursor") and action["turns"] and not older:
            return False
        state["turns"] = older + state["turns"]
        state.pop("turnsNextCursor", None)
        if "turnsNextCursor" in action:
            state["turnsNextCursor"] = action["turnsNextCursor"]
    else:
        return reduce_turn(state, kind, action)
    return True


def reduce_turn(state, kind, action):
    turn = state.get("activeTurn")
    if not turn:
        return False
    unchecked = on("part-joins-any-turn") and kind == "chat/responsePart"
    if turn["id"] != action.get("turnId") and not unchecked:
        return False
    parts = turn["responseParts"]
    if kind == "chat/responsePart":
        parts.append(action["part"])
    elif kind in ("chat/delta", "chat/reasoning"):
        wanted = "markdown" if kind == "chat/delta" else "reasoning"
        for part in parts:
            if part.get("id") == action["partId"] and part["kind"] == wanted:
                part["content"] = part.get("content", "") + action["content"]
                return True
        return False
    elif kind in ENDINGS:
        if kind == "chat/error" and "part" in action:
            parts.append(action["part"])
        turn.update(state=ENDINGS[kind], duration=max(0, action.get("duration", 0)))
        state["turns"].append(state.pop("activeTurn"))
    else:
        return False
    return True


def is_reasoning(value):
    return isinstance(value, dict) and value.get("kind") == "reasoning"


class Projection:
    """Copies a value without reasoning, metadata, encrypted members or the token."""

    def __init__(self, token):
        raw = token.encode(errors="replace")
        forms = {token, quote(raw, safe=""), quote(raw), quote_plus(raw), raw.hex()}
        for encode in (base64.b64encode, base64.urlsafe_b64encode):
            forms.add(encode(raw).decode().rstrip("="))
        self.forms = sorted(filter(None, forms), key=len, reverse=True)

    def __call__(self, value, reasoning=False):
        if isinstance(value, str):
            for form in self.forms:
                value = value.replace(form, "[token]", 1 if on("token-replaced-once") else -1)
            return value
        if isinstance(value, list):
            return [self(each, reasoning) for each in value if reasoning or not is_reasoning(each)]
        if isinstance(value, dict):
            return {
                self(name): self(each, reasoning)
                for name, each in value.items()
                if name != "_meta" and "encrypted" not in name.lower() and not is_reasoning(each)
            }
        return value
