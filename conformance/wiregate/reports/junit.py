"""JUnit XML. It shows a failure exactly when the run's exit status is not 0."""

from xml.etree import ElementTree as ET

from wiregate.engine.results import Report, Result
from wiregate.engine.rules import catalogue
from wiregate.engine.text import printable
from wiregate.reports.lessons import explained, grouped, step_line
from wiregate.reports.mistakes import Mistake

_COUNTED = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def _details(result: Result) -> str:
    rule = catalogue().get(result.broken or "")
    lines = [f"{rule.id} ({rule.level}; {rule.ground}): {rule.text}"] if rule else []
    lines += [f"{label}: {text}" for label, text in explained(Mistake(result, [result]))]
    lines += map(step_line, result.timeline or ())
    return "\n".join(map(printable, lines))


def _add_case(suite: ET.Element, result: Result, strict: bool) -> None:
    case = ET.SubElement(suite, "testcase", classname=printable(result.suite))
    case.attrib |= {"name": printable(result.case), "time": f"{result.seconds:.4f}"}
    if result.status == "pass":
        return
    if not result.blocks(strict):
        tag = "skipped"
    else:
        tag = "failure" if result.status in ("fail", "warn") else "error"
    message = printable(f"{result.status}: {result.waiver or result.message}")
    ET.SubElement(case, tag, message=message).text = _details(result)


def to_junit(report: Report) -> str:
    root = ET.Element("testsuites", name="wiregate", time=f"{report.seconds:.3f}")
    for name, results in grouped(report.results, lambda result: result.suite).items():
        suite = ET.SubElement(root, "testsuite", name=printable(name))
        for result in results:
            _add_case(suite, result, report.strict)
    unexplained = report.exit_status and not any(r.blocks(report.strict) for r in report.results)
    if problems := report.problems or ([report.verdict] if unexplained else []):
        suite = ET.SubElement(root, "testsuite", name="run")
        for number, problem in enumerate(problems, 1):
            case = ET.SubElement(suite, "testcase", classname="run", name=f"problem-{number}")
            ET.SubElement(case, "error", message=printable(problem))
    for element in (root, *root):
        element.set("tests", str(len(element.findall(".//testcase"))))
        for attribute, tag in _COUNTED.items():
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    ET.indent(root)
    return ET.tostring(root, encoding="unicode", xml_declaration=True) + "\n"
