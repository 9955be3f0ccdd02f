"""Following a chat, and starting a turn in it."""

from collections.abc import Callable

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.chat import Chat
from wiregate.areas.ahp.client_scene import LOST, AhpClientScene, ops
from wiregate.areas.ahp.protocol import traffic
from wiregate.areas.ahp.protocol.traffic import LOOKALIKES
from wiregate.areas.ahp.samples import OTHER_CLIENT
from wiregate.areas.ahp.scripted_host import HostCall
from wiregate.engine.errors import AdapterError, AdapterLost, NotCovered
from wiregate.live.cases import also, case
from wiregate.live.manners import FRAGMENTS, SPRAWLS, TRICKLES
from wiregate.live.values import IDS
from wiregate.live.variations import Varied
from wiregate_ref.ahp.protocol import ROOT, Json

APPLIED, NOT_APPLIED = "ahp.actions-applied", "ahp.rejected-not-applied"
VERDICTS = {"accepted": ({}, APPLIED), "rejected": (samples.REJECTED, NOT_APPLIED)}


class ChatScene(AhpClientScene):
    needs = (*AhpClientScene.needs, *ops("subscribe", "state"))


@also("end-of-another-turn", APPLIED, given=["old_turn_ends"])
@also("action-already-seen", "ahp.stale-action", given=["covered", "duplicate"])
@also("another-clients-rejected-action", NOT_APPLIED, given=["other_rejected"])
@also("meta-on-an-action", "ahp.unknown-meta", given=["delta"])
@case("ahp.unknown-action", each={"": ["unknown_action"]}, part="chats")
async def unknown_action(ahp: ChatScene, events: list[str]) -> None:
    """After such envelopes and one more action, a running turn is as the host has it."""
    ahp.chat.run_turn("a")
    lease = await ahp.lease()
    for event in events:
        traffic.EVENTS[event](ahp.chat)
    ahp.chat.emit(traffic.delta(ahp.chat))
    await ahp.expect_mirror(lease, ahp.chat)


@case(APPLIED, part="chats")
async def action_for_another_channel(ahp: ChatScene) -> None:
    """An action changes only the channel that its envelope names."""
    chats = ahp.add_chat(), ahp.chat
    for chat in chats:
        chat.run_turn()
    leases = {await ahp.lease(chat): chat for chat in chats}
    for chat in chats:
        chat.emit(traffic.delta(chat))
    for lease, chat in leases.items():
        await ahp.expect_mirror(lease, chat)


@case(APPLIED, part="chats")
async def whole_turn(ahp: ChatScene) -> None:
    """Whatever the ids, text goes to the part and turn that it names, and any ending keeps it."""
    ahp.chat.state["turns"] = [samples.finished_turn("t0")]
    lease = await ahp.lease()
    for ending in ("chat/turnComplete", "chat/turnCancelled", "chat/error"):
        turn, other, first, second = (ahp.pick(IDS) for _ in range(4))
        ahp.chat.emit(samples.turn_started(turn), origin=OTHER_CLIENT)
        ahp.chat.emit(
            samples.part_added(turn, samples.markdown("", first)),
            samples.part_added(turn, samples.markdown("2", second)),
            samples.part_added(turn, samples.markdown("3")),
            *(samples.delta(turn, text, first) for text in ("$&", "$&", "", " ")),
            samples.delta(other, "stray", first),
            samples.delta(turn, "stray", other),
            samples.delta(turn, "thought", first) | {"type": "chat/reasoning"},
            samples.part_added(other, samples.markdown("stray", "s")),
            samples.turn_ended(other, ending),
        )
        traffic.split(ahp.chat)
        await ahp.expect_mirror(lease, ahp.chat)
        ahp.chat.emit(samples.turn_ended(turn, ending), samples.delta(turn, "late", first))
        await ahp.expect_mirror(lease, ahp.chat)


async def _session_lease(ahp: ChatScene) -> str:
    """Before sessions were checked, only a client with a policy was asked for one."""
    await ahp.prepare(ahp.chat)
    lease, subscribing = ahp.start_subscribe(ahp.chat.parent)
    try:
        granted = (await subscribing).ok is not None
    except AdapterError as error:
        if isinstance(error, AdapterLost) or ahp.client.offers("policy"):
            raise
        granted, ahp.journal.failure = False, None
    if not (granted or ahp.client.offers("policy")):
        raise NotCovered("the adapter's subscribe takes no session without a chat")
    ahp.check(granted, "a selected, ready session was refused")
    return lease


@case(APPLIED, NOT_APPLIED, each=VERDICTS, part="chats")
async def session_actions(ahp: ChatScene, verdict: Json, rule: str) -> None:
    """A session's title and chats follow its accepted actions, and no rejected one."""
    lease, session = await _session_lease(ahp), ahp.chat.session
    has_default = "defaultChat" in (await ahp.must("state", lease=lease))["state"]

    def outline(state: Json) -> object:
        chats = [chat["resource"] for chat in state.get("chats", ())]
        return state.get("title"), chats, has_default and state.get("defaultChat")

    async def shown() -> object:
        return outline((await ahp.must("state", lease=lease))["state"])

    for action in (
        samples.titled("Renamed"),
        *map(samples.chat_added, ("ahp-chat:/second", "ahp-chat:/third")),
        *map(samples.chat_removed, ("ahp-chat:/sec", "ahp-chat:/second", ahp.chat.uri)),
        samples.titled(""),
    ):
        ahp.host.emit(session, action, **{"origin": OTHER_CLIENT} | verdict)
        await ahp.expect(shown, outline(ahp.host.states[session]), "title and chats", rule)


@case(APPLIED, NOT_APPLIED, each=VERDICTS, part="chats")
async def root_actions(ahp: ChatScene, verdict: Json, rule: str) -> None:
    """The root's agents follow its accepted actions, and no rejected one."""
    agent, ahp.host.seq = ahp.host.states[ROOT]["agents"][0], ahp.host.seq + 100

    def change(*providers: str) -> None:
        agents = [agent | {"provider": name} for name in providers]
        ahp.host.emit(ROOT, {"type": "root/agentsChanged", "agents": agents}, **verdict)

    def greet(call: HostCall) -> None:
        (ahp.welcome if call.method == "initialize" else ahp.host.serve)(call)
        change(call.method)  # It follows the snapshot in the same breath.

    async def shown() -> object:
        hosts = (await ahp.must("catalogue"))["hosts"]
        ahp.check(hosts, "the host is no longer in use")
        if "providers" not in hosts[0]:
            raise NotCovered("the adapter's catalogue has no providers")
        return hosts[0]["providers"]

    ahp.host.handlers |= {"initialize": greet, "subscribe": greet}
    await ahp.refresh()
    for providers in (None, ["another"], [], ["after", "restarts"]):
        if providers is not None:
            change(*providers)
        await ahp.settle()
        expected = [each["provider"] for each in ahp.host.states[ROOT]["agents"]]
        await ahp.expect(shown, expected, "providers", rule)
        if providers == []:
            await ahp.go_down(ahp.host)
            await ahp.come_back(ahp.host)


@case("ahp.sequence-gaps", "ahp.no-resubscribe", part="chats")
async def gaps_in_server_seq(ahp: ChatScene) -> None:
    """Gaps in `serverSeq`, also past 2^32, lose nothing and cause no new subscription."""
    ahp.host.seq = min(ahp.host.seq, 2**32)
    ahp.chat.run_turn()
    lease, before = await ahp.lease(), ahp.subscribes()
    for size in (0, 7, 2**32):
        traffic.gap(ahp.chat, size)
    await ahp.expect_mirror(lease, ahp.chat)
    ahp.equal(ahp.subscribes(), before, "subscriptions after a gap", "ahp.no-resubscribe")


@case("ahp.echo-accepts", "ahp.message-shape", needs=ops("send"), each=LOOKALIKES, part="chats")
async def only_the_echo_accepts(
    ahp: ChatScene, lookalike: Callable[[Chat, HostCall], None]
) -> None:
    """Neither sending nor an envelope that resembles the echo settles a turn. The echo does."""
    lease = await ahp.lease()
    sending, call = await ahp.dispatch("send", lease)
    lookalike(ahp.chat, call)
    ahp.check(await ahp.still_waiting(sending), "send ended before the host's echo")
    ahp.host.echo(call)
    ahp.check((await sending).ok is not None, "an echoed turn was not taken as accepted")
    await ahp.expect_mirror(lease, ahp.chat)


@case("ahp.rejection-refuses", NOT_APPLIED, needs=ops("send"), part="chats")
async def own_turn_rejected(ahp: ChatScene) -> None:
    """An echo with a rejection is a refusal, not an uncertain delivery, and leaves no turn."""
    lease = await ahp.lease()
    for reason in ("No", ""):
        sending, call = await ahp.dispatch("send", lease)
        ahp.host.echo(call, rejection=reason)
        reply = await sending
        ahp.check(reply.ok is None, f"a turn that was rejected with {reason!r} counts as accepted")
        ahp.check(reply.reason != "uncertain", "a rejected turn was taken as uncertain")
        await ahp.expect_mirror(lease, ahp.chat, NOT_APPLIED)


@case("ahp.older-turns", APPLIED, "ahp.message-shape", needs=ops("history"), part="history")
async def older_turns(ahp: ChatScene) -> None:
    """Older turns come in `chat/turnsLoaded`, go in front, and are never listed twice."""
    ahp.chat.state.update(turns=[samples.finished_turn("1")], turnsNextCursor="a+ /=")
    oldest = ["constructor", "10", "__proto__"]
    ahp.host.older["a+ /="] = samples.turns_loaded("9", "1", cursor="0")
    ahp.host.older["0"] = samples.turns_loaded(*oldest)
    lease = await ahp.lease()
    history = await ahp.must("history", lease=lease)
    await ahp.expect_mirror(lease, ahp.chat)
    ahp.equal((history["complete"], len(ahp.chat.state["turns"])), (True, 5), "outcome and turns")
    for known, cursor in ((0, "more"), (1, "other"), (1, None), (0, "more"), (0, None)):
        ahp.chat.emit(samples.turns_loaded(*oldest[:known], cursor=cursor))
        await ahp.expect_mirror(lease, ahp.chat)


@case(LOST, part="chats")
async def host_restarts(ahp: ChatScene) -> None:
    """Actions count again on a new connection, although `serverSeq` has begun anew."""
    used = ahp.add_chat()
    ahp.host.seq += 1000
    for restarts in (True, False):
        lease = await ahp.lease(used)
        used.emit(samples.turn_started(f"t{ahp.host.seq}"))
        await ahp.expect_mirror(lease, used)
        if restarts:
            await ahp.go_down(ahp.host)
            await ahp.come_back(ahp.host)
    ahp.active = False  # As a past: the case that follows refreshes before its first lease.


after_a_restart = Varied(
    "after-a-restart",
    "The cases on chats, once the host has restarted and counts from nothing, with rude framing.",
    (whole_turn, unknown_action, own_turn_rejected, only_the_echo_accepts),
    {"host-restarted": host_restarts},
    (TRICKLES, FRAGMENTS, SPRAWLS),
    examples=3,
)
