"""What all of a case's connections have learned of one host, and so what each of them is owed."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import count
from math import inf
from typing import Any

from wiregate.areas.ahp.host.rules import ANNOUNCES, ECHO, ORDER
from wiregate.areas.ahp.monitors import member
from wiregate.engine.errors import Violation
from wiregate.live.monitors import require
from wiregate_ref.ahp.protocol import ROOT, Json
from wiregate_ref.ahp.reducer import reduce

ADDED, REMOVED = "root/sessionAdded", "root/sessionRemoved"
MERGEABLE = ("chat/delta", "chat/reasoning")  # A host may join these, for each subscriber apart.


@dataclass
class Dispatch:
    sender: object
    tick: int
    seq: float | None = None  # Of its echo.


@dataclass
class Received:
    """By one connection."""

    envelopes: dict[float, Json] = field(default_factory=dict)
    seq: float = -inf  # The highest of those.
    notices: dict[tuple[str, str], int] = field(default_factory=dict)  # The tick of the latest.


@dataclass(eq=False)
class Subscription:
    """It is owed the channel's envelopes that are above `after`, up to `until`."""

    got: Received
    channel: str
    life: int
    tick: int
    rule: str  # What a missing envelope breaks.
    after: float
    state: Json | None  # As of `after`. A replay may start where no snapshot was taken.
    until: float = inf

    def end(self) -> None:
        self.until = min(self.until, self.got.seq)


def _turn(turn: Json) -> tuple[Any, ...]:
    text = [part.get("content") for part in turn["responseParts"] if part["kind"] == "markdown"]
    return (
        turn["id"],
        turn["message"]["text"],
        turn["message"].get("attachments"),
        turn["state"],
        text,
    )


def _gist(state: Json, turns: int) -> object:
    """What only actions change. A snapshot may hold only the newest `turns`."""
    if "turns" not in state:
        return state.get("title")
    active = member(state, "activeTurn")
    finished = [_turn(each) for each in state["turns"][::-1][:turns]]
    return finished[::-1], active.get("id"), member(active, "message").get("text")


class Ledger:
    """Ticks order what the runner did and saw: the host got a request after all earlier ticks."""

    def __init__(self) -> None:
        self.tick = count().__next__
        self.seq = -inf  # The highest that the host has shown.
        self.envelopes: dict[float, Json] = {}
        self.public: dict[str, set[float]] = defaultdict(set)  # What all subscribers get.
        self.dispatches: dict[tuple[str, str], list[Dispatch]] = defaultdict(list)  # By origin.
        self.subscriptions: list[Subscription] = []
        self.living, self.gone = {ROOT}, set[str]()  # Of other channels, nothing is known.
        self.began_ready: dict[str, bool] = {}  # By its first snapshot. Others are drafts.
        self.chats: dict[str, set[str]] = defaultdict(set)  # By session.
        self.lives: Counter[str] = Counter()  # How often each channel was disposed of.
        self.causes: dict[tuple[str, str], int] = {}  # The tick of what each notice is for.
        self.notices: dict[tuple[str, str], int] = {}
        self.snapshots: list[Subscription] = []  # Those whose state is still to be judged.
        self._last_echo: dict[object, tuple[int, float]] = {}

    def record(self, envelope: Json, receiver: object, rule: str) -> None:
        """`rule` is what it breaks by differing from another copy."""
        seq, origin = envelope["serverSeq"], envelope.get("origin")
        self.seq, new = max(self.seq, seq), seq not in self.envelopes
        first = self.envelopes.setdefault(seq, envelope)
        if envelope["action"]["type"] in MERGEABLE and not origin:
            return
        names = ("channel", "action", "origin", "rejectionReason")
        if any(first.get(name) != envelope.get(name) for name in names):
            message = f"two different envelopes have the serverSeq {seq}"
            rule = rule if first.get("origin") == origin else ORDER
            raise Violation(message, rule, expected=repr(first), actual=repr(envelope))
        accepted = "rejectionReason" not in envelope
        if accepted or member(envelope, "origin").get("clientId") != receiver:
            self.public[envelope["channel"]].add(seq)
        if new and origin:
            self._echoed(origin, seq, accepted)

    def _echoed(self, origin: Json, seq: float, accepted: bool) -> None:
        sent = self.dispatches.get((origin["clientId"], str(origin["clientSeq"])))
        if not sent:
            return
        waiting = [each for each in sent if each.seq is None]
        require(waiting, "one action was echoed under two serverSeqs", ECHO)
        (dispatch := waiting[-1]).seq = seq
        if accepted:
            tick, last = self._last_echo.get(dispatch.sender, (-1, -inf))
            in_order = (tick < dispatch.tick) == (last < seq)
            require(in_order, "one client's actions changed places", ORDER)
            self._last_echo[dispatch.sender] = dispatch.tick, seq

    def came_after(self, tick: int, seq: float) -> bool:
        """Whether the host surely made this envelope after that tick."""
        sent = (each for same in self.dispatches.values() for each in same if each.tick > tick)
        return any(each.seq is not None and each.seq <= seq for each in sent)

    def state_at(self, channel: str, seq: float) -> Json | None:
        key = channel, self.lives[channel], seq
        same = (each for each in self.subscriptions if (each.channel, each.life, each.after) == key)
        return next((each.state for each in same), None)

    def announced(self, method: str, session: str) -> bool:
        return self.notices.get((method, session), -1) > self.causes.get((method, session), inf)

    def creating(self, session: str) -> None:
        if session not in self.living:
            self.gone -= {session, *self.chats.pop(session, ())}
            self.began_ready.pop(session, None)
            self.causes[ADDED, session] = self.tick()
            self.causes.pop((REMOVED, session), None)

    def adopt(self, session: str, summaries: list[Json]) -> None:
        if session in self.living:
            self.chats[session] |= {str(each.get("resource")) for each in summaries}
            self.living |= self.chats[session]

    def disposing(self, session: str) -> None:
        channels = {session, *self.chats[session]}
        self.living -= channels
        self.lives.update(channels)
        self.causes.setdefault((REMOVED, session), self.tick())
        for each in self.subscriptions:
            if each.channel in channels:
                each.end()

    def debts(self) -> Iterator[tuple[str, str]]:
        """What has still to arrive, each with its rule."""
        for each in self.subscriptions:
            for seq in self.public[each.channel] - each.got.envelopes.keys():
                if each.after < seq <= each.until:
                    yield f"action {seq} at each subscriber of {each.channel}", each.rule
            if each.channel == ROOT and each.until == inf:
                for (method, session), tick in self.causes.items():
                    listed = method == REMOVED and self.announced(ADDED, session)
                    due = tick > each.tick and (listed or self.announced(method, session))
                    if due and each.got.notices.get((method, session), -1) < tick:
                        yield f"{method} at each subscriber of the root", ANNOUNCES

    def judge_snapshots(self) -> None:
        """Each against an earlier one, with the actions that its subscriber got in between."""
        for snapshot in [*self.snapshots]:
            for each in self.subscriptions:
                same = (each.channel, each.life) == (snapshot.channel, snapshot.life)
                covers = each.after <= snapshot.after <= min(each.until, each.got.seq)
                if same and covers and each.state and each is not snapshot:
                    self.snapshots.remove(snapshot)
                    _compare(each, snapshot)
                    break


def _compare(witness: Subscription, snapshot: Subscription) -> None:
    state, shown = deepcopy(witness.state or {}), snapshot.state or {}
    prefix = "chat/" if "turns" in state else "session/"
    try:
        for seq, each in witness.got.envelopes.items():
            counts = each["channel"] == witness.channel and "rejectionReason" not in each
            between = witness.after < seq <= snapshot.after
            if counts and between and each["action"]["type"].startswith(prefix):
                reduce(state, deepcopy(each["action"]))
        windows = [len(each["turns"]) for each in (state, shown) if "turnsNextCursor" in each]
        turns = min(windows, default=2**31)
        expected, actual = _gist(state, turns), _gist(shown, turns)
    except (KeyError, TypeError):  # It accepted an action that has no defined effect.
        return
    if expected != actual:
        message = f"a snapshot does not hold just the actions up to its fromSeq, {snapshot.after}"
        raise Violation(message, expected=repr(expected), actual=repr(actual))
