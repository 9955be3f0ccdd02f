"""The adapter of a model-written AHP client. Its last argument names the switch."""

import asyncio
import errno
from contextlib import contextmanager

import registry
from basics import ClientError
from client import Client
from host import ECHO_MS
from lease import HISTORY_PAGES, POLICY_MS, Lease
from link import REQUEST_MS

from wiregate_kit import serve


class TablePolicy:
    """Callbacks that answer from the tables of the last policy op."""

    def __init__(self, emit):
        self.emit, self.tables, self.replaced = emit, {}, asyncio.Event()

    def replace(self, tables):
        self.tables = tables
        self.replaced.set()
        self.replaced = asyncio.Event()

    def selection(self, uri):
        selection = self.tables["selections"].get(uri)
        if selection and "throws" in selection:
            raise RuntimeError(selection["throws"])
        return selection

    def has_inspector(self):
        return self.tables.get("inspector") is not None

    def host_restores(self):
        return self.tables.get("host_restores", False)

    def observe_only(self):
        return self.tables.get("observe_only", False)

    async def inspect(self, uri):
        self.emit("inspecting", channel=uri)
        while (evidence := (self.tables.get("inspector") or {}).get(uri, {})).get("hold"):
            await self.replaced.wait()
        if "throws" in evidence:
            raise RuntimeError(evidence["throws"])
        return evidence


class Role:
    def __init__(self, instance):
        self.instance, self.leases = instance, {}

    def _log(self, text):
        if not self.instance.closed:
            self.instance.emit("log", text=text)

    @contextmanager
    def _logged(self):
        try:
            yield
        except ClientError as error:
            self._log(str(error))
            raise

    def _lease(self, p):
        if p["lease"] not in self.leases:
            raise ClientError("no-such-lease")
        return self.leases[p["lease"]]

    def open(self, p):
        self.client = Client(self.instance.clock, p, self._log)
        return {
            "request_timeout_ms": REQUEST_MS,
            "policy_timeout_ms": POLICY_MS,
            "echo_timeout_ms": ECHO_MS,
            "history_pages": HISTORY_PAGES,
        }

    async def refresh(self, _p):
        await self.client.refresh()

    def catalogue(self, _p):
        return {"hosts": self.client.catalogue()}

    def diagnostics(self, _p):
        return self.client.diagnostics()

    def policy(self, p):
        self.client.policy = self.client.policy or TablePolicy(self.instance.emit)
        self.client.policy.replace(p)

    async def subscribe(self, p):
        def listener(data):
            self.instance.emit("progress", lease=p["lease"], data=data)

        lease = Lease(self.client, p["request"], listener)
        with self._logged():
            await self.client.abortable(lease.acquire())
        self.leases[p["lease"]] = lease

    def state(self, p):
        with self._logged():
            return {"state": self._lease(p).state()}

    async def history(self, p):
        with self._logged():
            return await self.client.abortable(self._lease(p).history())

    async def send(self, p):
        with self._logged():
            await self.client.abortable(self._lease(p).send(p["text"]))

    async def cancel(self, p):
        with self._logged():
            await self.client.abortable(self._lease(p).cancel())

    def release(self, p):
        if p["lease"] in self.leases:
            self.leases[p["lease"]].close()

    def abort(self, _p):
        self.client.abort()

    def shutdown(self, _p):
        self.client.close()

    def close(self):
        self.client.waiting = {}
        self.client.close()


def discover(p):
    def probe(pid):
        if name := p.get("probe_errors", {}).get(str(pid)):
            raise OSError(getattr(errno, name), name)
        registry.signal_zero(pid)

    records, _ = registry.discover(p, probe)
    return {"hosts": [{"id": each["instanceId"], "endpoint": each["endpoint"]} for each in records]}


def entry_name(p):
    return {"name": registry.entry_name(p["type"], p["pid"], p["instance_id"])}


if __name__ == "__main__":
    ops = {"ahp.entry-name": entry_name, "ahp.discover": discover}
    roles = {"ahp-client": Role}
    serve("ahp-client-2", "1.0", ops, roles, refusals=(ClientError,), takes_jitter=False)
