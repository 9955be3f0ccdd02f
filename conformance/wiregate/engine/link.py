"""One conversation in the adapter protocol: framing, matching replies, and routing events."""

import asyncio
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from wiregate.engine.errors import AdapterError, AdapterLost, Unsupported
from wiregate.engine.processes import Child, Command, Tail, describe_exit

# Holds the base64 of the largest canonical text, with room to spare.
MAX_LINE_BYTES = 48 * 1024 * 1024
MAX_STRAY_EVENTS = 10_000
NOT_STARTED_STATUSES = (126, 127)

JsonObject = dict[str, Any]


@dataclass(frozen=True)
class Reply:
    """An op's answer: `ok` is None for a refusal."""

    ok: JsonObject | None
    reason: str | None = None


class Listener(Protocol):
    def on_event(self, name: str, data: JsonObject) -> None: ...

    def on_stderr(self, data: bytes) -> None: ...

    def on_lost(self) -> None: ...


def input_size(params: JsonObject) -> int:
    return sum(len(value) for value in params.values() if isinstance(value, str))


def _line(request_id: int, op: str, params: JsonObject) -> bytes:
    """Megabytes of base64 need no escaping, and the JSON encoder is slow to find that out."""
    large = {n: v for n, v in params.items() if n.endswith("_b64") and len(v) > 100_000}
    small = {name: value for name, value in params.items() if name not in large}
    text = json.dumps({"id": request_id, "op": op, "params": small})
    members = [f'"{name}": "{value}"' for name, value in large.items()]
    more = ", " * bool(small and large) + ", ".join(members)
    return f"{text[:-2]}{more}}}}}\n".encode()


def _reply(message: JsonObject) -> Reply:
    kinds = [kind for kind in ("ok", "refused", "error") if kind in message]
    if len(kinds) != 1 or not isinstance(body := message[kinds[0]], dict):
        raise AdapterError('a reply needs exactly one of "ok", "refused" and "error", as an object')
    if kinds == ["ok"]:
        return Reply(body)
    if kinds == ["error"]:
        if body.get("unsupported") is True:
            raise Unsupported(f"the adapter cannot do this: {body.get('message')}")
        raise AdapterError(
            f"the op broke: {body.get('message')}",
            cause='If that is how the implementation says no, reply with "refused", not "error".',
        )
    if not isinstance(reason := body.get("reason"), str | None):
        raise AdapterError("a refusal's reason must be a string")
    return Reply(None, reason)


class Link:
    """Requests go out through `write`; whatever comes back is given to `feed`."""

    def __init__(self, write: Callable[[bytes], None]) -> None:
        self._write = write
        self._pending: dict[int, asyncio.Future[Reply]] = {}
        self._partial = bytearray()
        self._last_id = 0
        self._stray_events = 0
        self.listeners: dict[str, Listener] = {}
        self.stderr = Tail()
        self.replies = 0
        self.lost: str | None = None
        self.loss_is_known = False  # Some case has ended with it.
        self._timed_out = False

    def loss(self) -> AdapterLost:
        return AdapterLost(self.lost or "the adapter was lost", timed_out=self._timed_out)

    def request(self, op: str, params: JsonObject) -> asyncio.Future[Reply]:
        future: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
        if self.lost:
            future.set_exception(self.loss())
            return future
        self._last_id += 1
        self._pending[self._last_id] = future
        self._write(_line(self._last_id, op, params))
        return future

    def feed(self, data: bytes) -> None:
        *complete, rest = data.split(b"\n")
        for piece in complete:
            if self.lost:
                return
            line, self._partial = self._partial + piece, bytearray()
            self._receive(line)
        if not self.lost:
            self._partial += rest
        if len(self._partial) > MAX_LINE_BYTES:
            self.lose("the adapter floods standard output with an endless line; log to stderr")

    def feed_stderr(self, data: bytes) -> None:
        self.stderr.add(data)
        for listener in self.listeners.values():
            listener.on_stderr(data)

    def silence(self, op: str, seconds: float) -> str:
        """What to tell the user when no reply came."""
        if self._partial:
            return f"the adapter's reply to {op} has no newline; end each reply with one, and flush"
        return (
            f"the adapter did not answer {op} within {seconds:.3g} s: it hangs, or does not flush "
            "standard output after each line (if it is only slow, raise --timeout)"
        )

    def lose(self, why: str, timed_out: bool = False) -> None:
        if self.lost:
            return
        self.lost, self._timed_out = why + self.stderr.summary(), timed_out
        self._partial = bytearray()
        for future in self._pending.values():
            if not future.done():
                future.set_exception(self.loss())
        self._pending.clear()
        for listener in self.listeners.values():
            listener.on_lost()

    async def close(self) -> None:
        self.lose("the adapter was stopped")

    def _receive(self, line: bytearray) -> None:
        if not line.strip():
            return self._stray()
        try:
            message = json.loads(line.decode())
        except (ValueError, RecursionError):
            message = None
        if not isinstance(message, dict):
            return self.lose(
                "standard output is only for replies, one JSON object a line in UTF-8; send "
                f"banners and logs to stderr. The adapter wrote: {line.decode(errors='replace')}"
            )
        if "id" not in message:
            return self._event(message)
        future = self._pending.pop(message["id"], None) if type(message["id"]) is int else None
        if future is None:
            return self.lose("a reply has an id that is not waiting; answer each id once, as sent")
        self.replies += 1
        if not future.done():
            try:
                future.set_result(_reply(message))
            except (AdapterError, Unsupported) as finding:
                future.set_exception(finding)
        return None

    def _event(self, message: JsonObject) -> None:
        name, data = message.get("event"), message.get("data", {})
        if not isinstance(name, str) or not isinstance(data, dict):
            self.lose('a line has no "id" and is no event; a reply repeats the id of its request')
        elif listener := self.listeners.get(str(message.get("instance"))):
            listener.on_event(name, data)
        else:
            self._stray()

    def _stray(self) -> None:
        self._stray_events += 1
        if self._stray_events > MAX_STRAY_EVENTS:
            self.lose("the adapter floods standard output with lines that answer nothing")


class ChildLink(Link):
    """A conversation with a child process."""

    def __init__(self) -> None:
        self._child = Child(self.feed, self.feed_stderr)
        super().__init__(self._child.write)
        self._child.ended.add_done_callback(self._exited)

    @classmethod
    async def start(cls, command: Command) -> "ChildLink":
        link = cls()
        await link._child.start(command)
        return link

    def _exited(self, ended: asyncio.Future[int | None]) -> None:
        status = ended.result()
        advice = "but must keep answering until its input closes"
        if status in NOT_STARTED_STATUSES:
            advice = "which is how a shell says that it could not start a program"
        self.lose(f"the adapter {describe_exit(status)}, {advice}")

    def lose(self, why: str, timed_out: bool = False) -> None:
        super().lose(why, timed_out)
        self._child.kill()

    async def close(self) -> None:
        try:
            if not self.lost:  # Let it clean up after itself first.
                self._child.close_input()
                await asyncio.wait([self._child.ended], timeout=0.5)
        finally:
            await self._child.stop()
