"""The adapter of a model-written Mocha client. Its last argument is the switch."""

import asyncio
import errno
import os

import finder
from client import ECHO_MS, HISTORY_PAGES, POLICY_MS, Client, Lease
from link import REQUEST_MS, Failure

from wiregate_kit import Refused, serve


def prober(errors):
    def probe(pid):
        if name := errors.get(str(pid)):
            raise OSError(getattr(errno, name), name)
        os.kill(pid, 0)

    return probe


def discover(params):
    records, _ = finder.discover(params, prober(params.get("probe_errors", {})))
    return {"hosts": [{"id": r["instanceId"], "endpoint": r["endpoint"]} for r in records.values()]}


def entry_name(params):
    return {"name": finder.entry_name(params["type"], params["pid"], params["instance_id"])}


class TablePolicy:
    def __init__(self, instance):
        self.instance, self.tables, self.changed = instance, {}, asyncio.Event()

    def replace(self, tables):
        self.changed.set()
        self.tables, self.changed = tables, asyncio.Event()

    def selection(self, uri):
        selection = self.tables["selections"].get(uri)
        if selection and "throws" in selection:
            raise RuntimeError(selection["throws"])
        return selection

    def has_inspector(self):
        return "inspector" in self.tables

    def host_restores(self):
        return self.tables.get("host_restores", False)

    def observe_only(self):
        return self.tables.get("observe_only", False)

    async def inspect(self, uri):
        self.instance.emit("inspecting", channel=uri)
        while (evidence := self.tables.get("inspector", {}).get(uri, {})).get("hold"):
            await self.changed.wait()
        if "throws" in evidence:
            raise RuntimeError(evidence["throws"])
        return evidence


class Role:
    def __init__(self, instance):
        self.instance, self.leases, self.waiting = instance, {}, set()

    def _log(self, text):
        self.instance.emit("log", text=text)

    def _lease(self, params):
        if params["lease"] not in self.leases:
            raise Refused
        return self.leases[params["lease"]]

    async def _run(self, work, aborted="aborted"):
        self.waiting.add(task := asyncio.ensure_future(work))
        try:
            await asyncio.wait([task])
            if task.cancelled():
                raise Failure(aborted)
            return task.result()
        except Failure as failure:
            self._log(str(failure))
            raise
        finally:
            self.waiting.discard(task)

    def open(self, params):
        self.client = Client(params, self.instance.clock, prober({}), self._log)
        return {
            "request_timeout_ms": REQUEST_MS,
            "policy_timeout_ms": POLICY_MS,
            "echo_timeout_ms": ECHO_MS,
            "history_pages": HISTORY_PAGES,
        }

    async def refresh(self, _params):
        await self.client.refresh()

    def catalogue(self, _params):
        return {"hosts": self.client.catalogue()}

    def diagnostics(self, _params):
        return self.client.diagnostics()

    def policy(self, params):
        self.client.policy = self.client.policy or TablePolicy(self.instance)
        self.client.policy.replace(params)

    async def subscribe(self, params):
        def listener(action):
            self.instance.emit("progress", lease=params["lease"], data=action)

        lease = Lease(self.client, params["request"], listener)
        await self._run(lease.acquire())
        self.leases[params["lease"]] = lease

    def state(self, params):
        return {"state": self._lease(params).state()}

    async def history(self, params):
        return await self._run(self._lease(params).history())

    async def send(self, params):
        await self._run(self._lease(params).send(params["text"]), "uncertain")

    async def cancel(self, params):
        await self._run(self._lease(params).cancel(), "uncertain")

    def release(self, params):
        self._lease(params).release()

    def abort(self, _params):
        for task in self.waiting:
            task.cancel()

    def shutdown(self, _params):
        self.client.close()

    def close(self):
        self.client.records = {}
        self.client.close()


if __name__ == "__main__":
    ops = {"ahp.entry-name": entry_name, "ahp.discover": discover}
    serve("ahp-client-3", "1", ops, {"ahp-client": Role}, refusals=(Failure,), takes_jitter=False)
