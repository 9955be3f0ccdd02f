"""Generated schedules of silence, traffic and generations."""

from collections import Counter
from collections.abc import Callable
from functools import partial

from wiregate.areas.remote.client import watchdog
from wiregate.areas.remote.client.calls import begin_wait
from wiregate.areas.remote.client.ops import RpcCall
from wiregate.areas.remote.client.pasts import varied
from wiregate.areas.remote.client.retry_scenario import tally_calls
from wiregate.areas.remote.client.scene import DOWN, Connected
from wiregate.areas.remote.client.scripted import ClientLink
from wiregate.areas.remote.client.silence import ACTIVITY, ANSWERS, LATE_MS, NOISE, PROBE_MS
from wiregate.live.observing import Actions, Observer, observed
from wiregate.live.scenarios import Outcome


class ConnectionObserver(Observer[Connected]):
    call: RpcCall
    _status: tuple[int, bool] | None = None

    def actions(self) -> Actions:
        scene = self.scene
        traffic = {f"send-{name}": make_noise for name, make_noise in NOISE.items()} | ACTIVITY
        traffic |= {"notify": ClientLink.notify, "send-junk": NOISE["not-json"]}
        return {
            **{event: partial(self._send, act) for event, act in traffic.items()},
            **{f"probe-{name}": partial(self._answer_probe, name) for name in ANSWERS},
            "read": partial(self._call, "thread/list"),
            "mutate": partial(self._call, "turn/start"),
            "overload": lambda: begin_wait(scene, self.call),
            "result": lambda: self.call.sends[-1].answer(),
            "connect": scene.connect,
            "connect-refused": scene.turned_away,
            "disconnect": scene.disconnect,
            "drop": lambda: scene.server.link.end("drop"),
            "reset": lambda: scene.server.link.end("reset"),
        }

    def tally(self) -> Counter[str]:
        tally, server = tally_calls(self.scene), self.scene.server
        tally["probe"] = sum(
            isinstance(probe.params, dict) and probe.params.get("refreshToken") is False
            for probe in server.probes
        )
        tally["probe that refreshes"] = len(server.probes) - tally["probe"]
        tally["a request of its own"] = sum(
            sent.while_ready and sent.marker is None and not sent.is_probe for sent in server.sent
        )
        tally["hang-up"] = sum(link.hung_up for link in server.links)
        return tally

    def news(self) -> Outcome:
        # Only the last status of a step counts: a client may pass through others on the way.
        state = "down" if self.scene.state in DOWN else self.scene.state
        return super().news() | ({state} if self._current() != self._status else set())

    def _current(self) -> tuple[int, bool]:
        return self.scene.published[-1]["generation"], self.scene.state in DOWN

    async def act(self, event: str) -> None:
        self._status = self._current()
        await super().act(event)

    async def tick(self) -> None:
        await self.scene.clock.advance(PROBE_MS)
        await self.scene.settle()
        if frozenset() not in self.allowed and not self.news():
            await self.scene.clock.advance(LATE_MS)

    def _call(self, method: str) -> None:
        self.call = self.scene.call(method)

    async def _send(self, act: Callable[[ClientLink], object]) -> None:
        await self.scene.clock.advance(1)  # A tie with a probe is not tested.
        act(self.scene.server.link)

    async def _answer_probe(self, answer: str) -> None:
        await self._send(lambda _link: ANSWERS[answer](self.scene.server.probes[-1]))


@observed("remote-watchdog", "silence-and-traffic", examples=4)
class SilenceObserver(ConnectionObserver):
    """Silence, activity, noise and answers to probes in any order."""

    def tally(self) -> Counter[str]:
        tally = super().tally()
        del tally["ended"]  # Its calls are never answered, and its table ignores how they end.
        return tally


@observed("remote-connection", "generations", examples=3)
class GenerationObserver(ConnectionObserver):
    """Connects, lost connections, retries and silence in any order."""

    async def setup(self) -> None:
        await self.scene.disconnect()
        await self.scene.expect_state(*DOWN)


USED = varied(watchdog, examples=2)
