"""From samples of a wire to a draft of its binding."""

from collections import defaultdict

from pydantic import ValidationError

from wiregate.engine.wiring import Wiring
from wiregate.tools.learning.calls import DraftWriter
from wiregate.tools.learning.draft import Draft
from wiregate.tools.learning.matching import Matcher
from wiregate.tools.learning.messages import (
    RecognisedMessage,
    type_of,
    write_messages,
    write_proposing,
)
from wiregate.tools.learning.recognising import RecognisedCall, recognise
from wiregate.tools.learning.samples import Sample, SeenCall
from wiregate_ref.wire.binding import WireBinding

CAUSES_CONSIDERED = 5


def _on_the_likeliest_route(group: list[RecognisedCall]) -> list[RecognisedCall]:
    best = max(group, key=lambda each: each.score)
    return [e for e in group if (e.path, e.sample.method) == (best.path, best.sample.method)]


def learn(samples: list[Sample], wiring: Wiring, base: WireBinding) -> Draft:
    """The lines that `base` lacks."""
    writer, spec = DraftWriter(wiring, base, Matcher(wiring)), base.vocabulary
    seen: defaultdict[str, list[RecognisedCall]] = defaultdict(list)
    messages: list[tuple[RecognisedMessage, list[SeenCall]]] = []
    earlier: list[SeenCall] = []
    for sample in samples:
        if isinstance(sample, SeenCall):
            earlier = [sample, *earlier][:CAUSES_CONSIDERED]
            if call := recognise(sample, base, writer.matcher):
                seen[call.name].append(call)
        elif typed := type_of(sample, writer):
            messages.append((typed, earlier))
    calls = {name: _on_the_likeliest_route(seen[name]) for name in spec.calls if name in seen}
    draft, prefix = writer.draft, writer.prefix(calls) if calls else base.prefix
    draft.recognised = sum(not spec.calls[name].op for name in calls)
    for name, group in calls.items():
        writer.call(name, group, prefix)
        writer.leftovers(name, group)
    bound = {*calls, *base.calls}
    if messages:
        write_messages([typed for typed, _ in messages], writer)
    else:
        draft.doubt("no event or frame was seen, so `envelope` and `messages` are not known")
    causes = ((typed, cause) for typed, before in messages for cause in before)
    if "propose" in spec.calls.keys() - bound and any(
        write_proposing(typed, cause, prefix, writer) for typed, cause in causes
    ):
        bound.add("propose")
    unbound = [name for name in spec.calls if name not in bound]
    for hooks, what in ((False, "not seen"), (True, "no route seen, so these need an adapter")):
        if unseen := [name for name in unbound if bool(spec.calls[name].op) == hooks]:
            draft.doubt(f"{what}: {', '.join(unseen)}")
    try:
        draft.applied_to(base)
    except ValidationError as error:
        problem = error.errors()[0]["msg"].removeprefix("Value error, ")
        draft.doubt(f"as it stands, this binding is refused: {problem}")
    return draft
