"""A server that the run starts, and the happy path that is tried before the cases."""

import socket
import subprocess
import sys

import pytest
import tomli_w

from tests.support.cli import WIREGATE, command_line
from tests.support.servers import http_server

CASE = ("--case", "m1-exchange/good-token-is-exchanged", "--timeout", 30)
SERVER = """
import os, sys, urllib.request
from contextlib import asynccontextmanager
import uvicorn
from starlette.applications import Starlette
from starlette.routing import Mount
from wiregate_kit.clock import SystemClock
from wiregate_ref import digest
from wiregate_ref.m1.binding import Binding
from wiregate_ref.m1.server.agents import Agents
from wiregate_ref.m1.server.app import agents_app
from wiregate_ref.m1.server.jwks import RealmKeys
from wiregate_ref.transport import http_client

ISSUER, clock = os.environ["ISSUER"], SystemClock()

@asynccontextmanager
async def lifespan(app):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    direct.open(ISSUER + "/protocol/openid-connect/certs", timeout=30).close()
    async with http_client() as client:
        agents = Agents(clock, Binding(exchange_body="json"), digest.Binding())
        app.mount("/api/v1", agents_app(agents, RealmKeys(ISSUER, client, clock)))
        yield

app = Starlette(lifespan=lifespan)
if __name__ == "__main__":
    uvicorn.run(app, port=int(sys.argv[1]), log_level="warning")
"""
FITTING = {"m1": {"prefix": "/api/v1", "exchange_body": "json"}}


@pytest.fixture
def configure(tmp_path):
    (tmp_path / "server.py").write_text(SERVER)

    def write(**settings):
        start = {"start": [sys.executable, "server.py", "{port}"]}
        table = start | {"environment": {"ISSUER": "{issuer}"}} | settings
        (tmp_path / "wiregate.toml").write_text(tomli_w.dumps(table))

    return write


def test_a_misfit_stops_the_run_with_lines_that_then_fit(wiregate, configure, tmp_path):
    configure()

    misfit = wiregate("run", *CASE)

    assert (misfit.status, misfit.results("fail")) == (2, []), misfit.text
    assert "runner > server: POST /auth/exchange" in misfit.stdout
    lines = "[binding.m1]" + misfit.stdout.split("\n[binding.m1]")[1].split("\n\n")[0]
    assert lines in misfit.report["problems"][0]
    with (tmp_path / "wiregate.toml").open("a") as config:
        config.write(lines)
    fitting = wiregate("run", *CASE)
    assert (fitting.status, len(fitting.results("pass"))) == (0, 1), fitting.text


@pytest.mark.parametrize(("status", "exit_status"), [(404, 2), (400, 1), (500, 1)])
def test_only_a_call_that_is_not_understood_is_put_down_to_the_wire(wiregate, status, exit_status):
    with http_server(lambda *_: (status, {"error": "invalid_request"})) as host:
        case = "relay-pairing/claim-before-approval-is-pending"
        run = wiregate("run", "--url", f"http://{host}", "--case", case, "--timeout", 30)

    assert run.status == exit_status, run.text


def test_a_campaign_starts_its_server_too(wiregate, tmp_path):
    command = command_line(*WIREGATE, "serve", "app-server", "--token-file", "token", "--port")
    target = ("--start", f"{command} {{port}}", "--url", "ws://127.0.0.1:{port}")
    selection = ("--token-file", "token", "--case", "app-server/generated/callers-*")
    (tmp_path / "token").write_text("t" * 40)

    run = wiregate("fuzz", *target, *selection, "--duration", 0.1)

    assert (run.status, len(run.results("pass"))) == (0, 1), run.text


def test_a_command_that_fails_says_why(wiregate, configure):
    configure(environment={})

    run = wiregate("run", *CASE)

    assert run.status == 2
    assert "exited with status 1" in run.text
    assert "KeyError: 'ISSUER'" in run.text


def test_a_port_that_is_taken_is_not_tested_instead(wiregate, configure):
    with socket.create_server(("127.0.0.1", 0)) as other:
        configure(url=f"http://127.0.0.1:{other.getsockname()[1]}")
        run = wiregate("run", *CASE)

    assert run.status == 2
    assert "already" in run.text


def test_pytest_serves_an_app_that_fetches_its_keys_as_it_starts(tmp_path):
    (tmp_path / "server.py").write_text(SERVER)
    settings = {"environment": {"ISSUER": "{issuer}"}, "binding": FITTING, "cases": [CASE[1]]}
    (tmp_path / "test_gate.py").write_text(
        "from wiregate.pytest_plugin import conformance\n"
        f"test_gate = conformance(app='server:app', timeout=30, **{settings!r})\n"
    )

    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:hypothesispytest"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)

    assert "1 passed" in done.stdout, done.stdout
