import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wiregate.areas.ahp.registry.records import entries_in, name_of, record, tcp, write
from wiregate.engine.schemas import schema_problem
from wiregate_ref.ahp.discovery import discover
from wiregate_ref.ahp.registry import (
    MAX_FILE_BYTES,
    entry_name,
    parse_entry_file,
    parse_legacy_file,
)

VALUES = st.sampled_from(
    [None, True, 0, 1, 2, 2.0, 1.5, -1, 65535, 65536, 2**53, "", "2", "tcp", "editor", [], {}]
)


@given(st.sampled_from([*record("a"), "host", "port", "path"]), VALUES, st.booleans())
def test_the_parser_takes_exactly_what_the_schema_allows(name, value, over_tcp):
    entry = record("a", endpoint=tcp()) if over_tcp else record("a")
    (entry if name in entry else entry["endpoint"])[name] = value

    [parsed] = parse_legacy_file("metadata.json", json.dumps([entry]).encode())

    assert (parsed.verdict == "taken") == (schema_problem("ahp/registry-entry", entry) is None)


@pytest.mark.parametrize(
    "data",
    [b"NaN", b'{"schemaVersion": 1e999}', b"9" * 5000, b"[" * 10**5, b"\xff", b"\0"],
    ids=len,
)
def test_hostile_bytes_are_invalid(data):
    assert parse_entry_file("x.json", data).verdict == "invalid"


def test_a_file_may_have_a_bom_and_crlf_but_not_be_too_large():
    entry = record("a")
    data = b"\xef\xbb\xbf" + json.dumps(entry, indent=1).replace("\n", "\r\n").encode()

    assert parse_entry_file(name_of(entry), data.ljust(MAX_FILE_BYTES)).verdict == "taken"
    assert "1 MiB" in parse_entry_file(name_of(entry), data.ljust(MAX_FILE_BYTES + 1)).why


def test_a_lone_surrogate_is_hashed_as_javascript_does():
    assert entry_name("editor", 1, "\ud800") == entry_name("editor", 1, "\ufffd")


def test_a_record_never_shows_its_token():
    entry = record("a", connectionToken="the-token")
    assert "the-token" not in repr(parse_entry_file(name_of(entry), json.dumps(entry).encode()))


def test_a_pid_too_large_for_the_system_is_dead(tmp_path):
    write(entries_in(tmp_path), record("a", pid=2**53 - 1))
    assert [found.verdict for found in discover([tmp_path])] == ["stale"]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="this system has no FIFOs")
def test_a_fifo_is_not_opened(tmp_path):
    os.mkfifo(entries_in(tmp_path) / "a.json")
    assert [found.why for found in discover([tmp_path])] == ["it is not a regular file"]
