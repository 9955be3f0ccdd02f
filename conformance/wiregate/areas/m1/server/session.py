"""One user's session: what its client and its operator do, and what each expects to see."""

from collections.abc import Awaitable, Callable
from typing import Any

import httpx

from wiregate.areas.m1.server import rules
from wiregate.areas.m1.server.calls import Ids, resuming
from wiregate.areas.m1.server.monitors import claims_of
from wiregate.areas.m1.server.proposals import Proposals, Proposed
from wiregate.areas.m1.server.rules import CALLBACKS, DECISIONS, ONE_OUTCOME, PROPOSAL, RESUME
from wiregate.areas.m1.server.scene import AgentsScene
from wiregate.engine.errors import AdapterError
from wiregate.live.scene import arranges
from wiregate.live.trace import Entry
from wiregate_ref.m1.binding import Binding
from wiregate_ref.m1.event_stream import MEDIA_TYPE
from wiregate_ref.m1.protocol import APPROVED, DENIED, REJECTED

OUTPUTS = ("stdout", "stderr")
UNCUT = 16_384  # A server may cut output that is longer.


class AgentSession(Proposals):
    def __init__(self, scene: AgentsScene, session_id: str, token: str, **who: Any) -> None:
        super().__init__(scene, session_id, token)
        self._who = who
        self._resumed: tuple[str, int] | None = None  # The latest id sent, and the events up to it.

    @classmethod
    @arranges
    async def open(
        cls, scene: AgentsScene, tenant: str | None = None, **claims: Any
    ) -> "AgentSession":
        """For the user of `scene.login`, with its stream not yet open."""
        token = (await scene.login(tenant, **claims)).access_token
        known = scene.realm.claims(tenant) | claims if tenant else claims_of(scene.keycloak_token())
        who = {"tenant": str(known.get(scene.wire.tenant_claim)), "subject": str(known.get("sub"))}
        made = await scene.hook("session", token, **who) or {}
        scene.check(made.get("session_id"), "the server made no session")
        return cls(scene, str(made["session_id"]), token, tenant=tenant, **claims)

    async def open_stream(self, rule: str) -> httpx.Response:
        """From the last event that came. Nothing is read yet."""
        scene, caller = self._scene, resuming(self.token, self.last_event_id)
        self._opened_for = rule if self.last_event_id else None
        if self.last_event_id:
            self._resumed = self.last_event_id, len(self.log)
        response = await scene.ask("stream", caller, Ids(self.id))
        status, kind = response.status_code, response.headers.get("content-type", "")
        scene.check(status == 200, f"the session's own stream gave {status}", rule)
        scene.check(kind.lower().startswith(MEDIA_TYPE), f"the stream is not {MEDIA_TYPE}", rule)
        return response

    async def connect(self, rule: str = PROPOSAL) -> "AgentSession":
        self.listen(await self.open_stream(rule))
        return self

    async def replay(self, kept: int | None = None) -> Proposed:
        """Resume as if only so many events had come, and expect the rest again, and then a new one.

        It goes back no further than the latest id that it sent, which acknowledged all before it.
        """
        await self.disconnect_all()
        log = list(self.log.values())
        if kept and not (self._resumed and self._resumed[1] >= kept):
            self._resumed = log[kept - 1].id, kept
        resumed = self._resumed or (log[0].id if log else "", 1)
        self.last_event_id, kept = resumed
        await self.connect(RESUME)
        self._resumed, new = resumed, await self.catch_up(RESUME)
        soon_ms = self._now_ms + self._scene.clock.slack_ms
        live = {each.action_id for each in self.actions if each.expires_at_ms > soon_ms}
        heard = iter(self.heard)
        for event in (each for each in log[kept:] if each.action_id in live):
            lost = f"{event.kind} for {event.action_id} is missing or out of order on a resume"
            self._scene.check(event in heard, lost, RESUME)
        queued = live & {each.action_id for each in self._queued}
        for fields in self._signed_again:
            if fields["action_id"] in queued:
                await self.verify(fields)
        self._signed_again.clear()
        return new

    async def miss(
        self, waiting: Proposed, meanwhile: Callable[[], Awaitable[object]], rule: str = RESUME
    ) -> Proposed:
        """Its approval and a new proposal are sent to a closed stream, and come on a resume."""
        await self.disconnect()
        await self.ask_to_decide(waiting, approved=True)
        await self.ask_for()
        await meanwhile()
        await self.connect(rule)
        await self.next_approval(waiting, rule)
        return await self.next_proposal(rule=rule)

    def is_not_shown(self, entry: Entry, _place: str) -> bool:
        """As a destination: anywhere but in an answer to this user."""
        return not (entry.on and entry.on.bearer == self.token)

    async def sleep(self, duration_ms: int) -> None:
        """Then log in again."""
        await self._scene.clock.advance(duration_ms)
        self.token = (await self._scene.login(**self._who)).access_token

    async def wait(self, duration_ms: int) -> None:
        """Sleep, and reconnect, since a stream may end with its token."""
        await self.sleep(duration_ms)
        await self.disconnect_all()
        await self.connect(RESUME)

    async def expect_event_or_end(self) -> None:
        """A server may end a stream, which a client then opens again, but not leave it silent."""
        await self.await_event(lambda: self.events.untaken or self.has_ended, "an event", RESUME)
        if not self.events.untaken:
            await self.wait(0)

    async def start_over(self, duration_ms: int) -> None:
        """After a wait so long that the server may have dropped the session."""
        await self.disconnect_all()
        await self._scene.clock.advance(duration_ms)
        new = await AgentSession.open(self._scene, **self._who)
        self.id, self.token, self.last_event_id, self._resumed = new.id, new.token, "", None
        self.log, self.actions, self.on_record = {}, [], {}
        await self.connect(RESUME)

    async def hook(self, name: str, action: Ids, **members: Any) -> dict[str, Any]:
        reply = await self._scene.hook(name, self.token, **_ids(action), **members)
        if reply is None:
            raise AdapterError(f"the hook {name} was refused, for {action.action_id}")
        return reply

    async def ask_to_decide(self, action: Proposed, approved: bool) -> None:
        if approved:
            self._approved.add(action.action_id)
        else:
            self._queued.discard(action)
        await self.hook("decide", action, approved=approved)

    async def offer_decision(
        self, action: Proposed, approved: bool, token: str | None = None
    ) -> bool:
        """One that the server may refuse, and then must not send."""
        approved_before = {*self._approved}
        self._approved.add(action.action_id)
        token, asked = self.token if token is None else token, _ids(action) | {"approved": approved}
        event = (APPROVED if approved else DENIED, action.action_id)
        is_news = event not in self.log
        reply = await self._scene.hook("decide", token, may_raise=True, **asked)
        if reply is None:  # Then an approval is unasked, however late it comes.
            self._approved = approved_before
        await self.catch_up(DECISIONS)
        came = is_news and event in self.log
        self._scene.check(reply is not None or not came, "a refused decision was sent", DECISIONS)
        return reply is not None

    async def next_approval(self, action: Ids, rule: str = DECISIONS) -> None:
        fields = await self.next_event(APPROVED, rule)
        self._scene.equal(fields.get("action_id"), action.action_id, "action_id", rule)

    async def decide(self, action: Proposed, approved: bool = True) -> Proposed:
        await self.ask_to_decide(action, approved)
        if approved:
            await self.next_approval(action)
        return action

    async def approved(self) -> Proposed:
        return await self.decide(await self.propose())

    async def rotate(self) -> None:
        if self._scene.clock.virtual:
            await self._scene.clock.advance(1)  # A kid may be made of the time, if it is unique.
        await self.hook("rotate", Ids(self.id))
        self._rotations.update(list(self._rotations))
        await self.check_keys()

    async def outcomes(self, action: Ids) -> list[dict[str, Any]]:
        recorded = (await self.hook("outcomes", action))["outcomes"]
        # A hook gives each state as it is spelled on the wire.
        own = self._scene.context.bindings.get("m1", Binding).own
        return [each | {"state": own(each["state"]) or each["state"]} for each in recorded]

    async def expect_state(
        self, action: Proposed, state: str, rule: str | None = None
    ) -> dict[str, Any]:
        """A server may record a little after it has acknowledged. That has to stay on record."""
        recorded = await self._scene.settled(lambda: self.outcomes(action), bool)
        what = f"outcomes recorded for {action.action_id}"
        self._scene.equal([each["state"] for each in recorded], [state], what, rule)
        self.on_record[action] = _gist(recorded)
        return recorded[0]

    async def expect_no_outcome(self, *actions: Ids, rule: str | None = None) -> None:
        """Not even a while after the callback that must not count."""
        await self._scene.give_time()
        for action in actions if self._scene.offers("outcomes") else ():
            states = [each["state"] for each in await self.outcomes(action)]
            self._scene.equal(states, [], f"outcomes recorded for {action.action_id}", rule)

    async def expect_record_unchanged(self, *actions: Proposed, rule: str = ONE_OUTCOME) -> None:
        for action in actions if self._scene.offers("outcomes") else ():
            what = f"state, stdout and stderr on record for {action.action_id}"
            self._scene.equal(
                _gist(await self.outcomes(action)), self.on_record[action], what, rule
            )

    async def offer(self, action: Proposed, **members: Any) -> int:
        """Post a callback, whatever comes of it."""
        self._queued.discard(action)
        if not self.on_record.get(action):
            self.on_record.pop(action, None)
        return await self._scene.status("callback", self.token, action, **members)

    async def post(
        self, action: Proposed, state: str = "succeeded", rule: str | None = None, **members: Any
    ) -> None:
        """Post an action's first outcome, which is acknowledged, and recorded with its output."""
        scene, rule = self._scene, rule or (rules.REJECTIONS if state == REJECTED else CALLBACKS)
        status = await self.offer(action, state=state, **members)
        scene.check(200 <= status < 300, f"{state} for {action.action_id} got {status}", rule)
        if not scene.offers("outcomes"):
            return
        recorded = await self.expect_state(action, state, rule)
        for name in OUTPUTS if state != REJECTED else ():
            sent, kept = str(members.get(name)), recorded.get(name) or ""
            for line in sent.split("\n") if len(sent) <= UNCUT else ():
                lost = line.startswith(name) and line not in kept
                scene.check(not lost, f"the line {line!r} was not recorded in {name}", CALLBACKS)

    async def repeat(self, action: Proposed, **members: Any) -> None:
        """An outcome that was posted before is acknowledged, or gets 409, and changes nothing."""
        status = await self.offer(action, **members)
        self._scene.check(status in (*range(200, 300), 409), f"a repeat got {status}", CALLBACKS)
        await self.expect_record_unchanged(action, rule=CALLBACKS)


def output(text: str = "") -> dict[str, Any]:
    """The text as stdout and as stderr, between lines that `post` expects on record."""
    return {name: f"{name} begins é€\U0001f600\n{text}\n{name} ends" for name in OUTPUTS}


def _gist(outcomes: list[dict[str, Any]]) -> list[list[str]]:
    return [[each.get(name) or "" for name in ("state", *OUTPUTS)] for each in outcomes]


def _ids(action: Ids) -> dict[str, Any]:
    return {name: getattr(action, name) for name in ("session_id", "action_id", "execution_id")}
