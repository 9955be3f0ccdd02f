"""`serve app-server`: its command, and the reference client under each of its faults."""

import asyncio
import subprocess
import sys
from contextlib import asynccontextmanager

import pytest
from websockets.asyncio.client import connect

from tests.support.cli import WIREGATE
from wiregate.areas.remote.serve import FAULTS, FaultyAppServer
from wiregate_kit.clock import VirtualClock
from wiregate_ref.remote import rpc
from wiregate_ref.remote.channel import Channel
from wiregate_ref.remote.client import Client
from wiregate_ref.remote.failures import Failure
from wiregate_ref.remote.profiles import Profile
from wiregate_ref.remote.services import Services

TOKEN = "0123456789abcdef0123456789abcdef"
AT_START_UP = {
    "5xx": "upgrade",
    "redirect": "upgrade",
    "rotate": "auth",
    "echo-token": "initialize",
}
# What three requests get.
ON_THE_WIRE = {
    "overload": ["overloaded 1", "overloaded 2", "result 3"],
    "overload-always": ["overloaded 1", "overloaded 2", "overloaded 3"],
    "malformed": ["malformed 1", "malformed 2", "malformed 3"],
    "truncate": ["junk"] * 3,
    "split": ["result 1", "result 2", "result 3"],
    "duplicate": ["result 1", "result 1", "result 2", "result 2", "result 3", "result 3"],
    "reorder": ["result 2", "result 1"],
}
SILENT = {"stall-handshake": "connect", "stall-initialize": "initialize"}


@asynccontextmanager
async def client_of(fault, tmp_path, **services):
    (tmp_path / "token").write_text(TOKEN)
    async with FaultyAppServer(TOKEN, fault).listening() as url:
        client = Client(Services(**services))
        try:
            yield client, Profile("test", url, str(tmp_path / "token"), "/a", "/b")
        finally:
            client.disconnect()


def test_every_fault_is_tested():
    assert {*AT_START_UP, *ON_THE_WIRE, *SILENT, "stall", "drop"} == set(FAULTS)


@pytest.mark.parametrize("fault", AT_START_UP)
def test_a_fault_at_start_up(fault, tmp_path):
    async def connect_twice():
        async with client_of(fault, tmp_path) as (client, profile):
            await client.connect(profile)
            assert fault == "rotate"
            await client.connect(profile)

    with pytest.raises(Failure) as raised:
        asyncio.run(connect_twice())
    assert raised.value.reason == AT_START_UP[fault]


@pytest.mark.parametrize("fault", SILENT)
def test_a_stall_at_start_up(fault, tmp_path):
    async def wait_out_the_cap():
        clock, stages = VirtualClock(0), asyncio.Queue()
        async with client_of(fault, tmp_path, clock=clock, on_stage=stages.put_nowait) as (
            client,
            p,
        ):
            attempt = asyncio.create_task(client.connect(p))
            while await stages.get() != SILENT[fault]:
                pass
            await asyncio.wait([attempt], timeout=0.2)
            await clock.advance(15_000)
            await attempt

    with pytest.raises(Failure, match="time ran out"):
        asyncio.run(wait_out_the_cap())


@pytest.mark.parametrize("fault", ON_THE_WIRE)
def test_a_fault_in_the_replies(fault):
    async def three_requests():
        headers, info = {"Authorization": f"Bearer {TOKEN}"}, {"name": "n", "version": "1"}
        async with (
            FaultyAppServer(TOKEN, fault).listening() as url,
            connect(url, additional_headers=headers, proxy=None) as socket,
        ):
            for method in ("initialize", "account/read"):
                await socket.send(rpc.encode(rpc.Request(0, method, {"clientInfo": info})))
                assert rpc.parse_message(await socket.recv()).kind == "result"
            for number in (1, 2, 3):
                await socket.send(rpc.encode(rpc.Request(number, "model/list", {})))
            return [rpc.parse_message(await socket.recv()) for _ in ON_THE_WIRE[fault]]

    replies = asyncio.run(asyncio.wait_for(three_requests(), 60))
    assert [f"{r.kind} {r.id}" if r else "junk" for r in replies] == ON_THE_WIRE[fault]


@pytest.mark.parametrize(("fault", "failure"), [("drop", "closed"), ("stall", "peer-unresponsive")])
def test_a_fault_that_ends_the_connection(fault, failure, tmp_path):
    async def one_request():
        clock = VirtualClock(0)
        async with client_of(fault, tmp_path, clock=clock) as (client, profile):
            await client.connect(profile)
            call = asyncio.create_task(client.request("model/list", {}))
            await asyncio.wait([call], timeout=0.2 if fault == "stall" else 60)
            await clock.advance(50_000)
            return call.exception().reason, client.status.failure

    assert asyncio.run(one_request()) == ("closed", failure)


def test_the_client_sends_a_pong_every_30_seconds():
    class Quiet:
        pongs = 0

        async def receive(self):
            await asyncio.Event().wait()

        async def send(self, _text):
            pass

        async def keep_alive(self):
            self.pongs += 1

    async def pongs_by(*times):
        clock, transport = VirtualClock(0), Quiet()
        Channel(transport, Services(clock=clock)).watch()
        return [await clock.advance(time) and transport.pongs for time in times]

    assert asyncio.run(pongs_by(29_999, 30_000, 49_000)) == [0, 1, 1]


@pytest.mark.slow
def test_the_command_makes_a_token_and_passes_its_suite(wiregate, tmp_path):
    token_file = tmp_path / ".wiregate" / "app-server.token"
    command = [*WIREGATE, "serve", "app-server"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[-1]
            target = ("--url", url, "--token-file", token_file)
            outcome = wiregate("run", "--profile", "app-server", "--strict", *target)
            no_token = wiregate("run", "--profile", "app-server", "--url", url)
        finally:
            server.terminate()
        printed = server.stdout.read()

    assert outcome.status == 0, outcome.text
    assert (no_token.status, "--token-file" in no_token.text) == (2, True)
    assert token_file.read_text().strip() not in printed
    assert sys.platform == "win32" or token_file.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(("--fault", "overlod"), "did you mean 'overload'"), (("--token-file", "."), "a directory")],
)
def test_bad_options(wiregate, arguments, message):
    outcome = wiregate("serve", "app-server", *arguments)
    assert (outcome.status, message in outcome.stderr) == (2, True), outcome.text
