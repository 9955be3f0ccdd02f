"""Trying the virtual clock of an instance that a real case has used, just before it closes."""

import asyncio
from dataclasses import dataclass
from functools import partial
from typing import Any

from wiregate.engine.adapter import Adapter
from wiregate.engine.errors import AdapterError, Finding
from wiregate.engine.link import ChildLink, JsonObject, Link, Reply
from wiregate.engine.processes import Command
from wiregate.engine.schemas import op_problem
from wiregate.live.clock import RealTimer, real_timers
from wiregate.tools.doctor.remark import explained


@dataclass
class ClockFindings:
    """Of all the adapter's processes."""

    problem: str | None = None
    timer: bool = False  # One was pending on the virtual clock.
    real_timers: dict[str, RealTimer] | None = None  # None if its kit cannot see them.


class ClockWatch(Adapter):
    def __init__(self, command: Command, timeout: float, seen: ClockFindings) -> None:
        super().__init__(partial(self._start_watched, command), timeout)
        self._now_ms: dict[str, int] = {}
        self.seen = seen

    async def _start_watched(self, command: Command) -> Link:
        now_ms, look = self._now_ms, self._look

        class Watched(ChildLink):
            def request(self, op: str, params: JsonObject) -> Any:
                if op == "clock.advance" or op.endswith(".open"):
                    now_ms[params["instance"]] = params.get("to_ms") or params["now_ms"]
                reply = super().request(op, params)
                if op == "clock.advance":
                    reply.add_done_callback(look)
                return reply

        return await Watched.start(command)

    def _look(self, reply: asyncio.Future[Reply]) -> None:
        ok = None if reply.cancelled() or reply.exception() else reply.result().ok
        if ok and not op_problem("clock.advance", "ok", ok):
            self.seen.timer |= bool(ok["due_ms"])
            if "real_timers" in ok:
                found = {timer.where: timer for timer in real_timers(ok)}
                self.seen.real_timers = (self.seen.real_timers or {}) | found

    async def call(self, op: str, params: JsonObject) -> Reply:
        if op == "instance.close" and "clock.advance" in self.ops and not self.seen.problem:
            try:
                await self._try_clock(params["instance"])
            except Finding as finding:
                self.seen.problem = explained(finding)
        return await super().call(op, params)

    async def _advance(self, instance: str, to_ms: int) -> list[float]:
        reply = await super().call("clock.advance", {"instance": instance, "to_ms": to_ms})
        if problem := op_problem("clock.advance", "ok", reply.ok):
            raise AdapterError(f"the reply to clock.advance has the wrong shape: {problem}")
        due: list[float] = (reply.ok or {})["due_ms"]
        if early := [at_ms for at_ms in due if at_ms < to_ms]:
            raise AdapterError(
                f"after clock.advance to {to_ms}, a timer is still due at {early[0]}: fire every "
                "timer that is due, and give the others in Unix milliseconds, not as delays"
            )
        return due

    async def _try_clock(self, instance: str) -> None:
        if due := await self._advance(instance, self._now_ms[instance]):
            await self._advance(instance, int(min(due)) + 1)
