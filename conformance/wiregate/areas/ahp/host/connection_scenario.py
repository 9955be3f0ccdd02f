"""Generated schedules for one connection to a host. They only read."""

from uuid import uuid4

from wiregate.areas.ahp.host import reading
from wiregate.areas.ahp.host.caller import Caller
from wiregate.areas.ahp.host.scene import HostScene
from wiregate.live.scenarios import Driver, Outcome, scenario
from wiregate_ref.ahp.protocol import ROOT, Code, Json, notification


def _verdict(response: Json) -> set[str]:
    return {"error" if "error" in response else "result"}


class Connection:
    def __init__(self, host: HostScene, caller: Caller) -> None:
        self._host, self._caller = host, caller
        self._seen = 0

    async def step(self, event: str, _allowed: list[Outcome]) -> set[str]:
        seen: set[str] | None = await getattr(self, event)()
        return {"result"} if seen is None else seen

    async def _negotiate(self, versions: list[str], **params: object) -> set[str]:
        response = await self._caller.offer(versions, **params)
        if "error" in response:
            return {"error"}
        self._caller.expect_shape("initialize-result", result := response["result"])
        self._seen = result["serverSeq"]
        usable = result["protocolVersion"] in set(versions) - {reading.UNSUPPORTED}
        roots = {"snapshot" for snapshot in result["snapshots"] if snapshot["resource"] == ROOT}
        return {"result" if usable else "unoffered"} | roots

    async def initialize(self) -> set[str]:
        return await self._negotiate(reading.OFFERS["last"], **reading.META)

    async def initialize_with_root(self) -> set[str]:
        return await self._negotiate(reading.OFFERS["first"], initialSubscriptions=[ROOT])

    async def offer_unsupported(self) -> set[str]:
        await reading.refused(self._host, [reading.UNSUPPORTED])
        return {"error"}

    async def list_early(self) -> set[str]:
        await reading.request_before_initialize.script(self._host)
        return {"error"}

    async def ping(self) -> set[str]:
        return _verdict(await self._caller.request("ping"))

    async def ping_split(self) -> set[str]:
        request_id = str(uuid4())
        message = {"id": request_id} | notification("ping", {"channel": ROOT})
        return _verdict(await self._caller.exchange(message, pieces=4))

    async def list_pages(self) -> None:
        await reading.pages_add_up(self._host, self._caller, 1)

    async def made_up_cursor(self) -> set[str]:
        await reading.cursor_is_checked(self._host, self._caller)
        return set()

    async def subscribe_root(self) -> set[str]:
        snapshot = await self._caller.subscribe(ROOT, "root-state")
        return {"snapshot" if snapshot["fromSeq"] >= self._seen else "old-snapshot"}

    async def subscribe_nothing(self) -> set[str]:
        return _verdict(await self._caller.request("subscribe", f"ahp-session:/{uuid4()}"))

    async def unknown_method(self) -> set[str]:
        return _verdict(await self._caller.request("x-wiregate/ask"))

    async def notify(self) -> set[str]:
        before = len(self._caller.responses) - len(self._caller.asked)
        self._caller.notify("unsubscribe")
        self._caller.notify("x-wiregate/tell")
        await self._caller.barrier()
        answered = len(self._caller.responses) - len(self._caller.asked) > before
        return {"response"} if answered else set()

    async def broken_json(self) -> set[str]:
        await reading.bad_frame_gets(self._host, self._caller, "{", Code.PARSE_ERROR)
        return {"error"}

    async def drop(self) -> set[str]:
        self._caller.socket.wire.drop()
        return set()

    async def reset(self) -> set[str]:
        self._caller.socket.wire.reset()
        return set()

    async def reconnect(self) -> None:
        self._caller, _ = await reading.come_back(self._host, self._caller, self._seen, [ROOT])

    async def restart(self) -> set[str]:
        self._caller.socket.close()
        self._caller = await self._host.connect()
        return set()


@scenario("ahp-host-connection", needs=(), examples=6)
async def connection(host: HostScene) -> Driver:
    """Handshakes, reads, bad input and lost connections, in any order."""
    return Connection(host, await host.connect()).step
