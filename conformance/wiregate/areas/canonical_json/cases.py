"""The vectors, then the properties."""

from collections.abc import Iterator
from dataclasses import replace

from wiregate.areas.canonical_json import defects, texts
from wiregate.areas.canonical_json.diagnosis import diagnose
from wiregate.areas.canonical_json.shrinking import has_big_integer, simpler_texts
from wiregate.engine.probe import Probe, b64, refusal, unb64
from wiregate.engine.pure_suite import Draw, PureSuite
from wiregate.engine.search import without_chunks
from wiregate_ref.canonical import canonicalize
from wiregate_ref.refusal import Refusal

OP = "canonicalize"
BACKSLASH = b"\\"
BIG_INTEGER, ONE_FORM = "canonical-json.big-integer", "canonical-json.one-form"


def _rule_for(canonical: bytes, aimed_at: str) -> str:
    """Shrinking often leaves an input that shows another rule than the property aimed at."""
    if canonical.startswith(b'"'):
        return f"canonical-json.{'string-escapes' if BACKSLASH in canonical else 'raw-characters'}"
    if canonical[0] in b"-0123456789":
        return "canonical-json.number-format"
    return aimed_at if b"," in canonical else ONE_FORM


def judge(rule: str, text: bytes, twin: bytes | None = None) -> Probe:
    """What the rules demand for `text`. `rule` is the one broken by wrong output."""
    params = {"json_b64": b64(text)}
    try:
        canonical = canonicalize(text)
    except Refusal as why:
        accepted = {"json_b64": b64(twin)} if twin else None
        return refusal(OP, f"canonical-json.{why.reason}", params, accepted)
    ok, milder = {"canonical_b64": b64(canonical)}, BIG_INTEGER if has_big_integer(text) else None
    return Probe(OP, _rule_for(canonical, rule), params, ok, refusal_breaks=milder)


def plainer(probe: Probe) -> Iterator[Probe]:
    if probe.ok and not unb64(probe.params["json_b64"]).lstrip().startswith((b"[", b"{")):
        yield replace(judge(probe.rule, b"1"), rule="canonical-json.any-top-level")


def simpler(probe: Probe) -> Iterator[Probe]:
    text = unb64(probe.params["json_b64"])
    for other in simpler_texts(text) if probe.ok else without_chunks(text):
        yield replace(judge(probe.rule, other), twin=probe.twin)


suite = PureSuite("canonical-json", OP, diagnose, plainer, simpler)


@suite.generated("canonical-json.number-format", BIG_INTEGER)
def numbers(draw: Draw) -> Probe:
    """Doubles at every change of layout and from random bits, in many spellings."""
    return judge("canonical-json.number-format", texts.numbers(draw, draw.size).encode())


@suite.generated("canonical-json.member-order")
def names(draw: Draw) -> Probe:
    """Objects whose names are ordered differently by different comparisons."""
    return judge("canonical-json.member-order", texts.wide_object(draw, draw.size).encode())


@suite.generated(ONE_FORM)
def strings(draw: Draw) -> Probe:
    """Hard characters and text like escapes, at buffer borders, raw and escaped."""
    return judge(ONE_FORM, texts.long_string(draw, draw.size).encode())


@suite.generated("canonical-json.raw-characters", examples=20)
def every_character(draw: Draw) -> Probe:
    """Whole blocks of Unicode, and text that only looks like their escapes."""
    return judge("canonical-json.raw-characters", texts.code_point_sweep(draw).encode())


@suite.generated(ONE_FORM)
def documents(draw: Draw) -> Probe:
    """Wide and deep mixtures of everything, with any whitespace."""
    return judge(ONE_FORM, texts.document(draw, draw.size).encode())


@suite.generated(*(f"canonical-json.{reason}" for reason in defects.DEFECTS), examples=80)
def planted_defects(draw: Draw) -> Probe:
    """One thing to refuse, anywhere in a valid document; its twin is the document without it."""
    return judge(ONE_FORM, *defects.plant(draw, draw.size))


@suite.generated("canonical-json.syntax", ONE_FORM, examples=80)
def one_edit(draw: Draw) -> Probe:
    """A small valid text with one byte added, changed or removed."""
    return judge(ONE_FORM, *defects.edit(draw, draw.size))
