"""What an agent is waiting for its owner to decide, and the AHP actions that answer. No I/O."""

from contextlib import suppress

from wiregate_ref.ahp.connection import MALFORMED
from wiregate_ref.pairing.binding import JsonObject
from wiregate_ref.refusal import Refusal

_TURN_BORDERS = ("chat/turnStarted", "chat/turnComplete", "chat/turnCancelled", "chat/error")


class OpenDecisions:
    """The open confirmations and questions of one chat, from its snapshot and its actions.

    Making an answer closes one at once, so that a second cannot overtake the host's echo.
    """

    def __init__(self, chat_state: JsonObject, earlier: "OpenDecisions | None" = None) -> None:
        """What `earlier`, of the same chat, has answered stays closed, whatever the state says."""
        self._tool_calls: dict[str, str] = {}  # To their turn's id.
        self._questions: set[str] = set()
        with suppress(*MALFORMED):
            turn = chat_state["activeTurn"]
            for part in turn["responseParts"]:
                match part:
                    case {"toolCall": {"status": "pending-confirmation", "toolCallId": str(name)}}:
                        self._tool_calls[name] = turn["id"]
                    case {"request": {"id": str(name)}} if "response" not in part:
                        self._questions.add(name)
        if earlier:
            self._tool_calls = dict(self._tool_calls.items() & earlier._tool_calls.items())
            self._questions &= earlier._questions

    def follow(self, action: JsonObject) -> None:
        match action:
            case {"type": "chat/toolCallReady", "toolCallId": str(name), "turnId": str(turn)}:
                self._tool_calls[name] = turn
                if action.get("confirmed"):
                    del self._tool_calls[name]
            case {"type": "chat/toolCallConfirmed" | "chat/toolCallComplete"}:
                self._tool_calls.pop(str(action.get("toolCallId")), None)
            case {"type": "chat/inputRequested", "request": {"id": str(name)}}:
                self._questions.add(name)
            case {"type": "chat/inputCompleted", "requestId": str(name)}:
                self._questions.discard(name)
            case {"type": kind} if kind in _TURN_BORDERS:
                self._tool_calls.clear()
                self._questions.clear()

    def confirmation(self, tool_call: str, approved: bool) -> JsonObject:
        if tool_call not in self._tool_calls:
            raise Refusal("not-pending", "that tool call is not waiting for a confirmation")
        how = {"confirmed": "user-action"} if approved else {"reason": "denied"}
        return {
            "type": "chat/toolCallConfirmed",
            "turnId": self._tool_calls.pop(tool_call),
            "toolCallId": tool_call,
            "approved": approved,
            **how,
        }

    def answer(self, question: str, answers: JsonObject) -> JsonObject:
        if question not in self._questions:
            raise Refusal("not-pending", "that question is not open")
        self._questions.remove(question)
        answered = {"requestId": question, "response": "accept", "answers": answers}
        return {"type": "chat/inputCompleted", **answered}


def auto_approve(session_state: JsonObject, mode: str, danger_confirmed: object) -> JsonObject:
    if danger_confirmed is not True:
        raise Refusal("unconfirmed", "changing autoApprove needs its own confirmation")
    match session_state:
        case {"config": {"schema": {"properties": {"autoApprove": {"enum": [*modes]}}}}}:
            if mode in modes:
                return {"type": "session/configChanged", "config": {"autoApprove": mode}}
    raise Refusal("unknown-mode", "the session does not offer that mode")
