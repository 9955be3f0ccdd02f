"""Requests that fail, and requests in every legal framing."""

import json
from itertools import product

from wsproto import events

from wiregate.areas.remote.server.scene import ACCOUNT_READ, INITIALIZE, AppServerScene
from wiregate.engine.errors import Violation
from wiregate.live.cases import case
from wiregate.live.manners import FRAGMENTS, SPRAWLS, TRICKLES
from wiregate_ref.retry import classify_reply

KEEPS, UNKNOWN = "app-server.keeps-connection", "app-server.unknown-method"
NO_SUCH_METHOD = "wiregate/noSuchMethod"
UNKNOWN_METHODS = (
    *(NO_SUCH_METHOD, "constructor", "__proto__", "toString", "__init__", "\u00e9" * 200),
    *("Model/List", "model/list ", "model/list/all", "x/model/list", "model_list", "model"),
    *("wiregate/list", "wiregate/read", "account/wiregate", "initialize/wiregate", "$/wiregate"),
)


@case(UNKNOWN)
async def unknown_method(scene: AppServerScene) -> None:
    """With params or none, it gets an error that no client retries, and the connection goes on."""
    talk = await scene.initialized()
    for method, params in product(UNKNOWN_METHODS, ({"limit": 1}, None)):
        scene.equal(classify_reply(await talk.ask(method, params)), "error", f"reply to {method}")
    await talk.works()


@case(KEEPS, UNKNOWN)
async def false_start(scene: AppServerScene) -> None:
    """An early request, a refused initialize or a second one leaves an open connection usable."""
    served = []
    for method, params in (
        (NO_SUCH_METHOD, {}),
        ACCOUNT_READ,
        ("initialize", {}),
        ("initialize", {"clientInfo": {"name": "wiregate"}}),
        ("initialize", INITIALIZE),
    ):
        talk = await scene.connect()
        try:
            kind = classify_reply(await talk.ask(method, params))
            if method == NO_SUCH_METHOD:
                scene.equal(kind, "error", "reply before initialize", UNKNOWN)
            done = (method, kind) == ("initialize", "result")
            await (talk.ask if done else talk.result)("initialize", INITIALIZE)
            await talk.works()
            served.append(talk)
        except Violation as fault:
            if fault.rule or not talk.socket.closed:  # It may hang up on such a client.
                raise
    await scene.fall_silent(*served, await scene.initialized())


@case(KEEPS)
async def fragmented_request(scene: AppServerScene) -> None:
    """It is answered in five fragments, cut inside a character, around a ping, and trickled."""
    talk = await scene.initialized()
    await talk.result(*ACCOUNT_READ, pieces=5)
    for manners in ({FRAGMENTS}, {TRICKLES}, {SPRAWLS}, {FRAGMENTS, TRICKLES}):
        scene.journal.manners = frozenset(manners)
        await talk.result(*ACCOUNT_READ, request_id="\U0001f600" + "".join(sorted(manners)))
    await scene.fall_silent(talk)


@case(KEEPS, "app-server.replies")
async def fragments_interleave(scene: AppServerScene) -> None:
    """Two connections send fragments in turn, some empty, while a third comes, asks and goes."""
    talks = [await scene.initialized() for _ in range(2)]
    requests = [talk.request(*ACCOUNT_READ, f"from-{n}") for n, talk in enumerate(talks)]
    for start, end in ((0, 0), (0, 15), (15, 15), (15, 1_000), (1_000, None)):
        for talk, text in zip(talks, map(json.dumps, requests), strict=True):
            if end is None:
                talk.socket.wire.sent(text, "message", on=talk.socket.upgrade)
            talk.socket.send_frame(events.TextMessage(text[start:end], True, end is None))
            talk.socket.send_frame(events.Pong(b""))
            await talk.socket.barrier()
        if end == 15:
            await (third := await scene.connect()).result("initialize", INITIALIZE)
            third.leave("close")
    for talk, request in zip(talks, requests, strict=True):
        await talk.response(request)


@case(
    KEEPS,
    each={
        "medium": (125, 126, 127, 128, 255, 256, 4_096),
        "large": (16_384, 32_767, 32_768, 65_535, 65_536, 70_000),
    },
)
async def long_request(scene: AppServerScene, sizes: tuple[int, ...]) -> None:
    """It is answered at the edges of a frame's length and of usual buffers, whole or in two."""
    talk = await scene.initialized()
    for size, pieces in product(sizes, (1, 2)):
        text = json.dumps(request := talk.request(*ACCOUNT_READ))
        talk.socket.send_text("{" + text[1:].rjust(size - 1), pieces)
        await talk.response(request)
