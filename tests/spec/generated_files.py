"""The parts of `spec/` that are derived. `make spec` runs this to rewrite them.

Schemas come from the pydantic models of the stored formats, and from those in each
`wiregate_ref.<area>.messages.MESSAGES`. Diagrams come from their tables.
"""

import json
import sys
from importlib import import_module
from pathlib import Path

import wiregate_ref
from tests.spec.ops_page import ops_page
from wiregate.engine.area import SPEC
from wiregate.engine.baseline import Baseline
from wiregate.engine.config import Config
from wiregate.engine.replay import Replay
from wiregate.engine.results import Report
from wiregate.engine.vectors import VectorFile
from wiregate.model.diagram import with_diagram
from wiregate.model.table import load_table, table_names, table_page

FORMATS = {
    "baseline": Baseline,
    "config": Config,
    "replay": Replay,
    "report": Report,
    "vectors": VectorFile,
}


def models():
    found = dict(FORMATS)
    for path in sorted(Path(wiregate_ref.__file__).parent.glob("*/messages.py")):
        area = path.parent.name
        messages = import_module(f"wiregate_ref.{area}.messages").MESSAGES
        found |= {f"{area}/{name}": model for name, model in messages.items()}
    return found


def derived_files():
    yield "../docs/ops.md", ops_page()
    for name, model in models().items():
        schema = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
        schema |= model.model_json_schema()
        yield f"schemas/{name}.json", json.dumps(schema, indent=1, default=str) + "\n"
    for name in table_names():
        yield f"tables/{name}.md", with_diagram(table_page(name), load_table(name))


if __name__ == "__main__":
    for name, text in derived_files():
        if any(word in name for word in sys.argv[1:] or [""]):
            (SPEC / name).parent.mkdir(exist_ok=True)
            (SPEC / name).write_text(text, encoding="utf-8", newline="\n")
