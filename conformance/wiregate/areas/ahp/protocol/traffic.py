"""Envelopes that a client could mistake, for the written cases and the schedules alike."""

import json
from collections.abc import Callable
from itertools import product

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.chat import Chat
from wiregate.areas.ahp.samples import REJECTED
from wiregate.areas.ahp.scripted_host import HostCall
from wiregate_ref.ahp.protocol import Json, notification

CANCEL = "chat/turnCancelled"
_IDLE = samples.turn_ended("long-gone", CANCEL)
# Each answers something else than the call, and changes no state.
LOOKALIKES: dict[str, Callable[[Chat, HostCall], None]] = {
    "other-client": lambda chat, call: chat.emit(_IDLE, origin=call.origin | {"clientId": "other"}),
    "other-rejected": lambda chat, call: chat.emit(
        _IDLE, origin=call.origin | {"clientId": "other"}, rejectionReason="No"
    ),
    "other-sequence": lambda chat, call: chat.emit(_IDLE, origin=call.origin | {"clientSeq": 9999}),
    "no-origin": lambda chat, _call: chat.emit(_IDLE),
    "same-action": lambda chat, call: chat.emit(call.action, **REJECTED),
}


def delta(chat: Chat) -> Json:
    return samples.delta(chat.turn, f"{chat.host.seq}é")


def split(chat: Chat) -> None:
    client, action = chat.host.clients[-1], delta(chat)
    client.subscribed.discard(chat.uri)
    chat.emit(action)
    client.subscribed.add(chat.uri)
    envelope = {"channel": chat.uri, "action": action, "serverSeq": chat.host.seq}
    client.socket.send_text(json.dumps(notification("action", envelope)), pieces=5)


def _repeat(chat: Chat, action: Json) -> None:
    chat.host.notify("action", chat.uri, action=action, serverSeq=chat.host.seq)


def _duplicate(chat: Chat) -> None:
    chat.emit(action := delta(chat))
    _repeat(chat, action)


def _other_rejected(chat: Chat) -> None:
    actions = samples.turn_ended(chat.turn, CANCEL), samples.turn_started("never")
    for action, reason in product(actions, ("No", "")):
        chat.emit(action, **REJECTED | {"rejectionReason": reason})


def gap(chat: Chat, size: int = 1000) -> None:
    chat.host.seq += size
    chat.emit(delta(chat))


EVENTS: dict[str, Callable[[Chat], None]] = {
    "delta": lambda chat: chat.emit(delta(chat), _meta={"rejectionReason": "Not really"}),
    "gap": gap,
    "split": split,
    "duplicate": _duplicate,
    "covered": lambda chat: _repeat(chat, delta(chat)),  # Only right after the snapshot.
    "other_rejected": _other_rejected,
    "other_channel": lambda chat: chat.host.emit(chat.session, delta(chat)),
    "unknown_action": lambda chat: chat.emit({"type": "x-wiregate/new", "turnId": chat.turn}),
    "old_turn_ends": lambda chat: chat.emit(_IDLE),
    "complete": Chat.end_turn,
}
