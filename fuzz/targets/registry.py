"""A record is taken exactly if it fits the spec's schema, and survives being written back."""

import json
from codecs import BOM_UTF8

from fuzz.oracles import NOT_JSON, may_be_too_deep, strict_json
from wiregate.engine.schemas import schema_problem
from wiregate_ref.ahp.registry import entry_name, parse_entry_file, parse_legacy_file, settle

JSON = True
WORDS = (
    *("schemaVersion", "type", "pid", "instanceId", "protocolVersion", "connectionToken", "path"),
    *("endpoint", "host", "port", "editor", "standalone", "tcp", "socket", "localhost", "::1"),
    *("192.0.2.1", "\\\\.\\pipe\\a", "\\\\h\\pipe\\a", "\ufeff", "NaN", "e999", ".0", "\\ud800"),
)


def _fits(value: object) -> bool:
    return value is not NOT_JSON and schema_problem("ahp/registry-entry", value) is None


def _check_entry_file(data: bytes, value: object) -> None:
    record = parse_entry_file("wrong.json", data)
    assert (record.verdict == "misnamed") == _fits(value) == bool(record.entry), record
    if not (entry := record.entry):
        assert record.verdict in ("invalid", "unsupported")
        return
    assert isinstance(value, dict)
    written = entry.to_json()
    assert all(written[name] == value[name] for name in written if name != "endpoint")
    assert all(value["endpoint"][name] == each for name, each in written["endpoint"].items())
    again = parse_entry_file(entry_name(*entry.identity), json.dumps(written).encode())
    assert (again.verdict, again.entry) == ("taken", entry)


def _check_legacy_file(data: bytes, value: object) -> None:
    records = parse_legacy_file("metadata.json", data)
    items = value if isinstance(value, list) else [NOT_JSON]
    assert [record.verdict == "taken" for record in records] == list(map(_fits, items))
    settled = settle(records, alive=lambda _pid: None)
    taken = [record.entry for record in settled if record.entry and record.verdict == "taken"]
    assert len(settled) == len(records)
    assert len({entry.identity for entry in taken}) == len(taken)


def check(data: bytes) -> None:
    if may_be_too_deep(data):
        parse_entry_file("wrong.json", data)
        parse_legacy_file("metadata.json", data)
        return
    value = strict_json(data.removeprefix(BOM_UTF8))
    _check_entry_file(data, value)
    _check_legacy_file(data, value)
