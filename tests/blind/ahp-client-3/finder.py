# ruff: noqa: C901
"""Reads VS Code's endpoint registry."""

import hashlib
import ipaddress
import json
import os
from collections import Counter
from pathlib import Path

from switch import on


def entry_name(kind, pid, instance_id):
    text = f"{kind}\0{int(pid)}\0{instance_id}"
    return hashlib.sha256(text.encode(errors="replace")).hexdigest() + ".json"


def identity(record):
    return record["type"], int(record["pid"]), record["instanceId"]


def is_loopback(host):
    if host.lower() == "localhost":
        return True
    try:
        return ipaddress.ip_address("::1" if host == "[::1]" else host).is_loopback
    except ValueError:
        return False


def is_local(endpoint):
    if endpoint["type"] == "tcp":
        return is_loopback(endpoint["host"])
    path = endpoint["path"].replace("/", "\\")
    if not path.startswith("\\\\"):
        return True
    return path.lower().startswith("\\\\.\\pipe\\") and ".." not in path.split("\\")


def whole(value, top):
    return type(value) in (int, float) and 1 <= value <= top and value == int(value)


def fault(record):
    if not isinstance(record, dict) or type(record.get("schemaVersion")) not in (int, float):
        return "invalid"
    if record["schemaVersion"] != 2:
        return "unsupported"
    texts = [record.get(name) for name in ("instanceId", "protocolVersion", "connectionToken")]
    endpoint = record.get("endpoint")
    if not all(isinstance(text, str) for text in texts) or not isinstance(endpoint, dict):
        return "invalid"
    if on("empty-string-is-missing") and not all(texts):
        return "invalid"
    if record.get("type") not in ("editor", "standalone"):
        return "invalid"
    if endpoint.get("type") == "tcp":
        fits = isinstance(endpoint.get("host"), str) and whole(endpoint.get("port"), 65535)
    else:
        fits = endpoint.get("type") == "socket" and isinstance(endpoint.get("path"), str)
    return None if fits and whole(record.get("pid"), 2**53 - 1) else "invalid"


def folders(places):
    found = []
    if places.get("global_storage"):
        parts = Path(places["global_storage"]).parts
        if on("first-user-segment") and "User" in parts:
            found.append(Path(*parts[: parts.index("User")]))
        elif parts[-5:-3] == ("User", "profiles"):
            found.append(Path(*parts[:-5]))
        elif parts[-3:-1] == ("User", "globalStorage"):
            found.append(Path(*parts[:-3]))
    if places.get("user_data_dir"):
        found.append(Path(places["user_data_dir"]))
    if places.get("portable"):
        found.append(Path(places["portable"], "user-data"))
    if places.get("app_data"):
        found += [Path(places["app_data"], name) for name in ("Code", "Code - Insiders")]
    return dict.fromkeys(os.path.realpath(each) for each in found)


def load(path):
    try:
        return json.loads(Path(path).read_bytes().decode())
    except (OSError, ValueError, RecursionError):
        return None


def discover(places, probe):
    """The usable records by identity, and the counts of the others."""
    counts, filed, legacy = Counter(), {}, {}
    for folder in folders(places):
        base = Path(folder, "agent-host", "local-endpoint")
        if os.path.isfile(base / "metadata.json"):  # noqa: PTH113 (it never raises)
            array = load(base / "metadata.json")
            for record in array if isinstance(array, list) else [None]:
                if why := fault(record):
                    counts[why] += 1
                else:
                    legacy[identity(record)] = record
        try:
            files = sorted(os.scandir(base / "entries"), key=lambda file: file.name)
        except OSError:
            continue
        for file in files:
            if not file.name.endswith(".json") or not file.is_file(follow_symlinks=False):
                continue
            record = load(file.path)
            if why := fault(record):
                counts[why] += 1
            elif file.name == entry_name(*identity(record)):
                filed.setdefault(identity(record), record)
    hosts = {}
    for key, record in (legacy | filed).items():
        if not is_local(record["endpoint"]):
            continue
        try:
            probe(key[1])
        except (ProcessLookupError, OverflowError):
            counts["stale"] += 1
            continue
        except OSError:
            pass
        hosts[key] = record
    return hosts, counts
