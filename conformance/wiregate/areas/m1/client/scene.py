"""A signed-in client on a session's stream, and the verbs of its actions."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from wiregate.areas.m1.client.account_scene import PAUSE_MS, RETRY_MS, AccountScene, client_ops
from wiregate.areas.m1.client.actions import Action
from wiregate.areas.m1.client.agents import Route
from wiregate.areas.m1.client.feed import Feed
from wiregate.areas.m1.client.gate_monitor import ONCE, GateMonitor
from wiregate.engine.errors import Violation
from wiregate.engine.probe import b64
from wiregate.live.answers import OUTAGES
from wiregate.live.exchange import Exchange
from wiregate.live.monitors import judge
from wiregate.live.peer import Handler
from wiregate.live.scene import arranges
from wiregate_ref.m1.messages import Callback
from wiregate_ref.m1.protocol import APPROVED, DENIED, PROPOSED, REJECTED

RECONNECT = "event-stream.reconnect"
VERDICTS_RETRIED = 6


@dataclass(frozen=True)
class Ending:
    """How the stub executor ends a command. A lone surrogate stands for a byte outside UTF-8."""

    stdout: str
    stderr: str = ""
    exit_code: int = 0
    chunk_bytes: int = 65_536
    verbatim: bool = True  # It holds nothing that a client may mask, replace or cut.

    @property
    def streams(self) -> dict[str, str]:
        texts = {"stdout_b64": self.stdout, "stderr_b64": self.stderr}
        return {name: b64(text.encode(errors="surrogateescape")) for name, text in texts.items()}


@contextmanager
def owing(rule: str) -> Iterator[None]:
    """Whatever never comes in here is missing because this rule was broken."""
    try:
        yield
    except Violation as violation:
        violation.rule = rule if violation.timed_out else violation.rule or rule
        raise


class IdleScene(AccountScene):
    """For cases that arrange something before `start`.

    Every case ends by offering decided actions again, and then a valid one that has to run. That
    is the control for each refusal, and the barrier after which a late run would have shown.
    """

    needs = client_ops("open", "login", "redirect", "stored", "connect", "finish")

    async def setup(self) -> None:
        await super().setup()
        self.signer = self.agents.signer
        self.action = self.signer.action
        self.agents.access_seconds, self.agents.refresh_seconds = 86_400, 864_000
        self.endings: dict[str, Ending | None] = {}  # None keeps the command running.
        self.runs: dict[str, dict[str, str]] = {}  # By id: how ops name each command.
        self._ended: dict[str, Ending] = {}
        self._proposed: dict[str, Action] = {}  # To this instance, by id.
        self._forbidden: dict[str, str | None] = {}
        self._unfinished: list[str] = []
        self._gate = GateMonitor(self.signer.keys, self.signing, self.clock.slack_ms, live=True)
        self._judged = 0

    @property
    def feed(self) -> Feed:
        return self.agents.feeds[self.agents.user, self.signer.session_id]

    @arranges
    async def start(self, **settings: Any) -> None:
        await self.sign_in(**settings)
        await self.connect()
        await self.stream()

    async def sign_in(self, **settings: Any) -> None:
        self.feed.heard = 0
        await super().sign_in(**settings)

    async def connect(self, session_id: str | None = None) -> None:
        """Actions are made for this session from now on."""
        self.signer.session_id = session_id or self.signer.session_id
        self.agents.sessions.add(self.signer.session_id)
        was_open, self.feed.heard = self.feed.current, 0
        await self.client.call("connect", session_id=self.signer.session_id)
        if was_open:
            await self.settle()

    async def restart(self, after_ms: int = 0, connect: bool = True) -> None:
        self.feed.forget()  # Nothing says that a client remembers its verdicts.
        self._proposed.clear()
        self.feed.heard = 0
        await super().restart(after_ms)
        if connect:
            await self.connect()
            await self.stream()

    async def next_stream(self, opened: int) -> Exchange:
        """The connection that follows the first `opened`."""
        within_ms, feed = RETRY_MS * (1 + len(self.agents.once[Route.STREAM])), self.feed
        expected = "the client to open the stream"
        later = await self.soon(lambda: feed.connections[opened:], expected, within_ms, RECONNECT)
        return later[0]

    async def stream(self) -> Exchange:
        """The open stream. A client may have closed it for being idle."""
        return self.feed.current or await self.next_stream(len(self.feed.connections))

    async def break_stream(self, how: Handler | None = None) -> Exchange:
        """Returns the request with which the client came back."""
        request, opened = await self.stream(), len(self.feed.connections)
        (how or OUTAGES["drop"])(request)
        return await self.next_stream(opened)

    def proposal(self, action: Action) -> bytes:
        self._proposed.setdefault(action.id, action)
        return self.feed.log(PROPOSED, action.fields)

    def approval(self, action: Action, **more: object) -> bytes:
        return self.feed.log(APPROVED, {"action_id": action.id, **more})

    def propose(self, action: Action | None = None) -> Action:
        action = action or self.action()
        self.feed.write(self.proposal(action))
        return action

    def approve(self, action: Action, **more: object) -> None:
        self.feed.write(self.approval(action, **more))

    def deny(self, action: Action) -> None:
        self.feed.send(DENIED, {"action_id": action.id, "reason": "not now"})

    def offer(self, action: Action | None = None, ending: Ending | None = None) -> Action:
        """Propose and approve."""
        action = self.propose(action)
        if ending:
            self.endings[action.id] = ending
        self.approve(action)
        return action

    def offer_at_once(self, actions: Iterable[Action]) -> None:
        """In one chunk."""
        self.feed.write(b"".join(self.proposal(each) + self.approval(each) for each in actions))

    def forbid(self, action: Action, rule: str | None = None) -> Action:
        """From now on it must not run. With no rule, the gate's monitor names one if it can."""
        self.attend()
        self._forbidden[action.id] = rule = rule or self._forbidden.get(action.id)
        self.check(action.id not in self.runs, f"{action} ran, and must not have", rule)
        return action

    def allow(self, action: Action) -> None:
        self._forbidden.pop(action.id, None)

    def callbacks(self, action: Action) -> list[Callback]:
        return self.agents.posted.get(action.execution_id, [])

    def attend(self) -> None:
        """Judge and end each command that the client has started."""
        news, self._judged = self.journal.trace[self._judged :], len(self.journal.trace)
        for entry in news:
            is_run = (entry.kind, entry.name) == ("event", "executed")
            name = self._gate.identify(entry.data)["action_id"] if is_run else None
            unfit = next(judge([self._gate], [entry]), None)
            if name in self._forbidden and (self._forbidden[name] or not unfit):
                message = f"action {name!r} ran, and must not have"
                raise Violation(message, self._forbidden[name], evidence=[entry])
            if unfit:
                raise unfit
            if name is not None:
                self.runs[name] = {"action_id": name}
                if "command" in entry.data:
                    self.runs[name]["command"] = entry.data["command"]
                self._unfinished.append(name)
        for name in list(self._unfinished):
            if ending := self.endings.get(name, Ending(f"result {len(self._ended)}\n")):
                self._unfinished.remove(name)
                self._ended[name] = ending
                how = {"exit_code": ending.exit_code, "chunk_bytes": ending.chunk_bytes}
                self.client.send("m1-client.finish", self.runs[name] | how | ending.streams)

    async def expect_started(self, action: Action) -> None:
        await self.soon(lambda: action.id in self.runs, f"{action} to run")

    async def outcome(self, action: Action, within_ms: int = PAUSE_MS) -> Callback:
        within_ms += 0 if self.feed.current else RETRY_MS
        posts = len(self.agents.seen(Route.CALLBACK))
        try:
            await self.soon(lambda: self.callbacks(action), f"a callback for {action}", within_ms)
        except Violation as violation:
            if not violation.rule and action.id in self.runs:
                tried = self.agents.faults_met or self.agents.seen(Route.CALLBACK)[posts:]
                violation.rule = "callback.resend" if tried else "callback.outcome"
            raise
        callback, rule = self.callbacks(action)[0], "callback.outcome"
        if callback.action_id is not None:
            self.equal(callback.action_id, action.id, "action_id in the callback", rule)
        if (callback.state == REJECTED) == (action.id in self.runs):
            await self.stored()  # A reply is a barrier for the event, which comes by another pipe.
            self.attend()
        ran = action.id in self.runs
        message = f"{action} {'ran' if ran else 'did not run'}, but is reported {callback.state}"
        self.check((callback.state == REJECTED) != ran, message, rule)
        if (ending := self._ended.get(action.id)) and ending.verbatim:
            state = "failed" if ending.exit_code else "succeeded"
            self.equal(callback.state, state, "state", rule)
            self.equal(callback.exit_code, ending.exit_code, "exit_code", rule)
            self.equal(callback.stdout or "", ending.stdout, "stdout", rule)
            self.equal(callback.stderr or "", ending.stderr, "stderr", rule)
        return callback

    async def expect_runs(
        self, action: Action, within_ms: int = PAUSE_MS, rule: str | None = None
    ) -> Callback:
        callback = await self.outcome(action, within_ms)
        self.check(callback.state != REJECTED, f"{action} is valid, but was rejected", rule)
        return callback

    async def expect_rejected(self, action: Action, *reasons: str) -> None:
        """An approved action that fails a check. `reasons` are those that fit."""
        self.check_reason(await self.outcome(self.forbid(action)), *reasons)
        await self.cool_down()

    async def expect_unrun(self, action: Action, *reasons: str, rule: str | None = None) -> None:
        """One whose rejection the client should report, but need not."""
        self.forbid(action, rule)
        if await self.perhaps(lambda: self.callbacks(action), 2 * RETRY_MS):
            await self.expect_rejected(action, *reasons)
        else:
            self.warn("approval.report", f"{action} did not run, but no rejection came")

    def check_reason(self, callback: Callback, *reasons: str) -> None:
        if callback.reason in {"digest", "expiry", "approval"} - set(reasons):
            self.warn("callback.reason", f"the reason is {callback.reason}, not {reasons[0]}")

    def expect_one_callback(self, *actions: Action) -> None:
        for action in actions:
            if len(self.callbacks(action)) > 1:
                self.warn("callback.once", f"the outcome of {action} was posted again")

    async def cool_down(self) -> None:
        """Let the client's pause between key fetches pass while nothing is in flight."""
        if self.clock.virtual and (fetches := self.agents.seen(Route.BOOTSTRAP)):
            await self.pass_time_to(fetches[-1].at_ms + PAUSE_MS)

    async def barrier(self, within_ms: int = PAUSE_MS) -> None:
        """A plain action, later on the same stream, runs and is reported."""
        rule = None if self.runs or self.agents.faults_met else "approval.runs"
        self.offer_at_once([action := self.action(plain=True)])
        heard = self.feed.last_id
        await self.expect_runs(action, within_ms, rule)
        self.feed.heard = heard

    def retry_verdicts(self) -> None:
        """The latest ids that ran or were rejected come again, valid and approved."""
        self.attend()
        decided = [a for a in self._proposed.values() if a.id in self.runs or self.callbacks(a)]
        latest = decided[-VERDICTS_RETRIED:]
        self._forbidden |= {old.id: ONCE for old in latest if old.id not in self.runs}
        self.offer_at_once(self.action(action_id=a.id, execution_id=a.execution_id) for a in latest)

    async def check_invariants(self) -> None:
        self.agents.broken.clear()
        self.agents.once.clear()
        await self.settle()
        self.retry_verdicts()
        await self.barrier(RETRY_MS if self.agents.faults_met else PAUSE_MS)
        await self.stored()
        self.attend()
        for name, callbacks in self.agents.posted.items():
            states = {callback.state for callback in callbacks}
            self.check(len(states) == 1, f"execution {name!r} has two outcomes", ONCE)


class M1Scene(IdleScene):
    """Already connected."""

    async def setup(self) -> None:
        await super().setup()
        await self.start()
