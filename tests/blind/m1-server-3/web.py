"""The HTTP routes, on h11 and asyncio streams."""

import asyncio
import json
from urllib.parse import parse_qsl, unquote

import h11
from identity import HttpError, Tokens
from ledger import Ledger
from switch import on

STREAM = "/events/stream/session/"
CALLBACK = "/webhook/callbacks/"


class Server:
    def __init__(self, issuer, clock, settings):
        self.clock, self.tasks = clock, set()
        self.tokens, self.ledger = Tokens(issuer, clock, settings), Ledger(clock)

    async def start(self):
        self.listener = await asyncio.start_server(self.accept, "127.0.0.1", 0, backlog=512)
        return f"http://127.0.0.1:{self.listener.sockets[0].getsockname()[1]}"

    def stop(self):
        self.listener.close()
        for task in [*self.tasks, self.tokens.realm.flight]:
            if task:
                task.cancel()

    async def accept(self, reader, writer):
        self.tasks.add(task := asyncio.current_task())
        link = Link(self, reader, writer)
        try:
            while await link.serve_one():
                link.wire.start_next_cycle()
        except h11.RemoteProtocolError:
            writer.write(
                b"HTTP/1.1 400 Bad Request\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
            )
        except (OSError, asyncio.CancelledError):
            pass
        finally:
            self.tasks.discard(task)
            writer.close()


class Link:
    def __init__(self, server, reader, writer):
        self.tokens, self.ledger, self.clock = server.tokens, server.ledger, server.clock
        self.reader, self.writer = reader, writer
        self.wire = h11.Connection(h11.SERVER, max_incomplete_event_size=1 << 18)
        self.caller = None

    def send(self, *events):
        self.writer.write(b"".join(self.wire.send(event) for event in events))

    async def next(self):
        while (event := self.wire.next_event()) is h11.NEED_DATA:
            if self.wire.they_are_waiting_for_100_continue:
                self.send(h11.InformationalResponse(status_code=100, headers=[]))
            self.wire.receive_data(await self.reader.read(1 << 16))
        return event

    async def serve_one(self):
        request, pieces = await self.next(), []
        if not isinstance(request, h11.Request):
            return False
        while isinstance(event := await self.next(), h11.Data):
            pieces.append(bytes(event.data))
        if not on("body-decoded-by-piece"):
            pieces = [b"".join(pieces)]
        text = "".join(piece.decode(errors="replace") for piece in pieces)
        self.headers = {name.decode(): value.decode("latin-1") for name, value in request.headers}
        path = request.target.decode("latin-1").partition("?")[0]
        headers = [("content-type", "application/json"), ("cache-control", "no-store")]
        try:
            status, reply = 200, await self.route(request.method.decode(), path, text)
        except HttpError as error:
            status, reply = error.status, {"error": error.error}
        if reply is None:
            return False
        if status == 401:
            headers.append(("www-authenticate", "Bearer"))
        body = json.dumps(reply).encode()
        headers.append(("content-length", str(len(body))))
        data = h11.Data(data=b"" if request.method == b"HEAD" else body)
        self.send(h11.Response(status_code=status, headers=headers), data, h11.EndOfMessage())
        await self.writer.drain()
        return self.wire.our_state is h11.DONE

    def tenant(self, timed=True):
        error, header = HttpError(401, "invalid_token"), self.headers.get("authorization", "")
        if on("token-cached-per-connection") and self.caller and self.caller[0] == header:
            return self.caller[1]
        scheme, _, token = header.partition(" ")
        if scheme.lower() != "bearer":
            raise error
        tenant = self.tokens.check(token.strip(), "access", error, timed)["tenant_id"]
        self.caller = header, tenant
        return tenant

    async def route(self, method, path, text):
        if (method, path) == ("POST", "/auth/exchange"):
            form = dict(parse_qsl(text))
            grant = form.get("grant_type")
            if grant == "refresh_token":
                token = form.get("refresh_token", "")
                return self.tokens.refresh(token, self.headers.get("x-tenant-id"))
            if grant == "urn:ietf:params:oauth:grant-type:token-exchange":
                return await self.tokens.exchange(form.get("subject_token", ""))
            raise HttpError(400, "unsupported_grant_type" if grant else "invalid_request")
        if (method, path) == ("GET", "/config/companion-bootstrap"):
            self.tenant()
            return {
                "active_kid": self.ledger.active,
                "keys": self.ledger.listed(),
                "ttl_seconds": 300,
            }
        if (method, path) == ("POST", "/chat"):
            return self.chat(self.tenant(), text)
        if method == "POST" and path.startswith(CALLBACK):
            self.ledger.callback(unquote(path.removeprefix(CALLBACK)), self.tenant(), text)
            return {"recorded": True}
        if method == "GET" and path.startswith(STREAM):
            return await self.stream(unquote(path.removeprefix(STREAM)))
        raise HttpError(404, "not_found")

    def chat(self, tenant, text):
        try:
            named = json.loads(text).get("session_id")
        except (ValueError, AttributeError, RecursionError):
            raise HttpError(400, "invalid_request") from None
        session = self.ledger.sessions.get(named) if isinstance(named, str) else None
        if session and on("chat-folds-tenant-case") and session.tenant.lower() == tenant.lower():
            tenant = session.tenant
        if session is None or session.tenant != tenant:
            session = self.ledger.new_session(tenant)
        return {"session_id": session.id}

    async def stream(self, session_id):
        last = self.headers.get("last-event-id", "")
        tenant = self.tenant(timed=not (last and on("resume-skips-token-expiry")))
        session = self.ledger.owned(session_id, tenant)
        at = int(last) if last.isascii() and last.isdigit() and len(last) < 12 else 0
        if at > len(session.events) or on("no-event-ids"):
            at = 0
        headers = [("content-type", "text/event-stream"), ("cache-control", "no-store")]
        self.send(h11.Response(status_code=200, headers=headers), h11.Data(data=b": open\n\n"))
        wake, task = session.listen(), asyncio.current_task()
        watcher = asyncio.ensure_future(self.until_closed(task))
        backlog = len(session.events)
        try:
            while True:
                wake.clear()
                while at < len(session.events):
                    frame, action = session.events[at]
                    at += 1
                    replayed = at <= backlog
                    if replayed and action.expires <= self.clock.now_ms():
                        continue
                    if replayed and action.outcome and on("replay-skips-finished"):
                        continue
                    self.send(h11.Data(data=frame))
                    await self.writer.drain()
                    if at == backlog and on("subscribes-after-replay"):
                        at = len(session.events)
                await wake.wait()
        finally:
            watcher.cancel()
            session.streams.pop(task, None)
            if on("close-unsubscribes-session"):
                session.streams.clear()

    async def until_closed(self, task):
        try:
            while await self.reader.read(4096):
                pass
        except OSError:
            pass
        task.cancel()
