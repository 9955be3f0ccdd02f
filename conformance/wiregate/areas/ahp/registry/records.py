"""Registry records on disk: a valid one, and each way in which one can be wrong."""

import hashlib
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from wiregate.engine.errors import Violation
from wiregate.engine.machine import make_link
from wiregate.live import values
from wiregate.live.scene import Scene
from wiregate_ref.ahp.protocol import Json

DEAD_PID = 2_147_483_644  # Above every system's highest, and a multiple of 4 as on Windows.
Writer = Callable[[Path, Json], object]  # Puts a record, somehow, into an `entries` folder.


def record(instance_id: str, **changes: Any) -> Json:
    """Its socket does not exist. A change to None removes the member."""
    members = {
        "schemaVersion": 2,
        "type": "editor",
        "pid": os.getpid(),
        "instanceId": instance_id,
        "protocolVersion": "0.9.0",
        "connectionToken": "not-a-real-token",
        "endpoint": {"type": "socket", "path": f"/wiregate/absent/{instance_id}.sock"},
    }
    return values.changed(members, **changes)


def tcp(host: str = "127.0.0.1", port: Any = 9) -> Json:
    return {"type": "tcp", "host": host, "port": port}


def _spelled(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def name_of(entry: Json) -> str:
    identity = "\0".join(_spelled(entry.get(name)) for name in ("type", "pid", "instanceId"))
    return hashlib.sha256(identity.encode()).hexdigest() + ".json"


def entries_in(user_data: Path) -> Path:
    folder = user_data / "agent-host" / "local-endpoint" / "entries"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def write(entries: Path, entry: Json) -> Path:
    (path := entries / name_of(entry)).write_text(json.dumps(entry, ensure_ascii=False), "utf-8")
    return path


def write_legacy(entries: Path, value: Any) -> None:
    entries.with_name("metadata.json").write_text(json.dumps(value, ensure_ascii=False), "utf-8")


def changed(**changes: Any) -> Writer:
    return lambda entries, entry: write(entries, record(entry["instanceId"], **entry | changes))


def _holding(data: Callable[[bytes], bytes]) -> Writer:
    return lambda entries, entry: (entries / name_of(entry)).write_bytes(
        data(json.dumps(entry).encode())
    )


def _named(rename: Callable[[str], str]) -> Writer:
    return lambda entries, entry: (entries / rename(name_of(entry))).write_text(json.dumps(entry))


def symlink(entries: Path, entry: Json) -> None:
    target = entries.with_name("elsewhere")
    target.write_text(json.dumps(entry))
    make_link(entries / name_of(entry), target)


UNREADABLE: dict[str, Writer] = {
    "empty": _holding(lambda _: b""),
    "truncated": _holding(lambda data: data[:-1]),
    "binary": _holding(lambda _: b"\xff\xfe\x00\x80"),
    "null": _holding(lambda _: b"null"),
    "array": _holding(lambda data: b"[%s]" % data),
    "deep": _holding(lambda _: b"[" * 100_000),
    "folder": lambda entries, entry: (entries / name_of(entry)).mkdir(),
}
MISSHAPEN: dict[str, Writer] = {
    "no-token": changed(connectionToken=None),
    "number-token": changed(connectionToken=7),
    "no-version": changed(protocolVersion=None),
    "unknown-type": changed(type="browser"),
    "string-pid": changed(pid=str(os.getpid())),
    "zero-pid": changed(pid=0),
    "no-endpoint": changed(endpoint=None),
    "pipe-endpoint": changed(endpoint={"type": "pipe", "path": "/wiregate/absent/pipe"}),
    "no-path": changed(endpoint={"type": "socket"}),
    "zero-port": changed(endpoint=tcp(port=0)),
    "high-port": changed(endpoint=tcp(port=65536)),
    "string-port": changed(endpoint=tcp(port="9")),
    "boolean-port": changed(endpoint=tcp(port=True)),
}
SUBTLY_MISSHAPEN: list[Json] = [
    *({"pid": pid} for pid in (None, -1, os.getpid() + 0.5, True, 2**53)),
    *({name: None} for name in ("type", "schemaVersion")),
    *({"type": kind} for kind in ("Editor", "", ["editor"])),
    {"protocolVersion": 9},
    {"connectionToken": ["x"]},
    *(
        {"endpoint": each}
        for each in ("socket", [7], {"path": "/x"}, {"type": "socket", "path": 7})
    ),
    *({"endpoint": tcp(port=port)} for port in (9.5, -1, None)),
    *({"endpoint": tcp() | {"host": host}} for host in (None, 7)),
    {"endpoint": {"type": "tcp", "port": 9}},
    {"endpoint": tcp() | {"type": "socket"}},
]
SCHEMA_1 = {"schemaVersion": 1, "endpoint": None, "endpointPath": "/wiregate/absent/old.sock"}
OTHER_SCHEMAS: dict[str, Writer] = {
    "one": changed(**SCHEMA_1),
    "one-in-new-shape": changed(schemaVersion=1),
    "three": changed(schemaVersion=3),
    "string": changed(schemaVersion="2"),
}
MISNAMED: dict[str, Writer] = {
    "other-hash": _named(lambda _: "0" * 64 + ".json"),
    "upper-case": _named(lambda name: name[:64].upper() + ".json"),
    "copy": _named(lambda name: name[:64] + " copy.json"),
    "staged": _named(lambda name: name + ".tmp"),
}


class DiskScene(Scene):
    """Discovery alone. Its op does not connect, so a record may name any address."""

    needs = ("ahp.discover",)

    async def setup(self) -> None:
        self.user_data = self.folder / "data"
        self.entries = entries_in(self.user_data)

    def write(self, *filed: Json, legacy: Any = None) -> None:
        """Each record as an entry file, and `legacy` as `metadata.json`."""
        for entry in filed:
            write(self.entries, entry)
        if legacy is not None:
            write_legacy(self.entries, legacy)

    async def discover(self, **params: Any) -> list[tuple[str, Json]]:
        """The id and endpoint of each host found, by id."""
        params.setdefault("user_data_dir", str(self.user_data))
        if (found := await self.call_pure("ahp.discover", **params)) is None:
            raise Violation("discovery was refused")
        hosts = ((host["id"], host["endpoint"]) for host in found["hosts"])
        return sorted(hosts, key=lambda host: (host[0], json.dumps(host[1], sort_keys=True)))

    async def expect_found(self, *ids: str, rule: str | None = None, **params: Any) -> None:
        self.equal([name for name, _ in await self.discover(**params)], sorted(ids), "hosts", rule)
