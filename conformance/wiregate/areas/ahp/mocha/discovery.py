"""Where Mocha looks, what it leaves alone and which addresses it takes."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Literal, get_args

from hypothesis import strategies as st

from wiregate.areas.ahp.mocha.scene import MochaScene
from wiregate.areas.ahp.registry import records
from wiregate.areas.ahp.registry.records import DEAD_PID, DiskScene, record, tcp, write
from wiregate.engine.rules import highest_level
from wiregate.live.cases import also, case
from wiregate.live.sampled import sampled
from wiregate_ref.ahp.protocol import Json

PLACES, DEFAULTS = "ahp-mocha.places", "ahp-mocha.default-places"
LOOPBACK, SPELLING = "ahp-mocha.loopback-only", "ahp-mocha.loopback-spelling"
CANONICAL = "ahp-mocha.loopback-canonical"
READ_ONLY, UNKNOWN = "ahp-mocha.read-only", "ahp-mocha.unknown-liveness"

# The op's parameter, the path that it is given, and the user-data folder that this implies.
FOLDERS = {
    "argument": ("user_data_dir", "data", "data"),
    "default-profile": (
        "global_storage",
        "User/profiles/a/User/globalStorage/x",
        "User/profiles/a",
    ),
    "custom-profile": ("global_storage", "User/b/User/profiles/-5a1/globalStorage/x", "User/b"),
    "portable": ("portable", "stick", "stick/user-data"),
    "stable": ("app_data", "config", "config/Code"),
    "insiders": ("app_data", "config", "config/Code - Insiders"),
}
LOCAL = ("127.0.0.1", "::1")
# Documentation and unspecified addresses, and names that cannot resolve.
REMOTE = (
    *("192.0.2.1", "0.0.0.0", "::", "2001:db8::1", "::ffff:192.0.2.1"),
    *("host.invalid", "127.0.0.1.invalid", "localhost.invalid", "127.invalid", "::ffff:c000:201"),
)
MAYBE_REMOTE = ("0177.0.0.1", "a.localhost")
ODD = ("127.1", "2130706433")
REMOTE_PIPES = (r"\\host.invalid\pipe\x", "//host.invalid/pipe/x", r"\\?\UNC\host.invalid\pipe\x")
DISGUISED_PIPES = (r"\\.\UNC\host.invalid\pipe\x", r"\\.host.invalid\pipe\x")


def files_in(folder: Path) -> dict[str, object]:
    return {
        str(path.relative_to(folder)): path.is_file()
        and (path.read_bytes(), path.stat().st_mtime_ns)
        for path in folder.rglob("*")
    }


@also("searches-stable-and-insiders", DEFAULTS, given=["stable", "insiders"])
@case(PLACES, each={name: [name] for name in list(FOLDERS)[:4]})
async def searches(disk: DiskScene, names: list[str]) -> None:
    """The registry of each of these user-data folders is read."""
    params = {}
    for name in names:
        parameter, given, implied = FOLDERS[name]
        params[parameter] = str(disk.folder / given)
        (disk.folder / given).mkdir(parents=True, exist_ok=True)
        write(entries := records.entries_in(disk.folder / implied), record(name))
        write(entries, record("everywhere"))
        records.write_legacy(entries, [record(f"old {name}")])
    old = (f"old {name}" for name in names)
    await disk.expect_found("everywhere", *names, *old, **params)


@case(PLACES)
async def searches_several(disk: DiskScene) -> None:
    """Every folder is read, not just the first that has a host; a host in each is found once."""
    await searches(disk, ["argument", "custom-profile", "portable"])
    portable, absent = str(disk.folder / "stick"), str(disk.folder / "absent")
    stick = records.entries_in(disk.folder / "stick/user-data")
    found = ("everywhere", "portable", "old portable")
    await disk.expect_found(*found, user_data_dir=absent, portable=portable)
    for filed, listed, name in ((disk.entries, stick, "a"), (stick, disk.entries, "b")):
        write(filed, record(name, endpoint=tcp(port=1)))
        records.write_legacy(listed, [record(name, endpoint=tcp(port=2))])
    clashing = (await disk.discover(portable=portable))[:3:2]
    disk.equal(clashing, [(name, tcp(port=1)) for name in "ab"], "hosts", "ahp-registry.file-wins")


@case(READ_ONLY)
async def changes_nothing(disk: DiskScene) -> None:
    """Dead, broken and misnamed records stay as they are, and no folder is made."""
    disk.write(record("alive"), record("dead", pid=DEAD_PID))
    records.UNREADABLE["truncated"](disk.entries, record("broken"))
    records.MISNAMED["staged"](disk.entries, record("staged"))
    records.MISNAMED["other-hash"](disk.entries, record("misnamed"))
    disk.write(legacy=[record("old"), record("long-dead", pid=DEAD_PID)])
    before = files_in(disk.folder)
    absent = {name: str(disk.folder / name) for name in ("portable", "app_data")}
    await disk.expect_found("alive", "old", **absent)
    disk.equal(files_in(disk.folder), before, "files after discovery")


@case(UNKNOWN)
async def liveness_unknown(disk: DiskScene) -> None:
    """A record is kept when the probe of its process fails, and skipped when it is dead."""
    disk.write(record("a", pid=DEAD_PID), legacy=[record("old", pid=DEAD_PID)])
    await disk.expect_found("a", "old", probe_errors={str(DEAD_PID): "EIO"})
    await disk.expect_found()


async def _only_loopback(disk: DiskScene, addresses: tuple[str, ...], rule: str) -> None:
    for address in (*LOCAL, *addresses):
        disk.write(record(address, endpoint=tcp(address)))
    disk.write(legacy=[record(f"old {a}", endpoint=tcp(a)) for a in addresses])
    await disk.expect_found(*LOCAL, rule=rule)


@case(LOOPBACK)
async def remote_addresses(disk: DiskScene) -> None:
    """Of TCP records, only those on loopback are taken."""
    await _only_loopback(disk, REMOTE, LOOPBACK)


@case(SPELLING, CANONICAL)
async def odd_spellings_of_loopback(disk: DiskScene) -> None:
    """An address that only some parsers read as loopback, or another machine's pipe, is skipped."""
    for path in (*REMOTE_PIPES[:: 1 if sys.platform == "win32" else 2], *DISGUISED_PIPES):
        disk.write(record(path, endpoint={"type": "socket", "path": path}))
    await _only_loopback(disk, MAYBE_REMOTE, SPELLING)
    await _only_loopback(disk, ODD, CANONICAL)


Place = Literal["argument", "custom-profile", "portable", "stable", "insiders"]
_KINDS: dict[str, tuple[Json, bool, str]] = {
    "alive": ({}, True, PLACES),
    "dead": ({"pid": DEAD_PID}, False, READ_ONLY),
    "unknown": ({"pid": DEAD_PID - 4}, True, UNKNOWN),
    **{address: ({"endpoint": tcp(address)}, False, LOOPBACK) for address in REMOTE},
    **{address: ({"endpoint": tcp(address)}, False, CANONICAL) for address in ODD},
    **{address: ({"endpoint": tcp(address)}, False, SPELLING) for address in MAYBE_REMOTE},
}
_placed = st.tuples(st.sampled_from(get_args(Place)), st.integers(0, len(_KINDS) - 1))


@sampled(
    *(PLACES, DEFAULTS, READ_ONLY, UNKNOWN, LOOPBACK, SPELLING, CANONICAL),
    values=lambda _large: st.lists(_placed, min_size=1, max_size=12),
    examples=6,
)
async def folders(disk: DiskScene, placed: list[tuple[Place, int]]) -> None:
    """Live, dead, unknown and remote records, spread over every folder that is searched."""
    params = {FOLDERS[p][0]: str(disk.folder / FOLDERS[p][1]) for p, _ in placed}
    expected = {}
    placed = [*placed, *((place, 0) for place, _ in placed)]  # A live host beside each record.
    for number, (place, index) in enumerate(placed):
        kind = list(_KINDS)[index % len(_KINDS)]
        changes, wanted, rule = _KINDS[kind]
        name = f"{number}: {kind} in {place}"
        write(records.entries_in(disk.folder / FOLDERS[place][2]), record(name, **changes))
        defaults = wanted and FOLDERS[place][0] == "app_data"
        expected[name] = wanted, DEFAULTS if defaults else rule
    before = files_in(disk.folder)
    found = dict(await disk.discover(probe_errors={str(DEAD_PID - 4): "EIO"}, **params))
    for name, (wanted, rule) in sorted(expected.items(), key=lambda e: highest_level([e[1][1]])):
        disk.check((name in found) == wanted, f"{name}: {'missed' if wanted else 'taken'}", rule)
    disk.check(files_in(disk.folder) == before, "discovery changed the files", READ_ONLY)


SKIPPED: dict[str, Callable[[Path, Json], object]] = {
    "unsupported": records.OTHER_SCHEMAS["one"],
    "invalid": records.MISSHAPEN["no-endpoint"],
    "stale": records.changed(pid=DEAD_PID),
}


async def _expect_counts(ahp: MochaScene, expected: Json) -> None:
    diagnostics = await ahp.must("diagnostics")
    ahp.equal({name: diagnostics[name] for name in expected}, expected, "diagnostics")


@sampled("ahp-mocha.diagnostics", values=lambda _: st.tuples(*[st.integers(0, 3)] * 3), examples=2)
async def counts(ahp: MochaScene, numbers: tuple[int, int, int]) -> None:
    """Any number of unsupported, invalid and stale records."""
    expected = dict(zip(SKIPPED, numbers, strict=True))
    for kind, number in expected.items():
        for copy in range(number):
            entry = record(f"{kind}{copy}", connectionToken=ahp.host.token)
            SKIPPED[kind](records.entries_in(ahp.user_data), entry)
    before = files_in(ahp.user_data / "agent-host")
    for _ in range(2):  # The counts are those of the last refresh alone.
        await ahp.refresh()
    expected |= {"hosts": 1, "sessions": 1, "partial": False}
    await _expect_counts(ahp, expected)
    ahp.equal(files_in(ahp.user_data / "agent-host"), before, "files of the registry", READ_ONLY)


@case("ahp-mocha.diagnostics", READ_ONLY)
async def skipped_records_are_counted(ahp: MochaScene) -> None:
    """Schema 1 is reported as unsupported, apart from invalid and stale records."""
    await counts(ahp, (1, 2, 3))
    entries = records.entries_in(ahp.user_data)
    for path in entries.iterdir():
        path.unlink()
    (entries / records.name_of(record("broken"))).write_text("{")
    legacy = [record("a", **records.SCHEMA_1), record("b", **records.SCHEMA_1)]
    records.write_legacy(entries, [*legacy, record("c", endpoint=None), record("d", pid=DEAD_PID)])
    ahp.host.publish(ahp.user_data)
    other = await ahp.add_host()
    for _ in range(2):
        ahp.add_chat(other)
    await ahp.refresh()
    expected = {"hosts": 2, "sessions": 3, "unsupported": 2, "invalid": 2, "stale": 1}
    await _expect_counts(ahp, expected)
    records.write_legacy(entries, [])
    for path in entries.iterdir():  # Also a refresh that finds no host, or no record, counts anew.
        path.write_text("{")
    for invalid in (3, 0):
        await ahp.refresh()
        await _expect_counts(ahp, {"unsupported": 0, "invalid": invalid, "stale": 0})
        for path in entries.iterdir():
            path.unlink()
