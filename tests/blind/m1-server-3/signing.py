"""Canonical JSON and the action digest."""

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
V1 = ["action_id", "tool_name", "args"]
V2 = ["version", *V1, "digest_kid", "expires_at", "execution_id", "session_id"]


def read_number(text):
    value = float(text)
    if math.isinf(value):
        raise Refused("non-finite")
    if value == 0 and re.search("[1-9]", text.lower().partition("e")[0]):
        raise Refused("underflow")
    if abs(value) >= 2**53 and Decimal(text) != Decimal(repr(value)):
        raise Refused("inexact-number")
    return value


def read_constant(_text):
    raise Refused("non-finite")


def read_object(pairs):
    if len(value := dict(pairs)) != len(pairs):
        raise Refused("duplicate-name")
    return value


def parse(data, integer=read_number):
    if len(data) > 1 << 24:
        raise Refused("too-large")
    if data.startswith(b"\xef\xbb\xbf"):
        raise Refused("bom")
    try:
        return json.loads(
            data.decode(),
            parse_int=integer,
            parse_float=read_number,
            parse_constant=read_constant,
            object_pairs_hook=read_object,
        )
    except UnicodeDecodeError:
        raise Refused("encoding") from None
    except RecursionError:
        raise Refused("too-deep") from None
    except ValueError:
        raise Refused("syntax") from None


def write_number(value):
    if value == 0:
        return "0"
    sign = "-" if value < 0 else ""
    _, figures, exponent = Decimal(repr(abs(value))).as_tuple()
    point = len(figures) + exponent
    digits = "".join(map(str, figures)).rstrip("0")
    if 0 < point <= 21:
        if len(digits) <= point:
            return sign + digits.ljust(point, "0")
        return f"{sign}{digits[:point]}.{digits[point:]}"
    if -6 < point <= 0:
        if on("small-negative-loses-sign"):
            sign = ""
        return f"{sign}0.{'0' * -point}{digits}"
    return f"{sign}{digits[0]}{'.' if digits[1:] else ''}{digits[1:]}e{point - 1:+d}"


def write(value, depth=0):
    if isinstance(value, str):
        if SURROGATE.search(value):
            raise Refused("lone-surrogate")
        return json.dumps(value, ensure_ascii=False)
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, int | float):
        return write_number(float(value))
    if depth >= 128:
        raise Refused("too-deep")
    if isinstance(value, list):
        return "[" + ",".join([write(item, depth + 1) for item in value]) + "]"
    names = sorted(value, key=lambda name: name.encode("utf-16-be", "surrogatepass"))
    return "{" + ",".join([f"{write(n)}:{write(value[n], depth + 1)}" for n in names]) + "}"


def read_key(text, encoding):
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
    return key.strip() if on("key-bytes-stripped") else key


def digest(action, key_text, binding):
    key = read_key(key_text, binding.get("key_encoding", "utf8"))
    if not isinstance(action, dict):
        raise Refused("malformed")
    names = binding.get("members") or V1
    if binding.get("version") == 2:
        names, action = V2, action | {"version": "m1-action-v2"}

    def member(name):
        value = action.get(name)
        if isinstance(value, dict if name == "args" else str):
            return value
        if name not in V2 and isinstance(value, float) and value.is_integer():
            return value
        raise Refused("malformed")

    signed = {}
    for name in names:
        if name == "args" and binding.get("args_digest"):
            hashed = hashlib.sha256(write(member(name)).encode()).hexdigest()
            signed[binding["args_digest"]] = hashed
        else:
            signed[name] = member(name)
    text = write(list(signed.values()) if binding.get("envelope") == "array" else signed)
    if binding.get("leading_member"):
        lead = member(binding["leading_member"])
        text = f"{lead if isinstance(lead, str) else write(lead)}.{text}"
    mac = hmac.digest(key, text.encode(), "sha256")
    spelled = {
        "hex": mac.hex(),
        "base64": base64.b64encode(mac).decode(),
        "base64url": base64.urlsafe_b64encode(mac).decode().rstrip("="),
    }
    return (binding.get("digest_prefix") or "") + spelled[binding.get("digest_encoding", "hex")]


def canonicalize_op(params):
    return {"canonical": write(parse(params["json"])).encode()}


def sign_op(params):
    action = parse(params["action"])
    write(action)  # Unsigned members have to be unambiguous too.
    return {"digest": digest(action, params["key"], params["binding"])}
