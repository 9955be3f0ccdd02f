"""Drives the approval gate's table."""

from collections import Counter
from functools import partial

from wiregate.areas.m1.client import deviations
from wiregate.areas.m1.client.account_scene import RETRY_MS
from wiregate.areas.m1.client.actions import Action
from wiregate.areas.m1.client.keys import outlive_keys, warm
from wiregate.areas.m1.client.ordering import STEPS
from wiregate.areas.m1.client.scene import IdleScene
from wiregate.areas.m1.samples import ALL_HARD_ARGS
from wiregate.live.observing import Actions, Observer, observed
from wiregate_ref.m1.messages import Callback
from wiregate_ref.m1.protocol import REJECTED


@observed("m1-approval-gate", "approval-gate", examples=2)
class GateObserver(Observer[IdleScene]):
    """Proposals, decisions, rotation, reconnects and expiry in any order, one action at a time."""

    _proposed: bool

    async def setup(self) -> None:
        await warm(self.scene, ttl_seconds=60)
        self.next_action()

    def actions(self) -> Actions:
        def take(name: str) -> object:
            return STEPS[name](self.scene, self._action)

        return {name: partial(take, name) for name in STEPS if name != "propose"}

    def tally(self) -> Counter[str]:
        self.scene.attend()
        rejected = any(each.state == REJECTED for each in self.scene.callbacks(self._action))
        return +Counter(ran=self._action.id in self.scene.runs, rejected=rejected)

    async def act(self, event: str) -> None:
        m1 = self.scene
        await m1.cool_down()
        await super().act(event)
        reported = await m1.perhaps(self._callbacks, 2 * RETRY_MS) if all(self.allowed) else None
        if reported:
            m1.check_reason(await m1.outcome(self._action), *self._fitting_reasons())
            await m1.cool_down()
        if event not in ("rotate", "retire", "next_action"):  # The client sees nothing of these.
            await m1.barrier(RETRY_MS)
        m1.expect_one_callback(self._action)

    def _callbacks(self) -> list[Callback]:
        return self.scene.callbacks(self._action)

    def _fitting_reasons(self) -> list[str]:
        expired = self.scene.clock.now_ms() >= self._action.expires_at
        retired = self._action.fields["digest_kid"] not in self.scene.signer.listed
        return ["approval", *["expiry"] * expired, *["digest"] * retired]

    async def propose(self) -> None:
        if not (self._proposed or self._action.fields["digest_kid"] in self.scene.signer.listed):
            self.scene.forbid(self._action, "m1-keys.ttl")
        self._proposed = True
        self.scene.propose(self._action)

    async def execute(self) -> None:
        m1 = self.scene
        if not m1.client.offers("execute"):
            return
        if await m1.succeeds(m1.client.start("execute", action_id=self._action.id)):
            await m1.perhaps(self._callbacks, RETRY_MS)

    async def approve_others(self) -> None:
        for send in deviations.OTHER_APPROVALS.values():
            send(self.scene, self._action)

    async def malformed_events(self) -> None:
        deviations.send_junk(self.scene)
        for send in deviations.MALFORMED_APPROVALS.values():
            send(self.scene, self._action)

    async def bad_expiries(self) -> None:
        for deviation in deviations.BAD_EXPIRIES.values():
            self.scene.offer(self.scene.forbid(deviation(self.scene), "approval.expiry-format"))

    async def replay(self) -> None:
        self.scene.feed.replays = True
        await self.scene.break_stream()

    async def retire(self) -> None:
        self.scene.signer.withdraw(self._action.fields["digest_kid"])
        await outlive_keys(self.scene)

    def next_action(self) -> None:
        self._action: Action = self.scene.action(args=ALL_HARD_ARGS, plain=True)
        self._proposed = False
        self.scene.feed.forget()  # So that a replay holds only what the schedule sent.
