"""Drives the server's exchange table."""

from functools import partial
from random import Random

from wiregate.areas.m1.server import exchange, forgeries, realm, tokens
from wiregate.areas.m1.server.rules import REFRESH
from wiregate.areas.m1.server.session_scene import GuardScene
from wiregate.live.clock import HOUR_MS, MINUTE_MS
from wiregate.live.observing import Actions, Observer, observed
from wiregate_ref.m1.messages import TokenReply

BAD_SUBJECTS: dict[str, dict[str, forgeries.Forgery]] = {
    "bad_signatures": forgeries.SIGNATURES,
    "bad_issuers": forgeries.ISSUERS,
    "bad_clients": forgeries.CLIENTS,
    "bad_expiries": forgeries.EXPIRIES,
    "bad_tenants": forgeries.TENANTS,
    "encryption_key": {"encryption-key": forgeries.by_the_encryption_key},
}
WAITS_MS = {"seven_minutes": 7 * MINUTE_MS, "nine_hours": 9 * HOUR_MS}


class TokenScene(GuardScene):
    routes = ("bootstrap",)  # It needs no session, and written cases cross tokens with the rest.

    async def settle(self) -> None:
        """Each step ends with its reply, so there is nothing to wait for."""


@observed("m1-server-exchange", "exchange-and-refresh", examples=4)
class ExchangeObserver(Observer[TokenScene]):
    """Good and bad grants, realm rotation and the passing of hours in any order."""

    _tokens: TokenReply
    _history = ""  # It seeds each choice of a forgery, so that a schedule replays alike.

    async def setup(self) -> None:
        await self.scene.login(self.scene.home)

    def actions(self) -> Actions:
        m1 = self.scene
        return {
            **{name: partial(m1.clock.advance, ms) for name, ms in WAITS_MS.items()},
            **{name: partial(self._offer, kinds) for name, kinds in BAD_SUBJECTS.items()},
            "rotate_realm_key": lambda: self.shows("accepted", realm.rotate_realm_key(m1)),
            "swap_tokens": lambda: self.shows("refused", tokens.swap_tokens(m1, self._tokens)),
        }

    async def act(self, event: str) -> None:
        self._history += event
        await super().act(event)

    def _note(self, status: int) -> None:
        refused = 400 <= status < 500
        self.noted.add("accepted" if status == 200 else "refused" if refused else str(status))

    async def _offer(self, kinds: dict[str, forgeries.Forgery]) -> None:
        name = Random(self._history).choice(list(kinds))
        response = await self.scene.exchange(kinds[name](self.scene))
        self.scene.refused(response, f"a bad token ({name})", "invalid_request")
        self._note(response.status_code)

    async def exchange(self) -> None:
        self._tokens = await exchange.check_grant(self.scene)
        self.noted.add("accepted")

    async def use(self) -> None:
        self._note(await self.scene.status("bootstrap", self._tokens.access_token))

    async def refresh(self) -> None:
        old = self._tokens.refresh_token
        self._note((response := await self.scene.refresh(old)).status_code)
        if response.status_code == 200:
            new = self.scene.granted(response, "a refresh token")
            self._tokens = new.model_copy(update={"refresh_token": new.refresh_token or old})

    async def raw_keycloak_token(self) -> None:
        await self.scene.expect_locked_out(self.scene.keycloak_token(), "a Keycloak token")
        self.noted.add("refused")

    async def altered_tokens(self) -> None:
        m1, (name, forge) = self.scene, Random(self._history).choice([*forgeries.INTERNAL.items()])
        self._note(await m1.status("bootstrap", forge(self._tokens.access_token)))
        response = await m1.refresh(forge(str(self._tokens.refresh_token)))
        m1.refused(response, f"an altered token ({name})", "invalid_grant", REFRESH)
