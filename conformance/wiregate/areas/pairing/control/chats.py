"""Chats on a scripted agent host, salted with text that must never reach the relay."""

import secrets
from dataclasses import dataclass
from functools import reduce

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.chat import Chat
from wiregate.areas.ahp.scripted_host import HostCall, ScriptedHost
from wiregate_ref.ahp.protocol import Json

HIDDEN = "hidden-from-the-relay"
TURN = "turn-1"
UNSEEN_URI, QUOTED_URI = "agenthost-content:/unseen", "file:///home/me/.netrc"
NOT_WAITING = ("streaming", "running", "pending-result-confirmation", "completed")
MODES = ("default", "autoApprove")
ANSWERS = {"q": {"state": "submitted", "value": {"kind": "text", "value": "main"}}}
# The members that a request has unless a case says otherwise.
ACTIONS: dict[str, Json] = {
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
    return {"_meta": {"note": hidden(f"_meta-of-{where}"), "uri": UNSEEN_URI}}


def thought(name: str = "r") -> Json:
    cited = {"sources": [{"uri": UNSEEN_URI}]}
    return {"kind": "reasoning", "id": name, "content": hidden("a-reasoning-part")} | cited


CONCEALED = {
    "encryptedContent": hidden("an-encrypted-field"),
    "encrypted": {"uri": UNSEEN_URI, "text": hidden("an-encrypted-object")},
    "details": [[{"encrypted_content": [hidden("a-nested-encrypted-field")]}]],
    "steps": [thought("inner"), {"responseParts": [thought("deeper")]}],
    "deep": reduce(lambda inner, _: {"in": [inner]}, range(12), meta("a-deep-member")),
}


def salted(message: Json) -> Json:
    """Each snapshot, each result, and each action of the host's own has something to hide."""
    salt = meta("any-message") | {"encryptedState": hidden("an-encrypted-field")}
    match message:
        case {"params": {"action": dict(action)} as params}:
            own = {} if "origin" in params else salt
            return message | {"params": params | meta("an-envelope") | {"action": action | own}}
        case {"result": {"snapshot": dict(snapshot)}}:
            state = snapshot["state"] | salt
            return message | {"result": {"snapshot": snapshot | {"state": state}}}
        case {"result": {"data": _} as result}:
            return message | {"result": result | meta("a-result")}
    return message


def _past_turn(name: str, said: str, *parts: Json) -> Json:
    thoughts = thought(), thought("r2")  # Two in a row, of which a careless loop skips one.
    turn = samples.finished_turn(name, *thoughts, samples.markdown(said) | CONCEALED, *parts)
    turn["message"] |= meta("a-message")
    return turn


def _tool_call(name: str, status: str) -> Json:
    call = {"toolCallId": name, "toolName": "shell", "displayName": "Run", "status": status}
    call |= {"invocationMessage": "Run the tests"}
    return {"kind": "toolCall", "toolCall": call | meta("a-tool-call")}


def _question(name: str) -> Json:
    return {"id": name, "questions": [{"id": "q", "kind": "text", "message": "Which branch?"}]}


@dataclass
class SaltedChat(Chat):
    title: str = ""
    said: str = ""  # What its history holds for the owner to see.
    reference: str = ""  # Content that it refers to.
    sibling: str = ""  # Another chat of its session.

    def emit_rejected(self, *actions: Json) -> None:
        for reason in ("No", ""):
            self.emit(*actions, rejectionReason=reason)

    def begin_asking(self) -> None:
        """Before it is subscribed to, so that the snapshot holds the call and the question."""
        asked = {"kind": "inputRequest", "request": _question("question-1")}
        done = {"kind": "inputRequest", "request": _question("answered"), "response": "decline"}
        others = (_tool_call(status, status) for status in NOT_WAITING)
        parts = thought(), *others, done, _tool_call("call-1", "pending-confirmation"), asked
        self.state.update(activeTurn=samples.active_turn(TURN, *parts), status=24)

    def ask_live(
        self, tool_call: str = "call-1", question: str = "question-1", **envelope: str
    ) -> None:
        if not self.turn:
            self.emit(samples.turn_started(TURN))
        call = {"turnId": self.turn, "toolCallId": tool_call}
        self.emit({"type": "chat/toolCallStart", **call, "toolName": "shell", "displayName": "Run"})
        ready = {"type": "chat/toolCallReady", **call, "invocationMessage": "Run the tests"}
        self.emit(
            ready, {"type": "chat/inputRequested", "request": _question(question)}, **envelope
        )

    def stream(self) -> str:
        """A whole turn, with reasoning before the text that the owner is to see."""
        said, turn = text("streamed"), text("turn")
        more = samples.delta(turn, hidden("a-reasoning-delta"), "r") | {"type": "chat/reasoning"}
        self.emit(
            samples.titled(self.title),
            samples.turn_started(turn),
            samples.part_added(turn, thought()),
            samples.part_added(turn, thought("r2")),
            more,
            samples.delta(turn, hidden("a-delta-of-a-reasoning-part"), "r"),
            samples.part_added(turn, samples.markdown("") | meta("a-part") | CONCEALED),
            {"type": "chat/turnsLoaded", "turns": [_past_turn(text("turn"), "Earlier")]},
            samples.delta(turn, said),
            samples.turn_ended(turn),
        )
        return said


def add_chat(host: ScriptedHost, name: str = "") -> SaltedChat:
    """Its ids have capitals, an escape and padding, which a careless URI library rewrites."""
    name = name or secrets.token_hex(4)
    chat = SaltedChat(host, f"copilotcli:/Ab-{name}", f"ahp-chat://default/Y29w%2f{name}==")
    chat.title, chat.said = title, said = text("title"), text("said")
    chat.reference, chat.sibling = f"agenthost-content:/{name}/change.diff", f"{chat.uri}2"
    host.resources[chat.reference] = text("content é")
    host.sessions[chat.session] = samples.summary(chat.session, title) | meta("a-summary")
    mode = {"type": "string", "title": "Approvals", "enum": [*MODES], "sessionMutable": True}
    sandbox = mode | {"title": "Sandbox", "enum": ["on", "off"]}
    schema = {"type": "object", "properties": {"autoApprove": mode, "sandbox": sandbox}}
    config = {"schema": schema, "values": {"autoApprove": MODES[0], "sandbox": "on"}}
    session = samples.session_state(title, [chat.sibling, chat.uri])
    host.states[chat.session] = session | {"defaultChat": chat.uri, "config": config}
    quote = samples.markdown(QUOTED_URI, "q") | {"url": QUOTED_URI, "baseUri": QUOTED_URI}
    stale = _tool_call("long-ago", "pending-confirmation")
    left = {"kind": "inputRequest", "request": _question("long-ago")}
    reference = {"kind": "contentRef", "uri": chat.reference}
    turn = _past_turn("turn-0", said, reference, quote, stale, left)
    host.states[chat.uri] = samples.chat_summary(chat.uri) | {"turns": [turn]}
    host.states[chat.sibling] = samples.chat_summary(chat.sibling) | {"turns": []}
    return chat


def announce_chat(host: ScriptedHost, name: str = "") -> SaltedChat:
    chat = add_chat(host, name)
    host.announce(chat.session)
    return chat


def draft_of(creation: HostCall) -> SaltedChat:
    host = creation.client.host
    return SaltedChat(host, creation.channel, host.states[creation.channel]["defaultChat"])
