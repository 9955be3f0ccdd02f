"""The files that `init` writes, by their paths in the user's repository."""

import json
import re
from pathlib import Path

import tomli_w
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from wiregate.engine.bindings import Bindings
from wiregate.engine.config import DEFAULT_PATH, Options
from wiregate.engine.errors import CannotRun
from wiregate.engine.selection import named_suites
from wiregate.engine.text import suggest
from wiregate.tools.init.languages import FOLDER, LANGUAGES, Language
from wiregate.tools.init.stubs import describe
from wiregate.tools.needed_ops import from_the_kit, needed_ops

WORKFLOW = ".github/workflows/wiregate.yml"
RUNNERS = {"linux": "ubuntu-latest", "windows": "windows-latest", "macos": "macos-latest"}
_GIT_URL = re.compile(r"git\+(?:ssh://(?:[^/@:]+@)?|https://|file://)[^/@]*/\S+")
_PATH = re.compile(r"\.{0,2}/.*")
_FOR_A_SERVER = """
# To test a server that is running, in place of one that the adapter starts for each case:
# url = "http://127.0.0.1:8000"
# token_file = "token.txt"
"""

_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=False,  # They are source code. A user's text goes through `quoted`.
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters |= {
    "quoted": json.dumps,
    "pascal": lambda words: "".join(word[:1].upper() + word[1:] for word in words),
}


def find_language(name: str) -> Language:
    if name.lower() not in LANGUAGES:
        raise CannotRun(f"there is no kit for '{name}'; {suggest(name, LANGUAGES)}")
    return LANGUAGES[name.lower()]


def _check_source(source: str) -> None:
    """A bare name would install a stranger's package, and a password would be committed."""
    known_form = _GIT_URL.fullmatch(source) or _PATH.fullmatch(source)
    if not known_form or "${{" in source or not source.isprintable():
        raise CannotRun(
            "--source must be a git+https:// or git+ssh:// URL with no password or token in it, "
            "or a path such as ./tools/wiregate"
        )


def scaffold(
    language: Language, chosen: Options, name: str, source: str | None, system: str = "linux"
) -> dict[str, bytes]:
    suites, _ = named_suites(chosen)
    if not suites:
        raise CannotRun("say what to gate, with --profile or --suite; `wiregate suites` lists them")
    if system.lower() not in RUNNERS:
        raise CannotRun(f"there is no system '{system}'; {suggest(system, RUNNERS)}")
    if source is not None:
        _check_source(source)
    cases = (case for suite in suites for case in suite.cases(Bindings()))
    ops = needed_ops(cases, whole_roles=bool(chosen.profiles))
    pure, roles = describe([op for op in ops if not from_the_kit(op)])
    templates = {f"{FOLDER}/{path}": template for path, template in language.files.items()}
    templates |= {f"{FOLDER}/.gitignore": "gitignore.j2", WORKFLOW: "workflow.yml.j2"}
    values = {"pure": pure, "roles": roles, "name": name, "source": source, "language": language}
    values["runs_on"] = RUNNERS[system.lower()]
    texts = {path: _TEMPLATES.get_template(each).render(values) for path, each in templates.items()}
    selection = {"profiles": chosen.profiles, "suites": chosen.suites}
    texts[str(DEFAULT_PATH)] = tomli_w.dumps(
        {"adapter": language.command} | {key: names for key, names in selection.items() if names}
    )
    if any(suite.server for suite in suites):
        texts[str(DEFAULT_PATH)] += _FOR_A_SERVER
    return {path: text.encode() for path, text in texts.items()} | language.kit_files()
