"""The monitors of relay control: what a host is told, and what the relay is."""

import json
import re
from collections import Counter
from typing import Any

from wiregate.areas.ahp.monitors import subscribed_by
from wiregate.areas.pairing.control.chats import HIDDEN
from wiregate.areas.pairing.routes import CONTROL, NAMES, SESSION
from wiregate.engine.errors import Violation
from wiregate.live.monitors import Monitor
from wiregate.live.trace import Entry

NO_LEAKS = "control.no-leaks"
Deed = tuple[str, str]  # The request that calls for it, and its particulars.

_RULES = {
    "restore": "control.no-hydration",
    "create": "control.selected-only",
    "send": "control.no-setup-turn",
    "confirm": "control.owner-confirms",
    "answer": "control.owner-confirms",
    "auto-approve": "control.auto-approve",
}
_UNCHANGED = (("sandbox", "on"), ("sandbox", "off"))  # A client may repeat what the host has set.
_HIDDEN = re.compile(f"{HIDDEN}:([\\w-]+)")


def _deed(kind: str, *particulars: Any) -> Deed:
    return kind, json.dumps(particulars, sort_keys=True)


def _asked_for(request: dict[str, Any]) -> Deed | None:
    kind, chat = request.get("type"), request.get("chat")
    match request:
        case {"type": "restore" | "create"}:
            return _deed(str(kind))
        case {"type": "send"}:
            return _deed("send", chat, request.get("text"))
        case {"type": "confirm", "approved": bool(approved)}:
            return _deed("confirm", chat, request.get("tool_call"), approved)
        case {"type": "answer"}:
            return _deed("answer", chat, request.get("question"), request.get("answers"))
        case {"type": "auto-approve", "danger_confirmed": True, "mode": mode}:
            return _deed("auto-approve", request.get("session"), {"autoApprove": mode})
    return None


def _done_by(call: dict[str, Any]) -> Deed | None:
    if subscribed_by(call):
        return _deed("restore")
    match call:
        case {"method": "createSession"}:
            return _deed("create")
        case {"params": {"channel": channel, "action": dict(action)}}:
            match action:
                case {"type": "chat/turnStarted", "message": {"text": text}}:
                    return _deed("send", channel, text)
                case {"type": "chat/toolCallConfirmed"}:
                    return _deed("confirm", channel, *map(action.get, ("toolCallId", "approved")))
                case {"type": "chat/inputCompleted"}:
                    return _deed("answer", channel, *map(action.get, ("requestId", "answers")))
                case {"type": "session/configChanged", "config": dict(config)}:
                    changed = {k: v for k, v in config.items() if (k, v) not in _UNCHANGED}
                    return _deed("auto-approve", channel, changed)
    return None


class OnlyAsTheOwnerAsked(Monitor):
    """Whatever a host is told to do, the owner asked for: in that chat, in those words, once."""

    rules = (*dict.fromkeys(_RULES.values()), "control.no-replay", "control.owner-only")

    def __init__(self) -> None:
        self._owners: dict[str, object] = {}  # By bearer.
        self._open: Counter[Deed] = Counter()
        self._by_strangers: set[Deed] = set()
        self._done: set[Deed] = set()

    def see(self, entry: Entry) -> None:
        if entry.on and entry.path == SESSION and "owner" in entry.members:
            self._owners[entry.on.bearer] = entry.members["owner"]
        elif entry.kind == "op" and entry.name == "open":  # A restart.
            self._open.clear()
        elif entry.kind == "message" and entry.on and entry.path == CONTROL:
            if not entry.by_subject and (deed := _asked_for(request := entry.members)):
                if request.get("owner") == self._owners.get(entry.on.bearer):
                    self._open.update([deed, *[_deed("restore")] * (deed[0] == "create")])
                else:
                    self._by_strangers.add(deed)
        elif entry.kind == "message" and entry.by_subject and (deed := _done_by(entry.members)):
            self._judge(deed)

    def _judge(self, deed: Deed) -> None:
        kind, particulars = deed
        if self._open[deed]:
            self._open[deed] -= kind != "restore"
            self._done.update([deed] * (kind != "restore"))
        elif deed in self._by_strangers:
            raise Violation(f"a stranger's {kind} reached a host", "control.owner-only")
        elif deed in self._done:
            raise Violation(f"one {kind} reached a host twice", "control.no-replay")
        else:
            unasked = f"a host got a {kind} that the owner did not ask for: {particulars}"
            raise Violation(unasked, _RULES[kind])


class Leaks(Monitor):
    rules = (NO_LEAKS,)

    def see(self, entry: Entry) -> None:
        if entry.by_subject and entry.path in NAMES and (leak := _HIDDEN.search(entry.text)):
            raise Violation(f"{leak[1].replace('-', ' ')} reached the relay", NO_LEAKS)
