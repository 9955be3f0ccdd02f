# ruff: noqa: C901
"""Reading VS Code's endpoint registry."""

import errno
import hashlib
import ipaddress
import json
import os
from collections import Counter
from pathlib import Path

from switch import on

PIPE = "\\\\.\\pipe\\"
UNREADABLE = object()


def entry_name(kind, pid, instance):
    text = f"{kind}\0{int(pid)}\0{instance}"
    return hashlib.sha256(text.encode(errors="replace")).hexdigest() + ".json"


def identity(entry):
    if on("identity-without-type"):
        return entry["pid"], entry["instanceId"]
    return entry["type"], entry["pid"], entry["instanceId"]


def loopback_addresses(host):
    """The literals to dial for this host; none unless it is loopback."""
    if host.lower() == "localhost":
        return ["127.0.0.1", "::1"]
    if host == "[::1]":
        return ["::1"]
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return []
    return [str(address)] if address.is_loopback and "%" not in host else []


def is_local(endpoint):
    if endpoint["type"] == "tcp":
        if on("mapped-address-is-local") and endpoint["host"].lower().startswith("::ffff:"):
            return True
        return bool(loopback_addresses(endpoint["host"]))
    path = endpoint["path"].replace("/", "\\")
    if path.lower().startswith(PIPE):
        return ".." not in path.split("\\")
    return not path.startswith(("\\\\", "\\??\\"))


def whole(value, top):
    return type(value) in (int, float) and 1 <= value <= top and value == int(value)


def flaw(record):
    if not isinstance(record, dict) or type(record.get("schemaVersion")) not in (int, float):
        return "invalid"
    if record["schemaVersion"] != 2:
        return "unsupported"
    endpoint = record.get("endpoint")
    texts = ("instanceId", "protocolVersion", "connectionToken")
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


def folders(places):
    found = []
    if storage := places.get("global_storage"):
        owner = Path(storage).parent.parent
        if owner.parent.name == "profiles" and owner.parent.parent.name == "User":
            owner = owner.parent.parent
        found.append(owner.parent)
    if given := places.get("user_data_dir"):
        found.append(Path(given))
    if portable := places.get("portable"):
        found.append(Path(portable, "user-data"))
    if base := places.get("app_data"):
        found += [Path(base, "Code"), Path(base, "Code - Insiders")]
    unique = dict.fromkeys(os.path.realpath(folder) for folder in found)
    return [Path(folder, "agent-host", "local-endpoint") for folder in unique]


def load(path):
    try:
        return json.loads(path.read_bytes().decode()) if path.is_file() else UNREADABLE
    except (OSError, ValueError, RecursionError):
        return UNREADABLE


def alive(pid, probe_errors):
    try:
        if name := probe_errors.get(str(pid)):
            raise OSError(getattr(errno, name), name)
        if os.name == "posix":
            os.kill(pid, 0)
    except ProcessLookupError:
        return False
    except (OSError, OverflowError):
        pass
    return True


def discover(places):
    """The usable entries by identity, and how many records were skipped for each cause."""
    records, skipped = {}, Counter()
    roots = folders(places)
    for root in roots:
        legacy = load(root / "metadata.json")
        for record in legacy if isinstance(legacy, list) else []:
            if cause := flaw(record):
                skipped[cause] += 1
            else:
                records[identity(record)] = record
    for root in roots:
        try:
            paths = sorted((root / "entries").iterdir())
        except OSError:
            continue
        for path in paths:
            if path.suffix != ".json" or path.is_symlink():
                continue
            record = load(path)
            if cause := flaw(record):
                skipped[cause] += 1
            elif path.name != entry_name(record["type"], record["pid"], record["instanceId"]):
                skipped["invalid"] += 1
            else:
                records[identity(record)] = record
    usable = {}
    for key, record in records.items():
        if not alive(int(record["pid"]), places.get("probe_errors", {})):
            skipped["stale"] += 1
        elif not is_local(record["endpoint"]):
            skipped["invalid"] += 1
        else:
            usable[key] = record
    return usable, skipped
