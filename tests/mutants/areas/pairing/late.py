"""Mistakes that show only when a timer fires."""

from tests.mutants.mutant import later, mutant

NOT_OWNER = '                raise Refusal("not-owner",'
ANYWAY = later("self._hosts._clock", "self._perform(request)")

MUTANTS = [
    mutant(
        *("serves-a-stranger-later", "control.owner-only", "pairing.control", NOT_OWNER),
        f"                request['type'] == 'restore' and {ANYWAY}\n{NOT_OWNER}",
        case="*/strangers-request-does-nothing/another-owner",
    ),
]
