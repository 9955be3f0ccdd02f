"""A host under test, and the runner's connections to it."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import unquote_plus
from uuid import uuid4

import httpx

from wiregate.areas.ahp.host import rules
from wiregate.areas.ahp.host.account import Account
from wiregate.areas.ahp.host.binding import HostBinding
from wiregate.areas.ahp.host.caller import Caller
from wiregate.areas.ahp.host.ledger import ADDED, REMOVED, Ledger
from wiregate.areas.ahp.host.rules import ANNOUNCES
from wiregate.areas.ahp.monitors import HostWire
from wiregate.areas.ahp.samples import titled
from wiregate.engine.errors import AdapterError, CannotRun, Finding, Unsupported
from wiregate.engine.files import read_bytes
from wiregate.live.credentials import Pairs, repeats
from wiregate.live.dialer import Upgrade
from wiregate.live.monitors import Monitor
from wiregate.live.scene import blaming
from wiregate.live.server_scene import ServerScene
from wiregate.live.trace import Entry
from wiregate_ref.ahp.protocol import BASELINES, ROOT, Code, Json
from wiregate_ref.ahp.registry import MAX_FILE_BYTES, parse_entry_file

CHAT_SECONDS = 2


class HostScene(ServerScene):
    role, has_hooks = "ahp-host", False

    async def setup(self) -> None:
        self.callers: list[Caller] = []
        self.ledger = Ledger()
        self._local_path: str | None = None
        self._version = ""
        url, server = await self.reach("server"), self.context.server
        opened = {"token": server.token} if server else self.hooks.opened
        token = opened.get("token")
        self.scripted_model = bool(opened.get("scripted_model"))  # Its turns cost nothing.
        if server and (path := self.binding("ahp-host", HostBinding).entry):
            url, token = self._from_entry(path.name, read_bytes(path, MAX_FILE_BYTES))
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
        sent = unquote_plus(entry.on.target) if entry.on else ""
        return entry.kind == "response" and repeats(str(self.token), entry.text, sent)

    def _from_entry(self, name: str, data: bytes) -> tuple[str, str]:
        record = parse_entry_file(name, data)
        if record.entry is None or not record.entry.endpoint.is_local:
            why = "its address is not loopback" if record.entry else record.why
            raise CannotRun(f"[binding.ahp-host] entry cannot be used: {why}")
        endpoint = record.entry.endpoint
        self._local_path = endpoint.path
        url = httpx.URL(scheme="ws", host=endpoint.host or "localhost", port=endpoint.port or None)
        return str(url), record.entry.token

    def _url_with(self, tokens: Sequence[str], more: Pairs = ()) -> httpx.URL:
        query = [pair for pair in self._url.params.multi_items() if pair[0] != "tkn"]
        return self._url.copy_with(params=(*query, *more, *(("tkn", token) for token in tokens)))

    async def upgrade(
        self, tokens: list[str], headers: Pairs = (), more: Pairs = (), path: str | None = None
    ) -> Upgrade:
        url = self._url_with(tokens, more)
        url = url if path is None else url.copy_with(path=path)
        caller = f"runner{len(self.callers) + 1}" if self.callers else "runner"
        return await self.dial.websocket(str(url), headers, caller, self._local_path)

    def http_url(self, *tokens: str) -> str | None:
        """None for a host on a local socket."""
        url = self._url_with(tokens).copy_with(scheme=self._url.scheme.replace("ws", "http"))
        return None if self._local_path else str(url)

    def monitors(self) -> Sequence[Monitor]:
        return (HostWire(),)

    async def version(self) -> str:
        """The oldest baseline that the host does not refuse as unsupported."""
        for version in () if self._version else reversed(BASELINES):
            probe = await self._dial(None, version)
            with blaming("ahp-host.picks-offered"):
                error = (await probe.request("initialize")).get("error")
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
        self.callers.append(Caller(self, upgrade.socket, Account(self.ledger), client_id, version))
        return self.callers[-1]

    async def client(self, *channels: str) -> Caller:
        """A connection that has negotiated, with these initial subscriptions."""
        await (caller := await self.connect()).initialize(*channels)
        return caller

    async def offer(self, **params: Any) -> Json:
        """The response to `initialize` on a new connection."""
        return await (await self.connect()).request("initialize", **params)

    async def come_back(
        self, gone: Caller, seen: float, channels: list[str]
    ) -> tuple[Caller, Json]:
        caller = await self.connect(gone.id)
        caller.numbers, caller.extra = gone.numbers, gone.extra
        params: Json = {"lastSeenServerSeq": seen, "subscriptions": channels}
        with blaming(rules.RECONNECT):
            return caller, await caller.result("reconnect", **params)

    async def let_time_pass(self, duration_ms: int) -> None:
        """Only on a virtual clock."""
        if self.clock.virtual:
            await self.pass_time(duration_ms)

    def no_channel(self, kind: str = "session") -> str:
        """The URI of one that does not exist."""
        self.ledger.gone.add(uri := f"ahp-{kind}:/{uuid4()}")
        return uri

    async def audit(self) -> None:
        """Each subscriber has all that any other has, and each snapshot fits those actions."""
        newest = {each.account.client_id: each for each in self.callers}
        for each in self.callers:  # A host may drop a client's older connection.
            if each.socket.closed or newest[each.account.client_id] is not each:
                each.account.end()
        for debt in list(self.ledger.debts())[:1]:
            await self.until(lambda: not any(self.ledger.debts()), debt[0], rule=debt[1])
        with blaming(rules.ORDER):
            self.ledger.judge_snapshots()

    async def check_invariants(self) -> None:
        await self.audit()
        answered = any(each.socket.messages.untaken for each in self.callers)
        self.check(not answered, "a notification was answered", rules.ONE_RESPONSE)


class SessionScene(HostScene):
    """It starts with a new session and its owner, who is subscribed to it and to the root."""

    async def setup(self) -> None:
        await super().setup()
        self.owner = await self.client()
        agents = (await self.owner.subscribe(ROOT))["state"]["agents"]
        self.check(agents, "the host offers no provider", rules.SHAPE)
        self.provider = agents[0]["provider"]
        self.session = await self.create()
        self.snapshot = await self.owner.subscribe(self.session)

    async def check_invariants(self) -> None:
        """The host is still whole: its snapshots, replay, echoes and list agree with the ledger."""
        ledger, account = self.ledger, self.owner.account
        ours = [uri for uri in ledger.chats if uri in ledger.living]
        followed = [uri for uri in account.channels if uri in ours]
        reader = await self.client()
        for uri in sorted({*account.channels, *ledger.gone}):
            await reader.request("subscribe", uri)
        reader.socket.close()
        reader, _ = await self.come_back(reader, account.since, account.channels)
        for uri in followed[:3]:
            await self.rename(uri)
        announced = {uri for uri in ours if ledger.announced(ADDED, uri)}
        listed = await reader.sessions()
        self.check(len(set(listed)) == len(listed), "a session is listed twice", rules.CATALOGUE)
        self.check(announced <= set(listed), "an announced session is not listed", ANNOUNCES)
        self.check(not ledger.gone & set(listed), "a disposed session is listed", ANNOUNCES)
        for uri in filter(ledger.began_ready.get, set(ours) & set(listed)):
            await self.until(partial(ledger.announced, ADDED, uri), ADDED, rule=ANNOUNCES)
        for each in self.owner.notices(REMOVED):
            uri = each["session"]
            wrong = uri in ledger.living and not ledger.lives[uri]
            self.check(not wrong, "a living session was announced as removed", ANNOUNCES)
        await super().check_invariants()

    async def create(self, session: str | None = None) -> str:
        session = session or f"ahp-session:/{uuid4()}"
        self.dispose_later(session)
        await self.owner.result("createSession", session, provider=self.provider)
        return session

    async def try_to_create(self, session: str) -> bool:
        return await self.owner.is_served("createSession", session, provider=self.provider)

    async def dispose(self, session: str | None = None) -> None:
        await self.owner.result("disposeSession", session or self.session)

    async def chat(self) -> str:
        """The session's own, to which the owner is then subscribed."""
        if not (chat := await self.first_chat()):
            raise Unsupported('a new session has no chat; if none has, declare absent = ["chats"]')
        if chat not in self.owner.account.channels:
            await self.owner.subscribe(chat)
        return chat

    async def first_chat(self, snapshot: Json | None = None) -> str | None:
        """It may follow as an action, while the session is still being made."""
        snapshot = snapshot or self.snapshot
        state, session = snapshot["state"], snapshot["resource"]

        def known() -> str | None:
            return state.get("defaultChat") or min(self.ledger.chats[session], default=None)

        if state["lifecycle"] == "creating" and self.has("chats"):
            await self.shortly(known, min(CHAT_SECONDS, self.context.patience))
        return known()

    async def has_history(self) -> bool:
        return self.has("chats") and self.has("history") and bool(await self.first_chat())

    def dispose_later(self, session: str) -> None:
        if self.context.server:
            self.cleanup.push_async_callback(self._clean_up, session)

    async def _clean_up(self, session: str) -> None:
        """Also after a failure: the host may be someone's editor."""
        self.journal.failure = None
        with suppress(Finding):
            await (await self.client()).request("disposeSession", session)

    async def watcher(self) -> Caller:
        """Another client, subscribed to the session."""
        caller = await self.client()
        await caller.subscribe(self.session)
        return caller

    async def rename(self, session: str | None = None, title: str | None = None) -> Json:
        """An action that starts no model. Returns its echo."""
        title = f"wiregate {uuid4().hex[:6]}" if title is None else title
        session, action = session or self.session, titled(title)
        with blaming(rules.ECHO):
            echo = await self.owner.envelope(self.owner.dispatch(session, action))
            sent = {"channel": session, "action": action, "rejectionReason": None}
            self.equal({name: echo.get(name) for name in sent}, sent, "echo")
        return echo


class AudienceScene(SessionScene):
    """The owner follows a second session too, and a `viewer` has connected but not negotiated."""

    async def setup(self) -> None:
        await super().setup()
        self.other = await self.create()
        await self.owner.subscribe(self.other)
        self.viewer = await self.connect()
        self.since = (await self.rename())["serverSeq"]
