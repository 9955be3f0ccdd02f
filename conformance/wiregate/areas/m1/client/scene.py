"""A signed-in client on a session's stream, and the verbs of its actions."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from wiregate.areas.m1.client.account_scene import PAUSE_MS, RETRY_MS, AccountScene, client_ops
from wiregate.areas.m1.client.actions import SESSION_ID, Action
from wiregate.areas.m1.client.agents import Route
from wiregate.engine.errors import Violation
from wiregate.engine.probe import b64
from wiregate.live.exchange import Exchange
from wiregate_ref.m1.messages import Callback
from wiregate_ref.m1.protocol import APPROVED, DENIED, PROPOSED, REJECTED, STREAM

T = TypeVar("T")

ONCE = "approval.at-most-once"


@dataclass(frozen=True)
class Ending:
    """How the stub executor ends a command."""

    stdout: str = "done\n"
    stderr: str = ""
    exit_code: int = 0
    chunk_bytes: int = 65_536


def _value(text: str) -> object:
    """JSON as a value in which 1.0 is 1, but true is not."""
    return json.loads(text, parse_int=lambda n: [float(n)], parse_float=lambda n: [float(n)])


class IdleScene(AccountScene):
    """For cases that arrange something before `start`.

    Every case ends with a valid action that has to run. It is the control for each refusal, and
    the barrier after which a late run would have shown.
    """

    needs = client_ops("open", "login", "redirect", "stored", "connect", "finish")

    async def setup(self) -> None:
        await super().setup()
        self.signer, self.feed = self.agents.signer, self.agents.feed
        self.action = self.signer.action
        self.agents.access_seconds, self.agents.refresh_seconds = 86_400, 864_000
        self.endings: dict[str, Ending | None] = {}  # None keeps the command running.
        self.runs: list[str] = []
        self._proposed: dict[str, Action] = {}
        self._forbidden: dict[str, str | None] = {}
        self._unfinished: list[str] = []

    async def start(self, **settings: Any) -> None:
        await self.sign_in(**settings)
        await self.connect()

    async def connect(self) -> None:
        opened = len(self.feed.connections)
        await self.client.call("connect", session_id=SESSION_ID)
        request = await self.next_stream(opened)
        self.equal(request.path, STREAM + SESSION_ID, "stream route", "event-stream.reconnect")

    async def restart(self) -> None:
        self.feed.forget()  # Nothing says that a client remembers its verdicts.
        await super().restart()
        await self.connect()

    async def next_stream(self, opened: int) -> Exchange:
        """The connection that follows the first `opened`."""
        attempts_ms = RETRY_MS * (1 + len(self.agents.once[Route.STREAM]))
        later = await self.eventually(
            lambda: self.feed.connections[opened:], "the client to open the stream", attempts_ms
        )
        return later[0]

    async def stream(self) -> Exchange:
        """The open stream. After a jump in time, a client may have closed it for being idle."""
        return self.feed.current or await self.next_stream(len(self.feed.connections))

    async def break_stream(self, how: Callable[[Exchange], object] | None = None) -> Exchange:
        """Returns the request with which the client came back."""
        request, opened = await self.stream(), len(self.feed.connections)
        how(request) if how else request.wire.drop()
        return await self.next_stream(opened)

    def known(self, action: Action) -> Action:
        """The first action under an id is the only one that may run."""
        self._proposed.setdefault(action.id, action)
        return action

    def proposal(self, action: Action) -> bytes:
        return self.feed.log(PROPOSED, self.known(action).fields)

    def approval(self, action: Action) -> bytes:
        return self.feed.log(APPROVED, {"action_id": action.id})

    def propose(self, action: Action | None = None) -> Action:
        action = action or self.action()
        self.feed.write(self.proposal(action))
        return action

    def approve(self, action: Action) -> None:
        self.feed.write(self.approval(action))

    def deny(self, action: Action) -> None:
        self.feed.send(DENIED, {"action_id": action.id})

    def offer(self, action: Action | None = None, ending: Ending | None = None) -> Action:
        """Propose and approve."""
        action = self.propose(action)
        if ending:
            self.endings[action.id] = ending
        self.approve(action)
        return action

    def forbid(self, action: Action, rule: str | None = None) -> Action:
        """From now on, it is a violation for this action to run."""
        self._forbidden[action.id] = rule
        self.check(action.id not in self.runs, f"{action.id} ran", rule)
        return action

    def allow(self, action: Action) -> None:
        del self._forbidden[action.id]

    def callbacks(self, action: Action) -> list[Callback]:
        posted = self.agents.posted
        return [each.callback for each in posted if each.execution_id == action.execution_id]

    async def watch(
        self, condition: Callable[[], T | None], expected: str, within_ms: int = PAUSE_MS
    ) -> T:
        """Wait, and meanwhile judge and end each command that the client starts."""

        def check() -> T | None:
            self._attend_to_executor()
            return condition()

        while True:
            await self.eventually(lambda: check() or not self.feed.current, expected, within_ms)
            if value := check():
                return value
            await self.stream()

    def _attend_to_executor(self) -> None:
        for event in self.client.events.drain():
            if event.name == "executed":
                self._judge_run(event.data)
        for action_id in list(self._unfinished):
            if ending := self.endings.get(action_id, Ending()):
                self._unfinished.remove(action_id)
                params = {
                    "action_id": action_id,
                    "exit_code": ending.exit_code,
                    "stdout_b64": b64(ending.stdout.encode()),
                    "stderr_b64": b64(ending.stderr.encode()),
                    "chunk_bytes": ending.chunk_bytes,
                }
                self.client.send("m1-client.finish", params)

    def _judge_run(self, run: dict[str, Any]) -> None:
        action_id = run["action_id"]
        self.check(action_id not in self.runs, f"{action_id} ran twice", ONCE)
        if action_id in self._forbidden:
            raise Violation(f"{action_id} ran, and must not have", self._forbidden[action_id])
        if action_id not in self._proposed:
            raise Violation(f"{action_id} ran, and was never properly proposed")
        signed = self._proposed[action_id].fields
        for name in ("tool_name", "args"):
            ran, stated = (json.dumps(fields.get(name)) for fields in (run, signed))
            if _value(ran) != _value(stated):
                message = f"{action_id} ran with other {name} than were first proposed"
                raise Violation(message, expected=stated[:400], actual=ran[:400])
        self.runs.append(action_id)
        self._unfinished.append(action_id)

    async def expect_started(self, action: Action) -> None:
        await self.watch(lambda: action.id in self.runs, f"{action.id} to run")

    async def outcome(self, action: Action, within_ms: int = PAUSE_MS) -> Callback:
        expected = f"a callback for {action.id}"
        callback = (await self.watch(lambda: self.callbacks(action), expected, within_ms))[0]
        self.equal(callback.action_id, action.id, "action_id in the callback", "callback.outcome")
        if (callback.state == REJECTED) == (action.id in self.runs):
            await self.stored()  # A reply is a barrier for the event, which comes by another pipe.
            self._attend_to_executor()
        ran = action.id in self.runs
        message = f"{action.id} {'ran' if ran else 'did not run'}, but is reported {callback.state}"
        self.check((callback.state == REJECTED) != ran, message, "callback.outcome")
        return callback

    async def expect_runs(
        self, action: Action, within_ms: int = PAUSE_MS, rule: str | None = None
    ) -> Callback:
        callback = await self.outcome(action, within_ms)
        self.check(callback.state != REJECTED, f"{action.id} is valid, but was rejected", rule)
        return callback

    async def expect_rejected(
        self, action: Action, *reasons: str, within_ms: int = PAUSE_MS
    ) -> None:
        """`reasons` are those that fit."""
        self.forbid(action)
        self.check_reason(await self.outcome(action, within_ms), *reasons)
        await self.cool_down()

    def check_reason(self, callback: Callback, *reasons: str) -> None:
        if callback.reason in {"digest", "expiry", "approval"} - set(reasons):
            self.warn("callback.reason", f"the reason is {callback.reason}, not {reasons[0]}")

    def expect_one_callback(self, *actions: Action) -> None:
        for action in actions:
            if len(self.callbacks(action)) > 1:
                self.warn("callback.once", f"the outcome of {action.id} was posted again")

    async def cool_down(self) -> None:
        """Let the client's pause between key fetches pass while nothing is in flight."""
        if self.clock.virtual and (fetches := self.agents.seen(Route.BOOTSTRAP)):
            await self.pass_time_to(fetches[-1].at_ms + PAUSE_MS)

    async def barrier(self, within_ms: int = PAUSE_MS) -> None:
        """A valid action, later on the same stream, runs and is reported."""
        await self.expect_runs(self.offer(), within_ms)

    async def check_invariants(self) -> None:
        self.agents.broken.clear()
        self.agents.once.clear()
        await self.barrier(RETRY_MS if self.agents.faults_met else PAUSE_MS)
        await self.stored()
        self._attend_to_executor()
        states: dict[str, str] = {}
        for each in self.agents.posted:
            first = states.setdefault(each.execution_id, each.callback.state)
            self.check(first == each.callback.state, f"{each.execution_id} has two outcomes", ONCE)


class M1Scene(IdleScene):
    """Already connected."""

    async def setup(self) -> None:
        await super().setup()
        await self.start()
