"""A client in a legacy room, with a stub model that never finishes."""

import json

from wiregate.areas.pairing.client.scene import ROLE, PairingClientScene
from wiregate.areas.pairing.routes import route_of
from wiregate.engine.errors import Violation
from wiregate.live.exchange import Exchange
from wiregate.live.websocket import WebSocket

ACCOUNT = "Account-7f3a"


class RoomScene(PairingClientScene):
    """A prompt's id is also its text, so the stub model's events name the request."""

    needs = (*PairingClientScene.needs, f"{ROLE}.join")

    async def check_invariants(self) -> None:
        await super().check_invariants()
        started = self._texts("prompted") if self.client else []
        self.check(len(set(started)) == len(started), "a prompt ran twice", "room.no-replay")

    async def join(self, at_first_without_account: bool = False) -> None:
        if self.client is None:
            await self.launch_unpaired()
        if at_first_without_account:
            self.begin("join", account_id="")
            await self.expect_failure(rule="room.account-required")
        self.begin("join", account_id=ACCOUNT, token=self.secret())
        await self._admit(await self.asked("room", "room.account-required"))

    async def drop_and_rejoin(self) -> None:
        self.room.wire.drop()
        if (back := await self.next_within(120_000, 40_000)) is None or route_of(back) != "room":
            raise Violation("it did not reconnect after a lost connection", "room.displaced")
        await self._admit(back)

    async def expect_to_stay_away(self, code: int) -> None:
        self.room.close(code)
        back = await self.next_within(3_600_000, 15_000)
        self.check(not back, f"it reconnected after the close code {code}")

    async def expect_running(self, name: str) -> None:
        await self.until(lambda: name in self._texts("prompted"), f"the model to start on {name}")
        await self.give_time()
        signalled = name in self._texts("signalled")
        self.check(not signalled, f"{name} was signalled, but not cancelled", "room.cancel")

    async def expect_signalled(self, name: str) -> None:
        """It never started, or was told to stop. Ask once whatever was queued has had its turn."""
        await self.settle()
        await self.until(
            lambda: name not in self._texts("prompted") or name in self._texts("signalled"),
            f"the model to be told to stop on {name}",
        )

    async def cancel(self, name: str) -> None:
        self.room.messages.drain()
        self.room.send({"type": "cancel", "id": name})
        ack = await self.room.messages.take("a cancel-ack", lambda frame: self._is_ack(frame, name))
        self.equal(ack.get("accepted"), True, "accepted", "room.cancel-ack")

    async def expect_cancel_to_miss(self, name: str) -> None:
        self.room.send({"type": "cancel", "id": name})
        await self.give_time()
        acks = [f for f in self.room.messages.drain() if self._is_ack(f, name)]
        accepted = any(ack.get("accepted") for ack in acks)
        self.check(not accepted, "a cancel that matched nothing was accepted", "room.cancel-ack")

    async def expect_withheld(self, messages: list[str]) -> None:
        rule = "room.frame-limit"
        self.room.messages.drain()
        reply = await self.running.start("share", messages=messages)
        await self.give_time()
        sent = json.dumps(self.room.messages.drain(), ensure_ascii=False)
        self.check(messages[0][:100] not in sent, "it sent the history, or part of it", rule)
        self.check(reply.ok is None, "it withheld the history, but reports success", rule)
        await self.expect_shared("a short history")

    async def expect_shared(self, text: str) -> None:
        reply = await self.running.start("share", messages=[text])
        self.check(reply.ok is not None, "it withheld a history that fits", "room.frame-limit")
        await self.room.messages.take("the history", lambda frame: text in str(frame))

    async def _admit(self, request: Exchange) -> None:
        self.room: WebSocket = request.accept_websocket()
        hello = await self.room.messages.take("hello")
        said = (hello.get("type"), hello.get("account_id")) if isinstance(hello, dict) else hello
        self.equal(said, ("hello", ACCOUNT), "first frame", "room.account-required")

    def sockets(self) -> list[WebSocket]:
        return [self.room] if hasattr(self, "room") else []

    def _is_ack(self, frame: object, name: str) -> bool:
        ack = frame if isinstance(frame, dict) else {}
        return ack.get("type") == "cancel-ack" and ack.get("id") == name

    def _texts(self, event: str) -> list[str]:
        return [data["text"] for data in self.running.emitted(event)]
