"""A captured action, its keys and the binding, as the W1 commands take them."""

import os
from pathlib import Path

from wiregate.engine.bindings import Bindings
from wiregate.engine.config import load_options
from wiregate.engine.errors import CannotRun
from wiregate.engine.files import read_secret, read_text
from wiregate_ref.digest import Binding


def read_action(path: Path) -> bytes:
    """A byte order mark here is the editor's, not the sender's, so it is dropped."""
    return read_text(path).encode()


def read_binding(config: Path | None) -> Binding:
    return Bindings(load_options({"config": config}).binding).get("digest", Binding)


def read_key_text(key_file: Path | None, variable: str) -> str:
    if key_file is None and variable not in os.environ:
        # The name is not repeated: it may be a key, typed in the wrong place.
        raise CannotRun("give the key in --key-file, or in the variable that --key-env names")
    text = read_secret(key_file, "--key-file") if key_file else os.environ[variable]
    if len(lines := text.strip().splitlines()) != 1 or not lines[0].isprintable():
        raise CannotRun(f"{key_file or variable} must hold one key, on one line")
    return lines[0]
