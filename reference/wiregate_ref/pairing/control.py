"""What an owner may do to this device's agent hosts, over a verified control socket."""

import asyncio
import base64
from contextlib import suppress
from dataclasses import dataclass

from websockets.asyncio.client import ClientConnection
from websockets.exceptions import ConnectionClosed

from wiregate_ref.ahp.authorization import Policy, Selection, Target
from wiregate_ref.ahp.client import Client
from wiregate_ref.ahp.lease import Lease
from wiregate_ref.pairing.binding import Binding, JsonObject
from wiregate_ref.pairing.decisions import OpenDecisions, auto_approve
from wiregate_ref.pairing.messages import Session
from wiregate_ref.refusal import Refusal

DEFAULT_PROVIDER = "copilotcli"
MAX_OPEN_REQUESTS = 64
MAX_QUEUED_FRAMES = 1024


@dataclass(frozen=True)
class _Restored:
    lease: Lease
    decisions: OpenDecisions

    @property
    def live(self) -> bool:
        """Whether it still follows its chat."""
        with suppress(Refusal):
            self.lease.check()
            return True
        return False


def _names(target: Target) -> JsonObject:
    return {"host": target.host, "session": target.session, "chat": target.chat}


class Control:
    """Serves one socket. What the owner selected over it is dropped when it closes."""

    def __init__(self, hosts: Client, binding: Binding, session: Session) -> None:
        self._hosts, self._binding, self._owner = hosts, binding, session.owner
        self._selected: dict[Target, Selection] = {}
        self._restored: dict[Target, _Restored] = {}
        self._drafts: set[str] = set()  # Those that were created over this socket.
        self._outbox: asyncio.Queue[JsonObject] = asyncio.Queue()
        self._overflowed = False

    async def serve(self, socket: ClientConnection) -> None:
        self._hosts.policy = Policy(selection=self._selected.get, host_restores=True)
        tasks = {asyncio.create_task(self._write(socket))}
        try:
            async for frame in socket:
                request = self._binding.loads(frame)
                if len(tasks) > MAX_OPEN_REQUESTS:
                    self._send({"type": "failure", "id": request.get("id"), "error": "busy"})
                elif "id" in request:
                    tasks.add(task := asyncio.create_task(self._respond(request)))
                    task.add_done_callback(tasks.discard)
        finally:
            self._selected.clear()
            for task in tasks:
                task.cancel()
            for restored in self._restored.values():
                restored.lease.close()

    def _send(self, message: JsonObject) -> None:
        if self._outbox.qsize() <= MAX_QUEUED_FRAMES:
            self._outbox.put_nowait(message)
        else:
            self._overflowed = True

    async def _write(self, socket: ClientConnection) -> None:
        with suppress(ConnectionClosed):
            while not self._overflowed:
                await socket.send(self._binding.dumps(await self._outbox.get()))
            await socket.close(1013)  # A transcript with a gap would look whole.

    async def _respond(self, request: JsonObject) -> None:
        try:
            if request.get("owner") != self._owner:
                raise Refusal("not-owner", "the relay does not vouch for this device's owner")
            reply = {"type": "result", **await self._perform(request)}
        except Refusal as refusal:
            reply = {"type": "failure", "error": refusal.reason}
        self._send({"id": request["id"], **reply})

    async def _perform(self, request: JsonObject) -> JsonObject:
        match request.get("type"):
            case "catalog":
                return {"targets": self._catalog()}
            case "restore":
                return await self._restore(Target.from_request(request))
            case "create":
                return await self._create(request.get("host"), request.get("provider"))
        restored = self._restored.get(Target.from_request(request))
        if restored is None:
            raise Refusal("session-not-selected", "the owner has not restored that chat")
        return await self._act(restored.lease, restored.decisions, request)

    async def _act(self, lease: Lease, decisions: OpenDecisions, request: JsonObject) -> JsonObject:
        match request:
            case {"type": "send", "text": str(text)}:
                return {"receipt": await lease.start_turn(text)}
            case {"type": "read", "uri": str(uri)}:
                return {"data": base64.b64encode(await lease.read_resource(uri)).decode()}
            case {"type": "confirm", "tool_call": str(name), "approved": bool(approved)}:
                action = decisions.confirmation(name, approved)
            case {"type": "answer", "question": str(name), "answers": dict(answers)}:
                action = decisions.answer(name, answers)
            case {"type": "auto-approve", "mode": str(mode)}:
                action = auto_approve(lease.session_state(), mode, request.get("danger_confirmed"))
            case _:
                raise Refusal("invalid_request", "no such request")
        await lease.dispatch(action)
        return {}

    def _catalog(self) -> list[JsonObject]:
        return [
            {"host": host.id, "session": summary["resource"], "title": summary.get("title", "")}
            for host in self._hosts.hosts
            for summary in host.sessions
        ]

    async def _create(self, host_id: object, provider: object) -> JsonObject:
        if host_id is None and len(self._hosts.hosts) == 1:
            host_id = self._hosts.hosts[0].id
        host = self._hosts.host(str(host_id))
        session = await host.create_draft(str(provider or DEFAULT_PROVIDER))
        self._drafts.add(session)
        return await self._restore(Target(host.id, session))

    async def _restore(self, target: Target) -> JsonObject:
        if target.chat is None:
            parent = await self._select(target)
            try:
                chat = str(parent.state().get("defaultChat"))
                return await self._restore(Target(target.host, target.session, chat))
            finally:
                parent.close()
        lease = await self._select(target)
        state = lease.state()
        earlier = self._restored.get(target)
        decisions = OpenDecisions(state, earlier.decisions if earlier and earlier.live else None)

        def forward(action: JsonObject) -> None:
            decisions.follow(action)
            self._send({"type": "update", **_names(target), "action": action})

        lease.on_progress = forward
        if earlier:
            earlier.lease.close()
        self._restored[target] = _Restored(lease, decisions)
        return {**_names(target), "state": state}

    async def _select(self, target: Target) -> Lease:
        # Checked first, so that a refused request is no standing choice of a later session.
        host = self._hosts.host(target.host)
        listed = any(summary["resource"] == target.session for summary in host.sessions)
        if not (listed or (target.session in self._drafts and host.advertises(target.session))):
            raise Refusal("unknown-session", "no host advertises that session")
        self._selected |= {each: Selection(each) for each in target.with_parent}
        return await self._hosts.subscribe(target)
