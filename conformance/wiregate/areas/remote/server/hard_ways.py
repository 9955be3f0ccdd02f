"""Callers that come close to the token, and a server that has been through a lot."""

import hashlib
import json
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from urllib.parse import quote

from wsproto import events

from wiregate.areas.remote.server import cases
from wiregate.areas.remote.server.cases import AUTH_STATUS, BEARER, BURST, UPGRADE, refused
from wiregate.areas.remote.server.scene import ACCOUNT_READ, AppServerScene
from wiregate.engine.errors import NotCovered
from wiregate.live.cases import case
from wiregate.live.dialer import Unreachable
from wiregate.live.manners import FRAGMENTS, ONE_SHOT, SPRAWLS, TRICKLES
from wiregate.live.variations import Varied

KEEPS = "app-server.keeps-connection"
JUNK = (
    *("{", "", "null", "42", "[]", "{}", '{"id":1}', '{"id":1,"method":7}', '{"id":9,"result":1}'),
    *('{"id":{},"method":"model/list"}', '{"id":2,"method":"initialize","params":null}'),
    *('{"id":3,"method":"account/read"}', '{"id":4,"method":"skills/list","params":[]}'),
)


class OddTokenScene(AppServerScene):
    token_shape = "a{}+/.~-_Z{}=="


def _near_misses(token: str) -> Iterator[str]:
    half = len(token) // 2
    yield from (token[:1], token[:32], token[:half], token[half:], token * 2, f"x{token}")
    yield from (f"{token}=", token.rstrip("="), f"{token} x", f"{token},x", f'"{token}"')
    yield from (token[1:] + token[0], token[::-1], token[:half] + "." + token[half + 1 :])
    yield from (
        token.replace("+", "-").replace("/", "_"),
        token.replace(".", "x"),
        quote(token, ""),
    )
    yield from (
        ".*",
        "*",
        "%",
        "null",
        "0" * len(token),
        hashlib.sha256(token.encode()).hexdigest(),
    )
    yield from ("\u00e9" * len(token), "\u00e9" * half, "x" * 4_000)


@case(BEARER, AUTH_STATUS, "app-server.accepts-token")
async def near_misses(scene: OddTokenScene) -> None:
    """No token gets in that a loose comparison, a decoder or a failing one would let through."""
    for wrong in dict.fromkeys(_near_misses(scene.token)):
        if len(wrong) >= len(scene.token) // 2 >= 8:
            scene.secret(wrong)  # A server may echo it, and it gives the right one away.
        with suppress(Unreachable):  # Hanging up lets nobody in.
            if wrong and wrong != scene.token:
                await refused(scene, f"Bearer {wrong}")
    await (await scene.initialized()).works()


@case(BEARER)
async def other_forms_of_the_upgrade(scene: AppServerScene) -> None:
    """None is let in for its spelling, or for what came before on its TCP connection."""
    if await refused(scene, None) == 101:
        return  # It refuses after the upgrade, which the other cases judge.
    bearer, url = {"authorization": f"Bearer {scene.token}"}, scene.http_url(scene.path)
    for first, form in (
        ({}, {"upgrade": "WebSocket"}),
        (bearer, {}),
        (bearer, {"connection": "keep-alive, upgrade"}),
        ({}, {"host": "localhost", "x-original-url": "/healthz"}),
    ):
        with suppress(Unreachable):
            await scene.dial.request("GET", scene.http_url("/healthz"), headers=first)
            status = (await scene.dial.stream("GET", url, headers=UPGRADE | form)).status_code
            scene.check(status != 101, f"an upgrade with no token was accepted, with {form}")
    await scene.initialized()


@case(KEEPS, each={"medium": 200, "large": 70_000})
async def long_request(scene: AppServerScene, size: int) -> None:
    """A request is answered in each of the longer forms of a frame's length."""
    talk = await scene.initialized()
    request = talk.request(*ACCOUNT_READ)
    talk.socket.send_text(json.dumps(request).replace(" ", " " * size, 1))
    await talk.response(request)


async def _junk(scene: AppServerScene) -> None:
    """The server may answer it, ignore it or close that connection."""
    witness = await scene.initialized()
    for text in (*JUNK, b"\xff"):
        talk = await scene.initialized()
        talk.stop_listening()
        talk.socket.wire.sent(text)
        talk.socket.send_frame(
            events.TextMessage(text) if isinstance(text, str) else events.BytesMessage(text)
        )
        await talk.socket.barrier()
        talk.leave("close")
        await witness.works()


async def _stalled(scene: AppServerScene) -> None:
    await scene.connect()  # It never initializes.
    talk = await scene.initialized()
    talk.socket.send_frame(events.TextMessage('{"id":', message_finished=False))


async def _refusals(scene: AppServerScene) -> None:
    for number in range(110):
        await refused(scene, f"Bearer {number:043}")


async def _departures(scene: AppServerScene) -> None:
    for number in range(70):
        talk = await scene.initialized()
        talk.send_at_once([talk.request(*ACCOUNT_READ) for _ in range(3)])
        talk.leave("reset" if number % 2 else "close")


async def _errors(scene: AppServerScene) -> None:
    talk = await scene.initialized()
    for _ in range(20):
        await talk.at_once([talk.request("thread/goal/get", {}) for _ in range(8)])
        await talk.at_once([talk.request("wiregate/noSuchMethod", {}) for _ in range(8)])
    await talk.works()


async def _bursts(scene: AppServerScene) -> None:
    talk, beside = await scene.initialized(), await scene.initialized()
    load = scene.background(cases.burst(talk, BURST))
    await beside.at_once([beside.request(*ACCOUNT_READ)])
    await load
    await cases.burst(talk, BURST // 3)


Past = Callable[[AppServerScene], Awaitable[None]]
PASTS: dict[str, Past] = {
    "junk": _junk,
    "stalled-callers": _stalled,
    "110-refusals": _refusals,
    "70-departures": _departures,
    "320-errors": _errors,
    "bursts": _bursts,
}


@case(KEEPS, BEARER, "app-server.accepts-token", "app-server.health", each=PASTS)
async def after_a_past(scene: AppServerScene, past: Past) -> None:
    """An older connection and a new one are served, a stranger is not, and health is good."""
    if scene.context.server and not scene.context.server.loopback:
        raise NotCovered("a server is put under strain only on loopback")
    older = await scene.initialized()
    await past(scene)
    await scene.pass_time(31_000, 1)  # A client is silent for that long before it probes.
    await cases.expect_health(scene)
    for wrong in (None, f"Bearer {0:043}"):
        await refused(scene, wrong)
    for talk in (older, await scene.initialized()):
        await talk.works()


RUDE = Varied(
    "rude-callers",
    "Written cases again, from a caller that trickles, fragments or spaces out what it sends.",
    [cases.read_method, cases.id_comes_back_unchanged, cases.wrong_token],
    {},
    (TRICKLES, FRAGMENTS, SPRAWLS, ONE_SHOT),
    examples=12,
)
