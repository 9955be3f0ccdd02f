"""Generated schedules of turns."""

from itertools import count

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.client_scene import outline
from wiregate.areas.ahp.driver import ClientDriver
from wiregate.areas.ahp.mocha.dispatch import TurnScene
from wiregate.areas.ahp.scripted_host import Call
from wiregate.live.instance import Call as Op
from wiregate.live.scenarios import Driver, Outcome, scenario
from wiregate_ref.ahp.protocol import Json

_NEED_A_LEASE = (
    "send",
    "whole_turn",
    "send_unanswered",
    "cancel",
    "other_starts",
    "streams",
    "complete",
)
_END_A_LEASE = ("abort", "drop", "reset", "release", "restart", "observer_sends")


class Turns(ClientDriver):
    def __init__(self, ahp: TurnScene, lease: str) -> None:
        super().__init__(ahp)
        self.ahp, self.chat, self.host, self._lease = ahp, ahp.chat, ahp.host, lease
        self._waiting: Op | None = None
        self._call: Call
        self._numbers = count()
        self._stale = False
        self.mark()

    async def step(self, event: str, allowed: list[Outcome]) -> set[str]:
        if self._stale and event in _NEED_A_LEASE:
            await self.resubscribe()
        seen = await super().step(event, allowed)
        self._stale |= event in _END_A_LEASE or "uncertain" in seen
        return seen

    @property
    def _turn(self) -> str:
        return str(self.chat.state["activeTurn"]["id"])

    def mark(self) -> None:
        self._earlier = self.host.calls("dispatchAction")
        self._active = (self.chat.state.get("activeTurn") or {}).get("id")
        if self._waiting and self._waiting.reply:
            self._waiting = None

    async def look(self) -> set[str]:
        await self.ahp.ask("catalogue")  # A reply that was due comes before its reply.
        calls = [call for call in self.host.calls("dispatchAction") if call not in self._earlier]
        seen = {self._name(call) for call in calls} | ({"twice"} if len(calls) > 1 else set())
        if self._waiting and (reply := self._waiting.reply):
            refusal = "uncertain" if reply.reason == "uncertain" else "refused"
            seen.add(refusal if reply.ok is None else "accepted")
        return seen

    def _name(self, call: Call) -> str:
        if call.action.get("type") == "chat/turnCancelled":
            return "cancel" if call.action.get("turnId") == self._active else "wrong-cancel"
        return "turn"

    async def _in_step(self) -> None:
        expected: Json | None = outline(self.chat.state)
        await self.ahp.expect(lambda: self.ahp.view(self._lease), expected, "state")

    async def send(self) -> None:
        self._waiting, self._call = await self.ahp.dispatch("send", self._lease)

    async def whole_turn(self) -> None:
        await self.send()
        await self.echo()
        await self.complete()

    async def send_unanswered(self) -> None:
        await self.send()
        await self.time_out()

    async def cancel(self) -> None:
        self._waiting, self._call = await self.ahp.dispatch("cancel", self._lease)

    async def echo(self) -> None:
        self.host.echo(self._call)
        await self._in_step()

    async def reject(self) -> None:
        self.host.echo(self._call, rejection="No")
        await self._in_step()

    async def time_out(self) -> None:
        await self.ahp.pass_time_to(self.ahp.clock.now_ms() + self.ahp.declared("echo_timeout_ms"))
        await self.ahp.refresh()  # One that the clock began is over before time moves again.

    async def abort(self) -> None:
        await self.ahp.must("abort")

    async def drop(self) -> None:
        await self.ahp.go_down(self.host)
        await self._outwait()

    async def reset(self) -> None:
        await self.ahp.go_down(self.host, reset=True)
        await self._outwait()

    async def _outwait(self) -> None:
        """A client may notice the loss at once, or only when its wait ends."""
        if self._waiting and await self.ahp.still_waiting(self._waiting):
            await self.time_out()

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

    async def other_starts(self) -> None:
        self.chat.emit(samples.turn_started(f"t{next(self._numbers)}"))
        await self._in_step()

    async def streams(self) -> None:
        part = self.ahp.opaque_part(f"p{next(self._numbers)}")
        for action in (
            *self.ahp.reasoning_actions(self._turn),
            samples.part_added(self._turn, part),
        ):
            self.chat.emit(action)
        await self._in_step()

    async def complete(self) -> None:
        self.chat.emit(samples.turn_ended(self._turn))
        await self._in_step()

    async def idle_cancel(self) -> None:
        self.host.handlers.pop("dispatchAction", None)
        await self.ahp.ask("cancel", lease=self._lease)

    async def observer_sends(self) -> None:
        await self.restart()
        self.ahp.policy["observe_only"] = True
        self.host.handlers.pop("dispatchAction", None)
        self._waiting = self.ahp.start("send", lease=await self.ahp.lease(), text="Hi")
        await self._waiting
        await self.ahp.restart()


@scenario("ahp-dispatch", examples=8)
async def dispatch(ahp: TurnScene) -> Driver:
    """Turns and cancels meet echoes, rejections, silence, aborts and lost connections."""
    return Turns(ahp, await ahp.lease()).step
