"""Tells how the other side made a digest, and what to do about it."""

import json
from collections.abc import Iterator, Sequence

import tomli_w

from wiregate.areas.canonical_json.dialects import RECIPES, RFC_8785, Dialect
from wiregate.areas.digest.guessing import Guess
from wiregate.areas.digest.schemes import Scheme
from wiregate.engine.text import first_difference, printable, show_bytes
from wiregate_ref.digest import Binding, read_key, sign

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


def _collision(guess: Guess) -> Iterator[str]:
    if pair := guess.scheme.twin_actions():
        yield "\nNo binding covers what they sign, since these two actions get one digest:"
        yield from (f"  {json.dumps(action, separators=(',', ':'))}" for action in pair)


def _fixes(guess: Guess, action: bytes, key: str) -> list[str]:
    fixes = list(guess.mistakes)
    if guess.dialect is not RFC_8785:
        fixes.append(
            "serialize with RFC 8785: wiregate_ref.canonical.dumps in Python, or "
            "examples/typescript/canonical-json.ts; a binding cannot cover this"
        )
    try:
        if not guess.mistakes:  # Nothing is offered that `verify` would refuse.
            sign(action, read_key(key, guess.binding), guess.binding)
    except ValueError as refusal:
        fixes.append(str(refusal))
    return fixes


def explanation(found: Sequence[Guess], ours: Binding, action: bytes, key: str) -> Iterator[str]:
    best = found[0]
    dialects = [guess.dialect for guess in found]
    # A lone trait is worth naming only where no whole serializer fits.
    whole = [dialect for dialect in dialects if dialect in (RFC_8785, *RECIPES)]
    yield from _dialects(whole or dialects, best)
    if best.dialect is not RFC_8785:
        yield from _difference(best)
    elif best.scheme != Scheme():
        yield f"\nThe signed message is {show_bytes(best.signed)}"
    yield from _collision(best)
    if fixes := _fixes(best, action, key):
        yield "\nFix on their side:"
        yield from (f"  - {printable(fix)}" for fix in fixes)
        statable = not best.mistakes
        others = {
            name: value
            for name, value in best.settings.items()
            if value != vars(ours)[name] and (statable or name.endswith("_encoding"))
        }
        if others:
            choices = ", ".join(f"{name} is {json.dumps(value)}" for name, value in others.items())
            yield f"\nTheir choices differ from your binding too: {choices}."
            yield "Explain a new capture after the fix, for the lines that adopt them."
    elif best.binding != ours:
        yield "\nTheir binding differs from yours. To adopt it, put this in wiregate.toml:\n"
        lines = tomli_w.dumps({"binding": {"digest": best.binding.settings()}}).splitlines()
        yield from map(printable, lines)
    else:
        yield "\nThe digest is right under your binding."
