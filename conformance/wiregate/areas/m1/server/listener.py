"""The client's end of a session's stream. Each event is judged as it comes, whatever the case."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import httpx

from wiregate.areas.m1.server.scene import AgentsScene
from wiregate.engine.errors import Violation
from wiregate.live.journal import Inbox
from wiregate_ref import canonical
from wiregate_ref.m1.event_stream import Parser
from wiregate_ref.m1.protocol import APPROVED, DENIED, PROPOSED
from wiregate_ref.refusal import Refusal

PROPOSAL, DECISIONS = "m1-server.proposal", "m1-server.decisions"
ISOLATION = "m1-server.tenant-isolation"


@dataclass(frozen=True)
class Received:
    id: str
    kind: str
    fields: dict[str, Any]


class Listener:
    def __init__(self, scene: AgentsScene, session_id: str) -> None:
        self._scene, self.id = scene, session_id
        self.events: Inbox[Received] = Inbox(scene.journal)  # Proposals and approvals, once each.
        self.denied: set[str] = set()
        self.last_event_id = ""
        self._seen: set[str] = set()
        self._asked = 0  # Proposals that have been asked for, less those that have come.
        self._approved: set[str] = set()
        self._streams: list[tuple[httpx.Response, asyncio.Task[None]]] = []

    def listen(self, response: httpx.Response) -> None:
        self._streams.append((response, self._scene.background(self._read(response))))

    async def disconnect(self) -> None:
        """Close its oldest stream."""
        self._scene.journal.record("runner", "server", "(closes the stream)")
        response, reader = self._streams.pop(0)
        reader.cancel()
        await response.aclose()

    def stop_reading(self) -> None:
        """As when a connection dies and the server is not told."""
        self._streams[-1][1].cancel()

    def rewind(self, event: Received, lost: list[Received]) -> None:
        """As if what came after this event had been lost on the way."""
        self._seen -= {_identity(each.kind, each.fields) for each in lost}
        self._asked += sum(each.kind == PROPOSED for each in lost)
        self.last_event_id = event.id

    def lose_denial(self, action_id: str) -> None:
        self.denied.discard(action_id)
        self._seen.discard(_identity(DENIED, {"action_id": action_id}))

    async def _read(self, response: httpx.Response) -> None:
        parser = Parser(self.last_event_id)
        with suppress(httpx.HTTPError, httpx.StreamError, OSError):
            async for chunk in response.aiter_bytes():
                try:
                    # A line at a time, so that each event is seen with its own id.
                    for line in chunk.splitlines(keepends=True):
                        for event in parser.feed(line):
                            self.last_event_id = parser.last_event_id
                            if event.type in (PROPOSED, APPROVED, DENIED):
                                self._receive(event.type, canonical.loads(event.data.encode()))
                except Refusal as refusal:
                    garbled = refusal.reason in ("malformed", "syntax")
                    rule = PROPOSAL if garbled else "m1-server.ambiguous-args"
                    raise Violation(f"a client has to refuse an event: {refusal}", rule) from None

    def _receive(self, kind: str, fields: Any) -> None:
        check = self._scene.check
        check(isinstance(fields, dict), f"the data of {kind} is not an object", PROPOSAL)
        if (identity := _identity(kind, fields)) in self._seen:
            return
        self._seen.add(identity)
        action_id = str(fields.get("action_id"))
        if kind == PROPOSED:
            self._asked -= 1
            own = self._asked >= 0 and fields.get("session_id") in (None, self.id)
            check(own, f"{action_id} is on the stream of a session that did not ask", ISOLATION)
            self._scene.sessions_of.setdefault(action_id, set()).add(self.id)
        own = self.id in self._scene.sessions_of.get(action_id, {self.id})
        check(own, f"{kind} for {action_id} is on another session's stream", ISOLATION)
        if kind == APPROVED:
            check(
                action_id in self._approved,
                f"{kind} came for {action_id}, which nobody approved",
                DECISIONS,
            )
        if kind == DENIED:
            self.denied.add(action_id)
        else:
            self.events.put(Received(self.last_event_id, kind, fields))

    async def next_event(self, kind: str, rule: str) -> dict[str, Any]:
        expected = f"{kind} on the stream"
        await self._scene.eventually(lambda: self.events.untaken, expected, 5000, rule)
        event = await self.events.take(expected)
        self._scene.equal(event.kind, kind, "next event", rule)
        return event.fields


def _identity(kind: str, fields: dict[str, Any]) -> str:
    """An event that is sent again may have been signed again."""
    names = ("action_id", "execution_id", "args") if kind == PROPOSED else ("action_id",)
    return repr((kind, *map(fields.get, names)))
