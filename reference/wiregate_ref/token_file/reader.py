"""Reading a token file. Nothing is cached: each call sees the file as it is now."""

import os
import stat

from wiregate_ref.refusal import Refusal
from wiregate_ref.token_file.contents import MAX_FILE_BYTES, parse_token
from wiregate_ref.token_file.paths import Platform, check_token_path

THIS_PLATFORM: Platform = "windows" if os.name == "nt" else "posix"

# In case a FIFO or a terminal takes the file's place between the check and the open.
_NO_WAITING = getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_NOCTTY", 0)


def read_token(path: str | os.PathLike[str]) -> str:
    """Raises Refusal, with the reason `missing`, `unreadable` or `invalid`."""
    check_token_path(os.fspath(path), THIS_PLATFORM)
    try:
        # On Windows this also turns a mapped drive into the share behind it.
        target = os.path.realpath(path)
        check_token_path(target, THIS_PLATFORM)
        data = _read_bounded(target)
    except (FileNotFoundError, NotADirectoryError):
        raise Refusal("missing", "there is no such file, or it is a link to nothing") from None
    except OSError as error:
        raise Refusal("unreadable", f"it cannot be read: {error.strerror}") from None
    except UnicodeEncodeError:
        raise Refusal("unreadable", "the path is not valid Unicode") from None
    return parse_token(data)


def _read_bounded(target: str) -> bytes:
    _require_regular(os.lstat(target))  # Merely opening a device can have an effect.
    with open(target, "rb", opener=lambda name, flags: os.open(name, flags | _NO_WAITING)) as file:
        _require_regular(os.fstat(file.fileno()))
        return file.read(MAX_FILE_BYTES + 1)


def _require_regular(status: os.stat_result) -> None:
    if stat.S_ISDIR(status.st_mode):
        raise Refusal("unreadable", "it is a directory")
    if not stat.S_ISREG(status.st_mode):
        raise Refusal("unreadable", "it is a pipe, a device or a loop of links, not a regular file")
