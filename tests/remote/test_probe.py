import asyncio
import json
import socket
from contextlib import AsyncExitStack
from dataclasses import asdict

import pytest

from wiregate.areas.remote.serve import FaultyAppServer
from wiregate.areas.remote.tools.probe import Attempt
from wiregate.live.tls import ca_pem, server_context

TOKEN = "0123456789abcdef0123456789abcdef"
GOOD = TOKEN.encode()


async def _pipe(reader, writer):
    while data := await reader.read(4096):
        writer.write(data)
    writer.close()


async def tls_in_front(cleanup, port):
    async def forward(reader, writer):
        up_reader, up_writer = await asyncio.open_connection("127.0.0.1", port)
        both = _pipe(reader, up_writer), _pipe(up_reader, writer)
        await asyncio.gather(*both, return_exceptions=True)

    front = await asyncio.start_server(forward, "127.0.0.1", 0, ssl=server_context())
    cleanup.callback(front.close)
    return front.sockets[0].getsockname()[1]


def diagnose(tmp_path, url="ws://127.0.0.1:{port}", content=GOOD, token=TOKEN, fault=None, ca=None):
    async def probe():
        async with AsyncExitStack() as cleanup:
            served = await cleanup.enter_async_context(FaultyAppServer(token, fault).listening())
            port = int(served.rpartition(":")[2])
            ports = {"port": port, "tls": await tls_in_front(cleanup, port)}
            attempt = Attempt(url.format(**ports), tmp_path / "token", ca)
            await attempt.run()
            return attempt.diagnosis

    if content is not None:
        (tmp_path / "token").write_bytes(content)
    diagnosis = asyncio.run(probe())
    assert TOKEN not in json.dumps(asdict(diagnosis))
    return diagnosis


def test_every_stage_of_a_good_connection_is_timed(tmp_path):
    diagnosis = diagnose(tmp_path, "wss://127.0.0.1:{tls}/app", ca=ca_pem())

    assert diagnosis.failure is None
    assert {stage.outcome for stage in diagnosis.stages.values()} == {"ok"}
    assert all(stage.milliseconds is not None for stage in diagnosis.stages.values())
    assert "unverified" in diagnosis.stages["health"].detail


@pytest.mark.parametrize(
    ("stage", "cause", "setup"),
    [
        ("policy", "loopback", {"url": "ws://127.0.0.1:{port}/?token=1"}),
        ("token", "Check the path", {"content": None}),
        ("token", "32 or more", {"content": b"short"}),
        ("tls", "no TLS of its own", {"url": "wss://127.0.0.1:{port}"}),
        ("tls", "--ca-file", {"url": "wss://127.0.0.1:{tls}"}),
        ("upgrade", "expect TLS", {"url": "ws://127.0.0.1:{tls}"}),
        ("upgrade", "another token", {"token": "other"}),
        (
            "upgrade",
            "byte order mark",
            {"content": b"\xef\xbb\xbf" + GOOD, "token": f"\ufeff{TOKEN}"},
        ),
        ("upgrade", "health route", {"url": "ws://127.0.0.1:{port}/healthz"}),
        ("upgrade", "redirect", {"fault": "redirect"}),
        ("upgrade", "gateway", {"fault": "5xx"}),
        ("initialize", "token was accepted", {"fault": "echo-token"}),
    ],
)
def test_it_names_the_stage_and_the_cause(tmp_path, stage, cause, setup):
    diagnosis = diagnose(tmp_path, **setup)

    assert [name for name, each in diagnosis.stages.items() if each.outcome == "failed"] == [stage]
    assert cause in diagnosis.cause


def test_the_command_with_nothing_listening(wiregate, tmp_path):
    (tmp_path / "token").write_bytes(GOOD)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = f"ws://127.0.0.1:{reserved.getsockname()[1]}"
        outcome = wiregate("probe", url, "--token-file", "token")

    assert outcome.status == 1
    assert "FAILED (network)" in outcome.stdout
    assert "Nothing listens" in outcome.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        # There is no token file either, so nothing would be dialled if the refusal broke.
        (("wss://192.0.2.1",), "--allow-remote"),
        (("ws://127.0.0.1:1", "--ca-file", __file__), "CA certificate"),
    ],
)
def test_bad_options(wiregate, arguments, message):
    outcome = wiregate("probe", *arguments, "--token-file", "missing")
    assert (outcome.status, message in outcome.stderr) == (2, True), outcome.text
