"""Generated schedules for any client."""

from collections import Counter
from itertools import count

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.client_scene import ops, outcomes, outline
from wiregate.areas.ahp.protocol import hosts
from wiregate.areas.ahp.protocol.actions import LOOKALIKES, send_in_pieces
from wiregate.areas.ahp.protocol.negotiation import lose_connection_between_pages
from wiregate.areas.ahp.protocol.scene import ChatScene, ProtocolScene
from wiregate.areas.ahp.scripted_host import Call
from wiregate.live.instance import Call as Op
from wiregate.live.observing import Actions, Observer, family
from wiregate.live.scenarios import Driver, scenario
from wiregate_ref.ahp.protocol import Json


class Negotiation(Observer[ProtocolScene]):
    def __init__(self, ahp: ProtocolScene) -> None:
        super().__init__(ahp)
        self.ahp, self.host = ahp, ahp.host
        self._unusable_from: int | None = None  # The first connection that got a bad answer.

    def actions(self) -> Actions:
        return (
            family("picks", hosts.UNOFFERED, self._meet_unusable)
            | family("refuses", hosts.REFUSALS, self._meet_unusable)
            | family("breaks", hosts.BREAKS, self._meet)
            | family("pages", {"empty": "empty", "loop": "loop"}, self._page_oddly)
        )

    async def look(self) -> set[str]:
        catalogue, since = await self.ahp.catalogue(), self._unusable_from
        seen = {"listed" if catalogue == self.ahp.listing(self.host) else "wrong-list"}
        seen = seen if catalogue else set()
        if since is not None and hosts.went_on(self.host, since):
            seen.add("went-on")
        if since is not None and not all(c.socket.closed for c in self.host.clients[since:]):
            seen.add("left-open")
        return seen

    async def agrees(self) -> None:
        meta = {"_meta": {"x-wiregate": 1}}
        await self._meet(lambda host, call: call.reply(host.welcome(call) | meta))

    async def stalls(self) -> None:
        await self.drop()
        # Otherwise it would take too long, or never end; `host-stalls` speaks for those clients.
        if self.ahp.clock.virtual and "request_timeout_ms" in self.ahp.client.opened:
            await hosts.stall(self.ahp)
            await self.drop()

    async def refresh(self) -> None:
        await self.ahp.refresh()

    async def drop(self) -> None:
        await self.ahp.go_down(self.host)

    async def reset(self) -> None:
        await self.ahp.go_down(self.host, "reset")

    async def restart(self) -> None:
        await self.ahp.restart()

    async def more_pages(self) -> None:
        self.ahp.add_chat()
        if self.ahp.has("paging"):
            self.host.page_size = -(-len(self.host.sessions) // 3)
        await self.ahp.refresh()

    async def cut_between_pages(self) -> None:
        await self.ahp.restart()
        paging = self.ahp.has("paging")
        await (lose_connection_between_pages(self.ahp) if paging else self.ahp.refresh())
        self.host.page_size = 1000

    async def host_request(self) -> None:
        await self.ahp.request_is_answered(0)

    async def colliding_request(self) -> None:
        self.host.page_size = 1000
        await self.ahp.collide_with_listing()

    async def _meet(self, answer: hosts.Answer) -> None:
        await self.drop()
        self._unusable_from = None
        hosts.answer_with(self.host, answer)
        await self.ahp.refresh()

    async def _meet_unusable(self, answer: hosts.Answer) -> None:
        await self.drop()
        self._unusable_from = len(self.host.clients)
        hosts.answer_with(self.host, answer)
        await self.ahp.refresh()

    async def _page_oddly(self, how: str) -> None:
        self.ahp.add_chat()
        if self.ahp.has("paging"):
            hosts.page_oddly(self.host, how)
        await self.ahp.refresh()
        self.host.handlers.pop("listSessions", None)
        if how == "loop":  # What it shows of such a list is its own affair.
            await self.ahp.refresh()


@scenario("ahp-negotiation", needs=(), examples=3)
async def negotiation(ahp: ProtocolScene) -> Driver:
    """Hosts that agree, disagree, refuse, stall, break and page, in any order."""
    return Negotiation(ahp).step


class Echoes(Observer[ChatScene]):
    def __init__(self, ahp: ChatScene, lease: str) -> None:
        self.ahp, self.chat, self._lease = ahp, ahp.chat, lease
        self._numbers = count()
        self._sent: list[Op] = []
        self._call: Call
        super().__init__(ahp)

    def actions(self) -> Actions:
        return family("lookalike", LOOKALIKES, lambda like: like(self.chat, self._call))

    @property
    def _turn(self) -> str:
        return str(self.chat.state["activeTurn"]["id"])

    def _delta(self) -> Json:
        return samples.delta(self._turn, f"{next(self._numbers)}é")

    def tally(self) -> Counter[str]:
        return outcomes(self._sent)

    async def look(self) -> set[str]:
        view = await self.ahp.view(self._lease)
        ahead = self._sent and not self._sent[-1].reply  # It may show its own turn early.
        return set() if ahead or view == outline(self.chat.state) else {"diverged"}

    async def send(self) -> None:
        sending, self._call = await self.ahp.dispatch("send", self._lease)
        self._sent.append(sending)

    async def echo(self) -> None:
        self.chat.host.echo(self._call)
        self.chat.emit(samples.part_added(self._turn, samples.markdown("")))

    async def reject(self) -> None:
        self.chat.host.echo(self._call, rejection="No")

    async def other_starts(self) -> None:
        self.chat.emit(samples.turn_started(f"t{next(self._numbers)}"), origin=samples.OTHER_CLIENT)
        self.chat.emit(samples.part_added(self._turn, samples.markdown("")))

    async def other_rejected(self) -> None:
        self.chat.emit(
            samples.turn_started("never"), origin=samples.OTHER_CLIENT, rejectionReason="No"
        )

    async def delta(self) -> None:
        self.chat.emit(self._delta(), _meta={"x-wiregate": 1})

    async def gap(self) -> None:
        self.chat.host.seq += 1000
        self.chat.emit(self._delta())

    async def split(self) -> None:
        send_in_pieces(self.chat, self._delta())

    async def duplicate(self) -> None:
        action = self._delta()
        self.chat.emit(action)
        self.chat.host.notify("action", self.chat.uri, action=action, serverSeq=self.chat.host.seq)

    async def other_channel(self) -> None:
        self.chat.host.seq += 1
        envelope = {"action": self._delta(), "serverSeq": self.chat.host.seq}
        self.chat.host.notify("action", self.chat.session, **envelope)

    async def unknown_action(self) -> None:
        self.chat.emit({"type": "x-wiregate/new"})

    async def old_turn_ends(self) -> None:
        self.chat.emit(samples.turn_ended("long-gone"))

    async def complete(self) -> None:
        self.chat.emit(samples.turn_ended(self._turn))

    async def older_turns(self) -> None:
        turns = [samples.finished_turn(f"t{next(self._numbers)}"), *self.chat.state["turns"][:1]]
        self.chat.emit({"type": "chat/turnsLoaded", "turns": turns})


@scenario("ahp-actions", needs=ops("send"), examples=3, part="chats")
async def actions(ahp: ChatScene) -> Driver:
    """Turns, echoes and their lookalikes, rejections, gaps and repeats, in any order."""
    return Echoes(ahp, await ahp.lease()).step
