"""What a client is lent by the program that it runs in."""

import asyncio
import os
import random
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from wiregate_ref import retry
from wiregate_ref.clock import Clock, SystemClock
from wiregate_ref.remote.network import Network
from wiregate_ref.remote.redaction import Redactor
from wiregate_ref.token_file import read_token

MAX_LOG_CHARACTERS = 200


async def read_token_file(path: str) -> str:
    return await asyncio.to_thread(read_token, path)


def _ignore(_text: str) -> None:
    pass


@dataclass(frozen=True)
class Services:
    clock: Clock = field(default_factory=SystemClock)
    jitter: Callable[[], float] = random.random
    network: Network = field(default_factory=lambda: Network(os.environ))
    read_token: Callable[[str], Awaitable[str]] = read_token_file
    retry_binding: retry.Binding = retry.DEFAULT
    redactor: Redactor = field(default_factory=Redactor)
    write_log: Callable[[str], None] = _ignore  # Gets only text that is already redacted.
    on_stage: Callable[[str], None] = _ignore  # Told as each stage of a start-up begins.

    def log(self, text: str) -> None:
        # Cut after redacting: half of a secret would no longer be found.
        self.write_log(self.redactor.redact(text)[:MAX_LOG_CHARACTERS])
