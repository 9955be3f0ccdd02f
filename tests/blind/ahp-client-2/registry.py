# ruff: noqa: C901
"""Reading VS Code's endpoint registry."""

import hashlib
import ipaddress
import json
import os
from pathlib import Path

from basics import on


def entry_name(kind, pid, instance_id):
    text = f"{kind}\0{int(pid)}\0{instance_id}"
    return hashlib.sha256(text.encode("utf-8", "replace")).hexdigest() + ".json"


def identity(record):
    return record["type"], int(record["pid"]), record["instanceId"]


def folders(places):
    found = []
    if storage := places.get("global_storage"):
        above = Path(storage).parent.parent
        if above.parent.name == "profiles" and above.parent.parent.name == "User":
            above = above.parent.parent
        found.append(above.parent)
    if places.get("user_data_dir"):
        found.append(Path(places["user_data_dir"]))
    if places.get("portable"):
        found.append(Path(places["portable"], "user-data"))
    if places.get("app_data"):
        found += [Path(places["app_data"], name) for name in ("Code", "Code - Insiders")]
    unique = dict.fromkeys(os.path.realpath(each) for each in found)
    return [Path(each, "agent-host", "local-endpoint") for each in unique]


def whole(value, top):
    return type(value) in (int, float) and 1 <= value <= top and value == int(value)


def flaw(record):
    """The counter under which a record is dropped, or None if it is well formed."""
    if not isinstance(record, dict) or type(record.get("schemaVersion")) not in (int, float):
        return "invalid"
    if record["schemaVersion"] != 2:
        return "unsupported"
    texts = ("instanceId", "protocolVersion", "connectionToken")
    endpoint = record.get("endpoint")
    if not (
        record.get("type") in ("editor", "standalone")
        and whole(record.get("pid"), 2**53 - 1)
        and all(isinstance(record.get(name), str) for name in texts)
        and isinstance(endpoint, dict)
    ):
        return "invalid"
    if endpoint.get("type") == "socket":
        return None if isinstance(endpoint.get("path"), str) else "invalid"
    tcp = endpoint.get("type") == "tcp" and isinstance(endpoint.get("host"), str)
    return None if tcp and whole(endpoint.get("port"), 65535) else "invalid"


def loopback_addresses(host):
    if host.lower() == "localhost":
        return ["127.0.0.1", "::1"]
    if host in ("::1", "[::1]"):
        return ["::1"]
    try:
        return [host] if ipaddress.IPv4Address(host).is_loopback else []
    except ValueError:
        return []


def local(endpoint):
    if endpoint["type"] == "tcp":
        if on("loopback-by-prefix") and endpoint["host"].startswith("127."):
            return True
        return bool(loopback_addresses(endpoint["host"]))
    path = endpoint["path"].replace("/", "\\").lower()
    if path.startswith(("\\\\", "\\??\\")):
        return path.startswith("\\\\.\\pipe\\") and ".." not in path.split("\\")
    return True


def read(path):
    try:
        return json.loads(path.read_bytes().decode())
    except (OSError, ValueError, RecursionError):
        return None


def signal_zero(pid):
    os.kill(pid, 0)


def discover(places, probe=signal_zero):
    counts = {"unsupported": 0, "invalid": 0, "stale": 0}
    legacy, files = {}, {}
    for folder in folders(places):
        if (folder / "metadata.json").is_file():
            array = read(folder / "metadata.json")
            if not isinstance(array, list):
                counts["invalid"] += 1
                array = []
            for record in array:
                if why := flaw(record):
                    counts[why] += 1
                    if on("null-ends-legacy-array") and record is None:
                        break
                else:
                    legacy[identity(record)] = record
        try:
            names = sorted(each.name for each in (folder / "entries").iterdir())
        except OSError:
            names = []
        for name in names:
            path = folder / "entries" / name
            if not name.endswith(".json") or path.is_symlink() or not path.is_file():
                continue
            record = read(path)
            if why := flaw(record):
                counts[why] += 1
            elif name != entry_name(*identity(record)):
                counts["invalid"] += 1
            else:
                files.setdefault(identity(record), record)
    taken = []
    for record in (legacy | files).values():
        try:
            probe(int(record["pid"]))
        except ProcessLookupError:
            counts["stale"] += 1
            continue
        except (OSError, OverflowError):
            pass
        if local(record["endpoint"]):
            taken.append(record)
        else:
            counts["invalid"] += 1
    return taken, counts
