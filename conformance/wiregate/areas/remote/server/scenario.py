"""Generated schedules of callers and requests, against an app server."""

from functools import partial
from itertools import cycle
from typing import Any

from wiregate.areas.remote.server import framing, pasts, strangers
from wiregate.areas.remote.server.conversation import ACCOUNT_READ, NO_SUCH_METHOD, Conversation
from wiregate.areas.remote.server.scene import AppServerScene
from wiregate.live.observing import Actions, Observer, observed
from wiregate_ref.retry import classify_reply

BURST, GENTLE_BURST = 160, 4


@observed("app-server", "callers-and-requests", needs=(), examples=2)
class AppServerObserver(Observer[AppServerScene]):
    """Good and bad callers, reads, bursts and abrupt ends in any order."""

    talk: Conversation

    def actions(self) -> Actions:
        string_ids = cycle(("7", "call-é"))
        return {
            **{f"token-{name}": partial(self._intrude, name) for name in strangers.WRONG},
            "other-path": partial(self._intrude, "no-header", "/a/readyz"),
            "health": lambda: self.shows("healthy", self.scene.expect_health()),
            "initialize": lambda: self.shows("result", self.talk.initialize()),
            "read-all": lambda: self.shows("result", self.talk.reads_all()),
            "string-id": lambda: self._ask(*ACCOUNT_READ, request_id=next(string_ids)),
            "split": lambda: self._ask(*ACCOUNT_READ, pieces=4),
            "unknown-method": lambda: self._ask(NO_SUCH_METHOD, {}),
            "drop": partial(self._leave, "close"),
            "reset": partial(self._leave, "reset"),
        }

    async def connect(self) -> None:
        self.talk = await self.scene.connect()
        self.noted.add("upgraded")

    async def _intrude(self, how: str, path: str | None = None) -> None:
        scene = self.scene
        url = scene.http_url(path) if path else None
        status = await scene.refuses(strangers.WRONG[how](scene.token), url)
        scene.check(path or status in (401, 403), f"the status is {status}", strangers.AUTH_STATUS)
        self.noted.add("refused")

    async def _ask(self, method: str, params: object, **how: Any) -> None:
        self.noted.add(classify_reply(await self.talk.ask(method, params, **how)))

    async def keep_alive(self) -> None:
        self.talk.socket.send({"method": "initialized"})
        for send in framing.KEEP_ALIVE.values():
            send(self.talk)
        await self._ask(*ACCOUNT_READ)

    async def overload(self) -> None:
        size = BURST if self.scene.on_loopback else GENTLE_BURST
        await self.shows("each answered", pasts.burst(self.talk, size))

    def _leave(self, how: str) -> None:
        self.talk.socket.send(self.talk.request(*ACCOUNT_READ))
        self.talk.leave(how)
