"""One connection's entries in the ledger. It judges each message as it arrives, in every case."""

from dataclasses import dataclass
from math import inf
from typing import Any

from wiregate.areas.ahp.host import rules
from wiregate.areas.ahp.host.ledger import ADDED, REMOVED, Dispatch, Ledger, Received, Subscription
from wiregate.areas.ahp.monitors import member
from wiregate.areas.ahp.shapes import shape_problem
from wiregate.live.monitors import require
from wiregate_ref.ahp.protocol import ROOT, Json

# For each request that subscribes: the param with its channels, and the rule that it keeps.
JOINS = {
    "subscribe": ("channel", rules.SNAPSHOT),
    "initialize": ("initialSubscriptions", rules.SNAPSHOT),
    "reconnect": ("subscriptions", rules.RECONNECT),
}
RESULTS = {"listSessions": "list-sessions-result"} | {name: f"{name}-result" for name in JOINS}


def expect_shape(schema: str, value: object) -> None:
    problem = shape_problem(schema, value)
    require(not problem, f"not a valid {schema}: {problem}", rules.SHAPE)


@dataclass
class OpenRequest:
    """An open request, with what was known when it left."""

    method: str
    params: Json
    channels: set[str]  # Those that it subscribes to.
    seq: float
    living: set[str]
    gone: set[str]
    leaving: set[str]  # Unsubscribed from before it.
    withdrawn: set[str]  # Unsubscribed from after it.


class Account:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._got = ledger, Received()
        self.client_id: str | None = None  # Once it has negotiated.
        self.judged = True  # Until the host accepts something whose effect AHP does not define.
        self._asked: dict[str, OpenRequest] = {}
        self._following: dict[str, Subscription] = {}
        self._welcome: dict[str, float] = {}  # Up to which tick each channel's actions may be made.
        self._leaving: set[str] = set()

    @property
    def channels(self) -> list[str]:
        return [uri for uri, each in self._following.items() if each.until == inf]

    @property
    def since(self) -> float:
        """From where on it has had all of its `channels`."""
        return max((self._following[uri].after for uri in self.channels), default=0)

    def end(self) -> None:
        """It is owed nothing more."""
        for each in self._following.values():
            each.end()

    def asks(self, request_id: Any, method: str, params: Json) -> None:
        ledger, channel = self._ledger, str(params.get("channel"))
        listed = params.get(JOINS[method][0]) if method in JOINS else None
        listed = listed if isinstance(listed, list) else [listed]
        channels = {each for each in listed if isinstance(each, str)}
        self._leaving -= channels
        if self.client_id is not None and method == "createSession":
            ledger.creating(channel)
        if self.client_id is not None and method == "disposeSession" and channel in ledger.chats:
            ledger.disposing(channel)
        contested = set[str]()  # Of two requests at once for one channel, a host may refuse one.
        for other in self._asked.values():
            contested |= other.channels
            other.living -= channels
        self._asked[repr(request_id)] = OpenRequest(
            method,
            params,
            channels,
            ledger.seq,
            living=(channels & ledger.living) - contested,
            gone=channels & ledger.gone,
            leaving={*self._leaving},
            withdrawn=set(),
        )

    def tells(self, method: str, params: Json) -> None:
        channel = str(params.get("channel"))
        if method == "dispatchAction" and self.client_id is not None:
            origin = self.client_id, str(params.get("clientSeq"))
            self._ledger.dispatches[origin].append(Dispatch(self, self._ledger.tick()))
        elif method == "unsubscribe":
            self._leaving.add(channel)
            for asked in self._asked.values():
                asked.withdrawn.add(channel)
            if channel in self._following:
                self._following[channel].end()

    def hears(self, message: Json) -> None:
        if "method" in message:
            if "id" not in message:
                expect_shape("host-call", message)
                self._notice(message["method"], message["params"])
            return
        expect_shape("response", message)
        if (asked := self._asked.pop(repr(message["id"]), None)) and self.judged:
            if "error" in message:
                self._refused(asked)
            else:
                self._answered(asked, message["result"])

    def _notice(self, method: str, params: Json) -> None:
        if not self.judged or not (method == "action" or method.startswith("root/session")):
            return
        greeting = any(each.method in ("initialize", "reconnect") for each in self._asked.values())
        greeted = greeting or self.client_id is not None
        require(greeted, f"{method} went to a connection that has not negotiated", rules.HANDSHAKE)
        if method == "action":
            self._live(params)
        elif method in (ADDED, REMOVED):
            session = params["summary"]["resource"] if method == ADDED else params["session"]
            tick = self._ledger.notices[method, session] = self._ledger.tick()
            self._got.notices[method, session] = tick

    def _live(self, envelope: Json) -> None:
        channel, seq = envelope["channel"], envelope["serverSeq"]
        require(seq > self._got.seq, f"serverSeq went from {self._got.seq} to {seq}", rules.ORDER)
        self._take(envelope, rules.ECHO)
        own = member(envelope, "origin").get("clientId") == self.client_id
        asking = any(
            channel in (*each.channels, each.method == "fetchTurns" and each.params.get("channel"))
            for each in self._asked.values()
        )
        until = self._welcome.get(channel)
        if not (until == inf or asking or (own and "rejectionReason" in envelope)):
            stray = until is None or self._ledger.came_after(int(until), seq)
            known = channel not in self._ledger.gone  # An echo there breaks only a SHOULD.
            message = f"an action on {channel} reached one who is not subscribed"
            require(not (stray and known), message, rules.ONLY)

    def _take(self, envelope: Json, rule: str) -> None:
        self._ledger.record(envelope, self.client_id, rule)
        if envelope["action"]["type"] == "session/chatAdded" and "origin" not in envelope:
            self._ledger.adopt(envelope["channel"], [member(envelope["action"], "summary")])
        self._got.envelopes[envelope["serverSeq"]] = envelope
        self._got.seq = max(self._got.seq, envelope["serverSeq"])

    def _refused(self, asked: OpenRequest) -> None:
        require(asked.method != "ping", "a ping got an error", "ahp-host.ping")
        if asked.method == "subscribe" and self.client_id is not None:
            there = (asked.living & self._ledger.living) - asked.withdrawn
            require(not there, "subscribe was refused for a channel that exists", rules.SNAPSHOT)

    def _answered(self, asked: OpenRequest, result: Any) -> None:
        ledger, channel = self._ledger, str(asked.params.get("channel"))
        if asked.method == "subscribe":
            require(not asked.gone, f"{channel} does not exist, yet has a state", rules.UNKNOWN)
        if asked.method in RESULTS:
            expect_shape(RESULTS[asked.method], result)
        if asked.method in JOINS:
            self._joined(asked, result)
        elif asked.method == "listSessions":  # A host may answer a ping ahead of slower work.
            for uri in asked.leaving & self._leaving & self._welcome.keys():
                self._welcome[uri] = min(self._welcome[uri], ledger.tick())
        elif asked.method == "createSession":
            ledger.living.add(channel)
            ledger.chats.setdefault(channel, set())
        elif asked.method == "disposeSession":
            ledger.gone |= {channel, *ledger.chats.get(channel, ())}

    def _joined(self, asked: OpenRequest, result: Json) -> None:
        method, rule = asked.method, JOINS[asked.method][1]
        if method != "subscribe":
            self.judged = self.client_id is None
            self.client_id = str(asked.params.get("clientId"))
            self.end()
        current = method != "initialize" or result["serverSeq"] >= asked.seq
        require(current, f"the serverSeq of initialize is below {asked.seq}", rule)
        self._welcome |= dict.fromkeys(asked.channels, inf)
        if method == "reconnect" and result["type"] == "replay":
            require(set(result["missing"]) <= asked.channels, "missing has other channels", rule)
            given = asked.channels - set(result["missing"])
            self._replayed(asked, given, result["actions"])
        else:
            snapshots = [result["snapshot"]] if method == "subscribe" else result["snapshots"]
            given = {each["resource"] for each in snapshots}
            require(given <= asked.channels, f"{method} gave another channel's snapshot", rule)
            for each in snapshots:
                self._snapshot(asked, each, rules.REPLAY if method == "reconnect" else rule)
        lacking = (asked.living & self._ledger.living) - given
        require(not lacking, f"{method} left out a channel that exists", rule)
        require(not given & asked.gone, f"{method} kept a channel that does not exist", rule)

    def _replayed(self, asked: OpenRequest, channels: set[str], actions: list[Json]) -> None:
        seen, ledger = asked.params["lastSeenServerSeq"], self._ledger
        order = [seen, *(each["serverSeq"] for each in actions)]
        require(order == sorted(set(order)), "the replay repeats or reorders", rules.REPLAY)
        for each in actions:
            require(each["channel"] in asked.channels, "it replays other channels", rules.REPLAY)
            self._take(each, rules.REPLAY)
        for uri in channels:
            after = asked.seq if ledger.lives[uri] else seen  # A reused URI has its own rule.
            missed = {seq for seq in ledger.public[uri] if after < seq <= asked.seq} - set(order)
            require(not missed, f"the replay lacks {len(missed)} of the actions", rules.REPLAY)
            self._follow(asked, uri, after, ledger.state_at(uri, after), rules.REPLAY)

    def _snapshot(self, asked: OpenRequest, snapshot: Json, rule: str) -> None:
        ledger, uri, state = self._ledger, snapshot["resource"], snapshot["state"]
        is_chat = uri.startswith("ahp-chat:") or any(uri in each for each in ledger.chats.values())
        expect_shape(f"{'root' if uri == ROOT else 'chat' if is_chat else 'session'}-state", state)
        seq = snapshot["fromSeq"]
        require(seq >= asked.seq, f"fromSeq is {seq}, though serverSeq was {asked.seq}", rule)
        ledger.seq = max(ledger.seq, seq)
        if uri in ledger.chats and not ledger.chats[uri]:  # Later, a client may have made one up.
            ledger.adopt(uri, state["chats"])
        ledger.began_ready.setdefault(uri, state.get("lifecycle") == "ready")
        ledger.snapshots.append(self._follow(asked, uri, seq, state, rule))

    def _follow(
        self, asked: OpenRequest, uri: str, after: float, state: Json | None, rule: str
    ) -> Subscription:
        ledger = self._ledger
        if uri in self._following:
            self._following[uri].end()
        new = Subscription(self._got, uri, ledger.lives[uri], ledger.tick(), rule, after, state)
        if uri in asked.withdrawn or uri in asked.living - ledger.living:
            new.end()
        self._following[uri] = new
        ledger.subscriptions.append(new)
        return new
