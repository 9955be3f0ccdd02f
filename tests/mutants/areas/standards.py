"""Mistakes in a client of server-sent events, and on both sides of the device flow."""

from tests.mutants.mutant import editor, mutant

sse, client, server = (
    editor("standards", rules) for rules in ("sse", "device-flow", "device-server")
)
SOURCE, CLIENT, GRANTS, APP = "event_source", "device_client", "device_grants", "device_app"
SLEEP = "await sleep(self.clock, polling.wait_ms)"
REFUSED = 'polling.refused(answer["error"])'
LOOKUP = 'self._grants.get(form.get("device_code", ""))'

MUTANTS = [
    mutant(
        "holds-back-a-final-cr",
        "sse.final-cr",
        "m1.event_stream",
        "_LINE_END.split(chunk)",
        r'_LINE_END.split(chunk.removesuffix(b"\r") if chunk.endswith(b"\r\r") else chunk)',
    ),
    mutant(
        "trims-values",
        "event-stream.fields",
        "m1.event_stream",
        'value.removeprefix(b" ")',
        "value.strip()",
        case="*/only-one-space-goes",
    ),
    sse("reports-the-chunks-last-id", "last-event-id", SOURCE, "parser.events(", "parser.feed("),
    sse("reads-any-media-type", "response", SOURCE, " or media_type != MEDIA_TYPE", ""),
    sse("reads-any-2xx", "response", SOURCE, "got.status_code != 200", "not got.is_success"),
    sse("stays-put", "response", SOURCE, "follow_redirects=True", "follow_redirects=False"),
    sse(
        "reconnects-only-after-errors",
        "reconnect",
        SOURCE,
        "await self._read()",
        "return await self._read()",
    ),
    sse("ignores-retry", "retry", SOURCE, "if parser.retry_ms is not None:", "if False:"),
    sse("id-lasts-one-connection", "resume", SOURCE, "Parser(self.last_event_id)", "Parser()"),
    sse("sends-an-empty-id", "resume", SOURCE, "if self.last_event_id:", "if True:"),
    client("posts-json", "request", CLIENT, "data={", "json={"),
    mutant(
        "trusts-any-certificate",
        "device-flow.tls",
        "standards.device_client",
        "await self.http.post(",
        "await httpx.AsyncClient(verify=False, trust_env=False).post(",
    ),
    client(
        "shows-the-device-code",
        "prompt",
        CLIENT,
        "show(started.user_code",
        "show(started.device_code",
    ),
    client(
        "draft-grant-type",
        "poll",
        CLIENT,
        '"grant_type": GRANT_TYPE',
        '"grant_type": "device_code"',
    ),
    client("fixed-interval", "interval", CLIENT, SLEEP, "await sleep(self.clock, 5000)"),
    client(
        "slow-down-is-pending",
        "slow-down",
        CLIENT,
        REFUSED,
        'polling.refused(answer["error"].replace("slow_down", "authorization_pending"))',
    ),
    client(
        "stops-only-for-known-errors",
        "stop",
        CLIENT,
        REFUSED,
        f'answer["error"] == "some_new_error" or {REFUSED}',
    ),
    client("plain-challenge", "pkce", CLIENT, "pkce.challenge_of(verifier)", "verifier"),
    client("polls-for-ever", "expiry", CLIENT, "polling.check_alive(", "bool("),
    client(
        "follows-redirects", "no-redirect", CLIENT, "post(url,", "post(url, follow_redirects=True,"
    ),
    server("lifetime-as-text", "codes", GRANTS, ": self.expires_in,", ": str(self.expires_in),"),
    server("approves-every-code", "pending", GRANTS, "grant.user_code == user_code and ", ""),
    server("no-token-type", "grant", GRANTS, ', "token_type": "Bearer"', ""),
    server("cacheable", "no-store", APP, "200, UNCACHED)", "200)"),
    server("any-answer-approves", "denied", GRANTS, "if not grant.approved:", "if False:"),
    server(
        "approval-stops-the-clock",
        "expired",
        GRANTS,
        "if now_ms >= grant.expires_at_ms:",
        "if now_ms >= grant.expires_at_ms and not grant.approved:",
    ),
    server(
        "finds-by-either-code",
        "unknown-code",
        GRANTS,
        LOOKUP,
        "next((g for c, g in self._grants.items() if form['device_code'] in (c, g.user_code)), "
        "None)",
    ),
    server("any-client", "own-client", GRANTS, ' or grant.client_id != form.get("client_id")', ""),
    server("errors-with-200", "error-format", APP, "400, UNCACHED", "200, UNCACHED"),
    server(
        "verifier-is-optional",
        "pkce",
        GRANTS,
        "if grant.challenge and",
        'if grant.challenge and "code_verifier" in form and',
    ),
    server("code-is-reusable", "one-token", GRANTS, "self._grants.pop(", "self._grants.get("),
]
