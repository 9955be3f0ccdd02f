import asyncio
import json
from pathlib import Path

import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus

from wiregate_ref.clock import SystemClock
from wiregate_ref.pairing.client import Editor, PairingClient
from wiregate_ref.refusal import Refusal


def reference_client(relay, **options):
    """One whose owner approves as soon as the code is shown."""
    secrets = {}
    editor = Editor(
        {"user": relay.url}, secrets, {}, "Desk", lambda _, code: relay.approve(code), SystemClock()
    )
    return PairingClient(editor, **options), secrets


def owner_socket(relay, owner="alice", **options):
    url = f"{relay.url.replace('http', 'ws')}/ws/owner"
    return connect(url, additional_headers=relay.cookie(owner), proxy=None, **options)


def test_the_reference_client_pairs_and_talks_to_its_owner(serve_relay):
    relay = serve_relay("--interval", "1")

    async def echo(socket, _session):
        await socket.send('{"type":"update"}')
        async for frame in socket:
            await socket.send(frame)

    async def converse():
        client, _ = reference_client(relay, serve=echo)
        async with owner_socket(relay) as alice, owner_socket(relay, "bob") as bob:
            await client.connect()
            device_id = json.loads(await alice.recv())["device_id"]
            request = {"type": "catalog", "id": 1, "device_id": device_id, "owner": "mallory"}
            request |= {"targets": 5, "error": "a-word-of-its-own"}
            await bob.send(json.dumps(request))
            await alice.send(json.dumps(request))
            heard = json.loads(await alice.recv()), json.loads(await bob.recv())
        await client.close()
        return heard

    alice_heard, bob_heard = asyncio.run(converse())

    assert (alice_heard["error"], alice_heard["owner"]) == ("a-word-of-its-own", "alice")
    assert bob_heard["type"] == "failure"


def test_another_site_cannot_act_with_the_owners_cookie(serve_relay):
    relay = serve_relay()
    started, claim = relay.start()
    form = {"code": started["user_code"], "action": "approve"}

    async def open_from_elsewhere():
        await owner_socket(relay, origin="http://127.0.0.1:1")

    for token in ("", "é", relay.form_token(started["user_code"], "bob")):
        forged = relay.http.post(
            "/pair/approve", data=form | {"form": token}, headers=relay.cookie()
        )
        assert forged.status_code == 403
    assert "frame-ancestors 'none'" in forged.headers["content-security-policy"]
    assert claim().json() == {"error": "authorization_pending"}
    assert relay.http.get("/sign-in", params={"key": "wrong"}).status_code == 403
    assert relay.http.post("/pair/start", content=b"x" * 70_000).status_code == 400
    with pytest.raises(InvalidStatus):
        asyncio.run(open_from_elsewhere())


@pytest.mark.parametrize(
    ("fault", "reason", "kept"),
    [("lose-claim", "pair-again", 0), ("session-5xx", "unavailable", 1)],
)
def test_a_fault_reaches_the_client(serve_relay, fault, reason, kept):
    client, secrets = reference_client(serve_relay("--interval", "1", "--fault", fault))

    with pytest.raises(Refusal) as refusal:
        asyncio.run(client.connect())

    assert (refusal.value.reason, len(secrets)) == (reason, kept)


def test_the_slow_down_fault_delays_even_an_approved_claim(serve_relay):
    relay = serve_relay("--fault", "slow-down")
    started, claim = relay.start()
    claim()
    relay.approve(started["user_code"])

    assert claim().json() == {"error": "slow_down"}
    assert "access_token" in claim().json()


@pytest.mark.slow
def test_on_a_url_alone_the_cases_that_need_no_owner_run(serve_relay, wiregate):
    renamed = ("--config", str(Path(__file__).with_name("renamed.toml")))
    relay = serve_relay(*renamed)

    run = wiregate("run", "--url", relay.url, "--profile", "relay", "--timeout", "30", *renamed)

    assert {result["status"] for result in run.results()} == {"pass", "unsupported"}
    assert len(run.results("pass")) == 13
    assert run.status != 0


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--fault", "slowdown"], "slow-down"),
        (["--owner", " "], "printable"),
        (["--lifetime", "5"], "shorter"),
    ],
)
def test_bad_options_are_explained(wiregate, options, complaint):
    run = wiregate("serve", "relay", *options)

    assert (run.status, complaint in run.stderr) == (2, True), run.text
