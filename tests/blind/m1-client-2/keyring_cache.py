"""One user's HMAC keys."""

import asyncio
import json

import signing
from switch import on
from wire import Failed

STORED = on("keys-in-storage") or on("restored-keys-count-as-new")


class Keys:
    def __init__(self, account, saved):
        self.account, self.env = account, account.env
        self.keys, self.until_ms = None, 0
        self.fetch, self.asked, self.next_refetch_ms = None, False, 0
        if saved:
            self.keys, self.until_ms = saved["keys"], saved["until_ms"]
            account.secrets.update(self.keys.values())
            if on("restored-keys-count-as-new"):
                self.until_ms = self.env.clock.now_ms() + saved["ttl_ms"]

    def _passes(self, action, keys):
        try:
            signing.verify(action, keys, self.env.digest)
        except signing.Invalid:
            return False
        return True

    def _fetching(self):
        return self.fetch is not None and not self.fetch.done()

    async def check(self, action, before_refetch):
        """Whether the digest is good. Raises Failed if no keys can be had."""
        if self.env.hmac_keys:
            return self._passes(action, self.env.hmac_keys)
        keys = self.keys if self.env.clock.now_ms() < self.until_ms else None
        if keys is None:
            # A fetch that left before this action came may predate the action's key.
            own = not (self._fetching() and self.asked)
            try:
                keys = await self._fetched(paced=False)
            except Failed:
                if own:
                    raise
                return self._passes(action, await self._fetched(paced=False))
            if own or on("joined-fetch-counts-as-own"):
                return self._passes(action, keys)
        if self._passes(action, keys):
            return True
        before_refetch()
        if not on("cache-kept-until-refetch-succeeds"):
            self.keys = None
            self.account.store("keys", None)
        return self._passes(action, await self._fetched(paced=True))

    async def _fetched(self, paced):
        if not self._fetching():
            self.asked = False
            self.fetch = self.account.spawn(self._fetch(paced))
        return await asyncio.shield(self.fetch)

    async def _fetch(self, paced):
        env = self.env
        if paced:
            if (pause := self.next_refetch_ms - env.clock.now_ms()) > 0:
                await env.wire.sleep(pause)
            self.next_refetch_ms = env.clock.now_ms() + 10_000
        self.asked = True
        reply = await self.account.call("GET", "/config/companion-bootstrap")
        if reply.status != 200:
            raise Failed(f"bootstrap: {reply.status}")
        try:
            data = env.understood(json.loads(reply.body))
            keys, ttl = data["keys"], data["ttl_seconds"]
            for key in keys.values():
                signing.key_bytes(key, env.digest)
            if data["active_kid"] not in keys or type(ttl) not in (int, float) or ttl < 0:
                raise ValueError
            ttl_ms = int(ttl * 1000)
        except Exception:
            raise Failed("bootstrap reply is malformed") from None
        self.keys, self.until_ms = keys, env.clock.now_ms() + ttl_ms
        self.account.secrets.update(keys.values())
        if STORED:
            self.account.store("keys", {"keys": keys, "until_ms": self.until_ms, "ttl_ms": ttl_ms})
        return keys
