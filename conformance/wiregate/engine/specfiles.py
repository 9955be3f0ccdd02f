"""The files of the spec, and of each installed area, by their paths in it."""

import json
from functools import cache
from pathlib import Path
from typing import Any

from wiregate.engine.area import areas
from wiregate.engine.errors import CannotRun


@cache
def _files() -> dict[str, Path]:
    found: dict[str, Path] = {}
    for root in dict.fromkeys(area.spec for area in areas().values()):
        for path in sorted(path for path in root.rglob("*") if path.suffix in (".md", ".json")):
            name = path.relative_to(root).as_posix()
            if found.setdefault(name, path) != path and path.name != "README.md":
                raise CannotRun(f"two areas have a spec file named {name}; rename {path}")
    return found


def spec_files(folder: str = "", suffix: str = "") -> dict[str, Path]:
    return {n: path for n, path in _files().items() if n.startswith(folder) and n.endswith(suffix)}


def spec_text(name: str) -> str:
    if name not in _files():
        raise CannotRun(f"no area has the spec file {name}")
    return _files()[name].read_text(encoding="utf-8-sig")


@cache
def spec_json(name: str) -> Any:
    return json.loads(spec_text(name))


@cache
def op_areas() -> dict[str, str]:
    """Every adapter op, with the name of the file in `schemas/ops` that defines it."""
    return {
        name.removesuffix(".params"): path.stem
        for file, path in spec_files("schemas/ops/").items()
        for name in spec_json(file)["$defs"]
        if name.endswith(".params")
    }


def is_newer(op: str) -> bool:
    """Whether an adapter may lack this op just because it was written before it."""
    file = f"schemas/ops/{op_areas()[op]}.json" if op in op_areas() else None
    return bool(file and spec_json(file)["$defs"][f"{op}.params"].get("x-newer"))
