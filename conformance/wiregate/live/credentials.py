"""Every place and form in which a server might look for a credential, and wrong ones for them."""

import base64
import hashlib
import secrets
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from urllib.parse import quote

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
        if not self.query:
            return url
        parsed = httpx.URL(url)
        return str(parsed.copy_with(params=(*parsed.params.multi_items(), *self.query)))


NO_CREDENTIAL = Credential("no credential")


def bearing(token: str, about: str = "a bearer") -> Credential:
    return Credential(about, (("authorization", f"Bearer {token}".strip()),))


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


def changed_at(token: str, index: int) -> str:
    characters = list(token)
    characters[index] = "B" if characters[index] in "Aa" else "A"
    return "".join(characters)


def near_misses(token: str) -> list[str]:
    """What a loose comparison, a decoder or a failing one would take for it."""
    return [miss for miss in dict.fromkeys(_alterations(token)) if miss and miss != token]


def _alterations(token: str) -> Iterator[str]:
    half = len(token) // 2
    head, tail, first = token[:half], token[half:], ord(token[0])
    yield from (token[:1], token[:32], head, tail, token * 2, head + tail[1:], f"{head}.{tail[1:]}")
    yield from (before + token for before in ("x", "0", "e", "x ", "x, Bearer ", "Bearer "))
    yield from (token + end for end in ("=", ".", "/", " x", ",x", ", Bearer x", ";q=1", "0" * 256))
    yield from (f'"{token}"', f"'{token}'", f"<{token}>", token[1:] + token[0], token[::-1])
    yield from (token[:1].swapcase() + token[1:], token.lower(), token.upper(), quote(token, ""))
    yield from (token.rstrip("="), token.rstrip("=") + "=x", token.replace("+", " "))
    yield from (
        token.translate(str.maketrans(*swap)) for swap in (("+/", "-_"), ("-_", "+/"), ".x")
    )
    yield from (token[1:], token + "&x=1", token + "#")
    yield from (changed_at(token, index) for index in (0, -2 % len(token), -1))
    yield from (
        hashlib.sha256(token.encode()).hexdigest(),
        base64.b64encode(token.encode()).decode(),
    )
    yield from (".*", "*", "%", "null", "0" * len(token), "x" * 4_000)
    yield from ("\u00e9" * len(token), "\u00e9" * half)
    yield from (head + gap + tail for gap in (" ", "\t", "-", "Bearer "))
    for dirt in ("\u00e9", "\u200b", "\ufeff", "\u00a0", "%00", "\\", ";"):  # A cleaner drops it.
        yield from (dirt + token, head + dirt + tail, token + dirt)
    # What a decoder, Unicode's folding or a cast to one byte would turn into its first character.
    for twin in (f"%{first:02X}", chr(first + 0xFEE0), chr(first + 0x100)):
        yield twin + token[1:]


def repeats(token: str, said: str, sent: str) -> bool:
    """Whether a text with some of the token may have it from what a caller had sent."""
    if token in said:
        return token in sent
    spellings = (token, base64.b64encode(token.encode()).decode())
    return any(each[at : at + 8] in sent for each in spellings for at in range(len(each) - 7))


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
