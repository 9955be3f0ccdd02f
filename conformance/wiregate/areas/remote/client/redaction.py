"""Redaction: a server that echoes the token, and the leases that mask it."""

import json
from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import product
from urllib.parse import quote

from wsproto import events
from wsproto.frame_protocol import FrameProtocol

from wiregate.areas.remote import ROLE, needs
from wiregate.areas.remote.client.calls import resent, started
from wiregate.areas.remote.client.scene import DOWN, Connected, RemoteClientScene
from wiregate.areas.remote.client.scripted import Sent
from wiregate.live.cases import case
from wiregate.live.exchange import Exchange
from wiregate.live.instance import Instance
from wiregate.live.manners import DEAF
from wiregate.live.observing import Observer
from wiregate.live.scenarios import Driver, scenario

SINKS, REDACT = needs("sinks"), needs("redact")
NO_LEAK = "remote-redaction.no-leak"
# Plain words, so that no pattern for tokens masks them by luck.
SECRET, LONGER = "walnut", "maplewalnutbirch"
INSIDE = (SECRET, "maplew", "tbirch")  # Its middle, its start and its end.
SHIFTS = (3, 23)  # Half a token apart.
CLOSE_REASON_BYTES = 123


def _echo(scene: RemoteClientScene, shift: int, room: int = 4_900) -> str:
    """Whole tokens, end to end. At one of the `SHIFTS`, any cut leaves a telling piece of one."""
    return "-" * shift + scene.token * ((room - shift) // len(scene.token))


def refuse_with_echo(
    scene: RemoteClientScene, handshake: Exchange, status: int, shift: int = 0
) -> None:
    raw = scene.canary("a raw response header")
    headers = {"x-echo": _echo(scene, shift, 600), "x-trace": raw, "set-cookie": f"a={raw}"}
    headers |= dict.fromkeys(("www-authenticate", "location"), f"/?t={quote(scene.token, safe='')}")
    handshake.reason = f"Not {scene.token}"
    handshake.respond(status, _echo(scene, shift).encode(), headers)


async def _ended(scene: RemoteClientScene) -> None:
    """Let the last callbacks of the connection run, before the sinks are searched."""
    await scene.expect_state(*DOWN)
    await scene.until(lambda: not scene.open_links(), "the socket to close")
    await scene.pass_time(1_000, 200)


@case(
    NO_LEAK, "remote-redaction.no-raw-input", needs=SINKS, each={str(n): n for n in (401, 302, 500)}
)
async def echo_in_a_refused_handshake(scene: RemoteClientScene, status: int) -> None:
    """The response repeats the token in a header and in its body."""
    for shift in SHIFTS:
        op, handshake = await scene.connect_held("handshake")
        refuse_with_echo(scene, handshake, status, shift)
        await scene.refused(op, "it connected, though the handshake was refused")
    await _ended(scene)


@case(NO_LEAK, "remote-redaction.no-raw-input", needs=SINKS)
async def echo_in_a_broken_handshake(scene: RemoteClientScene) -> None:
    """A library that cannot use an answer quotes it in its error."""
    echo = f"{scene.token} {scene.canary('a raw response header')}"
    upgrade = "HTTP/1.1 101 OK\r\nconnection: upgrade\r\nupgrade: "
    for head in (
        scene.token,
        f"HTTP/1.1 401 No\r\n{echo}",
        upgrade + echo,
        f"{upgrade}websocket\r\nsec-websocket-accept: {echo}",
    ):
        op, handshake = await scene.connect_held("handshake")
        handshake.wire.sent(head)
        handshake.wire.write(f"{head}\r\n\r\n".encode())
        handshake.wire.close()
        await scene.refused(op, "it connected", "remote-startup.category")
    await _ended(scene)


@case(NO_LEAK, "remote-redaction.whole-connection", needs=SINKS)
async def echo_after_the_goodbye(scene: RemoteClientScene) -> None:
    """However the client leaves, the server goes on with the token in messages and in its Close."""
    scene.journal.manners |= {DEAF}
    for how in ("disconnect", "connect", "cancel", "failure"):
        op, held = await scene.connect_held("initialize")
        if how in ("disconnect", "connect"):
            held.answer()
            await scene.connected(op)
        echo, wire = f"it was {scene.token}", held.link.socket.wire
        frames = FrameProtocol(client=False, extensions=[])  # Ours would not go on after a Close.
        notice = json.dumps({"method": "configWarning", "params": {"summary": echo}})
        last = [frames.send_data(notice), frames.send_data(echo), frames.close(1008, echo)]
        scene.rotate_token()
        if how == "failure":
            held.fail()
        elif how == "cancel":
            scene.start(how, call=op.name)
        else:
            op = scene.start_connect() if how == "connect" else scene.start(how)
        await held.link.socket.wait_closed(rule="remote-startup.cleanup")
        await scene.settle()
        wire.sent("(the token, in a notification, in junk and in a close reason)")
        wire.write(b"".join(last))
        wire.close()
        await scene.until(partial(getattr, op, "reply"), f"{op.method} to end")
        await scene.pass_time(1_000, 200)


@case(NO_LEAK, needs=SINKS, each={"short": "", "long": "x" * 150, "very-long": "x" * 5000})
async def echo_in_a_failed_initialize(scene: RemoteClientScene, padding: str) -> None:
    """The error repeats the token, and so does the close that follows it. Nothing hangs."""
    op, initialize = await scene.connect_held("initialize")
    initialize.fail(message=" ".join([padding, *[scene.token] * 8]))
    initialize.link.end("close", f"bye {scene.token}")
    await scene.refused(op, "it connected, though initialize failed")
    await _ended(scene)
    await scene.connect()


@case(NO_LEAK, needs=SINKS)
async def echo_in_an_account_error(scene: RemoteClientScene) -> None:
    """The start-up's account read fails with the token in its message and data."""
    op, account = await scene.connect_held("account")
    account.respond({"error": {"code": -32603, "message": scene.token, "data": [scene.token]}})
    await scene.connected(op, "remote-startup.account")


@case(NO_LEAK, "remote-redaction.whole-connection", needs=SINKS)
async def echo_in_traffic_and_a_close(scene: Connected) -> None:
    """A notification, a request, a stray error, junk and the close reason all repeat the token."""
    socket, echo = scene.server.link.socket, f"it was {scene.token}."
    socket.send({"method": "configWarning", "params": {"summary": echo}})
    socket.send({"id": "s", "method": f"unknown/{scene.token}", "params": {}})
    socket.send({"id": 987_654_321, "error": {"code": -1, "message": echo}})
    socket.send_text(echo)
    await scene.settle()
    scene.server.link.end("close", echo)
    await _ended(scene)


@case(NO_LEAK, needs=SINKS)
async def echo_on_every_path(scene: RemoteClientScene) -> None:
    """Results, overloads, errors, probes and junk repeat the token, also as a connection ends."""
    for shift in SHIFTS:
        echo = f"{_echo(scene, shift)} {quote(scene.token, safe='')}"
        scene.server.headers |= {"x-echo": scene.token, "x-trace": scene.canary("a raw header")}
        scene.hold.add("account")
        op, initialize = await scene.connect_held("initialize")
        initialize.link.socket.send({"method": "configWarning", "params": {"summary": echo}})
        initialize.reply({"userAgent": echo, "codexHome": echo})
        account = await scene.reach("account", op)
        account.reply({"account": {"type": "chatgpt", "email": echo}, "requiresOpenaiAuth": True})
        await scene.connected(op)
        call = await started(scene)
        (await resent(scene, call, message=echo, data=echo)).fail(message=echo, data={"k": echo})
        await scene.ends(call, "error", rule="remote-retry.last-error")
        scene.server.on_request = partial(Sent.fail, message=echo)
        await scene.pass_time(32_000, 1)
        scene.server.on_request = lambda _sent: None
        link, call = scene.server.link, await started(scene, "turn/start")
        await scene.cancel(abandoned := await started(scene))
        abandoned.sends[0].fail(message=echo)
        (await started(scene, "turn/start")).sends[0].overload(message=echo)
        link.socket.send_frame(events.Ping(scene.token.encode()))
        link.socket.send({"id": 0, "method": "future/request", "params": {"a": [{echo: echo}]}})
        await scene.settle()
        link.socket.send({"method": "error", "params": {"error": {"message": echo}}})
        link.socket.send({"id": echo, "result": echo})
        call.sends[0].respond({"error": echo})
        link.socket.send_text(json.dumps({"alive": echo}).replace("/", "\\/"))
        link.socket.send_frame(events.BytesMessage(echo.encode()))
        scene.rotate_token()  # The next connect ends this lease, with these still on their way.
    await scene.disconnect()
    await _ended(scene)


@case(NO_LEAK, needs=SINKS)
async def echo_across_a_cut(scene: RemoteClientScene) -> None:
    """Wherever the client shortens a start-up's error or a close reason, a token lies across."""
    for shift, stage in product(SHIFTS, ("initialize", "account")):
        echo, reason = _echo(scene, shift), _echo(scene, shift, CLOSE_REASON_BYTES)
        for closes in (False, True):
            op, held = await scene.connect_held(stage)
            if not closes:
                held.fail(message=echo, data=echo)
                await scene.until(partial(getattr, op, "reply"), "the attempt to end")
            held.link.end("close", reason, 1008)
            await scene.until(partial(getattr, op, "reply"), "the attempt to end")
            await _ended(scene)


async def _readable(client: Instance, secret: str) -> bool:
    text = (await client.call("redact", text=f"one {secret} two ({secret})\nx{secret}x"))["text"]
    return secret in text


@case(
    "remote-redaction.whole-connection",
    needs=REDACT,
    each={stage: stage for stage in ("handshake", "initialize", "account")},
)
async def masked_from_the_start(scene: RemoteClientScene, stage: str) -> None:
    """The token is masked while this stage waits, and still when the client is ready."""
    op, held = await scene.connect_held(stage)
    scene.check(not await _readable(scene.client, scene.token), f"it is readable at the {stage}")
    scene.proceed(held)
    await scene.connected(op)
    scene.check(not await _readable(scene.client, scene.token), "it is readable once ready")


@case("remote-redaction.whole-connection", "remote-redaction.counted", needs=REDACT)
async def old_connection_unmasks_nothing(scene: Connected) -> None:
    """Two generations share a token. The first one's end leaves it masked, as is the next token."""
    await scene.connect()
    await scene.pass_time(1_000, 200)
    scene.check(not await _readable(scene.client, scene.token), "it is readable")
    scene.rotate_token()
    await scene.connect()
    await scene.pass_time(1_000, 200)
    scene.check(not await _readable(scene.client, scene.token), "a new token is readable")


class LeaseScene(RemoteClientScene):
    needs = RemoteClientScene.needs + needs("lease", "release", "redact")

    async def lease(self, name: str, secret: str = SECRET) -> None:
        await self.client.call("lease", lease=name, secret=secret)

    async def release(self, name: str) -> None:
        await self.client.call("release", lease=name)

    async def redact(self, text: str) -> str:
        return str((await self.client.call("redact", text=text))["text"])


@case("remote-redaction.counted", each={"once": 1, "twice": 2})
async def two_leases_one_released(scene: LeaseScene, releases: int) -> None:
    """A word that was readable is leased twice. Releasing one lease leaves it masked."""
    scene.check(await _readable(scene.client, SECRET), "a word is masked with no lease on it")
    await scene.lease("first")
    await scene.lease("second")
    for _ in range(releases):
        await scene.release("first")
    scene.check(not await _readable(scene.client, SECRET), "it is readable, with one lease left")
    await scene.release("second")
    await scene.lease("third")
    for ended in ("first", "second"):
        await scene.release(ended)
    scene.check(not await _readable(scene.client, SECRET), "an ended lease released a later one")


@case("remote-redaction.counted")
async def many_secrets(scene: LeaseScene) -> None:
    """Each is masked, whatever its length and its characters, however often and late it comes."""
    secrets = ["qz", "q(z", "q*z[", "q\\z$", "Q z\n", "z\u00e9q", "qq" * 600]
    secrets += [f"{SECRET}{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"]
    for number, secret in enumerate(secrets):
        await scene.lease(f"lease-{number}", secret)
    await scene.release("lease-8")
    del secrets[8]
    text = await scene.redact(" ." * 35_000 + "\n".join(secret * 12 for secret in secrets))
    left = [secret for secret in secrets if secret in text]
    scene.equal(left, [], "list of secrets that are readable")


@case("remote-redaction.counted", "remote-redaction.whole-connection")
async def lease_beside_a_connection(scene: LeaseScene) -> None:
    """A lease on the token outlives each end of a connection, and a connection outlives it."""
    await scene.lease("mine", scene.token)
    await scene.turned_away()
    for how in ("drop", "disconnect"):
        await scene.connect()
        if how == "drop":
            scene.server.link.end()
        else:
            await scene.disconnect()
        await _ended(scene)
        scene.check(not await _readable(scene.client, scene.token), f"a {how} released the lease")
    await scene.connect()
    await scene.release("mine")
    scene.check(not await _readable(scene.client, scene.token), "a release unmasked the connection")


@case(
    "remote-redaction.longest-first",
    each={"shorter-first": (*INSIDE, LONGER), "longer-first": (LONGER, *INSIDE)},
)
async def one_secret_inside_another(scene: LeaseScene, secrets: tuple[str, ...]) -> None:
    """Neither end of the longer secret is left, in whichever order they were leased."""
    for secret in secrets:
        await scene.lease(secret, secret)
    await scene.lease("passing", "cedar")
    for _ in range(2):
        text = await scene.redact(f"one {LONGER} two")
        left = any(part in text for part in ("map", "aln", "rch"))
        scene.check(not left, f"part of it is left: {text}")
        await scene.release("passing")


@case("remote-redaction.encoded")
async def encoded_secret(scene: LeaseScene) -> None:
    """A secret with + / and = is masked as it is, and as common URL and JSON encoders spell it."""
    for name in ("released", "kept"):
        await scene.lease(name, "elm+oak/fir==")
    await scene.release("released")
    await scene.lease("other", "elm.oak~fir-ash_yew")
    plain = await scene.redact("elm+oak/fir==")
    scene.check("oak" not in plain, "the plain spelling is readable", "remote-redaction.counted")
    for spelling in (
        *("elm%2Boak%2Ffir%3D%3D", "elm%2boak%2ffir%3d%3d", "elm%2Boak/fir%3D%3D"),
        *('"elm+oak\\/fir=="', "elm\\u002Boak/fir==", "elm+oak/fir\\u003d\\u003d"),
        *("elm%2boak%2Ffir=%3D", "elm\\u002boak\\u002Ffir==", "elm.oak%7Efir-ash_yew"),
        *("elm%2Eoak~fir%2dash%5Fyew", "elm\\u002eoak\\u007Efir\\u002dash\\u005fyew"),
    ):
        text = await scene.redact(f"a{spelling}\n{spelling}z")
        scene.check("oak" not in text, f"{spelling} is readable")


@case("remote-redaction.per-client")
async def leases_are_not_shared(scene: LeaseScene) -> None:
    """A lease in one client masks nothing in another."""
    other, secret = await scene.open(ROLE, "other-client"), f"{SECRET}{scene.client.name}x"
    await scene.lease("lease", secret)
    scene.check(await _readable(other, secret), "the other client masks it")
    await other.call("lease", lease="lease", secret=secret)
    await other.call("release", lease="lease")
    await scene.close(other)
    masked = not await _readable(scene.client, secret)
    scene.check(masked, "its own client does not mask it", "remote-redaction.counted")


class LeaseObserver(Observer[LeaseScene]):
    def __init__(self, scene: LeaseScene) -> None:
        self._readable: Counter[str] = Counter()
        super().__init__(scene)

    def actions(self) -> dict[str, Callable[[], object]]:
        scene = self.scene
        secrets = {"first": SECRET, "second": SECRET, "longer": LONGER}
        return {
            **{f"lease-{name}": partial(scene.lease, name, text) for name, text in secrets.items()},
            **{f"release-{name}": partial(scene.release, name) for name in secrets},
            "show": partial(self._show, f"one {SECRET} two ({SECRET})", SECRET),
            "show-longer": partial(self._show, f"one {LONGER} two", "maple", "birch"),
        }

    def tally(self) -> Counter[str]:
        return self._readable.copy()

    async def _show(self, text: str, *parts: str) -> None:
        shown = await self.scene.redact(text)
        self._readable["readable"] += any(part in shown for part in parts)


@scenario("remote-leases", needs=(), examples=6)
async def leases(scene: LeaseScene) -> Driver:
    """Leases on equal and on nested secrets, taken and released in any order."""
    return LeaseObserver(scene).step
