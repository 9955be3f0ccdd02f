"""The suite `digest`."""

from functools import partial

from hypothesis import strategies as st

from wiregate.areas.digest import probes
from wiregate.areas.digest.diagnosis import diagnose
from wiregate.areas.digest.probes import VERIFY
from wiregate.areas.digest.restating import for_op
from wiregate.engine.probe import Probe
from wiregate.engine.properties import Inputs, generated
from wiregate.engine.vectors import Vectors

vectors = Vectors("digest", diagnose, for_op(VERIFY), probes.plainer)
verifying = partial(generated, op=VERIFY, examples=40, diagnose=diagnose, plainer=probes.plainer)


@verifying("digest.canonical-bytes", smaller=probes.smaller_args)
def hard_args(inputs: Inputs) -> st.SearchStrategy[Probe]:
    """Valid actions whose args are written differently by different serializers."""
    return probes.built(partial(probes.hard_args, VERIFY), inputs)


@verifying("digest.hmac")
def hard_members_and_keys(inputs: Inputs) -> st.SearchStrategy[Probe]:
    """Valid actions with unusual ids and extra members, under keys of many lengths."""
    return probes.built(partial(probes.hard_members, VERIFY), inputs)


@verifying("digest.tamper")
def tampered(inputs: Inputs) -> st.SearchStrategy[Probe]:
    """One letter or digit is changed after signing."""
    return probes.built(probes.tampered, inputs).filter(lambda probe: probe.ok is None)


@verifying("digest.exact-match", "digest.one-spelling")
def misspelled_digests(inputs: Inputs) -> st.SearchStrategy[Probe]:
    """The right digest, cut, extended or changed in one place."""
    return probes.built(probes.misspelled, inputs)


@verifying("digest.kid-lookup", "digest.two-keys")
def key_rings(inputs: Inputs) -> st.SearchStrategy[Probe]:
    """Several keys with similar kids; the action names its own, another or none of them."""
    return probes.built(probes.key_ring, inputs)


@verifying("digest.strict-input", "digest.field-types", "digest.key-length")
def defects(inputs: Inputs) -> st.SearchStrategy[Probe]:
    """One thing to refuse, under the digest that a lenient verifier would expect."""
    return probes.built(partial(probes.with_a_defect, VERIFY), inputs)
