"""Whether a path is absolute and local, from its spelling alone."""

import re
from typing import Literal

from wiregate_ref.refusal import Refusal

Platform = Literal["windows", "posix"]

_DRIVE = re.compile(r"[A-Za-z]:\\")
_RESERVED = re.compile(r'[<>"|?*\x00-\x1f]')
# Windows opens the device in any folder, and whatever the extension.
_DEVICE = re.compile(r"(CON|PRN|AUX|NUL|CONIN\$|CONOUT\$|(COM|LPT)[1-9¹²³]) *(\..*)?", re.I | re.A)


def check_token_path(path: str, platform: Platform) -> None:
    """Raises Refusal, with the reason `unreadable`. It touches no file."""
    problem = _windows_problem(path) if platform == "windows" else _posix_problem(path)
    if problem:
        raise Refusal("unreadable", problem)


def _posix_problem(path: str) -> str | None:
    if not path.startswith("/"):
        return "the path must be absolute"
    if "\0" in path:
        return "the path holds a NUL"
    return None


def _windows_problem(written: str) -> str | None:
    path = written.replace("/", "\\")
    if not _DRIVE.match(path):
        return "the path must start with a drive, as in C:\\; shares and devices are refused"
    rest = path[3:]
    if ":" in rest:
        return "the path has a second colon, which names a stream or a device"
    if _RESERVED.search(rest):
        return 'the path holds a control character or one of < > " | ? *'
    names = [name for name in rest.split("\\") if name not in (".", "..")]
    if any(map(_DEVICE.fullmatch, names)):
        return "the path holds the name of a device, such as NUL or COM1"
    if any(name.endswith((".", " ")) for name in names):
        return "a name in the path ends in a dot or a space, which Windows drops"
    return None
