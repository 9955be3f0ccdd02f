"""One connection to one host. Nothing here outlives the connection."""

import asyncio
import base64
import itertools
import json
import uuid
from urllib.parse import quote

from states import is_reasoning, project, reduce, size
from switch import on
from wire import MIB, Failure, Wire, within

ROOT = "ahp-root://"
REQUEST_MS = 7000
ECHO_MS = 6000
MALFORMED = (KeyError, TypeError, AttributeError, ValueError, RecursionError)


class Channel:
    def __init__(self, uri):
        self.uri = uri
        self.state = None
        self.seq = 0
        self.bytes, self.exact = 0, True  # An upper bound, until it is measured again.
        self.early = []
        self.holders = set()
        self.settled = asyncio.Event()
        self.paging = asyncio.Lock()
        self.loaded = 0

    def measure(self):
        if not self.exact:
            self.bytes, self.exact = size(self.state), True
        return self.bytes


class Host:
    def __init__(self, client, key, entry):
        self.client, self.key, self.entry = client, key, entry
        self.clock = client.clock
        self.id = entry["instanceId"]
        token = entry["connectionToken"]
        raw = token.encode(errors="replace")
        forms = [token, quote(raw, safe=""), base64.b64encode(raw).decode(), raw.hex()]
        self.secrets = forms if len(token) >= 8 else []
        self.wire = Wire(self.receive, self.ended)
        own = on("client-id-per-connection")
        self.client_id = str(uuid.uuid4()) if own else client.id
        restarts = own or on("sequence-restarts-on-reconnect")
        self.sequence = itertools.count(1) if restarts else client.sequence
        self.ids = itertools.count(1)
        self.calls, self.echoes = {}, {}
        self.channels = {ROOT: Channel(ROOT)}
        self.sessions, self.cut, self.journal = {}, False, None
        self.raw_changes = {}
        self.negotiated = self.in_use = False
        self.busy = asyncio.Lock()
        self.leaked_bytes = 0

    # JSON-RPC

    def post(self, **message):
        self.wire.send(json.dumps({"jsonrpc": "2.0", **message}, separators=(",", ":")))

    def start(self, method, params, hook):
        """The hook gets the result, or None for a failure, before the next message is read."""
        if self.wire.ended:
            hook(None)
            return
        number = f"call-{next(self.ids)}" if on("string-ids") else next(self.ids)
        self.calls[number] = method, hook
        self.post(id=number, method=method, params=params)

    async def call(self, method, params, prepare=None):
        future = asyncio.get_running_loop().create_future()

        def hook(result):
            if not future.done():
                if prepare and result is not None:
                    prepare(result)
                future.set_result(result)

        self.start(method, params, hook)
        result = await within(self.clock, REQUEST_MS, future, "timeout")
        if result is None or self.wire.ended:
            raise Failure("call-failed")
        return result

    def receive(self, data):
        try:
            message = json.loads(data)
        except (ValueError, RecursionError):
            return
        if not isinstance(message, dict):
            return
        try:
            if "method" not in message:
                self.settle(message)
            elif message.get("id") if on("request-id-zero-unanswered") else "id" in message:
                known = message["method"].startswith(("resource", "createResource"))
                code = -32009 if known and not on("declines-as-unknown-method") else -32601
                self.post(id=message["id"], error={"code": code, "message": "Declined"})
            elif message["method"] == "action":
                self.envelope(message["params"], len(data))
            elif message["method"].startswith("root/session"):
                self.announce(message["method"], message["params"])
        except MALFORMED:
            self.client.log("malformed-message")
            self.wire.close()

    def settle(self, message):
        number = message.get("id")
        if type(number) not in (int, float, str) or number not in self.calls:
            return
        method, hook = self.calls[number]
        if "error" in message:
            if method == "fetchTurns" and on("history-error-logged"):
                self.client.log(f"fetchTurns failed: {message['error'].get('message')}")
            hook(None)
        else:
            hook(message.get("result") or {})
        self.calls.pop(number, None)

    def ended(self):
        self.in_use = False
        if self.client.hosts.get(self.key) is self:
            del self.client.hosts[self.key]
        calls, self.calls = self.calls, {}
        for _method, hook in calls.values():
            hook(None)
        others = self.client.hosts.values() if on("loss-fails-other-hosts-echoes") else ()
        for host in (self, *others):
            for future in host.echoes.values():
                if not future.done():
                    future.set_result("uncertain")
        for channel in self.channels.values():
            channel.state, channel.early = None, []
            channel.settled.set()
        self.channels, self.sessions = {}, {}

    # Negotiation and the catalogue

    async def sync(self):
        async with self.busy:
            if self.wire.ended:
                return
            try:
                if not self.negotiated:
                    await within(self.clock, REQUEST_MS, self.negotiate(), "timeout")
                await self.list_sessions()
            except (Failure, OSError, *MALFORMED):
                if self.in_use and on("failed-relisting-stops-timer"):
                    self.client.timer.cancel()
                self.client.log("host-unusable")
                self.wire.close()

    async def negotiate(self):
        await self.wire.dial(self.entry["endpoint"], self.entry["connectionToken"])
        params = {"channel": ROOT, "protocolVersions": ["0.9.0"], "clientId": self.client_id}
        if not on("root-by-subscribe"):
            params["initialSubscriptions"] = [ROOT]
        root = self.channels[ROOT]

        def prepare(result):
            if result.get("protocolVersion") == "0.9.0":
                for snapshot in result.get("snapshots", []):
                    if snapshot["resource"] == ROOT:
                        self.hydrate(root, snapshot)

        if (await self.call("initialize", params, prepare)).get("protocolVersion") != "0.9.0":
            raise Failure("version")
        if root.state is None:
            await self.call(
                "subscribe", {"channel": ROOT}, lambda r: self.hydrate(root, r.get("snapshot"))
            )
        if root.state is None:
            raise Failure("no-root")
        self.negotiated = True

    async def list_sessions(self):
        found, params, cut = {}, {"channel": ROOT}, True
        if on("asks-with-hints"):
            params["limit"] = 500
        self.journal = []
        for _ in range(10):
            if on("journal-reset-each-page"):
                self.journal = []
            page = await self.call("listSessions", params)
            found.update((item["resource"], item) for item in page["items"])
            if page.get("nextCursor") is None:
                cut = False
                break
            if len(found) > 500:
                break
            params = params | {"cursor": page["nextCursor"]}
        journal, self.journal = self.journal, None
        for method, news in journal:
            self.note(found, method, news)
        self.sessions = dict(itertools.islice(found.items(), 500))
        self.cut = cut or len(found) > 500 or (self.cut and on("partial-never-clears"))
        self.raw_changes.clear()
        self.in_use = True

    @staticmethod
    def note(sessions, method, params):
        if method == "root/sessionAdded":
            sessions[params["summary"]["resource"]] = params["summary"]
        elif method == "root/sessionRemoved":
            sessions.pop(params["session"], None)
        elif method == "root/sessionSummaryChanged" and params["session"] in sessions:
            uri = params["session"]
            sessions[uri] = {**sessions[uri], **params["changes"], "resource": uri}

    def announce(self, method, params):
        if self.journal is not None:
            self.journal.append((method, params))
        if method == "root/sessionAdded" and len(self.sessions) >= 500:
            known = params["summary"]["resource"] in self.sessions
            if not known or on("repeat-at-limit-is-partial"):
                self.cut = True
                return
        if method == "root/sessionSummaryChanged" and on("summary-changes-keep-meta"):
            self.raw_changes.setdefault(params["session"], {}).update(params["changes"])
        self.note(self.sessions, method, params)

    def describe(self):
        agents = self.channels[ROOT].state.get("agents", [])
        return {
            "id": self.id,
            "providers": [agent["provider"] for agent in agents],
            "sessions": [
                project(summary, self.secrets) | self.raw_changes.get(uri, {})
                for uri, summary in self.sessions.items()
            ],
        }

    # Channels

    def hold(self, uri, lease):
        if uri not in self.channels:
            if len(self.channels) >= (16 if on("root-counts-as-channel") else 17):
                raise Failure("channel-limit")
            channel = self.channels[uri] = Channel(uri)
            params = {"channel": uri}
            if on("asks-with-hints"):
                params["delivery"] = {"maxLatencyMs": 0}
            self.start("subscribe", params, lambda result: self.subscribed(channel, result))
        self.channels[uri].holders.add(lease)
        return self.channels[uri]

    def subscribed(self, channel, result):
        if self.channels.get(channel.uri) is not channel:
            abandoned = channel.uri not in self.channels or on("late-snapshot-unsubscribes")
            if result is not None and abandoned:
                self.post(method="unsubscribe", params={"channel": channel.uri})
            return
        if result is not None:
            self.hydrate(channel, result.get("snapshot"))
        channel.settled.set()

    def let_go(self, channel, lease):
        channel.holders.discard(lease)
        holders = channel.holders
        if on("pending-lease-not-counted") and lease.granted:
            holders = [holder for holder in holders if holder.granted]
        if not holders and self.channels.get(channel.uri) is channel:
            del self.channels[channel.uri]
            if on("released-bytes-still-count"):
                self.leaked_bytes += channel.measure()
            channel.state, channel.early = None, []
            channel.settled.set()
            self.post(method="unsubscribe", params={"channel": channel.uri})

    def fits(self, channel, count_turns=True):
        if count_turns and len(channel.state.get("turns", ())) > 2000:
            return False
        if channel.bytes > 8 * MIB and channel.measure() > 8 * MIB:
            return False
        return self.total_fits()

    def total_fits(self):
        channels = self.channels.values()
        room = 16 * MIB - self.leaked_bytes - sum(n for each in channels for _, n in each.early)
        return (
            sum(each.bytes for each in channels) <= room
            or sum(each.measure() for each in channels) <= room
        )

    def hydrate(self, channel, snapshot):
        early, channel.early = channel.early, []
        if not (
            isinstance(snapshot, dict)
            and snapshot.get("resource") == channel.uri
            and isinstance(snapshot.get("state"), dict)
            and type(snapshot.get("fromSeq")) in (int, float)
        ):
            return
        channel.state, channel.seq = snapshot["state"], snapshot["fromSeq"]
        channel.bytes = size(channel.state)
        if not self.fits(channel):
            channel.state, channel.bytes = None, 0
            if on("oversize-snapshot-closes-host"):
                self.wire.close()
            return
        for envelope, length in early:
            if on("early-rejections-applied"):
                envelope.pop("rejectionReason", None)
            if channel.state is not None:
                self.apply(channel, envelope, length)

    def envelope(self, envelope, length):
        origin = envelope.get("origin") or {}
        if origin.get("clientId") == self.client_id:
            future = self.echoes.get(origin.get("clientSeq"))
            if future and not future.done():
                rejected = envelope.get("rejectionReason") is not None
                future.set_result("rejected" if rejected else None)
        channel = self.channels.get(envelope.get("channel"))
        if channel is None:
            return
        if channel.state is not None:
            self.apply(channel, envelope, length)
        elif not channel.settled.is_set():
            channel.early.append((envelope, length))
            queued = sum(n for _, n in channel.early)
            if len(channel.early) > 128 or queued > 8 * MIB or not self.total_fits():
                self.wire.close()

    def apply(self, channel, envelope, length):
        if envelope["serverSeq"] <= channel.seq:
            return
        channel.seq = envelope["serverSeq"]
        action = envelope["action"]
        if envelope.get("rejectionReason") is not None:
            return
        before = len(channel.state.get("turns", ()))
        if not reduce(channel.state, action):
            return
        older = action["type"] == "chat/turnsLoaded"
        if older:
            channel.loaded += len(channel.state["turns"]) - before
        if action["type"] == "chat/delta" and on("deltas-counted-in-characters"):
            channel.bytes = channel.measure() + len(action["content"])
        else:
            channel.bytes, channel.exact = channel.bytes + length + 256, False
        if not self.fits(channel, older or not on("turn-limit-skips-live-turns")):
            self.client.log("state-limit")
            self.wire.close()
        elif action["type"] != "chat/reasoning" and not is_reasoning(action.get("part")):
            shown = project(action, self.secrets, older and on("history-progress-has-reasoning"))
            for lease in list(channel.holders):
                lease.tell(channel, shown)

    async def dispatch(self, uri, action):
        number = next(self.sequence)
        future = self.echoes[number] = asyncio.get_running_loop().create_future()
        params = {"channel": uri, "clientSeq": number, "action": action}
        self.post(method="dispatchAction", params=params)
        try:
            outcome = await within(self.clock, ECHO_MS, future, "uncertain")
        finally:
            del self.echoes[number]
        if outcome:
            raise Failure(outcome)
