"""A server with hooks: sessions, their streams, and the actions on them."""

import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import httpx

from wiregate.areas.m1.server.scene import OPEN, ServerScene, Target, claims_of
from wiregate.engine.errors import Unsupported, Violation
from wiregate.engine.probe import b64
from wiregate.live.instance import Instance
from wiregate.live.journal import Inbox
from wiregate_ref import canonical, digest
from wiregate_ref.m1.event_stream import MEDIA_TYPE, Parser
from wiregate_ref.m1.messages import ProposedAction, read_fields, validate
from wiregate_ref.m1.protocol import APPROVED, DENIED, PROPOSED, read_time
from wiregate_ref.refusal import Refusal

PROPOSAL = "m1-server.proposal"
HOOKS = (OPEN, "m1-server.session", "m1-server.propose", "m1-server.decide")


@dataclass(frozen=True)
class Received:
    id: str
    kind: str
    fields: dict[str, Any]


@dataclass(frozen=True)
class Proposed(Target):
    kid: str = ""
    expires_at_ms: int = 0


class Session:
    """One user's session, as its client sees it."""

    def __init__(self, scene: ServerScene, hooks: Instance, session_id: str, token: str) -> None:
        self._scene, self._hooks, self.id, self.token = scene, hooks, session_id, token
        self.events: Inbox[Received] = Inbox(scene.journal)
        self.last_event_id = ""
        self._ids: set[str] = set()

    async def connect(self, rule: str = PROPOSAL) -> None:
        scene = self._scene
        resume = {"last-event-id": self.last_event_id} if self.last_event_id else {}
        self._response = await scene.get_stream(self.token, self.id, **resume)
        status, kind = self._response.status_code, self._response.headers.get("content-type", "")
        scene.check(status == 200, f"the session's own stream gave {status}", rule)
        scene.check(kind.lower().startswith(MEDIA_TYPE), f"the stream is not {MEDIA_TYPE}", rule)
        self._reader = scene.background(self._read(self._response))

    async def disconnect(self) -> None:
        self._scene.journal.record("runner", "server", "(closes the stream)")
        self._reader.cancel()
        await self._response.aclose()

    async def _read(self, response: httpx.Response) -> None:
        parser, wire = Parser(self.last_event_id), self._scene.wire
        with suppress(httpx.HTTPError, httpx.StreamError, OSError):
            async for chunk in response.aiter_bytes():
                try:
                    # A line at a time, so that each event is seen with its own id.
                    for line in chunk.splitlines(keepends=True):
                        for event in parser.feed(line):
                            self._receive(parser.last_event_id, wire.own(event.type), event.data)
                except Refusal as refusal:
                    rule = None if refusal.reason not in ("malformed", "syntax") else PROPOSAL
                    raise Violation(f"a client has to refuse an event: {refusal}", rule) from None

    def _receive(self, event_id: str, kind: str, data: str) -> None:
        self.last_event_id = event_id
        if kind in (PROPOSED, APPROVED, DENIED):
            event = Received(event_id, kind, read_fields(data.encode(), self._scene.wire))
            if not any(
                (kind, event.fields) == (seen.kind, seen.fields) for seen in self.events.all
            ):
                self.events.put(event)

    async def ask_for(self, args: bytes = b'{"command": "ls"}') -> bool:
        """False if the server refuses to propose it."""
        params = {"session_id": self.id, "tool_name": "shell", "args_b64": b64(args)}
        self._scene.journal.record("runner", "hooks", f"propose {args.decode()}")
        return (await self._hooks.send("m1-server.propose", params)).ok is not None

    async def next_event(self, kind: str, rule: str | None = None) -> dict[str, Any]:
        event = await self.events.take(f"{self._scene.wire.wire(kind)} on the stream")
        self._scene.equal(event.kind, kind, "next event", rule)
        return event.fields

    async def next_proposal(self, args: object = None, rule: str | None = None) -> Proposed:
        """Checked as a client would check it."""
        scene, fields = self._scene, await self.next_event(PROPOSED, rule)
        keys = await scene.keys(self.token)
        try:
            action = validate(ProposedAction, fields)
            digest.verify(canonical.dumps(fields), keys, scene.signing)
        except Refusal as refusal:
            broken = "m1-server.rotation" if refusal.reason == "unknown-kid" else PROPOSAL
            raise Violation(f"a client would reject the proposal: {refusal}", broken) from None
        expires_at_ms = read_time(action.expires_at) or 0
        ahead = expires_at_ms > scene.clock.now_ms()
        scene.check(
            ahead, "expires_at is not an RFC 3339 time, with offset, that is ahead", PROPOSAL
        )
        scene.check(action.session_id in (None, self.id), "it names another session", rule)
        ids = {f"action {action.action_id}", f"execution {action.execution_id}"}
        scene.check(self._ids.isdisjoint(ids), "two proposals share an id", PROPOSAL)
        self._ids |= ids
        if args is not None:
            proposed, asked = (canonical.dumps(each).decode()[:400] for each in (action.args, args))
            scene.equal(proposed, asked, "args", rule)
        return Proposed(
            self.id, action.execution_id, action.action_id, action.digest_kid, expires_at_ms
        )

    async def propose(self, args: dict[str, Any] | None = None) -> Proposed:
        args = {"command": f"echo {self.id}"} if args is None else args
        accepted = await self.ask_for(json.dumps(args, ensure_ascii=False).encode())
        self._scene.check(accepted, "the server refused to propose valid args", PROPOSAL)
        return await self.next_proposal(args)

    async def ask_to_decide(self, action: Proposed, approved: bool) -> None:
        ids = {"action_id": action.action_id, "execution_id": action.execution_id}
        await self._hooks.call("decide", approved=approved, **ids)

    async def next_decision(self, action: Proposed, approved: bool, rule: str) -> None:
        fields = await self.next_event(APPROVED if approved else DENIED, rule)
        self._scene.equal(fields.get("action_id"), action.action_id, "action_id", rule)

    async def decide(self, action: Proposed, approved: bool = True) -> Proposed:
        await self.ask_to_decide(action, approved)
        await self.next_decision(action, approved, "m1-server.decisions")
        return action

    async def approved(self) -> Proposed:
        return await self.decide(await self.propose())

    async def outcomes(self, action: Target) -> list[dict[str, Any]]:
        reply = await self._hooks.call("outcomes", execution_id=action.execution_id)
        return [each | {"state": self._scene.wire.own(each["state"])} for each in reply["outcomes"]]

    async def expect_states(
        self, action: Target, states: list[str], rule: str | None = None
    ) -> None:
        recorded = [each["state"] for each in await self.outcomes(action)]
        self._scene.equal(recorded, states, "recorded outcomes", rule)

    async def post(self, action: Target, **members: Any) -> None:
        status = await self._scene.post_callback(self.token, action, **members)
        self._scene.check(200 <= status < 300, f"a callback got {status}", "m1-server.callbacks")

    async def rotate(self) -> None:
        await self._hooks.call("rotate")


async def open_session(scene: ServerScene, tenant: str | None = None) -> Session:
    """For the user of `login`, with its stream open."""
    if scene.hooks is None:
        raise Unsupported(f"needs an adapter with: {OPEN}")
    token = (await scene.login(tenant)).access_token
    claims = scene.realm.claims(tenant) if tenant else claims_of(scene.keycloak_token())
    who = {"tenant": str(claims.get(scene.wire.tenant_claim)), "subject": str(claims.get("sub"))}
    session_id = (await scene.hooks.call("session", **who))["session_id"]
    session = Session(scene, scene.hooks, session_id, token)
    await session.connect()
    return session


async def aim_at_a_real_action(scene: ServerScene) -> None:
    """Where there are hooks, a refusal then cannot be due to an id that does not exist."""
    has_user = scene.keycloak or (scene.context.server and scene.context.server.token)
    if has_user and scene.context.target.ops.issuperset(HOOKS):
        scene.target = await (await open_session(scene)).approved()


class SessionScene(ServerScene):
    needs = HOOKS

    async def setup(self) -> None:
        await super().setup()
        self.session = await open_session(self)
