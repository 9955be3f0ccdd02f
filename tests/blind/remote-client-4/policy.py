"""The pure rules: endpoints, tokens, retries and masking."""

import ipaddress
import re
from typing import NamedTuple
from urllib.parse import quote

from base import RefusalError, on

SPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)
MAX_TOKEN_FILE = 16384
READS = {
    "account/rateLimits/read",
    "thread/list",
    "thread/goal/get",
    "model/list",
    "permissionProfile/list",
    "mcpServerStatus/list",
}
FLAGS = {"account/read": "refreshToken", "skills/list": "forceReload"}


class Endpoint(NamedTuple):
    secure: bool
    host: str
    port: int
    path: str
    kind: str
    authority: str


def address(text):
    parsed = ipaddress.ip_address(text)
    return getattr(parsed, "ipv4_mapped", None) or parsed


def is_loopback(text):
    try:
        return address(text).is_loopback
    except ValueError:
        return False


def host_kind(host):
    try:
        if host.startswith("["):
            parsed = ipaddress.IPv6Address(host[1:-1])
            mapped = parsed.ipv4_mapped
            canonical = f"[::ffff:{mapped}]" if mapped else f"[{parsed}]"
            if "%" in host or host != canonical:
                raise ValueError
            parsed = mapped or parsed
        elif re.fullmatch(r"[0-9]+|0x[0-9a-f]*", host.removesuffix(".").rpartition(".")[2]):
            parsed = ipaddress.IPv4Address(host)
        elif re.fullmatch(r"([a-z0-9_][a-z0-9_-]{0,62}\.)+", host.removesuffix(".") + "."):
            return "localhost" if host == "localhost" else "name"
        else:
            raise ValueError
    except ValueError:
        raise RefusalError("malformed") from None
    if parsed.is_unspecified:
        raise RefusalError("unspecified")
    return "loopback" if parsed.is_loopback else "address"


def endpoint(url):
    url = url.strip(SPACE)
    parts = re.fullmatch(r"([A-Za-z][A-Za-z0-9+.-]*)://([^/?#]*)(.*)", url, re.S)
    if not parts or re.search(r"[\x00-\x1f\x7f\\]", url):
        raise RefusalError("malformed")
    scheme, authority, path = parts[1].lower(), parts[2], parts[3]
    if scheme not in ("ws", "wss"):
        raise RefusalError("scheme")
    if "@" in authority:
        raise RefusalError("userinfo")
    if "?" in path or "#" in path:
        raise RefusalError("query-or-fragment")
    split = re.fullmatch(r"(\[[^\]]*\]|[^:\[\]]+)(?::0*([0-9]{1,5}))?", authority)
    if not split or not authority.isascii():
        raise RefusalError("malformed")
    secure, host = scheme == "wss", split[1].lower()
    port = int(split[2] or (443 if secure else 80))
    if not 0 < port < 65536:
        raise RefusalError("malformed")
    kind = host_kind(host)
    if not secure and kind not in ("localhost", "loopback"):
        raise RefusalError("not-loopback")
    path = quote(path or "/", safe="/%:@!$&'()*+,;=", errors="replace")
    return Endpoint(secure, host.strip("[]"), port, path, kind, authority)


def token(data):
    if len(data) > MAX_TOKEN_FILE:
        raise RefusalError("too-large")
    try:
        text = data.decode().removeprefix("\ufeff").strip(SPACE)
    except UnicodeDecodeError:
        raise RefusalError("encoding") from None
    if text and not re.fullmatch(r"[A-Za-z0-9._~+/-]+=*", text):
        raise RefusalError("grammar")
    if len(text) < 32:
        raise RefusalError("too-short")
    return text


def good_path(path, platform="posix"):
    if platform == "posix":
        return path.startswith("/") and "\0" not in path
    if not re.fullmatch(r'[A-Za-z]:[\\/][^\x00-\x1f<>"|?*:]*', path):
        return False
    device = re.compile(r"(CON|PRN|AUX|NUL|COM[1-9]|LPT[1-9]) *(\..*)?", re.I | re.A)
    names = [name for name in re.split(r"[\\/]", path[3:]) if name not in ("", ".", "..")]
    return not any(name[-1] in ". " or device.fullmatch(name) for name in names)


def eligible(call):
    method, params = call["method"], call.get("params")
    if method in FLAGS:
        return isinstance(params, dict) and params.get(FLAGS[method]) is False
    return method in READS


def well_formed(reply):
    if "error" not in reply:
        return "result" in reply
    error = reply["error"]
    return (
        "result" not in reply
        and isinstance(error, dict)
        and type(error.get("code")) is int
        and isinstance(error.get("message"), str)
    )


def overloaded(reply):
    return well_formed(reply) and "error" in reply and reply["error"]["code"] == -32001


def backoff(retry, sample):
    if retry > 3:
        raise RefusalError("exhausted")
    return round(250 * 2 ** (retry - 1) * (0.8 + 0.4 * sample))


SHORT_ESCAPES = dict(zip('"\\/\b\f\n\r\t', '"\\/bfnrt', strict=True))


def spellings(char):
    units = char.encode("utf-16-be", "surrogatepass").hex()
    escaped = "".join(rf"\\u{units[at : at + 4]}" for at in range(0, len(units), 4))
    percent = "".join(f"%{byte:02x}" for byte in char.encode("utf-8", "surrogatepass"))
    forms = [f"(?i:{percent}|{escaped})"]
    if char in SHORT_ESCAPES:
        forms.append(re.escape("\\" + SHORT_ESCAPES[char]))
    if char == " ":
        forms.append(r"\+")
    return f"(?:{'|'.join([*forms, re.escape(char)])})"


class Redactor:
    def __init__(self):
        self.leases = {}

    def lease(self, secret):
        self.leases[handle := object()] = secret
        return lambda: self.leases.pop(handle, None)

    def mask(self, text):
        spans = []
        for secret in set(self.leases.values()) - {""}:
            found = [
                match.span(1)
                for match in re.finditer(f"(?=({''.join(map(spellings, secret))}))", text)
            ]
            if on("first-spelling-only"):
                found = [(a, b) for a, b in found if text[a:b] in (secret, text[slice(*found[0])])]
            spans += found
        pieces, done = [], 0
        for start, end in sorted(spans):
            if start >= done:
                pieces += [text[done:start], "\u2588"]
            done = max(done, end)
        return "".join(pieces) + text[done:]
