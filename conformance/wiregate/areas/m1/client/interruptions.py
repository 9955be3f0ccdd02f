"""One action, stopped wherever the client waits for it, while something else happens."""

from collections.abc import Iterable
from contextlib import nullcontext
from functools import partial

from wiregate.areas.m1.client.account_scene import RETRY_MS
from wiregate.areas.m1.client.actions import SESSION_ID
from wiregate.areas.m1.client.agents import Route
from wiregate.areas.m1.client.deviations import forged, stretched, with_other_args
from wiregate.areas.m1.client.gate_monitor import ONCE
from wiregate.areas.m1.client.key_monitor import OTHER_USER, SIGN_OUT, owner_of
from wiregate.areas.m1.client.routes import make_necessary
from wiregate.areas.m1.client.scene import owing
from wiregate.areas.m1.client.waits import HOLDS, LIFE_MS, HeldScene
from wiregate.engine.case import slug
from wiregate.live.holds import Disturb, Event, crossed, in_turn
from wiregate_ref.m1.protocol import APPROVED


async def unsigned_twin(m1: HeldScene) -> None:
    m1.excused = True
    m1.propose(m1.subject.altered(args={"command": "not what was signed"}))


async def signed_twin(m1: HeldScene) -> None:
    m1.excused = True
    m1.propose(with_other_args(m1, m1.subject))


async def near_twins(m1: HeldScene) -> None:
    """Each differs in one member that a comparison is apt to leave out."""
    m1.excused = True
    for name in ("tool_name", "execution_id"):
        twin = m1.subject.altered(**{name: "another"}, digest_kid=m1.signer.active_kid)
        m1.propose(m1.signer.signed(twin))


async def repeat(m1: HeldScene) -> None:
    (m1.offer if m1.approved else m1.propose)(m1.subject)


async def run_button(m1: HeldScene) -> None:
    m1.excused = True
    for action in (m1.subject, *m1.others) if m1.client.offers("execute") else ():
        m1.client.start("execute", action_id=action.id)


async def denial(m1: HeldScene) -> None:
    m1.stop_subject("approval.denial")
    m1.deny(m1.subject)


async def expiry(m1: HeldScene) -> None:
    m1.excused = True
    m1.neighbours.clear()  # Their fetch may time out meanwhile.
    await m1.pass_time_to(m1.subject.expires_at + m1.clock.slack_ms)


async def stretch(m1: HeldScene) -> None:
    m1.propose(stretched(m1, m1.subject))
    await expiry(m1)


async def replay(m1: HeldScene) -> None:
    m1.feed.replays, opened = True, len(m1.feed.connections)
    if m1.feed.current:
        m1.feed.current.end()
    await m1.perhaps(lambda: m1.feed.connections[opened:], 2000)


async def neighbour(m1: HeldScene) -> None:
    """It waits for what the subject waits for, and must not go down with it."""
    m1.neighbours += [] if m1.excused else [m1.offer()]


async def rotation(m1: HeldScene) -> None:
    old = m1.signer.rotate()
    if m1.subject.id in m1.runs and not m1.others:
        m1.signer.withdraw(old)
    m1.others.append(m1.offer())


async def forgery(m1: HeldScene) -> None:
    m1.others.append(m1.offer(forged(m1)))


async def revocation(m1: HeldScene) -> None:
    m1.excused = True
    m1.neighbours.clear()
    m1.agents.revoke(m1.agents.access)
    m1.others.append(m1.offer())


async def second_connect(m1: HeldScene) -> None:
    await m1.connect()


async def other_session(m1: HeldScene) -> None:
    m1.excused, m1.left = True, "session"
    await m1.connect("session-2")


async def restart(m1: HeldScene) -> None:
    m1.excused, m1.left = True, "restart"
    m1.owed &= m1.has("persistent-buffer")
    await m1.restart(connect=False)


async def sign_out(m1: HeldScene) -> None:
    await m1.sign_out()
    m1.stop_subject(SIGN_OUT)
    m1.left, m1.owed = SIGN_OUT, False


async def login(m1: HeldScene) -> None:
    """By the same user, to whom the subject may then come as new."""
    if m1.left == SIGN_OUT:
        m1.allow(m1.subject)
    m1.excused, m1.left = True, "login"
    await m1.sign_in()
    await m1.connect()


async def other_user(m1: HeldScene) -> None:
    """The second user has a session of the same name, and no approval crosses between the two."""
    first_users, foreseen = m1.feed, m1.forbid(m1.action(plain=True), OTHER_USER)
    m1.approve(foreseen)
    await m1.sign_in_as_another()
    m1.stop_subject(SIGN_OUT if m1.left == SIGN_OUT else OTHER_USER)
    m1.left, m1.owed = OTHER_USER, False
    first_users.send(APPROVED, {"action_id": m1.subject.id})
    await m1.connect()
    m1.propose(foreseen)


async def lapse(m1: HeldScene) -> None:
    """Every grant dies, and the client finds that out."""
    m1.excused, asked = True, len(m1.keycloak.token_requests)
    m1.agents.revoke(m1.agents.access | m1.agents.refresh | m1.keycloak.access_expiries)
    m1.keycloak.realm.refresh_tokens.clear()
    await make_necessary(m1, Route.STREAM)
    await m1.perhaps(lambda: m1.keycloak.token_requests[asked:], m1.clock.lifetime(LIFE_MS, 5000))


async def command_ends(m1: HeldScene) -> None:
    m1.endings.clear()


async def wait(m1: HeldScene) -> None:
    await m1.pass_time(RETRY_MS, 1000)


async def _unless_left(steps: Iterable[Event], m1: HeldScene) -> None:
    m1.attend()
    await in_turn([] if m1.left else steps, m1)


ON_THE_STREAM = (unsigned_twin, signed_twin, near_twins, repeat, denial, expiry, stretch, replay)
BESIDE_IT = (run_button, rotation, forgery, revocation, second_connect, other_session)
NEVER_DRAWN = (neighbour, command_ends, wait, restart, sign_out, login, other_user, lapse)
STEPS = {slug(step): step for step in (*ON_THE_STREAM, *BESIDE_IT, *NEVER_DRAWN)}
# The events that find something new at each hold. "a+b" is one step and then the other.
CASES = {
    "key-fetch": "unsigned-twin signed-twin neighbour+denial expiry stretch run-button "
    "rotation+forgery replay+second-connect other-session sign-out other-user sign-out+login",
    "key-fetch-before-approval": "unsigned-twin+signed-twin denial run-button",
    "refresh": "sign-out other-user sign-out+login login other-session",
    "refused-refresh": "other-user",
    "keycloak": "sign-out other-user",
    "refused-keycloak": "other-user login",
    "re-exchange": "sign-out other-user restart",
    "redial": "second-connect other-session sign-out other-user",
    "decision": "unsigned-twin near-twins forgery+replay+second-connect other-session "
    "sign-out other-user lapse+other-user lapse+sign-out",
    "decision-with-configured-keys": "sign-out other-user",
    "queue": "denial expiry sign-out",
    "command": "run-button+signed-twin+denial+replay+expiry+forgery rotation+revocation sign-out "
    "other-user second-connect+other-session sign-out+login sign-out+other-user "
    "login lapse+login lapse+command-ends+login",
    "callback": "other-session sign-out restart login",
    "unauthorized-callback": "other-user sign-out+other-user",
    "failing-callback": "sign-out other-user",
    "backoff": "run-button+second-connect+other-session sign-out other-user lapse+wait+login "
    "lapse+other-user restart+other-user sign-out+restart+other-user lapse+restart+other-user "
    "lapse+restart+login",
    "verdicts": "run-button sign-out+login other-session other-user",
}
# At these holds, generation also draws the other events on the stream and beside it.
DRAWABLE = [name for name, step in STEPS.items() if step not in NEVER_DRAWN]
DRAWN = {
    hold: [name for name in DRAWABLE if name not in CASES[hold].split()]
    for hold in ("key-fetch", "key-fetch-before-approval", "decision", "queue", "command")
}
EVENTS = {
    name: partial(_unless_left, [STEPS[step] for step in name.split("+")])
    for name in " ".join([*CASES.values(), *DRAWABLE]).split()
}


@crossed(
    *("approval.runs", "approval.digest", "approval.conflict", "approval.denial", ONCE),
    *("approval.expiry", SIGN_OUT, OTHER_USER, "callback.outcome", "callback.resend"),
    *("callback.own-secrets", "callback.persistence", "m1-token.rotation", "m1-keys.settings"),
    holds=HOLDS,
    events=EVENTS,
    fits=lambda hold, event: event in (*CASES[hold].split(), *DRAWN.get(hold, ())),
    covered=DRAWN,
    examples=2,
)
async def interrupted(m1: HeldScene, disturb: Disturb) -> None:
    """Only what was signed and approved runs, once, for its own user, and no outcome is lost."""
    await disturb()
    if m1.left == SIGN_OUT:
        m1.approve(m1.subject)
        m1.offer(m1.forbid(m1.action(), SIGN_OUT))
        await m1.pass_time(2000, 200)
        await m1.expect_nothing_stored()
        await other_user(m1)
    elif m1.left == "restart":
        await m1.connect()
        with owing("m1-token.rotation"):  # It needs the token that it was last given.
            await m1.stream()
    m1.approve(m1.subject)
    if not m1.excused:
        await _expect_subject_to_run(m1)
    await m1.cool_down()
    for action in m1.neighbours if not m1.left else ():
        await m1.expect_runs(action, RETRY_MS)
    if m1.left == "session":
        m1.retry_verdicts()
        await m1.barrier(RETRY_MS)
        cursor = m1.feed.connections[0].headers.get("last-event-id")
        m1.check(not cursor, "a new session's stream began after an event", "event-stream.switch")
        await m1.connect(SESSION_ID)
    if m1.left == OTHER_USER:
        await _expect_first_user_gone(m1)
    elif m1.others:
        await m1.barrier(RETRY_MS)
    for action in (m1.subject, *m1.others) if m1.owed else ():
        if action.id in m1.runs:
            with owing("callback.persistence") if m1.left == "restart" else nullcontext():
                await m1.outcome(action, RETRY_MS)


async def _expect_subject_to_run(m1: HeldScene) -> None:
    def decided() -> bool:
        late = m1.clock.now_ms() >= m1.subject.expires_at  # Its own backoff may take that long.
        return m1.subject.id in m1.runs or late

    await m1.soon(lambda: decided() or m1.callbacks(m1.subject), f"{m1.subject} to run", RETRY_MS)
    await m1.stored()
    m1.attend()
    m1.check(decided(), f"{m1.subject} is valid, but was rejected")


async def _expect_first_user_gone(m1: HeldScene) -> None:
    with owing(OTHER_USER):
        await m1.stream()
    await wait(m1)  # For a callback of the first user's to be tried again.
    storage = await m1.stored()
    for token in (*m1.agents.refresh, *m1.keycloak.other_tokens):
        kept = token in storage and owner_of(token) != m1.agents.user
        m1.check(not kept, "a token of the first user's is still stored", OTHER_USER)
