"""Drives the server's session table."""

from collections.abc import Awaitable, Callable
from functools import partial

from wiregate.areas.m1.samples import ALL_HARD_ARGS
from wiregate.areas.m1.server import actions
from wiregate.areas.m1.server.session_scene import Proposed, SessionScene
from wiregate.live.scenarios import Driver, Outcome, scenario
from wiregate_ref.m1.protocol import REJECTED


class SessionDriver:
    """One method for each event. They act on the latest proposal."""

    def __init__(self, m1: SessionScene, intruder: str) -> None:
        self._m1, self._session, self._intruder = m1, m1.session, intruder
        self._action: Proposed
        self._recorded: list[str] = []
        self._connected = True
        self._missed: Callable[[], Awaitable[None]] | None = None

    async def step(self, event: str, _allowed: list[Outcome]) -> list[str]:
        observed: list[str] | None = await getattr(self, event)()
        return observed or []

    async def propose(self) -> list[str]:
        self._action, self._recorded = await self._session.propose(ALL_HARD_ARGS), []
        return ["delivered"]

    async def propose_ambiguous(self) -> None:
        if await self._session.ask_for(actions.AMBIGUOUS_ARGS["big-integer"]):
            await self._session.next_proposal()

    async def approve(self, approved: bool = True) -> list[str]:
        await self._session.ask_to_decide(self._action, approved)
        if not self._connected:
            self._missed = partial(
                self._session.next_decision, self._action, approved, "m1-server.resume"
            )
            return []
        await self._session.next_decision(self._action, approved, "m1-server.decisions")
        return ["delivered"]

    async def deny(self) -> list[str]:
        return await self.approve(False)

    async def disconnect(self) -> None:
        self._connected = False
        await self._session.disconnect()

    async def resume(self) -> list[str]:
        missed, self._missed, self._connected = self._missed, None, True
        await self._session.connect("m1-server.resume")
        if missed:
            await missed()
        return ["delivered"] if missed else []

    async def rotate(self) -> None:
        keys = await self._m1.keys(self._session.token)
        await self._session.rotate()
        await actions.expect_still_listed(self._m1, self._session.token, self._action, keys)

    async def _changes(self) -> list[str]:
        before = self._recorded
        self._recorded = [each["state"] for each in await self._session.outcomes(self._action)]
        return [] if self._recorded == before else ["recorded"]

    async def _post(self, state: str) -> list[str]:
        if self._recorded not in ([], [state]):
            await self._m1.post_callback(self._session.token, self._action, state=state)
        elif state == REJECTED:
            await self._session.post(self._action, state=state)
        else:
            await actions.post_canaries(self._m1, self._action)
        return await self._changes()

    async def post_success(self) -> list[str]:
        return await self._post("succeeded")

    async def post_rejection(self) -> list[str]:
        return await self._post(REJECTED)

    async def post_for_another_action(self) -> list[str]:
        await self._m1.post_callback(self._session.token, self._action, action_id="another")
        return await self._changes()

    async def foreign_post(self) -> list[str]:
        await actions.expect_callback_refused(self._m1, self._intruder, self._action)
        return await self._changes()

    async def foreign_read(self) -> None:
        await actions.expect_stream_hidden(self._m1, self._intruder)


@scenario("m1-server-session", needs=(*actions.ROTATE, *actions.OUTCOMES), examples=8)
async def session(m1: SessionScene) -> Driver:
    """Proposals, decisions, disconnects, rotation, callbacks and an intruder in any order."""
    return SessionDriver(m1, await actions.intruder(m1, refresh=True)).step
