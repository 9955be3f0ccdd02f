"""Reducers, sizes and the public projection."""

import json
from datetime import datetime, timedelta

from switch import on

ENDINGS = {
    "chat/turnComplete": "complete",
    "chat/turnCancelled": "cancelled",
    "chat/error": "error",
}
TEXTS = {"chat/delta": "markdown", "chat/reasoning": "reasoning"}


def size(value):
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return len(text.encode(errors="backslashreplace"))


def is_reasoning(value):
    return isinstance(value, dict) and value.get("kind") == "reasoning"


def project(value, secrets, keep_reasoning=False):
    if isinstance(value, dict):
        return {
            name: project(member, secrets, keep_reasoning)
            for name, member in value.items()
            if name != "_meta" and "encrypted" not in name.lower() and not is_reasoning(member)
        }
    if isinstance(value, list):
        kept = (item for item in value if keep_reasoning or not is_reasoning(item))
        return [project(item, secrets, keep_reasoning) for item in kept]
    if isinstance(value, str):
        for secret in secrets:
            value = value.replace(secret, "[hidden]")
    return value


def later(started, duration):
    try:
        moment = datetime.fromisoformat(started) + timedelta(milliseconds=max(0, duration))
    except (TypeError, ValueError, OverflowError):
        return started
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def reduce(state, action):
    """Change the state in place. False if the action does not apply."""
    kind = action["type"]
    if kind == "root/agentsChanged":
        state["agents"] = action["agents"]
    elif kind == "session/titleChanged":
        state["title"] = action["title"]
    elif kind == "session/ready":
        state["lifecycle"] = "ready"
    elif kind == "session/chatAdded":
        chats = {chat["resource"]: chat for chat in [*state["chats"], action["summary"]]}
        state["chats"] = list(chats.values())
    elif kind == "session/chatRemoved":
        state["chats"] = [chat for chat in state["chats"] if chat["resource"] != action["chat"]]
        if state.get("defaultChat") == action["chat"]:
            del state["defaultChat"]
    elif kind == "chat/turnStarted":
        state["activeTurn"] = {
            "id": action["turnId"],
            "startedAt": action["startedAt"],
            "message": action["message"],
            "responseParts": [],
        }
        state["modifiedAt"] = action["startedAt"]
        state["status"] = state.get("status", 0) & ~63 | 8
    elif kind == "chat/turnsLoaded":
        seen = {turn["id"] for turn in state["turns"]}
        state["turns"][:0] = [turn for turn in action["turns"] if turn["id"] not in seen]
        state.pop("turnsNextCursor", None)
        if action.get("turnsNextCursor") is not None:
            state["turnsNextCursor"] = action["turnsNextCursor"]
    else:
        return reduce_turn(state, kind, action)
    return True


def reduce_turn(state, kind, action):
    turn = state.get("activeTurn")
    any_turn = kind == "chat/error" and on("error-ends-any-turn")
    if not turn or (turn["id"] != action.get("turnId") and not any_turn):
        return False
    parts = turn["responseParts"]
    if kind == "chat/responsePart":
        parts.append(action["part"])
    elif kind in TEXTS:
        for part in parts:
            if part.get("id") == action["partId"] and part.get("kind") == TEXTS[kind]:
                part["content"] = part.get("content", "") + action["content"]
                return True
        return False
    elif kind in ENDINGS:
        if kind == "chat/error" and "part" in action:
            parts.append(action["part"])
        duration = max(0, action.get("duration", 0))
        state["turns"].append({**turn, "state": ENDINGS[kind], "duration": duration})
        del state["activeTurn"]
        state["modifiedAt"] = later(turn.get("startedAt", state.get("modifiedAt")), duration)
        state["status"] = state.get("status", 0) & ~31 | (2 if kind == "chat/error" else 1)
    else:
        return False
    return True
