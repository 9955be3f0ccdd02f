"""The runner as an AHP client."""

from contextlib import suppress
from itertools import count
from typing import Any

from wiregate.areas.ahp.host.account import Account
from wiregate.areas.ahp.host.rules import CATALOGUE, ONE_RESPONSE
from wiregate.engine.errors import Violation
from wiregate.live.rpc import HungUp, RpcEnd
from wiregate.live.scene import Scene
from wiregate.live.websocket import WebSocket
from wiregate_ref.ahp.protocol import ROOT, Code, Json


def expect_error(response: Json, code: int, rule: str | None = None) -> None:
    if (actual := response.get("error", {}).get("code")) != code:
        raise Violation("wrong error code", rule, expected=repr(int(code)), actual=repr(actual))


class _AccountedEnd(RpcEnd):
    """It declines whatever the host asks."""

    def __init__(self, socket: WebSocket, account: Account) -> None:
        super().__init__(socket, lambda call: call.fail(Code.PERMISSION_DENIED), stray=ONE_RESPONSE)
        self._account = account

    def notify(self, method: str, params: Any) -> None:
        self._account.tells(method, params if isinstance(params, dict) else {})
        super().notify(method, params)

    def request(self, method: str, params: Any, request_id: Any = None) -> Json:
        request = super().request(method, params, request_id)
        self._account.asks(request["id"], method, params if isinstance(params, dict) else {})
        return request

    def receive(self, message: Any) -> bool:
        if isinstance(message, dict):
            self._account.hears(message)
        return super().receive(message)


class Caller:
    """One connection. Its account judges all that it gets."""

    def __init__(
        self, scene: Scene, socket: WebSocket, account: Account, client_id: str, version: str
    ) -> None:
        self._scene, self.socket, self.id = scene, socket, client_id
        self.account, self.rpc = account, _AccountedEnd(socket, account)
        self.numbers = count(0)  # For `clientSeq`.
        self.extra: Json = {}  # Added to the params of every call.
        self._handshakes: dict[str, Json] = {
            "initialize": {"clientId": client_id, "protocolVersions": [version]},
            "reconnect": {"clientId": client_id, "lastSeenServerSeq": 0, "subscriptions": []},
        }

    def notices(self, method: str) -> list[Json]:
        return [call.params for call in self.rpc.calls if call.method == method]

    def notify(self, method: str, channel: str = ROOT, **params: Any) -> None:
        self.rpc.notify(method, {"channel": channel, **self.extra, **params})

    def start(self, method: str, channel: str = ROOT, **params: Any) -> Json:
        """Sends a request, and does not wait for its `rpc.response`. A handshake has defaults."""
        usual = {"channel": channel, **self._handshakes.get(method, {}), **self.extra}
        request = self.rpc.request(method, usual | params)
        self.socket.send(request)
        return request

    async def request(self, method: str, channel: str = ROOT, **params: Any) -> Json:
        return await self.rpc.response(self.start(method, channel, **params))

    async def is_served(self, method: str, channel: str = ROOT, **params: Any) -> bool:
        """Hanging up is as good as an error."""
        with suppress(HungUp):
            return "error" not in await self.request(method, channel, **params)
        return False

    async def result(self, method: str, channel: str = ROOT, **params: Any) -> Any:
        response = await self.request(method, channel, **params)
        if "error" in response:
            raise Violation(f"{method} was refused with {response['error']['code']}")
        return response["result"]

    async def initialize(self, *channels: str) -> Json:
        listed: Json = {"initialSubscriptions": [*channels]} if channels else {}
        return dict(await self.result("initialize", **listed))

    async def subscribe(self, channel: str, **params: Any) -> Json:
        return dict((await self.result("subscribe", channel, **params))["snapshot"])

    async def sessions(self, **params: Any) -> list[str]:
        """The URIs on every page."""
        uris: list[str] = []
        cursors: list[str] = []
        while True:
            page = await self.result("listSessions", **params)
            uris += [summary["resource"] for summary in page["items"]]
            if "nextCursor" not in page:
                return uris
            ends = page["nextCursor"] not in cursors and len(cursors) < 1000
            self._scene.check(ends, "the pages never end", CATALOGUE)
            cursors.append(page["nextCursor"])
            params["cursor"] = page["nextCursor"]

    async def barrier(self) -> None:
        """Two round trips, since a host may answer a ping ahead of slower work."""
        await self.request("ping")
        await self.request("listSessions")

    async def catch_up(self) -> None:
        """Before a check that something has not come, which a host may have put off."""
        await self.barrier()
        await self._scene.give_time()

    def envelopes(self, channel: str | None = None) -> list[Json]:
        return [each for each in self.notices("action") if channel in (None, each["channel"])]

    def dispatch(self, channel: str, action: Json, **more: Any) -> Json:
        """Returns the origin that its echo must have."""
        origin = {"clientId": self.id, "clientSeq": next(self.numbers)}
        self.notify("dispatchAction", channel, clientSeq=origin["clientSeq"], action=action, **more)
        return origin

    def find(self, origin: Json) -> Json | None:
        envelopes = (call.params for call in reversed(self.rpc.calls) if call.method == "action")
        return next((each for each in envelopes if each.get("origin") == origin), None)

    async def envelope(self, origin: Json) -> Json:
        expected = "an envelope with the action's origin"
        return await self._scene.until(lambda: self.find(origin), expected)
