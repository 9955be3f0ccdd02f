"""The device: it pairs once, keeps its bearer, and stays connected."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, MutableMapping
from contextlib import suppress
from dataclasses import dataclass, field

from websockets.asyncio.client import ClientConnection
from websockets.exceptions import ConnectionClosed

from wiregate_ref import pkce
from wiregate_ref.clock import Clock, sleep
from wiregate_ref.pairing.binding import Binding
from wiregate_ref.pairing.caller import Outage, RelayCaller
from wiregate_ref.pairing.messages import Granted, Session, Started, parse
from wiregate_ref.pairing.origins import check_link, is_on_origin, relay_origin
from wiregate_ref.pairing.polling import Polling
from wiregate_ref.refusal import Refusal

Opened = tuple[ClientConnection, Session]

RECONNECT_WAITS_MS = (2_000, 4_000, 8_000, 16_000, 60_000)


async def _ignore_requests(socket: ClientConnection, _session: Session) -> None:
    async for _ in socket:
        pass


@dataclass
class Editor:
    """What the client is lent by the program around it."""

    settings: Mapping[str, str]  # The relay's URL, by level.
    secrets: MutableMapping[str, str]
    plain: MutableMapping[str, str]  # Storage that is synced, backed up and readable by others.
    device_name: str
    show_approval: Callable[[str, str], object]  # Takes the URL to open and the user code.
    clock: Clock
    binding: Binding = field(default_factory=Binding)
    ca_pem: str | None = None


class PairingClient:
    """`serve` runs for as long as a verified control socket is open."""

    def __init__(
        self,
        editor: Editor,
        serve: Callable[[ClientConnection, Session], Awaitable[None]] = _ignore_requests,
    ) -> None:
        self._editor, self.serve = editor, serve
        self._clock, self._routes = editor.clock, editor.binding.routes
        self._presence: asyncio.Task[None] | None = None

    def relay(self) -> RelayCaller:
        editor = self._editor
        return RelayCaller(
            relay_origin(editor.settings), editor.clock, editor.binding, editor.ca_pem
        )

    async def activate(self) -> None:
        """At startup. Raises Refusal unless it ends connected."""
        await self._go_online(self.relay())

    async def follow_link(self, link: str) -> None:
        check_link(link)
        await self.connect()

    async def connect(self) -> None:
        """The user asked to pair. Raises Refusal unless it ends connected."""
        relay = self.relay()
        bearer = await self.pair(relay)
        self._editor.secrets[_bearer_key(relay)] = bearer
        await self._go_online(relay)

    async def close(self) -> None:
        if presence := self._presence:
            presence.cancel()
            await asyncio.wait([presence])

    async def pair(self, relay: RelayCaller) -> str:
        """Start, show the code, and claim until there is a bearer."""
        verifier = pkce.new_verifier()
        started = await self._start(relay, verifier)
        approval_url = started.verification_uri_complete or started.verification_uri
        if not is_on_origin(approval_url, relay.origin):
            raise Refusal("approval-url", "the relay sent the owner to another origin")
        self._editor.show_approval(approval_url, started.user_code)
        claim = {
            "client_id": relay.binding.client_id,
            "grant_type": relay.binding.grant_type,
            "device_code": started.device_code,
            "code_verifier": verifier,
        }
        polling = Polling(started, self._clock.monotonic_ms())
        while True:
            await sleep(self._clock, polling.wait_ms)
            polling.check_alive(self._clock.monotonic_ms())
            try:
                answer = await relay.post(self._routes.claim, claim)
            except Outage:
                polling.unanswered()
                continue
            if "error" in answer.message:
                polling.refused(answer.message["error"])
            elif answer.status // 100 == 2:
                return parse(Granted, answer.message, "pair-again").access_token
            else:
                polling.unanswered()

    async def _start(self, relay: RelayCaller, verifier: str) -> Started:
        start = {
            **relay.binding.start_extra,
            "client_id": relay.binding.client_id,
            "device_name": self._editor.device_name,
            "code_challenge": pkce.challenge_of(verifier),
            "code_challenge_method": "S256",
        }
        answer = await relay.post(self._routes.start, start)
        if answer.status // 100 != 2:
            raise Refusal("unavailable", f"the relay answered the start with {answer.status}")
        return parse(Started, answer.message, "unavailable")

    async def _go_online(self, relay: RelayCaller) -> None:
        await self.close()
        try:
            opened = await self._open_control(relay)
        except Outage:
            self._keep_online(relay, None)
            raise
        self._keep_online(relay, opened)

    def _keep_online(self, relay: RelayCaller, opened: Opened | None) -> None:
        if self._presence:  # Of another attempt, which got there first.
            self._presence.cancel()
        self._presence = asyncio.create_task(self._stay_online(relay, opened))

    async def _open_control(self, relay: RelayCaller) -> Opened:
        bearer = self._editor.secrets.get(_bearer_key(relay))
        if bearer is None:
            raise Refusal("unpaired", "this device is not paired with this relay")
        session = await self._verify(relay, bearer)
        self._editor.plain["owner"] = session.owner
        socket = await relay.socket(self._routes.control, bearer)
        if self._editor.secrets.get(_bearer_key(relay)) != bearer:  # It may be another owner's now.
            await socket.close()
            raise Refusal("unavailable", "a newer pairing has taken over")
        return socket, session

    async def _verify(self, relay: RelayCaller, bearer: str) -> Session:
        answer = await relay.get(self._routes.session, bearer)
        if answer.status in (401, 403):
            # A newer pairing may have replaced it meanwhile.
            if self._editor.secrets.get(_bearer_key(relay)) == bearer:
                del self._editor.secrets[_bearer_key(relay)]
            raise Refusal("unauthorized", "the relay no longer knows this device; pair again")
        if answer.status != 200:
            raise Outage
        try:
            return parse(Session, answer.message, "unavailable")
        except Refusal:  # A captive portal answers 200 to anything.
            raise Outage from None

    async def _stay_online(self, relay: RelayCaller, opened: Opened | None) -> None:
        failures = 0
        while True:
            if opened:
                with suppress(ConnectionClosed):
                    async with opened[0]:
                        await self.serve(*opened)
                failures = 0
            await sleep(self._clock, RECONNECT_WAITS_MS[failures])
            try:
                opened = await self._open_control(relay)
            except Outage:
                opened, failures = None, min(failures + 1, len(RECONNECT_WAITS_MS) - 1)
            except Refusal:
                return


def _bearer_key(relay: RelayCaller) -> str:
    return f"bearer {relay.origin}"
