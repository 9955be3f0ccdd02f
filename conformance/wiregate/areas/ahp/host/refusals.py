"""What a host refused or left out has no effect, at once or later."""

from collections.abc import Callable
from itertools import product
from uuid import uuid4

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.host import reading
from wiregate.areas.ahp.host.audience import ONLY, STATE, AudienceScene
from wiregate.live.cases import case
from wiregate_ref.ahp.protocol import ROOT, Code, Json

EARLY = "ahp-host.early-actions-dropped"
MARKED_ACTIONS: tuple[Callable[[str], Json], ...] = (
    lambda mark: {"type": "chat/turnsLoaded", "turns": [samples.finished_turn(mark)]},
    lambda mark: {"type": "session/chatAdded", "summary": samples.chat_summary(mark)},
    samples.titled,
)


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
    snapshot = await (await host.client()).subscribe(host.session, STATE)
    host.expect_current(snapshot, "ahp-host.session-commands")


@case("ahp-host.handshake-first", ONLY, EARLY)
async def writes_before_initialize(host: AudienceScene) -> None:
    """A connection that has not negotiated changes nothing and is told nothing, even later."""
    host.dispose_later(absent := f"ahp-session:/{uuid4()}")
    calls = [("disposeSession", host.other), ("createSession", absent), ("subscribe", host.session)]
    calls += [("fetchTurns", await host.chat())] if await host.has_history() else []
    provider = {"provider": host.snapshot["state"]["provider"]}

    def applied(title: str) -> bool:
        echoes = host.owner.envelopes()
        return samples.titled(title) in [e["action"] for e in echoes if "rejectionReason" not in e]

    async for early in reading.ungreeted(host, host.session):
        early.dispatch(host.session, samples.titled(early.id))
        for method, uri in calls:
            params = provider if method == "createSession" else {}
            served = await reading.is_served(early, method, uri, **params)
            host.check(not served, f"{method} was served before initialize")
        await host.rename()
        await host.owner.barrier()
        host.check(not early.envelopes(), "an action went to it before initialize")
        host.check(not applied(early.id), "an action was applied before initialize")
        offer = {"protocolVersions": [await host.version()], "clientId": early.id}
        if await reading.is_served(early, "initialize", ROOT, **offer):
            await early.barrier()
            origin = (await host.rename())["origin"]
            await early.barrier()
            host.check(not early.find(origin), "a refused subscription began with initialize", ONLY)
            if applied(early.id):
                host.warn(EARLY, "an action from before initialize was applied after it")
    for uri, exists in ((host.other, True), (absent, False)):
        served = await reading.is_served(await host.client(), "subscribe", uri)
        host.check(served == exists, "a request that was refused before initialize took effect")


@case("ahp-host.left-out-stays-out", each={name: name for name in ("initialize", "reconnect")})
async def unknown_channel_in(host: AudienceScene, handshake: str) -> None:
    """A channel that a handshake left out is not subscribed to once someone creates it."""
    wanted = [absent := f"ahp-session:/{uuid4()}", host.session]
    if handshake == "reconnect":
        await host.viewer.initialize(initialSubscriptions=[host.session])
        host.viewer.socket.wire.drop()
        host.viewer, _ = await reading.come_back(host, host.viewer, host.since, wanted)
    elif "error" in await host.viewer.offer([await host.version()], initialSubscriptions=wanted):
        return
    await host.owner.subscribe(await host.create(absent), STATE)
    origin = (await host.rename(absent))["origin"]
    await host.viewer.barrier()
    host.check(not host.viewer.find(origin), f"a channel that {handshake} left out brought actions")


@case("ahp-host.rejected-not-applied", part="chats")
async def rejected_action(host: AudienceScene) -> None:
    """An action whose echo has a `rejectionReason` is in no later snapshot, nor in the list.

    Each goes to a chat and to a session, so that some are for the wrong kind of channel.
    """
    chat, reader = await host.chat(), await host.client()
    for channel, marked in product((chat, host.session), MARKED_ACTIONS):
        action = marked(mark := f"wiregate-{uuid4()}")
        origin = host.owner.dispatch(channel, action)
        await host.rename(host.other)  # Not this session, whose title may be the evidence.
        await host.owner.barrier()
        if "rejectionReason" in (host.owner.find(origin) or {}):
            views = [await reader.result("subscribe", uri) for uri in (chat, host.session)]
            views.append(await reader.result("listSessions"))
            host.check(mark not in str(views), f"a rejected {action['type']} was applied")
