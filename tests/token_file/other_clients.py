"""Token checks written unlike the reference: `python other_clients.py NAME` is an adapter."""

import string
import sys
from pathlib import PurePosixPath

from wiregate_kit import Refused, serve
from wiregate_ref.whitespace import WHITE_SPACE

ALPHABET = set(string.ascii_letters + string.digits + "-._~+/")
TRIMMED = {
    "dotnet": WHITE_SPACE,
    "ascii": " \t\r\n",
    "javascript": WHITE_SPACE.replace("\x85", "") + "\ufeff",
    "old-unicode": WHITE_SPACE + "\u180e",
    "python": None,  # The one that breaks a MUST.
}


def parse(name, data):
    text = data.removeprefix(b"\xef\xbb\xbf").decode(errors="replace")
    token = text.strip(TRIMMED[name])
    body = set(token.rstrip("="))
    if len(data) > 16 * 1024 or len(token) < 32 or not body or body - ALPHABET:
        raise Refused
    return {"token": token}


def check_path(name, path, platform):
    """`dotnet` does what the Visual Studio client does. The others keep only the MUSTs."""
    on_a_drive = path[1:3] in (":\\", ":/") and path[0] in string.ascii_letters
    if name == "dotnet":
        allowed = on_a_drive and not any(each < " " or each in '<>"|?*:' for each in path[2:])
    else:
        allowed = on_a_drive if platform == "windows" else PurePosixPath(path).is_absolute()
    if not allowed:
        raise Refused


if __name__ == "__main__":
    client = sys.argv[1]
    ops = {
        "token.parse": lambda params: parse(client, params["bytes"]),
        "token.check-path": lambda params: check_path(client, params["path"], params["platform"]),
    }
    serve(client, "1", ops)
