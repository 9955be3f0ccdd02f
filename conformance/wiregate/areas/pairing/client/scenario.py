"""A client's life, through the `pairing-client` table."""

from collections.abc import Iterable
from functools import partial

from wiregate.areas.pairing.client import failures
from wiregate.areas.pairing.client.relays import PENDING, SLOW_DOWN
from wiregate.areas.pairing.client.scene import LINK, PairingClientScene
from wiregate.areas.pairing.routes import route_of
from wiregate.live.answers import redirecting
from wiregate.live.exchange import Exchange
from wiregate.live.faults import Fault
from wiregate.live.observing import Actions, Observer, observed
from wiregate.live.peer import Handler


@observed("pairing-client", "one-client", examples=3)
class PairingClientObserver(Observer[PairingClientScene]):
    """Pairings, the relay's answers good and bad, restarts and changes of relay, in any order."""

    _held: Exchange  # The client's latest. Most events are answers to it.

    async def setup(self) -> None:
        self._away = await self.scene.relay("other relay")
        self._workspace = await failures.hostile_workspace(self.scene)
        self._redirect = await redirecting(self.scene, "pairing.no-redirects", 307)
        await self.scene.launch_unpaired()

    def actions(self) -> Actions:
        client, relays, outages = self.scene, self.scene.relays, failures.OUTAGES

        refusing, redirect = relays.refusing, self._redirect

        return {
            "connect_by_link": partial(self.connect, LINK),
            "connect_to_a_fast_relay": partial(self.connect, None, interval=2),
            "connect_without_interval": partial(self.connect, None, interval=None),
            "connect_to_a_redirect": partial(failures.expect_pairing_to_fail, client, redirect),
            "pending": partial(self._poll, refusing(PENDING)),
            "slow_down": partial(self._poll, refusing(SLOW_DOWN)),
            "claim_5xx": partial(self._poll, outages["503"]),
            "claim_redirected": partial(self._poll, redirect),
            "deny": partial(self._end, "access_denied", "denied"),
            "expire": partial(self._end, "expired_token", "expired"),
            "lose_reply": lambda: failures.expect_pair_again(client, self._held, Fault.RESET),
            "accept_then_redirect": partial(self._accept_then, redirect),
            "reject_401": partial(self._keep_answering, relays.reject),
            "reject_403": partial(self._keep_answering, partial(relays.reject, status=403)),
            "session_5xx": partial(self._keep_answering, outages["503"]),
            "session_overload": partial(self._keep_answering, outages["429"]),
            "session_drop": partial(self._keep_answering, outages["drop"]),
            "session_portal": partial(self._keep_answering, failures.NOT_SESSIONS["portal"]),
            "session_redirected": partial(self._keep_answering, redirect),
            "revoke": lambda: failures.revoke(client, self._socket),
            "restart_in_a_workspace": partial(self.restart, None, workspace=self._workspace),
            "move": lambda: self.restart(self._elsewhere()),
        }

    async def act(self, event: str) -> None:
        first, _, second = event.partition("_and_")
        await super().act(first)
        if second:  # It answers the request that the first one brought.
            self.scene.check(self.noted, f"after {first}, it sent no request")
            self.noted.clear()
            await super().act(second)

    async def look(self) -> Iterable[str]:
        return ("kept",) if await self.scene.holds_bearer() else ()

    def _hold(self, request: Exchange | None) -> None:
        if request:
            self._held = request
            self.noted.add(route_of(request))

    async def connect(self, link: str | None = None, **changes: object) -> None:
        await self.scene.start(link, **changes)
        self._hold(await self.scene.claim())

    async def connect_to_outwait(self) -> None:
        await self.scene.start(expires_in=10)
        await failures.expect_to_give_up(self.scene, self.scene.clock.now_ms() + 10_000)

    async def connect_to_an_impostor(self) -> None:
        origin = self.scene.origin
        await failures.meet_an_impostor(self.scene, "untrusted")
        await self.scene.launch_unpaired(origin)

    async def connect_to_a_foreign_url(self) -> None:
        url = self.scene.pick(tuple(failures.FOREIGN_URLS.values()))
        complete = url(self.scene.origin, self._elsewhere())
        await failures.expect_foreign_url_unused(self.scene, verification_uri_complete=complete)

    async def open_loaded_links(self) -> None:
        for link in failures.LOADED_LINKS.values():
            self.scene.begin("connect", link=link)
            await self.scene.expect_failure("link")

    async def _poll(self, answer: Handler) -> None:
        answer(self._held)
        self._hold(await self.scene.next())
        if self.noted:
            await failures.expect_code_shown(self.scene)

    async def _end(self, error: str, reason: str) -> None:
        self.scene.relays.refusing(error)(self._held)
        await self.scene.expect_failure(reason, "pair-again")

    async def grant_nothing(self) -> None:
        self._held.respond(200, {"access_token": ""})
        await self.scene.expect_failure(claim=self.scene.relays.spent)

    async def grant(self) -> None:
        self.scene.relays.grant(self._held)
        self._hold(await self.scene.next())

    async def accept(self) -> None:
        self._socket = await self.scene.go_online(self._held)
        await self._socket.barrier()
        self.noted.add("control")

    async def _accept_then(self, control: Handler) -> None:
        self.scene.relays.accept(self._held)
        await self.scene.finish(session=self.scene.relays.accept, control=control)

    async def _keep_answering(self, answer: Handler) -> None:
        answer(self._held)
        await self.scene.finish(session=answer)

    async def restart(self, origin: str | None = None, **settings: str) -> None:
        await self.scene.launch(origin, **settings)
        request = await self.scene.next()
        if request and route_of(request) == "claim":  # It may take up a pairing that it had begun.
            self.scene.relays.spent(request)
            await self.scene.finish()
        else:
            self._hold(request)

    def _elsewhere(self) -> str:
        return self._away if self.scene.origin == self.scene.home else self.scene.home
