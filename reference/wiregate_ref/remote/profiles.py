"""Saved connection profiles, and what makes one stale. Nothing here opens a file."""

import hashlib
import json
import os.path
from dataclasses import astuple, dataclass
from pathlib import PurePath, PurePosixPath

from wiregate_ref.endpoint import check_endpoint
from wiregate_ref.refusal import Refusal
from wiregate_ref.token_file import THIS_PLATFORM, check_token_path


@dataclass(frozen=True)
class Profile:
    name: str
    url: str
    token_file: str
    local_root: str
    server_root: str
    enabled: bool = True

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(json.dumps(astuple(self)).encode()).hexdigest()

    @property
    def has_roots(self) -> bool:
        return bool(self.local_root.strip() and self.server_root.strip())

    def validate(self) -> None:
        if not self.name.strip():
            raise Refusal("name", "a profile needs a name")
        if not self.has_roots:
            raise Refusal("roots", "a profile needs a local root and a server root")
        check_endpoint(self.url)
        if self.enabled:
            check_token_path(self.token_file, THIS_PLATFORM)

    def server_path(self, local_path: str) -> str:
        """Where the server sees a file under the local root."""
        path, root = (PurePath(os.path.normpath(text)) for text in (local_path, self.local_root))
        if not path.is_relative_to(root):
            raise Refusal("outside-root", "the file is not under the local root")
        return str(PurePosixPath(self.server_root, *path.relative_to(root).parts))


class Profiles:
    def __init__(self) -> None:
        self.saved: dict[str, Profile] = {}
        self.unsaved: set[str] = set()  # The names of those with edits pending.

    def save(self, profile: Profile, replaces: str | None = None) -> None:
        """With `replaces`, this is an edit or a rename of that profile."""
        profile.validate()
        if profile.name != replaces and profile.name in self.saved:
            raise Refusal("name", "another profile has this name")
        self.delete(replaces or profile.name)
        self.saved[profile.name] = profile

    def delete(self, name: str) -> None:
        self.saved.pop(name, None)
        self.unsaved.discard(name)

    def enabled(self, name: str) -> Profile | None:
        profile = self.saved.get(name)
        return profile if profile and profile.enabled else None
