"""Canonical JSON and the action digest."""

import base64
import hashlib
import hmac
import json
import math
import re
from decimal import Decimal

from switch import on

V1 = ["action_id", "tool_name", "args"]
V2 = ["version", *V1, "digest_kid", "expires_at", "execution_id", "session_id"]
SURROGATE = re.compile("[\ud800-\udfff]")
quoted = json.encoder.encode_basestring


class Invalid(Exception):
    def __init__(self, reason):
        super().__init__(reason)
        self.reason = reason


def _number(text):
    value = float(text)
    if math.isinf(value):
        raise Invalid("non-finite")
    if value == 0 and text.lower().partition("e")[0].strip("-0."):
        raise Invalid("underflow")
    if abs(value) >= 2**53 and Decimal(text) != Decimal(repr(value)):
        raise Invalid("inexact-number")
    return value


def _constant(_text):
    raise Invalid("non-finite")


def unique(pairs):
    members = dict(pairs)
    if len(members) != len(pairs):
        raise Invalid("duplicate-name")
    return members


def _inspect(value, depth):
    if isinstance(value, str):
        if SURROGATE.search(value):
            raise Invalid("lone-surrogate")
    elif isinstance(value, list | dict):
        if depth == 128:
            raise Invalid("too-deep")
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            _inspect(item, depth + 1)


def parse(data):
    if len(data) > 16 << 20:
        raise Invalid("too-large")
    if data.startswith(b"\xef\xbb\xbf"):
        raise Invalid("bom")
    try:
        value = json.loads(
            data.decode(),
            parse_int=_number,
            parse_float=_number,
            parse_constant=_constant,
            object_pairs_hook=unique,
        )
    except UnicodeDecodeError:
        raise Invalid("encoding") from None
    except RecursionError:
        raise Invalid("too-deep") from None
    except ValueError:
        raise Invalid("syntax") from None
    _inspect(value, 0)
    return value


def _double(value):
    if value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    negative, figures, exponent = Decimal(repr(value)).as_tuple()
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
    return "-" * negative + text


def _write(value):
    if isinstance(value, str):
        return quoted(value)
    if isinstance(value, float):
        return _double(value)
    if isinstance(value, list):
        return "[" + ",".join(map(_write, value)) + "]"
    if isinstance(value, dict):
        names = sorted(value, key=lambda name: name.encode("utf-16-be"))
        return "{" + ",".join(f"{quoted(name)}:{_write(value[name])}" for name in names) + "}"
    return json.dumps(value)


def canonical(value):
    return _write(value).encode()


def key_bytes(text, binding):
    encoding = binding.get("key_encoding", "utf8")
    if on("key-text-trimmed"):
        text = text.strip()
    try:
        if encoding == "hex":
            key = base64.b16decode(text, casefold=True)
        elif encoding == "base64":
            key = base64.b64decode(text, validate=True)
            if base64.b64encode(key).decode() != text:
                raise Invalid("bad-key")
        else:
            key = text.encode()
    except ValueError:
        raise Invalid("bad-key") from None
    if len(key) < 32:
        raise Invalid("bad-key")
    return key


def _member(action, name):
    value = action.get(name)
    if isinstance(value, dict if name == "args" else str):
        return value
    if name not in V2 and isinstance(value, float) and value.is_integer():
        return value
    raise Invalid("malformed")


def _message(action, binding):
    if not isinstance(action, dict):
        raise Invalid("malformed")
    names = binding.get("members") or V1
    if binding.get("version") == 2:
        names, action = V2, action | {"version": "m1-action-v2"}
    signed = {}
    for name in names:
        value = _member(action, name)
        if name == "args" and binding.get("args_digest"):
            signed[binding["args_digest"]] = hashlib.sha256(canonical(value)).hexdigest()
        else:
            signed[name] = value
    message = canonical(list(signed.values()) if binding.get("envelope") == "array" else signed)
    if binding.get("leading_member"):
        lead = _member(action, binding["leading_member"])
        message = (lead if isinstance(lead, str) else _write(lead)).encode() + b"." + message
    return message


def verify(action, keys, binding):
    message = _message(action, binding)
    kid, claimed = _member(action, "digest_kid"), action.get("signed_digest")
    if not isinstance(claimed, str):
        raise Invalid("malformed")
    if kid not in keys:
        raise Invalid("unknown-kid")
    mac = hmac.digest(key_bytes(keys[kid], binding), message, "sha256")
    text = {
        "hex": mac.hex(),
        "base64": base64.b64encode(mac).decode(),
        "base64url": base64.urlsafe_b64encode(mac).decode().rstrip("="),
    }[binding.get("digest_encoding", "hex")]
    expected = (binding.get("digest_prefix") or "") + text
    if not hmac.compare_digest(expected.encode(), claimed.encode()):
        raise Invalid("bad-digest")
