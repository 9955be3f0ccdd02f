"""Which records count."""

import json
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from hypothesis import strategies as st

from wiregate.areas.ahp.registry import records
from wiregate.areas.ahp.registry.records import DEAD_PID, DiskScene, Writer, record, tcp, write
from wiregate.engine.alphabets import text_of
from wiregate.engine.errors import NotCovered
from wiregate.engine.probe import Probe
from wiregate.engine.properties import Inputs, generated
from wiregate.engine.vectors import Vectors
from wiregate.live.cases import also, case
from wiregate.live.observing import Actions, Observer, family, observed
from wiregate_ref.ahp.protocol import Json

INDEPENDENT = "ahp-registry.records-stand-alone"
vectors = Vectors("ahp-registry")


@generated("ahp-registry.entry-name", op="ahp.entry-name", examples=20)
def names(_inputs: Inputs) -> st.SearchStrategy[Probe]:
    """Any type, PID and id."""

    def probe(kind: str, pid: int, instance_id: str) -> Probe:
        name = records.name_of({"type": kind, "pid": pid, "instanceId": instance_id})
        params = {"type": kind, "pid": pid, "instance_id": instance_id}
        return Probe("ahp.entry-name", "ahp-registry.entry-name", params, {"name": name})

    kinds = st.sampled_from(["editor", "standalone"])
    return st.builds(
        probe, kinds, st.integers(1, 2**53 - 1), text_of('aZ09-_ /\\"\0\néİ\u0301€😀', 43)
    )


VALID: dict[str, Json] = {
    "socket": {},
    "pipe": {"endpoint": {"type": "socket", "path": "\\\\.\\pipe\\wiregate-Absent-é"}},
    "standalone-tcp": {"type": "standalone", "endpoint": tcp(port=65535)},
    "more-members": {"quality": "insider", "tunnelName": "t", "x-wiregate": [1]},
    "empty-strings": {"connectionToken": "", "protocolVersion": ""},
    "other-version": {"protocolVersion": "0.1.0"},
}


@case("ahp-registry.entry-files", each=VALID)
async def valid_entry(disk: DiskScene, changes: Json) -> None:
    """A valid entry under its own name is found, with its address unchanged."""
    disk.write(entry := record("a", **changes))
    disk.equal(await disk.discover(), [("a", entry["endpoint"])], "hosts")


@case("ahp-registry.entry-files")
async def no_registry(disk: DiskScene) -> None:
    """A folder that does not exist holds no hosts, and is no error."""
    await disk.expect_found(user_data_dir=str(disk.folder / "absent"))


@also("misshapen-entry", "ahp-registry.entry-shape", INDEPENDENT, each=records.MISSHAPEN)
@also("other-schema", "ahp-registry.schema-2", INDEPENDENT, each=records.OTHER_SCHEMAS)
@also("misnamed-entry", "ahp-registry.own-name", INDEPENDENT, each=records.MISNAMED)
@also("symbolic-link", "ahp-registry.regular-files", given=records.symlink)
@case(INDEPENDENT, each=records.UNREADABLE)
async def unreadable_file(disk: DiskScene, writer: Writer) -> None:
    """A file with this one defect is skipped, and hides no other."""
    good = [f"good{number}" for number in range(6)]  # Their names fall on both sides of its name.
    disk.write(*map(record, good), legacy=[record("old")])
    writer(disk.entries, record("bad"))
    found = [name for name, _ in await disk.discover()]
    disk.check("bad" not in found, "the record was taken")
    disk.equal(found, [*good, "old"], "hosts beside the bad record", INDEPENDENT)


@case("ahp-registry.entry-shape", INDEPENDENT)
async def subtly_misshapen_entries(disk: DiskScene) -> None:
    """Each is skipped, in a file and in the array, even if the probe would find it alive."""
    bad = [record(f"bad{n}", **each) for n, each in enumerate(records.SUBTLY_MISSHAPEN)]
    bad += [record("x") | {"instanceId": 7}, record("x", instanceId=None)]
    disk.write(*bad, record("a"), record("no process", pid=2**53 - 1))
    disk.write(legacy=[*bad, record("b")])
    found = await disk.discover(probe_errors={str(2**53): "EPERM"})
    # Whether a PID that is too large to probe is dead, or unknown, is the probe's affair.
    disk.equal([name for name, _ in found if name != "no process"], ["a", "b"], "hosts")


@case("ahp-registry.legacy-array", INDEPENDENT)
async def legacy_array(disk: DiskScene) -> None:
    """Each valid record of `metadata.json` counts, also with no `entries` folder."""
    junk: list[Any] = [None, 7, []]
    for name, writer in (records.MISSHAPEN | records.OTHER_SCHEMAS).items():
        writer(disk.entries, record(name))
    for path in disk.entries.iterdir():  # Every defect of an entry file, in the array.
        junk.append(json.loads(path.read_bytes()))
        path.unlink()
    disk.write(legacy=[record("a"), *junk, record("b")])
    disk.entries.rmdir()
    await disk.expect_found("a", "b")


@case("ahp-registry.legacy-array", INDEPENDENT)
async def legacy_object(disk: DiskScene) -> None:
    """A `metadata.json` that is not an array yields nothing, and hides no entry file."""
    disk.write(record("a"), legacy=record("bad"))
    await disk.expect_found("a")
    legacy = disk.entries.with_name("metadata.json")
    for data in (b"", b"[{", b"null", b"7", b"\xff\xfe\x80", b"[" * 100_000):
        legacy.write_bytes(data)
        await disk.expect_found("a", rule=INDEPENDENT)
    legacy.unlink()
    legacy.mkdir()
    await disk.expect_found("a", rule=INDEPENDENT)


@case("ahp-registry.file-wins", INDEPENDENT)
async def file_against_array(disk: DiskScene) -> None:
    """Of two records with one identity, the entry file wins, though the array is newer."""
    disk.write(record("a", endpoint=tcp(port=1)), legacy=[record("a", endpoint=tcp(port=2))])
    disk.equal(await disk.discover(), [("a", tcp(port=1))], "hosts")
    disk.write(record("a", endpoint=None))  # One that cannot be used wins nothing.
    records.MISNAMED["other-hash"](disk.entries, record("a", endpoint=tcp(port=3)))
    disk.write(legacy=[record("a", endpoint=each) for each in (tcp(port=2), None)])
    disk.equal(await disk.discover(), [("a", tcp(port=2))], "hosts", INDEPENDENT)


@case("ahp-registry.identity")
async def same_id_other_identity(disk: DiskScene) -> None:
    """Records that differ in only one of type, PID and id are different hosts."""
    disk.write(record("a"), record("a", type="standalone"), record("b"))
    disk.write(legacy=[record("d"), record("d", pid=DEAD_PID)])
    await disk.expect_found("a", "a", "b", "d")
    # Joined with nothing between, or with letter case folded, these would be one.
    alike = {DEAD_PID // 10: "4x", DEAD_PID: "x", DEAD_PID - 4: "x"}
    more = [*(record(name, pid=pid) for pid, name in alike.items()), record("A")]
    disk.write(legacy=[*more, record("__proto__"), record("constructor")])
    running = dict.fromkeys(map(str, alike), "EPERM")
    ids = ("a", "a", "b", "4x", "x", "x", "A", "__proto__", "constructor")
    await disk.expect_found(*ids, probe_errors=running)


@case("ahp-registry.later-wins")
async def clash_in_the_array(disk: DiskScene) -> None:
    """Within the array, the later of two records with one identity wins."""
    disk.write(legacy=[record("a", endpoint=tcp(port=n)) for n in (1, 2)])
    disk.equal(await disk.discover(), [("a", tcp(port=2))], "hosts")


@case("ahp-registry.dead-skipped")
async def dead_process(disk: DiskScene) -> None:
    """A record whose process has ended is skipped, in a file or in the array."""
    disk.write(record("alive"), record("dead", pid=DEAD_PID))
    disk.write(legacy=[record("long-dead", pid=DEAD_PID)])
    await disk.expect_found("alive")


@case("ahp-registry.denied-is-alive")
async def probe_not_permitted(disk: DiskScene) -> None:
    """A process that we may not signal is running."""
    disk.write(record("a", pid=DEAD_PID))
    await disk.expect_found("a", probe_errors={str(DEAD_PID): "EPERM"})


def _link_if_allowed(entries: Path, entry: Json) -> None:
    with suppress(NotCovered):  # A link counts as no file, so the schedule can go on without it.
        records.symlink(entries, entry)


def _changing(port: int) -> Json:
    return record("a", pid=DEAD_PID, endpoint=tcp(port=port))  # Its probe is scripted.


@observed("ahp-registry", "registry", needs=(), examples=3)
class Registry(Observer[DiskScene]):
    """One host's records are written, spoiled, renamed and outlived, beside two that never are."""

    _file: Writer | None = None
    _legacy: tuple[int, ...] = ()  # The ports of its records in the array.
    _running = True

    def actions(self) -> Actions:
        change, arrays = partial(setattr, self), {"add": (2,), "twice": (3, 2), "remove": ()}
        return {
            **family("unreadable", records.UNREADABLE, self._spoil),
            **family("misshapen", records.MISSHAPEN, self._spoil),
            **family("schema", records.OTHER_SCHEMAS, self._spoil),
            **family("misnamed", records.MISNAMED, self._spoil),
            **family("legacy", arrays, partial(change, "_legacy")),
            "link": partial(self._spoil, _link_if_allowed),
            "publish": partial(change, "_file", write),
            "withdraw": partial(change, "_file", None),
            "dies": partial(change, "_running", False),
            "revives": partial(change, "_running", True),
        }

    def _spoil(self, writer: Writer) -> None:
        self._file, self._legacy, self._running = writer, (), True  # So that it alone decides.

    async def act(self, event: str) -> None:
        await super().act(event)
        disk, entries = self.scene, records.entries_in(self.scene.user_data)
        for path in entries.iterdir():  # Written afresh, since a reader may delete what is dead.
            path.rmdir() if path.is_dir() else path.unlink()
        disk.write(record("b"), record("b", type="standalone", protocolVersion="0.1.0"))
        disk.write(legacy=[None, *map(_changing, self._legacy), record("c")])
        if self._file:
            self._file(entries, _changing(1))
        found = await disk.discover(probe_errors={str(DEAD_PID): "EPERM"} if self._running else {})
        ours = [endpoint.get("port", 0) for name, endpoint in found if name == "a"]
        seen = {{1: "file", 2: "legacy"}.get(port, "wrong-record") for port in ours}
        others = [name for name, _ in found if name != "a"]
        self.noted = seen if others == ["b", "b", "c"] else seen | {"others-lost"}
