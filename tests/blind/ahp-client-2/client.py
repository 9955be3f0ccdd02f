"""The client: which hosts are in use, and the calls that wait on them."""

import asyncio
import itertools
import uuid

from basics import ROOT, ClientError, on
from host import Host
from registry import discover, identity
from states import project

HOSTS = 8
REFRESH_MS = 30_000


class Client:
    def __init__(self, clock, places, log):
        self.clock, self.places, self.log = clock, places, log
        self.id, self.numbers = str(uuid.uuid4()), itertools.count(1)
        self.hosts, self.waiting = {}, {}
        self.counts = {"unsupported": 0, "invalid": 0, "stale": 0}
        self.policy = self.timer = None
        self.calls, self.background = set(), set()
        self.closed = False

    def tick(self):
        self.timer = None
        task = asyncio.ensure_future(self.refresh())
        self.background.add(task)
        task.add_done_callback(self.background.discard)

    async def refresh(self):
        if self.closed:
            return
        records, self.counts = discover(self.places)
        if self.timer is None and (records or not on("no-hosts-no-timer")):
            self.timer = self.clock.call_later(REFRESH_MS, self.tick)
        by_id = on("hosts-keyed-by-instance-id")
        published = {each["instanceId"] if by_id else identity(each): each for each in records}
        for key, host in list(self.hosts.items()):
            if key not in published or published[key]["endpoint"] != host.record["endpoint"]:
                host.link.close("withdrawn")
        self.waiting = {key: each for key, each in published.items() if key not in self.hosts}
        await asyncio.gather(*map(self.tend, [*self.hosts.values(), *self.admit()]))

    def admit(self):
        admitted = []
        while self.waiting and len(self.hosts) < HOSTS:
            key = next(iter(self.waiting))
            self.hosts[key] = Host(self, key, self.waiting.pop(key))
            admitted.append(self.hosts[key])
        return admitted

    async def tend(self, host):
        await host.sync()
        if not host.alive:
            await asyncio.gather(*map(self.tend, self.admit()))

    def forget(self, host, why):
        if self.hosts.get(host.key) is host:
            del self.hosts[host.key]
        self.log(f"a connection ended: {why}")

    def in_use(self):
        return [host for host in self.hosts.values() if host.listed]

    def find(self, host_id, session):
        for host in self.in_use():
            if host.id == host_id and session in host.sessions:
                return host
        raise ClientError("not-advertised")

    def catalogue(self):
        shown = []
        for host in self.in_use():
            agents = project(host.mirrors[ROOT].state.get("agents", []), host.secrets)
            providers = [agent["provider"] for agent in agents]
            sessions = list(host.sessions.values())
            shown.append({"id": host.id, "providers": providers, "sessions": sessions})
        return shown

    def diagnostics(self):
        hosts = self.in_use()
        return self.counts | {
            "hosts": len(hosts),
            "sessions": sum(len(host.sessions) for host in hosts),
            "partial": bool(self.waiting) or any(host.cut for host in hosts),
        }

    async def abortable(self, work):
        task = asyncio.ensure_future(work)
        self.calls.add(task)
        try:
            return await task
        except asyncio.CancelledError:
            raise ClientError("aborted") from None
        finally:
            self.calls.discard(task)

    def abort(self):
        for task in self.calls:
            task.cancel()

    def close(self):
        self.closed = True
        if self.timer:
            self.timer.cancel()
        if not on("refills-after-close"):
            self.waiting = {}
        for host in list(self.hosts.values()):
            host.link.close("shutdown")
