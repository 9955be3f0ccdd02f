"""Generated schedules of leases."""

from functools import partial
from itertools import count

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.client_scene import ops
from wiregate.areas.ahp.mocha import denials
from wiregate.areas.ahp.mocha.authorization import ask_for_foreign_chat
from wiregate.areas.ahp.mocha.catalogue import remove
from wiregate.areas.ahp.mocha.scene import LeaseScene
from wiregate.areas.ahp.scripted_host import Call
from wiregate.live.instance import Call as Op
from wiregate.live.observing import Actions, Observer, family
from wiregate.live.scenarios import Driver, scenario
from wiregate_ref.ahp.protocol import Json


class Leases(Observer[LeaseScene]):
    """The table follows one lease on the scene's chat. `blocked_*` events ask for another chat."""

    def __init__(self, ahp: LeaseScene) -> None:
        self.ahp, self.chat, self.host = ahp, ahp.chat, ahp.host
        self._other = ahp.add_chat()
        self._lease = ""
        self._asking: Op | None = None
        self._held: Call
        self._numbers = count()
        self._subscribes = 0
        self._progress: int | None = None  # The count before `use`.
        super().__init__(ahp)

    def actions(self) -> Actions:
        kinds = denials.SELECTION | denials.READINESS | denials.MIGRATION | denials.OVERRULED
        ahp, revocations = self.ahp, {name: name for name in denials.REVOCATIONS}
        not_ready = denials.READINESS["unknown"], True
        return {
            **family("blocked", kinds, self._blocked),
            **family("revoke", revocations, partial(denials.revoke, ahp)),
            "select": partial(ahp.prepare, self.chat),
            "ask": partial(self._ask, self.chat.target),
            "ask_with_claims": partial(self._ask, denials.claims(self.chat)),
            "ask_again_not_ready": partial(denials.blocks, ahp, self.chat, not_ready),
            "ask_foreign_chat": partial(ask_for_foreign_chat, ahp, self._other),
            "check_ends": partial(ahp.lift_hold, self.chat.uri),
            "host_answers": lambda: self.host.serve(self._held),
        }

    async def act(self, event: str) -> None:
        self._subscribes, self._progress = len(self.ahp.subscribes()), None
        if self._asking and self._asking.reply:
            self._asking = None
        await super().act(event)

    async def look(self) -> set[str]:
        await self.ahp.must("catalogue")  # Replies and events that were due come before its reply.
        seen = set()
        if {self.chat.session, self.chat.uri} & set(self.ahp.subscribes()[self._subscribes :]):
            seen.add("subscribe")
        if self._asking and self._asking.reply:
            seen.add("refused" if self._asking.reply.ok is None else "granted")
        if self._progress is not None and self.ahp.progress(self._lease) > self._progress:
            seen.add("progress")
        return seen

    def _ask(self, request: Json) -> None:
        self._lease, self._asking = self.ahp.start_subscribe(request)

    async def ask_slow_check(self) -> None:
        self._lease, self._asking = await self.ahp.stall_check(self.chat.uri)

    async def check_times_out(self) -> None:
        await self.ahp.pass_time(self.ahp.declared("policy_timeout_ms"))
        await self.ahp.until(lambda: self._asking and self._asking.reply, "the check to time out")
        await self.ahp.refresh()  # One that the clock began is over before time moves again.
        await self.ahp.lift_hold(self.chat.uri)

    async def ask_slow_host(self) -> None:
        self._lease, self._asking, self._held = await self.ahp.stall_snapshot(self.chat.uri)
        del self.host.handlers["subscribe"]

    async def ask_removed_session(self) -> None:
        gone = self.ahp.add_chat()
        await self.ahp.refresh()
        await self.ahp.prepare(gone)
        remove(self.host, gone.session)
        await self.ahp.expect_listed(self.host)
        await self.ahp.expect_refused(gone.target)

    async def use(self) -> None:
        self._progress = self.ahp.progress(self._lease)
        self.chat.emit(samples.turn_started(f"t{next(self._numbers)}"))
        self.chat.end_turn()
        await self.ahp.settle()
        for method in ("state", "history"):
            if await self.ahp.works(method, self._lease):
                self.noted.add(method)
        if self.noted:  # No progress of these actions is left over for a later step.
            await self.ahp.expect_mirror(self._lease, self.chat)

    async def stuck_history(self) -> None:
        self.chat.emit(samples.turns_loaded(cursor="same"))
        self.host.handlers["fetchTurns"] = lambda call: call.reply({})
        await self.use()
        history = await self.ahp.must("history", lease=self._lease)
        self.noted.add("complete" if history["complete"] else str(history.get("reason")))
        del self.host.handlers["fetchTurns"]

    async def release(self) -> None:
        await self.ahp.must("release", lease=self._lease)
        await self.ahp.until(lambda: not self.ahp.subscribed(self.chat), "an unsubscribe")

    async def restart(self) -> None:
        await self.ahp.restart()
        await self.ahp.refresh()
        self._asking = None

    async def _blocked(self, denial: denials.Denial) -> None:
        on_chat = next(self._numbers) % 2 == 0
        await denials.blocks(self.ahp, self._other, (denial, on_chat))


@scenario("ahp-leases", needs=("clock.advance", *ops("history", "release")), examples=3)
async def leases(ahp: LeaseScene) -> Driver:
    """Selections, requests, slow checks, slow hosts and revocations, in any order."""
    driver = Leases(ahp)
    await ahp.refresh()
    return driver.step
