"""From the unedited server and a client of its own, by `record` and `learn`, to its gate."""

import asyncio
import json
import subprocess
import time
import tomllib
from contextlib import asynccontextmanager
from pathlib import Path

import httpx
import pytest

from tests.support.cli import SHARED_DATA, WIREGATE
from tests.support.environments import python_with
from wiregate.areas.m1.keycloak import realm_key
from wiregate.engine.config import Options
from wiregate.engine.connect import make_context
from wiregate.engine.starting import started_server
from wiregate_ref.m1.binding import Binding
from wiregate_ref.m1.protocol import TOKEN_EXCHANGE
from wiregate_ref.m1.server.realm import Realm

pytestmark = [pytest.mark.interop, pytest.mark.ci]
HERE = Path(__file__).parent
SUBJECT = SHARED_DATA.parent / "subjects" / "m1-agents"
BY_HAND = tomllib.loads((HERE / "wiregate.toml").read_text("utf-8"))


@pytest.fixture(scope="module")
def start():
    if not SUBJECT.is_dir():
        pytest.skip("the server is not in ../shared/subjects/m1-agents")
    python = python_with(SUBJECT / "requirements.txt", HERE)
    serving = ["-m", "uvicorn", "--app-dir", str(SUBJECT), "server:app", "--port", "{port}"]
    return [str(python), "-B", *serving]


async def use_it_once(url, keycloak_token):
    """As its own client would: one command that is approved, and one that is not."""
    async with httpx.AsyncClient(base_url=f"{url}/api/v1", trust_env=False, timeout=60) as http:

        async def post(path, **body):
            reply = (await http.post(path, json=body)).raise_for_status()
            return reply.content and reply.json()

        http.headers["authorization"] = f"Bearer {keycloak_token}"
        tokens = await post("/auth/exchange", grant_type=TOKEN_EXCHANGE)
        del http.headers["authorization"]
        refresh = {"grant_type": "refresh_token", "refresh_token": tokens["refresh_token"]}
        tokens = await post("/auth/refresh", **refresh)
        http.headers["authorization"] = f"Bearer {tokens['access_token']}"
        await http.get("/config/companion-bootstrap")
        session = (await post("/sessions"))["id"]
        async with http.stream("GET", f"/events/stream/session/{session}") as stream:
            lines = stream.aiter_lines()

            async def next_event(kind):
                while kind not in (line := await anext(lines)):
                    pass
                return json.loads(line.removeprefix("data:"))["payload"]

            for approved, kind in ((False, "ACTION_REJECTED"), (True, "ACTION_APPROVED")):
                await post("/chat", session_id=session, message="run git status")
                action_id = (await next_event("ACTION_PROPOSED"))["action_id"]
                await post(f"/actions/{action_id}/decision", approved=approved)
                decision = await next_event(kind)
            result = {"exit_code": 0, "stdout": "clean", "stderr": ""}
            path = f"/webhook/callbacks/{decision['execution_id']}"
            await post(path, action_id=action_id, state="succeeded", result=result)


@asynccontextmanager
async def recording(url, capture, exchanges):
    command = [*WIREGATE, "record", "--to", url, "--output", capture]
    process = await asyncio.create_subprocess_exec(*command, stdout=subprocess.PIPE)
    try:
        yield (await process.stdout.readline()).split()[-1].decode()
        async with asyncio.timeout(60):
            while capture.read_text("utf-8").count('"request"') < exchanges:
                await asyncio.sleep(0.1)
    finally:
        process.terminate()
        await process.wait()


async def capture_into(folder, start):
    options = Options(url=BY_HAND["url"], start=start, environment=BY_HAND["environment"])
    context = make_context(options)
    async with started_server(options, context):
        binding, url = context.bindings.get("m1", Binding), context.server.url
        keys = realm_key("sig"), realm_key("enc")
        realm = Realm(binding.issuer, binding, lambda: int(time.time() * 1000), *keys)
        async with recording(url, folder / "capture.har", exchanges=10) as proxy:
            await use_it_once(proxy, realm.keys[-1].sign(realm.claims()))
        async with httpx.AsyncClient(trust_env=False) as http:
            (folder / "openapi.json").write_bytes((await http.get(f"{url}/openapi.json")).content)


def lines_of(table, key=()):
    if not isinstance(table, dict) or "at" in table:
        return {key: table}
    return {k: v for name in table for k, v in lines_of(table[name], (*key, name)).items()}


def to_mend(learnt):
    """The gate's `propose` and `outcomes` count too, though their routes are start.py's."""
    ours, theirs = (
        lines_of(BY_HAND["binding"]["m1"]),
        lines_of(tomllib.loads(learnt)["binding"]["m1"]),
    )
    return {".".join(key) for key in ours if ours[key] != theirs.get(key)}


def test_record_and_learn_give_a_binding_that_finds_its_faults(wiregate, tmp_path, start):
    asyncio.run(capture_into(tmp_path, start))

    learnt, described = (wiregate("learn", name).stdout for name in ("capture.har", "openapi.json"))

    assert len(to_mend(learnt)) <= 5, learnt
    assert all(key.startswith(("calls.propose", "calls.outcomes")) for key in to_mend(learnt)), (
        learnt
    )
    assert tomllib.loads(learnt)["binding"]["digest"] == BY_HAND["binding"]["digest"]
    assert 'exchange.request.subject_token = "bearer"' in described
    assert "CHECK: no event or frame was seen" in described
    variables = "".join(f"{k} = {json.dumps(v)}\n" for k, v in BY_HAND["environment"].items())
    config = f"start = {json.dumps(start)}\n[environment]\n{variables}{learnt}"
    (tmp_path / "wiregate.toml").write_text(config, "utf-8")
    cases = ("--case", "m1-exchange/client/*", "--case", "m1-actions/repeated-callback/*")
    run = wiregate("run", *cases, "--timeout", 30)
    assert {result["broken"] for result in run.results("fail")} == {"exchange.client"}, run.text
