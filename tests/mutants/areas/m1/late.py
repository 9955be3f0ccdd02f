"""Mistakes that show only when a timer fires."""

from tests.mutants.mutant import later, mutant

START = "        before, held = self._held, Credentials()\n"
GRANT = '{"grant_type": "authorization_code", "code": uri.partition("code=")[2].split("&")[0]}'
ANYWAY = later("self._http.clock", f"self._ask_keycloak(held, {GRANT})")

MUTANTS = [
    mutant(
        *("redeems-a-stray-code-later", "m1-login.state", "m1.client.account", START),
        f"{START}        'not-the-clients-state' in uri and {ANYWAY}\n",
        case="*/stray-state/unknown",
    ),
]
