import json

import pytest
from jsonschema import Draft202012Validator

from tests.spec.generated_files import derived_files
from wiregate.engine.area import SPEC
from wiregate.engine.reference import ReferenceAdapter
from wiregate.engine.specfiles import op_areas, spec_json


@pytest.mark.parametrize("path", sorted((SPEC / "schemas").rglob("*.json")), ids=lambda p: p.stem)
def test_schema_is_valid(path):
    schema = json.loads(path.read_bytes())
    assert list(Draft202012Validator(Draft202012Validator.META_SCHEMA).iter_errors(schema)) == []


def test_derived_files_are_current():
    stale = [name for name, text in derived_files() if (SPEC / name).read_text("utf-8") != text]
    assert stale == [], "run `make spec`"


def test_every_op_is_described_and_the_reference_serves_it():
    adapter = ReferenceAdapter()
    for op, area in op_areas().items():
        definitions = spec_json(f"schemas/ops/{area}.json")["$defs"]
        assert definitions[f"{op}.params"].get("description"), op
        assert f"{op}.ok" in definitions, op
        assert area == "instance" or callable(adapter.find(op))  # The kit serves those.
