"""The manual's commands run, its Python runs, and its links lead somewhere."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.support.cli import ROOT

GUIDES = sorted((ROOT / "docs").glob("*.md"))
PAGES = [
    ROOT / "README.md",
    ROOT / "fuzz/README.md",
    *GUIDES,
    *sorted((ROOT / "spec").rglob("*.md")),
]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def named(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.skipif(sys.platform == "win32", reason="the examples are for a POSIX shell")
@pytest.mark.parametrize("page", [page for page in GUIDES if blocks(page, "sh")], ids=named)
@pytest.mark.slow
def test_shell_examples_run_in_an_empty_folder(page, tmp_path):
    """`console` blocks need a user's own product, and are not run."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    script = "\n".join(blocks(page, "sh"))
    done = subprocess.run(
        ["bash", "-ec", script], cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True
    )
    output = done.stdout.decode()
    assert done.returncode == 0, output + done.stderr.decode()
    if page.name == "settle-w1.md":
        assert blocks(page, "text")[0] in output


@pytest.mark.parametrize("name", ["settle-w1.md", "library.md"])
def test_python_examples_run(name):
    examples = blocks(ROOT / "docs" / name, "python")
    assert any("assert" in example for example in examples)
    for example in examples:
        exec(example, {})


def test_toml_examples_parse():
    assert all(tomllib.loads(block) for page in PAGES for block in blocks(page, "toml"))


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    broken = []
    for page in PAGES:
        prose = re.sub(r"^```.*?^```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.M | re.S)
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose):
            file, _, anchor = link.partition("#")
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{named(page)}: {link}")
    assert broken == []


def test_the_readme_lists_every_guide():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page.name for page in GUIDES if f"(docs/{page.name})" not in readme] == []
