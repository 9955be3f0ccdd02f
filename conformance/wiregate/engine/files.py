"""Reading the files that users hand us, and writing ours without ever leaving half of one."""

import json
import os
import sys
import tomllib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from wiregate.engine.errors import CannotRun
from wiregate.engine.text import suggest

T = TypeVar("T")
MIB = 1024 * 1024
MAX_SECRET_BYTES = 64 * 1024


class Strict(BaseModel):
    """A stored format: an unknown key is a typo, not something to ignore."""

    model_config = ConfigDict(extra="forbid", defer_build=True)


def read_start(path: Path, size: int) -> bytes:
    """The first `size` bytes of a file; `-` is standard input."""
    try:
        with sys.stdin.buffer if str(path) == "-" else path.open("rb") as stream:
            return stream.read(size)
    except OSError as error:
        raise CannotRun(f"cannot read {path}: {error.strerror}") from None


def read_bytes(path: Path, limit: int = 16 * MIB) -> bytes:
    data = read_start(path, limit + 1)
    if len(data) > limit:
        raise CannotRun(f"{path} is larger than the limit of {limit:,} bytes")
    return data


def read_text(path: Path, limit: int = 16 * MIB) -> str:
    try:
        text = read_bytes(path, limit).decode("utf-8-sig")
    except UnicodeDecodeError:
        text = None
    if text is None or "\0" in text:
        raise CannotRun(f"{path} is not UTF-8 (is it UTF-16 or a code page?); save it as UTF-8")
    return text


def read_secret(path: Path, option: str) -> str:
    """A name that leads to no file is not repeated: it may be the secret, typed in its place."""
    if str(path) != "-" and not os.path.exists(path):  # noqa: PTH110  It never raises.
        raise CannotRun(f"{option} names no file; it takes a file's name, not what the file holds")
    return read_text(path, MAX_SECRET_BYTES)


def _not_json(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value")


def parse_json(text: str, path: Path) -> Any:
    try:
        return json.loads(text, parse_constant=_not_json)
    except (ValueError, RecursionError) as error:
        raise CannotRun(f"{path} is not valid JSON: {error}") from None


def read_json(path: Path, limit: int = 16 * MIB) -> Any:
    return parse_json(read_text(path, limit), path)


def read_key_ring(path: Path) -> dict[str, str]:
    """A map from kid to key, bare or as the `keys` of a bootstrap reply."""
    ring: Any = parse_json(read_secret(path, "--keys-file"), path)
    if isinstance(ring, dict) and isinstance(ring.get("keys"), dict):
        ring = ring["keys"]
    if not isinstance(ring, dict) or not all(isinstance(key, str) for key in ring.values()):
        raise CannotRun(f'{path} must be a JSON object of the form {{"kid": "key", ...}}')
    return ring


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise CannotRun(f"{path} is not valid TOML: {error}") from None


def validate(kind: type[T], value: object, where: str) -> T:
    """`value` as a model, or an error that names the first wrong key."""
    adapter = TypeAdapter(kind)
    try:
        return adapter.validate_python(value)
    except ValidationError as invalid:
        # A misspelled key also shows as a missing one; the misspelling is the cause.
        unknown_key = ("extra_forbidden", "unexpected_keyword_argument")
        error = min(invalid.errors(), key=lambda error: error["type"] not in unknown_key)
    key = ".".join(map(str, error["loc"]))
    if error["type"] in unknown_key:
        schema = adapter.json_schema()
        models = schema.get("$defs", {}).values() if len(error["loc"]) > 1 else [schema]
        known = {name for model in models for name in model.get("properties", {})}
        raise CannotRun(f"{where}: unknown key '{key}'; {suggest(str(error['loc'][-1]), known)}")
    if key == "format" and error["type"] == "literal_error":
        raise CannotRun(f"{where}: unknown format version; this wiregate reads the number 1")
    problem = error["msg"].removeprefix("Value error, ")
    raise CannotRun(f"{where}: {key}: {problem}" if key else f"{where}: {problem}")


def is_stream(path: Path) -> bool:
    """A pipe or a device, which cannot be replaced."""
    kinds = (Path.is_fifo, Path.is_char_device, Path.is_socket)
    with suppress(OSError):
        return any(kind(path) for kind in kinds) or str(path).startswith(("/dev/std", "/dev/fd/"))
    return False


def write_text(path: Path, text: str) -> None:
    write_pieces(path, [text])


def write_pieces(path: Path, pieces: Iterable[str]) -> None:
    def write(target: Path) -> None:
        with target.open("w", encoding="utf-8", newline="\n") as file:
            file.writelines(pieces)

    try:
        if is_stream(path):
            write(path)
            return
        path = path.resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
        try:
            write(partial)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise CannotRun(f"cannot write {path}: {error.strerror}") from None
