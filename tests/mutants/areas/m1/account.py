"""Mistakes in a client's login, transport and tokens."""

from tests.mutants.mutant import mutant

ACCOUNT, LOGIN = "m1.client.account", "m1.client.login"
CREDENTIALS, SETTINGS = "m1.client.credentials", "m1.client.settings"
POP = 'self._verifiers.pop(query.get("state", ""), None)'
RENEW = "await self._renewal.join(lambda: self._renew(held))"

MUTANTS = [
    mutant("plain-challenge", "m1-login.pkce", LOGIN, "pkce.challenge_of(verifier)", "verifier"),
    mutant("fixed-scheme", "m1-login.redirect-uri", LOGIN, "settings.uri_scheme", '"vscode"'),
    mutant("fixed-scopes", "m1-login.scopes", LOGIN, '" ".join(self._settings.scopes)', '"openid"'),
    mutant(
        "state-unchecked", "m1-login.state", LOGIN, POP, "[None, *self._verifiers.values()][-1]"
    ),
    mutant(
        "state-reusable",
        "m1-login.state",
        LOGIN,
        "_verifiers.pop(",
        "_verifiers.get(",
        case="*works-once",
    ),
    mutant(
        "one-attempt-at-a-time",
        "m1-login.overlap",
        LOGIN,
        "_verifiers[state] = verifier",
        "_verifiers = {state: verifier}",
    ),
    mutant(
        "dev-mode-unchecked",
        "m1-login.environment",
        SETTINGS,
        "dev_mode and environment",
        "environment",
    ),
    mutant(
        "allows-http",
        "m1-transport.tls",
        SETTINGS,
        'scheme != "https"',
        'scheme not in ("http", "https")',
    ),
    mutant(
        "certificate-unchecked",
        "m1-transport.tls",
        "transport",
        "transport=Transport(client_tls(ca_pem))",
        "verify=False",
    ),
    mutant(
        "follows-redirects",
        "m1-transport.no-redirects",
        "transport",
        "follow_redirects=False",
        "follow_redirects=True",
    ),
    mutant(
        "short-grant-name",
        "m1-token.lazy-exchange",
        ACCOUNT,
        '"grant_type": TOKEN_EXCHANGE',
        '"grant_type": "token-exchange"',
    ),
    mutant(
        "exchanges-at-login",
        "m1-token.lazy-exchange",
        ACCOUNT,
        "self._replace(held)\n",
        "self._replace(held)\n        await self._access_token()\n",
    ),
    mutant(
        "falls-back-to-keycloak-token",
        "m1-token.confinement",
        ACCOUNT,
        "                    raise\n",
        "                    if held.keycloak.access:\n"
        "                        return held.keycloak.access\n"
        "                    raise\n",
        case="*no-fallback*",
    ),
    mutant(
        "token-in-url",
        "m1-token.confinement",
        ACCOUNT,
        "server_url + path",
        'server_url + path + "?access_token=" + token',
    ),
    mutant(
        "renews-for-every-call",
        "m1-token.reuse",
        CREDENTIALS,
        "min(RENEW_EARLY_MS, life_ms // 2)",
        "life_ms",
    ),
    mutant(
        "renews-only-on-401", "m1-token.refresh", CREDENTIALS, "reply.expires_in * 1000", "10**12"
    ),
    mutant("never-refreshes", "m1-token.refresh", ACCOUNT, "if held.agents.refresh:", "if False:"),
    mutant(
        "each-call-refreshes", "m1-token.single-refresh", ACCOUNT, RENEW, "await self._renew(held)"
    ),
    mutant(
        "keeps-first-refresh-token",
        "m1-token.rotation",
        CREDENTIALS,
        "reply.refresh_token or self.refresh",
        "self.refresh or reply.refresh_token",
    ),
    mutant(
        "dead-refresh-signs-out",
        "m1-token.re-exchange",
        ACCOUNT,
        "held.agents.refresh = None",
        "self.sign_out()",
    ),
    mutant(
        "any-error-kills-the-grant",
        "m1-token.outage",
        ACCOUNT,
        "status_code in (400, 401)",
        "status_code >= 400",
    ),
    mutant(
        "stores-access-token",
        "m1-token.storage",
        CREDENTIALS,
        '"agents": self.agents.refresh',
        '"agents": self.agents.refresh, "access": self.agents.access',
    ),
    mutant(
        "sign-out-keeps-storage",
        "m1-token.sign-out",
        ACCOUNT,
        "self._storage.pop(name, None)",
        "pass",
    ),
    mutant(
        "late-reply-signs-back-in",
        "m1-token.sign-out",
        ACCOUNT,
        "self._replace(Credentials())",
        "held = self._held\n"
        "        for pair in (held.agents, held.keycloak):\n"
        "            pair.access = pair.refresh = None\n"
        "        self._save()",
        case="*late-refresh",
    ),
]
