"""HTTP and WebSockets for the relay, on h11 and wsproto."""

import json
from html import escape
from urllib.parse import parse_qsl, urlsplit

import h11
import wsproto
from hub import No
from wsproto import events
from wsproto.utilities import ProtocolError


class Socket:
    def __init__(self, hub, device, ws, writer):
        self.hub, self.device, self.ws, self.writer = hub, device, ws, writer
        self.closing = False

    def send(self, text):
        if not self.closing:
            self.writer.write(self.ws.send(events.TextMessage(text)))

    def shut(self):
        if not self.closing:
            self.closing = True
            self.writer.write(self.ws.send(events.CloseConnection(1008)))
            self.hub.detach(self.device, self)
            if not self.hub.on("polite-close"):
                self.writer.close()

    async def pump(self, reader):
        text = ""
        while data := await reader.read(65536):
            self.ws.receive_data(data)
            for event in self.ws.events():
                if isinstance(event, events.CloseConnection):
                    if not self.closing:
                        self.writer.write(self.ws.send(event.response()))
                    return
                if isinstance(event, events.Ping) and not self.closing:
                    self.writer.write(self.ws.send(event.response()))
                if isinstance(event, events.TextMessage):
                    text += event.data
                    if event.message_finished:
                        if not self.closing or self.hub.on("polite-close"):
                            self.hub.from_device(self.device, text)
                        text = ""


class Front:
    def __init__(self, hub):
        self.hub, self.on, self.origin, self.writers = hub, hub.on, "", set()

    async def accept(self, reader, writer):
        self.writers.add(writer)
        try:
            await self.converse(reader, writer)
        except (OSError, h11.ProtocolError, ProtocolError):
            pass
        finally:
            self.writers.discard(writer)
            writer.close()

    async def converse(self, reader, writer):
        http, request, body = h11.Connection(h11.SERVER), None, b""
        while True:
            event = http.next_event()
            if event is h11.NEED_DATA:
                http.receive_data(await reader.read(65536))
            elif isinstance(event, h11.Request):
                request, body = event, b""
            elif isinstance(event, h11.Data):
                body += event.data
            elif isinstance(event, h11.EndOfMessage):
                headers = {k.decode(): v.decode("latin-1") for k, v in request.headers}
                url = urlsplit(request.target.decode("latin-1"))
                if url.path == "/ws/control" and "upgrade" in headers:
                    device = self.hub.authenticate(headers.get("authorization", ""), "control")
                    if device or self.on("closes-after-upgrade"):
                        return await self.control(device, request, reader, writer)
                    status, content = 401, {"error": "invalid_token"}
                else:
                    status, content = await self.route(request.method.decode(), url, headers, body)
                kind = "text/html; charset=utf-8"
                if isinstance(content, dict):
                    kind, content = "application/json", json.dumps(content)
                data = content.encode()
                out = [
                    ("content-type", kind),
                    ("content-length", str(len(data))),
                    ("cache-control", "no-store"),
                ]
                wire = http.send(h11.Response(status_code=status, headers=out))
                if request.method != b"HEAD":
                    wire += http.send(h11.Data(data))
                writer.write(wire + http.send(h11.EndOfMessage()))
                if http.our_state is not h11.DONE:
                    return None
                http.start_next_cycle()
            else:
                return None

    async def control(self, device, request, reader, writer):
        ws = wsproto.WSConnection(wsproto.ConnectionType.SERVER)
        ws.receive_data(h11.Connection(h11.CLIENT).send(request))
        list(ws.events())
        was_revoked = device and device.revoked
        await self.hub.commit()
        writer.write(ws.send(events.AcceptConnection()))
        if not device or (device.revoked and not was_revoked and not self.on("upgrade-race")):
            writer.write(ws.send(events.CloseConnection(1008)))
            return
        socket = Socket(self.hub, device, ws, writer)
        self.hub.attach(device, socket)
        try:
            await socket.pump(reader)
        finally:
            self.hub.detach(device, socket)

    async def route(self, method, url, headers, body):
        hub = self.hub
        form = dict(parse_qsl(body.decode(errors="replace"), keep_blank_values=True))
        try:
            if (method, url.path) == ("POST", "/pair/start"):
                pairing = hub.start(form)
                reply = {
                    "device_code": pairing.device_code,
                    "user_code": pairing.user_code,
                    "verification_uri": f"{self.origin}/approve",
                    "expires_in": hub.lifetime,
                }
                if not self.on("short-life"):
                    reply["interval"] = hub.interval
                    complete = f"{self.origin}/approve?user_code={pairing.user_code}"
                    reply["verification_uri_complete"] = complete
                return 200, reply
            if (method, url.path) == ("POST", "/pair/claim"):
                return 200, {"access_token": await hub.claim(form), "token_type": "Bearer"}
        except No as no:
            return 400, {"error": str(no)}
        if (method, url.path) == ("GET", "/auth/session"):
            device = hub.authenticate(headers.get("authorization", ""), "session")
            if device:
                return 200, {"owner": device.owner.account, "device_id": device.id}
            return 403 if self.on("closes-after-upgrade") else 401, {"error": "invalid_token"}
        if url.path == "/approve" and method in ("GET", "POST"):
            return await self.page(method, dict(parse_qsl(url.query)) | form, headers)
        return 404, {"error": "not_found"}

    async def page(self, method, form, headers):
        hub = self.hub
        cookies = [part.strip() for part in headers.get("cookie", "").split(";")]
        owner = next((o for o in hub.owners.values() if f"sid={o.cookie}" in cookies), None)
        if not owner and self.on("bearer-signs-in"):
            device = hub.authenticate(headers.get("authorization", ""), "page")
            owner = device and device.owner
        if not owner:
            return 401, "<p>Sign in first.</p>"
        if "user_code" not in form:
            return 200, '<form action="/approve"><input name="user_code"><button>Go</button></form>'
        try:
            if "decision" in form and (method == "POST" or self.on("get-submits")):
                if headers.get("origin", self.origin) != self.origin:
                    return 403, "<p>Wrong origin.</p>"
                await hub.decide(owner, form["user_code"], form["decision"] == "approve")
                return 200, "<p>Done.</p>"
            shown = hub.review(owner, form["user_code"], page=True)
        except No as no:
            if str(no) == "decided" and self.on("decided-page-raw"):
                name = hub.codes[form["user_code"].strip().upper()].name
                return 200, f"<p>The request from {name} has been answered.</p>"
            return 429 if str(no) == "locked" else 404, "<p>That code cannot be used.</p>"
        name, code = shown["device_name"], shown["user_code"]
        title = escape(name, quote=not self.on("quotes-unescaped"))
        return 200, (
            f'<!doctype html><h1 title="{title}">{escape(name)}</h1>'
            f"<p>Code {code}, for {escape(shown['account'])}</p>"
            '<form method="post" action="/approve">'
            f'<input type="hidden" name="user_code" value="{code}">'
            '<button name="decision" value="approve">Approve</button>'
            '<button name="decision" value="deny">Deny</button></form>'
        )
