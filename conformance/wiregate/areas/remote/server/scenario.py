"""Generated schedules of callers and requests, against an app server."""

from collections.abc import Awaitable, Callable
from functools import partial
from itertools import cycle
from typing import Any

from wiregate.areas.remote.server import framing, strain, strangers
from wiregate.areas.remote.server.conversation import ACCOUNT_READ, NO_SUCH_METHOD, Conversation
from wiregate.areas.remote.server.scene import AppServerScene
from wiregate.live.observing import Actions, Observer
from wiregate.live.scenarios import Driver, scenario
from wiregate_ref.retry import classify_reply

BURST, GENTLE_BURST = 160, 4


class AppServerObserver(Observer[AppServerScene]):
    """An action returns what was observed, or raises a Violation that says more."""

    talk: Conversation

    def actions(self) -> Actions:
        string_ids = cycle(("7", "call-é"))
        seeing: dict[str, Callable[[], Awaitable[str | None]]] = {
            "connect": self._connect,
            **{f"token-{name}": partial(self._intrude, name) for name in strangers.WRONG},
            "other-path": partial(self._intrude, "no-header", "/a/readyz"),
            "health": self._health,
            "initialize": self._initialize,
            "read-all": self._read_all,
            "string-id": lambda: self._ask(*ACCOUNT_READ, request_id=next(string_ids)),
            "split": lambda: self._ask(*ACCOUNT_READ, pieces=4),
            "unknown-method": lambda: self._ask(NO_SUCH_METHOD, {}),
            "keep-alive": self._keep_alive,
            "overload": self._burst,
            "drop": partial(self._leave, "close"),
            "reset": partial(self._leave, "reset"),
        }
        return {event: partial(self._note, see) for event, see in seeing.items()}

    async def _note(self, see: Callable[[], Awaitable[str | None]]) -> None:
        self.noted.update(filter(None, [await see()]))

    async def _connect(self) -> str:
        self.talk = await self.scene.connect()
        return "upgraded"

    async def _intrude(self, how: str, path: str | None = None) -> str:
        scene = self.scene
        url = scene.http_url(path) if path else None
        status = await scene.refuses(strangers.WRONG[how](scene.token), url)
        scene.check(path or status in (401, 403), f"the status is {status}", strangers.AUTH_STATUS)
        return "refused"

    async def _health(self) -> str:
        await self.scene.expect_health()
        return "healthy"

    async def _ask(self, method: str, params: object, **how: Any) -> str:
        return classify_reply(await self.talk.ask(method, params, **how))

    async def _initialize(self) -> str:
        await self.talk.initialize()
        return "result"

    async def _read_all(self) -> str:
        await self.talk.reads_all()
        return "result"

    async def _keep_alive(self) -> str:
        self.talk.socket.send({"method": "initialized"})
        for send in framing.KEEP_ALIVE.values():
            send(self.talk)
        return await self._ask(*ACCOUNT_READ)

    async def _burst(self) -> str:
        await strain.burst(self.talk, BURST if self.scene.on_loopback else GENTLE_BURST)
        return "each answered"

    async def _leave(self, how: str) -> None:
        self.talk.socket.send(self.talk.request(*ACCOUNT_READ))
        self.talk.leave(how)


@scenario("app-server", needs=(), examples=2)
async def callers_and_requests(scene: AppServerScene) -> Driver:
    """Good and bad callers, reads, bursts and abrupt ends in any order."""
    return AppServerObserver(scene).step
