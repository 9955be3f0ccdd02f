from tests.mutants.mutant import mutant

LIST, OVERLOAD = "retry.allowlist", "retry.overload"
FLAG = "params.get(ONLY_IF_FALSE[method]) is False"
OBJECT = "isinstance(params, dict) and "
LISTED = "method in ALWAYS or method in binding.extra_methods"
FIRST = "    if method in ONLY_IF_FALSE:\n"
CODE = "code == OVERLOADED"
READ_CODE = 'code = error.get("code")'
WAIT = "BASE_WAITS_MS[retry_number - 1] * (1 - JITTER + 2 * JITTER * sample)"
BASES = "(250, 500, 1000)"


def edit(name, rule, module, old, new, **options):
    return mutant(name, f"retry.{rule}", module, old, new, **options)


def flag(name, rule, expression):
    return edit(name, rule, LIST, FLAG, expression.replace("NAME", "ONLY_IF_FALSE[method]"))


def allows(name, condition, **options):
    return edit(name, "nothing-else", LIST, LISTED, f"bool({LISTED} or {condition})", **options)


def renames(name, expression):
    return edit(name, "exact-names", LIST, FIRST, f"    method = {expression}\n{FIRST}")


MUTANTS = [
    edit("method-forgotten", "allowlist", LIST, '    "thread/goal/get",\n', ""),
    edit("params-required", "allowlist", LIST, LISTED, f"{OBJECT}({LISTED})"),
    edit(
        "flags-checked-everywhere",
        "allowlist",
        LIST,
        LISTED,
        f'({LISTED}) and not ({OBJECT}params.get("forceReload"))',
    ),
    flag("flag-must-stand-alone", "flag-false", f"len(params) == 1 and {FLAG}"),
    flag("either-flag-forbids", "flag-false", f"{FLAG} and True not in params.values()"),
    flag("zero-equals-false", "flag-required", "params.get(NAME) == False"),
    flag("absent-is-false", "flag-required", "params.get(NAME, False) is False"),
    flag("falsy-is-false", "flag-required", "NAME in params and not params[NAME]"),
    flag("flag-as-text", "flag-required", 'str(params.get(NAME)).lower() == "false"'),
    flag(
        "either-flag-allows",
        "flag-required",
        "any(params.get(name) is False for name in ONLY_IF_FALSE.values())",
    ),
    flag("searches-the-text", "flag-required", "f\"'{NAME}': False\" in str(params)"),
    edit("no-params-is-safe", "flag-required", LIST, OBJECT, f"params is None or {OBJECT}"),
    allows("reads-by-suffix", 'method.endswith(("/list", "/read", "/get"))'),
    allows("listed-by-prefix", "method.startswith(ALWAYS)"),
    allows("listed-by-substring", 'method in " ".join(ALWAYS)'),
    allows("history-reads", 'method in ("thread/read", "thread/turns/list")'),
    allows("caller-opts-in", f'{OBJECT}params.get("idempotent")'),
    allows(
        "listed-by-wildcard",
        'method.startswith("model/") and method.endswith("/list")',
        only_generated=True,
    ),
    renames(
        "case-blind-methods", "next((m for m in ALWAYS if m.lower() == method.lower()), method)"
    ),
    renames("trims-methods", "method.strip()"),
    flag(
        "case-blind-flags",
        "exact-names",
        "{k.lower(): v for k, v in params.items()}.get(NAME.lower()) is False",
    ),
    edit(
        "message-must-match",
        "on-overload",
        OVERLOAD,
        CODE,
        f'{CODE} and "overloaded" in error["message"]',
    ),
    edit("jsonrpc-required", "on-overload", OVERLOAD, CODE, f'{CODE} and "jsonrpc" in message'),
    edit("every-server-error", "only-overload", OVERLOAD, CODE, "-32099 <= code <= -32000"),
    edit("method-not-found-too", "only-overload", OVERLOAD, CODE, "code in (OVERLOADED, -32601)"),
    edit("code-in-32-bits", "only-overload", OVERLOAD, CODE, "(code - OVERLOADED) % 2**32 == 0"),
    edit(
        "message-is-enough",
        "only-overload",
        OVERLOAD,
        CODE,
        f'{CODE} or "overloaded" in error["message"]',
    ),
    edit(
        "converts-the-code",
        "malformed-reply",
        OVERLOAD,
        READ_CODE,
        f"{READ_CODE}; code = int(code) if isinstance(code, str | float) else code",
    ),
    edit(
        "message-optional",
        "malformed-reply",
        OVERLOAD,
        'error.get("message")',
        'error.get("message", "")',
    ),
    edit(
        "null-result-is-absent",
        "malformed-reply",
        OVERLOAD,
        "    if not isinstance(message, dict) or",
        "    message = {k: v for k, v in message.items() if v is not None}\n    if",
    ),
    edit("linear-backoff", "wait-bounds", OVERLOAD, BASES, "(250, 500, 750)"),
    edit("starts-at-the-second-wait", "wait-bounds", OVERLOAD, BASES, "(500, 1000, 2000)"),
    edit("quarter-jitter", "wait-bounds", OVERLOAD, "JITTER = 0.2", "JITTER = 0.25"),
    edit("full-jitter", "wait-bounds", OVERLOAD, WAIT, "BASE_WAITS_MS[retry_number - 1] * sample"),
    edit("no-jitter", "uniform-jitter", OVERLOAD, "JITTER = 0.2", "JITTER = 0"),
    edit("jitter-only-upward", "uniform-jitter", OVERLOAD, "1 - JITTER + 2 * JITTER", "1 + JITTER"),
    edit("four-retries", "no-fourth-retry", OVERLOAD, BASES, "(250, 500, 1000, 2000)"),
    edit("three-sends", "all-three-retries", OVERLOAD, BASES, "(250, 500)"),
]
