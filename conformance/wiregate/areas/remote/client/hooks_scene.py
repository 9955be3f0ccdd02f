"""The stage for a client whose lookups, dials or token reads may wait for the runner."""

import socket
import ssl
from typing import Any

from wiregate.areas.remote import ROLE
from wiregate.areas.remote.client.hosts import localhost_addresses
from wiregate.areas.remote.client.scene import RemoteClientScene
from wiregate.engine.errors import AdapterError, NotCovered, Unsupported
from wiregate.engine.link import JsonObject
from wiregate.live.clock import MAX_REAL_MS
from wiregate.live.instance import Event
from wiregate.live.peer import Peer
from wiregate.live.scene import arranges
from wiregate.live.tls import ca_pem

STAGE_OF_HOOK = {"lookup": "lookup", "token-read": "token", "dial": "dial"}


class HooksScene(RemoteClientScene):
    """`hooks` are those that the adapter has, which may be none.

    With its hook, a name resolves to 127.0.0.1 unless `answers` says otherwise (None is an error),
    and a dial goes through only to one of this scene's own listeners.
    """

    async def setup(self) -> None:
        self.listeners: list[Peer] = []
        self.answers: dict[str, list[str] | None] = {}
        self.hooks: set[str] = set()
        self._proven = False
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
        if self.client.offers("hooks") and self.client.offers("resume"):
            reply = await self.client.send(f"{ROLE}.hooks", {})
            self.hooks = set((reply.ok or {}).get("hooks", STAGE_OF_HOOK))
            self._answering = self.background(self._answer_hooks())

    async def _answer_hooks(self) -> None:
        while True:
            event = await self.client.events.take(
                "a hook", lambda event: event.name in STAGE_OF_HOOK, 2 * MAX_REAL_MS / 1000
            )
            (self.held.put if STAGE_OF_HOOK[event.name] in self.hold else self.proceed)(event)

    def require(self, *hooks: str) -> None:
        if missing := sorted({*hooks} - self.hooks):
            raise Unsupported(f"needs an adapter whose `hooks` op gives: {', '.join(missing)}")

    def require_stages(self, *stages: str) -> None:
        self.require(*(hook for hook, stage in STAGE_OF_HOOK.items() if stage in stages))

    def localhost(self, address: str = "127.0.0.1") -> str:
        if "lookup" not in self.hooks and address not in localhost_addresses():
            raise NotCovered(f"this machine's localhost is not loopback alone, with {address}")
        return "localhost"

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

    @property
    def dialled(self) -> list[str]:
        dials = self.client.emitted("dial")[self.forgotten["dial"] :]
        return [dial["address"].removeprefix("::ffff:") for dial in dials]

    @property
    def dialled_ports(self) -> list[int]:
        return [dial["port"] for dial in self.client.emitted("dial")]

    def dead_port(self) -> int:
        """One that takes no connection, and that nobody else can take."""
        bound = self.cleanup.enter_context(socket.socket())
        bound.bind(("127.0.0.1", 0))
        return int(bound.getsockname()[1])

    @arranges
    async def prove_hooks(self, *required: str) -> None:
        """Before the client is shown a foreign name or address, see that it asks before it acts."""
        self.require(*required)
        if self._proven or self.hooks.isdisjoint(("lookup", "dial")):
            return
        hook = "dial" if "dial" in self.hooks else "lookup"
        connections = len(self.server.peer.connections)
        self.hold.add(hook)
        op = self.start_connect(self.server.url(self.localhost()))
        await self.until(lambda: self.held.untaken or op.reply, f"a {hook}")
        self.hold.discard(hook)
        if not self.held.untaken or self.server.peer.connections[connections:]:
            raise AdapterError(f"after `hooks`, a {hook} must send its event and wait for `resume`")
        unasked = "localhost was dialled with no lookup, or the adapter's hook did not see it"
        looked = self.count("lookup") or "lookup" not in self.hooks
        self.check(looked, unasked, "remote-route.localhost-verified")
        self.resume(self.held.untaken.pop(), fail=True)
        await self.refused(op, f"it connected, though its {hook} was made to fail")
        self._proven = True
        await self.start_with({})

    @property
    def sets_environment(self) -> bool:
        return bool(self.client.offers("setenv") or self.context.spawn)

    async def start_with(self, environment: dict[str, str]) -> None:
        """Replace the client with one that starts in this environment."""
        if environment and not self.sets_environment:
            raise Unsupported(f"needs --process-per-case, or an adapter with: {ROLE}.setenv")
        await self.check_invariants()
        await self.close(self.client)
        self.environment = environment
        given = {"environment": environment} if environment and self.client.offers("setenv") else {}
        self.client = await self.open(ROLE, **self.open_params(), **given)
        self.forgotten.clear()
        await self._hook()

    async def check_invariants(self) -> None:
        if self.hooks:
            self._answering.cancel()
        await super().check_invariants()
