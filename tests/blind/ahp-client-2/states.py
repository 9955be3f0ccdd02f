"""Reducers, and the projection of what may be shown."""

import json
from datetime import UTC, datetime

from basics import on

ENDINGS = {
    "chat/turnComplete": "complete",
    "chat/turnCancelled": "cancelled",
    "chat/error": "error",
}


def weigh(value):
    text = json.dumps(value, separators=(",", ":"), ensure_ascii=False)
    return len(text.encode("utf-8", "backslashreplace"))


def iso(ms):
    moment = datetime.fromtimestamp(ms / 1000, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def epoch_ms(text, otherwise):
    try:
        return round(datetime.fromisoformat(text).timestamp() * 1000)
    except (TypeError, ValueError):
        return otherwise


def reasoning(value):
    return isinstance(value, dict) and value.get("kind") == "reasoning"


def project(value, secrets, keep_reasoning=False):
    if isinstance(value, str):
        for secret in secrets:
            value = value.replace(secret, "[hidden]")
        return value
    if isinstance(value, list):
        shown = (each for each in value if keep_reasoning or not reasoning(each))
        return [project(each, secrets, keep_reasoning) for each in shown]
    if isinstance(value, dict):
        return {
            name: project(each, secrets, keep_reasoning)
            for name, each in value.items()
            if name != "_meta" and "encrypted" not in name.lower() and not reasoning(each)
        }
    return value


def reduce(state, action):
    """Change the state in place. False if the action is unknown or does not apply."""
    kind = action.get("type")
    if kind == "root/agentsChanged":
        state["agents"] = action["agents"]
    elif kind == "session/titleChanged":
        state["title"] = action["title"]
    elif kind == "session/ready":
        state["lifecycle"] = "ready"
    elif kind == "session/chatAdded":
        chats = {chat["resource"]: chat for chat in state["chats"]}
        state["chats"] = list((chats | {action["summary"]["resource"]: action["summary"]}).values())
    elif kind == "session/chatRemoved":
        state["chats"] = [chat for chat in state["chats"] if chat["resource"] != action["chat"]]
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
        state["turns"][:0] = {t["id"]: t for t in action["turns"] if t["id"] not in seen}.values()
        state.pop("turnsNextCursor", None)
        if action.get("turnsNextCursor") is not None:
            state["turnsNextCursor"] = action["turnsNextCursor"]
    else:
        return reduce_turn(state, kind, action)
    return True


def reduce_turn(state, kind, action):
    turn = state.get("activeTurn")
    unchecked = on("error-ends-any-turn") and kind == "chat/error"
    if not turn or (turn["id"] != action.get("turnId") and not unchecked):
        return False
    if kind == "chat/responsePart":
        turn["responseParts"].append(dict(action["part"]))
    elif kind in ("chat/delta", "chat/reasoning"):
        wanted = "markdown" if kind == "chat/delta" else "reasoning"
        parts = [part for part in turn["responseParts"] if part.get("kind") == wanted]
        if not on("delta-to-last-part"):
            parts = [part for part in parts if part.get("id") == action["partId"]]
        if not parts:
            return False
        parts[-1]["content"] = parts[-1].get("content", "") + action["content"]
    elif kind in ENDINGS:
        if kind == "chat/error" and "part" in action:
            turn["responseParts"].append(action["part"])
        duration = max(0, action.get("duration", 0))
        state["turns"].append(turn | {"state": ENDINGS[kind], "duration": duration})
        del state["activeTurn"]
        if (started := epoch_ms(turn.get("startedAt"), None)) is not None:
            state["modifiedAt"] = iso(started + duration)
        state["status"] = state.get("status", 0) & ~31 | (2 if kind == "chat/error" else 1)
    else:
        return False
    return True
