"""Canonical JSON and the digest."""

import base64
import hashlib
import hmac
import json
import math
import re
from decimal import Decimal

from switch import on

from wiregate_kit import Refused

SURROGATE = re.compile("[\ud800-\udfff]")
quote = json.JSONEncoder(ensure_ascii=False).encode
V1 = ["action_id", "tool_name", "args"]
V2 = ["version", *V1, "digest_kid", "expires_at", "execution_id", "session_id"]


def spell(number):
    if number == 0:
        return "0"
    if number < 0:
        return "-" + spell(-number)
    mantissa, _, exponent = repr(number).partition("e")
    whole, _, fraction = mantissa.partition(".")
    digits = (whole + fraction).lstrip("0")
    point = len(digits) - len(fraction) + int(exponent or 0)
    digits = digits.rstrip("0")
    if len(digits) <= point <= 21:
        return digits.ljust(point, "0")
    if 0 < point <= 21:
        return f"{digits[:point]}.{digits[point:]}"
    if -6 < point <= 0:
        return "0." + "0" * -point + digits
    return f"{digits[0]}{'.' if digits[1:] else ''}{digits[1:]}e{point - 1:+d}"


def _number(text):
    value = float(text)
    if math.isinf(value):
        raise Refused("non-finite")
    if value == 0 and text.lower().partition("e")[0].strip("-0."):
        raise Refused("underflow")
    if abs(value) >= 2**53 and Decimal(text) != Decimal(spell(value)):
        raise Refused("inexact-number")
    return value


def _constant(_text):
    raise Refused("non-finite")


def _object(pairs):
    members = dict(pairs)
    if len(members) != len(pairs):
        raise Refused("duplicate-name")
    return members


def parse(data):
    if len(data) > 1 << 24:
        raise Refused("too-large")
    if data.startswith(b"\xef\xbb\xbf"):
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


def _order(name):
    if on("names-sorted-escaped"):
        name = quote(name)[1:-1]
    return name.encode("utf-16-be", "surrogatepass")


def write(value, depth=0):
    if isinstance(value, float):
        return spell(value)
    if not isinstance(value, list | dict):
        text = quote(value)
        if SURROGATE.search(text):
            raise Refused("lone-surrogate")
        return text
    if depth >= 128:
        raise Refused("too-deep")
    if isinstance(value, list):
        return "[" + ",".join([write(each, depth + 1) for each in value]) + "]"
    names = sorted(value, key=_order)
    return "{" + ",".join([f"{write(n)}:{write(value[n], depth + 1)}" for n in names]) + "}"


def key_bytes(text, encoding):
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
    write(action)  # The unsigned members have to be unambiguous too.
    if not isinstance(action, dict):
        raise Refused("malformed")

    def member(name):
        value = action.get(name)
        added = name not in V2 and isinstance(value, float) and value.is_integer()
        if not added and not isinstance(value, dict if name == "args" else str):
            raise Refused("malformed")
        return value

    names = binding.get("members") or V1
    if binding.get("version") == 2:
        names, action = V2, action | {"version": "m1-action-v2"}
    signed = {}
    for name in names:
        if name == "args" and binding.get("args_digest"):
            hashed = hashlib.sha256(write(member(name)).encode())
            signed[binding["args_digest"]] = hashed.hexdigest()
        else:
            signed[name] = member(name)
    text = write(list(signed.values()) if binding.get("envelope") == "array" else signed)
    if binding.get("leading_member"):
        lead = member(binding["leading_member"])
        text = f"{lead if isinstance(lead, str) else write(lead)}.{text}"
    mac = hmac.digest(key_bytes(key, binding.get("key_encoding")), text.encode(), "sha256")
    spellings = {
        "hex": mac.hex(),
        "base64": base64.b64encode(mac).decode(),
        "base64url": base64.urlsafe_b64encode(mac).decode().rstrip("="),
    }
    return (binding.get("digest_prefix") or "") + spellings[binding.get("digest_encoding", "hex")]
