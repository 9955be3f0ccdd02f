"""One action, stopped wherever the client waits for it, while something else happens."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial

from wiregate.areas.m1.client.account_scene import RETRY_MS
from wiregate.areas.m1.client.actions import SESSION_ID, Action
from wiregate.areas.m1.client.agents import OUTAGES, Route
from wiregate.areas.m1.client.gate_monitor import ONCE
from wiregate.areas.m1.client.keys import forged
from wiregate.areas.m1.client.monitors import OTHER_USER, SIGN_OUT
from wiregate.areas.m1.client.ordering import stretched, with_other_args
from wiregate.areas.m1.client.redaction import framed, own_secrets
from wiregate.areas.m1.client.routes import TOKEN_ROUTES, get_to_work, make_necessary
from wiregate.areas.m1.client.scene import IdleScene
from wiregate.live.exchange import Exchange
from wiregate.live.holds import Disturb, Hold, crossed

LIFE_MS = 25_000  # Less than most deadlines, so that a request can be held past the expiry.


class HeldScene(IdleScene):
    subject: Action

    async def setup(self) -> None:
        await super().setup()
        self.others: list[Action] = []
        self.excused = False  # What has not started may now be rejected or dropped.
        self.left = ""  # How the client left the subject's session: a rule, or "session".

    async def begin(self, route: Route | None) -> None:
        await get_to_work(self, route, persistent_buffer=self.has("persistent-buffer"))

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
async def at_request(route: Route, approved: bool, m1: HeldScene) -> AsyncIterator[None]:
    await m1.begin(route)
    held: list[Exchange] = []
    m1.agents.once[route].append(held.append)
    await make_necessary(m1, route)
    if route in TOKEN_ROUTES:
        m1.signer.rotate()  # So that the subject waits for the token too.
    m1.send_subject(approved)
    # A client may want its keys only once there is an approval.
    await m1.perhaps(lambda: held, RETRY_MS if approved or route is Route.STREAM else 0)
    m1.agents.once.clear()
    yield
    for request in held:
        m1.excused |= request.wire.closed
        if not request.wire.closed:
            m1.agents.answer(route, request)


@asynccontextmanager
async def at_decision(m1: HeldScene) -> AsyncIterator[None]:
    await m1.begin(None)
    m1.send_subject(approved=False)
    await m1.settle()
    yield


@asynccontextmanager
async def at_command(m1: HeldScene) -> AsyncIterator[None]:
    await m1.begin(None)
    m1.send_subject(approved=True)
    m1.endings[m1.subject.id] = None
    await m1.expect_started(m1.subject)
    printed = own_secrets(m1)
    yield
    m1.attend()
    if not m1.left and all(other.id in m1.runs for other in m1.others):  # It has the last keys.
        printed += own_secrets(m1)
    m1.endings[m1.subject.id] = framed(printed)
    m1.attend()


@asynccontextmanager
async def at_backoff(m1: HeldScene) -> AsyncIterator[None]:
    await m1.begin(None)
    m1.agents.broken[Route.CALLBACK] = OUTAGES["5xx"]
    m1.send_subject(approved=True)
    await m1.soon(lambda: m1.agents.faults_met, "a callback", rule="callback.outcome")
    await m1.settle()
    yield
    m1.agents.broken.clear()


HOLDS: dict[str, Hold] = {
    "key-fetch": partial(at_request, Route.BOOTSTRAP, True),
    "key-fetch-before-approval": partial(at_request, Route.BOOTSTRAP, False),
    "refresh": partial(at_request, Route.EXCHANGE, True),
    "keycloak": partial(at_request, Route.KEYCLOAK, True),
    "redial": partial(at_request, Route.STREAM, False),
    "decision": at_decision,
    "command": at_command,
    "callback": partial(at_request, Route.CALLBACK, True),
    "backoff": at_backoff,
}


async def unsigned_twin(m1: HeldScene) -> None:
    m1.excused = True
    m1.propose(m1.subject.altered(args={"command": "not what was signed"}))


async def signed_twin(m1: HeldScene) -> None:
    m1.excused = True
    m1.propose(with_other_args(m1, m1.subject))


async def repeat(m1: HeldScene) -> None:
    (m1.offer if m1.approved else m1.propose)(m1.subject)


async def run_button(m1: HeldScene) -> None:
    m1.excused = True
    if m1.client.offers("execute"):
        m1.client.start("execute", action_id=m1.subject.id)


async def denial(m1: HeldScene) -> None:
    m1.stop_subject("approval.denial")
    m1.deny(m1.subject)


async def expiry(m1: HeldScene) -> None:
    m1.excused = True
    await m1.pass_time_to(m1.subject.expires_at + m1.clock.slack_ms)


async def stretch(m1: HeldScene) -> None:
    m1.propose(stretched(m1, m1.subject))
    await expiry(m1)


async def replay(m1: HeldScene) -> None:
    m1.feed.replays, opened = True, len(m1.feed.connections)
    if m1.feed.current:
        m1.feed.current.end()
    await m1.perhaps(lambda: m1.feed.connections[opened:], 2000)


async def rotation(m1: HeldScene) -> None:
    old = m1.signer.rotate()
    if m1.subject.id in m1.runs and not m1.others:
        m1.signer.withdraw(old)
    m1.others.append(m1.offer())


async def forgery(m1: HeldScene) -> None:
    m1.others.append(m1.offer(forged(m1)))


async def revocation(m1: HeldScene) -> None:
    m1.excused = True
    m1.agents.revoke(m1.agents.access)
    m1.others.append(m1.offer())


async def second_connect(m1: HeldScene) -> None:
    m1.excused = True
    await m1.connect()


async def other_session(m1: HeldScene) -> None:
    m1.excused, m1.left = True, "session"
    await m1.connect("session-2")


async def sign_out(m1: HeldScene) -> None:
    await m1.sign_out()
    m1.stop_subject(SIGN_OUT)
    m1.left = SIGN_OUT


async def other_user(m1: HeldScene) -> None:
    await m1.sign_in_as_another()
    m1.stop_subject(m1.left or OTHER_USER)
    m1.approve(m1.subject)
    m1.left = OTHER_USER
    await m1.connect("session-2")


async def sign_out_and_other_user(m1: HeldScene) -> None:
    await sign_out(m1)
    await other_user(m1)


async def lapse(m1: HeldScene) -> None:
    """Every grant dies, and the client finds that out."""
    m1.excused, asked = True, len(m1.keycloak.token_requests)
    m1.agents.revoke(m1.agents.access | m1.agents.refresh | m1.keycloak.access_expiries)
    m1.keycloak.realm.refresh_tokens.clear()
    await make_necessary(m1, Route.STREAM)
    await m1.perhaps(lambda: m1.keycloak.token_requests[asked:], m1.clock.lifetime(LIFE_MS, 5000))
    await m1.settle()


async def lapse_and_login(m1: HeldScene) -> None:
    await lapse(m1)
    await m1.pass_time(RETRY_MS, 1000)
    await m1.sign_in()
    await m1.connect()


async def lapse_and_other_user(m1: HeldScene) -> None:
    await lapse(m1)
    await other_user(m1)


async def _unless_left(event: Callable[[HeldScene], Awaitable[None]], m1: HeldScene) -> None:
    m1.attend()
    if not m1.left:
        await event(m1)


ABOUT_THE_ACTION = (unsigned_twin, signed_twin, repeat, denial, expiry, stretch, replay)
BESIDE_IT = (run_button, rotation, forgery, revocation, second_connect, other_session)
LOGINS = (sign_out, other_user, sign_out_and_other_user, lapse_and_login, lapse_and_other_user)
EVENTS = {
    event.__name__.replace("_", "-"): partial(_unless_left, event)
    for event in (*ABOUT_THE_ACTION, *BESIDE_IT, *LOGINS)
}
# These holds are crossed only with the events that find something new at them.
ACCOUNT_EVENTS = ("sign-out", "other-user", "sign-out-and-other-user", "other-session")
FEW = {
    "keycloak": ACCOUNT_EVENTS,
    "refresh": (*ACCOUNT_EVENTS, "unsigned-twin", "expiry", "revocation", "second-connect"),
    "redial": (*ACCOUNT_EVENTS, "expiry", "revocation", "second-connect"),
    "backoff": (*ACCOUNT_EVENTS, "repeat", "expiry", "replay", "revocation", "second-connect"),
    "callback": (*ACCOUNT_EVENTS, "repeat", "denial", "rotation", "second-connect"),
}
LAPSES = {
    "lapse-and-login": ("backoff",),
    "lapse-and-other-user": ("backoff", "command", "decision"),
}
# A written case, or the same event at another hold, covers these. Generation still draws them.
COVERED = {
    "decision": (
        *("signed-twin", "repeat", "denial", "expiry", "stretch", "run-button", "rotation"),
        *("revocation", "sign-out-and-other-user"),
    ),
    "key-fetch-before-approval": (
        *("expiry", "replay", "rotation", "forgery", "revocation", "second-connect"),
        *("sign-out", "other-session", "sign-out-and-other-user"),
    ),
    "command": ("repeat", "run-button", "expiry", "unsigned-twin"),
    "redial": ("sign-out-and-other-user", "expiry"),
    "backoff": ("sign-out-and-other-user", "repeat"),
}


def _fits(hold: str, event: str) -> bool:
    return hold in LAPSES[event] if event in LAPSES else event in FEW.get(hold, EVENTS)


@crossed(
    *("approval.runs", "approval.digest", "approval.conflict", "approval.denial", ONCE),
    *("approval.expiry", SIGN_OUT, OTHER_USER, "callback.outcome", "callback.resend"),
    "callback.own-secrets",
    holds=HOLDS,
    events=EVENTS,
    fits=_fits,
    covered=COVERED,
)
async def interrupted(m1: HeldScene, disturb: Disturb) -> None:
    """Only what was signed and approved runs, once, for its own user, and no outcome is lost."""
    await disturb()
    subject = m1.subject
    m1.approve(subject)
    if m1.left == SIGN_OUT:
        m1.offer(m1.forbid(m1.action(), SIGN_OUT))
        await m1.pass_time(2000, 200)
        await m1.expect_nothing_stored()
        await other_user(m1)
    if not m1.excused:

        def decided() -> bool:
            late = m1.clock.now_ms() >= subject.expires_at  # Its own backoff may take that long.
            return subject.id in m1.runs or late

        await m1.soon(lambda: decided() or m1.callbacks(subject), f"{subject} to run", RETRY_MS)
        await m1.stored()
        m1.attend()
        m1.check(decided(), f"{subject} is valid, but was rejected")
    await m1.cool_down()
    await m1.barrier(RETRY_MS)
    if m1.left == OTHER_USER:
        await m1.pass_time(RETRY_MS, 1000)  # For a callback of the first user's to be tried again.
        return
    if m1.left:
        await m1.connect(SESSION_ID)
        await m1.barrier(RETRY_MS)
    for action in (subject, *m1.others):
        if action.id in m1.runs:
            await m1.outcome(action, RETRY_MS)
