"""Ways to change a saved profile."""

from collections.abc import Awaitable, Callable
from typing import Any

from wiregate.areas.remote.client.profile_scene import PROFILE, ProfileScene

Change = Callable[[ProfileScene], Awaitable[object]]

EDITS: dict[str, Change] = {
    "url": lambda scene: scene.change(url=scene.server.url(path="/other")),
    "token-path": lambda scene: scene.change(token_file=str(scene.folder / "other-token")),
    "local-root": lambda scene: scene.change(local_root=str(scene.folder)),
    "server-root": lambda scene: scene.change(server_root="/srv/Repo"),
}
REMOVALS: dict[str, Change] = {
    "renamed": lambda scene: scene.change("renamed"),
    "disabled": lambda scene: scene.change(enabled=False),
    "deleted": ProfileScene.delete,
}
# Each, with the reason for which a reconnect is then rejected.
STALING = {name: (change, "ProfileChanged") for name, change in EDITS.items()}
STALING |= {name: (change, "ProfileUnavailable") for name, change in REMOVALS.items()}
STALING["unsaved"] = (ProfileScene.edit, "ProfileChanged")
INVALID: dict[str, dict[str, Any]] = {
    "empty-name": {"name": ""},
    "blank-name": {"name": "  "},
    "taken-name": {"name": PROFILE},
    "bad-endpoint": {"url": "ws://127.0.0.1:1/?a=b"},
    "ws-to-a-name": {"url": "ws://app.wiregate.test:1"},
    "user-in-the-url": {"url": "wss://user@127.0.0.1:1"},
    "no-local-root": {"local_root": ""},
    "no-server-root": {"server_root": ""},
    "no-token-path": {"token_file": ""},
    "relative-token-path": {"token_file": "token"},
}
