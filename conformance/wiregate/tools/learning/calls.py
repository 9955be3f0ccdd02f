"""The lines of a binding for the calls that were recognised."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from wiregate.engine.wiring import Wiring
from wiregate.live.mapping.members import pointer_to
from wiregate.live.mapping.routes import RoutePattern
from wiregate.tools.learning.draft import DIGEST, Draft, Key
from wiregate.tools.learning.fit import NOT_UNDERSTOOD
from wiregate.tools.learning.matching import SURE, Match, Matcher, encoding_of, is_word, overlap
from wiregate.tools.learning.recognising import RecognisedCall
from wiregate_ref import digest
from wiregate_ref.wire.binding import Place, WireBinding
from wiregate_ref.wire.vocabulary import names, required

_CHOICES = ("true", "false")


def surest(matches: Iterable[dict[str, Match]]) -> dict[str, Match]:
    best: dict[str, Match] = {}
    for member, match in (pair for each in matches for pair in each.items()):
        rivals = best.get(member, match), match
        best[member] = max(rivals, key=lambda each: (each.score, each.value is not None))
    return best


class DraftWriter:
    """It writes only what `base` does not say already."""

    def __init__(self, wiring: Wiring, base: WireBinding, matcher: Matcher) -> None:
        self.wiring, self.base, self.matcher = wiring, base, matcher
        self.draft = Draft()

    def place(self, key: Key, match: Match, stated: Place | None, always: bool = False) -> None:
        shape, usual = self.matcher.shape(key[-1], match), pointer_to(self.base.field(key[-1]))
        if (setting := self.wiring.encodings.get(key[-1])) and (found := encoding_of(match.value)):
            self._encoding(setting, found)
        at = stated.at if stated and stated.at is not None else None if always else usual
        if at != match.place or (shape and not stated):
            value = {"at": match.place, **shape} if shape else match.place
            self.draft.set(key, value, match.score >= SURE)

    def _encoding(self, setting: str, found: str) -> None:
        if found != getattr(digest.Binding(), setting):
            self.draft.set((DIGEST, setting), found, sure=False)

    def word(self, ours: str, theirs: str) -> None:
        if self.base.word(ours) != theirs:
            self.draft.set((self.wiring.words_key, ours), theirs, sure=False)

    def prefix(self, calls: dict[str, list[RecognisedCall]]) -> str:
        paths = {name: group[0].path for name, group in calls.items()}
        ours = {name: RoutePattern(self.base.vocabulary.calls[name].route).path for name in paths}
        heads = Counter(p.removesuffix(ours[n]) for n, p in paths.items() if p.endswith(ours[n]))
        stated = [self.base.prefix] if self.base.prefix else []
        for prefix in (*stated, *dict(heads.most_common()), ""):
            if "{" not in prefix and all(path.startswith(f"{prefix}/") for path in paths.values()):
                break
        if prefix != self.base.prefix:
            self.draft.set(("prefix",), prefix)
        return prefix

    def call(self, name: str, group: list[RecognisedCall], prefix: str) -> None:
        spec, first = self.base.vocabulary.calls[name], group[0]
        stated = self._so_far().call(name)
        method, _, path = str(stated.route).partition(" ")
        theirs = f"{first.sample.method} {first.path.removeprefix(prefix)}"
        unbound_hook = spec.op and name not in self.base.calls
        if unbound_hook or theirs != f"{method} {path.removeprefix(prefix)}":
            self.draft.set(("calls", name, "route"), theirs, first.score >= SURE or not spec.op)
        if first.sample.body and first.sample.body != stated.body:
            shared = spec.form and not spec.like and first.sample.body == "json"
            key = (self.wiring.body_key,) if shared else ("calls", name, "body")
            self.draft.set(key, first.sample.body)
        self._request(name, group, stated.request)
        self._reply(name, group, stated.reply)

    def _so_far(self) -> WireBinding:
        try:
            return self.draft.applied_to(self.base)
        except ValueError:
            return self.base

    def _request(self, name: str, group: list[RecognisedCall], stated: dict[str, Place]) -> None:
        spec, found = self.base.vocabulary.calls[name], surest(each.request for each in group)
        in_path = RoutePattern(group[0].path).parameters
        for member in spec.members("request"):
            key, match = ("calls", name, "request", member), found.get(member)
            if member.startswith("approve") and self._choice(key, group, match):
                continue
            if match:
                not_in_our_body = bool(spec.op) or member in RoutePattern(spec.route).parameters
                self.place(key, match, stated.get(member), always=not_in_our_body)
                if member in self.wiring.settings and is_word(match.value):
                    self._setting(member, match.value)
            elif member in in_path or member in stated or spec.op:
                continue
            elif member in (*self.base.assumed(name), *self.base.vocabulary.stand_ins):
                self.draft.set(key, False)
            elif member in required(spec.request):
                self.draft.doubt(f"no {member} was found in the request of {name}")
        for member in found.keys() & set(self.base.vocabulary.hold_words):
            self._words(name, (each.request[member] for each in group if member in each.request))

    def _setting(self, name: str, value: str) -> None:
        if getattr(self.base, name) != value:
            self.draft.set((name,), value)

    def _choice(self, key: Key, group: list[RecognisedCall], match: Match | None) -> bool:
        """A yes or no that travels as a word, in the body or in the path."""
        said: list[Any] = [each.request[key[-1]].value for each in group if key[-1] in each.request]
        said = said or [word for each in group for word in each.sample.path.split("/")]
        words = {ours: word for word in said if (ours := self.matcher.word(word, _CHOICES))}
        if words:
            both = {ours: words.get(ours, self.matcher.synonyms(ours)[0]) for ours in _CHOICES}
            at = {"at": match.place} if match else {}
            self.draft.set(key, at | {"words": both}, sure=len(words) == 2)
        return bool(words)

    def _words(self, name: str, matches: Iterable[Match]) -> dict[str, str]:
        """From each of the product's words to ours."""
        spec, meanings = self.base.vocabulary, {}
        ours = tuple(word for word in spec.words if word not in spec.messages)
        said = list(dict.fromkeys(m.value for m in matches if is_word(m.value)))
        as_stated = {self.base.word(word): word for word in ours}
        for theirs in said:
            free = tuple(word for word in ours if self.base.word(word) not in said)
            if meaning := as_stated.get(theirs) or self.matcher.word(theirs, free):
                self.word(meaning, theirs)
                meanings[theirs] = meaning
            else:
                self.draft.doubt(f"{name} has the word {theirs}, which may be none of ours")
        return meanings

    def _reply(self, name: str, group: list[RecognisedCall], stated: dict[str, Place]) -> None:
        spec = self.base.vocabulary.calls[name]
        good = [each for each in group if each.granted]
        found = surest(each.reply for each in good)
        found.pop("error", None)
        for member, match in found.items():
            self.place(("calls", name, "reply", member), match, stated.get(member))
        for member in required(spec.reply):
            if member not in found and member not in stated:
                self.draft.doubt(f"no {member} was found in a good reply to {name}")
        status = good[0].sample.status if good else 200
        if spec.reply and not spec.op and status != 200 and name not in self.base.calls:
            self.draft.set(("calls", name, "statuses", "200"), status)
        if name in self.wiring.polled:
            self._refusals(name, [e for e in group if e.sample.status and not e.granted], stated)

    def _refusals(self, name: str, refused: list[RecognisedCall], stated: dict[str, Place]) -> None:
        key, pending = ("calls", name, "reply", "error"), self.base.vocabulary.words[0]
        refused = [each for each in refused if each.sample.status not in NOT_UNDERSTOOD]
        worded = [e for e in refused if "error" in e.reply and is_word(e.reply["error"].value)]
        if len({each.reply["error"].place for each in worded}) > 1:  # Only the status always tells.
            self.draft.set(key, False)
        elif worded:
            self.place(key, worded[0].reply["error"], stated.get("error"))
        meanings = self._words(name, (each.reply["error"] for each in worded))
        statuses = {meanings.get(e.reply["error"].value): e.sample.status for e in worded}
        if refused and not worded:
            self.draft.set(key, False, sure=False)
            statuses = {pending: refused[0].sample.status}
        for word, status in statuses.items():
            usual = self.base.error_statuses().get(word or "", 400 if worded else None)
            if word and status != usual and status < 500:
                self.draft.set(("statuses", word), status, sure=bool(worded))
        if unseen := [word for word in self.wiring.polled[name] if word not in statuses]:
            self.draft.doubt(f"how {name} says {', '.join(unseen)} was not seen")

    def leftovers(self, name: str, group: list[RecognisedCall]) -> None:
        """What the product's client sends, and the runner would not."""
        spec = self.base.vocabulary.calls[name]
        taken = [match.place for each in group for match in each.request.values()]
        always = set.intersection(*(set(each.sample.request) for each in group))
        for place in sorted(always):
            value = group[0].sample.request[place]
            covered = any(overlap(place, each) for each in taken)
            if covered or value is None or re.match("bearer|header:", place):
                continue
            member = self.matcher.known.get(str(value))
            if member and member not in (*names(spec.request), *self.base.vocabulary.secrets):
                key = ("calls", name, "request", member)
                self.place(key, Match(place, value, SURE), None, always=True)
            else:
                self.draft.doubt(f"{name} also has {place}; if it must, give it under `adds`")
