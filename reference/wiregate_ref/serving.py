"""Serving an ASGI app on loopback, inside the running event loop."""

import asyncio
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import uvicorn
from uvicorn.server import ServerState


@asynccontextmanager
async def serving(app: Any, port: int = 0, tls: ssl.SSLContext | None = None) -> AsyncIterator[int]:
    """Yields the port on 127.0.0.1.

    `uvicorn.Server` is not used, as it takes over the signals and polls ten times a second.
    """
    config = uvicorn.Config(
        app,
        http="h11",
        ws="wsproto",
        lifespan="off",
        log_config=None,
        access_log=False,  # A URL may hold a token.
        proxy_headers=False,
    )
    config.load()
    state = ServerState()
    protocol: Any = config.http_protocol_class
    server = await asyncio.get_running_loop().create_server(
        lambda: protocol(config=config, server_state=state, app_state={}),
        "127.0.0.1",
        port,
        ssl=tls,
    )
    try:
        yield server.sockets[0].getsockname()[1]
    finally:
        server.close()
        for connection in list(state.connections):
            connection.transport.abort()
        if state.tasks:  # They end on seeing the disconnect; cancelling would log an error.
            _, unfinished = await asyncio.wait(state.tasks, timeout=1)
            for task in unfinished:
                task.cancel()
