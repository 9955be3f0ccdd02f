"""`wiregate discover` and `wiregate serve ahp-host`."""

import asyncio
import json
import os
import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.support.cli import WIREGATE
from wiregate.areas.ahp import samples
from wiregate.areas.ahp.mocha.discovery import files_in
from wiregate.areas.ahp.registry import records
from wiregate.areas.ahp.registry.records import DEAD_PID, entries_in, record, tcp, write
from wiregate.areas.ahp.serve import FAULTS, FaultyHost
from wiregate_ref.ahp.host.sessions import Peer
from wiregate_ref.ahp.protocol import notification

TOKEN = "a-token-that-must-stay-private"


def own_home(folder):
    """So that the defaults are folders of the test, never the user's."""
    names = ("HOME", "USERPROFILE", "APPDATA", "XDG_CONFIG_HOME")
    return os.environ | dict.fromkeys(names, str(folder)) | {"VSCODE_PORTABLE": str(folder / "usb")}


def test_discover_explains_every_record_and_changes_nothing(wiregate, tmp_path):
    entries = entries_in(tmp_path / "data")
    write(entries, record("good\x1b[2J", connectionToken=TOKEN, protocolVersion=TOKEN))
    write(entries, record("dead", pid=DEAD_PID))
    write(entries, record("far", endpoint=tcp("192.0.2.1")))
    write(entries, record("twice"))
    records.write_legacy(entries, [record("twice"), record("old", **records.SCHEMA_1)])
    records.MISNAMED["copy"](entries, record("copied"))
    records.UNREADABLE["truncated"](entries, record("cut", connectionToken=TOKEN))
    before = files_in(tmp_path / "data")

    shown, stored = wiregate("discover", "data"), wiregate("discover", entries, "--json")

    assert (shown.status, stored.status) == (0, 0)
    assert sorted(found["verdict"] for found in json.loads(stored.stdout)["records"]) == [
        *("invalid", "misnamed", "remote", "shadowed", "stale", "taken", "taken", "unsupported")
    ]
    assert "2 hosts found, 6 records skipped" in shown.stdout
    assert "its process has ended" in shown.stdout
    assert TOKEN not in shown.text + stored.text
    assert "\x1b" not in shown.text + stored.text
    assert files_in(tmp_path / "data") == before


def test_discover_searches_stable_insiders_and_portable_by_default(wiregate, tmp_path):
    config = tmp_path / "Library" / "Application Support" if sys.platform == "darwin" else tmp_path
    for folder in (config / "Code", config / "Code - Insiders", tmp_path / "usb" / "user-data"):
        write(entries_in(folder), record(folder.name))

    found = json.loads(wiregate("discover", "--json", env=own_home(tmp_path)).stdout)

    assert {each["instance_id"] for each in found["records"]} == {
        "Code",
        "Code - Insiders",
        "user-data",
    }


@pytest.mark.parametrize("name", ["absent", "x" * 5000], ids=len)
def test_discover_refuses_what_is_no_folder(wiregate, name):
    run = wiregate("discover", name)
    assert (run.status, run.stdout) == (2, "")


@contextmanager
def serving(folder):
    command = [*WIREGATE, "serve", "ahp-host", "--publish", "data", "--token-file", "token"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield [server.stdout.readline().split()[-1] for _ in range(3)]
        finally:
            server.terminate()


@pytest.mark.slow
def test_a_served_host_is_found_and_passes_by_url_and_by_entry(wiregate, tmp_path):
    with serving(tmp_path) as (url, _, entry):
        assert "1 host found" in wiregate("discover", "data").stdout
        if os.name == "posix":
            assert (tmp_path / entry).stat().st_mode & 0o777 == 0o600
        run = wiregate(
            *(
                "run",
                "--url",
                url,
                "--token-file",
                "token",
                "--profile",
                "ahp-host",
                "--timeout",
                30,
            )
        )
        tokenless = wiregate("run", "--url", url, "--case", "ahp-host/ping")
        (tmp_path / "wiregate.toml").write_text(f"[binding.ahp-host]\nentry = '{entry}'\n")
        by_entry = wiregate(
            "run", "--url", "ws://localhost", "--case", "ahp-host-turns/echo", "--timeout", 30
        )

    assert run.status == 0, run.text
    assert run.report["suites"] == ["ahp-host", "ahp-host-token"]
    assert "ahp-host-turns" in run.stdout and "creates sessions" in run.stdout
    assert (tmp_path / "token").read_text().strip() not in run.text + json.dumps(run.report)
    assert tokenless.status != 0 and "--token-file" in tokenless.text
    assert by_entry.status == 0, by_entry.text
    if os.name == "posix":  # On Windows, terminate() gives no chance to clean up.
        assert not (tmp_path / entry).exists()


def test_an_entry_off_loopback_is_refused_before_any_connection(wiregate, tmp_path):
    (tmp_path / "entry.json").write_text(json.dumps(record("a", endpoint=tcp("192.0.2.1"))))
    (tmp_path / "wiregate.toml").write_text("[binding.ahp-host]\nentry = 'entry.json'\n")

    run = wiregate("run", "--url", "ws://localhost", "--case", "ahp-host/ping")

    assert run.status == 2 and "not loopback" in run.text


@pytest.mark.parametrize("arguments", [("--fault", "drp"), ("--publish", "file")], ids=str)
def test_serve_refuses_bad_options(wiregate, tmp_path, arguments):
    (tmp_path / "file").touch()
    assert wiregate("serve", "ahp-host", *arguments).status == 2


def what_a_client_sees(fault):
    async def converse():
        host, seen = FaultyHost(fault), []
        peer = Peer(lambda message: seen.append(message), lambda: seen.append({"closed": True}))
        host.sessions.peers.append(peer)
        chat = next(uri for uri in host.sessions.states if uri.startswith("ahp-chat"))
        hello = {"protocolVersions": ["0.9.0"], "clientId": "c", "initialSubscriptions": [chat]}
        turn = {"channel": chat, "clientSeq": 1, "action": samples.turn_started("t")}
        host.receive(peer, json.dumps({"id": 1} | notification("initialize", hello)))
        host.receive(peer, json.dumps(notification("dispatchAction", turn)))
        return seen

    def word(message):
        if "params" in message:
            return "rejected" if "rejectionReason" in message["params"] else "echo"
        return message.get("result", {}).get("protocolVersion") or [*message][-1]

    return " ".join(map(word, asyncio.run(converse())))


def test_each_fault_does_what_its_help_says():
    assert {fault: what_a_client_sees(fault) for fault in (None, *FAULTS)} == {
        None: "0.9.0 echo",
        "old-version": "0.7.0 echo",
        "refuse": "error echo",
        "stall": "echo",
        "drop": "closed 0.9.0 echo",
        "no-echo": "0.9.0",
        "reject": "0.9.0 rejected",
        "duplicate": "0.9.0 echo echo",
    }
