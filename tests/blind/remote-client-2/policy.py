"""The pure rules: endpoints, token files, retries and redaction."""

import ipaddress
import json
import re
from dataclasses import dataclass

from base import FailedError, on

SPACE = " \t\r\n\v\f\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)
READS = {
    "account/rateLimits/read",
    "thread/list",
    "thread/goal/get",
    "model/list",
    "permissionProfile/list",
    "mcpServerStatus/list",
}
FLAGS = {"account/read": "refreshToken", "skills/list": "forceReload"}


@dataclass(frozen=True)
class Endpoint:
    secure: bool
    host: str
    port: int
    path: str
    kind: str

    @property
    def bracketed(self):
        return f"[{self.host}]" if ":" in self.host else self.host

    @property
    def authority(self):
        default = 443 if self.secure else 80
        return self.bracketed + ("" if self.port == default else f":{self.port}")


def unwrapped(text):
    address = ipaddress.ip_address(text)
    return getattr(address, "ipv4_mapped", None) or address


def is_loopback(text):
    try:
        return unwrapped(text).is_loopback
    except ValueError:
        return False


def _host_kind(host, bracketed):
    last = host.removesuffix(".").rpartition(".")[2]
    if not bracketed and not re.fullmatch(r"[0-9]+|0x[0-9a-f]*", last):
        label = r"[a-z0-9_][a-z0-9_-]{0,62}"
        if len(host.removesuffix(".")) > 253 or not re.fullmatch(rf"{label}(\.{label})*\.?", host):
            raise FailedError("malformed")
        return "localhost" if host == "localhost" else "name"
    try:
        address = (ipaddress.IPv6Address if bracketed else ipaddress.IPv4Address)(host)
    except ValueError:
        raise FailedError("malformed") from None
    mapped = getattr(address, "ipv4_mapped", None)
    if "%" in host or host != (f"::ffff:{mapped}" if mapped else str(address)):
        raise FailedError("malformed")
    if (mapped or address).is_unspecified:
        raise FailedError("unspecified")
    return "loopback" if (mapped or address).is_loopback else "address"


def endpoint(url):
    url = url.strip(SPACE)
    parts = re.fullmatch(r"([A-Za-z][A-Za-z0-9+.-]*)://([^/?#]*)(.*)", url)
    if not parts or re.search(r"[\x00-\x1f\x7f\\]", url):
        raise FailedError("malformed")
    scheme, authority, path = parts[1].lower(), parts[2], parts[3]
    if scheme not in ("ws", "wss"):
        raise FailedError("scheme")
    if "@" in authority:
        raise FailedError("userinfo")
    if "?" in path or "#" in path:
        raise FailedError("query-or-fragment")
    digit = r"\d" if on("port-any-digits") else "[0-9]"
    parts = re.fullmatch(rf"(?:\[([^\]]+)\]|([^:\[\]]+))(?::({digit}{{1,64}}))?", authority)
    if not parts or not (host := parts[1] or parts[2]).isascii():
        raise FailedError("malformed")
    port = int(parts[3] or (443 if scheme == "wss" else 80))
    if not 0 < port < 65536:
        raise FailedError("malformed")
    kind = _host_kind(host.lower(), bool(parts[1]))
    if scheme == "ws" and kind not in ("localhost", "loopback"):
        raise FailedError("not-loopback")
    return Endpoint(scheme == "wss", host, port, path or "/", kind)


def token(data):
    if len(data) > 16384:
        raise FailedError("too-large")
    try:
        text = data.decode().removeprefix("\ufeff").strip(SPACE)
    except UnicodeDecodeError:
        raise FailedError("encoding") from None
    if text and not re.fullmatch(r"[A-Za-z0-9._~+/-]+=*", text):
        raise FailedError("grammar")
    if len(text) < 32:
        raise FailedError("too-short")
    return text


def check_path(path, platform="posix"):
    if platform == "posix":
        good = path.startswith("/") and "\0" not in path
    else:
        device = r"(?ai)(CON|PRN|AUX|NUL|COM[1-9]|LPT[1-9]) *(\..*)?"
        good = re.fullmatch(r'[A-Za-z]:[\\/][^\x00-\x1f<>"|?*:]*', path) and not any(
            name.endswith((".", " ")) or re.fullmatch(device, name)
            for name in re.split(r"[\\/]", path[3:])
        )
    if not good:
        raise FailedError("unreadable")


def eligible(method, params):
    if method in FLAGS:
        return isinstance(params, dict) and params.get(FLAGS[method]) is False
    return method in READS


def verdict(reply):
    """One of result, error, overload and malformed."""
    has_result = "result" in reply
    if on("null-result-beside-error") and "error" in reply:
        has_result = reply.get("result") is not None
    if has_result == ("error" in reply):
        return "malformed"
    if has_result:
        return "result"
    error = reply["error"]
    if not isinstance(error, dict) or type(error.get("code")) is not int:
        return "malformed"
    if not isinstance(error.get("message"), str):
        return "malformed"
    return "overload" if error["code"] == -32001 else "error"


def wait_ms(retry, sample):
    if retry > 3:
        raise FailedError("exhausted")
    return round(250 * 2 ** (retry - 1) * (0.8 + 0.4 * sample))


def _spellings(char):
    units = char.encode("utf-16-be", "surrogatepass").hex()
    percent = "".join(f"%{byte:02x}" for byte in char.encode("utf-8", "surrogatepass"))
    escaped = "".join(rf"\\u{units[at : at + 4]}" for at in range(0, len(units), 4))
    plain = {char, json.dumps(char)[1:-1], {"/": "\\/", " ": "+"}.get(char, char)}
    literal = map(re.escape, sorted(plain, key=len, reverse=True))
    return f"(?:(?i:{percent}|{escaped})|{'|'.join(literal)})"


class Redactor:
    def __init__(self):
        self.leases = {}

    def lease(self, secret):
        self.leases[handle := object()] = secret
        return handle

    def release(self, handle):
        self.leases.pop(handle, None)

    def forget(self, secret):
        self.leases = {key: held for key, held in self.leases.items() if held != secret}

    def mask(self, text):
        spans = sorted(
            found.span(1)
            for secret in set(self.leases.values())
            if secret
            for found in re.finditer(f"(?=({''.join(map(_spellings, secret))}))", text)
        )
        pieces, done = [], 0
        for start, end in spans:
            if start >= done:
                pieces += [text[done:start], "[masked]"]
            done = max(done, end)
        return "".join(pieces) + text[done:]
