"""What a host refused or left out has no effect, at once or later."""

from collections.abc import Callable
from itertools import product
from uuid import uuid4

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.host import reading
from wiregate.areas.ahp.host.caller import expect_error
from wiregate.areas.ahp.host.rules import HANDSHAKE, ONLY, REJECTED, REPLAY
from wiregate.areas.ahp.host.scene import AudienceScene
from wiregate.live.cases import case
from wiregate_ref.ahp.protocol import ROOT, Code, Json

EARLY = "ahp-host.early-actions-dropped"
MARKED_ACTIONS: tuple[Callable[[str], Json], ...] = (
    samples.turns_loaded,
    samples.chat_added,
    lambda mark: {"type": "session/titleChanged", "title": [mark]},
    samples.titled,
)


@case("ahp-host.session-commands")
async def refused_commands(host: AudienceScene) -> None:
    """A URI in use, an unknown provider and an unknown session each get their own error."""
    absent, provider = host.no_channel(), host.provider
    host.dispose_later(absent)
    for method, uri, params, code in (
        ("createSession", absent, {"provider": "x-wiregate"}, Code.PROVIDER_NOT_FOUND),
        ("createSession", host.session, {"provider": provider}, Code.SESSION_EXISTS),
        ("disposeSession", absent, {}, Code.SESSION_NOT_FOUND),
    ):
        expect_error(await host.owner.request(method, uri, **params), code)
    for odd in (None, 7, [7]):
        await host.owner.request("createSession", absent, provider=odd)


@case(HANDSHAKE, ONLY, EARLY)
async def writes_before_initialize(host: AudienceScene) -> None:
    """A connection that has not negotiated changes nothing and is told nothing, even later."""
    host.dispose_later(absent := host.no_channel())
    calls = [("disposeSession", host.other), ("createSession", absent), ("subscribe", host.session)]
    if await host.has_history():
        calls += product(("fetchTurns", "subscribe"), [await host.chat()])
    provider = {"provider": host.provider}

    def applied(title: str) -> bool:
        echoes = host.owner.envelopes()
        return samples.titled(title) in [e["action"] for e in echoes if "rejectionReason" not in e]

    async for early in reading.ungreeted(host, host.session):
        early.dispatch(host.session, samples.titled(early.id))
        for method, uri in calls:
            served = await early.is_served(method, uri, **provider if uri == absent else {})
            host.check(not served, f"{method} was served before initialize")
        calls.append(calls.pop(0))  # A host that hangs up hears only the first.
        for method, uri in calls:
            early.notify(method, uri, **provider)
        await early.is_served("ping")
        await host.give_time()
        await host.rename()
        host.check(not applied(early.id), "an action was applied before initialize")
        early.extra = {}
        if await early.is_served("initialize"):
            await early.barrier()
            await host.rename()
            if applied(early.id):
                host.warn(EARLY, "an action from before initialize was applied after it")
    await host.create()  # The viewer, who is still silent, must not hear of it.
    for uri, exists in ((host.other, True), (absent, False)):
        host.viewer = await host.client()
        host.viewer.account.judged = False
        served = await host.viewer.is_served("subscribe", uri)
        host.check(served == exists, "a request that was refused before initialize took effect")


@case("ahp-host.left-out-stays-out", each=("initialize", "reconnect"))
async def unknown_channel_in(host: AudienceScene, handshake: str) -> None:
    """A channel that a handshake left out is not subscribed to once someone creates it."""
    wanted = [absent := host.no_channel(), host.session]
    if handshake == "reconnect":
        await host.viewer.initialize(host.session)
        host.viewer.socket.wire.drop()
        host.viewer, _ = await host.come_back(host.viewer, host.since, wanted)
    elif "error" in await host.viewer.request("initialize", initialSubscriptions=wanted):
        return
    await host.owner.subscribe(await host.create(absent))
    origin = (await host.rename(absent))["origin"]
    await host.viewer.catch_up()
    host.check(not host.viewer.find(origin), f"a channel that {handshake} left out brought actions")


@case(REJECTED, REPLAY, part="chats")
async def rejected_action(host: AudienceScene) -> None:
    """An action whose echo has a `rejectionReason` changes no snapshot, nor the list.

    Each goes to the root, a chat and a session, so that some are for the wrong kind of channel.
    """
    channels, reader = [ROOT, await host.chat(), host.session], await host.client()

    async def look() -> tuple[int, list[Json]]:
        states = [(await reader.subscribe(uri))["state"] for uri in channels]
        await host.rename(host.other)  # Not this session, whose title may be the evidence.
        echoes = (each for each in host.owner.envelopes() if each["channel"] in channels[1:])
        return sum("rejectionReason" not in each for each in echoes), states

    await host.viewer.initialize(*channels)
    host.viewer.socket.close()
    await host.let_time_pass(1000)
    accepted, before = await look()
    for channel, marked in product(channels, MARKED_ACTIONS):
        action = marked(mark := f"wiregate-{uuid4()}")
        origin = host.owner.dispatch(channel, action)
        await host.rename(host.other)
        if "rejectionReason" not in (host.owner.find(origin) or {}):
            accepted = -1
            await host.rename()  # It may have taken a title that is no text.
            continue
        now, after = await look()
        applied = mark in str([after, await reader.result("listSessions")])
        changed = now == accepted and after[1:] != before[1:]
        host.check(not (applied or changed), f"a rejected {action['type']} changed the state")
        accepted, before = now, after
    await host.come_back(host.viewer, host.since, channels)
