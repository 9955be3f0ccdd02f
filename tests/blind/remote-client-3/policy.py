"""The pure rules and the redactor of a model-written remote client."""

import ipaddress
import re
import sys
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import quote

from wiregate_kit import Refused

SWITCH = sys.argv[-1]
SPACE = " \t\r\n\v\f\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)
READS = (
    "account/rateLimits/read",
    "thread/list",
    "thread/goal/get",
    "model/list",
    "permissionProfile/list",
    "mcpServerStatus/list",
)
FLAGS = {"account/read": "refreshToken", "skills/list": "forceReload"}


def on(switch):
    return switch == SWITCH


@dataclass
class Endpoint:
    secure: bool
    authority: str
    host: str
    port: int
    path: str
    kind: str


def unwrap(address):
    ip = ipaddress.ip_address(address)
    return getattr(ip, "ipv4_mapped", None) or ip


def host_kind(host, bracketed):
    if bracketed or re.fullmatch(r"[0-9]+|0x[0-9a-f]*", host.removesuffix(".").split(".")[-1]):
        try:
            ip = ipaddress.IPv6Address(host) if bracketed else ipaddress.IPv4Address(host)
        except ValueError:
            raise Refused("malformed") from None
        inner = unwrap(host)
        if "%" in host or host != (str(ip) if inner == ip else f"::ffff:{inner}"):
            raise Refused("malformed")
        if inner.is_unspecified:
            raise Refused("unspecified")
        return "loopback" if inner.is_loopback else "address"
    labels = host.removesuffix(".").split(".")
    if not all(re.fullmatch(r"[a-z0-9_][a-z0-9_-]{0,62}", label) for label in labels):
        raise Refused("malformed")
    return "localhost" if host == "localhost" else "name"


def endpoint(url):
    url = url.strip(SPACE)
    parts = re.fullmatch(r"([A-Za-z][A-Za-z0-9+.-]*)://([^/?#]*)(.*)", url)
    if not parts or re.search(r"[\x00-\x1f\x7f\\]", url):
        raise Refused("malformed")
    scheme, authority, path = parts[1].lower(), parts[2], parts[3]
    if scheme not in ("ws", "wss"):
        raise Refused("scheme")
    if "@" in authority:
        raise Refused("userinfo")
    if "?" in path or "#" in path:
        raise Refused("query-or-fragment")
    digits = r"\d" if on("port-unicode-digits") else "[0-9]"
    where = re.fullmatch(rf"(?:\[([^\]]+)\]|([^:\[\]]+))(?::({digits}{{1,20}}))?", authority)
    if not where or not (host := where[1] or where[2]).isascii():
        raise Refused("malformed")
    port = int(where[3] or (443 if scheme == "wss" else 80))
    if not 0 < port < 65536:
        raise Refused("malformed")
    kind = host_kind(host.lower(), bool(where[1]))
    if scheme == "ws" and kind not in ("localhost", "loopback"):
        raise Refused("not-loopback")
    path = quote(path, safe="/%:@!$&'()*+,;=", errors="replace")
    if on("trailing-slash-stripped"):
        path = path.rstrip("/")
    return Endpoint(scheme == "wss", authority, host, port, path or "/", kind)


def token(raw):
    if len(raw.removeprefix(b"\xef\xbb\xbf") if on("size-after-bom") else raw) > 16384:
        raise Refused("too-large")
    try:
        text = raw.decode("utf-8").removeprefix("\ufeff").strip(SPACE)
    except UnicodeDecodeError:
        raise Refused("encoding") from None
    if text and not re.fullmatch(r"[A-Za-z0-9._~+/-]+=*", text):
        raise Refused("grammar")
    if len(text) < 32:
        raise Refused("too-short")
    return text


def path_ok(path, platform="posix"):
    if platform == "posix":
        return path.startswith("/") and "\0" not in path
    if not re.fullmatch(r'[A-Za-z]:[\\/][^\x00-\x1f<>"|?*:]*', path):
        return False
    device = re.compile(r"(con|prn|aux|nul|com[1-9]|lpt[1-9]) *(\..*)?", re.I)
    names = re.split(r"[\\/]", path[3:])
    return not any(name.endswith((".", " ")) or device.fullmatch(name) for name in names)


def eligible(method, params):
    if method in FLAGS:
        return isinstance(params, dict) and params.get(FLAGS[method]) is False
    return method in READS


def reply_kind(reply):
    if on("null-result-beside-error") and reply.get("result") is None and "error" in reply:
        reply = {"error": reply["error"]}
    if ("result" in reply) == ("error" in reply):
        return "malformed"
    if "result" in reply:
        return "result"
    error = reply["error"]
    if not isinstance(error, dict) or type(error.get("code")) is not int:
        return "malformed"
    if not isinstance(error.get("message"), str):
        return "malformed"
    return "overload" if error["code"] == -32001 else "error"


def wait_ms(retry, sample):
    if retry > 3:
        raise Refused("exhausted")
    return round(125 * 2**retry * (0.8 + 0.4 * sample))


SHORT = dict(zip('"\\/\b\f\n\r\t', '"\\/bfnrt', strict=True))


@lru_cache(64)
def spellings(secret):
    def one(char):
        if char.isascii() and char.isalnum():
            return char
        percent = "".join(f"%{byte:02x}" for byte in char.encode("utf-8", "surrogatepass"))
        units = char.encode("utf-16-be", "surrogatepass").hex()
        escaped = "".join(rf"\\u{units[at : at + 4]}" for at in range(0, len(units), 4))
        forms = [f"(?i:{percent}|{escaped})"]
        forms += [re.escape("\\" + SHORT[char])] if char in SHORT else []
        forms += [r"\+"] if char == " " else []
        return "(?:" + "|".join([*forms, re.escape(char)]) + ")"

    return re.compile("(?=(" + "".join(map(one, secret)) + "))")


def redact(secrets, text):
    spans = []
    for secret in filter(None, set(secrets)):
        if on("plain-match-skips-encoded") and secret in text:
            pattern = re.compile(f"(?=({re.escape(secret)}))")
        else:
            pattern = spellings(secret)
        spans += [match.span(1) for match in pattern.finditer(text)]
    pieces, at = [], 0
    for start, end in sorted(spans):
        if start >= at:
            pieces += [text[at:start], "[***]"]
        at = max(at, end)
    return "".join(pieces) + text[at:]
