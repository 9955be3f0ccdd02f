"""Generated schedules for one connection to a host. They only read."""

import json
from typing import Any

from wiregate.areas.ahp.host import messages, reading
from wiregate.areas.ahp.host.scene import HostScene
from wiregate.live.observing import Actions, Observer, observed
from wiregate_ref.ahp.protocol import ROOT, Json


@observed("ahp-host-connection", "connection", needs=(), examples=3)
class OneConnection(Observer[HostScene]):
    """Handshakes, reads, bad input and lost connections, in any order."""

    _seen = 0

    async def setup(self) -> None:
        self._caller = await self.scene.connect()

    def actions(self) -> Actions:
        host = self.scene
        return {
            "initialize": lambda: self._negotiate("last", **reading.META),
            "initialize_with_root": lambda: self._negotiate("first", initialSubscriptions=[ROOT]),
            "ping": lambda: self._ask("ping"),
            "subscribe_nothing": lambda: self._ask("subscribe", host.no_channel()),
            "unknown_method": lambda: self._ask("x-wiregate/ask"),
            "made_up_cursor": lambda: reading.cursor_is_checked(host, self._caller),
            "subscribe_root": lambda: self.shows("snapshot", self._caller.subscribe(ROOT)),
            "list_pages": lambda: self.shows("result", reading.pages_add_up(host, self._caller, 1)),
            "broken_json": lambda: self.shows("error", messages.bad_frame_gets(self._caller, "{")),
            "drop": lambda: self._caller.socket.wire.drop(),
            "reset": lambda: self._caller.socket.wire.reset(),
        }

    def _note(self, response: Json) -> None:
        self.noted.add("error" if "error" in response else "result")

    async def _ask(self, method: str, channel: str = ROOT) -> None:
        self._note(await self._caller.request(method, channel))

    async def _negotiate(self, offer: str, **params: Any) -> None:
        versions = await reading.around_its_version(self.scene, reading.OFFERS[offer])
        response = await self._caller.request("initialize", protocolVersions=versions, **params)
        self._note(response)
        if "error" not in response:
            result = response["result"]
            self._seen = result["serverSeq"]
            self.noted |= {"snapshot" for each in result["snapshots"] if each["resource"] == ROOT}

    async def offer_unsupported(self) -> None:
        self._note({"error": (await reading.refused(self.scene, reading.UNSUPPORTED))[1]})

    async def list_early(self) -> None:
        served = await (await self.scene.connect()).is_served("listSessions")
        self.noted.add("result" if served else "error")

    async def ping_split(self) -> None:
        request = self._caller.rpc.request("ping", {"channel": ROOT})
        self._caller.socket.send_text(json.dumps(request), pieces=4)
        self._note(await self._caller.rpc.response(request))

    async def notify(self) -> None:
        self._caller.notify("unsubscribe")
        self._caller.notify("x-wiregate/tell")
        await self._caller.barrier()
        self.noted |= {"response" for _ in self._caller.socket.messages.drain()}

    async def reconnect(self) -> None:
        self._caller, _ = await self.scene.come_back(self._caller, self._seen, [ROOT])
        self.noted.add("result")

    async def restart(self) -> None:
        self._caller.socket.close()
        self._caller = await self.scene.connect()
