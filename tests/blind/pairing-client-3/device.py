"""Pairing, and keeping the control socket up."""

import asyncio
import base64
import hashlib
import re
import secrets
import socket
import sys
from functools import partial
from urllib.parse import urlencode, urljoin

from base import on, origin_of, relay_origin
from net import OUTAGE, Socket, fetch, trust

from wiregate_kit import Refused

GRANT = "urn:ietf:params:oauth:grant-type:device_code"


def text(value):
    return isinstance(value, str) and value != ""


def number(value):
    return type(value) in (int, float) and 0 <= value < 1e12


def slot(origin):
    return "bearer:" + (origin.partition("://")[2] if on("slot-without-scheme") else origin)


class Device:
    def __init__(self, scope, control, params, show):
        self.scope, self.control, self.show = scope, control, show
        self.settings, self.vault = params["settings"], dict(params["secrets"])
        self.ca_pem = params.get("ca_pem")
        self.pairing = self.socket = self.verifier = self.deadline = None
        self.generation = 0

    def origin(self):
        try:
            return relay_origin(self.settings)
        except Refused:
            return None

    def configure(self, settings):
        before = self.origin()
        if on("change-reads-workspace") and "workspace" in settings:
            settings = {"user": settings["workspace"]}
        self.settings = settings
        if self.origin() == before:
            return
        if self.pairing:
            self.pairing.cancel()
        if not on("reconnect-follows-setting"):
            self.hang_up()
        if on("erase-on-move") and before:
            self.vault.pop(slot(before), None)

    def hang_up(self):
        self.generation += 1
        if self.socket:
            self.control.detach(self.socket)
            self.socket.drop()
            self.socket = None

    async def post(self, url, **fields):
        safe = "+/=" if on("form-keeps-base64") else ""
        form = urlencode({"client_id": "mocha-client", **fields}, safe=safe)
        try:
            return (await self.scope.within(30, fetch(url, self.ca_pem, {}, form)))[:2]
        except OUTAGE as error:
            if on("timeout-logs-form") and isinstance(error, TimeoutError):
                print(f"timed out: POST {url} {form}", file=sys.stderr, flush=True)
            return 503, {}

    async def pair(self):
        origin = relay_origin(self.settings)
        if self.pairing and not self.pairing.done():
            if on("one-pairing-at-a-time"):
                raise Refused
            self.pairing.cancel()
        task = self.pairing = self.scope.spawn(self.obtain(origin))
        await asyncio.wait([task])
        if task.cancelled():
            raise Refused("pair-again")
        task.result()
        await self.go_online()

    async def obtain(self, origin):
        if not (on("verifier-outlives-failed-start") and self.verifier):
            self.verifier = secrets.token_urlsafe(96 if on("eager-long-verifier") else 32)
        verifier = self.verifier
        challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest())
        status, started = await self.post(
            origin + "/pair/start",
            device_name=socket.gethostname() or "Desktop",
            code_challenge=challenge.decode().rstrip("="),
            code_challenge_method="S256",
        )
        code, user_code = started.get("device_code"), started.get("user_code")
        lifetime, interval = started.get("expires_in"), started.get("interval")
        if status // 100 != 2 or not (text(code) and text(user_code) and number(lifetime)):
            raise Refused("unavailable")
        self.verifier = None
        urls = [started.get("verification_uri_complete"), started.get("verification_uri")]
        if on("approval-by-prefix"):
            urls = [url for url in urls if text(url) and url.startswith(origin)]
        else:
            urls = [url for url in urls if origin_of(url)[0] == origin]
        urls = [url for url in urls if code not in url]
        if not urls:
            raise Refused("approval-url")
        self.show(url=urls[0], user_code=user_code)
        if not (on("deadline-outlives-abandoned") and self.deadline):
            self.deadline = self.scope.clock.now_ms() + lifetime * 1000
        try:
            bearer = await self.poll(origin, code, verifier, interval if number(interval) else 5)
        except Refused:
            self.deadline = None
            raise
        self.deadline = None
        self.vault[slot(origin)] = bearer

    async def poll(self, origin, code, verifier, interval):
        wait = not on("eager-long-verifier")
        while True:
            if wait:
                await self.scope.sleep(max(interval, 1))
            wait, last = True, self.scope.clock.now_ms() >= self.deadline
            status, reply = await self.post(
                origin + "/pair/claim", grant_type=GRANT, device_code=code, code_verifier=verifier
            )
            error, bearer = reply.get("error"), reply.get("access_token")
            if status // 100 == 2 and text(bearer) and re.fullmatch("[!-~]+", bearer):
                return bearer
            if error == "slow_down":
                interval += 5
            elif status >= 500 or status in (408, 429):
                if on("outage-ends-pairing") and error != "authorization_pending":
                    raise Refused("pair-again")
            elif error == "access_denied":
                raise Refused("denied")
            elif error != "authorization_pending":
                raise Refused("expired" if error == "expired_token" else "pair-again")
            if last:
                raise Refused("expired")

    async def go_online(self):
        origin = relay_origin(self.settings)
        bearer = self.vault.get(slot(origin))
        if not bearer:
            raise Refused("unpaired")
        owner = self.control.owner if on("online-skips-verify") and self.socket else None
        self.hang_up()
        first = asyncio.get_running_loop().create_future()

        def report(reason):
            if not first.done():
                first.set_result(reason)

        task = self.scope.spawn(self.stay(origin, bearer, owner, self.generation, report))
        task.add_done_callback(lambda _: report("unavailable"))
        if reason := await first:
            raise Refused(reason)

    def erase(self, origin, bearer):
        if self.vault.get(slot(origin)) == bearer:
            self.vault.pop(slot(origin), None)

    async def verify(self, origin, headers):
        url = origin + "/auth/session"
        status, reply, location = await fetch(url, self.ca_pem, headers)
        if on("session-follows-see-other") and status == 303 and location:
            status, reply, _ = await fetch(urljoin(url, location), self.ca_pem, {})
        if status in (401, 403):
            return None
        if status // 100 != 2 or not text(reply.get("owner")):
            raise OSError("no session")
        return reply["owner"]

    async def stay(self, origin, bearer, owner, generation, report):
        headers, pause, again = {"Authorization": f"Bearer {bearer}"}, 1, False
        while generation == self.generation:
            code = None
            if on("reconnect-follows-setting"):
                origin = self.origin() or origin
            try:
                owner = owner or await self.scope.within(30, self.verify(origin, headers))
                if not owner:
                    self.erase(origin, bearer)
                    return report("unauthorized")
                if generation != self.generation:
                    return None
                check_name = not (again and on("redial-skips-name"))
                tls = trust(self.ca_pem, check_name) if origin.startswith("https") else None
                url = "ws" + origin[4:] + "/ws/control"
                link = await self.scope.within(30, Socket.open(self.scope, url, tls, headers))
                if generation != self.generation:
                    return link.drop()
                self.socket, pause = link, 1
                self.control.attach(link, owner)
                report(None)
                code = await link.pump(partial(self.control.receive, link))
                self.control.detach(link)
                if self.socket is link:
                    self.socket = None
                if on("private-close-erases") and (code or 0) >= 4000:
                    return self.erase(origin, bearer)
            except OUTAGE as error:
                report("unavailable")
                status = getattr(getattr(error, "response", None), "status_code", 0)
                if on("upgrade-4xx-erases") and status // 100 == 4:
                    return self.erase(origin, bearer)
            if not on("redial-without-asking") or code in (None, 1008):
                owner = None
            await self.scope.sleep(pause)
            pause, again = min(pause * 2, 300), True
        return None
