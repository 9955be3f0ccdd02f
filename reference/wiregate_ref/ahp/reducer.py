"""What an accepted action does to a channel's state. An unknown action does nothing."""

from wiregate_ref.ahp.protocol import Json

IDLE, ERROR, IN_PROGRESS = 1, 2, 8
_ARCHIVED = 64
_ENDINGS = {
    "chat/turnComplete": "complete",
    "chat/turnCancelled": "cancelled",
    "chat/error": "error",
}
_TEXT_KINDS = {"chat/delta": "markdown", "chat/reasoning": "reasoning"}


def _set_status(state: Json, activity: int) -> None:
    state["status"] = state.get("status", 0) & _ARCHIVED | activity


def _tool_call_status(action: Json) -> str | None:
    """The new status, if the action leaves a tool call with nothing to confirm."""
    kind = action["type"]
    if kind == "chat/toolCallConfirmed" or (
        kind == "chat/toolCallReady" and action.get("confirmed")
    ):
        return "running" if action.get("approved", True) else "cancelled"
    return "completed" if kind == "chat/toolCallComplete" else None


def _reduce_turn(state: Json, turn: Json, action: Json) -> None:
    kind = action["type"]
    if kind in ("chat/responsePart", "chat/error") and "part" in action:
        turn["responseParts"].append(dict(action["part"]))
    if kind in _TEXT_KINDS:
        for part in turn["responseParts"]:
            if (part.get("id"), part["kind"]) == (action["partId"], _TEXT_KINDS[kind]):
                part["content"] += action["content"]
    if status := _tool_call_status(action):
        for call in (part.get("toolCall", {}) for part in turn["responseParts"]):
            if call.get("toolCallId") == action["toolCallId"]:
                call["status"] = status
    if kind in _ENDINGS:
        del state["activeTurn"]
        state["turns"].append(turn | {"state": _ENDINGS[kind], "duration": action.get("duration")})
        _set_status(state, ERROR if kind == "chat/error" else IDLE)


def _reduce_session(state: Json, action: Json) -> None:
    match action["type"]:
        case "session/ready":
            state["lifecycle"] = "ready"
        case "session/titleChanged":
            state["title"] = action["title"]
        case "session/configChanged":
            config = state.setdefault("config", {})
            kept = {} if action.get("replace") else config.get("values", {})
            config["values"] = kept | action["config"]
        case "session/chatAdded":
            chats = {chat["resource"]: chat for chat in (*state["chats"], action["summary"])}
            state["chats"] = list(chats.values())
        case "session/chatRemoved":
            state["chats"] = [chat for chat in state["chats"] if chat["resource"] != action["chat"]]
            if state.get("defaultChat") == action["chat"]:
                del state["defaultChat"]
        case "session/defaultChatChanged":
            state.pop("defaultChat", None)
            if action.get("defaultChat") is not None:
                state["defaultChat"] = action["defaultChat"]


def reduce(state: Json, action: Json) -> None:
    """Changes `state` in place."""
    match action["type"]:
        case "root/agentsChanged":
            state["agents"] = action["agents"]
        case str(kind) if kind.startswith("session/"):
            _reduce_session(state, action)
        case "chat/turnStarted":
            state["activeTurn"] = {
                "id": action["turnId"],
                "startedAt": action["startedAt"],
                "message": action["message"],
                "responseParts": [],
            }
            _set_status(state, IN_PROGRESS)
        case "chat/turnsLoaded":
            known = {turn["id"] for turn in state["turns"]}
            state["turns"][:0] = [turn for turn in action["turns"] if turn["id"] not in known]
            state.pop("turnsNextCursor", None)
            if "turnsNextCursor" in action:
                state["turnsNextCursor"] = action["turnsNextCursor"]
        case "chat/inputCompleted":  # It names no turn.
            for part in state.get("activeTurn", {}).get("responseParts", ()):
                if part.get("request", {}).get("id") == action["requestId"]:
                    part["response"] = action["response"]
        case _ if (turn := state.get("activeTurn")) and turn["id"] == action.get("turnId"):
            _reduce_turn(state, turn, action)
