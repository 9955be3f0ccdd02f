"""Generated schedules for one session with two clients. They start no turn."""

from functools import partial

from wiregate.areas.ahp.host import turns
from wiregate.areas.ahp.host.scene import SessionScene
from wiregate.live.observing import Actions, Observer, observed


@observed("ahp-host-session", "session", needs=(), examples=2)
class Watching(Observer[SessionScene]):
    """One client acts while another subscribes, leaves, is cut off and comes back."""

    _seen = 0  # The last serverSeq that the watcher has.

    async def setup(self) -> None:
        self._watcher = await self.scene.client()

    def actions(self) -> Actions:
        return {
            "rename": partial(self._act, 1),
            "burst": partial(self._act, 3),
            "drop": lambda: self._watcher.socket.wire.drop(),
            "reset": lambda: self._watcher.socket.wire.reset(),
        }

    async def _act(self, times: int) -> None:
        echoes = await turns.burst(self.scene, times)
        self.noted.add("echo")
        if self._watcher.socket.closed:
            return
        if any("relayed" in outcome for outcome in self.allowed):
            await self._watcher.envelope(echoes[-1]["origin"])
        await self._watcher.barrier()
        self._seen = echoes[-1]["serverSeq"]
        if any(relayed := [self._watcher.find(echo["origin"]) for echo in echoes]):
            self.noted.add("relayed" if relayed == echoes else "garbled")

    async def subscribe(self) -> None:
        snapshot = await self._watcher.subscribe(self.scene.session)
        self._seen = snapshot["fromSeq"]

    async def unsubscribe(self) -> None:
        self._watcher.notify("unsubscribe", self.scene.session)
        await self._watcher.barrier()

    async def reconnect(self) -> None:
        channels = [self.scene.session]
        self._watcher, _ = await self.scene.come_back(self._watcher, self._seen, channels)

    async def fetch_turns(self) -> None:
        if self.scene.has("chats") and self.scene.has("history"):
            await turns.made_up_turn_cursor(self.scene)
