"""The scene for Mocha's policy, with the rules that hold in every case."""

import json
import re
from collections import Counter
from uuid import uuid4

from wiregate.areas.ahp.client_scene import Chat, ClientScene, ops
from wiregate.areas.ahp.scripted_host import Call
from wiregate.engine.link import Reply
from wiregate_ref.ahp.protocol import VERSION, Json

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.I)
_OBSERVERS_CALLS = (
    *("initialize", "reconnect", "ping", "listSessions", "subscribe", "unsubscribe"),
    *("fetchTurns", "dispatchAction", "resourceRead"),
)
_OBSERVERS_ACTIONS = ("chat/turnStarted", "chat/turnCancelled")


class MochaScene(ClientScene):
    needs = (*ClientScene.needs, *ops("diagnostics"))

    async def setup(self) -> None:
        self.reasoning, self.opaque = (f"{name}-{uuid4().hex}" for name in ("reasoning", "opaque"))
        await super().setup()

    async def check_invariants(self) -> None:
        await self.settle()
        if self.client in self.clock.instances:
            await self.ask("diagnostics")
        calls = [call for host in self.hosts for call in host.calls()]
        self._check_calls(calls)
        self._check_turns(calls)
        await self._check_sinks()

    def _check_calls(self, calls: list[Call]) -> None:
        for call in calls:
            if call.method == "initialize":
                offer = call.params.get("protocolVersions")
                self.equal(offer, [VERSION], "offer", "ahp-mocha.exact-offer")
            observes = call.method in _OBSERVERS_CALLS and not call.params.get("capabilities")
            observes &= not call.action or call.action.get("type") in _OBSERVERS_ACTIONS
            sent = call.action.get("type", call.method)
            self.check(observes, f"the client claimed more, in {sent}", "ahp-mocha.observer")
        unselected = set(self.subscribes()) - self.ever_selected
        self.check(not unselected, "it subscribed to what nobody chose", "ahp-mocha.root-only")

    def _check_turns(self, calls: list[Call]) -> None:
        turns = [call.action for call in calls if call.action.get("type") == "chat/turnStarted"]
        prompts = Counter(json.dumps(turn.get("message"), sort_keys=True) for turn in turns)
        once = all(times == 1 for times in prompts.values())
        self.check(once, "a turn was sent twice", "ahp-mocha.never-replayed")
        ids = [str(turn.get("turnId")) for turn in turns]
        fresh = len(set(ids)) == len(ids) and all(map(_UUID.fullmatch, ids))
        self.check(fresh, "a turn's id is not a new UUID", "ahp-mocha.fresh-turn")
        last: dict[str, float] = {}
        for call in calls:
            if call.method == "dispatchAction":
                seq, client = call.params.get("clientSeq"), str(call.client.id)
                rises = isinstance(seq, int | float) and seq > last.get(client, float("-inf"))
                self.check(rises, "clientSeq did not rise", "ahp-mocha.fresh-turn")
                last[client] = call.params["clientSeq"]

    async def _check_sinks(self) -> None:
        replies = [(method, op.reply) for method, op in self.started if op.reply]
        logs = [data for client in self.clients for data in client.emitted("log")]
        diagnostics = json.dumps(
            [logs, [r.ok if method == "diagnostics" else r.reason for method, r in replies]]
        )
        progress = [data for client in self.clients for data in client.emitted("progress")]
        exposed = json.dumps([progress, [reply.ok for _, reply in replies]]) + diagnostics
        stored = "".join(
            path.read_bytes().decode(errors="replace")
            for path in self.storage.rglob("*")
            if path.is_file()
        )
        sinks = {"what the client exposes": exposed, "its storage": stored}
        sinks["its standard error"] = await self.client.stderr()
        for host in self.hosts:
            for where, text in sinks.items():
                self.absent(host.token, text, where, "ahp-mocha.token-private")
            address = host.endpoint.path or f"{host.endpoint.host}:{host.endpoint.port}"
            for private in (self.private, json.dumps(address)[1:-1]):
                self.check(
                    private not in diagnostics,
                    "a title, text or address is in a diagnostic, log or error",
                    "ahp-mocha.diagnostics-private",
                )
        self.check(self.reasoning not in exposed, "reasoning is exposed", "ahp-mocha.no-reasoning")
        self.check(self.opaque not in exposed, "an opaque field is exposed", "ahp-mocha.no-meta")
        self.check(self.transcript not in stored, "a transcript is stored", "ahp-mocha.no-storage")

    @property
    def transcript(self) -> str:
        """Text for a turn; it must stay out of storage as well as out of diagnostics."""
        return f"{self.private} transcript"

    async def partial(self) -> bool:
        return bool((await self.must("diagnostics"))["partial"])

    def actions(self, kind: str) -> list[Call]:
        return [call for call in self.host.calls() if call.action.get("type") == kind]


class LeaseScene(MochaScene):
    needs = (*MochaScene.needs, *ops("policy", "subscribe", "state"))

    async def try_lease(self, request: Json) -> tuple[Reply, list[str]]:
        """The answer to a request for a lease, and the channels that it subscribed to."""
        before = len(self.subscribes())
        reply = await self.start_subscribe(request)[1]
        await self.settle()
        return reply, self.subscribes()[before:]

    async def expect_refused(self, request: Json, *reasons: str) -> None:
        reply, subscribed = await self.try_lease(request)
        self.check(not subscribed, "the client subscribed without authorization")
        self.check(reply.ok is None, "the lease was granted")
        if reasons and reply.reason not in reasons:
            self.equal(reply.reason, " or ".join(reasons), "error", "ahp-mocha.named-errors")

    async def hold_inspector(self, uri: str) -> None:
        self.policy["inspector"][uri] = {"hold": True}
        await self.install_policy()
        self.client.events.drain()

    async def lift_hold(self, uri: str) -> None:
        self.policy["inspector"][uri] = {"state": "native"}
        await self.install_policy()

    def hold_subscribe(self, uri: str) -> None:
        host = self.host
        host.handlers["subscribe"] = lambda call: (
            host.held.put if call.channel == uri else host.serve
        )(call)

    def progress(self, lease: str) -> int:
        return sum(data["lease"] == lease for data in self.client.emitted("progress"))

    def subscribed(self, chat: Chat) -> bool:
        return any(chat.uri in c.subscribed for c in chat.host.clients if not c.socket.closed)
