"""The legacy room, with the runner as relay and phone."""

from wiregate.areas.pairing.control.scene import ControlScene
from wiregate.areas.pairing.room.scenario import RoomObserver
from wiregate.areas.pairing.room.scene import RoomScene
from wiregate.live.cases import also, case
from wiregate.live.websocket import WebSocket

SHARE = ("pairing-client.share",)


class RoomBesideControl(ControlScene, RoomScene):
    needs = (*ControlScene.needs, "pairing-client.join")

    def sockets(self) -> list[WebSocket]:
        return [*super().sockets(), *RoomScene.sockets(self)]


CANCELS, ACK = "room.cancel", "room.cancel-ack"
TWO = "join prompt prompt"  # One request runs, and one is queued.
PAUSES = {why: f"join drop close_{why}" for why in ("authentication", "protocol", "oversize")}


@also("no-account-means-no-connection", "room.account-required", given="join_without_account")
@also("cancel-reaches-a-queued-request", given=f"{TWO} cancel_queued cancel_running prompt")
@also("cancel-without-an-id-signals-all", CANCELS, given=f"{TWO} cancel_all prompt")
@also("unknown-id-is-not-accepted", ACK, CANCELS, given="join prompt cancel_unknown")
@also("displaced-client-stays-away", "room.displaced", given="join drop close_displaced")
@also("fatal-close-pauses-reconnects", "room.pauses", each=PAUSES)
@also("started-response-is-not-replayed", "room.no-replay", given="join prompt drop prompt")
@case(CANCELS, ACK, each={"": f"{TWO} cancel_running"})
async def cancel_signals_the_running_request(room: RoomScene, events: str) -> None:
    """After each event of the room's table, the oldest request runs, and no cancelled one does."""
    await (observer := RoomObserver(room)).setup()
    for event in events.split():
        await observer.act(event)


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
    await both.give_time()
    frames = str(both.room.received)
    for native in (said, both.chat.title, both.chat.session, both.chat.uri, both.chat.host.token):
        both.check(native not in frames, "native data is in the room")


@case("room.no-native-traffic", part="agent-hosts")
async def control_request_in_the_room_does_nothing(both: RoomBesideControl) -> None:
    """The restore that works on the control socket reaches no host from the room."""
    await both.join()
    both.room.send(both.frame("restore", both.chat))
    await both.give_time()
    both.check(not both.hydrated(), "a request in the room made it subscribe")
    await both.restore(both.chat)
