"""The points at which a client can be kept waiting with one action, the subject."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from wiregate.areas.m1.client.account_scene import RETRY_MS
from wiregate.areas.m1.client.actions import Action
from wiregate.areas.m1.client.agents import DEAD_GRANT, UNAUTHORIZED, Route
from wiregate.areas.m1.client.deviations import forged
from wiregate.areas.m1.client.failures import TOKEN_ROUTES
from wiregate.areas.m1.client.keys import DAY_SECONDS
from wiregate.areas.m1.client.redaction import framed, own_secrets
from wiregate.areas.m1.client.routes import get_to_work, make_necessary
from wiregate.areas.m1.client.scene import IdleScene
from wiregate.live.answers import OUTAGES
from wiregate.live.holds import Hold
from wiregate.live.peer import Handler

LIFE_MS = 25_000  # Less than most deadlines, so that a request can be held past the expiry.


class HeldScene(IdleScene):
    subject: Action

    async def setup(self) -> None:
        await super().setup()
        self._fetches = 0  # When the subject was sent.
        self.others: list[Action] = []
        self.neighbours: list[Action] = []  # Those others that have to run.
        self.excused = False  # What has not started may now be rejected or dropped.
        self.owed = True  # What has started has to be reported.
        self.left = ""  # How the client left the subject's stream, if it did.

    async def begin(self, route: Route | None = None, **settings: object) -> None:
        persistent = self.has("persistent-buffer")
        await get_to_work(self, route, DAY_SECONDS, persistent_buffer=persistent, **settings)

    def send_subject(self, approved: bool) -> None:
        self.subject, self.approved = self.propose(self.action(LIFE_MS)), approved
        self._fetches = len(self.agents.fetches)
        if approved:
            self.approve(self.subject)

    def stop_subject(self, rule: str) -> None:
        """Unless it has started, or may be starting with keys that have come meanwhile."""
        self.attend()
        self.excused, keyless = True, len(self.agents.fetches) == self._fetches
        if self.subject.id not in self.runs and (keyless or not self.approved):
            self.forbid(self.subject, rule)


@asynccontextmanager
async def at_request(
    route: Route, m1: HeldScene, approved: bool = True, failure: Handler | None = None
) -> AsyncIterator[None]:
    """In the end the request gets the healthy answer, or `failure`."""
    await m1.begin(route)
    held = m1.agents.hold(route)
    await make_necessary(m1, route)
    if route in TOKEN_ROUTES:
        m1.signer.rotate()  # So that the subject waits for the token too.
    m1.send_subject(approved)
    # A client may want its keys only once there is an approval.
    await m1.perhaps(lambda: held, RETRY_MS if approved or route is Route.STREAM else 0)
    m1.agents.once.clear()
    yield
    await m1.stored()  # What is stored only while a request is in flight.
    for request in held:
        m1.excused |= request.wire.closed
        if not request.wire.closed:
            (failure or partial(m1.agents.answer, route))(request)


@asynccontextmanager
async def at_decision(m1: HeldScene, configured: bool = False) -> AsyncIterator[None]:
    """Configured keys outlast a login, so with them nothing stops for mere want of keys."""
    await m1.begin(None, **{"hmac_keys": m1.signer.bootstrap()["keys"]} if configured else {})
    m1.send_subject(approved=False)
    await m1.settle()
    yield


@asynccontextmanager
async def at_queue(m1: HeldScene) -> AsyncIterator[None]:
    """Only a client that runs one command at a time waits here."""
    await m1.begin()
    m1.endings[(first := m1.offer()).id] = None
    await m1.expect_started(first)
    m1.send_subject(approved=True)
    await m1.perhaps(lambda: m1.subject.id in m1.runs, m1.clock.slack_ms)
    yield
    m1.endings.clear()
    m1.attend()


@asynccontextmanager
async def at_command(m1: HeldScene) -> AsyncIterator[None]:
    await m1.begin()
    m1.send_subject(approved=True)
    m1.endings[m1.subject.id] = None
    await m1.expect_started(m1.subject)
    printed = own_secrets(m1)
    yield
    m1.attend()
    holds_the_latest = all(other.id in m1.runs for other in m1.others)
    if holds_the_latest and not (m1.left or m1.agents.revoked & {*m1.agents.tokens_in_use}):
        printed += own_secrets(m1)
    m1.endings[m1.subject.id] = framed(printed)
    m1.attend()


@asynccontextmanager
async def at_backoff(m1: HeldScene) -> AsyncIterator[None]:
    await m1.begin()
    m1.agents.broken[Route.CALLBACK] = OUTAGES["5xx"]
    m1.send_subject(approved=True)
    await m1.soon(lambda: m1.agents.faults_met, "a callback", rule="callback.outcome")
    await m1.settle()
    yield
    m1.agents.broken.clear()


@asynccontextmanager
async def at_verdicts(m1: HeldScene) -> AsyncIterator[None]:
    """Others were denied, late or forged, the subject is denied early, and no replay says so."""
    await m1.begin()
    m1.subject, m1.approved, m1.excused = m1.action(), False, True
    m1.others = [m1.propose(), m1.offer(m1.action(-1000)), m1.offer(forged(m1))]
    m1.deny(m1.others[0])
    m1.deny(m1.subject)
    await m1.barrier(RETRY_MS)
    m1.feed.forget()
    yield
    m1.offer_at_once([m1.subject, m1.others[0]])


HOLDS: dict[str, Hold] = {
    "key-fetch": partial(at_request, Route.BOOTSTRAP),
    "key-fetch-before-approval": partial(at_request, Route.BOOTSTRAP, approved=False),
    "refresh": partial(at_request, Route.EXCHANGE),
    "refused-refresh": partial(at_request, Route.EXCHANGE, failure=DEAD_GRANT),
    "keycloak": partial(at_request, Route.KEYCLOAK),
    "refused-keycloak": partial(at_request, Route.KEYCLOAK, failure=DEAD_GRANT),
    "re-exchange": partial(at_request, Route.REEXCHANGE),
    "redial": partial(at_request, Route.STREAM, approved=False),
    "decision": at_decision,
    "decision-with-configured-keys": partial(at_decision, configured=True),
    "queue": at_queue,
    "command": at_command,
    "callback": partial(at_request, Route.CALLBACK),
    "unauthorized-callback": partial(at_request, Route.CALLBACK, failure=UNAUTHORIZED),
    "failing-callback": partial(at_request, Route.CALLBACK, failure=OUTAGES["5xx"]),
    "backoff": at_backoff,
    "verdicts": at_verdicts,
}
