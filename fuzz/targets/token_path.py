"""The verdict is the suite's oracle's, and `pathlib` finds an accepted path absolute and local."""

import ntpath
from pathlib import PurePosixPath, PureWindowsPath

from fuzz.oracles import outcome
from wiregate.areas.token_file.oracle import judge_path
from wiregate.areas.token_file.paths import DEVICES, EDITS, PREFIXES
from wiregate_ref.refusal import Refusal
from wiregate_ref.token_file import check_token_path

MAX_BYTES = 300
WORDS = (*EDITS, *PREFIXES, *DEVICES, "COM¹", "CONIN$", "\\..", ".txt")


def _accepts(path: str, platform: str) -> bool:
    got, probe = outcome(check_token_path, path, platform), judge_path(path, platform)
    accepted = not isinstance(got, Refusal)
    assert probe is None or accepted == (probe.ok is not None), (probe, got)
    return accepted


def check(data: bytes) -> None:
    path = data.decode(errors="surrogateescape")
    if _accepts(path, "posix"):
        assert PurePosixPath(path).is_absolute()
    if _accepts(path, "windows"):
        resolved = PureWindowsPath(ntpath.normpath(path))
        assert resolved.is_absolute() and resolved.drive == path[:2]
        is_reserved = getattr(ntpath, "isreserved", PureWindowsPath.is_reserved)  # Moved in 3.13.
        assert not is_reserved(resolved)
        assert _accepts(str(resolved), "windows")
