"""The reference, the vectors and the generators against independent implementations."""

import json
import sys
from random import Random

import pytest
import rfc8785

from tests.support.cli import ROOT, command_line
from tests.support.node import typescript_example
from wiregate.areas.canonical_json import defects, texts
from wiregate.engine.pure_suite import SIZES
from wiregate.engine.vectors import join_bytes, load_vectors
from wiregate_ref.canonical import canonicalize, dumps, loads
from wiregate_ref.refusal import Refusal


def by_rfc8785(data):
    return rfc8785.dumps(json.loads(data, parse_int=float))


def node(name):
    return command_line("node", typescript_example() / f"{name}.js")


def python(name):
    return command_line(sys.executable, ROOT / "examples" / "python" / f"{name}.py")


def test_rfc8785_confirms_every_accepted_vector():
    for vector in load_vectors("canonical-json").values():
        if vector.ok:
            expected = join_bytes(vector.ok["canonical_b64"]["$bytes"])
            assert by_rfc8785(join_bytes(vector.params["json_b64"]["$bytes"])) == expected, (
                vector.id
            )


@pytest.mark.parametrize(
    "make", [texts.numbers, texts.wide_object, texts.long_string, texts.document]
)
def test_reference_agrees_with_rfc8785_and_its_output_is_a_fixed_point(make):
    for seed in range(150):
        data = make(Random(seed), SIZES[seed % len(SIZES)]).encode()
        canonical = canonicalize(data)
        assert canonical == by_rfc8785(data) == canonicalize(canonical) == dumps(loads(data)), seed


def test_a_planted_defect_is_refused_and_its_twin_is_not():
    reasons = set()
    for seed in range(600):
        bad, twin = defects.plant(Random(seed), 1 + seed % 40)
        assert canonicalize(twin) == by_rfc8785(twin)
        with pytest.raises(Refusal) as refused:
            canonicalize(bad)
        reasons.add(refused.value.reason)
    assert reasons == set(defects.DEFECTS)


def test_input_cannot_forge_the_marker_around_a_number():
    with pytest.raises(Refusal, match="surrogate"):
        canonicalize(rb'[1e-7,"\udfff1,2\udfff"]')


@pytest.mark.parametrize(
    "value", [float("nan"), 2**53 + 1, "\ud83d\ude00", {1: 0, "1": 0}, 10**5000], ids=type
)
def test_dumps_refuses_what_the_wire_would(value):
    with pytest.raises(Refusal):
        dumps(value)


@pytest.mark.slow
def test_typescript_example_passes_strict(wiregate):
    suites = ("canonical-json", "digest", "digest-sign", "digest-bindings")
    run = wiregate(
        "run", "--adapter", node("adapter"), "--strict", *(f"--suite={s}" for s in suites)
    )
    assert run.status == 0, run.text


@pytest.mark.parametrize(
    ("start", "name"), [(node, "peers/npm-canonicalize"), (python, "pypi_rfc8785")]
)
@pytest.mark.slow
def test_a_faithful_library_conforms_with_warnings(wiregate, start, name):
    run = wiregate("run", "--adapter", start(name), "--effort", 2)
    assert (run.status, {result["status"] for result in run.results()}) == (0, {"pass", "warn"})


@pytest.mark.parametrize(
    ("start", "name", "cause"),
    [(node, "peers/sort-and-rebuild", "sort-and-rebuild"), (python, "json_dumps", "json.dumps")],
)
def test_a_common_recipe_fails_with_a_shrunk_input_and_its_cause(wiregate, start, name, cause):
    run = wiregate("run", "--adapter", start(name), "--case", "canonical-json/generated/names")
    (found,) = run.results("fail")
    assert (run.status, cause in found["cause"]) == (1, True)
    assert len(found["input"]) <= 30
