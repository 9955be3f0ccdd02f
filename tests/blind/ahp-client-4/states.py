# ruff: noqa: C901
"""The reducers, and the projection of what may be shown."""

import base64
import json
from urllib.parse import quote, quote_plus

from common import on

ENDS = {"chat/turnComplete": "complete", "chat/turnCancelled": "cancelled", "chat/error": "error"}
TEXTS = {"chat/delta": "markdown", "chat/reasoning": "reasoning"}


def weigh(state, *, characters=False):
    text = json.dumps(state, ensure_ascii=False, separators=(",", ":"))
    return len(text) if characters else len(text.encode("utf-8", "backslashreplace"))


def reduce(state, action):
    """Change the state in place. False if the action does not apply."""
    kind, active = action.get("type"), state.get("activeTurn")
    if kind == "root/agentsChanged":
        state["agents"] = action["agents"]
    elif kind == "session/titleChanged":
        state["title"] = action["title"]
    elif kind == "session/chatAdded":
        chats = {chat["resource"]: chat for chat in state.get("chats", [])}
        chats[action["summary"]["resource"]] = action["summary"]
        state["chats"] = list(chats.values())
    elif kind == "session/chatRemoved":
        state["chats"] = [c for c in state.get("chats", []) if c["resource"] != action["chat"]]
        if state.get("defaultChat") == action["chat"]:
            del state["defaultChat"]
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
        if not older and on("older-turns-keep-cursor"):
            return False
        state["turns"] = older + state["turns"]
        state.pop("turnsNextCursor", None)
        if action.get("turnsNextCursor") is not None:
            state["turnsNextCursor"] = action["turnsNextCursor"]
    elif not active or active["id"] != action.get("turnId"):
        return False
    elif kind == "chat/responsePart":
        active["responseParts"].append(action["part"])
    elif kind in TEXTS:
        for part in active["responseParts"]:
            if part.get("id") == action["partId"] and part.get("kind") == TEXTS[kind]:
                part["content"] = part.get("content", "") + action["content"]
                return True
        return False
    elif kind in ENDS:
        if kind == "chat/error" and "part" in action:
            active["responseParts"].append(action["part"])
        state["turns"].append(state.pop("activeTurn") | {"state": ENDS[kind]})
    else:
        return False
    return True


def is_reasoning(value):
    return isinstance(value, dict) and value.get("kind") == "reasoning"


class Projection:
    def __init__(self):
        self.secrets = []

    def learn(self, token):
        if len(token) < 6:
            return
        raw = token.encode("utf-8", "replace")
        forms = {token, quote(raw, safe=""), quote(raw), quote_plus(raw), raw.hex()}
        for encode in (base64.b64encode, base64.urlsafe_b64encode):
            forms.add(encode(raw).decode().rstrip("="))
        forms.add(json.dumps(token)[1:-1])
        self.secrets = sorted(forms.union(self.secrets), key=len, reverse=True)

    def show(self, value, *, reasoning=False, meta=False):
        def walk(each):
            if isinstance(each, str):
                for secret in self.secrets:
                    each = each.replace(secret, "[redacted]")
                return each
            if isinstance(each, list):
                return [walk(item) for item in each if reasoning or not is_reasoning(item)]
            if isinstance(each, dict):
                return {
                    walk(name): walk(item)
                    for name, item in each.items()
                    if (meta or (name != "_meta" and "encrypted" not in name.lower()))
                    and (reasoning or not is_reasoning(item))
                }
            return each

        return walk(value)
