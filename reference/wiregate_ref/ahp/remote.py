"""One negotiated host, as the client holds it: its catalogue, channels and unconfirmed actions."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from itertools import count
from typing import Any
from uuid import uuid4

from wiregate_ref.ahp.catalogue import Catalogue
from wiregate_ref.ahp.channel import Channel
from wiregate_ref.ahp.connection import Connection, dial
from wiregate_ref.ahp.limits import Limits
from wiregate_ref.ahp.projection import project
from wiregate_ref.ahp.protocol import ROOT, VERSION, Json
from wiregate_ref.ahp.registry import Entry
from wiregate_ref.clock import Clock
from wiregate_ref.refusal import Refusal


class RemoteHost:
    """Use `id`, `agents`, `sessions`, `partial` and `create_draft`. The rest serves `Lease`."""

    def __init__(self, entry: Entry, connection: Connection, limits: Limits) -> None:
        self.id, self.kind = entry.instance_id, entry.type
        self.connection, self.limits = connection, limits
        self._client_id = str(uuid4())
        self._client_seq = count(1)
        self._catalogue = Catalogue(limits)
        self._drafts: set[str] = set()
        self._root = Channel(ROOT, limits)
        self._channels = {ROOT: self._root}
        self._hydrated: dict[str, asyncio.Future[Any]] = {}
        self._holders: Counter[str] = Counter()
        self._echoes: dict[tuple[str, int], asyncio.Future[Any]] = {}
        connection.on_notification, connection.on_close = self._notified, self._forget

    @classmethod
    async def connect(cls, entry: Entry, clock: Clock, limits: Limits) -> "RemoteHost":
        host = cls(entry, await dial(entry, clock, limits), limits)
        try:
            await host._negotiate()
            await host._subscribe(host._root)
            await host.list_sessions()
        except BaseException:
            host.connection.close()
            raise
        return host

    @property
    def agents(self) -> list[Json]:
        """The providers on offer, each with `provider` and `displayName`."""
        return list(project(self._root.state.get("agents", [])))

    @property
    def sessions(self) -> list[Json]:
        """The projected summaries. A draft is not among them until the host lists it."""
        return list(project(list(self._catalogue.sessions.values())))

    @property
    def session_count(self) -> int:
        return len(self._catalogue.sessions)

    @property
    def partial(self) -> bool:
        return self._catalogue.partial

    def advertises(self, session: str) -> bool:
        return session in self._catalogue.sessions or session in self._drafts

    async def create_draft(self, provider: str, working_directories: Sequence[str] = ()) -> str:
        """Create an empty session and return its URI. It sends no turn and subscribes to nothing.

        Once selected, it can be subscribed to; its state names the `defaultChat`.
        """
        if provider not in [agent.get("provider") for agent in self.agents]:
            raise Refusal("unknown-provider", "the host does not offer that provider")
        uri = f"ahp-session:/{uuid4()}"
        params = {"provider": provider, "workingDirectories": list(working_directories)}
        await self.connection.request("createSession", {"channel": uri, **params})
        if uri not in self._catalogue.sessions:
            self._drafts.add(uri)
        return uri

    async def list_sessions(self) -> None:
        listing, params = self._catalogue.begin(), {"channel": ROOT}
        while (
            cursor := await self.connection.request("listSessions", params, listing.add_page)
        ) is not None:
            params = {"channel": ROOT, "cursor": cursor}
        self._catalogue.finish(listing)
        self._drafts -= self._catalogue.sessions.keys()
        self._check_total()

    async def acquire(self, uri: str) -> Channel:
        """The hydrated channel, shared with its other holders. Pair it with `release`."""
        if uri not in self._channels:
            if len(self._holders) >= self.limits.channels:
                raise Refusal("limit", "too many channels are subscribed on this host")
            channel = Channel(uri, self.limits)
            self._hydrated[uri] = self._subscribe(channel)
            self._channels[uri] = channel
        channel = self._channels[uri]
        self._holders[uri] += 1
        try:
            await asyncio.shield(self._hydrated[uri])
        except BaseException:
            self.release(uri)
            raise
        return channel

    def release(self, uri: str) -> None:
        self._holders[uri] -= 1
        if not self._holders[uri]:
            del self._holders[uri], self._channels[uri], self._hydrated[uri]
            self.connection.notify("unsubscribe", {"channel": uri})

    async def dispatch(self, uri: str, action: Json) -> None:
        """Send once, and return on the host's echo. Without one, nobody knows whether it ran."""
        seq = next(self._client_seq)
        echo = self.connection.expect(self.limits.echo_timeout_ms, "uncertain", "uncertain")
        self._echoes[uri, seq] = echo
        params = {"channel": uri, "clientSeq": seq, "action": action}
        self.connection.notify("dispatchAction", params)
        try:
            envelope = await echo
        finally:
            del self._echoes[uri, seq]
        if envelope.get("rejectionReason") is not None:
            raise Refusal("rejected", "the host rejected the action")

    async def _negotiate(self) -> None:
        offer = {"channel": ROOT, "protocolVersions": [VERSION], "clientId": self._client_id}
        answer = await self.connection.request("initialize", offer, lambda r: r["protocolVersion"])
        if answer not in offer["protocolVersions"]:
            raise Refusal("unsupported-version", "the host chose a version that was not offered")

    def _subscribe(self, channel: Channel) -> asyncio.Future[Any]:
        def hydrate(result: Json) -> None:
            channel.hydrate(result["snapshot"])
            self._check_total()

        return self.connection.request("subscribe", {"channel": channel.uri}, hydrate)

    def _notified(self, method: str, params: Json) -> None:
        if method != "action":
            self._catalogue.notice(method, params)
            self._drafts -= self._catalogue.sessions.keys()
            if method == "root/sessionRemoved":
                self._drafts.discard(params["session"])
        else:
            if channel := self._channels.get(params["channel"]):
                channel.receive(params)
            self._match_echo(params)
        self._check_total()

    def _match_echo(self, envelope: Json) -> None:
        origin = envelope.get("origin") or {}
        if origin.get("clientId") == self._client_id:
            echo = self._echoes.get((envelope["channel"], origin["clientSeq"]))
            if echo and not echo.done():
                echo.set_result(envelope)

    def _check_total(self) -> None:
        queued = [size for channel in self._channels.values() for _, size in channel.early]
        if len(queued) > self.limits.queued_frames or sum(queued) > self.limits.queued_bytes:
            raise Refusal("limit", "too much came ahead of a snapshot")
        held: list[Catalogue | Channel] = [self._catalogue, *self._channels.values()]
        room = self.limits.host_bytes - sum(queued)
        if sum(part.size for part in held) > room:
            for part in held:
                part.measure()
            if sum(part.size for part in held) > room:
                raise Refusal("limit", "this host's states are too large together")

    def _forget(self) -> None:
        for channel in self._channels.values():
            channel.state, channel.early = {}, []
