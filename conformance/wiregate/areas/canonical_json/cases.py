"""The vectors, then the properties."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from random import Random

from hypothesis import strategies as st

from wiregate.areas.canonical_json import defects, texts
from wiregate.areas.canonical_json.diagnosis import diagnose
from wiregate.areas.canonical_json.shrinking import has_big_integer, simpler_texts
from wiregate.engine.probe import Probe, b64, unb64
from wiregate.engine.properties import Inputs, generated
from wiregate.engine.schemas import op_reasons
from wiregate.engine.search import without_chunks
from wiregate.engine.vectors import Vectors
from wiregate_ref.canonical import canonicalize
from wiregate_ref.refusal import Refusal

OP = "canonicalize"
BACKSLASH = b"\\"
BIG_INTEGER = "canonical-json.big-integer"


def plainer(probe: Probe) -> Iterator[Probe]:
    if probe.ok is not None and not unb64(probe.params["json_b64"]).lstrip().startswith(
        (b"[", b"{")
    ):
        yield Probe(
            OP,
            "canonical-json.any-top-level",
            {"json_b64": b64(b"1")},
            {"canonical_b64": b64(b"1")},
        )


vectors = Vectors("canonical-json", diagnose, plainer=plainer)


def _rule_for(canonical: bytes, aimed_at: str) -> str:
    """Shrinking often leaves an input that shows another rule than the property aimed at."""
    if canonical.startswith(b'"'):
        return f"canonical-json.{'string-escapes' if BACKSLASH in canonical else 'raw-characters'}"
    if canonical[0] in b"-0123456789":
        return "canonical-json.number-format"
    return aimed_at if b"," in canonical else "canonical-json.one-form"


def judge(rule: str, text: bytes, twin: bytes | None = None) -> Probe:
    """What the rules demand for `text`. `rule` is the one broken by wrong output."""
    params = {"json_b64": b64(text)}
    try:
        canonical = canonicalize(text)
    except Refusal as refusal:
        # Generated text may hold a second fault, so only the vectors check the reason.
        return Probe(
            OP,
            f"canonical-json.{refusal.reason}",
            params,
            refused=tuple(sorted(op_reasons(OP))),
            twin={"json_b64": b64(twin)} if twin else None,
        )
    return Probe(
        OP,
        _rule_for(canonical, rule),
        params,
        {"canonical_b64": b64(canonical)},
        refusal_breaks=BIG_INTEGER if has_big_integer(text) else None,
    )


def smaller(probe: Probe) -> Iterator[Probe]:
    text = unb64(probe.params["json_b64"])
    for simpler in simpler_texts(text) if probe.ok else without_chunks(text):
        candidate = judge(probe.rule, simpler)
        if candidate.ok if probe.ok else (candidate.rule, candidate.ok) == (probe.rule, None):
            yield replace(candidate, twin=probe.twin)


def _valid(
    rule: str, make: Callable[[Random, int], str], inputs: Inputs
) -> st.SearchStrategy[Probe]:
    return texts.built(make, inputs.large).map(lambda text: judge(rule, text.encode()))


canonical_property = partial(
    generated, op=OP, examples=40, diagnose=diagnose, smaller=smaller, plainer=plainer
)


@canonical_property("canonical-json.number-format", BIG_INTEGER)
def numbers(inputs: Inputs) -> st.SearchStrategy[Probe]:
    """Doubles at every change of layout and from random bits, in many spellings."""
    return _valid("canonical-json.number-format", texts.numbers, inputs)


@canonical_property("canonical-json.member-order")
def names(inputs: Inputs) -> st.SearchStrategy[Probe]:
    """Objects whose names are ordered differently by different comparisons."""
    return _valid("canonical-json.member-order", texts.wide_object, inputs)


@canonical_property("canonical-json.one-form")
def strings(inputs: Inputs) -> st.SearchStrategy[Probe]:
    """Hard characters and text like escapes, at buffer borders, raw and escaped."""
    return _valid("canonical-json.one-form", texts.long_string, inputs)


@canonical_property("canonical-json.raw-characters", examples=20)
def every_character(inputs: Inputs) -> st.SearchStrategy[Probe]:
    """Whole blocks of Unicode, and text that only looks like their escapes."""
    return _valid("canonical-json.raw-characters", texts.code_point_sweep, inputs)


@canonical_property("canonical-json.one-form")
def documents(inputs: Inputs) -> st.SearchStrategy[Probe]:
    """Wide and deep mixtures of everything, with any whitespace."""
    return _valid("canonical-json.one-form", texts.document, inputs)


@canonical_property(*(f"canonical-json.{reason}" for reason in defects.DEFECTS), examples=80)
def planted_defects(inputs: Inputs) -> st.SearchStrategy[Probe]:
    """One thing to refuse, anywhere in a valid document; its twin is the document without it."""
    pairs = texts.built(defects.plant, inputs.large)
    return pairs.map(lambda pair: judge("canonical-json.one-form", *pair))


@canonical_property("canonical-json.syntax", "canonical-json.one-form", examples=80)
def one_edit(inputs: Inputs) -> st.SearchStrategy[Probe]:
    """A small valid text with one byte added, changed or removed."""
    pairs = texts.built(defects.edit, inputs.large)
    return pairs.map(lambda pair: judge("canonical-json.one-form", *pair))
