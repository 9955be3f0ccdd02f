"""Generated schedules for any client."""

from collections import Counter
from functools import partial
from itertools import count

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.chat import outline
from wiregate.areas.ahp.client_scene import AhpClientScene, ops, outcomes
from wiregate.areas.ahp.protocol import hosts, traffic
from wiregate.areas.ahp.protocol.actions import ChatScene
from wiregate.areas.ahp.protocol.negotiation import colliding_ids, connection_lost_between_pages
from wiregate.areas.ahp.scripted_host import Call
from wiregate.live.instance import Call as Op
from wiregate.live.observing import Actions, Observer, family
from wiregate.live.scenarios import Driver, scenario


class Negotiation(Observer[AhpClientScene]):
    def __init__(self, ahp: AhpClientScene) -> None:
        self.ahp, self.host = ahp, ahp.host
        super().__init__(ahp)
        self._unusable_from: int | None = None  # The first connection that got a bad answer.

    def actions(self) -> Actions:
        return (
            family("picks", hosts.UNOFFERED, partial(self._meet, unusable=True))
            | family("refuses", hosts.REFUSALS, partial(self._meet, unusable=True))
            | family("breaks", hosts.BREAKS, self._meet)
            | family("pages", {"empty": "empty", "loop": "loop"}, self._page_oddly)
            | {
                "agrees": partial(self._meet, hosts.agrees),
                "refresh": self.ahp.refresh,
                "restart": self.ahp.restart,
                "drop": partial(self.ahp.go_down, self.host),
                "reset": partial(self.ahp.go_down, self.host, "reset"),
                "host_request": partial(self.host.ask, 0, "x-wiregate/ask"),
            }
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

    async def stalls(self) -> None:
        await self.ahp.go_down(self.host)
        # Otherwise it would take too long, or never end; `host-stalls` speaks for those clients.
        if self.ahp.clock.virtual and "request_timeout_ms" in self.ahp.client.opened:
            await hosts.stall(self.ahp)
            await self.ahp.go_down(self.host)

    async def more_pages(self) -> None:
        self.ahp.add_chat()
        if self.ahp.has("paging"):
            self.host.page_size = -(-len(self.host.sessions) // 3)
        await self.ahp.refresh()

    async def cut_between_pages(self) -> None:
        await self.ahp.restart()
        paging = self.ahp.has("paging")
        await (connection_lost_between_pages.script(self.ahp) if paging else self.ahp.refresh())
        self.host.page_size = 1000

    async def colliding_request(self) -> None:
        self.host.page_size = 1000
        await colliding_ids.script(self.ahp)

    async def _meet(self, answer: hosts.Answer, unusable: bool = False) -> None:
        await self.ahp.go_down(self.host)
        self._unusable_from = len(self.host.clients) if unusable else None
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
async def negotiation(ahp: AhpClientScene) -> Driver:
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
        events: Actions = {name: partial(each, self.chat) for name, each in traffic.EVENTS.items()}
        return events | family("lookalike", traffic.LOOKALIKES, lambda f: f(self.chat, self._call))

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
        self.chat.emit(samples.part_added(self.chat.turn, samples.markdown("")))

    async def reject(self) -> None:
        self.chat.host.echo(self._call, rejection="No")

    async def other_starts(self) -> None:
        self.chat.emit(samples.turn_started(f"t{next(self._numbers)}"), origin=samples.OTHER_CLIENT)
        self.chat.emit(samples.part_added(self.chat.turn, samples.markdown("")))

    async def older_turns(self) -> None:
        known = [turn["id"] for turn in self.chat.state["turns"][:1]]
        self.chat.emit(samples.turns_loaded(f"t{next(self._numbers)}", *known))


@scenario("ahp-actions", needs=ops("send"), examples=3, part="chats")
async def actions(ahp: ChatScene) -> Driver:
    """Turns, echoes and their lookalikes, rejections, gaps and repeats, in any order."""
    return Echoes(ahp, await ahp.lease()).step
