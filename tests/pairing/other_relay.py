"""A correct relay that shares no code with the reference, behind its own hooks.

It speaks the wire of renamed.toml, and takes other liberties that the rules allow: it paces
approved claims too, forgets pairings that have ended, revokes a bearer that is claimed twice,
keeps one socket for a device, and refuses a socket by closing it after the upgrade.
"""

import asyncio
import base64
import hashlib
import html
import json
import secrets
from contextlib import AsyncExitStack, suppress
from urllib.parse import urlsplit

from starlette.applications import Starlette
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse
from starlette.routing import Route, WebSocketRoute

from wiregate_kit import Refused, serve
from wiregate_ref.serving import serving

TTL, POLL_EVERY = 60, 5


def reply(code, **body):
    return JSONResponse(body, code, {"Cache-Control": "private, no-store"})


def s256(proof):
    digest = hashlib.sha256(str(proof).encode()).digest()
    return base64.urlsafe_b64encode(digest).rstrip(b"=").decode()


async def body_of(request):
    with suppress(ValueError):
        if isinstance(body := await request.json(), dict):
            return body
    return {}


class Service:
    def __init__(self, instance):
        self.now, self.emit = lambda: instance.clock.now_ms() // 1000, instance.emit
        self.pairings, self.spent, self.devices, self.sockets, self.misses = {}, {}, {}, {}, {}
        self.app = Starlette(
            routes=[
                Route("/v2/devices/new", self.new, methods=["POST"]),
                Route("/v2/devices/redeem", self.redeem, methods=["POST"]),
                Route("/v2/whoami", self.whoami),
                Route("/p/{pin}", lambda r: RedirectResponse(f"/link?pin={r.path_params['pin']}")),
                Route("/link", self.page),
                WebSocketRoute("/v2/live", self.live),
            ]
        )

    async def new(self, request):
        body = await body_of(request)
        if not body.get("label"):
            return reply(422)
        key, pin = secrets.token_hex(16), f"{secrets.randbelow(10**9):09}"
        self.pairings[key] = body | {"pin": pin, "ends": self.now() + TTL, "user": None, "next": 0}
        urls = {"page": f"{request.base_url}link", "pageWithPin": f"{request.base_url}p/{pin}"}
        return reply(201, pairingId=key, pin=pin, ttl=TTL, pollEvery=POLL_EVERY, **urls)

    async def redeem(self, request):
        body = await body_of(request)
        key = str(body.get("pairingId"))
        await asyncio.sleep(0)
        if key in self.spent:
            await self.remove(self.spent[key])
        pairing = self.pairings.get(key)
        if pairing is None or self.now() >= pairing["ends"]:
            return reply(404, status="never-heard-of-it")
        early, pairing["next"] = self.now() < pairing["next"], self.now() + POLL_EVERY
        if early:
            return reply(429, status="too-fast")
        if pairing["user"] is None:
            return reply(202, status="waiting")
        if pairing.get("proofKind") != "S256" or s256(body.get("proof")) != pairing.get(
            "proofHash"
        ):
            return reply(403, status="gone")
        del self.pairings[key]
        token = self.spent[key] = f"dt_{secrets.token_hex(20)}"
        self.devices[token] = {"userId": f"u:{pairing['user']}", "deviceId": secrets.token_hex(4)}
        return reply(200, deviceToken=token)

    def token(self, connection):
        token = connection.headers.get("authorization", "").removeprefix("Bearer ")
        return token if token in self.devices else None

    async def whoami(self, request):
        return reply(200, **self.devices[token]) if (token := self.token(request)) else reply(403)

    async def page(self, request):
        try:
            key = self.look_up(request.cookies["user"], request.query_params.get("pin"))
        except (KeyError, Refused):
            return HTMLResponse("No", 404)
        return HTMLResponse(f'<input value="{html.escape(self.pairings[key]["label"])}">')

    async def live(self, socket):
        await socket.accept()
        if (token := self.token(socket)) is None:
            return await socket.close(4401)
        older, self.sockets[token] = self.sockets.get(token), socket
        await self.hang_up(older)
        user = self.devices[token]["userId"].removeprefix("u:")
        with suppress(RuntimeError):
            async for text in socket.iter_text():
                if token in self.devices:
                    self.emit("heard", owner=user, text=text)
        return None

    async def hang_up(self, socket):
        with suppress(Exception):
            await socket.close(4000)

    async def remove(self, token):
        self.devices.pop(token, None)
        await self.hang_up(self.sockets.pop(token, None))

    def look_up(self, user, pin):
        found = [key for key, pairing in self.pairings.items() if pairing["pin"] == pin]
        self.misses[user] = self.misses.get(user, 0) + (not found)
        if not found or self.misses[user] >= 3:
            raise Refused
        return found[0]

    def token_of(self, params):
        wanted = {"userId": f"u:{params['owner']}", "deviceId": params["device_id"]}
        for token, device in self.devices.items():
            if device == wanted:
                return token
        raise Refused


class Hooks:
    def __init__(self, instance):
        self.service, self.cleanup = Service(instance), AsyncExitStack()

    async def open(self, params):
        wanted = urlsplit(params.get("url", "")).port or 0
        port = await self.cleanup.enter_async_context(serving(self.service.app, wanted))
        return {"url": f"http://127.0.0.1:{port}"}

    def login(self, params):
        return {"account": f"u:{params['owner']}", "headers": {"cookie": f"user={params['owner']}"}}

    def review(self, params):
        pairing = self.service.pairings[self.service.look_up(params["owner"], params["user_code"])]
        account = f"u:{params['owner']}"
        return {"device_name": pairing["label"], "user_code": pairing["pin"], "account": account}

    def decide(self, params):
        key = self.service.look_up(params["owner"], params["user_code"])
        if self.service.pairings[key]["user"]:
            return
        if params["approve"]:
            self.service.pairings[key]["user"] = params["owner"]
        else:
            del self.service.pairings[key]

    async def revoke(self, params):
        await self.service.remove(self.service.token_of(params))

    async def send(self, params):
        socket = self.service.sockets.get(self.service.token_of(params))
        with suppress(Exception):  # The device may be away.
            await socket.send_text(json.dumps({"kind": "note", "body": params["text"]}))

    async def close(self):
        await self.cleanup.aclose()


serve("other-relay", "1", roles={"relay": Hooks})
