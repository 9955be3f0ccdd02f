"""Canonical JSON and the action digest."""

import base64
import hashlib
import hmac
import json
import math
import re
from decimal import Decimal

from switches import on

from wiregate_kit import Refused

V1 = ["action_id", "tool_name", "args"]
V2 = ["version", *V1, "digest_kid", "expires_at", "execution_id", "session_id"]
SURROGATE = re.compile("[\ud800-\udfff]")
quote = json.encoder.encode_basestring


def spell(number):
    if number == 0:
        return "0"
    mantissa, _, exponent = repr(abs(number)).partition("e")
    whole, _, fraction = mantissa.partition(".")
    digits = (whole + fraction).lstrip("0")
    point = len(digits) - len(fraction) + int(exponent or 0)
    digits = digits.rstrip("0")
    if len(digits) <= point <= 21:
        text = digits.ljust(point, "0")
    elif 0 < point <= 21:
        text = f"{digits[:point]}.{digits[point:]}"
    elif -6 < point <= 0:
        text = "0." + "0" * -point + digits
    else:
        text = f"{digits[0]}.{digits[1:]}".rstrip(".") + f"e{point - 1:+d}"
    return "-" + text if number < 0 else text


def _number(text):
    value = float(text)
    if not math.isfinite(value):
        raise Refused("non-finite")
    if value == 0 and text.lower().partition("e")[0].strip("-0."):
        raise Refused("underflow")
    if abs(value) >= 2**53 and Decimal(text) != Decimal(spell(value)):
        raise Refused("inexact-number")
    return value


def _members(pairs):
    members = dict(pairs)
    if len(members) != len(pairs):
        raise Refused("duplicate-name")
    return members


def parse(data, integer=_number):
    if len(data) > 1 << 24:
        raise Refused("too-large")
    if data.startswith(b"\xef\xbb\xbf"):
        raise Refused("bom")
    try:
        return json.loads(
            data.decode(),
            parse_int=integer,
            parse_float=_number,
            parse_constant=_number,
            object_pairs_hook=_members,
        )
    except UnicodeDecodeError:
        raise Refused("encoding") from None
    except RecursionError:
        raise Refused("too-deep") from None
    except ValueError:
        raise Refused("syntax") from None


def _write(value, depth):
    if isinstance(value, str):
        if SURROGATE.search(value):
            raise Refused("lone-surrogate")
        return quote(value)
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, int | float):
        return spell(float(value))
    if depth >= 128:
        raise Refused("too-deep")
    if isinstance(value, list):
        return "[" + ",".join([_write(each, depth + 1) for each in value]) + "]"
    names = sorted(value, key=lambda name: name.encode("utf-16-be", "surrogatepass"))
    return "{" + ",".join([f"{_write(n, 0)}:{_write(value[n], depth + 1)}" for n in names]) + "}"


def canonical(value):
    return _write(value, 0).encode()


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
                raise Refused("bad-key")
        else:
            key = text.encode()
    except ValueError:
        raise Refused("bad-key") from None
    if len(key) < 32:
        raise Refused("bad-key")
    return key


def sign(action, key, binding):
    canonical(action)
    if not isinstance(action, dict):
        raise Refused("malformed")
    names = binding.get("members") or V1
    if binding.get("version") == 2:
        names, action = V2, action | {"version": "m1-action-v2"}

    def member(name):
        value = action.get(name)
        whole = name not in V2 and type(value) in (int, float) and value == int(value)
        if not whole and not isinstance(value, dict if name == "args" else str):
            raise Refused("malformed")
        return value

    signed = {}
    for name in names:
        if name == "args" and binding.get("args_digest"):
            signed[binding["args_digest"]] = hashlib.sha256(canonical(member(name))).hexdigest()
        else:
            signed[name] = member(name)
    message = canonical(list(signed.values()) if binding.get("envelope") == "array" else signed)
    if binding.get("leading_member"):
        lead = member(binding["leading_member"])
        message = (lead.encode() if isinstance(lead, str) else canonical(lead)) + b"." + message
    mac = hmac.digest(key_bytes(key, binding), message, "sha256")
    text = {
        "hex": mac.hex(),
        "base64": base64.b64encode(mac).decode(),
        "base64url": base64.urlsafe_b64encode(mac).decode().rstrip("="),
    }[binding.get("digest_encoding", "hex")]
    return (binding.get("digest_prefix") or "") + text
