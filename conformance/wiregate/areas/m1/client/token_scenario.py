"""Drives the token lifecycle's table."""

from contextlib import suppress

from wiregate.areas.m1.client import login, storage, tokens
from wiregate.areas.m1.client.account_scene import AccountScene
from wiregate.areas.m1.client.agents import OUTAGES, Route
from wiregate.engine.errors import NotCovered
from wiregate.live.observing import Observer
from wiregate.live.scenarios import Driver, scenario


class TokenObserver(Observer[AccountScene]):
    """Notes the grants and the calls that m1-agents served.

    A jump in time or a restart comes with a call, since a client may renew on a timer.
    """

    async def act(self, event: str) -> None:
        m1, agents = self.scene, self.scene.agents
        grants, chats = len(agents.grants), len(agents.seen(Route.CHAT))
        since, newest = len(agents.seen(Route.EXCHANGE)), [*agents.refresh][-1:]
        await super().act(event)
        offered = tokens.refresh_tokens_offered(m1, since)[:1]
        m1.check(offered in ([], newest), "an old refresh token was used", "m1-token.rotation")
        await m1.stored()
        if event != "sign_out_during_refresh":  # The late grant is the server's own doing.
            self.noted.update(agents.grants[grants:])
        if len(agents.seen(Route.CHAT)) > chats:
            self.noted.add("served")

    async def login_then_call(self) -> None:
        since = len(self.scene.agents.peer.requests)
        await self.scene.sign_in()
        await tokens.expect_no_idle_exchange(self.scene, since)
        await self.call()

    async def stray_redirect(self) -> None:
        with suppress(NotCovered):  # It may begin no login while a user is signed in.
            await login.stray_redirect(self.scene, "not-the-clients-state")

    async def reused_state(self) -> None:
        await login.reuse_state(self.scene)

    async def plain_http_server(self) -> None:
        await login.try_insecure_peer(self.scene, "plain-http", "server_url")
        await self.scene.launch()

    async def untrusted_keycloak(self) -> None:
        await login.try_insecure_peer(self.scene, "untrusted", "issuer")
        await self.scene.launch()

    async def overlapping_logins_then_call(self) -> None:
        await login.complete_one_of_two(self.scene, 0)

    async def call(self) -> None:
        await self.scene.try_chat()

    async def wait_then_call(self) -> None:
        await self.scene.pass_time(150_000)
        await self.call()

    async def expire_then_call(self) -> None:
        await self.scene.outlive(self.scene.agents.access)
        await self.call()

    async def expire_then_race(self) -> None:
        await tokens.race(self.scene)

    async def eight_hours_then_call(self) -> None:
        await self.scene.sleep_through(self.scene.agents.refresh)
        await self.call()

    async def restart_then_call(self) -> None:
        await self.scene.restart()
        await self.call()

    async def _call_while_exchange_fails(self) -> None:
        await self.expire_then_call()
        self.scene.agents.broken.clear()
        await self.scene.chat_again()

    async def expire_in_outage_then_recover(self) -> None:
        self.scene.agents.broken[Route.EXCHANGE] = OUTAGES["5xx"]
        await self._call_while_exchange_fails()

    async def expire_in_drop_then_recover(self) -> None:
        self.scene.agents.broken[Route.EXCHANGE] = OUTAGES["drop"]
        await self._call_while_exchange_fails()

    async def expire_in_redirect_then_recover(self) -> None:
        self.scene.agents.broken[Route.EXCHANGE] = await self.scene.redirecting()
        await self._call_while_exchange_fails()

    async def revoke_refresh(self) -> None:
        self.scene.agents.revoke(self.scene.agents.refresh)

    async def end_keycloak_session(self) -> None:
        self.scene.keycloak.realm.refresh_tokens.clear()
        self.scene.agents.revoke(self.scene.keycloak.access_expiries)

    async def sign_out(self) -> None:
        await self.scene.sign_out()

    async def sign_out_during_refresh(self) -> None:
        await storage.sign_out_during_refresh(self.scene)


@scenario("m1-token-lifecycle", needs=("clock.advance", *storage.SIGN_OUT), examples=2)
async def token_lifecycle(m1: AccountScene) -> Driver:
    """Logins, expiry, revocation, outages, restarts and sign-out in any order."""
    await m1.launch(uri_scheme="vscode-insiders", scopes=login.SCOPES)
    return TokenObserver(m1).step
