"""The real Codex app server, signed out, offline and on loopback."""

import json
import os
import re
import secrets
import shutil
import subprocess
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support.node import npm_install

FOLDERS = {
    "0.159.1": Path(__file__).parent,
    "0.155.1": Path(__file__).parents[1] / "codex-baseline",
}
OFFLINE = Path(__file__).with_name("offline.toml")


@dataclass(frozen=True)
class Codex:
    url: str
    token_file: Path


def _launcher(version):
    package = npm_install(FOLDERS[version]) / "node_modules" / "@openai" / "codex"
    manifest = json.loads((package / "package.json").read_bytes())
    assert manifest["version"] == version
    return [shutil.which("node"), package / manifest["bin"]["codex"]]


def _listening_url(process):
    seen = []
    for line in process.stderr:
        seen.append(line)
        if match := re.search(r"listening on: (ws://127\.0\.0\.1:\d+)", line):
            return match[1]
    raise AssertionError(f"Codex did not start:\n{''.join(seen)}")


@contextmanager
def running_codex(version, folder, auth=True, file_starts_with=b""):
    home, empty, token_file = folder / "home", folder / "empty", folder / "token"
    home.mkdir()
    empty.mkdir()
    shutil.copy(OFFLINE, home / "config.toml")
    token_file.write_bytes(file_starts_with + secrets.token_urlsafe(32).encode())
    command = [*_launcher(version), "app-server", "--strict-config", "--listen", "ws://127.0.0.1:0"]
    command += ["--ws-auth", "capability-token", "--ws-token-file", token_file] if auth else []
    # Nothing else is inherited, so it gets no API key and no proxy.
    environment = {"CODEX_HOME": str(home), "HOME": str(home), "PATH": os.environ["PATH"]}
    with subprocess.Popen(
        command,
        cwd=empty,
        env=environment,
        stdin=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        too_slow = threading.Timer(120, process.terminate)
        too_slow.start()
        try:
            url = _listening_url(process)
            too_slow.cancel()
            threading.Thread(target=process.stderr.read, daemon=True).start()
            yield Codex(url, token_file)
        finally:
            too_slow.cancel()
            process.terminate()
            process.wait(60)
