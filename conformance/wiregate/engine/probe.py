"""One call to a pure op, with the answer that the rules demand."""

import base64
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from typing import Any, ClassVar

from wiregate.engine.case import Context
from wiregate.engine.errors import AdapterError, Finding, NotRun, Violation
from wiregate.engine.link import JsonObject, Reply, input_size
from wiregate.engine.rules import highest_level
from wiregate.engine.schemas import op_problem, op_reasons, required_members
from wiregate.engine.target import Target
from wiregate.engine.text import clip, first_difference, show_bytes

LARGE_INPUT_BYTES = 8_000_000


@dataclass(frozen=True)
class Probe:
    """`ok` is the expected result, and may give a number as `{"$between": [low, high]}`.

    With no `ok`, a refusal is expected: `refused` lists the reasons that fit, and `twin` holds
    params that differ in that one thing and must be accepted.
    """

    __pydantic_config__: ClassVar = {"extra": "forbid"}

    op: str
    rule: str
    params: JsonObject
    ok: JsonObject | None = None
    refused: tuple[str, ...] = ()
    twin: JsonObject | None = None
    refusal_breaks: str | None = None  # A milder rule, broken when this is refused.
    twin_rule: str | None = None  # Broken when the twin is refused; by default, `rule`.

    def to_json(self) -> JsonObject:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if value not in (None, ())}

    def encoding_problem(self) -> str | None:
        return (
            _bad_base64(self.params) or _bad_base64(self.ok or {}) or _bad_base64(self.twin or {})
        )


@dataclass(frozen=True)
class Blame:
    """The rule that a wrong reply shows to be broken, whichever one its probe aimed at."""

    rule: str | None
    cause: str | None = None


# Names the likely mistake behind a wrong reply, if it is a known one.
Diagnose = Callable[[Probe, Reply], Blame | str | None]
# For a probe that failed, others without the thing that it is about, the plainest first.
Plainer = Callable[[Probe], Iterable[Probe]]


def refusal(op: str, rule: str, params: JsonObject, twin: JsonObject | None = None) -> Probe:
    """For generated input. It may hold a second fault, so any reason fits."""
    return Probe(op, rule, params, refused=tuple(sorted(op_reasons(op))), twin=twin)


def b64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def unb64(text: str) -> bytes:
    return base64.b64decode(text)


def _show(members: JsonObject, around: int = 0) -> str:
    shown = {
        name.removesuffix("_b64"): show_bytes(unb64(value), around)
        if name.endswith("_b64")
        else clip(json.dumps(value, ensure_ascii=False))
        for name, value in members.items()
    }
    if len(shown) == 1:
        return next(iter(shown.values()))
    return "  ".join(f"{name}: {text}" for name, text in shown.items()) or "accepted"


def _is_range(expected: Any) -> bool:
    return isinstance(expected, dict) and "$between" in expected


def _same(expected: Any, actual: Any) -> bool:
    if _is_range(expected):
        low, high = expected["$between"]
        return type(actual) in (int, float) and low <= actual <= high
    if isinstance(expected, dict) and isinstance(actual, dict):
        return expected.keys() == actual.keys() and all(
            _same(value, actual[name]) for name, value in expected.items()
        )
    if isinstance(expected, list) and isinstance(actual, list):
        return len(expected) == len(actual) and all(map(_same, expected, actual))
    return bool(expected == actual) and isinstance(expected, bool) == isinstance(actual, bool)


def _bad_base64(members: JsonObject) -> str | None:
    for name, value in members.items():
        try:
            if name.endswith("_b64"):
                base64.b64decode(value, validate=True)
        except (ValueError, TypeError):
            return f"{name} is not padded base64"
    return None


def _check_shape(op: str, ok: JsonObject) -> None:
    if problem := op_problem(op, "ok", ok) or _bad_base64(ok):
        raise AdapterError(f"the reply to {op} has the wrong shape: {problem}")


def _judge_result(probe: Probe, expected: JsonObject, reply: Reply) -> None:
    if reply.ok is None:
        raise Violation(
            "valid input was refused",
            probe.refusal_breaks or probe.rule,
            expected=_show(expected),
            actual=f"refused ({reply.reason})" if reply.reason else "refused",
        )
    for name, value in expected.items():
        actual = reply.ok.get(name)
        optional = actual is None and name not in required_members(probe.op)
        if optional or _same(value, actual):
            continue
        _check_shape(probe.op, reply.ok)
        message, offset = f"{name} is wrong", 0
        if name.endswith("_b64"):
            offset = first_difference(unb64(value), unb64(actual or ""))
            message = f"the bytes differ at offset {offset}"
        raise Violation(
            message,
            probe.rule,
            expected=_show({name: value}, offset),
            actual=_show({name: actual}, offset),
        )


def _judge_refusal(probe: Probe, reply: Reply) -> None:
    any_reason = op_reasons(probe.op) <= set(probe.refused)
    expected = "refused" if any_reason else f"refused ({' or '.join(probe.refused)})"
    if reply.ok is not None:
        _check_shape(probe.op, reply.ok)
        raise Violation("it was accepted", probe.rule, expected=expected, actual=_show(reply.ok))
    # A word outside the op's vocabulary is the product's own, and says as much as no reason.
    if reply.reason in op_reasons(probe.op) and reply.reason not in probe.refused:
        raise Violation(
            "it was refused for a reason that does not fit",
            probe.rule,
            expected=expected,
            actual=f"refused ({reply.reason})",
        )


def _judge(probe: Probe, reply: Reply, diagnose: Diagnose | None) -> None:
    try:
        if probe.ok is not None:
            _judge_result(probe, probe.ok, reply)
        else:
            _judge_refusal(probe, reply)
    except Violation as violation:
        found = diagnose(probe, reply) if diagnose else None
        blame = found if isinstance(found, Blame) else Blame(None, found)
        violation.rule, violation.cause = blame.rule or violation.rule, blame.cause
        violation.input = _show(probe.params)
        raise


async def _unless_plainer_fails(
    context: Context, found: Violation, controls: Iterable[Probe], diagnose: Diagnose | None
) -> Violation:
    """A fault that a plainer input shows too is not the fault that this input was aimed at."""
    for control in controls:
        if control.rule == found.rule or highest_level([control.rule]) != "MUST":
            continue
        try:
            _judge(control, await context.target.call(control.op, control.params), diagnose)
        except Violation as plainer:
            if highest_level([str(plainer.rule)]) == "MUST":
                plainer.message += " (the case's own input failed too; this one is plainer)"
                return plainer
    return found


async def _check_twin(context: Context, probe: Probe, twin: JsonObject) -> None:
    if (probe.op, twin) in context.large_accepted:
        return
    if (await context.target.call(probe.op, twin)).ok is None:
        raise Violation(
            "the refusal proves nothing: a valid twin of this input was refused too",
            probe.twin_rule or probe.rule,
            expected=f"accepted: {_show(twin)}",
            actual="refused",
        )


async def check_probe(
    context: Context, probe: Probe, diagnose: Diagnose | None = None, plainer: Plainer | None = None
) -> None:
    asked = probe
    try:
        reply = await context.target.call(probe.op, probe.params)
        try:
            _judge(probe, reply, diagnose)
            if probe.twin is not None:
                asked = Probe(probe.op, probe.twin_rule or probe.rule, probe.twin, {})
                await _check_twin(context, probe, probe.twin)
        except Violation as violation:
            controls = plainer(asked) if plainer else ()
            raise await _unless_plainer_fails(context, violation, controls, diagnose) from None
        if reply.ok is not None and input_size(probe.params) > LARGE_INPUT_BYTES:
            context.large_accepted.append((probe.op, probe.params))
    except Finding as finding:
        if not isinstance(finding, NotRun):
            finding.input = finding.input or _show(probe.params)
        raise


async def compare_probe(first: Target, second: Target, probe: Probe) -> None:
    """Whether two implementations agree with each other, be they right or wrong."""
    one, other = [await target.call(probe.op, probe.params) for target in (first, second)]
    if one.ok is None and other.ok is None:
        return
    # A value that the rules leave free within a range may differ.
    free = {name for name, value in (probe.ok or {}).items() if _is_range(value)}
    names = sorted(required_members(probe.op) - free)
    answers = []
    for reply in (one, other):
        if reply.ok is not None:
            _check_shape(probe.op, reply.ok)
        answers.append(None if reply.ok is None else {name: reply.ok[name] for name in names})
    if not _same(*answers):
        shown = ["refused" if answer is None else _show(answer) for answer in answers]
        raise Violation(
            "the two adapters differ",
            (None in answers and probe.refusal_breaks) or probe.rule,
            input=_show(probe.params),
            expected=f"the first gives {shown[0]}",
            actual=f"the second gives {shown[1]}",
        )
