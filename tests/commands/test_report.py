import json

import pytest

from tests.support.reports import FORMAT, ORDER, doctored_report, report, result, save

FAR_STEP = {"at_ms": 10**400, "sender": "a", "receiver": "b", "text": "c"}


@pytest.fixture(autouse=True)
def stored(tmp_path):
    save(report(result("a"), result("b", rules=[FORMAT]), name="good"), tmp_path / "good.json")
    save(report(result("a"), result("b", "fail", [FORMAT]), name="bad"), tmp_path / "bad.json")


def test_reports_stand_side_by_side(wiregate, tmp_path):
    outcome = wiregate("report", "good.json", "bad.json", "--html", "out dir/both.html")
    lines = [" ".join(line.split()) for line in outcome.stdout.splitlines()]
    assert outcome.status == 0
    assert "Verdict CONFORMS DOES NOT CONFORM" in lines
    assert f"{FORMAT} pass 1/1 fail 1/1" in lines
    assert ORDER not in outcome.stdout
    assert "bad 1.0" in (tmp_path / "out dir/both.html").read_text(encoding="utf-8")
    assert ORDER in wiregate("report", "good.json", "bad.json", "--verbose").stdout


def test_a_report_saved_with_a_bom_and_crlf_reads_the_same(wiregate, tmp_path):
    clean = (tmp_path / "bad.json").read_bytes()
    (tmp_path / "saved.json").write_bytes(b"\xef\xbb\xbf" + clean.replace(b',"', b',\r\n"'))
    shown = [wiregate("report", name, "--markdown").stdout for name in ("bad.json", "saved.json")]
    assert shown[0] == shown[1]
    assert "does not conform" in shown[0]


@pytest.mark.parametrize("copies", [1, 2])
def test_a_doctored_report_cannot_drive_the_terminal(wiregate, tmp_path, copies):
    outcome = wiregate("report", *[save(doctored_report(), tmp_path / "r.json")] * copies)
    assert outcome.status == 0
    assert "[red]x[/red]" in outcome.stdout
    assert all(line.isprintable() for line in outcome.stdout.splitlines())


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"does not conform"', '"conforms"', "its results do not"),
        ('"ran":true', f'"timeline":[{json.dumps(FAR_STEP)}]', "impossible time"),
        ('"format":1', '"format":2', "format version"),
        ("]}", "", "not valid JSON"),
    ],
    ids=["verdict", "time", "format", "cut"],
)
def test_a_report_that_cannot_be_believed_is_refused(wiregate, tmp_path, old, new, cause):
    path = tmp_path / "bad.json"
    path.write_text(path.read_text().replace(old, new))
    outcome = wiregate("report", path)
    assert outcome.status == 2
    assert cause in outcome.stderr


def test_it_does_not_write_the_page_over_a_report(wiregate, tmp_path):
    before = (tmp_path / "good.json").read_bytes()
    assert wiregate("report", "bad.json", "good.json", "--html", "good.json").status == 2
    assert (tmp_path / "good.json").read_bytes() == before
