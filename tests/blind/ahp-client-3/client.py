"""The catalogue of hosts, and leases on their sessions and chats."""

import asyncio
import itertools
import uuid
from collections import Counter
from datetime import UTC, datetime

from finder import discover
from link import ROOT, Failure, Link
from switch import on

POLICY_MS, ECHO_MS, HISTORY_PAGES = 4000, 9000, 12


class Lease:
    def __init__(self, client, request, listener):
        self.client, self.listener = client, listener
        self.host, self.session = request.get("host"), request.get("session")
        self.scopes = {self.session: {"host": self.host, "session": self.session}}
        self.chat, self.uri = request.get("chat"), self.session
        if self.chat is not None:
            self.scopes[self.chat] = self.scopes[self.session] | {"chat": self.chat}
            self.uri = self.chat
        self.link, self.held, self.revisions = None, {}, {}
        self.granted, self.void, self.own_turn = False, None, None

    def check_selection(self, uri, scope):
        try:
            selection = self.client.policy.selection(uri)
        except Exception:
            raise Failure("policy-failed") from None
        if selection is None:
            raise Failure("session-not-selected")
        if selection.get("denied"):
            raise Failure("subscription-denied")
        if selection.get("scope") != scope:
            raise Failure("subscription-scope-mismatch")
        revision = selection.get("revision")
        first = self.revisions.setdefault(uri, revision)
        if revision > first if on("only-higher-revision-voids") else revision != first:
            raise Failure("selection-changed")

    def check(self):
        if self.void:
            raise Failure(self.void)
        try:
            if self.client.policy is None:
                raise Failure("subscription-policy-required")
            for uri, scope in self.scopes.items():
                self.check_selection(uri, scope)
            if not (self.link and self.link.in_use):
                raise Failure("host-unavailable")
            if self.session not in self.link.listing.sessions:
                raise Failure("not-advertised")
            parent = self.held.get(self.session)
            if self.chat is not None and parent and parent.state is not None:
                listed = [chat.get("resource") for chat in parent.state.get("chats", ())]
                if self.chat not in listed:
                    raise Failure("not-advertised")
        except Failure as failure:
            thrown = failure.reason == "policy-failed"
            reason = "subscription-denied" if thrown else failure.reason
            if not (thrown and on("throw-voids-only-once")):
                self.void = reason
            raise Failure(reason) from None

    async def inspect(self, uri):
        """Why this channel is not ready, or None if it is."""
        policy = self.client.policy
        if not policy.has_inspector():
            return None if policy.host_restores() else "native-state-unverified"
        try:
            evidence = await policy.inspect(uri)
        except Exception:
            lenient = on("restoration-covers-throw") and policy.host_restores()
            return None if lenient else "native-state-unverified"
        state = evidence.get("state")
        if state != "migration":
            known = {"native": None, "legacy": "legacy-session-unsupported"}
            return known.get(state, "native-state-unverified")
        source = evidence.get("config_host", self.host if on("config-host-assumed") else None)
        if source != self.host or "enabled_at_startup" not in evidence:
            return "migration-config-unverified"
        if not evidence["enabled_at_startup"]:
            return "migration-disabled"
        if "eligible" not in evidence:
            return "migration-eligibility-unverified"
        return None if evidence["eligible"] else "migration-ineligible"

    async def inspect_all(self):
        if on("inspects-in-parallel"):
            reasons = await asyncio.gather(*map(self.inspect, self.scopes))
            return next(filter(None, reasons), None)
        for uri in self.scopes:
            if reason := await self.inspect(uri):
                return reason
        return None

    async def acquire(self):
        self.link = self.client.find(self.host)
        self.check()
        inspection = asyncio.ensure_future(self.inspect_all())
        try:
            if reason := await self.link.wait(inspection, POLICY_MS, "subscription-check-timeout"):
                raise Failure(reason)
            for uri in self.scopes:
                self.check()
                self.held[uri] = channel = self.link.hold(uri, self)
                if not await self.link.wait(channel.loaded):
                    raise Failure("no-snapshot")
            self.check()
        except BaseException:
            inspection.cancel()
            self.release()
            raise
        if on("leaves-the-session") and self.chat is not None:
            self.link.let_go(self.held.pop(self.session), self)
        self.granted = True

    def release(self):
        self.void = "lease-closed"
        held, self.held = self.held, {}
        for channel in reversed(held.values()):
            self.link.let_go(channel, self)
            successor = self.client.find(self.host)
            if on("old-lease-unsubscribes-anew") and successor and not channel.holders:
                successor.drop(channel.uri)

    def notify(self, channel, action):
        """False if the lease turned out to be void."""
        if not self.granted or channel.uri != self.uri:
            return True
        try:
            self.check()
        except Failure:
            return False
        self.listener(action)
        return True

    def channel(self):
        self.check()
        return self.held[self.uri]

    def state(self):
        state = self.channel().state
        return self.link.show(state)

    async def history(self):
        channel = self.channel()
        async with channel.paging:
            self.check()
            for _ in range(HISTORY_PAGES):
                if not (cursor := channel.state.get("turnsNextCursor")):
                    break
                before = channel.older_turns
                await self.link.request("fetchTurns", channel=self.uri, cursor=cursor)
                self.check()
                left = channel.state.get("turnsNextCursor")
                stuck = left == cursor if on("new-cursor-is-progress") else True
                if left and stuck and channel.older_turns == before:
                    return {"complete": False, "reason": "host-no-progress"}
            if channel.state.get("turnsNextCursor"):
                return {"complete": False, "reason": "page-limit"}
            return {"complete": True}

    def writable(self):
        channel = self.channel()
        if self.client.policy.observe_only() or self.chat is None:
            raise Failure("read-only")
        return channel

    async def send(self, text):
        self.writable()
        now = datetime.fromtimestamp(self.client.clock.now_ms() / 1000, UTC)
        action = {
            "type": "chat/turnStarted",
            "turnId": str(uuid.uuid4()),
            "startedAt": now.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
            "message": {"text": text, "origin": {"kind": "user"}},
        }
        self.own_turn = action["turnId"]
        try:
            await self.link.dispatch(self.uri, action, ECHO_MS)
        except Failure as failure:
            if not (on("rejected-turn-remembered") and failure.reason == "rejected"):
                self.own_turn = None
            raise
        self.own_turn = None

    async def cancel(self):
        turn = self.writable().state.get("activeTurn")
        if not turn:
            raise Failure("no-active-turn")
        turn_id = (on("rejected-turn-remembered") and self.own_turn) or turn["id"]
        try:
            started_ms = int(datetime.fromisoformat(turn["startedAt"]).timestamp() * 1000)
        except (KeyError, ValueError):
            started_ms = self.client.clock.now_ms()
        duration = max(0, self.client.clock.now_ms() - started_ms)
        action = {"type": "chat/turnCancelled", "turnId": turn_id, "duration": duration}
        await self.link.dispatch(self.uri, action, ECHO_MS)


class Client:
    def __init__(self, places, clock, probe, log):
        self.places, self.clock, self.probe, self.log = places, clock, probe, log
        self.client_id, self.sequence = str(uuid.uuid4()), itertools.count(1)
        self.links, self.records, self.counts, self.crowded = {}, {}, Counter(), False
        self.policy, self.timer, self.closed, self.background = None, None, False, set()

    def in_use(self):
        return [link for link in self.links.values() if link.in_use]

    def find(self, host):
        return next((link for link in self.in_use() if link.record["instanceId"] == host), None)

    def tick(self):
        self.timer = self.clock.call_later(30_000, self.tick)
        self.background.add(task := asyncio.ensure_future(self.refresh()))
        task.add_done_callback(self.background.discard)

    async def refresh(self):
        if self.closed:
            return
        self.timer = self.timer or self.clock.call_later(30_000, self.tick)
        self.records, self.counts = discover(self.places, self.probe)
        for key, link in list(self.links.items()):
            if self.records.get(key, {}).get("endpoint") != link.record["endpoint"]:
                link.close()
            if link.gone.done():
                del self.links[key]
        waiting = [key for key in self.records if key not in self.links]
        kept = list(self.links.values())
        places = kept + [None] * (8 - len(kept))
        await asyncio.gather(*(self.fill(link, waiting) for link in places))
        self.crowded = any(key in self.records and key not in self.links for key in waiting)

    async def fill(self, link, waiting):
        """Keep one of the 8 places taken by a host that works."""
        while True:
            if link:
                await link.sync()
                if link.in_use:
                    return
            live = {key: each for key, each in self.links.items() if not each.gone.done()}
            closed = self.closed and not on("refills-after-closing")
            if closed or not waiting or len(live) >= 8:
                return
            key = waiting.pop(0)
            link = live.get(key)
            if link is None and key in self.records:
                link = Link(self.records[key], self.clock, self.client_id, self.sequence, self.log)
                self.links[key] = link

    def catalogue(self):
        return [
            {
                "id": link.record["instanceId"],
                "providers": [
                    link.show(agent.get("provider"))
                    for agent in link.channels[ROOT].state.get("agents", ())
                ],
                "sessions": link.show(list(link.listing.sessions.values())),
            }
            for link in self.in_use()
        ]

    def diagnostics(self):
        listings = [link.listing for link in self.in_use()]
        return {
            "hosts": len(listings),
            "sessions": sum(len(listing.sessions) for listing in listings),
            "partial": not self.closed and (self.crowded or any(each.cut for each in listings)),
            **{name: self.counts[name] for name in ("unsupported", "invalid", "stale")},
        }

    def close(self):
        self.closed = True
        if self.timer:
            self.timer.cancel()
        for link in self.links.values():
            link.close()
        self.links = {}
