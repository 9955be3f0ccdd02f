"""One connection by the reference client, watched stage by stage."""

import asyncio
import os
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from wiregate.areas.remote.tools.probe_causes import Clues, likely_cause
from wiregate_ref.endpoint import Endpoint, check_endpoint
from wiregate_ref.refusal import Refusal
from wiregate_ref.remote.failures import Failure
from wiregate_ref.remote.health import ROUTES, check_health
from wiregate_ref.remote.network import Network
from wiregate_ref.remote.proxies import ProxySettings
from wiregate_ref.remote.services import Services
from wiregate_ref.remote.startup import Startup

STAGES = ("policy", "dns", "token", "connect", "tls", "upgrade", "initialize", "account", "health")
BOM = b"\xef\xbb\xbf"


@dataclass
class Stage:
    name: str
    outcome: str = "skipped"  # Or `ok`, `failed`, or `warning`, which does not stop a client.
    milliseconds: float | None = None
    detail: str = ""


@dataclass
class Diagnosis:
    stages: dict[str, Stage] = field(default_factory=lambda: {n: Stage(n) for n in STAGES})
    failure: str | None = None  # Its category.
    cause: str | None = None
    log: list[str] = field(default_factory=list)  # What the server said, redacted.


def endpoint_of(url: str) -> Endpoint | None:
    try:
        return check_endpoint(url)
    except Refusal:
        return None


def _starts_with_bom(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return file.read(len(BOM)) == BOM
    return False


def _proxied(endpoint: Endpoint | None) -> bool:
    try:
        return bool(endpoint and ProxySettings(os.environ).choose(endpoint))
    except Failure:
        return True


class Attempt:
    def __init__(self, url: str, token_file: Path, ca_pem: str | None) -> None:
        self._url, self._token_file, self._endpoint = url, token_file, endpoint_of(url)
        self.diagnosis = Diagnosis()
        self._stages = self.diagnosis.stages
        self._current, self._since = self._stages["policy"], time.perf_counter()
        self._services = Services(
            network=Network(os.environ, ca_pem),
            write_log=self.diagnosis.log.append,
            on_stage=self._begin,
        )

    async def run(self) -> None:
        failure = None
        try:
            await self._connect()
        except Failure as error:
            failure = error
            detail = error.detail or (f"HTTP {error.status}" if error.status else "")
            self._end("failed", f"{error}: {detail}" if detail else str(error))
        failed_at = self._current.name
        healthy = await self._check_health() if self._stages["dns"].outcome == "ok" else None
        bom = self._stages["token"].outcome == "ok" and _starts_with_bom(self._token_file)
        if bom:
            self._stages["token"].detail = "the file starts with a BOM, which the client strips"
        if failure:
            clues = Clues(failed_at, self._endpoint, bom, _proxied(self._endpoint), healthy)
            self.diagnosis.failure = failure.reason
            self.diagnosis.cause = likely_cause(failure, clues)

    def _begin(self, name: str) -> None:
        self._end("ok")
        self._current, self._since = self._stages[name], time.perf_counter()

    def _end(self, outcome: str, detail: str = "") -> None:
        stage = self._current
        stage.outcome, stage.detail = outcome, detail
        stage.milliseconds = round((time.perf_counter() - self._since) * 1000, 1)

    async def _connect(self) -> None:
        startup = Startup(self._services)
        channel = await startup.open_remote(self._url, str(self._token_file))
        try:
            await startup.initialize(channel)
            account = await startup.read_account(channel)
            self._end("warning" if account == "unavailable" else "ok", account)
        finally:
            channel.close()
            await asyncio.wait([channel.reader], timeout=1)

    async def _check_health(self) -> bool:
        assert self._endpoint is not None
        self._current, self._since = self._stages["health"], time.perf_counter()
        health = await check_health(self._services, self._endpoint)
        probes = dict(zip(ROUTES, (health.healthz, health.readyz), strict=True))
        details = [f"{route} {probe.status or probe.state}" for route, probe in probes.items()]
        if health.route_coverage == "unverified":
            details.append("at the root, so the routing path is unverified")
        healthy = all(probe.state == "healthy" for probe in probes.values())
        self._end("ok" if healthy else "warning", ", ".join(details))
        return healthy
