import asyncio
import errno
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from wiregate_kit import Instance, Op, Params, Refused
from wiregate_ref.ahp.authorization import Policy, Readiness, Selection, Target
from wiregate_ref.ahp.client import Client
from wiregate_ref.ahp.discovery import Places, discover, probe_process, taken
from wiregate_ref.ahp.lease import Lease
from wiregate_ref.ahp.registry import entry_name
from wiregate_ref.refusal import Refusal

DECLARED = ("request_timeout_ms", "policy_timeout_ms", "echo_timeout_ms", "history_pages")


def _places(params: Params) -> Places:
    names = (field.name for field in fields(Places))
    return Places(**{name: Path(params[name]) for name in names if name in params})


def _discover(params: Params) -> Params:
    def probe(pid: int) -> None:
        if name := params.get("probe_errors", {}).get(str(pid)):
            raise OSError(getattr(errno, name), name)
        probe_process(pid)

    entries = taken(discover(_places(params).user_data_dirs(), probe))
    return {"hosts": [{"id": e.instance_id, "endpoint": e.endpoint.to_json()} for e in entries]}


class AhpClient:
    def __init__(self, instance: Instance) -> None:
        self._instance = instance
        self._leases: dict[str, Lease] = {}
        self._waits: set[asyncio.Future[Any]] = set()
        self._script: Params = {}
        self._script_changed = asyncio.Event()

    def open(self, params: Params) -> Params:
        self._client = Client(_places(params), self._instance.clock)
        return {name: getattr(self._client.limits, name) for name in DECLARED}

    async def close(self) -> None:
        await self._client.close()

    async def shutdown(self, _params: Params) -> None:
        await self._client.close()

    async def refresh(self, _params: Params) -> None:
        await self._client.refresh()

    def catalogue(self, _params: Params) -> Params:
        hosts = [
            {"id": h.id, "sessions": h.sessions, "providers": [a["provider"] for a in h.agents]}
            for h in self._client.hosts
        ]
        return {"hosts": hosts}

    def diagnostics(self, _params: Params) -> Params:
        found = self._client.diagnostics()
        counts = {name: found.records.get(name, 0) for name in ("unsupported", "invalid", "stale")}
        return asdict(found) | counts

    def policy(self, params: Params) -> None:
        self._script = params
        policy = self._client.policy = self._client.policy or Policy(self._selection)
        policy.inspector = self._inspect if "inspector" in params else None
        policy.host_restores = params.get("host_restores", False)
        policy.observe_only = params.get("observe_only", False)
        self._script_changed.set()

    async def subscribe(self, params: Params) -> None:
        lease = await self._wait(self._client.subscribe(Target.from_request(params["request"])))
        name = params["lease"]
        lease.on_progress = lambda action: self._instance.emit("progress", lease=name, data=action)
        self._leases[name] = lease

    def state(self, params: Params) -> Params:
        with self._logging():
            return {"state": self._leases[params["lease"]].state()}

    async def history(self, params: Params) -> Params:
        history = await self._wait(self._leases[params["lease"]].load_history())
        return {name: value for name, value in asdict(history).items() if value is not None}

    async def send(self, params: Params) -> None:
        await self._wait(self._leases[params["lease"]].start_turn(params["text"]))

    async def cancel(self, params: Params) -> None:
        await self._wait(self._leases[params["lease"]].cancel_turn())

    def abort(self, _params: Params) -> None:
        for wait in self._waits:
            wait.cancel()

    def release(self, params: Params) -> None:
        self._leases[params["lease"]].close()

    @contextmanager
    def _logging(self) -> Iterator[None]:
        try:
            yield
        except Refusal as refusal:
            self._instance.emit("log", text=str(refusal))
            raise

    async def _wait(self, work: Awaitable[Any]) -> Any:
        task = asyncio.ensure_future(work)
        self._waits.add(task)
        await asyncio.wait([task])
        self._waits.discard(task)
        if task.cancelled():
            raise Refused("aborted")
        with self._logging():
            return task.result()

    def _selection(self, target: Target) -> Selection | None:
        if (answer := self._script["selections"].get(target.channel)) is None:
            return None
        if "throws" in answer:
            raise RuntimeError(answer["throws"])
        scope = Target.from_request(answer["scope"])
        return Selection(scope, answer["revision"], answer.get("denied", False))

    async def _inspect(self, target: Target) -> Readiness:
        self._instance.emit("inspecting", channel=target.channel)
        while (evidence := self._script["inspector"].get(target.channel, {})).get("hold"):
            self._script_changed.clear()
            await self._script_changed.wait()
        if "throws" in evidence:
            raise RuntimeError(evidence["throws"])
        return Readiness(**{"state": "unknown"} | evidence)


OPS: dict[str, Op] = {
    "ahp.entry-name": lambda p: {"name": entry_name(p["type"], p["pid"], p["instance_id"])},
    "ahp.discover": _discover,
}
ROLES = {"ahp-client": AhpClient}
