"""One authorized use of a session or a chat."""

import asyncio
import uuid

from basics import ClientError, on
from link import REQUEST_MS
from states import epoch_ms, iso, project, reasoning

POLICY_MS = 5_000
HISTORY_PAGES = 12


def judge(evidence, host_id):
    state = evidence.get("state")
    if state == "native":
        return
    if state == "legacy":
        raise ClientError("legacy-session-unsupported")
    if state != "migration":
        raise ClientError("native-state-unverified")
    if evidence.get("config_host") != host_id or evidence.get("enabled_at_startup") is None:
        raise ClientError("migration-config-unverified")
    if not evidence["enabled_at_startup"]:
        raise ClientError("migration-disabled")
    if evidence.get("eligible") is None:
        raise ClientError("migration-eligibility-unverified")
    if not evidence["eligible"]:
        raise ClientError("migration-ineligible")


class Lease:
    def __init__(self, client, request, listener):
        self.client, self.listener = client, listener
        self.host_id, self.session = request.get("host"), request.get("session")
        self.chat = request.get("chat")
        self.scopes = [(self.session, {"host": self.host_id, "session": self.session})]
        if self.chat is not None:
            self.scopes.append((self.chat, self.scopes[0][1] | {"chat": self.chat}))
        self.host = self.parent = self.mirror = self.revisions = self.void = None
        self.own_turn = None
        self.held = []
        self.granted = False

    def selected(self):
        if self.client.policy is None:
            raise ClientError("subscription-policy-required")
        revisions = []
        for uri, scope in self.scopes:
            try:
                selection = self.client.policy.selection(uri)
            except Exception:
                raise ClientError("subscription-denied") from None
            if selection is None:
                raise ClientError("session-not-selected")
            if selection.get("denied"):
                raise ClientError("subscription-denied")
            if selection.get("scope") != scope:
                raise ClientError("subscription-scope-mismatch")
            revisions.append(selection.get("revision", 0))
        return revisions

    def guard(self, selection=True):
        """Raise unless the lease may go on. A lease that fails once stays void."""
        if self.void:
            raise ClientError(self.void)
        try:
            if selection:
                pairs = zip(self.selected(), self.revisions, strict=True)
                if any(a > b if on("only-higher-revision-voids") else a != b for a, b in pairs):
                    raise ClientError("session-not-selected")
            if not self.host.alive or any(mirror.state is None for mirror in self.held):
                raise ClientError("host-lost")
            if self.session not in self.host.sessions:
                raise ClientError("not-advertised")
            trusted = self.granted and on("chat-listing-checked-once")
            if self.chat is not None and self.parent and not trusted:
                chats = self.parent.state.get("chats", [])
                if all(chat.get("resource") != self.chat for chat in chats):
                    raise ClientError("not-advertised")
        except ClientError as error:
            self.void = error.reason
            raise

    async def inspect(self, uri):
        policy = self.client.policy
        if not policy.has_inspector():
            if policy.host_restores():
                return
            raise ClientError("native-state-unverified")
        try:
            evidence = await policy.inspect(uri)
        except Exception:
            raise ClientError("native-state-unverified") from None
        migrating_chat = uri == self.chat and evidence.get("state") == "migration"
        if not (migrating_chat and on("migration-checked-for-session-only")):
            judge(evidence, self.host_id)

    async def check(self, uris):
        checks = asyncio.gather(*map(self.inspect, uris), return_exceptions=True)
        checks.add_done_callback(lambda done: done.cancelled() or done.exception())
        try:
            verdicts = await self.host.link.within(checks, POLICY_MS, "subscription-check-timeout")
        finally:
            checks.cancel()
        for verdict in verdicts:
            if verdict is not None:
                raise verdict

    async def load(self, uri):
        mirror = self.host.hold(uri, self)
        self.held.append(mirror)
        await self.host.link.within(mirror.loaded, REQUEST_MS)
        return mirror

    async def acquire(self):
        self.revisions = self.selected()
        self.host = self.client.find(self.host_id, self.session)
        uris = [uri for uri, _ in self.scopes]
        try:
            for batch in [uris] if on("checks-side-by-side") else [[uri] for uri in uris]:
                await self.check(batch)
            self.guard()
            self.mirror = self.parent = await self.load(self.session)
            if self.chat is not None:
                self.guard(selection=not on("no-recheck-before-chat"))
                try:
                    self.mirror = await self.load(self.chat)
                except ClientError:
                    if on("failed-chat-drops-session"):
                        self.host.drop(self.parent)
                    raise
            self.guard()
        except BaseException:
            self.close()
            raise
        self.granted = True
        if self.chat is not None and on("leaves-the-session"):
            self.host.let_go(self.held.pop(0), self)
            self.parent = None

    def close(self):
        self.void = "lease-closed"
        held, self.held = self.held, []
        for mirror in reversed(held):
            self.host.let_go(mirror, self)
            if on("release-by-uri") and not self.host.alive:
                current = self.client.hosts.get(self.host.key)
                if current and (namesake := current.mirrors.get(mirror.uri)):
                    current.let_go(namesake, namesake.holders[0])

    def secrets(self):
        return () if on("transcript-keeps-token") else self.host.secrets

    def changed(self, mirror, action):
        if not self.granted or mirror is not self.mirror:
            return
        try:
            self.guard()
        except ClientError:
            return
        if action["type"] == "chat/reasoning" or reasoning(action.get("part")):
            return
        if on("progress-is-whole-state"):
            self.listener(self.state())
        else:
            self.listener(project(action, self.secrets(), on("progress-keeps-old-reasoning")))

    def state(self):
        self.guard()
        return project(self.mirror.state, self.secrets())

    async def history(self):
        self.guard()
        state = self.mirror.state
        for _ in range(HISTORY_PAGES):
            if not state.get("turnsNextCursor"):
                break
            oldest = [turn["id"] for turn in state["turns"][:1]]
            cursor = state["turnsNextCursor"]
            await self.host.link.call("fetchTurns", channel=self.mirror.uri, cursor=cursor)
            if not on("history-checked-at-ends"):
                self.guard()
            if state.get("turnsNextCursor") and oldest == [t["id"] for t in state["turns"][:1]]:
                self.guard()
                return {"complete": False, "reason": "host-no-progress"}
        self.guard()
        if state.get("turnsNextCursor"):
            return {"complete": False, "reason": "page-limit"}
        return {"complete": True}

    def may_act(self, mode_matters=True):
        self.guard()
        if self.chat is None:
            raise ClientError("not-a-chat")
        if mode_matters and self.client.policy.observe_only():
            raise ClientError("observe-only")

    async def send(self, text):
        self.may_act()
        action = {
            "type": "chat/turnStarted",
            "turnId": str(uuid.uuid4()),
            "startedAt": iso(self.client.clock.now_ms()),
            "message": {"text": text, "origin": {"kind": "user"}},
        }
        await self.host.dispatch(self.chat, action)
        self.own_turn = action["turnId"]

    async def cancel(self):
        self.may_act(mode_matters=not on("observer-may-cancel"))
        turn = self.mirror.state.get("activeTurn")
        if not turn:
            raise ClientError("no-active-turn")
        name = self.own_turn if self.own_turn and on("cancels-own-last-turn") else turn["id"]
        now = self.client.clock.now_ms()
        duration = max(0, now - epoch_ms(turn.get("startedAt"), now))
        action = {"type": "chat/turnCancelled", "turnId": name, "duration": duration}
        await self.host.dispatch(self.chat, action)
