"""From results to a verdict."""

from collections.abc import Sequence

from wiregate.engine.results import Result, Verdict


def decide(
    results: Sequence[Result], problems: Sequence[str], strict: bool, stopped: bool = False
) -> Verdict:
    blocking = [result for result in results if result.blocks(strict)]
    if any(result.ran for result in blocking):
        return "does not conform"
    if stopped or any(result.unreached for result in results):
        return "could not run"
    if not any(result.judged for result in results):
        return "could not run"
    if problems or any(not result.not_covered for result in blocking):
        return "does not conform"
    # Under --strict nothing may be left out, but the machine is not the product's fault.
    return "could not run" if blocking else "conforms"
