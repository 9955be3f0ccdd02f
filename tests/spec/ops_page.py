"""docs/ops.md, from the descriptions in spec/schemas/ops."""

from wiregate.engine.specfiles import op_areas, spec_json

HEAD = """# Adapter ops

Every op that an [adapter](adapters.md) may offer. `make spec` writes this page from the schemas \
in [`spec/schemas/ops`](../spec/schemas/ops), which also give each member's type and meaning, and \
`wiregate init` writes the same into your adapter. A member marked `?` is optional. A role's ops \
also take `instance`, which the kit handles. An op marked *optional* may be left out: its cases \
are then named as not covered.
"""


def _cell(text):
    return " ".join(text.split()).replace("|", "\\|")


def _section(file):
    schema = spec_json(f"schemas/ops/{file}.json")
    definitions = schema["$defs"]

    def resolved(name):
        found = definitions.get(name, {})
        return resolved(found["$ref"].rpartition("/")[2]) | found if "$ref" in found else found

    def members(name):
        found = resolved(name)
        names = [n for n in found.get("properties", ()) if n not in ("instance", "now_ms")]
        return ", ".join(f"`{n}{'?' * (n not in found.get('required', ()))}`" for n in names)

    yield f"\n## {file}\n\n{_cell(schema.get('title', file))}.\n"
    yield "| Op | What it does | Takes | Gives | Refuses with |\n|---|---|---|---|---|"
    for op in (op for op, area in op_areas().items() if area == file):
        params = resolved(f"{op}.params")
        reasons = ", ".join(f"`{word}`" for word in resolved(f"{op}.reason").get("enum", ()))
        name = f"`{op}`" + " *optional*" * bool(params.get("x-newer"))
        about = _cell(params.get("description", ""))
        cells = name, about, members(f"{op}.params"), members(f"{op}.ok"), reasons
        yield f"| {' | '.join(cells)} |"
    if events := [name for name in definitions if ".event." in name]:
        yield "\n| Event | When | Data |\n|---|---|---|"
    for name in events:
        about = _cell(resolved(name).get("description", ""))
        yield f"| `{name.rpartition('.event.')[2]}` | {about} | {members(name)} |"


def ops_page():
    files = dict.fromkeys(op_areas().values())
    return HEAD + "\n".join(line for file in files for line in _section(file)) + "\n"
