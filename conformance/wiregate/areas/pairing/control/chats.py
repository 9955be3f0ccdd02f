"""Chats on a scripted agent host, salted with text that must never reach the relay."""

import secrets
from dataclasses import dataclass

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.scripted_host import ScriptedHost
from wiregate_ref.ahp.protocol import ROOT, Json

HIDDEN = "hidden-from-the-relay"
TURN = "turn-1"
MODES = ("default", "autoApprove")
ANSWERS = {"q": {"state": "submitted", "value": {"kind": "text", "value": "main"}}}


def text(what: str) -> str:
    return f"{what}-{secrets.token_hex(6)}"


def hidden(what: str) -> str:
    return f"{HIDDEN}:{what}"


def meta(where: str) -> Json:
    return {"_meta": {"note": hidden(f"_meta-of-{where}")}}


def _tool_call(name: str, status: str) -> Json:
    call = {"toolCallId": name, "toolName": "shell", "displayName": "Run", "status": status}
    call |= {"invocationMessage": "Run the tests"}
    return {"kind": "toolCall", "toolCall": call | meta("a-tool-call")}


def _question(name: str) -> Json:
    return {"id": name, "questions": [{"id": "q", "kind": "text", "message": "Which branch?"}]}


@dataclass
class Chat:
    host: ScriptedHost
    session: str
    uri: str
    title: str = ""
    said: str = ""  # What its history holds for the owner to see.
    reference: str = ""  # Content that it refers to.

    @property
    def state(self) -> Json:
        return self.host.states[self.uri]

    def begin_turn(self, *parts: Json) -> None:
        """Before it is subscribed to, so that the snapshot holds the turn."""
        self.state["activeTurn"] = samples.active_turn(TURN, *parts)
        self.state["status"] = 24 if parts else 8

    def begin_asking(self, tool_call: str, question: str) -> None:
        asked = {"kind": "inputRequest", "request": _question(question)}
        running = _tool_call("already-running", "running")
        self.begin_turn(running, _tool_call(tool_call, "pending-confirmation"), asked)

    def ask_live(self, tool_call: str, question: str) -> None:
        if "activeTurn" not in self.state:
            self.host.emit(self.uri, samples.turn_started(TURN))
        call = {"turnId": self.state["activeTurn"]["id"], "toolCallId": tool_call}
        for action in (
            {"type": "chat/toolCallStart", **call, "toolName": "shell", "displayName": "Run"},
            {"type": "chat/toolCallReady", **call, "invocationMessage": "Run the tests"},
            {"type": "chat/inputRequested", "request": _question(question)},
        ):
            self.host.emit(self.uri, action | meta("an-action"))

    def stream(self) -> str:
        """A whole turn, with reasoning before the text that the owner is to see."""
        said, turn = text("streamed"), text("turn")
        thought = {"kind": "reasoning", "id": "r", "content": hidden("a-reasoning-part")}
        more = samples.delta(turn, hidden("a-reasoning-delta"), "r") | {"type": "chat/reasoning"}
        for action in (
            samples.turn_started(turn),
            samples.part_added(turn, thought),
            more,
            samples.part_added(turn, samples.markdown("") | meta("a-part")),
            samples.delta(turn, said) | meta("an-action"),
            samples.turn_ended(turn),
        ):
            self.host.emit(self.uri, action)
        return said


def add_chat(host: ScriptedHost) -> Chat:
    """Its ids have capitals, an escape and padding, which a careless URI library rewrites."""
    title, said, name = text("title"), text("said"), secrets.token_hex(4)
    chat = Chat(host, f"copilotcli:/Ab-{name}", f"ahp-chat://default/Y29w%2f{name}==", title, said)
    chat.reference = f"agenthost-content:/{name}/change.diff"
    host.resources[chat.reference] = text("content")
    host.states[ROOT] |= meta("the-root")
    host.sessions[chat.session] = samples.summary(chat.session, title) | meta("a-summary")
    mode = {"type": "string", "title": "Approvals", "enum": [*MODES], "sessionMutable": True}
    schema = {"type": "object", "properties": {"autoApprove": mode}}
    host.states[chat.session] = samples.session_state(title, [chat.uri]) | meta("a-session")
    host.states[chat.session]["config"] = {"schema": schema, "values": {"autoApprove": MODES[0]}}
    turn = samples.finished_turn(
        "turn-0",
        {"kind": "reasoning", "id": "r", "content": hidden("a-reasoning-part")},
        samples.markdown(said) | {"encryptedContent": hidden("an-encrypted-field")},
        {"kind": "contentRef", "uri": chat.reference},
    )
    turn["message"] |= meta("a-message")
    host.states[chat.uri] = samples.chat_summary(chat.uri) | {"turns": [turn]} | meta("a-chat")
    return chat
