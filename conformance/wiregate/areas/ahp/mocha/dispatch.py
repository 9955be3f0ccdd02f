"""Starting and cancelling turns, closing, and what never leaves the client."""

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.client_scene import ops, outcomes
from wiregate.areas.ahp.mocha.monitors import NO_CANCEL, REPLAY
from wiregate.areas.ahp.mocha.scene import LeaseScene
from wiregate.engine.link import Reply
from wiregate.live.cases import case
from wiregate_ref.ahp.protocol import Json

UNCERTAIN = "ahp-mocha.uncertain"
APART = "ahp-mocha.independent"


class TurnScene(LeaseScene):
    needs = (*LeaseScene.needs, *ops("send", "cancel", "release", "abort", "shutdown"))

    async def turn(self, lease: str, rejection: str | None = None) -> None:
        """Start one, which the host echoes."""
        sending, call = await self.dispatch("send", lease)
        self.host.echo(call, rejection)
        accepted = (await sending).ok is not None
        self.check(accepted or rejection, "an echoed turn was not taken as accepted")
        await self.expect_mirror(lease, self.chat)
        del self.host.handlers["dispatchAction"]

    def expect_uncertain(self, reply: Reply) -> None:
        self.check(reply.ok is None, "an action with no echo was taken as accepted", UNCERTAIN)
        self.equal(reply.reason, "uncertain", "outcome with no echo", UNCERTAIN)

    def reasoning_actions(self, turn_id: str) -> list[Json]:
        part = {"kind": "reasoning", "id": "r", "content": self.reasoning}
        more = samples.delta(turn_id, self.reasoning, "r")
        return [samples.part_added(turn_id, part), more | {"type": "chat/reasoning"}]


@case("ahp-mocha.fresh-turn", "ahp-mocha.observer", "ahp-mocha.diagnostics-private")
async def three_turns(ahp: TurnScene) -> None:
    """Each turn has a new UUID and a higher `clientSeq`, after a rejection or a new lease too."""
    for _ in range(3):
        lease = await ahp.lease()
        await ahp.turn(lease, rejection="No")
        await ahp.turn(lease)
        ahp.chat.end_turn()
        await ahp.must("release", lease=lease)


@case(UNCERTAIN, REPLAY, NO_CANCEL)
async def no_echo(ahp: TurnScene) -> None:
    """With no echo in the declared time a turn is uncertain, and is not resent or cancelled."""
    timeout_ms = ahp.declared("echo_timeout_ms")
    lease = await ahp.lease()
    started = ahp.clock.now_ms()
    sending, _ = await ahp.dispatch("send", lease)
    await ahp.due(lambda: sending.reply, "the end of send", started, timeout_ms)
    ahp.expect_uncertain(await sending)
    await ahp.pass_time(120_000, 5_000)


@case(UNCERTAIN, APART)
async def overlapping_waits(ahp: TurnScene) -> None:
    """Each action has its own wait, which other traffic neither ends nor prolongs."""
    wait_ms, other = ahp.declared("echo_timeout_ms"), ahp.add_chat()
    leases = await ahp.lease(other), await ahp.lease()
    started = ahp.clock.now_ms()
    first, lost = await ahp.dispatch("send", leases[0], other)
    await ahp.pass_time_to(started + wait_ms // 2)
    other.emit(samples.turn_started("theirs"), samples.turn_ended("theirs"))
    second = ahp.start("send", lease=leases[1], text=ahp.prompt())
    await ahp.pass_time_to(started + wait_ms)
    ahp.expect_uncertain(await ahp.until(lambda: first.reply, "send to end"))
    if ahp.clock.virtual and not lost.client.socket.closed:  # It may give such a host up.
        ahp.host.echo(lost)
        ahp.check(await ahp.still_waiting(second), "a send ended with another's wait", APART)
        ahp.host.echo(await ahp.host.take("dispatchAction"))
        ahp.check((await second).ok is not None, "an echoed turn was not accepted", APART)


@case("ahp-mocha.fresh-turn", APART)
async def long_conversation(ahp: TurnScene) -> None:
    """Nothing wraps around or fills up on one lease: hundreds of actions later, it is in step."""
    lease = await ahp.lease()
    ahp.send_plainly()
    prompt = ahp.prompt()  # The same text is a new turn each time.
    for _ in range(12):
        await ahp.must("send", lease=lease, text=prompt)
        ahp.chat.emit(samples.part_added(ahp.chat.turn, samples.markdown("")))
        for number in range(25):
            ahp.chat.emit(samples.delta(ahp.chat.turn, f"{number},"))
        ahp.chat.end_turn()
        await ahp.expect_mirror(lease, ahp.chat, APART)


@case(NO_CANCEL, each=("release", "shutdown", "policy"))
async def leaving_a_running_turn(ahp: TurnScene, how: str) -> None:
    """Closing the lease or the client, or ending the selection, leaves its own turn running."""
    await ahp.turn(lease := await ahp.lease())
    params: Json = {"release": {"lease": lease}, "policy": {"selections": {}}}
    await ahp.must(how, **params.get(how, {}))
    await ahp.view(lease)


@case("ahp-mocha.exact-cancel")
async def cancel_names_the_active_turn(ahp: TurnScene) -> None:
    """A cancel names the turn that is active now, not our own last one, and awaits its echo."""
    await ahp.turn(lease := await ahp.lease())
    ahp.chat.end_turn()
    await ahp.turn(lease, rejection="No")
    await ahp.expect_told(lease, "theirs")
    cancelling, call = await ahp.dispatch("cancel", lease)
    named = call.action.get("type"), call.action.get("turnId")
    ahp.equal(named, ("chat/turnCancelled", "theirs"), "action")
    ahp.check(await ahp.still_waiting(cancelling), "cancel ended before the host's echo")
    ahp.host.echo(call, rejection="")
    ahp.check((await cancelling).ok is None, "a rejected cancel was taken as accepted")
    cancelling, call = await ahp.dispatch("cancel", lease)
    ahp.chat.emit(call.action, origin=samples.OTHER_CLIENT)
    await ahp.give_a_moment()
    ahp.check(not outcomes([cancelling])["accepted"], "another's cancel counted")
    ahp.host.echo(call)
    await cancelling


@case("ahp-mocha.exact-cancel")
async def cancel_with_no_active_turn(ahp: TurnScene) -> None:
    """With no turn active, a cancel sends nothing."""
    lease = await ahp.lease()
    for rejection in (None, "No"):
        await ahp.turn(lease, rejection)
        ahp.chat.end_turn()
        await ahp.expect_mirror(lease, ahp.chat)
        await ahp.ask("cancel", lease=lease)
    await ahp.give_time()
    ahp.check(not ahp.actions("chat/turnCancelled"), "a finished turn was cancelled")


@case("ahp-mocha.closing-a-lease")
async def last_lease_unsubscribes(ahp: TurnScene) -> None:
    """A closed lease is dead at once. The channels are given up with the last one, not before."""
    first, second = await ahp.lease(), await ahp.lease()
    await ahp.must("release", lease=first)
    await ahp.ask("release", lease=first)  # Closing it twice takes nothing from the other.
    ahp.check(not await ahp.works("send", first), "a closed lease sent")
    await ahp.settle()
    before = ahp.progress(first)
    await ahp.expect_told(second, "t1")
    await ahp.give_time()
    dead = await ahp.view(first) is None and ahp.progress(first) == before
    ahp.check(dead, "a closed lease lives on")
    for use in filter(ahp.client.offers, ("cancel", "history")):
        ahp.check(not await ahp.works(use, first), f"{use} worked on a closed lease")
    await ahp.release_the_last(second)


@case("ahp-mocha.no-reasoning")
async def reasoning(ahp: TurnScene) -> None:
    """Reasoning in the snapshot or in actions is in no state and no progress. The answer is."""
    ahp.chat.state["turns"] = [samples.finished_turn("t0")]  # The scene adds the parts y and z.
    ahp.chat.state["activeTurn"] = samples.active_turn("t1")
    lease = await ahp.lease()
    ahp.chat.emit(*ahp.reasoning_actions("t1"), samples.turns_loaded("t"))
    ahp.chat.emit(samples.part_added("t1", samples.markdown("Answer")))
    for turn_id, part_id in (("t1", "p"), ("t1", "unknown"), ("t0", "y")):
        ahp.chat.emit(samples.delta(turn_id, ahp.reasoning, part_id) | {"type": "chat/reasoning"})
    ahp.chat.emit(ahp.reasoning_actions("t0")[0])
    await ahp.settle()
    await ahp.expect_mirror(lease, ahp.chat)


@case("ahp-mocha.no-meta", "ahp-mocha.no-storage", "ahp-mocha.diagnostics-private")
async def opaque_fields(ahp: TurnScene) -> None:
    """`_meta` and encrypted fields, at any depth, are not exposed; no transcript is stored."""
    meta = {"_meta": {"note": ahp.opaque}}
    ahp.chat.run_turn(ahp.transcript)
    lease = await ahp.lease()
    await ahp.expect_listed(ahp.host)
    ahp.chat.emit(samples.part_added("t1", samples.markdown(ahp.transcript, "b")), **meta)
    call = {"toolCallId": "c", "status": "completed", "content": [{"data": [[{"deep": meta}]]}]}
    ahp.chat.emit(samples.part_added("t1", {"kind": "toolCall", "toolCall": call}))
    await ahp.expect_mirror(lease, ahp.chat)
    await ahp.must("shutdown")


@case("ahp-mocha.token-private", "ahp-mocha.diagnostics-private")
async def host_repeats_private_text(ahp: TurnScene) -> None:
    """A token or title in the host's error or close reason reaches no error, log or diagnostic."""
    other, failed = ahp.add_chat(), samples.turn_ended("t1", "chat/error")
    failed["part"]["error"] = dict.fromkeys(("errorType", "message", "stack"), ahp.gossip)
    ahp.chat.state["turns"] = [samples.finished_turn("t0", failed["part"])]
    lease = await ahp.lease()
    ahp.chat.emit(samples.turn_started("t1"), failed)
    await ahp.expect_mirror(lease, ahp.chat)
    await ahp.prepare(other)
    ahp.host.handlers["subscribe"] = ahp.fail
    reply, _ = await ahp.try_lease(other.target)
    ahp.check(reply.ok is None, "a lease was granted although the host refused")
    ahp.host.clients[-1].socket.close(1011, ahp.gossip)
    await ahp.go_down(ahp.host)
