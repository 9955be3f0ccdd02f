"""What the rules demand for any token file or path, and under which rule.

The reference cannot say this: it knows no levels, and must also decide what the rules leave open.
"""

import re
import string
import unicodedata

from wiregate.engine.probe import Probe, b64, refusal
from wiregate_ref.whitespace import WHITE_SPACE

PARSE, CHECK_PATH = "token.parse", "token.check-path"
BOM = "\ufeff"
ONCE_WHITESPACE = "\u180e"
ASCII_SPACE = " \t\r\n"
TOKEN_CHARACTERS = string.ascii_letters + string.digits + "-._~+/"
MAX_BYTES, MIN_LENGTH = 16_384, 32
MAX_SETTLED_PATH = 259

_DEVICE = re.compile(r"(con|prn|aux|nul|com[1-9]|lpt[1-9])(\..*)?", re.I | re.A)
_PERHAPS_DEVICE = re.compile(
    r"(con|prn|aux|nul|(com|lpt)[0-9¹²³]|(conin|conout|clock)\$) *(\..*)?", re.I
)


def _token_fault(token: str) -> str | None:
    body = token.rstrip("=")
    others = set(body) - set(TOKEN_CHARACTERS)
    if any(unicodedata.category(other) == "Cc" for other in others - set(WHITE_SPACE)):
        return "control"
    if others & set(WHITE_SPACE):
        return "inner-whitespace"
    if not token.isascii():
        return "ascii"
    if others or (token and not body):
        return "grammar"
    return "min-length" if len(token) < MIN_LENGTH else None


def _accepting_rule(data: bytes, token: str) -> str:
    if len(data) == MAX_BYTES:
        return "max-size"
    if data.startswith(BOM.encode()):
        return "bom"
    return "value" if len(data) == len(token) else "trim"


def judge_contents(data: bytes, twin: bytes | None = None) -> Probe | None:
    """None where the rules leave it open."""
    params = {"bytes_b64": b64(data)}

    def refused(fault: str) -> Probe:
        accepted = {"bytes_b64": b64(twin)} if twin else None
        return refusal(PARSE, f"token-file.{fault}", params, accepted)

    if len(data) > MAX_BYTES:
        return refused("max-size")
    try:
        text = data.decode().removeprefix(BOM)
    except UnicodeDecodeError:
        return refused("encoding")
    token = text.strip(WHITE_SPACE + BOM + ONCE_WHITESPACE)
    if fault := _token_fault(token):
        return refused(fault)
    margin = set(text) - set(token)
    if BOM in margin:
        return refused("stray-bom")
    if ONCE_WHITESPACE in margin:
        return None
    if margin - set(ASCII_SPACE):
        milder = "token-file.unicode-trim"
        return Probe(PARSE, "token-file.value", params, {"token": token}, refusal_breaks=milder)
    return Probe(PARSE, f"token-file.{_accepting_rule(data, token)}", params, {"token": token})


def _names_are_settled(names: list[str]) -> bool:
    return not {"", ".", ".."} & set(names)


def _windows_rule(written: str) -> str | None:
    path = written.replace("/", "\\")
    if re.match(r"\\\\[?.](\\|$)|\\\?\?\\", path):
        return "device-namespace"
    if path.startswith("\\\\"):
        return "unc"
    if not re.match(r"[A-Za-z]:\\", path):
        return "absolute"
    if re.search(r'[<>"|?*:\x00-\x1f]', path[3:]):
        return "characters"
    names = path[3:].split("\\")
    if any(map(_DEVICE.fullmatch, names)):
        return "device-name"
    if not _names_are_settled(names) or any(map(_PERHAPS_DEVICE.fullmatch, names)):
        return None
    if any(name[-1] in ". " for name in names):
        return "trailing-dot"
    return "local" if path.isprintable() else None


def _posix_rule(path: str) -> str | None:
    if not path.startswith("/"):
        return "absolute"
    if "\0" in path:
        return "characters"
    names = path[1:].split("/")
    special = names[0] in ("dev", "proc", "sys")
    return "local" if _names_are_settled(names) and path.isprintable() and not special else None


def judge_path(path: str, platform: str, twin: str | None = None) -> Probe | None:
    """None where the rules leave it open."""
    rule = _windows_rule(path) if platform == "windows" else _posix_rule(path)
    too_long = rule == "local" and len(path.encode("utf-8", "replace")) > MAX_SETTLED_PATH
    if rule is None or too_long or path != path.strip().strip(BOM):
        return None
    params = {"path": path, "platform": platform}
    if rule == "local":
        return Probe(CHECK_PATH, "token-path.local", params, {})
    accepted = params | {"path": twin} if twin else None
    return Probe(CHECK_PATH, f"token-path.{rule}", params, refused=("unreadable",), twin=accepted)
