"""The model-written relay's HTTP routes, pages and control socket."""

import asyncio
import contextlib
import hmac
import html
import json
from http import HTTPStatus
from urllib.parse import parse_qsl

import h11
from core import Owner, RelayError, log, storage
from wsproto import ConnectionType, WSConnection, events
from wsproto.connection import ConnectionState
from wsproto.utilities import ProtocolError

MAX_BODY = 1 << 16
MAX_FRAME = 4 << 20


def as_json(status, **members):
    return status, "application/json", json.dumps(members)


def as_page(status, body):
    head = '<!doctype html><html lang="en"><meta charset="utf-8"><title>Pair a device</title>'
    return status, "text/html; charset=utf-8", f"{head}<body>{body}</body></html>"


def fields(data):
    try:
        pairs = parse_qsl(data.decode(), keep_blank_values=True, errors="strict")
    except ValueError:
        raise RelayError("invalid_request") from None
    if len(dict(pairs)) != len(pairs):
        raise RelayError("invalid_request")
    return dict(pairs)


class Socket:
    def __init__(self, wire, writer, lingers):
        self.wire, self.writer, self.lingers = wire, writer, lingers
        self.closed = False

    def put(self, event):
        if not self.writer.is_closing():
            self.writer.write(self.wire.send(event))

    def send(self, text):
        if self.wire.state is ConnectionState.OPEN:
            self.put(events.TextMessage(text))

    def close(self, code):
        if self.wire.state in (ConnectionState.OPEN, ConnectionState.REMOTE_CLOSING):
            self.put(events.CloseConnection(code))
        if not self.lingers:
            self.closed = True
            self.writer.close()


class Site:
    def __init__(self, relay):
        self.relay, self.on = relay, relay.on
        self.writers = set()

    async def listen(self):
        self.server = await asyncio.start_server(self.serve, "127.0.0.1", 0, backlog=256)
        self.url = f"http://127.0.0.1:{self.server.sockets[0].getsockname()[1]}"

    def close(self):
        self.server.close()
        for writer in self.writers:
            writer.close()

    async def serve(self, reader, writer):
        self.writers.add(writer)
        http = h11.Connection(h11.SERVER)
        try:
            while await self.exchange(http, reader, writer):
                http.start_next_cycle()
        except (h11.ProtocolError, ProtocolError):
            writer.write(b"HTTP/1.1 400 Bad Request\r\nContent-Length: 0\r\n")
            writer.write(b"Connection: close\r\n\r\n")
        except (OSError, asyncio.CancelledError):
            pass
        finally:
            self.writers.discard(writer)
            writer.close()

    async def exchange(self, http, reader, writer):
        request, body = None, b""
        while not isinstance(event := http.next_event(), h11.EndOfMessage):
            if event is h11.NEED_DATA:
                http.receive_data(await reader.read(65536))
            elif isinstance(event, h11.Request):
                request = event
            elif isinstance(event, h11.Data):
                body = (body + event.data)[: MAX_BODY + 1]
            else:
                return False
        headers = {k.decode(): v.decode("latin-1") for k, v in request.headers}
        path, _, query = request.target.partition(b"?")
        method = request.method.decode()
        try:
            if len(body) > MAX_BODY:
                raise RelayError("invalid_request", 413)
            if path == b"/ws/control" and headers.get("upgrade", "").lower() == "websocket":
                device = self.relay.authenticate(headers.get("authorization", ""))
                if not device and self.on("refused-upgrade-logs-headers"):
                    log("upgrade refused", headers)
                if not device and not self.on("upgrades-then-closes"):
                    raise RelayError("invalid_token", 401)
                await self.control(device, request, http.trailing_data[0], reader, writer)
                return False
            status, kind, text = await self.route(method, path, query, headers, body)
        except RelayError as error:
            status, kind, text = as_json(error.status, error=error.code)
        except UnicodeError:
            status, kind, text = as_json(500, error="server_error")
        data = text.encode()
        reply = [("Content-Type", kind), ("Content-Length", str(len(data)))]
        reply += [("Cache-Control", "no-store"), ("X-Frame-Options", "DENY")]
        if status == 401:
            reply.append(("WWW-Authenticate", "Bearer"))
        head = h11.Response(status_code=status, headers=reply, reason=HTTPStatus(status).phrase)
        sent = http.send(head) + (b"" if method == "HEAD" else http.send(h11.Data(data=data)))
        writer.write(sent + http.send(h11.EndOfMessage()))
        return http.our_state is h11.DONE and http.their_state is h11.DONE

    async def route(self, method, path, query, headers, body):
        relay = self.relay
        if (method, path) == ("POST", b"/pair/start"):
            pairing = relay.start(fields(body))
            link = {"verification_uri_complete": f"{self.url}/pair?user_code={pairing.user_code}"}
            return as_json(
                200,
                device_code=pairing.device_code,
                user_code=pairing.user_code,
                verification_uri=f"{self.url}/pair",
                expires_in=max(1, (pairing.ends_ms - relay.now()) // 1000),
                interval=relay.interval_s,
                **link,
            )
        if (method, path) == ("POST", b"/pair/claim"):
            return as_json(200, access_token=relay.claim(fields(body)), token_type="Bearer")
        if (method, path) == ("GET", b"/auth/session"):
            device = relay.authenticate(headers.get("authorization", ""))
            if device is None:
                raise RelayError("invalid_token", 401)
            return as_json(200, owner=device.owner.account, device_id=device.id)
        cookies = dict(c.strip().partition("=")[::2] for c in headers.get("cookie", "").split(";"))
        sign_in = relay.sign_ins.get(cookies.get("sid"))
        try:
            if (method, path) == ("GET", b"/pair"):
                return self.approval_page(sign_in, fields(query))
            if (method, path) == ("POST", b"/pair/decide"):
                return await self.decision_page(sign_in, fields(body))
        except RelayError as error:
            about = ""
            if error.pairing:
                name = error.pairing.name
                about = name if self.on("conflict-page-unescaped") else html.escape(name)
            return as_page(error.status, f"<h1>{error.code.replace('_', ' ')}</h1><p>{about}</p>")
        raise RelayError("not_found", 404)

    def approval_page(self, sign_in, query):
        if sign_in is None:
            raise RelayError("sign_in_first", 401)
        if not query.get("user_code"):
            entry = '<input name="user_code"><button>Continue</button>'
            return as_page(200, f'<form method="get" action="/pair">{entry}</form>')
        pairing = self.relay.review(sign_in.owner, query["user_code"])
        sign_in.viewing = pairing.user_code
        tip = html.escape(pairing.name, quote=not self.on("tooltip-keeps-quotes"))
        return as_page(
            200,
            f'<h1>Pair <span title="{tip}">{html.escape(pairing.name)}</span>?</h1>'
            f"<p>Code: {pairing.user_code}</p><p>Account: {sign_in.owner.account}</p>"
            '<form method="post" action="/pair/decide">'
            f'<input type="hidden" name="csrf" value="{sign_in.csrf}">'
            f'<input type="hidden" name="user_code" value="{pairing.user_code}">'
            '<button name="decision" value="approve">Approve</button> '
            '<button name="decision" value="deny">Deny</button></form>',
        )

    async def decision_page(self, sign_in, form):
        decision, code = form.get("decision"), form.get("user_code", "")
        if sign_in is None and decision == "deny" and self.on("denial-needs-no-sign-in"):
            owner = Owner("", "anonymous")
        elif sign_in is None:
            raise RelayError("sign_in_first", 401)
        elif not hmac.compare_digest(form.get("csrf", "").encode(), sign_in.csrf.encode()):
            raise RelayError("stale_form", 403)
        else:
            owner = sign_in.owner
            if self.on("button-decides-last-viewed"):
                code = sign_in.viewing or code
        if decision not in ("approve", "deny"):
            raise RelayError("invalid_request")
        pairing = await self.relay.decide(owner, code, decision == "approve", by_form=True)
        return as_page(200, f"<p>{html.escape(pairing.name)} is {pairing.state}.</p>")

    async def control(self, device, request, early, reader, writer):
        wire = WSConnection(ConnectionType.SERVER)
        wire.initiate_upgrade_connection(list(request.headers), request.target)
        list(wire.events())
        await storage()
        socket = Socket(wire, writer, self.on("reads-until-close-is-echoed"))
        socket.put(events.AcceptConnection())
        if device is None or (device.revoked and not self.on("revoke-misses-opening-socket")):
            socket.close(1008)
            return
        self.relay.attach(device, socket)
        try:
            with contextlib.suppress(ProtocolError):
                await self.pump(device, socket, early, reader)
        finally:
            self.relay.detach(device, socket)

    async def pump(self, device, socket, early, reader):
        message = b""
        while (data := early or await reader.read(65536)) and not socket.closed:
            early = b""
            socket.wire.receive_data(data)
            for event in socket.wire.events():
                if isinstance(event, events.CloseConnection):
                    socket.close(1000)
                    return
                if isinstance(event, events.Ping):
                    socket.put(event.response())
                elif isinstance(event, events.Message):
                    message += event.data.encode() if isinstance(event.data, str) else event.data
                    if len(message) > MAX_FRAME:
                        socket.close(1009)
                        return
                    if event.message_finished:
                        self.relay.from_device(device, message)
                        message = b""
