"""The signed-in user: login, lazy exchange, refresh, sign-out, and requests in their name."""

from collections import deque
from collections.abc import Awaitable, Callable, Mapping, MutableMapping
from typing import Any

import httpx

from wiregate_ref.m1.binding import Binding
from wiregate_ref.m1.client.credentials import Credentials, TokenPair, user_of
from wiregate_ref.m1.client.http import Http
from wiregate_ref.m1.client.login import Logins
from wiregate_ref.m1.client.settings import Settings
from wiregate_ref.m1.client.tasks import Shared, Tasks
from wiregate_ref.m1.messages import TokenReply, read
from wiregate_ref.m1.protocol import ACCESS_TOKEN_TYPE, EXCHANGE, OIDC, TOKEN_EXCHANGE
from wiregate_ref.refusal import Refusal

REMEMBERED_TOKENS = 256


class Account:
    """Sign-out replaces `_held`, so a late reply lands in credentials that nothing reads."""

    def __init__(
        self, settings: Settings, http: Http, storage: MutableMapping[str, str], tasks: Tasks
    ) -> None:
        self._settings, self._http, self._storage = settings, http, storage
        self._now_ms = http.clock.now_ms
        self._tasks = tasks
        self._renewal: Shared[None] = Shared(tasks)
        self._held = Credentials(
            TokenPair(storage.get("keycloak")),
            TokenPair(storage.get("agents")),
            storage.get("user"),
        )
        self.logins = Logins(settings)
        self._recent: deque[str] = deque(maxlen=REMEMBERED_TOKENS)

    @property
    def secrets(self) -> set[str]:
        """For the redactor: the tokens in use, and recent ones that may still be good."""
        return {
            *self._recent,
            *filter(None, (self._held.keycloak.refresh, self._held.agents.refresh)),
        }

    async def complete_login(self, uri: str, on_other_user: Callable[[], Awaitable[None]]) -> None:
        before, held = self._held, Credentials()
        if not await self._ask_keycloak(held, self.logins.redeem(uri)):
            raise Refusal("bad-redirect", "the identity provider refused the code")
        held.user = user_of(str(held.keycloak.access))
        self._require_current(before)
        if before.user not in (None, held.user):
            await on_other_user()
            self._require_current(before)
        self._replace(held)

    def sign_out(self) -> None:
        self.logins.abandon()
        self._replace(Credentials())

    async def open(
        self, method: str, path: str, headers: Mapping[bytes, bytes] | None = None, **options: Any
    ) -> httpx.Response:
        """A request to m1-agents. A 401 earns one new token and one more try. Raises Refusal."""

        async def send(token: str) -> httpx.Response:
            fields = {**(headers or {}), b"authorization": f"Bearer {token}".encode()}
            url = self._settings.server_url + path
            return await self._http.open(method, url, headers=fields, **options)

        response = await send(token := await self._access_token())
        if response.status_code != 401:
            return response
        await response.aclose()
        if self._held.agents.access == token:  # Otherwise another request has renewed it.
            self._held.agents.access = None
        return await send(await self._access_token())

    async def request(self, method: str, path: str, **options: Any) -> bytes:
        """The body of a 2xx reply. Raises Refusal: `rejected` if trying again cannot help."""
        response = await self.open(method, path, **options)
        body, status = await self._http.read(response), response.status_code
        if not response.is_success:
            lasting = response.is_client_error and status not in (401, 408, 429)
            raise Refusal("rejected" if lasting else "unavailable", f"the server said {status}")
        return body

    async def _access_token(self) -> str:
        held = self._held
        if not held.agents.fresh(self._now_ms()):
            try:
                await self._renewal.join(lambda: self._renew(held))
            except Refusal:
                if not held.agents.unexpired(self._now_ms()):
                    raise
        self._require_current(held)
        if token := held.agents.unexpired(self._now_ms()):
            return token
        raise Refusal("unavailable", "the new token had expired when it came")

    async def _renew(self, held: Credentials) -> None:
        if held.agents.refresh:
            grant = {"grant_type": "refresh_token", "refresh_token": held.agents.refresh}
            if await self._ask_agents(held, grant):
                return
            held.agents.refresh = None
        grant = {
            "grant_type": TOKEN_EXCHANGE,
            "subject_token": await self._subject_token(held),
            "subject_token_type": ACCESS_TOKEN_TYPE,
        }
        if not await self._ask_agents(held, grant):
            held.keycloak.access = None
            raise Refusal("unavailable", "m1-agents refused the Keycloak token")

    async def _subject_token(self, held: Credentials) -> str:
        self._require_current(held)
        if token := held.keycloak.fresh(self._now_ms()):
            return token
        if held.keycloak.refresh:
            grant = {"grant_type": "refresh_token", "refresh_token": held.keycloak.refresh}
            if await self._ask_keycloak(held, grant):
                return str(held.keycloak.access)
        held.keycloak = TokenPair()
        self._save()
        raise Refusal("signed-out", "the user has to log in")

    async def _ask_keycloak(self, held: Credentials, grant: dict[str, str]) -> bool:
        url = f"{self._settings.issuer}{OIDC}/token"
        form = grant | {"client_id": self._settings.binding.client_id}
        return await self._ask(held.keycloak, url, Binding(), data=form)

    async def _ask_agents(self, held: Credentials, grant: dict[str, str]) -> bool:
        self._require_current(held)
        binding = self._settings.binding
        body = {"json" if binding.exchange_body == "json" else "data": binding.to_wire(grant)}
        return await self._ask(held.agents, self._settings.server_url + EXCHANGE, binding, **body)

    async def _ask(self, pair: TokenPair, url: str, binding: Binding, **body: Any) -> bool:
        """False if the grant is dead. Any other failure raises Refusal and changes nothing."""
        asked_at_ms = self._now_ms()
        response = await self._http.open("POST", url, **body)
        content = await self._http.read(response)
        if response.status_code in (400, 401):
            return False
        if response.status_code != 200:
            raise Refusal("unavailable", f"the token endpoint said {response.status_code}")
        reply = read(TokenReply, content, binding)
        pair.take(reply, asked_at_ms)
        self._recent.extend(filter(None, (reply.access_token, reply.refresh_token)))
        self._save()
        return True

    def _require_current(self, held: Credentials) -> None:
        if held is not self._held:
            raise Refusal("signed-out", "the user signed out meanwhile")

    def _replace(self, held: Credentials) -> None:
        self._held, self._renewal = held, Shared(self._tasks)
        self._save()

    def _save(self) -> None:
        for name, token in self._held.to_store().items():
            if token:
                self._storage[name] = token
            else:
                self._storage.pop(name, None)
