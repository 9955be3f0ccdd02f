"""Asking a server's two health routes, with no credentials and no effect on a connection."""

import asyncio
from dataclasses import dataclass
from typing import Literal

import h11

from wiregate_ref.clock import deadline
from wiregate_ref.endpoint import Endpoint
from wiregate_ref.remote.failures import Failure
from wiregate_ref.remote.network import Network, read_status, write_request
from wiregate_ref.remote.services import Services

BUDGET_MS = 5_000
ROUTES = ("/healthz", "/readyz")

State = Literal["healthy", "redirected", "unhealthy", "unreachable", "timed-out"]


@dataclass(frozen=True)
class Probe:
    state: State
    status: int | None
    duration_ms: int
    observed_at_ms: int


@dataclass(frozen=True)
class Health:
    healthz: Probe
    readyz: Probe
    # The probes go to the root, so they say nothing of an application behind a routing path.
    route_coverage: Literal["unverified", "not-applicable"]
    scope: Literal["authority-root"] = "authority-root"


def _state(status: int) -> State:
    return "healthy" if status < 300 else "redirected" if status < 400 else "unhealthy"


async def _get(network: Network, endpoint: Endpoint, path: str) -> int:
    connected = await network.open(await network.route(endpoint))
    tls = network.tls(endpoint)
    reader, writer = await asyncio.open_connection(
        sock=connected, ssl=tls, server_hostname=endpoint.host if tls else None
    )
    try:
        http = h11.Connection(h11.CLIENT)
        writer.write(write_request(http, "GET", path, {"Host": endpoint.authority}))
        return await read_status(http, lambda: reader.read(4096))
    finally:
        writer.transport.abort()


async def _probe(services: Services, endpoint: Endpoint, path: str) -> Probe:
    clock, status = services.clock, None
    started_ms = clock.monotonic_ms()
    try:
        async with deadline(clock, BUDGET_MS):
            status = await _get(services.network, endpoint, path)
        state = _state(status)
    except TimeoutError:
        state = "timed-out"
    except (Failure, OSError, h11.RemoteProtocolError):
        state = "unreachable"
    return Probe(state, status, clock.monotonic_ms() - started_ms, clock.now_ms())


async def check_health(services: Services, endpoint: Endpoint) -> Health:
    healthz, readyz = await asyncio.gather(*(_probe(services, endpoint, path) for path in ROUTES))
    return Health(healthz, readyz, "not-applicable" if endpoint.path == "/" else "unverified")
