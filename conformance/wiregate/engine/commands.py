"""A user's command line or URL, as it may be shown: with whatever might be a secret taken out."""

import os
import re
import shutil
from collections.abc import Callable
from pathlib import Path
from urllib.parse import unquote, unquote_plus, urlsplit

from wiregate.engine.secrets import MASK, SECRET_NAME, Secrets, all_harmless

# One word of a shell's, with its quotes.
_SHELL_WORD = re.compile(r"""(?:"(?:\\.|[^"\\])*"|'[^']*'|[^\s"'])+""")
_ASSIGNMENT = re.compile(r"(-{0,2}[A-Za-z_][\w-]*)=(.+)", re.S)
_VARIABLE = re.compile(r"\$\{?\w+\}?|%\w+%")


def _is_secret(value: str, name: str) -> bool:
    try:
        if _VARIABLE.fullmatch(value) or Path(value).exists() or shutil.which(value):
            return False
    except (OSError, ValueError):  # No file can have that name.
        pass
    switch = value.startswith("-") or value.lower() in ("0", "1", "true", "false", "none", "off")
    named = SECRET_NAME.search(name) and not name.lower().endswith(("file", "path", "dir", "env"))
    return bool(named and not switch) or not all_harmless(value)


def shown_command(command: str, found: Callable[[str], object] = str) -> str:
    """`NAME=value` becomes `NAME="$NAME"`, so that the command works where NAME is set."""
    previous = ""

    def shown(match: re.Match[str]) -> str:
        nonlocal previous
        option, previous = previous if previous.startswith("-") else "", match[0]
        assignment = _ASSIGNMENT.fullmatch(match[0])
        name, value = assignment.groups() if assignment else (option, match[0])
        if "=" in option and not assignment:
            name = ""
        if not _is_secret(value := value.strip("\"'"), name):
            return match[0]
        found(value)
        if not assignment or not all_harmless(name):  # Base64 may end in a sign of its own.
            return MASK
        return f"{name}={MASK}" if name.startswith("-") else f'{name}="${name}"'

    return _SHELL_WORD.sub(shown, command)


def shown_url(url: str, found: Callable[[str], object] = str) -> str:
    """No value in the query is shown, nor a part of the path that could be a token."""

    def hidden(text: str) -> str:
        for spelling in {text, unquote(text), unquote_plus(text)} if len(text) > 3 else ():
            found(spelling)
        return MASK

    parts = urlsplit(url)
    path = [each if all_harmless(each) else hidden(each) for each in parts.path.split("/")]
    pairs = (pair.partition("=") for pair in parts.query.split("&") if pair)
    query = [
        f"{name}={hidden(value)}" if value and all_harmless(name) else hidden(name + sign + value)
        for name, sign, value in pairs
    ]
    fragment = parts.fragment and hidden(parts.fragment)
    return parts._replace(path="/".join(path), query="&".join(query), fragment=fragment).geturl()


def note_environment(secrets: Secrets) -> None:
    """An adapter inherits these, and may print them."""
    for name, value in os.environ.items():
        if SECRET_NAME.search(name) and len(value) > 7 and _is_secret(value, name):
            secrets.add(value)
