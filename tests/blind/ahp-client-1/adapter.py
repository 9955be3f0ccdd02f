"""The adapter of a model-written AHP client. Its last argument names the switch."""

import asyncio

from client import HISTORY_PAGES, POLICY_MS, Client, Lease
from host import ECHO_MS, REQUEST_MS
from registry import discover, entry_name
from wire import Failure

from wiregate_kit import serve


class ScriptedPolicy:
    def __init__(self, emit):
        self.emit = emit
        self.params = {}
        self.changed = asyncio.Event()

    def replace(self, params):
        self.params = params
        self.changed.set()
        self.changed = asyncio.Event()

    def selection(self, uri):
        chosen = self.params["selections"].get(uri)
        if chosen and "throws" in chosen:
            raise RuntimeError(chosen["throws"])
        return chosen

    def has_inspector(self):
        return "inspector" in self.params

    def host_restores(self):
        return self.params.get("host_restores", False)

    def observe_only(self):
        return self.params.get("observe_only", False)

    async def inspect(self, uri):
        self.emit("inspecting", channel=uri)
        while (evidence := self.params.get("inspector", {}).get(uri, {})).get("hold"):
            await self.changed.wait()
        if "throws" in evidence:
            raise RuntimeError(evidence["throws"])
        return evidence


class Role:
    def __init__(self, instance):
        self.instance = instance
        self.leases, self.waiting = {}, set()

    def _log(self, text):
        self.instance.emit("log", text=text)

    def _lease(self, p):
        if p["lease"] not in self.leases:
            raise Failure("no-lease")
        return self.leases[p["lease"]]

    async def _abortable(self, work, if_aborted="aborted"):
        self.waiting.add(task := asyncio.ensure_future(work))
        try:
            return await task
        except asyncio.CancelledError:
            raise Failure(if_aborted) from None
        except Failure as failure:
            self._log(failure.reason)
            raise
        finally:
            self.waiting.discard(task)

    def open(self, p):
        self.client = Client(p, self.instance.clock, self._log)
        return {
            "request_timeout_ms": REQUEST_MS,
            "policy_timeout_ms": POLICY_MS,
            "echo_timeout_ms": ECHO_MS,
            "history_pages": HISTORY_PAGES,
        }

    async def refresh(self, _p):
        await self.client.refresh()

    def catalogue(self, _p):
        return {"hosts": [host.describe() for host in self.client.in_use()]}

    def diagnostics(self, _p):
        return self.client.diagnostics()

    def policy(self, p):
        self.client.policy = self.client.policy or ScriptedPolicy(self.instance.emit)
        self.client.policy.replace(p)
        self.client.policy_changed()

    def subscribe(self, p):
        def listener(action):
            self.instance.emit("progress", lease=p["lease"], data=action)

        lease = self.leases[p["lease"]] = Lease(self.client, p["request"], listener)
        return self._abortable(lease.acquire())

    def state(self, p):
        return {"state": self._lease(p).state()}

    def history(self, p):
        return self._abortable(self._lease(p).history())

    def send(self, p):
        return self._abortable(self._lease(p).send(p["text"]), "uncertain")

    def cancel(self, p):
        return self._abortable(self._lease(p).cancel(), "uncertain")

    def release(self, p):
        self._lease(p).release()

    def abort(self, _p):
        for task in self.waiting:
            task.cancel()

    def shutdown(self, p):
        self.client.close()
        self.abort(p)

    def close(self):
        self.shutdown({})


def hosts(p):
    entries = discover(p)[0].values()
    return {"hosts": [{"id": each["instanceId"], "endpoint": each["endpoint"]} for each in entries]}


def name(p):
    return {"name": entry_name(p["type"], p["pid"], p["instance_id"])}


if __name__ == "__main__":
    ops = {"ahp.entry-name": name, "ahp.discover": hosts}
    serve("ahp-client-1", "1", ops, {"ahp-client": Role}, refusals=(Failure,), takes_jitter=False)
