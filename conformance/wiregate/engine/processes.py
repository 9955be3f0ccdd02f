"""Starting a command so that it and everything it starts can be ended together."""

import asyncio
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wiregate.engine.errors import CannotRun
from wiregate.engine.orphans import tie_to_this_process

STDERR_TAIL_BYTES = 16 * 1024


@dataclass(frozen=True)
class Command:
    """A string goes to the system's shell; a sequence is run as it is."""

    line: str | Sequence[str]
    folder: Path | None = None
    environment: Mapping[str, str] | None = None  # In place of ours.


def describe_exit(status: int | None) -> str:
    if status is None:
        return "closed its output"
    return f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"


class Child(asyncio.SubprocessProtocol):
    """A running command. `ended` resolves once it has exited and its output has been read."""

    def __init__(
        self, on_stdout: Callable[[bytes], None], on_stderr: Callable[[bytes], None]
    ) -> None:
        self._sinks = {1: on_stdout, 2: on_stderr}
        self._transport: Any = None
        self._killed = False
        self._untie: Callable[[], object] = lambda: None
        self.ended: asyncio.Future[int | None] = asyncio.get_running_loop().create_future()

    async def start(self, command: Command) -> None:
        loop = asyncio.get_running_loop()
        options: dict[str, Any] = {"cwd": command.folder, "env": command.environment}
        if sys.platform == "win32":
            options["creationflags"] = subprocess.CREATE_NEW_PROCESS_GROUP
        else:
            options["start_new_session"] = True
        try:
            if isinstance(command.line, str):
                await loop.subprocess_shell(lambda: self, command.line, **options)
            else:
                await loop.subprocess_exec(lambda: self, *command.line, **options)
            if not self._killed:
                self._untie = tie_to_this_process(self._transport.get_pid())
        except (OSError, ValueError) as error:
            raise CannotRun(f"cannot start the command: {error}") from None

    def write(self, data: bytes) -> None:
        stdin = self._transport.get_pipe_transport(0)
        if not stdin.is_closing():
            stdin.write(data)

    def close_input(self) -> None:
        self._transport.get_pipe_transport(0).close()

    def kill(self) -> None:
        if self._killed or self._transport is None:
            return
        self._killed = True
        pid = self._transport.get_pid()
        if sys.platform == "win32":
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(pid)], capture_output=True)
        else:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(pid, signal.SIGKILL)
        self._untie()

    async def stop(self) -> None:
        if self._transport is not None:
            self.kill()
            await asyncio.wait([self.ended], timeout=1)
            self._transport.close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = transport

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self._sinks[fd](data)

    def process_exited(self) -> None:
        self.kill()  # Its children would otherwise keep the pipes open, and outlive the run.

    def connection_lost(self, exc: Exception | None) -> None:
        if not self.ended.done():
            self.ended.set_result(self._transport.get_returncode())


class Tail:
    """The last of what a command wrote to standard error."""

    def __init__(self) -> None:
        self._data = b""

    def add(self, data: bytes) -> None:
        self._data += data
        if len(self._data) > STDERR_TAIL_BYTES:
            # From a line start, so that no secret is cut into a piece that masking would miss.
            self._data = self._data[-STDERR_TAIL_BYTES:].partition(b"\n")[2]

    def summary(self) -> str:
        """The end of a message: the line most likely to name the problem."""
        lines = [line.strip() for line in self._data.decode(errors="replace").splitlines()]
        lines = [line for line in lines if line and not line.startswith("at ")]  # Stack frames.
        telling = [line for line in lines if "error" in line.lower().partition(":")[0]] or lines
        return f"; its standard error says: {telling[-1]}" if telling else ""
