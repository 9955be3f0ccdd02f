import asyncio
import json
import random

import pytest

from tests.interop.codex.server import running_codex
from tests.support.doors import DOORS, open_door
from wiregate_ref.remote.client import Client
from wiregate_ref.remote.profiles import Profile
from wiregate_ref.remote.services import Services

pytestmark = pytest.mark.interop
PINNED = "0.159.1"


@pytest.fixture(scope="module", params=[pytest.param(PINNED, marks=pytest.mark.ci), "0.155.1"])
def codex(request, tmp_path_factory):
    with running_codex(request.param, tmp_path_factory.mktemp("codex")) as server:
        yield server


def gate(wiregate, server):
    target = ("--url", server.url, "--token-file", server.token_file)
    return wiregate("run", "--profile", "app-server", "--strict", "--timeout", 30, *target)


def test_it_conforms(wiregate, codex):
    outcome = gate(wiregate, codex)

    assert outcome.status == 0, outcome.text
    assert {result["status"] for result in outcome.results()} == {"pass"}
    assert codex.token_file.read_text() not in outcome.text + json.dumps(outcome.report)


@pytest.mark.ci
def test_without_auth_it_fails(wiregate, tmp_path):
    with running_codex(PINNED, tmp_path, auth=False) as server:
        outcome = gate(wiregate, server)

    assert outcome.status == 1, outcome.text
    assert {result["broken"] for result in outcome.results("fail")} == {"app-server.bearer"}


@pytest.mark.parametrize("door", DOORS)
def test_behind_an_open_door_it_fails(wiregate, codex, door):
    with open_door(codex.url, codex.token_file.read_text(), door) as url:
        target = ("--url", url, "--token-file", codex.token_file, "--timeout", 30)
        outcome = wiregate("run", "--case", "app-server/wrong-credential/*", *target)
    assert outcome.status == 1, outcome.text
    assert {result["broken"] for result in outcome.results("fail")} == {"app-server.bearer"}


def test_the_reference_client_rides_out_real_overload(codex, record_property):
    waits = []

    def jitter():
        waits.append(random.random())
        return waits[-1]

    async def burst_until_overloaded():
        client = Client(Services(jitter=jitter))
        await client.connect(Profile("codex", codex.url, str(codex.token_file), "/repo", "/repo"))
        assert (client.status.state, client.status.account) == ("ready", "signed-out")
        try:
            # Whether a burst fills the server's 128 slots depends on the scheduler.
            for _ in range(50):
                calls = (
                    client.request("account/read", {"refreshToken": False}) for _ in range(400)
                )
                replies = await asyncio.gather(*calls)
                assert {reply.kind for reply in replies} == {"result"}
                if waits:
                    return
        finally:
            client.disconnect()

    asyncio.run(burst_until_overloaded())

    assert waits, "the server was never overloaded"
    record_property("summary", f"Codex: 400 reads at once were served, after {len(waits)} retries")


def test_probe_reaches_it(wiregate, codex):
    outcome = wiregate("probe", codex.url, "--token-file", codex.token_file)

    assert outcome.status == 0, outcome.text
    assert "signed-out" in outcome.stdout


@pytest.mark.ci
def test_probe_names_a_shared_bom(wiregate, tmp_path):
    with running_codex(PINNED, tmp_path, file_starts_with=b"\xef\xbb\xbf") as server:
        outcome = wiregate("probe", server.url, "--token-file", server.token_file, "--json")

    diagnosis = json.loads(outcome.stdout)
    assert (outcome.status, diagnosis["failure"]) == (1, "auth")
    assert "byte order mark" in diagnosis["cause"]
