# ruff: noqa: C901
"""The set of hosts in use."""

import asyncio

from common import DeniedError, on
from host import Host, Sequence
from registry import discover
from states import Projection


class Client:
    def __init__(self, clock, places, log):
        self.clock, self.places, self.log = clock, places, log
        self.view, self.sequence = Projection(), Sequence()
        self.hosts, self.first_seen, self.tasks = {}, {}, set()
        self.counts = {"unsupported": 0, "invalid": 0, "stale": 0}
        self.policy = self.timer = None
        self.closed = self.crowded = False

    def tick(self):
        self.timer = self.clock.call_later(30_000, self.tick)
        self.tasks.add(task := asyncio.ensure_future(self.refresh()))
        task.add_done_callback(self.tasks.discard)

    async def refresh(self):
        if self.closed:
            return
        self.timer = self.timer or self.clock.call_later(30_000, self.tick)
        records, counts = discover(self.places)
        if records or not on("empty-refresh-keeps-counts"):
            self.counts = counts
        for key, record in records.items():
            self.view.learn(record["connectionToken"])
            first = self.first_seen.setdefault(key, record["connectionToken"])
            if on("token-cached-by-identity"):
                record["connectionToken"] = first
        for key, host in list(self.hosts.items()):
            if key not in records or records[key]["endpoint"] != host.record["endpoint"]:
                host.link.close()
        waiting = [key for key in records if key not in self.hosts]

        def admit():
            if self.closed and not on("refills-after-close"):
                return None
            while waiting and len(self.hosts) < 8:
                if (key := waiting.pop(0)) not in self.hosts:
                    self.hosts[key] = Host(self, key, records[key])
                    return self.hosts[key]
            return None

        async def tend(host):
            while host:
                await host.sync()
                host = admit()

        for _ in range(8):
            admit()
        self.crowded = bool(waiting)
        await asyncio.gather(*(tend(host) for host in list(self.hosts.values())))
        self.crowded = not self.closed and any(key not in self.hosts for key in waiting)

    def used(self):
        return [host for host in self.hosts.values() if host.in_use]

    def find(self, host_id):
        for host in self.used():
            if host.id == host_id:
                return host
        raise DeniedError("unknown-host")

    def catalogue(self):
        return [
            {
                "id": host.id,
                "providers": self.view.show([a["provider"] for a in host.root.state["agents"]]),
                "sessions": list(host.sessions.values()),
            }
            for host in self.used()
        ]

    def diagnostics(self):
        used = self.used()
        return self.counts | {
            "hosts": len(used),
            "sessions": sum(len(host.sessions) for host in used),
            "partial": self.crowded or any(host.partial for host in used),
        }

    def close(self):
        self.closed, self.crowded = True, False
        if self.timer:
            self.timer.cancel()
        for host in list(self.hosts.values()):
            host.link.close()
