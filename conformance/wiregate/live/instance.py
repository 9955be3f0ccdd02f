"""One stateful object inside the adapter, made for one case."""

import asyncio
import json
from dataclasses import dataclass
from itertools import count
from typing import Any

from wiregate.engine.errors import AdapterError, Unsupported, Violation
from wiregate.engine.link import JsonObject, Link, Reply
from wiregate.engine.schemas import event_problem, op_problem
from wiregate.engine.target import Target, lacking
from wiregate.live.journal import Inbox, Journal
from wiregate.live.trace import Entry, Kind

MAX_STDERR_BYTES = 4 * 1024 * 1024
_numbers = count(1)


@dataclass(frozen=True)
class Event:
    name: str
    data: JsonObject


def _brief(members: JsonObject) -> str:
    return " " + json.dumps(members, ensure_ascii=False) if members else ""


def _reply_problem(op: str, ok: JsonObject) -> str | None:
    due = ok.get("due_ms") if op == "clock.advance" else None  # Most replies are to this op.
    plain = isinstance(due, list) and all(type(at_ms) is int for at_ms in due)
    return None if plain else op_problem(op, "ok", ok)


class Call:
    """An op in flight. Await it for the reply."""

    def __init__(self, journal: Journal, op: str) -> None:
        self._journal = journal
        self._op = op
        self.reply: Reply | None = None

    def has_ended(self) -> bool:
        return self.reply is not None

    async def wait(self, extra_seconds: float = 0) -> Reply:
        return await self._journal.until(lambda: self.reply, f"{self._op} to return", extra_seconds)

    def __await__(self) -> Any:
        return self.wait().__await__()


class Instance:
    """`label` is its name on the timeline. A method such as `login` is the op `<role>.login`."""

    def __init__(self, journal: Journal, target: Target, link: Link, role: str, label: str) -> None:
        self._journal, self._link, self.role, self.label = journal, link, role, label
        self._target = target
        self.name = f"i{next(_numbers)}"
        self.opened: JsonObject = {}  # The result of `open`.
        self.events: Inbox[Event] = Inbox(journal)
        self._stderr = bytearray()
        self._closing = False
        self._unanswered: set[asyncio.Future[Reply]] = set()
        link.listeners[self.name] = self

    async def open(self, params: JsonObject) -> None:
        """It waits for no peer, so silence here is a hang and not a broken rule."""
        op = f"{self.role}.open"
        self._journal.add(Entry("runner", self.label, "op", name="open", data=params, shown=False))
        reply = await self._target.call(op, {"instance": self.name, **params})
        if reply.ok is None:
            raise Violation(f"{op} was refused ({reply.reason or 'no reason given'})")
        if problem := op_problem(op, "ok", reply.ok):
            raise AdapterError(f"bad reply to {op}: {problem}")
        self.opened = reply.ok

    def offers(self, method: str) -> bool:
        return f"{self.role}.{method}" in self._target.ops

    def start(self, method: str, /, **params: Any) -> Call:
        """Send an op without waiting, for one that lasts until a peer or the clock moves."""
        return self.send(f"{self.role}.{method}", params, shown=True)

    async def call(self, method: str, /, **params: Any) -> JsonObject:
        """The result of an op that has to succeed."""
        reply = await self.start(method, **params).wait()
        if reply.ok is None:
            raise Violation(f"{method} was refused ({reply.reason or 'no reason given'})")
        return reply.ok

    async def inspect(self, method: str, /, **params: Any) -> JsonObject:
        """Like `call`, for an op that only looks. It is kept off the timeline."""
        reply = await self.send(f"{self.role}.{method}", params)
        if reply.ok is None:
            raise AdapterError(f"{method} was refused")
        return dict(reply.ok)

    def attempt(self, method: str, /, **params: Any) -> Call:
        """Like `start`, where older adapters never had to refuse: an error is a refusal too."""
        return self.send(f"{self.role}.{method}", params, shown=True, lenient=True)

    def send(self, op: str, params: JsonObject, shown: bool = False, lenient: bool = False) -> Call:
        if op not in self._target.ops:
            raise lacking(op)
        call, asked = Call(self._journal, op), None
        if op != "clock.advance":
            name = op.removeprefix(f"{self.role}.")
            asked = Entry("runner", self.label, "op", name=name, data=params, shown=shown)
            self._journal.add(asked)

        def finished(future: asyncio.Future[Reply]) -> None:
            self._unanswered.discard(future)
            failure = None if future.cancelled() else future.exception()
            if self._closing:
                return None  # Closed: how its unfinished ops end no longer matters.
            if failure and not (lenient and type(failure) in (AdapterError, Unsupported)):
                return self._journal.abort(failure)
            reply = Reply(None, str(failure)) if failure else future.result()
            if reply.ok is not None and (problem := _reply_problem(op, reply.ok)):
                return self._journal.abort(AdapterError(f"bad reply to {op}: {problem}"))
            call.reply = reply
            if asked:
                entry = self._said("reply", asked.name, reply.ok, reply.reason or "")
                entry.on, entry.shown = asked, shown and reply.ok != {}
            return self._journal.wake()

        request = self._link.request(op, {"instance": self.name, **params})
        request.add_done_callback(finished)
        self._unanswered.add(request)
        return call

    async def event(self, name: str, **fields: Any) -> JsonObject:
        """Wait for the next event with this name and these values."""
        found = await self.events.take(
            f"the event {name}{_brief(fields)}",
            lambda event: event.name == name and fields.items() <= event.data.items(),
        )
        return found.data

    def emitted(self, name: str) -> list[JsonObject]:
        """The data of every such event so far. An op's reply is a barrier for earlier events."""
        return [event.data for event in self.events.all if event.name == name]

    async def stderr(self) -> str:
        """What the adapter has written to standard error since this instance opened."""
        # Another pipe than the replies': each round trip lets the loop read up to 64 KiB of it.
        seen = -1
        while seen != len(self._stderr):
            seen = len(self._stderr)
            await self._target.check_alive()
        return self._stderr.decode(errors="replace")

    async def close(self) -> None:
        for request in self._unanswered:  # Each would keep its whole scene in memory.
            request.cancel()
        was_open, self._closing = not self._closing, True
        try:
            if was_open and not self._link.lost:
                await self._target.call("instance.close", {"instance": self.name})
                await asyncio.sleep(0)  # What it logged last is in another pipe than the reply.
        finally:
            self._link.listeners.pop(self.name, None)
            if was_open and self._stderr:
                self._said(
                    "log", "stderr", None, self._stderr.decode(errors="replace")
                ).shown = False

    def _said(self, kind: Kind, name: str, data: JsonObject | None, text: str = "") -> Entry:
        entry = Entry(self.label, "runner", kind, text, name, data=data, by_subject=True)
        return self._journal.add(entry)

    def on_event(self, name: str, data: JsonObject) -> None:
        if self._closing:
            return None
        if problem := event_problem(self.role, name, data):
            return self._journal.abort(AdapterError(f"bad {name} event: {problem}"))
        self._said("event", name, data)
        return self.events.put(Event(name, data))

    def on_stderr(self, data: bytes) -> None:
        if len(self._stderr) > MAX_STDERR_BYTES:
            return self._journal.abort(AdapterError("over 4 MiB of standard error in one case"))
        return self._stderr.extend(data)

    def on_lost(self) -> None:
        self._link.loss_is_known |= self._journal.failure is None
        self._journal.abort(self._link.loss())
