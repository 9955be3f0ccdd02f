"""Ways to change a saved profile."""

from collections.abc import Awaitable, Callable
from typing import Any

from wiregate.areas.remote.client.profile_scene import PROFILE, Desk

Change = Callable[[Desk], Awaitable[object]]

EDITS: dict[str, Change] = {
    "url": lambda desk: desk.change(url=desk.server.url(path="/other")),
    "token-path": lambda desk: desk.change(token_file=str(desk.folder / "other-token")),
    "local-root": lambda desk: desk.change(local_root=str(desk.folder)),
    "server-root": lambda desk: desk.change(server_root="/srv/Repo"),
}
REMOVALS: dict[str, Change] = {
    "renamed": lambda desk: desk.change("renamed"),
    "disabled": lambda desk: desk.change(enabled=False),
    "deleted": Desk.delete,
}
INVALID: dict[str, dict[str, Any]] = {
    "empty-name": {"name": ""},
    "blank-name": {"name": "  "},
    "taken-name": {"name": PROFILE},
    "bad-endpoint": {"url": "ws://127.0.0.1:1/?a=b"},
    "no-local-root": {"local_root": ""},
    "no-server-root": {"server_root": ""},
    "no-token-path": {"token_file": ""},
    "relative-token-path": {"token_file": "token"},
}
