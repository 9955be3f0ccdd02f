"""The `retry-backoff` suite: the vectors, then the properties."""

from collections.abc import Iterator
from dataclasses import replace
from random import Random
from typing import Any

from hypothesis import strategies as st

from wiregate.areas.retry import values
from wiregate.areas.retry.diagnosis import diagnose
from wiregate.engine.link import JsonObject
from wiregate.engine.neighbours import aimed, near_border
from wiregate.engine.probe import Probe
from wiregate.engine.properties import Inputs, generated
from wiregate.engine.vectors import Vectors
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


def plainer(probe: Probe) -> Iterator[Probe]:
    """A wait outside its range is no matter of how waits are spread within it."""
    if probe.rule == "retry.uniform-jitter":
        base = BASES_MS[probe.params["retry"]]
        bounds = {"wait_ms": {"$between": [0.8 * base - ROUNDING_MS, 1.2 * base + ROUNDING_MS]}}
        for sample in (probe.params["sample"], 0, 0.999):
            params = probe.params | {"sample": sample}
            yield replace(probe, rule="retry.wait-bounds", params=params, ok=bounds)


vectors = Vectors("retry-backoff", diagnose, plainer=plainer)


def judge_reply(reply: JsonObject) -> Probe:
    kind = classify_reply(reply)
    return Probe(TRIGGERS, RULE_FOR[kind], {"reply": reply}, {"retry": kind == "overloaded"})


def smaller_reply(probe: Probe) -> Iterator[Probe]:
    for reply in values.simpler_values(probe.params["reply"]):
        if "id" in reply and (candidate := judge_reply(reply)).rule == probe.rule:
            yield candidate


def _reply(rng: Random, large: bool) -> JsonObject:
    """An overload reply, with at most one thing changed."""
    message = rng.choice((*MESSAGES, "m" * near_border(rng, large)))
    data = rng.choice(({}, {}, {"data": values.any_value(rng)}, {"data": {"code": OVERLOADED}}))
    error = values.shuffled(rng, {"code": OVERLOADED, "message": message} | data)
    nearby = OVERLOADED + rng.choice((rng.randint(-9, 9), rng.randint(-99, 99), 2**32))
    bodies: tuple[JsonObject, ...] = (
        *[{"error": error}] * 3,
        *[{"error": error | {"code": nearby}}] * 2,
        {"error": error | {"code": rng.choice(OTHER_CODES)}},
        {"error": error | {"code": rng.choice(NOT_CODES)}},
        {"error": {name: error[name] for name in rng.sample(list(error), len(error) - 1)}},
        {"error": error, "result": values.any_value(rng)},
        {"error": rng.choice(([error], {"error": error}, OVERLOADED, message))},
        {"result": rng.choice((error, {"error": error}))},
    )
    version = rng.choice(({}, {"jsonrpc": "2.0"}))
    return values.shuffled(rng, {"id": 1} | version | rng.choice(bodies))


@generated(*REPLY_RULES, op=TRIGGERS, examples=90, diagnose=diagnose, smaller=smaller_reply)
def replies(inputs: Inputs) -> st.SearchStrategy[Probe]:
    """An overload reply, and the same with another code, a member lost or one too many."""
    return aimed(lambda rng: judge_reply(_reply(rng, inputs.large)), REPLY_RULES)


def _wait(retry: int, thousandths: int) -> Probe:
    sample = thousandths / 1000
    exact = BASES_MS[retry] * (0.8 + 0.4 * sample)
    expected = {
        "wait_ms": {"$between": [round(exact + off, 2) for off in (-ROUNDING_MS, ROUNDING_MS)]}
    }
    params = {"retry": retry, "sample": sample}
    milder = "retry.all-three-retries" if retry > 1 else None
    return Probe(WAIT, "retry.uniform-jitter", params, expected, refusal_breaks=milder)


@generated(
    "retry.uniform-jitter", "retry.all-three-retries", op=WAIT, diagnose=diagnose, plainer=plainer
)
def waits(_inputs: Inputs) -> st.SearchStrategy[Probe]:
    """Each retry's wait, for any sample."""
    return st.builds(_wait, st.integers(1, 3), st.integers(0, 999))
