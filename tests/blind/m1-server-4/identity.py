"""The realm's keys, the check of its tokens, and this server's own tokens."""

import asyncio
import base64
import hashlib
import hmac
import json
import math
import re
import secrets
from urllib.parse import urlsplit

import h11
from switch import log, on
from web import Refusal

JWT = re.compile(r"[\w-]+\.[\w-]+\.[\w-]+", re.ASCII)
SHA256_INFO = bytes.fromhex("3031300d060960864801650304020105000420")
ACCESS, REFRESH, LEEWAY, KEY_AGE, FETCH_MS = 300, 28800, 30, 3600, 10_000


def b64(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def unb64(text):
    return base64.urlsafe_b64decode(text + "=" * (-len(text) % 4))


def is_time(value):
    return type(value) is int or (type(value) is float and math.isfinite(value))


def rs256(key, message, signature):
    if key is None:
        return False
    modulus, exponent = key
    size, number = (modulus.bit_length() + 7) // 8, int.from_bytes(signature)
    if len(signature) != size or number >= modulus:
        return False
    tail = b"\0" + SHA256_INFO + hashlib.sha256(message).digest()
    return pow(number, exponent, modulus).to_bytes(size) == b"\0\1" + tail.rjust(size - 2, b"\xff")


class Realm:
    def __init__(self, issuer, clock, binding):
        self.issuer, self.clock, self.binding = issuer, clock, binding
        self.keys, self.fetched, self.flight = {}, -math.inf, None
        self.verified = set()

    def now(self):
        return self.clock.now_ms() / 1000

    async def _download(self, deadline):
        url = urlsplit(self.issuer.rstrip("/") + "/protocol/openid-connect/certs")
        host = "127.0.0.1" if url.hostname == "localhost" else url.hostname
        if host not in ("127.0.0.1", "::1"):
            raise ValueError("the realm is not on loopback")
        reader, writer = await asyncio.open_connection(host, url.port)
        try:
            http, body = h11.Connection(h11.CLIENT), b""
            headers = [("Host", url.netloc), ("Connection", "close")]
            writer.write(http.send(h11.Request(method="GET", target=url.path, headers=headers)))
            while not isinstance(event := http.next_event(), h11.EndOfMessage):
                if event is h11.NEED_DATA:
                    http.receive_data(await reader.read(65536))
                elif isinstance(event, h11.Response):
                    if event.status_code != 200:
                        raise ValueError("bad status")
                    if on("jwks-deadline-ends-at-head"):
                        deadline.cancel()
                elif isinstance(event, h11.Data):
                    body += event.data
                if isinstance(event, h11.ConnectionClosed) or len(body) > 1 << 22:
                    raise ValueError("bad body")
            return json.loads(body)
        finally:
            writer.close()

    async def _fetch(self):
        deadline = self.clock.call_later(FETCH_MS, asyncio.current_task().cancel)
        try:
            listed, keys = (await self._download(deadline))["keys"], {}
            if not isinstance(listed, list):
                return False
            for key in listed:
                try:
                    if (key["kty"], key["use"], key["alg"]) == ("RSA", "sig", "RS256"):
                        keys[key["kid"]] = tuple(int.from_bytes(unb64(key[n])) for n in "ne")
                except (KeyError, TypeError, ValueError):
                    continue
            if not (on("jwks-compared-by-kids") and keys.keys() == self.keys.keys()):
                self.keys = keys
            self.fetched = self.now()
            return True
        except (Exception, asyncio.CancelledError) as error:
            log(f"no JWKS: {type(error).__name__}")
            return False
        finally:
            deadline.cancel()
            self.flight = None

    async def _is_signed(self, kid, message, signature):
        if self.now() - self.fetched < KEY_AGE and rs256(self.keys.get(kid), message, signature):
            return True
        self.flight = self.flight or asyncio.create_task(self._fetch())
        return await asyncio.shield(self.flight) and rs256(self.keys.get(kid), message, signature)

    def _claims_hold(self, claims):
        client = self.binding.get("client_id", "m1-copilot-client")
        audience = claims.get("aud")
        audience = audience if isinstance(audience, list) else [audience]
        ours = claims.get("azp") == client or (on("azp-or-audience") and client in audience)
        expiry, start = claims.get("exp"), claims.get("nbf", 0)
        if on("fractional-nbf-unchecked") and not isinstance(start, int):
            start = 0
        return (
            ours
            and claims.get("iss") == self.issuer
            and claims.get("typ") == "Bearer"
            and (not self.binding.get("audience") or self.binding["audience"] in audience)
            and is_time(expiry)
            and is_time(start)
            and start <= self.now() + LEEWAY
            and expiry > self.now() - LEEWAY
            and isinstance(claims.get("sub"), str)
        )

    async def user(self, token):
        bad = Refusal(400, "invalid_request")
        if not JWT.fullmatch(token):
            raise bad
        try:
            head, claims, signature = map(unb64, token.split("."))
            head, claims = json.loads(head), json.loads(claims)
        except (ValueError, RecursionError):
            raise bad from None
        if not (isinstance(head, dict) and isinstance(claims, dict) and self._claims_hold(claims)):
            raise bad
        tenant = claims.get(self.binding.get("tenant_claim", "tenant_id"))
        if on("tenant-trimmed") and isinstance(tenant, str):
            tenant = tenant.strip()
        if not tenant or not isinstance(tenant, str):
            raise bad
        if head.get("alg") != "RS256" or not isinstance(head.get("kid"), str) or "crit" in head:
            raise bad
        if token not in self.verified:
            if not await self._is_signed(head["kid"], token.rpartition(".")[0].encode(), signature):
                raise bad
            if on("signature-verdict-cached"):
                self.verified.add(token)
        return tenant, claims["sub"]


class Mint:
    def __init__(self, clock):
        self.clock, self.secret = clock, secrets.token_bytes(32)
        self.tenants, self.renewed = {}, {}

    def _mac(self, text):
        return b64(hmac.digest(self.secret, text.encode(), "sha256"))

    def _token(self, kind, tenant, subject, end):
        claims = {"jti": secrets.token_hex(12), "kind": kind, "exp": end}
        claims |= {"tenant": tenant, "sub": subject}
        text = b64(b'{"alg":"HS256","typ":"JWT"}') + "." + b64(json.dumps(claims).encode())
        return f"{text}.{self._mac(text)}"

    def read(self, kind, token):
        text, _, mac = token.rpartition(".")
        if not on("non-ascii-signature-crashes") and not mac.isascii():
            return None
        if not text.isascii() or text.count(".") != 1:
            return None
        if not hmac.compare_digest(mac, self._mac(text)):
            return None
        claims = json.loads(unb64(text.partition(".")[2]))
        end = self.renewed.get(claims["jti"], claims["exp"])
        return claims if claims["kind"] == kind and self.clock.now_ms() < end * 1000 else None

    def grant(self, tenant, subject, end=None):
        now = math.ceil(self.clock.now_ms() / 1000)
        end = end or now + REFRESH
        access_end = min(now + ACCESS, end)
        self.tenants[subject] = tenant
        return {
            "access_token": self._token("access", tenant, subject, access_end),
            "refresh_token": self._token("refresh", tenant, subject, end),
            "token_type": "Bearer",
            "expires_in": max(1, access_end - now),
        }

    def refresh(self, token):
        if not (claims := self.read("refresh", token)):
            raise Refusal(400, "invalid_grant")
        if on("refresh-renews-old-token"):
            self.renewed[claims["jti"]] = self.clock.now_ms() / 1000 + REFRESH
        tenant = self.tenants[claims["sub"]] if on("tenant-by-subject") else claims["tenant"]
        return self.grant(tenant, claims["sub"], claims["exp"] if on("fixed-refresh-end") else None)
