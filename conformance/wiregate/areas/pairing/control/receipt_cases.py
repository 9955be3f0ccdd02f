"""When an action has succeeded, and what becomes of one that its host has not echoed."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from wiregate.areas.pairing.control.chats import ACTIONS, MODES, text
from wiregate.areas.pairing.control.scene import RECEIPTS, ControlScene, TwoHostScene
from wiregate.live.cases import also, case
from wiregate.live.holds import Disturb, crossed
from wiregate_ref.ahp.protocol import Json


@also("rejected-turn-is-a-failure", given=True)
@case("control.host-receipts")
async def receipt_waits_for_the_echo(
    control: ControlScene, after_a_rejection: bool = False
) -> None:
    """A rejected turn fails. An accepted one succeeds after its echo, and names the host's turn."""
    chat = await control.restored(control.chat)
    request_id = await control.hold("send", chat)
    if after_a_rejection:
        control.host.echo(rejected := control.held, rejection="No")
        await control.expect_failed(request_id)
        request_id = await control.hold("send", chat, text="Once more")
        control.host.echo(rejected, rejection="No")  # Again, which settles nothing.
    control.host.echo(control.held)
    receipt = (await control.reply(request_id)).get("receipt")
    control.equal(receipt, control.held.action.get("turnId"), "receipt")


@case("control.host-receipts")
async def each_action_waits_for_its_own_echo(control: TwoHostScene) -> None:
    """Actions wait in three chats on two hosts. Echoes come in another order, and one is late."""
    chat, far, other = await control.restored(*control.chats), control.chats[1], control.other
    first, slow = await control.hold("auto-approve", chat), control.held
    second, third = [await control.hold("auto-approve", each) for each in (far, other)]
    control.host.echo(control.held)
    control.equal((await control.reply(third))["type"], "result", "reply to an echoed action")
    for request_id in (first, second):
        await control.expect_waiting(request_id)
    await control.rejoin(90_000)
    later = await control.hold("send", await control.restored(other))
    control.host.echo(slow)
    for request_id in (second, later):
        await control.expect_waiting(request_id)


@asynccontextmanager
async def _unechoed(kind: str, control: ControlScene) -> AsyncIterator[None]:
    if kind in ("confirm", "answer"):
        control.chat.begin_asking()
    await control.restore(control.chat)
    request_id = await control.hold(kind, control.chat)
    yield
    await control.pass_time(1_000, 300)
    control.check(len(control.actions()) == 1, f"it sent the {kind} to the host again")
    await control.expect_waiting(request_id)


def _another_clients_echo(control: ControlScene) -> None:
    call = control.held
    other: Json = {name: text("other") for name in ("turnId", "requestId") if name in call.action}
    other |= {"config": {"autoApprove": MODES[0]}} if "config" in call.action else {}
    origin = {"clientId": "another-client", "clientSeq": call.params.get("clientSeq")}
    control.host.emit(call.channel, call.action | other, origin=origin)
    if call.action.get("type") != "chat/turnStarted":  # Only a turn's id is this client's alone.
        control.host.emit(call.channel, call.action, origin=origin | {"clientSeq": 77})
        control.host.emit(call.channel, call.action)


async def outwait_echo(control: ControlScene) -> None:
    is_a_turn = control.held.action.get("type") == "chat/turnStarted"
    await control.pass_time(90_000, 35_000 if is_a_turn else 1_000)


async def _lose_the_host(control: ControlScene) -> None:
    await control.lose_host()
    control.send("restore", control.chat)


async def _restart(control: ControlScene) -> None:
    await control.restart()
    await control.restore(control.chat)


async def _lose_the_relay(control: ControlScene) -> None:
    control.socket.wire.drop()
    await control.rejoin()
    control.send("restore", control.chat)
    await control.pass_time(35_000, 2_000)


@crossed(
    "control.no-replay",
    RECEIPTS,
    "control.no-leaks",
    holds={kind: partial(_unechoed, kind) for kind in ACTIONS},
    events={
        "rejected": lambda control: control.host.echo(control.held, control.quoting_its_token()),
        "rejected-without-a-reason": lambda control: control.host.echo(control.held, ""),
        "time-passes": outwait_echo,
        "another-clients-echo": _another_clients_echo,
        "host-lost": _lose_the_host,
        "relay-lost": _lose_the_relay,
        "restarts": _restart,
    },
    examples=1,
    named={
        "unconfirmed-turn-is-not-sent-again": ("send", "time-passes"),
        "turn-is-not-replayed-after-a-restart": ("send", "restarts"),
    },
)
async def unechoed(_control: ControlScene, disturb: Disturb) -> None:
    """An action that its host has not accepted is no success, and is never sent again."""
    await disturb()
