"""Following a chat, and starting a turn in it."""

import json
from collections.abc import Callable

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.client_scene import Chat, ops
from wiregate.areas.ahp.protocol.scene import ChatScene
from wiregate.areas.ahp.samples import OTHER_CLIENT
from wiregate.areas.ahp.scripted_host import Call
from wiregate.live.cases import case
from wiregate.live.manners import FRAGMENTS, SPRAWLS, TRICKLES
from wiregate.live.scene import blaming
from wiregate.live.values import IDS
from wiregate.live.variations import Varied
from wiregate_ref.ahp.protocol import ROOT, Json, notification


def send_in_pieces(chat: Chat, action: Json) -> None:
    host = chat.host
    client = host.clients[-1]
    client.subscribed.discard(chat.uri)
    chat.emit(action)
    client.subscribed.add(chat.uri)
    envelope = {"channel": chat.uri, "action": action, "serverSeq": host.seq}
    client.socket.send_text(json.dumps(notification("action", envelope)), pieces=5)


def _lookalike(chat: Chat, call: Call, rejected: bool, **origin: object) -> None:
    """An envelope that answers something else, and changes no state."""
    own = {"clientId": call.client.id, "clientSeq": call.params.get("clientSeq")}
    verdict = {"rejectionReason": "No"} if rejected else {}
    action = samples.turn_ended("long-gone", "chat/turnCancelled")
    chat.emit(action, **({"origin": own | origin} if origin else {}), **verdict)


LOOKALIKES: dict[str, Callable[[Chat, Call], None]] = {
    "other-client": lambda chat, call: _lookalike(chat, call, False, clientId="another-client"),
    "other-rejected": lambda chat, call: _lookalike(chat, call, True, clientId="another-client"),
    "other-sequence": lambda chat, call: _lookalike(chat, call, False, clientSeq=999_999),
    "no-origin": lambda chat, call: _lookalike(chat, call, False),
    "same-action": lambda chat, call: chat.emit(
        call.action, origin=OTHER_CLIENT, rejectionReason="No"
    ),
}


async def _running(ahp: ChatScene) -> str:
    ahp.chat.state["activeTurn"] = samples.active_turn("t1", samples.markdown("a"))
    return await ahp.lease()


@case("ahp.actions-applied", part="chats")
async def whole_turn(ahp: ChatScene) -> None:
    """The snapshot and then each action, one of them in fragments, make the chat's state."""
    ahp.chat.state["turns"] = [samples.finished_turn("t0")]
    lease = await ahp.lease()
    ahp.chat.emit(samples.turn_started("t1"), origin=OTHER_CLIENT)
    ahp.chat.emit(samples.part_added("t1", samples.markdown("a")))
    ahp.chat.emit(samples.delta("t1", "é"))
    send_in_pieces(ahp.chat, samples.delta("t1", "c"))
    await ahp.expect_view(lease, ["t0"], "t1", "aéc")
    ahp.chat.emit(samples.turn_ended("t1"))
    await ahp.expect_view(lease, ["t0", "t1"])


@case("ahp.actions-applied", part="chats")
async def end_of_another_turn(ahp: ChatScene) -> None:
    """Cancelling a turn that is not the active one changes nothing."""
    lease = await _running(ahp)
    ahp.chat.emit(samples.turn_ended("t0", "chat/turnCancelled"))
    ahp.chat.emit(samples.delta("t1", "b"))
    await ahp.expect_view(lease, [], "t1", "ab")


@case("ahp.actions-applied", part="chats")
async def action_for_another_channel(ahp: ChatScene) -> None:
    """An action changes only the channel that its envelope names."""
    other = ahp.add_chat()
    other.state["activeTurn"] = samples.active_turn("t1", samples.markdown("x"))
    lease, other_lease = await _running(ahp), await ahp.lease(other)
    other.emit(samples.delta("t1", "y"))
    ahp.chat.emit(samples.delta("t1", "b"))
    await ahp.expect_view(lease, [], "t1", "ab")
    await ahp.expect_view(other_lease, [], "t1", "xy")


@case("ahp.actions-applied", part="chats")
async def parts_and_endings(ahp: ChatScene) -> None:
    """Whatever the ids, text goes to the part and turn that it names, and any ending keeps it."""
    lease = await ahp.lease()
    for ending in ("chat/turnComplete", "chat/turnCancelled", "chat/error"):
        turn, other, first, second = (ahp.pick(IDS) for _ in range(4))
        for action in (
            samples.turn_started(turn),
            samples.part_added(turn, samples.markdown("", first)),
            samples.part_added(turn, samples.markdown("2", second)),
            *(samples.delta(turn, text, first) for text in ("$&", "$&", "", " ")),
            samples.delta(other, "stray", first),
            samples.delta(turn, "stray", other),
            samples.delta(turn, "thought", first) | {"type": "chat/reasoning"},
            samples.part_added(other, samples.markdown("stray", "s")),
            samples.turn_ended(other, ending),
        ):
            ahp.chat.emit(action)
        await ahp.expect_mirror(lease, ahp.chat)
        ahp.chat.emit(samples.turn_ended(turn, ending))
        ahp.chat.emit(samples.delta(turn, "late", first))
        await ahp.expect_mirror(lease, ahp.chat)


VERDICTS = {"accepted": {}, "rejected": {"rejectionReason": "No"}}


def _blame(verdict: Json) -> str:
    return "ahp.rejected-not-applied" if verdict else "ahp.actions-applied"


@case("ahp.actions-applied", "ahp.rejected-not-applied", each=VERDICTS, part="chats")
async def session_actions(ahp: ChatScene, verdict: Json) -> None:
    """A session's title and chats follow its accepted actions, and no rejected one."""
    lease, session = await ahp.session_lease(), ahp.chat.session
    for action in (
        {"type": "session/titleChanged", "title": "Renamed"},
        {"type": "session/chatAdded", "summary": samples.chat_summary("ahp-chat:/second")},
        {"type": "session/chatRemoved", "chat": "ahp-chat:/sec"},
        {"type": "session/chatRemoved", "chat": ahp.chat.uri},
        {"type": "session/titleChanged", "title": ""},
    ):
        ahp.host.emit(session, action, origin=OTHER_CLIENT, **verdict)
        with blaming(_blame(verdict)):
            await ahp.expect_session(lease)


@case("ahp.actions-applied", "ahp.rejected-not-applied", each=VERDICTS, part="chats")
async def root_actions(ahp: ChatScene, verdict: Json) -> None:
    """The root's agents follow its accepted actions, and no rejected one."""
    agent, ahp.host.seq = ahp.host.states[ROOT]["agents"][0], ahp.host.seq + 100

    def change(*providers: str) -> None:
        agents = [agent | {"provider": name} for name in providers]
        ahp.host.emit(ROOT, {"type": "root/agentsChanged", "agents": agents}, **verdict)

    def greet(call: Call) -> None:
        (ahp.welcome if call.method == "initialize" else ahp.host.serve)(call)
        change(call.method)  # It follows the snapshot in the same breath.

    ahp.host.handlers |= {"initialize": greet, "subscribe": greet}
    await ahp.refresh()
    for providers in (None, ["another"], [], ["after", "restarts"]):
        if providers is not None:
            change(*providers)
        await ahp.settle()
        expected = [each["provider"] for each in ahp.host.states[ROOT]["agents"]]
        await ahp.expect(ahp.providers, expected, "providers", _blame(verdict))
        if providers == []:
            await ahp.go_down(ahp.host)
            await ahp.come_back(ahp.host)


@case("ahp.sequence-gaps", "ahp.no-resubscribe", part="chats")
async def gaps_in_server_seq(ahp: ChatScene) -> None:
    """Gaps in `serverSeq`, also past 2^32, lose nothing and cause no new subscription."""
    ahp.host.seq = min(ahp.host.seq, 2**32)
    lease = await _running(ahp)
    before = ahp.subscribes()
    for gap, text in ((0, "b"), (7, "c"), (2**32, "d")):
        ahp.host.seq += gap
        ahp.chat.emit(samples.delta("t1", text))
    await ahp.expect_view(lease, [], "t1", "abcd")
    ahp.equal(ahp.subscribes(), before, "subscriptions after a gap", "ahp.no-resubscribe")


@case("ahp.stale-action", part="chats")
async def action_already_seen(ahp: ChatScene) -> None:
    """An action that the snapshot covers, or that comes twice, is not applied again."""
    lease = await _running(ahp)
    for text in "ab":
        envelope = {"action": samples.delta("t1", text), "serverSeq": ahp.host.seq}
        ahp.host.notify("action", ahp.chat.uri, **envelope)
        ahp.chat.emit(samples.delta("t1", chr(ord(text) + 1)))
    await ahp.expect_view(lease, [], "t1", "abc")


@case("ahp.rejected-not-applied", part="chats")
async def another_clients_rejected_action(ahp: ChatScene) -> None:
    """A rejected action reaches every subscriber, and none of them applies it."""
    lease = await _running(ahp)
    for action in (samples.turn_ended("t1", "chat/turnCancelled"), samples.turn_started("t2")):
        for reason in ("No", ""):
            ahp.chat.emit(action, origin=OTHER_CLIENT, rejectionReason=reason)
    ahp.chat.emit(samples.delta("t1", "b"))
    await ahp.expect_view(lease, [], "t1", "ab")


@case("ahp.unknown-action", part="chats")
async def unknown_action(ahp: ChatScene) -> None:
    """An action of an unknown type is skipped, and the next one is applied."""
    lease = await _running(ahp)
    ahp.chat.emit({"type": "x-wiregate/new", "turnId": "t1"})
    ahp.chat.emit(samples.delta("t1", "b"))
    await ahp.expect_view(lease, [], "t1", "ab")


@case("ahp.unknown-meta", part="chats")
async def meta_on_an_action(ahp: ChatScene) -> None:
    """An action with unknown keys in `_meta` is applied like any other."""
    lease = await _running(ahp)
    ahp.chat.emit(samples.delta("t1", "b"), _meta={"rejectionReason": "Not really"})
    await ahp.expect_view(lease, [], "t1", "ab")


@case("ahp.echo-accepts", "ahp.message-shape", needs=ops("send"), each=LOOKALIKES, part="chats")
async def only_the_echo_accepts(ahp: ChatScene, lookalike: Callable[[Chat, Call], None]) -> None:
    """Neither sending nor an envelope that resembles the echo settles a turn. The echo does."""
    lease = await ahp.lease()
    sending, call = await ahp.dispatch("send", lease)
    lookalike(ahp.chat, call)
    ahp.check(await ahp.still_waiting(sending), "send ended before the host's echo")
    ahp.host.echo(call)
    ahp.check((await sending).ok is not None, "an echoed turn was not taken as accepted")
    await ahp.expect_view(lease, [], call.action.get("turnId"))


@case("ahp.rejection-refuses", "ahp.rejected-not-applied", needs=ops("send"), part="chats")
async def own_turn_rejected(ahp: ChatScene) -> None:
    """An echo with a rejection is a refusal, not an uncertain delivery, and leaves no turn."""
    lease = await ahp.lease()
    for reason in ("No", ""):
        sending, call = await ahp.dispatch("send", lease)
        ahp.host.echo(call, rejection=reason)
        reply = await sending
        ahp.check(reply.ok is None, f"a turn that was rejected with {reason!r} counts as accepted")
        ahp.check(reply.reason != "uncertain", "a rejected turn was taken as uncertain")
        await ahp.expect_mirror(lease, ahp.chat, "ahp.rejected-not-applied")


@case("ahp.older-turns", "ahp.message-shape", needs=ops("history"), part="history")
async def older_turns(ahp: ChatScene) -> None:
    """Older turns come in `chat/turnsLoaded`, go in front, and are never listed twice."""
    ahp.chat.state.update(turns=[samples.finished_turn("1")], turnsNextCursor="a+ /=")
    oldest = ["constructor", "10", "__proto__"]
    pages = {"a+ /=": (["9", "1"], {"turnsNextCursor": "0"}), "0": (oldest, {})}

    def serve(call: Call) -> None:
        ids, more = pages[call.params["cursor"]]
        turns = [samples.finished_turn(turn_id) for turn_id in ids]
        ahp.chat.emit({"type": "chat/turnsLoaded", "turns": turns, **more})
        call.reply({})

    ahp.host.handlers["fetchTurns"] = serve
    lease = await ahp.lease()
    history = await ahp.must("history", lease=lease)
    await ahp.expect_view(lease, [*oldest, "9", "1"])
    ahp.equal(history["complete"], True, "value of complete")


async def _host_restarted(ahp: ChatScene) -> None:
    used = ahp.add_chat()
    lease = await ahp.lease(used)
    ahp.host.seq += 1000
    used.emit(samples.turn_started("t1"))
    await ahp.expect_view(lease, [], "t1")
    await ahp.go_down(ahp.host)
    await ahp.come_back(ahp.host)
    ahp.forget_the_past()


after_a_restart = Varied(
    "after-a-restart",
    "The cases on chats, once the host has restarted and counts from nothing, with rude framing.",
    (whole_turn, parts_and_endings, action_already_seen, own_turn_rejected, only_the_echo_accepts),
    {"host-restarted": _host_restarted},
    (TRICKLES, FRAGMENTS, SPRAWLS),
    examples=3,
)
