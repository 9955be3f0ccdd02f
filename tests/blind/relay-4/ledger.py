"""Accounts, pairings and devices of a model-written relay. It does no I/O but its log."""

import asyncio
import base64
import hashlib
import hmac
import json
import re
import secrets
import sys
import unicodedata
import uuid
from dataclasses import dataclass, field

ALPHABET = "BCDFGHJKLMNPQRSTVWXZ"
CHALLENGE = re.compile(r"[A-Za-z0-9_-]{43}")
VERIFIER = re.compile(r"[A-Za-z0-9._~-]{43,128}")
GUESS_LIMIT = 5
GUESS_WINDOW_MS = 900_000
DAY_MS = 86_400_000


class RefusalError(Exception):
    def __init__(self, code, status=400, pairing=None):
        super().__init__(code)
        self.code, self.status, self.pairing = code, status, pairing


@dataclass(eq=False)
class Account:
    name: str
    id: str = field(default_factory=lambda: "acct-" + secrets.token_hex(8))


@dataclass(eq=False)
class SignIn:
    account: Account
    form_token: str = field(default_factory=lambda: secrets.token_urlsafe(24))


@dataclass(eq=False)
class Pairing:
    device_code: str
    user_code: str
    name: str
    challenge: str
    deadline_ms: int
    interval_s: int
    state: str = "pending"
    owner: Account | None = None
    polled_ms: int | None = None
    verified: bool = False
    claiming: bool = False
    device: "Device | None" = None
    page: str | None = None


@dataclass(eq=False)
class Device:
    name: str
    owner: Account
    id: str = field(default_factory=lambda: "dev-" + secrets.token_hex(8))


def log(*words):
    print("relay:", *words, file=sys.stderr, flush=True)


def b64(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def sha(text):
    return hashlib.sha256(text.encode("utf-8", "replace")).digest()


def normal(code):
    return code.upper().replace("-", "").replace(" ", "")


async def round_trip():
    """What a call to a database costs."""
    await asyncio.sleep(0.005)


class Ledger:
    def __init__(self, clock, switch, lifetime_s, interval_s):
        self.clock, self.switch = clock, switch
        self.lifetime_s, self.interval_s = lifetime_s, interval_s
        self.accounts, self.sign_ins = {}, {}
        self.pairings, self.user_codes = {}, {}
        self.devices, self.bearers, self.revoked = {}, {}, {}
        self.misses = {}
        self.key = secrets.token_bytes(32)
        self.on_revoked = lambda device: None

    def now(self):
        now = self.clock.now_ms()
        return now - now % 1000 if self.switch == "whole-seconds-and-forgetful" else now

    def alive(self, pairing):
        if self.switch == "whole-seconds-and-forgetful":
            return self.now() <= pairing.deadline_ms and pairing.state in ("pending", "approved")
        return self.now() < pairing.deadline_ms

    async def store(self):
        if self.switch == "slow-store":
            await round_trip()

    def sign_in(self, name):
        account = self.accounts.setdefault(name, Account(name))
        cookie = secrets.token_urlsafe(32)
        self.sign_ins[cookie] = SignIn(account)
        return account, cookie

    def sweep(self):
        now = self.now()
        for pairing in list(self.pairings.values()):
            if pairing.state == "denied" and self.switch == "denied-keep-their-slots":
                continue
            if now > pairing.deadline_ms + 60_000:
                del self.pairings[pairing.device_code]
                del self.user_codes[normal(pairing.user_code)]
        if self.switch == "sweep-clears-guesses":
            self.misses = {k: v for k, v in self.misses.items() if len(v) >= GUESS_LIMIT}

    def full(self):
        if self.switch == "denied-keep-their-slots":
            return sum(p.state != "claimed" for p in self.pairings.values()) >= 50
        count = sum(
            self.alive(p) and p.state in ("pending", "approved") for p in self.pairings.values()
        )
        return count >= (10 if self.switch == "tight-limits" else 10_000)

    def good_name(self, name):
        if self.switch == "name-must-be-printable" and not name.isprintable():
            return False
        if self.switch == "tight-limits" and (len(name) > 64 or set(name) & set("<>")):
            return False
        return 1 <= len(name) <= 200 and all(unicodedata.category(c) != "Cc" for c in name)

    async def start(self, name, challenge, method):
        await self.store()
        if method == "" and self.switch == "empty-method-is-s256":
            method = "S256"
        if method != "S256" or not CHALLENGE.fullmatch(challenge) or not self.good_name(name):
            raise RefusalError("invalid_request")
        self.sweep()
        if self.switch == "repeated-start-shares-codes":
            for old in self.pairings.values():
                same = (old.name, old.challenge, old.state) == (name, challenge, "pending")
                if same and self.alive(old):
                    return old
        if self.full():
            raise RefusalError("temporarily_unavailable", 429)
        while (code := "".join(secrets.choice(ALPHABET) for _ in range(8))) in self.user_codes:
            pass
        device_code = secrets.token_urlsafe(32)
        if self.switch == "device-code-is-uuid1":
            device_code = str(uuid.uuid1(node=int.from_bytes(self.key[:6], "big")))
        deadline = self.now() + self.lifetime_s * 1000
        shown = f"{code[:4]}-{code[4:]}"
        pairing = Pairing(device_code, shown, name, challenge, deadline, self.interval_s)
        self.pairings[device_code] = self.user_codes[code] = pairing
        return pairing

    def find(self, account, code, browser=None, posted=False):
        """Look a user code up, through the guess limit."""
        key = browser if browser and self.switch == "page-guesses-per-sign-in" else account
        now = self.now()
        misses = self.misses[key] = [
            at for at in self.misses.get(key, []) if now - at < GUESS_WINDOW_MS
        ]
        pairing = self.user_codes.get(normal(code))
        if pairing and not self.alive(pairing):
            pairing = None
        exempt = pairing and posted and self.switch == "form-right-code-skips-lockout"
        if len(misses) >= GUESS_LIMIT and not exempt:
            raise RefusalError("too_many_guesses", 429)
        if pairing is None:
            misses.append(now)
            raise RefusalError("unknown_code", 404)
        if pairing.owner not in (None, account):
            raise RefusalError("already_decided", 409)
        return pairing

    async def decide(self, account, code, approve, browser=None):
        await self.store()
        pairing = self.find(account, code, browser, posted=True)
        form = browser is not None
        if pairing.state == "pending":
            if form and self.switch == "form-decision-not-atomic":
                await round_trip()
            pairing.state, pairing.owner = "approved" if approve else "denied", account
        elif pairing.state == "approved" and not approve:
            if self.switch == "first-decision-stands":
                raise RefusalError("already_decided", 409, pairing)
            if not (form and self.switch == "form-late-denial-ignored"):
                pairing.state = "denied"
        elif pairing.state == "claimed" and approve and form and self.switch == "form-rearms-claim":
            pairing.state = "approved"
        else:
            raise RefusalError("already_decided", 409, pairing)
        return pairing

    def proves(self, pairing, verifier):
        if pairing.verified and self.switch == "verifier-checked-once":
            return True
        if self.switch == "verifier-drops-non-ascii":
            verifier = verifier.encode("ascii", "ignore").decode()
        if self.switch == "malformed-verifier-keeps-lock":
            pairing.claiming = True
        if not VERIFIER.fullmatch(verifier):
            raise RefusalError("invalid_grant")
        pairing.claiming = False
        return hmac.compare_digest(b64(sha(verifier)), pairing.challenge)

    async def claim(self, device_code, verifier):
        await self.store()
        pairing = self.pairings.get(device_code)
        if pairing is None:
            raise RefusalError("invalid_grant")
        if not self.alive(pairing):
            forgetful = self.switch == "whole-seconds-and-forgetful"
            raise RefusalError("invalid_grant" if forgetful else "expired_token")
        if pairing.claiming:
            raise RefusalError("slow_down")
        if not self.proves(pairing, verifier):
            if self.switch == "wrong-claim-renews-lifetime":
                pairing.deadline_ms = self.now() + self.lifetime_s * 1000
            raise RefusalError("invalid_grant")
        pairing.verified = True
        if pairing.state == "denied":
            raise RefusalError("access_denied")
        if pairing.state == "claimed":
            if self.switch == "replay-revokes-and-names-replace":
                self.withdraw(pairing.device)
            raise RefusalError("invalid_grant")
        if pairing.state == "pending":
            raise RefusalError(await self.poll(pairing))
        pairing.state = "claimed"
        return self.enrol(pairing)

    async def poll(self, pairing):
        now, before = self.now(), pairing.polled_ms
        pairing.polled_ms = now
        if self.switch == "poll-writes-back-stale-state":
            row = pairing.state, pairing.owner
            await round_trip()
            pairing.state, pairing.owner = row
        last = now + pairing.interval_s * 1000 >= pairing.deadline_ms
        if last and self.switch == "last-poll-ends-pairing":
            pairing.deadline_ms = now
            return "expired_token"
        if before is not None and now - before < pairing.interval_s * 1000:
            pairing.interval_s += 5
            return "slow_down"
        return "authorization_pending"

    def enrol(self, pairing):
        if self.switch == "replay-revokes-and-names-replace":
            for old in self.devices.values():
                if (old.owner, old.name) == (pairing.owner, pairing.name):
                    self.withdraw(old)
        device = pairing.device = Device(pairing.name, pairing.owner)
        bearer = secrets.token_urlsafe(32)
        if self.switch == "jwt-bearer":
            claims = {"sub": device.id, "iat": self.now() // 1000, "jti": secrets.token_hex(16)}
            parts = ({"alg": "HS256", "typ": "JWT"}, claims)
            signed = ".".join(b64(json.dumps(part).encode()) for part in parts)
            bearer = signed + "." + b64(hmac.digest(self.key, signed.encode(), "sha256"))
        self.devices[device.id] = self.bearers[sha(bearer)] = device
        return bearer

    def is_revoked(self, device):
        at = self.revoked.get(device)
        if at is not None and self.switch == "revocation-entry-expires":
            return self.now() - at < DAY_MS
        return at is not None

    def authenticate(self, header):
        scheme, _, bearer = header.partition(" ")
        bearer = bearer.lstrip(" ")
        if self.switch == "bearer-is-second-word":
            bearer = bearer.partition(" ")[0]
        device = self.bearers.get(sha(bearer)) if scheme.lower() == "bearer" else None
        return None if device is None or self.is_revoked(device) else device

    def owned(self, account, device_id):
        device = self.devices.get(device_id)
        if device is None or device.owner is not account or self.is_revoked(device):
            raise RefusalError("unknown_device", 404)
        return device

    async def revoke(self, account, device_id):
        await self.store()
        if self.switch == "refused-revoke-closes-sockets" and device_id in self.devices:
            self.on_revoked(self.devices[device_id])
        self.withdraw(self.owned(account, device_id))

    def withdraw(self, device):
        self.revoked[device] = self.now()
        self.on_revoked(device)
