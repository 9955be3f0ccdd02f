"""Checks an action's digest, fetching the keys when it has to."""

from collections import deque
from collections.abc import Mapping

from wiregate_ref import digest
from wiregate_ref.clock import Clock, sleep
from wiregate_ref.m1.client.account import Account
from wiregate_ref.m1.client.key_cache import KeyCache
from wiregate_ref.m1.client.settings import Settings
from wiregate_ref.m1.client.tasks import Shared, Tasks
from wiregate_ref.m1.messages import Bootstrap, read
from wiregate_ref.m1.protocol import BOOTSTRAP
from wiregate_ref.refusal import Refusal

REMEMBERED_KEYS = 256


class Verifier:
    def __init__(self, settings: Settings, account: Account, clock: Clock, tasks: Tasks) -> None:
        self._settings, self._account, self._clock = settings, account, clock
        self._configured = {
            kid: digest.read_key(text, settings.signing) for kid, text in settings.hmac_keys.items()
        }
        self._cache = KeyCache()
        self._fetching: Shared[Mapping[str, bytes]] = Shared(tasks)
        self.secrets = deque(settings.hmac_keys.values(), REMEMBERED_KEYS)

    async def verify(self, action: bytes) -> digest.Verified:
        """Raises Refusal, also when no keys can be had."""
        signing = self._settings.signing
        if self._configured:
            return digest.verify(action, self._configured, signing)
        keys = self._cache.fresh(self._clock.now_ms()) or await self._fetching.join(self._fetch)
        try:
            return digest.verify(action, keys, signing)
        except Refusal as refusal:
            if refusal.reason not in ("unknown-kid", "bad-digest"):
                raise
        # Even keys that have just come may have been sent before a rotation.
        self._cache.invalidate()
        return digest.verify(action, await self._fetching.join(self._fetch), signing)

    async def _fetch(self) -> Mapping[str, bytes]:
        if pause_ms := self._cache.pause_ms(self._clock.now_ms()):
            await sleep(self._clock, pause_ms)
        asked_at_ms = self._clock.now_ms()
        try:
            body = await self._account.request("GET", BOOTSTRAP)
            bootstrap = read(Bootstrap, body, self._settings.binding)
            keys = bootstrap.key_bytes(self._settings.signing)
        except Refusal:
            self._cache.invalidate()
            raise
        finally:
            self._cache.fetch_ended(self._clock.now_ms())
        self.secrets.extend(set(bootstrap.keys.values()) - set(self.secrets))
        self._cache.store(keys, bootstrap.ttl_seconds, asked_at_ms)
        return keys
