"""A server with hooks: a session with its stream open, and a real action to aim at."""

from wiregate.areas.m1.server.calls import ROUTES, Caller, Form, forms
from wiregate.areas.m1.server.proposals import Proposed
from wiregate.areas.m1.server.rules import AUTHENTICATION, STATUS
from wiregate.areas.m1.server.scene import AgentsScene
from wiregate.areas.m1.server.session import AgentSession
from wiregate.engine.errors import Unsupported
from wiregate.live.values import ABSENT

HOOKS = ("session", "propose", "decide")
ROTATE, OUTCOMES = ("m1-server.rotate",), ("m1-server.outcomes",)
RECORDS_CHECKED = 6  # The oldest, which have the most behind them.


class ActionScene(AgentsScene):
    needs = tuple(f"m1-server.{name}" for name in HOOKS)

    async def setup(self) -> None:
        await super().setup()
        self.session = self.owner = await (await AgentSession.open(self)).connect()

    async def check_invariants(self) -> None:
        """Whatever the case did, the session has lost no event or outcome, and still works."""
        session = self.session
        await session.post(await session.decide(await session.replay()))
        now_ms = self.clock.now_ms()
        known = [each for each in session.on_record if each.expires_at_ms > now_ms]
        await session.expect_record_unchanged(*known[:RECORDS_CHECKED])


class GuardScene(AgentsScene):
    """Where there are hooks, a refusal cannot be due to an id that does not exist."""

    routes: tuple[str, ...] = ROUTES

    async def setup(self) -> None:
        await super().setup()
        if self.routes != ("bootstrap",) and self.has_user and self.offers(*HOOKS):
            self.owner = await (await AgentSession.open(self)).connect()
            self.target = await self.owner.approved()

    async def expect_locked_out_in_every_form(
        self, token: str | None, what: str, routes: tuple[str, ...] = ()
    ) -> None:
        event_id = self.owner.events.all[0].id if self.owner else ""
        for form in forms(token, self.home, event_id or "1"):
            await self.expect_locked_out(form, what, routes)
        if "chat" in (routes or self.routes):
            status = await self.status("chat", token, session_id=ABSENT)
            self.check(400 <= status < 500, f"{what} got {status} from chat, for a new session")

    async def expect_locked_out(
        self, caller: Caller, what: str, routes: tuple[str, ...] = ()
    ) -> None:
        form = caller if isinstance(caller, Form) else Form("")
        for route in routes or self.routes:
            status = await self.status(route, caller)
            got = f"{what}{form.about} got {status} from {route}"
            self.check(300 <= status < 500 if form.respell else 400 <= status < 500, got)
            if status not in (401, 403) and not form.about:
                await self._judge_other_status(route, status, got)

    async def _judge_other_status(self, route: str, status: int, got: str) -> None:
        if self.owner is None or route == "chat":
            good = (await self.login()).access_token if self.has_user else None
            if good is None or await self.status(route, good) == status:
                raise Unsupported(f"{got}, which may only mean that the request does not fit")
        if status != 404:
            self.warn(STATUS, got)

    async def check_invariants(self) -> None:
        """A refusal is not always the end of a handler."""
        alive = (
            isinstance(self.target, Proposed) and self.clock.now_ms() < self.target.expires_at_ms
        )
        if alive and self.owner:
            await self.owner.expect_no_outcome(self.target, rule=AUTHENTICATION)
