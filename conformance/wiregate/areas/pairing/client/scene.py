"""A pairing client before scripted relays. A case answers its requests one at a time."""

from collections.abc import Callable, Sequence
from typing import Any

from wiregate.areas.pairing.binding import BoundScene
from wiregate.areas.pairing.client.relays import Offer, Relays
from wiregate.areas.pairing.monitors import ClientSecrets, KeepsBearer, holds_any
from wiregate.areas.pairing.routes import NAMES, route_of
from wiregate.engine.errors import Violation
from wiregate.engine.link import JsonObject, Reply
from wiregate.engine.schemas import op_reasons
from wiregate.live.exchange import Exchange
from wiregate.live.instance import Call, Instance
from wiregate.live.monitors import Monitor
from wiregate.live.peer import Handler
from wiregate.live.scene import blaming
from wiregate.live.tls import Certificate, ca_pem, server_context
from wiregate.live.websocket import WebSocket

ROLE = "pairing-client"
LINK = "vscode://mocha.mocha-client/connect"
MAX_RETRIES = 20


class PairingClientScene(BoundScene):
    needs = tuple(f"{ROLE}.{op}" for op in ("open", "activate", "connect", "storage"))

    async def setup(self) -> None:
        self.relays = Relays(self)
        self.home = await self.relay("relay")
        self.origin = self.home  # What the user has set.
        self.client: Instance | None = None
        self.stored: JsonObject = {"secrets": {}, "plain": {}}
        self.settings: dict[str, str] = {}  # At other levels than the user's, for each launch.
        self._attempts: list[Call] = []

    def monitors(self) -> Sequence[Monitor]:
        return ClientSecrets(), KeepsBearer()

    async def check_invariants(self) -> None:
        if self.client:
            await self._read_storage()
            await self.client.stderr()
        events = (entry for entry in self.journal.trace if entry.kind == "event")
        shown = [event.members.get("user_code") for event in events if event.name == "approval"]
        for offer in self.relays.offers:
            unseen = offer.paid and offer.user_code not in shown
            self.check(not unseen, "it paired, and never showed that code", "pairing.shows-code")

    async def relay(self, name: str, certificate: Certificate | None = None) -> str:
        peer = await self.peer(name, server_context(certificate) if certificate else None)
        return self.relays.add(peer)

    @property
    def running(self) -> Instance:
        assert self.client is not None
        return self.client

    async def quit(self) -> None:
        if self.client:
            await self._read_storage()
            await self.close(self.client)
            self.client = None
            await self.settle()  # What it sent last is not the next run's.
            self.relays.requests.drain()
            self.journal.note("the client restarts")

    async def launch(self, origin: str | None = None, **settings: str) -> None:
        """Start the client, or quit and start it again. It keeps what it has stored."""
        await self.quit()
        self.origin = self.origin if origin is None else origin
        self.relays.starts_owed, self._attempts = 0, []
        self.client = await self.open(
            ROLE,
            settings=({"user": self.origin} if self.origin else {}) | self.settings | settings,
            ca_pem=ca_pem(),
            binding=self.stated_binding,
            **self.stored,
        )
        await self.before_activation()
        self.begin("activate")

    async def relaunch(self, rule: str | None = "pairing.restart-verifies") -> Exchange:
        """The session request of a paired client that starts again."""
        await self.launch()
        return await self.asked("session", rule)

    async def before_activation(self) -> None:
        pass

    async def launch_unpaired(self, origin: str | None = None, **settings: str) -> None:
        await self.launch(origin, **settings)
        if request := await self.next():
            raise Violation(f"with no bearer for this relay, it sent a {route_of(request)} request")

    def begin(self, op: str, **params: Any) -> None:
        if all(attempt.reply for attempt in self._attempts):
            self.relays.starts_owed = 0
            self.relays.spent_challenges |= self.relays.challenges
        self.relays.starts_owed += op == "connect"
        self._attempts.append(self.running.start(op, **params))

    async def configure(self, origin: str) -> None:
        """The user changes their setting, or empties it, while the client runs."""
        self.origin = origin
        user = {"user": origin} if origin else {}
        await self.running.call("configure", settings=user | self.settings)

    @property
    def ended(self) -> Reply | None:
        """The reply to the latest op, once it has come."""
        return self._attempts[-1].reply

    async def next(self) -> Exchange | None:
        """Its next request, or None if the op has ended first."""
        inbox = self.relays.requests
        within_ms = self.clock.lifetime(120_000, 20_000)
        expected = "a request, or the end of the op"
        await self.eventually(lambda: inbox.untaken or self.ended, expected, within_ms)
        return inbox.untaken.pop(0) if inbox.untaken else None

    async def next_within(self, virtual_ms: int, real_ms: int) -> Exchange | None:
        """A request that it may make by itself, whether or not the op has ended."""
        inbox = self.relays.requests
        await self.happens(lambda: inbox.untaken, self.clock.lifetime(virtual_ms, real_ms))
        return inbox.untaken.pop(0) if inbox.untaken else None

    async def asked(self, route: str | None, rule: str | None) -> Exchange:
        """Its next request, which is to this route if one is named."""
        with blaming(rule):
            request = await self.next()
        if request is None or route not in (None, route_of(request)):
            did = f"sent a {route_of(request)} request" if request else "gave up"
            raise Violation(f"it {did} where a {route or 'further'} request was due", rule)
        return request

    async def ask_to_pair(self, link: str | None = None) -> None:
        if self.client is None:
            await self.launch_unpaired()
        self.begin("connect", **({"link": link} if link else {}))

    async def start(self, link: str | None = None, **changes: object) -> Offer:
        """The user asks to pair, and the relay answers the start with these changes."""
        await self.ask_to_pair(link)
        request = await self.asked("start", "pairing.link-only-starts" if link else "pairing.s256")
        return self.relays.offer(request, **changes)

    async def reach(self, route: str) -> Exchange:
        """The user asks to pair, and all goes well up to this request, which is left waiting."""
        await self.ask_to_pair()
        while route_of(request := await self.asked(None, "pairing.keeps-polling")) != route:
            self.relays.serve(request)
        return request

    async def claim(self) -> Exchange:
        return await self.asked("claim", "pairing.keeps-polling")

    async def poll(self, *errors: str) -> None:
        for error in errors:
            self.relays.refusing(error)(await self.claim())

    async def granted(self) -> Exchange:
        """Grant the next claim, and give the session request that follows."""
        self.relays.grant(await self.claim())
        return await self.asked("session", "pairing.verifies-first")

    async def go_online(self, session: Exchange) -> WebSocket:
        self.relays.accept(session)
        upgrade = await self.asked("control", "pairing.restart-verifies")
        socket = upgrade.accept_websocket()
        reply = await self._attempts[-1]
        self.check(reply.ok is not None, "it is connected, but reports a failure")
        return socket

    async def pair(self, origin: str | None = None) -> WebSocket:
        """With `origin`, after a restart that points it there."""
        if origin:
            await self.launch_unpaired(origin)
        await self.start()
        return await self.go_online(await self.granted())

    async def finish(self, rule: str | None = None, **allowed: Handler) -> Reply:
        """Run until the op ends, and for a while after. Only requests in `allowed` may come."""
        for _ in range(MAX_RETRIES):
            if (request := await self.next()) is None:
                await self.linger(rule, **allowed)
                return await self._attempts[-1].wait()
            self._answer(request, allowed, rule)
        raise Violation(f"it is still trying after {MAX_RETRIES} failures", rule)

    async def linger(self, rule: str | None = None, **allowed: Handler) -> None:
        await self._answer_all(allowed, rule, lambda: False, self.clock.lifetime(20_000, 2_500))

    async def serve_until(self, done: Callable[[], object], **otherwise: Handler) -> None:
        """As `serve`, but for up to two minutes, and no longer than it takes."""
        answers = dict.fromkeys(NAMES.values(), self.relays.serve) | otherwise
        await self._answer_all(answers, None, done, self.clock.lifetime(120_000, 15_000))

    async def _answer_all(
        self, allowed: dict[str, Handler], rule: str | None, done: Callable[[], object], for_ms: int
    ) -> None:
        inbox, until_ms = self.relays.requests, self.clock.now_ms() + for_ms
        for _ in range(MAX_RETRIES * max(1, for_ms // 20_000)):
            left_ms = until_ms - self.clock.now_ms()
            if not done():
                await self.happens(lambda: done() or inbox.untaken, left_ms)
            if done() or not inbox.untaken:
                return
            self._answer(inbox.untaken.pop(0), allowed, rule)

    async def expect_failure(
        self, *reasons: str, rule: str | None = None, **allowed: Handler
    ) -> Reply:
        reply = await self.finish(rule, **allowed)
        self.check(reply.ok is None, "it reports success with no bearer", "pairing.needs-bearer")
        if reasons and reply.reason in op_reasons(f"{ROLE}.connect"):
            fits = reply.reason in reasons
            self.check(fits, f"it reports {reply.reason}, not {' or '.join(reasons)}", rule)
        return reply

    async def serve(self, **otherwise: Handler) -> None:
        """Be a good relay, but for these routes, until the client has nothing more to ask."""
        answers = dict.fromkeys(NAMES.values(), self.relays.serve) | otherwise
        await self.linger(None, **answers)

    async def holds_bearer(self, *among: str) -> bool:
        """Whether secret storage has one of these, or the last bearer that this origin gave."""
        await self._read_storage()
        given = [bearer for bearer, issuer in self.relays.bearers.items() if issuer == self.origin]
        return holds_any(self.stored["secrets"], among or given[-1:])

    def _answer(self, request: Exchange, allowed: dict[str, Handler], rule: str | None) -> None:
        self.check(
            route_of(request) in allowed, f"it went on with a {route_of(request)} request", rule
        )
        allowed[route_of(request)](request)

    async def _read_storage(self) -> None:
        stores = await self.running.inspect("storage")
        self.stored = {name: stores[name] for name in ("secrets", "plain")}
