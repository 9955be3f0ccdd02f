"""Reports made up for the code that shows them."""

from wiregate.engine.errors import Step
from wiregate.engine.results import Implementation, Report, Result
from wiregate.engine.verdict import decide

ORDER, FORMAT = "canonical-json.member-order", "canonical-json.number-format"
BOM = "canonical-json.bom"  # A SHOULD.
HOSTILE = (
    "\"'></code></title></script><script>document.title='ran'</script>"
    "<img src=x onerror=\"document.title='ran'\"><a href=//127.0.0.1>link</a>{{7*7}}"
    "` ``` ````\n# heading\n[link](//127.0.0.1) @someone | cell \\| [red]x[/red]"
    "\r\n::error::forged %0A\x1b[2J\u202e\0"
)


def result(name, status="pass", rules=(ORDER,), **evidence):
    broken = rules[0] if status in ("fail", "warn") else None
    stated = {"broken": broken, "ran": status != "unsupported"} | evidence
    return Result(
        case=f"canonical-json/{name}",
        suite="canonical-json",
        rules=list(rules),
        status=status,
        level="SHOULD" if rules[0] == BOM else "MUST",
        **stated,
    )


def report(*results, name="client", **members):
    return Report(
        wiregate="0.1.0",
        implementation=Implementation(name=name, version="1.0"),
        verdict=decide(results, members.get("problems", ()), strict=False),
        seed=0,
        strict=False,
        seconds=1,
        suites=["canonical-json"],
        results=list(results),
        **members,
    )


def doctored_report():
    """Hostile text in every member that takes text."""
    texts = ("case", "suite", "broken", "about", "message", "input", "expected", "actual", "cause")
    members = dict.fromkeys((*texts, "replay", "waiver"), HOSTILE)
    steps = [Step(0, HOSTILE, HOSTILE + "2", HOSTILE), Step(1, HOSTILE, "", HOSTILE)]
    results = [
        Result(**members | changes, rules=[HOSTILE, ORDER], level="MUST", timeline=steps)
        for changes in (
            {"status": "fail"},
            {"status": "fail", "message": "the bytes differ " + HOSTILE, "actual": "<" + HOSTILE},
            {"status": "warn", "broken": ORDER},
            {"status": "waived"},
            {"status": "error", "broken": None},
            {"status": "unsupported", "broken": None, "ran": False},
        )
    ]
    doctored = report(
        *results, name=HOSTILE, left_out={HOSTILE: HOSTILE}, notes=[HOSTILE], problems=[HOSTILE]
    )
    doctored.wiregate, doctored.suites = HOSTILE, [HOSTILE]
    return doctored


def save(stored, path):
    path.write_text(stored.model_dump_json(exclude_none=True), encoding="utf-8")
    return path
