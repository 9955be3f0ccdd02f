"""What this machine can carry, and ways round what it cannot."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from wiregate.engine.errors import NotCovered, stop_if_machine_fault

FILES_PER_CASE = 24
FILES_IN_RESERVE = 48
CASES_PER_CORE = 32  # In real time, where they mostly wait.
LONGEST_SOCKET_FOLDER = 60  # A socket's whole path may have 103 bytes on macOS, and 107 on Linux.
# Every TLS 1.3 client has this curve, and some prefer one that takes ten times as long.
PEERS_CURVE = "prime256v1"


def cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


@contextmanager
def working_in_batches() -> Iterator[None]:
    """On Linux, this process and its children wait for their turn when they are woken.

    Processes that share cores otherwise interrupt each other with every line that they exchange.
    """
    with ExitStack() as undo:
        with suppress(OSError):  # A sandbox may forbid it.
            if sys.platform == "linux" and os.sched_getscheduler(0) == os.SCHED_OTHER:
                os.sched_setscheduler(0, os.SCHED_BATCH, plain := os.sched_param(0))
                undo.callback(os.sched_setscheduler, 0, os.SCHED_OTHER, plain)
        yield


def most_cases_at_once() -> int:
    by_cores = CASES_PER_CORE * cores()
    if sys.platform == "win32":
        return by_cores
    import resource

    files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    by_files = (files - FILES_IN_RESERVE) // FILES_PER_CASE if files > 0 else by_cores
    return max(1, min(by_cores, by_files))


def socket_folder() -> tempfile.TemporaryDirectory[str]:
    """A folder whose path is short enough for a Unix socket."""
    for parent in (tempfile.gettempdir(), "/tmp", "/var/tmp"):
        if len(os.fsencode(parent)) <= LONGEST_SOCKET_FOLDER:
            with suppress(OSError):
                return tempfile.TemporaryDirectory(prefix="wg-", dir=parent)
    raise NotCovered("TMPDIR is too long for a Unix socket, and /tmp cannot be written")


def make_link(path: Path, target: Path) -> None:
    try:
        path.symlink_to(target)
    except OSError as error:
        stop_if_machine_fault(error)
    if not path.is_symlink():  # Wine reports success, and makes nothing.
        raise NotCovered("this user may not make symbolic links")
