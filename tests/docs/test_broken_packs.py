"""examples/pack with one mistake: one line that names the area and the file, and exit 2."""

import os
import shutil

import pytest

from tests.support.cli import ROOT

INIT, CASES, REFERENCE = "__init__.py", "cases.py", "reference.py"
PAGE, OPS = "spec/webhook.md", "spec/schemas/ops/webhook.json"
TABLE, VECTORS = "spec/tables/webhook-keys.md", "spec/vectors/webhook.json"
RUN = ("run", "--reference", "--profile", "webhook-receiver", "--jobs", "1")
SPEC = "    spec="

# The file, its text, what replaces that, and what the message must say. Any command meets these.
SHARED = {
    "import": (INIT, "from pathlib", "import nope\nfrom pathlib", "__init__.py:1: ModuleNotF"),
    "exit": (INIT, "from pathlib", "raise SystemExit(1)\nfrom pathlib", "SystemExit"),
    "no-area": (INIT, "AREA = Area(", "AREA = dict(suites=", "expected Area, found dict"),
    "no-comma": (INIT, 'cases",)', 'cases")', "`modules` must be a tuple"),
    "no-spec": (INIT, '"spec"', '"specs"', "there is no folder"),
    "capital": (INIT, '    "webhook",', '    "Webhook",', "only small letters"),
    "suite-taken": (INIT, '    "webhook",', '    "endpoint",', "among the suites"),
    "profile-taken": (INIT, "webhook-receiver", "relay", "among the profiles"),
    "adapter-taken": (INIT, '{"webhook"', '{"endpoint"', "among the adapters"),
    "part-taken": (INIT, SPEC, f'parts={{"editor": ""}},{SPEC}', "among the parts"),
    "server-taken": (INIT, SPEC, f'servers={{"relay": ""}},{SPEC}', "among the servers"),
    "rule-taken": (PAGE, "webhook.fresh", "approval.digest", "already defined in m1/approval.md"),
    "rule-level": (PAGE, "** · decided (harm: command)", "** - decided", "webhook.fresh lacks"),
    "ops-json": (OPS, "\n}}", ",}}", "line 6"),
    "op-taken": (OPS, "webhook.verify.params", "canonicalize.params", "canonical-json.json"),
    "role-taken": (OPS, "receiver.rotate", "relay.swap", "relay.swap, or its role, is taken"),
}
# Only a command that needs the pack's cases meets these.
OWN = {
    "import": (CASES, "vectors = ", "import nope\nvectors = ", "No module named 'nope'"),
    "syntax": (CASES, "vectors = ", "vectors = = ", "SyntaxError"),
    "no-table": (CASES, '"webhook-keys"', '"keys"', "tables/keys.md"),
    "no-rule": (CASES, '@generated("webhook.signature"', '@generated("a.b"', "'a.b' is not a rule"),
    "no-op": (CASES, '"receiver.rotate"', '"receiver.rotat"', "'receiver.rotat' is not an op"),
    "no-scene": (CASES, "Observer[ReceiverScene]", "Observer[int]", "with its Scene"),
    "no-action": (CASES, "def add_key", "def add", "no action for the event add_key"),
    "same-id": (CASES, "vectors = ", 'again = Vectors("webhook")\nvectors = ', "webhook/good"),
    "strategy": (CASES, "st.text(), ", "st.txt(), ", "AttributeError"),
    "reference": (REFERENCE, "import hmac", "import nope", "No module named 'nope'"),
    "serves-ours": (REFERENCE, "verify}", 'verify, "canonicalize": 0}', "'canonicalize' is not"),
    "serves-less": (REFERENCE, '{"webhook.verify": verify}', "{}", "not in OPS or ROLES"),
    "schema": (OPS, '{"enum"', '{"type": "strng", "enum"', "strng"),
    "schema-ref": (OPS, '{"enum"', '{"$ref": "#/$defs/gone", "enum"', "'gone' is not in $defs"),
    "vector-json": (VECTORS, "\n]}", ",]}", "line 6"),
    "vector-key": (VECTORS, '"id": "good",', '"id": "good", "rul": 1,', "vectors.0.rul"),
    "vector-id": (VECTORS, '"too-old"', '"other-body"', "the same id"),
    "vector-rule": (VECTORS, "webhook.fresh", "webhook.frsh", "'webhook.frsh' is not a rule"),
    "twin": (VECTORS, '"twin": "good"', '"twin": "god"', "'god' is not an accepted vector"),
    "table-name": (TABLE, "listed == both", "lsted == both", "lsted is neither"),
    "table-syntax": (TABLE, "listed == both", "listed = both", "'listed = both'"),
    "table-cell": (TABLE, "| | old, new", "| old, new", "a row of Transitions needs"),
    "table-rule": (TABLE, "webhook.rotation", "webhook.turn", "'webhook.turn' is not a rule"),
    "table-empty": (TABLE, "## Transitions", "## Rows", "no row"),
    "invariant": (TABLE, "| | new |", "| | old |", "nothing' is broken by: retire_key, deliver"),
}


@pytest.fixture
def pack(tmp_path):
    site = tmp_path / "site"
    (info := site / "wiregate_webhook-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: wiregate-webhook\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[wiregate.areas]\nwebhook = wiregate_webhook:AREA\n")
    return shutil.copytree(ROOT / "examples/pack/wiregate_webhook", site / "wiregate_webhook")


@pytest.fixture
def complaint(wiregate, pack):
    def run(*arguments):
        done = wiregate(*arguments, env=os.environ | {"PYTHONPATH": str(pack.parent)})
        assert done.status == 2, done.text
        (line,) = (line for line in done.text.splitlines() if "COULD NOT RUN" not in line)
        assert " the area webhook is broken: " in line
        return line

    return run


def edit(path, old, new):
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new), "utf-8")


@pytest.mark.slow
@pytest.mark.parametrize("mistake", SHARED)
def test_a_mistake_in_what_areas_share_stops_a_built_in_suite(pack, complaint, mistake):
    file, old, new, said = SHARED[mistake]
    edit(pack / file, old, new)
    line = complaint("run", "--reference", "--suite", "token-file")
    assert said in line
    assert str(pack / file) in line


@pytest.mark.slow
@pytest.mark.parametrize("mistake", OWN)
def test_a_mistake_in_its_own_files_stops_its_suite(pack, complaint, mistake):
    file, old, new, said = OWN[mistake]
    edit(pack / file, old, new)
    line = complaint(*RUN)
    assert said in line
    assert str(pack / file) in line


@pytest.mark.parametrize("name", ["vectors/endpoint.json", "utf-16.md"])
def test_a_spec_that_cannot_be_read_is_named_and_leaves_no_old_report(pack, complaint, name):
    (pack / "spec" / name).write_text("{}", "utf-16")
    (report := pack / "old.xml").write_text("<testsuites/>")
    assert str(pack / "spec" / name) in complaint(*RUN, "--junit", report)
    assert not report.exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("declared", "command", "said"),
    [
        ('commands=("wiregate_webhook.more",)', "suites", "more.py: the command run is taken"),
        ('servers={"hook": "wiregate_webhook.more"}', "serve", "no attribute 'serve'"),
        ('wiring={"hook": "wiregate_webhook.more"}', "suites", "no attribute 'WIRING'"),
        ('bindings={"hook": "wiregate_webhook.gone:B"}', "suites", "wiregate_webhook.gone"),
    ],
)
def test_a_module_that_it_names_is_checked(pack, complaint, declared, command, said):
    (pack / "more.py").write_text('def register(app): app.command("run")(lambda: None)')
    edit(pack / INIT, SPEC, f"{declared},{SPEC}")
    assert said in complaint(command)


def test_a_broken_case_module_spares_the_other_suites(wiregate, pack):
    edit(pack / CASES, *OWN["import"][1:3])
    env = os.environ | {"PYTHONPATH": str(pack.parent)}
    assert wiregate("run", "--reference", "--case", "token-file/e*", env=env).status == 0


@pytest.mark.slow
def test_a_typo_in_a_running_case_is_not_the_products_fault(wiregate, pack):
    edit(pack / CASES, "keys=[self.scene.new]", "keys=[undefined_name]")
    done = wiregate(*RUN, env=os.environ | {"PYTHONPATH": str(pack.parent)})
    assert done.status == 2
    assert "the area webhook is broken" in done.text
