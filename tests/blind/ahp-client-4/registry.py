# ruff: noqa: C901
"""Reads VS Code's endpoint registry."""

import hashlib
import ipaddress
import json
import os
import re
import stat
from pathlib import Path

from common import on

PIPE = "\\\\.\\pipe\\"


def entry_name(kind, pid, instance_id):
    text = re.sub("[\ud800-\udfff]", "\ufffd", f"{kind}\0{int(pid)}\0{instance_id}")
    return hashlib.sha256(text.encode()).hexdigest() + ".json"


def whole(value, top):
    return type(value) in (int, float) and 1 <= value <= top and value == int(value)


def fault(record):
    if not isinstance(record, dict) or type(record.get("schemaVersion")) not in (int, float):
        return "invalid"
    if record["schemaVersion"] != 2:
        return "unsupported"
    end = record.get("endpoint")
    texts = ("instanceId", "protocolVersion", "connectionToken")
    if not (
        record.get("type") in ("editor", "standalone")
        and whole(record.get("pid"), 2**53 - 1)
        and all(isinstance(record.get(name), str) for name in texts)
        and isinstance(end, dict)
    ):
        return "invalid"
    if end.get("type") == "socket" and isinstance(end.get("path"), str):
        return None
    tcp = end.get("type") == "tcp" and isinstance(end.get("host"), str)
    return None if tcp and whole(end.get("port"), 65535) else "invalid"


def local(end):
    if end["type"] == "socket":
        path = end["path"].replace("/", "\\")
        if path.startswith(PIPE):
            return ".." not in path.split("\\")
        return not path.startswith(("\\\\", "\\??\\"))
    if end["host"].lower() == "localhost":
        return True
    try:
        address = ipaddress.ip_address(end["host"])
    except ValueError:
        return False
    return address.is_loopback if address.version == 4 else end["host"] == "::1"


def alive(pid, errors):
    try:
        if str(pid) in errors:
            raise OSError(errors[str(pid)])
        if os.name == "posix":
            os.kill(pid, 0)
    except ProcessLookupError:
        return False
    except (OSError, OverflowError):
        pass
    return True


def folders(places):
    found = []
    if places.get("global_storage"):
        owner = Path(places["global_storage"]).parent.parent
        if owner.parent.name == "profiles" and owner.parent.parent.name == "User":
            owner = owner.parent.parent
        found.append(owner.parent)
    if places.get("user_data_dir"):
        found.append(Path(places["user_data_dir"]))
    if places.get("portable"):
        found.append(Path(places["portable"], "user-data"))
    if places.get("app_data"):
        found += [Path(places["app_data"], name) for name in ("Code", "Code - Insiders")]
    unique = dict.fromkeys(os.path.realpath(each) for each in found)
    return [Path(each, "agent-host", "local-endpoint") for each in unique]


def identity(record):
    return record["type"], int(record["pid"]), record["instanceId"]


def discover(places):
    """The usable records by identity, and the counts of the others."""
    counts = {"unsupported": 0, "invalid": 0, "stale": 0}
    legacy, files = {}, {}
    for folder in folders(places):
        array = []
        try:
            if (folder / "metadata.json").is_file():
                array = json.loads((folder / "metadata.json").read_text("utf-8"))
        except (OSError, ValueError, RecursionError) as error:
            counts["invalid"] += 1
            if on("undecodable-legacy-drops-folder") and isinstance(error, UnicodeError):
                continue
        if not isinstance(array, list):
            counts["invalid"] += 1
            array = []
        for record in array:
            if why := fault(record):
                counts[why] += 1
            else:
                legacy[identity(record)] = record
        try:
            paths = sorted((folder / "entries").iterdir())
        except OSError:
            paths = []
        for path in paths:
            try:
                if not path.name.endswith(".json") or not stat.S_ISREG(path.lstat().st_mode):
                    continue
                record = json.loads(path.read_text("utf-8"))
            except (OSError, ValueError, RecursionError):
                record = None
            if why := fault(record):
                counts[why] += 1
            elif path.name == entry_name(*identity(record)):
                files.setdefault(identity(record), record)
    usable = {}
    for key, record in (legacy | files).items():
        if not alive(key[1], places.get("probe_errors", {})):
            counts["stale"] += 1
        elif local(record["endpoint"]):
            usable[key] = record
    return usable, counts
