"""A public client of the OAuth device flow (RFC 8628), with PKCE."""

from collections.abc import Callable
from dataclasses import dataclass

import httpx

from wiregate_ref import pkce
from wiregate_ref.clock import Clock, deadline, sleep
from wiregate_ref.pairing.messages import Granted, Started, parse
from wiregate_ref.pairing.polling import Polling
from wiregate_ref.refusal import Refusal
from wiregate_ref.standards.binding import GRANT_TYPE
from wiregate_ref.wire.json_text import JsonObject, loads

REQUEST_MS = 30_000


@dataclass(frozen=True)
class DeviceClient:
    device_authorization_endpoint: str
    token_endpoint: str
    client_id: str
    http: httpx.AsyncClient
    clock: Clock

    async def authorize(self, scope: str, show: Callable[[str, str], object]) -> str:
        """The access token, or Refusal. `show` takes the user code and where to enter it."""
        verifier = pkce.new_verifier()
        proof = {"code_challenge": pkce.challenge_of(verifier), "code_challenge_method": "S256"}
        answer = await self._post(self.device_authorization_endpoint, scope=scope, **proof)
        started = parse(Started, answer or {}, "unavailable")
        show(started.user_code, started.verification_uri)
        claim = {"grant_type": GRANT_TYPE, "device_code": started.device_code}
        polling = Polling(started, self.clock.monotonic_ms())
        while True:
            await sleep(self.clock, polling.wait_ms)
            polling.check_alive(self.clock.monotonic_ms())
            answer = await self._post(self.token_endpoint, code_verifier=verifier, **claim)
            if answer is None:
                polling.unanswered()
            elif "error" in answer:
                polling.refused(answer["error"])
            else:
                return parse(Granted, answer, "unavailable").access_token

    async def _post(self, url: str, **form: str) -> JsonObject | None:
        """None if no JSON object came back."""
        try:
            async with deadline(self.clock, REQUEST_MS):
                response = await self.http.post(url, data={"client_id": self.client_id, **form})
            if response.is_redirect:
                raise Refusal("redirected", "the server redirected a request")
            answer = loads(response.content)
        except Refusal:
            raise
        except (httpx.HTTPError, TimeoutError, ValueError):
            return None
        return answer if isinstance(answer, dict) else None
