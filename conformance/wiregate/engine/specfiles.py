"""The files of the spec, and of each installed area, by their paths in it."""

import json
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from typing import Any

from wiregate.engine.area import areas, blame, broken


@cache
def _files() -> dict[str, tuple[str, Path]]:
    """Each with its area. A folder that several share counts as the first one's."""
    roots: dict[Path, str] = {}
    found: dict[str, tuple[str, Path]] = {}
    for area, declared in areas().items():
        if roots.setdefault(root := declared.spec, area) != area:
            continue
        for path in sorted(path for path in root.rglob("*") if path.suffix in (".md", ".json")):
            name = path.relative_to(root).as_posix()
            if found.setdefault(name, (area, path))[1] != path and path.name != "README.md":
                raise broken(area, str(path), ValueError(f"another area has a file named {name}"))
    return found


def spec_files(folder: str = "", suffix: str = "") -> dict[str, Path]:
    named = _files().items()
    return {n: path for n, (_, path) in named if n.startswith(folder) and n.endswith(suffix)}


def area_of(name: str) -> str:
    if name not in _files():
        raise ValueError(f"no area has the spec file {name}")
    return _files()[name][0]


def reading(name: str) -> AbstractContextManager[None]:
    """Whatever goes wrong inside is the fault of this file."""
    return blame(area_of(name), str(_files()[name][1]))


def spec_text(name: str) -> str:
    with reading(name):
        return _files()[name][1].read_text(encoding="utf-8-sig")


@cache
def spec_json(name: str) -> Any:
    with reading(name):
        return json.loads(spec_text(name))


@cache
def op_areas() -> dict[str, str]:
    """Every adapter op, with the name of the file in `schemas/ops` that defines it."""
    found: dict[str, str] = {}
    for file, path in spec_files("schemas/ops/", ".json").items():
        with reading(file):
            for op in (
                n.removesuffix(".params") for n in spec_json(file)["$defs"] if n.endswith(".params")
            ):
                owner = found.get(op) or found.get(f"{op.rpartition('.')[0]}.open", path.stem)
                if owner != path.stem:
                    raise ValueError(f"{op}, or its role, is taken by schemas/ops/{owner}.json")
                found[op] = owner
    return found


def is_newer(op: str) -> bool:
    """Whether an adapter may lack this op just because it was written before it."""
    file = f"schemas/ops/{op_areas()[op]}.json" if op in op_areas() else None
    return bool(file and spec_json(file)["$defs"][f"{op}.params"].get("x-newer"))
