"""The scene for Mocha's policy, with the rules that hold in every case."""

from collections.abc import Sequence
from contextlib import suppress
from secrets import token_hex
from typing import Any

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.chat import Chat
from wiregate.areas.ahp.client_scene import AhpClientScene, ops
from wiregate.areas.ahp.mocha.monitors import PRIVATE, NoAddresses, OnlyWhenAsked, is_diagnostic
from wiregate.areas.ahp.monitors import MochaWire
from wiregate.areas.ahp.scripted_host import HostCall, ScriptedHost
from wiregate.engine.link import Reply
from wiregate.live.instance import Call as Op
from wiregate.live.monitors import Monitor
from wiregate.live.trace import Entry
from wiregate_ref.ahp.protocol import ROOT, Code, Json

TOKEN, NAMED = "ahp-mocha.token-private", "ahp-mocha.named-errors"
ENCRYPTED = ("encryptedContent", "encrypted_content", "encrypted")
CLOSE = "ahp-mocha.closing-the-client"
REFRESH_MS = 30_000
# An object with any of these members gets opaque ones beside them.
_GARNISHED = {"title", "agents", "models", "turnId", "responseParts", "text", "content", "session"}


class MochaScene(AhpClientScene):
    """Its hosts put `_meta`, encrypted fields and reasoning wherever AHP has room for them."""

    needs = (*AhpClientScene.needs, *ops("diagnostics"))

    async def setup(self) -> None:
        self.reasoning, self.opaque, self._said = (token_hex(7) for _ in range(3))
        await super().setup()
        confine = self.confinement.add
        confine(self._said, "a transcript", "ahp-mocha.no-storage", lambda at, _: at.name != "file")
        confine(self.reasoning, "reasoning", "ahp-mocha.no-reasoning")
        confine(self.opaque, "an opaque field", "ahp-mocha.no-meta")
        confine(self.private, "a title or text", PRIVATE, lambda at, _: not is_diagnostic(at))

    def equip(self, host: ScriptedHost) -> None:
        """Here, an offer of another version breaks a rule, and does not end the run."""
        host.garnish = self._garnished
        self.confine(host.token, "a host's token", TOKEN, f"{host.peer.name} *")

    def _garnished(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._garnished(item) for item in value]
        if not isinstance(value, dict):
            return value
        if "clientId" in value.get("origin", ()) and value["origin"] != samples.OTHER_CLIENT:
            return value  # An echo is unchanged.
        copy = {name: self._garnished(member) for name, member in value.items()}
        if copy.keys() & _GARNISHED:
            copy |= {"_meta": {"note": [self.opaque]}, **dict.fromkeys(ENCRYPTED, self.opaque)}
        if "responseParts" in copy:
            thoughts = [{"kind": "reasoning", "id": n, "content": self.reasoning} for n in "yz"]
            copy["responseParts"] = [*thoughts, *copy["responseParts"]]
        return copy

    def send_plainly(self) -> None:
        """For a case that counts bytes."""
        self.host.garnish = lambda message: message

    def monitors(self) -> Sequence[Monitor]:
        places = [host.endpoint for host in self.hosts]
        addresses = [each.path or f"{each.host}:{each.port}" for each in places]
        addresses.append(str(self.folder / "gone.sock"))
        return *super().monitors(), MochaWire(), OnlyWhenAsked(), NoAddresses(addresses)

    def start(self, method: str, **params: Any) -> Op:
        if method in ("release", "shutdown", "abort"):  # What it stored may be deleted now.
            self._read_storage()
        return super().start(method, **params)

    async def check_invariants(self) -> None:
        if self.client in self.clock.instances:
            await self.ask("diagnostics")
            await self.ask("catalogue")
            await self.client.stderr()
            self._read_storage()
            await self.close(self.client)
        self._read_storage()

    def _read_storage(self) -> None:
        for path in (self.user_data / "User").rglob("*"):
            with suppress(OSError):  # A folder, or a file that has just gone.
                data = path.read_bytes()
                entry = Entry("client", "runner", "log", data, "file", by_subject=True, shown=False)
                self.journal.add(entry)

    @property
    def transcript(self) -> str:
        """Text for a turn; it must stay out of storage as well as out of diagnostics."""
        return f"{self.private} {self._said}"

    def prompt(self) -> str:
        return f"{super().prompt()} {self._said}"

    @property
    def gossip(self) -> str:
        """What a careless host puts in an error."""
        return f"{self.host.token} {self.private} /?tkn={self.host.token}"

    def fail(self, call: HostCall) -> None:
        call.fail(Code.INTERNAL_ERROR, self.gossip, {"detail": self.gossip})

    async def tick(self) -> None:
        """The next refresh: by the client's own timer, if that runs and can be hurried."""
        await (self.pass_time(REFRESH_MS) if self.clock.virtual and self.active else self.refresh())

    def upgrades(self) -> int:
        return sum(len(host.peer.requests) for host in self.hosts)

    async def expect_it_stays_closed(self, upgrades: int) -> None:
        """`upgrades` is how many it had asked for when it was closed."""
        await self.ask("refresh")
        await self.pass_time(REFRESH_MS + 1000, real_ms=100)
        self.check(self.upgrades() <= upgrades, "a client that was closed connected again", CLOSE)
        for socket in self.sockets():
            await self.expect_closed(socket, CLOSE)
        hosts = ((await self.ask("catalogue")).ok or {"hosts": []})["hosts"]
        self.check(not any(host["sessions"] for host in hosts), "it lists sessions", CLOSE)

    async def partial(self) -> bool:
        return bool((await self.must("diagnostics"))["partial"])

    def actions(self, kind: str) -> list[HostCall]:
        return [call for call in self.host.calls() if call.action.get("type") == kind]


class LeaseScene(MochaScene):
    needs = (*MochaScene.needs, *ops("policy", "subscribe", "state"))

    async def try_lease(self, request: Json) -> tuple[Reply, list[str]]:
        """The answer to a request for a lease, and the channels that it subscribed to."""
        before = len(self.subscribes())
        reply = await self.start_subscribe(request)[1]
        await self.give_time()
        return reply, self.subscribes()[before:]

    async def expect_refused(self, request: Json, *reasons: str) -> None:
        reply, subscribed = await self.try_lease(request)
        self.check(not subscribed, "the client subscribed without authorization")
        self.check(reply.ok is None, "the lease was granted")
        self.expect_reason(reply, *reasons)

    def expect_reason(self, reply: Reply, *reasons: str) -> None:
        if reasons and reply.reason not in reasons:
            self.warn(NAMED, f"the error is {reply.reason}, and not {' or '.join(reasons)}")

    async def stall_check(self, uri: str, request: Json | None = None) -> tuple[str, Op]:
        """Ask for a lease, by default on `chat`, and return once the inspector sits on `uri`."""
        self.policy["inspector"][uri] = {"hold": True}
        await self.install_policy()
        self.client.events.drain()
        asked = self.start_subscribe(request or self.chat.target)
        await self.client.event("inspecting", channel=uri)
        return asked

    async def lift_hold(self, uri: str) -> None:
        self.policy["inspector"][uri] = {"state": "native"}
        await self.install_policy()

    async def stall_snapshot(self, uri: str) -> tuple[str, Op, HostCall]:
        """Ask for a lease on `chat`, and return once the host holds the `subscribe` to `uri`."""
        self.host.hold("subscribe", lambda call: call.channel == uri)
        return *self.start_subscribe(self.chat.target), await self.host.take("subscribe")

    def progress(self, lease: str) -> int:
        return sum(data["lease"] == lease for data in self.client.emitted("progress"))

    async def expect_told(self, lease: str, turn_id: str) -> None:
        """Another client starts a turn in `chat`, and the lease's state and listener get it."""
        before = self.progress(lease)
        self.chat.emit(samples.turn_started(turn_id))
        await self.expect_mirror(lease, self.chat)
        await self.until(lambda: self.progress(lease) > before, "progress on a valid lease")

    async def expect_renamed(self, lease: str) -> None:
        """A lease on the session of `chat` still follows it."""
        self.chat.emit(samples.titled(title := self.prompt()))

        async def shown() -> object:
            return (await self.must("state", lease=lease))["state"].get("title")

        await self.expect(shown, title, "title of the session")

    async def release_the_last(self, *leases: str) -> None:
        for lease in leases:
            await self.ask("release", lease=lease)

        async def left() -> object:
            clients = [c for host in self.hosts for c in host.open_clients]
            return [uri for client in clients for uri in client.subscribed - {ROOT}]

        await self.expect(left, [], "channels after the last lease", "ahp-mocha.closing-a-lease")

    def subscribed(self, chat: Chat) -> bool:
        return any(chat.uri in client.subscribed for client in chat.host.open_clients)
