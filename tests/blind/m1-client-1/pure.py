"""Canonical JSON, digests, event-stream parsing, times and redaction."""

import base64
import codecs
import hashlib
import hmac
import json
import math
import re
from datetime import UTC, datetime
from decimal import Decimal

from switches import on

from wiregate_kit import Refused

V1 = ["action_id", "tool_name", "args"]
V2 = ["version", *V1, "digest_kid", "expires_at", "execution_id", "session_id"]


def number_text(value):
    if value == 0:
        return "0"
    if abs(value) < 2**53 and value == int(value):
        return str(int(value))
    sign, figures, exponent = Decimal(repr(float(value))).as_tuple()
    point = len(figures) + exponent
    digits = "".join(map(str, figures)).rstrip("0")
    if len(digits) <= point <= 21:
        text = digits.ljust(point, "0")
    elif 0 < point <= 21:
        text = f"{digits[:point]}.{digits[point:]}"
    elif -6 < point <= 0:
        text = "0." + "0" * -point + digits
    else:
        text = f"{digits[0]}.{digits[1:]}".rstrip(".") + f"e{point - 1:+d}"
    return "-" * sign + text


def _number(text):
    value = float(text)
    if math.isinf(value):
        raise Refused("non-finite")
    if value == 0 and re.search("[1-9]", text.lower().partition("e")[0]):
        raise Refused("underflow")
    if abs(value) >= 2**53 and Decimal(text) != Decimal(number_text(value)):
        raise Refused("inexact-number")
    return value


def _constant(_text):
    raise Refused("non-finite")


def _object(pairs):
    made = dict(pairs)
    if len(made) != len(pairs):
        raise Refused("duplicate-name")
    return made


def parse(data):
    if len(data) > 1 << 24:
        raise Refused("too-large")
    if data.startswith(codecs.BOM_UTF8):
        raise Refused("bom")
    try:
        return json.loads(
            data.decode(),
            parse_int=_number,
            parse_float=_number,
            parse_constant=_constant,
            object_pairs_hook=_object,
        )
    except UnicodeDecodeError:
        raise Refused("encoding") from None
    except RecursionError:
        raise Refused("too-deep") from None
    except ValueError:
        raise Refused("syntax") from None


def _write(value, depth):
    if isinstance(value, str):
        return json.encoder.encode_basestring(value)
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, int | float):
        return number_text(value)
    if depth >= 128:
        raise Refused("too-deep")
    if isinstance(value, list):
        return "[" + ",".join([_write(each, depth + 1) for each in value]) + "]"
    names = sorted(value, key=lambda name: name.encode("utf-16-be"))
    return "{" + ",".join([f"{_write(n, 0)}:{_write(value[n], depth + 1)}" for n in names]) + "}"


def canonical(value):
    try:
        return _write(value, 0).encode()
    except UnicodeEncodeError:
        raise Refused("lone-surrogate") from None


def strict(data):
    value = parse(data)
    canonical(value)
    return value


def key_bytes(text, binding):
    encoding = binding.get("key_encoding", "utf8")
    try:
        if encoding == "hex":
            key = base64.b16decode(text, casefold=True)
        elif encoding == "base64":
            key = base64.b64decode(text, validate=True)
            if base64.b64encode(key).decode() != text:
                raise ValueError
        else:
            key = text.encode()
    except ValueError:
        raise Refused("bad-key") from None
    if len(key) < 32:
        raise Refused("bad-key")
    return key


def _member(action, name):
    value = action.get(name)
    if isinstance(value, dict if name == "args" else str):
        return value
    if name not in V2 and isinstance(value, float) and value.is_integer():
        return value
    raise Refused("malformed")


def message(action, binding):
    if not isinstance(action, dict):
        raise Refused("malformed")
    names = binding.get("members") or V1
    if binding.get("version") == 2:
        names, action = V2, action | {"version": "m1-action-v2"}
    signed = {}
    for name in names:
        value = _member(action, name)
        if name == "args" and binding.get("args_digest"):
            name, value = binding["args_digest"], hashlib.sha256(canonical(value)).hexdigest()
        signed[name] = value
    data = canonical(list(signed.values()) if binding.get("envelope") == "array" else signed)
    if lead := binding.get("leading_member"):
        value = _member(action, lead)
        data = (value if isinstance(value, str) else number_text(value)).encode() + b"." + data
    return data


def sign(data, key, binding):
    mac = hmac.digest(key_bytes(key, binding), data, "sha256")
    spellings = {
        "hex": mac.hex(),
        "base64": base64.b64encode(mac).decode(),
        "base64url": base64.urlsafe_b64encode(mac).decode().rstrip("="),
    }
    return (binding.get("digest_prefix") or "") + spellings[binding.get("digest_encoding", "hex")]


def verify(action, keys, binding):
    data = message(action, binding)
    kid, given = action.get("digest_kid"), action.get("signed_digest")
    if not isinstance(kid, str) or not isinstance(given, str):
        raise Refused("malformed")
    if kid not in keys:
        raise Refused("unknown-kid")
    if not hmac.compare_digest(sign(data, keys[kid], binding).encode(), given.encode()):
        raise Refused("bad-digest")


class EventParser:
    def __init__(self, last_id=""):
        self.last_id = self._id = last_id
        self._decoder = codecs.getincrementaldecoder("utf-8-sig")("replace")
        self._line, self._data, self._type, self._after_cr = [], [], "", False

    def feed(self, chunk):
        text = self._decoder.decode(chunk)
        if not text:
            return
        skip, self._after_cr = self._after_cr and text[0] == "\n", text[-1] == "\r"
        *lines, rest = re.split("\r\n|\r|\n", text[skip:])
        for end in lines:
            line, self._line = "".join([*self._line, end]), []
            name, _, value = line.partition(":")
            value = value.removeprefix(" ")
            if not line:
                if self._data or not on("id-needs-data"):
                    self.last_id = self._id
                kind, data, self._type, self._data = self._type, self._data, "", []
                if data:
                    yield kind or "message", "\n".join(data)
            elif name == "data":
                self._data.append(value)
            elif name == "event":
                self._type = value
            elif name == "id" and "\0" not in value:
                self._id = value
        self._line.append(rest)


_TIME = re.compile(
    r"(\d{4})-(\d\d)-(\d\d)[Tt ](\d\d):(\d\d):([0-5]\d|60)(?:\.(\d+))?"
    r"(?:[Zz]|([+-])([01]\d|2[0-3]):([0-5]\d))",
    re.ASCII,
)


def instant_ms(text):
    """An RFC 3339 time as Unix milliseconds, rounded up; None if it is not one."""
    if not isinstance(text, str) or not (found := _TIME.fullmatch(text)):
        return None
    *parts, second, fraction, sign_, hours, minutes = found.groups()
    try:
        whole = int(datetime(*map(int, parts), tzinfo=UTC).timestamp()) + int(second)
    except ValueError:
        return None
    if sign_ and on("offset-sign-on-hours-only"):
        whole -= int(sign_ + hours) * 3600 + int(minutes) * 60
    elif sign_:
        whole -= int(sign_ + "1") * (int(hours) * 3600 + int(minutes) * 60)
    return whole * 1000 + math.ceil(Decimal(f"0.{fraction or 0}") * 1000)


_SHAPES = [
    re.compile(shape, re.ASCII | re.DOTALL)
    for shape in (
        r"(?=AKIA([A-Z0-9]{16}))",
        r"(?=ghp_([A-Za-z0-9]{36}))",
        r"(?i)(?=Authorization: Bearer +([\w.~+/=-]+))",
        r"(eyJ[\w-]*+(?:\.[\w-]++){2,})",
        r"(?i)password=(\S+)",
        r"-----BEGIN [A-Z ]*PRIVATE KEY-----(.*"
        + ("" if on("pem-mask-is-greedy") else "?")
        + r")-----END [A-Z ]*PRIVATE KEY-----",
    )
]


def redact(text, secrets):
    spans = [found.span(1) for shape in _SHAPES for found in shape.finditer(text)]
    for secret in filter(None, secrets):
        spans += [found.span() for found in re.finditer(re.escape(secret), text)]
    kept, at = [], 0
    for start, end in sorted(spans):
        if on("drops-lines-and-cuts"):
            start, end = text.rfind("\n", 0, start) + 1, text.find("\n", end) + 1 or len(text)
        if start >= at:
            kept += [text[at:start], "" if on("drops-lines-and-cuts") else "[redacted]"]
        at = max(at, end)
    clean = "".join(kept) + text[at:]
    return clean[: 1 << 16] if on("drops-lines-and-cuts") else clean
