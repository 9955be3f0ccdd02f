"""Standard output and error that cannot end a run, whatever they lead to."""

import io
import os
import sys
from typing import Any


class _UnfailingFile(io.FileIO):
    failure: OSError | None = None

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            self.failure = error
            return len(data)


def protect_streams() -> _UnfailingFile:
    """Returns standard output. A Windows console is left alone, as it is no pipe."""
    for number in (0, 1, 2):
        try:
            os.fstat(number)
        except OSError:  # It is closed, and the next file to be opened would take its place.
            os.open(os.devnull, os.O_RDWR)
    raw = {
        "stdout": _UnfailingFile(1, "w", closefd=False),
        "stderr": _UnfailingFile(2, "w", closefd=False),
    }
    for name, file in raw.items():
        stream = getattr(sys, name)
        if not (sys.platform == "win32" and file.isatty()):
            encoding = getattr(stream, "encoding", None)
            stream = io.TextIOWrapper(io.BufferedWriter(file), encoding, line_buffering=True)
            setattr(sys, name, stream)
        stream.reconfigure(errors="backslashreplace")  # A Windows code page lacks most characters.
    return raw["stdout"]
