"""`serve ahp-host`: the reference, with one named fault around it, and its registry entry."""

import json
import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from wiregate.engine.errors import CannotRun
from wiregate.live.serve import FaultName, Port, announce, describe_fault, token_in, until_stopped
from wiregate_ref.ahp.discovery import REGISTRY
from wiregate_ref.ahp.host.methods import Host
from wiregate_ref.ahp.host.server import serving_host
from wiregate_ref.ahp.host.sessions import Peer
from wiregate_ref.ahp.protocol import VERSION, Code, Json
from wiregate_ref.ahp.registry import Endpoint, Entry, entry_name
from wiregate_ref.clock import SystemClock
from wiregate_ref.wire.rpc import RpcError, to_json

FAULTS = {
    "old-version": "initialize is answered with 0.7.0",
    "refuse": "initialize gets -32005, and the connection stays open",
    "stall": "initialize gets no answer",
    "drop": "the connection closes right after initialize",
    "no-echo": "an action takes effect, but its sender gets no echo",
    "duplicate": "every action is delivered twice",
    "reject": "every action is rejected",
}


class FaultyHost(Host):
    def __init__(self, fault: str | None) -> None:
        super().__init__(SystemClock())
        self._fault = fault
        if fault == "reject":
            self.sessions.dispatch = self._reject  # type: ignore[method-assign]

    def receive(self, peer: Peer, frame: str | bytes) -> None:
        if not isinstance(peer.send, partial):
            peer.send = partial(self._send, peer, peer.send)
        super().receive(peer, frame)

    def _reject(self, channel: str, action: Json, origin: Json) -> None:
        self.sessions.publish(channel, action, origin=origin, rejectionReason="The fault is reject")

    def _send(self, peer: Peer, send: Callable[[Json], None], message: Json) -> None:
        welcomes = "protocolVersion" in (message.get("result") or {})
        origin = message.get("params", {}).get("origin")
        match self._fault:
            case "old-version" if welcomes:
                message["result"]["protocolVersion"] = "0.7.0"
            case "refuse" if welcomes:
                data = {"supportedVersions": ["^0.8.0"]}
                error = RpcError(Code.UNSUPPORTED_VERSION, "Unsupported version", data)
                message = to_json(error.reply(message["id"]))
            case "stall" if welcomes:
                return
            case "drop" if welcomes:
                peer.close()  # It takes effect once this message is out.
            case "no-echo" if origin and origin["clientId"] == peer.client_id:
                return
            case "duplicate" if message.get("method") == "action":
                send(message)
        send(message)


@contextmanager
def published(user_data_dir: Path, entry: Entry) -> Iterator[Path]:
    """As VS Code does it: for the owner alone, never half written, and gone on a clean exit."""
    path = user_data_dir / REGISTRY / "entries" / entry_name(*entry.identity)
    staged = path.with_suffix(".tmp")
    try:
        for folder in (path.parent.parent, path.parent):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        staged.touch(mode=0o600, exist_ok=False)
        staged.write_text(json.dumps(entry.to_json()), encoding="utf-8")
        staged.replace(path)
    except OSError as error:
        raise CannotRun(f"cannot publish in {user_data_dir}: {error.strerror}") from None
    try:
        yield path
    finally:
        path.unlink(missing_ok=True)


@until_stopped
async def serve(
    publish: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Keep a registry entry in this user-data folder."),
    ] = None,
    token_file: Annotated[
        Path, typer.Option(metavar="F", help="The token for tkn. It is made if there is no file.")
    ] = Path(".wiregate/ahp-host.token"),
    port: Port = 0,
    fault: FaultName = None,
) -> None:
    """An AHP 0.9 and 1.x host with three sessions, which answers each turn with a fixed reply."""
    about_fault, token = describe_fault(fault, FAULTS), token_in(path := token_file.absolute())
    async with serving_host(FaultyHost(fault), token, port) as port:
        endpoint = Endpoint(None, "127.0.0.1", port)
        entry = Entry("standalone", os.getpid(), secrets.token_hex(8), endpoint, token, VERSION)
        with published(publish, entry) if publish else nullcontext() as entry_file:
            lines = [f"listening on ws://127.0.0.1:{port}", f"token file   {path}"]
            lines += [f"published    {entry_file}"] if entry_file else []
            await announce(*lines, *about_fault)
