"""Two products that were written without sight of the spec, each gated unedited."""

import sys
from pathlib import Path

import pytest

from tests.support.cli import command_line

pytestmark = pytest.mark.interop
HERE = Path(__file__).parent
CLIENT = ("--adapter", command_line(sys.executable, "-B", HERE / "m1_client_adapter.py"))
RELAY = ("--start", command_line(sys.executable, "-B", HERE / "relay" / "app.py"))
CLIENTS_FAULTS = {
    "approval.denial",  # It forgets a denial that comes before the proposal, or during a fetch.
    "approval.malformed",  # Deep JSON ends its stream for good.
    "approval.runs",  # It verifies over the output of json.dumps.
    "callback.own-secrets",
    "callback.redaction",
    "event-stream.resume",  # An id counts only beside data.
    "m1-keys.refetch",  # Actions clear each other's cache.
    "m1-keys.settings",  # It lacks three settings that its document names.
    "m1-login.redirect-uri",
    "m1-login.scopes",
    "m1-token.other-user",  # A new login inherits the last user's actions.
    "m1-token.outage",  # A token reply of `null` ends its stream and its outbox.
    "m1-token.sign-out",  # It waits for a refresh that may never end.
    "m1-transport.stall",  # Its deadline is for each read, so a reply that drips never ends.
}


@pytest.mark.parametrize(
    ("config", "target", "faults"),
    [("m1_client.toml", CLIENT, CLIENTS_FAULTS), ("relay.toml", RELAY, set())],
    ids=["m1_client", "relay"],
)
def test_it_is_failed_for_its_real_faults_alone(wiregate, config, target, faults):
    run = wiregate("run", "--config", HERE / config, *target, "--effort", 0.2)

    assert {result["broken"] for result in run.results("fail")} == faults, run.text
    # The client's stream really crashes once every grant has died.
    assert [r for r in run.results("error") if "Task exception" not in r["message"]] == []
    assert len(run.results("unsupported")) <= 0.2 * len(run.results())


def test_without_its_binding_the_client_is_not_blamed(wiregate):
    run = wiregate("run", *CLIENT, "--suite", "m1-callbacks")

    assert (run.status, run.results("fail")) == (2, []), run.text
    assert 'exchange.request.subject_token = "/keycloak_token"' in run.stdout
