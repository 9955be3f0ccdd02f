"""A server that has been through a lot, and what it owes to others meanwhile."""

from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from itertools import cycle

from wsproto import events
from wsproto.frame_protocol import CloseReason

from wiregate.areas.remote.server import calls, strangers
from wiregate.areas.remote.server.conversation import ACCOUNT_READ, NO_SUCH_METHOD, Conversation
from wiregate.areas.remote.server.rules import ACCEPTS, BEARER, HEALTH, KEEPS, REPLIES
from wiregate.areas.remote.server.scene import TEN_MINUTES, AppServerScene
from wiregate.engine.errors import NotCovered, Violation
from wiregate.live.cases import case
from wiregate.live.manners import FRAGMENTS, ONE_SHOT, SPRAWLS, TRICKLES
from wiregate.live.raw_upgrade import RawUpgrade, with_lines
from wiregate.live.variations import Varied
from wiregate_ref.retry import classify_reply

OVERLOAD = "app-server.overload"
BURST = 600  # The Codex server has 128 slots.
MANY = 70  # More than a pool of 64 holds.
ENDED = 2 * MANY  # So does the half of these that ends in one way.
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
    "a length of a terabyte": b"\x81\xff\0\0\1" + b"\0" * 9,
}
CUT_OFF = {"nothing": b"", "part of a length": b"\x81\xfe\x01"}
CUT_OFF |= {"part of a payload": b"\x81\x85\0\0\0\0{", "a first fragment": b"\x01\x81\0\0\0\0{"}
CLOSE_CODES = (1000, 1001, CloseReason.NO_STATUS_RCVD, 1011, 4000)


async def burst(talk: Conversation, size: int) -> None:
    """The hard ids and the notifications come last, where the queue is full."""
    ids = [f"b{n}" if n % 2 else None for n in range(size)]
    ids += [*calls.IDS.values()] if size > len(calls.IDS) else []
    reads = [talk.request(*ACCOUNT_READ, each) for each in ids]
    failing = [talk.request(NO_SUCH_METHOD, {}), talk.request("thread/goal/get", {})]
    talk.send_at_once([*reads, {"method": "wiregate/noSuchEvent"}, *failing])
    await talk.socket.barrier()
    replies = [await talk.response(each) for each in (*reads, *failing)][: len(reads)]
    kinds = Counter(map(classify_reply, replies))
    talk.socket.wire.journal.note(f"{kinds['result']} served, {kinds['overloaded']} overloaded")
    if other := next((reply for reply in replies if classify_reply(reply) == "error"), None):
        message = "a request was refused with another code than -32001, which no client retries"
        raise Violation(message, OVERLOAD, actual=str(other.get("error")))
    await talk.works(request_id=reads[-1]["id"])


@asynccontextmanager
async def _in_flight(witness: Conversation) -> AsyncIterator[None]:
    """The witness has a request on its way before what happens in here, and one after it."""
    before = witness.send_reads([None])
    yield
    await witness.expect_served(before + witness.send_reads([None]))


async def _junk(scene: AppServerScene, witness: Conversation) -> None:
    """The server may answer it, ignore it or close that connection."""
    for text in (*JUNK, b"\xff"):
        talk = (await scene.initialized()).stop_listening()
        async with _in_flight(witness):
            talk.socket.wire.sent(text)
            talk.socket.send_frame(
                events.TextMessage(text) if isinstance(text, str) else events.BytesMessage(text)
            )
        await talk.socket.barrier()
        talk.leave("close")


async def _dying(endings: dict[str, bytes], scene: AppServerScene, witness: Conversation) -> None:
    for number, (what, last_bytes) in zip(range(ENDED), cycle(endings.items())):
        talk = (await (scene.connect() if number % 3 else scene.initialized())).stop_listening()
        talk.socket.wire.sent(f"({what})")
        talk.socket.wire.write(last_bytes)
        await witness.socket.barrier()
        talk.socket.wire.drop()


async def _begin_upgrade(scene: AppServerScene, share: float) -> RawUpgrade:
    """A caller with the right token sends this share of its upgrade, and reads nothing."""
    caller = await scene.raw_caller(scene.bearer)
    return caller.send(0, int(len(caller.head) * share))


async def _abandoned(scene: AppServerScene, witness: Conversation) -> None:
    for number in range(MANY // 2):
        callers = [await _begin_upgrade(scene, share) for share in (0, 0.9, 1) * 2]
        await scene.refuses(None)  # Callers are accepted in order, so it has them all.
        await witness.socket.barrier()  # By then it has, as a rule, read them too.
        for caller in callers:
            (caller.wire.reset if number % 2 else caller.wire.drop)()


async def _stalled(scene: AppServerScene, _witness: Conversation) -> None:
    callers = [await _begin_upgrade(scene, share) for share in (0, 0.9) * 5]
    for last_bytes in CUT_OFF.values():
        talk = (await (scene.initialized() if last_bytes else scene.connect())).stop_listening()
        talk.socket.wire.write(last_bytes)
    await scene.expect_whole()
    await scene.fall_silent(TEN_MINUTES)
    for caller in callers:
        caller.wire.drop()


async def _refusals(scene: AppServerScene, _witness: Conversation) -> None:
    for number in range(110):
        await scene.refuses(f"Bearer {number:043}")


async def _no_upgrades(scene: AppServerScene, _witness: Conversation) -> None:
    for edit in (scene.to_health, (b": 13", b": 7"), with_lines(b"no colon")):
        await scene.try_forms(scene.bearer, [edit] * (MANY // 2))


async def _departures(scene: AppServerScene, _witness: Conversation) -> None:
    for number, code in zip(range(ENDED), cycle(CLOSE_CODES)):
        talk = (await scene.initialized()).stop_listening()
        talk.send_reads([None] * 8, code if number % 2 else 0)
        (talk.socket.wire.drop if number % 2 else talk.socket.wire.reset)()


async def _errors(_scene: AppServerScene, witness: Conversation) -> None:
    for method in ("thread/goal/get", NO_SUCH_METHOD) * 20:
        witness.send_at_once(failing := [witness.request(method, {}) for _ in range(8)])
        for request in failing:
            await witness.response(request)


async def _bursts(scene: AppServerScene, witness: Conversation) -> None:
    """Two at once, while one client initializes and health is asked; then one that is abandoned."""
    other, leaving = await scene.initialized(), await scene.initialized()
    newcomer = await scene.connect()
    loads = [scene.background(burst(talk, BURST // 3)) for talk in (witness, other)]
    for work in (scene.background(newcomer.initialize()), scene.expect_health(), *loads):
        await work
    async with _in_flight(witness):
        leaving.send_at_once([leaving.request(*ACCOUNT_READ) for _ in range(BURST // 3)])
        leaving.leave("close")


# It gets a connection that must outlive it.
WitnessedPast = Callable[[AppServerScene, Conversation], Awaitable[None]]
PASTS: dict[str, WitnessedPast] = {
    "junk": _junk,
    "broken-frames": partial(_dying, BROKEN_FRAMES),
    "cut-off": partial(_dying, CUT_OFF),
    "abandoned-upgrades": _abandoned,
    "stalled-callers": _stalled,
    "refusals": _refusals,
    "no-upgrades": _no_upgrades,
    "departures": _departures,
    "errors": _errors,
    "bursts": _bursts,
    "an-hour-of-probes": lambda scene, _witness: scene.fall_silent(120),
}


@case(KEEPS, BEARER, ACCEPTS, HEALTH, each=PASTS)
async def after_a_past(scene: AppServerScene, past: WitnessedPast) -> None:
    """An older connection and a new one are served, a stranger is not, and health is good."""
    if not scene.on_loopback:
        raise NotCovered("a server is put under strain only on loopback")
    await past(scene, await scene.initialized())
    await scene.expect_whole()
    await scene.fall_silent()
    await scene.expect_health()


@case(KEEPS, each=("close", "reset"))
async def another_client_leaves(scene: AppServerScene, how: str) -> None:
    """An older one and a newer one leave with requests unanswered, whose ids this one uses too."""
    older, staying, newer = [await scene.initialized() for _ in range(3)]
    for leaving in (newer, older):
        async with _in_flight(staying):
            leaving.send_reads([None] * 8)
            leaving.leave(how)
    await (await scene.initialized()).reads_all()


@case(OVERLOAD, REPLIES, HEALTH)
async def burst_of_reads(scene: AppServerScene) -> None:
    """Each of 600 reads in one write is served or refused with -32001, and then a read works."""
    scene.require_loopback("overload is provoked")
    talk = await scene.initialized()
    await burst(talk, BURST)
    await talk.expect_served(talk.send_reads([None] * (BURST // 3)))
    await scene.expect_whole()


RUDE = Varied(
    "rude-callers",
    "Written cases again, from a caller that trickles, fragments or spaces out what it sends.",
    [calls.read_method, calls.id_comes_back_unchanged, strangers.wrong_token],
    {},
    (TRICKLES, FRAGMENTS, SPRAWLS, ONE_SHOT),
    examples=4,
)
