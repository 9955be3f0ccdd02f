"""The guarded AHP client.

    chosen = {}
    client = Client(Places(user_data_dir=folder), SystemClock())
    client.policy = Policy(selection=chosen.get, host_restores=True)
    await client.refresh()                      # Lists sessions; subscribes to the root only.
    target = Target(host.id, session, chat)     # From client.hosts and host.sessions.
    chosen |= {each: Selection(each) for each in target.with_parent}   # The owner's choice.
    lease = await client.subscribe(target)
    await lease.start_turn("Hello")
    await client.close()

Every no is a `Refusal`, whose reason is a word and whose message holds no token, title or text
from a host or a policy. Everything that is handed out has passed through `projection`.
"""

import asyncio
from collections import Counter
from dataclasses import dataclass

from wiregate_ref.ahp.authorization import Grant, Policy, Target
from wiregate_ref.ahp.connection import MALFORMED
from wiregate_ref.ahp.discovery import Places, Probe, discover, probe_process, taken
from wiregate_ref.ahp.lease import Lease
from wiregate_ref.ahp.limits import Limits
from wiregate_ref.ahp.registry import Entry, Record
from wiregate_ref.ahp.remote import RemoteHost
from wiregate_ref.clock import Clock, Timer
from wiregate_ref.refusal import Refusal


@dataclass(frozen=True)
class Diagnostics:
    """Counts and fixed words only."""

    hosts: int
    sessions: int
    partial: bool
    records: dict[str, int]  # By verdict.
    failures: dict[str, int]  # Hosts that could not be used, by reason.


class Client:
    def __init__(
        self,
        places: Places,
        clock: Clock,
        policy: Policy | None = None,
        limits: Limits | None = None,
        probe: Probe = probe_process,
    ) -> None:
        self._places, self._clock, self._probe = places, clock, probe
        self.policy, self.limits = policy, limits or Limits()
        self._hosts: dict[Entry, RemoteHost] = {}
        self._records: list[Record] = []
        self._failures: Counter[str] = Counter()
        self._left_out = 0
        self._one_at_a_time = asyncio.Lock()
        self._refreshes: set[asyncio.Task[None]] = set()
        self._timer: Timer | None = None
        self._closed = False

    @property
    def hosts(self) -> list[RemoteHost]:
        """Those that are negotiated and still connected."""
        return [host for host in self._hosts.values() if not host.connection.closed]

    def host(self, host_id: str) -> RemoteHost:
        matches = [host for host in self.hosts if host.id == host_id]
        if len(matches) != 1:  # Two records may claim one id; a selection would fit both.
            raise Refusal("unknown-host", "no single connected host has that id")
        return matches[0]

    def diagnostics(self) -> Diagnostics:
        return Diagnostics(
            hosts=len(self.hosts),
            sessions=sum(host.session_count for host in self.hosts),
            partial=self._left_out > 0 or any(host.partial for host in self.hosts),
            records=dict(Counter(record.verdict for record in self._records)),
            failures=dict(self._failures),
        )

    async def refresh(self) -> None:
        """Discover, connect and list. From the first call on, this also happens every 30 s."""
        if not self._closed:
            self._timer = self._timer or self._clock.call_later(self.limits.refresh_ms, self._tick)
            task = self._start_refresh()
            await asyncio.wait([task])
            if not task.cancelled():
                return task.result()
        raise Refusal("closed", "the client is closed")

    async def subscribe(self, target: Target) -> Lease:
        """Authorize, then hydrate. Each call is checked afresh, even for a channel that is held."""
        host = self.host(target.host)
        grant = Grant(self.policy, target, lambda: host.advertises(target.session))
        await grant.inspect(self._clock, self.limits.policy_timeout_ms)
        lease = Lease(host, grant, self._clock)
        await lease.open()
        return lease

    async def close(self) -> None:
        """Fail what is pending, forget all state and hang up. No turn is cancelled."""
        self._closed = True
        if self._timer:
            self._timer.cancel()
        for task in self._refreshes:
            task.cancel()
        connections = [host.connection for host in self._hosts.values()]
        self._hosts.clear()
        for connection in connections:
            connection.close()
        await asyncio.gather(*(connection.wait_closed() for connection in connections))

    def _tick(self) -> None:
        self._timer = self._clock.call_later(self.limits.refresh_ms, self._tick)
        if not self._refreshes:
            self._start_refresh()

    def _start_refresh(self) -> asyncio.Task[None]:
        task = asyncio.create_task(self._refresh())
        self._refreshes.add(task)
        task.add_done_callback(self._refreshes.discard)
        return task

    async def _refresh(self) -> None:
        async with self._one_at_a_time:
            self._records = discover(self._places.user_data_dirs(), self._probe)
            entries = taken(self._records)
            for entry, host in list(self._hosts.items()):
                if entry not in entries or host.connection.closed:
                    self._hosts.pop(entry).connection.close()
            # A host in use keeps its place.
            entries.sort(key=lambda entry: (entry not in self._hosts, entry.identity))
            chosen, waiting = entries[: self.limits.hosts], entries[self.limits.hosts :]
            self._failures.clear()
            await asyncio.gather(*map(self._visit, chosen))
            while waiting and (free := self.limits.hosts - len(self._hosts)) > 0:
                await asyncio.gather(*map(self._visit, waiting[:free]))
                del waiting[:free]
            self._left_out = len(waiting)

    async def _visit(self, entry: Entry) -> None:
        try:
            if entry in self._hosts:
                await self._hosts[entry].list_sessions()
            else:
                self._hosts[entry] = await RemoteHost.connect(entry, self._clock, self.limits)
        except MALFORMED as error:  # One host must not end the refresh of the others.
            self._failures[error.reason if isinstance(error, Refusal) else "malformed"] += 1
            if host := self._hosts.pop(entry, None):
                host.connection.close()
