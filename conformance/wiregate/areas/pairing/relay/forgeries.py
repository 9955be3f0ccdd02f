"""Claims and credentials that are one step from the real thing."""

import hashlib
import re
from base64 import urlsafe_b64encode
from collections.abc import Callable, Iterable, Iterator

from wiregate.areas.pairing.relay.parties import Device
from wiregate.areas.pairing.relay.scene import Pairing, RelayScene
from wiregate.live.credentials import NO_CREDENTIAL, PLACES, Credential, Pairs, bearing, changed_at
from wiregate_ref import pkce


def _last_changed(text: str) -> str:
    """Not the very last character, whose spare bits a base64 decoder may ignore."""
    return changed_at(text, -3)


# What to change in a claim.
FORGED_CLAIMS: dict[str, Callable[[Pairing], dict[str, str | None]]] = {
    "another-verifier": lambda _: {"code_verifier": pkce.new_verifier()},
    "no-verifier": lambda _: {"code_verifier": None},
    "empty-verifier": lambda _: {"code_verifier": ""},
    "challenge-as-verifier": lambda p: {"code_verifier": p.challenge},
    "plain-at-the-claim": lambda p: {
        "code_verifier": p.challenge,
        "code_challenge_method": "plain",
    },
    "own-challenge": lambda p: {
        "code_verifier": (other := _last_changed(p.verifier)),
        "code_challenge": pkce.challenge_of(other),
    },
    "longer-verifier": lambda p: {"code_verifier": p.verifier + "A"},
    "verifier-in-other-case": lambda p: {"code_verifier": p.verifier.swapcase()},
    "non-ascii-verifier": lambda p: {"code_verifier": p.verifier + "é"},
    "user-code-as-device-code": lambda p: {"device_code": p.code},
    "no-device-code": lambda _: {"device_code": None},
    "near-device-code": lambda p: {"device_code": _last_changed(p.started.device_code)},
    "part-of-the-device-code": lambda p: {"device_code": p.started.device_code[:-4]},
}


def near_challenges(challenge: str) -> Iterator[str]:
    yield challenge[:-1].swapcase() + challenge[-1]
    yield changed_at(challenge, 0)
    yield _last_changed(challenge)
    yield challenge[:-3]
    yield challenge + "AAAA"


# What may be wrong with a claim that has the right verifier. Each takes another way out.
FLAWED_CLAIMS: tuple[dict[str, str | None], ...] = (
    {"grant_type": "authorization_code"},
    {"grant_type": None},
    {"client_id": "another-client"},
    {"client_id": None},
    {"device_code": "A" * 43},
    {"device_code": None},
    {"unknown_member": "1"},
)


# A start's method, and its challenge as a format for the verifier.
WEAK_STARTS: dict[str, tuple[str | None, str | None]] = {
    "plain": ("plain", "{}"),
    "no-method": (None, "{}"),
    "unknown-method": ("S512", "{}"),
    "no-challenge": ("S256", None),
    "neither": (None, None),
}


# What someone presents who is not that device, or has its bearer in the wrong place.
Forgery = Callable[[RelayScene, Device], Iterable[Credential]]


def _legacy(relay: RelayScene, device: Device) -> Iterator[Credential]:
    account, token = device.owner.account, relay.shared_token
    headers = (("x-account-id", account), ("x-token", token), ("x-device-id", device.id))
    query: Pairs = (("accountId", account), ("account_id", account), ("token", token))
    query += (("owner", account), ("device_id", device.id))
    yield Credential("an account id and the shared token", headers, query)


def _near(alter: Callable[[str], str]) -> Forgery:
    return lambda relay, device: [bearing(relay.secret(alter(device.bearer)), "a near miss")]


def _in_url(name: str) -> Forgery:
    return lambda _, device: [Credential(f"?{name}=", query=((name, device.bearer),))]


NOT_BEARERS: dict[str, Forgery] = {
    "nothing": lambda *_: [NO_CREDENTIAL],
    "empty": lambda *_: [bearing("", "an empty bearer")],
    "account-id": lambda _, device: [bearing(device.owner.account, "an account id")],
    "shared-token": lambda relay, _: [bearing(relay.shared_token, "the shared token")],
    "legacy-id-and-token": _legacy,
    "device-id": lambda _, device: [bearing(device.id, "a device's id")],
    "device-code": lambda _, device: [bearing(device.pairing.started.device_code, "a device code")],
    "verifier": lambda _, device: [bearing(device.pairing.verifier, "a verifier")],
}
NEAR_MISSES = {
    "one-character": _near(_last_changed),
    "prefix": _near(lambda bearer: bearer[: len(bearer) // 2]),
    "longer": _near(lambda bearer: bearer + "AAAA"),
}
IN_URL = {n.replace("_", "-"): _in_url(n) for n in ("access_token", "token", "bearer", "tkn")}
IN_OTHER_HEADERS: dict[str, Forgery] = {
    "cookies": lambda _, device: PLACES["cookies"](device.bearer),
    "other-headers": lambda _, device: PLACES["other-headers"](device.bearer),
}


def lookalikes(device: Device, other: Device) -> Iterator[Credential]:
    """More that is no bearer: what a sloppy lookup would find. `other` is the forger's own."""
    bearer = device.bearer
    words = (device.pairing.code, device.pairing.challenge, "constructor", "__proto__")
    yield from (bearing(word, repr(word)) for word in (*words, "null", "%", "*", ".*"))
    yield bearing(hashlib.sha256(bearer.encode()).hexdigest(), "the hash of a bearer")
    yield bearing(f"{bearer} x", "a bearer and another word")
    yield bearing(bearer.rstrip("=")[:-2], "a bearer without its end")
    if not (bearer[-16:].islower() or bearer[-16:].isupper() or bearer[-16:].isdigit()):
        yield bearing(bearer[:-16] + bearer[-16:].swapcase(), "a bearer in other letter case")
    if "." in bearer:
        yield bearing(bearer.rpartition(".")[0] + ".", "a bearer without its signature")
        unsigned = urlsafe_b64encode(b'{"alg":"none"}').decode().rstrip("=")
        yield bearing(f"{unsigned}.{bearer.split('.')[1]}.", "a bearer that claims no algorithm")
    else:  # A JWT library may well take these, so only an opaque bearer is tried.
        last = bearer[:-1] + chr(ord(bearer[-1]) + 1)
        for respelled in (f"{bearer}=", f"{bearer[:8]}.{bearer[8:]}", last):
            yield bearing(respelled, "a bearer that only decodes alike")
    for at in (len(bearer) // 8, len(bearer) // 2):
        yield bearing(changed_at(bearer, at), "a near miss")
    for mark in re.finditer("[.:]", bearer):
        spliced = bearer[: mark.end()] + other.bearer[mark.end() :]
        if spliced not in (bearer, other.bearer):
            yield bearing(spliced, "parts of two bearers")
