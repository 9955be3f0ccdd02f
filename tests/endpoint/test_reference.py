import doctest
import json
import subprocess
from ipaddress import ip_address
from random import Random

import pytest

import wiregate_ref.endpoint
from tests.support.programs import require_program
from wiregate.areas.endpoint import urls
from wiregate.areas.endpoint.oracle import judge
from wiregate.engine.vectors import load_vectors
from wiregate_ref.endpoint import Endpoint, check_endpoint, classify_host
from wiregate_ref.refusal import Refusal

PARSE_ALL = """
const urls = JSON.parse(require("node:fs").readFileSync(0, "utf8"));
const read = (url) => (URL.canParse(url) ? [new URL(url).hostname, new URL(url).port] : null);
console.log(JSON.stringify(urls.map(read)));
"""


def accepted(url):
    try:
        return check_endpoint(url)
    except Refusal:
        return None


def under_node(texts):
    """Each URL's host and port, or None. Node only parses them."""
    command = [require_program("node"), "-e", PARSE_ALL]
    done = subprocess.run(
        command, input=json.dumps(texts).encode(), capture_output=True, check=True
    )
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def many_urls():
    """The vectors, generated URLs, and every one-piece neighbour of each loopback form."""
    found = {vector.params["url"] for vector in load_vectors("endpoint").values()}
    rng = Random(0)
    for change in (urls.odd_address, urls.odd_name, urls.extra_part, urls.edited):
        found |= {change(rng, urls.plausible(rng, large=False)) for _ in range(2000)}
    for host in ("localhost", "127.0.0.1", "[::1]", "[::ffff:127.0.0.1]"):
        url = f"ws://{host}:80/a"
        for piece in ("", *map(chr, range(256)), *urls.EDITS):
            found |= {
                url[:at] + piece + url[at + cut :] for at in range(len(url)) for cut in (0, 1)
            }
    return sorted(found)


def test_the_example_runs():
    assert doctest.testmod(wiregate_ref.endpoint) == (0, 1)


def test_node_finds_a_loopback_host_in_every_accepted_ws_url(many_urls):
    plain = {url: each for url in many_urls if (each := accepted(url)) and not each.secure}
    assert len(plain) > 2000

    for (url, endpoint), parsed in zip(plain.items(), under_node(list(plain)), strict=True):
        if parsed is None:  # Node trims only ASCII, so it connects nowhere.
            assert not url.isascii(), url
            continue
        host, port = parsed
        assert int(port or 80) == endpoint.port, url
        if host != "localhost":
            address = ip_address(host.strip("[]"))
            assert (getattr(address, "ipv4_mapped", None) or address).is_loopback, url
            assert address == ip_address(endpoint.host), url


def test_whatever_node_reads_as_unspecified_must_be_refused(many_urls):
    parsed = zip(many_urls, under_node(many_urls), strict=True)
    zeros = [url for url, read in parsed if read and read[0] in ("0.0.0.0", "[::]", "[::ffff:0:0]")]
    assert len(zeros) > 100
    assert [
        url for url in zeros if accepted(url) or judge(url) is None or judge(url).ok == {}
    ] == []


def test_the_reference_meets_every_demand_of_the_oracle(many_urls):
    for url in many_urls:
        probe = judge(url)
        assert probe is None or (probe.ok is not None) == bool(accepted(url)), url


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("WS://LocalHost", Endpoint(False, "LocalHost", 80, "/", "LocalHost", "localhost")),
        (" wss://h.example/a\n", Endpoint(True, "h.example", 443, "/a", "h.example", "name")),
        ("wss://[::2]:0080", Endpoint(True, "::2", 80, "/", "[::2]:0080", "address")),
        ("wss://h/a é%41", Endpoint(True, "h", 443, "/a%20%C3%A9%41", "h", "name")),
    ],
)
def test_it_gives_what_a_connection_needs(url, expected):
    assert check_endpoint(url) == expected


@pytest.mark.parametrize(
    ("host", "reason"),
    [
        ("bücher.example", "ambiguous-host"),
        ("-h.example", "malformed"),
        ("a" * 64, "malformed"),
        ("a." * 126 + "aa", "malformed"),
        ("::1", "malformed"),
        ("[::ffff:0:1]", "ambiguous-host"),
    ],
)
def test_it_refuses_these_hosts_that_the_rules_leave_open(host, reason):
    with pytest.raises(Refusal) as refusal:
        classify_host(host)
    assert refusal.value.reason == reason


@pytest.mark.parametrize(
    "template",
    [
        "{}",
        "{}://h",
        "wss://{}@h",
        "wss://h?{}",
        "wss://h:{}",
        "ws://{}",
        "wss://[{}]",
        "wss://{}.1",
    ],
)
def test_a_refusal_never_repeats_the_url(template):
    with pytest.raises(Refusal) as refusal:
        check_endpoint(template.format("hunter2"))
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("piece", ["0", "9", "[", ":", ".", "a.", "\ud800"], ids=ascii)
def test_a_huge_authority_is_refused(piece):
    assert not accepted(f"wss://{piece * 200_000}")
    assert not accepted(f"wss://h:{piece * 200_000}")
