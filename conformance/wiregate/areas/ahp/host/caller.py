"""The runner as an AHP client."""

import json
from itertools import count
from typing import Any

from wiregate.areas.ahp.shapes import shape_problem
from wiregate.engine.errors import Violation
from wiregate.live.rpc import RpcEnd
from wiregate.live.scene import Scene
from wiregate.live.websocket import WebSocket
from wiregate_ref.ahp.protocol import ROOT, Code, Json

SHAPE, ONE_RESPONSE = "ahp-host.message-shape", "ahp-host.one-response"


class Caller:
    """One connection. It declines whatever the host asks."""

    def __init__(self, scene: Scene, socket: WebSocket, client_id: str, version: str) -> None:
        self._scene, self.socket, self.id, self._version = scene, socket, client_id, version
        self.rpc = RpcEnd(
            socket, lambda call: call.fail(Code.PERMISSION_DENIED), stray=ONE_RESPONSE
        )
        self.numbers = count(0)  # For `clientSeq`.
        self.extra: Json = {}  # Added to the params of every call.

    def expect_shape(self, schema: str, value: object) -> None:
        problem = shape_problem(schema, value)
        self._scene.check(not problem, f"not a valid {schema}: {problem}", SHAPE)

    def notices(self, method: str) -> list[Json]:
        return [call.params for call in self.rpc.calls if call.method == method]

    def notify(self, method: str, channel: str = ROOT, **params: Any) -> None:
        self.rpc.notify(method, {"channel": channel, **self.extra, **params})

    async def request(self, method: str, channel: str = ROOT, **params: Any) -> Json:
        return await self.rpc.ask(method, {"channel": channel, **self.extra, **params})

    async def request_in_pieces(self, method: str) -> Json:
        request = self.rpc.request(method, {"channel": ROOT})
        self.socket.send_text(json.dumps(request), pieces=4)
        return await self.rpc.response(request)

    async def result(self, method: str, channel: str = ROOT, shape: str = "", **params: Any) -> Any:
        response = await self.request(method, channel, **params)
        if "error" in response:
            raise Violation(f"{method} was refused with {response['error']['code']}")
        if shape:
            self.expect_shape(shape, response["result"])
        return response["result"]

    async def offer(self, versions: Any, **params: Any) -> Json:
        return await self.request(
            "initialize", protocolVersions=versions, clientId=self.id, **params
        )

    async def initialize(self, **params: Any) -> Json:
        params |= {"protocolVersions": [self._version], "clientId": self.id}
        return dict(await self.result("initialize", ROOT, "initialize-result", **params))

    async def subscribe(self, channel: str, shape: str) -> Json:
        snapshot: Json = (await self.result("subscribe", channel, "subscribe-result"))["snapshot"]
        self._scene.equal(snapshot["resource"], channel, "resource", "ahp-host.snapshot")
        self.expect_shape(shape, snapshot["state"])
        return snapshot

    async def sessions(self, **params: Any) -> list[str]:
        """The URIs on every page."""
        uris: list[str] = []
        cursors: list[str] = []
        while True:
            page = await self.result("listSessions", ROOT, "list-sessions-result", **params)
            uris += [summary["resource"] for summary in page["items"]]
            if "nextCursor" not in page:
                return uris
            self._scene.check(page["nextCursor"] not in cursors, "the cursors go round in a circle")
            cursors.append(page["nextCursor"])
            self._scene.check(len(cursors) < 1000, "the pages never end")
            params["cursor"] = page["nextCursor"]

    async def barrier(self) -> None:
        """Two round trips, since a host may answer a ping ahead of slower work."""
        await self.request("ping")
        await self.request("listSessions")

    def envelopes(self, channel: str | None = None) -> list[Json]:
        return [each for each in self.notices("action") if channel in (None, each["channel"])]

    def dispatch(self, channel: str, action: Json, **more: Any) -> Json:
        """Returns the origin that its echo must have."""
        origin = {"clientId": self.id, "clientSeq": next(self.numbers)}
        self.notify("dispatchAction", channel, clientSeq=origin["clientSeq"], action=action, **more)
        return origin

    def find(self, origin: Json) -> Json | None:
        return next((each for each in self.envelopes()[::-1] if each.get("origin") == origin), None)

    async def envelope(self, origin: Json) -> Json:
        expected = "an envelope with the action's origin"
        return await self._scene.until(lambda: self.find(origin), expected)
