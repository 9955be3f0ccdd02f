"""Products that Mocha's own text allows break no MUST, however they differ from the reference."""

from fnmatch import fnmatchcase

import pytest

from tests.mutants.hunt import cases_of, hunt
from tests.mutants.mutant import Mutant

PACED = "self._interval_ms += SLOW_DOWN_MS"

# Each is a glob for the cases that it concerns, and its edits: a module, a text, a replacement.
VARIANTS = {
    "a client that polls at its own pace, and on after an error": (
        "pairing-flow/*",
        ("polling", "max(started.interval * 1000, MIN_INTERVAL_MS)", "4_000"),
        ("polling", PACED, "pass"),
        ("polling", '!= "authorization_pending"', '== "access_denied"'),
    ),
    "a client that keeps a rejected bearer, and takes harmless link parameters": (
        "pairing-[fp]*",
        ("client", "del self._editor.secrets[_bearer_key(relay)]", "pass"),
        (
            "origins",
            "fullmatch(link)",
            'fullmatch(re.sub(r"\\?source=docs(&relay.*)?$", "", link))',
        ),
    ),
    "a client that pairs once at a time, and reconnects without asking": (
        "pairing-[fc]*",
        (
            "client",
            "        bearer = await self.pair(relay)\n",
            "        if getattr(self, 'busy', False):\n"
            "            raise Refusal('unavailable', 'a pairing is under way')\n"
            "        if _bearer_key(relay) in self._editor.secrets:\n"
            "            return await self._go_online(relay)\n"
            "        self.busy = True\n"
            "        try:\n"
            "            bearer = await self.pair(relay)\n"
            "        finally:\n"
            "            self.busy = False\n",
        ),
        (
            "client",
            "                opened = await self._open_control(relay)\n            except Outage:",
            "                bearer = self._editor.secrets.get(_bearer_key(relay))\n"
            "                opened = (\n"
            "                    (await relay.socket(self._routes.control, bearer), opened[1])\n"
            "                    if opened and bearer else await self._open_control(relay))\n"
            "            except Outage:",
        ),
    ),
    "a relay whose session has no device id, and whose pairings last a minute": (
        "relay-*",
        ("relay", ', "device_id": device.id})', "})"),
        ("ledger", "Device(secrets.token_hex(8), name", "Device(name, name"),
        ("relay", "terms.lifetime_s,", "terms.lifetime_s * 1.0,"),
        ("ledger", "lifetime_s: int = 600", "lifetime_s: int = 60"),
    ),
    "a relay with numbers, words and an approval origin of its own": (
        "relay-*",
        ("ledger", ">= self.terms.guess_limit", ">= 10"),
        ("ledger", ">= pairing.expires_at_ms", "> pairing.expires_at_ms"),
        ("ledger", '"denied": "access_denied"', '"denied": "authorization_pending"'),
        ("relay", 'str(request.base_url).rstrip("/")', '"https://app.example"'),
        (
            "relay",
            "        scheme, _, bearer =",
            "        print(connection.url, flush=True)\n"
            "        if token := connection.query_params.get('access_token'):\n"
            "            return self.ledger.device(token)\n"
            "        scheme, _, bearer =",
        ),
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", VARIANTS)
def test_a_correct_variant_breaks_no_must(name):
    glob, *edits = VARIANTS[name]
    edits = tuple((f"wiregate_ref.pairing.{module}", old, new) for module, old, new in edits)
    cases = [case for case in cases_of("pairing") if fnmatchcase(case.id, glob)]

    seen = hunt(Mutant(name, "", edits), cases, lambda _result: False, patience=5)

    bad = [
        (r.case, r.status, r.broken, r.message) for r in seen if r.status not in ("pass", "warn")
    ]
    assert (bad, len(seen)) == ([], len(cases))


def test_an_exception_behind_a_500_is_a_warning_and_no_crash():
    raising = '{}["status"] if refusal.reason == "invalid_request" else 400)'
    edit = ("wiregate_ref.pairing.relay", "self._binding.status(refusal.reason))", raising)
    cases = [case for case in cases_of("pairing") if case.id.endswith("bodies-get-a-4xx")]

    seen = hunt(Mutant("raises", "", (edit,)), cases, lambda _result: False, patience=20)

    assert [(result.status, result.broken) for result in seen] == [("warn", "relay.bad-request")]
