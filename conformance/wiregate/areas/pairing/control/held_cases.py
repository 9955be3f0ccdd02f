"""An owner's request that waits for its host, while connections fail and others act."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from wiregate.areas.pairing.control import cases, content_cases, decision_cases, receipt_cases
from wiregate.areas.pairing.control.chats import MODES, REQUESTS, text
from wiregate.areas.pairing.control.scene import RECEIPTS, ControlScene
from wiregate.live.cases import case
from wiregate.live.holds import Disturb, crossed
from wiregate.live.manners import FRAGMENTS, SPRAWLS, TRICKLES
from wiregate.live.variations import Varied


@asynccontextmanager
async def _unechoed(kind: str, control: ControlScene) -> AsyncIterator[None]:
    if kind in ("confirm", "answer"):
        control.chat.begin_asking("call-1", "question-1")
    await control.restore(control.chat)
    request_id, control.held = await control.held_action(kind, control.chat, **REQUESTS[kind])
    yield
    await control.pass_time(1_000, 300)
    control.check(len(control.actions()) == 1, f"it sent the {kind} to the host again")
    await control.expect_waiting(request_id)


def _another_clients_echo(control: ControlScene) -> None:
    call = control.held
    other: dict[str, Any] = {
        name: text("other") for name in ("turnId", "requestId") if name in call.action
    }
    other |= {"config": {"autoApprove": MODES[0]}} if "config" in call.action else {}
    origin = {"clientId": "another-client", "clientSeq": call.params.get("clientSeq")}
    control.host.emit(call.channel, call.action | other, origin=origin)
    if call.action.get("type") != "chat/turnStarted":  # Only a turn's id is this client's alone.
        control.host.emit(call.channel, call.action, origin=origin | {"clientSeq": 77})
        control.host.emit(call.channel, call.action)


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
    holds={kind: partial(_unechoed, kind) for kind in REQUESTS},
    events={
        "rejected": lambda control: control.host.echo(control.held, control.quoting_its_token()),
        "rejected-without-a-reason": lambda control: control.host.echo(control.held, ""),
        "time-passes": lambda control: control.pass_time(90_000, 1_000),
        "another-clients-echo": _another_clients_echo,
        "host-lost": _lose_the_host,
        "relay-lost": _lose_the_relay,
        "restarts": _restart,
    },
    examples=1,
    covered={"send": ("time-passes", "restarts")},
)
async def unechoed(_control: ControlScene, disturb: Disturb) -> None:
    """An action that its host has not accepted is no success, and is never sent again."""
    await disturb()


@case("control.owner-confirms", each={kind: kind for kind in ("confirm", "answer")})
async def second_answer_before_the_echo_is_refused(control: ControlScene, kind: str) -> None:
    """The owner taps again, also after another restore, while the first answer is on its way."""
    control.chat.begin_asking("call-1", "question-1")
    await control.restore(control.chat)
    _, call = await control.held_action(kind, control.chat, **REQUESTS[kind])
    control.send(kind, control.chat, **REQUESTS[kind] | {"approved": False})
    control.send("restore", control.chat)
    await control.settle()
    control.send(kind, control.chat, **REQUESTS[kind] | {"approved": False})
    await control.settle()
    control.host.echo(call)
    await control.settle()
    control.equal(len(control.actions()), 1, "number of answers sent to the host")


async def _reconnected(control: ControlScene) -> None:
    control.socket.wire.drop()
    await control.rejoin()
    if control.socket.closed:
        await control.restart()


async def _paged(control: ControlScene) -> None:
    control.host.page_size = 1
    await control.restart()


async def _refused(control: ControlScene) -> None:
    await control.ask("restore", control.chat, session="constructor")
    await control.ask("send", control.chat, text="Too early")


varied = Varied(
    "varied",
    "Written cases again, after a reconnect, a restart or a refusal, between rude peers.",
    (
        cases.restore_opens_one_chat,
        content_cases.live_turn_holds_nothing_hidden,
        receipt_cases.receipt_waits_for_the_echo,
        content_cases.only_advertised_content_is_read,
        decision_cases.only_a_pending_call_is_confirmed,
        decision_cases.auto_approve_needs_its_own_confirmation,
    ),
    {"a reconnect": _reconnected, "a restart with a list in pages": _paged, "refusals": _refused},
    manners=(TRICKLES, FRAGMENTS, SPRAWLS),
    examples=3,
)
