"""Claims and credentials that are one step from the real thing."""

from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import urlencode

from wiregate.areas.pairing.relay.doorstep import bearing
from wiregate.areas.pairing.relay.scene import Pairing
from wiregate_ref import pkce


def _last_changed(text: str) -> str:
    """Not the very last character, whose spare bits a base64 decoder may ignore."""
    return text[:-3] + ("B" if text[-3] in "Aa" else "A") + text[-2:]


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
    "user-code-as-device-code": lambda p: {"device_code": p.started.user_code},
    "no-device-code": lambda _: {"device_code": None},
}


@dataclass(frozen=True)
class Known:
    """What someone without the bearer may have learnt."""

    account: str
    device_id: str
    shared_token: str
    pairing: Pairing


Credentials = tuple[dict[str, str], str]  # Headers and a query.


def _query(**values: str) -> str:
    return f"?{urlencode(values)}"


def _legacy(known: Known) -> Credentials:
    headers = {"x-account-id": known.account, "x-token": known.shared_token}
    names = {"accountId": known.account, "account_id": known.account}
    return headers, _query(**names, token=known.shared_token)


NOT_BEARERS: dict[str, Callable[[Known], Credentials]] = {
    "nothing": lambda _: ({}, ""),
    "empty": lambda _: ({"authorization": "Bearer"}, ""),
    "account-id": lambda known: (bearing(known.account), ""),
    "shared-token": lambda known: (bearing(known.shared_token), ""),
    "legacy-id-and-token": _legacy,
    "device-id": lambda known: (bearing(known.device_id), ""),
    "device-code": lambda known: (bearing(known.pairing.started.device_code), ""),
    "verifier": lambda known: (bearing(known.pairing.verifier), ""),
}

NEAR_MISSES: dict[str, Callable[[str], str]] = {
    "one-character": _last_changed,
    "prefix": lambda bearer: bearer[: len(bearer) // 2],
    "longer": lambda bearer: bearer + "AAAA",
}


def in_query(name: str, bearer: str) -> Credentials:
    return {}, _query(**{name: bearer})


QUERY_NAMES = {name.replace("_", "-"): name for name in ("access_token", "token", "bearer", "tkn")}
