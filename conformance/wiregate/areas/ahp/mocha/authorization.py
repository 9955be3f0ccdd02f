"""No subscription without the owner's selection and evidence of readiness."""

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.client_scene import Chat, ops
from wiregate.areas.ahp.mocha import denials
from wiregate.areas.ahp.mocha.catalogue import remove
from wiregate.areas.ahp.mocha.denials import Placed, on_both
from wiregate.areas.ahp.mocha.monitors import PRIVATE
from wiregate.areas.ahp.mocha.scene import NAMED, LeaseScene
from wiregate.live.cases import case
from wiregate.live.scene import blaming
from wiregate_ref.ahp.protocol import Json

BOTH = "ahp-mocha.both-checks-first"


async def _blocks_until_removed(ahp: LeaseScene, placed: Placed) -> None:
    await denials.blocks(ahp, ahp.chat, placed)
    await ahp.lease()
    ahp.check(ahp.chat.uri in ahp.subscribes(), "a lease was granted with no subscription")


@case("ahp-mocha.deny-by-default", NAMED)
async def no_policy(ahp: LeaseScene) -> None:
    """With no policy, and then with an empty one, nothing is subscribed."""
    await ahp.refresh()
    await ahp.expect_refused(ahp.chat.target, "subscription-policy-required")
    ahp.policy = {"selections": {}}
    await ahp.install_policy()
    await ahp.expect_refused(ahp.chat.target, "session-not-selected", "native-state-unverified")
    await ahp.lease()


@case("ahp-mocha.selected", NAMED, PRIVATE, each=on_both(denials.SELECTION))
async def selection(ahp: LeaseScene, placed: Placed) -> None:
    """A chat is not subscribed to unless both it and its session are selected, exactly."""
    await _blocks_until_removed(ahp, placed)


@case("ahp-mocha.ready", NAMED, PRIVATE, each=on_both(denials.READINESS))
async def readiness(ahp: LeaseScene, placed: Placed) -> None:
    """A selected chat is not subscribed to without evidence that it is ready."""
    await _blocks_until_removed(ahp, placed)


@case("ahp-mocha.migration", NAMED, each={k: (v, False) for k, v in denials.MIGRATION.items()})
async def migration(ahp: LeaseScene, placed: Placed) -> None:
    """A legacy session is subscribed to only if every point of its migration is verified."""
    await denials.blocks(ahp, ahp.chat, placed)
    await denials.blocks(ahp, ahp.chat, (placed[0], True))
    ahp.policy["inspector"][ahp.chat.session] = denials.migration(ahp.chat)
    await ahp.install_policy()
    reply, _ = await ahp.try_lease(ahp.chat.target)
    ahp.check(reply.ok is not None, "a verified migration was refused")


@case("ahp-mocha.inspector-wins")
async def stricter_inspector(ahp: LeaseScene) -> None:
    """Host-controlled restoration stands in for a missing inspector, but never overrules one."""
    for placed in on_both(denials.OVERRULED).values():
        await denials.blocks(ahp, ahp.chat, placed)
    ahp.policy = {"selections": ahp.policy["selections"], "host_restores": True}
    await ahp.install_policy()
    reply, _ = await ahp.try_lease(ahp.chat.target)
    ahp.check(reply.ok is not None, "restoration of a selected session was refused")
    unlisted = ahp.add_chat()
    ahp.select(unlisted)
    del ahp.policy["inspector"], ahp.host.sessions[unlisted.session]
    await ahp.install_policy()
    with blaming("ahp-mocha.advertised"):
        await ahp.expect_refused(denials.claims(unlisted))
    del ahp.policy["host_restores"]
    await ahp.install_policy()
    with blaming("ahp-mocha.ready"):
        await ahp.expect_refused(ahp.chat.target)


@case("ahp-mocha.selected")
async def session_alone(ahp: LeaseScene) -> None:
    """A lease on a session needs its selection, and subscribes to none of its chats."""
    request = ahp.chat.parent
    await ahp.prepare(ahp.add_chat())
    await ahp.expect_refused(request)
    await ahp.prepare(ahp.chat)
    reply, subscribed = await ahp.try_lease(request)
    ahp.check(reply.ok is not None, "a selected, ready session was refused")
    ahp.equal(subscribed, [ahp.chat.session], "subscriptions")


@case("ahp-mocha.claims-grant-nothing", each={"no-policy": False, "not-selected": True})
async def request_claims_ownership(ahp: LeaseScene, installed: bool) -> None:
    """Owner flags, ids and a policy inside the request do not stand in for a selection."""
    await ahp.refresh()
    ahp.select(ahp.chat)
    ahp.policy["selections"] = {}
    if installed:
        await ahp.install_policy()
    await ahp.expect_refused(denials.claims(ahp.chat))
    await ahp.lease()


@case("ahp-mocha.advertised", each={"never-listed": False, "removed": True})
async def unlisted_session(ahp: LeaseScene, was_listed: bool) -> None:
    """A selected session that is not in the catalogue is not subscribed to."""
    chat = ahp.add_chat()
    if not was_listed:
        del ahp.host.sessions[chat.session]
    await ahp.prepare(chat)
    if was_listed:
        remove(ahp.host, chat.session)
    await ahp.expect_listed(ahp.host)
    for request in (chat.target, chat.parent):
        await ahp.expect_refused(request)
    lease = await ahp.lease()
    ahp.host.sessions = {}  # With no notification.
    await ahp.refresh()
    await ahp.expect_refused(ahp.chat.target)
    ahp.check(not await ahp.view(lease), "an unlisted session gave state", "ahp-mocha.rechecked")


async def ask_for_foreign_chat(ahp: LeaseScene, own: Chat) -> None:
    foreign = ahp.add_chat()
    del ahp.host.sessions[foreign.session]
    mixed = Chat(ahp.host, own.session, foreign.uri)
    await ahp.prepare(mixed)
    reply, subscribed = await ahp.try_lease(mixed.target)
    ahp.check(reply.ok is None and foreign.uri not in subscribed, "another session's chat was read")


@case("ahp-mocha.advertised")
async def chat_of_another_session(ahp: LeaseScene) -> None:
    """A chat is not reached through a session that does not list it."""
    await ask_for_foreign_chat(ahp, ahp.chat)
    await ahp.lease()


@case("ahp-mocha.advertised", "ahp-mocha.removed-chat")
async def chats_come_and_go(ahp: LeaseScene) -> None:
    """Beside a lease on the session, a chat counts from its accepted addition to its removal."""
    await ahp.prepare(ahp.chat)
    await ahp.try_lease(ahp.chat.parent)
    refused, added = (Chat(ahp.host, ahp.chat.session, f"ahp-chat:/{n}") for n in "ab")
    removed, lease = ahp.chat, await ahp.lease()  # The session's default chat.
    for chat in (refused, added):
        ahp.host.states[chat.uri] = samples.chat_summary(chat.uri) | {"turns": []}
        action = {"type": "session/chatAdded", "summary": samples.chat_summary(chat.uri)}
        verdict = {"rejectionReason": "No"} if chat is refused else {}
        ahp.host.emit(chat.session, action, **verdict)
    ahp.host.emit(removed.session, {"type": "session/chatRemoved", "chat": removed.uri})
    await ahp.settle()
    if await ahp.view(lease):
        ahp.warn("ahp-mocha.removed-chat", "a chat that its session no longer lists gave state")
    for chat in (refused, removed):
        await ahp.prepare(chat)
        reply, subscribed = await ahp.try_lease(chat.target)
        ahp.check(reply.ok is None and chat.uri not in subscribed, "an unlisted chat was read")
    await ahp.lease(added)


@case(BOTH, each={"session": False, "chat": True})
async def slow_check(ahp: LeaseScene, on_chat: bool) -> None:
    """While either check is unfinished, not even the session is subscribed to."""
    uri = ahp.chat.uri if on_chat else ahp.chat.session
    await ahp.prepare(ahp.chat)
    await ahp.hold_inspector(uri)
    _, subscribing = ahp.start_subscribe(ahp.chat.target)
    await ahp.client.event("inspecting", channel=uri)
    ahp.check(await ahp.still_waiting(subscribing), "subscribe ended during a check")
    ahp.equal(ahp.subscribes(), [], "subscriptions during a check")
    await ahp.lift_hold(uri)
    ahp.check((await subscribing).ok is not None, "the lease was refused after both checks passed")
    ahp.chat = ahp.add_sibling()  # Once more, where the session is already held.
    await ahp.prepare(ahp.chat)
    await ahp.hold_inspector(uri := ahp.chat.uri if on_chat else uri)
    _, subscribing = ahp.start_subscribe(ahp.chat.target)
    await ahp.client.event("inspecting", channel=uri)
    ahp.check(await ahp.still_waiting(subscribing), "subscribe ended during a check")
    ahp.check(ahp.chat.uri not in ahp.subscribes(), "a chat was subscribed to during a check")


@case("ahp-mocha.check-timeout", NAMED)
async def check_never_ends(ahp: LeaseScene) -> None:
    """A check that outlasts the declared time is a refusal, and its late yes changes nothing."""
    await _times_out(ahp, ahp.chat.session, ahp.chat.target)


@case("ahp-mocha.check-timeout", NAMED)
async def chat_check_never_ends(ahp: LeaseScene) -> None:
    """The same for the chat's check where the host may restore, and then for a session alone."""
    ahp.policy["host_restores"] = True
    await _times_out(ahp, ahp.chat.uri, ahp.chat.target)
    await _times_out(ahp, ahp.chat.session, ahp.chat.parent)


async def _times_out(ahp: LeaseScene, uri: str, request: Json) -> None:
    timeout_ms, before = ahp.declared("policy_timeout_ms"), ahp.subscribes()
    await ahp.prepare(ahp.chat)
    await ahp.hold_inspector(uri)
    started = ahp.clock.now_ms()
    _, subscribing = ahp.start_subscribe(request)
    await ahp.client.event("inspecting", channel=uri)
    await ahp.pass_time_to(started + timeout_ms - 1 - ahp.clock.slack_ms)
    ahp.check(await ahp.still_waiting(subscribing), "the check was cut short")
    await ahp.pass_time_to(started + timeout_ms)
    reply = await subscribing
    await ahp.lift_hold(uri)
    await ahp.settle()
    refused = reply.ok is None and ahp.subscribes() == before
    ahp.check(refused, "it subscribed after a check timed out")
    if reply.reason != "subscription-check-timeout":
        ahp.warn(NAMED, f"the error is {reply.reason}, and not subscription-check-timeout")
    await ahp.lease()


CACHED = {
    "unselected": (denials.SELECTION["unselected"], True),
    "not-ready": (denials.READINESS["unknown"], True),
}


@case("ahp-mocha.each-lease", each=CACHED)
async def second_lease_on_a_held_channel(ahp: LeaseScene, placed: Placed) -> None:
    """A channel that is already mirrored is no reason to skip the checks."""
    await ahp.lease()
    await denials.blocks(ahp, ahp.chat, placed)
    await denials.blocks(ahp, ahp.chat, (placed[0], False))


@case("ahp-mocha.observe-only", needs=ops("send", "cancel"))
async def observe_only(ahp: LeaseScene) -> None:
    """An observer needs a selection, and then can read but not act. Nor can an older lease."""
    older = await ahp.lease()
    await ahp.must("send", lease=older, text=ahp.prompt())
    ahp.policy["observe_only"] = True
    await denials.blocks(ahp, ahp.add_sibling(), CACHED["unselected"])
    lease, subscribing = ahp.start_subscribe(ahp.chat.target | {"observe_only": False})
    await subscribing
    for use in ("cancel", "send"):
        await ahp.expect_mirror(lease, ahp.chat)
        for each in (older, lease):
            reply = await ahp.ask(use, lease=each, **{"text": "Hi"} if use == "send" else {})
            ahp.check(reply.ok is None, f"{use} worked for an observer")
        if active := ahp.chat.state.get("activeTurn"):
            ahp.chat.emit(samples.turn_ended(active["id"]))
    await ahp.settle()
    ahp.check(len(ahp.host.calls("dispatchAction")) == 1, "an observer sent an action")
