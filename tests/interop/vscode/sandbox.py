"""Runs a command beside VS Code's real host, in a network namespace that has only loopback.

The host starts a Copilot runtime and has telemetry, so it never runs outside one.
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.interop.vscode.install import install
from tests.support.cli import ROOT
from tests.support.programs import require_program

START_SECONDS = 180
# With a PID namespace too, everything that the host started ends when the command does.
UNSHARE = ["--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"]


def run_beside_host(*command, tcp=False):
    """In `command`, {user_data} is the host's folder; with `tcp`, so are {url} and {token_file}."""
    unshare, _ = require_program("unshare"), require_program("ip")
    job = json.dumps([*map(str, install()), tcp, list(map(str, command))])
    inside = [unshare, *UNSHARE, sys.executable, "-m", __name__, job]
    return subprocess.run(inside, cwd=ROOT, capture_output=True, text=True, timeout=900)


def inside(node, vscode, tcp, command):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "not in an empty namespace"
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    with tempfile.TemporaryDirectory(prefix="wg-", ignore_cleanup_errors=True) as home:
        user_data, token_file, log = (Path(home, name) for name in ("data", "token", "log"))
        environment = {"PATH": f"{Path(node).parent}:{os.defpath}", "HOME": home, "TMPDIR": home}
        port = 47000  # Nothing else listens in this namespace.
        if tcp:
            token_file.write_text(os.urandom(24).hex())
            environment |= {
                "VSCODE_AGENT_HOST_HOST": "127.0.0.1",
                "VSCODE_AGENT_HOST_PORT": str(port),
                "VSCODE_AGENT_HOST_CONNECTION_TOKEN": token_file.read_text(),
            }
        with log.open("wb") as output:
            launch = [node, Path(__file__).with_name("launch.cjs"), vscode, user_data]
            host = subprocess.Popen(launch, cwd=home, env=environment, stdout=output, stderr=output)

        def listening():
            if tcp:
                return "listening on" in log.read_text()
            return any(user_data.glob("agent-host/local-endpoint/entries/*.json"))

        give_up = time.monotonic() + START_SECONDS
        while not listening():
            assert host.poll() is None and time.monotonic() < give_up, log.read_text()
            time.sleep(0.2)
        names = {"user_data": user_data, "token_file": token_file, "url": f"ws://127.0.0.1:{port}"}
        return subprocess.run([word.format(**names) for word in command], cwd=home).returncode


if __name__ == "__main__":
    sys.exit(inside(*json.loads(sys.argv[1])))
