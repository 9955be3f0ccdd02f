"""The vectors, then the properties. Each property's rules have one level."""

import re
from collections.abc import Callable, Iterator

from wiregate.areas.endpoint import urls
from wiregate.areas.endpoint.diagnosis import diagnose
from wiregate.areas.endpoint.oracle import OP, judge, kind_of
from wiregate.engine.neighbours import shorter
from wiregate.engine.probe import Probe
from wiregate.engine.pure_suite import Draw, PureSuite, rules_of

VALID = rules_of("endpoint", "wss-any-host ws-loopback path scheme-case port")
HOSTS = rules_of("endpoint", "ws-needs-loopback ws-canonical unspecified look-alike")
NAMES = rules_of(
    "endpoint", "ws-needs-loopback localhost-subdomain localhost-dot ws-canonical look-alike"
)
PARTS = rules_of("endpoint", "absolute scheme userinfo query fragment port")
EVERY_MUST = tuple(dict.fromkeys(VALID + HOSTS + NAMES + PARTS))
ADVICE = rules_of(
    "endpoint", "wss-canonical mapped-dotted host-syntax stray-characters usable-port trim"
)


def simpler(probe: Probe) -> Iterator[Probe | None]:
    url = probe.params["url"]
    scheme, slashes, rest = url.partition("://")
    texts = [scheme.lower() + slashes + rest, url.lower(), scheme + slashes + rest.split("/")[0]]
    if ":" in rest:
        texts.append(url.rpartition(":")[0])
    return map(judge, (*texts, *shorter(url)))


def plainer(probe: Probe) -> Iterator[Probe]:
    """A valid URL's scheme and host alone. For a host that `ws` refuses, a plainly remote one."""
    url = probe.params["url"].strip()
    origin = re.match(r"(?i)(wss?)(://(?:\[.*?\]|[^:/]*))", url)
    if origin and probe.ok is not None:
        control = judge(origin[1].lower() + origin[2])
    else:
        control = judge("ws://h.example") if probe.rule in NAMES else None
    if control and (control.ok is None) == (probe.ok is None):
        yield control


suite = PureSuite("endpoint", OP, diagnose, plainer, simpler, aimed=True)


def _valid_url(draw: Draw) -> urls.Url:
    """One that may serve as a twin, unless it is too long for that."""
    while True:
        url = urls.plausible(draw, draw.large)
        if (probe := judge(str(url)[:1500])) and probe.ok is not None:
            return url


def _changed(draw: Draw, change: Callable[[Draw, urls.Url], str]) -> Probe | None:
    url = _valid_url(draw)
    return judge(change(draw, url), twin=str(url)[:1500])


@suite.generated(*VALID, examples=45)
def valid_urls(draw: Draw) -> Probe | None:
    """Names and canonical addresses in any letter case, with ports and paths."""
    return judge(str(_valid_url(draw)))


@suite.generated(*HOSTS, examples=45)
def address_spellings(draw: Draw) -> Probe | None:
    """Loopback, remote and unspecified addresses: short, octal, hex, padded, zoned, disguised."""
    return _changed(draw, urls.odd_address)


@suite.generated(*NAMES, examples=25)
def near_loopback_names(draw: Draw) -> Probe | None:
    """Hosts that start with, end in or look like a loopback host."""
    return _changed(draw, urls.odd_name)


@suite.generated(*PARTS, examples=30)
def extra_parts(draw: Draw) -> Probe | None:
    """A valid URL with one part added, removed or spoiled."""
    return _changed(draw, urls.extra_part)


@suite.generated(*EVERY_MUST, examples=60)
def one_edit(draw: Draw) -> Probe | None:
    """A valid URL with one character added, changed, moved or removed."""
    return _changed(draw, urls.edited)


@suite.generated(*ADVICE, examples=25)
def advice(draw: Draw) -> Probe | None:
    """The same changes, where they touch only a SHOULD."""
    return _changed(draw, draw.choice((urls.odd_address, urls.extra_part, urls.edited)))


@suite.generated("endpoint.kind", examples=20, simpler=lambda _probe: ())
def kinds(draw: Draw) -> Probe:
    """The kind of any valid host, if the adapter reports one."""
    host = _valid_url(draw).host
    return Probe(OP, "endpoint.kind", {"url": f"wss://{host}"}, {"kind": kind_of(host)})
