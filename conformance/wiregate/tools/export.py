"""The spec as plain files, for a team's own unit tests."""

import json
from dataclasses import asdict
from pathlib import Path

from wiregate.engine.errors import CannotRun
from wiregate.engine.link import JsonObject, input_size
from wiregate.engine.rules import catalogue
from wiregate.engine.specfiles import spec_files
from wiregate.engine.text import count
from wiregate.engine.vectors import Vector, expand, load_vectors
from wiregate.tools.new_files import create, holds_something_else

MAX_EXPANDED_CHARACTERS = 64 * 1024


def _as_it_travels(vector: Vector) -> JsonObject | None:
    """None if that is too large to be handy."""
    params, ok = expand(vector.params), expand(vector.ok or {})
    if input_size(params) + input_size(ok) > MAX_EXPANDED_CHARACTERS:
        return None
    stated = vector.model_dump(exclude_unset=True) | {"op": vector.op, "params": params}
    return stated if vector.ok is None else stated | {"ok": ok}


def _expanded(name: str) -> JsonObject:
    stated = load_vectors(name)
    small = {key: plain for key, vector in stated.items() if (plain := _as_it_travels(vector))}
    # A refusal proves nothing without its twin.
    kept = {key: plain for key, plain in small.items() if (plain.get("twin") or key) in small}
    return {"vectors": list(kept.values()), "too_large": [key for key in stated if key not in kept]}


def _json(value: object) -> bytes:
    return json.dumps(value, indent=1).encode() + b"\n"


def _exported() -> dict[str, bytes]:
    files = {name: path.read_bytes() for name, path in spec_files().items()}
    for path in spec_files("vectors/", ".json").values():
        files[f"vectors-expanded/{path.name}"] = _json(_expanded(path.stem))
    return files | {"rules.json": _json(list(map(asdict, catalogue().values())))}


def export_spec(folder: Path) -> int:
    """Returns the number of files. It writes none if one would replace another's content."""
    files = {folder / name: data for name, data in _exported().items()}
    if taken := [path for path, data in files.items() if holds_something_else(path, data)]:
        others = f" (and {count(len(taken) - 1, 'other file')})" if taken[1:] else ""
        raise CannotRun(
            f"{taken[0]}{others} exists with other content, so nothing was written; "
            "export to a new folder, or remove the old export first"
        )
    for path, data in files.items():
        create(path, data)
    return len(files)
