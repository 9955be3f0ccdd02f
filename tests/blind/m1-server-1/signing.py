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

V1 = ["action_id", "tool_name", "args"]
V2 = ["version", *V1, "digest_kid", "expires_at", "execution_id", "session_id"]


def spell(number):
    if number == 0:
        return "0"
    sign, digits, exponent = Decimal(repr(number)).as_tuple()
    point = len(digits) + exponent
    text = "".join(map(str, digits)).rstrip("0")
    if len(text) <= point <= 21:
        text = text.ljust(point, "0")
    elif 0 < point <= 21:
        text = f"{text[:point]}.{text[point:]}"
    elif -6 < point <= 0:
        text = "0." + "0" * -point + text
    else:
        text = f"{text[0]}{'.' if text[1:] else ''}{text[1:]}e{point - 1:+d}"
    return "-" * sign + text


def _double(text):
    number = float(text)
    if math.isinf(number):
        raise Refused("non-finite")
    if number == 0 and re.match(r"[^eE]*[1-9]", text):
        raise Refused("underflow")
    if abs(number) >= 2**53 and Decimal(text) != Decimal(repr(number)):
        raise Refused("inexact-number")
    return number


def _integer(text):
    number = _double(text)
    return int(text) if number else 0


def plain_integer(text):
    if math.isinf(float(text)):
        raise Refused("non-finite")
    return int(text)


def _constant(_text):
    raise Refused("non-finite")


def _members(pairs):
    members = dict(pairs)
    if len(members) != len(pairs):
        raise Refused("duplicate-name")
    return members


def parse(data, integer=_integer):
    if len(data) > 1 << 24:
        raise Refused("too-large")
    if data.startswith(b"\xef\xbb\xbf"):
        raise Refused("bom")
    try:
        return json.loads(
            data.decode(),
            parse_float=_double,
            parse_int=integer,
            parse_constant=_constant,
            object_pairs_hook=_members,
        )
    except UnicodeDecodeError:
        raise Refused("encoding") from None
    except RecursionError:
        raise Refused("too-deep") from None
    except ValueError:
        raise Refused("syntax") from None


def _units(name):
    return name.encode("utf-16-be", "surrogatepass")


def _write(value, depth, order):
    if isinstance(value, str):
        return json.encoder.encode_basestring(value)
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, int | float):
        return spell(float(value))
    if depth == 128:
        raise Refused("too-deep")
    if isinstance(value, list):
        order = None if on("order-lost-in-arrays") else order
        return "[" + ",".join([_write(each, depth + 1, order) for each in value]) + "]"
    members = [
        _write(name, depth, order) + ":" + _write(value[name], depth + 1, order)
        for name in sorted(value, key=order)
    ]
    return "{" + ",".join(members) + "}"


def canonical(value):
    try:
        return _write(value, 0, _units).encode()
    except UnicodeEncodeError:
        raise Refused("lone-surrogate") from None


def key_text(secret, binding):
    if binding.get("key_encoding") == "base64":
        return base64.b64encode(secret).decode()
    return secret.hex()


def _key_bytes(text, encoding):
    if on("key-trimmed"):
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

    def member(name):
        value = action.get(name)
        kinds = (dict,) if name == "args" else (str,) if name in V2[1:] else (str, int)
        if type(value) not in kinds:
            raise Refused("malformed")
        return value

    second = binding.get("version") == 2
    signed = {}
    for name in V2 if second else binding.get("members") or V1:
        if second and name == "version":
            signed[name] = "m1-action-v2"
        elif name == "args" and binding.get("args_digest"):
            signed[binding["args_digest"]] = hashlib.sha256(canonical(member(name))).hexdigest()
        else:
            signed[name] = member(name)
    data = canonical(list(signed.values()) if binding.get("envelope") == "array" else signed)
    if binding.get("leading_member"):
        data = f"{member(binding['leading_member'])}.".encode() + data
    mac = hmac.digest(_key_bytes(key, binding.get("key_encoding")), data, "sha256")
    spellings = {
        "hex": mac.hex(),
        "base64": base64.b64encode(mac).decode(),
        "base64url": base64.urlsafe_b64encode(mac).decode().rstrip("="),
    }
    return (binding.get("digest_prefix") or "") + spellings[binding.get("digest_encoding", "hex")]
