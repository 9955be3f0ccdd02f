"""The client: its set of hosts, and the leases that its policy allows."""

import asyncio
import itertools
import uuid
from datetime import UTC, datetime

from host import REQUEST_MS, Host
from registry import discover
from states import project
from switch import on
from wire import Failure, within

POLICY_MS = 4000
HISTORY_PAGES = 12


class Client:
    def __init__(self, places, clock, log):
        self.places, self.clock, self.log = places, clock, log
        self.id, self.sequence = str(uuid.uuid4()), itertools.count(1)
        self.hosts, self.skipped, self.crowded = {}, {}, False
        self.first_entries = {}
        self.policy = self.timer = None
        self.leases, self.ticks = set(), set()
        self.closed = False

    def tick(self):
        self.timer = self.clock.call_later(30_000, self.tick)
        task = asyncio.ensure_future(self.refresh())
        self.ticks.add(task)
        task.add_done_callback(self.ticks.discard)

    async def refresh(self):
        if self.closed:
            return
        if self.timer is None:
            self.timer = self.clock.call_later(30_000, self.tick)
        entries, self.skipped = discover(self.places)
        if on("reconnect-with-first-token"):
            known = self.first_entries
            self.first_entries = {
                key: entry | {"connectionToken": known.get(key, entry)["connectionToken"]}
                for key, entry in entries.items()
            }
            entries = self.first_entries
        for key, host in list(self.hosts.items()):
            if key not in entries or entries[key]["endpoint"] != host.entry["endpoint"]:
                host.wire.close()
        waiting = [key for key in entries if key not in self.hosts]

        def admit():
            while waiting and len(self.hosts) < 8 and not self.closed:
                if (key := waiting.pop(0)) not in self.hosts:
                    self.hosts[key] = Host(self, key, entries[key])
                    return self.hosts[key]
            return None

        async def fill_place(host):
            while host:
                await host.sync()
                host = None if on("failed-hosts-keep-places") else admit()
                self.crowded = bool(waiting)

        while admit():
            pass
        self.crowded = bool(waiting)
        await asyncio.gather(*map(fill_place, list(self.hosts.values())))

    def in_use(self):
        return [host for host in self.hosts.values() if host.in_use]

    def diagnostics(self):
        hosts = self.in_use()
        return {
            "hosts": len(hosts),
            "sessions": sum(len(host.sessions) for host in hosts),
            "partial": self.crowded or any(host.cut for host in hosts),
            **{name: self.skipped.get(name, 0) for name in ("unsupported", "invalid", "stale")},
        }

    def policy_changed(self):
        for lease in list(self.leases):
            lease.still_selected()

    def close(self):
        self.closed = True
        if self.timer:
            self.timer.cancel()
        for host in list(self.hosts.values()):
            if host.wire.upgraded.is_set() or not on("shutdown-misses-upgrading"):
                host.wire.close()
        self.hosts, self.skipped, self.crowded = {}, {}, False
        self.leases.clear()


class Lease:
    def __init__(self, client, request, listener):
        self.client, self.listener = client, listener
        self.host_id, self.session = request.get("host"), request.get("session")
        self.chat = request.get("chat")
        self.scopes = {self.session: {"host": self.host_id, "session": self.session}}
        if self.chat is not None:
            self.scopes[self.chat] = self.scopes[self.session] | {"chat": self.chat}
        self.revisions = {}
        self.host = self.parent = self.channel = self.void = self.own_turn = None
        self.held = []
        self.granted = self.closed = False

    # Authorization

    def selection(self, uri):
        try:
            chosen = self.client.policy.selection(uri)
        except Exception:
            if self.granted and on("throwing-policy-keeps-lease"):
                return self.revisions[uri]
            raise Failure("subscription-denied") from None
        if chosen is None:
            raise Failure("session-not-selected")
        if chosen.get("denied"):
            raise Failure("subscription-denied")
        lax = self.granted and uri == self.chat and on("chat-scope-not-rechecked")
        if chosen.get("scope") != self.scopes[uri] and not lax:
            raise Failure("subscription-scope-mismatch")
        return chosen.get("revision")

    def still_selected(self):
        try:
            for uri, revision in self.revisions.items():
                now = self.selection(uri)
                if now > revision if on("only-higher-revision-voids") else now != revision:
                    raise Failure("session-not-selected")
        except Failure as failure:
            self.void = self.void or failure.reason
        return not self.void

    def lists_chat(self):
        chats = (self.parent.state or {}).get("chats", [])
        return any(chat.get("resource") == self.chat for chat in chats)

    def verify(self):
        if self.closed or self.client.closed or not (self.host and self.host.in_use):
            raise Failure("closed")
        if not self.still_selected():
            raise Failure(self.void)
        if self.session not in self.host.sessions or (self.parent and not self.lists_chat()):
            raise Failure("not-advertised")

    def usable(self):
        self.verify()
        if not self.granted or self.channel.state is None:
            raise Failure("closed")
        return self.channel.state

    async def ready(self, uri):
        policy = self.client.policy
        if not policy.has_inspector():
            if policy.host_restores():
                return
            raise Failure("native-state-unverified")
        try:
            evidence = await policy.inspect(uri)
        except Exception:
            if on("restoration-covers-inspector-crash") and policy.host_restores():
                return
            raise Failure("native-state-unverified") from None
        state = evidence.get("state")
        if state == "native":
            return
        if state == "legacy":
            raise Failure("legacy-session-unsupported")
        if state != "migration":
            raise Failure("native-state-unverified")
        if evidence.get("config_host") != self.host_id or "enabled_at_startup" not in evidence:
            raise Failure("migration-config-unverified")
        if not evidence["enabled_at_startup"]:
            raise Failure("migration-disabled")
        if "eligible" not in evidence:
            raise Failure("migration-eligibility-unverified")
        if not evidence["eligible"]:
            raise Failure("migration-ineligible")

    async def checks(self):
        for uri in self.scopes:
            await self.ready(uri)

    async def join(self, uri):
        self.verify()
        channel = self.host.hold(uri, self)
        self.held.append(channel)
        await within(self.client.clock, REQUEST_MS, channel.settled.wait(), "timeout")
        if channel.state is None:
            raise Failure("no-snapshot")
        return channel

    async def acquire(self):
        client = self.client
        try:
            if client.policy is None:
                raise Failure("subscription-policy-required")
            if self.chat == self.session:
                raise Failure("subscription-scope-mismatch")
            self.revisions = {uri: self.selection(uri) for uri in self.scopes}
            client.leases.add(self)
            hosts = [host for host in client.in_use() if host.id == self.host_id]
            self.host = hosts[0] if len(hosts) == 1 else None
            self.verify()
            if on("timeout-for-each-check"):
                for uri in self.scopes:
                    check = self.ready(uri)
                    await within(client.clock, POLICY_MS, check, "subscription-check-timeout")
            else:
                await within(client.clock, POLICY_MS, self.checks(), "subscription-check-timeout")
            self.channel = await self.join(self.session)
            if self.chat is not None:
                self.parent = self.channel
                self.channel = await self.join(self.chat)
            self.verify()
            if self.parent and on("leaves-session-after-load"):
                self.held.remove(self.parent)
                self.host.let_go(self.parent, self)
                self.parent = None
            self.granted = True
        except BaseException:
            self.release()
            raise

    def release(self):
        self.closed = True
        self.client.leases.discard(self)
        while self.held:
            self.host.let_go(self.held.pop(), self)

    # Use

    def tell(self, channel, action):
        if channel is self.channel:
            try:
                self.usable()
            except Failure:
                return
            self.listener(action)

    def state(self):
        return project(self.usable(), self.host.secrets)

    async def history(self):
        def cursor_of(state):
            cursor = state.get("turnsNextCursor")
            return (cursor or None) if on("empty-history-cursor-ends") else cursor

        self.usable()
        async with self.channel.paging:
            cursor = cursor_of(self.usable())
            for _ in range(HISTORY_PAGES):
                if cursor is None:
                    break
                before = self.channel.loaded
                await self.host.call("fetchTurns", {"channel": self.channel.uri, "cursor": cursor})
                lax = on("history-checked-only-at-ends") and self.channel.state
                cursor = cursor_of(lax or self.usable())
                if cursor is not None and self.channel.loaded == before:
                    self.usable()
                    return {"complete": False, "reason": "host-no-progress"}
        self.usable()
        return {"complete": True} if cursor is None else {"complete": False, "reason": "page-limit"}

    def may_act(self, exempt=False):
        state = self.usable()
        if self.chat is None:
            raise Failure("not-a-chat")
        if self.client.policy.observe_only() and not exempt:
            raise Failure("observe-only")
        return state

    async def send(self, text):
        self.may_act()
        now = datetime.fromtimestamp(self.client.clock.now_ms() / 1000, UTC)
        action = {
            "type": "chat/turnStarted",
            "turnId": str(uuid.uuid4()),
            "startedAt": now.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
            "message": {"text": text, "origin": {"kind": "user"}},
        }
        if self.own_turn and on("turn-id-reused-after-rejection"):
            action["turnId"] = self.own_turn
        self.own_turn = None
        try:
            await self.host.dispatch(self.chat, action)
        except Failure as failure:
            if failure.reason == "rejected":
                self.own_turn = action["turnId"]
            raise

    async def cancel(self):
        turn = self.may_act(on("observer-may-cancel")).get("activeTurn")
        if not turn:
            raise Failure("no-active-turn")
        try:
            started = datetime.fromisoformat(turn["startedAt"]).timestamp() * 1000
        except (KeyError, TypeError, ValueError):
            started = self.client.clock.now_ms()
        duration = max(0, round(self.client.clock.now_ms() - started))
        action = {"type": "chat/turnCancelled", "turnId": turn["id"], "duration": duration}
        await self.host.dispatch(self.chat, action)
