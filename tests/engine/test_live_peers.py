"""The scripted peers, against independent clients and the runner's own dialer."""

import asyncio
import ssl

import httpx
import pytest
from starlette.responses import PlainTextResponse
from websockets.asyncio.client import connect

from wiregate.engine.case import Context
from wiregate.engine.errors import Violation
from wiregate.engine.target import Target
from wiregate.live import tls
from wiregate.live.dialer import Unreachable
from wiregate.live.faults import Fault
from wiregate.live.scene import Scene
from wiregate_ref.serving import serving


def on_stage(script, patience=20):
    async def staged():
        async with Scene.staged(Context(Target(), patience=patience)) as scene:
            await script(scene)

    asyncio.run(staged())


@pytest.mark.parametrize("secure", [False, True])
def test_routes_answer_and_other_requests_wait_for_the_case(secure):
    async def script(scene):
        peer = await scene.peer("server", tls.server_context() if secure else None)
        peer.route("POST", "/echo/*", lambda request: request.respond(201, request.json))
        echoed = await scene.dial.request("POST", f"{peer.url()}/echo/1", json={"a": "é"})
        assert (echoed.status_code, echoed.json()) == (201, {"a": "é"})

        asking = scene.background(scene.dial.request("GET", f"{peer.url()}/other?x=1"))
        request = await peer.take("/other")
        assert request.query == {"x": "1"}
        request.start_stream()
        request.write(b"ab")
        request.write(b"c")
        request.end()
        assert (await asking).content == b"abc"
        assert len(peer.connections) == 1

    on_stage(script)


@pytest.mark.parametrize("fault", [Fault.DROP, Fault.RESET, Fault.TRUNCATE])
def test_a_broken_answer_is_an_error_for_the_dialer(fault):
    async def script(scene):
        peer = await scene.peer("server")
        peer.route("*", "*", lambda request: request.fail(fault))
        await scene.dial.request("GET", peer.url())

    with pytest.raises(Unreachable):
        on_stage(script)


@pytest.mark.parametrize("certificate", ["wrong-name", "untrusted", "expired"])
def test_a_refused_certificate_shows_as_a_connection_with_no_request(certificate):
    async def script(scene):
        peer = await scene.peer("server", tls.server_context(certificate))
        trust = ssl.create_default_context(cadata=tls.ca_pem())
        async with httpx.AsyncClient(verify=trust, trust_env=False) as client:
            with pytest.raises(httpx.ConnectError, match="CERTIFICATE_VERIFY_FAILED"):
                await client.get(peer.url())
        await scene.until(lambda: peer.connections[0].closed, "the connection to end")
        assert peer.requests == []

    on_stage(script)


def test_websocket_barrier_follows_everything_sent_before_it():
    async def script(scene):
        peer = await scene.peer("server")

        async def client():
            async with connect(peer.url("ws"), proxy=None) as socket:
                await socket.send(await socket.recv())
                await socket.send("not json")
                await socket.recv()

        scene.background(client())
        socket = (await peer.take()).accept_websocket()
        socket.send_text('{"id":1}', pieces=3)
        assert await socket.messages.take("an echo") == {"id": 1}
        await socket.barrier()
        assert socket.messages.drain() == ["not json"]
        socket.send({})
        await socket.wait_closed()
        assert socket.close_code == 1000

    on_stage(script)


def test_dialer_reports_a_refused_upgrade_and_talks_over_an_accepted_one():
    async def script(scene):
        peer = await scene.peer("server")
        peer.route(
            "GET", "/", lambda r: r.accept_websocket().send(1) if r.bearer else r.respond(401)
        )
        assert (await scene.dial.websocket(peer.url("ws"))).status == 401
        upgrade = await scene.dial.websocket(peer.url("ws"), {"authorization": "Bearer x"})
        assert await upgrade.socket.messages.take("a greeting") == 1

    on_stage(script)


def test_a_case_sees_the_caller_hang_up():
    async def script(scene):
        peer = await scene.peer("server")
        asking = scene.background(scene.dial.request("GET", peer.url()))
        request = await peer.take()
        assert not request.wire.closed
        asking.cancel()
        await scene.until(lambda: request.wire.closed, "a hang-up")

    on_stage(script)


def test_a_failure_has_a_timeline_with_secrets_masked():
    async def script(scene):
        peer, secret = await scene.peer("server"), scene.secret("s3cret/value+here")
        peer.route("*", "*", lambda request: request.respond(200, {"echo": secret}))
        await scene.dial.request("GET", peer.url(), params={"x": secret})
        scene.equal(secret, "other", "echo")

    with pytest.raises(Violation) as caught:
        on_stage(script)
    lines = [step.text for step in caught.value.timeline]
    assert "GET /?x=[secret]" in lines
    assert lines[-1] == "BROKEN: wrong echo"
    assert "s3cret" not in repr(caught.value)


def test_what_never_comes_is_a_violation():
    async def script(scene):
        await (await scene.peer("server")).take("/never")

    with pytest.raises(Violation, match="/never"):
        on_stage(script, patience=0.01)


def test_an_asgi_app_is_served_on_loopback():
    async def script(scene):
        async with serving(PlainTextResponse("hello"), tls=tls.server_context()) as port:
            response = await scene.dial.request("GET", f"https://localhost:{port}/")
        assert response.text == "hello"

    on_stage(script)
