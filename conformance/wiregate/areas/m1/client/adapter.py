"""The reference's M1 client behind its ops."""

import asyncio
from dataclasses import asdict
from itertools import pairwise

from wiregate_kit import Instance, Op, Params
from wiregate_ref import digest
from wiregate_ref.m1.binding import Binding
from wiregate_ref.m1.client.companion import Companion
from wiregate_ref.m1.client.session import Write
from wiregate_ref.m1.client.settings import ServiceUrls, Settings, service_urls
from wiregate_ref.m1.event_stream import Parser
from wiregate_ref.transport import http_client

# The reference has no deployment; these names are reserved, and nothing dials them.
ENVIRONMENTS = {
    name: ServiceUrls(*(f"https://{host}.{name.lower()}.invalid" for host in ("m1", "ct", "sso")))
    for name in ("PRD", "UAT", "DEV")
}
SETTINGS = {"server_url", "issuer", "uri_scheme", "scopes", "hmac_keys"}
BUFFER_SETTINGS = {"buffer_limit", "persistent_buffer"}


def parse_events(params: Params) -> Params:
    parser, stream = Parser(), params["stream"]
    chunks = (stream[start:end] for start, end in pairwise([0, *params["cuts"], len(stream)]))
    events = [asdict(event) for chunk in chunks for event in parser.feed(chunk)]
    return {"events": events, "last_event_id": parser.last_event_id}


def environment(params: Params) -> Params:
    return asdict(service_urls(ENVIRONMENTS, params.get("environment"), params["dev_mode"]))


class Client:
    def __init__(self, instance: Instance) -> None:
        self._instance = instance
        self._companion: Companion
        self._commands: dict[str, asyncio.Future[Params]] = {}
        self._pipes: dict[str, tuple[Write, Write]] = {}

    def open(self, params: Params) -> None:
        settings = Settings(
            **{name: params[name] for name in (SETTINGS | BUFFER_SETTINGS) & params.keys()},
            binding=Binding(**params["binding"]["m1"]),
            signing=digest.Binding(**params["binding"]["digest"]),
        )
        self._storage = params.get("storage", {})
        self._companion = Companion(
            settings,
            http_client(params["ca_pem"]),
            self._storage,
            self._pretend_to_run,
            self._instance.clock,
            self._instance.jitter,
        )

    async def _pretend_to_run(self, action: digest.Verified, stdout: Write, stderr: Write) -> int:
        ended = self._commands[action.action_id] = asyncio.get_running_loop().create_future()
        self._pipes[action.action_id] = stdout, stderr
        self._instance.emit(
            "executed", action_id=action.action_id, tool_name=action.tool_name, args=action.args
        )
        end = await ended
        size = end["chunk_bytes"]
        for start in range(0, max(len(end["stdout"]), len(end["stderr"])), size):
            stdout(end["stdout"][start : start + size])
            stderr(end["stderr"][start : start + size])
        return int(end["exit_code"])

    def output(self, params: Params) -> None:
        stdout, stderr = self._pipes[params["action_id"]]
        stdout(params["stdout"])
        stderr(params["stderr"])

    def finish(self, params: Params) -> None:
        self._pipes.pop(params["action_id"], None)
        ended = self._commands.pop(params["action_id"], None)
        if ended and not ended.cancelled():
            ended.set_result(params)

    def login(self, _params: Params) -> Params:
        return {"authorization_url": self._companion.begin_login()}

    async def redirect(self, params: Params) -> None:
        await self._companion.complete_login(params["uri"])

    async def chat(self, _params: Params) -> None:
        await self._companion.chat("hello")

    async def connect(self, params: Params) -> None:
        await self._companion.connect(params["session_id"])

    def execute(self, params: Params) -> None:
        self._companion.execute(params["action_id"])

    async def sign_out(self, _params: Params) -> None:
        await self._companion.sign_out()

    def stored(self, _params: Params) -> Params:
        return {"storage": self._storage}

    async def close(self) -> None:
        if hasattr(self, "_companion"):  # Otherwise `open` was refused.
            await self._companion.close()


OPS: dict[str, Op] = {"event-stream.parse": parse_events, "m1.environment": environment}
ROLES = {"m1-client": Client}
