# ruff: noqa: C901, SIM102
"""The state of a model-written relay: owners, pairings and devices."""

import asyncio
import base64
import hashlib
import hmac
import json
import re
import secrets
import sys
from dataclasses import dataclass, field


class No(Exception):
    pass


def b64(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def log(text):
    print("relay:", text, file=sys.stderr, flush=True)


@dataclass(eq=False)
class Owner:
    name: str
    account: str
    cookie: str
    wrong: int = 0
    locked_until: int = 0
    requests: int = 0


@dataclass(eq=False)
class Device:
    id: str
    name: str
    owner: Owner
    bearer: str
    revoked: bool = False
    sockets: list = field(default_factory=list)
    mail: list = field(default_factory=list)


@dataclass(eq=False)
class Pairing:
    device_code: str
    user_code: str
    name: str
    challenge: str
    dies: int
    state: str = "pending"
    owner: Owner | None = None
    device: Device | None = None
    polled: int | None = None
    used_at: int = 0
    shown: dict | None = None


class Hub:
    def __init__(self, switch, clock, heard, options):
        self.switch, self.now, self.heard = switch, clock.now_ms, heard
        self.lifetime = options.get("lifetime_s", 90 if self.on("short-life") else 600)
        self.interval = options.get("interval_s", 5)
        self.owners, self.pairings, self.codes, self.devices = {}, {}, {}, {}
        self.bearers, self.asked, self.cache = {}, {}, {}
        self.key = secrets.token_bytes(32)

    def on(self, name):
        return self.switch == name

    async def commit(self):
        """Stands for a round trip to the database."""
        await asyncio.sleep(0.004)

    def sign_in(self, name):
        if name not in self.owners:
            self.owners[name] = Owner(name, f"acct-{secrets.token_hex(6)}", secrets.token_hex(20))
        return self.owners[name]

    def tell(self, owner, **message):
        self.heard(owner.name, json.dumps(message))

    def start(self, form):
        name, challenge = form.get("device_name", ""), form.get("code_challenge", "")
        method = form.get("code_challenge_method", "S256" if self.on("method-default") else "")
        if not 0 < len(name) <= 200 or method != "S256":
            raise No("invalid_request")
        optional = self.on("empty-challenge") and form.get("code_challenge") == ""
        if not optional and not re.fullmatch(r"[A-Za-z0-9_-]{43}", challenge):
            raise No("invalid_request")
        for old in list(self.pairings.values()):
            if self.now() >= old.dies:
                del self.pairings[old.device_code], self.codes[old.user_code]
                if self.on("sweep-cascades") and old.device:
                    self.bearers.pop(old.device.bearer, None)
            elif self.on("idempotent-start") and old.state == "pending":
                if (old.name, old.challenge) == (name, challenge):
                    return old
        letters = "".join(secrets.choice("BCDFGHJKLMNPQRSTVWXZ") for _ in range(8))
        code = f"{letters[:4]}-{letters[4:]}"
        dies = self.now() + self.lifetime * 1000
        pairing = Pairing(secrets.token_urlsafe(32), code, name, challenge, dies)
        self.pairings[pairing.device_code] = self.codes[code] = pairing
        return pairing

    def find(self, owner, code, counts=True):
        if self.now() < owner.locked_until and not (self.on("page-skips-lock") and not counts):
            raise No("locked")
        pairing = self.codes.get(code.strip().upper())
        if pairing and self.now() < pairing.dies:
            return pairing
        if counts:
            owner.wrong += 1
            if owner.wrong % 5 == 0 and not (self.on("locks-once") and owner.wrong > 5):
                owner.locked_until = self.now() + 300_000
        raise No("unknown")

    def review(self, owner, code, page=False):
        pairing = self.find(owner, code, not (page and self.on("page-skips-lock")))
        if self.on("look-resets-count"):
            owner.wrong = 0
        if self.on("look-reopens") and pairing.state == "denied":
            pairing.state = "pending"
        if pairing.state != "pending":
            raise No("decided")
        if not (self.on("view-cached") and pairing.shown):
            pairing.shown = {
                "device_name": pairing.name,
                "user_code": pairing.user_code,
                "account": owner.account,
            }
        return pairing.shown

    async def decide(self, owner, code, approve):
        pairing = self.find(owner, code, approve or not self.on("deny-uncounted"))
        if not self.on("decide-race"):
            await self.commit()
        allowed = pairing.state == "pending"
        if self.on("anyone-cancels") and not approve and pairing.state == "approved":
            allowed = True
        if self.on("owner-reapproves") and pairing.state == "claimed" and pairing.owner is owner:
            allowed = approve
        if not allowed:
            raise No("decided")
        if self.on("decide-race"):
            await self.commit()
        pairing.state, pairing.owner = "approved" if approve else "denied", owner
        if self.on("approval-grace"):
            pairing.dies = max(pairing.dies, self.now() + 2000 * self.interval)
        if self.on("approves-namesakes") and approve:
            for other in self.pairings.values():
                if other.name == pairing.name and other.state == "pending":
                    other.state, other.owner = "approved", owner
        if self.on("forgets-ended") and not approve:
            self.pairings.pop(pairing.device_code, None)
            self.codes.pop(pairing.user_code, None)
        return pairing

    async def claim(self, form):
        if form.get("grant_type") != "urn:ietf:params:oauth:grant-type:device_code":
            raise No("unsupported_grant_type")
        await self.commit()
        pairing, verifier = (
            self.pairings.get(form.get("device_code")),
            form.get("code_verifier", ""),
        )
        if not pairing:
            raise No("invalid_grant")
        if self.now() >= pairing.dies:
            if self.on("logs-expired-claim"):
                log(f"claim of an expired pairing: {form}")
            raise No("invalid_grant" if self.on("forgets-ended") else "expired_token")
        formed = re.fullmatch(r"[A-Za-z0-9._~-]{43,128}", verifier)
        if self.on("verifier-alphabet"):
            formed = re.fullmatch(r"[A-Za-z0-9_-]{43,128}", verifier)
        right = formed and b64(hashlib.sha256(verifier.encode()).digest()) == pairing.challenge
        if not right and pairing.challenge:
            if self.on("early-forgery-voids") and pairing.state == "pending":
                pairing.state = "denied"
            raise No("invalid_grant")
        if pairing.state == "pending":
            last, pairing.polled = pairing.polled, self.now()
            fast = last is not None and self.now() - last < self.interval * 1000
            if fast and self.on("slow-down-extends"):
                pairing.dies += 5000
            if fast and (self.on("slows-down") or self.on("slow-down-extends")):
                raise No("slow_down")
            raise No("authorization_pending")
        if pairing.state == "denied":
            raise No("access_denied")
        if pairing.state == "claimed":
            if self.on("replay-revokes"):
                self.withdraw(pairing.device)
            unused = not pairing.used_at and not pairing.device.revoked
            if self.on("resends-unused") and unused:
                return pairing.device.bearer
            raise No("invalid_grant")
        pairing.state = "claimed"
        device_id, bearer = f"dev-{secrets.token_hex(8)}", secrets.token_urlsafe(32)
        if self.on("bearer-embeds-code"):
            body = b64(json.dumps({"jti": pairing.device_code}).encode())
            signed = b64(b'{"alg":"HS256","typ":"JWT"}') + "." + body
            bearer = f"{signed}.{b64(hmac.digest(self.key, signed.encode(), 'sha256'))}"
        device = Device(device_id, pairing.name, pairing.owner, bearer)
        for old in list(self.devices.values()):
            if old.name != device.name:
                continue
            if old.owner is device.owner:
                if self.on("replaces-namesake"):
                    self.withdraw(old)
                if self.on("upsert-revives"):
                    old.revoked = False
            elif self.on("name-is-global"):
                self.withdraw(old)
        pairing.device = self.devices[device_id] = self.bearers[bearer] = device
        self.tell(device.owner, type="paired", device_id=device_id, name=device.name)
        return bearer

    def authenticate(self, header, route):
        scheme, _, token = header.partition(" ")
        if scheme.lower() != "bearer":
            return None
        device = self.bearers.get(token)
        if not device and route == "control":
            if self.on("control-ignores-case"):
                device = {k.lower(): v for k, v in self.bearers.items()}.get(token.lower())
            if self.on("control-takes-device-code") and token in self.pairings:
                device = self.pairings[token].device
        if device and device.revoked:
            if self.on("logs-revoked-bearer") and route == "control":
                log(f"a revoked device tried to connect: {header}")
            cached = route == "control" and self.now() < self.cache.get(token, 0)
            return device if self.on("reconnect-cache") and cached else None
        for pairing in self.pairings.values():
            if device and pairing.device is device:
                pairing.used_at = self.now()
        return device

    def revoke(self, owner, device_id):
        device = self.devices.get(device_id)
        if not device:
            raise No("unknown")
        if device.owner is not owner:
            if not (self.on("away-revoke-unchecked") and not device.sockets):
                raise No("unknown")
        self.withdraw(device)

    def withdraw(self, device):
        device.revoked = True
        device.mail.clear()
        for socket in device.sockets[-1:] if self.on("closes-latest") else device.sockets[:]:
            socket.shut()
        extra = {"token": device.bearer} if self.on("revoked-event-has-row") else {}
        self.tell(device.owner, type="revoked", device_id=device.id, **extra)

    def attach(self, device, socket):
        if self.on("one-socket"):
            for old in device.sockets[:]:
                old.shut()
        device.sockets.append(socket)
        while device.mail:
            socket.send(device.mail.pop(0))

    def detach(self, device, socket):
        if socket in device.sockets:
            device.sockets.remove(socket)
            if not device.revoked:
                self.cache[device.bearer] = self.now() + 30_000

    def to_device(self, owner, device_id, text):
        device = self.devices.get(device_id)
        if not device or device.revoked:
            raise No("unknown")
        if device.owner is not owner and not (self.on("mail-unchecked") and not device.sockets):
            raise No("unknown")
        owner.requests += 1
        request_id = f"r{owner.requests}"
        self.asked[request_id] = owner
        frame = json.dumps({"type": "send", "id": request_id, "owner": owner.account, "text": text})
        if not device.sockets:
            if not (self.on("keeps-mail") or self.on("mail-unchecked")):
                raise No("away")
            device.mail.append(frame)
        for socket in device.sockets:
            socket.send(frame)

    def from_device(self, device, text):
        try:
            frame = json.loads(text)
        except ValueError:
            return
        if not isinstance(frame, dict):
            return
        owner = device.owner
        if self.on("replies-by-id") and frame.get("type") in ("result", "failure"):
            owner = self.asked.pop(str(frame.get("id")), owner)
        if self.on("update-names-owner") and frame.get("type") == "update":
            named = (o for o in self.owners.values() if o.account == frame.get("owner"))
            owner = next(named, owner)
        self.heard(owner.name, json.dumps(frame | {"device_id": device.id}))
