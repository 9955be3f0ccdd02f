"""Written cases again, for a client that has been through something."""

from wiregate.areas.pairing.control import cases, content_cases, decision_cases, receipt_cases
from wiregate.areas.pairing.control.scene import ControlScene
from wiregate.live.manners import FRAGMENTS, SPRAWLS, TRICKLES
from wiregate.live.variations import Varied


async def _reconnected(control: ControlScene) -> None:
    control.socket.wire.drop()
    await control.rejoin()
    if control.socket.closed:
        await control.restart()


async def _paged(control: ControlScene) -> None:
    control.host.page_size = 1
    await control.restart()


async def _refused(control: ControlScene) -> None:
    await control.ask("restore", control.chat, session="constructor")
    await control.ask("send", control.chat, text="Too early")


varied = Varied(
    "varied",
    "Written cases again, after a reconnect, a restart or a refusal, between rude peers.",
    (
        cases.restore_opens_one_chat,
        content_cases.live_turn_holds_nothing_hidden,
        receipt_cases.receipt_waits_for_the_echo,
        content_cases.only_advertised_content_is_read,
        decision_cases.only_a_pending_call_is_confirmed,
        decision_cases.auto_approve_needs_its_own_confirmation,
    ),
    {"a reconnect": _reconnected, "a restart with a list in pages": _paged, "refusals": _refused},
    manners=(TRICKLES, FRAGMENTS, SPRAWLS),
    examples=3,
)
