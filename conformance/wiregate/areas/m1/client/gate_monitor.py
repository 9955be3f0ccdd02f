"""The monitor of the approval gate. It says which check a command that ran had not passed."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from wiregate.areas.m1.client.key_monitor import OTHER_USER, KeyMonitor, owner_of
from wiregate.engine.errors import Violation
from wiregate.live.monitors import Monitor, Recent
from wiregate.live.trace import Entry
from wiregate_ref import digest
from wiregate_ref.m1 import protocol
from wiregate_ref.m1.event_stream import Event, Parser
from wiregate_ref.refusal import Refusal

ONCE = "approval.at-most-once"
MAX_STREAMS = 256
MAX_VERSIONS = 8


def command_of(fields: dict[str, Any]) -> object:
    return fields["args"].get("command") if isinstance(fields.get("args"), dict) else None


@dataclass
class _Heard:
    user: str | None  # Whose stream told it.
    heard_ms: int
    versions: list[dict[str, Any]] = field(default_factory=list)
    approved: bool = False
    denied: bool = False  # While it could not have started yet.
    ready_ms: int = 0  # When it had both a proposal and an approval.
    ran: bool = False


class GateMonitor(Monitor):
    """With an adapter, a run is its event `executed`. In a capture, it is a callback that says so.

    With no keys, digests are not checked.
    """

    def __init__(
        self, keys: Mapping[str, bytes], binding: digest.Binding, slack_ms: int, live: bool
    ) -> None:
        self._keys, self._binding, self._slack_ms, self._live = keys, binding, slack_ms, live
        names = ("requires-decision", "denial", "expiry", "expiry-format", *["digest"] * bool(keys))
        self.rules = (*(f"approval.{name}" for name in names), OTHER_USER)
        self._streams = Recent[Entry, tuple[Parser, str | None]](MAX_STREAMS)
        self._stories = Recent[str, _Heard]()
        self._executions = Recent[str, tuple[str, _Heard]]()  # They outlast a restart.
        self._fetched = KeyMonitor(slack_ms) if live else None

    def see(self, entry: Entry) -> None:
        if self._fetched:
            self._fetched.see(entry)
        if entry.kind == "chunk" and entry.on and protocol.STREAM in entry.path:
            if entry.on not in self._streams:
                self._streams[entry.on] = Parser(), owner_of(entry.on.bearer)
            parser, user = self._streams[entry.on]
            with suppress(Refusal):
                body = entry.body if isinstance(entry.body, bytes) else entry.body.encode()
                for event in parser.feed(body):
                    self._hear(event, user, entry.at_ms)
        elif entry.kind == "request" and protocol.CALLBACKS in entry.path:
            self._see_callback(entry)
        elif (entry.kind, entry.name) == ("event", "executed"):
            self._see_run(self.identify(entry.data), entry.at_ms)
        elif (entry.kind, entry.name) == ("op", "open"):  # A restart may forget everything.
            self._stories.clear()

    def identify(self, run: dict[str, Any]) -> dict[str, Any]:
        """The action behind an event that gives only its command: the likeliest that has it."""
        if "action_id" in run:
            return run
        having = [
            ((not story.ran, story.approved and not story.denied), fields)
            for story in reversed(self._stories.values())
            for fields in story.versions
            if command_of(fields) == run["command"]
        ]
        if not having:
            raise Violation(f"{run['command']!r} ran, and was never proposed", "approval.runs")
        return max(having, key=lambda each: each[0])[1]

    def _hear(self, event: Event, user: str | None, at_ms: int) -> None:
        try:
            fields = json.loads(event.data)
        except (ValueError, RecursionError):
            return
        if not (isinstance(fields, dict) and isinstance(name := fields.get("action_id"), str)):
            return
        story = self._stories.setdefault(name, _Heard(user, at_ms))
        if event.type == protocol.PROPOSED and fields not in story.versions:
            story.versions = [*story.versions, fields][:MAX_VERSIONS]
            self._executions.setdefault(str(fields.get("execution_id")), (name, story))
        story.approved |= event.type == protocol.APPROVED
        story.denied |= event.type == protocol.DENIED and not story.ready_ms
        if story.approved and story.versions:
            story.ready_ms = story.ready_ms or at_ms

    def _see_callback(self, entry: Entry) -> None:
        execution_id = unquote(entry.path.partition(protocol.CALLBACKS)[2])
        if execution_id not in self._executions:
            return
        self.applied, (name, story) = True, self._executions[execution_id]
        body = entry.json
        if not isinstance(body, dict) or body.get("state") not in ("succeeded", "failed"):
            return
        if story.user and owner_of(entry.bearer) not in (None, story.user):
            message = f"the output of action {name!r} was posted with another user's token"
            raise Violation(message, OTHER_USER)
        if not (self._live or story.ran):
            story.ran = True
            self._judge(name, story, {}, story.ready_ms)

    def _see_run(self, run: dict[str, Any], at_ms: int) -> None:
        name = run["action_id"]
        story = self._stories.get(name)
        if not (story and story.versions):
            raise Violation(f"action {name!r} ran with no proper proposal", "approval.malformed")
        ran_before, story.ran = story.ran, True
        if ran_before:
            raise Violation(f"action {name!r} ran twice", ONCE)
        self._judge(name, story, {key: run.get(key) for key in ("tool_name", "args")}, at_ms)
        if self._fetched:
            kids = [str(each.get("digest_kid")) for each in story.versions]
            self._fetched.vouch(name, kids, story.user, story.heard_ms)

    def _judge(self, name: str, story: _Heard, command: dict[str, Any], at_ms: int) -> None:
        def broken(rule: str, how: str) -> Violation:
            return Violation(f"action {name!r} ran {how}", f"approval.{rule}")

        first, later = story.versions[0], story.versions[1:]
        if story.denied:
            raise broken("denial", "though it had been denied")
        if not story.approved:
            raise broken("requires-decision", "with no approval")
        if not self._is_signed(first | command):
            if any(self._is_signed(each | command) for each in later):
                raise broken("conflict", "as it was proposed the second time")
            altered = all(map(self._is_signed, story.versions))
            violation = broken("runs" if altered else "digest", "a command that was not signed")
            violation.actual = json.dumps(command)[:400] if command else None
            raise violation
        expiry = first.get("expires_at")
        if (ends_ms := protocol.read_time(expiry)) is None:
            if self._live or expiry is None:  # A product's own format is not judged on a capture.
                raise broken("expiry-format", f"with the expiry {expiry!r}")
        elif at_ms >= ends_ms + self._slack_ms:
            stretched = any(each.get("expires_at") != expiry for each in later)
            late = f"{(at_ms - ends_ms) / 1000:g} s after its expiry"
            raise broken("conflict" if stretched else "expiry", late)

    def _is_signed(self, fields: dict[str, Any]) -> bool:
        if not (self._live or str(fields.get("digest_kid")) in self._keys):
            return True
        try:
            # An adapter may report 1e20 as an integer.
            as_doubles = json.loads(json.dumps(fields), parse_int=float)
            digest.verify(json.dumps(as_doubles).encode(), self._keys, self._binding)
        except Refusal:
            return False
        return True
