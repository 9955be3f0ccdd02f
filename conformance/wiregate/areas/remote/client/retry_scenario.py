"""Generated schedules of calls and replies."""

from collections import Counter
from functools import partial
from itertools import cycle
from typing import Any

from wiregate.areas.remote.client import replies, retry, retry_timing
from wiregate.areas.remote.client.calls import MALFORMED, begin_wait, wait_range
from wiregate.areas.remote.client.ops import RpcCall
from wiregate.areas.remote.client.pasts import varied
from wiregate.areas.remote.client.scene import LONGER_THAN_ANY_WAIT_MS, Connected
from wiregate.areas.remote.client.scripted import OVERLOAD, Sent
from wiregate.engine.link import JsonObject
from wiregate.live.observing import Actions, Observer, observed
from wiregate_ref.retry import ALWAYS, ONLY_IF_FALSE

TIMEOUT_MS = 20_000
_MALFORMED = {"empty-reply": "only-an-id"} | {n: n for n in ("code-as-string", "result-and-error")}


def tally_calls(scene: Connected) -> Counter[str]:
    tally: Counter[str] = Counter()
    for call in (op for op in scene.ops if isinstance(op, RpcCall)):
        tally["send"] += len(call.sends)
        if call.outcome:
            tally[call.outcome if call.outcome in ("result", "error", "timeout") else "ended"] += 1
    return tally


@observed("remote-retry", "calls-and-replies", examples=6)
class RetryObserver(Observer[Connected]):
    """Calls, good and bad replies, waits, cancellations and lost connections in any order."""

    call: RpcCall
    wait_since_ms = 0
    sample: float | None = None

    async def setup(self) -> None:
        self.scene.server.on_request = lambda sent: sent.answer() if sent.is_probe else None
        self._samples = cycle((0.0, 1.0))

    def actions(self) -> Actions:
        scene = self.scene
        reads, flagged = cycle(ALWAYS), cycle(ONLY_IF_FALSE.items())

        def with_flag(*values: Any) -> None:
            method, flag = next(flagged)
            self._call(method, dict(zip([flag], values, strict=False)))

        return {
            "read": lambda: self._call(next(reads)),
            "read-with-flag-false": partial(with_flag, False),
            "read-with-flag-true": partial(with_flag, True),
            "read-without-flag": with_flag,
            "mutate": partial(self._call, "turn/start"),
            "call-unknown": partial(self._call, "future/list"),
            "overload-with-data": partial(self.overload, data={"retry": True}),
            "duplicate-overload": lambda: self._newest.overload(),
            "wait-almost": lambda: scene.clock.advance_to(self._wait_ends()[0] - 1),
            "result": lambda: self._newest.answer(),
            "null-result": lambda: self._newest.respond({"result": None}),
            "other-error": lambda: self._newest.fail(-32000, str(OVERLOAD["message"])),
            **{name: partial(self._reply, MALFORMED[kind]) for name, kind in _MALFORMED.items()},
            "request-with-its-id": lambda: scene.server.link.request(self._newest.id),
            "stray-reply": lambda: scene.server.link.stray_reply(),
            "deadline": lambda: scene.clock.advance_to(self.call.since_ms + TIMEOUT_MS),
            "cancel": lambda: scene.cancel(self.call),
            "drop": lambda: scene.server.link.end("drop"),
            "reset": lambda: scene.server.link.end("reset"),
            "disconnect": scene.disconnect,
            "connect": scene.connect,
        }

    def tally(self) -> Counter[str]:
        return tally_calls(self.scene)

    async def act(self, event: str) -> None:
        scene = self.scene
        await super().act(event)
        if event.startswith("overload") and frozenset() not in self.allowed and not self.call.reply:
            await scene.clock.advance(LONGER_THAN_ANY_WAIT_MS)  # Show the retry, if it plans one.
        if event in _MALFORMED:
            await scene.settle()
            if scene.server.link.hung_up:  # The client's right.
                await scene.until(lambda: self.call.reply, "the call to end with its connection")
                await scene.connect()

    @property
    def _newest(self) -> Sent:
        return self.call.sends[-1]

    def _call(self, method: str, params: JsonObject | None = None) -> None:
        self.call, self.wait_since_ms = self.scene.call(method, params, TIMEOUT_MS), 0

    def _reply(self, members: JsonObject) -> None:
        self._newest.respond(members)

    async def overload(self, **error: Any) -> None:
        if "clock.jitter" in self.scene.context.target.ops:
            self.sample = next(self._samples)
            await self.scene.clock.set_jitter(self.sample)
        self.wait_since_ms = await begin_wait(self.scene, self.call, **error)

    def _wait_ends(self) -> list[int]:
        return [self.wait_since_ms + ms for ms in wait_range(len(self.call.sends), self.sample)]

    async def wait_out(self) -> None:
        if self.wait_since_ms and not self.call.reply:
            await self.scene.clock.advance_to(self._wait_ends()[1])
        else:
            await self.scene.clock.advance(LONGER_THAN_ANY_WAIT_MS)


USED = varied(retry, replies, retry_timing, examples=4)
