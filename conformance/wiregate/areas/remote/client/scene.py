"""The stage for a client: a token file, a scripted app server, and verbs that need core ops."""

import secrets
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

from wiregate.areas.remote import ROLE, needs
from wiregate.areas.remote.client.monitors import Handshakes, Resends, Statuses
from wiregate.areas.remote.client.ops import Op, RpcCall
from wiregate.areas.remote.client.scripted import ScriptedServer, Sent, refuse
from wiregate.areas.remote.monitors import NO_RAW, Headers, Redaction, Requests
from wiregate.engine.errors import Violation
from wiregate.engine.link import JsonObject
from wiregate.live.clock import HOUR_MS
from wiregate.live.exchange import Exchange
from wiregate.live.journal import Inbox
from wiregate.live.monitors import Monitor
from wiregate.live.peer import Peer
from wiregate.live.scene import Scene, arranges
from wiregate.live.values import ABSENT
from wiregate.live.websocket import WebSocket
from wiregate_ref.retry import Binding

DOWN = ("disconnected", "degraded")
ONE, CLEANUP = "remote-startup.one-generation", "remote-startup.cleanup"
CATEGORY, PROMPTLY = "remote-startup.category", "remote-retry.ends-promptly"
ACCOUNT = "remote-startup.account"
LONGER_THAN_ANY_WAIT_MS = 1500
# Every character that RFC 6750 allows beside letters and digits, and that a pattern may trip on.
TOKEN_SHAPE = "{}+/.~-_{}=="


class RemoteClientScene(Scene):
    needs = needs("open", "connect", "request", "cancel", "disconnect", "status")

    async def setup(self) -> None:
        self.hold: set[str] = set()  # The stages of a start-up that wait in `held`.
        self.held: Inbox[Any] = Inbox(self.journal)
        self.servers: list[ScriptedServer] = []
        self.neighbour: ScriptedServer | None = None  # The server of a second client.
        self.tokens: list[str] = []
        self.secrets = Redaction()
        self.ops: list[Op] = []
        self.forgotten: Counter[str] = Counter()  # Events that are left out of `count`.
        self._names = count(1)
        self.retry = self.binding("retry", Binding)
        self.token_file = self.folder / "token"
        self.local_root = self.folder
        self.rotate_token()
        self.server = self.serve(await self.peer("server"))
        self.client = await self.open(ROLE, **self.open_params())

    def monitors(self) -> Sequence[Monitor]:
        calls = Resends(self.retry, self.tokens)
        return self.secrets, Headers(), calls, Requests(), Handshakes(), Statuses()

    def open_params(self) -> JsonObject:
        return {"extra_methods": list(self.retry.extra_methods)} if self.retry.extra_methods else {}

    def serve(self, peer: Peer) -> ScriptedServer:
        self.servers.append(ScriptedServer(peer, self.hold, self.held))
        return self.servers[-1]

    def rotate_token(self, token: str | None = None) -> str:
        self.token = self.secret(token or TOKEN_SHAPE.format(*map(secrets.token_hex, (8, 8))))
        self.tokens.append(self.token)
        self.secrets.add_token(self.token)
        self.token_file.write_bytes(f"{self.token}\n".encode())
        return self.token

    def canary(self, what: str, *to: str) -> str:
        """Private text. It is a short word, so that no pattern for tokens masks it by luck."""
        word = "".join(secrets.choice("bcdfghjklmnpqrstvwxz") for _ in range(12))
        self.secrets.add(word, what, NO_RAW, *to)
        return word

    def target(self, url: str | None = None, **changes: Any) -> JsonObject:
        return {
            "url": url or self.server.url(),
            "token_file": str(self.token_file),
            "local_root": str(self.local_root),
            "server_root": "/srv/repo",
        } | changes

    def count(self, event: str) -> int:
        return len(self.client.emitted(event)) - self.forgotten[event]

    async def forget(self) -> None:
        """What follows counts from nothing, as a written case expects."""
        await self.settle()
        self.forgotten = Counter(event.name for event in self.client.events.all)
        self.ops.clear()
        self.held.all.clear()
        for server in self.servers:
            server.forget()

    def start(self, method: str, to: str = "", /, **params: Any) -> Op:
        """`to` is the URL that it is to connect to, if the params do not say."""
        since_ms, call = self.clock.now_ms(), self.client.start(method, **params)
        name, url = params.get("call", method), params.get("url", to)
        before = self.generation if self.published else None
        self.ops.append(Op(name, call, since_ms, method, url, before, len(self.tokens) - 1))
        return self.ops[-1]

    def start_connect(self, url: str | None = None, **changes: Any) -> Op:
        return self.start("connect", call=f"c{next(self._names)}", **self.target(url, **changes))

    async def connect(self, url: str | None = None, **changes: Any) -> Op:
        return await self.connected(self.start_connect(url, **changes))

    async def connected(self, op: Op, rule: str | None = None) -> Op:
        """Wait for an op that has to leave the client ready."""
        await self.ends(op, "ok", rule=rule)
        await self.expect_state("ready", rule=rule)
        self.check(self.open_links(), "it is ready with no open socket", rule)
        await self.until(lambda: self.generation != op.generation, "a new generation", rule=ONE)
        self.mark_ready(op.url, op.earlier_tokens)
        return op

    async def spoiled(self, stage: str, spoil: Callable[[Any], object]) -> Op:
        """A connect that has failed, since this was done to what waited at the stage."""
        op, held = await self.connect_held(stage)
        spoil(held)
        await self.refused(op, f"it connected, though its {stage} stage was made to fail")
        return op

    async def turned_away(self, start: Callable[[], Op] | None = None, status: int = 401) -> Op:
        """An attempt, by default a connect, whose handshake is refused."""
        op, handshake = await self.held_at("handshake", start or self.start_connect)
        refuse(handshake, status, {"set-cookie": "session=1; Path=/"})
        await self.refused(op, "it connected, though the handshake was refused")
        return op

    async def connect_with(self, answer: Callable[[Sent], object], rule: str | None = None) -> None:
        """A connect whose account read gets this answer."""
        op, account = await self.connect_held("account")
        answer(account)
        await self.connected(op, rule)

    async def lose_connection(self, how: str = "drop") -> None:
        self.server.link.end(how)
        await self.expect_state(*DOWN)

    def mark_ready(self, url: str = "", earlier_tokens: int = 0) -> None:
        """The client's start-up is over. If it made a new link ready, that is judged."""
        fresh = [link for each in self.servers for link in each.open_links if not link.ready]
        for link in fresh:
            link.ready = True
        if len(fresh) == 1 and self.state == "ready":
            bearer, stale = fresh[0].handshake.bearer, self.tokens[:earlier_tokens]
            rule = "remote-token.fresh" if bearer in stale else "remote-token.file-checked"
            right = bearer in self.tokens[earlier_tokens:]
            self.check(right, "the handshake does not carry the token that is in the file", rule)
            fresh[0].judge_start_up(url)

    def open_links(self) -> int:
        return sum(len(server.open_links) for server in self.servers)

    async def held_at(self, stage: str, start: Callable[[], Op]) -> tuple[Op, Any]:
        """Start an op, and return when it waits at `stage`, with what waits there."""
        self.hold.add(stage)
        op = start()
        return op, await self.reach(stage, op)

    @arranges
    async def connect_held(self, stage: str, url: str | None = None) -> tuple[Op, Any]:
        return await self.held_at(stage, lambda: self.start_connect(url))

    async def reach(self, stage: str, op: Op) -> Any:
        await self.until(lambda: self.held.untaken or op.reply, f"the {stage} stage")
        self.check(self.held.untaken, f"it ended ({op.outcome}) before the {stage} stage")
        self.hold.discard(stage)
        return self.held.untaken.pop(0)

    def proceed(self, held: Any) -> None:
        """Let a held stage succeed."""
        if isinstance(held, Exchange):
            next(server for server in self.servers if held in server.handshakes).accept(held)
        else:
            held.answer()

    async def completes(self, op: Op, held: Any) -> None:
        """What the op waits for succeeds, and leaves the client ready."""
        self.proceed(held)
        await self.connected(op)

    def let_go(self) -> None:
        """All that is held succeeds, and nothing more is held."""
        self.hold.clear()
        for held in self.held.drain():
            self.proceed(held)

    def call(self, method: str, params: Any = None, timeout_ms: int = HOUR_MS) -> RpcCall:
        name, since_ms = f"r{next(self._names)}", self.clock.now_ms()
        given = {} if params is ABSENT else {"params": (params or {}) | {"cursor": name}}
        op = self.client.start("request", call=name, method=method, timeout_ms=timeout_ms, **given)
        sent, params = self.server.sent, given.get("params")
        call = RpcCall(name, op, since_ms, method, params=params, sent=sent, earlier=len(sent))
        self.ops.append(call)
        return call

    async def started(self, method: str = "thread/list", **options: Any) -> RpcCall:
        """A call that has reached the server."""
        await self.sent(call := self.call(method, **options))
        return call

    async def sent(self, call: RpcCall, number: int = 1, rule: str | None = None) -> Sent:
        what = f"send {number} of {call.method}"
        await self.until(lambda: len(call.sends) >= number or call.reply, what, rule=rule)
        self.check(len(call.sends) >= number, f"it ended ({call.outcome}) before {what}", rule)
        return call.sends[number - 1]

    async def round_trip(self, rule: str | None = None) -> None:
        """The connection works. It is also a barrier for all that the client sent before."""
        await self.sent(call := self.call("model/list"), rule=rule)
        await self.answered(call, rule)

    async def outwait_retries(self) -> None:
        await self.pass_time(LONGER_THAN_ANY_WAIT_MS)

    async def cancel(self, op: Op) -> None:
        await self.client.call("cancel", call=op.name)

    async def disconnect(self) -> None:
        await self.client.call("disconnect")
        await self.until(lambda: not self.open_links(), "the client to close its socket")

    async def answered(self, call: RpcCall, rule: str | None = None) -> None:
        """Its newest send gets a result, and so does its caller."""
        call.sends[-1].answer()
        await self.ends(call, "result", rule=rule)

    async def all_end(self, ops: Sequence[Op], rule: str | None = None) -> None:
        await self.until(lambda: all(op.reply for op in ops), "every op to end", rule=rule)

    async def ends(self, op: Op, *outcomes: str, rule: str | None = None) -> JsonObject:
        wanted = " or ".join(outcomes)
        reply = await self.until(lambda: op.reply, f"{op.method} to end ({wanted})", rule=rule)
        if op.outcome not in outcomes:
            raise Violation(
                f"wrong outcome of {op.method}", rule, expected=wanted, actual=op.outcome
            )
        failed = op.url and reply.ok is None and op is self.ops[-1] and self.state in DOWN
        if failed and self.published and self.generation != op.generation:
            shown = self.published[-1].get("failure") or op.outcome
            self.equal(shown, op.outcome, "failure in the status", CATEGORY)
        return reply.ok or {}

    async def refused(self, op: Op, otherwise: str, rule: str | None = None) -> None:
        """For any reason."""
        reply = await self.until(lambda: op.reply, f"a refusal of {op.method}", rule=rule)
        self.check(reply.ok is None, otherwise, rule)
        await self.give_time()

    async def fails_unsent(self, op: Op, *categories: str, rule: str | None = None) -> None:
        """An attempt that has just been started fails, and no handshake is sent for it."""
        before = self.handshakes()
        await self.until(lambda: op.reply or self.handshakes() > before, "a refusal", rule=rule)
        await self.give_time()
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

    @property
    def generation(self) -> int:
        return int(self.published[-1]["generation"]) if self.published else 0

    async def expect_state(self, *states: str, rule: str | None = None) -> None:
        expected = f"the status {' or '.join(states)}"
        await self.until(lambda: self.state in states, expected, rule=rule)

    async def status(self) -> JsonObject:
        return await self.client.call("status")

    def sockets(self) -> list[WebSocket]:
        servers = filter(None, (*self.servers, self.neighbour))
        return [link.socket for server in servers for link in server.open_links[-1:]]

    async def check_invariants(self) -> None:
        """A live token is still masked. The sinks go on the trace, where the monitors look."""
        links = [link for server in self.servers for link in server.open_links if link.ready]
        if links and self.state == "ready" and self.client.offers("redact"):
            token = str(links[-1].handshake.bearer)
            shown = await self.client.send(f"{ROLE}.redact", {"text": token})
            readable = token in (shown.ok or {}).get("text", "") and not links[-1].socket.closed
            rule = "remote-redaction.whole-connection"
            self.check(not readable, "the token of the open connection is not masked", rule)
        if self.client.offers("sinks"):
            await self.client.send(f"{ROLE}.sinks", {})
        await self.client.stderr()


class Connected(RemoteClientScene):
    """The client is ready."""

    async def setup(self) -> None:
        await super().setup()
        await self.connect_with(Sent.answer, "remote-startup.sequence")
