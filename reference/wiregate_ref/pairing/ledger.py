"""What a relay knows: its pairings and its devices. Nothing here does any I/O.

No method waits, so in one event loop each is atomic. A relay with a database needs a conditional
write wherever a state changes here.
"""

import hashlib
import secrets
from dataclasses import dataclass, field
from typing import Literal

from wiregate_ref import pkce
from wiregate_ref.clock import Clock
from wiregate_ref.pairing.messages import DEFAULT_INTERVAL_SECONDS, SLOW_DOWN_MS, Claim, Start
from wiregate_ref.refusal import Refusal

State = Literal["pending", "approved", "denied", "expired", "claimed"]

CODE_LETTERS = "BCDFGHJKLMNPQRSTVWXZ"  # No vowels, so no words; no look-alikes.
MAX_PAIRINGS = 10_000

_ERRORS: dict[State, str] = {
    "pending": "authorization_pending",
    "denied": "access_denied",
    "expired": "expired_token",
    "claimed": "invalid_grant",
}


@dataclass(frozen=True)
class Terms:
    lifetime_s: int = 600
    interval_s: int = DEFAULT_INTERVAL_SECONDS
    guess_limit: int = 5


@dataclass
class Pairing:
    request: Start
    device_code: str = field(repr=False)
    user_code: str
    expires_at_ms: int
    interval_ms: int
    state: State = "pending"
    owner: str = ""
    next_claim_ms: int = 0


@dataclass(frozen=True)
class Device:
    id: str
    name: str
    owner: str
    user_code: str  # With the time, it tells two devices of one name apart.
    paired_at_ms: int


def _typed(user_code: str) -> str:
    return "".join(filter(str.isalnum, user_code)).upper()


def _fingerprint(secret: str) -> bytes:
    """Looking up a hash leaks no prefix by timing, and a dump of the devices holds no bearer."""
    return hashlib.sha256(secret.encode(errors="replace")).digest()


class Ledger:
    def __init__(self, clock: Clock, terms: Terms) -> None:
        self._clock, self.terms = clock, terms
        self._by_device_code: dict[bytes, Pairing] = {}  # Oldest first.
        self._by_user_code: dict[str, Pairing] = {}
        self._devices: dict[bytes, Device] = {}
        self._wrong_guesses: dict[str, dict[str, int]] = {}

    def start(self, request: Start) -> Pairing:
        self._forget_old_pairings()
        if len(self._by_device_code) >= MAX_PAIRINGS:
            raise Refusal("slow_down", "too many pairings are open")
        letters = ""
        while not letters or letters in self._by_user_code:
            letters = "".join(secrets.choice(CODE_LETTERS) for _ in range(8))
        pairing = Pairing(
            request,
            device_code=secrets.token_urlsafe(32),
            user_code=f"{letters[:4]}-{letters[4:]}",
            expires_at_ms=self._clock.monotonic_ms() + self.terms.lifetime_s * 1000,
            interval_ms=self.terms.interval_s * 1000,
        )
        self._by_device_code[_fingerprint(pairing.device_code)] = pairing
        self._by_user_code[letters] = pairing
        return pairing

    def review(self, owner: str, user_code: str) -> Pairing:
        """The undecided pairing with this code. Each wrong code counts once against `owner`."""
        now_ms = self._clock.monotonic_ms()
        since_ms = now_ms - self.terms.lifetime_s * 1000
        guesses = {c: at for c, at in self._wrong_guesses.get(owner, {}).items() if at > since_ms}
        if len(guesses) >= self.terms.guess_limit:
            raise Refusal("too-many-guesses", "Too many wrong codes. Try again later.")
        pairing = self._by_user_code.get(_typed(user_code))
        if pairing is None:
            self._wrong_guesses[owner] = guesses | {_typed(user_code): now_ms}
        if pairing is None or self._state_of(pairing) != "pending":
            raise Refusal("unknown-code", "That code is wrong, used or expired.")
        return pairing

    def decide(self, owner: str, user_code: str, approve: bool) -> Pairing:
        pairing = self.review(owner, user_code)
        pairing.state, pairing.owner = "approved" if approve else "denied", owner
        return pairing

    def claim(self, claim: Claim) -> str:
        """The bearer, once. The reason of a Refusal is the error code to answer with."""
        pairing = self._by_device_code.get(_fingerprint(claim.device_code))
        # Before anything else, so that whoever lacks the verifier learns and changes nothing.
        if pairing is None or not pkce.proves(claim.code_verifier, pairing.request.code_challenge):
            raise Refusal("invalid_grant", "no such pairing")
        state = self._state_of(pairing)
        if state == "pending":
            self._keep_pace(pairing)
        if state != "approved":
            raise Refusal(_ERRORS[state], f"the pairing is {state}")
        pairing.state = "claimed"
        bearer = secrets.token_urlsafe(32)
        name, now_ms = pairing.request.device_name, self._clock.now_ms()
        device = Device(secrets.token_hex(8), name, pairing.owner, pairing.user_code, now_ms)
        self._devices[_fingerprint(bearer)] = device
        return bearer

    def device(self, bearer: str) -> Device | None:
        return self._devices.get(_fingerprint(bearer))

    def devices(self, owner: str) -> list[Device]:
        return [device for device in self._devices.values() if device.owner == owner]

    def owned(self, owner: str, device_id: str) -> Device:
        for device in self.devices(owner):
            if device.id == device_id:
                return device
        raise Refusal("unknown-device", "You have no such device.")

    def revoke(self, device: Device) -> None:
        self._devices = {key: kept for key, kept in self._devices.items() if kept != device}

    def _state_of(self, pairing: Pairing) -> State:
        is_open = pairing.state in ("pending", "approved")
        if is_open and self._clock.monotonic_ms() >= pairing.expires_at_ms:
            pairing.state = "expired"
        return pairing.state

    def _keep_pace(self, pairing: Pairing) -> None:
        now_ms = self._clock.monotonic_ms()
        early = now_ms < pairing.next_claim_ms
        pairing.interval_ms += SLOW_DOWN_MS if early else 0
        pairing.next_claim_ms = now_ms + pairing.interval_ms
        if early:
            raise Refusal("slow_down", "the last claim was too recent")

    def _forget_old_pairings(self) -> None:
        """A pairing is kept for a second lifetime, so that a late claim is told why it fails."""
        before_ms = self._clock.monotonic_ms() - self.terms.lifetime_s * 1000
        while self._by_device_code:
            key, oldest = next(iter(self._by_device_code.items()))
            if oldest.expires_at_ms > before_ms:
                return
            del self._by_device_code[key], self._by_user_code[_typed(oldest.user_code)]
