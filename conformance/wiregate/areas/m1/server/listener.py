"""The client's end of a session's stream. Each event is judged as it comes, whatever the case."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import httpx

from wiregate.areas.m1.server.rules import DECISIONS, ISOLATION, PROPOSAL
from wiregate.areas.m1.server.scene import AgentsScene
from wiregate.engine.errors import Violation
from wiregate.live.journal import Inbox
from wiregate.live.monitors import require
from wiregate_ref import canonical
from wiregate_ref.m1.event_stream import Parser
from wiregate_ref.m1.protocol import APPROVED, DENIED, PROPOSED
from wiregate_ref.refusal import Refusal


@dataclass(eq=False)
class StreamEvent:
    id: str  # As the latest stream to carry it gave it.
    kind: str
    fields: dict[str, Any]

    @property
    def action_id(self) -> str:
        return str(self.fields.get("action_id"))


class SessionListener:
    def __init__(self, scene: AgentsScene, session_id: str) -> None:
        self._scene, self.id = scene, session_id
        self.events: Inbox[StreamEvent] = Inbox(
            scene.journal
        )  # Proposals and approvals, once each.
        self.log: dict[tuple[str, str], StreamEvent] = {}  # With denials, by kind and action.
        self.heard: list[StreamEvent] = []  # On the newest stream, with repeats.
        self.other_events = 0  # Those of a type that the spec does not have.
        self.last_event_id = ""
        self._opened_for: str | None = None  # The rule that a silent resume breaks.
        self._asked = 0  # Proposals that have been asked for, less those that have come.
        self._approved: set[str] = set()
        self._signed_again: list[dict[str, Any]] = []
        self._streams: list[tuple[httpx.Response, asyncio.Task[None]]] = []

    def listen(self, response: httpx.Response) -> None:
        self.heard = []
        self._streams.append((response, self._scene.background(self._read(response, self.heard))))

    @property
    def has_ended(self) -> bool:
        """The server has ended the newest stream."""
        return self._streams[-1][1].done()

    async def disconnect(self) -> None:
        """Close its oldest stream."""
        self._scene.journal.record("runner", "server", "(closes the stream)")
        response, reader = self._streams.pop(0)
        reader.cancel()
        await response.aclose()

    async def disconnect_all(self) -> None:
        while self._streams:
            await self.disconnect()

    def stop_reading(self) -> None:
        """As when a connection dies and the server is not told."""
        self._streams[-1][1].cancel()

    async def _read(self, response: httpx.Response, heard: list[StreamEvent]) -> None:
        parser = Parser(self.last_event_id)
        with suppress(httpx.HTTPError, httpx.StreamError, OSError):
            async for chunk in response.aiter_bytes():
                try:
                    for event in parser.events(chunk):
                        self.last_event_id = parser.last_event_id
                        if event.type in (PROPOSED, APPROVED, DENIED):
                            self._receive(event.type, canonical.loads(event.data.encode()), heard)
                        else:
                            self.other_events += 1
                except Refusal as refusal:
                    garbled = refusal.reason in ("malformed", "syntax")
                    rule = PROPOSAL if garbled else "m1-server.ambiguous-args"
                    raise Violation(f"a client has to refuse an event: {refusal}", rule) from None

    def _receive(self, kind: str, fields: Any, heard: list[StreamEvent]) -> None:
        require(isinstance(fields, dict), f"the data of {kind} is not an object", PROPOSAL)
        event = StreamEvent(self.last_event_id, kind, fields)
        first = self.log.setdefault((kind, event.action_id), event)
        if first is event:
            self._judge_new(event)
        elif kind == PROPOSED and fields != first.fields:
            self._judge_repeat(fields, first)
        if first not in heard:
            first.id = event.id
        heard.append(first)

    def _judge_repeat(self, fields: dict[str, Any], first: StreamEvent) -> None:
        """It may have been signed again. A client rejects any other change as a conflict."""
        for name in ("execution_id", "tool_name", "args", "expires_at"):
            same = fields.get(name) == first.fields.get(name)
            require(same, f"{first.action_id} was proposed again with another {name}", PROPOSAL)
        self._signed_again.append(fields)

    def _judge_new(self, event: StreamEvent) -> None:
        kind, action_id = event.kind, event.action_id
        if kind == PROPOSED:
            self._asked -= 1
            own = self._asked >= 0 and event.fields.get("session_id") in (None, self.id)
            require(own, f"{action_id} is on the stream of a session that did not ask", ISOLATION)
            self._scene.sessions_of.setdefault(action_id, set()).add(self.id)
        own = self.id in self._scene.sessions_of.get(action_id, {self.id})
        require(own, f"{kind} for {action_id} is on another session's stream", ISOLATION)
        unasked = kind == APPROVED and action_id not in self._approved
        require(not unasked, f"{kind} came for {action_id}, which nobody approved", DECISIONS)
        if kind != DENIED:
            self.events.put(event)

    async def await_event(self, has_come: Callable[[], object], expected: str, rule: str) -> None:
        rule = rule if self.heard else self._opened_for or rule
        await self._scene.eventually(has_come, expected, 5000, rule)

    async def next_event(self, kind: str, rule: str) -> dict[str, Any]:
        expected = f"{kind} on the stream"
        await self.await_event(lambda: self.events.untaken, expected, rule)
        event = await self.events.take(expected)
        self._scene.equal(event.kind, kind, "next event", rule)
        return event.fields
