"""What an editor offers around the connection: profiles, reconnect, restart and diagnosis.

Each check and the dispatch that it guards run with no `await` between them, so no change of the
settings can come between the two.
"""

from collections.abc import Sequence

from wiregate_ref.endpoint import check_endpoint
from wiregate_ref.refusal import Refusal
from wiregate_ref.remote import rpc
from wiregate_ref.remote.client import Client, Local, Target
from wiregate_ref.remote.failures import Failure, Rejection
from wiregate_ref.remote.health import Health, check_health
from wiregate_ref.remote.profiles import Profile, Profiles
from wiregate_ref.remote.services import Services

CONTRACT_VERSION = 17


class Workbench:
    def __init__(self, client: Client, services: Services) -> None:
        self._client, self._services = client, services
        self.profiles = Profiles()
        self._contract_agrees = True
        self._selected: str | None = None
        self._selections = 0
        self._checking: object = None

    def greet(self, version: int) -> None:
        self._contract_agrees = version == CONTRACT_VERSION
        self._require_contract()

    async def connect(self, target: Target) -> None:
        self._require_contract()
        await self._client.connect(target)

    async def apply(self, name: str) -> None:
        await self.connect(self._usable(name))

    async def use_local(self, command: Sequence[str]) -> None:
        await self.connect(Local(tuple(command)))

    async def reconnect(self, generation: int) -> None:
        applied = self._client.target
        if not isinstance(applied, Profile):
            raise Rejection("RemoteConnectionRequired")
        saved = self.profiles.enabled(applied.name)
        if saved is None:
            raise Rejection("ProfileUnavailable")
        if saved.fingerprint != applied.fingerprint or saved.name in self.profiles.unsaved:
            raise Rejection("ProfileChanged")
        if generation != self._client.status.generation:
            raise Rejection("StaleGeneration")
        await self.connect(applied)

    async def restart(self) -> None:
        if not isinstance(self._client.target, Local):
            raise Rejection("LocalProcessRequired")
        await self.connect(self._client.target)

    async def start_turn(self, thread_id: str, attachment: str) -> rpc.Reply:
        target = self._client.target
        path = target.server_path(attachment) if isinstance(target, Profile) else attachment
        params = {"threadId": thread_id, "input": [{"type": "localImage", "path": path}]}
        return await self._client.request("turn/start", params)

    def select(self, name: str) -> None:
        self._selections += name != self._selected
        self._selected = name

    async def diagnose(self, name: str) -> Health:
        """Select a profile and check its health, unless that has become another question."""
        profile = self._usable(name)
        self.select(name)
        asked = self._question(name)
        if self._checking == asked:
            raise Refusal("busy", "this check is already running")
        self._checking = asked
        try:
            health = await check_health(self._services, check_endpoint(profile.url))
        finally:
            if self._checking is asked:
                self._checking = None
        if self._question(name) != asked:
            raise Refusal("superseded", "the selection, the profile or the connection has changed")
        return health

    def rpc_state(self, name: str) -> str:
        """Never inferred from health."""
        status = self._client.status
        return status.state if status.name == name else "not-connected"

    def _question(self, name: str) -> object:
        return (self._selections, self.profiles.saved.get(name), self._client.status)

    def _usable(self, name: str) -> Profile:
        profile = self.profiles.enabled(name)
        if profile is None:
            raise Failure("profile-unavailable")
        if name in self.profiles.unsaved:
            raise Failure("profile-changed")
        return profile

    def _require_contract(self) -> None:
        if not self._contract_agrees:
            raise Failure("contract")
