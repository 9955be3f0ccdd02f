"""A legacy room, through the `pairing-room` table."""

from functools import partial
from itertools import count

from wiregate.areas.pairing.room.scene import RoomScene
from wiregate.live.observing import Actions, Observer, family, observed

NEEDS = ("clock.advance", "pairing-client.share")


class RoomObserver(Observer[RoomScene]):
    """Prompts, cancels, lost connections and closes, in any order."""

    async def setup(self) -> None:
        self._names = (f"request-{number}" for number in count(9))
        self._pending: list[str] = []  # The first is running.
        self._cancelled: list[str] = []

    def actions(self) -> Actions:
        room = self.scene
        return {
            "join": room.join,
            "join_without_account": partial(room.join, at_first_without_account=True),
            "share_oversized": partial(room.expect_withheld, ["€" * 700_000]),
            **family("cancel", {"running": 0, "queued": -1}, self._cancel),
            **family("close", dict(room.wire.close_codes), room.expect_to_stay_away),
        }

    async def act(self, event: str) -> None:
        await super().act(event)
        if not self.scene.room.closed:
            for name in self._pending[:1]:
                await self.scene.expect_running(name)
            for name in self._cancelled:
                await self.scene.expect_signalled(name)

    def prompt(self) -> None:
        self._pending.append(name := next(self._names))
        self.scene.room.send({"type": "prompt", "id": name, "text": name})

    async def cancel_unknown(self) -> None:
        for name in ("request-1", "REQUEST-9", "request-90", "constructor"):
            await self.scene.expect_cancel_to_miss(name)

    async def _cancel(self, which: int) -> None:
        self._cancelled.append(self._pending.pop(which))
        await self.scene.cancel(self._cancelled[-1])
        self.noted.add("accepted")

    async def cancel_all(self) -> None:
        self.scene.room.send({"type": "cancel"})
        await self.scene.settle()
        self._cancelled += self._pending
        self._pending = []

    async def drop(self) -> None:
        for _ in range(2 if self._pending else 1):
            await self.scene.drop_and_rejoin()
        await self.cancel_all()  # It may have kept its requests, or given them up.


one_room = observed("pairing-room", "one-room", needs=NEEDS, examples=4)(RoomObserver)
