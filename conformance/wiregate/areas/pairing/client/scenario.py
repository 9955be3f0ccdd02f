"""A client's life, through the `pairing-client` table."""

from collections.abc import Awaitable, Callable, Iterable
from functools import partial

from wiregate.areas.pairing.client import mishaps
from wiregate.areas.pairing.client.relays import Request
from wiregate.areas.pairing.client.scene import LINK, Answer, ClientScene
from wiregate.live.faults import Fault
from wiregate.live.scenarios import Driver, Outcome, scenario


class ClientDriver:
    """The relay holds the client's latest request. Most events are answers to it."""

    def __init__(self, client: ClientScene, away: str, workspace: str) -> None:
        self._client, self._away = client, away
        self._held: Request
        relays, redirect = client.relays, mishaps.redirecting(away)
        self._verbs: dict[str, Callable[[], Awaitable[object]]] = {
            "connect": self._connect,
            "connect_by_link": partial(self._connect, LINK),
            "connect_to_a_fast_relay": partial(self._connect, None, interval=2),
            "connect_without_interval": partial(self._connect, None, interval=None),
            "connect_to_an_impostor": self._meet_an_impostor,
            "connect_to_outwait": self._outwait,
            "connect_to_a_foreign_url": self._foreign_url,
            "connect_to_a_redirect": partial(self._fail_to_start, start=redirect),
            "open_loaded_links": self._open_loaded_links,
            "pending": partial(self._poll, partial(relays.refuse, error="authorization_pending")),
            "slow_down": partial(self._poll, partial(relays.refuse, error="slow_down")),
            "claim_5xx": partial(self._poll, mishaps.OUTAGES["503"]),
            "claim_redirected": partial(self._poll, redirect),
            "deny": partial(self._end, "access_denied", "denied"),
            "expire": partial(self._end, "expired_token", "expired"),
            "lose_reply": lambda: mishaps.expect_pair_again(client, self._held, Fault.RESET),
            "grant_nothing": self._grant_nothing,
            "grant": self._grant,
            "accept": self._accept,
            "accept_then_redirect": partial(self._accept_and, redirect),
            "reject_401": partial(self._reject, 401),
            "reject_403": partial(self._reject, 403),
            "session_5xx": partial(self._keep_answering, mishaps.OUTAGES["503"]),
            "session_overload": partial(self._keep_answering, mishaps.OUTAGES["429"]),
            "session_drop": partial(self._keep_answering, mishaps.OUTAGES["drop"]),
            "session_portal": partial(self._keep_answering, mishaps.NOT_SESSIONS["portal"]),
            "session_redirected": partial(self._keep_answering, redirect),
            "revoke": lambda: mishaps.revoke(client, self._socket),
            "restart": self._restart,
            "restart_in_a_workspace": partial(self._restart, None, workspace=workspace),
            "move": self._move,
        }

    async def step(self, event: str, _allowed: list[Outcome]) -> Iterable[str]:
        first, _, second = event.partition("_and_")
        self._observed: set[str] = set()
        await self._verbs[first]()
        if second:  # It answers the request that the first one brought.
            self._client.check(self._observed, f"after {first}, it sent no request")
            self._observed.clear()
            await self._verbs[second]()
        return self._observed | ({"kept"} if await self._client.holds_bearer() else set())

    def _hold(self, request: Request | None) -> None:
        if request:
            self._held = request
            self._observed.add(request.route)

    async def _connect(self, link: str | None = None, **changes: object) -> None:
        await self._client.start(link, **changes)
        self._hold(await self._client.claim())

    async def _outwait(self) -> None:
        await self._client.start(expires_in=10)
        await mishaps.expect_to_give_up(self._client, self._client.clock.now_ms() + 10_000)

    async def _meet_an_impostor(self) -> None:
        client, origin = self._client, self._client.origin
        await client.launch_unpaired(await client.relay("impostor", "untrusted"))
        client.begin("connect")
        await client.expect_failure()
        await client.launch_unpaired(origin)

    async def _foreign_url(self) -> None:
        client = self._client
        for make in mishaps.FOREIGN_URLS.values():
            url = make(client.origin, self._elsewhere())
            await mishaps.expect_foreign_url_unused(client, verification_uri_complete=url)

    async def _fail_to_start(self, start: Answer) -> None:
        self._client.begin("connect")
        await self._client.expect_failure(start=start)

    async def _open_loaded_links(self) -> None:
        for link in mishaps.LOADED_LINKS.values():
            self._client.begin("connect", link=link)
            await self._client.expect_failure("link")

    async def _poll(self, answer: Answer) -> None:
        answer(self._held)
        self._hold(await self._client.next())
        if self._observed:
            await mishaps.expect_code_shown(self._client)

    async def _end(self, error: str, reason: str) -> None:
        self._client.relays.refuse(self._held, error)
        await self._client.expect_failure(reason, "pair-again")

    async def _grant_nothing(self) -> None:
        self._held.exchange.respond(200, self._client.wire.to_wire({"access_token": ""}))
        await self._client.expect_failure(claim=mishaps.spent(self._client))

    async def _grant(self) -> None:
        self._client.relays.grant(self._held)
        self._hold(await self._client.next())

    async def _accept(self) -> None:
        self._socket = await self._client.go_online(self._held)
        await self._socket.barrier()
        self._observed.add("control")

    async def _accept_and(self, control: Answer) -> None:
        self._client.relays.accept(self._held)
        await self._client.finish(session=self._client.relays.accept, control=control)

    async def _reject(self, status: int) -> None:
        self._client.relays.reject(self._held, status)
        await self._client.finish()

    async def _keep_answering(self, answer: Answer) -> None:
        answer(self._held)
        await self._client.finish(session=answer)

    async def _restart(self, origin: str | None = None, **settings: str) -> None:
        client = self._client
        await client.launch(origin, **settings)
        request = await client.next()
        if request and request.route == "claim":  # It may take up a pairing that it had begun.
            mishaps.spent(client)(request)
            await client.finish()
        else:
            self._hold(request)

    async def _move(self) -> None:
        await self._restart(self._elsewhere())

    def _elsewhere(self) -> str:
        return self._away if self._client.origin == self._client.home else self._client.home


@scenario("pairing-client", examples=10)
async def one_client(client: ClientScene) -> Driver:
    """Pairings, the relay's answers good and bad, restarts and changes of relay, in any order."""
    away, workspace = await client.relay("other relay"), await mishaps.hostile_workspace(client)
    await client.launch_unpaired()
    return ClientDriver(client, away, workspace).step
