"""A connection outlasts every legal framing, and all that a client sends to keep it alive."""

import json
from collections.abc import Callable
from functools import partial
from itertools import product

from wsproto import events

from wiregate.areas.remote.server.conversation import ACCOUNT_READ, FRAMES, Conversation
from wiregate.areas.remote.server.rules import KEEPS, REPLIES
from wiregate.areas.remote.server.scene import AppServerScene
from wiregate.live.cases import case
from wiregate.live.manners import FRAGMENTS, SPRAWLS, TRICKLES

PAYLOADS = (b"", b"\xff\x00\xc3", b"x" * 125, b'{"id":9,"method":"model/list"}')
SIZES = {"medium": [125, 126, 127, 128, 255, 256, 4_096]}
SIZES["large"] = [16_384, 32_767, 32_768, 65_535, 65_536, *[70_000] * 5]
NOTIFICATIONS = (
    {"method": "wiregate/noSuchEvent"},
    {"method": "wiregate/noSuchEvent", "params": {"id": 1, "text": "\u00e9" * 200}},
    {"method": "$/wiregate", "jsonrpc": "2.0"},
    {"method": "thread/goal/get", "params": {}},
    {"method": "model/list", "params": {}},
)


def _controls(kind: type[events.Ping | events.Pong], talk: Conversation) -> None:
    for payload in PAYLOADS:
        talk.socket.send_frame(kind(payload))


KEEP_ALIVE: dict[str, Callable[[Conversation], object]] = {
    "ping": partial(_controls, events.Ping),
    "pong": partial(_controls, events.Pong),
    "notification": lambda talk: talk.send_at_once([*NOTIFICATIONS]),
}


@case(KEEPS, each=KEEP_ALIVE)
async def keep_alive_frame(scene: AppServerScene, send: Callable[[Conversation], object]) -> None:
    """It is served after hundreds of these, also if they are the last before a silence."""
    talk = await scene.connect()
    _controls(events.Pong, talk)
    await talk.socket.barrier()
    await talk.initialize()
    for _ in range(3):
        talk.socket.send({"method": "initialized"})
        for _ in range(22 if scene.on_loopback else 1):
            send(talk)
        await talk.works()
    send(talk)


@case(KEEPS)
async def fragmented_request(scene: AppServerScene) -> None:
    """It is answered in few fragments or many, cut inside a character, around a ping, trickled."""
    talk = await scene.initialized()
    await talk.works(pieces=5)
    await talk.works(request_id="x" * 300, pieces=1_000)
    await _in_rude_manners(scene, talk)


async def _in_rude_manners(scene: AppServerScene, talk: Conversation) -> None:
    for manners in ({FRAGMENTS}, {TRICKLES}, {SPRAWLS}, {FRAGMENTS, TRICKLES}):
        scene.journal.manners = frozenset(manners)
        await talk.works(request_id="\U0001f600" + "".join(sorted(manners)))


@case(KEEPS)
async def frames_cut_anywhere(scene: AppServerScene) -> None:
    """A frame follows another at once, and its head comes byte by byte, for each kind of length."""
    talk = await scene.initialized()
    for size, head_bytes in ((100, 6), (300, 8), (66_000, 14)):
        requests = [talk.request(*ACCOUNT_READ) for _ in range(2)]
        texts = [json.dumps(requests[0]), json.dumps(requests[1]).ljust(size)]
        for text in texts:
            talk.socket.wire.sent(text, "message", on=talk.socket.upgrade)
        first, second = map(FRAMES.send_data, texts)
        cuts = range(len(first) + 1, len(first) + head_bytes + 2)
        talk.socket.wire.write_cut(bytes(first + second), cuts)
        await talk.expect_served(requests)


@case(KEEPS)
async def compressed_messages(scene: AppServerScene) -> None:
    """Two connections offer compression. If the server agrees, each uses it, but not always."""
    talks = [await scene.initialized(deflate=True) for _ in range(2)]
    for (size, pieces), talk in product(((1, 1), (1, 3), (20_000, 1), (1, 1)), talks):
        await talk.works(request_id=f"{talks.index(talk)}-" * size, pieces=pieces)
        await talk.expect_served(talk.send_reads([None]))
    await _in_rude_manners(scene, talks[0])


@case(KEEPS, REPLIES)
async def fragments_interleave(scene: AppServerScene) -> None:
    """Connections send fragments in turn, some empty or compressed, while another asks."""
    talks = [await scene.initialized(deflate=deflate) for deflate in (False, False, True)]
    requests = [talk.request(*ACCOUNT_READ, f"from-{n}") for n, talk in enumerate(talks)]
    for start, end in ((0, 0), (0, 15), (15, 15), (15, 1_000), (1_000, None)):
        for talk, text in zip(talks, map(json.dumps, requests), strict=True):
            if end is None:
                talk.socket.wire.sent(text, "message", on=talk.socket.upgrade)
            talk.socket.send_frame(events.TextMessage(text[start:end], True, end is None))
            talk.socket.send_frame(events.Pong(b""))
            await talk.socket.barrier()
        if end == 15:
            (await scene.initialized()).leave("close")
    for talk, request in zip(talks, requests, strict=True):
        await talk.response(request)


@case(KEEPS, each=SIZES)
async def long_request(scene: AppServerScene, sizes: list[int]) -> None:
    """It is answered at the edges of a frame's length and of usual buffers, whole or in two."""
    talk = await scene.initialized()
    for size, pieces in product(sizes, (1, 2)):
        text = json.dumps(request := talk.request(*ACCOUNT_READ))
        talk.socket.send_text("{" + text[1:].rjust(size - 1), pieces)
        await talk.response(request)
    await talk.read("model/list", {"futureMember": "\u20ac" * (sizes[-1] // 3 - 30)})


@case(REPLIES)
async def long_reply(scene: AppServerScene) -> None:
    """A long id takes the reply to each edge of a frame's length."""
    talk = await scene.initialized()
    await talk.works(request_id="x")
    replies = (each for each in scene.journal.trace if each.members.get("id") == "x")
    rest = len([*replies][-1].body) - 1
    for size in (125, 126, 127, 256, 32_768, 65_535, 65_536):
        await talk.works(request_id="x" * max(1, size - rest))
