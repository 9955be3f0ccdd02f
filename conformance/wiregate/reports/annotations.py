"""GitHub's workflow commands, which put each mistake on a pull request's checks."""

from collections.abc import Iterable, Iterator

from wiregate.engine.results import Report
from wiregate.engine.text import clip, count, printable
from wiregate.reports.lessons import explained, grounds, headline
from wiregate.reports.mistakes import mistakes
from wiregate.reports.standings import unlinked


def _escaped(text: str) -> str:
    return clip(printable(text), 8000).replace("%", "%25")


def _command(kind: str, title: str, lines: Iterable[str]) -> str:
    title = _escaped(title).replace(":", "%3A").replace(",", "%2C")
    return f"::{kind} title={title}::{'%0A'.join(map(_escaped, lines))}\n"


def _commands(report: Report) -> Iterator[str]:
    """The verdict is first, since GitHub shows only ten annotations of a kind for a step."""
    if report.exit_status:
        yield _command("error", f"wiregate: {report.verdict}", [headline(report), *report.problems])
    for mistake in mistakes(report.results):
        example = mistake.example
        blocks = any(result.blocks(report.strict) for result in mistake.results)
        title = f"{example.broken or example.status} ({count(len(mistake.results), 'case')})"
        lines = [f"{unlinked(mistake.rule.text)} ({grounds(mistake)})"] if mistake.rule else []
        lines += [f"{label}: {text}" for label, text in explained(mistake)]
        yield _command("error" if blocks else "warning", title, lines)


def to_annotations(report: Report) -> str:
    return "".join(_commands(report))
