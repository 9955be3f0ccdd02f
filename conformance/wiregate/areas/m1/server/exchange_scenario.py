"""Drives the server's exchange table."""

from wiregate.areas.m1.server import exchange, forgeries
from wiregate.areas.m1.server.scene import ServerScene
from wiregate.areas.m1.server.session_scene import aim_at_a_real_action
from wiregate.live.scenarios import Driver, Outcome, scenario
from wiregate_ref.m1.messages import TokenReply

BAD_SUBJECTS: dict[str, dict[str, forgeries.Forgery]] = {
    "bad_signatures": forgeries.SIGNATURES,
    "bad_issuers": forgeries.ISSUERS,
    "bad_clients": forgeries.CLIENTS,
    "bad_expiries": forgeries.EXPIRIES,
    "bad_tenants": forgeries.TENANTS,
    "encryption_key": {"encryption-key": exchange.signed_by_encryption_key},
}
WAITS_MS = {"seven_minutes": 420_000, "nine_hours": 32_400_000}


class ExchangeDriver:
    def __init__(self, m1: ServerScene) -> None:
        self._m1 = m1
        self._tokens: TokenReply

    async def step(self, event: str, _allowed: list[Outcome]) -> list[str]:
        m1 = self._m1
        if event in WAITS_MS:
            await m1.clock.advance(WAITS_MS[event])
            return []
        for name, forge in BAD_SUBJECTS.get(event, {}).items():
            m1.refused(await m1.exchange(forge(m1)), f"a bad token ({name})", "invalid_request")
        accepted = event not in BAD_SUBJECTS and await getattr(self, event)()
        return ["accepted" if accepted else "refused"]

    async def exchange(self) -> bool:
        self._tokens = await exchange.check_grant(self._m1)
        exchange.check_stated_lifetimes(self._m1, self._tokens)
        return True

    async def rotate_realm_key(self) -> bool:
        await exchange.rotate_realm_key(self._m1)
        return True

    async def use(self) -> bool:
        status = await self._m1.status("bootstrap", self._tokens.access_token)
        self._m1.check(status in (200, 401, 403), f"bootstrap gave {status}")
        if status == 200:
            await self._m1.keys(self._tokens.access_token)
        return status == 200

    async def refresh(self) -> bool:
        old = self._tokens.refresh_token
        response = await self._m1.refresh(old)
        if response.status_code != 200:
            self._m1.refused(response, "a refresh token", "invalid_grant")
            return False
        if (again := await self._m1.refresh(old)).status_code == 200:
            response = again
        else:
            self._m1.warn("exchange.refresh-grace", "a refresh token worked only once")
            response = await self._m1.exchange(self._m1.keycloak_token())
        new = self._m1.granted(response, "a good refresh token")
        self._tokens = new.model_copy(update={"refresh_token": new.refresh_token or old})
        return True

    async def swap_tokens(self) -> None:
        await exchange.swap_tokens(self._m1, self._tokens)

    async def raw_keycloak_token(self) -> None:
        await self._m1.expect_locked_out(self._m1.keycloak_token(), "a Keycloak token")

    async def altered_tokens(self) -> None:
        m1 = self._m1
        for name, forge in forgeries.INTERNAL.items():
            what = f"an altered token ({name})"
            await m1.expect_locked_out(forge(self._tokens.access_token), what, ("bootstrap",))
            response = await m1.refresh(forge(str(self._tokens.refresh_token)))
            m1.refused(response, what, "invalid_grant", "exchange.refresh")


@scenario("m1-server-exchange", examples=4)
async def exchange_and_refresh(m1: ServerScene) -> Driver:
    """Good and bad grants, realm rotation and the passing of hours in any order."""
    await m1.login("tenant-a")
    await aim_at_a_real_action(m1)
    return ExchangeDriver(m1).step
