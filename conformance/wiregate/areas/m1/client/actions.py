"""Signed actions, and the keys of the scripted server."""

import json
from dataclasses import dataclass
from itertools import count
from typing import Any

from wiregate.live import values
from wiregate.live.scene import Scene
from wiregate.live.values import ABSENT
from wiregate_ref import digest
from wiregate_ref.m1.binding import Binding
from wiregate_ref.m1.protocol import write_time
from wiregate_ref.m1.server.keyring import new_key

SESSION_ID = "session-1"
LIFETIME_MS = 1_200_000


@dataclass(frozen=True)
class Action:
    """`fields` is what travels. The ids and the expiry stay those that it was made with."""

    id: str
    execution_id: str
    expires_at: int
    fields: dict[str, Any]

    def __str__(self) -> str:
        return f"action {self.id!r}"

    def altered(self, **changes: Any) -> "Action":
        """With the old digest."""
        fields = {n: value for n, value in (self.fields | changes).items() if value is not ABSENT}
        return Action(self.id, self.execution_id, self.expires_at, fields)


class Signer:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self.binding = scene.binding("digest", digest.Binding)
        self._tool = scene.binding("m1", Binding).sample_tool
        self._numbers, self._kids = count(1), count(1)
        self.keys: dict[str, bytes] = {}  # Every key that was ever made.
        self.listed: list[str] = []
        self.active_kid, self.session_id = "", SESSION_ID
        self.ttl_seconds = 86_400
        self.rotate()

    def unlisted_key(self, kid: str | None = None) -> str:
        kid = kid or f"key-{next(self._kids)}"
        self.keys[kid] = new_key() + b"+/" + new_key()[:8] + b"=="  # No pattern matches itself.
        self._scene.secret(self.text(kid))
        return kid

    def rotate(self) -> str:
        """Returns the kid that was active, which stays listed."""
        old, self.active_kid = self.active_kid, self.unlisted_key()
        self.listed.append(self.active_kid)
        if old:
            self._scene.journal.note(f"the server rotates to {self.active_kid}")
        return old

    def replace_key(self) -> None:
        """The active kid stands for another key from now on."""
        self.keys[self.active_kid] = self.keys[self.unlisted_key()]

    def withdraw(self, kid: str) -> None:
        self.listed.remove(kid)
        self._scene.journal.note(f"the server withdraws {kid}")

    def retire(self) -> str:
        """Rotate, and withdraw the kid that was active. Returns that kid."""
        self.withdraw(old := self.rotate())
        return old

    def text(self, kid: str) -> str:
        return digest.write_key(self.keys[kid], self.binding)

    def bootstrap(self) -> dict[str, Any]:
        keys = {kid: self.text(kid) for kid in self.listed}
        return {"active_kid": self.active_kid, "keys": keys, "ttl_seconds": self.ttl_seconds}

    def action(
        self,
        life_ms: int = LIFETIME_MS,
        key: str | None = None,
        plain: bool = False,
        **changes: Any,
    ) -> Action:
        """A valid action, signed after `changes` with this kid's key. Its ids are hard ones."""
        number, expires_at = next(self._numbers), self._scene.clock.now_ms() + life_ms
        fields: dict[str, Any] = {
            "action_id": f"act-{number}" if plain else self._scene.pick(values.IDS),
            "execution_id": f"exe-{number}" if plain else self._scene.pick(values.IDS),
            "session_id": self.session_id,
            "tool_name": self._tool,
            "args": {"command": f"echo {number}"},
            "expires_at": write_time(expires_at),
            "digest_kid": key or self.active_kid,
        } | changes
        if fields["args"]:  # An adapter may be able to tell actions apart only by their commands.
            fields["args"] = {"command": f"echo {number}"} | fields["args"]
        unsigned = Action(fields["action_id"], fields["execution_id"], expires_at, fields)
        return self.signed(unsigned, key)

    def signed(
        self, action: Action, key: str | None = None, binding: digest.Binding | None = None
    ) -> Action:
        secret = self.keys[key or self.active_kid]
        mac = digest.sign(json.dumps(action.fields).encode(), secret, binding or self.binding)
        return action.altered(signed_digest=mac)
