"""`serve m1`: the reference's m1-agents and identity provider on one loopback port."""

import asyncio
import os
import threading
from contextlib import suppress
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

import typer
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from wiregate.areas.m1.serve.console import Console
from wiregate.areas.m1.serve.faults import Faulty
from wiregate.engine.bindings import Bindings
from wiregate.engine.catalogue import check_bindings
from wiregate.engine.config import load_options
from wiregate.engine.errors import CannotRun
from wiregate.engine.files import write_text
from wiregate.engine.options import ConfigFile
from wiregate.live.serve import Port, say, until_stopped
from wiregate.live.tls import ca_pem, server_context
from wiregate_ref import digest
from wiregate_ref.clock import SystemClock
from wiregate_ref.loopback import is_loopback_host
from wiregate_ref.m1.binding import Binding
from wiregate_ref.m1.messages import Callback
from wiregate_ref.m1.server.agents import Agents
from wiregate_ref.m1.server.app import agents_app
from wiregate_ref.m1.server.jwks import RealmKeys
from wiregate_ref.m1.server.realm import Realm, RealmKey
from wiregate_ref.m1.server.realm_app import realm_app
from wiregate_ref.serving import serving
from wiregate_ref.transport import http_client

REALM_PATH = "/realms/m1"


class _NoWebPages:
    """Turns web pages away, since the realm logs anyone in."""

    agents: ASGIApp
    realm: ASGIApp | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await send({"type": "websocket.close"})
        headers = Headers(scope=scope)
        # Another Host is a name that a page has pointed at this machine.
        local = headers.get("host", "").partition(":")[0] in ("127.0.0.1", "localhost")
        if "origin" in headers or not local:
            refusal = JSONResponse({"error": "web pages may not call this server"}, 403)
            return await refusal(scope, receive, send)
        app = self.realm if self.realm and scope["path"].startswith(REALM_PATH) else self.agents
        return await app(scope, receive, send)


def _logged(app: ASGIApp) -> ASGIApp:
    async def logging_app(scope: Scope, receive: Receive, send: Send) -> None:
        async def note(message: Message) -> None:
            if message["type"] == "http.response.start":
                say(f"{scope['method']} {scope['path']} {message['status']}")
            await send(message)

        await app(scope, receive, note)

    return logging_app


def _describe(callback: Callback) -> str:
    members = callback.model_dump(exclude={"action_id", "state"}).items()
    details = "".join(
        f" {name}={value!r:.200}" for name, value in members if value not in (None, "")
    )
    return f"outcome {callback.action_id} {callback.state}{details}"


def _typed_lines() -> asyncio.Queue[str]:
    """From a thread, since Windows cannot wait on a console. At its end, serving goes on."""
    loop, lines = asyncio.get_running_loop(), asyncio.Queue[str]()

    def read() -> None:
        with suppress(OSError, RuntimeError):
            for line in os.fdopen(os.dup(0), encoding="utf-8-sig", errors="replace"):
                loop.call_soon_threadsafe(lines.put_nowait, line)

    threading.Thread(target=read, daemon=True).start()
    return lines


def _usable_issuer(issuer: str) -> bool:
    try:
        url = urlsplit(issuer)
        local = url.scheme == "http" and is_loopback_host(url.hostname or "")
        return bool(url.hostname) and url.port != 0 and (local or url.scheme == "https")
    except ValueError:
        return False


@until_stopped
async def serve(
    port: Port = 0,
    folder: Annotated[
        Path, typer.Option(metavar="DIR", help="Where to write ca.pem, which clients must trust.")
    ] = Path(".wiregate/m1"),
    issuer: Annotated[
        str | None, typer.Option(metavar="URL", help="Trust this realm, not the built-in one.")
    ] = None,
    config: ConfigFile = None,
) -> None:
    """m1-agents and a Keycloak-shaped realm, over TLS, with the bindings of wiregate.toml.

    Type commands to propose, approve, deny, rotate or inject a fault; `help` lists them.
    """
    if issuer is not None and not _usable_issuer(issuer):
        raise CannotRun("--issuer must be an https URL, or an http URL on loopback")
    bindings = Bindings(load_options({"config": config}).binding)
    check_bindings(bindings)
    folder = folder.absolute()
    clock, binding = SystemClock(), bindings.get("m1", Binding)
    agents = Agents(clock, binding, bindings.get("digest", digest.Binding))
    agents.on_outcome = lambda callback: say(_describe(callback))
    realm_keys, router = (RealmKey(), RealmKey()), _NoWebPages()
    async with (
        http_client(None if issuer else ca_pem()) as client,
        serving(router, port, server_context()) as port,
    ):
        write_text(folder / "ca.pem", ca_pem())
        url, realm = f"https://127.0.0.1:{port}", None
        if issuer is None:
            realm = Realm(issuer := url + REALM_PATH, binding, clock.now_ms, *realm_keys)
            router.realm = _logged(realm_app(realm))
        app = agents_app(agents, RealmKeys(issuer, client, clock))
        router.agents = faulty = Faulty(_logged(app))
        console = Console(agents, faulty, realm, folder)
        say(f"listening on {url}", f"issuer       {issuer}", f"trust        {folder / 'ca.pem'}")
        say("type help for the commands")
        lines = _typed_lines()
        while True:
            if line := (await lines.get()).strip():
                say(*console.run(line).split("\n"))
