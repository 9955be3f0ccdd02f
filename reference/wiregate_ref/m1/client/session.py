"""One session's actions, from the stream through the gate to the executor and the outbox."""

import json
from collections.abc import Awaitable, Callable, MutableMapping
from contextlib import suppress
from typing import Any

from wiregate_ref.clock import Timer
from wiregate_ref.digest import Verified
from wiregate_ref.m1.client.account import Account
from wiregate_ref.m1.client.gate import Gate, Proposal, Reject, Run, read_proposal
from wiregate_ref.m1.client.http import Http
from wiregate_ref.m1.client.listener import Listener
from wiregate_ref.m1.client.outbox import Outbox
from wiregate_ref.m1.client.settings import Settings
from wiregate_ref.m1.client.tasks import Tasks
from wiregate_ref.m1.client.verifier import Verifier
from wiregate_ref.m1.event_stream import Event
from wiregate_ref.m1.messages import ApprovalDecision, Callback, read_fields, validate
from wiregate_ref.m1.protocol import APPROVED, DENIED, PROPOSED, REJECTED
from wiregate_ref.m1.redaction import Capture
from wiregate_ref.refusal import Refusal

Write = Callable[[bytes], None]
# Runs an action, writing its stdout and its stderr, and returns the exit code.
Executor = Callable[[Verified, Write, Write], Awaitable[int]]


class Workspace:
    """What one user's sessions share, so that a change of session loses no outcome."""

    def __init__(
        self, settings: Settings, account: Account, http: Http, storage: MutableMapping[str, str]
    ) -> None:
        self.settings, self.account, self.http = settings, account, http
        self.tasks = Tasks()
        self.verifier = Verifier(settings, account, http.clock, self.tasks)
        self.outbox = Outbox(settings, account, http, storage)
        self.tasks.start(self.outbox.deliver_forever())


class Session:
    def __init__(self, session_id: str, shared: Workspace, gate: Gate, executor: Executor) -> None:
        self.id, self._settings, self._account = session_id, shared.settings, shared.account
        self._clock, self._outbox, self._executor = shared.http.clock, shared.outbox, executor
        self._gate, self._verifier = gate, shared.verifier
        self._tasks, self._commands = Tasks(), shared.tasks
        self._expiries: dict[str, Timer] = {}
        listener = Listener(shared.account, shared.http, session_id, self._on_event)
        self._tasks.start(listener.listen_forever())

    def demand(self, action_id: str) -> None:
        self._gate.demand(action_id)
        self._settle(action_id)

    async def close(self) -> None:
        self._gate = Gate()  # Nothing that was waiting may run while the tasks end.
        await self._tasks.stop()
        for timer in self._expiries.values():
            timer.cancel()

    def _on_event(self, event: Event) -> None:
        kind = self._settings.binding.own(event.type)
        with suppress(Refusal):  # A malformed event is ignored.
            fields = read_fields(event.data.encode(), self._settings.binding)
            if kind == PROPOSED:
                self._on_proposal(fields)
            elif kind in (APPROVED, DENIED):
                action_id = validate(ApprovalDecision, fields).action_id
                self._gate.decide(action_id, approved=kind == APPROVED)
                self._settle(action_id)

    def _on_proposal(self, fields: dict[str, Any]) -> None:
        proposal = read_proposal(fields)
        if self._gate.propose(proposal):
            self._tasks.start(self._check(proposal))
        self._settle(proposal.action_id)

    async def _check(self, proposal: Proposal) -> None:
        verified = None
        signs_session = self._settings.signing.version == 2
        if not signs_session or json.loads(proposal.content).get("session_id") == self.id:
            with suppress(Refusal):
                verified = await self._verifier.verify(proposal.content)
        self._gate.checked(proposal.action_id, verified)
        self._watch_expiry(proposal)

    def _watch_expiry(self, proposal: Proposal) -> None:
        # Timers and the wall clock drift apart, so a timer that comes early is set again.
        self._expiries.pop(proposal.action_id, None)
        left_ms = proposal.expires_at_ms - self._clock.now_ms()
        if left_ms > 0:
            timer = self._clock.call_later(left_ms, lambda: self._watch_expiry(proposal))
            self._expiries[proposal.action_id] = timer
        self._settle(proposal.action_id)

    def _settle(self, action_id: str) -> None:
        verdict = self._gate.verdict(action_id, self._clock.now_ms())
        if verdict and (timer := self._expiries.pop(action_id, None)):
            timer.cancel()
        if isinstance(verdict, Run):
            self._commands.start(self._run(verdict))
        elif isinstance(verdict, Reject):
            rejection = Callback(action_id=action_id, state=REJECTED, reason=verdict.reason)
            self._outbox.put(verdict.proposal.execution_id, rejection)

    async def _run(self, run: Run) -> None:
        stdout, stderr = Capture(), Capture()
        try:
            exit_code = await self._executor(run.action, stdout.write, stderr.write)
        except Exception as error:  # The server is owed an outcome, whatever went wrong.
            exit_code = None
            stderr.write(f"{type(error).__name__}: {error}".encode(errors="replace"))
        own_secrets = [*self._account.secrets, *self._verifier.secrets]
        result = Callback(
            action_id=run.action.action_id,
            state="succeeded" if exit_code == 0 else "failed",
            exit_code=exit_code,
            stdout=stdout.redacted(own_secrets),
            stderr=stderr.redacted(own_secrets),
        )
        self._outbox.put(run.proposal.execution_id, result)
