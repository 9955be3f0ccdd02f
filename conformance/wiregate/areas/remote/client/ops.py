"""The runner's handles on a client's unfinished ops."""

from dataclasses import dataclass
from typing import Any

from wiregate.areas.remote.client.scripted import Sent
from wiregate.engine.link import Reply
from wiregate.live.instance import Call


@dataclass(frozen=True)
class Op:
    name: str  # By which it can be cancelled.
    call: Call
    since_ms: int
    method: str
    url: str = ""  # Where it is to connect, if the runner knows.
    generation: int | None = None  # The last that was published before it.
    earlier_tokens: int = 0  # How many had been replaced by then.

    @property
    def reply(self) -> Reply | None:
        return self.call.reply

    @property
    def outcome(self) -> str | None:
        """`result`, `error`, `ok` or the reason of a refusal; None until it has ended."""
        if self.reply is None:
            return None
        if self.reply.ok is None:
            return self.reply.reason or "refused"
        return next((kind for kind in ("result", "error") if kind in self.reply.ok), "ok")


@dataclass(frozen=True, kw_only=True)
class RpcCall(Op):
    """A `request` op. Its name is the marker in its params, if it has any."""

    params: Any
    sent: list[Sent]  # All that the server gets, of which `earlier` came before it.
    earlier: int

    @property
    def sends(self) -> list[Sent]:
        return [sent for sent in self.sent[self.earlier :] if self._caused(sent)]

    def _caused(self, sent: Sent) -> bool:
        if self.params:
            return sent.marker == self.name
        return sent.while_ready and sent.method == self.method and sent.marker is None
