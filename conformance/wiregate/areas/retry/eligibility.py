"""The `retry` suite: the vectors, then the properties."""

import unicodedata
from collections.abc import Callable, Iterator
from functools import partial
from random import Random
from typing import Any

from hypothesis import strategies as st

from wiregate.areas.retry import values
from wiregate.areas.retry.diagnosis import diagnose
from wiregate.engine.bindings import Bindings
from wiregate.engine.link import JsonObject
from wiregate.engine.neighbours import aimed, near_border, one_edit
from wiregate.engine.probe import Probe
from wiregate.engine.properties import Inputs, generated
from wiregate.engine.vectors import Vector, Vectors
from wiregate_ref.retry import ALWAYS, ONLY_IF_FALSE, Binding, is_eligible

OP = "retry.eligible"
LISTED = (*ALWAYS, *ONLY_IF_FALSE)
FLAGS = ("retry.flag-required", "retry.flag-false", "retry.exact-names")
UNLISTED = ("retry.nothing-else", "retry.exact-names")

EDITS = (*"//..__--  sS*\t\n\0ſıİK\u200b\ufeff", "%2F", "/list", "v2/")
NOUNS = ("app", "config", "fs", "plugin", "turn", "items", "turns", "attachment", "loaded", "usage")
VERBS = (
    "list",
    "list",
    "read",
    "read",
    "get",
    "set",
    "start",
    "clear",
    "write",
    "delete",
    "reload",
)


def _extra_methods(bindings: Bindings) -> tuple[str, ...]:
    return bindings.get("retry", Binding).extra_methods


def _unless_extra(vector: Vector, bindings: Bindings) -> Vector | None:
    return None if vector.params["method"] in _extra_methods(bindings) else vector


def plainer(probe: Probe) -> Iterator[Probe]:
    """A misspelled flag that passes says nothing of spelling if no flag is needed at all."""
    if probe.rule == "retry.exact-names" and probe.params["method"] in ONLY_IF_FALSE:
        yield judge({"method": probe.params["method"], "params": {}})


vectors = Vectors("retry", diagnose, _unless_extra, plainer)


def _loosely(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().upper().casefold()


def judge(request: JsonObject) -> Probe:
    method, params = request["method"], request.get("params")
    eligible = is_eligible(method, params)
    if method in ALWAYS:
        rule = "allowlist"
    elif eligible:
        rule = "flag-false"
    elif flag := ONLY_IF_FALSE.get(method):
        members = params.items() if isinstance(params, dict) else ()
        misspelled = any(_loosely(name) == flag.lower() and v is False for name, v in members)
        rule = "exact-names" if misspelled else "flag-required"
    else:
        rule = "exact-names" if _loosely(method) in map(_loosely, LISTED) else "nothing-else"
    return Probe(OP, f"retry.{rule}", request, {"eligible": eligible})


def smaller(probe: Probe) -> Iterator[Probe]:
    """The method stays as it is: a shorter one might be among the binding's extra methods."""
    for request in values.simpler_values(probe.params):
        if "method" in request and (candidate := judge(request)).ok == probe.ok:
            yield candidate


def _request(rng: Random, method: str, flags: JsonObject, large: bool) -> JsonObject:
    count = near_border(rng, large=False) if large and rng.random() < 0.05 else rng.randrange(4)
    members = values.shuffled(rng, values.any_members(rng, count) | flags)
    others: tuple[Any, ...] = (
        values.any_value(rng),
        [members],
        {"params": flags},
        [*flags.values()],
    )
    if rng.random() < 0.05:
        return {"method": method}
    return {"method": method, "params": rng.choice(others) if rng.random() < 0.15 else members}


def _requests(
    inputs: Inputs, rules: tuple[str, ...], choose: Callable[[Random], tuple[str, JsonObject]]
) -> st.SearchStrategy[Probe]:
    def make(rng: Random) -> Probe | None:
        method, flags = choose(rng)
        if method in _extra_methods(inputs.bindings):
            return None
        return judge(_request(rng, method, flags, inputs.large))

    return aimed(make, rules)


def _both_flags_false() -> JsonObject:
    return dict.fromkeys(ONLY_IF_FALSE.values(), False)


retry_property = partial(generated, op=OP, diagnose=diagnose, smaller=smaller, plainer=plainer)


@retry_property("retry.allowlist", examples=30)
def any_params(inputs: Inputs) -> st.SearchStrategy[Probe]:
    """The six unconditional methods with params of any shape."""
    return _requests(inputs, ("retry.allowlist",), lambda rng: (rng.choice(ALWAYS), {}))


@retry_property(*FLAGS, examples=70)
def flags(inputs: Inputs) -> st.SearchStrategy[Probe]:
    """The two conditional methods, with the flag's name or value changed, among other members."""

    def choose(rng: Random) -> tuple[str, JsonObject]:
        method, flag = rng.choice(list(ONLY_IF_FALSE.items()))
        changed = {one_edit(rng, flag, EDITS): False}
        wrong = {flag: rng.choice(values.NOT_FALSE)}
        return method, rng.choice(({flag: False}, changed, wrong, wrong, changed | wrong))

    return _requests(inputs, FLAGS, choose)


@retry_property(*UNLISTED, examples=80)
def near_miss_names(inputs: Inputs) -> st.SearchStrategy[Probe]:
    """An eligible method's name with one edit."""
    names = (*LISTED, *_extra_methods(inputs.bindings))
    return _requests(
        inputs, UNLISTED, lambda rng: (one_edit(rng, rng.choice(names), EDITS), _both_flags_false())
    )


@retry_property(*UNLISTED, examples=50)
def recombined_names(inputs: Inputs) -> st.SearchStrategy[Probe]:
    """Names built from the parts of eligible ones, as a later server might add them."""

    def choose(rng: Random) -> tuple[str, JsonObject]:
        listed, other = rng.choices(LISTED, k=2)
        head, stem = listed.partition("/")[0], listed.rpartition("/")[0]
        noun, verb = rng.choice(NOUNS), rng.choice(VERBS)
        names = (
            *(f"{stem}/{verb}", f"{head}/{noun}/{verb}", f"{noun}/{verb}", f"{listed}/{verb}"),
            *(f"{noun}/{listed}", listed + rng.choice(",| ") + other, listed[: rng.randrange(12)]),
            listed.replace("/", rng.choice("._:\\")),
            listed + " " * near_border(rng, inputs.large) + verb,
        )
        return rng.choice(names), _both_flags_false()

    return _requests(inputs, UNLISTED, choose)
