"""Hard values for ordinary cases. `scene.pick(POOL)` draws from one, and never repeats itself."""

from collections.abc import Mapping
from typing import Any

# Any client or server has to take these as ids: they need no escaping, yet trip maps and parsers.
IDS = (
    *("constructor", "__proto__", "toString", "hasOwnProperty", "valueOf", "length"),
    *("0", "1", "9", "10", "01", "-1", "1.0", "1e3", "null", "undefined", "true", "NaN"),
    *("a", "A", "ab", "aB", "a-b", "a_b", "x" * 200),
)
# Ids that also need care in a URL, a header or a file name.
WILD_IDS = (*IDS, "a b", "a/b", "a%2Fb", "a+b", "a?b#c", "a:b", "é", "e\u0301", "\U0001f600")
# Two ids that a careless key would take for one.
COLLIDING = (
    *(("abc", "ABC"), ("1", "01"), ("1", "10"), ("1", "1.0"), ("run", "run-2")),
    *(("é", "e\u0301"), ("a b", "a+b"), ("x" * 200 + "1", "x" * 200 + "2")),
)
NAMES = (
    *("__proto__", "0", 'O\'Brien "Bob"', "<b>&amp;</b>", "a\\b", "$& $1 %s {0}", "é\U0001f600"),
    *(" padded ", "line\u2028separator", "\u202eflipped", "n" * 60),
)
# Starts for a counter: it soon gains a digit, or passes what an int32 or a float32 holds.
COUNTS = (0, 8, 98, 2**24 - 1, 2**31 - 2, 2**32 - 2, 2**53 - 10_000)
# Opaque to whoever gets them, and to be sent back as they are.
CURSORS = ("0", "null", "a+b/c==", "%41&x=1", " x ", "é", '{"page":2}', "c" * 1500)
# Put around a random core, each gives a legal RFC 6750 token that tempts a rewrite.
TOKEN_SHAPES = ("{}", "{}==", "a+b/c{}", "{}.x~y-_", "-{}", "Bearer{}", "0{}", "{}" + "Z" * 900)
# Whatever a secret may have beside it in output.
NEIGHBOURS = (
    *((" ", " "), ("\x1b[32m", "\x1b[0m"), ("\r\n", "\r\n"), ('"', '",'), ("'", "';"), ("(", ")")),
    *(("\n-", "\n"), ("\n+", "\n"), ("\\n", "\\n"), ("x=", "&y"), ("%3D", "\n"), ("é", "\t")),
)

ABSENT: Any = object()  # For a member that is left out, where null is a value too.


def changed(members: Mapping[str, Any], /, **changes: Any) -> dict[str, Any]:
    """A copy with these changes. A change to None leaves that member out."""
    return {name: value for name, value in {**members, **changes}.items() if value is not None}
