"""The stage for a client whose lookups, dials and token reads wait for the runner."""

import ssl
from typing import Any

from wiregate.areas.remote import ROLE, needs
from wiregate.areas.remote.client import invariants
from wiregate.areas.remote.client.proxy import ConnectProxy
from wiregate.areas.remote.client.scene import ClientScene
from wiregate.areas.remote.client.scripted import ScriptedServer
from wiregate.engine.errors import AdapterError
from wiregate.engine.link import JsonObject
from wiregate.live.clock import MAX_REAL_MS
from wiregate.live.instance import Event
from wiregate.live.peer import Peer
from wiregate.live.tls import Certificate, ca_pem, server_context
from wiregate_ref.loopback import is_loopback_host

# Reserved names and addresses (RFC 2606, 5737, 3849). Only the hooks ever see them.
NAME, EXEMPT_NAME = "app.wiregate.test", "exempt.wiregate.test"
ADDRESS, ADDRESS_V6 = "192.0.2.1", "2001:db8::1"

_STAGES = {"lookup": "lookup", "token-read": "token", "dial": "dial"}


class Hooked(ClientScene):
    """Each name resolves to 127.0.0.1 unless `answers` says otherwise; None is an error.

    A dial goes through only to one of this scene's own listeners.
    """

    needs = ClientScene.needs + needs("hooks", "resume")

    async def setup(self) -> None:
        self.listeners: list[Peer] = []
        self.answers: dict[str, list[str] | None] = {}
        self.proxies: list[ConnectProxy] = []
        await super().setup()
        await self._hook()

    def open_params(self) -> JsonObject:
        return super().open_params() | {"ca_pem": ca_pem()}

    def new_peer(
        self, name: str, tls: ssl.SSLContext | None = None, caller: str = "client"
    ) -> Peer:
        self.listeners.append(super().new_peer(name, tls, caller))
        return self.listeners[-1]

    async def _hook(self) -> None:
        await self.client.send(f"{ROLE}.hooks", {})
        self._answering = self.background(self._answer_hooks())

    async def _answer_hooks(self) -> None:
        while True:
            event = await self.client.events.take(
                "a hook", lambda event: event.name in _STAGES, 2 * MAX_REAL_MS / 1000
            )
            (self.held.put if _STAGES[event.name] in self.hold else self.proceed)(event)

    def proceed(self, held: Any) -> None:
        if not isinstance(held, Event):
            return super().proceed(held)
        if held.name == "lookup":
            addresses = self.answers.get(held.data["host"].lower(), ["127.0.0.1"])
            verdict: JsonObject = {"fail": True} if addresses is None else {"addresses": addresses}
        else:
            verdict = {"fail": held.name == "dial" and not self._listens(**held.data)}
        return self.resume(held, **verdict)

    def resume(self, held: Event, **verdict: Any) -> None:
        if any(verdict.values()):
            self.journal.note(f"{held.name} {held.data['id']}: {verdict.get('addresses', 'fails')}")
        self.client.send(f"{ROLE}.resume", {"id": held.data["id"], **verdict})

    def _listens(self, address: str, port: int, **_: Any) -> bool:
        address = "127.0.0.1" if address.lower() == "localhost" else address.removeprefix("::ffff:")
        return any((peer.host, peer.port) == (address, port) for peer in self.listeners)

    def count(self, event: str) -> int:
        return len(self.client.emitted(event))

    @property
    def dialled(self) -> list[str]:
        return [dial["address"] for dial in self.client.emitted("dial")]

    def dials_off_loopback(self) -> int:
        return sum(not is_loopback_host(address) for address in self.dialled)

    async def prove_hooks(self) -> None:
        """Before the client is shown a foreign name or address, see that it asks before it acts."""
        self.hold.add("dial")
        op = self.start_connect(self.server.url("localhost"))
        await self.expect(lambda: self.held.untaken or op.reply, "a dial")
        if not self.held.untaken or self.server.peer.connections:
            raise AdapterError("after `hooks`, each dial must send its event and wait for `resume`")
        unasked = "localhost was dialled with no lookup, or the adapter's hook did not see it"
        self.check(self.count("lookup"), unasked, "remote-route.localhost-verified")
        self.hold.discard("dial")
        self.resume(self.held.untaken.pop(), fail=True)
        await self.refused(op, "it connected, though its dial was made to fail")
        await self.start_with({})

    async def secure(self, certificate: Certificate = "good") -> ScriptedServer:
        """Use a server with TLS from now on."""
        tls = server_context(certificate, NAME, EXEMPT_NAME, ADDRESS, ADDRESS_V6)
        self.server = self.serve(await self.peer("server", tls))
        return self.server

    async def proxy(self, name: str = "proxy") -> ConnectProxy:
        credentials = f"user:{self.canary('the password of the proxy')}"
        peer = await self.peer(name)
        self.canaries[f"{peer.host}:{peer.port}"] = "the address of the proxy"
        self.proxies.append(ConnectProxy(peer, lambda: self.server.peer, credentials))
        return self.proxies[-1]

    async def start_with(self, environment: dict[str, str]) -> None:
        """Replace the client with one that starts in this environment."""
        await self.check_invariants()
        await self.close(self.client)
        given = {"environment": environment} if environment else {}
        self.client = await self.open(ROLE, **self.open_params(), **given)
        await self._hook()

    async def check_invariants(self) -> None:
        self._answering.cancel()
        for proxy in self.proxies:
            leaked = invariants.holds_any(proxy.readable, self.tokens)
            self.check(not leaked, "the proxy saw the token", "remote-route.proxy-sees-no-bearer")
        await super().check_invariants()
