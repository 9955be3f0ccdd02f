"""Correct clients that choose differently from the reference wherever the rules let them."""

from tests.mutants.mutant import mutant

CLIENT, CALLER, POLLING = "pairing.client", "pairing.caller", "pairing.polling"
WAIT = "            await sleep(self._clock, polling.wait_ms)\n"

# Claims at once, with a timeout as long as the default interval, and never tries twice.
HASTY = mutant(
    "hasty",
    None,
    CALLER,
    "REQUEST_MS = 30_000",
    "REQUEST_MS = 5_000",
    also=[
        (POLLING, "self.wait_ms = self._interval_ms  #", "self.wait_ms = 0  #"),
        (CLIENT, WAIT, "            if polling.wait_ms:\n    " + WAIT),
        (POLLING, "self.wait_ms = 2 * self._interval_ms", "raise Refusal(*_SPENT)"),
        (
            CLIENT,
            "            await sleep(self._clock, RECONNECT_WAITS_MS[failures])",
            "            return",
        ),
        (
            CLIENT,
            "        await self._go_online(self.relay())",
            "        for key in set(self._editor.secrets) - {_bearer_key(self.relay())}:\n"
            "            del self._editor.secrets[key]\n"
            "        await self._go_online(self.relay())",
        ),
    ],
)

# Adds to each wait, verifies three times before it reports, and falls back to the plain URL.
PATIENT = mutant(
    "patient",
    None,
    CLIENT,
    WAIT,
    WAIT.replace("wait_ms", "wait_ms + 350"),
    also=[
        (
            CLIENT,
            "        await self.close()\n",
            "        await self.close()\n"
            "        for _ in range(2):\n"
            "            with suppress(Outage):\n"
            "                opened = await self._open_control(relay)\n"
            "                self._presence = asyncio.create_task(\n"
            "                    self._stay_online(relay, opened))\n"
            "                return\n"
            "            await sleep(self._clock, 7_000)\n",
        ),
        (
            CLIENT,
            "        if not is_on_origin(approval_url, relay.origin):\n",
            "        if not is_on_origin(approval_url, relay.origin):\n"
            "            approval_url = started.verification_uri\n"
            "        if not is_on_origin(approval_url, relay.origin):\n",
        ),
        (CLIENT, "RECONNECT_WAITS_MS[failures]", "60_000"),
    ],
)
