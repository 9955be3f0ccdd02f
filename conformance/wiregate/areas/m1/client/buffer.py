"""Resending, and the offline buffer."""

from dataclasses import replace
from functools import partial

from wiregate.areas.m1.client.account_scene import RETRY_MS
from wiregate.areas.m1.client.actions import Action
from wiregate.areas.m1.client.agents import Route
from wiregate.areas.m1.client.callbacks import ENDINGS
from wiregate.areas.m1.client.keys import warm
from wiregate.areas.m1.client.redaction import check_redacted, leaky
from wiregate.areas.m1.client.routes import fail_in_a_row
from wiregate.areas.m1.client.scene import Ending, IdleScene, M1Scene, owing
from wiregate.engine.errors import Unsupported
from wiregate.live.answers import OUTAGES, answering
from wiregate.live.cases import case
from wiregate.live.clock import HOUR_MS
from wiregate.live.exchange import Exchange
from wiregate.live.peer import Handler

BLOCKS_NOTHING = "callback.refusal-blocks-nothing"
MAX_BUFFER_TRIED = 2000


async def run_offline(m1: IdleScene, count: int, ending: Ending | None = None) -> list[Action]:
    """The first outcome meets the outage before the next command starts."""
    m1.agents.broken[Route.CALLBACK] = OUTAGES["5xx"]
    tried, actions = len(m1.agents.seen(Route.CALLBACK)), []
    for _ in range(count):
        actions.append(m1.offer(ending=ending))
        await m1.expect_started(actions[-1])
        await m1.soon(lambda: m1.agents.seen(Route.CALLBACK)[tried:], "a callback")
        await m1.stored()
    return actions


def check_order(m1: IdleScene, actions: list[Action]) -> None:
    made = [action.execution_id for action in actions]
    came = [execution_id for execution_id in m1.agents.posted if execution_id in made]
    if came != sorted(came, key=made.index):
        m1.warn("callback.order", f"they came as {', '.join(came)}")


@case("callback.resend", "callback.once", each=OUTAGES)
async def resent_after(m1: M1Scene, failure: Handler) -> None:
    """A callback that fails twice comes a third time, whole, and the command ran once."""
    m1.agents.once[Route.CALLBACK] += [failure] * 2
    action = m1.offer(ending=ENDINGS["failure"])
    await m1.expect_runs(action, 2 * RETRY_MS)
    await m1.pass_time(RETRY_MS, 2000)
    await m1.barrier()
    m1.expect_one_callback(action)


@case("callback.resend")
async def rejection_is_resent_too(m1: M1Scene) -> None:
    """A rejection is buffered like any outcome."""
    m1.agents.once[Route.CALLBACK].append(OUTAGES["5xx"])
    await m1.expect_rejected(m1.offer(m1.action(-60_000)), "expiry")


@case("callback.resend")
async def resent_with_a_new_token(m1: M1Scene) -> None:
    """A callback that meets a 401 comes again with a new token."""
    await m1.barrier()
    m1.agents.revoke(m1.agents.access)
    await m1.expect_runs(m1.offer(), RETRY_MS)


def refusing(m1: IdleScene, execution_id: str, status: int, refusals: list[Exchange]) -> Handler:
    def refuse(request: Exchange) -> None:
        if m1.agents.read_callback(request)[0] != execution_id:
            return m1.agents.answer(Route.CALLBACK, request)
        refusals.append(request)
        if len(refusals) > 1:
            m1.warn("callback.once", f"a callback was sent again after a {status}")
        return request.respond(status, {"error": "refused"})

    return refuse


@case("callback.once", BLOCKS_NOTHING, each={str(n): n for n in (400, 404, 409)})
async def refused_for_good(m1: M1Scene, status: int) -> None:
    """A callback that the server refuses is dropped, and holds up no later one."""
    action, refusals = m1.action(), list[Exchange]()
    m1.agents.broken[Route.CALLBACK] = refusing(m1, action.execution_id, status, refusals)
    m1.offer(action)
    await m1.soon(lambda: refusals, "a callback")
    with owing(BLOCKS_NOTHING):
        await m1.barrier(RETRY_MS)
    await m1.pass_time(RETRY_MS, 2000)
    await m1.barrier()
    del m1.agents.broken[Route.CALLBACK]


@case("callback.once", "callback.outcome", each={"202": 202, "204": 204})
async def any_2xx_acknowledges(m1: M1Scene, status: int) -> None:
    """An empty 2xx is an acknowledgement too, so later outcomes do not wait behind it."""
    m1.agents.acknowledge = answering(status)
    await m1.expect_runs(action := m1.offer())
    with owing("callback.outcome"):
        await m1.barrier(RETRY_MS)
    await m1.pass_time(RETRY_MS, 2000)
    m1.expect_one_callback(action)


@case("callback.resend", "callback.order")
async def outage_is_flushed_in_order(m1: M1Scene) -> None:
    """Four outcomes from an outage all arrive afterwards, oldest first."""
    actions = await run_offline(m1, 4)
    m1.agents.broken.clear()
    for action in actions:
        await m1.expect_runs(action, RETRY_MS)
    check_order(m1, actions)


@case("callback.resend", BLOCKS_NOTHING)
async def outcome_comes_during_a_flush(m1: M1Scene) -> None:
    """While a buffered callback is on its way another command ends. Only a refused one is lost."""
    await _interrupt_a_flush(m1, [])
    await _interrupt_a_flush(m1, [OUTAGES["5xx"]])
    with owing(BLOCKS_NOTHING):
        for status in (403, 413, 422) if m1.clock.virtual else ():
            await _interrupt_a_flush(m1, [], refusal=status)


async def _interrupt_a_flush(m1: IdleScene, then: list[Handler], refusal: int = 0) -> None:
    actions = await run_offline(m1, 3 if then else 2)
    held = m1.agents.hold(Route.CALLBACK)
    m1.agents.once[Route.CALLBACK] += then
    m1.agents.broken.clear()
    await m1.soon(lambda: held, "a callback to be sent again", RETRY_MS)
    await m1.expect_started(late := m1.offer())
    await m1.settle()
    refused = m1.agents.read_callback(held[0])[0] if refusal else None
    if refusal:
        m1.agents.broken[Route.CALLBACK] = refusing(m1, str(refused), refusal, [])
    if not held[0].wire.closed:
        m1.agents.broken.get(Route.CALLBACK, partial(m1.agents.answer, Route.CALLBACK))(held[0])
    for action in (*actions, late):
        if action.execution_id != refused:
            await m1.expect_runs(action, RETRY_MS)
    m1.agents.broken.clear()


@case("callback.bounded", "callback.resend", part="buffer-limit")
async def buffer_is_bounded(m1: IdleScene) -> None:
    """Of four more outcomes than the limit, the limit survives an outage, and not all."""
    await m1.start(buffer_limit=6)
    limit = m1.client.opened.get("buffer_limit", 6)
    if limit > MAX_BUFFER_TRIED:
        raise Unsupported(f"a buffer of over {MAX_BUFFER_TRIED:,} callbacks takes too long to fill")
    made = {action.execution_id for action in await run_offline(m1, limit + 4)}
    m1.agents.broken.clear()

    def survivors() -> int:
        return len(made.intersection(m1.agents.posted))

    with owing("callback.resend"):  # It declared room for them, so these outcomes are lost.
        await m1.soon(lambda: survivors() >= limit, f"{limit} buffered callbacks", RETRY_MS)
    await m1.barrier(RETRY_MS)
    m1.check(survivors() <= limit + 1, f"{survivors()} callbacks were kept, of at most {limit}")


@case("callback.redaction", "callback.own-secrets")
async def buffer_is_in_memory_by_default(m1: M1Scene) -> None:
    """It need not be; but whatever is stored, logged or sent later has been redacted."""
    await m1.barrier()
    (action,) = await run_offline(m1, 1, leaky(m1))
    await m1.expect_requests(Route.CALLBACK, 3, "callback.resend")
    await m1.stored()
    m1.agents.broken.clear()
    check_redacted(m1, await m1.expect_runs(action, RETRY_MS))


@case("callback.persistence", "callback.redaction", part="persistent-buffer")
async def stored_buffer_outlives_a_reload(m1: IdleScene) -> None:
    """Callbacks are stored redacted, and outlast two restarts, one in mid-flight and overnight."""
    await warm(m1, persistent_buffer=True)
    actions = await run_offline(m1, 2, leaky(m1))
    with owing("callback.persistence"):
        await m1.restart()
        rejected = m1.offer(m1.action(-1000, execution_id="a/b%2F é"))
        later = await run_offline(m1, 1, replace(ENDINGS["cut-characters"], exit_code=3))
        m1.agents.once[Route.CALLBACK].append(partial(m1.agents.answer, Route.CALLBACK))
        held = m1.agents.hold(Route.CALLBACK, every=True)
        await m1.soon(lambda: [r for r in held if not r.wire.closed], "a callback", RETRY_MS)
        await m1.settle()
        m1.agents.broken.clear()
        await m1.restart(after_ms=m1.clock.lifetime(9 * HOUR_MS, 0))
        for action in actions:
            check_redacted(m1, await m1.expect_runs(action, RETRY_MS))
        for action in (rejected, *later):
            await m1.outcome(action, RETRY_MS)
    await m1.pass_time(RETRY_MS, 1000)
    await m1.restart()
    await m1.barrier()
    m1.expect_one_callback(*actions)


@case("m1-transport.no-redirects", "callback.resend")
async def redirected_callback(m1: M1Scene) -> None:
    """Output is not posted to another origin, and a redirect is no acknowledgement."""
    await fail_in_a_row(m1, Route.CALLBACK, [await m1.redirecting()])
