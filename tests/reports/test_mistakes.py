from tests.support.reports import BOM, FORMAT, ORDER, result
from wiregate.engine.errors import Step, Violation
from wiregate.engine.secrets import Secrets
from wiregate.live.timeline import attach_timeline
from wiregate.live.trace import Entry
from wiregate.reports.lessons import telling_steps
from wiregate.reports.mistakes import mistakes

SYNTAX = "canonical-json.syntax"


def failed(name, rule, message):
    return result(name, "fail", [rule], message=message, timeline=[Step(0, "a", "b", "c")])


def test_cases_that_saw_the_same_thing_are_one_mistake_under_the_rule_that_it_breaks_most():
    results = [
        result("w", "warn", [BOM], message="it was accepted"),
        failed("a", ORDER, "act-1 ran"),
        *(result(f"p{n}") for n in range(5)),
        failed("b", FORMAT, "act-2 ran"),
        failed("c", FORMAT, "act-30 ran"),
        failed("d", SYNTAX, "a key is in the log"),
    ]
    assert [(m.example.broken, len(m.results), m.also_broken) for m in mistakes(results)] == [
        (FORMAT, 3, [ORDER]),
        (SYNTAX, 1, []),
        (BOM, 1, []),
    ]


def test_a_timeline_folds_set_up_and_polls_and_marks_the_cause():
    login = [Entry("client", "sso", "request", name="GET", target="/a", arranging=True)] * 9
    expiry = '{"id":"act-7","expires_at":"1970-01-01T00:01:01Z"}'
    polls = [Entry("runner", "client", "op", name="status"), Entry("client", "runner", body="up")]
    ran = Entry("client", "runner", "event", name="executed", data={"id": "act-7"}, by_subject=True)
    later = [Entry("client", "server", body=f"step {n}", by_subject=True) for n in range(50)]
    finding = Violation("act-7 ran, and must not have")

    trace = [*login, Entry("server", "client", "message", expiry), *polls * 40, ran, *later]
    attach_timeline(finding, trace, 1000, Secrets(), of_server=False)

    assert [(step.text[:19], step.mark) for step in finding.timeline[:4]] == [
        ("(9 steps of set-up)", None),
        (expiry[:19], "led"),
        ("(3 earlier steps)", None),
        ('event executed {"id', "broke"),
    ]
    assert "(at 60 s)" in finding.timeline[1].text
    assert [step.mark for step in telling_steps(finding.timeline, 4)] == [
        "led",
        "broke",
        None,
        None,
    ]


def test_the_example_is_a_case_about_the_broken_rule():
    bystander = failed("a", FORMAT, "act-1 ran").model_copy(update={"rules": [ORDER]})
    (mistake,) = mistakes([bystander, own := failed("b", FORMAT, "act-2 ran")])
    assert mistake.example is own
