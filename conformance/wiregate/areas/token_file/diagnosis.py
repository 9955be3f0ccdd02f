"""Names the likely mistake behind a wrong answer about a token file or its path."""

from wiregate.areas.token_file.oracle import BOM, MAX_BYTES
from wiregate.engine.link import Reply
from wiregate.engine.mistakes import known_mistake
from wiregate.engine.probe import Probe, unb64

WHY_ACCEPTED = (
    ("max-size", "", "Count bytes before decoding or trimming, and read 16,385 to see a surplus."),
    ("min-length", r"[\s\ufeff]", "The length may be measured before trimming."),
    ("encoding", r"\x00", "File.ReadAllText and StreamReader detect UTF-16 by its BOM."),
    ("encoding", "", "A lenient decoder drops bad bytes, or reads them as Latin-1 whitespace."),
    ("control", r"[\x1c-\x1f]", "Python's strip() and \\s take U+001C to U+001F for whitespace."),
    ("control", "", "Java's trim() removes every control, and a C string ends at NUL."),
    ("inner-whitespace", r"^bearer ", "The file holds the token alone; no prefix is removed."),
    ("inner-whitespace", r"[\r\n]", "Only one line may be read, or matched with ^ and $."),
    ("ascii", r"[ſKİı]", "A case-blind pattern matches this letter as an ASCII one."),
    ("ascii", "", "\\w, \\d, isalnum and IsLetterOrDigit match letters and digits beyond ASCII."),
    ("grammar", r"=[^=]|^=", "'=' may only follow the token's other characters."),
    ("grammar", r",", "In a character class, +-/ is a range that holds the comma."),
    ("grammar", r"[\[\\\]^`]", "In a character class, A-z also holds [ \\ ] ^ and `."),
    ("stray-bom", "", "JavaScript's trim() removes U+FEFF, as does a second BOM-aware step."),
)
WHY_REFUSED = (
    ("max-size", "", "The limit is inclusive, and 16 KiB is 16,384 bytes."),
    ("min-length", "=", "'=' counts toward the 32 characters."),
    ("min-length", "", "The minimum is inclusive."),
    ("bom", "", "A plain UTF-8 decoder keeps the byte order mark as U+FEFF."),
    ("trim", "", "Trim any run of space, tab, CR and LF, at both ends."),
    ("unicode-trim", r"\x85", "JavaScript's trim() and \\s leave U+0085 out."),
    ("unicode-trim", "", "Only ASCII whitespace may be trimmed."),
    ("value", "===", "RFC 6750 allows any number of '='; a token need not be base64."),
    ("value", r"[._~+/-]", "RFC 6750 allows all of - . _ ~ + /, more than either base64 alphabet."),
)
WHY_PATH_ACCEPTED = (
    ("absolute", r"^[a-z]:[^\\/]|^[\\/]", "IsPathRooted and isAbsolute pass a partial root."),
    ("absolute", r"^[~%$]", "The path may be expanded or resolved before it is checked."),
    ("unc", r"^.?/", "Windows reads / as \\, so a share may start with either."),
    ("unc", "", "IsPathFullyQualified and isAbsolute are true for a share."),
    ("device-namespace", "", "Require the drive letter at the very start."),
)
ONE_PLATFORM = "If the product is not for {}, set `platforms` under [binding.token-path]."


def diagnose_contents(probe: Probe, reply: Reply) -> str | None:
    data = unb64(probe.params["bytes_b64"])
    token = (reply.ok or {}).get("token")
    if probe.ok and isinstance(token, str):
        if token.startswith(BOM):
            return "The byte order mark is kept in the token."
        if token != token.strip():
            return "The text is returned untrimmed; `$` also matches before a final newline."
        if token and probe.ok["token"].startswith(token):
            return "The token is cut short, or loses its '='."
    text = data[:MAX_BYTES].decode(errors="replace")
    return known_mistake(probe, reply, text, WHY_ACCEPTED, WHY_REFUSED)


def diagnose_path(probe: Probe, reply: Reply) -> str | None:
    why_refused = (
        ("local", r"^[a-z]:.*/", "Windows reads / as \\."),
        ("local", r"con|prn|aux|nul|com|lpt", "A device is a whole name, less its extension."),
        ("local", "", ONE_PLATFORM.format(probe.params["platform"])),
    )
    return known_mistake(probe, reply, probe.params["path"], WHY_PATH_ACCEPTED, why_refused)
