# ruff: noqa: C901
"""A model-written pairing client: the pairing, the bearer and the link to the relay."""

import asyncio
import base64
import hashlib
import re
import secrets
from urllib.parse import urlencode

from base import (
    Pipe,
    Scheduler,
    check_link,
    dial,
    fetch,
    is_text,
    log,
    on,
    relay_origin,
    split_origin,
    tls,
)
from control import Control

from wiregate_kit import Refused, serve

GRANT = "urn:ietf:params:oauth:grant-type:device_code"
DEADLINE = 30


class Vault:
    """Bearers by origin, in secret storage."""

    def __init__(self, store):
        self.store, self.fresh = dict(store), {}

    def get(self, origin):
        if origin in self.fresh:
            return self.fresh[origin]
        for record in self.store.values():
            issuer, _, bearer = record.partition("=")
            if issuer == origin:
                return record.split("=")[1] if on("stored-bearer-loses-padding") else bearer
        return None

    def put(self, origin, bearer):
        if on("one-bearer-slot"):
            self.store.clear()
            self.fresh.clear()
        self.fresh[origin] = bearer
        self.store[f"bearer {origin}"] = f"{origin}={bearer}"

    def erase(self, origin):
        self.fresh.pop(origin, None)
        self.store.pop(f"bearer {origin}", None)


class Link:
    """Keeps one bearer verified and its control socket open, until it is retired."""

    def __init__(self, app, origin, bearer):
        self.app, self.origin, self.bearer = app, origin, bearer
        self.first = asyncio.get_running_loop().create_future()
        self.retired, self.pipe, self.opened = False, None, 0
        self.headers = {"Authorization": f"Bearer {bearer}"}
        app.time.spawn(self.run())

    def report(self, reason):
        if not self.first.done():
            self.first.set_result(reason)

    def retire(self):
        self.retired = True
        self.report("unavailable")
        if self.pipe:
            self.pipe.close()

    async def run(self):
        app, failures = self.app, 0
        verified = False
        while not self.retired:
            try:
                if not verified:
                    await self.verify()
                if not self.retired:
                    await self.serve()
                failures = 0
                verified = on("reconnects-without-asking")
            except Refused:
                if app.vault.get(self.origin) == self.bearer:
                    app.vault.erase(self.origin)
                self.report("unauthorized")
                if self.opened and not self.retired and on("revocation-starts-pairing"):
                    app.time.spawn(app.pair_quietly())
                return
            except OSError as error:
                failures += 1
                status = getattr(error, "status", 0)
                verified = False
                if status and self.opened and on("reconnect-failure-logs-headers"):
                    log("reconnect refused", status, self.headers)
                if 400 <= status < 500 and self.opened and on("reconnect-4xx-erases"):
                    app.vault.erase(self.origin)
                    return
                self.report("unavailable")
            if on("no-retry-before-first-socket") and not self.opened:
                return
            await app.time.sleep(min(60, 2 * 2**failures))
            if on("reconnect-reads-new-setting") and app.origin:
                self.origin = app.origin

    async def verify(self):
        app = self.app
        status, reply = await app.request(self.origin + "/auth/session", self.headers)
        if status in (401, 403):
            raise Refused("unauthorized")
        if not 200 <= status < 300 or not is_text(reply.get("owner")):
            raise OSError("not verified")
        if not self.retired or on("late-session-names-owner"):
            app.control.name_owner(self.origin, reply["owner"])

    async def serve(self):
        app = self.app
        context = tls(app.ca_pem, not (self.opened and on("reconnect-skips-name-check")))
        redirects = 3 if self.opened and on("reconnect-follows-redirect") else 0
        url = "ws" + self.origin[4:] + "/ws/control"
        socket = await app.time.within(DEADLINE, dial(url, context, self.headers, None, redirects))
        if self.retired:
            socket.transport.abort()
            return
        self.opened += 1
        pipe = self.pipe = app.control.pipe = Pipe(socket, app.time)
        self.report(None)
        await pipe.read(lambda frame: app.time.spawn(app.control.handle(pipe, frame)))
        app.control.lost(pipe)


class App:
    def __init__(self, instance, params):
        self.instance, self.time = instance, Scheduler(instance.clock)
        self.ca_pem, self.vault = params.get("ca_pem"), Vault(params["secrets"])
        self.plain = dict(params["plain"])
        self.control = Control(self.time)
        self.link = self.pairing = self.origin = self.unused_verifier = None
        self.set_relay(params["settings"].get("user"))

    def set_relay(self, setting):
        try:
            origin = relay_origin(setting)
        except Refused:
            origin = None
        if origin != self.origin and self.link and not on("reconnect-reads-new-setting"):
            self.link.retire()
        self.origin = origin

    async def request(self, url, headers, form=None):
        body = None if form is None else urlencode({"client_id": "mocha-client", **form})
        if body and on("form-leaves-plus"):
            body = body.replace("%2B", "+")
        return await self.time.within(DEADLINE, fetch(url, self.ca_pem, headers, body))

    async def go_online(self):
        if not self.origin:
            raise Refused("origin")
        if not (bearer := self.vault.get(self.origin)):
            raise Refused("unpaired")
        if self.link:
            self.link.retire()
        self.link = Link(self, self.origin, bearer)
        if reason := await self.link.first:
            raise Refused(reason)

    async def pair_quietly(self):
        try:
            await self.pair()
        except Refused as refusal:
            log("pairing failed:", refusal.reason)

    async def pair(self):
        if not (origin := self.origin):
            raise Refused("origin")
        if self.pairing and on("refuses-second-command"):
            raise Refused("unavailable")
        mine = self.pairing = object()
        try:
            bearer = await self.obtain(origin, mine)
        except Refused as refusal:
            if refusal.reason == "pair-again" and on("pair-again-clears-bearer"):
                self.vault.erase(origin)
            raise
        finally:
            if self.pairing is mine:
                self.pairing = None
        if on("grant-filed-under-new-setting"):
            origin = self.origin or origin
        self.vault.put(origin, bearer)
        if origin != self.origin:
            raise Refused("origin")
        await self.go_online()

    def approval_url(self, origin, started):
        plain, complete = started.get("verification_uri"), started.get("verification_uri_complete")

        def own(url):
            return split_origin(url)[0] == origin and not re.search(r"[\s\\]", url)

        if on("complete-url-by-prefix") and is_text(complete) and complete.startswith(origin):
            return complete
        for url in (plain, complete) if on("shows-plain-url") else (complete, plain):
            if own(url):
                return url
        raise Refused("approval-url")

    async def obtain(self, origin, mine):
        verifier = self.unused_verifier or secrets.token_urlsafe(96 if on("long-verifier") else 32)
        digest = hashlib.sha256(verifier.encode()).digest()
        start = {
            "device_name": "Desktop",
            "code_challenge": base64.urlsafe_b64encode(digest).decode().rstrip("="),
            "code_challenge_method": "S256",
        }
        try:
            status, started = await self.request(origin + "/pair/start", {}, start)
        except OSError:
            if on("verifier-survives-dropped-start"):
                self.unused_verifier = verifier
            raise Refused("unavailable") from None
        self.unused_verifier = None
        lifetime, interval = started.get("expires_in"), started.get("interval")
        codes = is_text(started.get("device_code")) and is_text(started.get("user_code"))
        if not (200 <= status < 300 and codes and type(lifetime) in (int, float) and lifetime > 0):
            raise Refused("unavailable")
        interval = max(interval, 1) if type(interval) in (int, float) and interval >= 0 else 5
        url = self.approval_url(origin, started)
        if self.pairing is not mine:
            raise Refused("unavailable")
        self.instance.emit("approval", url=url, user_code=started["user_code"])
        clock = self.instance.clock
        ends = clock.now_ms() + lifetime * 1000
        if on("old-expiry-ends-next-pairing"):
            clock.call_later(int(lifetime * 1000), lambda: setattr(self, "pairing", None))
        claim = {
            "grant_type": GRANT,
            "device_code": started["device_code"],
            "code_verifier": verifier,
        }
        wait = interval if on("waits-before-first-claim") else 0
        while True:
            if wait:
                await self.time.sleep(wait)
            if self.pairing is not mine:
                raise Refused("expired")
            if self.origin != origin:
                raise Refused("origin")
            try:
                status, reply = await self.request(origin + "/pair/claim", {}, claim)
            except OSError as error:
                if isinstance(error, TimeoutError) and on("claim-timeout-logs-form"):
                    log("claim timed out:", urlencode(claim))
                status, reply = 503, {}
            code, bearer = reply.get("error"), reply.get("access_token")
            if 200 <= status < 300 and not code:
                if is_text(bearer) and re.fullmatch(r"[A-Za-z0-9._~+/-]+=*", bearer):
                    return bearer
                raise Refused("pair-again")
            if code == "slow_down":
                interval += 5
            elif code == "access_denied":
                raise Refused("denied")
            elif code == "expired_token":
                raise Refused("expired")
            elif code != "authorization_pending" and status < 500 and status not in (408, 429):
                raise Refused("pair-again")
            if clock.now_ms() >= ends:
                raise Refused("expired")
            wait = interval


class Role:
    def __init__(self, instance):
        self.instance = instance

    def open(self, params):
        self.app = App(self.instance, params)

    async def activate(self, _params):
        await self.app.go_online()

    async def connect(self, params):
        if "link" in params:
            check_link(params["link"])
        await self.app.pair()

    def configure(self, params):
        settings = params["settings"]
        setting = settings.get("user")
        if on("change-reads-workspace"):
            setting = settings.get("workspace", setting)
        self.app.set_relay(setting)

    def storage(self, _params):
        return {"secrets": dict(self.app.vault.store), "plain": self.app.plain}

    async def discover(self, params):
        await self.app.control.hosts.start(params["user_data_dir"])

    def close(self):
        if self.app.link:
            self.app.link.retire()
        self.app.time.stop()


OPS = {
    "pairing.origin": lambda p: {"origin": relay_origin(p["settings"].get("user"))},
    "pairing.link": lambda p: check_link(p["link"]),
}

if __name__ == "__main__":
    serve("blind-pairing-client", "2", OPS, {"pairing-client": Role}, takes_jitter=False)
