"""Drives the token lifecycle's table."""

from contextlib import suppress

from wiregate.areas.m1.client import login, storage, tokens
from wiregate.areas.m1.client.account_scene import AccountScene
from wiregate.areas.m1.client.agents import Route
from wiregate.engine.errors import NotCovered
from wiregate.live.answers import OUTAGES
from wiregate.live.observing import Actions, Observer, observed
from wiregate.live.peer import Handler

NEEDS = ("clock.advance", *storage.SIGN_OUT)


@observed("m1-token-lifecycle", "token-lifecycle", needs=NEEDS, examples=2)
class TokenObserver(Observer[AccountScene]):
    """Logins, expiry, revocation, outages, restarts and sign-out in any order."""

    async def setup(self) -> None:
        await self.scene.launch(uri_scheme="vscode-insiders", scopes=login.SCOPES)

    def actions(self) -> Actions:
        m1, agents = self.scene, self.scene.agents
        return {
            "call": m1.try_chat,
            "login": lambda: tokens.sign_in_lazily(m1),
            "reused_state": lambda: login.reuse_state(m1),
            "plain_http_server": lambda: self._try_insecure_peer("plain-http", "server_url"),
            "untrusted_keycloak": lambda: self._try_insecure_peer("untrusted", "issuer"),
            "overlapping_logins": lambda: login.overlapping_logins(m1, 0),
            "wait": lambda: m1.pass_time(150_000),
            "expire": lambda: m1.outlive(agents.access),
            "expire_then_race": lambda: tokens.race(m1),
            "eight_hours": lambda: m1.sleep_through(agents.refresh),
            "restart": m1.restart,
            "expire_in_outage_then_recover": lambda: self._recover_from(OUTAGES["5xx"]),
            "expire_in_drop_then_recover": lambda: self._recover_from(OUTAGES["drop"]),
            "revoke_refresh": lambda: agents.revoke(agents.refresh),
            "sign_out": m1.sign_out,
            "sign_out_during_refresh": lambda: storage.sign_out_beats_a_late_refresh(
                m1, signed_in=True
            ),
        }

    async def act(self, event: str) -> None:
        m1, agents = self.scene, self.scene.agents
        grants, chats = len(agents.grants), len(agents.seen(Route.CHAT))
        since, newest = len(agents.seen(Route.EXCHANGE)), [*agents.refresh][-1:]
        await super().act(event.removesuffix("_then_call"))
        if event.endswith("_then_call"):  # Part of the event, since a client may renew on a timer.
            await m1.try_chat()
        offered = tokens.refresh_tokens_offered(m1, since)[:1]
        m1.check(offered in ([], newest), "an old refresh token was used", "m1-token.rotation")
        await m1.stored()
        if event != "sign_out_during_refresh":  # The late grant is the server's own doing.
            self.noted.update(agents.grants[grants:])
        if len(agents.seen(Route.CHAT)) > chats:
            self.noted.add("served")

    async def stray_redirect(self) -> None:
        with suppress(NotCovered):  # It may begin no login while a user is signed in.
            await login.stray_redirect(self.scene, "unknown")

    async def _try_insecure_peer(self, kind: str, setting: str) -> None:
        await login.try_insecure_peer(self.scene, kind, setting)
        await self.scene.launch()

    async def _recover_from(self, failure: Handler) -> None:
        await self.scene.fail_a_chat(Route.EXCHANGE, failure, "m1-token.refresh")
        await self.scene.chat_again()

    async def expire_in_redirect_then_recover(self) -> None:
        await self._recover_from(await self.scene.redirecting())

    async def end_keycloak_session(self) -> None:
        self.scene.keycloak.realm.refresh_tokens.clear()
        self.scene.agents.revoke(self.scene.keycloak.access_expiries)
