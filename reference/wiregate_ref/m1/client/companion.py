"""The whole client. It runs nothing itself: the executor is passed in."""

import random
from collections.abc import Callable, MutableMapping

import httpx

from wiregate_ref.clock import Clock, SystemClock
from wiregate_ref.m1.client.account import Account
from wiregate_ref.m1.client.gate import Gate
from wiregate_ref.m1.client.http import Http
from wiregate_ref.m1.client.session import Executor, Session, Workspace
from wiregate_ref.m1.client.settings import Settings
from wiregate_ref.m1.client.tasks import Tasks
from wiregate_ref.m1.protocol import CHAT


class Companion:
    """`client` comes from `transport.http_client`; `storage` stands for the OS keychain."""

    def __init__(
        self,
        settings: Settings,
        client: httpx.AsyncClient,
        storage: MutableMapping[str, str],
        executor: Executor,
        clock: Clock | None = None,
        jitter: Callable[[], float] = random.random,
    ) -> None:
        self._settings, self._storage, self._executor = settings, storage, executor
        self._http = Http(client, clock or SystemClock(), jitter)
        self._tasks = Tasks()
        self._account = Account(settings, self._http, storage, self._tasks)
        self._gate = Gate()
        self._workspace: Workspace | None = None
        self._session: Session | None = None

    def begin_login(self) -> str:
        """The URL to open in a browser."""
        return self._account.logins.begin()

    async def complete_login(self, redirect_uri: str) -> None:
        await self._account.complete_login(redirect_uri, on_other_user=self._forget_user)

    async def chat(self, message: str) -> bytes:
        return await self._account.request("POST", CHAT, json={"message": message})

    async def connect(self, session_id: str) -> None:
        """Follow a session's stream from now on, in place of any other."""
        self._workspace = self._workspace or Workspace(
            self._settings, self._account, self._http, self._storage
        )
        earlier, self._gate = self._session, self._gate.successor()
        self._session = Session(session_id, self._workspace, self._gate, self._executor)
        if earlier:
            await earlier.close()

    def execute(self, action_id: str) -> None:
        """What a Run button calls. An action that has no approval is rejected."""
        if self._session:
            self._session.demand(action_id)

    async def sign_out(self) -> None:
        self._account.sign_out()
        await self._forget_user()

    async def close(self) -> None:
        await self._stop_work()
        await self._tasks.stop()
        await self._http.client.aclose()

    async def _forget_user(self) -> None:
        await self._stop_work()
        self._storage.pop("outbox", None)  # The next user must not send this one's results.

    async def _stop_work(self) -> None:
        workspace, self._workspace = self._workspace, None
        await self._disconnect()
        if workspace:
            await workspace.tasks.stop()

    async def _disconnect(self) -> None:
        session, self._session = self._session, None
        if session:
            await session.close()
