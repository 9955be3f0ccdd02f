"""The files of the spec, wherever the package is installed."""

import json
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

SPEC = Path(str(files("wiregate_spec")))


@cache
def spec_json(relative_path: str) -> Any:
    return json.loads((SPEC / relative_path).read_bytes())


@cache
def op_areas() -> dict[str, str]:
    """Every adapter op, with the name of the file in `schemas/ops` that defines it."""
    return {
        name.removesuffix(".params"): path.stem
        for path in sorted((SPEC / "schemas/ops").glob("*.json"))
        for name in spec_json(f"schemas/ops/{path.name}")["$defs"]
        if name.endswith(".params")
    }
