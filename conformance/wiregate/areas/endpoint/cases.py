"""The vectors, then the properties. Each property's rules have one level."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from random import Random

from hypothesis import strategies as st

from wiregate.areas.endpoint import urls
from wiregate.areas.endpoint.diagnosis import diagnose
from wiregate.areas.endpoint.oracle import demand, kind_of
from wiregate.engine.link import JsonObject
from wiregate.engine.neighbours import aimed, shorter
from wiregate.engine.probe import Probe
from wiregate.engine.properties import Inputs, generated
from wiregate.engine.schemas import op_reasons
from wiregate.engine.vectors import Vectors

OP = "endpoint.check"


def _rules(names: str) -> tuple[str, ...]:
    return tuple(f"endpoint.{name}" for name in names.split())


VALID = _rules("wss-any-host ws-loopback path scheme-case port")
HOSTS = _rules("ws-needs-loopback ws-canonical unspecified look-alike")
NAMES = _rules("ws-needs-loopback localhost-subdomain localhost-dot ws-canonical look-alike")
PARTS = _rules("absolute scheme userinfo query fragment port")
EVERY_MUST = tuple(dict.fromkeys(VALID + HOSTS + NAMES + PARTS))
ADVICE = _rules("wss-canonical mapped-dotted host-syntax stray-characters usable-port trim")


def judge(url: str, twin: JsonObject | None = None) -> Probe | None:
    if (demanded := demand(url)) is None:
        return None
    if demanded.accept:
        return Probe(OP, demanded.rule, {"url": url}, {})
    # Generated text may hold a second fault, so only the vectors check the reason.
    reasons = tuple(sorted(op_reasons(OP)))
    return Probe(OP, demanded.rule, {"url": url}, refused=reasons, twin=twin)


def smaller(probe: Probe) -> Iterator[Probe]:
    url = probe.params["url"]
    scheme, slashes, rest = url.partition("://")
    simpler = [scheme.lower() + slashes + rest, url.lower(), scheme + slashes + rest.split("/")[0]]
    if ":" in rest:
        simpler.append(url.rpartition(":")[0])
    for text in (*simpler, *shorter(url)):
        candidate = judge(text)
        if candidate is None or text == url or candidate.ok != probe.ok:
            continue
        # A valid URL that loses its path or port shows the rule for what remains.
        if candidate.rule == probe.rule or (
            probe.ok == {} and {candidate.rule, probe.rule} <= {*VALID}
        ):
            yield candidate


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


vectors = Vectors("endpoint", diagnose, plainer=plainer)


def _valid_url(rng: Random, large: bool) -> urls.Url:
    """One that may serve as a twin, unless it is too long for that."""
    while True:
        url = urls.plausible(rng, large)
        demanded = demand(str(url)[:1500])
        if demanded and demanded.accept:
            return url


def _changed(
    inputs: Inputs, rules: tuple[str, ...], *changes: Callable[[Random, urls.Url], str]
) -> st.SearchStrategy[Probe]:
    def make(rng: Random) -> Probe | None:
        url = _valid_url(rng, inputs.large)
        return judge(rng.choice(changes)(rng, url), twin={"url": str(url)[:1500]})

    return aimed(make, rules)


endpoint_property = partial(generated, op=OP, diagnose=diagnose, smaller=smaller, plainer=plainer)


@endpoint_property(*VALID, examples=45)
def valid_urls(inputs: Inputs) -> st.SearchStrategy[Probe]:
    """Names and canonical addresses in any letter case, with ports and paths."""
    return _changed(inputs, VALID, lambda _rng, url: str(url))


@endpoint_property(*HOSTS, examples=45)
def address_spellings(inputs: Inputs) -> st.SearchStrategy[Probe]:
    """Loopback, remote and unspecified addresses: short, octal, hex, padded, zoned, disguised."""
    return _changed(inputs, HOSTS, urls.odd_address)


@endpoint_property(*NAMES, examples=25)
def near_loopback_names(inputs: Inputs) -> st.SearchStrategy[Probe]:
    """Hosts that start with, end in or look like a loopback host."""
    return _changed(inputs, NAMES, urls.odd_name)


@endpoint_property(*PARTS, examples=30)
def extra_parts(inputs: Inputs) -> st.SearchStrategy[Probe]:
    """A valid URL with one part added, removed or spoiled."""
    return _changed(inputs, PARTS, urls.extra_part)


@endpoint_property(*EVERY_MUST, examples=60)
def one_edit(inputs: Inputs) -> st.SearchStrategy[Probe]:
    """A valid URL with one character added, changed, moved or removed."""
    return _changed(inputs, EVERY_MUST, urls.edited)


@endpoint_property(*ADVICE, examples=25)
def advice(inputs: Inputs) -> st.SearchStrategy[Probe]:
    """The same changes, where they touch only a SHOULD."""
    return _changed(inputs, ADVICE, urls.odd_address, urls.extra_part, urls.edited)


@endpoint_property("endpoint.kind", examples=20, smaller=None)
def kinds(inputs: Inputs) -> st.SearchStrategy[Probe]:
    """The kind of any valid host, if the adapter reports one."""

    def make(rng: Random) -> Probe:
        host = _valid_url(rng, inputs.large).host
        return Probe(OP, "endpoint.kind", {"url": f"wss://{host}"}, {"kind": kind_of(host)})

    return aimed(make, ["endpoint.kind"])
