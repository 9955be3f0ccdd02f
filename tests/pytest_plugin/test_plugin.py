"""The plugin, in a user's repository and a pytest process of its own."""

import os
import re
import shlex
import socket
import subprocess
import sys
import textwrap

import pytest
import tomli_w

from tests.support.cli import WIREGATE

HEAD = """
import json
from wiregate.pytest_plugin import conformance
from wiregate_kit import Adapter, Unsupported
from wiregate_ref.canonical import canonicalize
from wiregate_ref.refusal import Refusal

def kit(function):
    ops = {"canonicalize": lambda params: {"canonical": function(params["json"])}}
    return Adapter("mine", "1", ops, refusals=(Refusal,))

def dumps(text):
    return json.dumps(json.loads(text), separators=(",", ":")).encode()

def unfilled(text):
    raise Unsupported("not yet")
"""
# With `dumps`, the first passes, the second breaks a MUST and the third a SHOULD.
GOOD, BAD, LAX = (f"canonical-json/{name}" for name in ("array-of-one", "nan", "duplicate"))


@pytest.fixture
def project(tmp_path):
    """Writes the test module, if one is given, and runs pytest."""
    (tmp_path / "pytest.ini").write_text("[pytest]\nfilterwarnings = error\n")

    def run(source, *arguments, folder=tmp_path):
        if source:
            (tmp_path / "test_gate.py").write_text(HEAD + textwrap.dedent(source))
        env = {key: value for key, value in os.environ.items() if not key.startswith("PYTEST_")}
        return subprocess.run(
            [sys.executable, "-m", "pytest", "-q", "-ra", "-p", "no:hypothesispytest", *arguments],
            cwd=folder,
            env=env,
            capture_output=True,
            text=True,
            timeout=600,
        )

    return run


def gate(function, *cases, more=""):
    return f"test_gate = conformance(adapter=kit({function}), cases={list(cases)}, {more})"


def assert_ends(done, status, counts):
    assert (done.returncode, done.stdout.splitlines()[-1].partition(" in ")[0]) == (
        status,
        counts,
    ), done.stdout + done.stderr


def test_a_must_fails_with_its_lesson_and_a_should_only_under_strict(project):
    done = project(gate("dumps", GOOD, BAD, LAX))
    assert_ends(done, 1, "1 failed, 1 passed, 1 xfailed")
    assert "FAIL canonical-json.non-finite (MUST" in done.stdout
    assert "Only the cases that match" in done.stdout
    replay = next(line for line in done.stdout.splitlines() if line.startswith("  replay"))
    assert_ends(project(None, *shlex.split(replay)[2:]), 1, "1 failed")
    strict = project(None, "--wiregate-strict", "-k", "canonical-json.duplicate-name")
    assert_ends(strict, 1, "1 failed, 2 deselected")


def test_the_baseline_waives_but_not_when_stale_expired_or_unknown(project, tmp_path):
    def waive(*entries):
        table = {"format": 1, "waive": [{"reason": "known"} | entry for entry in entries]}
        (tmp_path / "known.toml").write_text(tomli_w.dumps(table))

    (tmp_path / "elsewhere").mkdir()
    source = gate("dumps", GOOD, BAD, more="baseline='known.toml'")
    waive({"case": BAD})
    assert_ends(project(source, "..", folder=tmp_path / "elsewhere"), 0, "1 passed, 1 xfailed")
    waive({"case": BAD, "expires": "2001-01-01"}, {"case": GOOD}, {"case": "canonical-json/no"})
    done = project(source)
    assert_ends(done, 1, "3 failed")
    assert all(word in done.stdout for word in ("expired", "is stale", "is unknown"))


def test_an_unfilled_op_is_no_pass(project):
    assert_ends(project(gate("unfilled", GOOD, LAX)), 1, "1 failed, 1 skipped")


@pytest.mark.parametrize("workers", ["0", "2"])
def test_a_gate_in_which_nothing_ran_fails(project, workers):
    done = project(gate("unfilled", LAX), "-n", workers)
    assert_ends(done, 1, "1 skipped")
    assert "COULD NOT RUN" in done.stdout


def test_a_config_file_with_a_command_is_spread_over_workers(project, tmp_path):
    config = {"adapter": [*WIREGATE, "adapter"], "cases": ["canonical-json/array-of-???"]}
    (tmp_path / "wiregate.toml").write_text(tomli_w.dumps(config))
    assert project(None).returncode == pytest.ExitCode.NO_TESTS_COLLECTED
    assert_ends(project(None, "wiregate.toml", "-n", "2"), 0, "2 passed")


def test_generated_cases_run_in_process_and_leave_the_event_loop_free(project):
    source = gate("canonicalize", "canonical-json/generated/names", more="effort=0.1")
    source += "\ndef test_mine():\n    import asyncio; asyncio.run(asyncio.sleep(0))"
    assert_ends(project(source), 0, "2 passed")


def test_wrong_settings_are_named(project, tmp_path):
    mistakes = {
        "": "nothing to test",
        "adapter='x', suites=['canonical']": "did you mean 'canonical-json'",
        "adapter='x', profile='m1-server'": "did you mean 'profiles'",
        "app=kit, url='http://localhost:{port}'": "with app, url must be like",
        "adapter='exit 3'": "exited with status 3",
    }
    gates = (f"test_{number} = conformance({words})" for number, words in enumerate(mistakes))
    done = project("\n".join(gates))
    assert_ends(done, pytest.ExitCode.INTERRUPTED, "5 errors")
    assert [cause for cause in mistakes.values() if cause not in done.stdout] == []
    assert "Traceback" not in done.stdout


def test_without_the_plugin_a_gate_fails_instead_of_vanishing(project):
    done = project(gate("canonicalize", GOOD), "-p", "no:wiregate")
    assert_ends(done, 1, "1 failed")
    assert "plugin is not loaded" in done.stdout


def test_where_it_is_not_used_it_imports_nothing_else(project, tmp_path):
    (tmp_path / "test_plain.py").write_text(
        "import sys\n"
        "def test_plain():\n"
        "    loaded = {name for name in sys.modules if name.startswith(('wiregate', 'pydantic'))}\n"
        "    plugin = 'wiregate.pytest_plugin'\n"
        "    assert loaded == {'wiregate', plugin, plugin + '.summary', plugin + '.uncollected'}\n"
    )
    assert_ends(project(None), 0, "1 passed")


def test_a_reply_that_comes_after_its_deadline_is_not_taken_for_a_later_one(project):
    source = """
        import asyncio
        late = []

        async def op(params):
            if not late:
                late.append(asyncio.Event())
                await late[0].wait()
            late[0].set()
            await asyncio.sleep(0)
            return {"canonical": params["json"]}

        cases = ["canonical-json/array-of-???"]
        test_gate = conformance(
            adapter=Adapter("mine", "1", {"canonicalize": op}), cases=cases, timeout=2
        )
    """
    done = project(source)
    assert_ends(done, 1, "1 failed, 1 passed")
    assert "did not answer canonicalize" in done.stdout


RELAY = """
    from contextlib import asynccontextmanager
    from starlette.applications import Starlette
    from starlette.responses import JSONResponse
    from starlette.routing import Mount
    from wiregate_kit.clock import SystemClock
    from wiregate_ref.pairing.binding import Binding
    from wiregate_ref.pairing.ledger import Terms
    from wiregate_ref.pairing.relay import Relay

    @asynccontextmanager
    async def lifespan(app):
        yield {"relay": Relay(SystemClock(), lambda connection: None, Binding(), Terms()).app}
        open("stopped", "w").close()

    async def from_state(scope, receive, send):
        await scope["state"]["relay"](scope, receive, send)

    async def lax(scope, receive, send):
        await JSONResponse({})(scope, receive, send)

    cases = ["relay-pairing/malformed-bodies-get-a-4xx"]
    test_good = conformance(
        app=Starlette(routes=[Mount("", from_state)], lifespan=lifespan), cases=cases
    )
    test_lax = conformance(app=Starlette(routes=[Mount("", lax)]), cases=cases)
"""


def test_an_asgi_app_is_served_with_its_lifespan(project, tmp_path):
    done = project(RELAY)
    assert_ends(done, 1, "1 failed, 1 passed")
    assert "FAILED test_gate.py::test_lax::" in done.stdout
    assert (tmp_path / "stopped").exists()


def test_workers_may_not_share_one_running_server(project):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        done = project(f"test_gate = conformance(url='{url}', suites=['relay-access'])", "-n2")
        assert done.returncode != 0
        assert "add --dist loadgroup" in done.stdout
        grouped = project(None, "-n2", "--dist=loadgroup", "-vv")
    workers = re.findall(r"^\[(gw\d)\] .*relay-access/", grouped.stdout, re.M)
    assert len(workers) > 1 == len(set(workers))


def test_a_token_that_is_printed_or_logged_in_process_is_a_leak(project):
    source = """
        import logging, pathlib, sys
        from wiregate.areas.remote.client.adapter import ROLES

        def gate(leak):
            class Client(ROLES["remote-client"]):
                async def connect(self, params):
                    leak(pathlib.Path(params["token_file"]).read_text())
                    return await super().connect(params)

            adapter = Adapter("mine", "1", roles={"remote-client": Client}, refusals=(Refusal,))
            return conformance(adapter=adapter, cases=["remote-retry/*-is-retried/thread-list"])

        own = logging.getLogger("own")
        own.propagate, own.handlers = False, [logging.StreamHandler(sys.stderr)]
        test_discreet = gate(len)
        test_prints = gate(print)
        test_logs = gate(logging.getLogger("client").warning)
        test_logs_to_its_own_handler = gate(own.warning)
    """
    done = project(source)
    assert_ends(done, 1, "3 failed, 1 passed")
    assert done.stdout.count("\nFAIL remote-redaction.no-leak") == 3


@pytest.mark.parametrize(
    "source",
    [
        "def test_other(): pass\nconformance(adapter=kit(dumps))",
        "def test_other(): pass\ngates = [conformance(adapter=kit(dumps))]",
        "def test_gate(): conformance(adapter=kit(dumps))",
    ],
)
def test_a_gate_that_is_never_collected_fails_the_session(project, source):
    done = project(source)
    assert (done.returncode > 0, "assign it to a name" in done.stdout) == (True, True)


def test_a_config_file_named_beside_its_folder_is_collected(project, tmp_path):
    settings = {"adapter": [*WIREGATE, "adapter"], "cases": [GOOD]}
    (tmp_path / "wiregate.toml").write_text(tomli_w.dumps(settings))
    assert_ends(project("def test_other(): pass", ".", "wiregate.toml"), 0, "2 passed")
