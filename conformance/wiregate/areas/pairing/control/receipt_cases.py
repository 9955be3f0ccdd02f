"""When an action has succeeded."""

from wiregate.areas.pairing.control.chats import REQUESTS, TURN_STARTED
from wiregate.areas.pairing.control.scene import ControlScene, TwoHostScene
from wiregate.live.cases import case


@case("control.host-receipts")
async def receipt_waits_for_the_echo(control: ControlScene) -> None:
    """The result comes after the host's echo, and names the turn that the host has."""
    await control.restored(control.chat)
    request_id, call = await control.held_turn(control.chat)
    control.host.echo(call)
    reply = await control.until(lambda: control.reply_to(request_id), "a reply to send")
    control.equal(reply.get("receipt"), call.action.get("turnId"), "receipt")


@case("control.host-receipts")
async def rejected_turn_is_a_failure(control: ControlScene) -> None:
    """The host's echo carries a rejection."""
    await control.restored(control.chat)
    request_id, call = await control.held_turn(control.chat)
    control.host.echo(call, rejection="No")
    await control.expect_failed(request_id)
    request_id, second = await control.held_turn(control.chat)
    control.host.echo(call, rejection="No")  # The first one's again, which settles nothing.
    control.host.echo(second)
    reply = await control.until(lambda: control.reply_to(request_id), "a reply to send")
    control.equal(reply.get("receipt"), second.action.get("turnId"), "receipt of the next turn")


@case("control.host-receipts")
async def each_action_waits_for_its_own_echo(control: TwoHostScene) -> None:
    """Actions wait in three chats on two hosts. Echoes come in another order, and one is late."""
    chat, far, other = await control.restored(*control.chats), control.chats[1], control.other
    mode = REQUESTS["auto-approve"]
    (first, slow), (second, _), (third, quick) = [
        await control.held_action("auto-approve", each, **mode) for each in (chat, far, other)
    ]
    control.host.echo(quick)
    reply = await control.until(lambda: control.reply_to(third), "a reply to auto-approve")
    control.equal(reply["type"], "result", "reply to the action that was echoed")
    for request_id in (first, second):
        await control.expect_waiting(request_id)
    await control.pass_time(90_000, 300)
    await control.rejoin()
    await control.restored(other)
    later, _ = await control.held_turn(other)
    control.host.echo(slow)
    for request_id in (second, later):
        await control.expect_waiting(request_id)


@case("control.no-replay", "control.host-receipts")
async def unconfirmed_turn_is_not_sent_again(control: ControlScene) -> None:
    """No echo ever comes. The turn is neither repeated nor called a success."""
    await control.restored(control.chat)
    request_id, _ = await control.held_turn(control.chat)
    await control.outwait_echo(request_id)


@case("control.no-replay")
async def turn_is_not_replayed_after_a_restart(control: ControlScene) -> None:
    """The client restarts with a turn unconfirmed, and the owner restores the chat again."""
    await control.restore(control.chat)
    await control.held_turn(control.chat)
    await control.restart()
    await control.restore(control.chat)
    await control.settle()
    control.expect_actions(TURN_STARTED)
