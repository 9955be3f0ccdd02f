"""The stage for a client: a token file, a scripted app server, and verbs that need core ops."""

import json
from collections.abc import Callable
from itertools import count
from typing import Any, TypeVar

from wiregate.areas.remote import ROLE, needs
from wiregate.areas.remote.client import invariants
from wiregate.areas.remote.client.ops import ABSENT, Op, RpcCall
from wiregate.areas.remote.client.scripted import ScriptedServer, Sent
from wiregate.engine.errors import Violation
from wiregate.engine.link import JsonObject
from wiregate.live.exchange import Exchange
from wiregate.live.journal import Inbox
from wiregate.live.peer import Peer
from wiregate.live.scene import Scene
from wiregate.live.websocket import WebSocket
from wiregate_ref.retry import Binding, is_eligible

T = TypeVar("T")

DOWN = ("disconnected", "degraded")
AN_HOUR_MS = 3_600_000


class ClientScene(Scene):
    needs = needs("open", "connect", "request", "cancel", "disconnect", "status")

    async def setup(self) -> None:
        self.hold: set[str] = set()  # The stages of a start-up that wait in `held`.
        self.held: Inbox[Any] = Inbox(self.journal)
        self.servers: list[ScriptedServer] = []
        self.tokens: list[str] = []
        self.canaries: dict[str, str] = {}  # Other texts that no sink may hold, and what they are.
        self.ops: list[Op] = []
        self._names = count(1)
        self.token_file = self.folder / "token"
        self.rotate_token()
        self.server = self.serve(await self.peer("server"))
        self.retry = self.binding("retry", Binding)
        self.client = await self.open(ROLE, **self.open_params())

    def open_params(self) -> JsonObject:
        return {"extra_methods": list(self.retry.extra_methods)} if self.retry.extra_methods else {}

    def serve(self, peer: Peer) -> ScriptedServer:
        self.servers.append(ScriptedServer(self.journal, peer, self.hold, self.held))
        return self.servers[-1]

    def rotate_token(self) -> str:
        self.token = self.secret()
        self.tokens.append(self.token)
        self.token_file.write_bytes(f"{self.token}\n".encode())
        return self.token

    def target(self, url: str | None = None, **changes: Any) -> JsonObject:
        return {
            "url": url or self.server.url(),
            "token_file": str(self.token_file),
            "local_root": str(self.folder / "repo"),
            "server_root": "/srv/repo",
        } | changes

    def start(self, method: str, /, **params: Any) -> Op:
        since_ms, call = self.clock.now_ms(), self.client.start(method, **params)
        self.ops.append(Op(params.get("call", method), call, since_ms))
        return self.ops[-1]

    def start_connect(self, url: str | None = None, **changes: Any) -> Op:
        return self.start("connect", call=f"c{next(self._names)}", **self.target(url, **changes))

    async def connect(self, url: str | None = None, **changes: Any) -> Op:
        return await self.connected(self.start_connect(url, **changes))

    async def connected(self, op: Op, rule: str | None = None) -> Op:
        """Wait for an op that has to leave the client ready."""
        await self.ends(op, "ok", rule=rule)
        await self.expect_state("ready", rule=rule)
        self.mark_ready()
        self.check(self.open_links(), "it is ready with no open socket", rule)
        return op

    def mark_ready(self) -> None:
        for server in self.servers:
            for link in server.open_links:
                link.ready = True

    def open_links(self) -> int:
        return sum(len(server.open_links) for server in self.servers)

    async def connect_held(self, stage: str, url: str | None = None) -> tuple[Op, Any]:
        """Start a connect, and return when it waits at `stage`, with what waits there."""
        self.hold.add(stage)
        op = self.start_connect(url)
        return op, await self.reach(stage, op)

    async def reach(self, stage: str, op: Op) -> Any:
        await self.expect(lambda: self.held.untaken or op.reply, f"the {stage} stage")
        self.check(self.held.untaken, f"it ended ({op.outcome}) before the {stage} stage")
        self.hold.discard(stage)
        return self.held.untaken.pop(0)

    def proceed(self, held: Any) -> None:
        """Let a held stage succeed."""
        if isinstance(held, Exchange):
            next(server for server in self.servers if held in server.handshakes).accept(held)
        else:
            held.answer()

    def call(self, method: str, params: Any = None, timeout_ms: int = AN_HOUR_MS) -> RpcCall:
        name, since_ms = f"r{next(self._names)}", self.clock.now_ms()
        if params is None or isinstance(params, dict):
            params = (params or {}) | {"cursor": name}
        given = {} if params is ABSENT else {"params": params}
        op = self.client.start("request", call=name, method=method, timeout_ms=timeout_ms, **given)
        params = given.get("params")
        eligible, earlier = is_eligible(method, params, self.retry), len(self.server.sent)
        call = RpcCall(name, op, since_ms, method, params, eligible, self.server, earlier)
        self.ops.append(call)
        return call

    async def sent(self, call: RpcCall, number: int = 1, rule: str | None = None) -> Sent:
        what = f"send {number} of {call.method}"
        await self.expect(lambda: len(call.sends) >= number or call.reply, what, rule)
        self.check(len(call.sends) >= number, f"it ended ({call.outcome}) before {what}", rule)
        return call.sends[number - 1]

    async def round_trip(self, rule: str | None = None) -> None:
        """The connection works. It is also a barrier for all that the client sent before."""
        call = self.call("model/list")
        (await self.sent(call, rule=rule)).answer()
        await self.ends(call, "result", rule=rule)

    async def cancel(self, op: Op) -> None:
        await self.client.call("cancel", call=op.name)

    async def disconnect(self) -> None:
        await self.client.call("disconnect")
        await self.expect(lambda: not self.open_links(), "the client to close its socket")

    async def ends(self, op: Op, *outcomes: str, rule: str | None = None) -> JsonObject:
        reply = await self.expect(
            lambda: op.reply, f"the op to end ({' or '.join(outcomes)})", rule
        )
        if op.outcome not in outcomes:
            raise Violation(
                "wrong outcome", rule, expected=" or ".join(outcomes), actual=op.outcome
            )
        return reply.ok or {}

    async def refused(self, op: Op, otherwise: str, rule: str | None = None) -> None:
        """For any reason."""
        reply = await self.expect(lambda: op.reply, "a refusal", rule)
        self.check(reply.ok is None, otherwise, rule)

    async def fails_unsent(self, op: Op, *categories: str, rule: str | None = None) -> None:
        """An attempt that has just been started fails, and no handshake is sent for it."""
        before = self.handshakes()
        await self.expect(lambda: op.reply or self.handshakes() > before, "a refusal", rule)
        self.check(self.handshakes() == before, "the handshake, with the token, was sent", rule)
        await self.ends(op, *categories, rule=rule)

    def handshakes(self) -> int:
        return sum(len(server.handshakes) for server in self.servers)

    @property
    def published(self) -> list[JsonObject]:
        return self.client.emitted("status")

    @property
    def state(self) -> str:
        return str(self.published[-1]["state"]) if self.published else "disconnected"

    async def expect_state(self, *states: str, rule: str | None = None) -> None:
        await self.expect(lambda: self.state in states, f"the status {' or '.join(states)}", rule)

    async def status(self) -> JsonObject:
        return await self.client.call("status")

    async def expect(
        self,
        condition: Callable[[], T | None],
        what: str,
        rule: str | None = None,
        extra_seconds: float = 0,
    ) -> T:
        return await self.until(condition, what, extra_seconds, rule)

    def sockets(self) -> list[WebSocket]:
        return [link.socket for server in self.servers for link in server.open_links[-1:]]

    async def sinks(self) -> dict[str, str]:
        """What the client wrote or showed. A reply to `request` is the caller's, not a sink."""
        found = (await self.client.call("sinks"))["sinks"] if self.client.offers("sinks") else {}
        replies = [
            (op.reply.reason, None if isinstance(op, RpcCall) else op.reply.ok)
            for op in self.ops
            if op.reply
        ]
        return {f"the sink '{name}'": text for name, text in found.items()} | {
            "an op's reply": json.dumps(replies),
            "an event": json.dumps([event.data for event in self.client.events.all]),
            "standard error": await self.client.stderr(),
        }

    async def check_invariants(self) -> None:
        for where, text in (await self.sinks()).items():
            leaked = invariants.holds_any(text, self.tokens)
            self.check(not leaked, f"the token is in {where}", "remote-redaction.no-leak")
            for canary, what in self.canaries.items():
                rule = "remote-redaction.no-raw-input"
                self.check(canary not in text, f"{what} is in {where}", rule)
        for server in self.servers:
            invariants.check_requests(server, self.tokens)
        invariants.check_calls(op for op in self.ops if isinstance(op, RpcCall))
        invariants.check_generations(self.published)

    def canary(self, what: str) -> str:
        """A short word, so that no pattern for tokens masks it by luck."""
        word = f"canary{self.client.name}x{next(self._names)}x"
        self.canaries[word] = what
        return word


class Connected(ClientScene):
    """The client is ready. `since_ms` is from before the last message that it got."""

    async def setup(self) -> None:
        await super().setup()
        op, account = await self.connect_held("account")
        self.since_ms = self.clock.now_ms()
        account.answer()
        await self.connected(op, "remote-startup.sequence")
