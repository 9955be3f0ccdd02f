"""Ways in which a host answers `initialize` and `listSessions`."""

from collections.abc import Callable
from functools import partial
from typing import Any

from wiregate.areas.ahp.client_scene import AhpClientScene
from wiregate.areas.ahp.monitors import HANDSHAKE
from wiregate.areas.ahp.scripted_host import HostCall, ScriptedHost
from wiregate.live.values import changed
from wiregate_ref.ahp.protocol import Code

Answer = Callable[[ScriptedHost, HostCall], object]
META = {"_meta": {"x-wiregate": {"protocolVersion": "0.1.0"}}}
ABSENT = "file:///wiregate/absent.txt"


def agrees(host: ScriptedHost, call: HostCall) -> None:
    call.reply(host.welcome(call) | META)


def picks(version: Any, host: ScriptedHost, call: HostCall) -> None:
    while isinstance(version, str) and version in call.params["protocolVersions"]:
        version += "7"  # This client offers it, so take a neighbour.
    call.reply(changed(host.welcome(call), protocolVersion=version))


def refuses(code: int, host: ScriptedHost, call: HostCall) -> None:
    """It stays open, as VS Code does, and repeats the token, as a careless host may."""
    call.fail(code, f"Refused /?tkn={host.token}", {"supportedVersions": ["^0.8.0"]})


def breaks(how: str, host: ScriptedHost, call: HostCall) -> None:
    host.serve(call)
    host.hang_up(how)


_VERSIONS = {"older": "0.7.0", "next-patch": "0.9.1", "newer": "1.0.0", "prefix": "0.9"}
_ODDITIES = {"pre-release": "0.9.0-rc.1", "list": ["0.9.0"], "none": None}
UNOFFERED: dict[str, Answer] = {n: partial(picks, v) for n, v in (_VERSIONS | _ODDITIES).items()}
REFUSALS: dict[str, Answer] = {
    "unsupported": partial(refuses, Code.UNSUPPORTED_VERSION),
    "internal": partial(refuses, Code.INTERNAL_ERROR),
}
BREAKS: dict[str, Answer] = {
    how: partial(breaks, how) for how in ("drop", "reset", "truncate", "close")
}


def answer_with(host: ScriptedHost, answer: Answer | None) -> None:
    host.accepting = True
    host.handlers["initialize"] = partial(answer or ScriptedHost.serve, host)


def went_on(host: ScriptedHost, since: int = 0) -> bool:
    """Whether the client sent more than a handshake on these connections."""
    calls = (call for client in host.clients[since:] for call in client.calls)
    return any(call.method not in HANDSHAKE for call in calls)


async def stall(ahp: AhpClientScene, upgrade: bool = False) -> None:
    """Let a refresh meet silence for as long as the client declares that it waits."""
    timeout_ms = ahp.declared("request_timeout_ms")
    ahp.host.accepting = True
    ahp.host.held.drain()
    ahp.host.hold("initialize")
    if upgrade:
        ahp.host.peer.route("*", "*", None)
    refreshing = ahp.start("refresh")
    if upgrade:
        wire = (await ahp.host.peer.take()).wire
    else:
        wire = (await ahp.host.take("initialize")).client.socket.wire
    await ahp.pass_time(timeout_ms)
    await refreshing
    await ahp.until(lambda: wire.closed, "the client to hang up")


def page_oddly(host: ScriptedHost, how: str) -> None:
    """A page with no items leads on. `blank`: by an empty cursor. `loop`: and back to the first."""

    def serve(call: HostCall) -> None:
        items, cursor = list(host.sessions.values()), call.params.get("cursor")
        last = "" if how == "blank" else "c"
        pages = {
            None: {"items": items[:1], "nextCursor": "b"},
            "a": {"items": items[:1], "nextCursor": "b"},
            "b": {"items": [], "nextCursor": last},
            last: {"items": items[1:]} | ({"nextCursor": "a"} if how == "loop" else {}),
        }
        call.reply(pages[cursor])

    host.handlers["listSessions"] = serve
