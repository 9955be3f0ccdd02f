"""The realm's keys, the exchange, and the server's own tokens."""

import asyncio
import base64
import hashlib
import hmac
import json
import re
import secrets
from urllib.parse import parse_qsl

from switches import on
from web import HttpError, get, log

EXCHANGE = "urn:ietf:params:oauth:grant-type:token-exchange"
ACCESS_TYPE = "urn:ietf:params:oauth:token-type:access_token"
SHA256_INFO = bytes.fromhex("3031300d060960864801650304020105000420")
JWT = re.compile(r"[\w-]+\.[\w-]+\.[\w-]+", re.ASCII)
LEEWAY = 30


def b64(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def unb64(text):
    return base64.urlsafe_b64decode(text + "=" * (-len(text) % 4))


def split(token):
    """The header, claims, signed bytes and signature, or None for what is no JWT."""
    if not JWT.fullmatch(token):
        return None
    head, body, signature = token.split(".")
    try:
        parts = json.loads(unb64(head)), json.loads(unb64(body))
        if all(isinstance(part, dict) for part in parts):
            return *parts, f"{head}.{body}".encode(), unb64(signature)
    except (ValueError, RecursionError):
        pass
    return None


def rs256(key, signed, signature):
    modulus, exponent = key
    size, number = (modulus.bit_length() + 7) // 8, int.from_bytes(signature)
    if len(signature) != size or number >= modulus:
        return False
    tail = b"\0" + SHA256_INFO + hashlib.sha256(signed).digest()
    return pow(number, exponent, modulus).to_bytes(size) == b"\0\1" + tail.rjust(size - 2, b"\xff")


class Realm:
    def __init__(self, issuer, clock):
        self.url, self.clock = issuer + "/protocol/openid-connect/certs", clock
        self.keys, self.fetched, self.flight = {}, float("-inf"), None
        self.unknown = set()

    def _age(self):
        return (self.clock.now_ms() - self.fetched) / 1000

    def _read(self, body):
        keys = {}
        for entry in json.loads(body)["keys"]:
            try:
                if entry.get("use", "sig") != "sig":
                    continue
                if on("jwks-assumes-rsa") or entry["kty"] == "RSA":
                    keys[entry["kid"]] = tuple(int.from_bytes(unb64(entry[n])) for n in "ne")
            except (KeyError, TypeError, ValueError, AttributeError):
                if on("jwks-assumes-rsa"):
                    raise
        return keys

    async def _fetch(self):
        """True unless the realm could not be reached."""
        download = asyncio.ensure_future(get(self.url))
        timer = None if on("jwks-no-deadline") else self.clock.call_later(5000, download.cancel)
        try:
            self.keys = self._read(await download)
            self.fetched = self.clock.now_ms()
        except (OSError, asyncio.CancelledError):
            self.flight = None
            return False
        except (KeyError, TypeError, ValueError, AttributeError):
            log("the JWKS is malformed")
            if on("jwks-flight-stuck-after-bad-json"):
                return True
        finally:
            if timer:
                timer.cancel()
        self.flight = None
        return True

    async def verifies(self, kid, signed, signature):
        def check():
            return (
                self._age() < 600 and kid in self.keys and rs256(self.keys[kid], signed, signature)
            )

        if kid in self.unknown:
            return False
        if not check() and self._age() >= 10:
            self.flight = self.flight or asyncio.ensure_future(self._fetch())
            if not await asyncio.shield(self.flight) and self._age() >= 600:
                raise HttpError(503, "temporarily_unavailable")
            if on("unknown-kid-remembered") and self._age() < 10 and kid not in self.keys:
                self.unknown.add(kid)
        return check()


class Identity:
    def __init__(self, issuer, clock, binding):
        self.issuer, self.clock, self.binding = issuer, clock, binding
        self.realm = Realm(issuer, clock)
        self.secret = secrets.token_bytes(32)
        self.tenants, self.grants = {}, {}

    def now(self):
        return self.clock.now_ms() / 1000

    def _mint(self, kind, user, end):
        claims = {"typ": kind, "tenant_id": user[0], "sub": user[1], "exp": end}
        claims["jti"] = secrets.token_hex(8)
        parts = {"alg": "HS256", "typ": "JWT"}, claims
        signed = ".".join(b64(json.dumps(part).encode()) for part in parts)
        return f"{signed}.{b64(hmac.digest(self.secret, signed.encode(), 'sha256'))}"

    def _own(self, token, kind, timed=True):
        if not (parts := split(token)):
            return None
        _, claims, signed, _ = parts
        mac = b64(hmac.digest(self.secret, signed, "sha256"))
        if not hmac.compare_digest(mac, token.rpartition(".")[2]) or claims["typ"] != kind:
            return None
        return None if timed and self.now() >= claims["exp"] else claims

    def user(self, request, timed=True):
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not (claims := self._own(token.strip(), "access", timed)):
            raise HttpError(401, "invalid_token")
        return claims["tenant_id"], claims["sub"]

    async def _subject(self, token):
        refusal = HttpError(400, "invalid_request")
        if not (parts := split(token)):
            raise refusal
        head, claims, signed, signature = parts
        if head.get("alg") != "RS256" or not isinstance(head.get("kid"), str):
            raise refusal
        if not await self.realm.verifies(head["kid"], signed, signature):
            raise refusal
        client, audience = self.binding.get("client_id", "m1-copilot-client"), claims.get("aud")
        audience = audience if isinstance(audience, list) else [audience]
        ours = claims.get("azp") == client or (on("client-in-audience") and client in audience)
        end, start = claims.get("exp"), claims.get("nbf", 0)
        tenant = claims.get(self.binding.get("tenant_claim", "tenant_id"))
        if not (
            ours
            and claims.get("iss") == self.issuer
            and claims.get("typ") == "Bearer"
            and (not self.binding.get("audience") or self.binding["audience"] in audience)
            and all(type(time) in (int, float) for time in (start, end))
            and start <= self.now() + LEEWAY
            and end > self.now() - LEEWAY
            and all(isinstance(text, str) and text for text in (tenant, claims.get("sub")))
        ):
            raise refusal
        return tenant.strip() if on("tenant-trimmed") else tenant, claims["sub"]

    async def exchange(self, request):
        form = dict(parse_qsl(request.body.decode(errors="replace")))
        grant, refresh, kept_end = form.get("grant_type"), None, None
        if grant == EXCHANGE:
            if form.get("subject_token_type", ACCESS_TYPE) != ACCESS_TYPE:
                raise HttpError(400, "invalid_request")
            user = await self._subject(form.get("subject_token", ""))
            self.tenants[user[1]] = user[0]
        elif grant == "refresh_token":
            token = form.get("refresh_token", "")
            claims = self.grants.get(token) or self._own(token, "refresh")
            if not claims or self.now() >= claims["exp"]:
                raise HttpError(400, "invalid_grant")
            user = claims["tenant_id"], claims["sub"]
            if on("refresh-tenant-from-user-table"):
                user = self.tenants[user[1]], user[1]
            if on("opaque-refresh-keeps-end") or on("access-capped-by-refresh"):
                refresh, kept_end = token, claims["exp"]
        else:
            raise HttpError(400, "unsupported_grant_type")
        now = int(self.now())
        end = min(now + 300, kept_end) if kept_end and on("access-capped-by-refresh") else now + 300
        if not refresh and on("opaque-refresh-keeps-end"):
            refresh = secrets.token_urlsafe(32)
            self.grants[refresh] = {"tenant_id": user[0], "sub": user[1], "exp": now + 28800}
        return {
            "access_token": self._mint("access", user, end),
            "refresh_token": refresh or self._mint("refresh", user, now + 28800),
            "token_type": "Bearer",
            "expires_in": end - now,
        }
