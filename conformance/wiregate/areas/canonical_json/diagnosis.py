"""Names the likely mistake behind a canonicalizer's wrong answer."""

from wiregate.areas.canonical_json.dialects import RECIPES, TRAITS
from wiregate.areas.canonical_json.differences import rules_broken
from wiregate.engine.link import Reply
from wiregate.engine.probe import Blame, Probe, unb64

MAX_DIAGNOSED_BYTES = 4096

WHY_ACCEPTED = {
    "duplicate-name": "JSON.parse and json.loads keep the last of two equal names, silently.",
    "encoding": "A lenient decoder replaces bad bytes; decode strictly before parsing.",
    "bom": "TextDecoder, and json.loads on bytes, drop a byte order mark.",
    "lone-surrogate": "JSON.stringify and json.dumps write a lone surrogate back as an escape.",
    "non-finite": "JSON.stringify writes null for it, and json.dumps writes NaN or Infinity.",
    "underflow": "The parser rounds before anything checks the number's text.",
    "inexact-number": "Nothing compares the number's text with what it becomes.",
}


def diagnose(probe: Probe, reply: Reply) -> Blame | str | None:
    if reply.ok is None:
        return None
    if probe.ok is None:
        return WHY_ACCEPTED.get(probe.rule.partition(".")[2])
    text, output = unb64(probe.params["json_b64"]), unb64(reply.ok.get("canonical_b64") or "")
    broken = [
        f"canonical-json.{name}" for name in rules_broken(unb64(probe.ok["canonical_b64"]), output)
    ]
    # Wrong digits may come from reading a number or from writing it; the case knows which.
    aimed_at = probe.rule.replace("number-format", "number-rounding")
    fits = probe.rule in broken or aimed_at in broken or not broken
    return Blame(probe.rule if fits else broken[0], _dialect(text, output))


def _dialect(text: bytes, output: bytes) -> str | None:
    if len(text) > MAX_DIAGNOSED_BYTES:
        return None
    for ending, also in ((b"", ""), (b"\n", " and a final newline")):
        for dialect in (*TRAITS, *RECIPES):
            if dialect.write(text) + ending == output:
                return f"Looks like {dialect.name}{also}: {dialect.why}."
    return None
