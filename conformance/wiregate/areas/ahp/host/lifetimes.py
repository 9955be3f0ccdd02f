"""Sessions from their creation to their disposal, with no turn."""

import asyncio
from itertools import product

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.host import reading, rules, turns
from wiregate.areas.ahp.host.caller import expect_error
from wiregate.areas.ahp.host.ledger import ADDED
from wiregate.areas.ahp.host.rules import ANNOUNCES, ONLY, RECONNECT, SNAPSHOT, UNKNOWN
from wiregate.areas.ahp.host.scene import AudienceScene
from wiregate.engine.errors import NotCovered
from wiregate.live.cases import case
from wiregate.live.manners import FRAGMENTS, SPRAWLS, TRICKLES
from wiregate.live.variations import Varied
from wiregate_ref.ahp.protocol import ROOT, Code

LEFT_OUT, ACROSS_REUSE = "ahp-host.left-out-stays-out", "ahp-host.no-replay-across-reuse"
MORE_THAN_A_PAGE = 105


@case(UNKNOWN, RECONNECT, ANNOUNCES, each={"watched": True, "unwatched": False})
async def disposed_session(host: AudienceScene, watched: bool) -> None:
    """It and its chats are gone on every path, root subscribers are told, and the other stays."""
    gone = [host.session, *filter(None, [await host.first_chat()])]
    await host.viewer.initialize(ROOT, *gone, host.other)
    await host.viewer.sessions()
    for caller, uri in () if watched else product((host.owner, host.viewer), gone):
        caller.notify("unsubscribe", uri)
        await caller.barrier()
    await (host.viewer if watched else await host.client()).result("disposeSession", host.session)
    for uri in gone:
        await host.viewer.request("subscribe", uri)
    await host.rename(host.other)
    await host.audit()
    wanted = [*gone, host.other]
    await host.offer(initialSubscriptions=wanted)
    for seen in (host.since, 0, host.ledger.seq):
        host.viewer.socket.wire.drop()
        host.viewer, _ = await host.come_back(host.viewer, seen, wanted)


@case(ONLY, UNKNOWN, ANNOUNCES, SNAPSHOT)
async def similar_uris(host: AudienceScene) -> None:
    """Sessions whose URIs share a start, or differ in letter case, have nothing else in common."""
    await host.viewer.initialize(host.session)
    longer, upper = f"{host.session}0", host.session[:-36] + host.session[-36:].upper()
    for uri in (longer, upper):
        host.dispose_later(uri)
        if await host.try_to_create(uri):
            await host.owner.subscribe(uri)
            await (await host.client()).subscribe(uri)
            host.callers[-1].notify("unsubscribe", host.session)
    for uri in set(host.owner.account.channels) - {ROOT}:
        await host.rename(uri)
    await host.audit()
    await host.dispose()


@case(rules.REPLAY, rules.ORDER)
async def nobody_watches(host: AudienceScene) -> None:
    """What happens on a channel with no subscriber is in the replay, as it is in a snapshot."""
    chat = await host.first_chat() if host.scripted_model else None
    host.owner.notify("unsubscribe", host.session)
    channels = [host.other, host.session, *filter(None, [chat])]
    seen = (await host.viewer.initialize(*channels))["serverSeq"]
    if chat:
        await host.viewer.envelope(host.viewer.dispatch(chat, turns.new_turn("unwatched")))
    host.viewer.socket.close()
    await host.owner.barrier()
    host.owner.dispatch(host.session, samples.titled("Unwatched"))
    await host.let_time_pass(turns.REPLY_MS)
    await host.owner.barrier()
    back, _ = await host.come_back(host.viewer, seen, channels)
    await host.client(*channels)
    await back.envelope((await host.rename(host.other))["origin"])


@case(ONLY, ANNOUNCES, "ahp-host.root-subscribers-only")
async def new_sessions(host: AudienceScene) -> None:
    """They are announced and outlast their maker, and an earlier refusal gave no access."""
    maker, stranger = await host.client(), await host.client()
    await stranger.subscribe(ROOT)
    stranger.notify("unsubscribe")
    await stranger.request("subscribe", uri := host.no_channel())
    await stranger.barrier()
    host.dispose_later(uri)
    await maker.result("createSession", uri, provider=host.provider)
    await host.owner.subscribe(uri)
    await host.rename(uri)
    await maker.subscribe(uri)
    maker.socket.close()
    await stranger.catch_up()
    if stranger.notices(ADDED):
        host.warn("ahp-host.root-subscribers-only", "a client that left the root was told")


@case(rules.ONE_RESPONSE, rules.CATALOGUE, ANNOUNCES)
async def commands_at_once(host: AudienceScene) -> None:
    """Two clients create one session, and dispose of another amid other calls. All are answered."""
    await host.viewer.initialize()
    host.dispose_later(uri := host.no_channel())
    both = host.owner, host.viewer
    asked = [(each, each.start("createSession", uri, provider=host.provider)) for each in both]
    for method, each in product(("subscribe", "disposeSession", "subscribe", "fetchTurns"), both):
        asked.append((each, each.start(method, host.other)))
    for each, request in asked:
        await each.rpc.response(request)


@case(rules.CATALOGUE)
async def many_sessions(host: AudienceScene) -> None:
    """After sessions came, changed and went, pages of any size add up, also for two at once."""
    uris = [await host.create() for _ in range(5 if host.context.server else MORE_THAN_A_PAGE)]
    await host.let_time_pass(1000)
    await host.rename()
    for uri in (uris[0], uris[3]):
        await host.dispose(uri)
    await host.viewer.initialize()
    whole = sorted(await host.viewer.sessions())
    sizes = {max(1, len(whole) + more) for more in (-1, 0, 1000, -len(whole) * 2 // 3)}
    listings = [host.viewer.sessions(limit=size) for size in sizes]
    for listed in await asyncio.gather(*listings, host.owner.sessions(limit=min(sizes))):
        if not host.context.server or whole == sorted(await host.viewer.sessions()):
            host.equal(sorted(listed), whole, "sessions on the pages")


@case(ANNOUNCES, SNAPSHOT, rules.ECHO, LEFT_OUT, ACROSS_REUSE)
async def reused_uri(host: AudienceScene) -> None:
    """A host may refuse the URI of a disposed session. If it does not, the session is a new one."""
    await host.viewer.initialize(ROOT, host.session)
    (away := await host.watcher()).socket.wire.drop()
    for _ in range(2):
        title = (await host.rename())["action"]["title"]
        await host.dispose()
        await host.audit()
        if not await host.try_to_create(host.session):
            return
        state = (await host.owner.subscribe(host.session))["state"]
        host.check(state["title"] != title, "it has the disposed session's title", SNAPSHOT)
    origin = (await host.rename())["origin"]
    await host.viewer.catch_up()
    if host.viewer.find(origin):
        host.warn(LEFT_OUT, "a subscription to the disposed session passed to the new one")
    _, result = await host.come_back(away, host.since, [host.session])
    if result["type"] == "replay" and host.session not in result["missing"]:
        host.warn(ACROSS_REUSE, "the replay takes a new session for the disposed one")


@case("ahp-host.stable-pages", each=("created", "disposed", "renamed"))
async def between_pages(host: AudienceScene, change: str) -> None:
    """A session that is there throughout is listed once, unless the cursor is refused."""
    ours = {host.session, host.other, *[await host.create() for _ in range(3)]}
    await host.viewer.initialize()
    before, page = await host.viewer.sessions(), await host.viewer.result("listSessions", limit=2)
    listed, rest = [each["resource"] for each in page["items"]], page.get("nextCursor")
    await host.let_time_pass(1000)
    if change == "disposed":
        for uri in ours & set(listed):
            await host.dispose(uri)
    else:
        await (host.create() if change == "created" else host.rename())
    if rest is not None:
        page = (await host.viewer.request("listSessions", limit=2, cursor=rest)).get("result", {})
        listed += [each["resource"] for each in page.get("items", ())]
        listed += (
            await host.viewer.sessions(cursor=page["nextCursor"]) if "nextCursor" in page else []
        )
        for uri in set(before) & set(await host.viewer.sessions()) if page else ():
            host.equal(listed.count(uri), 1, "number of times that a session is listed")


@case("ahp-host.unknown-meta", "ahp-host.echo-keeps-meta")
async def meta_on_every_call(host: AudienceScene) -> None:
    """Each call has its usual effect with unknown keys in `_meta`, which an echo keeps."""
    host.owner.extra = host.viewer.extra = reading.META
    await host.owner.subscribe(uri := await host.create())
    await host.viewer.initialize(uri)
    if await host.has_history():
        await host.owner.result("fetchTurns", await host.chat())
    echo = await host.owner.envelope(host.owner.dispatch(uri, samples.titled("M") | reading.META))
    host.check("rejectionReason" not in echo, "an action with _meta was rejected")
    host.viewer.socket.wire.drop()
    back, _ = await host.come_back(host.viewer, echo["serverSeq"], [uri, host.other])
    back.notify("unsubscribe", uri)
    await back.barrier()
    await host.rename(uri)
    await host.dispose(uri)
    echoed = echo["action"].get("_meta")
    host.equal(echoed, reading.META["_meta"], "_meta in the echo", "ahp-host.echo-keeps-meta")


@case("ahp-host.history-cursor", part="history")
async def foreign_turn_cursor(host: AudienceScene) -> None:
    """`fetchTurns` takes no cursor that it never gave, nor one of the list of sessions."""
    if not await host.has_history():
        raise NotCovered("a new session has no chat")
    await turns.made_up_turn_cursor(host)
    cursor = (await host.owner.result("listSessions", limit=1)).get("nextCursor", "")
    if len(cursor) > 7:  # A short one, such as an offset, may mean something to both.
        response = await host.owner.request("fetchTurns", await host.chat(), cursor=cursor)
        expect_error(response, Code.INVALID_PARAMS)


@case("ahp-host.summary-follows")
async def title_in_the_list(host: AudienceScene) -> None:
    """A listed session's new title shows in the list."""
    title = (await host.rename())["action"]["title"]

    async def listed() -> list[str]:
        items = (await host.owner.result("listSessions"))["items"]
        return [item["title"] for item in items if item["resource"] == host.session]

    titles = await host.settled(listed, lambda titles: titles in ([], [title]))
    host.check(titles in ([], [title]), "the list has the session's old title")


rudely = Varied(
    "rudely",
    "Cases that start no turn, for clients that frame their messages rudely.",
    (turns.echo, turns.ten_actions_at_once),
    {},
    (TRICKLES, FRAGMENTS, SPRAWLS),
)
