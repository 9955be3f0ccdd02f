"""Names the likely mistake behind a wrong answer about a retry."""

import json

from wiregate.engine.link import Reply
from wiregate.engine.mistakes import first_match
from wiregate.engine.probe import Probe

_FLAG = r'"params": \{"(refreshToken|forceReload)": '
_INHERITED = r'"(constructor|toString|__proto__)"'

# The patterns look at the op's params as JSON.
MISTAKES = (
    ("allowlist", r'"params": (?!\{\})', "The params of these six methods go unchecked."),
    ("flag-false", r"false, |, .*, ", "Members beside the flag do not matter."),
    ("flag-required", _FLAG + r"-?0(\.0)?\}", "0 == False in Python and JS; use `is` or ===."),
    ("flag-required", _FLAG + r'"false"', "The flag may be converted from a string, or to one."),
    ("flag-required", _FLAG + r'(null|""|\[\]|\{\})', "A falsy value is not the boolean false."),
    ("flag-required", r'^[^,]*$|"params": (\{\}|null)', "An absent flag may default to false."),
    ("flag-required", _FLAG + "false", "Each method has a flag of its own."),
    ("exact-names", "", "Names may be lower-cased, trimmed or normalised before the comparison."),
    ("nothing-else", _INHERITED, "A plain object inherits this name; use a Set."),
    (
        "nothing-else",
        r'/(list|read|get)"',
        "Match whole names, not suffixes. If the product has shown this method to be read-only, "
        "list it in `extra_methods` under [binding.retry].",
    ),
    ("on-overload", "", "The code alone decides; the real server sends no `jsonrpc` or `data`."),
    ("only-overload", r'"code": -320[0-9][0-9]\b', "Of the server errors, only -32001 is retried."),
    ("only-overload", r"overloaded", "The message may be searched; the code alone decides."),
    ("malformed-reply", r'"code": "', "A string may be converted to a code, or compared with ==."),
    ("malformed-reply", r'"result"', "Look for a `result`, even a null one, beside `error`."),
    ("malformed-reply", r'^(?!.*"message")', "An error without `message` is not complete."),
    ("wait-bounds", "", "Retry 1 waits 250 ms; jitter is 20% of each wait, not a fixed amount."),
    ("uniform-jitter", "", "The adapter must hand `sample` to the implementation's jitter source."),
    ("no-fourth-retry", "", "Four is the number of sends, not of retries."),
)


def diagnose(probe: Probe, reply: Reply) -> str | None:
    if reply.ok is None:
        if probe.op == "retry.wait":
            return "Retry 1 is the second send, and there are three retries."
        return 'The answer no is a result: reply "ok" with false, not "refused".'
    return first_match(probe.rule, json.dumps(probe.params), MISTAKES)
