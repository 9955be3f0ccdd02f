"""Generated schedules for one connection to a host. They only read."""

import json
from typing import Any

from wiregate.areas.ahp.host import messages, reading
from wiregate.areas.ahp.host.caller import Caller
from wiregate.areas.ahp.host.scene import HostScene
from wiregate.live.observing import Actions, Observer
from wiregate.live.scenarios import Driver, scenario
from wiregate_ref.ahp.protocol import ROOT, Code, Json


class OneConnection(Observer[HostScene]):
    def __init__(self, host: HostScene, caller: Caller) -> None:
        self._host, self._caller = host, caller
        self._seen = 0
        super().__init__(host)

    def actions(self) -> Actions:
        return {
            "initialize": lambda: self._negotiate("last", **reading.META),
            "initialize_with_root": lambda: self._negotiate("first", initialSubscriptions=[ROOT]),
            "ping": lambda: self._ask("ping"),
            "subscribe_nothing": lambda: self._ask("subscribe", self._host.no_channel()),
            "unknown_method": lambda: self._ask("x-wiregate/ask"),
            "made_up_cursor": lambda: reading.cursor_is_checked(self._host, self._caller),
            "drop": lambda: self._caller.socket.wire.drop(),
            "reset": lambda: self._caller.socket.wire.reset(),
        }

    def _note(self, response: Json) -> None:
        self.noted.add("error" if "error" in response else "result")

    async def _ask(self, method: str, channel: str = ROOT) -> None:
        self._note(await self._caller.request(method, channel))

    async def _negotiate(self, offer: str, **params: Any) -> None:
        versions = await reading.around_its_version(self._host, reading.OFFERS[offer])
        response = await self._caller.request("initialize", protocolVersions=versions, **params)
        self._note(response)
        if "error" not in response:
            result = response["result"]
            self._seen = result["serverSeq"]
            self.noted |= {"snapshot" for each in result["snapshots"] if each["resource"] == ROOT}

    async def offer_unsupported(self) -> None:
        self._note({"error": (await reading.refused(self._host, [reading.UNSUPPORTED]))[1]})

    async def list_early(self) -> None:
        served = await (await self._host.connect()).is_served("listSessions")
        self.noted.add("result" if served else "error")

    async def ping_split(self) -> None:
        request = self._caller.rpc.request("ping", {"channel": ROOT})
        self._caller.socket.send_text(json.dumps(request), pieces=4)
        self._note(await self._caller.rpc.response(request))

    async def list_pages(self) -> None:
        await reading.pages_add_up(self._host, self._caller, 1)
        self.noted.add("result")

    async def subscribe_root(self) -> None:
        await self._caller.subscribe(ROOT)
        self.noted.add("snapshot")

    async def notify(self) -> None:
        self._caller.notify("unsubscribe")
        self._caller.notify("x-wiregate/tell")
        await self._caller.barrier()
        self.noted |= {"response" for _ in self._caller.socket.messages.drain()}

    async def broken_json(self) -> None:
        await messages.bad_frame_gets(self._host, self._caller, "{", Code.PARSE_ERROR)
        self.noted.add("error")

    async def reconnect(self) -> None:
        self._caller, _ = await self._host.come_back(self._caller, self._seen, [ROOT])
        self.noted.add("result")

    async def restart(self) -> None:
        self._caller.socket.close()
        self._caller = await self._host.connect()


@scenario("ahp-host-connection", needs=(), examples=3)
async def connection(host: HostScene) -> Driver:
    """Handshakes, reads, bad input and lost connections, in any order."""
    return OneConnection(host, await host.connect()).step
