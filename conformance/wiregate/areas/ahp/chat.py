"""One chat on a scripted host, and the part of its state that a client is held to."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.monitors import member
from wiregate.areas.ahp.scripted_host import HostCall, ScriptedHost
from wiregate.engine.errors import Violation
from wiregate_ref.ahp.connection import MALFORMED
from wiregate_ref.ahp.protocol import Json


@dataclass
class Chat:
    host: ScriptedHost
    session: str
    uri: str

    @property
    def state(self) -> Json:
        """The host's own."""
        return self.host.states[self.uri]

    @property
    def parent(self) -> Json:
        return {"host": self.host.id, "session": self.session}

    @property
    def target(self) -> Json:
        return self.parent | {"chat": self.uri}

    def emit(self, *actions: Json, **envelope: Any) -> None:
        """Each on the chat's channel, or on its session's."""
        for action in actions:
            channel = self.session if action["type"].startswith("session/") else self.uri
            self.host.emit(channel, action, **envelope)

    @property
    def turn(self) -> str:
        """The id of the active turn, or nothing."""
        return str(self.state.get("activeTurn", {}).get("id", ""))

    def run_turn(self, text: str = "") -> None:
        """Have the turn t1 running from the first snapshot on."""
        self.state["activeTurn"] = samples.active_turn("t1", samples.markdown(text))

    def end_turn(self) -> None:
        if self.turn:
            self.emit(samples.turn_ended(self.turn))


@contextmanager
def ahead_of_the_snapshot(subscribe: HostCall) -> Iterator[None]:
    """What the host emits in here is newer than its answer to that call, and is sent before it."""
    snapshot = deepcopy(subscribe.client.host.snapshot(subscribe.channel))
    subscribe.client.subscribed.add(subscribe.channel)
    yield
    subscribe.reply({"snapshot": snapshot})


def _answer(turn: Json) -> str:
    return "".join(part["content"] for part in turn["responseParts"] if part["kind"] == "markdown")


def outline(state: Json, answers: bool = False) -> Json:
    """The part of a chat's state on which every correct reducer agrees."""
    try:
        active = state.get("activeTurn") or {"id": None, "responseParts": []}
        turns = [(turn["id"], _answer(turn)) if answers else turn["id"] for turn in state["turns"]]
        return {"turns": turns, "active": active["id"], "text": _answer(active)}
    except MALFORMED:
        raise Violation("the state that the client exposes is not a chat's") from None


def details(state: Json) -> Json:
    """Further members, by name. An adapter may leave any of them out."""
    found = {"cursor of the older turns": state.get("turnsNextCursor")}
    for turn in state["turns"]:
        found[f"ending of turn {turn['id']}"] = turn.get("state")
        kinds = [part["kind"] for part in turn["responseParts"] if part["kind"] != "reasoning"]
        found[f"parts of turn {turn['id']}"] = turn.get("state") and kinds
        found[f"prompt of turn {turn['id']}"] = member(turn, "message").get("text")
    return found
