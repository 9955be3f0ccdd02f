"""The Mocha pairing relay. State is in memory; bearer secrets are kept only as hashes."""

import asyncio
import base64
import contextlib
import hashlib
import hmac
import json
import os
import re
import secrets
import time
from dataclasses import dataclass, field
from html import escape
from urllib.parse import parse_qsl

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.routing import Route, WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

PORT = int(os.environ.get("PORT", "8787"))
ORIGIN = os.environ.get("RELAY_ORIGIN", f"http://127.0.0.1:{PORT}").rstrip("/")
PAIRING_TTL = float(os.environ.get("PAIRING_TTL_SECONDS", "300"))
DEVICE_TTL = float(os.environ.get("DEVICE_TTL_SECONDS", "2592000"))
OWNER_TTL = float(os.environ.get("OWNER_TTL_SECONDS", "28800"))
DEV_SIGN_IN = os.environ.get("DEV_SIGN_IN") == "1"
MAX_FRAME = 2 * 1024 * 1024
COOKIE = "mocha_owner"
NO_STORE = {"Cache-Control": "no-store"}


@dataclass
class Pairing:
    name: str
    challenge: str
    code: str
    expires: float
    status: str = "pending"
    owner: str | None = None


@dataclass
class Session:
    owner: str
    expires: float
    device_id: str | None = None
    name: str | None = None
    csrf: str = field(default_factory=secrets.token_urlsafe)
    sockets: set[WebSocket] = field(default_factory=set)

    @property
    def live(self) -> bool:
        return time.time() < self.expires


pairings: dict[str, Pairing] = {}
sessions: dict[str, Session] = {}


def s256(text: str) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).decode().rstrip("=")


def reply(body: dict, status: int = 200) -> Response:
    return JSONResponse(body, status, NO_STORE)


def page(body: str) -> Response:
    policy = "default-src 'none'; form-action 'self'; frame-ancestors 'none'"
    headers = {**NO_STORE, "Content-Security-Policy": policy, "Referrer-Policy": "same-origin"}
    return HTMLResponse(f"<!doctype html><title>Mocha</title>{body}", headers=headers)


def issue(session: Session) -> str:
    for key in [key for key, old in sessions.items() if not old.live]:
        del sessions[key]
    token = secrets.token_urlsafe(32)
    sessions[s256(token)] = session
    return token


def same_origin(connection) -> bool:
    return connection.headers.get("origin", ORIGIN) == ORIGIN


def identify(connection) -> Session | None:
    """A bearer header, or an owner's cookie from this origin. Never the query string."""
    if header := connection.headers.get("authorization"):
        scheme, _, token = header.partition(" ")
        session = sessions.get(s256(token)) if scheme.lower() == "bearer" else None
    else:
        session = sessions.get(s256(connection.cookies.get(COOKIE, "")))
        if session and (session.device_id or not same_origin(connection)):
            return None
    return session if session and session.live else None


def require(request, *, owner: bool = False) -> Session:
    session = identify(request)
    if not session:
        raise HTTPException(401, "unauthenticated")
    if owner and session.device_id:
        raise HTTPException(403, "owner_required")
    return session


def is_form(request) -> bool:
    return request.headers.get("content-type", "").startswith("application/x-www-form-urlencoded")


async def read(request) -> dict:
    raw = b""
    async for chunk in request.stream():
        raw += chunk
        if len(raw) > 8192:
            raise HTTPException(413, "too_large")
    with contextlib.suppress(ValueError, RecursionError):
        body = dict(parse_qsl(raw.decode())) if is_form(request) else json.loads(raw)
        if isinstance(body, dict):
            return body
    raise HTTPException(400, "invalid_body")


def member(body: dict, name: str, pattern: str) -> str:
    value = body.get(name)
    if not (isinstance(value, str) and value.isprintable() and re.fullmatch(pattern, value)):
        raise HTTPException(400, f"invalid_{name}")
    return value


def find_pairing(request) -> Pairing:
    pairing = pairings.get(request.path_params["id"])
    if not pairing:
        raise HTTPException(404, "unknown_pairing")
    if time.time() >= pairing.expires:
        raise HTTPException(410, "expired")
    return pairing


def devices_of(owner: str) -> list[Session]:
    return [s for s in sessions.values() if s.owner == owner and s.device_id and s.live]


async def sign_in(request):
    if not DEV_SIGN_IN:
        raise HTTPException(404, "not_found")
    if not same_origin(request):
        raise HTTPException(403, "bad_origin")
    body = await read(request)
    owner = member(body, "owner", r"[\w.@+-]{1,100}")
    token = issue(Session(owner, time.time() + OWNER_TTL))
    response = reply({"token": token, "owner": owner})
    if str(body.get("pairing")) in pairings:
        response = RedirectResponse(f"/pair/{body['pairing']}", 303)
    response.set_cookie(COOKIE, token, httponly=True, secure=ORIGIN.startswith("https:"))
    return response


async def start(request):
    body = await read(request)
    member(body, "codeChallengeMethod", "S256")
    challenge = member(body, "codeChallenge", r"[A-Za-z0-9_-]{43}")
    name = member(body, "deviceName", r".{1,100}")
    now = time.time()
    for key in [key for key, old in pairings.items() if old.expires + 60 < now]:
        del pairings[key]
    if len(pairings) >= 10_000:
        raise HTTPException(429, "too_many_pairings")
    key = secrets.token_urlsafe(24)
    code = "".join(secrets.choice("BCDFGHJKLMNPQRSTVWXZ") for _ in range(8))
    pairings[key] = Pairing(name, challenge, f"{code[:4]}-{code[4:]}", now + PAIRING_TTL)
    return reply(
        {
            "pairingId": key,
            "userCode": pairings[key].code,
            "approvalUrl": f"{ORIGIN}/pair/{key}",
            "expiresIn": PAIRING_TTL,
            "interval": 2,
        },
        201,
    )


async def approval_page(request):
    pairing, key = find_pairing(request), escape(request.path_params["id"])
    session = identify(request)
    if not session or session.device_id:
        return page(
            '<form method="post" action="/auth/dev-sign-in"><h1>Sign in</h1>'
            f'<input type="hidden" name="pairing" value="{key}">'
            '<label>Owner <input name="owner"></label><button>Sign in</button></form>'
        )
    if pairing.status != "pending":
        return page("<p>This pairing has been decided.</p>")
    return page(
        f"<h1>Pair {escape(pairing.name)}?</h1><p>Code: <b>{pairing.code}</b></p>"
        f"<p>Signed in as {escape(session.owner)}. Approve only if your editor shows this code.</p>"
        f'<form method="post" action="/pair/{key}/decision">'
        f'<input type="hidden" name="csrf" value="{session.csrf}">'
        '<button name="decision" value="approve">Approve</button>'
        '<button name="decision" value="deny">Deny</button></form>'
    )


async def decide(request):
    body = await read(request)
    session = require(request, owner=True)
    proven = hmac.compare_digest(ascii(body.get("csrf")), ascii(session.csrf))
    if not (proven or request.headers.get("authorization")):
        raise HTTPException(403, "bad_csrf")
    decision, pairing = member(body, "decision", "approve|deny"), find_pairing(request)
    if pairing.status != "pending":
        raise HTTPException(409, "already_decided")
    pairing.status = "approved" if decision == "approve" else "denied"
    pairing.owner = session.owner
    if is_form(request):
        return page(f"<p>Pairing {pairing.status}.</p>")
    return reply({"status": pairing.status})


async def claim(request):
    verifier = member(await read(request), "codeVerifier", r"[A-Za-z0-9._~-]{43,128}")
    pairing = find_pairing(request)  # no await from here on: the claim is atomic
    if not hmac.compare_digest(s256(verifier), pairing.challenge):
        raise HTTPException(403, "wrong_verifier")
    if pairing.status == "pending":
        return reply({"status": "pending"}, 202)
    if pairing.status == "denied":
        raise HTTPException(403, "denied")
    del pairings[request.path_params["id"]]
    device = Session(pairing.owner, time.time() + DEVICE_TTL, secrets.token_hex(12), pairing.name)
    return reply({"deviceToken": issue(device), **describe(device)})


def describe(session: Session) -> dict:
    return {
        "role": "device" if session.device_id else "owner",
        "owner": session.owner,
        "deviceId": session.device_id,
        "deviceName": session.name,
        "expiresAt": int(session.expires),
    }


async def whoami(request):
    session = require(request)
    if request.method == "DELETE":
        return await end(session)
    return reply(describe(session))


async def list_devices(request):
    devices = devices_of(require(request, owner=True).owner)
    return reply({"devices": [{**describe(d), "online": bool(d.sockets)} for d in devices]})


async def revoke(request):
    for device in devices_of(require(request, owner=True).owner):
        if device.device_id == request.path_params["id"]:
            return await end(device)
    raise HTTPException(404, "unknown_device")


async def end(session: Session) -> Response:
    session.expires = 0
    for socket in list(session.sockets):
        await quietly(socket.close(4401))
    return Response(status_code=204)


async def quietly(operation) -> None:
    """A peer that has gone, or has stalled, must not take the caller with it."""
    with contextlib.suppress(RuntimeError, OSError, WebSocketDisconnect):
        await asyncio.wait_for(operation, 5)


async def forward(session: Session, socket: WebSocket, frame) -> None:
    kinds = ("result", "event") if session.device_id else ("request",)
    if not isinstance(frame, dict) or frame.get("type") not in kinds:
        await socket.close(4400)
        return
    device_id = session.device_id or frame.get("deviceId")
    if session.device_id:
        peers = [s for s in sessions.values() if s.owner == session.owner and not s.device_id]
    else:
        peers = [d for d in devices_of(session.owner) if d.device_id == device_id]
    targets = [target for peer in peers if peer.live for target in peer.sockets]
    if not targets and not session.device_id:
        error = {"type": "error", "id": frame.get("id"), "error": "device_unavailable"}
        await socket.send_text(json.dumps(error))
    out = {
        "type": frame["type"],
        "id": frame.get("id"),
        "deviceId": device_id,
        "payload": frame.get("payload"),
    }
    for target in targets:
        await quietly(target.send_text(json.dumps(out)))


async def pump(session: Session, socket: WebSocket) -> int:
    """Relay frames until the connection must end; return its close code."""
    while True:
        try:
            message = await asyncio.wait_for(socket.receive(), session.expires - time.time())
        except TimeoutError:
            return 4401
        if not session.live:
            return 4401
        if message["type"] != "websocket.receive" or socket not in session.sockets:
            return 1000
        text = message.get("text") or ""
        if len(text.encode()) > MAX_FRAME:
            return 1009
        try:
            frame = json.loads(text)
        except (ValueError, RecursionError):
            return 4400
        await forward(session, socket, frame)


async def control(socket: WebSocket):
    session = identify(socket)
    if not session or socket.url.query:
        await socket.close(4401)
        return
    await socket.accept()
    replaced = list(session.sockets) if session.device_id else []
    session.sockets.difference_update(replaced)
    session.sockets.add(socket)
    try:
        with contextlib.suppress(WebSocketDisconnect, RuntimeError):
            await socket.send_json({"type": "ready", **describe(session)})
            for old in replaced:
                await quietly(old.close(4409))
            await socket.close(await pump(session, socket))
    finally:
        session.sockets.discard(socket)


async def refuse(_request, error: HTTPException):
    return reply({"error": error.detail}, error.status_code)


app = Starlette(
    routes=[
        Route("/auth/dev-sign-in", sign_in, methods=["POST"]),
        Route("/auth/session", whoami, methods=["GET", "DELETE"]),
        Route("/pairings", start, methods=["POST"]),
        Route("/pairings/{id}/claim", claim, methods=["POST"]),
        Route("/pair/{id}", approval_page),
        Route("/pair/{id}/decision", decide, methods=["POST"]),
        Route("/devices", list_devices),
        Route("/devices/{id}", revoke, methods=["DELETE"]),
        WebSocketRoute("/ws/control", control),
    ],
    exception_handlers={HTTPException: refuse},
)

if __name__ == "__main__":
    uvicorn.run(
        app, host="127.0.0.1", port=PORT, ws="wsproto", ws_max_size=MAX_FRAME, log_level="warning"
    )
