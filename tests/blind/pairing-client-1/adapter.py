# ruff: noqa: C901
"""A model-written pairing client and its adapter. The last argument names the switch."""

import asyncio
import base64
import hashlib
import re
import secrets
import ssl
from urllib.parse import urlencode, urljoin, urlsplit

from base import Life, Outage, Socket, check_link, dial, fetch, log, on, origin_of, relay_origin
from control import Desk

from wiregate_kit import Refused, serve

DEADLINE = 30_000
GRANT = "urn:ietf:params:oauth:grant-type:device_code"


def settle(outcome, reason=None):
    if not outcome.done():
        outcome.set_result(reason)


class Client:
    def __init__(self, instance):
        self.instance, self.life = instance, Life(instance.clock)
        self.desk = Desk(self.life)
        self.pairing = self.keeper = self.verifier = None

    def open(self, p):
        self.settings, self.secrets, self.plain = p["settings"], p["secrets"], p["plain"]
        self.ca = p.get("ca_pem")

    def storage(self, _p):
        return {"secrets": self.secrets, "plain": self.plain}

    def configure(self, p):
        self.settings = p["settings"]
        if on("configure-takes-workspace") and "workspace" in self.settings:
            self.settings = {"user": self.settings["workspace"]}
        if self.keeper:
            self.keeper.cancel()
        if self.pairing and not (on("finishes-at-old-origin") or on("stores-at-new-origin")):
            self.pairing.cancel()

    async def discover(self, p):
        await self.desk.discover(p["user_data_dir"])

    async def activate(self, _p):
        origin = relay_origin(self.settings)
        if not (bearer := self.secrets.get(self._key(origin))):
            raise Refused("unpaired")
        await self._go_online(origin, bearer)

    async def connect(self, p):
        if "link" in p:
            check_link(p["link"])
        origin = relay_origin(self.settings)
        if self.pairing and not self.pairing.done():
            if on("refuses-second"):
                raise Refused
            self.pairing.cancel()
        self.pairing = task = self.life.spawn(self._pair(origin))
        await asyncio.wait([task])
        if task.cancelled():
            raise Refused
        await self._go_online(*task.result())

    def close(self):
        self.life.end()

    def _key(self, origin):
        return "bearer " + (urlsplit(origin).netloc if on("key-lacks-scheme") else origin)

    def _tls(self, check_name=True):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = check_name
        if self.ca:
            context.load_verify_locations(cadata=self.ca)
        return context

    async def _post(self, url, form, check_name=True):
        safe = "+" if on("plus-unescaped") else ""
        body = urlencode({"client_id": "mocha-client"} | form, safe=safe).encode()
        try:
            return (await self.life.within(DEADLINE, fetch(url, self._tls(check_name), [], body)))[
                :2
            ]
        except Outage:
            return 0, {}

    async def _pair(self, origin):
        verifier = self.verifier or secrets.token_urlsafe(96 if on("long-verifier") else 32)
        digest = hashlib.sha256(verifier.encode()).digest()
        form = {
            "device_name": "Desktop",
            "code_challenge": base64.urlsafe_b64encode(digest).decode().rstrip("="),
            "code_challenge_method": "S256",
        }
        if on("verifier-survives-failed-start"):
            self.verifier = verifier
        status, started = await self._post(f"{origin}/pair/start", form)
        code, user_code = started.get("device_code"), started.get("user_code")
        lifetime, interval = started.get("expires_in"), started.get("interval")
        texts = all(isinstance(text, str) and text for text in (code, user_code))
        if status // 100 != 2 or not texts or not isinstance(lifetime, int | float):
            raise Refused("unavailable")
        self.verifier = None
        urls = [started.get("verification_uri_complete"), started.get("verification_uri")]
        own = [url for url in urls if origin_of(url) == origin]
        if on("complete-url-by-prefix") and str(urls[0]).startswith(origin):
            own = urls
        if not own:
            raise Refused("approval-url")
        self.instance.emit("approval", url=own[0], user_code=user_code)
        interval = max(interval, 1) if isinstance(interval, int | float) else 5
        now = self.instance.clock.now_ms
        ends = now() + 1000 * (min(lifetime, 600) if on("lifetime-capped") else lifetime)
        form = {"grant_type": GRANT, "device_code": code, "code_verifier": verifier}
        wait, failed = not on("claims-at-once"), False
        while True:
            if wait:
                await self.life.sleep(interval * 1000)
            wait = True
            check_name = not (failed and on("claim-retry-any-name"))
            status, reply = await self._post(f"{origin}/pair/claim", form, check_name)
            error, bearer = reply.get("error"), reply.get("access_token")
            if status // 100 == 2 and not error:
                if on("bearer-coerced") and "access_token" in reply:
                    bearer = str(bearer)
                if not isinstance(bearer, str) or not re.fullmatch(r"[\w.~+/-]+=*", bearer, re.A):
                    raise Refused("pair-again")
                break
            if error == "slow_down":
                interval += 5
                if on("slow-down-shortens"):
                    ends -= interval * 1000
            elif error == "authorization_pending":
                pass
            elif status in (0, 408, 429) or status >= 500:
                failed = True
                if on("logs-failed-claim") and status:
                    log(f"claim failed with {status}: {urlencode(form)}")
                if on("stops-at-outage"):
                    raise Refused("pair-again")
            else:
                if on("expiry-clears-store") and error == "expired_token":
                    self.secrets.pop(self._key(origin), None)
                reasons = {"access_denied": "denied", "expired_token": "expired"}
                raise Refused(reasons.get(str(error), "pair-again"))
            if now() >= ends:
                raise Refused("expired")
        if on("stores-at-new-origin"):
            origin = relay_origin(self.settings)
        if on("one-bearer"):
            self.secrets.clear()
        if not (on("replaces-after-verifying") and self._key(origin) in self.secrets):
            self.secrets[self._key(origin)] = bearer
        return origin, bearer

    async def _go_online(self, origin, bearer):
        if self.keeper:
            self.keeper.cancel()
        outcome = asyncio.get_running_loop().create_future()
        self.keeper = self.life.spawn(self._keep(origin, bearer, outcome))
        self.keeper.add_done_callback(lambda _: settle(outcome, "unavailable"))
        if reason := await outcome:
            raise Refused(reason)

    async def _verify(self, origin, bearer):
        url, header = f"{origin}/auth/session", [("Authorization", f"Bearer {bearer}")]
        status, reply, location = await self.life.within(DEADLINE, fetch(url, self._tls(), header))
        if status == 308 and on("session-follows-308"):
            moved = fetch(urljoin(url, location), self._tls(), [])
            status, reply, _ = await self.life.within(DEADLINE, moved)
        if status in (401, 403):
            if on("late-rejection-erases") or self.secrets.get(self._key(origin)) == bearer:
                self.secrets.pop(self._key(origin), None)
            return None
        owner = reply.get("owner")
        if status // 100 != 2 or not owner or not (isinstance(owner, str) or on("owner-truthy")):
            raise Outage
        return owner

    async def _upgrade(self, url, bearer, again):
        socket = Socket(*await dial(url, self._tls(not (again and on("reconnect-any-name")))))
        header = (b"Authorization", f"Bearer {bearer}".encode())
        try:
            return await socket.upgrade(urlsplit(url).netloc, urlsplit(url).path, [header])
        except Outage as outage:
            if again and on("reconnect-follows") and outage.location:
                moved = re.sub("^ws", "http", urljoin(url, outage.location))
                return await self._upgrade(moved, bearer, False)
            if on("logs-refused-upgrade") and outage.status:
                log(f"upgrade refused with {outage.status}, sent {header}")
            raise

    async def _keep(self, origin, bearer, outcome):
        failures, again, owner = 0, False, None
        while True:
            try:
                trusted = owner and on("reconnects-unasked") and not failures
                if not trusted and not (failures and on("retry-skips-session")):
                    check = self._verify(origin, bearer)
                    if on("late-rejection-erases"):
                        check = asyncio.shield(self.life.spawn(check))
                    if not (owner := await check):
                        if again and on("revocation-repairs"):
                            self.life.spawn(self.connect({}))
                        return settle(outcome, "unauthorized")
                    if on("replaces-after-verifying"):
                        self.secrets[self._key(origin)] = bearer
                    self.desk.belongs_to(origin, owner)
                upgrade = self._upgrade(f"{origin}/ws/control", bearer, again)
                socket = await self.life.within(DEADLINE, upgrade)
                settle(outcome)
                failures, again = 0, True
                await self.desk.serve(socket)
            except Outage as outage:
                failures += 1
                if on("upgrade-4xx-erases") and (outage.status or 0) // 100 == 4:
                    self.secrets.pop(self._key(origin), None)
                    return settle(outcome, "unauthorized")
                settle(outcome, "unavailable")
            delay = 1000 * 2 ** min(failures, 16)
            if delay > 60_000 and on("backoff-end-erases"):
                return self.secrets.pop(self._key(origin), None)
            await self.life.sleep(min(delay, 60_000))


OPS = {
    "pairing.origin": lambda p: {"origin": relay_origin(p["settings"])},
    "pairing.link": lambda p: check_link(p["link"]),
}
serve("pairing-client-1", "1", OPS, {"pairing-client": Client}, takes_jitter=False)
