"""The transport under the reference's HTTP clients, against a scripted peer."""

import httpx
import pytest

from tests.engine.test_live_peers import on_stage
from wiregate.live import tls
from wiregate.live.faults import Fault
from wiregate_ref.transport import http_client


def with_peer(script, certificate="good"):
    async def staged(scene):
        peer = await scene.peer("server", tls.server_context(certificate))
        peer.route("POST", "/echo", lambda request: request.respond(200, request.body))
        async with http_client(tls.ca_pem()) as client:
            await script(scene, peer, client)

    on_stage(staged)


def test_a_connection_is_kept_until_the_server_closes_it():
    async def script(scene, peer, client):
        for body in (b"", b"a" * 1_000_000, b"b"):
            assert (await client.post(f"{peer.url()}/echo", content=body)).content == body
        assert len(peer.connections) == 1
        peer.connections[0].close()
        await scene.give_time()
        assert (await client.post(f"{peer.url()}/echo", content=b"c")).content == b"c"

    with_peer(script)


def test_a_stream_has_a_connection_of_its_own_which_ends_with_it():
    async def script(scene, peer, client):
        peer.route("GET", "/stream", lambda request: request.start_stream())
        async with client.stream("GET", f"{peer.url()}/stream"):
            assert (await client.post(f"{peer.url()}/echo", content=b"a")).content == b"a"
        await scene.until(lambda: peer.connections[0].closed, "the hang-up")
        assert not peer.connections[1].closed

    with_peer(script)


@pytest.mark.parametrize("fault", [Fault.DROP, Fault.RESET, Fault.TRUNCATE])
def test_a_broken_answer_is_an_httpx_error_and_spoils_no_later_request(fault):
    async def script(_scene, peer, client):
        peer.route("GET", "/", lambda request: request.fail(fault))
        with pytest.raises(httpx.TransportError):
            await client.get(peer.url())
        assert (await client.post(f"{peer.url()}/echo", content=b"a")).content == b"a"

    with_peer(script)


@pytest.mark.parametrize("certificate", ["wrong-name", "untrusted", "expired"])
def test_a_bad_certificate_gets_no_request(certificate):
    async def script(_scene, peer, client):
        with pytest.raises(httpx.TransportError):
            await client.post(f"{peer.url()}/echo")
        assert peer.connections and not peer.requests

    with_peer(script, certificate)


def test_a_header_that_would_split_the_request_is_not_sent():
    async def script(_scene, peer, client):
        with pytest.raises(httpx.TransportError):
            await client.post(f"{peer.url()}/echo", headers={"a": "b\r\nc: d"})
        assert not peer.connections

    with_peer(script)
