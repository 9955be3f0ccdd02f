"""The reference client on a virtual clock, with respx in place of the network."""

import asyncio
import json
from contextlib import asynccontextmanager
from urllib.parse import parse_qsl, urlsplit

import httpx
import respx

from wiregate_kit.clock import VirtualClock
from wiregate_ref.m1 import protocol
from wiregate_ref.m1.client.companion import Companion
from wiregate_ref.m1.client.settings import Settings
from wiregate_ref.m1.event_stream import MEDIA_TYPE, frame

SERVER, ISSUER = "https://agents.invalid", "https://sso.invalid/realms/m1"
KEY = "k" * 32
START = "2030-01-01T12:00:00Z"


def tokens(name, **more):
    return {"access_token": f"{name}-access", "refresh_token": f"{name}-refresh", **more}


def form(call):
    return dict(parse_qsl(call.request.content.decode()))


class Rig:
    def __init__(self, router, client, settings):
        self.clock = VirtualClock(protocol.read_time(START))
        self.storage, self.ran, self.output = {}, [], b""
        self._frames = asyncio.Queue()
        self.keycloak = router.post(f"{ISSUER}{protocol.OIDC}/token").respond(json=tokens("sso"))
        self.exchange = router.post(SERVER + protocol.EXCHANGE).respond(json=tokens("m1"))
        self.chat = router.post(SERVER + protocol.CHAT).respond(json={})
        keys = {"active_kid": "k1", "keys": {"k1": KEY}, "ttl_seconds": 3600}
        self.bootstrap = router.get(SERVER + protocol.BOOTSTRAP).respond(json=keys)
        self.callbacks = router.post(url__startswith=SERVER + protocol.CALLBACKS).respond(json={})
        self.stream = router.get(url__startswith=SERVER + protocol.STREAM)
        self.stream.side_effect = lambda _: httpx.Response(
            200, headers={"content-type": MEDIA_TYPE}, content=self._events()
        )
        self.companion = Companion(
            settings, client, self.storage, self._execute, self.clock, lambda: 0.5
        )

    async def _events(self):
        while (chunk := await self._frames.get()) is not None:
            yield chunk

    async def _execute(self, action, stdout, _stderr):
        self.ran.append(action.args)
        if isinstance(self.output, Exception):
            raise self.output
        stdout(self.output)
        return 0

    async def log_in(self):
        state = dict(parse_qsl(urlsplit(self.companion.begin_login()).query))["state"]
        await self.companion.complete_login(f"vscode://x/auth-callback?code=c&state={state}")

    async def wait(self, ms=0):
        """With no sockets, a few turns of the loop finish everything that is not on a timer."""
        for step_ms in (0, 0, ms, 0, 0):
            await self.clock.advance(self.clock.now_ms() + step_ms)

    async def send(self, kind, message, event_id="1"):
        self._frames.put_nowait(frame(event_id, kind, json.dumps(message)))
        await self.wait()

    async def end_stream(self):
        self._frames.put_nowait(None)
        await self.wait()

    def posted(self):
        return [json.loads(call.request.content) for call in self.callbacks.calls]


@asynccontextmanager
async def rig(**settings):
    router = respx.Router(assert_all_called=False)
    client = httpx.AsyncClient(transport=httpx.MockTransport(router.async_handler))
    built = Rig(router, client, Settings(SERVER, ISSUER, **settings))
    try:
        await built.log_in()
        yield built
    finally:
        await built.companion.close()
