"""Tells how the other side made a digest, and what to do about it."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict

import tomli_w

from wiregate.areas.canonical_json.dialects import RECIPES, RFC_8785, Dialect
from wiregate.areas.digest.guessing import Guess
from wiregate.engine.text import first_difference, show_bytes
from wiregate_ref.digest import Binding

# Every known dialect writes this action differently. It is ASCII, so that it survives any copy.
SEPARATING_ACTION = (
    r'{"tool_name":"shell","action_id":"a1","args":{"t":30.0,"9":1E-7,"10":"e\u0301 <&/>",'
    r'"a":1,"B":2,"__proto__":3,"\uff61":4,"\ud83d\ude00":5}}'
)

NOTHING_FITS = """\
No known dialect, envelope or encoding gives this digest. Check, in this order:
  - that the key is the one that digest_kid names;
  - that the capture is the text as it was sent: parsing and printing it again turns 30.0 into 30;
  - that the action was not changed after it was signed."""


def _difference(guess: Guess) -> Iterator[str]:
    offset = first_difference(guess.by_the_spec, guess.signed)
    yield f"\nThe first differing byte is at offset {offset}:"
    yield f"  the spec   {show_bytes(guess.by_the_spec, offset)}"
    yield f"  they sign  {show_bytes(guess.signed, offset)}"


def _dialects(dialects: Sequence[Dialect], best: Guess) -> Iterator[str]:
    if best.dialect is RFC_8785:
        yield "For this action, they sign the spec's canonical JSON."
    elif len(dialects) == 1:
        yield f"They sign the output of {best.dialect.name}: {best.dialect.why}."
    else:
        yield "They do not sign the spec's canonical JSON."
    if len(dialects) > 1:
        yield "\nThis capture fits several dialects:"
        yield from (f"  - {dialect.name}" for dialect in dialects)
        yield "To separate them, have the other side sign this action, and explain that:"
        yield f"  {SEPARATING_ACTION}"


def explanation(found: Sequence[Guess], ours: Binding) -> Iterator[str]:
    best = found[0]
    dialects = list(dict.fromkeys(guess.dialect for guess in found))
    # A lone trait is worth naming only where no whole serializer fits.
    whole = [dialect for dialect in dialects if dialect in (RFC_8785, *RECIPES)]
    yield from _dialects(whole if len(whole) > 1 else dialects, best)
    fixes = list(best.mistakes)
    if best.dialect is not RFC_8785:
        yield from _difference(best)
        fixes.append(
            "serialize with RFC 8785: wiregate_ref.canonical.dumps in Python, or "
            "examples/typescript/canonical-json.ts; a binding cannot cover this"
        )
    if fixes:
        yield "\nFix on their side:"
        yield from (f"  - {fix}" for fix in fixes)
    # Where a mistake took the place of a setting, the capture says nothing about that setting.
    settings = asdict(ours) | dict(pair for choice in best.choices for pair in choice.settings)
    if settings != asdict(ours):
        yield "\nTheir binding differs from yours. To adopt it, put this in wiregate.toml:\n"
        yield tomli_w.dumps({"binding": {"digest": settings}}).rstrip()
    elif not fixes:
        yield "\nThe digest is right under your binding."
