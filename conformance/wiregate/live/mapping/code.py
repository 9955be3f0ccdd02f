"""The Python file that a binding names, for what its tables cannot say."""

import runpy
import traceback
from functools import cache
from typing import Any

from wiregate.engine.errors import CannotRun
from wiregate.live.mapping.message import Message


def _broken(path: str, error: BaseException) -> CannotRun:
    lines = [at.lineno for at in traceback.extract_tb(error.__traceback__) if at.filename == path]
    where = f"{path}, line {lines[-1]}" if lines else path
    return CannotRun(f"the binding's code failed ({where}): {type(error).__name__}: {error}")


@cache
def load_code(path: str) -> dict[str, Any]:
    try:
        defined = runpy.run_path(path)
    except OSError as error:
        raise CannotRun(f"cannot read the binding's code, {path}: {error.strerror}") from None
    except (Exception, SystemExit) as error:
        raise _broken(path, error) from None
    if not any(callable(defined.get(name)) for name in ("to_wire", "from_wire")):
        raise CannotRun(f"{path} must define to_wire(name, message) or from_wire(name, message)")
    return defined


def run_code(path: str | None, function: str, name: str, message: Message) -> None:
    if path and (change := load_code(path).get(function)):
        try:
            change(name, message)
        except Exception as error:
            raise _broken(path, error) from None
