"""From results to a verdict."""

from collections.abc import Sequence

from wiregate.engine.results import Result, Verdict


def decide(
    results: Sequence[Result], problems: Sequence[str], strict: bool, stopped: bool = False
) -> Verdict:
    if stopped:
        failed = any(result.ran and result.blocks(strict) for result in results)
        return "does not conform" if failed else "could not run"
    if not any(result.ran for result in results):
        return "could not run"
    if problems or any(result.blocks(strict) for result in results):
        return "does not conform"
    if any(result.status == "error" and not result.ran for result in results):
        return "could not run"
    return "conforms"
