"""A request, a reply, an event or a frame, and the places in it where a value can be."""

import json
import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, quote_plus, unquote_plus, urlencode

from wiregate.engine.errors import NotCovered
from wiregate.live.mapping.members import Members, decode, dump, encode, load, plain

FORM, JSON = "application/x-www-form-urlencoded", "application/json"
_FIELD = r"(?:[\w.~*+-]|%[0-9A-Fa-f]{2})+=(?:[!-$'-~]|%[0-9A-Fa-f]{2})*"
_WELL_FORMED = re.compile(f"({_FIELD}(&{_FIELD})*)?", re.A)


@dataclass
class Message:
    """It is also what the functions in a binding's `code` are given, to change in place."""

    body: bytes = b""
    headers: list[tuple[str, str]] = field(default_factory=list)
    method: str = ""
    target: str = ""  # A request's path and query.
    status: int = 0
    event: str = ""  # The `event` field of a server-sent event.

    @property
    def json(self) -> Any:
        """A copy of the body, or None. To assign to it writes the whole body anew."""
        return load(decode(self.body))

    @json.setter
    def json(self, value: Any) -> None:
        self.body = json.dumps(value).encode()

    def header(self, name: str) -> str:
        return next((value for key, value in self.headers if key.lower() == name.lower()), "")

    def set_header(self, name: str, value: str | None) -> None:
        others = [pair for pair in self.headers if pair[0].lower() != name.lower()]
        self.headers = others if value is None else [*others, (name, value)]


def read_body(message: Message) -> Members | None:
    """None if it is neither an object nor a form, and so has to travel as it is."""
    text = decode(message.body)
    if not message.header("content-type").lower().startswith(FORM) or text.startswith("{"):
        return Members.parse(text) if text else Members()
    if not _WELL_FORMED.fullmatch(text):
        return None
    return Members([(n, dump(v)) for n, v in parse_qsl(text, True, errors="surrogateescape")])


def write_body(members: Members, form: bool) -> bytes:
    if not form:
        return encode(str(members))
    pairs = [(name, plain(raw)) for name, raw in members.pairs if raw != "null"]
    return urlencode(pairs, errors="surrogatepass").encode()


def take(message: Message, body: Members, at: str) -> list[str]:
    """Remove the values at a place, and give each as JSON."""
    kind, _, name = at.partition(":")
    if at.startswith("/"):
        return body.take(at)
    if at == "bearer":
        scheme, _, token = message.header("authorization").partition(" ")
        if scheme.lower() != "bearer":
            return []
        message.set_header("authorization", None)
        return [dump(token.strip())]
    if kind == "header":
        found = [dump(value) for key, value in message.headers if key.lower() == name.lower()]
        message.set_header(name, None)
        return found
    if kind == "cookie":
        jar = "; ".join(v for k, v in message.headers if k.lower() in ("cookie", "set-cookie"))
        return [dump(value) for value in re.findall(rf"(?:^|; *){re.escape(name)}=([^;]*)", jar)]
    path, _, query = message.target.partition("?")
    fields = [(each, *each.partition("=")[::2]) for each in query.split("&") if each]
    rest = "&".join(whole for whole, key, _ in fields if unquote_plus(key) != name)
    message.target = f"{path}?{rest}" if rest else path
    return [dump(unquote_plus(value)) for _, key, value in fields if unquote_plus(key) == name]


def put(message: Message, body: Members, at: str, raw: str) -> None:
    kind, _, name = at.partition(":")
    if at.startswith("/"):
        return body.put(at, raw)
    text = plain(raw)
    if kind == "query":
        joint = "&" if "?" in message.target else "?"
        message.target += f"{joint}{quote_plus(name)}={quote_plus(text, errors='surrogatepass')}"
        return None
    if not (text.isascii() and text.isprintable() and text == text.strip()):
        raise NotCovered(f"this case's value cannot travel in a header, as {at} asks")
    if at == "bearer":
        name, text = "authorization", f"Bearer {text}".strip()
    elif kind == "cookie":
        name, text = "set-cookie" if message.status else "cookie", f"{name}={text}"
    return message.headers.append((name, text))
