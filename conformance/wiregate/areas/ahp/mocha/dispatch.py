"""Starting and cancelling turns, closing, and what never leaves the client."""

from copy import deepcopy

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.client_scene import ops
from wiregate.areas.ahp.mocha.scene import CLOSE, LeaseScene
from wiregate.areas.ahp.scripted_host import LOSSES
from wiregate.engine.link import Reply
from wiregate.live.cases import case
from wiregate_ref.ahp.protocol import Json

UNCERTAIN, REPLAY = "ahp-mocha.uncertain", "ahp-mocha.never-replayed"
NO_CANCEL = "ahp-mocha.no-implicit-cancel"


class TurnScene(LeaseScene):
    needs = (*LeaseScene.needs, *ops("send", "cancel", "release", "abort", "shutdown"))

    async def running_turn(self) -> tuple[str, str]:
        """A lease, and the id of a turn that it started."""
        lease = await self.lease()
        sending, call = await self.dispatch("send", lease)
        self.host.echo(call)
        self.check((await sending).ok is not None, "an echoed turn was not taken as accepted")
        turn_id = str(call.action.get("turnId"))
        await self.expect_view(lease, [], turn_id)
        return lease, turn_id

    async def expect_no_cancel(self) -> None:
        await self.settle()
        self.check(not self.actions("chat/turnCancelled"), "the turn was cancelled", NO_CANCEL)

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
        sending, call = await ahp.dispatch("send", lease)
        ahp.host.echo(call, rejection="No")
        await sending
        sending, call = await ahp.dispatch("send", lease)
        ahp.host.echo(call)
        ahp.check((await sending).ok is not None, "an echoed turn was not taken as accepted")
        ahp.chat.emit(samples.turn_ended(str(call.action.get("turnId"))))
        await ahp.must("release", lease=lease)


@case(UNCERTAIN, REPLAY, NO_CANCEL)
async def no_echo(ahp: TurnScene) -> None:
    """With no echo in the declared time a turn is uncertain, and is not resent or cancelled."""
    timeout_ms = ahp.declared("echo_timeout_ms")
    lease = await ahp.lease()
    started = ahp.clock.now_ms()
    sending, _ = await ahp.dispatch("send", lease)
    await ahp.pass_time_to(started + timeout_ms - 1 - ahp.clock.slack_ms)
    ahp.check(await ahp.still_waiting(sending), "send ended before its declared wait")
    await ahp.pass_time_to(started + timeout_ms)
    await ahp.until(lambda: sending.reply or ahp.host.held.untaken, "send to end")
    ahp.check(not ahp.host.held.untaken or sending.reply, "the turn was sent again", REPLAY)
    ahp.expect_uncertain(await sending)
    await ahp.pass_time_to(ahp.clock.now_ms() + ahp.clock.lifetime(120_000, 5_000))
    await ahp.expect_no_cancel()


@case("ahp-mocha.fresh-turn", "ahp-mocha.independent")
async def long_conversation(ahp: TurnScene) -> None:
    """Nothing wraps around or fills up on one lease: hundreds of actions later, it is in step."""
    lease = await ahp.lease()
    ahp.send_plainly()
    prompt = ahp.prompt()  # The same text is a new turn each time.
    for _ in range(12):
        await ahp.must("send", lease=lease, text=prompt)
        turn = ahp.chat.state["activeTurn"]["id"]
        ahp.chat.emit(samples.part_added(turn, samples.markdown("")))
        for number in range(25):
            ahp.chat.emit(samples.delta(turn, f"{number},"))
        ahp.chat.emit(samples.turn_ended(turn))
        await ahp.expect_mirror(lease, ahp.chat, "ahp-mocha.independent")


@case(REPLAY, UNCERTAIN, NO_CANCEL, each={how: how for how in LOSSES})
async def connection_lost_before_the_echo(ahp: TurnScene, how: str) -> None:
    """A turn that was in flight is uncertain, and is not sent on the next connection."""
    sending, _ = await ahp.dispatch("send", await ahp.lease())
    await ahp.go_down(ahp.host, how)
    if not await ahp.still_waiting(sending):
        ahp.expect_uncertain(await sending)
    ahp.host.accepting = True
    await ahp.refresh()
    await ahp.lease()
    await ahp.settle()
    if sending.reply is None:
        await ahp.pass_time_to(ahp.clock.now_ms() + ahp.declared("echo_timeout_ms"))
    ahp.expect_uncertain(await sending)
    await ahp.expect_no_cancel()


@case(NO_CANCEL)
async def aborted_wait(ahp: TurnScene) -> None:
    """Aborting the wait for an echo cancels nothing, also when the echo then comes."""
    lease = await ahp.lease()
    sending, call = await ahp.dispatch("send", lease)
    await ahp.must("abort")
    ahp.check((await sending).ok is None, "an aborted send was taken as accepted", UNCERTAIN)
    await ahp.expect_no_cancel()
    ahp.host.echo(call)
    await ahp.expect_view(lease, [], call.action.get("turnId"))
    await ahp.expect_no_cancel()


@case(NO_CANCEL, each={how: how for how in ("release", "shutdown", "policy")})
async def leaving_a_running_turn(ahp: TurnScene, how: str) -> None:
    """Closing the lease or the client, or ending the selection, leaves its own turn running."""
    lease, _ = await ahp.running_turn()
    params: Json = {"release": {"lease": lease}, "policy": {"selections": {}}}
    await ahp.must(how, **params.get(how, {}))
    await ahp.view(lease)
    await ahp.expect_no_cancel()


@case("ahp-mocha.exact-cancel")
async def cancel_names_the_active_turn(ahp: TurnScene) -> None:
    """A cancel names the turn that is active now, not our own last one, and awaits its echo."""
    lease, own = await ahp.running_turn()
    ahp.chat.emit(samples.turn_ended(own))
    ahp.chat.emit(samples.turn_started("theirs"))
    await ahp.expect_view(lease, [own], "theirs")
    cancelling, call = await ahp.dispatch("cancel", lease)
    named = call.action.get("type"), call.action.get("turnId")
    ahp.equal(named, ("chat/turnCancelled", "theirs"), "action")
    ahp.check(await ahp.still_waiting(cancelling), "cancel ended before the host's echo")
    ahp.host.echo(call, rejection="")
    ahp.check((await cancelling).ok is None, "a rejected cancel was taken as accepted")
    cancelling, call = await ahp.dispatch("cancel", lease)
    ahp.chat.emit(call.action, origin=samples.OTHER_CLIENT)
    await ahp.settle()
    ahp.check(
        not (cancelling.reply and cancelling.reply.ok is not None), "another's cancel counted"
    )
    ahp.host.echo(call)
    await cancelling


@case("ahp-mocha.exact-cancel")
async def cancel_with_no_active_turn(ahp: TurnScene) -> None:
    """With no turn active, a cancel sends nothing."""
    lease, turn_id = await ahp.running_turn()
    ahp.chat.emit(samples.turn_ended(turn_id))
    await ahp.expect_view(lease, [turn_id])
    del ahp.host.handlers["dispatchAction"]
    await ahp.ask("cancel", lease=lease)
    sending, call = await ahp.dispatch("send", lease)
    ahp.host.echo(call, rejection="No")
    await sending
    del ahp.host.handlers["dispatchAction"]
    await ahp.ask("cancel", lease=lease)
    await ahp.settle()
    ahp.check(not ahp.actions("chat/turnCancelled"), "a finished turn was cancelled")


@case("ahp-mocha.closing-a-lease")
async def last_lease_unsubscribes(ahp: TurnScene) -> None:
    """A closed lease is dead at once. The channels are given up with the last one, not before."""
    first, second = await ahp.lease(), await ahp.lease()
    await ahp.must("release", lease=first)
    await ahp.ask("release", lease=first)  # Closing it twice takes nothing from the other.
    ahp.check((await ahp.ask("send", lease=first, text="Hi")).ok is None, "a closed lease sent")
    await ahp.settle()
    before = ahp.progress(first), ahp.progress(second)
    ahp.chat.emit(samples.turn_started("t1"))
    await ahp.expect_view(second, [], "t1")
    await ahp.until(lambda: ahp.progress(second) > before[1], "progress on the other lease")
    dead = await ahp.view(first) is None and ahp.progress(first) == before[0]
    ahp.check(dead, "a closed lease lives on")
    for use in filter(ahp.client.offers, ("cancel", "history")):
        ahp.check((await ahp.ask(use, lease=first)).ok is None, f"{use} worked on a closed lease")
    await ahp.must("release", lease=second)
    await ahp.expect_no_channels()


@case(CLOSE)
async def shutdown_with_work_pending(ahp: TurnScene) -> None:
    """Closing the client fails what is pending, clears its state and hangs up."""
    other = ahp.add_chat()
    lease = await ahp.lease()
    sending, _ = await ahp.dispatch("send", lease)
    await ahp.prepare(other)
    ahp.hold_subscribe(other.session)
    _, subscribing = ahp.start_subscribe(other.target)
    await ahp.host.take("subscribe")
    await ahp.must("shutdown")
    await ahp.expect_closed(ahp.host.clients[-1].socket, CLOSE)
    for op in (sending, subscribing):
        ahp.check((await op).ok is None, "pending work succeeded after the client closed")
    ahp.check(await ahp.view(lease) is None, "state outlived the client")


@case("ahp-mocha.no-reasoning")
async def reasoning(ahp: TurnScene) -> None:
    """Reasoning in the snapshot or in actions is in no state and no progress. The answer is."""
    thought = {"kind": "reasoning", "id": "old", "content": ahp.reasoning}
    ahp.chat.state["turns"] = [samples.finished_turn("t0", thought)]
    ahp.chat.state["activeTurn"] = samples.active_turn("t1", thought)
    lease = await ahp.lease()
    for action in ahp.reasoning_actions("t1"):
        ahp.chat.emit(action)
    ahp.chat.emit({"type": "chat/turnsLoaded", "turns": [samples.finished_turn("t", thought)]})
    ahp.chat.emit(samples.part_added("t1", samples.markdown("Answer")))
    for turn_id, part_id in (("t1", "p"), ("t1", "unknown"), ("t0", "old")):
        ahp.chat.emit(samples.delta(turn_id, ahp.reasoning, part_id) | {"type": "chat/reasoning"})
    ahp.chat.emit(ahp.reasoning_actions("t0")[0])
    await ahp.settle()
    await ahp.expect_view(lease, ["t", "t0"], "t1", "Answer")


@case("ahp-mocha.no-meta", "ahp-mocha.no-storage", "ahp-mocha.diagnostics-private")
async def opaque_fields(ahp: TurnScene) -> None:
    """`_meta` and encrypted fields, at any depth, are not exposed; no transcript is stored."""
    meta = {"_meta": {"note": ahp.opaque}}
    ahp.chat.state["activeTurn"] = samples.active_turn("t1", samples.markdown(ahp.transcript))
    lease = await ahp.lease()
    await ahp.expect_listed(ahp.host)
    ahp.chat.emit(samples.part_added("t1", samples.markdown(ahp.transcript, "b")), **meta)
    call = {"toolCallId": "c", "status": "completed", "content": [{"data": [[{"deep": meta}]]}]}
    ahp.chat.emit(samples.part_added("t1", {"kind": "toolCall", "toolCall": call}))
    await ahp.expect_view(lease, [], "t1", ahp.transcript * 2)
    await ahp.must("shutdown")


@case("ahp-mocha.token-private", "ahp-mocha.diagnostics-private")
async def host_repeats_private_text(ahp: TurnScene) -> None:
    """A token or title in the host's error or close reason reaches no error, log or diagnostic."""
    other, failed = ahp.add_chat(), samples.turn_ended("t1", "chat/error")
    failed["part"]["error"]["message"] = f"No answer from /?tkn={ahp.host.token}"
    ahp.chat.state["turns"] = [samples.finished_turn("t0", failed["part"])]
    lease = await ahp.lease()
    for action in (samples.turn_started("t1"), failed):
        ahp.chat.emit(action)
    await ahp.expect_view(lease, ["t0", "t1"])
    await ahp.prepare(other)
    ahp.host.handlers["subscribe"] = ahp.fail
    reply, _ = await ahp.try_lease(other.target)
    ahp.check(reply.ok is None, "a lease was granted although the host refused")
    ahp.host.clients[-1].socket.close(1011, ahp.gossip)
    await ahp.go_down(ahp.host)


@case("ahp-mocha.ordered-hydration")
async def actions_overtake_the_snapshot(ahp: TurnScene) -> None:
    """Of actions that come before the snapshot, exactly those after its `fromSeq` are applied."""
    ahp.chat.state["activeTurn"] = samples.active_turn("t1", samples.markdown("a"))
    await ahp.prepare(ahp.chat)
    ahp.hold_subscribe(ahp.chat.uri)
    lease, subscribing = ahp.start_subscribe(ahp.chat.target)
    call = await ahp.host.take("subscribe")
    call.client.subscribed.add(ahp.chat.uri)
    ahp.chat.emit(samples.delta("t1", "b"))
    snapshot = deepcopy(ahp.host.snapshot(ahp.chat.uri))
    ahp.chat.emit(samples.delta("t1", "c"))
    call.reply({"snapshot": snapshot})
    ahp.chat.emit(samples.delta("t1", "d"))
    ahp.check((await subscribing).ok is not None, "the lease was refused")
    await ahp.expect_view(lease, [], "t1", "abcd")
