"""The reference agent host, with one named fault wrapped around it, and its registry entry."""

import json
import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from wiregate.areas.ahp.serve.faults import FAULTS
from wiregate.engine.errors import CannotRun
from wiregate.live.serve import forever
from wiregate_ref.ahp.discovery import REGISTRY
from wiregate_ref.ahp.host.methods import Host
from wiregate_ref.ahp.host.server import serving_host
from wiregate_ref.ahp.host.sessions import Peer
from wiregate_ref.ahp.protocol import VERSION, Json
from wiregate_ref.ahp.registry import Endpoint, Entry, entry_name
from wiregate_ref.clock import SystemClock


class FaultyHost(Host):
    def __init__(self, fault: str | None) -> None:
        super().__init__(SystemClock())
        self._fault = None if fault is None else FAULTS.get(fault)
        if fault == "reject":
            self.sessions.dispatch = self._reject  # type: ignore[method-assign]

    def receive(self, peer: Peer, frame: str | bytes) -> None:
        if not isinstance(peer.send, partial):
            peer.send = partial(self._send, peer, peer.send)
        super().receive(peer, frame)

    def _reject(self, channel: str, action: Json, origin: Json) -> None:
        self.sessions.publish(channel, action, origin=origin, rejectionReason="The fault is reject")

    def _send(self, peer: Peer, send: Callable[[Json], None], message: Json) -> None:
        for each in self._fault(peer, message) if self._fault else [message]:
            send(each)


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


async def run_ahp_host(
    token: str,
    port: int,
    user_data_dir: Path | None,
    fault: str | None,
    announce: Callable[[str, Path | None], None],
) -> None:
    async with serving_host(FaultyHost(fault), token, port) as port:
        endpoint = Endpoint(None, "127.0.0.1", port)
        entry = Entry("standalone", os.getpid(), secrets.token_hex(8), endpoint, token, VERSION)
        with ExitStack() as stack:
            path = user_data_dir and stack.enter_context(published(user_data_dir, entry))
            announce(f"ws://127.0.0.1:{port}", path)
            await forever()
