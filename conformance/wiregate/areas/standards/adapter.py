"""The reference's EventSource, device client and device server behind their ops."""

import asyncio
from contextlib import AsyncExitStack, suppress

from wiregate_kit import Instance, Params, Unsupported
from wiregate_ref.m1.event_stream import Event
from wiregate_ref.refusal import Refusal
from wiregate_ref.serving import serving
from wiregate_ref.standards.binding import Binding
from wiregate_ref.standards.device_app import device_app
from wiregate_ref.standards.device_client import DeviceClient
from wiregate_ref.standards.device_grants import DeviceGrants
from wiregate_ref.standards.event_source import EventSource
from wiregate_ref.transport import http_client


class _Role:
    def __init__(self, instance: Instance) -> None:
        self._emit, self._clock = instance.emit, instance.clock
        self._running = AsyncExitStack()

    async def close(self) -> None:
        await self._running.aclose()


async def _stop(task: asyncio.Task[object]) -> None:
    task.cancel()
    with suppress(asyncio.CancelledError, Refusal):
        await task


class Listener(_Role):
    async def open(self, params: Params) -> None:
        def report(event: Event, last_event_id: str) -> None:
            self._emit("message", type=event.type, data=event.data, last_event_id=last_event_id)

        http = await self._running.enter_async_context(http_client())
        source = EventSource(params["url"], http, self._clock, report, lambda: self._emit("ended"))
        self._running.push_async_callback(_stop, asyncio.create_task(source.run()))


class Device(_Role):
    async def open(self, params: Params) -> None:
        http = await self._running.enter_async_context(http_client(params["ca_pem"]))
        endpoints = params["device_authorization_endpoint"], params["token_endpoint"]
        self._client = DeviceClient(*endpoints, params["client_id"], http, self._clock)
        self._scope = params["scope"]

    async def authorize(self, _params: Params) -> Params:
        def show(user_code: str, uri: str) -> None:
            self._emit("prompt", user_code=user_code, verification_uri=uri)

        flow = asyncio.create_task(self._client.authorize(self._scope, show))
        self._running.push_async_callback(_stop, flow)
        return {"access_token": await flow}


class Server(_Role):
    async def open(self, params: Params) -> Params:
        if "url" in params:
            raise Unsupported("the reference's hooks reach only a server that they start")
        page = "https://wiregate.invalid/device"  # `decide` stands in for it.
        self._grants = DeviceGrants(params["client_ids"], page, params["expires_in"])
        app = device_app(self._grants, self._clock, Binding(**params["binding"]))
        return {"url": f"http://127.0.0.1:{await self._running.enter_async_context(serving(app))}"}

    def decide(self, params: Params) -> None:
        self._grants.decide(params["user_code"], params["approved"])


ROLES = {"sse-client": Listener, "device-flow-client": Device, "device-flow-server": Server}
