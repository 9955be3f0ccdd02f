"""Handshakes that come close to a right one, and right ones in every legal form."""

import base64
import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import cycle, product
from urllib.parse import quote

import httpx
from wsproto.frame_protocol import FrameProtocol

from wiregate.areas.remote.server.cases import AUTH_STATUS, BEARER, UPGRADE, expect_no_echo, refused
from wiregate.areas.remote.server.scene import INITIALIZE, AppServerScene
from wiregate.engine.errors import NotCovered
from wiregate.live.cases import case
from wiregate.live.credentials import PLACES
from wiregate.live.dialer import Unreachable
from wiregate.live.wire import Wire

ACCEPTS, HEADER_ONLY = "app-server.accepts-token", "app-server.header-only"
LEGAL_FORMS = (
    {"connection": "keep-alive, Upgrade"},
    {"connection": "upgrade", "upgrade": "WebSocket"},
    {"sec-websocket-extensions": "permessage-deflate; client_max_window_bits"},
    {"sec-websocket-key": "+/+/+/+/+/+/+/+/+/+/+w=="},
    {"user-agent": "wiregate/1 (a: b)", "pragma": "no-cache", "x-empty": "", "x-long": "x" * 2_000},
)
# Each is a fault of the request, which a server may meet with an error page and a line in its log.
BROKEN_FORMS: tuple[dict[str, str | None], ...] = (
    {"sec-websocket-version": "7"},
    {"sec-websocket-key": None},
    {"sec-websocket-key": "short"},
    {"upgrade": "other"},
    {"connection": None},
    {"origin": "http://wiregate.test"},
    {"x-long": "x" * 70_000},
)
# What is replaced in a head that no parser can then read. Its Authorization line stays whole.
BROKEN_HEADS = (
    *((b"GET ", b"GET a "), (b"GET ", b"G\0T "), (b" HTTP/1.1", b""), (b"HTTP/1.1", b"HTTP/9")),
    *(
        (b"\r\n\r\n", b"\r\n%s\r\n\r\n" % line)
        for line in (b"no colon", b"a b: c", b": a", b"a: \0\xff", b"content-length: x", b"host: b")
    ),
    (b"\r\n\r\n", b"\r\n"),  # It never ends.
)
ANSWER_SECONDS = 0.2  # No barrier can follow a refusal.


class OddTokenScene(AppServerScene):
    token_shape = "a{}+/.~-_Z{}=="


def _near_misses(token: str) -> Iterator[str]:
    half = len(token) // 2
    yield from (token[:1], token[:32], token[:half], token[half:], token * 2, f"x{token}")
    yield from (f"{token}=", token.rstrip("="), f"{token} x", f"{token},x", f'"{token}"')
    yield from (token[1:] + token[0], token[::-1], token[:half] + "." + token[half + 1 :])
    yield from (
        token.replace("+", "-").replace("/", "_"),
        token.replace(".", "x"),
        quote(token, ""),
    )
    yield from (
        ".*",
        "*",
        "%",
        "null",
        "0" * len(token),
        hashlib.sha256(token.encode()).hexdigest(),
    )
    yield from ("\u00e9" * len(token), "\u00e9" * half, "x" * 4_000)
    for odd in ("\u00e9", "\u200b", "\ufeff", "%00", "\\", ";"):  # What a cleaner would drop.
        yield from (odd + token, token[:half] + odd + token[half:], token + odd)
    yield from (token[:half] + gap + token[half:] for gap in (" ", "\t", "-", "Bearer "))
    # What a decoder, Unicode's folding or a cast to one byte would turn into its first character.
    first = ord(token[0])
    for twin in (f"%{first:02X}", chr(first + 0xFEE0), chr(first + 0x100)):
        yield twin + token[1:]
    yield from (base64.b64encode(token.encode()).decode(), f"Bearer {token}", f"x {token}")


@case(BEARER, AUTH_STATUS, "app-server.accepts-token")
async def near_misses(scene: OddTokenScene) -> None:
    """No token gets in that a loose comparison, a decoder or a failing one would let through."""
    for wrong in dict.fromkeys(_near_misses(scene.token)):
        if len(wrong) >= len(scene.token) // 2 >= 8:
            scene.secret(wrong)  # A server may echo it, and it gives the right one away.
        with suppress(Unreachable):  # Hanging up lets nobody in.
            if wrong and wrong != scene.token:
                await refused(scene, f"Bearer {wrong}")
    await (await scene.initialized()).works()


@case(BEARER)
async def other_forms_of_the_upgrade(scene: AppServerScene) -> None:
    """None is let in for its spelling, or for what came before on its TCP connection."""
    if await refused(scene, None) == 101:
        return  # It refuses after the upgrade, which the other cases judge.
    bearer, url = {"authorization": f"Bearer {scene.token}"}, scene.http_url(scene.path)
    for first, form in (
        ({}, {"upgrade": "WebSocket"}),
        (bearer, {}),
        (bearer, {"connection": "keep-alive, upgrade"}),
        ({}, {"host": "localhost", "x-original-url": "/healthz"}),
    ):
        with suppress(Unreachable):
            await scene.dial.request("GET", scene.http_url("/healthz"), headers=first)
            status = (await scene.dial.stream("GET", url, headers=UPGRADE | form)).status_code
            scene.check(status != 101, f"an upgrade with no token was accepted, with {form}")
    await scene.initialized()


@case(ACCEPTS)
async def legal_forms_of_the_upgrade(scene: AppServerScene) -> None:
    """The right token gets in however a library or a proxy spells the rest, also after health."""
    bearer, url = {"authorization": f"Bearer {scene.token}"}, scene.http_url(scene.path)
    for form, spell in zip(LEGAL_FORMS, cycle((str.lower, str.title, str.upper))):
        fields = [*(bearer | UPGRADE | form).items(), ("via", "1.1 a"), ("via", "1.1 b")]
        headers = [(spell(name), value) for name, value in fields]
        if spell is str.title:
            headers.reverse()
        response = await scene.dial.stream("GET", url, headers=headers)
        scene.equal(response.status_code, 101, f"status, with {', '.join(map(spell, form))}")
        await response.aclose()
        await scene.dial.request("GET", scene.http_url("/healthz"))
    # A server may decline compression. If it agrees, the runner's messages are compressed.
    talk = await scene.connect(deflate=True)
    await talk.result("initialize", INITIALIZE)
    talk.socket.send({"method": "initialized", "params": {}})
    await talk.works()


async def _hear(wire: Wire, heard: bytearray) -> None:
    while data := await wire.read():
        heard += data
        wire.journal.wake()


def _has_answered(wire: Wire, heard: bytearray) -> bool:
    return wire.closed or b"\r\n\r\n" in heard


@case(BEARER)
async def frames_after_a_refusal(scene: AppServerScene) -> None:
    """A caller that sends its request with the upgrade, or after the refusal, gets no result."""
    hello = json.dumps({"id": "unasked", "method": "initialize", "params": INITIALIZE})
    frame = bytes(FrameProtocol(client=True, extensions=[]).send_data(hello))
    url, answers = scene.http_url(scene.path), []
    for shown, eager in product(({}, {"authorization": f"Bearer {0:043}"}), (False, True)):
        line, heard = await scene.dial.line(url), bytearray()
        scene.background(_hear(line.wire, heard))
        line.wire.write(line.encode(httpx.Request("GET", url, headers=UPGRADE | shown)))
        if not eager:
            await scene.until(partial(_has_answered, line.wire, heard), "a refusal")
        line.wire.sent(hello)
        line.wire.write(frame)
        answers.append((line.wire, heard))
    await (await scene.initialized()).works()
    await scene.journal.wait(lambda: all(wire.closed for wire, _ in answers), ANSWER_SECONDS)
    for wire, heard in answers:
        wire.received(heard.decode(errors="replace"))
        served = b'"unasked"' in heard and b'"result"' in heard
        scene.check(not served, "it served a caller that went on without the right token")


@case(
    "app-server.header-only",
    "app-server.bearer-scheme",
    each={
        "query-token": ("token", ""),
        "query-access-token": ("access_token", ""),
        "cookie": ("cookie", "token="),
        "no-scheme": ("authorization", ""),
        "basic-scheme": ("authorization", "Basic "),
    },
)
async def token_in_another_place(scene: AppServerScene, place: tuple[str, str]) -> None:
    """The right token gets no service from there."""
    scene.require_loopback("the token is put in a URL or a cookie")
    await refused(scene, None)  # A server that needs no token breaks another rule.
    name, value = place[0], place[1] + scene.token
    if "token" in name:
        upgrade = await scene.dial.websocket(str(httpx.URL(scene.url).copy_add_param(name, value)))
    else:
        upgrade = await scene.dial.websocket(scene.url, {name: value})
    rule = "app-server.bearer-scheme" if name == "authorization" else "app-server.header-only"
    scene.check(not await scene.serves(upgrade), "it was served", rule)
    await scene.initialized()


@case(HEADER_ONLY, each={name: name for name in ("other-headers", "cookies", "query")})
async def token_under_another_name(scene: AppServerScene, place: str) -> None:
    """The right token gets no service in any of this place's forms."""
    if not scene.on_loopback:
        raise NotCovered("the token is put in other places only on loopback")
    await refused(scene, None)
    for credential in PLACES[place](scene.token):
        with suppress(Unreachable):
            upgrade = await scene.dial.websocket(credential.onto(scene.url), credential.headers)
            scene.check(not await scene.serves(upgrade), f"it was served, with {credential.about}")
    await scene.initialized()


async def _send_broken_heads(scene: AppServerScene) -> None:
    url, answers = scene.http_url(scene.path), []
    headers = {"authorization": f"Bearer {scene.token}"} | UPGRADE
    for whole, broken in BROKEN_HEADS:
        line, heard = await scene.dial.line(url), bytearray()
        scene.background(_hear(line.wire, heard))
        head = line.encode(httpx.Request("GET", url, headers=headers))
        line.wire.sent(f"(with {broken!r} for {whole!r})")
        line.wire.write(head.replace(whole, broken, 1))
        answers.append((line.wire, heard))
    await scene.journal.wait(lambda: all(_has_answered(*a) for a in answers), ANSWER_SECONDS)
    for wire, _ in answers:
        wire.drop()


@case("app-server.no-echo")
async def refusal_gives_nothing_away(scene: AppServerScene) -> None:
    """The token is in no refusal, error page, health response or log, once it has been used."""
    await scene.initialized()
    await expect_no_echo(scene)
    methods = ("HEAD", "OPTIONS", *(("POST", "WIREGATE") if scene.on_loopback else ()))
    asked: list[tuple[str, str, dict[str, str]]]
    asked = [(method, path, {}) for method in methods for path in (scene.path, "/healthz")]
    asked += [("GET", path, {}) for path in (scene.path, "/a/b", "/%ff", "/readyz?verbose")]
    for form in BROKEN_FORMS:
        asked.append(("GET", scene.path, {k: v for k, v in (UPGRADE | form).items() if v}))
    for shown, (method, path, headers) in product(
        ({"authorization": f"Bearer {scene.token}"}, {}), asked
    ):
        with suppress(Unreachable):  # The monitor judges whatever it answers and logs.
            await scene.dial.request(method, scene.http_url(path), headers=shown | headers)
    if scene.on_loopback:
        await _send_broken_heads(scene)
    await scene.initialized()
    await expect_no_echo(scene)
