"""A host under test, and the runner's connections to it."""

from collections import Counter
from contextlib import suppress
from itertools import pairwise
from uuid import uuid4

import httpx

from wiregate.areas.ahp.host.binding import HostBinding
from wiregate.areas.ahp.host.caller import SHAPE, Caller
from wiregate.engine.errors import AdapterError, CannotRun, Finding, Unsupported
from wiregate.engine.files import read_bytes
from wiregate.live.credentials import Pairs
from wiregate.live.dialer import Upgrade
from wiregate.live.scene import Scene
from wiregate_ref.ahp.protocol import ROOT, Json
from wiregate_ref.ahp.registry import MAX_FILE_BYTES, parse_entry_file

ONE_RESPONSE = "ahp-host.one-response"


class HostScene(Scene):
    needs_without_url = ("ahp-host.open",)

    async def setup(self) -> None:
        self.callers: list[Caller] = []
        self._local_path: str | None = None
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

    def _from_entry(self, name: str, data: bytes) -> tuple[str, str]:
        record = parse_entry_file(name, data)
        if record.entry is None or not record.entry.endpoint.is_local:
            why = "its address is not loopback" if record.entry else record.why
            raise CannotRun(f"[binding.ahp-host] entry cannot be used: {why}")
        endpoint = record.entry.endpoint
        self._local_path = endpoint.path
        url = httpx.URL(scheme="ws", host=endpoint.host or "localhost", port=endpoint.port or None)
        return str(url), record.entry.token

    async def upgrade(self, tokens: list[str], headers: Pairs = (), more: Pairs = ()) -> Upgrade:
        query = [pair for pair in self._url.params.multi_items() if pair[0] != "tkn"]
        url = self._url.copy_with(params=(*query, *more, *(("tkn", token) for token in tokens)))
        caller = f"runner{len(self.callers) + 1}" if self.callers else "runner"
        return await self.dial.websocket(str(url), headers, caller, self._local_path)

    async def connect(self, client_id: str | None = None) -> Caller:
        upgrade = await self.upgrade([self.token] if self.token else [])
        if upgrade.socket is None:
            hint = "is the token right?" if self.token else "does it need --token-file?"
            raise AdapterError(f"the host answered the upgrade with {upgrade.status}; {hint}")
        self.callers.append(Caller(self, upgrade.socket, client_id or f"wiregate-{uuid4()}"))
        return self.callers[-1]

    async def client(self) -> Caller:
        """A connection that has negotiated."""
        caller = await self.connect()
        await caller.initialize()
        return caller

    def expect_error(self, response: Json, code: int, rule: str | None = None) -> None:
        self.equal(response.get("error", {}).get("code"), int(code), "error code", rule)

    async def check_invariants(self) -> None:
        for caller in self.callers:
            answered = Counter(repr(r["id"]) for r in caller.responses if r["id"] is not None)
            surplus = answered - Counter(map(repr, caller.asked))
            self.check(not surplus, "a response answers no request, or one twice", ONE_RESPONSE)
            order = (envelope["serverSeq"] for envelope in caller.envelopes())
            rising = all(earlier < later for earlier, later in pairwise(order))
            self.check(rising, "serverSeq did not rise", "ahp-host.order")


class SessionScene(HostScene):
    """It starts with a new session and its owner, who is subscribed to it and to its chat."""

    async def setup(self) -> None:
        await super().setup()
        self.owner = await self.client()
        agents = (await self.owner.subscribe(ROOT, "root-state"))["state"]["agents"]
        self.check(agents, "the host offers no provider", SHAPE)
        self.session = f"ahp-session:/{uuid4()}"
        if self.context.server:
            self.cleanup.push_async_callback(self._dispose)
        await self.owner.result("createSession", self.session, provider=agents[0]["provider"])
        self.snapshot = await self.owner.subscribe(self.session, "session-state")
        self.chat = self._default_chat()
        await self.owner.subscribe(self.chat, "chat-state")

    def _default_chat(self) -> str:
        state = self.snapshot["state"]
        chats = [state.get("defaultChat"), *(chat["resource"] for chat in state["chats"])]
        if not any(chats):
            raise Unsupported("a new session on this host has no chat")
        return str(next(filter(None, chats)))

    async def _dispose(self) -> None:
        """Also after a failure: the host may be someone's editor."""
        self.journal.failure = None
        with suppress(Finding):
            await (await self.client()).request("disposeSession", self.session)

    async def watcher(self) -> Caller:
        """Another client, subscribed to the session."""
        caller = await self.client()
        await caller.subscribe(self.session, "session-state")
        return caller

    async def rename(self) -> Json:
        """An action that starts no model. Returns its echo."""
        action = {"type": "session/titleChanged", "title": f"wiregate {uuid4().hex[:6]}"}
        echo = await self.owner.envelope(self.owner.dispatch(self.session, action))
        sent = {"channel": self.session, "action": action, "rejectionReason": None}
        self.equal({name: echo.get(name) for name in sent}, sent, "echo", "ahp-host.echo")
        return echo
