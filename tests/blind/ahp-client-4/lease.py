"""One authorized use of a session or a chat."""

import asyncio
import uuid
from datetime import UTC, datetime

from common import DeniedError, on, within
from host import HISTORY_PAGES, POLICY_MS, REQUEST_MS


def judge(evidence, host_id):
    state = evidence.get("state")
    if state == "native":
        return None
    if state == "legacy":
        return "legacy-session-unsupported"
    if state != "migration":
        return "native-state-unverified"
    if evidence.get("config_host") != host_id or "enabled_at_startup" not in evidence:
        return "migration-config-unverified"
    if not evidence["enabled_at_startup"]:
        return "migration-disabled"
    if "eligible" not in evidence:
        return "migration-eligibility-unverified"
    return None if evidence["eligible"] else "migration-ineligible"


class PolicyFailedError(DeniedError):
    pass


class Lease:
    def __init__(self, client, request, listener):
        self.client, self.clock, self.listener = client, client.clock, listener
        self.host_id, self.session = request["host"], request["session"]
        self.chat = request.get("chat")
        self.scopes = {self.session: {"host": self.host_id, "session": self.session}}
        if self.chat is not None:
            self.scopes[self.chat] = self.scopes[self.session] | {"chat": self.chat}
        self.host = self.channel = self.parent = self.void = None
        self.held, self.revisions, self.granted = [], {}, False

    def revision(self, uri):
        try:
            selection = self.client.policy.selection(uri)
        except Exception:
            raise PolicyFailedError("subscription-denied") from None
        if selection is None:
            raise DeniedError("session-not-selected")
        if selection.get("denied"):
            raise DeniedError("subscription-denied")
        if selection.get("scope") != self.scopes[uri]:
            raise DeniedError("subscription-scope-mismatch")
        return selection.get("revision", 0)

    def lists_chat(self):
        return any(chat["resource"] == self.chat for chat in self.parent.state.get("chats", []))

    def check(self, uris=None):
        if self.void:
            raise DeniedError(self.void)
        try:
            if not self.host.in_use:
                raise DeniedError("host-lost")
            for uri in uris or self.scopes:
                now, then = self.revision(uri), self.revisions[uri]
                if now > then if on("only-newer-revision-voids") else now != then:
                    raise DeniedError("selection-changed")
            if self.session not in self.host.sessions:
                raise DeniedError("not-advertised")
            if self.parent and not self.lists_chat():
                raise DeniedError("not-advertised")
        except DeniedError as error:
            if not (on("throw-does-not-void") and isinstance(error, PolicyFailedError)):
                self.void = error.reason
            raise

    def hears(self):
        try:
            self.check([self.channel.uri] if on("progress-checks-chat-only") else None)
        except DeniedError:
            return False
        return True

    async def inspect(self, uris):
        policy = self.client.policy
        for uri in uris:
            if not policy.has_inspector():
                if policy.host_restores():
                    continue
                raise DeniedError("native-state-unverified")
            try:
                evidence = await policy.inspect(uri)
            except Exception:
                if on("restores-when-inspector-throws") and policy.host_restores():
                    continue
                raise DeniedError("native-state-unverified") from None
            if reason := judge(evidence, self.host_id):
                raise DeniedError(reason)

    async def join(self, uri):
        channel = self.host.hold(uri, self)
        self.held.append(channel)
        await within(self.clock, REQUEST_MS, asyncio.shield(channel.ready), "request-timeout")
        if channel.state is None:
            raise DeniedError("host-lost")
        return channel

    async def acquire(self):
        if self.client.policy is None:
            raise DeniedError("subscription-policy-required")
        self.revisions = {uri: self.revision(uri) for uri in self.scopes}
        self.host = self.client.find(self.host_id)
        self.check()
        groups = [[uri] for uri in self.scopes] if on("time-for-each-check") else [self.scopes]
        for uris in groups:
            await within(self.clock, POLICY_MS, self.inspect(uris), "subscription-check-timeout")
        try:
            self.check()
            self.channel = await self.join(self.session)
            if self.chat is not None:
                if not (on("cached-chat-skips-listing") and self.chat in self.host.channels):
                    self.parent = self.channel
                if not on("no-recheck-before-chat"):
                    self.check()
                elif not self.lists_chat():
                    raise DeniedError("not-advertised")
                self.channel = await self.join(self.chat)
            self.check()
        except BaseException as error:
            full = getattr(error, "reason", None) == "channel-limit"
            if not (full and on("full-host-leaks-session")):
                self.close()
            raise
        if self.parent and on("leaves-the-session"):
            self.host.leave(self.held.pop(0), self)
            self.parent = None
        self.granted = True

    def close(self):
        self.void = "lease-closed"
        while self.held:
            self.host.leave(self.held.pop(), self)

    def state(self):
        self.check()
        return self.client.view.show(self.channel.state)

    async def history(self):
        self.check()
        async with self.channel.paging:
            self.check()
            state = self.channel.state
            outcome = {"complete": False, "reason": "page-limit"}
            for _ in range(HISTORY_PAGES):
                if not state.get("turnsNextCursor"):
                    break
                oldest = [turn["id"] for turn in state["turns"][:1]]
                params = {"channel": self.channel.uri, "cursor": state["turnsNextCursor"]}
                await self.host.ask("fetchTurns", params)
                if not on("history-checks-at-ends"):
                    self.check()
                if oldest == [turn["id"] for turn in state["turns"][:1]]:
                    outcome["reason"] = "host-no-progress"
                    break
            self.check()
            return outcome if state.get("turnsNextCursor") else {"complete": True}

    def may_act(self):
        self.check()
        if self.chat is None or self.client.policy.observe_only():
            raise DeniedError("observe-only")

    async def send(self, text):
        self.may_act()
        now = datetime.fromtimestamp(self.clock.now_ms() / 1000, UTC)
        action = {
            "type": "chat/turnStarted",
            "turnId": str(uuid.uuid4()),
            "startedAt": now.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
            "message": {"text": text, "origin": {"kind": "user"}},
        }
        await self.host.dispatch(self.channel, action)

    async def cancel(self):
        self.may_act()
        if not (active := self.channel.state.get("activeTurn")):
            raise DeniedError("no-active-turn")
        try:
            began = round(datetime.fromisoformat(active["startedAt"]).timestamp() * 1000)
        except (KeyError, ValueError):
            began = self.clock.now_ms()
        duration = max(0, self.clock.now_ms() - began)
        action = {"type": "chat/turnCancelled", "turnId": active["id"], "duration": duration}
        await self.host.dispatch(self.channel, action)
