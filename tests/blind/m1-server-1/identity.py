"""The realm's keys and tokens, and the server's own tokens."""

import asyncio
import json
import math
import secrets

import jwt
from jwt.algorithms import RSAAlgorithm
from switch import on
from web import DeniedError, get

ACCESS_S, REFRESH_S, LEEWAY_S = 300, 28_800, 30
KEYS_AGE_S, PAUSE_S, FETCH_MS = 600, 10, 10_000
JWS = jwt.PyJWS()


def _is_time(value):
    return type(value) is int or (type(value) is float and math.isfinite(value))


class Realm:
    def __init__(self, clock, issuer, binding):
        self.clock, self.issuer, self.binding = clock, issuer, binding
        self.keys, self.parsed = {}, {}
        self.fetched = self.tried = -math.inf
        self.flight, self.unreachable = None, False

    def now(self):
        return self.clock.now_ms() / 1000

    def _load(self, body, for_a_miss):
        keys = {}
        for entry in json.loads(body)["keys"]:
            try:
                unfiltered = for_a_miss and on("enc-key-on-refetch")
                if entry.get("use", "sig") != "sig" and not unfiltered:
                    continue
                key = RSAAlgorithm.from_jwk({name: entry[name] for name in ("kty", "n", "e")})
                if on("parsed-key-memo"):
                    key = self.parsed.setdefault(entry["kid"], key)
                keys[entry["kid"]] = key
            except (AttributeError, KeyError, TypeError, ValueError, jwt.PyJWTError):
                continue
        if keys or not on("empty-jwks-keeps-keys"):
            self.keys = keys
        self.fetched = self.now()

    async def _fetch(self, for_a_miss):
        self.tried, self.unreachable = self.now(), False
        request = asyncio.ensure_future(get(self.issuer + "/protocol/openid-connect/certs"))
        deadline = self.clock.call_later(FETCH_MS, request.cancel)
        try:
            status, body = await request
            if status == 200:
                self._load(body, for_a_miss)
        except (OSError, asyncio.CancelledError):
            self.unreachable = True
        except (ValueError, KeyError, TypeError):
            if on("malformed-jwks-sticks"):
                return
        finally:
            deadline.cancel()
        self.flight = None

    async def _key(self, kid):
        uncached = on("jwks-every-time")
        fresh = self.now() - self.fetched < KEYS_AGE_S
        if fresh and kid in self.keys and not uncached:
            if on("jwks-age-slides"):
                self.fetched = self.now()
            return self.keys[kid]
        if not self.flight and (uncached or self.now() - self.tried >= PAUSE_S):
            self.flight = asyncio.ensure_future(self._fetch(fresh))
        if self.flight:
            await asyncio.shield(self.flight)
        if uncached and self.unreachable:
            raise DeniedError(503, "temporarily_unavailable")
        return self.keys.get(kid) if self.now() - self.fetched < KEYS_AGE_S else None

    async def user(self, token):
        """The tenant and subject of a good Keycloak access token."""
        bad = DeniedError(400, "invalid_request")
        try:
            header = JWS.get_unverified_header(token)
            if header.get("alg") != "RS256" or not (key := await self._key(header.get("kid"))):
                raise bad
            claims = json.loads(JWS.decode(token, key, ["RS256"]))
        except (jwt.PyJWTError, ValueError, TypeError, RecursionError):
            raise bad from None
        if not isinstance(claims, dict):
            raise bad
        client = self.binding.get("client_id", "m1-copilot-client")
        audiences = (
            claims.get("aud") if isinstance(claims.get("aud"), list) else [claims.get("aud")]
        )
        party = claims.get("azp")
        if on("client-in-audience") and client in audiences:
            party = client
        end, start = claims.get("exp"), claims.get("nbf", 0)
        if on("fractional-nbf-skipped") and isinstance(start, float):
            start = 0
        tenant = claims.get(self.binding.get("tenant_claim", "tenant_id"))
        subject, audience = claims.get("sub"), self.binding.get("audience")
        good = (
            claims.get("iss") == self.issuer
            and party == client
            and claims.get("typ") == "Bearer"
            and (not audience or audience in audiences)
            and _is_time(end)
            and _is_time(start)
            and end > self.now() - LEEWAY_S
            and start <= self.now() + LEEWAY_S
            and all(isinstance(each, str) and each for each in (tenant, subject))
        )
        if not good:
            raise bad
        return tenant, subject


class Mint:
    def __init__(self, now):
        self.now, self.secret = now, secrets.token_bytes(48)
        self.opaque, self.tenant_of = {}, {}

    def _make(self, kind, user, seconds):
        now = self.now()
        claims = {"kind": kind, "tenant_id": user[0], "sub": user[1], "jti": secrets.token_hex(8)}
        claims |= {"iat": int(now), "exp": math.ceil(now + seconds)}
        if kind == "refresh" and on("opaque-fixed-refresh"):
            self.opaque[token := secrets.token_urlsafe(32)] = claims
            return token
        return jwt.encode(claims, self.secret, "HS256")

    def read(self, token, kinds, timeless=False):
        try:
            claims = self.opaque.get(token) or json.loads(JWS.decode(token, self.secret, ["HS256"]))
        except (jwt.PyJWTError, ValueError, TypeError, RecursionError):
            return None
        if claims["kind"] not in kinds or (claims["exp"] <= self.now() and not timeless):
            return None
        return claims["tenant_id"], claims["sub"]

    def _grant(self, user, access_s=ACCESS_S):
        return {
            "access_token": self._make("access", user, access_s),
            "refresh_token": self._make("refresh", user, REFRESH_S),
            "issued_token_type": "urn:ietf:params:oauth:token-type:access_token",
            "token_type": "Bearer",
            "expires_in": ACCESS_S,
        }

    def login(self, user):
        self.tenant_of[user[1]] = user[0]
        return self._grant(user)

    def refresh(self, form):
        token = form.get("refresh_token", "")
        if not (user := self.read(token, ["refresh"])):
            raise DeniedError(400, "invalid_grant")
        if on("refresh-tenant-by-subject"):
            user = self.tenant_of[user[1]], user[1]
        if on("refresh-tenant-from-form"):
            user = form.get("tenant_id") or user[0], user[1]
        grant = self._grant(user, REFRESH_S if on("refreshed-access-lives-long") else ACCESS_S)
        if on("opaque-fixed-refresh"):
            grant["refresh_token"] = token
        return grant
