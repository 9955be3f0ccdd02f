"""VS Code's endpoint registry, from bytes to verdicts. No I/O; no input raises."""

import hashlib
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from wiregate_ref.loopback import is_loopback_host

MAX_FILE_BYTES = 1024 * 1024
MAX_SAFE_INTEGER = 2**53 - 1
PIPE_PREFIX = "\\\\.\\pipe\\"

Verdict = Literal["taken", "invalid", "unsupported", "misnamed", "remote", "stale", "shadowed"]


@dataclass(frozen=True)
class Endpoint:
    """A Unix socket or named pipe at `path`, or else TCP."""

    path: str | None = None
    host: str = ""
    port: int = 0

    @property
    def is_local(self) -> bool:
        if self.path is None:
            return is_loopback_host(self.host)
        # On Windows, \\server\pipe\x is another machine's pipe.
        path = self.path.replace("/", "\\")
        own_pipe = self.path.startswith(PIPE_PREFIX) and ".." not in path.split("\\")
        return own_pipe or not path.startswith(("\\\\", "\\??\\"))

    def to_json(self) -> dict[str, Any]:
        if self.path is None:
            return {"type": "tcp", "host": self.host, "port": self.port}
        return {"type": "socket", "path": self.path}


@dataclass(frozen=True)
class Entry:
    type: str
    pid: int
    instance_id: str
    endpoint: Endpoint
    token: str = field(repr=False)
    advertised_version: str  # Only a hint: a connection always negotiates.

    @property
    def identity(self) -> tuple[str, int, str]:
        return self.type, self.pid, self.instance_id

    def to_json(self) -> dict[str, Any]:
        return {
            "schemaVersion": 2,
            "type": self.type,
            "pid": self.pid,
            "instanceId": self.instance_id,
            "protocolVersion": self.advertised_version,
            "connectionToken": self.token,
            "endpoint": self.endpoint.to_json(),
        }


@dataclass(frozen=True)
class Record:
    """What became of one record. `why` never quotes the record, which holds a token."""

    source: str
    verdict: Verdict
    why: str
    entry: Entry | None = None
    legacy: bool = False


def entry_name(kind: str, pid: int, instance_id: str) -> str:
    # As in JavaScript, a lone surrogate is hashed as U+FFFD.
    identity = f"{kind}\0{pid}\0{instance_id}".encode("utf-16", "surrogatepass")
    return hashlib.sha256(identity.decode("utf-16", "replace").encode()).hexdigest() + ".json"


def _whole(value: object, highest: int) -> int | None:
    """JSON has one kind of number, so 2.0 is 2."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return int(value) if 1 <= value <= highest and value == int(value) else None


def _endpoint(value: object) -> Endpoint | None:
    match value:
        case {"type": "socket", "path": str(path)}:
            return Endpoint(path)
        case {"type": "tcp", "host": str(host), "port": number} if port := _whole(number, 65535):
            return Endpoint(None, host, port)
    return None


def _parse(source: str, value: object) -> Record:
    if not isinstance(value, dict):
        return Record(source, "invalid", "it is not a JSON object")
    schema = _whole(value.get("schemaVersion"), MAX_SAFE_INTEGER)
    if schema is None:
        return Record(source, "invalid", "schemaVersion is missing or wrong")
    if schema != 2:
        return Record(source, "unsupported", f"it has schema {schema}; only 2 is supported")
    pid, endpoint = _whole(value.get("pid"), MAX_SAFE_INTEGER), _endpoint(value.get("endpoint"))
    strings = ("instanceId", "protocolVersion", "connectionToken")
    wrong = [name for name in strings if not isinstance(value.get(name), str)]
    if value.get("type") not in ("editor", "standalone"):
        wrong.append("type")
    if wrong or pid is None or endpoint is None:
        name = wrong[0] if wrong else "endpoint" if pid else "pid"
        return Record(source, "invalid", f"{name} is missing or wrong")
    instance_id, version, token = (value[name] for name in strings)
    entry = Entry(value["type"], pid, instance_id, endpoint, token, version)
    return Record(source, "taken", "it is valid", entry)


def _refuse_constant(name: str) -> None:
    raise ValueError(name)


def _load(source: str, data: bytes) -> Any:
    """The JSON value, or a Record that says why there is none."""
    if len(data) > MAX_FILE_BYTES:
        return Record(source, "invalid", "the file is larger than 1 MiB")
    try:
        return json.loads(data.decode("utf-8-sig"), parse_constant=_refuse_constant)
    except UnicodeDecodeError:
        return Record(source, "invalid", "the file is not UTF-8")
    except (ValueError, RecursionError):
        return Record(source, "invalid", "the file is not JSON in UTF-8")


def parse_entry_file(name: str, data: bytes) -> Record:
    """One file of `entries/`, given its name without the folder."""
    value = _load(name, data)
    record = value if isinstance(value, Record) else _parse(name, value)
    if record.entry and name != entry_name(*record.entry.identity):
        return replace(record, verdict="misnamed", why="its name is not the hash of its identity")
    return record


def parse_legacy_file(name: str, data: bytes) -> list[Record]:
    """The array in `metadata.json`."""
    value = _load(name, data)
    if isinstance(value, Record):
        return [value]
    if not isinstance(value, list):
        return [Record(name, "invalid", "the file is not a JSON array")]
    return [replace(_parse(f"{name}[{n}]", item), legacy=True) for n, item in enumerate(value)]


def settle(records: Iterable[Record], alive: Callable[[int], bool | None]) -> list[Record]:
    """The same records, with clashes, liveness and locality decided. None is unknown liveness."""
    records = list(records)
    winners: dict[object, Record] = {}
    for record in sorted(records, key=lambda record: not record.legacy):
        if record.entry and record.verdict == "taken":
            winners[record.entry.identity] = record

    def judge(record: Record) -> Record:
        if not record.entry or record.verdict != "taken":
            return record
        if winners[record.entry.identity] is not record:
            return replace(record, verdict="shadowed", why="another record has the same identity")
        running = alive(record.entry.pid)
        if running is False:
            return replace(record, verdict="stale", why="its process has ended")
        if not record.entry.endpoint.is_local:
            return replace(record, verdict="remote", why="its address is not loopback")
        return replace(record, why="its process is running" if running else "it may be running")

    return [judge(record) for record in records]
