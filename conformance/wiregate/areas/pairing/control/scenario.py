"""One chat under relay control, through the `pairing-control` table."""

from collections import Counter
from functools import partial
from typing import Any

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.scripted_host import HostCall
from wiregate.areas.pairing.control.chats import MODES, text
from wiregate.areas.pairing.control.receipt_cases import outwait_echo
from wiregate.areas.pairing.control.scene import TwoHostScene
from wiregate.live.observing import Actions, Observer, observed

_WORDS = {
    "chat/turnStarted": "turn",
    "chat/inputCompleted": "answer",
    "session/configChanged": "mode",
    "createSession": "create",
    "resourceRead": "read",
}


def _word(call: HostCall) -> str:
    kind = str(call.action.get("type", call.method))
    if kind == "chat/toolCallConfirmed":
        return "approval" if call.action.get("approved") else "denial"
    return _WORDS.get(kind, kind)


@observed("pairing-control", "one-chat", examples=2)
class ControlObserver(Observer[TwoHostScene]):
    """The owner's requests, a stranger's, the agent's questions and restarts, in any order."""

    async def setup(self) -> None:
        self.scene.equal(self.scene.hydrated(), set(), "subscriptions", "control.no-hydration")
        self._chat = self.scene.chat
        self._round = 0  # It ends with a restart, or with a restore that failed.
        self._rounds: dict[HostCall, int] = {}

    def actions(self) -> Actions:
        control, chat, nothing = self.scene, self._chat, self.scene.expect_no_effect
        return {
            "catalog": control.read_catalog,
            "restore": partial(control.restore, chat),
            "restore_session": partial(control.restore, chat, chat=None),
            "restore_near_miss": partial(nothing, "restore", chat, session=chat.session.lower()),
            "restore_into_an_error": self._restore_into_an_error,
            "restore_unlisted": partial(nothing, "restore", chat),
            "stranger_restores": partial(nothing, "restore", chat, owner="owner-mallory"),
            "nobody_restores": partial(nothing, "restore", chat, owner=None),
            "stranger_sends": partial(nothing, "send", chat, owner="owner-mallory"),
            "unlist": partial(control.unlist, chat),
            "restart": self._restart,
            "create": partial(control.create, control.host),
            "create_anywhere": partial(nothing, "create"),
            "send": self._send,
            "send_elsewhere": partial(nothing, "send", control.other),
            "send_rejected": self._send_rejected,
            "send_unechoed": self._send_unechoed,
            "stream": partial(control.stream, chat),
            "agent_asks": self._agent_asks,
            "approve": partial(control.ask, "confirm", chat),
            "deny": partial(control.ask, "confirm", chat, approved=False),
            "deny_then_approve": self._deny_then_approve,
            "confirm_vaguely": partial(control.ask, "confirm", chat, approved="false"),
            "answer": partial(control.ask, "answer", chat),
            "turn_ends": chat.end_turn,
            "set_mode": partial(self._set_mode, MODES[1], True),
            "set_mode_unconfirmed": partial(self._set_mode, MODES[1], "false"),
            "set_unknown_mode": partial(self._set_mode, "anything", True),
            "read": partial(control.read, chat),
            "read_unadvertised": partial(nothing, "read", chat, uri=control.other.reference),
        }

    def tally(self) -> Counter[str]:
        """What the hosts are asked to do. Subscribing to its chat counts once a round."""
        calls, states = self.scene.effects(), self.scene.host.states
        drafts = {call.channel for call in calls if call.method == "createSession"}
        drafts |= {states[draft]["defaultChat"] for draft in drafts if draft in states}
        ours = (self._chat.session, self._chat.uri)
        subscribed = [call for call in calls if call.method == "subscribe"]
        rounds = {self._rounds.setdefault(c, self._round) for c in subscribed if c.channel in ours}
        words = [_word(call) for call in calls if call.method != "subscribe"]
        words += ["subscribe-to-another" for c in subscribed if c.channel not in (*ours, *drafts)]
        return Counter(words + ["subscribe"] * len(rounds))

    async def _restore_into_an_error(self) -> None:
        await self.scene.into_an_error("restore", self._chat)
        await self.scene.settle()
        self.tally()
        self._round += 1

    async def _restart(self) -> None:
        self._round += 1
        await self.scene.restart()

    async def _send(self) -> None:
        await self.scene.ask("send", self._chat, text=text("prompt"))
        self._chat.end_turn()

    async def _send_rejected(self) -> None:
        request_id = await self.scene.hold("send", self._chat, text=text("prompt"))
        self._chat.host.echo(self.scene.held, rejection="No")
        await self.scene.expect_failed(request_id)

    async def _send_unechoed(self) -> None:
        request_id = await self.scene.hold("send", self._chat, text=text("prompt"))
        await outwait_echo(self.scene)
        await self.scene.rejoin()
        await self.scene.expect_waiting(request_id)

    def _agent_asks(self) -> None:
        self._chat.emit(samples.turn_started(text("turn")))
        self._chat.ask_live()

    async def _deny_then_approve(self) -> None:
        for approved in (False, True):
            await self.scene.ask("confirm", self._chat, approved=approved)

    async def _set_mode(self, mode: str, confirmed: Any) -> None:
        reset = {"type": "session/configChanged", "config": {"autoApprove": MODES[0]}}
        await self.scene.tell(self._chat, reset)
        await self.scene.ask("auto-approve", self._chat, mode=mode, danger_confirmed=confirmed)
