"""Drives the approval gate's table."""

from wiregate.areas.m1.client import deviations
from wiregate.areas.m1.client.account_scene import RETRY_MS
from wiregate.areas.m1.client.keys import outlive_keys, warm
from wiregate.areas.m1.client.ordering import stretched, with_other_args
from wiregate.areas.m1.client.scene import IdleScene
from wiregate.areas.m1.samples import ALL_HARD_ARGS
from wiregate.live.scenarios import Driver, Outcome, scenario
from wiregate_ref.m1.protocol import REJECTED


class GateDriver:
    """One method for each event. They all act on one action, until `next_action`."""

    def __init__(self, m1: IdleScene) -> None:
        self._m1 = m1
        self._action = m1.action(args=ALL_HARD_ARGS)
        self._reported: set[str] = set()

    async def step(self, event: str, allowed: list[Outcome]) -> set[str]:
        m1 = self._m1
        await m1.cool_down()
        await getattr(self, event)()
        if all(allowed):
            m1.check_reason(await m1.outcome(self._action, RETRY_MS), *self._fitting_reasons())
            await m1.cool_down()
        if event not in ("rotate", "retire", "next_action"):  # The client sees nothing of these.
            # A jump can time out a callback that it set off, and the client then backs off.
            await m1.barrier(RETRY_MS)
        m1.expect_one_callback(self._action)
        seen = {"ran"} if self._action.id in m1.runs else set()
        seen |= {"rejected" for each in m1.callbacks(self._action) if each.state == REJECTED}
        news, self._reported = seen - self._reported, seen
        return news

    def _fitting_reasons(self) -> list[str]:
        expired = self._m1.clock.now_ms() >= self._action.expires_at
        retired = self._action.fields["digest_kid"] not in self._m1.signer.listed
        return ["approval", *["expiry"] * expired, *["digest"] * retired]

    async def propose(self) -> None:
        self._m1.propose(self._action)

    async def approve(self) -> None:
        self._m1.approve(self._action)

    async def deny(self) -> None:
        self._m1.deny(self._action)

    async def expire(self) -> None:
        await self._m1.pass_time_to(self._action.expires_at)

    async def execute(self) -> None:
        m1 = self._m1
        if not m1.client.offers("execute"):
            return
        if await m1.succeeds(m1.client.start("execute", action_id=self._action.id)):
            await m1.outcome(self._action, RETRY_MS)

    async def approve_others(self) -> None:
        for send in deviations.OTHER_APPROVALS.values():
            send(self._m1, self._action)

    async def malformed_events(self) -> None:
        deviations.send_junk(self._m1)
        for send in deviations.MALFORMED_APPROVALS.values():
            send(self._m1, self._action)

    async def bad_expiries(self) -> None:
        for deviation in deviations.BAD_EXPIRIES.values():
            self._m1.offer(self._m1.forbid(deviation(self._m1)))

    async def swap_args(self) -> None:
        self._m1.propose(with_other_args(self._m1, self._action))

    async def stretch(self) -> None:
        self._m1.propose(stretched(self._m1, self._action))

    async def stretch_and_approve(self) -> None:
        self._m1.offer(stretched(self._m1, self._action))

    async def drop(self) -> None:
        await self._m1.break_stream()

    async def replay(self) -> None:
        self._m1.feed.replays = True
        await self._m1.break_stream()

    async def rotate(self) -> None:
        self._m1.signer.rotate()

    async def retire(self) -> None:
        self._m1.signer.withdraw(self._action.fields["digest_kid"])
        await outlive_keys(self._m1)

    async def next_action(self) -> None:
        self._action, self._reported = self._m1.action(args=ALL_HARD_ARGS), set()
        self._m1.feed.forget()


@scenario("m1-approval-gate", examples=10)
async def approval_gate(m1: IdleScene) -> Driver:
    """Proposals, decisions, rotation, reconnects and expiry in any order."""
    await warm(m1, ttl_seconds=60)
    m1.feed.forget()  # So that a replay holds only what the schedule sent.
    return GateDriver(m1).step
