"""A legacy room, through the `pairing-room` table."""

from collections.abc import Iterable
from itertools import count

from wiregate.areas.pairing.room.scene import RoomScene
from wiregate.live.scenarios import Driver, Outcome, scenario


class RoomDriver:
    def __init__(self, room: RoomScene) -> None:
        self._room = room
        self._names = (f"request-{number}" for number in count(1))
        self._pending: list[str] = []  # The first is running.
        self._cancelled: list[str] = []

    async def step(self, event: str, _allowed: list[Outcome]) -> Iterable[str]:
        room, accepted = self._room, False
        match event.split("_", 1):
            case ["join"]:
                await room.join()
            case ["join", "without_account"]:
                await room.expect_no_fallback_account()
                await room.join()
            case ["prompt"]:
                self._pending.append(next(self._names))
                room.prompt(self._pending[-1])
            case ["cancel", "unknown"]:
                await room.expect_cancel_to_miss("request-0")
            case ["cancel", "all"]:
                await self._cancel_all()
            case ["cancel", which]:
                self._cancelled.append(self._pending.pop(0 if which == "running" else -1))
                accepted = await room.cancel(self._cancelled[-1]) is True
            case ["drop"]:
                await room.drop_and_rejoin()
                await self._cancel_all()  # It may have kept its requests, or given them up.
            case ["share", "oversized"]:
                await room.expect_withheld(["€" * 700_000])
            case ["close", cause]:
                await room.expect_to_stay_away(getattr(room.wire.close_codes, cause))
                return []
        await self._expect_the_right_work()
        return ["accepted"] if accepted else []

    async def _cancel_all(self) -> None:
        await self._room.cancel(None)
        self._cancelled += self._pending
        self._pending = []

    async def _expect_the_right_work(self) -> None:
        if self._pending:
            await self._room.expect_running(self._pending[0])
        for name in self._cancelled:
            await self._room.expect_signalled(name)


@scenario("pairing-room", needs=("clock.advance", "pairing-client.share"), examples=4)
async def one_room(room: RoomScene) -> Driver:
    """Prompts, cancels, lost connections and closes, in any order."""
    return RoomDriver(room).step
