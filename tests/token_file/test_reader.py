import doctest
import os
import sys
import tracemalloc
import unicodedata

import pytest

import wiregate_ref.token_file
from wiregate_ref.refusal import Refusal
from wiregate_ref.token_file import parse_token, read_token, reader
from wiregate_ref.whitespace import WHITE_SPACE

TOKEN = "0123456789abcdef" * 2

posix_only = pytest.mark.skipif(os.name != "posix", reason="it needs links, FIFOs or devices")


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "token"
    path.write_bytes(TOKEN.encode() + b"\r\n")
    return path


def reason(path):
    with pytest.raises(Refusal) as refusal:
        read_token(path)
    return refusal.value.reason


def test_the_example_runs():
    assert doctest.testmod(wiregate_ref.token_file) == (0, 1)


def test_whitespace_is_unicodes_separators_and_six_controls():
    characters = map(chr, range(sys.maxunicode + 1))
    separators = {each for each in characters if unicodedata.category(each).startswith("Z")}
    assert set(WHITE_SPACE) == separators | set("\t\n\v\f\r\x85")


def test_each_call_reads_the_file_afresh(file):
    assert read_token(file) == TOKEN
    file.write_text(TOKEN.upper())
    assert read_token(str(file)) == TOKEN.upper()


def test_each_failure_has_its_category(file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert reason(tmp_path / "absent") == reason(file / "below") == "missing"
    assert reason(tmp_path) == reason(file.name) == reason(f"{file}\0") == "unreadable"
    file.write_text("short")
    assert reason(file) == "invalid"


def test_a_large_file_is_refused_without_being_read(file):
    os.truncate(file, 64 * 1024 * 1024)
    tracemalloc.start()
    try:
        assert reason(file) == "invalid"
        assert tracemalloc.get_traced_memory()[1] < 1024 * 1024
    finally:
        tracemalloc.stop()


@posix_only
def test_links_are_resolved(file, tmp_path):
    for name, target in {"one": file, "two": "one", "dangling": "absent", "loop": "loop"}.items():
        (tmp_path / name).symlink_to(target)
    assert read_token(tmp_path / "two") == TOKEN
    assert reason(tmp_path / "dangling") == "missing"
    assert reason(tmp_path / "loop") == "unreadable"


@posix_only
def test_a_fifo_or_a_device_is_refused_without_being_opened(tmp_path, monkeypatch):
    os.mkfifo(tmp_path / "fifo")
    (tmp_path / "link").symlink_to(os.devnull)
    monkeypatch.setattr(reader, "open", lambda *_, **__: pytest.fail("opened"), raising=False)
    assert reason(tmp_path / "fifo") == reason(tmp_path / "link") == "unreadable"


@posix_only
def test_a_fifo_that_replaces_the_file_after_the_check_does_not_hang(file, monkeypatch):
    real_open = os.open

    def swap_then_open(path, flags):
        assert flags & os.O_NONBLOCK  # Without it the next lines would wait for ever.
        file.unlink()
        os.mkfifo(file)
        return real_open(path, flags)

    monkeypatch.setattr(os, "open", swap_then_open)
    assert reason(file) == "unreadable"


@posix_only
def test_a_path_that_the_system_cannot_take_is_unreadable(tmp_path):
    assert reason(f"{tmp_path}/\ud800") == reason(tmp_path / ("a" * 5000)) == "unreadable"


def test_a_windows_link_to_a_share_is_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(reader, "THIS_PLATFORM", "windows")
        patch.setattr(os.path, "realpath", lambda _path: r"\\h.example\share\token")
        patch.setattr(reader, "_read_bounded", lambda _target: TOKEN.encode())
        assert reason(r"C:\link") == "unreadable"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (TOKEN[:31].encode(), "fewer than 32"),
        (TOKEN.encode("utf-16"), "UTF-16"),
        (TOKEN.encode("utf-16-le"), "UTF-16"),
        (f"\ufeff\ufeff{TOKEN}".encode(), "byte order mark"),
        (f"{TOKEN}\r\n{TOKEN}".encode(), "more than one line"),
        (f"Bearer {TOKEN}".encode(), "Bearer"),
        (f"{TOKEN}\x1a".encode(), "control"),
        (f"{TOKEN} a".encode(), "whitespace"),
        (f"{TOKEN}é".encode(), "not ASCII"),
        (f'"{TOKEN}"'.encode(), "quote"),
        (f"TOKEN={TOKEN}".encode(), "NAME=value"),
        (f"{TOKEN}!=".encode(), "other than letters"),
    ],
)
def test_a_refusal_names_the_cause_and_holds_no_token(data, cause):
    with pytest.raises(Refusal, match=cause) as refusal:
        parse_token(data)
    assert TOKEN[:8] not in str(refusal.value)
    assert refusal.value.__context__ is None
