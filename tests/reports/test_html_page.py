"""The HTML report, in a real browser."""

import sys

import pytest

from tests.support.cli import command_line
from tests.support.reports import BOM, FORMAT, HOSTILE, ORDER, doctored_report, report, result
from wiregate.engine.errors import Step
from wiregate.engine.text import printable
from wiregate.reports.html.page import to_html

REPLAY = "wiregate run --case canonical-json/float --adapter 'node a.js'"
STEPS = [
    Step(0, "client", "server", "POST /token"),
    Step(0, "server", "client", "200", "broke"),
    Step(30_000, "runner", "", "BROKEN: it ran"),
]
MIXED = report(
    result("sorted"),
    result(
        "float",
        "fail",
        [FORMAT],
        message="the bytes differ at offset 2",
        expected="[1]",
        actual="[1.0]",
        replay=REPLAY,
        timeline=STEPS,
    ),
    result("marked", "warn", [BOM], message="it was accepted"),
    result("deep", "error", ["canonical-json.too-deep"], message="the op broke"),
    left_out={"digest": "the target has none of its ops"},
)
WIDTHS = (1280, 380)
COLOUR = "element => getComputedStyle(element).color"
BY_STATUS = {
    "fail": FORMAT,
    "warn": BOM,
    "error": "endpoint.trim",
    "unsupported": "endpoint.kind",
    "waived": "endpoint.usable-port",
    "undecided": "endpoint.mapped-dotted",
    "not covered": "endpoint.host-syntax",
    "kept": ORDER,
}
EVERY_STATUS = report(
    result("sorted"),
    result("float", "fail", [FORMAT, BY_STATUS["undecided"]]),
    *(result(s, s, [BY_STATUS[s]]) for s in ("warn", "error", "unsupported", "waived")),
    result("elsewhere", "unsupported", [BY_STATUS["not covered"]], not_covered=True),
)
# The lowest contrast ratio of any text, against the colours painted under it.
LOWEST_CONTRAST = """() => {
  const pixel = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
  const paint = (colour) => {
    pixel.fillStyle = colour;
    pixel.fillRect(0, 0, 1, 1);
    const [r, g, b] = [...pixel.getImageData(0, 0, 1, 1).data].map(
      (v) => ((v / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const under = (element) => {
    if (element.parentElement) under(element.parentElement);
    return paint(getComputedStyle(element).backgroundColor);
  };
  const texts = [...document.querySelectorAll("main *")].filter((element) =>
    [...element.childNodes].some((node) => node.nodeType === 3 && node.data.trim()));
  return Math.min(...texts.map((element) => {
    const [back, front] = [under(element), paint(getComputedStyle(element).color)];
    return Math.max(back / front, front / back);
  }));
}"""


@pytest.fixture
def show(browser, tmp_path):
    """Opens a page, which may load nothing else and report no error."""
    trouble = []

    def open_page(html, **options):
        path = tmp_path / "page.html"
        path.write_text(html, encoding="utf-8")
        page = browser.new_page(**options)
        page.on("request", lambda r: r.url == path.as_uri() or trouble.append(r.url))
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(error))
        page.goto(path.as_uri())
        return page

    yield open_page
    assert trouble == []


def rules_shown(page):
    return page.locator(".rule:visible > summary code").all_inner_texts()


def test_a_failure_has_its_rule_diff_diagram_and_replay_even_without_scripts(show):
    page = show(to_html([MIXED]), java_script_enabled=False)
    assert page.locator("h2").all_inner_texts() == [
        *("Does not conform", "Mistakes, worst first", "Not tested", "Rules")
    ]
    assert "digest" in page.inner_text("#not-tested")
    assert "the op broke" in page.inner_text("#not-tested")
    rule = page.locator(".mistake[open]", has_text=FORMAT)
    assert "as ECMAScript writes a double" in rule.inner_text()
    assert rule.locator(".actual mark").all_inner_texts() == [".0"]
    assert rule.locator(".actual .differs b").all_inner_texts() == ["2E", "30", "5D"]
    assert rule.locator(".replay code").inner_text() == REPLAY
    assert rule.locator("li time").all_inner_texts() == ["0.000 s", "", "30.000 s"]
    heads = [head.bounding_box() for head in rule.locator(".heads b").all()]
    arrow = rule.get_by_role("img", name="server to client").bounding_box()
    centres = [head["x"] + head["width"] / 2 for head in heads]
    assert [arrow["x"], arrow["x"] + arrow["width"]] == pytest.approx(centres, abs=1)
    assert rule.locator(".leftward code").all_inner_texts() == ["broke the rule 200"]


def test_it_is_used_by_keyboard_alone(show):
    page = show(to_html([MIXED]), permissions=["clipboard-read", "clipboard-write"])

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    assert rules_shown(page) == [FORMAT, BOM, "canonical-json.too-deep"]
    press("Tab", "Tab", "Tab", "Tab", "Tab", "Enter")
    page.get_by_role("button", name="Copied").wait_for()
    assert page.evaluate("navigator.clipboard.readText()") == REPLAY
    page.focus(".skip")
    press("Enter", "Tab", "ArrowRight")
    assert rules_shown(page) == [ORDER]
    press("/", *"JSON/FLOAT", "Enter")
    assert rules_shown(page) == [FORMAT]
    assert page.inner_text("output").startswith("1 of ")


@pytest.mark.parametrize("width", WIDTHS)
def test_each_status_has_a_filter_and_a_colour_and_search_goes_past_any_filter(show, width):
    page = show(to_html([EVERY_STATUS]), viewport={"width": width, "height": 700})
    colours = set()
    for status, rule in BY_STATUS.items():
        page.locator(f'input[value="{status}"]').check()
        assert rules_shown(page) == [rule]
        colours.add(page.locator(".rule:visible .pill").first.evaluate(COLOUR))
    assert len(colours) == len(BY_STATUS)
    assert page.evaluate(LOWEST_CONTRAST) >= 4.5
    for rule in (FORMAT, "relay.single-bearer"):
        page.get_by_label("Search rules and cases").fill(rule)
        assert rule in rules_shown(page)


@pytest.mark.parametrize("width", WIDTHS)
def test_what_was_not_tested_is_named(show, width):
    page = show(to_html([EVERY_STATUS]), viewport={"width": width, "height": 700})
    for summary in page.locator("#not-tested > .card > details > summary").all():
        summary.click()
    no_case, undecided = page.locator(".lacking").all_inner_texts()
    assert ("relay.single-bearer" in no_case, FORMAT in no_case) == (True, False)
    assert BY_STATUS["undecided"] in undecided
    assert page.locator(".never", has_text="endpoint.md").locator("li").count() > 0
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_it_is_legible_in_light_in_dark_and_on_a_phone(show):
    backgrounds = set()
    for scheme in ("light", "dark"):
        page = show(to_html([MIXED]), color_scheme=scheme, viewport={"width": 380, "height": 700})
        assert page.evaluate(LOWEST_CONTRAST) >= 4.5
        assert page.evaluate("document.documentElement.scrollWidth") <= 380
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2


@pytest.mark.parametrize("width", WIDTHS)
def test_side_by_side_only_real_differences_count_and_every_column_shows(show, width):
    mended = result("float", rules=[FORMAT])
    other = report(result("sorted"), mended, result("new", "fail", ["future.rule"]), name="other")
    page = show(to_html([other, MIXED]), viewport={"width": width, "height": 700})

    assert page.locator(".verdict .subject").all_inner_texts() == ["other 1.0", "client 1.0"]
    page.get_by_role("radio", name="Differ").check()
    assert rules_shown(page) == [FORMAT]
    cells = page.locator(".rule:visible > summary .pill")
    assert cells.all_inner_texts() == ["pass 1/1", "fail 1/1"]
    assert all(box["x"] + box["width"] <= width for box in (c.bounding_box() for c in cells.all()))
    page.get_by_label("Kept").check()
    assert rules_shown(page) == [ORDER]
    page.get_by_label("Need attention").check()
    page.get_by_label("Area").select_option("other")
    assert rules_shown(page) == ["future.rule"]


def assert_only_text(page):
    assert page.title() != "ran"
    assert page.locator("script").count() == page.locator("a").count() == 1
    assert page.locator("img, [onerror]").count() == 0
    assert not set("\x1b\u202e\0") & set(page.content())


def test_a_doctored_report_stays_text(show):
    for reports in ([doctored_report()], [doctored_report(), doctored_report()]):
        page = show(to_html(reports))
        assert_only_text(page)
        assert page.locator(".replay code").first.text_content() == printable(HOSTILE)


def test_an_adapters_hostile_text_stays_text(show, wiregate, tmp_path):
    (tmp_path / "hostile.py").write_text(
        "from wiregate_kit import serve\n"
        f"text = {HOSTILE!r}\n"
        "serve(text, text, {'canonicalize': lambda p: {'canonical': text.encode()}})\n"
    )
    adapter = command_line(sys.executable, "hostile.py")
    outcome = wiregate("run", "--adapter", adapter, "--case", "*/array-of-*", "--html", "r.html")
    assert outcome.status == 1
    page = show((tmp_path / "r.html").read_text(encoding="utf-8"))
    assert_only_text(page)
    assert "<script>document.title='ran'</script>" in page.inner_text(".mistake dd.actual")
