"""A pairing client before scripted relays. A case answers its requests one at a time."""

import json
from collections.abc import Callable
from typing import Any

from wiregate.areas.pairing.binding import BoundScene
from wiregate.areas.pairing.client.relays import Offer, Relays, Request
from wiregate.engine.errors import Violation
from wiregate.engine.link import JsonObject, Reply
from wiregate.engine.schemas import op_reasons
from wiregate.live.instance import Call, Instance
from wiregate.live.tls import Certificate, ca_pem, server_context
from wiregate.live.websocket import WebSocket

ROLE = "pairing-client"
LINK = "vscode://mocha.mocha-client/connect"
MAX_RETRIES = 20

Answer = Callable[[Request], object]


class ClientScene(BoundScene):
    needs = tuple(f"{ROLE}.{op}" for op in ("open", "activate", "connect", "storage"))

    async def setup(self) -> None:
        self.relays = Relays(self)
        self.home = await self.relay("relay")
        self.origin = self.home  # What the user has set.
        self.client: Instance | None = None
        self.stored: JsonObject = {"secrets": {}, "plain": {}}
        self._said = ""  # What earlier runs of the client showed and logged.
        self._attempt: Call

    async def check_invariants(self) -> None:
        if self.client:
            await self._look_back(self.client)
        for bearer in self.relays.bearers:
            self.absent(bearer, self.relays.frames(), "a frame", "pairing.bearer-in-header")
        self._expect_no_secrets(self._said, "its events or its log")

    async def relay(self, name: str, certificate: Certificate | None = None) -> str:
        peer = await self.peer(name, server_context(certificate) if certificate else None)
        return self.relays.add(peer)

    @property
    def running(self) -> Instance:
        assert self.client is not None
        return self.client

    async def launch(self, origin: str | None = None, **settings: str) -> None:
        """Start the client, or quit and start it again. It keeps what it has stored."""
        if self.client:
            await self._look_back(self.client)
            await self.close(self.client)
            self.relays.requests.drain()
            self.journal.note("the client restarts")
        self.origin = self.origin if origin is None else origin
        self.relays.verified.clear()
        self.client = await self.open(
            ROLE,
            settings=({"user": self.origin} if self.origin else {}) | settings,
            ca_pem=ca_pem(),
            binding=self.stated_binding,
            **self.stored,
        )
        await self.before_activation()
        self.begin("activate")

    async def before_activation(self) -> None:
        pass

    async def launch_unpaired(self, origin: str | None = None, **settings: str) -> None:
        await self.launch(origin, **settings)
        if request := await self.next():
            raise Violation(f"with no bearer for this relay, it sent a {request.route} request")

    def begin(self, op: str, **params: Any) -> None:
        self.relays.may_start = op == "connect"
        self._attempt = self.running.start(op, **params)

    async def next(self) -> Request | None:
        """Its next request, or None if the op has ended first."""
        inbox = self.relays.requests
        within_ms = self.clock.lifetime(120_000, 20_000)
        expected = "a request, or the end of the op"
        await self.eventually(lambda: inbox.untaken or self._attempt.reply, expected, within_ms)
        return inbox.untaken.pop(0) if inbox.untaken else None

    async def expect(self, route: str, rule: str | None) -> Request:
        request = await self.next()
        actual = f"a {request.route} request" if request else "it gave up"
        self.equal(actual, f"a {route} request", "next step", rule)
        assert request is not None
        return request

    async def start(self, link: str | None = None, **changes: object) -> Offer:
        """The user asks to pair, and the relay answers the start with these changes."""
        if self.client is None:
            await self.launch_unpaired()
        self.begin("connect", **({"link": link} if link else {}))
        request = await self.expect("start", "pairing.link-only-starts" if link else None)
        return self.relays.offer(request, **changes)

    async def claim(self) -> Request:
        return await self.expect("claim", "pairing.keeps-polling")

    async def poll(self, *errors: str) -> None:
        for error in errors:
            self.relays.refuse(await self.claim(), error)

    async def granted(self) -> Request:
        """Grant the next claim, and give the session request that follows."""
        self.relays.grant(await self.claim())
        return await self.expect("session", "pairing.verifies-first")

    async def go_online(self, session: Request) -> WebSocket:
        self.relays.accept(session)
        socket = (await self.expect("control", None)).exchange.accept_websocket()
        self.check((await self._attempt).ok is not None, "it is connected, but reports a failure")
        return socket

    async def pair(self) -> WebSocket:
        await self.start()
        return await self.go_online(await self.granted())

    async def finish(self, rule: str | None = None, **allowed: Answer) -> Reply:
        """Run until the op ends, and for a while after. Only requests in `allowed` may come."""
        for _ in range(MAX_RETRIES):
            if (request := await self.next()) is None:
                await self.linger(rule, **allowed)
                return await self._attempt.wait()
            self._answer(request, allowed, rule)
        raise Violation(f"it is still trying after {MAX_RETRIES} failures", rule)

    async def linger(self, rule: str | None = None, **allowed: Answer) -> None:
        inbox = self.relays.requests
        until_ms = self.clock.now_ms() + self.clock.lifetime(20_000, 2_500)
        for _ in range(MAX_RETRIES):
            if not await self.happens(lambda: inbox.untaken, until_ms - self.clock.now_ms()):
                return
            self._answer(inbox.untaken.pop(0), allowed, rule)

    async def expect_failure(
        self, *reasons: str, rule: str | None = None, **allowed: Answer
    ) -> Reply:
        reply = await self.finish(rule, **allowed)
        self.check(reply.ok is None, "it reports success", rule)
        if reasons and reply.reason in op_reasons(f"{ROLE}.connect"):
            fits = reply.reason in reasons
            self.check(fits, f"it reports {reply.reason}, not {' or '.join(reasons)}", rule)
        return reply

    async def holds_bearer(self) -> bool:
        """Whether secret storage has the last bearer that this origin gave."""
        self.stored = await self._storage(self.running)
        bearer = self.relays.bearer_for(self.origin)
        return bearer is not None and bearer in json.dumps(self.stored["secrets"])

    def _answer(self, request: Request, allowed: dict[str, Answer], rule: str | None) -> None:
        self.check(request.route in allowed, f"it went on with a {request.route} request", rule)
        allowed[request.route](request)

    async def _storage(self, client: Instance) -> JsonObject:
        reply = await client.send(f"{ROLE}.storage", {})  # Not on the timeline: it holds secrets.
        self.check(reply.ok is not None, "storage was refused")
        stored = {name: (reply.ok or {})[name] for name in ("secrets", "plain")}
        self._expect_no_secrets(json.dumps(stored["plain"]), "plain storage")
        return stored

    async def _look_back(self, client: Instance) -> None:
        self.stored = await self._storage(client)
        self._said += json.dumps([event.data for event in client.events.all])
        self._said += await client.stderr() if self.relays.offers else ""

    def _expect_no_secrets(self, text: str, where: str) -> None:
        for bearer in self.relays.bearers:
            self.absent(bearer, text, where, "pairing.bearer-in-secret-storage")
        for secret in self.relays.claim_secrets:
            self.absent(secret, text, where, "pairing.claim-secrets")
