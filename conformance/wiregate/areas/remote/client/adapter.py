import asyncio
import socket
from collections.abc import Awaitable, Callable
from dataclasses import asdict, fields
from itertools import count
from typing import Any

from wiregate_kit import Instance, Params, Refused
from wiregate_ref.endpoint import check_endpoint
from wiregate_ref.loopback import is_loopback_address
from wiregate_ref.remote.client import Client, Status
from wiregate_ref.remote.failures import Rejection
from wiregate_ref.remote.health import check_health
from wiregate_ref.remote.network import Network, system_dial, system_resolve
from wiregate_ref.remote.profiles import Profile
from wiregate_ref.remote.rpc import Reply
from wiregate_ref.remote.services import Services, read_token_file
from wiregate_ref.remote.workbench import CONTRACT_VERSION, Workbench
from wiregate_ref.retry import Binding


def _plain(value: Any) -> Params:
    return asdict(value, dict_factory=lambda pairs: {k: v for k, v in pairs if v is not None})


def _profile(params: Params) -> Profile:
    given = {field.name: params[field.name] for field in fields(Profile) if field.name in params}
    given.setdefault("name", "remote")
    return Profile(**given)


def _outcome(reply: Reply) -> Params:
    return {"result" if reply.kind == "result" else "error": reply.value}


class Hooks:
    """Once it is on, each lookup, dial and token read waits for the runner's word."""

    def __init__(self, instance: Instance) -> None:
        self._instance = instance
        self._ids = count(1)
        self._held: dict[int, asyncio.Future[Params]] = {}
        self.on = False

    async def _ask(self, event: str, **data: Any) -> Params:
        number = next(self._ids)
        answer = self._held[number] = asyncio.Future[Params]()
        self._instance.emit(event, id=number, **data)
        verdict = await answer
        if verdict.get("fail"):
            raise OSError(f"the runner made this {event} fail")
        return verdict

    def resume(self, params: Params) -> None:
        answer = self._held.pop(params["id"])
        if not answer.done():
            answer.set_result(params)

    async def resolve(self, host: str) -> list[str]:
        if not self.on:
            return await system_resolve(host)
        return list((await self._ask("lookup", host=host))["addresses"])

    async def dial(self, address: str, port: int) -> socket.socket:
        if self.on:
            await self._ask("dial", address=address, port=port)
        if not is_loopback_address(address):
            raise OSError("only loopback may be dialled")
        return await system_dial(address, port)

    async def read_token(self, path: str) -> str:
        if self.on:
            await self._ask("token-read")
        return await read_token_file(path)


class RemoteClient:
    def __init__(self, instance: Instance) -> None:
        self._instance = instance
        self._hooks = Hooks(instance)
        self._calls: dict[str, asyncio.Future[Any]] = {}
        self._leases: dict[str, Callable[[], None]] = {}
        self._log: list[str] = []

    def open(self, params: Params) -> Params:
        self._environment = dict(params.get("environment", {}))
        hooks = self._hooks
        self._services = Services(
            self._instance.clock,
            self._instance.jitter,
            Network(self._environment, params.get("ca_pem"), hooks.resolve, hooks.dial),
            hooks.read_token,
            Binding(tuple(params.get("extra_methods", ()))),
            write_log=self._log.append,
        )
        self._client = Client(self._services, self._publish)
        self._bench = Workbench(self._client, self._services)
        return {"contract_version": CONTRACT_VERSION}

    def close(self) -> None:
        self._client.disconnect()
        for call in self._calls.values():
            call.cancel()

    def _publish(self, status: Status) -> None:
        self._instance.emit("status", **_plain(status))

    async def _cancellable(self, params: Params, work: Awaitable[Any]) -> Any:
        call = self._calls[params["call"]] = asyncio.ensure_future(work)
        try:
            return await call
        except asyncio.CancelledError:
            raise Refused("cancelled") from None

    async def _gated(self, work: Awaitable[None]) -> Params:
        try:
            await work
        except Rejection as rejection:
            return {"error": rejection.as_error()}
        return {}

    async def connect(self, params: Params) -> None:
        profile = _profile(params)
        if "name" in params:  # The runner stands in for the editor, which would have saved it.
            self._bench.profiles.saved[profile.name] = profile
        await self._cancellable(params, self._bench.connect(profile))

    async def request(self, params: Params) -> Params:
        call = self._client.request(params["method"], params.get("params"), params["timeout_ms"])
        return _outcome(await self._cancellable(params, call))

    def cancel(self, params: Params) -> None:
        self._calls[params["call"]].cancel()

    def disconnect(self, _params: Params) -> None:
        self._client.disconnect()

    def status(self, _params: Params) -> Params:
        return _plain(self._client.status)

    def hooks(self, _params: Params) -> None:
        self._hooks.on = True

    def resume(self, params: Params) -> None:
        self._hooks.resume(params)

    def setenv(self, params: Params) -> None:
        self._environment.clear()
        self._environment.update(params["environment"])

    def sinks(self, _params: Params) -> Params:
        return {"sinks": {"log": "\n".join(self._log), "settings": str(self._bench.profiles.saved)}}

    def lease(self, params: Params) -> None:
        self._leases[params["lease"]] = self._services.redactor.lease(params["secret"])

    def release(self, params: Params) -> None:
        self._leases[params["lease"]]()

    def redact(self, params: Params) -> Params:
        return {"text": self._services.redactor.redact(params["text"])}

    def save(self, params: Params) -> Params:
        profile = _profile(params)
        self._bench.profiles.save(profile, params.get("replaces"))
        return {"fingerprint": profile.fingerprint}

    def edit(self, params: Params) -> None:
        unsaved = self._bench.profiles.unsaved
        (unsaved.add if params["unsaved"] else unsaved.discard)(params["name"])

    def delete(self, params: Params) -> None:
        self._bench.profiles.delete(params["name"])

    async def apply(self, params: Params) -> None:
        await self._bench.apply(params["name"])

    async def local(self, params: Params) -> None:
        await self._bench.use_local(params["command"])

    async def reconnect(self, params: Params) -> Params:
        return await self._gated(self._bench.reconnect(params["generation"]))

    async def restart(self, _params: Params) -> Params:
        return await self._gated(self._bench.restart())

    async def attach(self, params: Params) -> None:
        await self._bench.start_turn("thread", params["path"])

    def greet(self, params: Params) -> None:
        self._bench.greet(params["version"])

    def select(self, params: Params) -> None:
        self._bench.select(params["name"])

    async def diagnose(self, params: Params) -> Params:
        if "url" in params:
            return _plain(await check_health(self._services, check_endpoint(params["url"])))
        health = await self._bench.diagnose(params["name"])
        return _plain(health) | {"rpc": self._bench.rpc_state(params["name"])}


ROLES = {"remote-client": RemoteClient}
