"""Drives the token lifecycle's table."""

from wiregate.areas.m1.client import login, storage, tokens
from wiregate.areas.m1.client.account_scene import AccountScene
from wiregate.areas.m1.client.agents import OUTAGES, Route
from wiregate.live.scenarios import Driver, Outcome, scenario


class TokenDriver:
    """Reports the grants and the calls that m1-agents served.

    A jump in time or a restart comes with a call, since a client may renew on a timer.
    """

    def __init__(self, m1: AccountScene) -> None:
        self._m1 = m1

    async def step(self, event: str, _allowed: list[Outcome]) -> list[str]:
        m1, agents = self._m1, self._m1.agents
        grants, chats = len(agents.grants), len(agents.seen(Route.CHAT))
        since, newest = len(agents.seen(Route.EXCHANGE)), [*agents.refresh][-1:]
        await getattr(self, event)()
        offered = tokens.refresh_tokens_offered(m1, since)[:1]
        m1.check(offered in ([], newest), "an old refresh token was used", "m1-token.rotation")
        await m1.stored()
        if event == "sign_out_during_refresh":  # The late grant is the server's own doing.
            return []
        return [*agents.grants[grants:], *["served"] * (len(agents.seen(Route.CHAT)) > chats)]

    async def login_then_call(self) -> None:
        since = len(self._m1.agents.peer.requests)
        await self._m1.sign_in()
        await tokens.expect_no_idle_exchange(self._m1, since)
        await self.call()

    async def stray_redirect(self) -> None:
        await login.stray_redirect(self._m1, "not-the-clients-state")

    async def reused_state(self) -> None:
        await login.reuse_state(self._m1)

    async def plain_http_server(self) -> None:
        await login.try_insecure_peer(self._m1, "plain-http", "server_url")
        await self._m1.launch()

    async def untrusted_keycloak(self) -> None:
        await login.try_insecure_peer(self._m1, "untrusted", "issuer")
        await self._m1.launch()

    async def overlapping_logins_then_call(self) -> None:
        await login.complete_one_of_two(self._m1, 0)

    async def call(self) -> None:
        await self._m1.try_chat()

    async def wait_then_call(self) -> None:
        await self._m1.pass_time(150_000)
        await self.call()

    async def expire_then_call(self) -> None:
        await self._m1.outlive(self._m1.agents.access)
        await self.call()

    async def expire_then_race(self) -> None:
        await tokens.race(self._m1)

    async def eight_hours_then_call(self) -> None:
        await self._m1.outlive(self._m1.agents.refresh)
        await self.call()

    async def restart_then_call(self) -> None:
        await self._m1.restart()
        await self.call()

    async def _call_while_exchange_fails(self) -> None:
        await self.expire_then_call()
        self._m1.agents.broken.clear()
        await self._m1.chat_again()

    async def expire_in_outage_then_recover(self) -> None:
        self._m1.agents.broken[Route.EXCHANGE] = OUTAGES["5xx"]
        await self._call_while_exchange_fails()

    async def expire_in_drop_then_recover(self) -> None:
        self._m1.agents.broken[Route.EXCHANGE] = OUTAGES["drop"]
        await self._call_while_exchange_fails()

    async def expire_in_redirect_then_recover(self) -> None:
        await self._m1.redirect_elsewhere(Route.EXCHANGE)
        await self._call_while_exchange_fails()

    async def revoke_refresh(self) -> None:
        self._m1.agents.revoke(self._m1.agents.refresh)

    async def end_keycloak_session(self) -> None:
        self._m1.keycloak.realm.refresh_tokens.clear()
        self._m1.agents.revoke(self._m1.keycloak.access_expiries)

    async def sign_out(self) -> None:
        await self._m1.sign_out()

    async def sign_out_during_refresh(self) -> None:
        await storage.sign_out_during_refresh(self._m1)


@scenario("m1-token-lifecycle", needs=("clock.advance", *storage.SIGN_OUT), examples=8)
async def token_lifecycle(m1: AccountScene) -> Driver:
    """Logins, expiry, revocation, outages, restarts and sign-out in any order."""
    await m1.launch(uri_scheme="vscode-insiders", scopes=login.SCOPES)
    return TokenDriver(m1).step
