"""One connection to one host. Each message is handled to its end as it arrives."""

import asyncio
import itertools
import json
import uuid
from urllib.parse import quote

from finder import is_loopback
from model import Projection, compact, is_reasoning, reduce, weigh
from switch import on
from wsproto import ConnectionType, WSConnection, events
from wsproto.utilities import ProtocolError

ROOT = "ahp-root://"
MIB = 1 << 20
REQUEST_MS = 7000
MALFORMED = (KeyError, TypeError, AttributeError, ValueError, RecursionError)


class Failure(Exception):
    """Its reason is a fixed word, never a host's or a policy's text."""

    def __init__(self, reason):
        super().__init__(reason)
        self.reason = reason


def settle(future, value=None):
    if not future.done():
        future.set_result(value)


class Channel:
    def __init__(self, link, uri):
        self.link, self.uri = link, uri
        self.state, self.seq, self.size = None, 0, 0
        self.early, self.holders = [], []
        self.loaded = asyncio.Future()  # True once there is a snapshot, False if none will come.
        self.paging = asyncio.Lock()
        self.older_turns = 0

    def hydrate(self, snapshot):
        state = snapshot["state"]
        if snapshot["resource"] != self.uri or not isinstance(state, dict):
            raise ValueError
        self.seq, self.state, self.size = snapshot["fromSeq"] + 0, state, weigh(state)
        if not self.fits():
            self.state, self.size = None, 0
            raise ValueError
        early, self.early = self.early, []
        for envelope in early:
            self.take(envelope)
        settle(self.loaded, True)

    def fits(self, count_turns=True):
        total = sum(each.size for each in self.link.channels.values()) + self.link.leaked
        turns = len((self.state or {}).get("turns", ())) if count_turns else 0
        return self.size <= 8 * MIB and total <= 16 * MIB and turns <= 2000

    def take(self, envelope):
        if self.state is None:
            self.early.append(envelope)
            self.size += weigh(envelope)
            if len(self.early) > 128 or not self.fits():
                self.link.close()
            return
        if envelope["serverSeq"] <= self.seq:
            return
        self.seq, action = envelope["serverSeq"], envelope["action"]
        kind, before = action["type"], len(self.state.get("turns", ()))
        shown = self.link.show(action, on("history-progress-reasons") and "turns" in action)
        if not reduce(self.state, action):
            if on("logs-skipped-action"):
                self.link.log(f"skipped an action: {compact(shown)[:400]}")
            return
        if kind == "chat/turnsLoaded":
            self.older_turns += len(self.state["turns"]) - before
        if kind == "chat/delta" and on("delta-weighed-in-characters"):
            self.size += len(compact(action["content"])) - 2
        else:
            self.size = weigh(self.state)
        if not self.fits(not (on("cancelled-turn-uncounted") and kind == "chat/turnCancelled")):
            self.link.close()
        elif kind != "chat/reasoning" and not is_reasoning(action.get("part")):
            for lease in list(self.holders):
                if not lease.notify(self, shown) and on("void-lease-ends-fanout"):
                    break


class Listing:
    def __init__(self):
        self.sessions, self.cut = {}, False

    def add(self, summary):
        known = summary["resource"] in self.sessions and not on("repeat-at-limit-is-cut")
        if known or len(self.sessions) < 500:
            self.sessions[summary["resource"]] = dict(summary)
        else:
            self.cut = True

    def follow(self, method, params):
        if method == "root/sessionAdded":
            self.add(params["summary"])
        elif method == "root/sessionRemoved":
            self.sessions.pop(params["session"], None)
        elif method == "root/sessionSummaryChanged" and params["session"] in self.sessions:
            changes = params["changes"]
            if on("empty-change-ignored"):
                changes = {name: value for name, value in changes.items() if value}
            self.sessions[params["session"]].update(changes)


class Link(asyncio.Protocol):
    def __init__(self, record, clock, client_id, sequence, log):
        self.record, self.clock, self.log = record, clock, log
        self.client_id, self.sequence = client_id, sequence
        if on("identity-per-connection"):
            self.client_id, self.sequence = str(uuid.uuid4()), itertools.count(1)
        self.show = Projection(record["connectionToken"])
        self.socket, self.transport = WSConnection(ConnectionType.CLIENT), None
        self.pieces, self.piece_bytes, self.leaked = [], 0, 0
        self.ids, self.calls, self.echoes = itertools.count(1), {}, {}
        self.channels = {ROOT: Channel(self, ROOT)}
        self.listing, self.journal, self.syncing = None, None, asyncio.Lock()
        self.gone, self.greeted = asyncio.Future(), asyncio.Future()
        self.upgraded = self.negotiated = False

    @property
    def in_use(self):
        return self.listing is not None and not self.gone.done()

    async def wait(self, future, timeout_ms=REQUEST_MS, late="timeout", lost="connection-lost"):
        alarm = asyncio.Future()
        timer = self.clock.call_later(timeout_ms, lambda: settle(alarm))
        try:
            await asyncio.wait([future, alarm, self.gone], return_when=asyncio.FIRST_COMPLETED)
        finally:
            timer.cancel()
        if future.done():
            return future.result()
        raise Failure(lost if self.gone.done() else late)

    async def dial(self):
        loop, endpoint = asyncio.get_running_loop(), self.record["endpoint"]
        try:
            if endpoint["type"] == "socket":
                await loop.create_unix_connection(lambda: self, endpoint["path"])
                return
            host = endpoint["host"]
            if is_loopback(host):
                named = host.lower() == "localhost"
                for address in ("127.0.0.1", "::1") if named else (host.strip("[]"),):
                    try:
                        await loop.create_connection(lambda: self, address, int(endpoint["port"]))
                    except OSError:
                        continue
                    return
        except (OSError, ValueError):
            pass
        self.close()

    def connection_made(self, transport):
        self.transport = transport
        if self.gone.done():
            transport.abort()
            return
        endpoint, host = self.record["endpoint"], "localhost"
        if endpoint["type"] == "tcp":
            name = endpoint["host"].strip("[]")
            host = (f"[{name}]" if ":" in name else name) + f":{int(endpoint['port'])}"
        token = quote(self.record["connectionToken"], safe="", errors="replace")
        self.write(events.Request(host=host, target=f"/?tkn={token}"))

    def connection_lost(self, _error):
        self.close()

    def close(self):
        if self.gone.done():
            return
        if self.transport:
            if self.upgraded:
                self.write(events.CloseConnection(1000))
            self.transport.close()
        settle(self.gone)
        for channel in self.channels.values():
            channel.state, channel.early = None, []

    def write(self, event):
        if self.gone.done() or self.transport.is_closing():
            return
        try:
            data = self.socket.send(event)
        except ProtocolError:
            return
        self.transport.write(data)

    def send(self, **message):
        text = json.dumps({"jsonrpc": "2.0", **message})
        if on("fragments-messages"):
            self.write(events.TextMessage(text[:20], message_finished=False))
            text = text[20:]
        self.write(events.TextMessage(text))

    def call(self, method, then, **params):
        number = f"call-{next(self.ids)}" if on("string-ids") else next(self.ids)
        self.calls[number] = then
        self.send(id=number, method=method, params=params)

    async def request(self, method, **params):
        answer = asyncio.Future()
        self.call(method, lambda reply: settle(answer, reply), **params)
        reply = await self.wait(answer)
        if "result" not in reply:
            raise Failure("host-error")
        return reply["result"]

    def data_received(self, data):
        try:
            self.socket.receive_data(data)
            for event in self.socket.events():
                if self.gone.done():
                    return
                self.on_event(event)
        except ProtocolError:
            self.close()

    def on_event(self, event):
        if isinstance(event, events.AcceptConnection):
            self.upgraded = True
            if on("pings-first"):
                self.call("ping", lambda _reply: None, channel=ROOT)
            root = {} if on("subscribes-to-root-later") else {"initialSubscriptions": [ROOT]}
            offer = {"protocolVersions": ["0.9.0"], "clientId": self.client_id, **root}
            self.call("initialize", self.on_initialized, channel=ROOT, **offer)
        elif isinstance(event, events.Ping):
            self.write(event.response())
        elif isinstance(event, events.Message):
            piece = event.data.encode() if isinstance(event.data, str) else bytes(event.data)
            self.pieces.append(piece)
            self.piece_bytes += len(piece)
            if self.piece_bytes > 8 * MIB:
                self.close()
            elif event.message_finished:
                text, self.pieces, self.piece_bytes = b"".join(self.pieces), [], 0
                try:
                    self.on_message(json.loads(text))
                except MALFORMED:
                    self.log("skipped a malformed message")
            elif event.frame_finished and on("limit-per-fragment"):
                self.piece_bytes = 0
        elif not isinstance(event, events.Pong):
            self.close()

    def on_initialized(self, reply):
        try:
            if reply["result"]["protocolVersion"] != "0.9.0":
                raise ValueError
            for snapshot in reply["result"].get("snapshots", ()):
                if snapshot["resource"] == ROOT:
                    self.channels[ROOT].hydrate(snapshot)
        except MALFORMED:
            self.close()
            return
        self.negotiated = True
        settle(self.greeted)

    def on_message(self, message):
        if "method" not in message:
            if then := self.calls.pop(message.get("id"), None):
                then(message)
            return
        method, params = message["method"], message.get("params")
        if message.get("id") if on("id-zero-is-notification") else "id" in message:
            if self.negotiated or not on("early-request-dropped"):
                code = -32009 if "resource" in method.lower() else -32601
                self.send(id=message["id"], error={"code": code, "message": "Not served"})
        elif method == "action":
            self.on_action(params)
        elif method.startswith("root/session"):
            known = self.listing is not None and params.get("session") in self.listing.sessions
            if on("unknown-removal-forgotten") and method == "root/sessionRemoved" and not known:
                return
            (self.listing or Listing()).follow(method, params)
            if self.journal is not None:
                self.journal.append((method, params))

    def on_action(self, envelope):
        rejected = envelope.get("rejectionReason") is not None
        origin, channel = envelope.get("origin") or {}, self.channels.get(envelope["channel"])
        if origin.get("clientId") == self.client_id and origin.get("clientSeq") in self.echoes:
            settle(self.echoes[origin["clientSeq"]], not rejected)
        if channel is None:
            return
        if not rejected or (on("early-rejection-applied") and channel.state is None):
            channel.take(envelope)

    async def sync(self):
        """Connect if need be, and list the sessions."""
        async with self.syncing:
            try:
                if self.gone.done():
                    return
                if not self.negotiated:
                    await self.open()
                await self.list_sessions()
            except (Failure, *MALFORMED):
                self.log("a host could not be listed")
                if self.listing is None:
                    self.close()
                elif on("failed-relist-stops-following"):
                    self.listing.follow = lambda *_: None
            finally:
                self.journal = None

    async def open(self):
        dialling = asyncio.ensure_future(self.dial())
        try:
            await self.wait(self.greeted)
        finally:
            dialling.cancel()
        root = self.channels[ROOT]
        if root.state is None:
            self.subscribe(root)
            if not await self.wait(root.loaded):
                raise Failure("no-snapshot")

    async def list_sessions(self):
        self.journal, items, more = [], {}, {}
        for _ in range(10):
            page = await self.request("listSessions", channel=ROOT, **more)
            for item in page["items"]:
                items[item["resource"]] = item
            more = {} if page.get("nextCursor") is None else {"cursor": page["nextCursor"]}
            if not more or len(items) > 500:
                break
        fresh = Listing()
        fresh.cut = bool(more)
        if on("partial-stays-set") and self.listing:
            fresh.cut |= self.listing.cut
        for item in items.values():
            fresh.add(item)
        for method, params in self.journal:
            fresh.follow(method, params)
        self.listing = fresh

    def subscribe(self, channel):
        def answered(reply):
            if self.channels.get(channel.uri) is channel:
                try:
                    channel.hydrate(reply["result"]["snapshot"])
                except MALFORMED:
                    settle(channel.loaded, False)
            elif channel.uri not in self.channels and "result" in reply:
                self.send(method="unsubscribe", params={"channel": channel.uri})

        self.call("subscribe", answered, channel=channel.uri)

    def hold(self, uri, lease):
        if uri not in self.channels:
            counted = [each for each in self.channels.values() if each.uri != ROOT]
            if on("loading-channels-uncounted"):
                counted = [each for each in counted if each.state is not None]
            if len(counted) >= (15 if on("root-is-one-of-16") else 16):
                raise Failure("channel-limit")
            self.channels[uri] = Channel(self, uri)
            self.subscribe(self.channels[uri])
        self.channels[uri].holders.append(lease)
        return self.channels[uri]

    def let_go(self, channel, lease):
        channel.holders.remove(lease)
        if not channel.holders:
            self.drop(channel.uri)

    def drop(self, uri):
        if channel := self.channels.pop(uri, None):
            if on("released-bytes-stay-counted"):
                self.leaked += channel.size
            self.send(method="unsubscribe", params={"channel": uri})

    async def dispatch(self, uri, action, timeout_ms):
        number = next(self.sequence)
        self.echoes[number] = echo = asyncio.Future()
        params = {"channel": uri, "clientSeq": number, "action": action}
        self.send(method="dispatchAction", params=params)
        try:
            accepted = await self.wait(echo, timeout_ms, "uncertain", "uncertain")
        finally:
            del self.echoes[number]
        if not accepted:
            raise Failure("rejected")
