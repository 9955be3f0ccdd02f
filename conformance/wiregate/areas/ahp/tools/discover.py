"""`wiregate discover`: the local agent hosts, and what became of each record. It only reads."""

import os
from pathlib import Path

from wiregate.engine.errors import CannotRun
from wiregate.engine.secrets import Secrets
from wiregate.engine.text import clip, count, printable
from wiregate_ref.ahp.discovery import REGISTRY, Places, default_app_data, discover
from wiregate_ref.ahp.protocol import Json
from wiregate_ref.ahp.registry import Endpoint, Record

SHORTEST_MASKED = 8  # Masking a token such as "1" would garble everything else.


def _is_folder(path: Path) -> bool:
    try:
        return path.is_dir()
    except OSError as error:
        raise CannotRun(f"cannot read {path}: {error.strerror}") from None


def folders_to_search(given: Path | None) -> list[Path]:
    if given is None:
        portable = os.environ.get("VSCODE_PORTABLE")
        places = Places(portable=Path(portable) if portable else None, app_data=default_app_data())
        return places.user_data_dirs()
    if not _is_folder(given):
        raise CannotRun(f"{given} is not a folder; give an editor's user-data folder")
    for inner in (REGISTRY / "entries", REGISTRY, REGISTRY.parent):
        depth = len(inner.parts)
        if given.absolute().parts[-depth:] == inner.parts and not _is_folder(given / REGISTRY):
            return [given.absolute().parents[depth - 1]]  # They named the registry itself.
    return [given]


def _address(endpoint: Endpoint) -> str:
    host = f"[{endpoint.host}]" if ":" in endpoint.host else endpoint.host
    return f"ws://{host}:{endpoint.port}" if endpoint.path is None else endpoint.path


def _describe(record: Record, secrets: Secrets) -> Json:
    members: Json = {"file": record.source, "verdict": record.verdict, "why": record.why}
    if entry := record.entry:
        members |= {"type": entry.type, "pid": entry.pid, "instance_id": entry.instance_id}
        members |= {"address": _address(entry.endpoint), "advertises": entry.advertised_version}
    return {k: secrets.mask(v) if isinstance(v, str) else v for k, v in members.items()}


def survey(folders: list[Path]) -> Json:
    records, secrets = discover(folders), Secrets()
    for record in records:  # Also where a record repeats its token in another member.
        if record.entry and len(record.entry.token) >= SHORTEST_MASKED:
            secrets.add(record.entry.token.encode(errors="replace").decode())
    records.sort(key=lambda record: record.verdict != "taken")
    return {
        "searched": [str(folder) for folder in folders],
        "records": [_describe(record, secrets) for record in records],
    }


def as_lines(found: Json) -> list[str]:
    lines = [f"searched     {folder}" for folder in found["searched"]]
    for record in found["records"]:
        lines += ["", f"{record['verdict']:<13}{record['why']}", f"  file       {record['file']}"]
        if "pid" in record:
            lines += [
                f"  host       {record['type']}, PID {record['pid']}, id {record['instance_id']}",
                f"  address    {record['address']}",
                f"  advertises {record['advertises']} (not checked)",
            ]
    taken = sum(record["verdict"] == "taken" for record in found["records"])
    skipped = len(found["records"]) - taken
    lines += ["", f"{count(taken, 'host')} found, {count(skipped, 'record')} skipped"]
    return [printable(clip(line)) for line in lines]
