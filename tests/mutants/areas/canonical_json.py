from tests.mutants.mutant import mutant

CODEC, NUMBERS = "canonical.codec", "canonical.numbers"
SORT = 'members.sort(key=None if "".join(by_name).isascii() else _utf16)'
READ = "_DECODER.decode(data.decode())"
WRITE = "return text.encode()"


def edit(name, rule, module, old, new, **options):
    return mutant(name, f"canonical-json.{rule}", module, old, new, **options)


def sorts(name, rule, key, **options):
    return edit(name, rule, CODEC, SORT, f"members.sort(key=lambda m: {key})", **options)


def rewrites(name, rule, expression, **options):
    """The finished text goes through one more step."""
    return edit(name, rule, CODEC, WRITE, f"return ({expression}).encode()", **options)


def reads(name, rule, expression, **options):
    return edit(name, rule, CODEC, READ, expression, **options)


MUTANTS = [
    edit("default-separators", "no-whitespace", CODEC, 'separators=(",", ":"), default', "default"),
    rewrites("final-newline", "no-whitespace", 'text + "\\n"'),
    rewrites("strips-spaces-with-replace", "no-whitespace", 'text.replace(": ", ":")'),
    edit("no-sorting", "member-order", CODEC, SORT, "pass"),
    sorts("case-blind-sort", "member-order", "m[0].lower()"),
    sorts("shortest-name-first", "member-order", "(len(m[0]), _utf16(m))"),
    sorts("sorts-quoted-names", "member-order", "json.dumps(m[0])"),
    sorts("little-endian-sort", "member-order", 'm[0].encode("utf-16-le")'),
    sorts("sort-key-is-cut", "member-order", "_utf16(m)[:128]"),
    sorts("code-point-sort", "utf16-order", "m[0]"),
    edit(
        "drops-null-members",
        "structure-kept",
        CODEC,
        "return dict(members)",
        "return {k: v for k, v in members if v is not None}",
    ),
    edit(
        "drops-proto",
        "structure-kept",
        CODEC,
        "return dict(members)",
        'return {k: v for k, v in members if k != "__proto__"}',
    ),
    edit(
        "containers-only",
        "any-top-level",
        CODEC,
        "    spelled: list[_Spelled] = []\n",
        "    spelled = []\n    if type(value) not in (list, dict): raise Refusal('syntax', '')\n",
    ),
    rewrites("upper-case-hex", "string-escapes", r'text.replace("\\u001f", "\\u001F")'),
    rewrites("no-short-form-feed", "string-escapes", r'text.replace("\\f", "\\u000c")'),
    edit("ascii-escapes", "raw-characters", CODEC, "(\n        ensure_ascii=False, ", "("),
    rewrites("escapes-solidus", "raw-characters", r'text.replace("/", "\\/")'),
    rewrites("escapes-line-separator", "raw-characters", r'text.replace("\u2028", "\\u2028")'),
    reads(
        "strips-every-bom",
        "raw-characters",
        r'_DECODER.decode(data.decode().replace("\ufeff", ""))',
    ),
    rewrites("composes", "no-normalization", '__import__("unicodedata").normalize("NFC", text)'),
    edit("keeps-point-zero", "number-format", CODEC, "int(value) if value.is_integer() else ", ""),
    edit("pads-exponent", "number-format", NUMBERS, "{exponent:+d}", "{exponent:+03d}"),
    edit("plain-up-to-1e21", "number-format", NUMBERS, "exponent < 21", "exponent <= 21"),
    edit("plain-down-to-1e-7", "number-format", NUMBERS, "-7 < exponent", "-7 <= exponent"),
    edit(
        "cuts-long-literals",
        "number-rounding",
        CODEC,
        "    value = float(literal)\n",
        '    value = float(literal if "e" in literal.lower() else literal[:24])\n',
    ),
    edit("keeps-sign-of-zero", "negative-zero", NUMBERS, 'return "0"', "return repr(value)"),
    edit("depth-limit-one-short", "one-form", CODEC, "MAX_DEPTH = 128", "MAX_DEPTH = 127"),
    edit(
        "counts-brackets-in-strings", "one-form", CODEC, """split(b'"')[::2]""", """split(b'"')"""
    ),
    reads(
        "decodes-chunk-by-chunk",
        "one-form",
        '_DECODER.decode("".join(data[i:i + 65536].decode() for i in range(0, len(data), 65536)))',
    ),
    edit(
        "safe-integers-only",
        "big-integer",
        CODEC,
        "    return int(literal) if len",
        "    if abs(float(literal)) >= 2**53: raise Refusal('inexact-number', '')\n"
        "    return int(literal) if len",
    ),
    edit("decimal-megabytes", "size-accepted", CODEC, "16 * 1024 * 1024", "16_000_000"),
    reads("ignores-trailing-text", "syntax", "_DECODER.raw_decode(data.decode().lstrip())[0]"),
    reads("strips-unicode-whitespace", "syntax", "_DECODER.decode(data.decode().strip())"),
    edit("raw-controls", "syntax", CODEC, "parse_int=_integer", "strict=False, parse_int=_integer"),
    edit("one-reason-for-all", "syntax", CODEC, 'Refusal("syntax"', 'Refusal("duplicate-name"'),
    edit(
        "replaces-surrogates",
        "lone-surrogate",
        CODEC,
        WRITE,
        'return text.encode(errors="replace")',
    ),
    edit(
        "nan-becomes-null",
        "non-finite",
        CODEC,
        'raise Refusal("non-finite", "NaN and Infinity are not JSON")',
        "return None",
    ),
    edit(
        "overflow-is-clamped",
        "non-finite",
        NUMBERS,
        'raise Refusal("non-finite", "a number is too large for a double")',
        "return 1.7976931348623157e308",
    ),
    edit(
        "last-duplicate-wins",
        "duplicate-name",
        CODEC,
        "    if len(by_name) != len(members):",
        "    members = list(by_name.items())\n    if False:",
    ),
    reads("lenient-decode", "encoding", '_DECODER.decode(data.decode(errors="replace"))'),
    edit(
        "drops-bom",
        "bom",
        CODEC,
        'raise Refusal("bom", "the text starts with a byte order mark")',
        "data = data[3:]",
    ),
    edit("underflow-is-zero", "underflow", NUMBERS, '.strip("-0."):', '.strip("-0.") and False:'),
    edit(
        "rounds-big-numbers",
        "inexact-number",
        NUMBERS,
        "Decimal(literal) !=",
        "Decimal(repr(value)) !=",
    ),
    edit("sixteen-digits-pass", "number-format", CODEC, "len(literal) < 16", "len(literal) < 23"),
    edit("depth-limit-one-over", "too-deep", CODEC, "MAX_DEPTH = 128", "MAX_DEPTH = 129"),
    edit("no-size-limit", "too-large", CODEC, "len(data) > MAX_BYTES", "False"),
    edit(
        "wide-objects-unsorted",
        "member-order",
        CODEC,
        SORT,
        f"len(members) > 256 or {SORT}",
        only_generated=True,
    ),
]
