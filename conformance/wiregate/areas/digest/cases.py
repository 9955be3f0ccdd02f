"""The suites for a verifier, for a signer, and for a library that takes any binding."""

import json
import re
import string
from functools import partial

from wiregate.areas.canonical_json import texts
from wiregate.areas.canonical_json.defects import plant_inside
from wiregate.areas.digest import probes, restating
from wiregate.areas.digest.diagnosis import diagnose
from wiregate.areas.digest.probes import ARGS, KEY, SIGN, VERIFY, as_params, judge, write_action
from wiregate.engine.probe import Probe
from wiregate.engine.pure_suite import Draw, PureSuite
from wiregate_ref.digest import Binding

_LETTER_OR_DIGIT = re.compile(rb"[A-Za-z0-9]")
REFUSALS = ("digest.strict-input", "digest.field-types", "digest.key-length")

_suite = partial(PureSuite, diagnose=diagnose, vector_file="digest")
verifier = _suite("digest", VERIFY, plainer=probes.plainer, restate=restating.for_op(VERIFY))
signer = _suite("digest-sign", SIGN, plainer=probes.plainer, restate=restating.for_op(SIGN))
library = _suite("digest-bindings", SIGN, restate=restating.under_its_own_binding)


def _binding(draw: Draw) -> Binding:
    return draw.bindings.get("digest", Binding)


def _key(draw: Draw, size: int = 0) -> bytes:
    size = size or draw.choice((32, 32, 33, 44, 63, 64, 65, 128, 200))
    if _binding(draw).key_encoding != "utf8":
        return draw.randbytes(size)
    letters = draw.choice((string.hexdigits, string.ascii_letters + "+/", "ab =-_", "aé€"))
    whole_letters = "".join(draw.choices(letters, k=size)).encode()[:size].decode(errors="ignore")
    return whole_letters.encode().ljust(size, b"a")


def _with_hard_args(draw: Draw) -> bytes:
    make = draw.choice((texts.value, texts.value, texts.wide_object, texts.long_string))
    args = texts.container(draw, [make(draw, min(draw.size, 1030))], as_object=True)
    return write_action(_binding(draw), args.encode())


@signer.generated("digest.canonical-bytes", simpler=probes.simpler_args)
@verifier.generated("digest.canonical-bytes", simpler=probes.simpler_args)
def hard_args(draw: Draw) -> Probe | None:
    """Valid actions whose args are written differently by different serializers."""
    action = _with_hard_args(draw)
    return probes.valid(draw.op, "digest.canonical-bytes", action, KEY, _binding(draw))


@signer.generated("digest.hmac")
@verifier.generated("digest.hmac")
def hard_members_and_keys(draw: Draw) -> Probe | None:
    """Valid actions with unusual ids and extra members, under keys of many lengths."""
    names = ("action_id", "tool_name", "note", "execution_id", "session_id")
    members = {name: texts.quoted(draw, texts.text(draw, draw.randint(1, 3))) for name in names}
    action = write_action(_binding(draw), b"{}", **members)
    return probes.valid(draw.op, "digest.hmac", action, _key(draw), _binding(draw))


@verifier.generated("digest.tamper")
def tampered(draw: Draw) -> Probe | None:
    """One letter or digit is changed after signing."""
    binding, key = _binding(draw), _key(draw)
    action = probes.signed(_with_hard_args(draw), key, binding)
    start = action.index(b'"action_id"') if draw.random() < 0.4 else action.index(ARGS)
    end = min(len(action), start + 60) if draw.random() < 0.5 else len(action)
    places = [match.start() for match in _LETTER_OR_DIGIT.finditer(action, start, end)]
    at = draw.choice((draw.choice(places), places[-1]))
    old = action[at : at + 1]
    new = b"%d" % draw.randint(1, 9) if old.isdigit() else old.swapcase()
    twin = as_params(action, binding, {"k1": key})
    probe = probes.changed(action[:at] + new + action[at + 1 :], twin)
    return probe if probe.ok is None else None


@verifier.generated("digest.exact-match", "digest.one-spelling")
def misspelled_digests(draw: Draw) -> Probe:
    """The right digest, cut, extended or changed in one place."""
    binding, key = _binding(draw), _key(draw)
    action = write_action(binding, b"{}")
    spelling = draw.choice([name for name in restating.SPELLINGS if name != "exact"])
    wrong = probes.signed(action, key, binding, spelling)
    twin = probes.params_for(VERIFY, action, key, binding)
    return probes.changed(wrong, twin, rule=restating.rule_of_spelling(spelling, binding))


@verifier.generated("digest.kid-lookup", "digest.two-keys")
def key_rings(draw: Draw) -> Probe:
    """Several keys with similar kids; the action names its own, another or none of them."""
    binding = _binding(draw)
    kids = draw.sample(("k1", "K1", "k", "k10", "k1 ", "2", "10", "é", "a/b", "length"), 5)
    keys = {kid: _key(draw) for kid in kids[: draw.randint(1, 4)]}
    own = draw.choice(list(keys))
    named = draw.choice((own, own, *kids))
    action, twin = (
        probes.signed(write_action(binding, b"{}", digest_kid=json.dumps(kid)), keys[own], binding)
        for kid in (named, own)
    )
    rule = "digest.two-keys" if named == own else "digest.kid-lookup"
    return probes.changed(action, as_params(twin, binding, keys), rule=rule)


@signer.generated(*REFUSALS)
@verifier.generated(*REFUSALS)
def defects(draw: Draw) -> Probe:
    """One thing to refuse in the action or the key, under the digest that leniency would give."""
    op, binding, members = draw.op, _binding(draw), {}
    bad, good = (b'{"a":%s}' % text for text in plant_inside(draw, draw.size))
    twin = probes.params_for(op, action := write_action(binding, good), KEY, binding)
    kind = draw.randrange(8)
    if kind == 0:
        bad = draw.choice((b"[]", b"null", b'"{}"', b"0", b"[%s]" % good))
    elif kind == 1:
        bad, members = good, {draw.choice(("action_id", "tool_name")): draw.choice(("1", "null"))}
    elif kind == 2:
        short = _key(draw, draw.randint(1, 31))
        return judge(op, "digest.key-length", probes.params_for(op, action, short, binding), twin)
    lenient = probes.leniently_signed(write_action(binding, bad, **members), KEY, binding)
    return probes.changed(lenient, twin, op, "digest.strict-input")
