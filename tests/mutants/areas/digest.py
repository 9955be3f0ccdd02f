from tests.mutants.mutant import mutant

SIGNING, BINDING = "digest.signing", "digest.binding"
COMPARE = "hmac.compare_digest(claimed.encode(), _digest(message, keys[kid], binding).encode())"
EXPECTED = "_digest(message, keys[kid], binding)"
MESSAGE = "message = _message(fields, binding)"
UNKNOWN = """raise Refusal("unknown-kid", "no key has the action's digest_kid")"""


def edit(name, rule, old, new, module=SIGNING, **options):
    return mutant(name, f"digest.{rule}", module, old, new, **options)


def compares(name, rule, expression):
    return edit(name, rule, COMPARE, f"({expression})")


MUTANTS = [
    edit("sha512-cut-short", "hmac", '"sha256")', '"sha512")[:32]'),
    edit("hex-drops-leading-zeros", "hmac", "mac.hex()", 'mac.hex().lstrip("0")', BINDING),
    edit(
        "signs-every-member",
        "envelope",
        "in binding.signed_members}",
        'in binding.signed_members} | {k: v for k, v in fields.items() if k == "note"}',
    ),
    edit("ignores-array-binding", "envelope", 'binding.envelope == "object"', "True"),
    edit(
        "verifies-json-dumps",
        "canonical-bytes",
        MESSAGE,
        'message = __import__("json").dumps(envelope(fields, binding), sort_keys=True, '
        'separators=(",", ":")).encode()',
    ),
    edit(
        "signs-json-dumps",
        "canonical-bytes",
        "_message(_read(action), binding)",
        '__import__("json").dumps(envelope(_read(action), binding), sort_keys=True, '
        'separators=(",", ":"), ensure_ascii=False).encode()',
    ),
    edit(
        "lenient-parser",
        "strict-input",
        "canonical.loads(action)",
        '__import__("json").loads(action)',
    ),
    edit(
        "overflow-becomes-null",
        "no-collision",
        "canonical.loads(action)",
        'canonical.loads(action.replace(b"1e400", b"null"))',
    ),
    edit(
        "absent-args-is-empty",
        "field-types",
        "fields.get(name)",
        'fields.get(name, {} if name == "args" else None)',
    ),
    edit("any-type-goes", "field-types", "not isinstance(value, kind)", "value is None"),
    edit("trims-the-key", "key-encoding", "text.encode()", "text.strip().encode()", BINDING),
    edit(
        "guesses-hex",
        "key-encoding",
        'binding.key_encoding == "hex":\n            key',
        'binding.key_encoding == "hex" or not text.strip("0123456789abcdef"):\n            key',
        BINDING,
    ),
    edit("lenient-base64", "key-syntax", ", validate=True", "", BINDING),
    edit("short-keys-pass", "key-length", "len(key) < MIN_KEY_BYTES", "not key", BINDING),
    edit("counts-characters", "key-length", "len(key) < MIN", "len(text) < MIN", BINDING),
    edit("unknown-kid-takes-first", "kid-lookup", UNKNOWN, "kid = next(iter(keys), '')"),
    compares(
        "tries-every-key",
        "kid-lookup",
        "any(claimed == _digest(message, key, binding) for key in keys.values())",
    ),
    edit("active-key-only", "two-keys", "if kid not in keys:", "if kid not in list(keys)[:1]:"),
    edit(
        "odd-args-are-signed-as-empty",
        "tamper",
        "    value = fields.get(name)\n",
        "    value = fields.get(name)\n"
        '    value = {} if name == "args" and not isinstance(value, dict) else value\n',
    ),
    compares("checks-only-the-length", "tamper", f"len(claimed) == len({EXPECTED})"),
    edit(
        "lower-cases-the-tool",
        "tamper",
        "    fields = _read(action)\n",
        '    fields = _read(action)\n    fields["tool_name"] = fields["tool_name"].lower()\n',
    ),
    compares("case-blind", "one-spelling", f"claimed.lower() == {EXPECTED}"),
    compares(
        "zip-stops-at-the-shorter",
        "exact-match",
        f"all(a == b for a, b in zip(claimed, {EXPECTED}))",
    ),
    compares("strips-the-digest", "one-spelling", f"claimed.strip() == {EXPECTED}"),
    edit("v2-forgets-expiry", "v2-binds", '"expires_at", ', "", BINDING),
    edit("v2-forgets-label", "v2-binds", '{"version": V2_LABEL, **signed}', "signed"),
    compares(
        "falls-back-to-v1",
        "no-downgrade",
        f"claimed in ({EXPECTED}, sign(action, keys[kid]))",
    ),
]
