"""The commands that give out what the spec says, and what checks it."""

import json
from dataclasses import asdict
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated

import typer

from wiregate.engine.errors import CannotRun
from wiregate.engine.text import printable, suggest


def rules(
    pattern: Annotated[str, typer.Argument(help="An id, an area or a glob.")] = "*",
    as_json: Annotated[bool, typer.Option("--json", help="With each rule's cases.")] = False,
) -> None:
    """List the rules."""
    from wiregate.engine.bindings import Bindings
    from wiregate.engine.catalogue import all_suites
    from wiregate.engine.rules import catalogue

    glob = pattern.lower()
    chosen = [
        rule
        for rule in catalogue().values()
        if fnmatchcase(rule.id, glob) or rule.id.startswith(f"{glob}.")
    ]
    if not chosen:
        areas = {rule_id.partition(".")[0] for rule_id in catalogue()}
        raise CannotRun(f"no rule matches '{pattern}'; {suggest(glob.partition('.')[0], areas)}")
    if not as_json:
        for rule in chosen:
            typer.echo(f"{rule.id}  {rule.level}, {rule.origin}, {rule.role}\n    {rule.text}")
        return
    cases: dict[str, list[str]] = {}
    for suite in all_suites().values():
        for case in suite.cases(Bindings()):
            for rule_id in case.rules:
                cases.setdefault(rule_id, []).append(case.id)
    listed = [asdict(rule) | {"cases": cases.get(rule.id, [])} for rule in chosen]
    typer.echo(json.dumps(listed, indent=1))


def suites() -> None:
    """List the suites, and the profiles that hold them."""
    from wiregate.engine.catalogue import all_suites, optional_parts

    for suite in all_suites().values():
        profiles = ", ".join(suite.profiles) or "no profile"
        optional = ", only when named" if suite.optional else ""
        typer.echo(f"{suite.name}  ({profiles}{optional})\n    {suite.about}")
    for name, about in optional_parts().items():
        typer.echo(f'absent = ["{name}"]  (an optional part)\n    {about}')


def export(folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Write the spec, its schemas and its vectors to a folder.

    They need no Python, so your own unit tests can use them. It overwrites nothing.
    """
    from wiregate.tools.export import export_spec

    files = export_spec(folder)
    typer.echo(printable(f"{folder} has the spec's {files} files. Start at its README.md."))


def register(app: typer.Typer) -> None:
    for command in (rules, suites, export):
        app.command()(command)
