"""The rules that the wire alone decides. They judge every live case, and captures."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from wiregate.areas.ahp.shapes import shape_problem
from wiregate.engine.bindings import Bindings
from wiregate.engine.errors import Violation
from wiregate.live.monitors import Monitor, Recent, require
from wiregate.live.trace import Entry
from wiregate_ref.ahp.protocol import ROOT, VERSION, Json

HANDSHAKE = ("initialize", "reconnect", "ping")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.I)
_HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")
_MAX_PEER_CHARACTERS = 1024 * 1024  # Larger messages of the other side decide no rule.


def member(value: object, name: str) -> Json:
    found = value.get(name) if isinstance(value, dict) else None
    return found if isinstance(found, dict) else {}


def subscribed_by(message: Json) -> list[str]:
    """The channels, besides the root, that a client's call asks for."""
    params = member(message, "params")
    more = params.get("initialSubscriptions") or params.get("subscriptions")
    channels = [params.get("channel")] if message.get("method") == "subscribe" else more
    return [str(uri) for uri in channels if uri != ROOT] if isinstance(channels, list) else []


def _agrees(request: Json, result: Json) -> bool:
    offered = member(request, "params").get("protocolVersions")
    picked = isinstance(offered, list) and result.get("protocolVersion") in offered
    return picked or request.get("method") == "reconnect"


@dataclass
class Connection:
    host: str
    client_id: Any = None
    greeted: bool = False
    asked: dict[str, Json] = field(default_factory=Recent)  # The client's open requests, by id.
    asked_back: dict[str, Json] = field(default_factory=Recent)  # The host's.
    cursors: dict[str, None] = field(default_factory=Recent)
    seq: float = float("-inf")  # Of the last envelope.
    from_seq: dict[str, Any] = field(default_factory=Recent)
    negotiated: bool = False
    agreed: bool = False  # On a version that the client offered.

    def claims(self, request: Json, granted: bool) -> None:
        """A first handshake names the client at once, and a second only if it succeeds."""
        if request.get("method") in ("initialize", "reconnect") and granted >= self.negotiated:
            self.client_id, self.negotiated = member(request, "params").get("clientId"), granted


class WireMonitor(Monitor):
    """It pairs responses with their requests. In a capture, AHP begins where the root is named."""

    of_client: bool  # Whom it judges.

    def __init__(self, capture: bool = False) -> None:
        self._capture = capture
        self._connections: dict[Entry, Connection] = Recent()

    def said(self, on: Connection, message: Any, request: Json | None) -> None:
        """The judged side sent it. `request` is what it answers, if anything."""

    def heard(self, on: Connection, message: Json) -> None:
        """The other side sent it."""

    def see(self, entry: Entry) -> None:
        if entry.kind != "message" or entry.name == "close" or entry.on is None:
            return
        if (on := self._connections.get(entry.on)) is None:
            if self._capture and "ahp-root:" not in entry.text:
                return
            on = self._connections[entry.on] = Connection(entry.on.receiver)
        from_client, self.applied = entry.sender == entry.on.sender, True
        judged = from_client == self.of_client
        message = entry.json if judged or len(entry.body) < _MAX_PEER_CHARACTERS else None
        request = None
        if isinstance(message, dict):
            own, other = (on.asked, on.asked_back) if from_client else (on.asked_back, on.asked)
            if "method" not in message:
                request = other.pop(repr(message.get("id")), None)
            elif "id" in message:
                own[repr(message["id"])] = message
            if from_client:
                on.claims(message, granted=False)
            elif request and "result" in message:
                on.claims(request, granted=True)
                on.agreed |= _agrees(request, member(message, "result"))
        elif not from_client and len(entry.body) >= _MAX_PEER_CHARACTERS:
            on.agreed = True  # It was not read, and may have been the answer to the handshake.
        if judged:
            self.said(on, message, request)
        elif isinstance(message, dict):
            self.heard(on, message)


class ClientWire(WireMonitor):
    of_client = True
    rules = (
        *("ahp.message-shape", "ahp.answers-requests", "ahp.initialize-first", "ahp.paging"),
        "ahp.offered-version",
    )

    def heard(self, on: Connection, message: Json) -> None:
        if isinstance(cursor := member(message, "result").get("nextCursor"), str):
            on.cursors[cursor] = None

    def said(self, on: Connection, message: Any, request: Json | None) -> None:
        method = message.get("method") if isinstance(message, dict) else None
        problem = shape_problem("client-call" if method else "response", message)
        require(not problem, f"{method or 'a message'} is malformed: {problem}", self.rules[0])
        require(method or request, "a response answers no request, or one twice", self.rules[1])
        if method and method != "ping" and not on.greeted:
            on.greeted = True
            require(method in HANDSHAKE, f"{method} came before initialize", self.rules[2])
        cursor = message["params"].get("cursor") if method == "listSessions" else None
        if cursor is not None and cursor not in on.cursors and not self._capture:
            elsewhere = any(cursor in each.cursors for each in self._connections.values())
            rule = "ahp.cursor-per-connection" if elsewhere else "ahp.paging"
            raise Violation("it sent a cursor that this connection was never given", rule)
        used = method and method not in HANDSHAKE
        require(on.agreed or not used, f"{method} came before the host agreed", self.rules[4])


class MochaWire(WireMonitor):
    of_client = True
    rules = tuple(
        f"ahp-mocha.{name}"
        for name in ("exact-offer", "observer", "declines-requests", "never-replayed", "fresh-turn")
    )

    def __init__(self, capture: bool = False) -> None:
        super().__init__(capture)
        self._turns: dict[str, Any] = Recent()
        self._last_seq: dict[tuple[str, str], Any] = Recent()

    def said(self, on: Connection, message: Any, request: Json | None) -> None:
        offers, observes, declines, once, fresh = self.rules
        if not isinstance(message, dict):
            return
        params, asked = member(message, "params"), str(request and request["method"])
        if "resource" in asked.lower():
            require("result" not in message, f"the host's {asked} was served", declines)
        if message.get("method") == "initialize":
            offer = params.get("protocolVersions")
            require(offer == [VERSION], f"it offered {offer}", offers)
            require(not params.get("capabilities"), "it advertised capabilities", observes)
        action = member(params, "action")
        kind = str(action.get("type"))
        claims = re.search("(?i)activeClient|customization|toolsChanged|^root/", kind)
        require(not claims, f"it claimed more, in {kind}", observes)
        if kind == "chat/turnStarted":
            turn_id, prompt = str(action.get("turnId")), hash(repr(action.get("message")))
            require(self._turns.get(turn_id) != prompt, "a turn was sent twice", once)
            new = turn_id not in self._turns and _UUID.fullmatch(turn_id)
            self._turns[turn_id] = prompt
            require(new, "a turn's id is not a new UUID", fresh)
        if action and isinstance(seq := params.get("clientSeq"), int | float):
            sender = on.host, str(on.client_id)
            last = self._last_seq.get(sender, seq - 1)
            self._last_seq[sender] = seq
            require(seq > last, f"clientSeq went from {last} to {seq}", fresh)


class HostWire(WireMonitor):
    of_client = False
    rules = tuple(
        f"ahp-host.{name}"
        for name in ("message-shape", "one-response", "picks-offered", "order", "echo")
    )

    def __init__(self, capture: bool = False) -> None:
        super().__init__(capture)
        self._dispatched: dict[tuple[str, str], tuple[Any, Any]] = Recent()

    def heard(self, on: Connection, message: Json) -> None:
        if message.get("method") == "dispatchAction":
            params = member(message, "params")
            origin = str(on.client_id), str(params.get("clientSeq"))
            self._dispatched[origin] = (params.get("channel"), params.get("action"))
            if _HALF_A_CHARACTER.search(str(member(params, "action").get("title"))):
                del self._dispatched[origin]  # A host may replace it.

    def said(self, on: Connection, message: Any, request: Json | None) -> None:
        shape, answers, picks, _, _ = self.rules
        is_call = isinstance(message, dict) and "method" in message
        problem = shape_problem("host-call" if is_call else "response", message)
        require(not problem, f"a message is malformed: {problem}", shape)
        if message.get("method") == "action":
            self._envelope(on, message["params"])
        elif not is_call and message["id"] is not None:
            require(request, "a response answers no request, or one twice", answers)
        result, asked = member(message, "result"), request and request["method"]
        if asked == "initialize" and "protocolVersion" in result:
            chosen, offer = result["protocolVersion"], member(request, "params")
            offered = offer.get("protocolVersions")
            if isinstance(offered, list):
                require(chosen in offered, f"it chose {chosen}, which was not offered", picks)
        if asked == "subscribe" and (snapshot := member(result, "snapshot")):
            on.from_seq[str(snapshot.get("resource"))] = snapshot.get("fromSeq")

    def _envelope(self, on: Connection, envelope: Json) -> None:
        *_, order, echo = self.rules
        last, on.seq = on.seq, envelope["serverSeq"]
        require(on.seq > last, f"serverSeq went from {last} to {on.seq}", order)
        covered = on.from_seq.get(envelope["channel"])
        late = isinstance(covered, int | float) and on.seq <= covered
        require(not late, f"action {on.seq} came after a snapshot with fromSeq {covered}", order)
        origin = member(envelope, "origin")
        sent = self._dispatched.get((str(origin.get("clientId")), str(origin.get("clientSeq"))))
        if sent:
            echoed = envelope["action"] | {"_meta": None}  # Keeping that is only a SHOULD.
            kept = (
                isinstance(sent[1], dict) and (sent[1] | {"_meta": None}).items() <= echoed.items()
            )
            same = kept and sent[0] == envelope["channel"]
            require(same, "an envelope has the origin of another action", echo)


def for_clients(_bindings: Bindings, _keys: Mapping[str, str]) -> Sequence[Monitor]:
    return ClientWire(capture=True), MochaWire(capture=True)


def for_hosts(_bindings: Bindings, _keys: Mapping[str, str]) -> Sequence[Monitor]:
    return (HostWire(capture=True),)
