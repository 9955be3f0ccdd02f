"""Generated schedules of leases."""

from functools import partial
from itertools import count

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.client_scene import ops
from wiregate.areas.ahp.mocha import denials
from wiregate.areas.ahp.mocha.authorization import ask_for_foreign_chat
from wiregate.areas.ahp.mocha.scene import LeaseScene
from wiregate.areas.ahp.scripted_host import HostCall
from wiregate.live.instance import Call as Op
from wiregate.live.observing import Actions, Observer, family, observed
from wiregate_ref.ahp.protocol import Json

NEEDS = ("clock.advance", *ops("history", "release"))


@observed("ahp-leases", "leases", needs=NEEDS, examples=3)
class Leases(Observer[LeaseScene]):
    """Selections, requests, slow checks, slow hosts and revocations, in any order."""

    _lease = ""  # The one that the table follows, on the scene's chat.
    _asking: Op | None = None
    _held: HostCall

    async def setup(self) -> None:
        self.chat, self.host = self.scene.chat, self.scene.host
        self._other = self.scene.add_chat()  # What `blocked_*` events ask for.
        self._numbers = count()
        await self.scene.refresh()

    def actions(self) -> Actions:
        kinds = denials.SELECTION | denials.READINESS | denials.MIGRATION | denials.OVERRULED
        ahp, revocations = self.scene, {name: name for name in denials.REVOCATIONS}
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
        self._subscribes = len(self.scene.subscribes())
        self._progress: int | None = None  # The count before `use`.
        if self._asking and self._asking.reply:
            self._asking = None
        await super().act(event)

    async def look(self) -> set[str]:
        await self.scene.must(
            "catalogue"
        )  # Replies and events that were due come before its reply.
        seen = set()
        if {self.chat.session, self.chat.uri} & set(self.scene.subscribes()[self._subscribes :]):
            seen.add("subscribe")
        if self._asking and self._asking.reply:
            seen.add("refused" if self._asking.reply.ok is None else "granted")
        if self._progress is not None and self.scene.progress(self._lease) > self._progress:
            seen.add("progress")
        return seen

    def _ask(self, request: Json) -> None:
        self._lease, self._asking = self.scene.start_subscribe(request)

    async def ask_slow_check(self) -> None:
        self._lease, self._asking = await self.scene.stall_check(self.chat.uri)

    async def check_times_out(self) -> None:
        await self.scene.pass_time(self.scene.declared("policy_timeout_ms"))
        await self.scene.until(lambda: self._asking and self._asking.reply, "the check to time out")
        await self.scene.refresh()  # One that the clock began is over before time moves again.
        await self.scene.lift_hold(self.chat.uri)

    async def ask_slow_host(self) -> None:
        self._lease, self._asking, self._held = await self.scene.stall_snapshot(self.chat.uri)
        del self.host.handlers["subscribe"]

    async def ask_removed_session(self) -> None:
        gone = self.scene.add_chat()
        await self.scene.refresh()
        await self.scene.prepare(gone)
        self.host.unlist(gone.session)
        await self.scene.expect_listed(self.host)
        await self.scene.expect_refused(gone.target)

    async def use(self) -> None:
        self._progress = self.scene.progress(self._lease)
        self.chat.emit(samples.turn_started(f"t{next(self._numbers)}"))
        self.chat.end_turn()
        await self.scene.settle()
        for method in ("state", "history"):
            if await self.scene.works(method, self._lease):
                self.noted.add(method)
        if self.noted:  # No progress of these actions is left over for a later step.
            await self.scene.expect_mirror(self._lease, self.chat)

    async def stuck_history(self) -> None:
        self.chat.emit(samples.turns_loaded(cursor="same"))
        self.host.handlers["fetchTurns"] = lambda call: call.reply({})
        await self.use()
        history = await self.scene.must("history", lease=self._lease)
        self.noted.add("complete" if history["complete"] else str(history.get("reason")))
        del self.host.handlers["fetchTurns"]

    async def release(self) -> None:
        await self.scene.must("release", lease=self._lease)
        await self.scene.until(lambda: not self.scene.subscribed(self.chat), "an unsubscribe")

    async def restart(self) -> None:
        await self.scene.restart()
        await self.scene.refresh()
        self._asking = None

    async def _blocked(self, denial: denials.Denial) -> None:
        on_chat = next(self._numbers) % 2 == 0
        await denials.blocks(self.scene, self._other, (denial, on_chat))
