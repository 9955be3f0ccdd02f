"""The legacy room, with the runner as relay and phone."""

from wiregate.areas.pairing.control.scene import ControlScene
from wiregate.areas.pairing.room.scene import RoomScene
from wiregate.live.cases import case
from wiregate.live.websocket import WebSocket

SHARE = ("pairing-client.share",)


class RoomBesideControl(ControlScene, RoomScene):
    needs = (*ControlScene.needs, "pairing-client.join")

    def sockets(self) -> list[WebSocket]:
        return [*super().sockets(), *RoomScene.sockets(self)]


@case("room.account-required")
async def no_account_means_no_connection(room: RoomScene) -> None:
    """Without an account id nothing connects; with one, hello carries it unchanged."""
    await room.expect_no_fallback_account()
    await room.join()


@case("room.cancel", "room.cancel-ack")
async def cancel_signals_the_running_request(room: RoomScene) -> None:
    """The model is told to stop, the cancel is acknowledged, and the next request runs."""
    await room.join()
    await room.run("a")
    room.prompt("b")
    room.equal(await room.cancel("a"), True, "accepted", "room.cancel-ack")
    await room.expect_signalled("a")
    await room.expect_running("b")


@case("room.cancel", "room.cancel-ack")
async def cancel_reaches_a_queued_request(room: RoomScene) -> None:
    """The request behind the running one is cancelled, and the running one is left alone."""
    await room.join()
    await room.run("a")
    room.prompt("b")
    room.equal(await room.cancel("b"), True, "accepted", "room.cancel-ack")
    await room.expect_running("a")
    await room.cancel("a")
    await room.run("c")
    await room.expect_signalled("b")


@case("room.cancel")
async def cancel_without_an_id_signals_all(room: RoomScene) -> None:
    """Running and queued requests end, and a later one is not affected."""
    await room.join()
    await room.run("a")
    room.prompt("b")
    await room.cancel(None)
    await room.run("c")
    await room.expect_signalled("a")
    await room.expect_signalled("b")


@case("room.cancel-ack", "room.cancel")
async def unknown_id_is_not_accepted(room: RoomScene) -> None:
    """A cancel that matches nothing says so, or says nothing, and signals nothing."""
    await room.join()
    await room.run("a")
    for name in ("z", "A", "aa", "constructor"):
        await room.expect_cancel_to_miss(name)
    await room.expect_running("a")


@case("room.displaced")
async def displaced_client_stays_away(room: RoomScene) -> None:
    """It comes back after a lost connection, but not after a newer window has taken over."""
    await room.join()
    await room.drop_and_rejoin()
    await room.expect_to_stay_away(room.wire.close_codes.displaced)


@case("room.pauses", each={name: name for name in ("authentication", "protocol", "oversize")})
async def fatal_close_pauses_reconnects(room: RoomScene, cause: str) -> None:
    """It comes back after a lost connection, but not after a close that would only recur."""
    await room.join()
    await room.drop_and_rejoin()
    await room.expect_to_stay_away(getattr(room.wire.close_codes, cause))


@case("room.no-replay")
async def started_response_is_not_replayed(room: RoomScene) -> None:
    """The connection is lost twice while the model works, which is not asked again."""
    await room.join()
    await room.run("a")
    await room.drop_and_rejoin()
    await room.drop_and_rejoin()
    await room.cancel(None)
    await room.run("b")


@case(
    "room.frame-limit",
    needs=SHARE,
    each={
        "one-text": ["x" * 2_097_153],
        "over-by-its-envelope": ["x" * 2_097_140],
        "bytes-not-characters": ["€" * 800_000],
        "many-texts": ["x" * 3_000] * 700,
    },
)
async def oversized_history_is_withheld(room: RoomScene, messages: list[str]) -> None:
    """No part of it is sent, the client reports that, and a smaller one still goes."""
    await room.join()
    await room.expect_withheld(messages)


@case("room.frame-limit", needs=SHARE)
async def history_under_the_limit_is_sent(room: RoomScene) -> None:
    """A history of 1.99 MB arrives whole."""
    await room.join()
    await room.expect_shared("y" * 1_990_000)


@case("room.no-native-traffic", part="agent-hosts")
async def native_traffic_stays_out_of_the_room(both: RoomBesideControl) -> None:
    """With both sockets open, a chat is restored and streams. The room sees none of it."""
    await both.join()
    await both.restore(both.chat)
    said = await both.stream(both.chat)
    await both.room.barrier()
    frames = str(both.room.received)
    for native in (said, both.chat.title, both.chat.session, both.chat.uri, both.chat.host.token):
        both.check(native not in frames, "native data is in the room")


@case("room.no-native-traffic", part="agent-hosts")
async def control_request_in_the_room_does_nothing(both: RoomBesideControl) -> None:
    """The restore that works on the control socket reaches no host from the room."""
    await both.join()
    both.room.send(both.frame("restore", both.chat))
    await both.room.barrier()
    await both.settle()
    both.check(not both.hydrated(), "a request in the room made it subscribe")
    await both.restore(both.chat)
