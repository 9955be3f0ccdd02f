"""The `retry-backoff` suite: the vectors, then the properties."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from wiregate.areas.retry import values
from wiregate.areas.retry.diagnosis import diagnose
from wiregate.engine.link import JsonObject
from wiregate.engine.neighbours import near_border
from wiregate.engine.probe import Probe
from wiregate.engine.pure_suite import Draw, PureSuite
from wiregate_ref.retry import OVERLOADED, classify_reply

TRIGGERS, WAIT = "retry.triggers", "retry.wait"
RULE_FOR = {
    "overloaded": "retry.on-overload",
    "result": "retry.only-overload",
    "error": "retry.only-overload",
    "malformed": "retry.malformed-reply",
}
REPLY_RULES = tuple(dict.fromkeys(RULE_FOR.values()))
BASES_MS = {1: 250, 2: 500, 3: 1000}
ROUNDING_MS = 1

MESSAGES = ("Server overloaded; retry later.", "overloaded", "busy", "-32001", "Not initialized")
OTHER_CODES = (0, 429, 503, -32600, -32601, -32603, -32700, -OVERLOADED, OVERLOADED + 2**16)
NOT_CODES: tuple[Any, ...] = ("-32001", -32001.5, -32000.75, None, True, [OVERLOADED], {})


def _wait_between(low: float, high: float) -> JsonObject:
    return {"wait_ms": {"$between": [round(low - ROUNDING_MS, 2), round(high + ROUNDING_MS, 2)]}}


def plainer(probe: Probe) -> Iterator[Probe]:
    """A wait outside its range is no matter of how waits are spread within it."""
    if probe.rule == "retry.uniform-jitter":
        base = BASES_MS[probe.params["retry"]]
        bounds = _wait_between(0.8 * base, 1.2 * base)
        for sample in (probe.params["sample"], 0, 0.999):
            params = probe.params | {"sample": sample}
            yield replace(probe, rule="retry.wait-bounds", params=params, ok=bounds)


suite = PureSuite("retry-backoff", TRIGGERS, diagnose, plainer)


def judge_reply(reply: JsonObject) -> Probe:
    kind = classify_reply(reply)
    return Probe(TRIGGERS, RULE_FOR[kind], {"reply": reply}, {"retry": kind == "overloaded"})


def _simpler_replies(probe: Probe) -> Iterator[Probe]:
    return (judge_reply(r) for r in values.simpler_values(probe.params["reply"]) if "id" in r)


@suite.generated(*REPLY_RULES, examples=90, simpler=_simpler_replies)
def replies(draw: Draw) -> Probe:
    """An overload reply, and the same with another code, a member lost or one too many."""
    message = draw.choice((*MESSAGES, "m" * near_border(draw, draw.large)))
    data = draw.choice(({}, {}, {"data": values.any_value(draw)}, {"data": {"code": OVERLOADED}}))
    error = values.shuffled(draw, {"code": OVERLOADED, "message": message} | data)
    nearby = OVERLOADED + draw.choice((draw.randint(-9, 9), draw.randint(-99, 99), 2**32))
    bodies: tuple[JsonObject, ...] = (
        *[{"error": error}] * 3,
        *[{"error": error | {"code": nearby}}] * 2,
        {"error": error | {"code": draw.choice(OTHER_CODES)}},
        {"error": error | {"code": draw.choice(NOT_CODES)}},
        {"error": {name: error[name] for name in draw.sample(list(error), len(error) - 1)}},
        {"error": error, "result": values.any_value(draw)},
        {"error": draw.choice(([error], {"error": error}, OVERLOADED, message))},
        {"result": draw.choice((error, {"error": error}))},
    )
    version = draw.choice(({}, {"jsonrpc": "2.0"}))
    return judge_reply(values.shuffled(draw, {"id": 1} | version | draw.choice(bodies)))


@suite.generated("retry.uniform-jitter", "retry.all-three-retries", op=WAIT, examples=60)
def waits(draw: Draw) -> Probe:
    """Each retry's wait, for any sample."""
    retry, sample = draw.randint(1, 3), draw.choice((0, 999, *draw.sample(range(1000), 6))) / 1000
    exact = BASES_MS[retry] * (0.8 + 0.4 * sample)
    params, expected = {"retry": retry, "sample": sample}, _wait_between(exact, exact)
    milder = "retry.all-three-retries" if retry > 1 else None
    return Probe(WAIT, "retry.uniform-jitter", params, expected, refusal_breaks=milder)
