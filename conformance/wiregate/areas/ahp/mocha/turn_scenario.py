"""Generated schedules of turns."""

from collections import Counter
from functools import partial
from itertools import count

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.client_scene import outcomes
from wiregate.areas.ahp.mocha.dispatch import TurnScene
from wiregate.live.instance import Call as Op
from wiregate.live.observing import Actions, Observer, observed
from wiregate_ref.ahp.protocol import Json

_NEED_A_LEASE = (
    *("send", "whole_turn", "send_unanswered", "cancel"),
    *("other_starts", "streams", "complete"),
)
_END_A_LEASE = ("abort", "drop", "reset", "release", "restart", "observer_sends")


@observed("ahp-dispatch", "dispatch", examples=3)
class Turns(Observer[TurnScene]):
    """Turns and cancels meet echoes, rejections, silence, aborts and lost connections."""

    async def setup(self) -> None:
        self.chat, self.host = self.scene.chat, self.scene.host
        self._lease = await self.scene.lease()
        self._ops: list[Op] = []
        self._numbers, self._stale = count(), False

    def actions(self) -> Actions:
        ahp, chat = self.scene, self.chat
        return {
            "reject": lambda: self.echo(ahp.gossip),
            "abort": partial(ahp.must, "abort"),
            "reset": partial(self.drop, "reset"),
            "other_starts": lambda: self._emit(samples.turn_started(f"t{next(self._numbers)}")),
            "complete": lambda: self._emit(samples.turn_ended(chat.turn)),
        }

    async def act(self, event: str) -> None:
        if self._stale and event in _NEED_A_LEASE:
            await self.resubscribe()
        await super().act(event)
        self._stale |= event in _END_A_LEASE

    def tally(self) -> Counter[str]:
        cancels = len(self.scene.actions("chat/turnCancelled"))
        turns = len(self.host.calls("dispatchAction")) - cancels
        return outcomes(self._ops) + Counter(turn=turns, cancel=cancels)

    async def send(self, method: str = "send") -> None:
        op, self._call = await self.scene.dispatch(method, self._lease)
        self._ops.append(op)

    async def whole_turn(self) -> None:
        await self.send()
        await self.echo()
        await self.act("complete")

    async def send_unanswered(self) -> None:
        await self.send()
        await self.time_out()

    async def cancel(self) -> None:
        await self.send("cancel")
        self.scene.equal(self._call.action.get("turnId"), self.chat.turn, "turn in the cancel")

    async def echo(self, rejection: str | None = None) -> None:
        self.host.echo(self._call, rejection)
        await self.scene.expect_mirror(self._lease, self.chat)

    async def time_out(self) -> None:
        self._stale |= any(op.reply is None for op in self._ops)
        await self.scene.pass_time(self.scene.declared("echo_timeout_ms"))
        await self.scene.refresh()  # One that the clock began is over before time moves again.

    async def drop(self, how: str = "drop") -> None:
        """A client may notice the loss at once, or only when its wait ends."""
        await self.scene.go_down(self.host, how)
        if self._ops and await self.scene.still_waiting(self._ops[-1]):
            await self.time_out()

    async def release(self) -> None:
        await self.scene.must("release", lease=self._lease)
        await self.scene.until(lambda: not self.scene.subscribed(self.chat), "an unsubscribe")
        self._lease = ""

    async def restart(self) -> None:
        await self.scene.must("shutdown")
        await self.scene.expect_closed(self.host.clients[-1].socket, "ahp-mocha.closing-the-client")
        await self.scene.restart()
        self._lease = ""

    async def resubscribe(self) -> None:
        self._stale = False
        if self._lease:
            await self.scene.ask("release", lease=self._lease)
        self.host.accepting = True
        await self.scene.refresh()
        self._lease = await self.scene.lease()

    async def _emit(self, *actions: Json) -> None:
        self.chat.emit(*actions)
        await self.scene.expect_mirror(self._lease, self.chat)

    async def streams(self) -> None:
        turn = self.chat.turn
        part = samples.markdown(self.scene.transcript, f"p{next(self._numbers)}")
        await self._emit(*self.scene.reasoning_actions(turn), samples.part_added(turn, part))

    async def idle_cancel(self) -> None:
        self.host.handlers.pop("dispatchAction", None)
        await self.scene.ask("cancel", lease=self._lease)

    async def observer_sends(self) -> None:
        await self.restart()
        self.scene.policy["observe_only"] = True
        self.host.handlers.pop("dispatchAction", None)
        self._ops.append(self.scene.start("send", lease=await self.scene.lease(), text="Hi"))
        await self._ops[-1]
        await self.scene.restart()
