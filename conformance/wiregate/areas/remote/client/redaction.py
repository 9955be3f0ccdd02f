"""A server that echoes the token, and the sinks that must not hold it."""

import json
from functools import partial
from itertools import product
from urllib.parse import quote

from wsproto import events
from wsproto.frame_protocol import FrameProtocol

from wiregate.areas.remote import needs
from wiregate.areas.remote.client.calls import LAST_ERROR, resent
from wiregate.areas.remote.client.scene import CATEGORY, CLEANUP, DOWN, RemoteClientScene
from wiregate.areas.remote.client.scripted import Sent
from wiregate.areas.remote.monitors import NO_LEAK, NO_RAW
from wiregate.live.cases import case
from wiregate.live.exchange import Exchange
from wiregate.live.manners import DEAF

SINKS = needs("sinks")
WHOLE = "remote-redaction.whole-connection"
SHIFTS = (3, 23)  # Half a token apart.
CLOSE_REASON_BYTES = 123


def _echo(scene: RemoteClientScene, shift: int, room: int = 4_900) -> str:
    """Whole tokens, end to end. At one of the `SHIFTS`, any cut leaves a telling piece of one."""
    return "-" * shift + scene.token * ((room - shift) // len(scene.token))


def refuse_with_echo(scene: RemoteClientScene, status: int, shift: int, request: Exchange) -> None:
    raw = scene.canary("a raw response header")
    headers = {"x-echo": _echo(scene, shift, 600), "x-trace": raw, "set-cookie": f"a={raw}"}
    headers |= dict.fromkeys(("www-authenticate", "location"), f"/?t={quote(scene.token, safe='')}")
    request.reason = f"Not {scene.token}"
    request.respond(status, _echo(scene, shift).encode(), headers)


async def ended(scene: RemoteClientScene) -> None:
    """Let the last callbacks of the connection run, before the sinks are searched."""
    await scene.expect_state(*DOWN)
    await scene.until(lambda: not scene.open_links(), "the socket to close")
    await scene.pass_time(1_000, 200)


@case(NO_LEAK, NO_RAW, needs=SINKS, each={str(n): n for n in (401, 302, 500)})
async def echo_in_a_refused_handshake(scene: RemoteClientScene, status: int) -> None:
    """The response repeats the token in a header and in its body."""
    for shift in SHIFTS:
        await scene.spoiled("handshake", partial(refuse_with_echo, scene, status, shift))
    await ended(scene)


@case(NO_LEAK, NO_RAW, needs=SINKS)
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
        await scene.refused(op, "it connected", CATEGORY)
    await ended(scene)


@case(NO_LEAK, WHOLE, needs=SINKS)
async def echo_after_the_goodbye(scene: RemoteClientScene) -> None:
    """However the client leaves, the server goes on with the token in messages and in its Close."""
    scene.journal.manners |= {DEAF}
    for how in ("disconnect", "connect", "cancel", "failure"):
        op, held = await scene.connect_held("initialize")
        if how in ("disconnect", "connect"):
            await scene.completes(op, held)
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
        await held.link.socket.wait_closed(rule=CLEANUP)
        await scene.settle()
        wire.sent("(the token, in a notification, in junk and in a close reason)")
        wire.write(b"".join(last))
        wire.close()
        await op.call
        await scene.pass_time(1_000, 200)


@case(NO_LEAK, needs=SINKS, each={"short": "", "long": "x" * 150, "very-long": "x" * 5000})
async def echo_in_a_failed_initialize(scene: RemoteClientScene, padding: str) -> None:
    """The error repeats the token, and so does the close that follows it. Nothing hangs."""
    op, initialize = await scene.connect_held("initialize")
    initialize.fail(message=" ".join([padding, *[scene.token] * 8]))
    initialize.link.end("close", f"bye {scene.token}")
    await scene.refused(op, "it connected, though initialize failed")
    await ended(scene)
    await scene.connect()


@case(NO_LEAK, WHOLE, needs=SINKS)
async def echo_in_traffic_and_a_close(scene: RemoteClientScene) -> None:
    """Results, overloads, errors, probes, junk and the close reason all repeat the token."""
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
        call = await scene.started()
        (await resent(scene, call, message=echo, data=echo)).fail(message=echo, data={"k": echo})
        await scene.ends(call, "error", rule=LAST_ERROR)
        scene.server.on_request = partial(Sent.fail, message=echo)
        await scene.pass_time(32_000, 1)
        scene.server.on_request = lambda _sent: None
        link, call = scene.server.link, await scene.started("turn/start")
        await scene.cancel(abandoned := await scene.started())
        abandoned.sends[0].fail(message=echo)
        (await scene.started("turn/start")).sends[0].overload(message=echo)
        link.socket.send_frame(events.Ping(scene.token.encode()))
        link.socket.send({"id": 0, "method": f"a/{scene.token}", "params": {"a": [{echo: echo}]}})
        link.socket.send({"id": 987_654_321, "error": {"code": -1, "message": echo}})
        await scene.settle()
        link.socket.send({"method": "error", "params": {"error": {"message": echo}}})
        link.socket.send({"id": echo, "result": echo})
        call.sends[0].respond({"error": echo})
        link.socket.send_text(json.dumps({"alive": echo}).replace("/", "\\/"))
        link.socket.send_text(echo)
        link.socket.send_frame(events.BytesMessage(echo.encode()))
        scene.rotate_token()  # The next connect ends this lease, with these still on their way.
    await scene.disconnect()
    await scene.connect()
    scene.server.link.end("close", f"it was {scene.token}.")
    await ended(scene)


@case(NO_LEAK, needs=SINKS)
async def echo_in_an_account_error(scene: RemoteClientScene) -> None:
    """Wherever the client shortens a start-up's error or a close reason, a token lies across."""
    for shift, stage in product(SHIFTS, ("initialize", "account")):
        echo, reason = _echo(scene, shift), _echo(scene, shift, CLOSE_REASON_BYTES)
        for closes in (False, True):
            op, held = await scene.connect_held(stage)
            if not closes:
                held.fail(message=echo, data=echo)
                await op.call
            held.link.end("close", reason, 1008)
            await op.call
            await ended(scene)
