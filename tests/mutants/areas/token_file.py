from tests.mutants.mutant import mutant

CONTENTS, PATHS = "token_file.contents", "token_file.paths"
SIZE = "if len(data) > MAX_FILE_BYTES:"
DECODE = 'data.decode("utf-8-sig")'
TRIM = "text.strip(WHITE_SPACE)"
LENGTH = "if len(token) < MIN_TOKEN_LENGTH:"
PATTERN = 'r"[A-Za-z0-9._~+/-]+=*"'
MATCH = "if not _TOKEN.fullmatch(token):"
RETURN = "    return token\n"
SLASHES = r'path = written.replace("/", "\\")'
DRIVE = "if not _DRIVE.match(path):"
POSIX_ROOT = 'if not path.startswith("/"):'


def edit(name, rule, old, new, **options):
    return mutant(name, f"token-file.{rule}", CONTENTS, old, new, **options)


def path(name, rule, old, new, **options):
    return mutant(name, f"token-path.{rule}", PATHS, old, new, **options)


def path_allows(name, rule, condition):
    return path(name, rule, DRIVE, f"if {condition}:\n        return None\n    {DRIVE}")


MUTANTS = [
    edit("base64url-only", "value", PATTERN, 'r"[A-Za-z0-9._-]+=*"'),
    edit("two-pads-at-most", "value", PATTERN, 'r"[A-Za-z0-9._~+/-]+={0,2}"'),
    edit("strips-the-padding", "value", RETURN, '    return token.rstrip("=")\n'),
    edit("token-in-a-small-buffer", "value", RETURN, "    return token[:4096]\n"),
    edit("size-limit-exclusive", "max-size", SIZE, "if len(data) >= MAX_FILE_BYTES:"),
    edit("sixteen-thousand-bytes", "max-size", "16_384", "16_000"),
    edit("size-after-trimming", "max-size", SIZE, "if len(data.strip()) > MAX_FILE_BYTES:"),
    edit(
        "size-without-the-bom",
        "max-size",
        SIZE,
        r'if len(data.removeprefix(b"\xef\xbb\xbf")) > MAX_FILE_BYTES:',
    ),
    edit(
        "size-in-characters",
        "max-size",
        SIZE,
        'if len(data.decode(errors="replace")) > MAX_FILE_BYTES:',
    ),
    edit("cuts-a-large-file", "max-size", SIZE, "data = data[:MAX_FILE_BYTES]\n    if False:"),
    edit("minimum-exclusive", "min-length", LENGTH, "if len(token) <= MIN_TOKEN_LENGTH:"),
    edit("length-before-trimming", "min-length", LENGTH, "if len(text) < MIN_TOKEN_LENGTH:"),
    edit(
        "padding-does-not-count",
        "min-length",
        LENGTH,
        'if len(token.rstrip("=")) < MIN_TOKEN_LENGTH:',
    ),
    edit("ignores-bad-bytes", "encoding", DECODE, 'data.decode("utf-8-sig", "ignore")'),
    edit(
        "reads-latin-1", "encoding", DECODE, r'data.removeprefix(b"\xef\xbb\xbf").decode("latin-1")'
    ),
    edit(
        "detects-utf-16",
        "encoding",
        DECODE,
        r'data.decode("utf-16" if data[:2] == b"\xff\xfe" else "utf-8-sig")',
    ),
    edit(
        "unflushed-decoder",
        "encoding",
        DECODE,
        '__import__("codecs").getincrementaldecoder("utf-8-sig")().decode(data)',
    ),
    edit("keeps-the-bom", "bom", DECODE, "data.decode()"),
    edit("trims-the-end-only", "trim", TRIM, "text.rstrip(WHITE_SPACE)"),
    edit("trims-one-newline", "trim", TRIM, r'text.removesuffix("\n").strip(" \t")'),
    edit(
        "dollar-before-newline",
        "trim",
        RETURN,
        '    return token + "\\n" * text.endswith(token + "\\n")\n',
    ),
    edit("first-line-only", "inner-whitespace", TRIM, rf'{TRIM}.split("\n")[0].strip(WHITE_SPACE)'),
    edit("joins-lines", "inner-whitespace", TRIM, rf're.sub("[\r\n]", "", {TRIM})'),
    edit("removes-bearer", "inner-whitespace", TRIM, f'{TRIM}.removeprefix("Bearer ")'),
    edit("python-strip", "control", TRIM, "text.strip()"),
    edit("java-trim", "control", TRIM, 'text.strip(WHITE_SPACE + "".join(map(chr, range(32))))'),
    edit("text-ends-at-nul", "control", TRIM, r'text.partition("\0")[0].strip(WHITE_SPACE)'),
    edit("unicode-word-class", "ascii", PATTERN, r'r"[\w.~+/-]+=*"'),
    edit("case-blind-pattern", "ascii", PATTERN, 'r"(?i)[a-z0-9._~+/-]+=*"'),
    edit("trims-zero-width-space", "ascii", TRIM, r'text.strip(WHITE_SPACE + "\u200b")'),
    edit("hyphen-makes-a-range", "grammar", PATTERN, 'r"[A-Za-z0-9._~+-/]+=*"'),
    edit("a-to-z-across-cases", "grammar", PATTERN, 'r"[A-z0-9._~+/-]+=*"'),
    edit("pad-anywhere", "grammar", PATTERN, 'r"[A-Za-z0-9._~+/=-]+"'),
    edit("pads-alone", "grammar", PATTERN, 'r"[A-Za-z0-9._~+/-]*=*"'),
    edit("unanchored-pattern", "grammar", MATCH, "if not _TOKEN.match(token):"),
    edit("removes-quotes", "grammar", TRIM, f"{TRIM}.strip('\"')"),
    edit("ascii-trim", "unicode-trim", TRIM, r'text.strip(" \t\r\n")'),
    edit("trims-the-bom", "stray-bom", TRIM, r'text.strip(WHITE_SPACE + "\ufeff")'),
    edit(
        "whitespace-range-too-wide",
        "ascii",
        TRIM,
        r'text.strip(WHITE_SPACE + "".join(map(chr, range(0x2028, 0x2030))))',
        only_generated=True,
    ),
    path("backslashes-only", "local", SLASHES, "path = written"),
    path("upper-case-drives-only", "local", "[A-Za-z]:", "[A-Z]:"),
    path("device-by-prefix", "local", "_DEVICE.fullmatch", "_DEVICE.match"),
    path("windows-rules-on-posix", "local", r'if "\0" in path:', "if _RESERVED.search(path):"),
    path("drive-without-a-root", "absolute", r'[A-Za-z]:\\"', '[A-Za-z]:"'),
    path("any-character-is-a-drive", "absolute", "[A-Za-z]:", ".:"),
    path_allows("rooted-is-absolute", "absolute", r're.match(r"\\\w", path)'),
    path("expands-home", "absolute", POSIX_ROOT, 'if not path.startswith(("/", "~/")):'),
    path_allows("unc-by-backslashes-only", "unc", 'written.startswith("//")'),
    path_allows("local-shares", "unc", r'path.startswith("\\\\localhost")'),
    path(
        "strips-the-verbatim-prefix",
        "device-namespace",
        SLASHES,
        SLASHES + r'.removeprefix("\\\\?\\")',
    ),
    path("streams-allowed", "characters", 'if ":" in rest:', "if False:"),
    path("nul-allowed", "characters", r'if "\0" in path:', "if False:"),
    path("device-with-an-extension", "device-name", r" *(\..*)?", ""),
    path("upper-case-devices-only", "device-name", "re.I | re.A", "re.A"),
    path("last-name-only", "trailing-dot", "for name in names):", "for name in names[-1:]):"),
]
