"""Chats on a scripted agent host, salted with text that must never reach the relay."""

import secrets
from dataclasses import dataclass
from functools import reduce

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.scripted_host import ScriptedHost
from wiregate_ref.ahp.protocol import ROOT, Json

HIDDEN = "hidden-from-the-relay"
TURN = "turn-1"
UNSEEN_URI, QUOTED_URI = "agenthost-content:/under-meta", "file:///home/me/.netrc"
OTHER_SETTING = ("sandbox", "on")
MODES = ("default", "autoApprove")
ANSWERS = {"q": {"state": "submitted", "value": {"kind": "text", "value": "main"}}}
REQUESTS: dict[str, Json] = {
    "send": {"text": "Deploy it"},
    "confirm": {"tool_call": "call-1", "approved": True},
    "answer": {"question": "question-1", "answers": ANSWERS},
    "auto-approve": {"mode": MODES[1], "danger_confirmed": True},
}


def text(what: str) -> str:
    return f"{what}-{secrets.token_hex(6)}"


def hidden(what: str) -> str:
    return f"{HIDDEN}:{what}"


def meta(where: str) -> Json:
    return {"_meta": {"note": hidden(f"_meta-of-{where}")}}


ENCRYPTED = {
    "encryptedContent": hidden("an-encrypted-field"),
    "details": [[{"encrypted_content": [hidden("a-nested-encrypted-field")]}]],
    "deep": reduce(lambda inner, _: {"in": [inner]}, range(12), meta("a-deep-member")),
}


def _past_turn(name: str, said: str, *parts: Json) -> Json:
    thought = {"kind": "reasoning", "id": "r", "content": hidden("a-reasoning-part")}
    again = thought | {"id": "r2"}  # Two in a row, of which a careless loop skips one.
    turn = samples.finished_turn(name, thought, again, samples.markdown(said) | ENCRYPTED, *parts)
    turn["message"] |= meta("a-message")
    return turn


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
    sibling: str = ""  # Another chat of its session.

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
        thought = {"kind": "reasoning", "id": "r", "content": hidden("a-reasoning-part")}
        self.begin_turn(thought, running, _tool_call(tool_call, "pending-confirmation"), asked)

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
        retitled = {"type": "session/titleChanged", "title": self.title}
        self.host.emit(self.session, retitled | meta("a-session-action"))
        for action in (
            samples.turn_started(turn),
            samples.part_added(turn, thought),
            more,
            samples.delta(turn, hidden("a-delta-of-a-reasoning-part"), "r"),
            samples.part_added(turn, samples.markdown("") | meta("a-part") | ENCRYPTED),
            {"type": "chat/turnsLoaded", "turns": [_past_turn(text("turn"), "Earlier")]},
            samples.delta(turn, said) | meta("an-action"),
            samples.turn_ended(turn),
        ):
            self.host.emit(self.uri, action)
        return said


def add_chat(host: ScriptedHost, name: str = "") -> Chat:
    """Its ids have capitals, an escape and padding, which a careless URI library rewrites."""
    title, said, name = text("title"), text("said"), name or secrets.token_hex(4)
    chat = Chat(host, f"copilotcli:/Ab-{name}", f"ahp-chat://default/Y29w%2f{name}==", title, said)
    chat.reference, chat.sibling = f"agenthost-content:/{name}/change.diff", f"{chat.uri}2"
    host.resources[chat.reference] = text("content é")
    host.states[ROOT] |= meta("the-root")
    host.sessions[chat.session] = samples.summary(chat.session, title) | meta("a-summary")
    mode = {"type": "string", "title": "Approvals", "enum": [*MODES], "sessionMutable": True}
    sandbox = mode | {"title": "Sandbox", "enum": ["on", "off"]}
    schema = {"type": "object", "properties": {"autoApprove": mode, "sandbox": sandbox}}
    config = {"schema": schema, "values": dict([("autoApprove", MODES[0]), OTHER_SETTING])}
    session = samples.session_state(title, [chat.sibling, chat.uri]) | meta("a-session")
    host.states[chat.session] = session | {"defaultChat": chat.uri, "config": config}
    quote = samples.markdown(QUOTED_URI, "q") | {"_meta": {"uri": UNSEEN_URI}}
    turn = _past_turn("turn-0", said, {"kind": "contentRef", "uri": chat.reference}, quote)
    host.states[chat.uri] = samples.chat_summary(chat.uri) | {"turns": [turn]} | meta("a-chat")
    host.states[chat.sibling] = samples.chat_summary(chat.sibling) | {"turns": []}
    return chat
