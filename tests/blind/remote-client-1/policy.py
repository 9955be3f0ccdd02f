"""The pure rules, and the redactor."""

import ipaddress
import json
import re
from dataclasses import dataclass
from urllib.parse import quote

from base import Fault, on

SPACE = (
    "".join(map(chr, [*range(9, 14), 32, 0x85, 0xA0, 0x1680, *range(0x2000, 0x200B)]))
    + "\u2028\u2029\u202f\u205f\u3000"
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


@dataclass
class Endpoint:
    tls: bool
    host: str
    port: int
    path: str
    kind: str
    authority: str


def is_loopback(text):
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return False
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def _kind(host):
    if host.startswith("["):
        text = host[1:-1].lower()
        try:
            address = ipaddress.IPv6Address(text)
        except ValueError:
            raise Fault("malformed") from None
        mapped = address.ipv4_mapped
        if "%" in text or text != (str(address) if mapped is None else f"::ffff:{mapped}"):
            raise Fault("malformed")
        address = address if mapped is None else mapped
    else:
        name = host.removesuffix(".")
        labels = name.split(".")
        if len(name) > 253 or not all(re.fullmatch(r"\w[\w-]{0,62}", x, re.A) for x in labels):
            raise Fault("malformed")
        if not re.fullmatch(r"[0-9]+|0[xX][0-9a-fA-F]*", labels[-1]):
            return "localhost" if host.lower() == "localhost" else "name"
        try:
            address = ipaddress.IPv4Address(host)
        except ValueError:
            raise Fault("malformed") from None
    if address.is_unspecified:
        raise Fault("unspecified")
    return "loopback" if address.is_loopback else "address"


def endpoint(url):
    url = url.strip(SPACE)
    parts = re.fullmatch(r"([A-Za-z][A-Za-z0-9+.-]*)://([^/?#]*)(.*)", url, re.S)
    if not parts or re.search(r"[\x00-\x1f\x7f\\]", url):
        raise Fault("malformed")
    scheme, authority, path = parts[1].lower(), parts[2], parts[3]
    if scheme not in ("ws", "wss"):
        raise Fault("scheme")
    if "@" in authority:
        raise Fault("userinfo")
    if "?" in path or "#" in path:
        raise Fault("query-or-fragment")
    parts = re.fullmatch(r"(\[[^\]]*\]|[^:\[\]]+)(?::0*([0-9]{1,5}))?", authority)
    if not parts:
        raise Fault("malformed")
    tls = scheme == "wss"
    port = int(parts[2] or (443 if tls else 80))
    if not 0 < port < 65536:
        raise Fault("malformed")
    kind = _kind(parts[1])
    if not tls and kind not in ("localhost", "loopback"):
        raise Fault("not-loopback")
    path = quote(path, safe="/%:@!$&'()*+,;=", errors="replace")
    return Endpoint(tls, parts[1].strip("[]"), port, path, kind, authority)


def token(data):
    if len(data) > 16384:
        raise Fault("too-large")
    try:
        text = data.decode().removeprefix("\ufeff").strip(SPACE)
    except UnicodeDecodeError:
        raise Fault("encoding") from None
    if text and not re.fullmatch(r"[A-Za-z0-9._~+/-]+=*", text):
        raise Fault("grammar")
    if len(text) < 32:
        raise Fault("too-short")
    return text


def token_path(path, platform="posix"):
    if platform == "posix":
        good = path.startswith("/") and "\0" not in path
    else:
        device = r"(?i)(con|prn|aux|nul|com[1-9]|lpt[1-9]) *(\..*)?"
        good = re.fullmatch(r'[A-Za-z]:[\\/][^\x00-\x1f<>"|?*:]*', path) and not any(
            name.endswith((".", " ")) or re.fullmatch(device, name)
            for name in re.split(r"[\\/]", path[3:])
        )
    if not good:
        raise Fault("unreadable")


def eligible(method, params):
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


def wait_ms(retry, sample):
    if retry > 3:
        raise Fault("exhausted")
    return round(250 * 2 ** (retry - 1) * (0.8 + 0.4 * sample))


def _spellings(char):
    percent = "".join(f"%{byte:02X}" for byte in char.encode())
    units = char.encode("utf-16-be").hex()
    escaped = "".join(rf"\\u{units[i : i + 4]}" for i in range(0, len(units), 4))
    forms = [percent if on("mask-upper-percent-only") else f"(?i:{percent})", f"(?i:{escaped})"]
    forms += [re.escape(json.dumps(char)[1:-1]), re.escape(char)]
    if char == "/":
        forms.append(r"\\/")
    return "(?:" + "|".join(dict.fromkeys(forms)) + ")"


class Redactor:
    def __init__(self):
        self.leases = {}

    def lease(self, secret):
        self.leases[key := object()] = secret
        return key

    def release(self, key, by_connection=False):
        secret = self.leases.pop(key, None)
        if by_connection and on("hang-up-unmasks-by-value"):
            self.leases = {k: v for k, v in self.leases.items() if v != secret}

    def mask(self, text):
        spans = sorted(
            found.span(1)
            for secret in set(self.leases.values())
            if 0 < len(secret) <= len(text)
            for found in re.finditer("(?=(" + "".join(map(_spellings, secret)) + "))", text)
        )
        out, at = [], 0
        for start, end in spans:
            if start >= at:
                out += [text[at:start], "***"]
            at = max(at, end)
        return "".join(out) + text[at:]
