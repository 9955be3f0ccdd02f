"""Running the recording proxy until it is stopped."""

import asyncio
import ssl
import time
from collections.abc import Callable
from pathlib import Path

import httpx

from wiregate.engine.errors import CannotRun
from wiregate.engine.files import write_text
from wiregate.engine.text import count
from wiregate.live.tls import ca_pem, server_context
from wiregate.tools.capture.proxy import Proxy
from wiregate.tools.capture.recording import Recording
from wiregate_ref.loopback import is_loopback_host
from wiregate_ref.serving import serving

CA_FILE = Path(".wiregate/record/ca.pem")
SECONDS_BETWEEN_SAVES = 1
SHARE_OF_TIME_FOR_SAVING = 0.1


def origin_of(url: str, allow_remote: bool) -> httpx.URL:
    try:
        to = httpx.URL(url)
    except httpx.InvalidURL:
        to = httpx.URL()
    scheme = {"ws": "http", "wss": "https"}.get(to.scheme, to.scheme)
    if scheme not in ("http", "https") or not to.host or not 0 < (to.port or 1) < 65536:
        raise CannotRun("--to must be an http, https, ws or wss URL with a host and a valid port")
    if to.userinfo or to.raw_path != b"/" or to.fragment:
        raise CannotRun("--to takes only a scheme, host and port; the client keeps its own paths")
    if not (is_loopback_host(to.host) or allow_remote):
        raise CannotRun(f"{to.host} is not loopback; to record it anyway, add --allow-remote")
    return to.copy_with(scheme=scheme)


async def record(
    to: httpx.URL,
    output: Path,
    port: int,
    tls: bool,
    ca_file: Path | None,
    say: Callable[[str], None],
) -> None:
    try:
        trust = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise CannotRun(f"cannot use {ca_file} as a PEM CA: {error.strerror}") from None
    recording = Recording(f"{to.scheme}://{to.netloc.decode()}")
    proxy = Proxy(to, trust, recording, say)
    async with proxy.transport, serving(proxy, port, server_context() if tls else None) as port:
        recording.save(output)
        if tls:
            write_text(CA_FILE, ca_pem())
        say(f"listening on {'https' if tls else 'http'}://127.0.0.1:{port}")
        say(f"Point the client there{f', and have it trust {CA_FILE}' * tls}. Ctrl-C ends it.")
        try:
            while True:  # So that little is lost even if it is killed.
                started = time.monotonic()
                if recording.changed:
                    recording.save(output)
                took = time.monotonic() - started
                await asyncio.sleep(max(SECONDS_BETWEEN_SAVES, took / SHARE_OF_TIME_FOR_SAVING))
        finally:
            recording.save(output)
            say(f"{output} holds {count(recording.exchanges, 'exchange')}.")
