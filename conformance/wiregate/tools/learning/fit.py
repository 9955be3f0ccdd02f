"""How much of what a product said in a case was understood."""

from collections.abc import Iterator, Sequence

from wiregate.live.mapping.calls import UNBOUND
from wiregate.live.mapping.routes import RoutePattern
from wiregate.live.trace import Entry
from wiregate.tools.learning.samples import events_in
from wiregate_ref.m1.event_stream import Parser
from wiregate_ref.wire.binding import WireBinding
from wiregate_ref.wire.vocabulary import required

NOT_UNDERSTOOD = (404, 405, 415, 422)


def exchanges(trace: Sequence[Entry]) -> list[Entry]:
    """The product's own traffic, without that of the identity provider."""
    return [
        entry
        for entry in trace
        if entry.kind in ("request", "response", "chunk", "message")
        and "keycloak" not in (entry.sender, entry.receiver)
    ]


def _present(members: str, value: object) -> set[str]:
    found = value if isinstance(value, dict) else {}
    return {name for name in required(members) if found.get(name) is not None}


def _in_call(entry: Entry, binding: WireBinding) -> Iterator[str]:
    asked, body = entry.on or entry, entry.json
    for name, call in binding.vocabulary.calls.items():
        route = RoutePattern(call.route)
        if route.method != asked.name or not route.match(asked.target) or call.like:
            continue
        worded = isinstance(body, dict) and body.get("error") in binding.vocabulary.words[:2]
        if entry.kind == "request" or entry.status not in (404, 405):
            yield f"{name} is there"
        if entry.status and (entry.status < 300 or (worded and entry.status == 400)):
            yield f"{name} is answered"
        members = call.request if entry.kind == "request" else call.reply
        yield from (f"{name} {member}" for member in _present(members, body))


def understood(trace: Sequence[Entry], binding: WireBinding) -> set[str]:
    """It grows with each route that is found, each good answer, and each member in its place."""
    found, parser, messages = set[str](), Parser(), binding.vocabulary.messages
    for entry in (each for each in exchanges(trace) if each.by_subject):
        if entry.kind == "chunk":
            for name, data in events_in(entry, parser):
                found |= {f"{name} {member}" for member in _present(messages.get(name, ""), data)}
        elif entry.kind != "message" and not entry.path.startswith(UNBOUND):
            found.update(_in_call(entry, binding))
    return found
