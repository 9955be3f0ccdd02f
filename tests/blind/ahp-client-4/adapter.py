"""The adapter of a model-written AHP client. The last argument names the switch."""

import asyncio

from client import Client
from common import DeniedError, on
from host import ECHO_MS, HISTORY_PAGES, POLICY_MS, REQUEST_MS
from lease import Lease
from registry import discover, entry_name

from wiregate_kit import serve


class ScriptedPolicy:
    def __init__(self, instance):
        self.instance, self.tables, self.changed = instance, {}, asyncio.Event()

    def replace(self, tables):
        self.tables = tables
        self.changed.set()
        self.changed = asyncio.Event()

    def selection(self, uri):
        found = self.tables["selections"].get(uri)
        if found and "throws" in found:
            raise RuntimeError(found["throws"])
        return found

    def has_inspector(self):
        return self.tables.get("inspector") is not None

    def host_restores(self):
        return self.tables.get("host_restores", False)

    def observe_only(self):
        return self.tables.get("observe_only", False)

    async def inspect(self, uri):
        self.instance.emit("inspecting", channel=uri)
        while (found := (self.tables.get("inspector") or {}).get(uri, {})).get("hold"):
            await self.changed.wait()
        if "throws" in found:
            raise RuntimeError(found["throws"])
        return found


class Role:
    def __init__(self, instance):
        self.instance, self.leases, self.waiting = instance, {}, set()

    def _log(self, text):
        self.instance.emit("log", text=text)

    def _lease(self, p):
        if p["lease"] not in self.leases:
            raise DeniedError("no-lease")
        return self.leases[p["lease"]]

    async def _abortable(self, work):
        self.waiting.add(task := asyncio.ensure_future(work))
        try:
            return await task
        except asyncio.CancelledError:
            raise DeniedError("aborted") from None
        except DeniedError as error:
            self._log(str(error))
            raise
        finally:
            self.waiting.discard(task)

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
        self.client.policy = self.client.policy or ScriptedPolicy(self.instance)
        self.client.policy.replace(p)
        if on("eager-revocation"):
            for lease in self.leases.values():
                if not lease.hears():
                    lease.close()

    async def subscribe(self, p):
        def listener(data):
            self.instance.emit("progress", lease=p["lease"], data=data)

        lease = Lease(self.client, p["request"], listener)
        await self._abortable(lease.acquire())
        self.leases[p["lease"]] = lease

    def state(self, p):
        return {"state": self._lease(p).state()}

    async def history(self, p):
        return await self._abortable(self._lease(p).history())

    async def send(self, p):
        await self._abortable(self._lease(p).send(p["text"]))

    async def cancel(self, p):
        await self._abortable(self._lease(p).cancel())

    def release(self, p):
        self._lease(p).close()

    def abort(self, _p):
        for task in self.waiting:
            task.cancel()

    def shutdown(self, p):
        self.client.close()
        self.abort(p)

    def close(self):
        self.shutdown({})


def hosts(p):
    found = discover(p)[0].values()
    return {"hosts": [{"id": each["instanceId"], "endpoint": each["endpoint"]} for each in found]}


if __name__ == "__main__":
    ops = {
        "ahp.entry-name": lambda p: {"name": entry_name(p["type"], p["pid"], p["instance_id"])},
        "ahp.discover": hosts,
    }
    roles = {"ahp-client": Role}
    serve("ahp-client-4", "1.0", ops, roles, refusals=(DeniedError,), takes_jitter=False)
