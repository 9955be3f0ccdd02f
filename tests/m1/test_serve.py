"""`wiregate serve m1`, used by hand, by the reference client, and by `run --url`."""

import asyncio
import socket
import subprocess
import sys
from contextlib import contextmanager

import httpx
import pytest

from tests.support.cli import WIREGATE
from wiregate_ref.m1.client.companion import Companion
from wiregate_ref.m1.client.settings import Settings
from wiregate_ref.transport import client_tls, http_client


class Served:
    def __init__(self, process, folder):
        self._process = process
        self.url = self.read("listening on").split()[-1]
        self.issuer = self.read("issuer").split()[-1]
        self.ca_file = folder / ".wiregate/m1/ca.pem"
        self.http = httpx.Client(
            verify=client_tls(self.ca_file.read_text()), trust_env=False, timeout=60
        )

    def read(self, start):
        for line in self._process.stdout:
            assert "Traceback" not in line
            if line.startswith(start):
                return line.strip()
        raise AssertionError(f"it ended before printing {start!r}")

    def type(self, command, reply):
        print(command, file=self._process.stdin, flush=True)
        return self.read(reply)


@contextmanager
def served(folder, *options):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    command = [*WIREGATE, "serve", "m1", *options]
    with subprocess.Popen(command, cwd=folder, encoding="utf-8", **pipes) as process:
        try:
            yield Served(process, folder)
        finally:
            process.kill()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with served(tmp_path_factory.mktemp("serve")) as running:
        yield running


def test_a_client_logs_in_and_follows_what_is_typed(server):
    ran = []

    async def record(action, stdout, _stderr):
        ran.append(action.args["command"])
        stdout(b"\x1b[2Jhello")
        return 0

    def at_the_keyboard():
        server.read("GET /events/stream/session/dev 200")
        server.type('propose shell {"command": "one"}', "proposed")
        assert "stdout='\\x1b[2Jhello'" in server.type("approve", "outcome")
        server.type("propose", "proposed")
        assert "reason='approval'" in server.type("deny", "outcome")
        assert "reason='expiry'" in server.type("fault expired", "outcome")
        for fault in ("truncate callback", "split stream"):
            server.type(f"fault {fault}", "set")
        server.type("rotate", "rotated")
        assert "succeeded" in server.type("fault duplicate", "outcome")
        server.type("fault drop stream", "set")
        assert "succeeded" in server.type("fault reorder", "outcome")

    async def use_it():
        client = http_client(server.ca_file.read_text())
        companion = Companion(Settings(server.url, server.issuer), client, {}, record)
        try:
            browser = await client.get(companion.begin_login())
            await companion.complete_login(browser.headers["location"])
            await companion.connect("dev")
            await asyncio.to_thread(at_the_keyboard)
        finally:
            await companion.close()

    asyncio.run(use_it())
    assert ran == ["one", "echo signed", "echo signed"]


@pytest.mark.parametrize(("fault", "status"), [("5xx", 503), ("overload", 429), ("drop", None)])
def test_a_fault_spoils_one_request(server, fault, status):
    def post():
        try:
            return server.http.post(f"{server.url}/auth/exchange").status_code
        except httpx.TransportError:
            return None

    server.type(f"fault {fault} exchange", "set")
    assert [post(), post()] == [status, 400]


@pytest.mark.parametrize(
    ("command", "problem"),
    [
        ("aprove", "did you mean 'approve'"),
        ("approve act-0", "no such action"),
        ("propose shell [1]", "JSON object"),
        ('propose shell {"a": 1, "a": 2}', "same name"),
        ("fault 5xx", "choose from"),
    ],
)
def test_a_bad_command_is_explained(server, command, problem):
    assert problem in server.type(command, "error")


@pytest.mark.parametrize("headers", [{"origin": "https://page.invalid"}, {"host": "page.invalid"}])
def test_web_pages_are_turned_away(server, headers):
    url = f"{server.issuer}/.well-known/openid-configuration"
    assert server.http.get(url).status_code == 200
    assert server.http.get(url, headers=headers).status_code == 403


def test_url_alone_runs_the_anonymous_suite(server, wiregate):
    target = ("--url", server.url, "--ca-file", server.ca_file, "--timeout", "30")
    run = wiregate("run", *target, "--suite", "m1-anonymous", "--strict")
    assert run.status == 0, run.text


@pytest.mark.slow
def test_a_real_keycloak_token_runs_what_needs_no_minting(server, wiregate):
    token_file = server.type("token", "wrote").removeprefix("wrote ")
    assert (
        sys.platform == "win32"
        or server.ca_file.with_name("keycloak.token").stat().st_mode & 0o77 == 0
    )
    target = ("--url", server.url, "--ca-file", server.ca_file, "--token-file", token_file)
    run = wiregate("run", *target, "--suite", "m1-exchange", "--timeout", "30")

    assert run.results("fail", "warn", "error") == [], run.text
    assert "m1-exchange/tokens-swapped" in {result["case"] for result in run.results("pass")}
    assert all("[binding.m1] issuer" in r["message"] for r in run.results("unsupported"))
    assert "eyJ" not in str(run.report)


@pytest.mark.slow
def test_a_server_that_trusts_the_runners_realm_needs_no_hooks(tmp_path, wiregate):
    with socket.create_server(("127.0.0.1", 0)) as free:
        issuer = f"http://127.0.0.1:{free.getsockname()[1]}/realms/wiregate"
    (tmp_path / "wiregate.toml").write_text(f'[binding.m1]\nissuer = "{issuer}"\n')
    with served(tmp_path, "--issuer", issuer) as server:
        target = ("--url", server.url, "--ca-file", server.ca_file, "--timeout", "30")
        run = wiregate("run", *target, "--suite", "m1-exchange", "--strict")
    assert run.status == 0, run.text


def test_an_issuer_over_plain_http_must_be_on_loopback(wiregate):
    run = wiregate("serve", "m1", "--issuer", "http://sso.invalid/realms/m1")
    assert (run.status, "--issuer must" in run.stderr) == (2, True)
