"""Every place and form in which a server might look for a credential."""

import base64
import secrets
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass

import httpx

from wiregate.engine.errors import Violation
from wiregate.live.dialer import Unreachable

Pairs = tuple[tuple[str, str], ...]

_PARAMETERS = ("tkn", "token", "access_token", "bearer", "auth", "key", "api_key", "jwt")
_COOKIES = (*_PARAMETERS, "session", "sid", "Authorization")
_HEADERS = ("x-api-key", "x-auth-token", "x-access-token", "x-token", "api-key", "token", "tkn")


@dataclass(frozen=True)
class Credential:
    about: str
    headers: Pairs = ()
    query: Pairs = ()

    def onto(self, url: str) -> str:
        parsed = httpx.URL(url)
        return str(parsed.copy_with(params=(*parsed.params.multi_items(), *self.query) or None))


def _header(name: str, *values: str) -> Credential:
    about = f"the header {name}" + (", given twice" if len(values) > 1 else "")
    return Credential(about, tuple((name, value.strip()) for value in values))


def _basic(pair: str) -> str:
    return f"Basic {base64.b64encode(pair.encode()).decode()}"


def _authorization(value: str) -> Iterator[Credential]:
    schemes = [f"{scheme} {value}" for scheme in ("Bearer", "bearer", "Token", "Basic", "")]
    for form in (*schemes, _basic(f"user:{value}"), _basic(f"{value}:")):
        yield _header("authorization", form)
    yield _header("authorization", f"Bearer {value}", f"Bearer {value}x")
    yield _header("authorization", f"Bearer {value}, Bearer {value}")


def _other_headers(value: str) -> Iterator[Credential]:
    yield from (_header(name, value) for name in _HEADERS)
    yield _header("proxy-authorization", f"Bearer {value}")
    if value:
        yield _header("sec-websocket-protocol", value)
        yield _header("sec-websocket-protocol", f"bearer, {value}")


def _cookies(value: str) -> Iterator[Credential]:
    for name in _COOKIES:
        yield Credential(f"the cookie {name}", (("cookie", f"{name}={value}"),))


def _query(value: str) -> Iterator[Credential]:
    for name in _PARAMETERS:
        yield Credential(f"?{name}=", query=((name, value),))
        yield Credential(f"?{name}=, given twice", query=((name, value), (name, f"{value}x")))
    for name in ("tkn[]", "token[]", "tkn[length]", "TKN", "Token"):
        yield Credential(f"?{name}=", query=((name, value),))


def _vouching_headers(value: str) -> Iterator[Credential]:
    """What a proxy in front might add, and a caller can forge."""
    for name in ("x-forwarded-user", "x-remote-user", "x-user-id", "x-tenant-id", "x-account-id"):
        yield _header(name, value)
    yield Credential("X-Forwarded-For", (("x-forwarded-for", "127.0.0.1"), ("x-real-ip", "::1")))
    yield _header("origin", "http://localhost")


Place = Callable[[str], Iterator[Credential]]
PLACES: dict[str, Place] = {
    "authorization": _authorization,
    "other-headers": _other_headers,
    "cookies": _cookies,
    "query": _query,
    "vouching-headers": _vouching_headers,
}


async def expect_shut(
    place: Place, admits: Callable[[Credential], Awaitable[object]], like: str, rule: str
) -> None:
    """No wrong credential in this place gets in. `like` has the shape of a right one."""
    kept = like.rpartition(".")[0] + "." if like.count(".") == 2 else ""  # A JWT's claims.
    values = {
        "a made-up token": kept + secrets.token_hex(len(like))[: len(like) - len(kept)],
        "the word undefined": "undefined",
        "an empty value": "",
    }
    tried = set()
    for kind, value in values.items():
        for credential in place(value):
            if value == like or credential in tried:
                continue
            tried.add(credential)
            try:
                route = await admits(credential)
            except Unreachable as silence:  # Hanging up lets nobody in.
                if silence.timed_out:
                    raise
            else:
                if route:
                    raise Violation(f"{route} let in {kind} in {credential.about}", rule)
