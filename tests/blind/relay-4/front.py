"""The relay's HTTP side: the device's routes and the approval page."""

import asyncio
import json
from html import escape
from http import HTTPStatus
from urllib.parse import parse_qsl

import h11
from ledger import RefusalError, normal

GRANT = "urn:ietf:params:oauth:grant-type:device_code"
MAX_BODY = 4 << 20
ENTRY = (
    '<form method="get" action="/pair"><label>Code <input name="user_code"></label>'
    "<button>Continue</button></form>"
)


class Request:
    def __init__(self, head, body):
        self.method, self.target = head.method.decode(), head.target.decode("latin-1")
        self.path, _, self.query = self.target.partition("?")
        self.raw_headers, self.body, self.headers = list(head.headers), body, {}
        for key, raw in self.raw_headers:
            name, value = key.decode(), raw.decode("latin-1")
            if name in self.headers:
                value = self.headers[name] + ("; " if name == "cookie" else ", ") + value
            self.headers[name] = value

    def fields(self):
        try:
            text = self.query if self.method == "GET" else self.body.decode()
            pairs = parse_qsl(text, keep_blank_values=True, errors="strict")
        except ValueError:
            raise RefusalError("invalid_request") from None
        if len(dict(pairs)) != len(pairs):
            raise RefusalError("invalid_request")
        return dict(pairs)

    def cookie(self, name):
        pairs = (part.strip().partition("=") for part in self.headers.get("cookie", "").split(";"))
        return next((value for key, _, value in pairs if key == name), None)


def reply(status, **members):
    return status, "application/json", json.dumps(members)


def page(status, body):
    head = '<!doctype html><html lang="en"><meta charset="utf-8"><title>Pair a device</title>'
    return status, "text/html; charset=utf-8", f"{head}<body>{body}</body></html>"


class Front:
    def __init__(self, ledger, hub):
        self.ledger, self.hub, self.switch = ledger, hub, ledger.switch
        self.tasks = set()

    async def listen(self):
        self.server = await asyncio.start_server(self.accept, "127.0.0.1", 0, backlog=512)
        self.url = f"http://127.0.0.1:{self.server.sockets[0].getsockname()[1]}"

    def accept(self, reader, writer):
        task = asyncio.create_task(self.converse(reader, writer))
        self.tasks.add(task)
        task.add_done_callback(self.tasks.discard)
        task.add_done_callback(lambda _: writer.close())

    async def stop(self):
        self.server.close()
        for task in self.tasks:
            task.cancel()
        await asyncio.gather(*self.tasks, return_exceptions=True)

    async def read(self, http, reader):
        head, body = None, b""
        while True:
            event = http.next_event()
            if event is h11.NEED_DATA:
                http.receive_data(await reader.read(1 << 16))
            elif isinstance(event, h11.Request):
                head = event
            elif isinstance(event, h11.Data):
                body += event.data
                if len(body) > MAX_BODY:
                    raise h11.RemoteProtocolError("body too large")
            else:
                return Request(head, body) if isinstance(event, h11.EndOfMessage) else None

    async def converse(self, reader, writer):
        http, device = h11.Connection(h11.SERVER), None
        try:
            while request := await self.read(http, reader):
                header = request.headers.get("authorization")
                if header is not None or self.switch != "keep-alive-remembers-device":
                    device = self.ledger.authenticate(header or "")
                upgrade = request.path == "/ws/control" and request.method == "GET"
                if upgrade and (device or self.switch == "strict-sockets"):
                    await self.hub.serve(request, http.trailing_data[0], reader, writer, device)
                    return
                status, kind, text = await self.route(request, device)
                body = text.encode("utf-8", "replace")
                headers = [("Content-Type", kind), ("Content-Length", str(len(body)))]
                headers += [("Cache-Control", "no-store"), ("X-Frame-Options", "DENY")]
                if status == 401:
                    headers.append(("WWW-Authenticate", "Bearer"))
                reason = HTTPStatus(status).phrase
                data = http.send(h11.Response(status_code=status, headers=headers, reason=reason))
                if request.method != "HEAD":
                    data += http.send(h11.Data(data=body))
                writer.write(data + http.send(h11.EndOfMessage()))
                await writer.drain()
                if http.our_state is not h11.DONE or http.their_state is not h11.DONE:
                    return
                http.start_next_cycle()
        except h11.RemoteProtocolError:
            writer.write(
                b"HTTP/1.1 400 Bad Request\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
            )
        except OSError:
            pass

    async def route(self, request, device):
        try:
            match request.method, request.path:
                case "POST", "/pair/start":
                    return await self.start(request.fields())
                case "POST", "/pair/claim":
                    return await self.claim(request.fields())
                case "GET", "/auth/session" | "/ws/control":
                    if device is None:
                        return reply(401, error="invalid_token")
                    return reply(200, owner=device.owner.id, device_id=device.id)
                case "GET" | "POST", "/pair":
                    return await self.approval(request)
            return reply(404, error="not_found")
        except RefusalError as refusal:
            return reply(refusal.status, error=refusal.code)

    async def start(self, form):
        pairing = await self.ledger.start(
            form.get("device_name", ""),
            form.get("code_challenge", ""),
            form.get("code_challenge_method"),
        )
        return reply(
            200,
            device_code=pairing.device_code,
            user_code=pairing.user_code,
            verification_uri=f"{self.url}/pair",
            verification_uri_complete=f"{self.url}/pair?user_code={pairing.user_code}",
            expires_in=-((self.ledger.now() - pairing.deadline_ms) // 1000),
            interval=self.ledger.interval_s,
        )

    async def claim(self, form):
        if form.get("grant_type") != GRANT:
            raise RefusalError("unsupported_grant_type")
        if "device_code" not in form or "code_verifier" not in form:
            raise RefusalError("invalid_request")
        bearer = await self.ledger.claim(form["device_code"], form["code_verifier"])
        return reply(200, access_token=bearer, token_type="Bearer")

    async def approval(self, request):
        fields = request.fields()
        code, decision = fields.get("user_code", ""), fields.get("decision")
        browser = self.ledger.sign_ins.get(request.cookie("sid"))
        if browser is None:
            denial = request.method == "POST" and decision == "deny"
            if denial and self.switch == "deny-needs-no-sign-in":
                pairing = self.ledger.user_codes.get(normal(code))
                if pairing and pairing.state == "pending":
                    pairing.state = "denied"
                    return page(200, "<p>The request was denied.</p>")
            return page(401, "<p>Sign in, then open this link again.</p>")
        try:
            if request.method == "GET":
                return page(200, self.review(browser, code) if code else ENTRY)
            if fields.get("csrf") != browser.form_token or decision not in ("approve", "deny"):
                return page(403, "<p>This form is out of date.</p>")
            approve = decision == "approve"
            pairing = await self.ledger.decide(browser.account, code, approve, browser)
        except RefusalError as refusal:
            if refusal.pairing is None:
                return page(refusal.status, f"<p>{refusal.code.replace('_', ' ')}</p>{ENTRY}")
            name = refusal.pairing.name
            name = name if self.switch == "conflict-page-raw-name" else escape(name)
            return page(refusal.status, f"<p>You have already decided on {name}.</p>")
        return page(
            200, f"<p>{escape(pairing.name)} was {'approved' if approve else 'denied'}.</p>"
        )

    def review(self, browser, code):
        account = browser.account
        pairing = self.ledger.find(account, code, browser)
        if pairing.state != "pending":
            return f"<p>{escape(pairing.name)} is {pairing.state}.</p>"
        if pairing.page is None or self.switch != "summary-cached-per-pairing":
            pairing.page = (
                f"<h1>Pair {escape(pairing.name)}?</h1><p>Code: {pairing.user_code}</p>"
                f"<p>Account: {escape(account.name)} ({account.id})</p>"
            )
        return (
            f'{pairing.page}<form method="post" action="/pair">'
            f'<input type="hidden" name="csrf" value="{browser.form_token}">'
            f'<input type="hidden" name="user_code" value="{pairing.user_code}">'
            '<button name="decision" value="approve">Approve</button>'
            '<button name="decision" value="deny">Deny</button></form>'
        )
