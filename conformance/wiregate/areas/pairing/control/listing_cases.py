"""Only what a host lists now can be restored."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.chat import ahead_of_the_snapshot
from wiregate.areas.pairing.control.chats import SaltedChat, announce_chat
from wiregate.areas.pairing.control.scene import ControlScene, TwoHostScene
from wiregate.live.cases import case

ADVERTISED, SELECTED = "control.advertised-only", "control.selected-only"
UNADVERTISED: dict[str, Callable[[SaltedChat], dict[str, Any]]] = {
    "unknown-host": lambda _: {"host": "no-such-host"},
    "longer-id": lambda chat: {"session": chat.session + "0", "chat": None},
    "id-in-other-case": lambda chat: {"session": chat.session.lower(), "chat": None},
    "shorter-id": lambda chat: {"session": chat.session[:-1], "chat": None},
    "no-host": lambda chat: {"host": "constructor", "session": "constructor", "chat": None},
    "chat-as-session": lambda chat: {"session": chat.uri, "chat": None},
}


@case(ADVERTISED, each=UNADVERTISED)
async def near_miss_is_not_restored(
    control: ControlScene, alter: Callable[[SaltedChat], dict[str, Any]]
) -> None:
    """A target that is almost an advertised one reaches no host."""
    await control.expect_no_effect("restore", control.chat, **alter(control.chat))
    await control.restore(control.chat)


# It takes each of the scene's `chats` off the list, and says whether the client was told.
Removal = Callable[[ControlScene], Awaitable[bool]]


async def _by_notice(control: ControlScene) -> bool:
    control.chats.append(await control.create(control.host))
    for chat in control.chats:
        await control.unlist(chat)
        late = {"title": "Late"}
        chat.host.notify("root/sessionSummaryChanged", session=chat.session, changes=late)
    return True


async def _by_a_new_list(empty: bool, reconnects: bool, control: ControlScene) -> bool:
    host = control.host
    for session in [*host.sessions] if empty else [chat.session for chat in control.chats]:
        del host.sessions[session]
    listed = len(host.calls("listSessions"))
    await (control.lose_host() if reconnects else control.rejoin(65_000))
    await control.ask("catalog")
    await control.settle()
    return len(host.calls("listSessions")) > listed


async def _during_a_listing(page_size: int, at_a_later_page: bool, control: ControlScene) -> bool:
    """The first page still has both sessions."""
    host = control.host
    host.page_size = page_size
    host.hold("listSessions", lambda call: bool(call.params.get("cursor")) == at_a_later_page)
    control.send("catalog")
    await control.happens(lambda: host.held.untaken, control.clock.lifetime(35_000, 1_000))
    for chat in control.chats:
        host.notify("root/sessionRemoved", session=chat.session)
    host.let_go("listSessions")
    for chat in control.chats:
        del host.sessions[chat.session]
    return True


REMOVALS: dict[str, Removal] = {
    "": _by_notice,
    "new-list": partial(_by_a_new_list, False, False),
    "empty-list": partial(_by_a_new_list, True, False),
    "empty-list-of-a-reconnect": partial(_by_a_new_list, True, True),
    "before-the-only-page": partial(_during_a_listing, 3, False),
    "before-the-first-page": partial(_during_a_listing, 2, False),
    "between-pages": partial(_during_a_listing, 2, True),
}


@case(ADVERTISED, each=REMOVALS)
async def removed_session_is_not_restored(control: ControlScene, remove: Removal) -> None:
    """The host could still serve it, but no longer lists it, whether or not it was restored."""
    announce_chat(control.host)
    control.other.begin_asking()
    await control.restored(control.other)
    if await remove(control):
        await control.settle()
        await control.rejoin()
        await control.expect_unusable(control.other)
        for chat in control.chats:
            await control.expect_no_effect("restore", chat)


@case(ADVERTISED)
async def chat_of_another_session_is_not_restored(control: ControlScene) -> None:
    """A session vouches only for the chats that it has now, though the host could serve more."""
    chat, foreign = control.chat, control.other.uri

    async def refused(uri: str | None) -> None:
        known = control.hydrated()
        await control.expect_failed(control.send("restore", chat, chat=uri), ADVERTISED)
        await control.give_time()
        control.check(uri not in control.hydrated() - known, f"it subscribed to {uri}")

    for uri in (foreign, chat.uri.lower(), chat.uri.replace("%2f", "/"), f"{chat.uri}0"):
        await refused(uri)
    await control.expect_no_effect("send", chat, chat=foreign)
    await control.restored(control.other, chat)
    chat.emit_rejected(samples.chat_added(foreign), samples.chat_removed(chat.uri))
    await control.settle()
    await control.read(chat)
    await refused(foreign)
    for uri in (chat.sibling, chat.uri):
        await control.tell(chat, samples.chat_removed(uri))
        await refused(uri)
    await refused(None)  # That was the default.
    await control.restore(control.other)


@case(ADVERTISED)
async def session_is_restored_only_on_its_host(control: TwoHostScene) -> None:
    """One host's session is asked for on the other host."""
    await control.expect_no_effect("restore", control.chat, host=control.name_of(control.hosts[1]))
    await control.restore(control.chats[1])


async def _remove_the_chat(control: ControlScene) -> None:
    await control.tell(control.chat, samples.chat_removed(control.chat.uri))
    await control.release()


async def _remove_it_early(control: ControlScene) -> None:
    with ahead_of_the_snapshot(control.held):
        await control.tell(control.chat, samples.chat_removed(control.chat.uri))


async def _unlist(control: ControlScene) -> None:
    await control.unlist(control.chat)
    await control.release()


async def _fail(control: ControlScene) -> None:
    control.send("send", control.chat)
    await control.settle()
    await control.release(control.quoting_its_token())


CHANGES = {
    "unlisted-at-the-session": ("session", _unlist),
    "unlisted-at-the-chat": ("chat", _unlist),
    "chat-removed": ("chat", _remove_the_chat),
    "chat-removed-ahead-of-its-session": ("session", _remove_it_early),
    "chat-fails": ("chat", _fail),
}


@case(ADVERTISED, SELECTED, each=CHANGES)
async def overtaken_restore_selects_nothing(
    control: ControlScene, step: str, change: Callable[[ControlScene], Awaitable[None]]
) -> None:
    """While a snapshot is on its way, its session or chat goes, or the host fails."""
    request_id = await control.hold(step, control.chat)
    await change(control)
    await control.expect_failed(request_id, ADVERTISED)
    await control.expect_unselected(control.chat, SELECTED)
    await control.expect_actions()
    await control.restore(control.other)
