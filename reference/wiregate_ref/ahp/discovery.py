"""Reading the endpoint registry from disk. Nothing here writes, deletes or connects."""

import os
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from wiregate_ref.ahp.registry import (
    MAX_FILE_BYTES,
    Entry,
    Record,
    parse_entry_file,
    parse_legacy_file,
    settle,
)

REGISTRY = Path("agent-host", "local-endpoint")

# Returns if the process exists, and raises ProcessLookupError if it does not.
Probe = Callable[[int], None]


@dataclass(frozen=True)
class Places:
    """Where an editor's user data may be. Nothing is searched that is not given here."""

    user_data_dir: Path | None = None  # From --user-data-dir.
    global_storage: Path | None = None  # The extension's own, inside the active profile.
    portable: Path | None = None  # VSCODE_PORTABLE.
    app_data: Path | None = None  # Holds the Stable and Insiders defaults: `default_app_data()`.

    def user_data_dirs(self) -> list[Path]:
        found = [self.user_data_dir] if self.user_data_dir else []
        if self.global_storage:
            # <user data>/User[/profiles/<id>]/globalStorage/<extension>
            profile = self.global_storage.parent.parent
            custom = profile.parent.name == "profiles" and profile.parent.parent.name == "User"
            found.append(profile.parents[2] if custom else profile.parent)
        if self.portable:
            found.append(self.portable / "user-data")
        if self.app_data:
            found += [self.app_data / "Code", self.app_data / "Code - Insiders"]
        return list(dict.fromkeys(found))


def default_app_data() -> Path:
    if sys.platform == "win32":
        return Path(os.environ.get("APPDATA") or Path.home() / "AppData" / "Roaming")
    if sys.platform == "darwin":
        return Path.home() / "Library" / "Application Support"
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def probe_process(pid: int) -> None:
    if pid >= 2**31:
        raise ProcessLookupError
    if sys.platform == "win32":  # There, os.kill would interrupt the process.
        import ctypes

        query_limited_information, invalid_parameter = 0x1000, 87
        kernel = ctypes.WinDLL("kernel32", use_last_error=True)
        if handle := kernel.OpenProcess(query_limited_information, False, pid):
            kernel.CloseHandle(handle)
        else:
            raise ProcessLookupError if ctypes.get_last_error() == invalid_parameter else OSError
    else:
        os.kill(pid, 0)


def _alive(probe: Probe, pid: int) -> bool | None:
    try:
        probe(pid)
    except ProcessLookupError:
        return False
    except PermissionError:
        return True
    except OSError:
        return None
    return True


def _read(path: Path, parse: Callable[[str, bytes], list[Record]]) -> list[Record]:
    try:
        if not stat.S_ISREG(path.lstat().st_mode):
            return [Record(str(path), "invalid", "it is not a regular file")]
        with path.open("rb") as file:
            records = parse(path.name, file.read(MAX_FILE_BYTES + 1))
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        return [Record(str(path), "invalid", f"it cannot be read: {error.strerror}")]
    return [replace(record, source=str(path.parent / record.source)) for record in records]


def _records_in(registry: Path) -> Iterator[Record]:
    try:
        paths = sorted((registry / "entries").iterdir())
    except (FileNotFoundError, NotADirectoryError):
        paths = []
    except OSError as error:
        paths = []
        yield Record(str(registry / "entries"), "invalid", f"it cannot be read: {error.strerror}")
    for path in paths:
        if path.name.endswith(".json"):
            yield from _read(path, lambda name, data: [parse_entry_file(name, data)])
    yield from _read(registry / "metadata.json", parse_legacy_file)


def discover(user_data_dirs: Iterable[Path], probe: Probe = probe_process) -> list[Record]:
    """Every record in these folders, with its verdict."""
    records = (record for folder in user_data_dirs for record in _records_in(folder / REGISTRY))
    return settle(records, lambda pid: _alive(probe, pid))


def taken(records: Iterable[Record]) -> list[Entry]:
    return [record.entry for record in records if record.entry and record.verdict == "taken"]
