"""Valid AHP values, for a case to change in one thing."""

from typing import Any

from wiregate_ref.ahp.protocol import Json

PROVIDER = "copilotcli"
MOMENT = "2026-01-01T00:00:00.000Z"
OTHER_CLIENT = {"clientId": "another-client", "clientSeq": 1}
REJECTED: Json = {"origin": OTHER_CLIENT, "rejectionReason": "No"}  # Members of an envelope.


def summary(uri: str, title: str, **members: Any) -> Json:
    times = {"createdAt": MOMENT, "modifiedAt": MOMENT}
    return {"resource": uri, "provider": PROVIDER, "title": title, "status": 1, **times, **members}


def chat_summary(uri: str) -> Json:
    return {"resource": uri, "title": "Chat", "status": 1, "modifiedAt": MOMENT}


def session_state(title: str, chats: list[str], lifecycle: str = "ready") -> Json:
    return {
        "provider": PROVIDER,
        "title": title,
        "status": 1,
        "lifecycle": lifecycle,
        "activeClients": [],
        "chats": [chat_summary(chat) for chat in chats],
        "defaultChat": chats[0],
    }


def message(text: str) -> Json:
    return {"text": text, "origin": {"kind": "user"}}


def markdown(content: str, part_id: str = "p") -> Json:
    return {"kind": "markdown", "id": part_id, "content": content}


def finished_turn(turn_id: str, *parts: Json) -> Json:
    return {"id": turn_id, "message": message("Hi"), "responseParts": [*parts], "state": "complete"}


def active_turn(turn_id: str, *parts: Json) -> Json:
    return {"id": turn_id, "startedAt": MOMENT, "message": message("Hi"), "responseParts": [*parts]}


def turn_started(turn_id: str, text: str = "Hi") -> Json:
    return {
        "type": "chat/turnStarted",
        "turnId": turn_id,
        "startedAt": MOMENT,
        "message": message(text),
    }


def turn_ended(turn_id: str, how: str = "chat/turnComplete") -> Json:
    error = {"kind": "error", "error": {"errorType": "provider", "message": "It failed"}}
    return {"type": how, "turnId": turn_id, "duration": 5} | (
        {"part": error} if how == "chat/error" else {}
    )


def part_added(turn_id: str, part: Json) -> Json:
    return {"type": "chat/responsePart", "turnId": turn_id, "part": part}


def delta(turn_id: str, content: str, part_id: str = "p") -> Json:
    return {"type": "chat/delta", "turnId": turn_id, "partId": part_id, "content": content}


def titled(title: str) -> Json:
    return {"type": "session/titleChanged", "title": title}


def chat_added(uri: str) -> Json:
    return {"type": "session/chatAdded", "summary": chat_summary(uri)}


def chat_removed(uri: str) -> Json:
    return {"type": "session/chatRemoved", "chat": uri}


def turns_loaded(*ids: str, cursor: str | None = None) -> Json:
    more = {} if cursor is None else {"turnsNextCursor": cursor}
    return {"type": "chat/turnsLoaded", "turns": [*map(finished_turn, ids)], **more}
