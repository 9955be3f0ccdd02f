"""A MUST is stated in a place that can be looked up, or else it names the harm that it prevents."""

import re

import pytest

from tests.support.cli import SHARED_DATA
from wiregate.engine.rules import HARMS, catalogue

SOURCES = {
    "M1 client": "m1-client.txt",
    "Codex client": "codex-remote-client.txt",
    "Mocha client": "mocha-client.txt",
}
PAGES = sorted({rule.page for rule in catalogue().values()})


def places(page):
    for rule in catalogue().values():
        if rule.page == page and rule.origin == "stated":
            yield from ((rule.id, place) for place in (rule.source or "").split("; "))


@pytest.mark.parametrize("page", PAGES)
def test_a_decided_must_names_its_harm_and_harm_is_never_a_should(page):
    harms = {f"harm: {name}" for name in HARMS}
    decided = [r for r in catalogue().values() if r.page == page and r.origin == "decided"]
    assert [r.id for r in decided if (r.source in harms) != (r.level == "MUST")] == []


@pytest.mark.parametrize("page", PAGES)
def test_a_stated_rule_names_its_place(page):
    assert [rule for rule, place in places(page) if not re.fullmatch(r".+ § \S.*", place)] == []


@pytest.mark.parametrize("page", PAGES)
def test_a_place_in_a_products_document_is_one_of_its_headings(page):
    folder = SHARED_DATA.parent / "sources"
    if not folder.is_dir():
        pytest.skip("the products' documents are not in ../shared/sources")
    for rule, place in places(page):
        source, _, heading = place.partition(" § ")
        if re.match(r"M1|Codex (client|remote)|Mocha", source):
            lines = (folder / SOURCES[source]).read_text("utf-8").splitlines()
            assert any(line.strip("#• ").startswith(heading) for line in lines), (rule, place)


@pytest.mark.parametrize(
    "rule",
    [
        "ahp-host.handshake-first",
        "ahp-mocha.loopback-spelling",
        "ahp-mocha.no-redirect",
        "app-server.header-only",
        "pairing.origin-spelling",
        "remote-redaction.encoded",
    ],
)
def test_a_harm_that_no_source_names_still_fails_the_run(rule):
    assert catalogue()[rule].level == "MUST"
