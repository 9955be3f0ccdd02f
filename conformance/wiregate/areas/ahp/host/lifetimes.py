"""Sessions from their creation to their disposal, with no turn."""

from functools import partial
from uuid import uuid4

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.host import reading, turns
from wiregate.areas.ahp.host.audience import ONLY, STATE, AudienceScene
from wiregate.areas.ahp.host.scene import SessionScene
from wiregate.areas.ahp.host.turns import announced
from wiregate.engine.errors import NotCovered
from wiregate.live.cases import case
from wiregate.live.manners import FRAGMENTS, SPRAWLS, TRICKLES
from wiregate.live.scene import blaming
from wiregate.live.variations import Varied
from wiregate_ref.ahp.protocol import ROOT, Code


@case("ahp-host.unknown-channel", "ahp-host.reconnect", "ahp-host.announces", ONLY)
async def disposed_session(host: AudienceScene) -> None:
    """It and its chats are gone on every path, root subscribers are told, and the other stays."""
    gone = [host.session, *(chat["resource"] for chat in host.snapshot["state"]["chats"])]
    await host.viewer.initialize(initialSubscriptions=[ROOT, *gone, host.other])
    listed = host.session in await host.viewer.sessions()
    await host.owner.result("disposeSession", host.session)
    for uri in gone:
        served = await reading.is_served(await host.client(), "subscribe", uri)
        host.check(not served, f"{uri} can be subscribed to after its session was disposed of")
    if listed:
        told = partial(announced, host.viewer, "root/sessionRemoved", host.session)
        await host.until(told, "root/sessionRemoved", rule="ahp-host.announces")
        still = host.session in await host.viewer.sessions()
        host.check(not still, "a disposed session is listed", "ahp-host.announces")
    await host.viewer.envelope((await host.rename(host.other))["origin"])
    host.viewer.socket.wire.drop()
    _, result = await reading.come_back(host, host.viewer, host.since, [*gone, host.other])
    kept = [each["resource"] for each in result.get("snapshots", ())]
    right = (
        sorted(result["missing"]) == sorted(gone) if "missing" in result else kept == [host.other]
    )
    host.check(right, "reconnect does not say which channels are gone", "ahp-host.reconnect")


@case(ONLY, "ahp-host.announces", "ahp-host.root-subscribers-only", "ahp-host.catalogue")
async def new_sessions(host: AudienceScene) -> None:
    """They are announced once listed, the pages add up, and an earlier refusal gave no access."""
    uris, stranger = [f"ahp-session:/{uuid4()}" for _ in range(4)], await host.client()
    await host.viewer.initialize(initialSubscriptions=[ROOT])
    host.viewer.socket.wire.drop()
    host.viewer, _ = await reading.come_back(host, host.viewer, host.since, [ROOT])
    await stranger.subscribe(ROOT, "root-state")
    stranger.notify("unsubscribe")
    await stranger.request("subscribe", uris[0])
    for uri in uris:
        await host.create(uri)
    await host.owner.subscribe(uris[0], STATE)
    await host.rename(uris[0])
    await stranger.barrier()
    host.check(not stranger.envelopes(uris[0]), "a subscribe that was refused brought actions")
    for uri in set(uris) & set(await host.viewer.sessions()):
        told = partial(announced, host.viewer, "root/sessionAdded", uri)
        await host.until(told, "root/sessionAdded", rule="ahp-host.announces")
    with blaming("ahp-host.catalogue"):
        for limit in (1, 2, 3, 4):
            await reading.pages_add_up(host, host.viewer, limit)
    if stranger.notices("root/sessionAdded"):
        host.warn("ahp-host.root-subscribers-only", "a client that left the root was told")


@case("ahp-host.announces", "ahp-host.snapshot", "ahp-host.echo")
async def reused_uri(host: AudienceScene) -> None:
    """A host may refuse the URI of a disposed session. If it does not, the session is a new one."""
    title = (await host.rename())["action"]["title"]
    await host.owner.result("disposeSession", host.session)
    await host.viewer.initialize(initialSubscriptions=[ROOT])
    provider = host.snapshot["state"]["provider"]
    if not await reading.is_served(host.owner, "createSession", host.session, provider=provider):
        return
    state = (await host.owner.subscribe(host.session, STATE))["state"]
    host.check(state["title"] != title, "it has the disposed session's title", "ahp-host.snapshot")
    await host.rename()
    if times := (await host.viewer.sessions()).count(host.session):
        host.check(times == 1, "the session is listed twice")
        told = partial(announced, host.viewer, "root/sessionAdded", host.session)
        await host.until(told, "root/sessionAdded")


@case("ahp-host.stable-pages", each={"created": "create", "disposed": "dispose"})
async def between_pages(host: AudienceScene, change: str) -> None:
    """A session that is there throughout is listed once, unless the cursor is refused."""
    ours = {host.session, host.other, *[await host.create() for _ in range(3)]}
    await host.viewer.initialize()
    before = await host.viewer.sessions()
    page = await host.viewer.result("listSessions", ROOT, "list-sessions-result", limit=2)
    first = [each["resource"] for each in page["items"]]
    if "nextCursor" not in page:
        return
    for uri in ours & set(first) if change == "dispose" else ():
        await host.owner.result("disposeSession", uri)
    if change == "create":
        await host.create()
    response = await host.viewer.request("listSessions", limit=2, cursor=page["nextCursor"])
    if "error" not in response:
        host.viewer.expect_shape("list-sessions-result", page := response["result"])
        listed = first + [each["resource"] for each in page["items"]]
        if "nextCursor" in page:
            listed += await host.viewer.sessions(cursor=page["nextCursor"])
        for uri in set(before) & set(await host.viewer.sessions()):
            host.equal(listed.count(uri), 1, "number of times that a session is listed")


@case("ahp-host.session-commands")
async def refused_commands(host: AudienceScene) -> None:
    """A URI in use, an unknown provider and an unknown session each get their own error."""
    absent, provider = f"ahp-session:/{uuid4()}", host.snapshot["state"]["provider"]
    host.dispose_later(absent)
    for method, uri, params, code in (
        ("createSession", absent, {"provider": "x-wiregate"}, Code.PROVIDER_NOT_FOUND),
        ("createSession", host.session, {"provider": provider}, Code.SESSION_EXISTS),
        ("disposeSession", absent, {}, Code.SESSION_NOT_FOUND),
    ):
        host.expect_error(await host.owner.request(method, uri, **params), code)


@case("ahp-host.unknown-meta", "ahp-host.echo-keeps-meta")
async def meta_on_every_call(host: AudienceScene) -> None:
    """The calls that concern a session work with unknown keys in `_meta`, which an echo keeps."""
    host.owner.extra = reading.META
    await host.owner.subscribe(uri := await host.create(), STATE)
    if await host.has_history():
        await host.owner.result("fetchTurns", await host.chat())
    echo = await host.owner.envelope(host.owner.dispatch(uri, samples.titled("M") | reading.META))
    host.check("rejectionReason" not in echo, "an action with _meta was rejected")
    await host.owner.result("disposeSession", uri)
    kept = echo["action"].get("_meta")
    host.equal(kept, reading.META["_meta"], "_meta in the echo", "ahp-host.echo-keeps-meta")


@case("ahp-host.history-cursor", part="history")
async def foreign_turn_cursor(host: AudienceScene) -> None:
    """`fetchTurns` takes no cursor that it never gave, nor one of the list of sessions."""
    if not await host.has_history():
        raise NotCovered("a new session has no chat")
    await turns.made_up_turn_cursor.script(host)
    cursor = (await host.owner.result("listSessions", limit=1)).get("nextCursor", "")
    if len(cursor) > 7:  # A short one, such as an offset, may mean something to both.
        response = await host.owner.request("fetchTurns", await host.chat(), cursor=cursor)
        host.expect_error(response, Code.INVALID_PARAMS)


@case("ahp-host.summary-follows")
async def title_in_the_list(host: AudienceScene) -> None:
    """A listed session's new title shows in the list."""
    title = (await host.rename())["action"]["title"]

    async def listed() -> list[str]:
        items = (await host.owner.result("listSessions"))["items"]
        return [item["title"] for item in items if item["resource"] == host.session]

    titles = await host.settled(listed, lambda titles: titles in ([], [title]))
    host.check(titles in ([], [title]), "the list has the session's old title")


@case("ahp-host.handshake-first")
async def writes_before_initialize(host: AudienceScene) -> None:
    """A connection that has not negotiated changes nothing, and is told nothing."""
    calls = [("disposeSession", host.other), ("createSession", f"{host.other}0")]
    calls += [("subscribe", host.session)]
    calls += [("fetchTurns", await host.chat())] if await host.has_history() else []
    async for early in reading.ungreeted(host, host.session):
        early.dispatch(host.session, samples.titled("Early"))
        for method, uri in calls:
            served = await reading.is_served(early, method, uri)
            host.check(not served, f"{method} was served before initialize")
        await host.rename()
        await host.owner.barrier()
        host.check(not early.envelopes(), "an action went to it before initialize")
    applied = [each["action"] for each in host.owner.envelopes() if "rejectionReason" not in each]
    host.check(samples.titled("Early") not in applied, "an action was applied before initialize")


@case("ahp-host.rejected-not-applied", part="chats")
async def rejected_action(host: AudienceScene) -> None:
    """An action whose echo has a `rejectionReason` is in no later snapshot."""
    chat, mark = await host.chat(), f"wiregate-{uuid4()}"
    for channel, action in (
        (chat, {"type": "chat/turnsLoaded", "turns": [samples.finished_turn(mark)]}),
        (host.session, {"type": "session/chatAdded", "summary": samples.chat_summary(mark)}),
    ):
        origin = host.owner.dispatch(channel, action)
        await host.rename()
        await host.owner.barrier()
        if "rejectionReason" in (host.owner.find(origin) or {}):
            snapshot = (await (await host.client()).result("subscribe", channel))["snapshot"]
            host.check(mark not in str(snapshot), f"a rejected {action['type']} was applied")


async def _reconnected(host: SessionScene) -> None:
    host.owner.socket.wire.drop()
    channels, seen = [ROOT, host.session], host.snapshot["fromSeq"]
    host.owner, _ = await reading.come_back(host, host.owner, seen, channels)


with_a_past = Varied(
    "with-a-past",
    "The cases that start no turn, for an owner that has reconnected and that frames rudely.",
    (
        *(turns.echo, turns.ten_actions_at_once, turns.unsubscribe, turns.replay),
        *(turns.made_up_turn_cursor, turns.invalid_action, turns.action_on_nothing),
        turns.action_on_a_disposed_session,
    ),
    {"reconnected": _reconnected},
    (TRICKLES, FRAGMENTS, SPRAWLS),
)
