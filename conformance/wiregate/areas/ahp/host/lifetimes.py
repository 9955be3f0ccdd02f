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


@case("ahp-host.no-replay-across-reuse")
async def reconnect_to_a_reused_uri(host: AudienceScene) -> None:
    """A client that knew the old session is told that it is gone, or gets the new one's state."""
    await host.viewer.initialize(initialSubscriptions=[host.session])
    host.viewer.socket.wire.drop()
    await host.rename()
    await host.owner.result("disposeSession", host.session)
    provider = host.snapshot["state"]["provider"]
    if await reading.is_served(host.owner, "createSession", host.session, provider=provider):
        _, result = await reading.come_back(host, host.viewer, host.since, [host.session])
        told = result["type"] == "snapshot" or host.session in result["missing"]
        host.check(told, "the replay takes a new session for the disposed one")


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


@case("ahp-host.unknown-meta", "ahp-host.echo-keeps-meta")
async def meta_on_every_call(host: AudienceScene) -> None:
    """Each call has its usual effect with unknown keys in `_meta`, which an echo keeps."""
    host.owner.extra = host.viewer.extra = reading.META
    await host.owner.subscribe(uri := await host.create(), STATE)
    await host.viewer.initialize(initialSubscriptions=[uri])
    if await host.has_history():
        await host.owner.result("fetchTurns", await host.chat())
    echo = await host.owner.envelope(host.owner.dispatch(uri, samples.titled("M") | reading.META))
    host.check("rejectionReason" not in echo, "an action with _meta was rejected")
    await host.viewer.envelope(echo["origin"])
    host.viewer.socket.wire.drop()
    back, _ = await reading.come_back(host, host.viewer, echo["serverSeq"], [uri, host.other])
    back.notify("unsubscribe", uri)
    await back.barrier()
    left, kept = [(await host.rename(each))["origin"] for each in (uri, host.other)]
    await back.envelope(kept)
    host.check(not back.find(left), "an unsubscribe with _meta was ignored")
    await host.owner.result("disposeSession", uri)
    served = await reading.is_served(back, "subscribe", uri)
    host.check(not served, "a disposeSession with _meta was ignored")
    echoed = echo["action"].get("_meta")
    host.equal(echoed, reading.META["_meta"], "_meta in the echo", "ahp-host.echo-keeps-meta")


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
