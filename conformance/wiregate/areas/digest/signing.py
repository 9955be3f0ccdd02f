"""The suite `digest-sign`."""

from functools import partial

from hypothesis import strategies as st

from wiregate.areas.digest import probes
from wiregate.areas.digest.diagnosis import diagnose
from wiregate.areas.digest.probes import SIGN
from wiregate.areas.digest.restating import for_op
from wiregate.engine.probe import Probe
from wiregate.engine.properties import Inputs, generated
from wiregate.engine.vectors import Vectors

vectors = Vectors("digest", diagnose, for_op(SIGN), probes.plainer)
signing = partial(generated, op=SIGN, examples=40, diagnose=diagnose, plainer=probes.plainer)


@signing("digest.canonical-bytes", smaller=probes.smaller_args)
def hard_args(inputs: Inputs) -> st.SearchStrategy[Probe]:
    """Actions whose args are written differently by different serializers."""
    return probes.built(partial(probes.hard_args, SIGN), inputs)


@signing("digest.hmac")
def hard_members_and_keys(inputs: Inputs) -> st.SearchStrategy[Probe]:
    """Actions with unusual ids and extra members, under keys of many lengths."""
    return probes.built(partial(probes.hard_members, SIGN), inputs)


@signing("digest.strict-input", "digest.field-types", "digest.key-length")
def defects(inputs: Inputs) -> st.SearchStrategy[Probe]:
    """One thing to refuse, in the action or the key."""
    return probes.built(partial(probes.with_a_defect, SIGN), inputs)
