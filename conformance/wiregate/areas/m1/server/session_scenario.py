"""Drives the server's session table."""

from collections.abc import Iterable
from contextlib import suppress
from random import Random
from typing import Any

from wiregate.areas.m1.samples import ALL_HARD_ARGS
from wiregate.areas.m1.server import actions, isolation
from wiregate.areas.m1.server.calls import Form, forms
from wiregate.areas.m1.server.proposals import Proposed
from wiregate.areas.m1.server.rules import RESUME
from wiregate.areas.m1.server.session_scene import OUTCOMES, ActionScene
from wiregate.engine.errors import NotCovered
from wiregate.live.observing import Actions, Observer, observed
from wiregate_ref.m1.protocol import REJECTED


@observed("m1-server-session", "session", needs=OUTCOMES, examples=4)
class SessionObserver(Observer[ActionScene]):
    """Proposals, decisions, disconnects, rotation, callbacks and an intruder in any order.

    Events act on the latest proposal.
    """

    action: Proposed  # The table has a proposal come first.

    async def setup(self) -> None:
        m1 = self.scene
        self._session, self._args = m1.session, dict[str, Any]()
        self._recorded: list[str] = []
        self._connected, self._missed = True, False
        self._history, self._posted = "", False
        with suppress(NotCovered):  # A server that declines them gets the sample alone.
            await m1.session.propose(ALL_HARD_ARGS)
            self._args = ALL_HARD_ARGS
        self._forms = list(forms(await isolation.intruders_token(m1, refresh=True), m1.home))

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
        self.action, self._recorded = await self._session.propose(self._args), []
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
