"""Having actions proposed, and checking each as a client would, under the keys that it fetches."""

import json
from collections import Counter
from dataclasses import dataclass
from typing import Any

from wiregate.areas.m1.server.calls import Ids
from wiregate.areas.m1.server.listener import SessionListener
from wiregate.areas.m1.server.rules import PROPOSAL, ROTATION
from wiregate.areas.m1.server.scene import AgentsScene
from wiregate.engine.errors import NotCovered, Violation
from wiregate_ref import canonical, digest
from wiregate_ref.m1.messages import ProposedAction, validate
from wiregate_ref.m1.protocol import PROPOSED, read_time
from wiregate_ref.refusal import Refusal

DECLINED = "the server declined the binding's sample_args"


@dataclass(frozen=True)
class Proposed(Ids):
    kid: str = ""
    expires_at_ms: int = 0


class Proposals(SessionListener):
    def __init__(self, scene: AgentsScene, session_id: str, token: str) -> None:
        super().__init__(scene, session_id)
        self.token = token
        self.actions: list[Proposed] = []
        # What is on record for an action, unless a callback for it may or may not have been taken.
        self.on_record: dict[Proposed, list[list[str]]] = {}
        self._keys: dict[str, bytes] = {}
        self._keys_at_ms = 0
        self._queued: set[Proposed] = set()
        self._rotations: Counter[str] = Counter()  # Since each kid first signed.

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
        self._keys_at_ms = self._now_ms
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
        scene = self._scene
        action = await self.verify(await self.next_event(PROPOSED, rule), fetch_keys)
        expires_at_ms = read_time(action.expires_at) or 0
        ahead = expires_at_ms > scene.clock.now_ms()
        scene.check(ahead, "expires_at is not an RFC 3339 time that is ahead", PROPOSAL)
        shared = any(each.execution_id == action.execution_id for each in self.actions)
        scene.check(not shared, "two proposals share an execution_id", PROPOSAL)
        for name, value in (args or {}).items():
            asked = canonical.dumps(value).decode()
            sent = canonical.dumps(action.args[name]).decode() if name in action.args else "nothing"
            if sent != asked:
                changed = f"the arg {name!r} was changed"
                raise Violation(changed, PROPOSAL, expected=asked[:400], actual=sent[:400])
        proposed = Proposed(
            self.id, action.execution_id, action.action_id, action.digest_kid, expires_at_ms
        )
        self.actions.append(proposed)
        self.on_record[proposed] = []
        self._queued.add(proposed)
        self._rotations.setdefault(proposed.kid, 0)
        return proposed

    async def propose(self, more_args: dict[str, Any] | None = None) -> Proposed:
        args = self._scene.wire.sample_args | (more_args or {})
        if more_args:
            self._require_any_args()
        if not await self.ask_for(json.dumps(args, ensure_ascii=False).encode()):
            self._scene.check(more_args, DECLINED, PROPOSAL)
            raise NotCovered("the server declines these args, so it never signs them")
        # Keys are fetched for a kid that is new, and whenever they may have changed.
        checked = args if self.takes_any_args else None
        return await self.next_proposal(checked, fetch_keys=self._keys_at_ms != self._now_ms)

    @property
    def _now_ms(self) -> int:
        return self._scene.clock.now_ms()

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

    async def catch_up(self, rule: str) -> Proposed:
        """Propose, and pass over every event before that proposal."""
        self._scene.check(await self.ask_for(), DECLINED, PROPOSAL)
        await self.await_event(lambda: self._asked <= 0, "a new proposal", rule)
        self.events.untaken = [each for each in self.events.untaken if each.kind == PROPOSED][-1:]
        return await self.next_proposal(fetch_keys=False)
