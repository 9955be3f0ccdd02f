"""Mistakes in an app server."""

from tests.mutants.mutant import editor

edit = editor("remote", "app-server")

WRONG = 'not hmac.compare_digest(shown.strip().encode(errors="replace"), token.encode())'
MISSING = '        return 401, "missing bearer token"'
IS_HEALTH = '    if target.partition("?")[0] in HEALTH_ROUTES:\n        return 200, ""\n'
REFUSE = "await connection.send(rpc.encode(overloaded(request)))"

MUTANTS = [
    edit("token-is-optional", "bearer", "sessions", MISSING, "        return None"),
    edit(
        "prefix-is-enough", "bearer", "sessions", WRONG, "not (shown and token.startswith(shown))"
    ),
    edit("token-in-any-case", "bearer", "sessions", WRONG, "shown.lower() != token.lower()"),
    edit(
        *("health-exemption-is-a-suffix", "bearer", "sessions", IS_HEALTH),
        IS_HEALTH + "    if target.endswith(HEALTH_ROUTES):\n        return None\n",
        case="*/other-path-*",
    ),
    edit(
        *("one-client-at-a-time", "accepts-token", "server", "        return connection.respond(*"),
        "        if not answer and connection.server.connections:\n"
        '            answer = (409, "busy")\n'
        "        return connection.respond(*",
        case="*/each-connection-*",
    ),
    edit(
        "wrong-token-is-404", "auth-status", "sessions", '401, "invalid bearer', '404, "no bearer'
    ),
    edit(
        *("token-in-the-query", "header-only", "sessions", "    if not authorization:\n"),
        '    if f"token={token}" in target:\n        return None\n    if not authorization:\n',
    ),
    edit(
        *("token-with-no-scheme", "bearer-scheme", "sessions", "    if not authorization:\n"),
        "    if token in (authorization or ()):\n        return None\n    if not authorization:\n",
    ),
    edit(
        *("any-token-in-the-query", "bearer", "sessions", "    if not authorization:\n"),
        '    if "?token=" in target:\n        return None\n    if not authorization:\n',
        case="*/wrong-credential/*",
    ),
    edit(
        "says-what-it-expected", "no-echo", "sessions", '"invalid bearer token"', 'f"not {token}"'
    ),
    edit(
        *("health-needs-the-token", "health", "sessions", IS_HEALTH),
        IS_HEALTH.replace("if ", "if authorization and "),
    ),
    edit(
        *("one-session-for-all", "initialize", "server", "session = Session()"),
        'session = vars(self).setdefault("session", Session())',
    ),
    edit(
        *("ids-become-integers", "replies", "sessions", 'Reply(request.id, "result", RES'),
        'Reply(int(i) if str(i := request.id).isdigit() else i, "result", RES',
        case="*/digits-in-a-string",
    ),
    edit("listing-is-renamed", "reads", "sessions", '{"data": [], ', '{"items": [], '),
    edit(
        *("unknown-method-is-overload", "unknown-method", "sessions"),
        "        if request.method in RESULTS:",
        "        if request.method not in RESULTS | ERRORS:\n"
        '            return error_reply(request.id, -32001, "Unknown method")\n'
        "        if request.method in RESULTS:",
    ),
    edit("notification-closes", "keeps-connection", "server", "continue", "break"),
    edit(
        "overload-has-another-code",
        "overload",
        "server",
        "request.id, OVERLOADED",
        "request.id, -32603",
    ),
    edit("overload-closes", "overload", "server", REFUSE, "break"),
    edit(
        *("replies-are-binary", "replies", "server", "rpc.encode(session.answer(request))"),
        "rpc.encode(session.answer(request)).encode()",
        case="*/requests-overlap",
    ),
    edit(
        *("overload-drops-a-falsy-id", "replies", "server", "request.id, OVERLOADED"),
        'request.id or "none", OVERLOADED',
        case="*/burst-of-reads",
    ),
    edit(
        *("logs-a-refused-scheme", "no-echo", "sessions", '        return 401, "invalid auth'),
        '        print(authorization, file=__import__("sys").stderr)\n'
        '        return 401, "invalid auth',
        case="*/refusal-gives-*",
    ),
    edit(
        "replies-again-later",
        "replies",
        "server",
        "        await connection.send(rpc.encode(session.answer(request)))\n",
        "        await connection.send(reply := rpc.encode(session.answer(request)))\n"
        "        from websockets.asyncio.server import broadcast\n"
        "        asyncio.get_running_loop().call_later(0.05, broadcast, [connection], reply)\n",
        case="*/requests-overlap",
    ),
]
