"""The bounds on turns and bytes. A check takes how far past its bound to go."""

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.chat import Chat, ahead_of_the_snapshot, outline
from wiregate.areas.ahp.mocha.limits import EDGE
from wiregate.areas.ahp.mocha.scene import LeaseScene
from wiregate.areas.ahp.scripted_host import HostCall
from wiregate.live.cases import also, case
from wiregate.live.manners import json_text
from wiregate_ref.ahp.protocol import json_size, notification

MIB = 1024 * 1024
GROWTH = {"cancelled": "turnCancelled", "failed": "error", "loaded": "turnsLoaded"}


def _filler(size: int) -> str:
    """That many bytes, in fewer characters, so that counting characters comes out short."""
    return 'é"\n' * 20 + "x" * (size - 120)


def _fill(chat: Chat, size: int) -> None:
    chat.host.garnish = lambda message: message
    part = samples.markdown("")
    chat.state["activeTurn"] = samples.active_turn("t1", part)
    part["content"] = _filler(size - json_size(chat.state))


def _fill_turns(ahp: LeaseScene, number: int) -> None:
    ahp.send_plainly()
    ahp.chat.state["turns"] = [samples.finished_turn(f"t{n}") for n in range(number)]


async def _lease_if_within(ahp: LeaseScene, chat: Chat, excess: int) -> None:
    await ahp.prepare(chat)
    lease, subscribing = ahp.start_subscribe(chat.target)
    if (await subscribing).ok is None:
        ahp.check(excess > 0, "a snapshot within the limit was refused")
    else:
        await _mirrors_if_within(ahp, chat, lease, excess)


async def _mirrors_if_within(ahp: LeaseScene, chat: Chat, lease: str, excess: int) -> None:
    expected = None if excess > 0 else outline(chat.state)
    view = await ahp.settled(lambda: ahp.view(lease), lambda view: view == expected)
    if excess > 0:
        whole = view == outline(chat.state)
        ahp.check(view is None, f"past the limit, the state was {'kept' if whole else 'trimmed'}")
    else:
        ahp.check(view == expected, f"within the limit, the state was {'cut' if view else 'lost'}")


@case("ahp-mocha.turn-limit", each=EDGE)
async def turns(ahp: LeaseScene, excess: int) -> None:
    """A snapshot of 2,000 finished turns is taken whole. A longer one is refused."""
    _fill_turns(ahp, 2000 + excess)
    ahp.chat.state["activeTurn"] = samples.active_turn("unfinished")
    await _lease_if_within(ahp, ahp.chat, excess)


@also("one-turn-too-many", each={name: (1, f"chat/{how}") for name, how in GROWTH.items()})
@case("ahp-mocha.turn-limit", each=EDGE)
async def growing_turns(ahp: LeaseScene, excess: int, by: str = "chat/turnComplete") -> None:
    """A chat may grow to 2,000 finished turns. With one more, of any kind, it is withdrawn."""
    _fill_turns(ahp, 1996)
    other = ahp.add_chat(await ahp.add_host())
    lease, elsewhere = await ahp.lease(), await ahp.lease(other)
    for number in range(4 + excess):
        if by == "chat/turnsLoaded":
            ahp.chat.emit(samples.turns_loaded(f"old{number}"))
        else:
            ahp.chat.emit(samples.turn_started(f"n{number}"), samples.turn_ended(f"n{number}", by))
    if excess <= 0:  # Neither of these adds a finished turn.
        ahp.chat.emit(samples.turns_loaded("t0"), samples.turn_started("unfinished"))
    await _mirrors_if_within(ahp, ahp.chat, lease, excess)
    ahp.check(await ahp.view(elsewhere), "a chat on another host was withdrawn too")


@case("ahp-mocha.state-limit", each=EDGE)
async def state_bytes(ahp: LeaseScene, excess: int) -> None:
    """A state may grow to 8 MiB. With one more byte, it is withdrawn."""
    _fill(ahp.chat, 8 * MIB - 4096)
    lease = await ahp.lease()
    ahp.chat.emit(samples.part_added("t1", samples.markdown(_filler(500), "more")))
    ahp.chat.emit(samples.turns_loaded("t0"))
    ahp.chat.emit(samples.delta("another-turn", _filler(4096)))  # These two change nothing.
    ahp.chat.emit(samples.delta("t1", _filler(4096)), rejectionReason="No")
    ahp.chat.emit(samples.delta("t1", _filler(8 * MIB + excess - json_size(ahp.chat.state))))
    await _mirrors_if_within(ahp, ahp.chat, lease, excess)


@case("ahp-mocha.state-limit", each={"part": False, "loaded": True})
async def one_action_too_large(ahp: LeaseScene, older: bool) -> None:
    """The limit holds however the bytes got there."""
    _fill(ahp.chat, 4 * MIB + 1024)
    lease, half = await ahp.lease(), samples.markdown(_filler(4 * MIB), "half")
    loaded = {"type": "chat/turnsLoaded", "turns": [samples.finished_turn("t0", half)]}
    ahp.chat.emit(loaded if older else samples.part_added("t1", half))
    await ahp.settle()
    await _mirrors_if_within(ahp, ahp.chat, lease, 1)


@case("ahp-mocha.total-limit", each=EDGE)
async def host_bytes(ahp: LeaseScene, excess: int) -> None:
    """15 MiB of states on one host are held, and never more than 16 MiB."""
    chats, elsewhere = [ahp.add_chat() for _ in range(5)], ahp.add_chat(await ahp.add_host())
    leases = []
    for chat, quarters in zip(chats, (28, 16, 8, 5, 3), strict=True):
        _fill(chat, quarters * MIB // 4)
        # So small by the end that its frame, too, fits in 16 MiB.
        leases.append(await ahp.lease(chat))
    _fill(ahp.chat, MIB + excess if excess > 0 else 1024)
    await _lease_if_within(ahp, ahp.chat, excess)
    if excess <= 0 and ahp.client.offers("release"):
        _fill(elsewhere, 5 * MIB // 4)
        await ahp.lease(elsewhere)  # Each host has its own 16 MiB, and a shared state counts once.
        await ahp.must("release", lease=await ahp.lease(chats[1]))
        await ahp.must("release", lease=leases[2])  # Its 2 MiB are free again.
        _fill(another := ahp.add_chat(), 2 * MIB)
        await ahp.refresh()
        await ahp.lease(another)
        lease = await ahp.lease()
        ahp.chat.emit(samples.part_added("t1", samples.markdown(_filler(MIB), "more")))
        await ahp.settle()
        if await ahp.view(lease):  # Then another chat has to have made way.
            shown = [await ahp.view(each) for each in (*leases[:2], *leases[3:])]
            ahp.check(not all(shown), "the states grew to more than 16 MiB together")


@also("frame-on-a-socket", each={"under": (-6 * MIB, True), "over": (1, True)})
@case("ahp-mocha.frame-limit", each=EDGE)
async def frame_bytes(ahp: LeaseScene, excess: int, local: bool = False) -> None:
    """A frame of 8 MiB is read. A larger one ends the connection."""
    if local:
        ahp.host = await ahp.add_host(local=True)
        ahp.chat = ahp.add_chat()
    lease = await ahp.lease()
    socket = ahp.host.clients[-1].socket
    ahp.send_plainly()
    frame = notification("root/progress", {"channel": "ahp-root://", "progress": 1})
    frame["params"] |= {"progressToken": "p", "message": ""}
    frame["params"]["message"] = _filler(8 * MIB + excess - json_size(frame))
    # One that is too large comes in fragments, each of which is not.
    socket.send_text(json_text(frame, frozenset()), pieces=2 if excess > 0 else 1)
    await ahp.settle()
    ahp.chat.emit(samples.turn_started("t1"))
    await _mirrors_if_within(ahp, ahp.chat, lease, excess)


async def _ahead_of_the_snapshot(ahp: LeaseScene, texts: list[str], excess: int) -> None:
    _fill(ahp.chat, 1024)

    def serve(call: HostCall) -> None:
        if call.channel != ahp.chat.uri:
            return ahp.host.serve(call)
        with ahead_of_the_snapshot(call):
            for text in texts:
                ahp.chat.emit(samples.delta("another-turn" if len(text) > 9 else "t1", text))
        return None

    ahp.host.handlers["subscribe"] = serve
    await _lease_if_within(ahp, ahp.chat, excess)


@case("ahp-mocha.queue-limit", each=EDGE)
async def queued_frames(ahp: LeaseScene, excess: int) -> None:
    """128 actions that overtake their snapshot are all applied after it. More are refused."""
    await _ahead_of_the_snapshot(ahp, [f"{n}," for n in range(128 + excess)], excess)


@case("ahp-mocha.queue-limit", each=EDGE)
async def queued_bytes(ahp: LeaseScene, excess: int) -> None:
    """Just under 8 MiB of actions may overtake a snapshot, and never more than 8 MiB."""
    size = 2 * MIB + (excess if excess > 0 else -1024)
    await _ahead_of_the_snapshot(ahp, [_filler(size)] * 4, excess)
