"""Canonical JSON, the digest, the event stream, times and redaction. No I/O."""

import base64
import codecs
import hashlib
import hmac
import json
import math
import re
from datetime import UTC, datetime
from decimal import Decimal

from switch import on

from wiregate_kit import Refused


def spell(value):
    if value == 0:
        return "0"
    _, digits, exponent = Decimal(repr(abs(value))).as_tuple()
    point = len(digits) + exponent
    text = "".join(map(str, digits)).rstrip("0")
    if len(text) <= point <= 21:
        text = text.ljust(point, "0")
    elif 0 < point <= 21:
        text = f"{text[:point]}.{text[point:]}"
    elif -6 < point <= 0:
        text = "0." + "0" * -point + text
    else:
        text = f"{text[0]}.{text[1:]}".rstrip(".") + f"e{point - 1:+d}"
    return "-" + text if value < 0 else text


def _number(text):
    value = float(text)
    if not math.isfinite(value):
        raise Refused("non-finite")
    if value == 0 and text.lower().partition("e")[0].strip("-0."):
        raise Refused("underflow")
    if abs(value) >= 2**53 and Decimal(text) != Decimal(spell(value)):
        raise Refused("inexact-number")
    return value


def _object(pairs):
    if len(members := dict(pairs)) != len(pairs):
        raise Refused("duplicate-name")
    return members


def _write(value, depth):
    if isinstance(value, str):
        return json.encoder.encode_basestring(value)
    if isinstance(value, float):
        return spell(value)
    if not isinstance(value, list | dict):
        return json.dumps(value)
    if depth >= 128:
        raise Refused("too-deep")
    if isinstance(value, list):
        return "[" + ",".join([_write(each, depth + 1) for each in value]) + "]"
    names = sorted(value, key=lambda name: name.encode("utf-16-be"))
    return "{" + ",".join([f"{_write(n, 0)}:{_write(value[n], depth + 1)}" for n in names]) + "}"


def canonical(value):
    try:
        return _write(value, 0).encode()
    except UnicodeError:
        raise Refused("lone-surrogate") from None


def read(data):
    """The value of a JSON text, and its canonical bytes."""
    if len(data) > 1 << 24:
        raise Refused("too-large")
    if data.startswith(codecs.BOM_UTF8):
        raise Refused("bom")
    numbers = dict.fromkeys(("parse_float", "parse_int", "parse_constant"), _number)
    try:
        value = json.loads(data.decode(), object_pairs_hook=_object, **numbers)
    except UnicodeError:
        raise Refused("encoding") from None
    except RecursionError:
        raise Refused("too-deep") from None
    except ValueError:
        raise Refused("syntax") from None
    return value, canonical(value)


def key_bytes(text, binding):
    encoding = binding.get("key_encoding", "utf8")
    try:
        if encoding == "hex":
            key = base64.b16decode(text, casefold=True)
        elif encoding == "base64":
            key = base64.b64decode(text, validate=True)
        else:
            key = text.encode()
    except ValueError:
        raise Refused("bad-key") from None
    if len(key) < 32:
        raise Refused("bad-key")
    return key


def _signed_bytes(action, binding):
    base = ["action_id", "tool_name", "args"]
    names, signed = binding.get("members") or base, {}
    if binding.get("version") == 2:
        names = base = [*base, "digest_kid", "expires_at", "execution_id", "session_id"]
        signed["version"] = "m1-action-v2"
    if not isinstance(action, dict):
        raise Refused("malformed")

    def member(name):
        value = action.get(name)
        whole = name not in base and isinstance(value, float) and value.is_integer()
        if not whole and not isinstance(value, dict if name == "args" else str):
            raise Refused("malformed")
        return value

    for name in names:
        if name == "args" and binding.get("args_digest"):
            signed[binding["args_digest"]] = hashlib.sha256(canonical(member(name))).hexdigest()
        else:
            signed[name] = member(name)
    data = canonical(list(signed.values()) if binding.get("envelope") == "array" else signed)
    if binding.get("leading_member"):
        lead = member(binding["leading_member"])
        data = (lead if isinstance(lead, str) else spell(lead)).encode() + b"." + data
    return data


def sign(action, key, binding):
    data = _signed_bytes(action, binding)
    mac = hmac.digest(key_bytes(key, binding), data, "sha256")
    text = {
        "hex": mac.hex(),
        "base64": base64.b64encode(mac).decode(),
        "base64url": base64.urlsafe_b64encode(mac).decode().rstrip("="),
    }[binding.get("digest_encoding", "hex")]
    return (binding.get("digest_prefix") or "") + text


def verify(action, keys, binding):
    _signed_bytes(action, binding)
    kid, digest = action.get("digest_kid"), action.get("signed_digest")
    if not isinstance(kid, str) or not isinstance(digest, str):
        raise Refused("malformed")
    if kid not in keys:
        raise Refused("unknown-kid")
    if not hmac.compare_digest(sign(action, keys[kid], binding).encode(), digest.encode()):
        raise Refused("bad-digest")


class EventParser:
    def __init__(self):
        self.last_id = self.next_id = ""
        self.new_connection()

    def new_connection(self):
        self.decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self.started = self.after_cr = False
        self.rest, self.kind, self.data = "", "", []
        if not on("unfinished-id-survives"):
            self.next_id = self.last_id

    def feed(self, chunk):
        if not (text := self.decoder.decode(chunk)):
            return
        if not self.started or on("bom-every-chunk"):
            text = text.removeprefix("\ufeff")
        if self.after_cr:
            text = text.removeprefix("\n")
        self.started, self.after_cr = True, text.endswith("\r")
        lines = re.split(r"\r\n|\r|\n", text)
        lines[0] = self.rest + lines[0]
        self.rest = lines.pop()
        for line in lines:
            name, _, value = line.partition(":")
            value = value.removeprefix(" ")
            if not line:
                kind, data = self.kind or "message", self.data
                self.last_id, self.kind, self.data = self.next_id, "", []
                if data:
                    yield kind, "\n".join(data)
            elif name == "data":
                self.data.append(value)
            elif name == "event":
                self.kind = value
            elif name == "id" and "\0" not in value:
                self.next_id = value


_TIME = re.compile(
    r"(\d{4})-(\d\d)-(\d\d)[Tt](\d\d):(\d\d):([0-5]\d|60)(?:\.(\d+))?"
    r"(?:[Zz]|([+-])([01]\d|2[0-3]):([0-5]\d))",
    re.ASCII,
)


def time_ms(text):
    """An RFC 3339 time in Unix milliseconds, or None."""
    if not isinstance(text, str) or not (match := _TIME.fullmatch(text)):
        return None
    try:
        minute = datetime(*map(int, match.groups()[:5]), tzinfo=UTC)
    except ValueError:
        return None
    second, fraction, mark, hours, minutes = match.groups("0")[5:]
    direction = -1 if mark == "-" else 1
    offset = direction * (int(hours) * 60 + int(minutes))
    if on("offset-minutes-unsigned"):
        offset = direction * int(hours) * 60 + int(minutes)
    millis = int(fraction[:3].ljust(3, "0")) + bool(fraction[3:].strip("0"))
    return (int(minute.timestamp()) + int(second) - offset * 60) * 1000 + millis


# Lookaheads, so that one secret never hides the start of the next.
_SHAPES = [
    re.compile(shape, re.ASCII | re.DOTALL)
    for shape in (
        r"AKI(?=A([A-Z0-9]{16}))",
        r"ghp_(?=([A-Za-z0-9]{36}))",
        r"(?i)Authorization: Bearer (?=(\S+))",
        r"eyJ(?=([\w-]*+\.[\w-]++\.[\w-]+))",
        r"password=(?=(\S+))",
        r"-----BEGIN PRIVATE KEY-----(?=(.*?)-----END PRIVATE KEY-----)",
    )
]


def redact(text, secrets):
    spans = [match.span(1) for shape in _SHAPES for match in shape.finditer(text)]
    for secret in filter(None, secrets):
        at = -1
        while (at := text.find(secret, at + 1)) >= 0:
            spans.append((at, at + len(secret)))
    parts, done = [], 0
    for start, end in sorted(spans):
        if start >= done:
            parts += [text[done:start], "[redacted]"]
        done = max(done, end)
    return "".join(parts) + text[done:]
