"""The shared mechanisms of live cases, each on the smallest scene that shows it."""

import base64
import gzip
import json
import zlib
from urllib.parse import quote

import httpx
import pytest
from websockets.asyncio.client import connect

from tests.engine.test_live_peers import on_stage
from wiregate.engine.errors import AdapterError, Violation
from wiregate.live import manners
from wiregate.live.confinement import Confinement
from wiregate.live.monitors import judge
from wiregate.live.scene import arranging
from wiregate.live.trace import Entry

SECRET = "Zk3v+Q9x/Tb7LmW2pRc8YdHn5s_0123456789abcdef"
RAW = SECRET.encode()
MUST, SHOULD = "app-server.bearer", "app-server.auth-status"
DISGUISES = {
    "plain": RAW,
    "its-end": RAW[-16:],
    "hex": RAW.hex().upper().encode(),
    "percent-twice": quote(quote(SECRET, safe=""), safe="").encode(),
    "json-escapes": json.dumps(SECRET).replace("/", "\\/").replace("+", "\\u002B").encode(),
    "gzip": gzip.compress(RAW * 9),
    "zlib-in-base64": base64.b64encode(zlib.compress(RAW * 9)),
    **{f"base64-after-{n}": base64.b64encode(b"x" * n + RAW + b"y") for n in range(3)},
    "across-blocks-of-filler": b"x" * (3 * 8192 - 7) + RAW[:15] + b"x" * 20_000,
    "base64url": base64.urlsafe_b64encode(b"user:" + RAW),
}


def leaks(*entries):
    confinement = Confinement()
    confinement.add(SECRET, "the key", MUST, "sso POST /token body:key", "* header:authorization")
    return [violation.message for violation in judge([confinement], entries)]


def request(path, body=b"", **more):
    return Entry("client", "sso", "request", body, "POST", path, by_subject=True, **more)


@pytest.mark.parametrize("name", DISGUISES)
def test_a_secret_is_found_in_any_disguise(name):
    assert len(leaks(request("/chat", DISGUISES[name]))) == 1


def test_a_secret_may_go_to_its_destinations_and_not_beside_them():
    allowed = json.dumps({"key": SECRET}).encode()
    assert leaks(request("/token", allowed, headers=[("Authorization", SECRET)])) == []
    assert leaks(
        request("/token", json.dumps({"key": SECRET, "detail": SECRET}).encode()),
        request("/token", allowed, headers=[("X-Debug", SECRET)]),
        Entry("client", "runner", "log", SECRET, "stderr", by_subject=True),
    ) == [
        "the key is in: sso POST /token body:detail",
        "the key is in: sso POST /token header:x-debug",
        "the key is in: log stderr",
    ]


@pytest.mark.parametrize("manner", manners.MANNERS)
def test_a_rude_peer_is_still_understood_by_ordinary_libraries(manner):
    message = {"path": "a/é€", "n": 1}

    async def script(scene):
        scene.journal.manners = frozenset({manner})
        peer = await scene.peer("server")
        peer.route("GET", "/plain", lambda request: request.respond(200, message))
        peer.route("GET", "/ws", lambda request: request.accept_websocket().send(message))
        async with httpx.AsyncClient(trust_env=False) as client:
            assert (await client.get(f"{peer.url()}/plain")).json() == message
        socket = await connect(f"{peer.url('ws')}/ws", proxy=None)
        assert json.loads(await socket.recv()) == message
        socket.transport.abort()

    on_stage(script)


def test_raced_requests_all_arrive_before_any_is_answered():
    async def script(scene):
        peer = await scene.peer("server")
        racing = scene.background(scene.dial.race([httpx.Request("GET", peer.url())] * 3))
        for request in [await peer.take() for _ in range(3)]:
            request.respond(204)
        assert [response.status_code for response in await racing] == [204] * 3

    on_stage(script)


def test_a_should_hides_no_must_and_a_leak_is_seen_though_the_case_failed_otherwise():
    async def script(scene):
        scene.warn(SHOULD, "sloppy")
        scene.journal.add(request("/chat", scene.confine(None, "the key", MUST)))
        raise Violation("it never came", "app-server.health", timed_out=True)

    with pytest.raises(Violation) as caught:
        on_stage(script)
    assert (caught.value.rule, caught.value.timeline[-2].mark) == (MUST, "broke")


def test_what_fails_while_arranging_breaks_no_rule():
    async def script(scene):
        with arranging():
            scene.check(False, "the login failed")

    with pytest.raises(AdapterError, match="could not be set up"):
        on_stage(script)
