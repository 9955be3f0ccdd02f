"""One user's session: what its client and its operator do, and what each expects to see."""

import json
from collections import Counter
from dataclasses import dataclass
from typing import Any

from wiregate.areas.m1.server.calls import Form, Target
from wiregate.areas.m1.server.listener import DECISIONS, PROPOSAL, Listener
from wiregate.areas.m1.server.monitors import claims_of
from wiregate.areas.m1.server.scene import AgentsScene
from wiregate.engine.errors import AdapterError, NotCovered, Violation
from wiregate.live.scene import arranges
from wiregate.live.trace import Entry
from wiregate_ref import canonical, digest
from wiregate_ref.m1.binding import Binding
from wiregate_ref.m1.event_stream import MEDIA_TYPE
from wiregate_ref.m1.messages import ProposedAction, validate
from wiregate_ref.m1.protocol import APPROVED, PROPOSED, REJECTED, read_time
from wiregate_ref.refusal import Refusal

RESUME, ROTATION, CALLBACKS = "m1-server.resume", "m1-server.rotation", "m1-server.callbacks"


@dataclass(frozen=True)
class Proposed(Target):
    kid: str = ""
    expires_at_ms: int = 0


class Session(Listener):
    def __init__(self, scene: AgentsScene, session_id: str, token: str, **who: Any) -> None:
        super().__init__(scene, session_id)
        self.token, self._who = token, who
        self._ids: set[str] = set()
        self._keys: dict[str, bytes] = {}
        self._queued: set[Proposed] = set()
        self._rotations: Counter[str] = Counter()  # Since each kid first signed.

    @classmethod
    @arranges
    async def open(cls, scene: AgentsScene, tenant: str | None = None, **claims: Any) -> "Session":
        """For the user of `scene.login`, with its stream not yet open."""
        token = (await scene.login(tenant, **claims)).access_token
        known = scene.realm.claims(tenant) | claims if tenant else claims_of(scene.keycloak_token())
        who = {"tenant": str(known.get(scene.wire.tenant_claim)), "subject": str(known.get("sub"))}
        made = await scene.hook("session", token, **who) or {}
        scene.check(made.get("session_id"), "the server made no session")
        return cls(scene, str(made["session_id"]), token, tenant=tenant, **claims)

    async def connect(self, rule: str = PROPOSAL) -> "Session":
        scene, resume = self._scene, [("last-event-id", self.last_event_id)]
        headers = (("authorization", f"Bearer {self.token}"), *resume * bool(self.last_event_id))
        response = await scene.ask("stream", Form("", headers), Target(self.id))
        status, kind = response.status_code, response.headers.get("content-type", "")
        scene.check(status == 200, f"the session's own stream gave {status}", rule)
        scene.check(kind.lower().startswith(MEDIA_TYPE), f"the stream is not {MEDIA_TYPE}", rule)
        self.listen(response)
        return self

    def is_not_shown(self, entry: Entry, _place: str) -> bool:
        """As a destination: anywhere but in an answer to this user."""
        return not (entry.on and self.token in entry.on.header("authorization"))

    async def wait(self, duration_ms: int) -> None:
        """Then log in again, and reconnect, since a stream may end with its token."""
        await self._scene.clock.advance(duration_ms)
        while self._streams:
            await self.disconnect()
        self.token = (await self._scene.login(**self._who)).access_token
        await self.connect(RESUME)

    async def start_over(self, duration_ms: int) -> None:
        """After a wait so long that the server may have dropped the session."""
        await self._scene.clock.advance(duration_ms)
        self.id, self.last_event_id = (await Session.open(self._scene, **self._who)).id, ""
        self._ids.clear()
        self._seen.clear()
        await self.wait(0)

    async def ask_for(self, args: bytes | None = None) -> bool:
        """False if the server declines to propose it."""
        wire = self._scene.wire
        asked = {
            "tool_name": wire.sample_tool,
            "args": args or json.dumps(wire.sample_args).encode(),
        }
        self._asked += 1
        accepted = await self._scene.hook("propose", self.token, session_id=self.id, **asked)
        self._asked -= accepted is None
        return accepted is not None

    async def check_keys(self) -> dict[str, bytes]:
        scene, listed = self._scene, await self._scene.keys(self.token)
        for kid, key in listed.items():
            same = self._keys.setdefault(kid, key) == key
            scene.check(same, f"the kid {kid} now means another key", ROTATION)
        for action in sorted(self._queued, key=lambda each: self._rotations[each.kid]):
            rotations = self._rotations[action.kid]
            if action.kid not in listed and scene.clock.now_ms() < action.expires_at_ms:
                gone = f"the key of {action.action_id}, which has not expired, is not listed"
                scene.check(rotations > 1, gone, ROTATION)
                scene.warn("m1-server.rotation-depth", f"{gone} after {rotations} rotations")
        return listed

    async def verify(self, fields: dict[str, Any], fetch_keys: bool = True) -> ProposedAction:
        known = str(fields.get("digest_kid")) in self._keys
        keys = await self.check_keys() if fetch_keys or not known else self._keys
        try:
            action = validate(ProposedAction, fields)
        except Refusal as refusal:
            raise Violation(f"a client would reject the proposal: {refusal}", PROPOSAL) from None
        try:
            digest.verify(canonical.dumps(fields), keys, self._scene.signing)
        except Refusal as refusal:  # The case goes on, so that this hides no other fault.
            broken = ROTATION if refusal.reason == "unknown-kid" else PROPOSAL
            self._scene.warn(broken, f"a client would reject {action.action_id}: {refusal}")
        return action

    async def next_proposal(
        self, args: dict[str, Any] | None = None, rule: str = PROPOSAL, fetch_keys: bool = True
    ) -> Proposed:
        """Checked as a client would check it."""
        scene, action = (
            self._scene,
            await self.verify(await self.next_event(PROPOSED, rule), fetch_keys),
        )
        expires_at_ms = read_time(action.expires_at) or 0
        ahead = expires_at_ms > scene.clock.now_ms()
        scene.check(ahead, "expires_at is not an RFC 3339 time that is ahead", PROPOSAL)
        ids = {f"action {action.action_id}", f"execution {action.execution_id}"}
        scene.check(self._ids.isdisjoint(ids), "two proposals share an id", PROPOSAL)
        self._ids |= ids
        for name, value in (args or {}).items():
            sent, asked = (
                canonical.dumps(each).decode() for each in (action.args.get(name), value)
            )
            if sent != asked:
                raise Violation(
                    f"the arg {name!r} was changed",
                    PROPOSAL,
                    expected=asked[:400],
                    actual=sent[:400],
                )
        proposed = Proposed(
            self.id, action.execution_id, action.action_id, action.digest_kid, expires_at_ms
        )
        self._queued.add(proposed)
        self._rotations.setdefault(proposed.kid, 0)
        return proposed

    async def propose(self, more_args: dict[str, Any] | None = None) -> Proposed:
        args = self._scene.wire.sample_args | (more_args or {})
        if more_args:
            self._require_any_args()
        if not await self.ask_for(json.dumps(args, ensure_ascii=False).encode()):
            self._scene.check(more_args, "the server declined the binding's sample_args", PROPOSAL)
            raise NotCovered("the server declines these args, so it never signs them")
        return await self.next_proposal(args if self.takes_any_args else None)

    @property
    def takes_any_args(self) -> bool:
        return not self._scene.routed("propose") or self._scene.carries("propose", "args")

    def _require_any_args(self) -> None:
        if not self.takes_any_args:
            raise NotCovered("the route for proposals cannot carry these args")

    async def propose_ambiguous(self, member: bytes) -> None:
        self._require_any_args()
        sample = json.dumps({"ambiguous": True} | self._scene.wire.sample_args).encode()
        if await self.ask_for(b"%b, %b}" % (sample[:-1], member)):
            await self.next_proposal()

    async def hook(self, name: str, action: Target, **members: Any) -> dict[str, Any]:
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

    async def is_approved_by(self, token: str) -> bool:
        """Whether the route for decisions lets this caller approve a new action."""
        action = await self.propose()
        self._approved.add(action.action_id)
        taken = await self._scene.hook("decide", token, **_ids(action), approved=True) is not None
        if taken:
            await self.next_approval(action)
        return taken

    async def next_approval(self, action: Target, rule: str = DECISIONS) -> None:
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
        await self.hook("rotate", Target(self.id))
        self._rotations.update(list(self._rotations))
        await self.check_keys()

    async def outcomes(self, action: Target) -> list[dict[str, Any]]:
        recorded = (await self.hook("outcomes", action))["outcomes"]
        # A hook gives each state as it is spelled on the wire.
        own = self._scene.context.bindings.get("m1", Binding).own
        return [each | {"state": own(each["state"]) or each["state"]} for each in recorded]

    async def expect_states(
        self, action: Target, states: list[str], rule: str | None = None
    ) -> None:
        """A server may record a little after it has acknowledged."""
        recorded = await self._scene.settled(
            lambda: self.outcomes(action), lambda seen: len(seen) >= len(states)
        )
        what = f"outcomes recorded for {action.action_id}"
        self._scene.equal([each["state"] for each in recorded], states, what, rule)

    async def offer(
        self, action: Proposed, headers: tuple[tuple[str, str], ...] = (), **members: Any
    ) -> int:
        """Post a callback, whatever comes of it."""
        self._queued.discard(action)
        form = Form("", (("authorization", f"Bearer {self.token}"), *headers))
        return await self._scene.status("callback", form, action, **members)

    async def post(
        self, action: Proposed, state: str = "succeeded", rule: str | None = None, **members: Any
    ) -> None:
        """Post an action's first outcome, which is acknowledged and recorded."""
        rule = rule or ("m1-server.rejections" if state == REJECTED else CALLBACKS)
        status = await self.offer(action, state=state, **members)
        self._scene.check(200 <= status < 300, f"{state} for {action.action_id} got {status}", rule)
        if self._scene.offers("outcomes"):
            await self.expect_states(action, [state], rule)


def _ids(action: Target) -> dict[str, str]:
    return {name: getattr(action, name) for name in ("session_id", "action_id", "execution_id")}
