"""The pure policies: which relay, and which links."""

from hypothesis import strategies as st

from wiregate.engine.alphabets import text_of
from wiregate.engine.probe import Probe
from wiregate.engine.properties import Inputs, generated
from wiregate.engine.vectors import Vectors

CANONICAL = "pairing.origin-canonical"
LINK = "vscode://mocha.mocha-client/connect"

vectors = Vectors("pairing-policy")

_label = st.builds(str.__add__, text_of("abhlxz", 1, 1), text_of("abefhlostxz0179", 8))
_names = st.builds("{}.{}.example".format, _label, _label)
_ports = st.one_of(st.just(""), st.integers(1024, 65535).map(":{}".format))
_octet = st.integers(0, 255)


def _origin(url: str, rule: str, accepted: str | None = None, twin: str = "") -> Probe:
    params = {"settings": {"user": url}}
    if accepted:
        return Probe("pairing.origin", rule, params, {"origin": accepted})
    return Probe("pairing.origin", rule, params, None, ("origin",), {"settings": {"user": twin}})


@generated("pairing.origin-secure", op="pairing.origin", examples=40)
def http_is_refused_off_loopback(_: Inputs) -> st.SearchStrategy[Probe]:
    """Names and addresses that only look local are refused under http, and pass under https."""
    hosts = st.one_of(
        _names,
        st.builds(
            "{}{}".format, st.sampled_from(["localhost.", "127.0.0.1.", "localhost"]), _names
        ),
        st.builds("{}localhost".format, _label),
        st.builds("{}.{}.{}.1".format, st.sampled_from([10, 126, 128, 192]), _octet, _octet),
    )
    return st.builds(
        lambda scheme, host, port: _origin(
            f"{scheme}://{host}{port}", "pairing.origin-secure", twin=f"https://{host}{port}"
        ),
        st.sampled_from(["http", "http", "HTTP", "ws", "ftp"]),
        hosts,
        _ports,
    )


@generated(
    "pairing.origin-plain", "pairing.origin-spelling", CANONICAL, op="pairing.origin", examples=30
)
def origin_with_more_is_refused(_: Inputs) -> st.SearchStrategy[Probe]:
    """A good origin is refused once something is added to it, or its host is spelled oddly."""
    plain = ["http://{x}@127.0.0.1{port}", *(f"http://127.0.0.1{{port}}{c}{{x}}" for c in "/?#")]
    spelled = ["http://127.1{port}", "http://0x7f.0.0.1{port}"]
    shapes = [(shape, "pairing.origin-plain") for shape in plain]
    shapes += [(shape, CANONICAL) for shape in spelled]
    shapes += [("http://{x}.localhost{port}", "pairing.origin-spelling")]
    return st.builds(
        lambda shape, x, port: _origin(
            shape[0].format(x=x, port=port), shape[1], twin=f"http://127.0.0.1{port}"
        ),
        st.sampled_from(shapes),
        _label,
        _ports,
    )


@generated("pairing.user-setting-only", op="pairing.origin", examples=20)
def workspace_value_is_ignored(_: Inputs) -> st.SearchStrategy[Probe]:
    """Whatever the workspace says, the origin is the user's, or there is none."""

    def probe(user: str, workspace: str, unset: bool) -> Probe:
        both = {"settings": {"user": user, "workspace": workspace}}
        rule = "pairing.user-setting-only"
        if unset:
            alone = {"settings": {"workspace": workspace}}
            return Probe("pairing.origin", rule, alone, None, ("origin",), both)
        return Probe("pairing.origin", rule, both, {"origin": user})

    origins = st.builds("https://{}{}".format, _names, _ports)
    return st.builds(probe, origins, origins | st.just("http://127.0.0.1:9"), st.booleans())


@generated("pairing.link-carries-nothing", "pairing.link-target", op="pairing.link", examples=30)
def link_with_more_is_refused(_: Inputs) -> st.SearchStrategy[Probe]:
    """Whatever follows the connect link, under whatever name, it is refused."""
    names = st.sampled_from(["token", "code", "relay", "access_token", "state"]) | _label

    def probe(mark: str, name: str, value: str) -> Probe:
        loaded = mark in "?#" and name in ("token", "code", "access_token")
        rule = "pairing.link-carries-nothing" if loaded else "pairing.link-target"
        link = f"{LINK}{mark}{name}={value}"
        return Probe("pairing.link", rule, {"link": link}, None, ("link",), {"link": LINK})

    return st.builds(probe, st.sampled_from("?#/-"), names, _label)
