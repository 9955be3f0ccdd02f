"""Drives the server's session table."""

from collections.abc import Iterable
from contextlib import suppress
from random import Random
from typing import Any

from wiregate.areas.m1.samples import ALL_HARD_ARGS
from wiregate.areas.m1.server import actions, isolation
from wiregate.areas.m1.server.calls import Form, forms
from wiregate.areas.m1.server.proposals import Proposed
from wiregate.areas.m1.server.session import RESUME
from wiregate.areas.m1.server.session_scene import OUTCOMES, SessionScene
from wiregate.engine.errors import NotCovered
from wiregate.live.observing import Actions, Observer
from wiregate.live.scenarios import Driver, scenario
from wiregate_ref.m1.protocol import REJECTED


class SessionObserver(Observer[SessionScene]):
    """Events act on the latest proposal."""

    def __init__(self, m1: SessionScene, intruder: str, args: dict[str, Any]) -> None:
        self._session, self._forms = m1.session, list(forms(intruder, m1.home))
        self._action: Proposed | None = None
        self._recorded: list[str] = []
        self._connected, self._missed = True, False
        self._history, self._posted = "", False
        self._args = args
        super().__init__(m1)

    def actions(self) -> Actions:
        m1, session = self.scene, self._session
        ambiguous = actions.AMBIGUOUS_ARGS["big-integer"][0]
        return {
            "propose_ambiguous": lambda: session.propose_ambiguous(ambiguous),
            "deny": lambda: session.decide(self.action, approved=False),
            "rotate": lambda: m1.offers("rotate") and session.rotate(),
            "post_success": lambda: session.offer(self.action),
            "post_rejection": lambda: session.offer(self.action, state=REJECTED),
            "post_for_another_action": lambda: session.offer(self.action, action_id="another"),
            "foreign_post": lambda: isolation.try_callback(m1, self.action, self._form()),
            "foreign_read": lambda: isolation.try_stream(m1, session, self._form()),
        }

    def _form(self) -> Form:
        return Random(self._history).choice(self._forms)

    @property
    def action(self) -> Proposed:
        assert self._action, "the table has a proposal come first"
        return self._action

    async def act(self, event: str) -> None:
        self._history, self._posted = self._history + event, "post" in event
        await super().act(event)

    async def look(self) -> Iterable[str]:
        if self._posted:
            states = [each["state"] for each in await self._session.outcomes(self.action)]
            if states != self._recorded:
                self._recorded = states
                self.noted.add("recorded")
        return ()

    async def propose(self) -> None:
        self._action, self._recorded = await self._session.propose(self._args), []
        self.noted.add("delivered")

    async def approve(self) -> None:
        await self._session.ask_to_decide(self.action, approved=True)
        self._missed = not self._connected
        if self._connected:
            await self._session.next_approval(self.action)
            self.noted.add("delivered")

    async def disconnect(self) -> None:
        self._connected = False
        await self._session.disconnect()

    async def resume(self) -> None:
        missed, self._missed, self._connected = self._missed, False, True
        await self._session.connect(RESUME)
        if missed:
            await self._session.next_approval(self.action, RESUME)
            self.noted.add("delivered")


@scenario("m1-server-session", needs=OUTCOMES, examples=4)
async def session(m1: SessionScene) -> Driver:
    """Proposals, decisions, disconnects, rotation, callbacks and an intruder in any order."""
    args: dict[str, Any] = {}
    with suppress(NotCovered):  # A server that declines them gets the sample alone.
        await m1.session.propose(ALL_HARD_ARGS)
        args = ALL_HARD_ARGS
    return SessionObserver(m1, await isolation.intruders_token(m1, refresh=True), args).step
