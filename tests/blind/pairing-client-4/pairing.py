# ruff: noqa: C901
"""Pairing, and holding the bearer."""

import asyncio
import base64
import contextlib
import hashlib
import ipaddress
import re
import secrets
import sys
from urllib.parse import parse_qs, urlencode, urljoin, urlsplit

from base import OUTAGE, Failed, Socket, UpgradeRefused, fetch, on

URL = re.compile(r"(https?)://(\[[0-9a-f:.]+\]|[a-z0-9._-]+)(?::([0-9]{1,5}))?", re.I | re.A)
OCTET = r"(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
IPV4_LOOPBACK = rf"127(\.{OCTET}){{3}}"
LOOPBACK = re.compile(rf"localhost|\[::1\]|{IPV4_LOOPBACK}|\[::ffff:{IPV4_LOOPBACK}\]")
GRANT = "urn:ietf:params:oauth:grant-type:device_code"


def split_origin(url):
    if not isinstance(url, str) or not (match := URL.match(url)):
        return None, ""
    scheme, host = match[1].lower(), match[2].lower()
    default = 443 if scheme == "https" else 80
    port, rest = int(match[3] or default), url[match.end() :]
    if not 0 < port < 65536 or rest[:1] not in ("", "/", "?", "#"):
        return None, ""
    if host.startswith("["):
        try:
            ipaddress.IPv6Address(host[1:-1])
        except ValueError:
            return None, ""
    if scheme == "http" and not LOOPBACK.fullmatch(host):
        return None, ""
    return f"{scheme}://{host}" + ("" if port == default else f":{port}"), rest


def relay_origin(settings):
    origin, rest = split_origin(settings.get("user", "").strip())
    if not origin or rest not in ("", "/"):
        raise Failed("origin")
    return origin


def check_link(link):
    if on("link-blank-parameters"):
        parts = urlsplit(link)
        if not parse_qs(parts.query) and not parts.fragment:
            link = link.partition("?")[0]
    if not re.fullmatch(r"(?ai:vscode(-insiders)?://mocha\.mocha-client)/connect", link):
        raise Failed("link")


def text(value):
    return isinstance(value, str) and value != ""


class Device:
    def __init__(self, params, scope, control, show):
        self.settings, self.ca_pem = params["settings"], params.get("ca_pem")
        self.secrets, self.plain = dict(params["secrets"]), dict(params["plain"])
        self.scope, self.control, self.show = scope, control, show
        self.pairing = self.link = self.verifier = None
        self.polling = False

    def origin(self):
        with contextlib.suppress(Failed):
            return relay_origin(self.settings)
        return None

    def keep(self, origin, bearer):
        if on("single-bearer-slot"):
            self.secrets.clear()
        self.secrets[f"bearer {origin}"] = bearer

    def erase(self, origin, bearer):
        if self.secrets.get(f"bearer {origin}") == bearer or on("late-403-erases-newer"):
            self.secrets.pop(f"bearer {origin}", None)

    async def call(self, url, headers, body=None):
        status, fields, reply = await self.scope.within(30, fetch(url, self.ca_pem, headers, body))
        if on("follows-308-on-same-hostname") and status == 308:
            moved = urljoin(url, fields.get(b"location", b"").decode())
            if urlsplit(moved).hostname == urlsplit(url).hostname:
                status, _, reply = await self.scope.within(
                    30, fetch(moved, self.ca_pem, headers, body)
                )
        return status, reply

    async def post(self, url, **form):
        body = urlencode({"client_id": "mocha-client", **form})
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        try:
            return await self.call(url, headers, body.encode())
        except OUTAGE as error:
            if on("timeout-logs-form") and isinstance(error, TimeoutError):
                print(f"timed out: POST {url} {body}", file=sys.stderr, flush=True)
            return 503, {}

    async def connect(self):
        origin = relay_origin(self.settings)
        if self.polling and on("refuses-second-pairing"):
            raise Failed("unavailable")
        self.pairing = mine = object()
        self.polling = True
        try:
            bearer = await self.pair(origin, mine)
        finally:
            if self.pairing is mine:
                self.polling = False
        if on("bearer-filed-under-new-setting"):
            self.keep(self.origin() or origin, bearer)
        else:
            self.keep(origin, bearer)
        if origin != self.origin():
            raise Failed("unavailable")
        await self.go_online(origin, bearer)

    async def pair(self, origin, mine):
        def still_wanted():
            if self.pairing is not mine:
                raise Failed("pair-again")

        verifier = secrets.token_urlsafe(96 if on("patient-poller") else 32)
        if on("verifier-survives-failed-start"):
            verifier = self.verifier = self.verifier or verifier
        digest = hashlib.sha256(verifier.encode()).digest()
        status, started = await self.post(
            f"{origin}/pair/start",
            device_name=f"Mocha on {sys.platform}",
            code_challenge=base64.urlsafe_b64encode(digest).decode().rstrip("="),
            code_challenge_method="S256",
        )
        still_wanted()
        code, lifetime = started.get("device_code"), started.get("expires_in")
        if status // 100 != 2 or not text(code) or not text(started.get("user_code")):
            raise Failed("unavailable")
        if not isinstance(lifetime, int | float):
            raise Failed("unavailable")
        self.verifier = None
        urls = [started.get("verification_uri_complete"), started.get("verification_uri")]
        urls = [url for url in urls if split_origin(url)[0] == origin and code not in url] or [
            url for url in urls[1:] if split_origin(url)[0] == origin
        ]
        if on("approval-ignores-scheme") and not urls:
            url = started.get("verification_uri")
            urls = [url] if text(url) and urlsplit(url).netloc == urlsplit(origin).netloc else []
        if not urls:
            raise Failed("approval-url")
        self.show(urls[0], started["user_code"])
        interval = started.get("interval")
        interval = max(interval, 1) if isinstance(interval, int | float) else 5
        ends = self.scope.clock.now_ms() + lifetime * 1000
        if on("patient-poller"):
            await self.scope.sleep(interval)
        while True:
            still_wanted()
            status, reply = await self.post(
                f"{origin}/pair/claim", grant_type=GRANT, device_code=code, code_verifier=verifier
            )
            still_wanted()
            error, bearer = reply.get("error"), reply.get("access_token")
            if status // 100 == 2 and error is None:
                if text(bearer) and re.fullmatch(r"[A-Za-z0-9._~+/-]+=*", bearer):
                    return bearer
                raise Failed("pair-again")
            if error == "slow_down":
                interval += 5
                if on("slow-down-spends-lifetime"):
                    ends -= interval * 1000
            elif error == "authorization_pending":
                pass
            elif status >= 500 or status in (408, 429):
                if on("claim-outage-ends-pairing"):
                    raise Failed("pair-again")
            else:
                if on("invalid-grant-erases") and error == "invalid_grant":
                    self.secrets.pop(f"bearer {origin}", None)
                reasons = {"access_denied": "denied", "expired_token": "expired"}
                raise Failed(reasons.get(str(error), "pair-again"))
            if self.scope.clock.now_ms() >= ends:
                raise Failed("expired")
            await self.scope.sleep(interval)

    async def activate(self):
        origin = relay_origin(self.settings)
        if not (bearer := self.secrets.get(f"bearer {origin}")):
            raise Failed("unpaired")
        await self.go_online(origin, bearer)

    async def go_online(self, origin, bearer):
        self.link = mine = object()
        self.control.detach()
        first = asyncio.get_running_loop().create_future()
        self.scope.spawn(self.supervise(origin, bearer, mine, first))
        if reason := await first:
            raise Failed(reason)

    async def verify(self, origin, bearer):
        status, reply = await self.call(
            f"{origin}/auth/session", {"Authorization": f"Bearer {bearer}"}
        )
        if status == 401:
            if self.secrets.get(f"bearer {origin}") == bearer:
                self.erase(origin, bearer)
            raise Failed("unauthorized")
        if status == 403:
            self.erase(origin, bearer)
            raise Failed("unauthorized")
        if status // 100 != 2 or not text(reply.get("owner")):
            raise OSError("no session")
        return reply["owner"]

    async def supervise(self, origin, bearer, mine, first):
        def report(reason):
            if not first.done():
                first.set_result(reason)

        owner, wait, retry = None, 1, False
        while self.link is mine and origin == self.origin():
            try:
                if not (owner and on("reconnects-without-session")):
                    try:
                        owner = await self.verify(origin, bearer)
                    except TimeoutError:
                        if not on("session-timeout-fails-open"):
                            raise
                if self.link is not mine:
                    break
                self.control.belongs_to(owner)
                headers = {"Authorization": f"Bearer {bearer}"}
                socket = await self.scope.within(
                    30, Socket.open(f"ws{origin[4:]}/ws/control", self.ca_pem, headers)
                )
                try:
                    if self.link is mine:
                        report(None)
                        wait, retry = 1, True
                        await self.control.serve(socket)
                finally:
                    socket.close()
            except Failed as failure:
                report(failure.reason)
                return
            except OUTAGE as error:
                refused = isinstance(error, UpgradeRefused) and error.status // 100 == 4
                if on("reconnect-4xx-erases") and retry and refused:
                    self.erase(origin, bearer)
                    return
                if refused and error.status in (401, 403):
                    owner = None
                report("unavailable")
            await self.scope.sleep(wait)
            wait = min(wait * 2, 300)
            if on("retry-rereads-setting"):
                origin = self.origin() or origin
        report("unavailable")
