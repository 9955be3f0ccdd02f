"""The lines of a binding for events and frames."""

import re
from dataclasses import dataclass, replace

from wiregate.live.mapping.members import pointer_to
from wiregate.tools.learning.calls import DraftWriter, surest
from wiregate.tools.learning.matching import SURE, Match, is_word, squeezed
from wiregate.tools.learning.samples import SeenCall, SeenMessage
from wiregate_ref.wire.vocabulary import names, required

_TYPE_NAMES = ("type", "eventtype", "event", "kind", "op", "method", "name", "t")
_DATA_NAMES = ("/payload", "/data", "/body", "/params", "/d")


@dataclass(frozen=True)
class RecognisedMessage:
    kind: str
    theirs: str
    type_at: str  # Empty for the `event` field.
    said: SeenMessage
    found: dict[str, Match]


def type_of(said: SeenMessage, writer: DraftWriter) -> RecognisedMessage | None:
    spec, matcher = writer.base.vocabulary, writer.matcher
    words = {squeezed(p): p for p, v in said.leaves.items() if p.count("/") == 1 and is_word(v)}
    at = next((words[name] for name in _TYPE_NAMES if name in words), "")
    at = at if said.event == "message" else ""
    theirs = said.leaves[at] if at else said.event
    stated = {writer.base.word(kind): kind for kind in spec.messages}
    if not (kind := stated.get(theirs) or matcher.word(theirs, tuple(spec.messages))):
        if is_word(theirs) and theirs != "message":
            writer.draft.doubt(f"{theirs} was taken for none of the spec's messages")
        return None
    leaves = {place: value for place, value in said.leaves.items() if place != at}
    found = matcher.members([*dict.fromkeys([*names(spec.messages[kind]), *spec.ids])], leaves)
    found = {
        n: m for n, m in found.items() if m.score >= SURE or n in required(spec.messages[kind])
    }
    matcher.remember(found)
    return RecognisedMessage(kind, theirs, at, said, found)


def write_messages(seen: list[RecognisedMessage], writer: DraftWriter) -> None:
    base, draft, first = writer.base, writer.draft, seen[0]
    data = next(
        (p for p in _DATA_NAMES if all(isinstance(e.said.leaves.get(p), dict) for e in seen)), ""
    )
    usual = pointer_to(base.field("type")) if "type" in base.vocabulary.fields else ""
    if first.type_at != (base.envelope.type or usual) and first.type_at:
        draft.set(("envelope", "type"), first.type_at)
    if data and data != base.envelope.data:
        draft.set(("envelope", "data"), data)
    later: set[str] = set()
    for kind, members in base.vocabulary.messages.items():
        if not (group := [each for each in seen if each.kind == kind]):
            if required(members):
                draft.doubt(f"no {kind} was seen")
            continue
        writer.word(kind, group[0].theirs)
        found, stated = surest(each.found for each in group), base.messages.get(kind, {})
        for member, match in found.items():
            if member not in names(members) and member not in later:
                continue
            if not match.place.startswith(f"{data}/"):
                draft.set(("envelope", "outside", member), match.place)
                continue
            inside = replace(match, place=match.place.removeprefix(data))
            writer.place(("messages", kind, member), inside, stated.get(member), member in later)
        for member in (each for each in required(members) if each not in found):
            if member not in base.vocabulary.stand_ins:
                draft.doubt(f"no {member} was found in {kind}")
                continue
            later.add(member)
            if member not in stated:
                draft.set(("messages", kind, member), False)


def write_proposing(
    proposal: RecognisedMessage, cause: SeenCall, prefix: str, writer: DraftWriter
) -> bool:
    """A request whose text came back in a proposal's arguments is a way to propose."""
    args = proposal.found.get("args")
    members = args.value.items() if args and isinstance(args.value, dict) else ()
    texts = {p: v for p, v in cause.request.items() if isinstance(v, str) and p.startswith("/")}
    echoed = (
        (place, text.replace(value, f"{{{name}}}"))
        for name, value in members
        if isinstance(value, str) and len(value) > 1 and re.fullmatch(r"\w+", name)
        for place, text in texts.items()
        if value in text and re.fullmatch(r"[A-Za-z /!:`'\"]{0,40}", text.replace(value, "", 1))
    )
    if not (found := next(echoed, None)):
        return False
    key, known = ("calls", "propose"), writer.matcher.known
    path = "/".join(f"{{{known[s]}}}" if s in known else s for s in cause.path.split("/"))
    writer.draft.set((*key, "route"), f"{cause.method} {path.removeprefix(prefix)}")
    for place in (place for place, text in texts.items() if known.get(text) == "session_id"):
        writer.draft.set((*key, "request", "session_id"), place)
    writer.draft.set((*key, "request", "args"), {"at": found[0], "text": found[1]}, sure=False)
    return True
