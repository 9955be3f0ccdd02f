"""What the spec itself says that no run can show, for the rules of one report."""

import re
from collections.abc import Iterable, Iterator
from posixpath import dirname

from wiregate.engine.rules import catalogue
from wiregate.engine.specfiles import spec_files, spec_text

_SECTION = re.compile(r"(?ims)^#+ [^\n]*not tested[^\n]*\n(.*?)(?=^#|\Z)")


def _items(section: str) -> Iterator[str]:
    for block in section.strip().split("\n\n"):
        lines = block.splitlines()
        if block.startswith("|"):
            for line in lines[2:]:
                what, *why = (cell.strip() for cell in line.strip("| ").split(" | "))
                yield f"{what}: {' '.join(why)}"
        elif block.startswith("- "):
            yield from (" ".join(item.split()) for item in f"\n{block}".split("\n- ")[1:])
        elif block:
            yield " ".join(lines)


def never_tested(rule_ids: Iterable[str]) -> dict[str, list[str]]:
    """Markdown items by page: the rules' own pages, and the first page of each of their areas."""
    own = dict.fromkeys(catalogue()[rule].page for rule in rule_ids if rule in catalogue())
    pages = own | dict.fromkeys(f"{dirname(page)}/README.md" for page in own)
    found = {
        page: [item for section in _SECTION.findall(spec_text(page)) for item in _items(section)]
        for page in pages
        if page in spec_files()
    }
    return {page: items for page, items in found.items() if items}
