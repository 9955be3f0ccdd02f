"""Authorized access to one session or chat."""

import base64
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Literal
from uuid import uuid4

from wiregate_ref.ahp.authorization import Grant
from wiregate_ref.ahp.channel import Channel, Listener
from wiregate_ref.ahp.connection import MALFORMED
from wiregate_ref.ahp.projection import project, references
from wiregate_ref.ahp.protocol import ROOT, Json, timestamp
from wiregate_ref.ahp.remote import RemoteHost
from wiregate_ref.clock import Clock
from wiregate_ref.refusal import Refusal

# An observer never takes a session over, offers it tools or customizes it.
_NEVER_SENT = ("activeclient", "customization", "toolschanged", "root/")


@dataclass(frozen=True)
class History:
    """`complete` means all that the host retains, which may be less than all that was said."""

    complete: bool
    reason: Literal["host-no-progress", "page-limit"] | None = None


class Lease:
    """Made by `Client.subscribe`. Every use checks the selection again and may raise a Refusal.

    Set `on_progress` to get each accepted action of the target's channel, projected.
    Cancelling a task that waits here cancels nothing on the host.
    """

    def __init__(self, host: RemoteHost, grant: Grant, clock: Clock) -> None:
        self._host, self._grant, self._clock = host, grant, clock
        self._held: list[Channel] = []  # The session, then the chat if there is one.
        self._closed = False
        self.target = grant.target
        self.on_progress: Listener = lambda _action: None

    async def open(self) -> None:
        try:
            for target in self.target.with_parent:
                self.check()
                self._held.append(await self._host.acquire(target.channel))
            self.check()  # The owner may have changed their mind while the host answered.
        except BaseException:
            self.close()
            raise
        self._held[-1].listeners.append(self._progress)

    def check(self) -> None:
        if self._closed:
            raise Refusal("closed", "the lease is closed")
        if self._host.connection.closed:
            raise Refusal("disconnected", "the connection is closed")
        self._grant.confirm()
        if self._held and self.target.chat and not self._session_lists(self.target.chat):
            raise Refusal("unknown-chat", "the session has no such chat")

    def state(self) -> Json:
        """A projected copy of the target's state."""
        self.check()
        return dict(project(self._held[-1].state))

    def session_state(self) -> Json:
        """The same for the session, also on a chat's lease."""
        self.check()
        return dict(project(self._held[0].state))

    async def load_history(self) -> History:
        """Fetch older turns into the state."""
        self.check()
        chat = self._held[-1]
        for _ in range(self._host.limits.history_pages):
            cursor, known = chat.state.get("turnsNextCursor"), len(chat.state.get("turns", ()))
            if cursor is None:
                break
            params = {"channel": chat.uri, "cursor": cursor}
            await self._host.connection.request("fetchTurns", params)
            self.check()
            if chat.state.get("turnsNextCursor") is not None and len(chat.state["turns"]) == known:
                return History(False, "host-no-progress")
        if chat.state.get("turnsNextCursor") is not None:
            return History(False, "page-limit")
        return History(True)

    async def start_turn(self, text: str) -> str:
        """Returns the turn's id once the host accepts. Refused as `rejected` or `uncertain`."""
        if self._active_turn():
            raise Refusal("turn-in-progress", "a turn is already active")
        turn_id = str(uuid4())
        await self.dispatch(
            {
                "type": "chat/turnStarted",
                "turnId": turn_id,
                "startedAt": timestamp(self._clock.now_ms()),
                "message": {"text": text, "origin": {"kind": "user"}},
            }
        )
        return turn_id

    async def cancel_turn(self, turn_id: str | None = None) -> None:
        """Cancel the active turn; with `turn_id`, only if it is that one."""
        turn = self._active_turn()
        if not turn or turn_id not in (None, turn["id"]):
            raise Refusal("no-active-turn", "that turn is not active")
        duration = 0
        with suppress(*MALFORMED):
            started_ms = round(datetime.fromisoformat(turn["startedAt"]).timestamp() * 1000)
            duration = max(0, self._clock.now_ms() - started_ms)
        cancel = {"type": "chat/turnCancelled", "turnId": turn["id"], "duration": duration}
        await self.dispatch(cancel)

    async def dispatch(self, action: Json) -> None:
        """Send any action once, and await its echo. A `session/*` action goes to the session."""
        self.check()
        if self._grant.policy.observe_only:
            raise Refusal("observe-only", "the policy allows no actions")
        if any(word in action["type"].lower() for word in _NEVER_SENT):
            raise Refusal("forbidden-action", "an observer never sends that action")
        channel = self._held[0 if action["type"].startswith("session/") else -1]
        await self._host.dispatch(channel.uri, action)

    async def read_resource(self, uri: str) -> bytes:
        """Content that the state refers to. Refused as `unknown-reference` or `unavailable`."""
        if uri not in references([self.state(), self.session_state()]):
            raise Refusal("unknown-reference", "the state does not refer to that content")
        try:
            read = await self._host.connection.request(
                "resourceRead", {"channel": ROOT, "uri": uri}
            )
            binary = read["encoding"] == "base64"
            data = (
                base64.b64decode(read["data"], validate=True) if binary else read["data"].encode()
            )
        except MALFORMED:
            data = None
        self.check()
        if data is None or len(data) > self._host.limits.resource_bytes:
            raise Refusal("unavailable", "the content is missing, forbidden or too large")
        return self._host.connection.masked(bytes(data))

    def close(self) -> None:
        """Unsubscribe from whatever no other lease holds. An active turn goes on."""
        self._closed = True
        while self._held:
            channel = self._held.pop()
            with suppress(ValueError):
                channel.listeners.remove(self._progress)
            self._host.release(channel.uri)

    def _session_lists(self, chat: str) -> bool:
        session = self._held[0].state
        with suppress(*MALFORMED):
            chats = (summary["resource"] for summary in session["chats"])
            return chat == session.get("defaultChat") or chat in chats
        return False

    def _active_turn(self) -> Json | None:
        self.check()
        if self.target.chat is None:
            raise Refusal("unknown-chat", "turns belong to a chat, and this lease has none")
        return self._held[-1].state.get("activeTurn")

    def _progress(self, action: Json) -> None:
        with suppress(Refusal):
            self.check()
            self.on_progress(action)
