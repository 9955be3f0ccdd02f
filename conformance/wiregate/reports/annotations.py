"""GitHub's workflow commands, which put each mistake on a pull request's checks."""

from collections.abc import Iterable, Iterator

from wiregate.engine.results import Report
from wiregate.engine.text import clip, count, printable
from wiregate.reports.lessons import evidence, headline, lessons
from wiregate.reports.standings import unlinked_text


def _escaped(text: str) -> str:
    return clip(printable(text), 1000).replace("%", "%25")


def _command(kind: str, title: str, lines: Iterable[str]) -> str:
    title = _escaped(title).replace(":", "%3A").replace(",", "%2C")
    return f"::{kind} title={title}::{'%0A'.join(map(_escaped, lines))}\n"


def _commands(report: Report) -> Iterator[str]:
    """The verdict is first, since GitHub shows only ten annotations of a kind for a step."""
    if report.exit_status:
        yield _command("error", f"wiregate: {report.verdict}", [headline(report), *report.problems])
    for lesson in lessons(report.results):
        example = lesson.example
        blocks = any(result.blocks(report.strict) for result in lesson.results)
        title = f"{example.broken or example.status} ({count(len(lesson.results), 'case')})"
        lines = [unlinked_text(lesson.rule)] if lesson.rule else []
        lines += [f"{label}: {text}" for label, text in evidence(example)]
        yield _command("error" if blocks else "warning", title, lines)


def to_annotations(report: Report) -> str:
    return "".join(_commands(report))
