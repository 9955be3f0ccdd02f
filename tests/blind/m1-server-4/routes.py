"""The routes of m1-agents."""

import asyncio
from contextlib import suppress
from urllib.parse import parse_qsl

from identity import Mint, Realm
from ledger import Ledger
from switch import log, on
from web import Refusal

LAST_ID = "last-event-id"
STREAM_HEAD = (
    b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nCache-Control: no-store\r\n"
    b"Transfer-Encoding: chunked\r\nConnection: close\r\n\r\n"
)


class Routes:
    def __init__(self, issuer, clock, binding):
        self.clock, self.mint = clock, Mint(clock)
        self.realm = Realm(issuer, clock, binding["m1"])
        self.ledger = Ledger(clock, binding["digest"])

    async def handle(self, request):
        match request.method, request.path:
            case "POST", ["auth", "exchange"]:
                return await self.exchange(dict(parse_qsl(await request.text())))
            case "GET", ["config", "companion-bootstrap"]:
                self.user(request)
                return self.ledger.bootstrap()
            case "POST", ["chat"]:
                return self.chat(self.user(request), await request.json())
            case "POST", ["webhook", "callbacks", execution_id]:
                return self.callback(self.user(request), execution_id, await request.json())
            case "GET", ["events", "stream", "session", session_id]:
                return await self.stream(self.user(request), session_id, request)
        raise Refusal(404, "not_found")

    def user(self, request):
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and (claims := self.mint.read("access", token.strip(" "))):
            return claims
        raise Refusal(401, "invalid_token")

    async def exchange(self, form):
        if form.get("grant_type") == "refresh_token":
            return self.mint.refresh(form.get("refresh_token", ""))
        if form.get("grant_type") != "urn:ietf:params:oauth:grant-type:token-exchange":
            raise Refusal(400, "unsupported_grant_type")
        if form.get("subject_token_type") != "urn:ietf:params:oauth:token-type:access_token":
            raise Refusal(400, "invalid_request")
        return self.mint.grant(*await self.realm.user(form.get("subject_token", "")))

    def chat(self, user, body):
        named = body.get("session_id")
        if not isinstance(body.get("message"), str) or not isinstance(named, str | None):
            raise Refusal(422, "invalid_message")
        session = self.ledger.sessions.get(named)
        author = session and on("chat-author-by-subject") and session.subject == user["sub"]
        if not (session and (author or session.tenant == user["tenant"])):
            if named and not on("chat-starts-own-session"):
                raise Refusal(404, "not_found")
            session = self.ledger.new_session(user["tenant"], user["sub"])
        return {"session_id": session.id, "reply": "Noted."}

    def callback(self, user, execution_id, body):
        if not (action := self.ledger.find(execution_id)):
            if on("orphan-callback-logged"):
                log(f"callback for no known execution: {body}")
            raise Refusal(404, "not_found")
        exempt = on("rejection-skips-owner") and body.get("state") == "rejected_no_approval"
        if action.session.tenant != user["tenant"] and not exempt:
            raise Refusal(404, "not_found")
        self.ledger.record(action, body)
        return {"recorded": True}

    async def stream(self, user, session_id, request):
        session = self.ledger.sessions.get(session_id)
        own = session and session.tenant == user["tenant"]
        if own or (session and on("foreign-resume-acknowledges")):
            session.acknowledge("" if on("no-event-ids") else request.headers.get(LAST_ID, ""))
        if not own:
            raise Refusal(404, "not_found")
        wake, timer = asyncio.Event(), None
        session.listeners.add(wake)
        request.writer.write(STREAM_HEAD)
        pump = asyncio.create_task(self.pump(session, wake, request.writer))

        def expire():
            pump.cancel()
            if on("stream-ends-with-token"):
                request.writer.write(b"0\r\n\r\n")
                request.writer.close()

        if on("stream-ends-with-token") or on("stream-silent-after-token"):
            timer = self.clock.call_later(user["exp"] * 1000 - self.clock.now_ms(), expire)
        try:
            with suppress(OSError):
                while await request.reader.read(4096):
                    pass
        finally:
            pump.cancel()
            if timer:
                timer.cancel()
            session.listeners.discard(wake)
            if on("close-unregisters-session"):
                session.listeners.clear()

    async def pump(self, session, wake, writer):
        sent, replaying = 0, True
        with suppress(OSError):
            while True:
                wake.clear()
                for number, kind, action in [each for each in session.events if each[0] > sent]:
                    sent = number
                    if action.expiry >= self.clock.now_ms():
                        frame = self.ledger.frame(number, kind, action)
                        writer.write(b"%x\r\n%b\r\n" % (len(frame), frame))
                        await writer.drain()
                if replaying and on("subscribes-after-replay"):
                    sent = session.count
                replaying = False
                await wake.wait()
