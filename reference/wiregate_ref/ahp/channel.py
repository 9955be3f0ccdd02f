"""The mirror of one subscribed channel. No I/O."""

from collections.abc import Callable

from wiregate_ref.ahp.limits import Limits
from wiregate_ref.ahp.projection import project_action
from wiregate_ref.ahp.protocol import Json, json_size
from wiregate_ref.ahp.reducer import reduce
from wiregate_ref.refusal import Refusal

Listener = Callable[[Json], None]


class Channel:
    """Past a limit it raises a Refusal. It never trims, as a trimmed history would look whole."""

    def __init__(self, uri: str, limits: Limits) -> None:
        self.uri, self._limits = uri, limits
        self.state: Json = {}
        self.size = 0  # No less than the state's bytes; exact after `measure`.
        self.listeners: list[Listener] = []
        self.early: list[tuple[Json, int]] = []  # Envelopes ahead of the snapshot, with sizes.
        self._seq: int | None = None

    def hydrate(self, snapshot: Json) -> None:
        if snapshot["resource"] != self.uri:
            raise Refusal("malformed", "the snapshot is of another channel")
        self.state, self._seq = {**snapshot["state"]}, int(snapshot["fromSeq"])
        self.measure()
        self._check_limits()
        early, self.early = self.early, []
        for envelope, _ in early:
            self.receive(envelope)

    def receive(self, envelope: Json) -> None:
        size = json_size(envelope)
        if self._seq is None:
            self.early.append((envelope, size))
            return
        # One counter serves the whole host, so a gap is not a loss.
        if envelope["serverSeq"] <= self._seq:
            return
        self._seq = envelope["serverSeq"]
        if envelope.get("rejectionReason") is not None:
            return
        reduce(self.state, envelope["action"])
        self.size += size  # Measuring at every delta would take quadratic time.
        self._check_limits()
        if shown := project_action(envelope["action"], self.state):
            for listener in list(self.listeners):
                listener(shown)

    def measure(self) -> None:
        self.size = json_size(self.state)

    def _check_limits(self) -> None:
        if self.size > self._limits.state_bytes:
            self.measure()
        if self.size > self._limits.state_bytes:
            raise Refusal("limit", "the state is too large")
        if len(self.state.get("turns", ())) > self._limits.turns:
            raise Refusal("limit", "the state has too many turns")
