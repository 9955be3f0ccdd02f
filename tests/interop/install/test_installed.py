import json

import pytest

from wiregate.engine.catalogue import all_suites
from wiregate.engine.rules import catalogue
from wiregate.tools.init.languages import LANGUAGES

pytestmark = pytest.mark.interop


def assert_it_has_its_data_files(type_in, folder):
    assert [rule["id"] for rule in json.loads(type_in("wiregate rules --json"))] == [*catalogue()]
    type_in("wiregate export spec")
    for name, language in LANGUAGES.items():
        type_in(f"wiregate init --lang {name} --profile remote-client")
        assert language.kit_files()
        for path, data in language.kit_files().items():
            assert (folder / path).read_bytes() == data


@pytest.mark.ci
def test_a_wheel_holds_everything(install, shell):
    type_in, folder = shell(install("wheel"))
    assert "my venv" in type_in('python -c "import wiregate; print(wiregate.__file__)"')
    type_in("wiregate run --reference --suite canonical-json --suite remote-retry --html r.html")
    assert "Conforms" in (folder / "r.html").read_text(encoding="utf-8")
    assert_it_has_its_data_files(type_in, folder)


@pytest.mark.parametrize("version", ["3.11", "3.13"])
@pytest.mark.parametrize("kind", ["wheel", "git"])
def test_the_reference_passes_and_init_works(install, shell, kind, version):
    type_in, folder = shell(install(kind, version))
    assert f"Python {version}." in type_in("python --version")
    type_in("wiregate run --reference --strict --json report.json")
    assert json.loads((folder / "report.json").read_bytes())["suites"] == [*all_suites()]
    assert_it_has_its_data_files(type_in, folder)
