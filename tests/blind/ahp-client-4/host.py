"""One connection to one host: its catalogue, channels and unanswered actions."""

import asyncio
import uuid

from common import MIB, DeniedError, future, on, settle, within
from link import Link
from states import ENDS, is_reasoning, reduce, weigh

ROOT = "ahp-root://"
REQUEST_MS, POLICY_MS, ECHO_MS, HISTORY_PAGES = 10_000, 4_000, 7_000, 12


class Sequence:
    def __init__(self):
        self.client_id, self.last = str(uuid.uuid4()), 0


class Channel:
    def __init__(self, uri):
        self.uri = uri
        self.state, self.seq, self.size = None, 0, 0
        self.early, self.early_size = [], 0
        self.holders = []
        self.ready = future()
        self.paging = asyncio.Lock()
        self.sent = 0


class Host:
    def __init__(self, client, key, record):
        self.client, self.clock, self.key, self.record = client, client.clock, key, record
        self.id = record["instanceId"]
        self.link = Link(self.notified, self.ended, client.log)
        self.sequence = Sequence() if on("identity-per-connection") else client.sequence
        self.root = Channel(ROOT)
        self.channels, self.echoes, self.sessions = {}, {}, {}
        self.journal = None
        self.in_use = self.partial = False
        self.busy = asyncio.Lock()

    def ended(self):
        self.in_use = False
        if self.client.hosts.get(self.key) is self:
            del self.client.hosts[self.key]
        for channel in (self.root, *self.channels.values()):
            settle(channel.ready, error="host-lost")
            channel.state, channel.early = None, []
        for waiter, _, _ in self.echoes.values():
            settle(waiter, error="uncertain")
        self.channels, self.sessions = {}, {}

    async def ask(self, method, params, answered=None):
        waiter = self.link.call(method, params, answered)
        return await within(self.clock, REQUEST_MS, waiter, "request-timeout")

    async def sync(self):
        async with self.busy:
            if self.link.closed:
                return
            try:
                if not self.in_use:
                    await within(self.clock, REQUEST_MS, self.connect(), "request-timeout")
                await self.list_sessions()
                self.in_use = not self.link.closed
            except (DeniedError, TypeError, LookupError, AttributeError):
                self.client.log("a host could not be listed")
                if not self.in_use or on("drop-on-failed-listing"):
                    self.link.close()

    async def connect(self):
        await self.link.dial(self.record["endpoint"], self.record["connectionToken"])
        params = {
            "channel": ROOT,
            "protocolVersions": ["0.9.0"],
            "clientId": self.sequence.client_id,
        }
        if not on("explicit-root"):
            params["initialSubscriptions"] = [ROOT]
        result = await self.link.call("initialize", params)
        if result["protocolVersion"] != "0.9.0":
            raise DeniedError("unsupported-version")
        found = [each for each in result.get("snapshots", []) if each["resource"] == ROOT]
        if not found:
            found = [(await self.link.call("subscribe", {"channel": ROOT}))["snapshot"]]
        self.hydrate(self.root, found[0])
        await self.root.ready

    async def list_sessions(self):
        self.journal, listed, params = [], {}, {"channel": ROOT}
        try:
            for _ in range(10):
                page = await self.ask("listSessions", params)
                for item in page["items"]:
                    listed[item["resource"]] = self.client.view.show(item)
                cursor = page.get("nextCursor")
                if cursor is None or len(listed) > 500:
                    break
                params = {"channel": ROOT, "cursor": cursor}
            if self.link.closed:
                return
            cut = cursor is not None
            if on("replay-passes-session-limit"):
                cut = cut or len(listed) > 500
                listed = dict(list(listed.items())[:500])
            for method, change in self.journal:
                self.amend(listed, method, change)
            if len(listed) > 500 and not on("replay-passes-session-limit"):
                cut, listed = True, dict(list(listed.items())[:500])
            self.sessions = listed
            self.partial = cut or (self.partial and on("partial-never-clears"))
        finally:
            self.journal = None

    def amend(self, sessions, method, params):
        show = self.client.view.show
        if method == "root/sessionAdded":
            sessions[params["summary"]["resource"]] = show(params["summary"])
        elif method == "root/sessionRemoved":
            sessions.pop(params["session"], None)
        elif params["session"] in sessions:
            changes = show(params["changes"], meta=on("summary-change-keeps-meta"))
            sessions[params["session"]].update(changes)

    def notified(self, method, params, size):
        if method == "action":
            self.envelope(params, size)
        elif method in ("root/sessionAdded", "root/sessionRemoved", "root/sessionSummaryChanged"):
            unknown = method.endswith("Changed") and params["session"] not in self.sessions
            if unknown and on("unknown-change-not-journalled"):
                return
            if self.journal is not None:
                self.journal.append((method, params))
            self.amend(self.sessions, method, params)
            if len(self.sessions) > 500 and method == "root/sessionAdded":
                self.sessions.popitem()
                self.partial = True

    def envelope(self, params, size):
        uri, origin, action = params.get("channel"), params.get("origin") or {}, params["action"]
        rejected = params.get("rejectionReason") is not None
        if origin.get("clientId") == self.sequence.client_id:
            for (where, seq), (waiter, _, _) in self.echoes.items():
                if seq == origin.get("clientSeq") and (where == uri or not on("seq-per-chat")):
                    settle(waiter, error="rejected" if rejected else None)
        if on("turn-end-accepts-cancel") and not rejected and action.get("type") in ENDS:
            for waiter, where, sent in self.echoes.values():
                same = where == uri and sent["turnId"] == action.get("turnId")
                if same and sent["type"] == "chat/turnCancelled":
                    settle(waiter)
        channel = self.root if uri == ROOT else self.channels.get(uri)
        if channel is None:
            return
        if channel.state is not None:
            if not rejected:
                self.apply(channel, params)
        elif not rejected or on("early-rejection-applied"):
            channel.early.append(params)
            channel.early_size += size
            if len(channel.early) > 128 or channel.early_size > 8 * MIB or self.overfull():
                self.link.close()

    def overfull(self):
        channels = (self.root, *self.channels.values())
        return sum(each.size + each.early_size for each in channels) > 16 * MIB

    def hydrate(self, channel, snapshot):
        if self.link.closed:
            return
        if not (isinstance(snapshot, dict) and isinstance(snapshot.get("state"), dict)):
            settle(channel.ready, error="no-snapshot")
            return
        state, early = snapshot["state"], channel.early
        channel.early, channel.early_size, channel.size = [], 0, weigh(state)
        if channel.size > 8 * MIB or len(state.get("turns", [])) > 2000 or self.overfull():
            channel.size = 0
            settle(channel.ready, error="state-limit")
            return
        channel.state, channel.seq = state, snapshot["fromSeq"]
        for params in early:
            if not self.link.closed:
                self.apply(channel, params)
        settle(channel.ready)

    def apply(self, channel, params):
        if params["serverSeq"] <= channel.seq:
            return
        channel.seq, action = params["serverSeq"], params["action"]
        if not reduce(channel.state, action):
            return
        kind = action["type"]
        channel.size = weigh(channel.state, characters=on("growth-in-characters"))
        too_long = len(channel.state.get("turns", [])) > 2000
        if on("turn-limit-not-at-end") and kind != "chat/turnsLoaded":
            too_long = False
        too_much = not on("total-only-for-snapshots") and self.overfull()
        if channel.size > 8 * MIB or too_long or too_much:
            self.client.log("a host passed a limit")
            self.link.close()
            return
        if kind == "chat/reasoning" or is_reasoning(action.get("part")):
            return
        data = self.client.view.show(action, reasoning=on("loaded-reasoning-in-progress"))
        for lease in list(channel.holders):
            if lease.granted and lease.channel is channel:
                if lease.hears():
                    lease.listener(data)
                elif on("void-listener-ends-fanout"):
                    return

    def hold(self, uri, lease):
        if self.link.closed:
            raise DeniedError("host-lost")
        if (channel := self.channels.get(uri)) is None:
            if len(self.channels) >= (15 if on("root-is-a-channel") else 16):
                raise DeniedError("channel-limit")
            channel = self.channels[uri] = Channel(uri)
            self.link.call("subscribe", {"channel": uri}, lambda m: self.subscribed(channel, m))
        channel.holders.append(lease)
        return channel

    def subscribed(self, channel, message):
        if self.channels.get(channel.uri) is not channel:
            unused = channel.uri not in self.channels or on("late-snapshot-unsubscribes")
            if unused and "error" not in message:
                self.link.post(method="unsubscribe", params={"channel": channel.uri})
        elif "error" in message:
            del self.channels[channel.uri]
            settle(channel.ready, error="host-error")
        else:
            self.hydrate(channel, (message.get("result") or {}).get("snapshot"))

    def leave(self, channel, lease):
        channel.holders.remove(lease)
        if not channel.holders and self.channels.get(channel.uri) is channel:
            del self.channels[channel.uri]
            channel.state = None
            self.link.post(method="unsubscribe", params={"channel": channel.uri})

    async def dispatch(self, channel, action):
        self.sequence.last += 1
        channel.sent += 1
        seq = channel.sent if on("seq-per-chat") else self.sequence.last
        waiter, key = future(), (channel.uri, seq)
        self.echoes[key] = waiter, channel.uri, action
        params = {"channel": channel.uri, "clientSeq": seq, "action": action}
        self.link.post(method="dispatchAction", params=params)
        try:
            await within(self.clock, ECHO_MS, waiter, "uncertain")
        except asyncio.CancelledError:
            raise DeniedError("uncertain") from None
        finally:
            self.echoes.pop(key, None)
