"""Callbacks that wait for the server: first in, first out, bounded and already redacted."""

import asyncio
import json
from collections import deque
from collections.abc import MutableMapping
from typing import Any
from urllib.parse import quote

from wiregate_ref.m1.client.account import Account
from wiregate_ref.m1.client.http import Http
from wiregate_ref.m1.client.settings import Settings
from wiregate_ref.m1.messages import Callback
from wiregate_ref.m1.protocol import CALLBACKS
from wiregate_ref.refusal import Refusal


class Outbox:
    def __init__(
        self, settings: Settings, account: Account, http: Http, storage: MutableMapping[str, str]
    ) -> None:
        self._settings, self._account, self._http = settings, account, http
        self._storage = storage if settings.persistent_buffer else None
        saved = json.loads((self._storage or {}).get("outbox", "[]"))
        self._waiting: deque[list[Any]] = deque(saved, maxlen=settings.buffer_limit)
        self._filled = asyncio.Event()

    def put(self, execution_id: str, callback: Callback) -> None:
        """When the buffer is full, the oldest is lost."""
        body = self._settings.binding.to_wire(callback.model_dump(exclude_none=True))
        self._waiting.append([execution_id, body])
        self._save()
        self._filled.set()

    async def deliver_forever(self) -> None:
        failures = 0
        while True:
            while not self._waiting:
                self._filled.clear()
                await self._filled.wait()
            oldest = self._waiting[0]
            if await self._settles(*oldest):
                failures = 0
                if oldest in self._waiting:
                    self._waiting.remove(oldest)
                self._save()
            else:
                await self._http.back_off(failures)
                failures += 1

    async def _settles(self, execution_id: str, body: dict[str, Any]) -> bool:
        try:
            await self._account.request("POST", CALLBACKS + quote(execution_id, safe=""), json=body)
        except Refusal as refusal:
            return refusal.reason == "rejected"
        return True

    def _save(self) -> None:
        if self._storage is not None:
            self._storage["outbox"] = json.dumps(list(self._waiting))
