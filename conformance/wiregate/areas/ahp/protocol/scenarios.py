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
from wiregate.areas.ahp.scripted_host import HostCall
from wiregate.live.instance import Call as Op
from wiregate.live.observing import Actions, Observer, family, observed


@observed("ahp-negotiation", "negotiation", needs=(), examples=3)
class Negotiation(Observer[AhpClientScene]):
    """Hosts that agree, disagree, refuse, stall, break and page, in any order."""

    async def setup(self) -> None:
        self.host = self.scene.host
        self._unusable_from: int | None = None  # The first connection that got a bad answer.

    def actions(self) -> Actions:
        return {
            **family("picks", hosts.UNOFFERED, partial(self._meet, unusable=True)),
            **family("refuses", hosts.REFUSALS, partial(self._meet, unusable=True)),
            **family("breaks", hosts.BREAKS, self._meet),
            **family("pages", {"empty": "empty", "loop": "loop"}, self._page_oddly),
            "agrees": partial(self._meet, hosts.agrees),
            "refresh": self.scene.refresh,
            "restart": self.scene.restart,
            "drop": partial(self.scene.go_down, self.host),
            "reset": partial(self.scene.go_down, self.host, "reset"),
            "host_request": partial(self.host.ask, 0, "x-wiregate/ask"),
        }

    async def look(self) -> set[str]:
        catalogue, since = await self.scene.catalogue(), self._unusable_from
        seen = {"listed" if catalogue == self.scene.listing(self.host) else "wrong-list"}
        seen = seen if catalogue else set()
        if since is not None and hosts.went_on(self.host, since):
            seen.add("went-on")
        if since is not None and not all(c.socket.closed for c in self.host.clients[since:]):
            seen.add("left-open")
        return seen

    async def stalls(self) -> None:
        await self.scene.go_down(self.host)
        # Otherwise it would take too long, or never end; `host-stalls` speaks for those clients.
        if self.scene.clock.virtual and "request_timeout_ms" in self.scene.client.opened:
            await hosts.stall(self.scene)
            await self.scene.go_down(self.host)

    async def more_pages(self) -> None:
        self.scene.add_chat()
        if self.scene.has("paging"):
            self.host.page_size = -(-len(self.host.sessions) // 3)
        await self.scene.refresh()

    async def cut_between_pages(self) -> None:
        await self.scene.restart()
        paging = self.scene.has("paging")
        await (connection_lost_between_pages(self.scene) if paging else self.scene.refresh())
        self.host.page_size = 1000

    async def colliding_request(self) -> None:
        self.host.page_size = 1000
        await colliding_ids(self.scene)

    async def _meet(self, answer: hosts.Answer, unusable: bool = False) -> None:
        await self.scene.go_down(self.host)
        self._unusable_from = len(self.host.clients) if unusable else None
        hosts.answer_with(self.host, answer)
        await self.scene.refresh()

    async def _page_oddly(self, how: str) -> None:
        self.scene.add_chat()
        if self.scene.has("paging"):
            hosts.page_oddly(self.host, how)
        await self.scene.refresh()
        self.host.handlers.pop("listSessions", None)
        if how == "loop":  # What it shows of such a list is its own affair.
            await self.scene.refresh()


@observed("ahp-actions", "actions", needs=ops("send"), examples=3, part="chats")
class Echoes(Observer[ChatScene]):
    """Turns, echoes and their lookalikes, rejections, gaps and repeats, in any order."""

    _call: HostCall

    async def setup(self) -> None:
        self.chat, self._lease = self.scene.chat, await self.scene.lease()
        self._numbers = count()
        self._sent: list[Op] = []

    def actions(self) -> Actions:
        events: Actions = {name: partial(each, self.chat) for name, each in traffic.EVENTS.items()}
        return events | family("lookalike", traffic.LOOKALIKES, lambda f: f(self.chat, self._call))

    def tally(self) -> Counter[str]:
        return outcomes(self._sent)

    async def look(self) -> set[str]:
        view = await self.scene.view(self._lease)
        ahead = self._sent and not self._sent[-1].reply  # It may show its own turn early.
        return set() if ahead or view == outline(self.chat.state) else {"diverged"}

    async def send(self) -> None:
        sending, self._call = await self.scene.dispatch("send", self._lease)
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
