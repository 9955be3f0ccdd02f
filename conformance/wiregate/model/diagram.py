"""A table's diagram: the reachable changes of its first variable, in Mermaid."""

from wiregate.model.explore import explore
from wiregate.model.table import Table, Value

HEADING = "\n## Diagram\n"


def with_diagram(page: str, table: Table) -> str:
    """The page, ending in a current diagram."""
    arrows: dict[tuple[Value, Value], dict[str, None]] = {}
    for before, row, after in explore(table).edges:
        if before[0] != after[0]:
            arrows.setdefault((before[0], after[0]), {})[row.event] = None
    lines = [f"    {a} --> {b}: {', '.join(events)}\n" for (a, b), events in arrows.items()]
    diagram = f"```mermaid\nstateDiagram-v2\n    [*] --> {table.initial[0]}\n{''.join(lines)}```\n"
    return f"{page.partition(HEADING)[0].rstrip()}\n{HEADING}\n{diagram}"
