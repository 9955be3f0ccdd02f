"""A server that has been through a lot."""

from collections.abc import Awaitable, Callable

import httpx
from wsproto import events

from wiregate.areas.remote.server import cases
from wiregate.areas.remote.server.cases import BEARER, BURST, UPGRADE, refused
from wiregate.areas.remote.server.scene import ACCOUNT_READ, AppServerScene, Conversation
from wiregate.engine.errors import NotCovered
from wiregate.live.cases import case
from wiregate.live.manners import FRAGMENTS, ONE_SHOT, SPRAWLS, TRICKLES
from wiregate.live.variations import Varied
from wiregate.live.wire import Wire

KEEPS = "app-server.keeps-connection"
JUNK = (
    *("{", "", "null", "42", "[]", "{}", '{"id":1}', '{"id":1,"method":7}', '{"id":9,"result":1}'),
    *('{"id":{},"method":"model/list"}', '{"id":2,"method":"initialize","params":null}'),
    *('{"id":3,"method":"account/read"}', '{"id":4,"method":"skills/list","params":[]}'),
    *("[" * 5_000, '{"id":"\\ud800","method":"model/list"}', '{"id":1e999,"method":"\\u0000"}'),
)
# No library writes these. Each has a mask of zeros, but for the one that has none.
BROKEN_FRAMES = {
    "text that is not UTF-8": b"\x81\x81\0\0\0\0\xff",
    "a frame with no mask": b"\x81\x02{}",
    "a reserved opcode": b"\x83\x80\0\0\0\0",
    "a reserved bit": b"\xc1\x80\0\0\0\0",
    "a continuation of nothing": b"\x80\x80\0\0\0\0",
    "a fragment of a ping": b"\x09\x80\0\0\0\0",
    "half a close code": b"\x88\x81\0\0\0\0\x03",
    "a close reason that is not UTF-8": b"\x88\x83\0\0\0\0\x03\xe8\xff",
    "a length with its top bit set": b"\x81" + b"\xff" * 9 + b"\0\0\0\0",
}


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


async def _broken_frames(scene: AppServerScene) -> None:
    witness = await scene.initialized()
    for number, (what, frame) in enumerate([*BROKEN_FRAMES.items()] * 8):
        talk = await (scene.connect() if number % 2 else scene.initialized())
        talk.stop_listening()
        talk.socket.wire.sent(f"({what})")
        talk.socket.wire.write(frame)
        await witness.works()
        talk.socket.wire.drop()


async def _cut_off(scene: AppServerScene) -> None:
    """Callers go before `initialize`, inside a length, inside a payload and between fragments."""
    witness = await scene.initialized()
    for last_bytes in (b"", b"\x81\xfe\x01", b"\x81\x85\0\0\0\0{", b"\x01\x81\0\0\0\0{") * 18:
        (talk := await scene.connect()).stop_listening()
        talk.socket.wire.write(last_bytes)
        await witness.socket.barrier()
        talk.socket.wire.drop()


async def _begin_upgrade(scene: AppServerScene, share: float) -> Wire:
    """A caller with the right token sends this share of its upgrade, and reads nothing."""
    line = await scene.dial.line(url := scene.http_url(scene.path))
    headers = {"authorization": f"Bearer {scene.token}"} | UPGRADE
    head = line.encode(httpx.Request("GET", url, headers=headers))
    line.wire.write(head[: int(len(head) * share)])
    return line.wire


async def _abandoned(scene: AppServerScene) -> None:
    witness = await scene.initialized()
    for number in range(70):
        wires = [await _begin_upgrade(scene, share) for share in (0, 0.9, 1)]
        await refused(scene, None)  # Callers are accepted in order, so it has them all.
        await witness.socket.barrier()  # By then it has, as a rule, read them too.
        for wire in wires:
            (wire.reset if number % 2 else wire.drop)()


async def _stalled(scene: AppServerScene) -> None:
    for share in (0, 0.9):
        await _begin_upgrade(scene, share)
    (cut_short := await scene.initialized()).stop_listening()
    cut_short.socket.wire.write(b"\x81\xfe\x01")  # It stops inside a length.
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


async def _errors(scene: AppServerScene) -> Conversation:
    talk = await scene.initialized()
    for _ in range(20):
        await talk.at_once([talk.request("thread/goal/get", {}) for _ in range(8)])
        await talk.at_once([talk.request("wiregate/noSuchMethod", {}) for _ in range(8)])
    await talk.works()
    return talk


async def _bursts(scene: AppServerScene) -> Conversation:
    talk, beside = await scene.initialized(), await scene.initialized()
    load = scene.background(cases.burst(talk, BURST))
    await beside.at_once([beside.request(*ACCOUNT_READ)])
    await load
    await cases.burst(talk, BURST // 3)
    return talk


# A past returns the connection that went through it, if that must outlive it.
Past = Callable[[AppServerScene], Awaitable[Conversation | None]]
PASTS: dict[str, Past] = {
    "junk": _junk,
    "broken-frames": _broken_frames,
    "72-cut-off": _cut_off,
    "210-abandoned-upgrades": _abandoned,
    "stalled-callers": _stalled,
    "110-refusals": _refusals,
    "70-departures": _departures,
    "320-errors": _errors,
    "bursts": _bursts,
}


@case(KEEPS, BEARER, "app-server.accepts-token", "app-server.health", each=PASTS)
async def after_a_past(scene: AppServerScene, past: Past) -> None:
    """An older connection and a new one are served, a stranger is not, and health is good."""
    if not scene.on_loopback:
        raise NotCovered("a server is put under strain only on loopback")
    older = await scene.initialized()
    await scene.fall_silent(await past(scene) or older)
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
