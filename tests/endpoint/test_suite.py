"""The suite passes what the rules allow, and explains what they do not."""

import sys
from itertools import islice
from pathlib import Path
from random import Random

import pytest

from tests.endpoint.other_clients import CHECKS
from tests.support.cli import command_line
from wiregate.areas.endpoint.oracle import judge, kind_of
from wiregate.engine.bindings import Bindings
from wiregate.engine.catalogue import find_suite
from wiregate.engine.rules import catalogue, highest_level
from wiregate.engine.vectors import load_vectors
from wiregate_kit import Refused

HERE = Path(__file__).parent
PROPERTIES = [case for case in find_suite("endpoint").cases(Bindings()) if case.generator]

# What the Visual Studio client was seen to do.
SEEN_ACCEPTED = """
    WS://LocalHost:80/ wss://localhost ws://localhost:0 ws://localhost:65535 ws://localhost:0080
    ws://localhost/@ ws://localhost/%3F ws://127.0.0.0 ws://127.255.255.255 ws://[::1]
    ws://[::ffff:127.0.0.1] ws://[::FFFF:127.9.9.9] wss://0.0.0.1 wss://224.0.0.1
    wss://255.255.255.255 wss://[2001:DB8::1] wss://[64:ff9b::c000:201] wss://localhost.
    wss://a.localhost wss://h.example. wss://h_x.example wss://3d.cafe wss://bücher.example
    wss://h/. wss://h/a/.. wss://h/%2e%2e wss://h// wss://h/a;b wss://h/%zz wss://h/é
"""
SEEN_REFUSED = """
    ws://localhost: ws://localhost:65536 ws://localhost:+80 ws://localhost:-1 ws://localhost:80x
    ws:localhost ws:///localhost ws:// localhost:80 mailto:a@b ws://::1 wss://[127.0.0.1]
    wss://[v1.a] wss://a\\b wss://%6c wss://* wss://a..b \ufeffwss://h http://localhost ws+unix://a
    ws://@localhost ws://:@localhost ws://u@localhost?x ws://localhost? ws://localhost#
    ws://localhost. ws://a.localhost ws://127.0.0.1.example ws://128.0.0.1 ws://[::127.0.0.1]
    ws://[::ffff:192.0.2.1] ws://ｌocalhost ws://127.1 ws://127.0.0.01 ws://0x7f000001
    ws://2130706433 ws://127.0.0.1. ws://127.0.0.256 wss://127.1 wss://192.0.513 wss://0
    wss://0.0.0.0. wss://1.2.3.4.5 wss://h.123 wss://h.0x wss://[0:0:0:0:0:0:0:1] wss://[0::1]
    wss://[::0001] wss://[::ffff:7f00:1] wss://[2001:0db8::1] wss://[2001:db8::1:1:1:1:1]
    wss://[64:ff9b::192.0.2.1] wss://[::1%1] wss://[::1%25lo] wss://[fe80::1%25eth0] wss://[::%1]
    wss://0.0.0.0 wss://[::] wss://[0:0:0:0:0:0:0:0] wss://[::0.0.0.0] wss://[::ffff:0.0.0.0]
    wss://[::ffff:0:0] wss://-h.example
"""


def demand(url):
    """Whether it must be accepted, and under which rule."""
    return (probe := judge(url)) and (probe.ok is not None, probe.rule)


def accepts(name, url):
    try:
        CHECKS[name](url)
    except Refused:
        return False
    return True


def test_the_reference_passes_strictly(wiregate):
    outcome = wiregate("run", "--reference", "--strict", "--suite", "endpoint")
    assert outcome.status == 0, outcome.text


def test_the_oracle_gives_every_vector_its_outcome_and_rule():
    for vector in load_vectors("endpoint").values():
        url = vector.params["url"]
        if vector.rule == "endpoint.kind":
            assert kind_of(url.split("/")[2].rpartition(":")[0]) == vector.ok["kind"]
        else:
            assert demand(url) == (vector.ok is not None, vector.rule), vector.id


def test_no_must_contradicts_what_the_real_client_does():
    accepted = [" ws://localhost\t", "wss://h/a b", "wss://h/a\r\nb", "wss://h/a\0b"]
    refused = ["", " ", "wss://a\tb", "wss://a b", f"wss://{'a' * 64}.example"]
    accepted += SEEN_ACCEPTED.split()
    refused += SEEN_REFUSED.split()
    for seen, urls in ((True, accepted), (False, refused)):
        for url in urls:
            assert accepts("visual_studio", url) == seen, url
            demanded = demand(url)
            if demanded and demanded[0] != seen:
                assert highest_level([demanded[1]]) == "SHOULD", url


@pytest.mark.parametrize(
    ("name", "warnings"),
    [
        ("visual_studio", "usable-port stray-characters wss-canonical"),
        ("lenient", "usable-port stray-characters wss-canonical mapped-dotted host-syntax"),
        ("narrow", "trim"),
    ],
)
def test_a_client_that_keeps_the_musts_conforms(wiregate, name, warnings):
    adapter = command_line(sys.executable, HERE / "other_clients.py", name)

    outcome = wiregate("run", "--adapter", adapter)

    assert outcome.status == 0, outcome.text
    assert outcome.report["suites"] == ["endpoint"]
    assert outcome.results("error", "unsupported") == []
    broken = {result["broken"] for result in outcome.results("warn")}
    assert broken == {f"endpoint.{rule}" for rule in warnings.split()}


def test_a_look_alike_address_is_only_advised_against_under_wss():
    assert accepts("lenient", "wss://192。0。2。1")
    assert demand("wss://192。0。2。1") == (False, "endpoint.wss-canonical")
    assert demand("ws://127。0。0。1") == (False, "endpoint.look-alike")
    assert demand("wss://0。0。0。0") == (False, "endpoint.unspecified")


@pytest.mark.parametrize("case", PROPERTIES, ids=lambda case: case.id)
def test_generated_musts_hold_for_every_permitted_client(case):
    assert len({catalogue()[rule].level for rule in case.rules}) == 1

    for probe in islice(case.generator.draws(Random(0), True), 250):
        assert probe["rule"] in case.rules
        for name in CHECKS:
            if highest_level(case.rules) == "MUST":
                assert accepts(name, probe["params"]["url"]) == ("ok" in probe), name
            assert "twin" not in probe or accepts(name, probe["twin"]["url"]), name


@pytest.mark.parametrize(
    "url",
    [
        *("wss://bücher.example", "wss://h_x.example", "wss://h-.example", "wss://xn--a.example"),
        *("wss://h.1a", "wss://*.example", "wss://a..b", "wss://[v1.a]", "wss://[::192.0.2.1]"),
        *("wss://[::ffff:0.0.0.1]", "wss://[fe80::5efe:c000:201]", "ws://localhost:0080"),
        *("ws://localhost/a b", "ws://localhost/%zz", "ws://localhost/%00", "\ufeffws://localhost"),
        *("ws://localhost\x1c", pytest.param("ws://localhost/" + "a" * 2000, id="long")),
    ],
)
def test_what_the_spec_leaves_open_is_not_judged(url):
    assert demand(url) is None


def test_trusting_a_url_parser_fails_with_a_small_input_and_its_cause(wiregate):
    adapter = command_line("node", HERE / "trusts_the_parser.mjs")

    outcome = wiregate("run", "--adapter", adapter)

    assert outcome.status == 1
    results = {result["case"]: result for result in outcome.results("fail")}
    assert "rewrites the host" in results["endpoint/ws-two-parts"]["cause"]
    assert "empty part" in results["endpoint/empty-query"]["cause"]
    assert len(results["endpoint/generated/address-spellings"]["input"]) < 35
