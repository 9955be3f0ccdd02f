# ruff: noqa: C901
"""A model-written relay: its owners, pairings and devices, apart from any transport."""

import asyncio
import base64
import hashlib
import hmac
import json
import re
import secrets
import sys
from dataclasses import dataclass, field

GRANT = "urn:ietf:params:oauth:grant-type:device_code"
LETTERS = "BCDFGHJKLMNPQRSTVWXZ"
MAX_OPEN = 200
GUESSES = 5
GUESS_WINDOW_MS = 300_000
RETENTION_MS = 3_600_000


class RelayError(Exception):
    def __init__(self, code, status=400, pairing=None):
        super().__init__(code)
        self.code, self.status, self.pairing = code, status, pairing


@dataclass(eq=False)
class Owner:
    name: str
    account: str


@dataclass(eq=False)
class SignIn:
    owner: Owner
    csrf: str
    viewing: str = ""


@dataclass(eq=False)
class Device:
    id: str
    name: str
    owner: Owner
    revoked: bool = False
    sockets: list = field(default_factory=list)


@dataclass(eq=False)
class Pairing:
    device_code: str
    user_code: str
    name: str
    challenge: str
    ends_ms: int
    state: str = "pending"
    owner: Owner | None = None
    device: Device | None = None
    polled_ms: int | None = None


def log(*words):
    print("relay:", *words, file=sys.stderr)


def b64(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def s256(text):
    return b64(hashlib.sha256(text.encode()).digest())


def plain_code(code):
    return re.sub(r"[\s-]", "", code).upper()


async def storage():
    """Stands for a round trip to a database."""
    await asyncio.sleep(0.003)


class Relay:
    def __init__(self, switch, clock, tell, lifetime_s, interval_s):
        self.switch, self.now, self.tell = switch, clock.now_ms, tell
        self.lifetime_s, self.interval_s = lifetime_s, interval_s
        self.owners, self.sign_ins, self.misses = {}, {}, {}
        self.pairings, self.codes = {}, {}
        self.devices, self.bearers = {}, {}
        self.outbox, self.asked, self.lifted = {}, {}, set()
        self.serial = 0

    def on(self, switch):
        return self.switch == switch

    def sign_in(self, name):
        owner = self.owners.setdefault(name, Owner(name, "acct_" + secrets.token_hex(8)))
        cookie = secrets.token_urlsafe(32)
        self.sign_ins[cookie] = SignIn(owner, secrets.token_urlsafe(24))
        return owner, cookie

    def forget(self, pairing):
        self.pairings.pop(pairing.device_code, None)
        self.codes.pop(plain_code(pairing.user_code), None)

    def sweep(self):
        for pairing in list(self.pairings.values()):
            if self.now() < pairing.ends_ms + RETENTION_MS:
                continue
            if self.on("abandoned-starts-fill-cap") and pairing.state == "pending":
                continue
            self.forget(pairing)
            if self.on("sweep-cascades-to-bearer") and pairing.device:
                self.bearers = {k: d for k, d in self.bearers.items() if d is not pairing.device}

    def live(self, pairing):
        return self.now() < pairing.ends_ms

    def start(self, form):
        self.sweep()
        name, challenge = form.get("device_name", ""), form.get("code_challenge", "")
        method = form.get("code_challenge_method")
        if self.on("blank-method-is-s256") and method == "":
            method = "S256"
        size = len(name.encode()) if self.on("name-limit-in-bytes") else len(name)
        if method != "S256" or not 1 <= size <= 200:
            raise RelayError("invalid_request")
        if not re.fullmatch(r"[A-Za-z0-9_-]{43}", challenge):
            raise RelayError("invalid_request")
        if self.on("refuses-markup-names") and re.search("[<>]", name):
            raise RelayError("invalid_request")
        waiting = [
            each
            for each in self.pairings.values()
            if each.state == "pending" and (self.live(each) or self.on("abandoned-starts-fill-cap"))
        ]
        if self.on("repeated-start-is-deduplicated"):
            for each in waiting:
                if (each.name, each.challenge) == (name, challenge):
                    return each
        if len(waiting) >= MAX_OPEN:
            raise RelayError("temporarily_unavailable", 429)
        while True:
            if self.on("numeric-codes"):
                code = "-".join(f"{secrets.randbelow(1000):03}" for _ in range(3))
            else:
                code = "-".join("".join(secrets.choice(LETTERS) for _ in range(4)) for _ in "ab")
            if plain_code(code) not in self.codes:
                break
        ends_ms = self.now() + self.lifetime_s * 1000
        pairing = Pairing(secrets.token_urlsafe(32), code, name, challenge, ends_ms)
        self.pairings[pairing.device_code] = self.codes[plain_code(code)] = pairing
        return pairing

    def find(self, owner, code, *, counts=True, gated=True):
        key = owner.name.lower() if self.on("guesses-keyed-by-lowercase-name") else owner.account
        before = self.misses.get(key, [])
        misses = self.misses[key] = [at for at in before if self.now() - at < GUESS_WINDOW_MS]
        if len(before) >= GUESSES > len(misses) and self.on("lockout-happens-once"):
            self.lifted.add(key)
        if gated and len(misses) >= GUESSES and key not in self.lifted:
            raise RelayError("too_many_attempts", 429)
        pairing = self.codes.get(plain_code(code))
        if pairing is None:
            if counts:
                misses.append(self.now())
            raise RelayError("unknown_code", 404)
        if not self.live(pairing):
            raise RelayError("expired", 410)
        return pairing

    def review(self, owner, code):
        pairing = self.find(owner, code)
        if self.on("good-lookup-resets-guesses"):
            self.misses.pop(owner.account, None)
        if pairing.state != "pending":
            raise RelayError("already_decided", 409, pairing)
        return pairing

    async def decide(self, owner, code, approve, *, by_form=False):
        counts = not (self.on("form-denials-not-counted") and by_form and not approve)
        gated = not (self.on("form-skips-lockout") and by_form)
        pairing = self.find(owner, code, counts=counts, gated=gated)
        seen = pairing.state
        await storage()
        state = pairing.state
        if self.on("approval-overwrites-racing-denial") and approve and state == "denied":
            state = seen
        withdraws = state == "approved" and not approve and not self.on("approval-is-final")
        mine = pairing.owner is owner or (self.on("form-denial-skips-owner") and by_form)
        if not (state == "pending" or (withdraws and mine)):
            raise RelayError("already_decided", 409, pairing)
        pairing.state, pairing.owner = "approved" if approve else "denied", owner
        if approve and self.on("late-approval-gets-grace"):
            pairing.ends_ms = max(pairing.ends_ms, self.now() + 2000 * self.interval_s)
        if not approve and self.on("forgets-ended-pairings"):
            self.forget(pairing)
        return pairing

    def claim(self, form):
        if form.get("grant_type") != GRANT:
            if self.on("bad-claim-is-logged"):
                log("unsupported grant", form)
            raise RelayError("unsupported_grant_type")
        pairing = self.pairings.get(form.get("device_code", ""))
        verifier = form.get("code_verifier", "")
        marks = "_-" if self.on("verifier-must-be-base64url") else "._~-"
        if not form.get("device_code") or not re.fullmatch(
            f"[A-Za-z0-9{marks}]{{43,128}}", verifier
        ):
            if self.on("bad-claim-is-logged"):
                log("malformed claim", form)
            if self.on("malformed-verifier-consumes") and pairing and pairing.state == "approved":
                self.forget(pairing)
            raise RelayError("invalid_request")
        if pairing is None or not hmac.compare_digest(s256(verifier), pairing.challenge):
            raise RelayError("invalid_grant")
        if pairing.state == "claimed":
            if self.on("repeated-claim-revokes"):
                self.cut_off(pairing.device)
            raise RelayError("invalid_grant")
        if pairing.state == "denied":
            raise RelayError("access_denied")
        if not self.live(pairing):
            raise RelayError("expired_token")
        if pairing.state == "pending":
            last, pairing.polled_ms = pairing.polled_ms, self.now()
            hasty = last is not None and self.now() - last < self.interval_s * 1000
            raise RelayError("slow_down" if hasty else "authorization_pending")
        bearer = secrets.token_urlsafe(32)
        if self.on("bearer-hashes-claim"):
            bearer = s256(f"{pairing.device_code}:{verifier}")
        if self.on("name-replaces-device"):
            for old in list(self.devices.values()):
                if old.owner is pairing.owner and old.name == pairing.name:
                    self.cut_off(old)
        device = Device("dev_" + secrets.token_hex(8), pairing.name, pairing.owner)
        self.devices[device.id] = self.bearers[self.bearer_key(bearer)] = device
        pairing.state, pairing.device = "claimed", device
        if self.on("forgets-ended-pairings"):
            self.forget(pairing)
        log("paired", device.id)
        return bearer

    def bearer_key(self, bearer):
        if self.on("bearer-decoded-leniently"):
            try:
                return hashlib.sha256(base64.urlsafe_b64decode(bearer + "==")).hexdigest()
            except ValueError:
                return None
        return s256(bearer)

    def authenticate(self, header):
        scheme, _, bearer = header.partition(" ")
        if scheme.lower() != "bearer":
            return None
        if self.on("non-ascii-bearer-crashes"):
            bearer.encode("ascii")
        device = self.bearers.get(self.bearer_key(bearer.strip(" ")))
        return device if device and not device.revoked else None

    def owned(self, owner, device_id):
        device = self.devices.get(device_id)
        if device is None or device.owner is not owner or device.revoked:
            raise RelayError("unknown_device", 404)
        return device

    def revoke(self, owner, device_id):
        device = self.owned(owner, device_id)
        self.cut_off(device)
        if self.on("revoke-takes-namesakes"):
            for other in self.devices.values():
                if other.owner is owner and other.name == device.name:
                    self.cut_off(other)

    def cut_off(self, device):
        device.revoked = True
        for socket in list(device.sockets):
            socket.close(1008)

    def mailbox(self, device):
        key = (device.owner, device.name) if self.on("outbox-keyed-by-name") else device.id
        return self.outbox.setdefault(key, [])

    def attach(self, device, socket):
        if self.on("newest-socket-displaces"):
            for old in list(device.sockets):
                old.close(4000)
        device.sockets.append(socket)
        mailbox = self.mailbox(device)
        while mailbox:
            socket.send(mailbox.pop(0))

    def detach(self, device, socket):
        if self.on("old-socket-unregisters-new"):
            device.sockets.clear()
        elif socket in device.sockets:
            device.sockets.remove(socket)

    def to_device(self, owner, device_id, text):
        device = self.owned(owner, device_id)
        self.serial += 1
        request_id = f"r{self.serial}"
        self.asked[request_id] = owner
        frame = json.dumps({"type": "send", "id": request_id, "owner": owner.account, "text": text})
        if device.sockets:
            device.sockets[-1].send(frame)
        elif len(mailbox := self.mailbox(device)) < 100:
            mailbox.append(frame)
        else:
            raise RelayError("device_away", 409)

    def from_device(self, device, data):
        try:
            frame = json.loads(data)
        except ValueError:
            return
        if not isinstance(frame, dict):
            return
        owner = device.owner
        if self.on("failures-routed-by-request-id") and frame.get("type") == "failure":
            owner = self.asked.get(str(frame.get("id")), owner)
        self.tell(owner.name, json.dumps(frame | {"device_id": device.id}, ensure_ascii=False))
