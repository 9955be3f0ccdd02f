# ruff: noqa: C901
"""The relay's HTTP and WebSocket face, on h11 and wsproto."""

import asyncio
import contextlib
import json
from html import escape
from urllib.parse import parse_qsl, urlsplit

import h11
from core import RelayError, log, on, s256, store
from wsproto import Connection, ConnectionType, WSConnection, events
from wsproto.connection import ConnectionState
from wsproto.utilities import ProtocolError


def as_json(status, **members):
    return status, "application/json", json.dumps(members)


def as_page(status, body):
    return status, "text/html; charset=utf-8", f"<!doctype html><title>Pair</title>{body}"


def bearer_in(headers):
    scheme, _, bearer = headers.get("authorization", "").partition(" ")
    return bearer.strip() if scheme.lower() == "bearer" else ""


class Socket:
    def __init__(self, writer):
        self.writer, self.wire = writer, Connection(ConnectionType.SERVER)

    def put(self, event):
        if self.wire.state is ConnectionState.OPEN and not self.writer.is_closing():
            self.writer.write(self.wire.send(event))

    def send(self, frame):
        self.put(events.TextMessage(json.dumps(frame)))

    def close(self, code):
        self.put(events.CloseConnection(code))
        self.writer.close()


class Web:
    def __init__(self, core):
        self.core, self.writers = core, set()

    async def listen(self):
        self.server = await asyncio.start_server(self.serve, "127.0.0.1", 0, backlog=256)
        self.url = f"http://127.0.0.1:{self.server.sockets[0].getsockname()[1]}"

    def close(self):
        self.server.close()
        for writer in self.writers:
            writer.close()

    async def serve(self, reader, writer):
        self.writers.add(writer)
        try:
            with contextlib.suppress(OSError, h11.ProtocolError, ProtocolError):
                await self.exchange(reader, writer)
        finally:
            self.writers.discard(writer)
            writer.close()

    async def exchange(self, reader, writer):
        wire, request, body = h11.Connection(h11.SERVER), None, b""
        while not isinstance(event := wire.next_event(), h11.EndOfMessage):
            if event is h11.NEED_DATA:
                wire.receive_data(await reader.read(65536))
            elif isinstance(event, h11.Request):
                request = event
            elif isinstance(event, h11.Data):
                body += event.data
            else:
                return
        headers = {k.decode(): v.decode("latin-1") for k, v in request.headers}
        url, method = urlsplit(request.target.decode("latin-1")), request.method.decode()
        if url.path == "/ws/control" and headers.get("upgrade", "").lower() == "websocket":
            device = self.core.device_of(bearer_in(headers))
            revoked = device is None and s256(bearer_in(headers)) in self.core.bearers
            if revoked and on("logs-revoked-bearer"):
                log("a revoked device tried to connect", headers)
            if device or on("accepts-then-closes"):
                await self.control(device, request, reader, writer)
                return
            reply = as_json(401, error="invalid_token")
        else:
            form = dict(parse_qsl(body.decode(errors="replace"), keep_blank_values=True))
            try:
                reply = await self.answer(method, url, headers, form)
            except RelayError as error:
                reply = as_json(400, error=str(error))
        status, kind, text = reply
        data = text.encode()
        head = [("content-type", kind), ("content-length", str(len(data)))]
        head += [("cache-control", "no-store"), ("connection", "close")]
        writer.write(wire.send(h11.Response(status_code=status, headers=head)))
        if method != "HEAD":
            writer.write(data)
        await writer.drain()

    async def answer(self, method, url, headers, form):
        core = self.core
        match method, url.path:
            case "POST", "/pair/start":
                pairing = core.start(form)
                return as_json(
                    200,
                    device_code=pairing.device_code,
                    user_code=pairing.user_code,
                    verification_uri=f"{self.url}/pair",
                    verification_uri_complete=f"{self.url}/pair?user_code={pairing.user_code}",
                    expires_in=core.lifetime,
                    interval=core.interval,
                )
            case "POST", "/pair/claim":
                return as_json(200, access_token=await core.claim(form), token_type="Bearer")
            case "GET", "/auth/session":
                device = core.device_of(bearer_in(headers))
                if device is None:
                    return as_json(401, error="invalid_token")
                if on("no-device-id"):
                    return as_json(200, owner=device.owner.account)
                return as_json(200, owner=device.owner.account, device_id=device.id)
            case (("GET" | "POST"), ("/pair" | "/pair/decide")):
                return await self.page(method, url, headers, form)
        return as_json(404, error="not_found")

    async def page(self, method, url, headers, form):
        core, query = self.core, dict(parse_qsl(url.query))
        cookies = dict(c.strip().partition("=")[::2] for c in headers.get("cookie", "").split(";"))
        owner = core.sign_ins.get(cookies.get("sid"))
        if owner is None and on("bearer-as-cookie-signs-in"):
            owner = getattr(core.device_of(cookies.get("sid", "")), "owner", None)
        if owner is None:
            return as_page(401, "<p>Sign in first.</p>")
        if method == "POST" and headers.get("origin", self.url) != self.url:
            return as_page(403, "<p>Wrong origin.</p>")
        fields = form if method == "POST" else query
        code = fields.get("user_code")
        if not code:
            return as_page(200, '<form action="/pair"><input name="user_code"></form>')
        try:
            if url.path == "/pair/decide":
                if method != "POST" and not on("form-action-takes-get"):
                    return as_page(405, "<p>Use the form.</p>")
                if fields.get("decision") not in ("approve", "deny"):
                    return as_page(400, "<p>Approve or deny.</p>")
                approve = fields["decision"] == "approve"
                counted = not on("form-post-not-counted")
                pairing = await core.decide(owner, code, approve, counted=counted)
                name = pairing.name if on("name-raw-after-post") else escape(pairing.name)
                return as_page(200, f"<p>{name} is {pairing.state}.</p>")
            if on("page-ignores-lockout"):
                pairing = await core.find(owner, code, limited=False)
            else:
                pairing = await core.review(owner, code)
        except RelayError as error:
            return as_page(429 if str(error) == "locked" else 404, f"<p>Refused: {error}.</p>")
        name = escape(pairing.name)
        if pairing.state != "pending":
            name = pairing.name if on("name-raw-once-decided") else name
            return as_page(409, f"<p>{name} is already {pairing.state}.</p>")
        if on("page-view-extends"):
            pairing.ends = max(pairing.ends, core.now() + core.lifetime * 1000)
        label = name.replace("&#x27;", "'") if on("name-breaks-single-quotes") else name
        body = (
            f"<p>Pair <b>{name}</b>, code {pairing.user_code}, with {owner.account}?</p>"
            '<form method="post" action="/pair/decide">'
            f'<input type="hidden" name="user_code" value="{pairing.user_code}">'
            f"<button name='decision' value='approve' title='Approve {label}'>Approve</button>"
            '<button name="decision" value="deny">Deny</button></form>'
        )
        if on("page-cached-across-owners"):
            body = pairing.page = pairing.page or body
        return as_page(200, body)

    async def control(self, device, request, reader, writer):
        handshake = WSConnection(ConnectionType.SERVER)
        handshake.initiate_upgrade_connection(list(request.headers), request.target)
        if on("slow-store") or on("revoke-misses-opening"):
            await store()
        writer.write(handshake.send(events.AcceptConnection()))
        socket = Socket(writer)
        if device is None or (device.revoked and not on("revoke-misses-opening")):
            socket.close(1008)
            return
        self.core.attach(device, socket)
        text = ""
        try:
            while data := await reader.read(65536):
                socket.wire.receive_data(data)
                for event in socket.wire.events():
                    if writer.is_closing():
                        return
                    if isinstance(event, events.CloseConnection):
                        if socket.wire.state is ConnectionState.REMOTE_CLOSING:
                            writer.write(socket.wire.send(event.response()))
                        return
                    if isinstance(event, events.Ping):
                        socket.put(event.response())
                    elif isinstance(event, events.TextMessage):
                        text += event.data
                        if event.message_finished:
                            self.pass_on(device, text)
                            text = ""
        finally:
            self.core.detach(device, socket)

    def pass_on(self, device, text):
        try:
            frame = json.loads(text)
        except (ValueError, RecursionError):
            return
        if isinstance(frame, dict):
            stamp = {"device_id": device.id, "owner": device.owner.account}
            self.core.route(device, frame).hear(json.dumps(frame | stamp))
