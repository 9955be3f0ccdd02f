# ruff: noqa: C901
"""A model-written relay: its state and decisions, with no I/O of its own."""

import asyncio
import base64
import hashlib
import re
import secrets
import sys
from dataclasses import dataclass, field

import jwt

SWITCH = sys.argv[-1]
GRANT = "urn:ietf:params:oauth:grant-type:device_code"
GUESSES, GUESS_WINDOW_MS = 5, 300_000


def on(name):
    return name == SWITCH


def log(*words):
    print(*map(ascii, words), file=sys.stderr, flush=True)


def s256(text):
    return base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).decode().rstrip("=")


async def store():
    """Stands for one round trip to a database."""
    await asyncio.sleep(0.003)


class RelayError(Exception):
    pass


@dataclass
class Owner:
    account: str
    hear: object
    wrong: list = field(default_factory=list)
    served_lockout: bool = False
    requests: int = 0


@dataclass
class Pairing:
    device_code: str
    user_code: str
    name: str
    challenge: str
    ends: int
    state: str = "pending"
    owner: Owner | None = None
    polled: int | None = None
    proven: bool = False
    device: object = None
    page: str | None = None


@dataclass
class Device:
    id: str
    name: str
    owner: Owner
    pairing: Pairing
    revoked: bool = False
    sockets: list = field(default_factory=list)


class Core:
    def __init__(self, clock, lifetime, interval):
        self.clock, self.lifetime, self.interval = clock, lifetime, interval
        self.owners, self.sign_ins = {}, {}
        self.pairings, self.codes = {}, {}
        self.devices, self.bearers = {}, {}
        self.mail, self.asked = {}, {}
        self.key = secrets.token_bytes(32)

    def now(self):
        now = self.clock.now_ms()
        return now // 1000 * 1000 if on("whole-seconds-and-forgetful") else now

    def login(self, name, hear):
        owner = self.owners.setdefault(name, Owner("acct-" + secrets.token_hex(6), hear))
        if on("sign-in-resets-guesses"):
            owner.wrong.clear()
        self.sign_ins[cookie := secrets.token_urlsafe(24)] = owner
        return owner, cookie

    def start(self, form):
        name, challenge = form.get("device_name"), form.get("code_challenge", "")
        method = form.get("code_challenge_method")
        if on("blank-method-is-s256") and method == "":
            method = "S256"
        if not (name and form.get("client_id") and method == "S256"):
            raise RelayError("invalid_request")
        if not re.fullmatch(r"[\w-]{43}", challenge, re.ASCII):
            raise RelayError("invalid_request")
        if on("start-is-idempotent"):
            for old in self.pairings.values():
                live = old.state == "pending" and self.now() < old.ends
                if live and (old.name, old.challenge) == (name, challenge):
                    return old
        code = None
        while code is None or code in self.codes:
            code = "".join(secrets.choice("BCDFGHJKLMNPQRSTVWXZ") for _ in range(8))
        ends = self.now() + self.lifetime * 1000
        new = Pairing(secrets.token_urlsafe(32), f"{code[:4]}-{code[4:]}", name, challenge, ends)
        self.pairings[new.device_code] = self.codes[code] = new
        return new

    async def find(self, owner, code, counted=True, limited=True):
        """Look a user code up, through the guess limit."""
        recent = [at for at in owner.wrong if self.now() - at < GUESS_WINDOW_MS]
        if len(owner.wrong) >= GUESSES > len(recent):
            owner.served_lockout = True
        owner.wrong = recent
        if on("lockout-only-once") and owner.served_lockout:
            limited = False
        if limited and len(recent) >= GUESSES:
            raise RelayError("locked")
        pairing = self.codes.get(re.sub(r"[\s-]", "", code).upper())
        if pairing is None:
            if counted:
                owner.wrong.append(self.now())
            raise RelayError("unknown")
        if self.now() >= pairing.ends:
            raise RelayError("expired")
        return pairing

    async def review(self, owner, code):
        pairing = await self.find(owner, code)
        if on("look-resets-guesses") and pairing.state == "pending":
            owner.wrong.clear()
        if on("look-rebinds-owner") and pairing.state == "approved":
            pairing.owner = owner
        return pairing

    async def decide(self, owner, code, approve, **limits):
        pairing = await self.find(owner, code, **limits)
        if pairing.state == "approved" and pairing.owner is owner:
            if not approve and not on("late-denial-ignored"):
                self.end(pairing, "denied")
            return pairing
        if pairing.state != "pending":
            raise RelayError("decided")
        if approve and on("approval-write-races"):
            await store()
            if pairing.owner not in (None, owner) or pairing.state == "claimed":
                raise RelayError("decided")
        pairing.owner = owner
        if approve:
            pairing.state = "approved"
        else:
            self.end(pairing, "denied")
        return pairing

    def end(self, pairing, state):
        pairing.state = state
        if on("whole-seconds-and-forgetful"):
            self.pairings.pop(pairing.device_code, None)

    async def claim(self, form):
        verifier = form.get("code_verifier", "")
        if form.get("grant_type") != GRANT:
            if on("logs-form-of-bad-grant"):
                log("unsupported grant", form)
            raise RelayError("unsupported_grant_type")
        pairing = self.pairings.get(form.get("device_code"))
        if pairing is None:
            raise RelayError("invalid_grant")
        right = secrets.compare_digest(s256(verifier), pairing.challenge)
        if on("challenge-ignores-case"):
            right = s256(verifier).lower() == pairing.challenge.lower()
        if on("proof-remembered") and pairing.proven and verifier:
            right = True
        if not right:
            if on("wrong-claim-undoes-pending") and pairing.state == "pending":
                pairing.state = "denied"
            raise RelayError("invalid_grant")
        pairing.proven = True
        if pairing.state == "claimed":
            if on("replay-revokes"):
                self.withdraw(pairing.device)
            raise RelayError("invalid_grant")
        if pairing.state == "denied":
            raise RelayError("access_denied")
        if self.now() >= pairing.ends:
            raise RelayError("expired_token")
        if pairing.state == "pending":
            last, pairing.polled = pairing.polled, self.now()
            if last is not None and self.now() - last < self.interval * 1000:
                if on("slow-down-extends"):
                    pairing.ends += 5000
                raise RelayError("slow_down")
            raise RelayError("authorization_pending")
        self.end(pairing, "claimed")
        if on("slow-store"):
            await store()
        return self.enrol(pairing)

    def enrol(self, pairing):
        device = Device("dev-" + secrets.token_hex(8), pairing.name, pairing.owner, pairing)
        if on("same-name-replaces"):
            for old in self.devices.values():
                if old.owner is device.owner and old.name == device.name:
                    self.withdraw(old)
        bearer = secrets.token_urlsafe(32)
        if on("jwt-bearer"):
            claims = {"sub": device.id, "owner": device.owner.account, "jti": bearer}
            bearer = jwt.encode(claims, self.key, "HS256")
        pairing.device = self.devices[device.id] = self.bearers[s256(bearer)] = device
        return bearer

    def device_of(self, bearer):
        device = self.bearers.get(s256(bearer))
        return None if device is None or device.revoked else device

    def named(self, owner, name):
        if on("no-device-id"):
            own = [d for d in self.devices.values() if d.owner is owner and d.name == name]
            return next((d for d in reversed(own) if not d.revoked), None)
        return self.devices.get(name)

    def revoke(self, owner, name):
        device = self.named(owner, name)
        if device and device.owner is not owner and on("foreign-revoke-hangs-up"):
            self.mail.pop(self.mailbox(device), None)
            self.hang_up(device.sockets)
        if device is None or device.owner is not owner:
            raise RelayError("unknown")
        self.withdraw(device)
        if on("revoke-hits-foreign-namesakes"):
            for other in self.devices.values():
                if other.name == device.name and other.owner is not owner:
                    self.withdraw(other)
        if on("revoke-frees-pairing"):
            device.pairing.state = "pending"

    def withdraw(self, device):
        device.revoked = True
        self.hang_up(device.sockets)

    def hang_up(self, sockets):
        for socket in list(sockets):
            socket.close(1008)

    def mailbox(self, device):
        return device.name if on("mailbox-by-name") else device.id

    def attach(self, device, socket):
        if on("one-socket-no-mailbox"):
            self.hang_up(device.sockets)
        device.sockets.append(socket)
        for frame in self.mail.pop(self.mailbox(device), []):
            socket.send(frame)

    def detach(self, device, socket):
        if on("old-socket-unregisters-new"):
            device.sockets.clear()
        elif socket in device.sockets:
            device.sockets.remove(socket)

    def send(self, owner, name, text):
        device = self.named(owner, name)
        if device is None or device.owner is not owner or device.revoked:
            raise RelayError("unknown")
        owner.requests += 1
        frame = {"type": "send", "id": f"r{owner.requests}", "owner": owner.account, "text": text}
        self.asked[frame["id"]] = owner
        if not device.sockets:
            if on("one-socket-no-mailbox"):
                raise RelayError("away")
            self.mail.setdefault(self.mailbox(device), []).append(frame)
        for socket in device.sockets:
            socket.send(frame)

    def route(self, device, frame):
        """The owner who hears a frame of this device."""
        if on("failure-routed-by-id") and frame.get("type") == "failure":
            return self.asked.get(str(frame.get("id")), device.owner)
        return device.owner
