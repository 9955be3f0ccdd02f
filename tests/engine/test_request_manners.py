"""The runner's own requests, when it is rude."""

import pytest

from tests.engine.test_live_peers import on_stage
from wiregate.live.manners import FRAGMENTS, SPRAWLS


def test_a_chunked_body_is_sent_again_with_a_length_if_the_server_asks():
    def needs_a_length(request):
        request.respond(200 if "content-length" in request.headers else 411, request.json)

    async def script(scene):
        scene.journal.manners = frozenset([FRAGMENTS])
        peer = await scene.peer("server")
        peer.route("POST", "*", needs_a_length)
        reply = await scene.dial.request("POST", peer.url(), json={"a": "é"})
        assert (reply.status_code, reply.json()) == (200, {"a": "é"})
        framings = [each.headers.get("transfer-encoding") for each in peer.requests]
        assert framings == ["chunked", None]

    on_stage(script)


@pytest.mark.parametrize(
    ("body", "sent"),
    [(b'{"a":"/"}', b' {\n\t"a": "\\/"\n}\r\n'), (b'{"a":1,"a":2}', None), (b"{", None)],
)
def test_a_body_sprawls_only_if_it_keeps_its_meaning(body, sent):
    async def script(scene):
        scene.journal.manners = frozenset([SPRAWLS])
        peer = await scene.peer("server")
        peer.route("POST", "*", lambda request: request.respond())
        headers = {"content-type": "application/json"}
        await scene.dial.request("POST", peer.url(), content=body, headers=headers)
        assert peer.requests[0].body == (sent or body)
        assert peer.requests[0].headers["content-type"] == "application/json; charset=UTF-8"

    on_stage(script)
