"""The realm's keys, and the tokens that the server takes and gives."""

import asyncio
import base64
import hmac
import json
import math
import re
import secrets
import sys
from urllib.parse import urlsplit

import h11
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from switch import on

JWT = re.compile(r"[\w-]+\.[\w-]+\.[\w-]+", re.ASCII)


class HttpError(Exception):
    def __init__(self, status, error):
        self.status, self.error = status, error


def log(text):
    print(text, file=sys.stderr, flush=True)


def b64(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def unb64(text):
    return base64.urlsafe_b64decode(text + "=" * (-len(text) % 4))


def split(token, error):
    try:
        if JWT.fullmatch(token):
            head, body, signature = map(unb64, token.split("."))
            head, body = json.loads(head), json.loads(body)
            if isinstance(head, dict) and isinstance(body, dict):
                return head, body, token.rpartition(".")[0].encode(), signature
    except (ValueError, RecursionError):
        pass
    raise error


def is_time(value):
    return type(value) is int or (type(value) is float and math.isfinite(value))


class Realm:
    def __init__(self, issuer, clock):
        self.url = urlsplit(issuer + "/protocol/openid-connect/certs")
        self.clock, self.keys, self.fetched, self.flight = clock, {}, -math.inf, None

    async def download(self, deadline):
        if self.url.hostname not in ("127.0.0.1", "localhost", "::1"):
            raise OSError("the realm is not on loopback")
        reader, writer = await asyncio.open_connection(self.url.hostname, self.url.port)
        try:
            wire, body = h11.Connection(h11.CLIENT), b""
            headers = [("host", self.url.netloc), ("connection", "close")]
            writer.write(
                wire.send(h11.Request(method="GET", target=self.url.path, headers=headers))
            )
            wire.send(h11.EndOfMessage())
            while not isinstance(event := wire.next_event(), h11.EndOfMessage):
                if event is h11.NEED_DATA:
                    wire.receive_data(await reader.read(65536))
                elif isinstance(event, h11.Response):
                    if event.status_code != 200:
                        raise OSError("the realm gave no JWKS")
                    if on("jwks-deadline-ends-at-headers"):
                        deadline()
                elif isinstance(event, h11.Data):
                    body += event.data
            return body
        finally:
            writer.close()

    def read(self, body):
        keys, listed = {}, json.loads(body)["keys"]
        if not isinstance(listed, list):
            raise ValueError("not a JWKS")
        for key in listed:
            if not isinstance(key, dict):
                continue
            if on("jwks-alg-required"):
                key["alg"].upper()
            if (key.get("kty"), key.get("use"), key.get("alg")) != ("RSA", "sig", "RS256"):
                continue
            try:
                numbers = [int.from_bytes(unb64(key[name])) for name in "en"]
                keys[key["kid"]] = rsa.RSAPublicNumbers(*numbers).public_key()
            except (KeyError, TypeError, ValueError):
                continue
        return keys

    async def fetch(self):
        download = asyncio.ensure_future(self.download(lambda: timer.cancel()))
        timer = self.clock.call_later(5000, download.cancel)
        try:
            keys = self.read(await download)
            if keys or not on("jwks-empty-keeps-keys"):
                self.keys = keys
            self.fetched = self.clock.now_ms()
        except (Exception, asyncio.CancelledError) as error:
            log(f"JWKS fetch failed: {type(error).__name__}")
            if on("jwks-flight-stuck-on-shape") and isinstance(error, KeyError | TypeError):
                return False
            self.flight = None
            return False
        finally:
            timer.cancel()
        self.flight = None
        return True

    async def key(self, kid):
        age = self.clock.now_ms() - self.fetched
        if on("jwks-every-time") or age >= 300_000 or (kid not in self.keys and age >= 5000):
            self.flight = self.flight or asyncio.ensure_future(self.fetch())
            if not await asyncio.shield(self.flight):
                raise HttpError(503, "temporarily_unavailable")
        elif on("jwks-no-cooldown") and kid not in self.keys:
            await self.fetch()
        return self.keys.get(kid)


class Tokens:
    def __init__(self, issuer, clock, settings):
        self.issuer, self.clock, self.settings = issuer, clock, settings
        self.realm, self.secret = Realm(issuer, clock), secrets.token_bytes(32)
        self.opaque = {}

    def now(self):
        return self.clock.now_ms() / 1000

    async def exchange(self, token):
        bad = HttpError(400, "invalid_request")
        head, claims, signed, signature = split(token, bad)
        if head.get("alg") != "RS256" or not isinstance(head.get("kid"), str):
            raise bad
        try:
            key = await self.realm.key(head["kid"])
        except HttpError:
            if on("outage-logs-subject-token"):
                log(f"exchange deferred, realm unavailable: subject_token={token}")
            raise
        if key is None:
            raise bad
        try:
            key.verify(signature, signed, padding.PKCS1v15(), hashes.SHA256())
        except InvalidSignature:
            raise bad from None
        client = self.settings.get("client_id") or "m1-copilot-client"
        audience = claims.get("aud", [])
        audience = audience if isinstance(audience, list) else [audience]
        ours = claims.get("azp") == client or (on("audience-excuses-azp") and client in audience)
        if not ours or claims.get("typ") != "Bearer" or claims.get("iss") != self.issuer:
            raise bad
        if self.settings.get("audience") and self.settings["audience"] not in audience:
            raise bad
        end, start = claims.get("exp"), claims.get("nbf", 0)
        if not (is_time(end) and is_time(start) and start - 30 <= self.now() < end + 30):
            raise bad
        tenant, subject = (
            claims.get(self.settings.get("tenant_claim") or "tenant_id"),
            claims.get("sub"),
        )
        if not (isinstance(tenant, str) and tenant and isinstance(subject, str)):
            raise bad
        return self.grant(tenant, subject, self.now() + 28_800)

    def mint(self, kind, tenant, subject, end):
        claims = {"typ": kind, "tenant_id": tenant, "sub": subject, "exp": end}
        claims["jti"] = secrets.token_hex(8)
        if kind == "refresh" and on("opaque-refresh-tokens"):
            self.opaque[token := secrets.token_urlsafe(32)] = claims
            return token
        signed = b64(b'{"alg":"HS256","typ":"JWT"}') + "." + b64(json.dumps(claims).encode())
        return signed + "." + b64(hmac.digest(self.secret, signed.encode(), "sha256"))

    def grant(self, tenant, subject, refresh_end):
        access_end = min(self.now() + 300, refresh_end)
        return {
            "access_token": self.mint("access", tenant, subject, access_end),
            "refresh_token": self.mint("refresh", tenant, subject, refresh_end),
            "token_type": "Bearer",
            "expires_in": max(1, round(access_end - self.now())),
        }

    def check(self, token, kind, error, timed=True):
        claims = self.opaque.get(token)
        if claims is None:
            _, claims, signed, _ = split(token, error)
            expected = b64(hmac.digest(self.secret, signed, "sha256"))
            if not hmac.compare_digest(expected, token.rpartition(".")[2]):
                raise error
        if claims["typ"] != kind or (timed and self.now() >= claims["exp"]):
            raise error
        return claims

    def refresh(self, token, tenant_header):
        claims = self.check(token, "refresh", HttpError(400, "invalid_grant"))
        tenant, subject = claims["tenant_id"], claims["sub"]
        if on("refresh-splits-principal"):
            tenant, subject = f"{tenant}:{subject}".rsplit(":", 1)
        if on("refresh-takes-tenant-header"):
            tenant = tenant_header or tenant
        end = claims["exp"] if on("refresh-keeps-end") else self.now() + 28_800
        return self.grant(tenant, subject, end)
