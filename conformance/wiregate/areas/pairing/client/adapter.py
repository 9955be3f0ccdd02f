import asyncio
import platform
from collections.abc import Coroutine
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

from wiregate_kit import Instance, Params
from wiregate_ref.ahp.client import Client as Hosts
from wiregate_ref.ahp.discovery import Places
from wiregate_ref.pairing.binding import Binding
from wiregate_ref.pairing.client import Editor, PairingClient
from wiregate_ref.pairing.control import Control
from wiregate_ref.pairing.room import Room


class Client:
    def __init__(self, instance: Instance) -> None:
        self._instance = instance
        self._cleanup = AsyncExitStack()
        self._attempts: set[asyncio.Task[None]] = set()

    def open(self, params: Params) -> None:
        self._editor = Editor(
            params["settings"],
            params["secrets"],
            params["plain"],
            f"wiregate on {platform.system()}",
            lambda url, code: self._instance.emit("approval", url=url, user_code=code),
            self._instance.clock,
            Binding.model_validate(params.get("binding", {})),
            params.get("ca_pem"),
        )
        self._client = PairingClient(self._editor)

    def activate(self, _params: Params) -> asyncio.Task[None]:
        return self._attempt(self._client.activate())

    def connect(self, params: Params) -> asyncio.Task[None]:
        link = params.get("link")
        return self._attempt(self._client.follow_link(link) if link else self._client.connect())

    async def configure(self, params: Params) -> None:
        self._editor.settings = params["settings"]
        await self._client.close()

    def storage(self, _params: Params) -> Params:
        return {"secrets": self._editor.secrets, "plain": self._editor.plain}

    async def discover(self, params: Params) -> None:
        hosts = Hosts(Places(user_data_dir=Path(params["user_data_dir"])), self._instance.clock)
        self._cleanup.push_async_callback(hosts.close)
        self._client.serve = lambda socket, session: Control(
            hosts, self._editor.binding, session
        ).serve(socket)
        await hosts.refresh()

    async def join(self, params: Params) -> None:
        self._room = Room(
            self._client.relay(), params["account_id"], params.get("token"), self._stub_model
        )
        self._cleanup.push_async_callback(self._room.close)
        await self._room.join()

    async def share(self, params: Params) -> None:
        await self._room.share(params["messages"])

    async def close(self) -> None:
        for attempt in self._attempts:
            attempt.cancel()
        await asyncio.gather(*self._attempts, return_exceptions=True)
        await self._client.close()
        await self._cleanup.aclose()

    def _attempt(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._attempts.add(task)
        return task

    async def _stub_model(self, text: str) -> str:
        self._instance.emit("prompted", text=text)
        try:
            return await asyncio.Future()
        finally:
            self._instance.emit("signalled", text=text)


ROLES = {"pairing-client": Client}
