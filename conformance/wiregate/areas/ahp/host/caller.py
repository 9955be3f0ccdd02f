"""The runner as an AHP client."""

import json
from itertools import count
from typing import Any

from wiregate.engine.errors import Violation
from wiregate.engine.schemas import schema_problem
from wiregate.live.scene import Scene
from wiregate.live.websocket import WebSocket
from wiregate_ref.ahp.protocol import ROOT, VERSION, Code, Json, failure, notification

SHAPE = "ahp-host.message-shape"


class Caller:
    """One connection. It declines whatever the host asks, and checks the shape of all it reads."""

    def __init__(self, scene: Scene, socket: WebSocket, client_id: str) -> None:
        self._scene, self.socket, self.id = scene, socket, client_id
        self._numbers = count(1)
        self.asked: list[Any] = []
        self.responses: list[Json] = []
        self.calls: list[Json] = []
        socket.on_message = self._receive

    def _receive(self, message: Any) -> bool:
        is_call = isinstance(message, dict) and "method" in message
        self.expect_shape("host-call" if is_call else "response", message)
        (self.calls if is_call else self.responses).append(message)
        if is_call and "id" in message:
            self.socket.send(failure(message["id"], Code.PERMISSION_DENIED, "Declined"))
        return True

    def expect_shape(self, schema: str, value: object) -> None:
        problem = schema_problem(f"ahp/{schema}", value)
        self._scene.check(not problem, f"not a valid {schema}: {problem}", SHAPE)

    def notify(self, method: str, channel: str = ROOT, **params: Any) -> None:
        self.socket.send(notification(method, {"channel": channel, **params}))

    async def exchange(self, message: Json, pieces: int = 1) -> Json:
        """Send a request as it is given, and return its response."""
        self.asked.append(message["id"])
        self.socket.send_text(json.dumps(message), pieces)

        def response() -> Json | None:
            return next((each for each in self.responses if each["id"] == message["id"]), None)

        method = message["method"]
        await self._scene.until(lambda: response() or self.socket.closed, f"an answer to {method}")
        if (found := response()) is None:
            raise Violation(f"the host closed the connection instead of answering {method}")
        return found

    async def request(self, method: str, channel: str = ROOT, **params: Any) -> Json:
        message = notification(method, {"channel": channel, **params})
        return await self.exchange({"id": next(self._numbers)} | message)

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
        params |= {"protocolVersions": [VERSION], "clientId": self.id}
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
            params["cursor"] = page["nextCursor"]

    async def barrier(self) -> None:
        """Two round trips, since a host may answer a ping ahead of slower work."""
        await self.request("ping")
        await self.request("listSessions")

    def envelopes(self, channel: str | None = None) -> list[Json]:
        actions = (call["params"] for call in self.calls if call["method"] == "action")
        return [envelope for envelope in actions if channel in (None, envelope["channel"])]

    def dispatch(self, channel: str, action: Json) -> Json:
        """Returns the origin that its echo must have."""
        origin = {"clientId": self.id, "clientSeq": next(self._numbers)}
        self.notify("dispatchAction", channel, clientSeq=origin["clientSeq"], action=action)
        return origin

    def find(self, origin: Json) -> Json | None:
        return next((each for each in self.envelopes() if each.get("origin") == origin), None)

    async def envelope(self, origin: Json) -> Json:
        expected = "an envelope with the action's origin"
        return await self._scene.until(lambda: self.find(origin), expected)
