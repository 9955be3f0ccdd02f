"""The scenes for any AHP client."""

from wiregate.areas.ahp.client_scene import AhpClientScene, ops
from wiregate.engine.errors import AdapterError, AdapterLost, NotCovered
from wiregate_ref.ahp.protocol import Json


class ProtocolScene(AhpClientScene):
    async def request_is_answered(self, request_id: object, method: str = "x-wiregate/ask") -> None:
        await self.host.ask(request_id, method, uri="file:///wiregate/absent.txt")

    async def collide_with_listing(self) -> None:
        """Send a request whose id is that of the client's own, pending one."""
        self.add_chat()
        self.host.hold("listSessions")
        refreshing = self.start("refresh")
        listing = await self.host.take("listSessions")
        del self.host.handlers["listSessions"]
        await self.request_is_answered(listing.id, "resourceRead")
        self.host.serve(listing)
        await refreshing


class ChatScene(ProtocolScene):
    needs = (*AhpClientScene.needs, *ops("subscribe", "state"))

    async def session_lease(self) -> str:
        """Before sessions were checked, only a client with a policy was asked for one."""
        await self.prepare(self.chat)
        lease, subscribing = self.start_subscribe(self.chat.parent)
        try:
            granted = (await subscribing).ok is not None
        except AdapterError as error:
            if isinstance(error, AdapterLost) or self.client.offers("policy"):
                raise
            granted, self.journal.failure = False, None
        if not (granted or self.client.offers("policy")):
            raise NotCovered("the adapter's subscribe takes no session without a chat")
        self.check(granted, "a selected, ready session was refused")
        return lease

    async def expect_session(self, lease: str) -> None:
        def outline(state: Json) -> object:
            return state.get("title"), [chat["resource"] for chat in state.get("chats", ())]

        async def look() -> object:
            return outline((await self.must("state", lease=lease))["state"])

        await self.expect(look, outline(self.host.states[self.chat.session]), "title and chats")

    async def providers(self) -> list[str]:
        hosts = (await self.must("catalogue"))["hosts"]
        self.check(hosts, "the host is no longer in use")
        if "providers" not in hosts[0]:
            raise NotCovered("the adapter's catalogue has no providers")
        return list(hosts[0]["providers"])
