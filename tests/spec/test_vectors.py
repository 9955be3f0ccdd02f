"""Vectors, schemas and models agree."""

import json
from collections import Counter

import pytest

from wiregate.engine.area import SPEC
from wiregate.engine.rules import catalogue
from wiregate.engine.schemas import op_problem, op_reasons, schema_problem
from wiregate.engine.specfiles import spec_json
from wiregate.engine.vectors import load_vectors, to_probe

FILES = sorted(path.stem for path in (SPEC / "vectors").glob("*.json"))
pytestmark = pytest.mark.parametrize("name", FILES)


def test_file_fits_the_schema_and_ids_are_unique(name):
    stored = spec_json(f"vectors/{name}.json")
    assert schema_problem("vectors", stored) is None
    assert len(load_vectors(name)) == len(stored["vectors"])


def test_params_results_and_reasons_fit_their_op(name):
    for vector in load_vectors(name).values():
        probe = to_probe(vector)
        assert op_problem(probe.op, "params", probe.params) is None, vector.id
        assert set(probe.refused) <= op_reasons(probe.op), vector.id
        if probe.ok is not None:
            ok = {
                member: value["$between"][0] if "$between" in json.dumps(value) else value
                for member, value in probe.ok.items()
            }
            assert op_problem(probe.op, "ok", ok) is None, vector.id


def test_a_twin_is_accepted_at_least_as_firmly_as_its_refusal(name):
    vectors = load_vectors(name)
    for vector in vectors.values():
        if vector.twin:
            twin = vectors[vector.twin]
            assert (twin.op, twin.ok is not None) == (vector.op, True), vector.id
            if catalogue()[vector.rule].level == "MUST":
                assert catalogue()[twin.refusal_breaks or twin.rule].level == "MUST", vector.id


def test_no_two_vectors_have_the_same_input(name):
    vectors = load_vectors(name).values()
    inputs = Counter(json.dumps([vector.op, vector.params]) for vector in vectors)
    assert [text[:200] for text, times in inputs.items() if times > 1] == []
