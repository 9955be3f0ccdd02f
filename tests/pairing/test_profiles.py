import socket
import sys
from pathlib import Path

import pytest

from tests.pairing.other_clients import HASTY, PATIENT
from tests.support.adapters import in_real_time
from tests.support.cli import command_line

HERE = Path(__file__).parent
RENAMED = ("--config", HERE / "renamed.toml")
PATIENCE = ("--timeout", "30")


def adapter(name):
    return "--adapter", command_line(sys.executable, HERE / name)


@pytest.mark.slow
def test_the_reference_passes_both_profiles_strictly(wiregate):
    profiles = ("--profile", "pairing-client", "--profile", "relay")

    run = wiregate("run", "--reference", *profiles, "--strict", *PATIENCE)

    assert run.status == 0, run.text
    assert len([result for result in run.results() if result["suite"] != "pairing-policy"]) >= 50
    assert "pairing-room" in run.report["suites"]


@pytest.mark.slow
def test_a_relay_with_everything_renamed_passes_with_a_binding_alone(wiregate):
    run = wiregate(
        "run", *adapter("other_relay.py"), "--profile", "relay", "--strict", *RENAMED, *PATIENCE
    )

    assert run.status == 0, run.text


def test_hooks_work_beside_a_url(wiregate, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        url = f"http://127.0.0.1:{free.getsockname()[1]}"
    (tmp_path / "token").write_text("the-legacy-shared-token\n")
    target = ("--url", url, "--token-file", "token", *adapter("other_relay.py"))

    run = wiregate("run", *target, "--case", "relay-access/other-cred*", *RENAMED, *PATIENCE)

    assert run.status == 0, run.text


def test_that_relay_is_not_blamed_without_its_binding(wiregate):
    run = wiregate("run", *adapter("other_relay.py"), "--case", "relay-pairing/approval-url-*")

    assert (run.status, run.results("fail")) == (2, [])
    assert "does not fit [binding.pairing]" in run.text


def test_the_scripted_relay_speaks_the_binding_too(wiregate):
    cases = ["pairing-flow/slow-down-*", "pairing-room/cancel-*", "pairing-control/[acimqr]*"]
    selection = [word for case in cases for word in ("--case", case)]

    run = wiregate("run", "--reference", *selection, "--strict", *RENAMED, *PATIENCE)

    assert run.status == 0, run.text


@pytest.mark.parametrize("client", [HASTY, PATIENT], ids=lambda client: client.name)
@pytest.mark.slow
def test_a_correct_client_that_chooses_differently_passes(wiregate, client):
    command = command_line(*client.command())

    run = wiregate("run", "--adapter", command, "--suite", "pairing-flow", "--strict", *PATIENCE)

    assert run.status == 0, run.text


@pytest.mark.slow
def test_cases_also_run_in_real_time(wiregate):
    cases = ["pairing-flow/claims-keep-*", "pairing-flow/lost-reply-*/drop", "relay-*/twenty-*"]
    selection = [word for case in cases for word in ("--case", case)]

    run = wiregate(
        "run", "--adapter", in_real_time("pairing-client", "relay"), *selection, *PATIENCE
    )

    assert (run.status, len(run.results("pass"))) == (0, 3), run.text


@pytest.mark.slow
def test_an_owner_acts_through_routes_where_there_is_no_adapter(wiregate, tmp_path):
    (tmp_path / "wiregate.toml").write_text(
        """
        [binding.pairing.calls]
        login = { route = "POST /owner/login", request = { owner = "/user" } }
        decide.route = "POST /owner/decide"
        decide.request = { user_code = "/code", approve = "/yes" }
        revoke = { route = "POST /owner/revoke", request = { device_id = "/id" } }
        """
    )
    start = command_line(sys.executable, HERE / "routed_relay.py") + " {port}"
    target = ("--url", "http://127.0.0.1:{port}", "--start", start)
    cases = ("--case", "relay-access/revok*-[bc]*", "--case", "relay-pairing/denied-*")

    run = wiregate("run", *target, *cases, "--strict", *PATIENCE)

    assert (run.status, len(run.results("pass"))) == (0, 5), run.text
