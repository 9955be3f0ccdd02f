"""A host under test, and the runner's connections to it."""

from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import unquote
from uuid import uuid4

import httpx

from wiregate.areas.ahp.host.binding import HostBinding
from wiregate.areas.ahp.host.caller import SHAPE, Caller
from wiregate.areas.ahp.monitors import HostWire, member
from wiregate.areas.ahp.samples import titled
from wiregate.engine.errors import AdapterError, CannotRun, Finding, Unsupported
from wiregate.engine.files import read_bytes
from wiregate.live.credentials import Pairs
from wiregate.live.dialer import Upgrade
from wiregate.live.monitors import Monitor
from wiregate.live.scene import Scene, blaming
from wiregate.live.trace import Entry
from wiregate_ref.ahp.protocol import BASELINES, ROOT, Code, Json
from wiregate_ref.ahp.registry import MAX_FILE_BYTES, parse_entry_file

CHAT_SECONDS = 2


class HostScene(Scene):
    needs_without_url = ("ahp-host.open",)

    async def setup(self) -> None:
        self.callers: list[Caller] = []
        self._local_path: str | None = None
        self._version = ""
        if server := self.context.server:
            url, token = server.url, server.token
            if path := self.binding("ahp-host", HostBinding).entry:
                url, token = self._from_entry(path.name, read_bytes(path, MAX_FILE_BYTES))
        else:
            opened = (await self.open("ahp-host", "server")).opened
            url, token = opened["url"], opened.get("token")
        try:
            self._url = httpx.URL(url)
        except httpx.InvalidURL:
            raise AdapterError("the host's URL is not one") from None
        self.token: str | None = token or self._url.params.get("tkn")
        self.secret(self.token or "")
        if len(self.token or "") > 7:
            rule = "ahp-registry.token-unspoken"
            self.confine(self.token, "the host's token", rule, "reply *", self._quotes_a_near_miss)

    def _quotes_a_near_miss(self, entry: Entry, _place: str) -> bool:
        """A refusal may repeat what its caller sent, which can be most of the token."""
        sent, token = unquote(entry.on.target) if entry.on else "", str(self.token)
        halves = token[: len(token) // 2], token[len(token) // 2 :]
        return entry.kind == "response" and any(half in sent for half in halves)

    def _from_entry(self, name: str, data: bytes) -> tuple[str, str]:
        record = parse_entry_file(name, data)
        if record.entry is None or not record.entry.endpoint.is_local:
            why = "its address is not loopback" if record.entry else record.why
            raise CannotRun(f"[binding.ahp-host] entry cannot be used: {why}")
        endpoint = record.entry.endpoint
        self._local_path = endpoint.path
        url = httpx.URL(scheme="ws", host=endpoint.host or "localhost", port=endpoint.port or None)
        return str(url), record.entry.token

    async def upgrade(
        self, tokens: list[str], headers: Pairs = (), more: Pairs = (), path: str | None = None
    ) -> Upgrade:
        query = [pair for pair in self._url.params.multi_items() if pair[0] != "tkn"]
        url = self._url.copy_with(params=(*query, *more, *(("tkn", token) for token in tokens)))
        url = url if path is None else url.copy_with(path=path)
        caller = f"runner{len(self.callers) + 1}" if self.callers else "runner"
        return await self.dial.websocket(str(url), headers, caller, self._local_path)

    def monitors(self) -> Sequence[Monitor]:
        return (HostWire(),)

    async def version(self) -> str:
        """The oldest baseline that the host does not refuse as unsupported."""
        for version in () if self._version else reversed(BASELINES):
            probe = await self._dial(None, version)
            with blaming("ahp-host.picks-offered"):
                error = (await probe.offer([version])).get("error")
            probe.socket.close()
            if not isinstance(error, dict) or error.get("code") != Code.UNSUPPORTED_VERSION:
                self._version = version
                break
        if not self._version:
            raise CannotRun(f"no AHP version in common: the host refuses {' and '.join(BASELINES)}")
        return self._version

    async def connect(self, client_id: str | None = None) -> Caller:
        return await self._dial(client_id, await self.version())

    async def _dial(self, client_id: str | None, version: str) -> Caller:
        upgrade = await self.upgrade([self.token] if self.token else [])
        if upgrade.socket is None:
            hint = "is the token right?" if self.token else "does it need --token-file?"
            raise AdapterError(f"the host answered the upgrade with {upgrade.status}; {hint}")
        client_id = client_id or f"wiregate-{uuid4()}"
        self.callers.append(Caller(self, upgrade.socket, client_id, version))
        return self.callers[-1]

    async def client(self) -> Caller:
        """A connection that has negotiated."""
        caller = await self.connect()
        await caller.initialize()
        return caller

    def expect_error(self, response: Json, code: int, rule: str | None = None) -> None:
        self.equal(response.get("error", {}).get("code"), int(code), "error code", rule)


class SessionScene(HostScene):
    """It starts with a new session and its owner, who is subscribed to it and to the root."""

    async def setup(self) -> None:
        await super().setup()
        self.owner = await self.client()
        self._agents = (await self.owner.subscribe(ROOT, "root-state"))["state"]["agents"]
        self.check(self._agents, "the host offers no provider", SHAPE)
        self.session = await self.create()
        self.snapshot = await self.owner.subscribe(self.session, "session-state")

    async def create(self, session: str | None = None) -> str:
        session = session or f"ahp-session:/{uuid4()}"
        self.dispose_later(session)
        await self.owner.result("createSession", session, provider=self._agents[0]["provider"])
        return session

    async def chat(self) -> str:
        """The session's own, to which the owner is then subscribed."""
        if not (chat := await self.first_chat()):
            raise Unsupported('a new session has no chat; if none has, declare absent = ["chats"]')
        await self.owner.subscribe(chat, "chat-state")
        return chat

    async def first_chat(self) -> str | None:
        """It may follow as an action, while the session is still being made."""
        state = self.snapshot["state"]

        def known() -> str | None:
            actions = (each["action"] for each in self.owner.envelopes(self.session))
            added = [member(a, "summary") for a in actions if a["type"] == "session/chatAdded"]
            chats = (chat.get("resource") for chat in (*state["chats"], *added))
            return state.get("defaultChat") or next(filter(None, chats), None)

        if state["lifecycle"] == "creating" and self.has("chats"):
            await self.journal.wait(known, min(CHAT_SECONDS, self.context.patience))
        return known()

    async def has_history(self) -> bool:
        return self.has("chats") and self.has("history") and bool(await self.first_chat())

    def dispose_later(self, session: str) -> None:
        if self.context.server:
            self.cleanup.push_async_callback(self._dispose, session)

    async def _dispose(self, session: str) -> None:
        """Also after a failure: the host may be someone's editor."""
        self.journal.failure = None
        with suppress(Finding):
            await (await self.client()).request("disposeSession", session)

    async def watcher(self) -> Caller:
        """Another client, subscribed to the session."""
        caller = await self.client()
        await caller.subscribe(self.session, "session-state")
        return caller

    async def rename(self, session: str | None = None) -> Json:
        """An action that starts no model. Returns its echo."""
        session, action = session or self.session, titled(f"wiregate {uuid4().hex[:6]}")
        with blaming("ahp-host.echo"):
            echo = await self.owner.envelope(self.owner.dispatch(session, action))
            sent = {"channel": session, "action": action, "rejectionReason": None}
            self.equal({name: echo.get(name) for name in sent}, sent, "echo")
        return echo
