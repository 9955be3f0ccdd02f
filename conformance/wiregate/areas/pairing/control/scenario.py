"""One chat under relay control, through the `pairing-control` table."""

from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import Any

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.scripted_host import Call
from wiregate.areas.pairing.control.chats import ANSWERS, MODES, text
from wiregate.areas.pairing.control.scene import TwoHostScene
from wiregate.live.scenarios import Driver, Outcome, scenario

_WORDS = {
    "chat/turnStarted": "turn",
    "chat/inputCompleted": "answer",
    "session/configChanged": "mode",
    "createSession": "create",
    "resourceRead": "read",
}


class ControlDriver:
    """It observes what the hosts are asked to do. A subscription counts once per connection."""

    def __init__(self, control: TwoHostScene) -> None:
        self._control, self._chat = control, control.chat
        self._seen: set[Call] = set()
        self._held: set[str] = set()
        self._asked = "nothing"
        chat, nothing = control.chat, control.expect_no_effect
        self._verbs: dict[str, Callable[[], Awaitable[object]]] = {
            "catalog": control.read_catalog,
            "restore": partial(control.restore, chat),
            "restore_session": partial(control.restore, chat, chat=None),
            "restore_near_miss": partial(nothing, "restore", chat, session=chat.session.lower()),
            "restore_into_an_error": partial(control.restore_into_an_error, chat),
            "restore_unlisted": partial(nothing, "restore", chat),
            "stranger_restores": partial(nothing, "restore", chat, owner="owner-mallory"),
            "nobody_restores": partial(nothing, "restore", chat, owner=None),
            "stranger_sends": partial(nothing, "send", chat, owner="owner-mallory", text="Hi"),
            "unlist": partial(control.unlist, chat),
            "restart": self._restart,
            "create": partial(control.create, control.host, host=control.name_of(control.host)),
            "create_anywhere": partial(nothing, "create"),
            "send": self._send,
            "send_elsewhere": partial(nothing, "send", control.other, text="Hi"),
            "send_rejected": self._send_rejected,
            "send_unechoed": self._send_unechoed,
            "stream": partial(control.stream, chat),
            "agent_asks": self._agent_asks,
            "approve": partial(self._confirm, True),
            "deny": partial(self._confirm, False),
            "deny_then_approve": self._deny_then_approve,
            "confirm_vaguely": partial(self._confirm, "false"),
            "answer": self._answer,
            "turn_ends": self._end_turn,
            "set_mode": partial(self._set_mode, MODES[1], True),
            "set_mode_unconfirmed": partial(self._set_mode, MODES[1], "false"),
            "set_unknown_mode": partial(self._set_mode, "anything", True),
            "read": partial(control.read, chat),
            "read_unadvertised": partial(nothing, "read", chat, uri=control.other.reference),
        }

    async def step(self, event: str, _allowed: list[Outcome]) -> Iterable[str]:
        await self._verbs[event]()
        await self._control.settle()
        calls = [call for call in self._control.effects() if call not in self._seen]
        self._seen.update(calls)
        drafts = {call.channel for call in calls if call.method == "createSession"}
        drafts |= {self._control.host.states[draft]["defaultChat"] for draft in drafts}
        observed = {self._word(call, drafts) for call in calls} - {""}
        if event != "restore_into_an_error":
            self._held |= {call.channel for call in calls if call.method == "subscribe"}
        return observed

    def _word(self, call: Call, drafts: set[str]) -> str:
        if call.method == "subscribe":
            if call.channel in self._held | drafts:
                return ""
            ours = call.channel in (self._chat.session, self._chat.uri)
            return "subscribe" if ours else "subscribe-to-another"
        kind = str(call.action.get("type", call.method))
        if kind == "chat/toolCallConfirmed":
            return "approval" if call.action.get("approved") else "denial"
        return _WORDS.get(kind, kind)

    async def _restart(self) -> None:
        self._held.clear()
        await self._control.restart()

    async def _send(self) -> None:
        await self._control.ask("send", self._chat, text=text("prompt"))
        await self._end_turn()

    async def _send_rejected(self) -> None:
        request_id, call = await self._control.held_turn(self._chat)
        self._chat.host.echo(call, rejection="No")
        await self._control.expect_failed(request_id)

    async def _send_unechoed(self) -> None:
        request_id, _ = await self._control.held_turn(self._chat)
        await self._control.outwait_echo(request_id)

    async def _agent_asks(self) -> None:
        self._asked = text("ask")
        self._chat.ask_live(self._asked, self._asked)

    async def _confirm(self, approved: Any) -> None:
        await self._control.ask("confirm", self._chat, tool_call=self._asked, approved=approved)

    async def _deny_then_approve(self) -> None:
        await self._confirm(False)
        await self._confirm(True)

    async def _answer(self) -> None:
        await self._control.ask("answer", self._chat, question=self._asked, answers=ANSWERS)

    async def _end_turn(self) -> None:
        if turn := self._chat.state.get("activeTurn"):
            self._chat.host.emit(self._chat.uri, samples.turn_ended(turn["id"]))

    async def _set_mode(self, mode: str, confirmed: Any) -> None:
        self._chat.host.emit(
            self._chat.session,
            {"type": "session/configChanged", "config": {"autoApprove": MODES[0]}},
        )
        await self._control.settle()
        await self._control.ask("auto-approve", self._chat, mode=mode, danger_confirmed=confirmed)


@scenario("pairing-control", examples=6)
async def one_chat(control: TwoHostScene) -> Driver:
    """The owner's requests, a stranger's, the agent's questions and restarts, in any order."""
    control.equal(control.hydrated(), set(), "subscriptions", "control.no-hydration")
    return ControlDriver(control).step
