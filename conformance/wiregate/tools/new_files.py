"""Writing into a user's folder without ever replacing what is there."""

from pathlib import Path

from wiregate.engine.errors import CannotRun


def holds_something_else(path: Path, data: bytes) -> bool:
    try:
        if not path.is_file():
            return path.exists() or path.is_symlink()
        # Git may have changed the line ends on the way to a Windows checkout.
        return path.read_bytes().replace(b"\r\n", b"\n") != data.replace(b"\r\n", b"\n")
    except OSError as error:
        raise CannotRun(f"cannot read {path}: {error.strerror}") from None


def create(path: Path, data: bytes) -> bool:
    """False if something has that name already."""
    try:
        if path.exists() or path.is_symlink():
            return False
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as stream:
            stream.write(data)
    except OSError as error:
        raise CannotRun(f"cannot write {path}: {error.strerror}") from None
    return True
