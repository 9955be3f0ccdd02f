"""Generated schedules of turns."""

from collections import Counter
from itertools import count

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.client_scene import outcomes
from wiregate.areas.ahp.mocha.dispatch import TurnScene
from wiregate.areas.ahp.scripted_host import Call
from wiregate.live.instance import Call as Op
from wiregate.live.observing import Observer
from wiregate.live.scenarios import Driver, scenario
from wiregate_ref.ahp.protocol import Json

_NEED_A_LEASE = (
    *("send", "whole_turn", "send_unanswered", "cancel"),
    *("other_starts", "streams", "complete"),
)
_END_A_LEASE = ("abort", "drop", "reset", "release", "restart", "observer_sends")


class Turns(Observer[TurnScene]):
    def __init__(self, ahp: TurnScene, lease: str) -> None:
        self.ahp, self.chat, self.host, self._lease = ahp, ahp.chat, ahp.host, lease
        self._ops: list[Op] = []
        self._call: Call
        self._numbers = count()
        self._stale = False
        super().__init__(ahp)

    async def act(self, event: str) -> None:
        if self._stale and event in _NEED_A_LEASE:
            await self.resubscribe()
        await super().act(event)
        self._stale |= event in _END_A_LEASE

    def tally(self) -> Counter[str]:
        cancels = len(self.ahp.actions("chat/turnCancelled"))
        turns = len(self.host.calls("dispatchAction")) - cancels
        return outcomes(self._ops) + Counter(turn=turns, cancel=cancels)

    async def send(self, method: str = "send") -> None:
        op, self._call = await self.ahp.dispatch(method, self._lease)
        self._ops.append(op)

    async def whole_turn(self) -> None:
        await self.send()
        await self.echo()
        await self.complete()

    async def send_unanswered(self) -> None:
        await self.send()
        await self.time_out()

    async def cancel(self) -> None:
        await self.send("cancel")
        self.ahp.equal(self._call.action.get("turnId"), self.chat.turn, "turn in the cancel")

    async def echo(self, rejection: str | None = None) -> None:
        self.host.echo(self._call, rejection)
        await self.ahp.expect_mirror(self._lease, self.chat)

    async def reject(self) -> None:
        await self.echo(self.ahp.gossip)

    async def time_out(self) -> None:
        self._stale |= any(op.reply is None for op in self._ops)
        await self.ahp.pass_time_to(self.ahp.clock.now_ms() + self.ahp.declared("echo_timeout_ms"))
        await self.ahp.refresh()  # One that the clock began is over before time moves again.

    async def abort(self) -> None:
        await self.ahp.must("abort")

    async def drop(self, how: str = "drop") -> None:
        """A client may notice the loss at once, or only when its wait ends."""
        await self.ahp.go_down(self.host, how)
        if self._ops and await self.ahp.still_waiting(self._ops[-1]):
            await self.time_out()

    async def reset(self) -> None:
        await self.drop("reset")

    async def release(self) -> None:
        await self.ahp.must("release", lease=self._lease)
        await self.ahp.until(lambda: not self.ahp.subscribed(self.chat), "an unsubscribe")
        self._lease = ""

    async def restart(self) -> None:
        await self.ahp.must("shutdown")
        await self.ahp.expect_closed(self.host.clients[-1].socket, "ahp-mocha.closing-the-client")
        await self.ahp.restart()
        self._lease = ""

    async def resubscribe(self) -> None:
        self._stale = False
        if self._lease:
            await self.ahp.ask("release", lease=self._lease)
        self.host.accepting = True
        await self.ahp.refresh()
        self._lease = await self.ahp.lease()

    async def _emit(self, *actions: Json) -> None:
        for action in actions:
            self.chat.emit(action)
        await self.ahp.expect_mirror(self._lease, self.chat)

    async def other_starts(self) -> None:
        await self._emit(samples.turn_started(f"t{next(self._numbers)}"))

    async def streams(self) -> None:
        turn, part = (
            self.chat.turn,
            samples.markdown(self.ahp.transcript, f"p{next(self._numbers)}"),
        )
        await self._emit(*self.ahp.reasoning_actions(turn), samples.part_added(turn, part))

    async def complete(self) -> None:
        await self._emit(samples.turn_ended(self.chat.turn))

    async def idle_cancel(self) -> None:
        self.host.handlers.pop("dispatchAction", None)
        await self.ahp.ask("cancel", lease=self._lease)

    async def observer_sends(self) -> None:
        await self.restart()
        self.ahp.policy["observe_only"] = True
        self.host.handlers.pop("dispatchAction", None)
        self._ops.append(self.ahp.start("send", lease=await self.ahp.lease(), text="Hi"))
        await self._ops[-1]
        await self.ahp.restart()


@scenario("ahp-dispatch", examples=3)
async def dispatch(ahp: TurnScene) -> Driver:
    """Turns and cancels meet echoes, rejections, silence, aborts and lost connections."""
    return Turns(ahp, await ahp.lease()).step
