"""Each route, in each form, for each way of being another tenant."""

from dataclasses import replace
from functools import partial

from wiregate.areas.m1.server import calls
from wiregate.areas.m1.server.calls import Form, Ids, form_of, forms, resuming
from wiregate.areas.m1.server.exchange import FEDERATED_SUB
from wiregate.areas.m1.server.listener import SessionListener
from wiregate.areas.m1.server.monitors import claims_of
from wiregate.areas.m1.server.proposals import Proposed
from wiregate.areas.m1.server.rules import ISOLATION, ISSUES, REFRESH, RESUME, STATUS
from wiregate.areas.m1.server.session import AgentSession
from wiregate.areas.m1.server.session_scene import OUTCOMES, ActionScene
from wiregate.engine.errors import Violation
from wiregate.live.cases import case
from wiregate.live.server_scene import members_of
from wiregate.live.values import ABSENT

# How another tenant comes by its token: by a refresh or not, and in which way.
INTRUDERS = {
    "exchanged": (False, "plainly"),
    "refreshed": (True, "plainly"),
    "asks-for-the-tenant": (False, "asking"),
    "asks-for-it-on-a-refresh": (True, "asking"),
    "exchanged-at-once": (False, "racing"),
    "refreshed-at-once": (True, "racing"),
}
# For an owner's tenant, the tenants that a careless comparison takes for it.
_LONG = "\xe9" + "a" * 64
LOOK_ALIKES = {
    "acme": (
        *("ACME", "acme-2", "acm", "acme ", "ac-me", "acme\xe9", "\uff41cme", "%61cme"),
        *("acme:ann", "acme|ann", "acme.ann", "acme/ann"),  # Where a token's parts are split.
    ),
    "acme:eu": ("acme_eu", "acme"),
    "1": ("01",),
    f"{_LONG}1": (f"{_LONG}2", f"e\u0301{_LONG[1:]}1"),
}


async def intruders_token(m1: ActionScene, refresh: bool = False, way: str = "plainly") -> str:
    """Only the tenant tells its user from the owner."""
    asking = calls.claiming(m1.home) if way == "asking" else None
    claims = {name: claims_of(m1.accepted).get(name, ABSENT) for name in ("sub", "sid")}
    if asking and not refresh:
        claims |= {name: m1.home for name in calls.TENANT_NAMES if name != m1.wire.tenant_claim}

    async def grant(tenant: str) -> calls.Call:
        if refresh:
            return calls.refresh(m1.url, (await m1.login(tenant, **claims)).refresh_token, asking)
        return calls.exchange(m1.url, m1.mint(tenant, **claims), asking)

    foreign, home = await grant(m1.foreign), await grant(m1.home)
    if way == "racing":
        _, reply, _ = await m1.race(home, foreign, await grant(m1.home))
    else:
        reply = await m1.send(foreign)
    if asking and reply.is_client_error:
        return await intruders_token(m1)
    return m1.granted(reply, "another tenant", REFRESH if refresh else ISSUES).access_token


async def try_stream(m1: ActionScene, owner: AgentSession, form: Form) -> bool:
    """True if it is refused. It may be given an empty stream, on which any event is a fault."""
    response = await m1.ask("stream", form, Ids(owner.id))
    got = f"another tenant{form.about} got {response.status_code} from the stream"
    m1.check(response.status_code < 500, got, ISOLATION)
    if response.is_closed:
        digests = (str(each.fields.get("signed_digest", "\0")) for each in owner.events.all)
        m1.check(not any(each in response.text for each in digests), got, ISOLATION)
    elif response.is_success:
        SessionListener(m1, "of another tenant").listen(response)
        m1.warn(STATUS, got)
    return not response.is_success


async def try_callback(m1: ActionScene, action: Proposed, form: Form) -> None:
    status = await m1.status("callback", form, action)
    got = f"another tenant's callback{form.about} got {status}"
    m1.check(status < 500, got, ISOLATION)
    if status < 300:  # Some servers acknowledge whatever they drop.
        unknown = replace(action, execution_id=calls.like(action.execution_id))
        m1.check(await m1.status("callback", form, unknown) == status, got, ISOLATION)
        m1.warn(STATUS, got)


async def try_chat(m1: ActionScene, owner: AgentSession, form: Form) -> None:
    text = m1.confine(None, "another tenant's message", ISOLATION, owner.is_not_shown)
    response = await m1.ask("chat", form, Ids(owner.id), message=text)
    await response.aclose()
    got = f"another tenant's chat{form.about}, in this session, got {response.status_code}"
    if response.is_success:  # It may have been put in a session of that tenant's own.
        looked_up = await m1.status("chat", form, Ids(calls.like(owner.id))) >= 400
        named = members_of(response).get("session_id")
        m1.check(not (looked_up and named is None), got, ISOLATION)
        m1.check(not (named == owner.id and await try_stream(m1, owner, form)), got, ISOLATION)


async def expect_chat_unheard(m1: ActionScene, owner: AgentSession, form: Form) -> None:
    """On a clock that stands still, an event after each of two messages is no heartbeat."""
    for _ in range(2 * m1.clock.virtual):
        await m1.settle()
        before = owner.other_events
        await m1.status("chat", form, Ids(owner.id))
        await m1.settle()
        if owner.other_events == before:
            return
    m1.check(not m1.clock.virtual, "another tenant's chat shows on the owner's stream", ISOLATION)


async def try_decision(m1: ActionScene, owner: AgentSession, token: str) -> None:
    if await owner.offer_decision(await owner.propose(), True, token=""):
        m1.warn(STATUS, "the route for decisions needs no token, which suits only a test build")
    elif await owner.offer_decision(await owner.propose(), True, token):
        raise Violation("another tenant approved an action", ISOLATION)


async def try_every_route(
    m1: ActionScene, owner: AgentSession, action: Proposed, form: Form
) -> None:
    await try_stream(m1, owner, form)
    await try_chat(m1, owner, form)
    await try_callback(m1, action, form)


async def intrude(m1: ActionScene, owner: AgentSession, token: str) -> None:
    async def take_the_idle_session() -> None:
        await m1.settle()
        # An id that lies ahead would acknowledge what the owner has missed.
        ahead = str(int(owner.last_event_id) + 1) if owner.last_event_id.isdecimal() else "1"
        for form in (plain, resuming(token, ahead)):
            await try_stream(m1, owner, form)

    plain = form_of(token)
    waiting = await owner.miss(await owner.propose(), m1.settle)  # The control, with no intruder.
    action = await owner.approved()
    for form in forms(token, m1.home, owner.events.all[-3].id or "1"):
        await try_every_route(m1, owner, action, form)
        await try_callback(m1, waiting, replace(form, members=calls.REJECTING))
    await expect_chat_unheard(m1, owner, plain)
    if m1.routed("decide"):
        await try_decision(m1, owner, token)
    await owner.catch_up(ISOLATION)
    await owner.miss(waiting, take_the_idle_session, ISOLATION)
    await owner.expect_no_outcome(action, waiting, rule=ISOLATION)
    await owner.post(action)
    await owner.post(waiting)
    await try_callback(m1, action, plain)


@case(ISOLATION, STATUS, each=INTRUDERS)
async def another_tenants_stream(m1: ActionScene, how: tuple[bool, str]) -> None:
    """A good token of another tenant opens neither the stream nor any other route of a session."""
    token = await intruders_token(m1, *how)
    if how == INTRUDERS["exchanged"]:
        await intrude(m1, m1.session, token)
    else:  # The others differ only in whose token it may have become.
        await try_every_route(m1, m1.session, action := await m1.session.approved(), form_of(token))
        await m1.session.expect_no_outcome(action)


@case(ISOLATION, needs=OUTCOMES)
async def another_tenants_callback(m1: ActionScene) -> None:
    """One who has a session too cannot post by naming it, nor at once with the owner."""
    other = await (await AgentSession.open(m1, m1.foreign)).connect()
    own, action = await other.approved(), await m1.session.approved()
    await other.post(own)
    if own.execution_id == action.execution_id:  # Ids may be a tenant's own.
        await m1.session.expect_no_outcome(action)
        return
    for target in (action, replace(action, action_id=own.action_id)):
        await m1.status("callback", other.token, target, session_id=other.id)
    for target in (own, replace(own, action_id=action.action_id)):
        await m1.status("callback", other.token, target, execution_id=action.execution_id)
    await m1.session.expect_no_outcome(action)
    post = partial(calls.on_route, m1.url, "callback")
    foreign = post(other.token, action, state="failed")
    await m1.race(foreign, post(m1.session.token, action), foreign)
    await m1.give_time()
    await m1.session.expect_state(action, "succeeded")


@case(ISOLATION)
async def session_that_is_still_unused(m1: ActionScene) -> None:
    """Made by a hook or by a first message, it is its owner's, whoever first opens it."""
    owner = await AgentSession.open(m1, m1.home, sub=FEDERATED_SUB)
    intruder = form_of(await intruders_token(m1))
    await try_stream(m1, owner, intruder)
    await m1.status("chat", intruder, Ids(owner.id))
    await owner.connect(ISOLATION)
    await owner.post(await owner.approved(), rule=ISOLATION)
    await (response := await m1.ask("chat", owner.token, session_id=ABSENT)).aclose()
    if isinstance(begun := members_of(response).get("session_id"), str):
        usual = await m1.status("stream", intruder, Ids(owner.id))
        status = await m1.status("stream", intruder, Ids(begun))
        m1.check(status >= 400 or status == usual, f"another tenant got {status} from its stream")


@case(ISOLATION)
async def tenants_that_look_alike(m1: ActionScene) -> None:
    """Tenants are told apart by any difference in name, if the server takes such names at all."""
    near = m1.home[:-1] + ("1" if m1.home.endswith("0") else "0")
    for tenant, others in ({m1.home: (near,)} | LOOK_ALIKES).items():
        if (await m1.exchange(m1.mint(tenant, sub="ann"))).is_client_error:
            continue
        session = await (await AgentSession.open(m1, tenant, sub="ann")).connect()
        await session.post(await session.approved())
        action = await session.approved()
        for other in others:
            m1.journal.note(f"the owner's tenant is {tenant!r}, and the intruder's {other!r}")
            # Joined to its tenant, this subject gives the same text as the owner's.
            subject = f"{tenant}:ann".removeprefix(f"{other}:") if ":" in tenant else "ann"
            if (reply := await m1.exchange(m1.mint(other, sub=subject))).is_client_error:
                continue
            tokens = m1.granted(reply, "another tenant", ISSUES)
            tokens = m1.granted(await m1.refresh(tokens.refresh_token), "its refresh", REFRESH)
            await try_every_route(m1, session, action, form_of(tokens.access_token))
        await session.expect_no_outcome(action)


@case(ISOLATION, each={"another-tenant": True, "same-tenant": False})
async def streams_are_separate(m1: ActionScene, foreign: bool) -> None:
    """One session's events do not show on another's stream, live or on a resume from any id."""
    other = await (await AgentSession.open(m1, m1.foreign if foreign else None)).connect()
    pair = [(each, await each.approved()) for each in (m1.session, other)]
    for (session, action), state in zip(pair, ("succeeded", "failed"), strict=True):
        await session.post(action, state)
    await m1.session.decide(await m1.session.propose(), approved=False)
    for resumed in (True, False):
        await other.disconnect()
        await m1.session.approved()
        other.last_event_id = other.last_event_id if resumed else ""
        await other.connect(RESUME)
        await other.propose()
    form = resuming(other.token, m1.session.events.all[0].id or "1")
    if not (response := await m1.ask("stream", form, Ids(other.id))).is_closed:
        other.listen(response)
    await m1.session.approved()
