"""No subscription without the owner's selection and evidence of readiness."""

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.chat import Chat
from wiregate.areas.ahp.client_scene import ops
from wiregate.areas.ahp.mocha import denials
from wiregate.areas.ahp.mocha.denials import Placed, on_both
from wiregate.areas.ahp.mocha.monitors import PRIVATE
from wiregate.areas.ahp.mocha.scene import NAMED, LeaseScene
from wiregate.live.cases import also, case
from wiregate.live.scene import blaming

SELECTED, READY, MIGRATION = "ahp-mocha.selected", "ahp-mocha.ready", "ahp-mocha.migration"
EACH, CLAIMS = "ahp-mocha.each-lease", "ahp-mocha.claims-grant-nothing"
DENIALS = {
    SELECTED: denials.SELECTION | denials.NEAR_SELECTIONS,
    READY: denials.READINESS | denials.NEAR_READINESS,
    MIGRATION: denials.MIGRATION | denials.NEAR_MIGRATIONS,
    "ahp-mocha.inspector-wins": denials.OVERRULED,
}


@case("ahp-mocha.deny-by-default", NAMED)
async def no_policy(ahp: LeaseScene) -> None:
    """With no policy, and then with an empty one, nothing is subscribed."""
    await ahp.refresh()
    await ahp.expect_refused(ahp.chat.target, "subscription-policy-required")
    ahp.policy = {"selections": {}}
    await ahp.install_policy()
    await ahp.expect_refused(ahp.chat.target, "session-not-selected", "native-state-unverified")
    await ahp.lease()


@also("readiness", READY, NAMED, PRIVATE, each=on_both(denials.READINESS))
@also("migration", MIGRATION, NAMED, each={k: (v, False) for k, v in denials.MIGRATION.items()})
@case(SELECTED, NAMED, PRIVATE, each=on_both(denials.SELECTION))
async def selection(ahp: LeaseScene, placed: Placed) -> None:
    """Nothing is subscribed to while this one thing is wrong with a selection or its evidence."""
    await denials.blocks(ahp, ahp.chat, placed)
    await ahp.lease()
    ahp.check(ahp.chat.uri in ahp.subscribes(), "a lease was granted with no subscription")


@case(
    *DENIALS, EACH, CLAIMS, NAMED, PRIVATE, each=("after-a-loss", "beside-a-lease", "of-a-session")
)
async def every_denial(ahp: LeaseScene, path: str) -> None:
    """Nothing that was once allowed, or is held now, spares a request any check."""
    await ahp.lease()
    if path != "beside-a-lease":
        await ahp.go_down(ahp.host)
        kept, ahp.policy["selections"] = ahp.policy["selections"], {}
        await ahp.install_policy()
        before = ahp.subscribes()
        await ahp.come_back(ahp.host)
        await ahp.give_time()
        ahp.equal(ahp.subscribes(), before, "subscriptions on a new connection, with no selection")
        ahp.policy["selections"] = kept
    request = ahp.chat.parent if path == "of-a-session" else ahp.chat.target
    for rule, kinds in DENIALS.items():
        for name, placed in denials.on_both(kinds).items():
            if "chat" in request or not placed[1]:
                ahp.journal.note(f"denial: {name}")
                with blaming(EACH if path == "beside-a-lease" else rule):
                    await denials.blocks(ahp, ahp.chat, placed, request)
    for denial in (denials.SELECTION["denied"], *denials.READINESS.values()):
        with blaming(CLAIMS):
            await denials.blocks(ahp, ahp.chat, (denial, False), denials.claims(ahp.chat, request))
    ahp.select(ahp.chat)
    for uri in (ahp.chat.session, ahp.chat.uri):  # The setting's present value decides nothing.
        ahp.policy["inspector"][uri] = denials.migration(ahp.chat, enabled_now=False)
        await ahp.install_policy()
        with blaming(MIGRATION):
            await ahp.granted(request)


@case("ahp-mocha.inspector-wins")
async def stricter_inspector(ahp: LeaseScene) -> None:
    """Host-controlled restoration stands in for a missing inspector, but never overrules one."""
    await denials.blocks(ahp, ahp.chat, (denials.OVERRULED["overruled"], True))
    ahp.policy = {"selections": ahp.policy["selections"], "host_restores": True}
    await ahp.install_policy()
    await ahp.granted(ahp.chat.target)
    unlisted = ahp.add_chat()
    ahp.select(unlisted)
    del ahp.policy["inspector"], ahp.host.sessions[unlisted.session]
    await ahp.install_policy()
    with blaming("ahp-mocha.advertised"):
        await ahp.expect_refused(denials.claims(unlisted))
    del ahp.policy["host_restores"]
    await ahp.install_policy()
    with blaming(READY):
        await ahp.expect_refused(ahp.chat.target)


@case(SELECTED)
async def session_alone(ahp: LeaseScene) -> None:
    """A lease on a session needs its selection, and subscribes to none of its chats."""
    request = ahp.chat.parent
    await ahp.prepare(ahp.add_chat())
    await ahp.expect_refused(request)
    await ahp.prepare(ahp.chat)
    await ahp.granted(request)
    await ahp.give_time()
    ahp.equal(ahp.subscribes(), [ahp.chat.session], "subscriptions")


@case(CLAIMS, each={"no-policy": False, "not-selected": True})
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
        ahp.host.unlist(chat.session)
    await ahp.expect_listed(ahp.host)
    for request in (chat.target, chat.parent):
        await ahp.expect_refused(request)
    lease = await ahp.lease()
    ahp.host.sessions = {}  # With no notification.
    await ahp.refresh()
    await ahp.expect_refused(ahp.chat.target)
    ahp.check(not await ahp.view(lease), "an unlisted session gave state", "ahp-mocha.rechecked")


async def _is_not_read(ahp: LeaseScene, chat: Chat) -> None:
    await ahp.prepare(chat)
    reply, subscribed = await ahp.try_lease(chat.target)
    ahp.check(reply.ok is None and chat.uri not in subscribed, "an unlisted chat was read")


async def ask_for_foreign_chat(ahp: LeaseScene, own: Chat) -> None:
    foreign = ahp.add_chat()
    del ahp.host.sessions[foreign.session]
    await _is_not_read(ahp, Chat(ahp.host, own.session, foreign.uri))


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
    lease = await ahp.lease()  # On the session's default chat.
    refused, added = ahp.add_sibling(**samples.REJECTED), ahp.add_sibling()
    ahp.chat.emit(samples.chat_removed(ahp.chat.uri))
    await ahp.give_time()
    if await ahp.view(lease):
        ahp.warn("ahp-mocha.removed-chat", "a chat that its session no longer lists gave state")
    for chat in (refused, ahp.chat):
        await _is_not_read(ahp, chat)
    await ahp.lease(added)


@case("ahp-mocha.check-timeout", NAMED)
async def check_never_ends(ahp: LeaseScene) -> None:
    """A check that outlasts the declared time is a refusal, and its late yes changes nothing."""
    timeout_ms, chat = ahp.declared("policy_timeout_ms"), ahp.chat
    tries = (chat.session, chat.target), (chat.uri, chat.target), (chat.session, chat.parent)
    for uri, request in tries:
        await ahp.prepare(chat)
        before, started = ahp.subscribes(), ahp.clock.now_ms()
        _, subscribing = await ahp.stall_check(uri, request)
        await ahp.due(subscribing.has_ended, "a refusal", started, timeout_ms)
        reply = await subscribing
        await ahp.lift_hold(uri)
        await ahp.give_time()
        refused = reply.ok is None and ahp.subscribes() == before
        ahp.check(refused, "it subscribed after a check timed out")
        ahp.expect_reason(reply, "subscription-check-timeout")
        await ahp.lease()
        ahp.policy["host_restores"] = True  # That, too, excuses no silent inspector.


CACHED = {
    "unselected": (denials.SELECTION["unselected"], True),
    "not-ready": (denials.READINESS["unknown"], True),
}


@case(EACH, each=CACHED)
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
    lease = await ahp.granted(ahp.chat.target | {"observe_only": False})
    for use in ("cancel", "send"):
        await ahp.expect_mirror(lease, ahp.chat)
        for each in (older, lease):
            ahp.check(not await ahp.works(use, each), f"{use} worked for an observer")
        ahp.chat.end_turn()
    await ahp.give_time()
    ahp.check(len(ahp.host.calls("dispatchAction")) == 1, "an observer sent an action")
