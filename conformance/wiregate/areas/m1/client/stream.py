"""The event stream through a socket: framing, reconnecting and resuming."""

import re
from codecs import BOM_UTF8

from wiregate.areas.m1.client.account_scene import RETRY_MS
from wiregate.areas.m1.client.actions import Action
from wiregate.areas.m1.client.agents import UNAUTHORIZED, Route
from wiregate.areas.m1.client.scene import IdleScene, M1Scene, owing
from wiregate.areas.m1.client.tokens import action_after_the_token_expired
from wiregate.live.answers import OUTAGES, REDIRECTS
from wiregate.live.cases import also, case
from wiregate.live.exchange import Exchange
from wiregate.live.peer import Handler
from wiregate_ref.m1.protocol import APPROVED

LINE_ENDS = {"lf": b"\n", "crlf": b"\r\n", "cr": b"\r"}
BREAKS: dict[str, Handler] = {"end": Exchange.end} | {n: OUTAGES[n] for n in ("drop", "reset")}
ID_PAIRS = (("9", "007:a-B"), ("9", "10"), ("10", "9"), ("1", "0"), ("1", "a+b/c==%41"))
# Blocks that come in turn, and where the client resumes after each.
OPAQUE_IDS = {f"id: {one}\ndata: {{}}\n\nid: {two}\ndata: {{}}": two for one, two in ID_PAIRS}
UNUSUAL_IDS = {
    "id: é€ 1\ndata: {}": "é€ 1",
    "id: 9": "9",
    "id: a\0b\ndata: {}": "9",
    "id:\ndata: {}": "",
}
HARD_TEXT = "é € \U0001f600 \u2028 \u2029 \x85 \ufeff"


def events_of(m1: IdleScene, action: Action, line_end: bytes = b"\n") -> bytes:
    """The proposal on two data lines, its approval, and a comment that follows the last CR."""
    proposal = m1.proposal(action).replace(b", ", b",\ndata: ", 1)
    return (proposal + m1.approval(action) + b":\n").replace(b"\n", line_end)


@case("event-stream.chunks", "event-stream.line-ends", each=LINE_ENDS)
async def cut_at_every_byte(m1: M1Scene, line_end: bytes) -> None:
    """An action that comes one byte at a time runs, with its text whole."""
    action = m1.action(args={"text": HARD_TEXT})
    events = events_of(m1, action, line_end)
    m1.feed.write(*(events[at : at + 1] for at in range(len(events))))
    m1.journal.note(f"that was {action.id} and its approval, a byte a chunk: {events!r}")
    await m1.expect_runs(action)


@case("event-stream.fields")
async def comments_and_unknown_fields(m1: M1Scene) -> None:
    """Comments, unknown fields and a missing space after the colon change nothing."""
    action = m1.action(args={"url": "https://example.com:8443/a: b"})
    events = re.sub(rb"(?m)^(data|event): ", rb": comment\nother: 1\n\1:", events_of(m1, action))
    m1.feed.write(b"\n\nevent: ping\n\n", events)
    await m1.expect_runs(action)


async def expect_resumption(
    m1: IdleScene, how: Handler | None = None, after: str | None = None
) -> None:
    """The stream breaks, and the client comes back for what follows the latest event."""
    cursor = (await m1.break_stream(how)).headers.get("last-event-id", "")
    latest = str(m1.feed.last_id) if after is None else after
    m1.equal(cursor, latest, "Last-Event-ID", "event-stream.resume")


@case("event-stream.chunks", each={"inside-a-character": b"\xe2\x82", "between-cr-and-lf": b",\r"})
async def cut_once(m1: M1Scene, before: bytes) -> None:
    """The second half is sent only after the client has acted on the first."""
    first, action = m1.action(), m1.action(args={"text": "€"})
    leading = events_of(m1, first)
    head, mark, tail = events_of(m1, action, b"\r\n").partition(before)
    m1.feed.write(leading + head + mark)
    await m1.expect_runs(first)
    m1.feed.write(tail)
    await m1.expect_runs(action)


@case("event-stream.chunks")
async def byte_order_mark(m1: M1Scene) -> None:
    """The first event counts when a byte order mark stands before its type, on each connection."""
    for cut_short in (b"", b": \xe2\x82"):  # Nothing of a line or a character may be carried over.
        if cut_short:
            m1.feed.write(cut_short)
            await m1.break_stream()
        action = m1.action()
        m1.feed.write(BOM_UTF8 + m1.proposal(action).partition(b"\n")[2], m1.approval(action))
        await m1.expect_runs(action)


@case("event-stream.line-ends", each=LINE_ENDS)
async def line_separator_inside_json(m1: M1Scene, line_end: bytes) -> None:
    """A raw U+2028, U+2029 or U+0085 in the data ends no line."""
    action = m1.action(args={"text": HARD_TEXT})
    m1.feed.write(events_of(m1, action, line_end))
    await m1.expect_runs(action)


@case("event-stream.fields")
async def type_lasts_for_one_event(m1: M1Scene) -> None:
    """Data with no type is no approval, after one that was whole, had no data or was cut off."""
    action = m1.propose()
    await m1.settle()
    m1.forbid(action, "event-stream.fields")
    typeless = f"data: {m1.feed.data({'action_id': action.id})}\n\n".encode()
    m1.feed.send(APPROVED, {"action_id": "act-0"})
    m1.feed.write(typeless, f"event: {APPROVED}\n\n".encode(), typeless)
    await m1.barrier()
    m1.feed.write(f"id: unfinished\nevent: {APPROVED}\n".encode())
    await m1.break_stream(Exchange.end)
    m1.feed.write(typeless)
    await expect_resumption(m1, Exchange.end)


@case("event-stream.dispatch", each={name: BREAKS[name] for name in ("end", "drop")})
async def unfinished_approval(m1: M1Scene, how: Handler) -> None:
    """An approval that lacks its blank line approves nothing, now or on the next connection."""
    action = m1.propose()
    await m1.barrier()
    m1.forbid(action, "event-stream.dispatch")
    data = m1.feed.data({"action_id": action.id})
    m1.feed.write(f"id: unfinished\nevent: {APPROVED}\ndata: {data}\n".encode())
    request = await m1.break_stream(how)
    too_far = request.headers.get("last-event-id") == "unfinished"
    m1.check(not too_far, "it resumes after an unfinished event", "event-stream.dispatch")
    m1.feed.write(b"\n")
    await m1.barrier()


@case("event-stream.resume", "event-stream.reconnect", each=BREAKS)
async def resumes_after(m1: M1Scene, how: Handler) -> None:
    """With `id: 8` received, the reconnect sends `Last-Event-ID: 8`, and so does the next."""
    m1.feed.last_id = 6
    await m1.barrier()
    for _ in range(2):
        await expect_resumption(m1, how, "8")


@case("event-stream.resume")
async def id_outlasts_events_without_one(m1: M1Scene) -> None:
    """The id of an unknown event counts, and an event with no id leaves it as it is."""
    m1.feed.send("CHAT_MESSAGE", {})
    last_id, action = m1.feed.last_id, m1.action()
    m1.feed.write(re.sub(rb"(?m)^id: .*\n", b"", events_of(m1, action)))
    m1.feed.forget()
    await m1.expect_runs(action)
    await expect_resumption(m1, Exchange.end, str(last_id))


@also("unusual-ids", given=UNUSUAL_IDS)
@case("event-stream.resume")
async def id_is_opaque(m1: M1Scene, blocks: dict[str, str] = OPAQUE_IDS) -> None:
    """The latest id goes back as it came. It needs no data, holds no NUL, and can be emptied."""
    for block, cursor in blocks.items():
        m1.feed.write(f"{block}\n\n".encode())
        with owing("event-stream.resume"):
            await expect_resumption(m1, Exchange.end, cursor.encode().decode("latin-1"))


@case("event-stream.reconnect")
async def approval_while_disconnected(m1: M1Scene) -> None:
    """A waiting action survives a drop, and runs on the approval that it missed."""
    action = m1.propose()
    await m1.barrier()
    (await m1.stream()).wire.drop()
    m1.approve(action)
    await m1.stream()
    await m1.expect_runs(action)


@case("event-stream.reconnect", "event-stream.resume", "m1-transport.promptness", each=OUTAGES)
async def failed_attempts(m1: M1Scene, failure: Handler) -> None:
    """The client keeps dialing through two failures, and still knows where to resume."""
    await m1.barrier()
    m1.agents.once[Route.STREAM] += [failure] * 2
    await expect_resumption(m1)


@case("event-stream.reconnect")
async def reconnect_after_the_token_expired(m1: IdleScene) -> None:
    """A stream that outlived its token is opened again with a new one."""
    await action_after_the_token_expired(m1, Route.STREAM)


@case("event-stream.unauthorized")
async def revoked_token(m1: M1Scene) -> None:
    """After a 401 the client comes back with a new token and resumes, each time."""
    await m1.barrier()
    for _ in range(3):
        m1.agents.revoke(m1.agents.access)
        with owing("event-stream.unauthorized"):
            await expect_resumption(m1)


@case("event-stream.backoff", each={"5xx": OUTAGES["5xx"], "401": UNAUTHORIZED})
async def attempts_are_spaced(m1: M1Scene, failure: Handler) -> None:
    """Five failed attempts in a row take at least half a second."""
    if "clock.jitter" in m1.context.target.ops:
        await m1.clock.set_jitter(0.5)
    since = len(m1.agents.seen(Route.STREAM))
    m1.agents.once[Route.STREAM] += [failure] * 5
    (await m1.stream()).wire.drop()
    for count in range(1, 6):  # Each has its own 60 s.
        await m1.expect_requests(Route.STREAM, since + count, "event-stream.reconnect")
    times = [request.at_ms for request in m1.agents.seen(Route.STREAM)[since : since + 5]]
    m1.check(times[-1] - times[0] >= 500, f"five attempts took {times[-1] - times[0]} ms")


@case("m1-transport.no-redirects")
async def redirected_stream(m1: M1Scene) -> None:
    """Events are not taken from another origin. The client may try again, or give up."""
    m1.agents.broken[Route.STREAM] = await m1.redirecting()
    since = len(m1.agents.seen(Route.STREAM))
    (await m1.stream()).wire.drop()
    await m1.expect_requests(Route.STREAM, since + 1, "event-stream.reconnect")
    kinds = m1.clock.lifetime(len(REDIRECTS), 1)
    await m1.perhaps(lambda: m1.agents.seen(Route.STREAM)[since + kinds :], kinds * RETRY_MS)
    m1.agents.broken.clear()
    await m1.restart()


@case("event-stream.silence", "event-stream.resume")
async def silent_stream(m1: M1Scene) -> None:
    """A stream on which nothing comes for 15 minutes is dialed again."""
    m1.clock.require_virtual()
    await m1.barrier()
    again = await m1.perhaps(lambda: m1.feed.connections[1:], 16 * RETRY_MS)
    m1.check(again, "the client still trusts a stream that has been silent for 15 minutes")
