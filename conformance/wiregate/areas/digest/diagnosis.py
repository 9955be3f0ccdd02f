"""Names the rule and the likely mistake behind a signer's or verifier's wrong answer."""

import json

from wiregate.areas.canonical_json.diagnosis import MAX_DIAGNOSED_BYTES
from wiregate.areas.canonical_json.dialects import RFC_8785
from wiregate.areas.digest.guessing import guesses
from wiregate.engine.link import JsonObject, Reply
from wiregate.engine.probe import Blame, Probe, unb64
from wiregate.engine.text import first_difference, show_bytes
from wiregate_ref import digest

PAIRED = ("digest.tamper", "digest.no-collision")
CHECK_THE_BINDING = (
    "If every valid action is refused, check [binding.digest]: `wiregate explain` finds it."
)


def _pair(probe: Probe, twin: JsonObject, reply: JsonObject) -> Blame | None:
    """An action that had to be refused passed; the harm is that its twin has the same digest."""
    accepted, valid = (unb64(params["action_b64"]) for params in (probe.params, twin))
    if "key" in twin:
        binding = digest.Binding(**twin["binding"])
        if reply["digest"] != digest.sign(valid, digest.read_key(twin["key"], binding), binding):
            return Blame("digest.strict-input")
    elif json.dumps(json.loads(valid)["signed_digest"]).encode() not in accepted:
        return None
    at = first_difference(accepted, valid)
    shown = (show_bytes(action, at) for action in (valid, accepted))
    return Blame(None, "Two different actions pass under one digest: {} and {}".format(*shown))


def _wrong_digest(probe: Probe, claimed: str) -> Blame | None:
    action = unb64(probe.params["action_b64"])
    small = len(action) <= MAX_DIAGNOSED_BYTES
    for guess in guesses(action, probe.params["key"], claimed, effort=0.01) if small else ():
        if guess.dialect is not RFC_8785:
            cause = f"It signs the output of {guess.dialect.name}: {guess.dialect.why}."
            return Blame("digest.canonical-bytes", cause)
        if guess.mistakes:
            return Blame(None, f"Looks like this: {'; '.join(guess.mistakes)}.")
        theirs, ours = vars(guess.binding), vars(digest.Binding(**probe.params["binding"]))
        differing = [name for name in theirs if theirs[name] != ours[name]]
        settings = ", ".join(f"{name} = {json.dumps(theirs[name])}" for name in differing)
        cause = f"It uses another binding; if that is agreed, set [binding.digest] {settings}."
        return Blame("digest.key-encoding" if differing == ["key_encoding"] else None, cause)
    return None


def diagnose(probe: Probe, reply: Reply) -> Blame | str | None:
    if reply.ok is None:
        return None if probe.ok is None else CHECK_THE_BINDING
    if probe.ok is not None:
        return _wrong_digest(probe, reply.ok["digest"])
    return _pair(probe, probe.twin, reply.ok) if probe.twin and probe.rule in PAIRED else None
