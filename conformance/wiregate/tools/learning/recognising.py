"""Which of the spec's calls a request is."""

import re
from dataclasses import dataclass
from itertools import pairwise

from wiregate.live.mapping.routes import RoutePattern
from wiregate.tools.learning.matching import SAME_NAME, Match, Matcher
from wiregate.tools.learning.samples import SeenCall
from wiregate_ref.wire.binding import ANY_SEGMENT, WireBinding
from wiregate_ref.wire.vocabulary import names, required

ENOUGH = 3
_KINDS = {"stream": "stream", "control": "socket", "room": "socket"}
_LOOKUPS = ("outcomes", "review")  # The hooks that change nothing.
_LIKE_AN_ID = re.compile(r"\{.*\}|\d+|.*[^\w.~:-].*|(?=.*\d)(?!v\d+$).{4,}|.{24,}", re.A)


@dataclass(frozen=True)
class RecognisedCall:
    name: str
    sample: SeenCall
    path: str  # With a `{member}` for each id.
    request: dict[str, Match]
    reply: dict[str, Match]
    granted: bool
    score: float


def _template(sample: SeenCall, name: str, binding: WireBinding, matcher: Matcher) -> str:
    spec = binding.vocabulary.calls[name]
    unplaced = list(RoutePattern(spec.route).parameters)
    wanted = [*spec.members("request"), *binding.vocabulary.ids]
    choice = next((m for m in names(spec.request) if m in ("approve", "approved")), None)
    said_in_body = choice and matcher.members([choice], sample.request)

    def segment(text: str) -> str:
        if choice and matcher.word(text, ("true", "false")) and not said_in_body:
            return f"{{{choice}}}"
        if text not in matcher.known and not _LIKE_AN_ID.fullmatch(text):
            return text
        by_name = matcher.members(wanted, {f"/{text.strip('{}')}": ""})
        member = unplaced.pop(0) if unplaced else matcher.known.get(text) or next(iter(by_name), "")
        return f"{{{member or ANY_SEGMENT}}}"

    return "/".join(map(segment, sample.path.split("/")))


def _as(name: str, sample: SeenCall, binding: WireBinding, matcher: Matcher) -> RecognisedCall:
    spec = binding.vocabulary.calls[name]
    path, ours = _template(sample, name, binding, matcher), RoutePattern(spec.route)
    in_path = RoutePattern(path).parameters
    wanted = [member for member in spec.members("request") if member not in in_path]
    request = matcher.members(wanted, sample.request)
    reply = matcher.members(names(spec.reply), sample.reply or {})
    needed = required(spec.reply)
    granted = 0 < sample.status < 300 and all(m in reply for m in needed[:1])
    words = re.findall(r"[a-z]+", re.sub(r"\{\w+\}", "", path).lower())
    words += ["".join(pair) for pair in pairwise(words)]
    hints = [any(word.startswith(hint) for word in words) for hint in matcher.synonyms(f"/{name}")]
    score = 5.0 if path.rstrip("/").endswith(ours.path) else max(3 * hints[0], 2 * any(hints))
    odd_method = (sample.method == "GET") != (ours.method == "GET" or name in _LOOKUPS)
    score += (0 < sample.status < 300) / 2 - (4 if spec.op else 2) * odd_method
    if set(in_path) & set(binding.vocabulary.ids):  # One id leads to the others.
        in_path += binding.vocabulary.ids
    sides = [(required(spec.request), request)] + [(needed, reply)] * granted
    for members, found in sides:
        for member in (m for m in members if m not in spec.assumed):
            points = found[member].score if member in found else 0
            points = SAME_NAME if member in in_path else points
            score += points / 5 if points else -1.5 / (1 + (len(members) > 3))
    if sample.kind:
        score += 3 if sample.kind == _KINDS.get(name) else -100
    elif name in _KINDS and sample.reply and sample.status < 300:
        score -= 100
    return RecognisedCall(name, sample, path, request, reply, granted, score)


def recognise(sample: SeenCall, binding: WireBinding, matcher: Matcher) -> RecognisedCall | None:
    """The likeliest call, if any is likely."""
    readings = (_as(name, sample, binding, matcher) for name in binding.vocabulary.calls)
    if (best := max(readings, key=lambda reading: reading.score)).score < ENOUGH:
        return None
    matcher.remember(best.request | (best.reply if best.granted else {}))
    return best
