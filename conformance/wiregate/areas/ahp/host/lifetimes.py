"""Sessions from their creation to their disposal, with no turn."""

from functools import partial
from uuid import uuid4

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.host import reading, turns
from wiregate.areas.ahp.host.audience import ONLY, STATE, AudienceScene
from wiregate.areas.ahp.host.scene import SessionScene
from wiregate.areas.ahp.host.turns import announced
from wiregate.live.cases import case
from wiregate.live.manners import FRAGMENTS, SPRAWLS, TRICKLES
from wiregate.live.scene import blaming
from wiregate.live.variations import Varied
from wiregate_ref.ahp.protocol import ROOT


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
    async for early in reading.ungreeted(host):
        early.dispatch(host.session, samples.titled("Early"))
        for method, uri in (("disposeSession", host.other), ("createSession", f"{host.other}0")):
            served = await reading.is_served(early, method, uri)
            host.check(not served, f"{method} was served before initialize")
        await host.rename()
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
