"""All that is known through one connection. It is thrown away when the connection ends."""

import asyncio
import base64
import itertools
import uuid
from urllib.parse import quote

from basics import MIB, ROOT, ClientError, on
from link import REQUEST_MS, Link, future, settle
from states import project, reduce, weigh

ECHO_MS = 8_000
SESSIONS, PAGES, CHANNELS, TURNS = 500, 10, 16, 2000


class Mirror:
    """One channel's state. `size` is an upper bound, made exact whenever it passes a limit."""

    def __init__(self, uri):
        self.uri, self.state, self.seq, self.size = uri, None, 0, 0
        self.early, self.holders = [], []
        self.loaded = future()


class Host:
    def __init__(self, client, key, record):
        self.client, self.key, self.record = client, key, record
        self.id = record["instanceId"]
        self.client_id, self.numbers = client.id, client.numbers
        if on("identity-per-connection"):
            self.client_id, self.numbers = str(uuid.uuid4()), itertools.count(1)
        token = record["connectionToken"].encode("utf-8", "replace")
        spellings = token.decode(), quote(token, safe=""), base64.b64encode(token).decode()
        self.secrets = set(spellings) if len(token) >= 8 else set()
        self.link = Link(client.clock, self.notified, self.ended)
        self.mirrors, self.echoes, self.sessions = {}, {}, {}
        self.journal = None
        self.negotiated = self.listed = self.cut = False
        self.unrefunded = 0
        self.turn_to_list = asyncio.Lock()

    @property
    def alive(self):
        return not self.link.gone.done()

    def ended(self, why):
        orderly = on("orderly-close-is-failure") and why == "closed-by-host"
        for _, echo in self.echoes.values():
            settle(echo, ClientError("host-closed" if orderly else "uncertain"))
        for mirror in self.mirrors.values():
            mirror.state, mirror.early = None, []
        self.mirrors, self.sessions = {}, {}
        self.client.forget(self, why)

    async def sync(self):
        async with self.turn_to_list:
            try:
                if self.alive and not self.negotiated:
                    opening = asyncio.ensure_future(self.negotiate())
                    opening.add_done_callback(lambda done: done.cancelled() or done.exception())
                    try:
                        await self.link.within(opening, REQUEST_MS)
                    finally:
                        opening.cancel()
                await self.list_sessions()
            except (ClientError, OSError, KeyError, TypeError, ValueError, AttributeError):
                self.link.close("unusable")

    async def negotiate(self):
        await self.link.dial(self.record["endpoint"], self.record["connectionToken"])
        params = {"channel": ROOT, "protocolVersions": ["0.9.0"], "clientId": self.client_id}
        if not on("root-by-subscribe"):
            params["initialSubscriptions"] = [ROOT]
        root = self.mirrors[ROOT] = Mirror(ROOT)

        def answered(result):
            if not isinstance(result, dict) or result.get("protocolVersion") != "0.9.0":
                self.link.close("negotiation-failed")
                return
            self.negotiated = True
            for snapshot in result.get("snapshots", []):
                if snapshot.get("resource") == ROOT:
                    self.hydrate(root, {"snapshot": snapshot})
                    return
            self.link.ask("subscribe", {"channel": ROOT}, lambda got: self.hydrate(root, got))

        self.link.ask("initialize", params, answered)
        await root.loaded

    async def list_sessions(self):
        found, cursor, self.journal = {}, None, []
        for _ in range(PAGES):
            if on("journal-per-page"):
                self.journal = []
            more = {} if cursor is None else {"cursor": cursor}
            page = await self.link.call("listSessions", channel=ROOT, **more)
            for item in page["items"]:
                found[item["resource"]] = project(item, self.secrets)
            cursor = page.get("nextCursor")
            if cursor is None or len(found) > SESSIONS:
                break
        journal, self.journal = self.journal, None
        if not self.alive:
            return
        for method, params in journal:
            self.amend(found, method, params)
        cut = cursor is not None or len(found) > SESSIONS
        self.cut = cut or (self.cut and on("partial-never-clears"))
        if found or not on("empty-list-ignored"):
            self.sessions = dict(itertools.islice(found.items(), SESSIONS))
        self.listed = True

    def amend(self, sessions, method, params):
        if method == "root/sessionAdded":
            sessions[params["summary"]["resource"]] = project(params["summary"], self.secrets)
        elif method == "root/sessionRemoved":
            sessions.pop(params["session"], None)
        elif params["session"] in sessions:
            changes = params["changes"]
            if not on("changes-unprojected"):
                changes = project(changes, self.secrets)
            sessions[params["session"]] |= changes | {"resource": params["session"]}

    def notified(self, method, params, length):
        if method == "action":
            self.envelope(params, length)
        elif method in ("root/sessionAdded", "root/sessionRemoved", "root/sessionSummaryChanged"):
            self.amend(self.sessions, method, params)
            if len(self.sessions) > SESSIONS:
                self.sessions.popitem()
                self.cut = True
            if self.journal is not None:
                self.journal.append((method, params))

    def envelope(self, envelope, length):
        if mirror := self.mirrors.get(envelope.get("channel")):
            if mirror.state is not None:
                self.apply(mirror, envelope, length)
            else:
                mirror.early.append((envelope, length))
                queued = sum(size for _, size in mirror.early)
                if len(mirror.early) > 128 or queued > 8 * MIB or not self.fits(mirror):
                    self.link.close("queue-limit")
        origin = envelope.get("origin") or {}
        if origin.get("clientId") == self.client_id and origin.get("clientSeq") in self.echoes:
            why = envelope.get("rejectionReason")
            refused = bool(why) if on("empty-rejection-accepts") else why is not None
            settle(
                self.echoes[origin["clientSeq"]][1], ClientError("rejected") if refused else None
            )

    def apply(self, mirror, envelope, length):
        if envelope.get("rejectionReason") is not None or envelope["serverSeq"] <= mirror.seq:
            return
        mirror.seq, action = envelope["serverSeq"], envelope["action"]
        if not reduce(mirror.state, action):
            return
        mirror.size += length + 128
        uncounted = on("older-turns-uncounted") and action["type"] == "chat/turnsLoaded"
        if not self.fits(mirror, count_turns=not uncounted):
            self.link.close("state-limit")
            return
        for lease in list(mirror.holders):
            lease.changed(mirror, action)

    def fits(self, mirror, count_turns=True):
        def within_bounds():
            mirrors = self.mirrors.values()
            total = sum(each.size + sum(size for _, size in each.early) for each in mirrors)
            return mirror.size <= 8 * MIB and total + self.unrefunded <= 16 * MIB

        if count_turns and mirror.state and len(mirror.state.get("turns", ())) > TURNS:
            return False
        if within_bounds():
            return True
        for each in self.mirrors.values():
            each.size = 0 if each.state is None else weigh(each.state)
        return within_bounds()

    def hold(self, uri, lease):
        if uri not in self.mirrors:
            if len(self.mirrors) >= CHANNELS + (0 if on("root-takes-a-channel") else 1):
                raise ClientError("channel-limit")
            made = Mirror(uri)
            self.link.ask("subscribe", {"channel": uri}, lambda got: self.hydrate(made, got))
            self.mirrors[uri] = made
        self.mirrors[uri].holders.append(lease)
        return self.mirrors[uri]

    def hydrate(self, mirror, result):
        if self.mirrors.get(mirror.uri) is not mirror:
            # The host may have taken the subscription only after it was given up.
            if mirror.uri not in self.mirrors and not isinstance(result, ClientError):
                self.link.send(method="unsubscribe", params={"channel": mirror.uri})
            return
        snapshot = result.get("snapshot") if isinstance(result, dict) else None
        if not (
            isinstance(snapshot, dict)
            and snapshot.get("resource") == mirror.uri
            and isinstance(snapshot.get("state"), dict)
            and type(snapshot.get("fromSeq")) in (int, float)
        ):
            settle(mirror.loaded, ClientError("no-snapshot"))
            self.drop(mirror)
            return
        mirror.state, mirror.seq = snapshot["state"], snapshot["fromSeq"]
        mirror.size = weigh(mirror.state)
        early, mirror.early = mirror.early, []
        if on("one-early-buffer"):
            for other in self.mirrors.values():
                other.early = []
        if not self.fits(mirror):
            settle(mirror.loaded, ClientError("state-limit"))
            mirror.size = 0
            self.drop(mirror)
            if on("hangs-up-on-large-snapshot"):
                self.link.close("state-limit")
            return
        for envelope, length in early:
            if self.alive:
                self.apply(mirror, envelope, length)
        settle(mirror.loaded)

    def let_go(self, mirror, lease):
        if lease in mirror.holders:
            mirror.holders.remove(lease)
        if not mirror.holders:
            self.drop(mirror)

    def drop(self, mirror):
        if self.mirrors.get(mirror.uri) is not mirror:
            return
        del self.mirrors[mirror.uri]
        if on("bytes-not-refunded"):
            self.unrefunded += mirror.size
        mirror.state, mirror.early = None, []
        self.link.send(method="unsubscribe", params={"channel": mirror.uri})
        for uri, echo in self.echoes.values():
            if uri == mirror.uri:
                settle(echo, ClientError("uncertain"))

    async def dispatch(self, uri, action):
        number, echo = next(self.numbers), future()
        self.echoes[number] = uri, echo
        params = {"channel": uri, "clientSeq": number, "action": action}
        self.link.send(method="dispatchAction", params=params)
        try:
            await self.link.within(echo, ECHO_MS, "uncertain")
        except asyncio.CancelledError:
            raise ClientError("uncertain") from None
        finally:
            del self.echoes[number]
