import base64
import json

from wiregate.engine.area import SPEC
from wiregate.engine.rules import catalogue
from wiregate_ref.canonical import canonicalize


def test_an_export_is_enough_for_a_unit_test(wiregate, tmp_path):
    assert wiregate("export", "my spec").status == 0
    folder = tmp_path / "my spec"
    assert {path.suffix for path in folder.rglob("*") if path.is_file()} == {".md", ".json"}
    for name in ("README.md", "schemas/report.json", "vectors/canonical-json.json"):
        assert (folder / name).read_bytes() == (SPEC / name).read_bytes()
    assert [rule["id"] for rule in json.loads((folder / "rules.json").read_bytes())] == [
        *catalogue()
    ]

    for path in (folder / "vectors").glob("*.json"):
        text = (folder / "vectors-expanded" / path.name).read_text()
        expanded, stated = json.loads(text), json.loads(path.read_bytes())["vectors"]
        ids = [vector["id"] for vector in expanded["vectors"]]
        assert '"$bytes"' not in text
        assert sorted(ids + expanded["too_large"]) == sorted(vector["id"] for vector in stated)
        assert {vector.get("twin") for vector in expanded["vectors"]} <= {None, *ids}

    expanded = json.loads((folder / "vectors-expanded/canonical-json.json").read_bytes())
    accepted = [vector for vector in expanded["vectors"] if "ok" in vector]
    assert len(accepted) > 100 > len(expanded["too_large"]) > 0
    for vector in accepted:
        output = canonicalize(base64.b64decode(vector["params"]["json_b64"]))
        assert output == base64.b64decode(vector["ok"]["canonical_b64"])

    assert wiregate("export", "my spec").status == 0


def test_it_writes_nothing_where_it_would_replace_a_file(wiregate, tmp_path):
    (tmp_path / "README.md").write_text("mine")
    outcome = wiregate("export", ".")
    assert outcome.status == 2
    assert "README.md exists with other content" in outcome.stderr
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("README.md", "mine")]


def test_a_file_in_place_of_the_folder_is_named(wiregate, tmp_path):
    (tmp_path / "spec").touch()
    outcome = wiregate("export", "spec")
    assert outcome.status == 2
    assert "cannot write spec" in outcome.stderr
