"""The scene for any AHP client, with the rules that hold in every case."""

from wiregate.areas.ahp.client_scene import ClientScene, ops
from wiregate.areas.ahp.scripted_host import Call
from wiregate.engine.schemas import schema_problem

SHAPE = "ahp.message-shape"


class ProtocolScene(ClientScene):
    async def check_invariants(self) -> None:
        await self.settle()
        for client in self.host.clients:
            first = next((call.method for call in client.calls if call.method != "ping"), None)
            starts_well = first in (None, "initialize", "reconnect")
            self.check(starts_well, f"{first} came before initialize", "ahp.initialize-first")
            for call in client.calls:
                problem = schema_problem("ahp/client-call", call.message)
                self.check(not problem, f"{call.method} is malformed: {problem}", SHAPE)
            for message in client.socket.messages.all:
                problem = schema_problem("ahp/response", message)
                self.check(not problem, f"a message is malformed: {problem}", SHAPE)
            unasked = client.socket.messages.untaken
            self.check(not unasked, "a response answers no request", "ahp.answers-requests")

    async def request_is_answered(self, request_id: object, method: str = "x-wiregate/ask") -> None:
        response = await self.host.ask(request_id, method, uri="file:///wiregate/absent.txt")
        self.equal(response.get("id"), request_id, "id in the response", "ahp.answers-requests")

    async def collide_with_listing(self) -> None:
        """Send a request whose id is that of the client's own, pending one."""
        self.add_chat()
        self.host.hold("listSessions")
        refreshing = self.start("refresh")
        listing: Call = await self.host.take("listSessions")
        del self.host.handlers["listSessions"]
        await self.request_is_answered(listing.message.get("id"), "resourceRead")
        self.host.serve(listing)
        await refreshing


class ChatScene(ProtocolScene):
    needs = (*ClientScene.needs, *ops("subscribe", "state"))
