"""The `retry` suite: the vectors, then the properties."""

import unicodedata
from collections.abc import Iterator

from wiregate.areas.retry import values
from wiregate.areas.retry.diagnosis import diagnose
from wiregate.engine.bindings import Bindings
from wiregate.engine.link import JsonObject
from wiregate.engine.neighbours import near_border, one_edit
from wiregate.engine.probe import Probe
from wiregate.engine.pure_suite import Draw, PureSuite
from wiregate.engine.vectors import Vector
from wiregate_ref.retry import ALWAYS, ONLY_IF_FALSE, Binding, is_eligible

OP = "retry.eligible"
LISTED = (*ALWAYS, *ONLY_IF_FALSE)
BOTH_FALSE = dict.fromkeys(ONLY_IF_FALSE.values(), False)
FLAGS = ("retry.flag-required", "retry.flag-false", "retry.exact-names")
UNLISTED = ("retry.nothing-else", "retry.exact-names")

EDITS = (*"//..__--  sS*\t\n\0ſıİK\u200b\ufeff", "%2F", "/list", "v2/")
NOUNS = ("app", "config", "fs", "plugin", "turn", "items", "turns", "attachment", "loaded", "usage")
VERBS = ("list", "read") * 2 + ("get", "set", "start", "clear", "write", "delete", "reload")


def _extra_methods(bindings: Bindings) -> tuple[str, ...]:
    return bindings.get("retry", Binding).extra_methods


def _unless_extra(vector: Vector, bindings: Bindings) -> Vector | None:
    return None if vector.params["method"] in _extra_methods(bindings) else vector


def plainer(probe: Probe) -> Iterator[Probe]:
    """A misspelled flag that passes says nothing of spelling if no flag is needed at all."""
    if probe.rule == "retry.exact-names" and probe.params["method"] in ONLY_IF_FALSE:
        yield judge({"method": probe.params["method"], "params": {}})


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


def simpler(probe: Probe) -> Iterator[Probe]:
    """The method stays as it is: a shorter one might be among the binding's extra methods."""
    return (judge(each) for each in values.simpler_values(probe.params) if "method" in each)


suite = PureSuite("retry", OP, diagnose, plainer, simpler, _unless_extra, aimed=True)


def _request(draw: Draw, method: str, flags: JsonObject) -> Probe | None:
    if method in _extra_methods(draw.bindings):
        return None
    count = near_border(draw, False) if draw.large and draw.random() < 0.05 else draw.randrange(4)
    members = values.shuffled(draw, values.any_members(draw, count) | flags)
    others = [values.any_value(draw), [members], {"params": flags}, [*flags.values()]]
    params = draw.choice(others) if draw.random() < 0.15 else members
    return judge({"method": method} | ({} if draw.random() < 0.05 else {"params": params}))


@suite.generated("retry.allowlist", examples=30)
def any_params(draw: Draw) -> Probe | None:
    """The six unconditional methods with params of any shape."""
    return _request(draw, draw.choice(ALWAYS), {})


@suite.generated(*FLAGS, examples=70)
def flags(draw: Draw) -> Probe | None:
    """The two conditional methods, with the flag's name or value changed, among other members."""
    method, flag = draw.choice(list(ONLY_IF_FALSE.items()))
    changed = {one_edit(draw, flag, EDITS): False}
    wrong = {flag: draw.choice(values.NOT_FALSE)}
    chosen = draw.choice(({flag: False}, changed, wrong, wrong, changed | wrong))
    return _request(draw, method, chosen)


@suite.generated(*UNLISTED, examples=80)
def near_miss_names(draw: Draw) -> Probe | None:
    """An eligible method's name with one edit."""
    name = draw.choice((*LISTED, *_extra_methods(draw.bindings)))
    return _request(draw, one_edit(draw, name, EDITS), BOTH_FALSE)


@suite.generated(*UNLISTED, examples=50)
def recombined_names(draw: Draw) -> Probe | None:
    """Names built from the parts of eligible ones, as a later server might add them."""
    listed, other = draw.choices(LISTED, k=2)
    head, stem = listed.partition("/")[0], listed.rpartition("/")[0]
    noun, verb = draw.choice(NOUNS), draw.choice(VERBS)
    names = (
        *(f"{stem}/{verb}", f"{head}/{noun}/{verb}", f"{noun}/{verb}", f"{listed}/{verb}"),
        *(f"{noun}/{listed}", listed + draw.choice(",| ") + other, listed[: draw.randrange(12)]),
        listed.replace("/", draw.choice("._:\\")),
        listed + " " * near_border(draw, draw.large) + verb,
    )
    return _request(draw, draw.choice(names), BOTH_FALSE)
