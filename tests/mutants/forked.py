"""Starts a mutant by forking a process that has its libraries loaded, which saves most of the time.

It is still a process of its own, with real pipes for its standard streams.
"""

import asyncio
import socket
from contextlib import suppress

from tests.mutants.launcher import serve_forked
from tests.support.forks import warm_process
from wiregate.engine.link import Link


class _Reader(asyncio.Protocol):
    def __init__(self, on_data, on_end=lambda: None):
        self.data_received, self.connection_lost = on_data, lambda _: on_end()


class ForkedLink(Link):
    @classmethod
    async def start(cls, mutant, preload):
        (talk, their_talk), (logs, their_logs) = socket.socketpair(), socket.socketpair()
        link = cls(lambda data: link.talk.write(data))
        arguments = (their_talk, their_logs, mutant.edits, preload)
        link.process = warm_process(serve_forked, *arguments)
        with their_talk, their_logs:
            link.process.start()
        connect = asyncio.get_running_loop().create_connection
        link.talk, _ = await connect(lambda: _Reader(link.feed), sock=talk)
        # Its last words are on standard error, so that stream's end is the end.
        link.logs, _ = await connect(
            lambda: _Reader(link.feed_stderr, lambda: link.lose("the adapter exited")), sock=logs
        )
        return link

    async def close(self):
        await super().close()
        self.talk.abort()
        self.logs.abort()
        with suppress(ProcessLookupError):
            self.process.kill()
        self.process.join()
